//! Delete of `Custom::ClusterCapacityProviders`: of the resource, or of one generation.
//!
//! The gates, in order: mark the claims, clear the providers, detach them, release the claims.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use super::association::{Association, Wish};
use super::clearing::{Cleared, Clearing};
use super::departure::{Described, Removal, Start};
use super::fate::{self, Fates};
use super::grant::pin_key;
use super::scope::Scope;
use super::{Context, Gate, Job, Outcome, cluster, restore};
use crate::model::action::Action;
use crate::model::claim::Subject;
use crate::model::fault::Fault;
use crate::model::id::{Digest, Generation};
use crate::model::memory::Memory;
use crate::model::resources::Cluster;
use crate::model::snapshot::Snapshot;
use crate::model::spec::{ClusterRef, Kind, Parsed, ProvidersSpec};

/// In instances.
const LARGE_CLUSTER: u32 = 1000;

pub struct Retire {
    me: Context,
    removal: Removal,
    cluster: Option<ClusterRef>,
    properties: Parsed<ClusterRef, ProvidersSpec>,
    scope: Scope,
    clearing: Clearing,
    /// The providers that have been cleared, and how. They aren't looked at again unless the list
    /// changes, so that a pass which may end in a Put is short.
    cleared: Option<(BTreeMap<String, Option<String>>, Cleared)>,
    /// Set until the claims are marked, if the cluster's hosts will then take seconds to read.
    read_ahead: Option<String>,
    association: Association,
    /// A task that no service shows can use Fargate, and only a refused Put tells.
    keeps_fargate: bool,
    notes: Vec<String>,
}

impl Retire {
    pub fn new(me: Context, removal: Removal, properties: Parsed<ClusterRef, ProvidersSpec>) -> Self {
        let in_id = removal.generation_target().map(|name| ClusterRef::Name(name.to_owned()));
        Self {
            cluster: in_id.or_else(|| properties.target.clone()),
            scope: Scope::new(&me),
            clearing: Clearing::new(me.clone(), &removal),
            me,
            removal,
            properties,
            cleared: None,
            read_ahead: None,
            association: Association::default(),
            keeps_fargate: false,
            notes: Vec::new(),
        }
    }

    fn retire(&mut self, world: &Snapshot, now: SystemTime) -> Gate<Outcome> {
        if self.cleared.is_none() {
            self.clearing.await_last_instances(world)?;
        }
        let Some(reference) = &mut self.cluster else { return Ok(Outcome::default()) };
        let Some(name) = cluster::find_name(reference, world)? else { return Ok(Outcome::default()) };
        let cluster = world.cluster(&name)?;
        let spec = &self.properties.spec;
        let cluster_digest = Digest::of([name.as_str()]);
        let mut holdings = self.scope.holdings(world, cluster, &spec.providers, &self.me, now)?;
        if self.scope.recall(&holdings, cluster_digest, world, &self.me)? {
            holdings = self.scope.holdings(world, cluster, &spec.providers, &self.me, now)?;
        }
        let described = self.properties.is_valid().then(|| Described {
            generation: Generation::new(Kind::Providers, self.me.holder, &name, &spec.providers).digest,
            on_delete: spec.on_delete,
        });
        let is_large = cluster.is_some_and(|cluster| cluster.registered_instances > LARGE_CLUSTER);
        self.read_ahead = is_large.then(|| name.clone());
        let departing = match self.removal.begin(&holdings, cluster_digest, described, &self.me, now)? {
            Start::Retire(departing) => departing,
            Start::Nothing { note } => {
                // A twin delivery may have finished just before we recorded a group again.
                self.clearing.leave_groups(&self.scope.claimed, &BTreeSet::new(), cluster, world)?;
                let notes = self.notes.iter().cloned().chain(note).collect();
                return Ok(Outcome { notes, ..Outcome::default() });
            }
        };

        self.read_ahead = None;

        let mut drained = BTreeSet::new();
        if let Some(cluster) = cluster {
            let fates =
                fate::decide(&departing, &holdings, spec.move_services, cluster, world, &self.me, now)?;
            drained = self.detach(fates, cluster, world, now)?;
        }
        self.clearing.leave_groups(&self.scope.claimed, &drained, cluster, world)?;
        let groups = world.groups(drained.iter().map(String::as_str))?;
        let mut release = departing.release(&holdings);
        for claims in holdings.iter().filter(|claims| departing.claim(claims).is_some()) {
            match claims.subject {
                // With no claim left, the provider counts as having been there before, and needs no pin.
                Subject::Fargate | Subject::FargateSpot if claims.all.len() == 1 => {
                    release.set(claims.on, &pin_key(claims.subject), None);
                }
                // No later Delete would look for a dropped generation's claim on a detached provider.
                Subject::Provider if cluster.is_none_or(|cluster| !cluster.has(&claims.on.name)) => {
                    let dropped = claims
                        .of(self.me.holder)
                        .filter(|claim| !claim.is_held() && claim.time < self.me.time);
                    dropped.for_each(|claim| release.release(claims, claim));
                }
                _ => {}
            }
        }
        let last_writes =
            restore::close(groups.into_values()).into_iter().chain([release.actions(now)?]).collect();
        Ok(Outcome { notes: self.notes.clone(), last_writes, ..Outcome::default() })
    }

