//! Every decision. A job looks at a snapshot and the time, and names the next step.
//!
//! A job is an ordered list of gates, all checked again on every pass. The first that isn't met
//! ends the pass, so a job's phase is derived from AWS and never stored. What a later
//! pass needs, and can't read back, goes in the job's [`Memory`].
//!
//! The loop promises that a snapshot shows the job's own writes. It asks several times before it takes
//! a step that is final, so planning again on the same facts must give that step again.

mod cluster;
pub mod drain;
mod edits;
mod objection;
mod ownership;
mod provider_list;
mod resources;
mod services;

use std::collections::BTreeMap;
use std::time::SystemTime;

pub use ownership::inquiry::declarations::{Declarations, Policy};
pub use resources::job_for;
pub use resources::memory::Memory;

use crate::model::action::Action;
use crate::model::blocker::Blocker;
use crate::model::fault::Fault;
use crate::model::schedule::Schedule;
use crate::model::snapshot::{Need, Snapshot};
use crate::stored::id::{Digest, Generation, Holder};

/// Why a pass stops short of the end.
#[derive(Debug, PartialEq)]
pub enum Step {
    /// Add this to the snapshot, and ask again.
    Read(Need),
    /// Run each stage's actions side by side. A stage runs only if those before it succeeded.
    Act(Vec<Vec<Action>>),
    Wait(Vec<Blocker>),
    Fail(Vec<Blocker>),
}

impl From<Need> for Step {
    fn from(need: Need) -> Self {
        Self::Read(need)
    }
}

/// `Ok` once the gate is met.
pub type Gate<T = ()> = Result<T, Step>;

/// A gate that is met when there is nothing to do.
fn act(stages: impl IntoIterator<Item = Vec<Action>>) -> Gate {
    let stages: Vec<_> = stages.into_iter().filter(|stage| !stage.is_empty()).collect();
    if stages.is_empty() { Ok(()) } else { Err(Step::Act(stages)) }
}

/// A gate that is met when nothing blocks.
fn wait(blockers: impl IntoIterator<Item = Blocker>) -> Gate {
    let blockers: Vec<_> = blockers.into_iter().collect();
    if blockers.is_empty() { Ok(()) } else { Err(Step::Wait(blockers)) }
}

fn fail<T>(blocker: Blocker) -> Gate<T> {
    Err(Step::Fail(vec![blocker]))
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Outcome {
    /// `None` keeps the physical id that the request came with.
    pub generation: Option<Generation>,
    pub attributes: BTreeMap<String, String>,
    /// What the user should know, although all went well.
    pub notes: Vec<String>,
    /// Stages that end the job once they succeed. No later step depends on reading them back.
    pub last_writes: Vec<Vec<Action>>,
}

pub trait Job: Send {
    /// `now` is when the snapshot's first read began.
    fn plan(&mut self, world: &Snapshot, now: SystemTime) -> Gate<Outcome>;

    /// After a failure, puts back what must not stay as it is.
    fn undo(&mut self, _world: &Snapshot, _now: SystemTime) -> Gate {
        Ok(())
    }

    /// Hears how an action went.
    fn record(&mut self, _action: &Action, _fault: Option<&Fault>) {}

    /// The last writes of an invocation, however it ends.
    fn parting(&mut self) -> Vec<Action> {
        Vec::new()
    }

    /// Why the job fails whatever AWS says, so that a failed read isn't worth waiting out.
    fn known_failure(&self) -> Vec<Blocker> {
        Vec::new()
    }

    /// Work to do after success. If it fails, the request still succeeds, and says what was left.
    fn follow_up(&mut self) -> Option<Box<dyn Job>> {
        None
    }

    /// With this as [`Context::memory`], a new job goes on exactly as this one would.
    fn memory(&self) -> Memory {
        Memory::default()
    }
}

/// Who is asking, and with how much time.
#[derive(Clone)]
pub struct Context {
    pub holder: Holder,
    pub stack_id: String,
    pub logical_id: String,
    pub premise: Premise,
    pub request: Digest,
    /// When CloudFormation made the request.
    pub time: SystemTime,
    /// Tells this delivery of the request from any other.
    pub invocation: Digest,
    pub schedule: Schedule,
    pub memory: Memory,
}

/// Whether CloudFormation really sent the request. A preview says what to suppose instead.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Premise {
    Sent,
    /// The stack with this id is being deleted, with those nested in it.
    StackDeleted(String),
    /// The request is part of a deploy whose template is not known.
    Deployed,
    /// `ecs-capacity drain`, in which no stack is involved.
    NoRequest,
}

impl Context {
    /// Whether reads show what others wrote before this invocation began, and before its last write.
    /// A duplicate delivery or a cancelled request may have just written, and nothing can confirm that.
    fn has_fresh_reads(&self, world: &Snapshot, now: SystemTime) -> bool {
        now >= world.freshness.caught_up_at(self.schedule.invoked)
    }

    fn await_fresh_reads(&self, world: &Snapshot, now: SystemTime) -> Gate {
        wait((!self.has_fresh_reads(world, now)).then_some(Blocker::StaleReads))
    }

    /// Met once reads show every claim that is older than ours. If this invocation wrote ours, the
    /// read that shows it is the proof: one resource's tags are read as of one moment.
    fn await_rival_claims(&self, world: &Snapshot, now: SystemTime) -> Gate {
        if world.freshness.last_write.is_some() { Ok(()) } else { self.await_fresh_reads(world, now) }
    }
}
