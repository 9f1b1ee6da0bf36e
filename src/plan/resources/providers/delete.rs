//! Delete of `Custom::ClusterCapacityProviders`: of the resource, or of one generation.
//! [`Retire::retire`] is the list of gates.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::model::action::Action;
use crate::model::fault::{Fault, FaultKind};
use crate::model::resources::Cluster;
use crate::model::snapshot::Snapshot;
use crate::model::spec::{ClusterRef, Kind, Parsed, ProvidersSpec};
use crate::plan::drain::closing::{Closing, what_is_left};
use crate::plan::drain::order::{Disposal, Fate};
use crate::plan::drain::{Cleared, Drain, restore};
use crate::plan::edits::Edits;
use crate::plan::ownership::inquiry::{Cause, Inquiry, Operation};
use crate::plan::ownership::release::{Departing, Described, Held, Removal, Start, heir};
use crate::plan::ownership::search::Scope;
use crate::plan::provider_list::{Association, Wish};
use crate::plan::resources::providers::fate::{self, Circumstances, Fates};
use crate::plan::resources::providers::grant::pin_key;
use crate::plan::services::vetoes::{LONG_WAIT, SHORT_WAIT};
use crate::plan::{Context, Gate, Job, Memory, Outcome, Step, act, cluster};
use crate::stored::claim::{Claim, Claims, Subject};
use crate::stored::id::{Digest, Generation};

pub struct Retire {
    me: Context,
    removal: Removal,
    properties: Parsed<ClusterRef, ProvidersSpec>,
    scope: Scope,
    drain: Drain,
    doomed: BTreeSet<String>,
    state: Retiring,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Retiring {
    /// A Batch environment is replaced by its cluster, because it may go before the Delete ends.
    cluster: Option<ClusterRef>,
    inquiry: Inquiry,
    /// The providers that have been cleared, and how. They aren't looked at again unless the list
    /// changes, so that a pass which may end in a Put is short.
    cleared: Option<(BTreeMap<String, Fate>, Cleared)>,
    early_detach: EarlyDetach,
    association: Association,
    notes: Vec<String>,
}

/// Once every instance is shutting down, the detach is tried at once, so that ECS settles meanwhile.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum EarlyDetach {
    #[default]
    NotTried,
    UnderWay,
    /// It is done, or ECS wants the hosts gone first.
    Over,
}

impl Retiring {
    pub fn forget_looks(&mut self) {
        self.inquiry.forget_looks();
        self.cleared = None;
    }
}

impl Retire {
    pub fn new(me: Context, removal: Removal, properties: Parsed<ClusterRef, ProvidersSpec>) -> Self {
        let Memory { scope, doomed, retiring: mut state, .. } = me.memory.clone();
        let in_id = removal.generation_target().map(|name| ClusterRef::Name(name.to_owned()));
        state.cluster = state.cluster.or(in_id).or_else(|| properties.target.clone());
        // During an Update the stack's own services are waiting for us, so they won't change.
        let longest_wait = if matches!(removal, Removal::Reversal { .. }) { SHORT_WAIT } else { LONG_WAIT };
        let drain = Drain::new(me.clone(), properties.spec.drain, longest_wait);
        Self { me, removal, properties, scope, drain, doomed, state }
    }

