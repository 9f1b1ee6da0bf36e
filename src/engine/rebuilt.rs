//! A test mode, which shows that the checkpoint holds all of a job's state. The job is thrown away
//! after every step, and made again from its stored memory. It must make the very same calls.

use std::sync::Arc;
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::action::Action;
use crate::model::blocker::Blocker;
use crate::model::fault::Fault;
use crate::model::snapshot::Snapshot;
use crate::plan::{Gate, Job, Memory, Outcome, Step};

pub(super) fn through_json<T: Serialize + DeserializeOwned>(state: &T) -> T {
    serde_json::to_string(state).and_then(|text| serde_json::from_str(&text)).expect("stored state opens")
}

pub struct Rebuilt {
    job: Box<dyn Job>,
    make: Arc<dyn Fn(Memory) -> Box<dyn Job> + Send + Sync>,
}

impl Rebuilt {
    pub fn new(job: Box<dyn Job>, make: impl Fn(Memory) -> Box<dyn Job> + Send + Sync + 'static) -> Self {
        Self { job, make: Arc::new(make) }
    }

    fn rebuild_after<T>(&mut self, step: Gate<T>) -> Gate<T> {
        if !matches!(step, Err(Step::Read(_))) {
            self.job = (self.make)(through_json(&self.job.memory()));
        }
        step
    }
}

impl Job for Rebuilt {
    fn plan(&mut self, world: &Snapshot, now: SystemTime) -> Gate<Outcome> {
        let step = self.job.plan(world, now);
        self.rebuild_after(step)
    }

    fn undo(&mut self, world: &Snapshot, now: SystemTime) -> Gate {
        let step = self.job.undo(world, now);
        self.rebuild_after(step)
    }

    fn record(&mut self, action: &Action, fault: Option<&Fault>) {
        self.job.record(action, fault);
    }

    fn parting(&mut self) -> Vec<Action> {
        self.job.parting()
    }

    fn known_failure(&self) -> Vec<Blocker> {
        self.job.known_failure()
    }

    fn follow_up(&mut self) -> Option<Box<dyn Job>> {
        let make = self.make.clone();
        let make = move |memory| make(memory).follow_up().expect("the same memory gives the same follow-up");
        Some(Box::new(Self::new(self.job.follow_up()?, make)))
    }

    fn memory(&self) -> Memory {
        self.job.memory()
    }
}
