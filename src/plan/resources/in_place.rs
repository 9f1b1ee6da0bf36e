//! What a provider's settings and a service's strategy have in common: each claims one subject that
//! something else made, and changes it in place.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::model::blocker::Blocker;
use crate::model::snapshot::Snapshot;
use crate::model::spec::Previous;
use crate::plan::ownership::acquire::{
    Claimant, Contests, Occupant, Ruling, Tenure, await_earlier_claim, is_rolled_back_to, occasion_of_create,
    require_latest,
};
use crate::plan::ownership::inquiry::Inquiry;
use crate::plan::ownership::release::Removal;
use crate::plan::{Context, Gate, wait};
use crate::stored::claim::{Claims, Occasion};
use crate::stored::id::{Digest, Generation};

/// A request makes its one change within this time, unless calls keep failing.
const TIME_TO_WRITE: Duration = Duration::from_secs(30);

/// The claiming side of a Create or Update.
pub struct InPlace<Target, Spec> {
    previous: Option<Previous<Target, Spec>>,
    adopt: bool,
    pub state: Claiming,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Claiming {
    is_rollback: bool,
    tenure: Tenure,
    /// When we replaced the claim of a request so recent that it may have been cancelled, and still run.
    took_over_at: Option<SystemTime>,
    pub inquiry: Inquiry,
    pub contests: Contests,
}

/// What is claimed.
pub struct Bid<'a> {
    pub claims: &'a Claims<'a>,
    pub generation: &'a Generation,
    pub cluster: Digest,
    /// Another stack that declares the provider or service. It owns the subject, unless we adopt that.
    pub maker: Option<String>,
}

impl<Target: PartialEq, Spec> InPlace<Target, Spec> {
    pub fn new(previous: Option<Previous<Target, Spec>>, adopt: bool, me: &Context) -> Self {
        Self { previous, adopt, state: me.memory.claiming.clone() }
    }

    pub fn require_awaited(&mut self, world: &Snapshot, me: &Context, now: SystemTime) -> Gate {
        self.state.inquiry.require_awaited(self.previous.is_none(), world, me, now)
    }

    /// Whether this Update takes back one that failed. It must succeed even if its target has gone.
    pub fn is_reversal(&self, generation: &Generation, target: &Target) -> bool {
        self.previous.as_ref().is_some_and(|previous| previous.is_reversed_to(generation, target))
    }

    pub fn ask(&mut self, bid: Bid, me: &Context, now: SystemTime) -> Gate<Ruling> {
        let Bid { claims, generation, cluster, maker } = bid;
        let occasion = self.occasion(claims, generation, me);
        self.state.is_rollback = occasion == Occasion::Rollback;
        require_latest(std::slice::from_ref(claims), me)?;
        let own = claims.of_generation(generation.digest);
        if own.is_some_and(|claim| claim.request != me.request && now < claim.time + TIME_TO_WRITE) {
            self.state.took_over_at = Some(now);
        }
        let is_holding = own.is_some_and(|claim| claim.is_held() && claim.request == me.request);
        self.state.tenure.require_unbroken(is_holding, me, now)?;

        let is_kept =
            self.state.is_rollback || self.previous.as_ref().is_some_and(|previous| previous.is(generation));
        if is_kept {
            await_earlier_claim(claims, me, now)?;
        }
        let claimant = Claimant {
            me,
            generation: generation.digest,
            cluster,
            adopt: self.adopt,
            on_delete: None,
            occasion,
        };
        let ruling = claimant.ask(claims, maker.map_or(Occupant::Nobody, Occupant::Stack), is_kept);
        self.state.contests.note(claims, generation.digest, &ruling);
        Ok(ruling)
    }

    fn occasion(&self, claims: &Claims, generation: &Generation, me: &Context) -> Occasion {
        let own = claims.of_generation(generation.digest).filter(|claim| claim.is_held());
        let was_never_retired =
            own.is_some_and(|own| own.request != me.request || is_rolled_back_to(own, me));
        match self.previous.as_ref().map(|previous| previous.id.as_ref()) {
            None => occasion_of_create(std::slice::from_ref(claims), me),
            Some(Some(given)) if given != generation && was_never_retired => Occasion::Rollback,
            Some(_) => Occasion::Later,
        }
    }

    /// Met when no earlier request can have changed the subject unseen. A cancelled one can miss our
    /// claim in one late read, and we can miss its last write in another.
    pub fn await_predecessor(&self, world: &Snapshot, me: &Context, now: SystemTime) -> Gate {
        me.await_fresh_reads(world, now)?;
        let may_still_write = |time: &SystemTime| now < *time + world.freshness.wait() * 3;
        wait(self.state.took_over_at.filter(may_still_write).map(|_| Blocker::StaleReads))
    }

    /// What to remove, and from what, once an Update has returned the resource to `generation`.
    pub fn undone(&mut self, generation: &Generation, target: &Target) -> Option<(Removal, Target)> {
        let previous = self.previous.take()?;
        let is_going_back = previous.old.is_valid() && (previous.is(generation) || self.state.is_rollback);
        let left = previous.old.target.filter(|old| is_going_back && old != target)?;
        Some((Removal::Reversal { kept: generation.digest }, left))
    }
}
