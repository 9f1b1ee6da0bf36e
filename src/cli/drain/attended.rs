//! A job that a person is watching, and can interrupt.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use crate::cli::progress::Progress;
use crate::model::action::{Action, count};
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
    /// The last line about a write, and how often it has come again. A large fleet takes hundreds of batches.
    repeated: (String, usize),
}

impl<J> Attended<J> {
    pub fn new(job: J, is_asked_to_stop: Arc<AtomicBool>) -> Self {
        Self {
            job,
            progress: Progress::new(),
            is_asked_to_stop,
            has_detached: false,
            denied: None,
            repeated: Default::default(),
        }
    }

    pub fn is_interrupted(&self) -> bool {
        self.is_asked_to_stop.load(Ordering::Relaxed) && !self.has_detached
    }

    fn announce(&mut self, line: String) {
        if line == self.repeated.0 {
            self.repeated.1 += 1;
        } else {
            self.sum_up_repeats();
            self.progress.say(&line);
            self.repeated.0 = line;
        }
    }

    fn sum_up_repeats(&mut self) {
        if let (_, times @ 1..) = std::mem::take(&mut self.repeated) {
            self.progress.say(&format!("and the same {}", count(times, "more time")));
        }
    }

    fn watched<T>(&mut self, step: Gate<T>) -> Gate<T> {
        self.sum_up_repeats();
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
                self.announce(action.to_string());
            }
        }
    }

    fn parting(&mut self) -> Vec<Action> {
        self.sum_up_repeats();
        self.job.parting()
    }
}
