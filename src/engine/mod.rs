//! The loop: observe, plan, execute.
//!
//! It promises the planner that a snapshot shows the request's own writes, and that a step which
//! can't be undone rests on a recent look. A write that may have applied is never sent again as it
//! was: the next pass plans afresh.

mod backend;
mod checkpoint;
mod evidence;
mod facts;
mod faults;
mod pass;
mod rebuilt;

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use serde::{Deserialize, Serialize};

pub use self::backend::{Backend, Live};
pub use self::checkpoint::{Checkpoint, Stage};
use self::evidence::{Evidence, did_nothing};
use self::faults::Faults;
use self::pass::{Interruption, Pass, is_irreversible};
pub use self::rebuilt::Rebuilt;
use crate::aws::Executed;
use crate::clock::Clock;
use crate::model::action::Action;
use crate::model::blocker::Blocker;
use crate::model::fault::Fault;
use crate::model::freshness::{LONGEST_WAIT, SHORTEST_WAIT};
use crate::model::schedule::{FENCE, Schedule};
use crate::model::snapshot::Snapshot;
use crate::plan::{Job, Outcome, Step};
use crate::stored::drain_record::DRAIN_KEY;

/// For waits that the answer follows at once, and whose passes take few calls.
const QUICK_POLL: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_secs(1);
/// For waits that take minutes, and whose passes take many calls.
const SLOW_POLL: Duration = Duration::from_millis(2500);
/// After a late read, the first pause. Each further one is twice as long, up to [`SLOW_POLL`].
const FIRST_RETRY: Duration = Duration::from_millis(125);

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

/// What the loop itself remembers from pass to pass.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Knowledge {
    evidence: Evidence,
    /// The last write whose effects no read can confirm, so that the next look must wait.
    unconfirmed_write: Option<SystemTime>,
    faults: Faults,
    faults_in_undo: Faults,
}

impl Knowledge {
    /// What was written is then unknown, and may have been written just `now`.
    fn forget_writes(&mut self, now: SystemTime) {
        self.evidence.forget_writes();
        self.unconfirmed_write = Some(now);
    }
}

pub struct Engine<B> {
    pub backend: B,
    schedule: Schedule,
    pub known: Knowledge,
    /// How many groups an undo has put back in service.
    pub undone_drains: usize,
    /// For tests: `known` goes through its stored form before every pass.
    pub is_rebuilt: bool,
}

impl<B: Backend> Engine<B> {
    pub fn new(backend: B, schedule: Schedule) -> Self {
        Self { backend, schedule, known: Knowledge::default(), undone_drains: 0, is_rebuilt: false }
    }

    pub async fn run(&mut self, job: &mut dyn Job) -> Ending {
        let ending = self.guarded(job, Direction::Forward).await;
        let parting = job.parting();
        // An intent must last until others can read its Put. If time is too short for that, it expires.
        if !parting.is_empty() && self.may_look_at() < self.schedule.answer_at {
            let _ = self.backend.pause(self.may_look_at(), &[]).await;
            let world = Snapshot::default();
            let withdraw = self.execute(job, self.schedule.answer_at, vec![parting], &world);
            let _ = AssertUnwindSafe(withdraw).catch_unwind().await;
        }
        ending
    }

    /// Puts back what a failed job must not leave.
    pub async fn undo(&mut self, job: &mut dyn Job) -> Ending {
        self.guarded(job, Direction::Undo).await
    }

    fn clock(&self) -> Clock {
        Clock::reading(self.backend.now())
    }

    fn may_look_at(&self) -> SystemTime {
        self.known
            .unconfirmed_write
            .map_or(self.backend.now(), |time| time + self.known.evidence.freshness.wait())
    }

    async fn guarded(&mut self, job: &mut dyn Job, direction: Direction) -> Ending {
        match AssertUnwindSafe(self.pursue(job, direction)).catch_unwind().await {
            Ok(Ok(ending)) => ending,
            Ok(Err(fault)) => Ending::Failed(vec![Blocker::Call(fault)]),
            Err(panic) => Ending::Failed(vec![panicked(panic.as_ref())]),
        }
    }