    /// Met when all that goes is detached. Gives the groups that were drained.
    fn detach(
        &mut self,
        fates: Fates,
        cluster: &Cluster,
        world: &Snapshot,
        now: SystemTime,
    ) -> Gate<BTreeSet<String>> {
        let default_strategy = fates
            .default_strategy
            .as_ref()
            .map(|strategy| strategy.without(|name| fates.providers.contains_key(name)));
        let mut wish = Wish { default_strategy, ..Wish::default() };
        let cleared = match self.cleared.clone().filter(|(providers, _)| *providers == fates.providers) {
            Some((_, cleared)) => cleared,
            None => {
                // A rollback restores the default first, so that it holds even if the rest is vetoed.
                if fates.default_has_heir && !wish.is_met(cluster) {
                    self.association.reach(&wish, cluster, world, &self.me, now)?;
                }
                let cleared = self.clearing.clear(
                    &fates,
                    &self.scope.claimed,
                    &self.properties.spec,
                    cluster,
                    world,
                    now,
                )?;
                self.cleared = Some((fates.providers.clone(), cleared.clone()));
                cleared
            }
        };

        let final_default = wish.default_strategy.as_ref().unwrap_or(&cluster.default_strategy);
        let unused = fates.fargate.intersection(&cleared.unused_fargate);
        let fargate = unused.filter(|name| !self.keeps_fargate && !final_default.names(name));
        wish.remove = fates.providers.keys().chain(fargate).cloned().collect();
        // A Delete that only gives up claims doesn't wait for other people's changes.
        if !wish.remove.is_empty() || wish.default_strategy.is_some() || self.association.has_put {
            self.association.reach(&wish, cluster, world, &self.me, now)?;
        }
        self.notes = [fates.notes, cleared.notes].concat();
        Ok(cleared.drained_groups)
    }
}

impl Job for Retire {
    fn plan(&mut self, world: &Snapshot, now: SystemTime) -> Gate<Outcome> {
        let step = self.retire(world, now);
        self.association.tidy(step)
    }

    fn undo(&mut self, world: &Snapshot, now: SystemTime) -> Gate {
        let Some(ClusterRef::Name(cluster)) = &self.cluster else { return Ok(()) };
        self.clearing.undo(&self.scope.claimed, cluster, world, now)
    }

    fn record(&mut self, action: &Action, fault: Option<&Fault>) {
        self.clearing.record(action, fault);
        if self.association.record(action, fault) {
            self.keeps_fargate = true;
            self.cleared = None;
        }
    }

    fn read_ahead(&mut self) -> Option<String> {
        self.read_ahead.take()
    }

    fn parting(&mut self) -> Vec<Action> {
        self.association.withdraw()
    }

    fn memory(&self) -> Memory {
        Memory { providers: self.scope.claimed.clone(), ..self.clearing.rollouts.memory() }
    }
}
