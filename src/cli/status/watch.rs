//! `status --watch`: a progress bar on a terminal, and otherwise a line for each change.

use std::collections::BTreeSet;
use std::time::Duration;

use super::deletes::Delete;
use super::summary::{ProviderSummary, Status};
use crate::cli::error::Error;
use crate::cli::observer::Observer;
use crate::cli::progress::Progress;
use crate::model::blocker::Blocker;
use crate::model::snapshot::Snapshot;

/// The function that is draining shares the account's rate limits with us.
const PAUSE: Duration = Duration::from_secs(3);

pub struct Watched {
    /// `None` if the cluster has been deleted.
    pub status: Option<Status>,
    pub has_failed: bool,
}

fn is_busy(status: &Status) -> bool {
    status.draining().next().is_some() || status.deletes.iter().any(|delete| delete.failure.is_none())
}

/// Follows the cluster until no Delete runs, and no group is being drained.
pub async fn watch(observer: &mut Observer, cluster: &str) -> Result<Watched, Error> {
    let mut status = super::read(observer, cluster).await?;
    let (name, was_busy) = (status.cluster.clone(), is_busy(&status));
    let (mut progress, mut drained) = (Progress::new(), BTreeSet::new());
    while is_busy(&status) {
        drained.extend(status.draining().map(|provider| provider.name.clone()));
        progress.wait_for(&Vec::from_iter(&waits(&status)));
        tokio::time::sleep(PAUSE).await;
        // A drain ends only after its provider is detached, when nothing else leads to it.
        let Some(next) = super::read_into(Snapshot::default(), observer, &name, &drained).await? else {
            progress.say(&format!("The drain has ended, and cluster {name} has been deleted."));
            return Ok(Watched { status: None, has_failed: false });
        };
        status = next;
    }
    let failure = failure(&status, &drained);
    progress.say(match &failure {
        Some(failure) => failure,
        None if was_busy => "The drain has ended.",
        None => "No drain is under way.",
    });
    Ok(Watched { status: Some(status), has_failed: failure.is_some() })
}

/// A drain from the command line has no Delete to ask, so its hosts' counts stand in.
fn waits(status: &Status) -> Vec<Blocker> {
    let of_hosts = |ProviderSummary { registered: hosts, .. }: &ProviderSummary| Blocker::Draining {
        empty: hosts.idle,
        total: hosts.total,
        tasks: hosts.tasks,
    };
    match status.deletes.iter().any(|delete| delete.failure.is_none()) {
        true => status.deletes.iter().filter_map(|delete| delete.waiting_for.first()).cloned().collect(),
        false => status.draining().map(of_hosts).collect(),
    }
}

/// `drained` names the providers that were seen in a drain.
fn failure(status: &Status, drained: &BTreeSet<String>) -> Option<String> {
    let of_delete =
        |it: &Delete| Some(format!("The Delete of stack {} has failed: {}", it.stack, it.failure.as_ref()?));
    let of_drain = |provider: &ProviderSummary| {
        let group = provider.group.as_ref()?;
        let is_back =
            drained.contains(&provider.name) && provider.is_attached && provider.registered.active > 0;
        let ending =
            if group.is_drain_abandoned { "was abandoned" } else { is_back.then_some("has been undone")? };
        Some(format!("The drain of group {} {ending}.", group.name))
    };
    status.deletes.iter().find_map(of_delete).or_else(|| status.providers.iter().find_map(of_drain))
}
