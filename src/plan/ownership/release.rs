//! How every Delete begins: choose claims, mark them as leaving, and read again.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use crate::model::blocker::Blocker;
use crate::model::freshness::LONGEST_WAIT;
use crate::model::snapshot::Snapshot;
use crate::model::spec::OnDelete;
use crate::plan::edits::Edits;
use crate::plan::ownership::inquiry::{Cause, Operation, Trigger};
use crate::plan::{Context, Gate, act, wait};
use crate::stored::claim::{Claim, Claims, Occasion, State};
use crate::stored::id::{Digest, PhysicalId};

/// How long a former owner waits for a stack that took over and is leaving too.
const TIME_TO_HAND_BACK: Duration = Duration::from_secs(120);

/// A cancelled Create keeps running. This is how long it gets to write its claims, or to see our marks.
const TIME_TO_CLAIM: Duration = Duration::from_secs(15);

#[derive(Debug, Clone)]
pub enum Removal {
    /// `None` is an id that CloudFormation invented, because the Create never answered.
    Delete(Option<PhysicalId>),
    /// What an Update claimed, when a reverse Update undoes it. No Delete may follow.
    Reversal { kept: Digest },
}

/// What the request's properties say, when they are valid.
#[derive(Clone, Copy)]
pub struct Described {
    pub generation: Digest,
    pub on_delete: Option<OnDelete>,
}

/// Where a request finds its claims.
#[derive(Clone, Copy)]
pub struct Held<'a> {
    pub holdings: &'a [Claims<'a>],
    pub cluster: Digest,
    pub described: Option<Described>,
}

/// The generations that a request retires.
pub struct Departing {
    /// Those that the request is about.
    pub named: BTreeSet<Digest>,
    /// With those whose own Delete CloudFormation gave up on.
    all: BTreeSet<Digest>,
}

pub enum Start {
    /// No claim is left, or a later request has taken over.
    Nothing {
        note: Option<String>,
    },
    Retire(Departing),
}

impl Removal {
    pub fn generation_target(&self) -> Option<&str> {
        let Self::Delete(Some(PhysicalId::Generation(generation))) = self else { return None };
        Some(&generation.target)
    }

    pub fn trigger(&self) -> Trigger {
        match self {
            Self::Delete(Some(PhysicalId::Generation(_))) => Trigger::Delete,
            Self::Delete(_) => Trigger::DeleteOfFailedCreate,
            Self::Reversal { .. } => Trigger::ReverseUpdate,
        }
    }

    pub fn names(&self, claim: &Claim, described: Option<Described>) -> bool {
        let is_described = described.map(|described| described.generation == claim.generation);
        match self {
            Self::Delete(Some(PhysicalId::Generation(generation))) => claim.generation == generation.digest,
            Self::Delete(Some(PhysicalId::FailedCreate { request, .. })) => claim.request == *request,
            Self::Delete(None) => claim.occasion == Occasion::First && is_described != Some(false),
            Self::Reversal { kept } => {
                claim.generation != *kept && is_described == Some(true) && claim.state != State::Leaving
            }
        }
    }

    /// For a Delete that finds no claim. The request that made its physical id wrote some, so the read
    /// may be late, and with nothing written there is no measure of how late. Met after the longest lag.
    pub fn await_claims(&self, held: Held, world: &Snapshot, me: &Context, now: SystemTime) -> Gate {
        let patience = match self {
            Self::Delete(Some(PhysicalId::FailedCreate { has_written: false, .. }))
            | Self::Reversal { .. } => return Ok(()),
            Self::Delete(None) if held.described.is_none() => return Ok(()),
            Self::Delete(None) => TIME_TO_CLAIM + LONGEST_WAIT,
            Self::Delete(Some(_)) => LONGEST_WAIT,
        };
        let has_found_any = world.freshness.last_write.is_some()
            || held.holdings.iter().any(|claims| claims.of(me.holder).next().is_some());
        let is_over = has_found_any || me.schedule.has_waited(me.schedule.started, patience, now);
        wait((!is_over).then_some(Blocker::StaleReads))
    }