    /// `Err` is a failed call that is not worth waiting out.
    async fn pursue(&mut self, job: &mut dyn Job, direction: Direction) -> Result<Ending, Fault> {
        let Schedule { stop_at, answer_at, .. } = self.schedule;
        // A last look may run past the time to stop, so that work which has just finished counts.
        let (write_until, read_until) = match direction {
            Direction::Forward => {
                (stop_at, stop_at + answer_at.duration_since(stop_at).unwrap_or_default() * 3 / 5)
            }
            Direction::Undo => (answer_at, answer_at),
        };
        let (mut blockers, mut retry) = (Vec::new(), FIRST_RETRY);
        loop {
            if self.is_rebuilt {
                self.known = rebuilt::through_json(&self.known);
            }
            if let Some(write) = self.known.unconfirmed_write.filter(|_| direction == Direction::Forward) {
                self.measure_lag(write, write_until).await?;
            }
            let wake_at = match direction {
                Direction::Forward => self.may_look_at(),
                // An undo that acts on a late read only repeats itself, which beats running out of time.
                Direction::Undo => {
                    self.may_look_at().min(self.backend.now() + self.clock().until(answer_at) / 3)
                }
            };
            if wake_at.max(self.backend.now()) >= read_until {
                self.idle_until(write_until).await?;
                return Ok(Ending::Unfinished(blockers));
            }
            self.backend.pause(wake_at, &[]).await?;
            let (clock, now) = (self.clock(), self.backend.now());
            let read_until =
                if now < write_until { read_until.min(write_until + SHORTEST_WAIT) } else { read_until };
            let Some(pass) = clock.by(read_until, self.confirmed_pass(job, direction)).await else {
                return Ok(Ending::Unfinished(blockers));
            };

            let mut pause_until = now + POLL;
            let is_waiting = matches!(pass, Ok(Pass { step: Err(Step::Wait(_)), .. }));
            let failed_calls = match pass {
                Ok(Pass { step, world, looked_at, .. }) => {
                    retry = FIRST_RETRY;
                    let until = |stages: &[Vec<Action>]| match is_irreversible(stages) {
                        true => write_until.min(looked_at + FENCE),
                        false => write_until,
                    };
                    match step {
                        Ok(mut outcome) => {
                            let stages = std::mem::take(&mut outcome.last_writes);
                            match self.execute(job, until(&stages), stages, &world).await {
                                Ok(()) => return Ok(Ending::Done(outcome)),
                                Err(failed_calls) => failed_calls,
                            }
                        }
                        Err(Step::Fail(blockers)) => return Ok(Ending::Failed(blockers)),
                        Err(Step::Read(need)) => unreachable!("a pass reads {need:?} itself"),
                        Err(Step::Wait(waiting)) => {
                            if let (Some(Blocker::StaleReads), Some(write)) =
                                (waiting.first(), world.freshness.last_write)
                            {
                                self.measure_lag(write, write_until).await?;
                            }
                            pause_until = self.next_look(&waiting, now);
                            report(&mut blockers, waiting);
                            Vec::new()
                        }
                        Err(Step::Act(stages)) => {
                            let ended_drains = stages.iter().flatten().filter(|it| ends_drain(it)).count();
                            let executed = self.execute(job, until(&stages), stages, &world).await;
                            if direction == Direction::Undo && executed.is_ok() {
                                self.undone_drains += ended_drains;
                            }
                            let failed_calls = executed.err().unwrap_or_default();
                            if failed_calls.is_empty() {
                                pause_until = now;
                            }
                            failed_calls
                        }
                    }
                }
                Err(Interruption::LateRead) => {
                    (pause_until, retry) = (self.backend.now() + retry, SLOW_POLL.min(retry * 2));
                    if blockers.is_empty() {
                        blockers.push(Blocker::StaleReads);
                    }
                    Vec::new()
                }
                Err(Interruption::Call(fault)) if B::IS_MODEL => return Err(fault),
                Err(_) if !job.known_failure().is_empty() => return Ok(Ending::Failed(job.known_failure())),
                Err(Interruption::Call(fault)) => vec![fault],
            };
            let faults = match direction {
                Direction::Forward => &mut self.known.faults,
                Direction::Undo => &mut self.known.faults_in_undo,
            };
            if let Some(fault) = faults.lasting(&failed_calls, &self.schedule, self.backend.now()) {
                return Err(fault.clone());
            }
            if !failed_calls.is_empty() {
                report(&mut blockers, failed_calls.into_iter().map(Blocker::Call).collect());
            }
            if now >= write_until || pause_until >= write_until {
                self.idle_until(write_until).await?;
                return Ok(Ending::Unfinished(blockers));
            }
            self.backend.pause(pause_until, if is_waiting { &blockers } else { &[] }).await?;
        }
    }