    fn retire(&mut self, world: &Snapshot, now: SystemTime) -> Gate<Outcome> {
        self.await_last_instances(world)?;
        // 1. The resource's claims are found.
        let Some(reference) = &mut self.state.cluster else { return Ok(Outcome::default()) };
        let Some(name) = cluster::find_name(reference, world)? else { return Ok(Outcome::default()) };
        let (cluster, digest) = (world.cluster(&name)?, Digest::of([name.as_str()]));
        let holdings = self.holdings(cluster, digest, world, now)?;
        let spec = &self.properties.spec;
        let described = self.properties.is_valid().then(|| Described {
            generation: Generation::new(Kind::Providers, self.me.holder, &name, &spec.providers).digest,
            on_delete: spec.on_delete,
        });

        // 2. CloudFormation has said why it sent this request, and what else it is deleting.
        let held = Held { holdings: &holdings, cluster: digest, described };
        let cause = self.inquire(held, cluster, world, now)?;

        // 3. The claims are marked as leaving.
        let departing = match self.removal.begin(held, cause.as_ref(), world, &self.me, now)? {
            Start::Retire(departing) => departing,
            Start::Nothing { note } => {
                let spec = &self.properties.spec;
                if cluster.is_some() && !(spec.providers.is_empty() && spec.strategy.is_empty()) {
                    self.removal.await_claims(held, world, &self.me, now)?;
                }
                return self.stand_down(note, cluster, world);
            }
        };

        let mut closing = Closing::default();
        if let Some((cluster, cause)) = cluster.zip(cause.as_ref()) {
            let move_services = self.properties.spec.move_services;
            let mut circumstances = self.circumstances(cause, cluster, world, now);
            let fates = fate::decide(&departing, &holdings, move_services, &mut circumstances)?;
            self.note_doomed(&fates, cause);
            // 4. Nothing uses the providers that go.
            let cleared = self.clear(&fates, cluster, world, now)?;
            // 5. They are detached, and the default strategy is back.
            self.detach(&fates, &cleared, cluster, world, now)?;
            if self.state.early_detach == EarlyDetach::UnderWay {
                self.end_early_detach();
                return self.retire(world, now);
            }
            self.drain.leave_groups(&self.scope.claimed, &cleared.drained_groups, Some(cluster), world)?;
            closing = self.close(&fates.order.providers, &cleared, cluster, world)?;
            for (_, group) in world.groups_of(&fates.retained)? {
                what_is_left(group, Disposal::Untouched, None, cluster.name())
                    .into_iter()
                    .for_each(|note| closing.note(group, note));
            }
            self.state.notes = [fates.notes, std::mem::take(&mut closing.notes)].concat();
        } else {
            self.drain.leave_groups(&self.scope.claimed, &BTreeSet::new(), cluster, world)?;
        }

        // 6. The groups are left as they should stay, and the claims are released.
        self.me.await_fresh_reads(world, now)?;
        let mut last_writes = closing.stages();
        last_writes.push(self.release(&departing, &holdings, cluster).actions(now)?);
        Ok(Outcome { notes: self.state.notes.clone(), last_writes, ..Outcome::default() })
    }

    /// While every instance that is left is shutting down, there is nothing to do but the early detach.
    fn await_last_instances(&mut self, world: &Snapshot) -> Gate {
        if self.state.cleared.is_some() {
            return Ok(());
        }
        match self.drain.await_last_instances(world) {
            Err(Step::Wait(_)) if self.state.early_detach == EarlyDetach::NotTried => {
                self.state.early_detach = EarlyDetach::UnderWay;
                self.state.cleared = Some((self.drain.progress.last_order.clone(), Cleared::default()));
                Ok(())
            }
            step => step,
        }
    }

    fn end_early_detach(&mut self) {
        (self.state.early_detach, self.state.cleared) = (EarlyDetach::Over, None);
    }

