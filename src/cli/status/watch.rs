//! `status --watch`: a progress bar on a terminal, and otherwise a line for each change.

use std::collections::BTreeSet;
use std::time::Duration;

use super::summary::Status;
use crate::cli::error::Error;
use crate::cli::observer::Observer;
use crate::cli::progress::Progress;
use crate::model::snapshot::Snapshot;

/// The function that is draining shares the account's rate limits with us.
const PAUSE: Duration = Duration::from_secs(3);

/// Gives the status once no drain is under way, or `None` if the cluster has gone by then.
pub async fn watch(observer: &mut Observer, cluster: &str) -> Result<Option<Status>, Error> {
    let mut status = super::read(observer, cluster).await?;
    if status.draining_groups().next().is_none() {
        eprintln!("No drain is under way.");
        return Ok(Some(status));
    }
    let name = status.cluster.clone();
    let mut progress = Progress::new();
    while status.draining_groups().next().is_some() {
        progress.wait_for(&Vec::from_iter(status.deletes.iter().filter_map(|it| it.waiting_for.first())));
        tokio::time::sleep(PAUSE).await;
        // A drain ends only after its provider is detached, when nothing else leads to it.
        let draining = status
            .providers
            .iter()
            .filter(|provider| provider.group.as_ref().is_some_and(|group| group.draining_since.is_some()));
        let draining: BTreeSet<_> = draining.map(|provider| provider.name.clone()).collect();
        let Some(next) = super::read_into(Snapshot::default(), observer, &name, &draining).await? else {
            drop(progress);
            eprintln!("The drain has ended, and cluster {name} has been deleted.");
            return Ok(None);
        };
        status = next;
    }
    drop(progress);
    eprintln!("The drain has ended.");
    Ok(Some(status))
}
