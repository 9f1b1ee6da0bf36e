//! The loop: observe, plan, execute.
//!
//! After a write it waits until reads have caught up, so a planner never sees its own work undone.
//! A write that may have applied is never sent again as it was: the next pass plans afresh.

use std::any::Any;
use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use serde_json::Value;

use crate::aws::{Aws, Executed};
use crate::clock::Clock;
use crate::model::action::Action;
use crate::model::blocker::Blocker;
use crate::model::fault::{Fault, FaultKind};
use crate::model::schedule::{STALENESS, Schedule};
use crate::model::snapshot::Snapshot;
use crate::plan::{Gate, Job, Outcome, Step};

const POLL: Duration = Duration::from_secs(1);
/// For waits that take minutes, and whose passes take many calls.
const SLOW_POLL: Duration = Duration::from_millis(2500);

#[derive(Debug)]
pub enum Ending {
    Done(Outcome),
    Failed(Vec<Blocker>),
    /// The invocation's time is up. Holds what the job was waiting for.
    Unfinished(Vec<Blocker>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Forward,
    Undo,
}

pub struct Reconciler<'a> {
    aws: &'a mut Aws,
    clock: Clock,
    schedule: Schedule,
    /// When reads will show the last write.
    fresh_at: SystemTime,
}

impl<'a> Reconciler<'a> {
    pub fn new(aws: &'a mut Aws, clock: Clock, schedule: Schedule) -> Self {
        Self { aws, clock, schedule, fresh_at: clock.now() }
    }

    pub async fn run(&mut self, job: &mut dyn Job) -> Ending {
        let ending = self.guarded(job, Direction::Forward).await;
        let parting = job.parting();
        // An intent must outlast its Put by the staleness. If time is too short for that, it expires.
        if !parting.is_empty() && self.fresh_at < self.schedule.answer_at {
            self.clock.sleep_until(self.fresh_at).await;
            let withdraw = self.aws.execute(vec![parting], self.schedule.answer_at);
            let _ = AssertUnwindSafe(withdraw).catch_unwind().await;
        }
        ending
    }

    /// Invokes the function again with `event`. It stops trying while there is still time to undo.
    pub async fn hand_off(&mut self, function_arn: &str, event: &Value) -> Result<(), Fault> {
        let until = self.clock.now() + self.clock.until(self.schedule.answer_at) / 2;
        self.clock.sleep_until(self.fresh_at.min(until)).await;
        self.aws.invoke(function_arn, event, until).await?;
        tracing::info!("continuing in another invocation");
        Ok(())
    }

    /// Puts back what a failed job must not leave. Gives what stopped it, if anything did.
    pub async fn undo(&mut self, job: &mut dyn Job) -> Vec<Blocker> {
        match self.guarded(job, Direction::Undo).await {
            Ending::Done(_) => Vec::new(),
            Ending::Failed(blockers) => blockers,
            Ending::Unfinished(blockers) => {
                [blockers, vec![Blocker::OutOfTime { limit: self.schedule.limit }]].concat()
            }
        }
    }

    async fn guarded(&mut self, job: &mut dyn Job, direction: Direction) -> Ending {
        let ending = AssertUnwindSafe(self.pursue(job, direction)).catch_unwind().await;
        ending.unwrap_or_else(|panic| Ending::Failed(vec![panicked(panic.as_ref())]))
    }

    async fn pursue(&mut self, job: &mut dyn Job, direction: Direction) -> Ending {
        let Schedule { stop_at, answer_at, .. } = self.schedule;
        // A last look may run past the time to stop, so that work which has just finished counts.
        let (write_until, read_until) = match direction {
            Direction::Forward => {
                (stop_at, stop_at + answer_at.duration_since(stop_at).unwrap_or_default() * 3 / 5)
            }
            Direction::Undo => (answer_at, answer_at),
        };
        let mut faults = Faults::default();
        let mut blockers = Vec::new();
        loop {
            let wake_at = match direction {
                Direction::Forward => self.fresh_at,
                // Undoing only repeats itself on a stale read, which is better than running out of time.
                Direction::Undo => self.fresh_at.min(self.clock.now() + self.clock.until(answer_at) / 3),
            };
            if wake_at >= read_until {
                return Ending::Unfinished(blockers);
            }
            self.clock.sleep_until(wake_at).await;
            let (clock, now) = (self.clock, self.clock.now());
            let read_until =
                if now < write_until { read_until.min(write_until + STALENESS) } else { read_until };
            let Some(planned) = clock.by(read_until, self.pass(job, direction, now)).await else {
                return Ending::Unfinished(blockers);
            };

            let mut pause_until = now + POLL;
            let failed_calls = match planned {
                Ok(Ok(mut outcome)) => {
                    let stages = std::mem::take(&mut outcome.last_writes);
                    match self.execute(job, stages, write_until).await {
                        Ok(()) => return Ending::Done(outcome),
                        Err(failed_calls) => failed_calls,
                    }
                }
                Ok(Err(Step::Fail(blockers))) => return Ending::Failed(blockers),
                Ok(Err(Step::Read(need))) => unreachable!("a pass reads {need:?} itself"),
                Ok(Err(Step::Wait(waiting))) => {
                    pause_until = self.next_look(&waiting, now);
                    report(&mut blockers, waiting);
                    Vec::new()
                }
                Ok(Err(Step::Act(stages))) => {
                    let failed_calls = self.execute(job, stages, write_until).await.err().unwrap_or_default();
                    if failed_calls.is_empty() {
                        pause_until = now;
                    }
                    failed_calls
                }
                Err(_) if !job.known_failure().is_empty() => return Ending::Failed(job.known_failure()),
                Err(fault) => vec![fault],
            };
            if let Some(fault) = faults.lasting(&failed_calls, &self.schedule, self.clock.now()) {
                return Ending::Failed(vec![Blocker::Call(fault.clone())]);
            }
            if !failed_calls.is_empty() {
                report(&mut blockers, failed_calls.into_iter().map(Blocker::Call).collect());
            }
            if now >= write_until || pause_until >= write_until {
                return Ending::Unfinished(blockers);
            }
            self.clock.sleep_until(pause_until).await;
        }
    }