    fn holdings<'w>(
        &mut self,
        cluster: Option<&'w Cluster>,
        digest: Digest,
        world: &'w Snapshot,
        now: SystemTime,
    ) -> Gate<Vec<Claims<'w>>> {
        let named = &self.properties.spec.providers;
        let holdings = self.scope.holdings(world, cluster, named, &self.me, now)?;
        match self.scope.recall(&holdings, digest, world, &self.me)? {
            true => self.scope.holdings(world, cluster, named, &self.me, now),
            false => Ok(holdings),
        }
    }

    /// `None` if the resource has no claim, so that nothing will be changed whatever the cause.
    fn inquire(
        &mut self,
        Held { holdings, cluster: digest, described }: Held,
        cluster: Option<&Cluster>,
        world: &Snapshot,
        now: SystemTime,
    ) -> Gate<Option<Cause>> {
        let holder = self.me.holder;
        let own = holdings.iter().flat_map(|claims| claims.of(holder).map(move |claim| (claims, claim)));
        let mut own: Vec<(&Claims, &Claim)> = own.filter(|(_, claim)| claim.cluster == digest).collect();
        if own.is_empty() {
            return Ok(None);
        }
        let cause = self.state.inquiry.cause(self.removal.trigger(), world, &self.me, now)?;
        if cause.is_rollback() {
            // The claims are about to be marked as undone, and a later look couldn't take that back.
            self.me.await_fresh_reads(world, now)?;
        }
        own.retain(|(claims, claim)| {
            let is_last = self.removal.names(claim, described) && heir(claims, claim).is_none();
            claims.subject == Subject::Provider && claim.is_held() && (cause.is_stack_going || is_last)
        });
        if let Some(cluster) = cluster {
            self.circumstances(&cause, cluster, world, now).prepare(&own)?;
        }
        Ok(Some(cause))
    }

    fn circumstances<'a>(
        &'a mut self,
        cause: &'a Cause,
        cluster: &'a Cluster,
        world: &'a Snapshot,
        now: SystemTime,
    ) -> Circumstances<'a> {
        let environment = match &self.properties.target {
            Some(ClusterRef::Batch(arn)) => Some(arn.as_str()),
            _ => None,
        };
        Circumstances {
            inquiry: &mut self.state.inquiry,
            cause,
            cluster,
            environment,
            world,
            me: &self.me,
            now,
        }
    }

    /// A failure stops a stack's deletion, but a cleanup carries on after the third.
    fn note_doomed(&mut self, fates: &Fates, cause: &Cause) {
        let carries_on = matches!(cause.operation, Operation::Cleanup | Operation::UpdateRollback);
        let may_go = |fate: &Fate| carries_on && fate.verdict.is_some_and(|verdict| !verdict.stays());
        let doomed = fates.order.providers.iter().filter(|(_, fate)| may_go(fate));
        self.doomed = doomed.map(|(provider, _)| provider.clone()).collect();
    }

    /// For when no claim is left, or a later request has taken over.
    fn stand_down(
        &mut self,
        note: Option<String>,
        cluster: Option<&Cluster>,
        world: &Snapshot,
    ) -> Gate<Outcome> {
        // A duplicate delivery may have finished just before we recorded a group again.
        let mut closing = Closing::default();
        for (provider, fate) in self.drain.progress.last_order.iter().filter(|_| note.is_none()) {
            let group = world.groups(fate.group_to_drain())?.into_values().next();
            if let Some(group) = group.filter(|_| cluster.is_some_and(|it| !it.has(provider))) {
                closing.end_drain(group, fate.disposal);
            }
        }
        act(closing.stages())?;
        self.drain.leave_groups(&self.scope.claimed, &BTreeSet::new(), cluster, world)?;
        Ok(Outcome { notes: self.state.notes.iter().cloned().chain(note).collect(), ..Outcome::default() })
    }

    fn default_wish(fates: &Fates) -> Wish {
        let is_leaving = |name: &str| fates.order.providers.contains_key(name);
        Wish {
            default_strategy: fates.default_strategy.as_ref().map(|it| it.without(is_leaving)),
            ..Wish::default()
        }
    }

    fn clear(
        &mut self,
        fates: &Fates,
        cluster: &Cluster,
        world: &Snapshot,
        now: SystemTime,
    ) -> Gate<Cleared> {
        if let Some((_, cleared)) =
            self.state.cleared.as_ref().filter(|(providers, _)| *providers == fates.order.providers)
        {
            return Ok(cleared.clone());
        }
        // A rollback restores the default first, so that it holds even if the rest is vetoed.
        let wish = Self::default_wish(fates);
        if fates.default_has_heir && !wish.is_met(cluster) {
            self.state.association.reach(&wish, cluster, world, &self.me, now)?;
        }
        let cleared = self.drain.clear(
            &fates.order,
            &self.scope.claimed,
            &mut self.state.inquiry,
            cluster,
            world,
            now,
        )?;
        self.state.cleared = Some((fates.order.providers.clone(), cleared.clone()));
        Ok(cleared)
    }

    fn detach(
        &mut self,
        fates: &Fates,
        cleared: &Cleared,
        cluster: &Cluster,
        world: &Snapshot,
        now: SystemTime,
    ) -> Gate {
        let mut wish = Self::default_wish(fates);
        let final_default = wish.default_strategy.as_ref().unwrap_or(&cluster.default_strategy);
        let unused = fates.order.fargate.intersection(&cleared.unused_fargate);
        // A task that no service shows can use Fargate, and only a refused Put tells.
        let fargate = unused.filter(|name| self.drain.progress.refusals == 0 && !final_default.names(name));
        wish.remove = fates.order.providers.keys().chain(fargate).cloned().collect();
        // A Delete that only gives up claims doesn't wait for other people's changes.
        if !wish.remove.is_empty() || wish.default_strategy.is_some() || self.state.association.has_put {
            self.state.association.reach(&wish, cluster, world, &self.me, now)?;
        }
        Ok(())
    }

    fn close(
        &self,
        fates: &BTreeMap<String, Fate>,
        cleared: &Cleared,
        cluster: &Cluster,
        world: &Snapshot,
    ) -> Gate<Closing> {
        let mut closing = Closing::default();
        let groups = world.groups(fates.values().filter_map(|fate| fate.group.as_deref()))?;
        for (fate, group) in
            fates.values().filter_map(|fate| Some((fate, groups.get(fate.group.as_deref()?)?)))
        {
            let disposal = match fate.disposal {
                _ if !cleared.drained_groups.contains(group.name()) => Disposal::Untouched,
                Disposal::Drained { deregister, unprotect } => {
                    Disposal::Drained { deregister: deregister || self.drain.had_to_deregister(), unprotect }
                }
                disposal => disposal,
            };
            if disposal != Disposal::Untouched {
                closing.end_drain(group, disposal);
            }
            let note = cleared.notes.get(group.name()).cloned();
            if let Some(note) = note.or_else(|| what_is_left(group, disposal, fate.verdict, cluster.name())) {
                closing.note(group, note);
            }
        }
        Ok(closing)
    }

    fn release<'w>(
        &self,
        departing: &Departing,
        holdings: &[Claims<'w>],
        cluster: Option<&Cluster>,
    ) -> Edits<'w> {
        let mut release = departing.release(holdings);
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
        release
    }
}

