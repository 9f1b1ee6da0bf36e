//! What a Create or Update of `Custom::ClusterCapacityProviders` may claim, and so may change.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::model::blocker::Blocker;
use crate::model::resources::{Cluster, ProviderStatus};
use crate::model::snapshot::Snapshot;
use crate::model::spec::ProvidersSpec;
use crate::model::strategy::{Strategy, is_fargate};
use crate::plan::Gate;
use crate::plan::cluster::mixed_kinds;
use crate::plan::edits::Edits;
use crate::plan::objection::Objection;
use crate::plan::ownership::acquire::{
    Claimant, Contests, Occupant, Ruling, await_earlier_claim, is_overruled_by_sibling, left_alone,
    sees_every_record,
};
use crate::plan::ownership::release::{new_owner, value_after};
use crate::plan::provider_list::Wish;
use crate::plan::resources::providers::apply::Previous;
use crate::stored::claim::{Claim, Claims, Occasion, Origin, State, Subject, Successor};
use crate::stored::tags::{PREFIX, VERSION};

/// Holders of one Fargate provider that get a tag each. The rest share a pin.
const MAX_COUNTED_HOLDERS: usize = 8;

/// The tag which says that a Fargate provider has holders with no claim, and so must stay.
pub fn pin_key(subject: Subject) -> String {
    format!("{PREFIX}pinned:{subject}")
}

/// Which way an Update goes. CloudFormation doesn't say.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Course {
    Forward,
    /// Back from an Update that failed: the physical id is already that of the new properties.
    Reversal,
    /// Back from an Update that succeeded, to a generation that was never cleaned up.
    Rollback,
}

pub struct Application<'a> {
    pub claimant: Claimant<'a>,
    pub spec: &'a ProvidersSpec,
    pub previous: Option<&'a Previous>,
    pub course: Course,
    pub cluster: &'a Cluster,
    /// By provider, what a rollback of this update would do to its group.
    pub rollback_records: BTreeMap<String, String>,
}

#[derive(Default)]
pub struct Grant<'w> {
    pub edits: Edits<'w>,
    pub wish: Wish,
    /// Newly attached providers. Only their attachment errors fail the request.
    pub added: BTreeSet<String>,
    pub objections: Vec<Objection>,
    pub notes: Vec<String>,
    /// The claim on a default strategy that the template no longer sets.
    pub given_up: Option<Claim>,
}