    /// When to look again, after a pass that began at `now` and has to wait.
    fn next_look(&self, waiting: &[Blocker], now: SystemTime) -> SystemTime {
        match waiting.first() {
            Some(Blocker::StaleReads) if !self.schedule.is_fresh(now) => self.schedule.invoked + STALENESS,
            Some(Blocker::StaleReads) => self.clock.now() + STALENESS,
            Some(
                Blocker::Settling { .. }
                | Blocker::OtherWriter { .. }
                | Blocker::Terminating { .. }
                | Blocker::NotReady { .. }
                | Blocker::Deregistering { .. },
            ) => now + POLL,
            _ => now + self.schedule.fit(SLOW_POLL * 4) / 4,
        }
    }

    /// Reads whatever the planner asks for, until it decides.
    async fn pass(
        &mut self,
        job: &mut dyn Job,
        direction: Direction,
        now: SystemTime,
    ) -> Result<Gate<Outcome>, Fault> {
        let mut world = Snapshot::default();
        loop {
            let planned = match direction {
                Direction::Forward => job.plan(&world, now),
                Direction::Undo => job.undo(&world, now).map(|()| Outcome::default()),
            };
            match planned {
                Err(Step::Read(need)) => self.aws.read(need, &mut world).boxed().await?,
                decided => return Ok(decided),
            }
        }
    }

    /// `Err` has the calls that failed, and is empty if only the time ran out.
    async fn execute(
        &mut self,
        job: &mut dyn Job,
        stages: Vec<Vec<Action>>,
        until: SystemTime,
    ) -> Result<(), Vec<Fault>> {
        let must_be_seen = stages.iter().flatten().any(|action| !matches!(action, Action::Withdraw { .. }));
        if must_be_seen {
            // In case a panic cuts the calls short.
            self.fresh_at = self.clock.now() + STALENESS;
        }
        let Executed { calls, is_complete } = self.aws.execute(stages, until).await;
        if must_be_seen {
            self.fresh_at = self.clock.now() + if calls.is_empty() { Duration::ZERO } else { STALENESS };
        }
        for (action, fault) in &calls {
            job.record(action, fault.as_ref());
        }
        if is_complete { Ok(()) } else { Err(calls.into_iter().filter_map(|(_, fault)| fault).collect()) }
    }
}

/// Logs what blocks, when that changes.
fn report(last: &mut Vec<Blocker>, now: Vec<Blocker>) {
    match now.first() {
        Some(first) if last.first() == Some(first) => {}
        Some(first @ Blocker::Call(_)) => tracing::warn!("{first}"),
        Some(first) => tracing::info!(blockers = now.len(), "{first}"),
        None => {}
    }
    *last = now;
}

pub fn panicked(panic: &(dyn Any + Send)) -> Blocker {
    let message =
        panic.downcast_ref::<&str>().copied().or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    Blocker::Panicked(message.unwrap_or("no message").to_owned())
}

/// How long each kind of failed call has kept failing.
#[derive(Default)]
struct Faults(BTreeMap<String, Streak>);

struct Streak {
    first: SystemTime,
    last: SystemTime,
    passes: u32,
}

impl Faults {
    /// The first of `faults` that is no longer worth waiting out.
    fn lasting<'f>(
        &mut self,
        faults: &'f [Fault],
        schedule: &Schedule,
        now: SystemTime,
    ) -> Option<&'f Fault> {
        self.0.retain(|_, streak| now < streak.last + Duration::from_secs(120));
        faults.iter().find(|fault| {
            let (key, patience) = match fault.kind {
                FaultKind::Throttled | FaultKind::Transient | FaultKind::TimedOut => return false,
                // A new role takes time to work.
                FaultKind::Denied => (fault.operation.to_owned(), 60),
                FaultKind::NoServiceRole => (fault.operation.to_owned(), 120),
                FaultKind::InUse => (fault.to_string(), 600),
                // Often over something that has just gone, and that the next pass won't ask for.
                FaultKind::Rejected => (fault.to_string(), 8),
            };
            let streak = self.0.entry(key).or_insert(Streak { first: now, last: now, passes: 1 });
            streak.passes += u32::from(streak.last != now);
            streak.last = now;
            streak.passes > 3 && schedule.has_waited(streak.first, Duration::from_secs(patience), now)
        })
    }
}