    /// Met when the claims to retire are marked, so that siblings deleted at once don't each count
    /// on the other. When the whole stack is going, every generation of the resource is retired:
    /// after a failed Update with rollback turned off, the newer one gets no Delete of its own.
    pub fn begin(
        &self,
        Held { holdings, cluster, described }: Held,
        cause: Option<&Cause>,
        world: &Snapshot,
        me: &Context,
        now: SystemTime,
    ) -> Gate<Start> {
        let ours = holdings.iter().flat_map(|claims| claims.of(me.holder).map(move |claim| (claims, claim)));
        let (named, others): (Vec<_>, Vec<_>) = ours
            .filter(|(_, claim)| claim.cluster == cluster)
            .partition(|(_, claim)| self.names(claim, described));
        let (staying, dropped): (Vec<_>, Vec<_>) = others.into_iter().partition(|(_, claim)| claim.is_held());
        if named.iter().chain(&staying).any(|(_, claim)| claim.time > me.time) {
            return Ok(Start::Nothing { note: Some(Blocker::Superseded.to_string()) });
        }

        let is_going = cause.is_some_and(|cause| cause.is_stack_going);
        let generations: BTreeSet<_> = named.iter().map(|(_, claim)| claim.generation).collect();
        let is_replaced_by_named =
            |claim: &Claim| claim.successor.is_some_and(|next| generations.contains(&next.generation));
        // A Delete of the newer generation, while the older still holds, is a rollback.
        let is_undo = self.generation_target().is_none()
            || cause.is_some_and(Cause::is_rollback)
            || staying.iter().any(|(_, claim)| is_replaced_by_named(claim));
        let (mut marks, mut reinstated) = (Edits::default(), Edits::default());
        for (claims, claim) in named.iter().filter(|(_, claim)| claim.is_held()) {
            let described = described.filter(|described| described.generation == claim.generation);
            let marked = Claim {
                state: if is_undo { State::Undoing } else { State::Leaving },
                time: me.time,
                on_delete: described.map_or(claim.on_delete, |described| described.on_delete),
                ..(*claim).clone()
            };
            marks.put(claims, &marked);
        }
        // A late read can show the rollback that came just before this deletion, and we marked them for that.
        let is_deletion = cause.is_some_and(|cause| cause.operation == Operation::Deletion);
        if is_deletion && !is_undo && !dropped.iter().any(|(_, claim)| is_replaced_by_named(claim)) {
            for (claims, claim) in
                named.iter().filter(|(_, it)| it.state == State::Undoing && it.time == me.time)
            {
                marks.put(claims, &Claim { state: State::Leaving, ..(*claim).clone() });
            }
        }
        for (claims, claim) in &staying {
            let mut replaced = named.iter().filter_map(|(_, older)| older.successor);
            let has_failed = replaced.any(|next| next.generation == claim.generation);
            if is_going {
                // Its time stays, or a Delete of its own that runs beside ours would stop as superseded.
                let state = if has_failed { State::Undoing } else { State::Leaving };
                marks.put(claims, &Claim { state, ..(*claim).clone() });
            } else if is_replaced_by_named(claim) {
                reinstated.put(claims, &Claim { successor: None, time: me.time, ..(*claim).clone() });
            }
        }
        act([marks.actions(now)?, reinstated.actions(now)?])?;
        // A request that was cancelled may still be writing. Otherwise only our marks need to show.
        if is_undo && !named.is_empty() {
            me.await_fresh_reads(world, now)?
        } else {
            me.await_rival_claims(world, now)?
        }
        let may_still_run = matches!(self, Self::Delete(None)) && described.is_some();
        if may_still_run && !me.schedule.has_waited(me.schedule.started, TIME_TO_CLAIM, now) {
            wait([Blocker::CancelledCreate])?;
        }

        let mut all = generations.clone();
        if staying.is_empty() && matches!(self, Self::Delete(_)) {
            all.extend(
                dropped
                    .iter()
                    .filter(|(_, claim)| is_going || claim.time <= me.time)
                    .map(|(_, claim)| claim.generation),
            );
        }
        Ok(match all.is_empty() {
            true => Start::Nothing { note: None },
            false => Start::Retire(Departing { named: generations, all }),
        })
    }
}

impl Departing {
    fn claims<'c>(&self, claims: &'c Claims) -> impl Iterator<Item = &'c Claim> {
        claims.all.iter().filter(|claim| !claim.is_held() && self.all.contains(&claim.generation))
    }

    /// Of the claims that leave a subject, the one that says what the template last wanted. Deletes of
    /// two generations can run at once, and must both choose the same.
    pub fn claim<'c>(&self, claims: &'c Claims) -> Option<&'c Claim> {
        self.claims(claims)
            .max_by_key(|claim| (claim.time, claim.state == State::Leaving, claim.successor.is_none()))
    }

    pub fn release<'w>(&self, holdings: &[Claims<'w>]) -> Edits<'w> {
        let mut edits = Edits::default();
        for claims in holdings {
            self.claims(claims).for_each(|claim| edits.release(claims, claim));
        }
        edits
    }
}

/// The stack that has taken a subject over from a `leaving` claim, which must then leave it alone.
pub fn new_owner(claims: &Claims, leaving: &Claim, me: &Context, now: SystemTime) -> Gate<Option<String>> {
    if let Some(key) = claims.unreadable {
        return Ok(Some(format!("(unknown: tag {key})")));
    }
    let theirs = claims.all.iter().filter(|claim| claim.holder.stack != leaving.holder.stack);
    let above =
        theirs.filter(|claim| claim.rank > leaving.rank || claim.rank == leaving.rank && claim.is_held());
    let Some(owner) = above.max_by_key(|claim| (claim.is_held(), claim.rank)) else { return Ok(None) };
    let stack = owner.stack_name.clone();
    if !owner.is_held() && !me.schedule.has_waited(me.schedule.started, TIME_TO_HAND_BACK, now) {
        wait([Blocker::BeingReleased { what: claims.describe(), stack: stack.clone() }])?;
    }
    Ok(Some(stack))
}

/// The claim of the same stack that has the last word once `leaving` has gone.
pub fn heir<'c>(claims: &'c Claims, leaving: &Claim) -> Option<&'c Claim> {
    let mut held = claims.held_by(leaving.holder.stack).into_iter();
    held.rfind(|claim| claim.generation != leaving.generation && claim.cluster == leaving.cluster)
}

/// The saved value that stands once `leaving` has gone: its heir's, or else the one first found.
pub fn value_after<'c>(claims: &'c Claims, leaving: &'c Claim) -> Option<&'c str> {
    heir(claims, leaving).map_or(&leaving.found, |heir| &heir.wants).as_deref()
}