    /// Invocations are limited in number, so one that can only wait does so before it hands off.
    async fn idle_until(&mut self, time: SystemTime) -> Result<(), Fault> {
        match self.schedule.can_hand_off() {
            true => self.backend.pause(time.min(self.schedule.stop_at), &[]).await,
            false => Ok(()),
        }
    }

    /// Spends the wait after a write on reading it back, once any read has been late. One early success
    /// can be luck, and the wait is only as good as the lag that has been seen.
    async fn measure_lag(&mut self, write: SystemTime, until: SystemTime) -> Result<(), Fault> {
        while let Some(need) = self.known.evidence.probe() {
            let wait = self.known.evidence.freshness.wait();
            let due = self.backend.now() + SLOW_POLL.min(wait / 8);
            if due >= until.min(write + wait) {
                break;
            }
            self.backend.pause(due, &[]).await?;
            let mut world = Snapshot::default();
            if let Some(Ok(())) = self.clock().by(until, self.backend.read(need.clone(), &mut world)).await {
                self.known.evidence.accepts(&need, &world, due, self.schedule.fit(LONGEST_WAIT));
            }
        }
        Ok(())
    }

    /// When to look again, after a pass that began at `now` and has to wait.
    fn next_look(&self, waiting: &[Blocker], now: SystemTime) -> SystemTime {
        let freshness = self.known.evidence.freshness;
        let caught_up_at = freshness.caught_up_at(self.schedule.invoked);
        match waiting.first() {
            Some(Blocker::StaleReads) if now < caught_up_at => caught_up_at,
            Some(Blocker::StaleReads) => self.backend.now() + freshness.wait(),
            Some(Blocker::NotReady { .. }) => now + QUICK_POLL,
            Some(
                Blocker::Settling { .. }
                | Blocker::OtherWriter { .. }
                | Blocker::Terminating { .. }
                | Blocker::Deregistering { .. }
                | Blocker::Growing { .. }
                | Blocker::RollingOut { .. },
            ) => now + POLL,
            _ => now + self.schedule.fit(SLOW_POLL * 4) / 4,
        }
    }

    /// `Err` has the calls that failed, and is empty if only the time ran out.
    async fn execute(
        &mut self,
        job: &mut dyn Job,
        until: SystemTime,
        stages: Vec<Vec<Action>>,
        world: &Snapshot,
    ) -> Result<(), Vec<Fault>> {
        // In case a panic cuts the calls short.
        let earlier = self.known.unconfirmed_write.replace(self.backend.now());
        let Executed { calls, is_complete } = self.backend.execute(stages, until).await;
        let now = self.backend.now();
        self.known.unconfirmed_write =
            if calls.iter().all(|(action, fault)| is_confirmable(action, fault.as_ref())) {
                earlier
            } else {
                Some(now)
            };
        self.known.evidence.record(&calls, world, now);
        for (action, fault) in &calls {
            job.record(action, fault.as_ref());
        }
        if is_complete { Ok(()) } else { Err(calls.into_iter().filter_map(|(_, fault)| fault).collect()) }
    }
}

/// Whether the next look needn't wait. A tag does nothing but show. Other writes set things in motion,
/// such as tasks that stop.
fn is_confirmable(action: &Action, fault: Option<&Fault>) -> bool {
    did_nothing(action, fault)
        || matches!(
            (action, fault),
            (Action::Withdraw { .. }, _) | (Action::Tag { .. } | Action::Untag { .. }, None)
        )
}

fn ends_drain(action: &Action) -> bool {
    matches!(action, Action::UntagGroup { keys, .. } if keys.iter().any(|key| key == DRAIN_KEY))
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