impl Application<'_> {
    pub fn consider<'w>(
        &self,
        holdings: &[Claims<'w>],
        world: &Snapshot,
        contests: &mut Contests,
        now: SystemTime,
    ) -> Gate<Grant<'w>> {
        let mut grant = Grant::default();
        self.check_providers(world, &mut grant)?;
        for claims in holdings {
            match claims.provider() {
                Some(name) if !self.spec.providers.contains(name) => {}
                Some(name) if is_fargate(name) => self.share_fargate(name, claims, &mut grant),
                Some(name) => {
                    if self.is_kept(name) {
                        await_earlier_claim(claims, self.claimant.me, now)?;
                    }
                    self.claim_provider(name, claims, contests, &mut grant)
                }
                None if self.spec.strategy.is_empty() => self.give_up_default(claims, &mut grant, now)?,
                None => self.claim_default(claims, world, contests, &mut grant, now)?,
            }
            self.mark_other_generations(claims, &mut grant);
        }
        Ok(grant)
    }

    /// The Update's old properties, if they were for this cluster.
    fn previous_here(&self) -> Option<&Previous> {
        self.previous
            .filter(|previous| previous.id.as_ref().is_some_and(|id| id.target == self.cluster.name()))
    }

    fn is_kept(&self, provider: &str) -> bool {
        self.course != Course::Forward
            || self.previous_here().is_some_and(|previous| previous.old.spec.providers.contains(provider))
    }

    /// Objects to what isn't there to attach. What the resource already had is only noted.
    fn check_providers(&self, world: &Snapshot, grant: &mut Grant) -> Gate {
        let found = world.providers(self.spec.providers.iter().map(String::as_str))?;
        for name in self.spec.providers.iter().filter(|name| !is_fargate(name)) {
            let what = format!("capacity provider {name}");
            let not_ready =
                |status: &str| Blocker::NotReady { what: what.clone(), status: status.to_owned() };
            let objection = match found.get(name.as_str()).map(|provider| (provider.status, &provider.group))
            {
                None => Objection::missing(what),
                Some((ProviderStatus::Inactive, _)) => {
                    Objection::unless_it_appears(not_ready("INACTIVE, because it or its group was deleted"))
                }
                Some((ProviderStatus::Provisioning, _)) => {
                    Objection { blocker: not_ready("PROVISIONING"), patience: Duration::MAX }
                }
                Some((ProviderStatus::Active, None)) if !self.cluster.has(name) => {
                    Objection::unless_it_appears(not_ready("a Managed Instances provider of another cluster"))
                }
                Some((ProviderStatus::Active, _)) => continue,
            };
            match self.is_kept(name) {
                true => grant.notes.push(format!("skipped: {}", objection.blocker)),
                false => grant.objections.push(objection),
            }
        }
        Ok(())
    }

    fn claim_provider<'w>(
        &self,
        name: &str,
        claims: &Claims<'w>,
        contests: &mut Contests,
        grant: &mut Grant<'w>,
    ) {
        let (is_attached, is_kept) = (self.cluster.has(name), self.is_kept(name));
        let occupant = if is_attached { Occupant::Unknown } else { Occupant::Nobody };
        let ruling = self.claimant.ask(claims, occupant, is_kept);
        contests.note(claims, self.claimant.generation, &ruling);
        match ruling {
            Ruling::Hold(claim) => {
                let found = self.rollback_records.get(name).or(claim.found.as_ref()).cloned();
                self.hold(claims, Claim { found, ..claim }, is_kept, grant);
                grant.wish.add.insert(name.to_owned());
                grant.added.extend((!is_kept).then(|| name.to_owned()));
            }
            Ruling::Yield { owner, .. } if !is_attached && !is_kept => {
                let owned = Blocker::Owned { what: claims.describe(), stack: owner };
                grant.objections.push(Objection::unless_it_appears(owned));
            }
            Ruling::Yield { claim, owner } => {
                claim.inspect(|claim| grant.edits.put(claims, claim));
                grant.notes.push(left_alone(claims, &owner));
            }
            Ruling::Object(objection) => grant.objections.push(objection),
        }
    }

    /// If someone stripped the claims, the old generation gets one again too. Otherwise a rollback
    /// would find no holder, and retire what was there before the Update.
    fn hold<'w>(&self, claims: &Claims<'w>, claim: Claim, is_kept: bool, grant: &mut Grant<'w>) {
        if let Some(Previous { id: Some(id), old }) = self.previous_here()
            && is_kept
            && self.course == Course::Forward
            && id.digest != claim.generation
            && claims.of(claim.holder).next().is_none()
        {
            let earlier = Claim {
                generation: id.digest,
                on_delete: old.spec.on_delete,
                successor: Some(self.successor()),
                wants: claim.wants.as_ref().map(|_| old.spec.strategy.save()),
                ..claim.clone()
            };
            grant.edits.put(claims, &earlier);
        }
        grant.edits.put(claims, &claim);
    }

    /// Any number of stacks may hold a Fargate provider, so there is nothing to ask.
    fn share_fargate<'w>(&self, name: &str, claims: &Claims<'w>, grant: &mut Grant<'w>) {
        grant.wish.add.insert(name.to_owned());
        let own = claims.of_generation(self.claimant.generation);
        let place = claims.all.iter().position(|claim| Some(claim) == own).unwrap_or(claims.all.len());
        if place >= MAX_COUNTED_HOLDERS {
            // A crowd that arrives at once can fill the cluster's tags, so leaving comes first.
            own.inspect(|own| grant.edits.release(claims, own));
            if own.is_none() || claims.on.room() > 0 {
                grant.edits.set(claims.on, &pin_key(claims.subject), Some(VERSION.to_owned()));
            }
            return;
        }
        let came_with_a_holder =
            !claims.all.is_empty() && claims.all.iter().all(|claim| claim.origin == Origin::Attached);
        let origin =
            if came_with_a_holder || !self.cluster.has(name) { Origin::Attached } else { Origin::Adopted };
        grant.edits.put(claims, &self.claimant.claim(own.map_or(origin, |own| own.origin), 0));
    }

    fn claim_default<'w>(
        &self,
        claims: &Claims<'w>,
        world: &Snapshot,
        contests: &mut Contests,
        grant: &mut Grant<'w>,
        now: SystemTime,
    ) -> Gate {
        let old_strategy = self.previous_here().map(|previous| &previous.old.spec.strategy);
        let is_kept = old_strategy.is_some_and(|strategy| !strategy.is_empty());
        if is_kept && self.course == Course::Forward {
            await_earlier_claim(claims, self.claimant.me, now)?;
        }
        let wants = self.spec.strategy.save();
        let is_restated = old_strategy != Some(&self.spec.strategy) && self.restates(claims, &wants);
        let is_unchanged =
            self.course != Course::Forward || old_strategy == Some(&self.spec.strategy) || is_restated;

        if !is_unchanged {
            grant.objections.extend(mixed_kinds(
                "DefaultCapacityProviderStrategy",
                &self.spec.strategy,
                world,
            )?);
        }
        let providers = world.providers(self.spec.strategy.providers().map(String::as_str))?;
        let is_unavailable = |name: &str| {
            let is_dead =
                providers.get(name).is_some_and(|provider| provider.status == ProviderStatus::Inactive);
            is_dead || !self.cluster.has(name) && !grant.wish.add.contains(name)
        };
        let strategy = self.spec.strategy.without(is_unavailable);
        let unavailable: Vec<_> =
            self.spec.strategy.providers().filter(|name| is_unavailable(name)).collect();
        // One that CapacityProviders lists has been objected to, or noted, already.
        for name in unavailable.into_iter().filter(|name| !self.spec.providers.contains(*name)) {
            match is_unchanged {
                true => grant
                    .notes
                    .push(format!("left {name} out of the default strategy, because it is not attached")),
                false => {
                    grant.objections.push(Objection::unless_it_appears(not_attached(name, self.cluster)))
                }
            }
        }

        let occupant =
            if self.cluster.default_strategy.is_empty() { Occupant::Nobody } else { Occupant::Unknown };
        let ruling = self.claimant.ask(claims, occupant, is_kept);
        contests.note(claims, self.claimant.generation, &ruling);
        let may_record = self.cluster.default_strategy != self.spec.strategy
            || sees_every_record(claims, self.claimant.generation, self.claimant.me);
        let complete = |claim: Claim| Claim {
            found: claim.found.clone().or_else(|| may_record.then(|| self.cluster.default_strategy.save())),
            wants: Some(wants.clone()),
            occasion: if is_restated { Occasion::Rollback } else { claim.occasion },
            ..claim
        };
        match ruling {
            Ruling::Hold(claim) => {
                self.hold(claims, complete(claim), is_kept, grant);
                match is_overruled_by_sibling(claims, self.claimant.me) {
                    true => grant
                        .notes
                        .push("another resource of this stack set the default strategy later".to_owned()),
                    false => grant.wish.default_strategy = Some(strategy),
                }
            }
            Ruling::Yield { claim, owner } => {
                claim.map(complete).inspect(|claim| grant.edits.put(claims, claim));
                grant.notes.push(left_alone(claims, &owner));
            }
            Ruling::Object(objection) if self.course == Course::Forward => grant.objections.push(objection),
            Ruling::Object(objection) => grant.notes.push(format!("skipped: {}", objection.blocker)),
        }
        Ok(())
    }

    /// Whether this Update goes back to the strategy on its claim, after one that failed before it
    /// changed that. Once it has rewritten the claim, only the occasion says so.
    fn restates(&self, claims: &Claims, wants: &String) -> bool {
        let Claimant { me, generation, .. } = self.claimant;
        let given = self.previous.and_then(|previous| previous.id.as_ref()).map(|id| id.digest);
        let own = claims.of_generation(generation).filter(|_| given == Some(generation));
        own.is_some_and(|claim| match claim.request == me.request {
            true => claim.occasion == Occasion::Rollback,
            false => claim.wants.as_ref() == Some(wants),
        })
    }

    /// No Delete follows an Update that only drops the strategy, so the Update puts the old one back.
    fn give_up_default<'w>(&self, claims: &Claims<'w>, grant: &mut Grant<'w>, now: SystemTime) -> Gate {
        let me = self.claimant.me;
        let Some(claim) = claims.of_generation(self.claimant.generation) else { return Ok(()) };
        let leaving = Claim { state: State::Leaving, time: me.time, ..claim.clone() };
        grant.edits.put(claims, &leaving);
        match new_owner(claims, &leaving, me, now)? {
            Some(owner) => grant.notes.push(left_alone(claims, &owner)),
            None => {
                let saved = value_after(claims, &leaving);
                grant.wish.default_strategy =
                    saved.and_then(|saved| Strategy::load(saved, &self.cluster.providers));
            }
        }
        grant.given_up = Some(leaving);
        Ok(())
    }

    fn successor(&self) -> Successor {
        Successor {
            generation: self.claimant.generation,
            on_delete: self.spec.on_delete,
            move_services: self.spec.move_services,
        }
    }

    /// Tells the generation that an Update replaces who follows it. CloudFormation has forgotten any
    /// other, so that one must stop holding.
    fn mark_other_generations<'w>(&self, claims: &Claims<'w>, grant: &mut Grant<'w>) {
        let Some(previous) = self.previous else { return };
        let (me, given) = (self.claimant.me, previous.id.as_ref().map(|id| id.digest));
        for claim in claims
            .of(me.holder)
            .filter(|claim| claim.is_held() && claim.generation != self.claimant.generation)
        {
            let mut marked = Claim { time: me.time, ..claim.clone() };
            let is_given = Some(claim.generation) == given;
            if is_given {
                marked.successor = Some(self.successor());
            }
            marked.state = match (self.course, is_given) {
                (Course::Forward, true) => State::Held,
                (Course::Rollback, true) | (Course::Reversal, _) => State::Undoing,
                (_, false) => State::Leaving,
            };
            grant.edits.put(claims, &marked);
        }
    }
}

pub fn not_attached(provider: &str, cluster: &Cluster) -> Blocker {
    let (provider, cluster) = (provider.to_owned(), cluster.name().to_owned());
    Blocker::NotAttached { property: "DefaultCapacityProviderStrategy", provider, cluster }
}
