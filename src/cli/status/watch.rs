//! `status --watch`: a progress bar on a terminal, and otherwise a line for each change.

use std::collections::BTreeSet;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::summary::Status;
use crate::cli::error::Error;
use crate::cli::observer::Observer;
use crate::cli::output::printable;
use crate::model::blocker::Blocker;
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
        progress.show(&status);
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

struct Progress {
    bar: ProgressBar,
    /// The most instances seen in the draining groups.
    instances: usize,
}

impl Progress {
    fn new() -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}% {elapsed_precise}\n{msg}");
        let bar = ProgressBar::new(1).with_style(style.expect("the template is valid"));
        bar.enable_steady_tick(Duration::from_secs(1));
        Self { bar: bar.with_finish(ProgressFinish::AndClear), instances: 0 }
    }

    /// Each instance counts twice: when it is empty, and when it has gone.
    fn show(&mut self, status: &Status) {
        let left: usize = status.draining_groups().map(|group| group.instances.total).sum();
        self.instances = self.instances.max(left);
        let waits: Vec<_> = status.deletes.iter().filter_map(|delete| delete.waiting_for.first()).collect();
        let busy = waits.iter().map(|wait| match wait {
            Blocker::Draining { empty, total, .. } => total - empty,
            _ => 0,
        });
        let steps = 2 * self.instances.max(1);
        self.bar.set_length(steps as u64);
        self.bar.set_position(steps.saturating_sub(left + busy.sum::<usize>()) as u64);

        let message = match &waits[..] {
            [] => "finishing".to_owned(),
            waits => printable(&waits.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")),
        };
        if self.bar.is_hidden() && message != self.bar.message() {
            eprintln!("{message}");
        }
        self.bar.set_message(message);
    }
}