impl Job for Retire {
    fn plan(&mut self, world: &Snapshot, now: SystemTime) -> Gate<Outcome> {
        let step = self.retire(world, now);
        self.state.association.tidy(step)
    }

    fn undo(&mut self, world: &Snapshot, now: SystemTime) -> Gate {
        let may_have_work =
            |it: &&mut ClusterRef| matches!(it, ClusterRef::Name(_)) || !self.scope.claimed.is_empty();
        let Some(reference) = self.state.cluster.as_mut().filter(may_have_work) else { return Ok(()) };
        let Some(cluster) = &cluster::find_name(reference, world)? else { return Ok(()) };
        self.drain.undo(&self.scope.claimed, cluster, world, now)?;
        restore::shield(cluster, &world.groups_of(&self.doomed)?, self.drain.expects_tasks_back(), world)
    }

    fn record(&mut self, action: &Action, fault: Option<&Fault>) {
        self.drain.record(action, fault);
        let is_in_use = self.state.association.record(action, fault);
        let is_refused =
            matches!(action, Action::Put { .. }) && fault.is_some_and(|it| it.kind == FaultKind::InUse);
        if is_refused && self.state.early_detach == EarlyDetach::UnderWay {
            self.end_early_detach();
        } else if is_in_use {
            self.drain.progress.refusals += 1;
            self.state.cleared = None;
        }
    }

    fn parting(&mut self) -> Vec<Action> {
        self.state.association.part()
    }

    fn memory(&self) -> Memory {
        Memory {
            scope: self.scope.clone(),
            doomed: self.doomed.clone(),
            retiring: self.state.clone(),
            ..self.drain.memory()
        }
    }
}
