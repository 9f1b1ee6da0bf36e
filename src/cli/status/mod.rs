//! `status`: who owns what on a cluster, and what stands in the way of deleting it.

mod deletes;
mod obstacles;
mod summary;
mod text;
mod watch;

use std::collections::BTreeSet;

use futures_util::FutureExt;

use self::deletes::Delete;
pub use self::summary::Status;
pub use self::watch::{Watched, watch};
use super::error::Error;
use super::holdings::Holding;
use super::observer::Observer;
use super::preview::{DryRun, premise_of_delete};
use super::survey::Survey;
use crate::check::{self, Claimed, Finding, Standing};
use crate::model::resources::ProviderStatus;
use crate::model::snapshot::{Need, Snapshot};
use crate::stored::claim::{Claim, Claims, Subject};
use crate::stored::drain_record::{DRAIN_KEY, DrainRecord, NOTE_KEY};
use crate::stored::id::Digest;

pub async fn read(observer: &mut Observer, cluster: &str) -> Result<Status, Error> {
    let mut world = Snapshot::default();
    let name = observer.find_cluster(cluster, &mut world).await?;
    // Nothing but its claim leads to a provider that was detached by hand, and has no host.
    let claimed = |world: &Snapshot| {
        let is_here = |claim: &Claim| claim.cluster == Digest::of([name.as_str()]);
        let live = world.all_providers()?.filter(|provider| provider.status != ProviderStatus::Inactive);
        let claimed = live.filter(|it| Claims::read(&it.tagged, Subject::Provider).all.iter().any(is_here));
        Ok(claimed.map(|provider| provider.tagged.name.clone()).collect())
    };
    let claimed = observer.ask(&mut world, claimed).await?;
    let status = read_into(world, observer, &name, &claimed).await?;
    status.ok_or_else(|| observer.not_found(format!("cluster {name}")))
}

/// `None` if there is no such cluster. Tasks are read only for a Delete that is running, and CloudFormation
/// only for a Delete, a drain or a difference.
async fn read_into(
    mut world: Snapshot,
    observer: &mut Observer,
    name: &str,
    also: &BTreeSet<String>,
) -> Result<Option<Status>, Error> {
    let marked = observer
        .aws
        .groups_tagged(&[NOTE_KEY, DRAIN_KEY])
        .boxed()
        .await
        .map_err(|it| observer.explain(it))?;
    let now = observer.clock.now();
    let summarize = |world: &Snapshot| {
        let Some(cluster) = world.cluster(name)? else { return Ok(None) };
        let survey = Survey::of(cluster, also, world)?;
        let holdings = Holding::all_in(&survey);
        let leaving = || holdings.iter().filter(|holding| !holding.claim.is_held());
        let deletes = leaving().map(|holding| Delete::of(holding, world)).collect::<Result<Vec<_>, _>>()?;
        let mut abandoned = BTreeSet::new();
        for (provider, group) in survey.providers.keys().filter_map(|it| Some((it, survey.group_of(it)?))) {
            let Some(record) = DrainRecord::recorded_on(&group.tagged) else { continue };
            let mut running = leaving().zip(&deletes).filter(|(_, delete)| delete.failure.is_none());
            let is_stack_busy = running.any(|(holding, _)| holding.providers.contains(*provider));
            abandoned.extend(check::is_abandoned(group, &record, is_stack_busy, now).then(|| group.name()));
        }
        let status =
            Status { deletes, drift: drift(&survey, world)?, ..Status::of(&survey, &marked, &abandoned) };
        Ok(Some((status, holdings)))
    };
    let Some((mut status, holdings)) = observer.ask(&mut world, summarize).await? else { return Ok(None) };
    let leaving = holdings.iter().filter(|holding| !holding.claim.is_held());
    for (holding, delete) in leaving.zip(&mut status.deletes).filter(|(_, delete)| delete.failure.is_none()) {
        // The planner says what its Delete waits for, in the words of the function's log.
        let stack_id = observer.ask(&mut world, |world| holding.stack_id(world)).await?;
        let premise = observer.ask(&mut world, |world| premise_of_delete(&stack_id, world)).await?;
        let mut run = DryRun::new(observer, world.clone());
        delete.waiting_for = run.first_wait(holding.delete(&holdings, &stack_id, premise, run.now)).await?;
    }
    Ok(Some(status))
}

/// The differences that `check` would report, from one look.
fn drift(survey: &Survey, world: &Snapshot) -> Result<Vec<Finding>, Need> {
    let known = Vec::from_iter(world.providers.values().flatten());
    let mut all = Claimed::in_cluster(survey.cluster, survey.services.values().copied());
    all.extend(
        survey.providers.values().flat_map(|provider| Claimed::on_provider(provider, &[survey.cluster])),
    );
    let mut findings = Vec::new();
    for claimed in all.iter().filter(|claimed| claimed.cluster.is_some()) {
        let Some(finding) = claimed.difference(&known) else { continue };
        let mut is_deploying = false;
        for claim in &claimed.claims.all {
            let Some(stack) = world.stacks.stack(&claim.stack_name)?.filter(|it| it.has_made(claim)) else {
                continue;
            };
            let root = world.stacks.stack(&stack.root)?;
            is_deploying |= Standing::of(&stack.status, root.map(|root| &root.status)) == Standing::Busy;
        }
        findings.extend((!is_deploying).then_some(finding));
    }
    Ok(findings)
}
