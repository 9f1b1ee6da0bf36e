//! `status`: who owns what on a cluster, and what stands in the way of deleting it.

mod obstacles;
mod summary;
mod text;
mod watch;

use std::collections::BTreeSet;

use self::summary::Delete;
pub use self::summary::Status;
pub use self::watch::watch;
use super::error::Error;
use super::holdings::Holding;
use super::observer::Observer;
use super::preview::{DryRun, premise_of_delete};
use super::survey::Survey;
use crate::model::snapshot::Snapshot;

pub async fn read(observer: &mut Observer, cluster: &str) -> Result<Status, Error> {
    let mut world = Snapshot::default();
    let name = observer.find_cluster(cluster, &mut world).await?;
    let status = read_into(world, observer, &name, &BTreeSet::new()).await?;
    status.ok_or_else(|| Error::NotFound { what: format!("cluster {name}"), region: observer.region.clone() })
}

/// `None` if there is no such cluster. Tasks are read only for a Delete that has begun.
async fn read_into(
    mut world: Snapshot,
    observer: &mut Observer,
    name: &str,
    also: &BTreeSet<String>,
) -> Result<Option<Status>, Error> {
    let summarize = |world: &Snapshot| {
        let survey = world.cluster(name)?.map(|cluster| Survey::of(cluster, also, world)).transpose()?;
        let noted = world.noted_groups()?;
        Ok(survey.map(|survey| (Status::of(&survey, noted), Holding::all_in(&survey))))
    };
    let Some((mut status, holdings)) = observer.ask(&mut world, summarize).await? else { return Ok(None) };
    for holding in holdings.iter().filter(|holding| !holding.claim.is_held()) {
        // The planner says what its Delete waits for, in the words of the function's log.
        let stack_id = observer.ask(&mut world, |world| holding.stack_id(world)).await?;
        let premise = observer.ask(&mut world, |world| premise_of_delete(&stack_id, world)).await?;
        let mut run = DryRun::new(observer, world.clone());
        let waiting_for = run.first_wait(holding.delete(&holdings, &stack_id, premise, run.now)).await?;
        status.deletes.push(Delete::new(holding, waiting_for));
    }
    Ok(Some(status))
}
