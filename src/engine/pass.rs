//! One pass: reading until the planner decides, and looking again before a step that is final.

use std::time::SystemTime;

use super::{Backend, Direction, Engine};
use crate::model::action::Action;
use crate::model::fault::Fault;
use crate::model::freshness::{AGREEING_LOOKS, LONGEST_WAIT, SHORTEST_WAIT};
use crate::model::snapshot::{Need, Snapshot};
use crate::plan::{Gate, Job, Outcome, Step};
use crate::stored::drain_record::{DRAIN_KEY, SIZES_KEY};

/// What the planner decided, and on what.
pub struct Pass {
    pub step: Gate<Outcome>,
    pub world: Snapshot,
    /// When the claims began to be read.
    pub looked_at: SystemTime,
    /// When the hosts had been read, if this pass read them.
    had_hosts_at: Option<SystemTime>,
}

/// Why a pass ended before the planner could decide.
pub enum Interruption {
    Call(Fault),
    LateRead,
}

pub fn is_irreversible(stages: &[Vec<Action>]) -> bool {
    stages.iter().flatten().any(Action::is_irreversible)
}

/// Whether no later pass could correct `step`, if it rests on a late read.
fn is_final(step: &Gate<Outcome>) -> bool {
    match step {
        Ok(_) | Err(Step::Fail(_)) => true,
        Err(Step::Act(stages)) => stages.iter().flatten().any(is_beyond_correction),
        Err(Step::Wait(_) | Step::Read(_)) => false,
    }
}

fn is_beyond_correction(action: &Action) -> bool {
    match action {
        // It drops whatever the list that was read lacks.
        Action::Put { .. } => true,
        // What was found is recorded once, and goes with its claim. A claim that is written again from a
        // late read may have been released meanwhile, and nobody would release it a second time.
        Action::Tag { .. } => !action.is_intent(),
        Action::Untag { .. } => true,
        Action::TagGroup { tags, .. } => tags.contains_key(SIZES_KEY),
        _ => action.is_irreversible(),
    }
}

impl<B: Backend> Engine<B> {
    /// A pass whose step, if it is final, is the last of several looks in a row that all gave a final step
    /// of the same kind. Each further look reads the claims again, and whatever else is cheap.
    ///
    /// In a cluster with thousands of services the first look takes minutes. Meanwhile a new host may
    /// register and get a task. So before anything is terminated, hosts that have grown old are read
    /// again too, and that look is not the last, so that the claims are the newest thing known.
    pub(super) async fn confirmed_pass(
        &mut self,
        job: &mut dyn Job,
        direction: Direction,
    ) -> Result<Pass, Interruption> {
        let mut pass = self.pass(job, direction, self.backend.recall()).await?;
        for looks in 1..AGREEING_LOOKS {
            let Pass { step, mut world, had_hosts_at, looked_at } = pass;
            // A Create or Update that ends removes nothing, so one look that agrees is enough.
            let has_applied = looks > 1 && step.as_ref().is_ok_and(|outcome| outcome.generation.is_some());
            if !is_final(&step) || has_applied || B::IS_MODEL {
                return Ok(Pass { step, world, had_hosts_at, looked_at });
            }
            let ends_hosts = matches!(&step, Err(Step::Act(stages)) if is_irreversible(stages));
            let stacks = std::mem::take(&mut world.stacks);
            world.forget_claims();
            // CloudFormation allows few reads, so it is asked again only before the end, or before instances end.
            if matches!(step, Err(Step::Act(_))) && !ends_hosts {
                world.stacks = stacks;
            }
            if ends_hosts && had_hosts_at.is_some_and(|time| self.backend.now() > time + SHORTEST_WAIT) {
                world.forget_hosts();
            }
            pass = Pass { had_hosts_at: None, ..self.pass(job, direction, world).await? };
            if is_final(&pass.step) && !agree(&step, &pass.step) {
                return Err(Interruption::LateRead);
            }
        }
        Ok(pass)
    }

    /// Reads whatever the planner asks for into `world`, until it decides.
    async fn pass(
        &mut self,
        job: &mut dyn Job,
        direction: Direction,
        mut world: Snapshot,
    ) -> Result<Pass, Interruption> {
        let (looked_at, mut had_hosts_at) = (self.backend.now(), None);
        world.stacks.looked_at.get_or_insert(looked_at);
        loop {
            world.freshness = self.known.evidence.freshness;
            let step = match direction {
                Direction::Forward => job.plan(&world, looked_at),
                Direction::Undo => job.undo(&world, looked_at).map(|()| Outcome::default()),
            };
            let Err(Step::Read(need)) = step else {
                return Ok(Pass { step, world, looked_at, had_hosts_at });
            };
            let began = self.backend.now();
            self.backend.read(need.clone(), &mut world).await.map_err(Interruption::Call)?;
            if !B::IS_MODEL
                && !self.known.evidence.accepts(&need, &world, began, self.schedule.fit(LONGEST_WAIT))
            {
                return Err(Interruption::LateRead);
            }
            if matches!(need, Need::Hosts { .. }) {
                had_hosts_at = Some(self.backend.now());
            }
        }
    }
}

/// A fleet changes from one look to the next, so steps on it agree even if they name other instances.
fn agree(earlier: &Gate<Outcome>, later: &Gate<Outcome>) -> bool {
    match (earlier, later) {
        (Err(Step::Fail(_)), Err(Step::Fail(_))) => true,
        (Err(Step::Act(earlier)), Err(Step::Act(later))) if is_irreversible(earlier) => {
            is_irreversible(later)
        }
        // Intents and records hold the time, which differs from look to look.
        (Err(Step::Act(earlier)), Err(Step::Act(later))) => timeless(earlier).eq(timeless(later)),
        _ => earlier == later,
    }
}

fn timeless(stages: &[Vec<Action>]) -> impl Iterator<Item = &Action> {
    let is_record =
        |action: &Action| matches!(action, Action::TagGroup { tags, .. } if tags.contains_key(DRAIN_KEY));
    stages.iter().flatten().filter(move |action| !action.is_intent() && !is_record(action))
}
