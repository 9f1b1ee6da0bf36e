//! Something that fails a request unless it goes away in time.

use std::time::{Duration, SystemTime};

use crate::model::blocker::Blocker;
use crate::model::freshness::LONGEST_WAIT;
use crate::plan::{Context, Gate, Step, wait};

/// Long enough for a resource made a moment ago to show.
const TIME_TO_APPEAR: Duration = LONGEST_WAIT;

#[derive(Debug, Clone)]
pub struct Objection {
    pub blocker: Blocker,
    pub patience: Duration,
}

impl Objection {
    pub fn firm(blocker: Blocker) -> Self {
        Self { blocker, patience: Duration::ZERO }
    }

    pub fn unless_it_appears(blocker: Blocker) -> Self {
        Self { blocker, patience: TIME_TO_APPEAR }
    }

    pub fn missing(what: String) -> Self {
        Self::unless_it_appears(Blocker::Missing { what })
    }

    /// The step for this objection alone.
    pub fn step(self, me: &Context, now: SystemTime) -> Step {
        match me.schedule.has_waited(me.schedule.started, self.patience, now) {
            true => Step::Fail(vec![self.blocker]),
            false => Step::Wait(vec![self.blocker]),
        }
    }
}

/// Waits on objections that have stood since `since`. When one runs out, it fails with them all.
pub fn raise(mut objections: Vec<Objection>, since: SystemTime, me: &Context, now: SystemTime) -> Gate {
    objections.sort_by_key(|objection| objection.patience);
    let has_run_out =
        |first: &Objection| first.patience.is_zero() || me.schedule.has_waited(since, first.patience, now);
    let is_final = objections.first().is_some_and(has_run_out);
    let blockers = objections.into_iter().map(|objection| objection.blocker);
    if is_final { Err(Step::Fail(blockers.collect())) } else { wait(blockers) }
}
