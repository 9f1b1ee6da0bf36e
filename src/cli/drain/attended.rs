//! A job that a person is watching, and can interrupt.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use crate::cli::progress::Progress;
use crate::model::action::Action;
use crate::model::blocker::Blocker;
use crate::model::fault::{Fault, FaultKind};
use crate::model::snapshot::Snapshot;
use crate::plan::{Gate, Job, Outcome, Step};

pub struct Attended<J> {
    job: J,
    pub progress: Progress,
    is_asked_to_stop: Arc<AtomicBool>,
    /// Once the provider is detached only tags are left to remove, and nothing could be put back whole.
    has_detached: bool,
    /// The function waits a minute for a new role to work. A person would rather be told.
    denied: Option<Fault>,
}

impl<J> Attended<J> {
    pub fn new(job: J, is_asked_to_stop: Arc<AtomicBool>) -> Self {
        Self { job, progress: Progress::new(), is_asked_to_stop, has_detached: false, denied: None }
    }

    pub fn is_interrupted(&self) -> bool {
        self.is_asked_to_stop.load(Ordering::Relaxed) && !self.has_detached
    }

    fn watched<T>(&mut self, step: Gate<T>) -> Gate<T> {
        if let Err(Step::Wait(blockers)) = &step
            && blockers[..] != [Blocker::StaleReads]
        {
            self.progress.wait_for(&Vec::from_iter(blockers.first()));
        }
        step
    }
}

impl<J: Job> Job for Attended<J> {
    /// Stopping between two passes, and not in the middle of one, leaves no write on its way that the
    /// undo can't see.
    fn plan(&mut self, world: &Snapshot, now: SystemTime) -> Gate<Outcome> {
        if self.is_interrupted() || self.denied.is_some() {
            return Err(Step::Fail(Vec::from_iter(self.denied.clone().map(Blocker::Call))));
        }
        let step = self.job.plan(world, now);
        self.watched(step)
    }

    fn undo(&mut self, world: &Snapshot, now: SystemTime) -> Gate {
        let step = self.job.undo(world, now);
        self.watched(step)
    }

    fn record(&mut self, action: &Action, fault: Option<&Fault>) {
        self.job.record(action, fault);
        match (action, fault) {
            // The planner falls back to one instance a call.
            (Action::Terminate { instance_ids, .. }, Some(_)) if instance_ids.len() > 1 => {}
            (_, Some(fault)) if fault.kind == FaultKind::Denied => self.denied = Some(fault.clone()),
            (_, Some(fault)) => self.progress.say(&format!("will try again: {fault}")),
            (
                Action::Tag { .. }
                | Action::Withdraw { .. }
                | Action::TagGroup { .. }
                | Action::UntagGroup { .. },
                None,
            ) => {}
            (_, None) => {
                self.has_detached |= matches!(action, Action::Put { .. });
                self.progress.say(&action.to_string());
            }
        }
    }

    fn parting(&mut self) -> Vec<Action> {
        self.job.parting()
    }
}
