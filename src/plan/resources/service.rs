//! `Custom::ServiceCapacityProviderStrategy`: steers a service in place, and moves it back.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::model::action::Action;
use crate::model::blocker::Blocker;
use crate::model::fault::{Fault, FaultKind};
use crate::model::resources::{Cluster, Deployment, Scheduler, Service};
use crate::model::snapshot::Snapshot;
use crate::model::spec::{ClusterRef, Kind, Previous, ServiceRef, ServiceSpec};
use crate::model::strategy::Strategy;
use crate::plan::cluster;
use crate::plan::edits::Edits;
use crate::plan::objection::{Objection, raise};
use crate::plan::ownership::acquire::{Ruling, is_overruled_by_sibling, left_alone, sees_every_record};
use crate::plan::ownership::inquiry::Maker;
use crate::plan::ownership::release::{Described, Held, Removal, Start, new_owner, value_after};
use crate::plan::resources::in_place::{Bid, InPlace};
use crate::plan::services::rollouts::{Rollouts, too_slow};
use crate::plan::services::room::Remaining;
use crate::plan::{Context, Gate, Job, Memory, Outcome, Step, fail};
use crate::stored::claim::{Claims, Subject};
use crate::stored::id::{Digest, Generation};
use crate::stored::tags;

const LAUNCH_TYPE: &str = "launch-type";

fn generation(me: &Context, cluster: &str, service: &str) -> Generation {
    Generation::new(Kind::Service, me.holder, &format!("{cluster}/{service}"), [])
}

fn find<'w>(cluster: &str, name: &str, world: &'w Snapshot) -> Gate<Option<&'w Service>> {
    if world.cluster(cluster)?.is_none() {
        return Ok(None);
    }
    Ok(world.services(cluster, [name])?.into_values().find(|service| !service.is_being_deleted))
}

fn save_placement(deployment: &Deployment) -> String {
    if !deployment.strategy.is_empty() {
        return deployment.strategy.save();
    }
    tags::value([LAUNCH_TYPE.to_owned(), deployment.launch_type.clone().unwrap_or_else(|| "EC2".to_owned())])
}

/// The strategy that returns a service to a saved placement, or why none can.
fn way_back(saved: &str, cluster: &Cluster) -> Result<Strategy, &'static str> {
    match tags::words(saved).unwrap_or_default()[..] {
        [LAUNCH_TYPE, "EC2"] if cluster.registered_instances == 0 => {
            Err("the cluster has no instance for its launch type")
        }
        [LAUNCH_TYPE, _] => Ok(Strategy::default()),
        ref items => Strategy::load(saved, &cluster.providers)
            .filter(|strategy| !strategy.is_empty() && strategy.0.len() == items.len())
            .ok_or("a provider that it used is no longer attached"),
    }
}

/// Create and Update.
pub struct Steer {
    me: Context,
    service: ServiceRef,
    spec: ServiceSpec,
    in_place: InPlace<ServiceRef, ServiceSpec>,
    rollouts: Rollouts,
}

impl Steer {
    pub fn new(
        me: Context,
        mut service: ServiceRef,
        spec: ServiceSpec,
        previous: Option<Previous<ServiceRef, ServiceSpec>>,
    ) -> Self {
        service.cluster = me.memory.service_cluster.clone().unwrap_or(service.cluster);
        let rollouts = me.memory.rollouts.clone();
        Self { in_place: InPlace::new(previous, spec.adopt, &me), me, service, spec, rollouts }
    }

    fn objections(
        &self,
        service: &Service,
        target: &Strategy,
        cluster: &Cluster,
        world: &Snapshot,
        now: SystemTime,
    ) -> Gate<Vec<Objection>> {
        if service.primary.strategy == *target {
            return Ok(Vec::new());
        }
        let mixed = cluster::mixed_kinds("CapacityProviderStrategy", target, world)?;
        let too_slow = too_slow(service, self.me.schedule.give_up_at, now).map(Objection::firm);
        let cannot_steer =
            Blocker::CannotSteer { service: service.name().to_owned(), scheduler: service.scheduler };
        let not_attached =
            target.providers().filter(|name| !cluster.has(name)).map(|name| Blocker::NotAttached {
                property: "CapacityProviderStrategy",
                provider: name.clone(),
                cluster: cluster.name().to_owned(),
            });
        let cannot_steer = (service.scheduler != Scheduler::Rolling).then(|| Objection::firm(cannot_steer));
        Ok([cannot_steer, mixed, too_slow]
            .into_iter()
            .flatten()
            .chain(not_attached.map(Objection::unless_it_appears))
            .collect())
    }
}

impl Job for Steer {
    fn plan(&mut self, world: &Snapshot, now: SystemTime) -> Gate<Outcome> {
        self.in_place.require_awaited(world, &self.me, now)?;
        let cluster_name = cluster::require_name(&mut self.service.cluster, world, &self.me, now)?;
        let generation = generation(&self.me, &cluster_name, &self.service.name);
        let (me, what) = (&self.me, format!("service {} in cluster {cluster_name}", self.service.name));
        let done = |notes| Ok(Outcome { generation: Some(generation.clone()), notes, ..Outcome::default() });
        let service = find(&cluster_name, &self.service.name, world)?;
        if service.is_none() && self.in_place.is_reversal(&generation, &self.service) {
            return done(vec![format!("{what} no longer exists")]);
        }
        let cluster = cluster::require_active(&cluster_name, world, me, now)?;
        let service = service.ok_or_else(|| Objection::missing(what).step(me, now))?;

        if service.has_short_arn() {
            return fail(Blocker::Invalid(format!(
                "service {} has a short ARN, so ECS can't tag it with a claim: turn on the account setting \
                 serviceLongArnFormat, and tag the service under its long ARN to migrate it",
                service.name()
            )));
        }

        let claims = Claims::read(&service.tagged, Subject::Strategy);
        let maker = match self.in_place.state.inquiry.maker_of_service(service, world, me)? {
            Maker::Other(stack) => Some(stack),
            Maker::Nobody | Maker::ThisDeployment => None,
        };
        let bid =
            Bid { claims: &claims, generation: &generation, cluster: Digest::of([cluster.name()]), maker };
        let ruling = self.in_place.ask(bid, me, now)?;
        // The default is taken once for a request, so that a change to it starts no second deployment.
        let own = claims.of_generation(generation.digest).filter(|claim| claim.request == me.request);
        let taken = own.and_then(|claim| way_back(claim.wants.as_ref()?, cluster).ok());
        let target = match self.spec.strategy.is_empty() {
            true => taken.unwrap_or_else(|| cluster.default_strategy.clone()),
            false => self.spec.strategy.clone(),
        };
        let mut objections = self.objections(service, &target, cluster, world, now)?;
        let mut claim = match ruling {
            Ruling::Hold(claim) => claim,
            Ruling::Yield { owner, .. } => return done(vec![left_alone(&claims, &owner)]),
            Ruling::Object(objection) => {
                objections.insert(0, objection);
                return raise(objections, me.schedule.started, me, now).map(|()| Outcome::default());
            }
        };
        if target.is_empty() {
            return fail(Blocker::Invalid(format!(
                "CapacityProviderStrategy is omitted, and cluster {cluster_name} has no default strategy: give one of them"
            )));
        }
        raise(objections, me.schedule.started, me, now)?;

        claim.wants = Some(target.save());
        if service.primary.strategy != target || sees_every_record(&claims, generation.digest, me) {
            claim.found.get_or_insert_with(|| save_placement(&service.primary));
        }
        let mut edits = Edits::default();
        edits.put(&claims, &claim);
        edits.apply(now)?;
        me.await_rival_claims(world, now)?;
        if is_overruled_by_sibling(&claims, me) {
            return done(vec!["another resource of this stack set the service's strategy later".to_owned()]);
        }
        if service.scheduler == Scheduler::Rolling {
            self.rollouts.reach(&[(service, target)], &Remaining::whole(cluster, world), me, now)?;
        }
        self.in_place.await_predecessor(world, me, now)?;
        done(Vec::new())
    }

    fn undo(&mut self, world: &Snapshot, now: SystemTime) -> Gate {
        let has_work = !self.in_place.state.contests.is_empty() || self.rollouts.has_unsettled_moves();
        let (ClusterRef::Name(cluster), true) = (&self.service.cluster, has_work) else { return Ok(()) };
        let service = find(cluster, &self.service.name, world)?;
        let claims = service.map(|service| Claims::read(&service.tagged, Subject::Strategy));
        self.in_place.state.contests.back_off(claims.as_slice(), now)?;
        // After a cancellation or a takeover, where the service goes is up to the later request.
        let is_ours = |claims: &Claims| {
            claims.held_by(self.me.holder.stack).last().is_some_and(|claim| claim.request == self.me.request)
                && claims.owner().is_some_and(|owner| owner.holder.stack == self.me.holder.stack)
        };
        if claims.as_ref().is_some_and(is_ours) && !self.in_place.state.inquiry.is_abandoned {
            self.rollouts.retreat(cluster, world)?;
        }
        Ok(())
    }

    fn record(&mut self, action: &Action, fault: Option<&Fault>) {
        self.rollouts.record(action, fault);
    }

    fn follow_up(&mut self) -> Option<Box<dyn Job>> {
        let ClusterRef::Name(cluster) = &self.service.cluster else { return None };
        let generation = generation(&self.me, cluster, &self.service.name);
        let (removal, service) = self.in_place.undone(&generation, &self.service)?;
        let me = Context { memory: self.memory(), ..self.me.clone() };
        Some(Box::new(Unsteer::new(me, removal, Some(service))))
    }

    fn memory(&self) -> Memory {
        let (claiming, rollouts) = (self.in_place.state.clone(), self.rollouts.clone());
        Memory {
            claiming,
            rollouts,
            service_cluster: Some(self.service.cluster.clone()),
            ..self.me.memory.clone()
        }
    }
}

/// Delete.
pub struct Unsteer {
    me: Context,
    removal: Removal,
    service: Option<ServiceRef>,
    rollouts: Rollouts,
    state: Unsteering,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Unsteering {
    /// Why the service could not be moved back.
    refusal: Option<String>,
    notes: Vec<String>,
}

impl Unsteer {
    pub fn new(me: Context, removal: Removal, service: Option<ServiceRef>) -> Self {
        let in_id = removal.generation_target().and_then(|target| target.split_once('/'));
        let in_id = in_id.map(|(cluster, name)| ServiceRef {
            cluster: ClusterRef::Name(cluster.to_owned()),
            name: name.to_owned(),
        });
        let Memory { rollouts, unsteering: state, .. } = me.memory.clone();
        Self { me, removal, service: in_id.or(service), rollouts, state }
    }

    /// Met when the service is back, or can't go back. Gives the reason for the latter.
    fn move_back(
        &mut self,
        service: &Service,
        saved: Option<&str>,
        remaining: &Remaining,
        now: SystemTime,
    ) -> Gate<Option<String>> {
        let cluster = remaining.cluster;
        let target = match saved
            .map_or(Err("the record of where it was has gone"), |saved| way_back(saved, cluster))
        {
            _ if self.state.refusal.is_some() => return self.stay(remaining, now),
            Ok(target) => target,
            Err(_) if saved == Some(&save_placement(&service.primary)) => return Ok(None),
            Err(why) => return Ok(Some(why.to_owned())),
        };
        if service.scheduler != Scheduler::Rolling {
            return Ok((service.primary.strategy != target).then(|| format!("it is {}", service.scheduler)));
        }
        match self.rollouts.reach(&[(service, target)], remaining, &self.me, now) {
            Err(Step::Fail(blockers)) => {
                self.state.refusal = blockers.first().map(Blocker::to_string);
                self.stay(remaining, now)
            }
            step => step.map(|()| None),
        }
    }

    /// Met when a service that can't go back runs its tasks where it was steered to.
    fn stay(&mut self, remaining: &Remaining, now: SystemTime) -> Gate<Option<String>> {
        self.rollouts.retreat(remaining.cluster.name(), remaining.world)?;
        self.rollouts.await_recovery(remaining, &self.me, now)?;
        Ok(self.state.refusal.clone())
    }
}

impl Job for Unsteer {
    fn plan(&mut self, world: &Snapshot, now: SystemTime) -> Gate<Outcome> {
        let Some(ServiceRef { cluster: reference, name }) = &mut self.service else {
            return Ok(Outcome::default());
        };
        let Some(cluster_name) = cluster::find_name(reference, world)? else { return Ok(Outcome::default()) };
        let (Some(service), Some(cluster)) =
            (find(&cluster_name, name, world)?, world.cluster(&cluster_name)?)
        else {
            return Ok(Outcome::default());
        };
        let holdings = [Claims::read(&service.tagged, Subject::Strategy)];
        let [claims] = &holdings;
        let described =
            Described { generation: generation(&self.me, &cluster_name, name).digest, on_delete: None };
        let held =
            Held { holdings: &holdings, cluster: Digest::of([cluster.name()]), described: Some(described) };
        let departing = match self.removal.begin(held, None, world, &self.me, now)? {
            Start::Retire(departing) => departing,
            Start::Nothing { note } => {
                self.removal.await_claims(held, world, &self.me, now)?;
                return Ok(Outcome {
                    notes: self.state.notes.iter().cloned().chain(note).collect(),
                    ..Outcome::default()
                });
            }
        };
        if let Some(claim) = departing.claim(claims) {
            self.state.notes = Vec::from_iter(match new_owner(claims, claim, &self.me, now)? {
                Some(owner) => Some(left_alone(claims, &owner)),
                None => self
                    .move_back(service, value_after(claims, claim), &Remaining::whole(cluster, world), now)?
                    .map(|why| format!("could not move service {} back: {why}", service.name())),
            });
        }
        self.me.await_fresh_reads(world, now)?;
        let last_writes = vec![departing.release(&holdings).actions(now)?];
        Ok(Outcome { notes: self.state.notes.clone(), last_writes, ..Outcome::default() })
    }

    fn undo(&mut self, world: &Snapshot, _now: SystemTime) -> Gate {
        match &self.service {
            Some(ServiceRef { cluster: ClusterRef::Name(cluster), .. }) => {
                self.rollouts.retreat(cluster, world)
            }
            _ => Ok(()),
        }
    }

    fn record(&mut self, action: &Action, fault: Option<&Fault>) {
        self.rollouts.record(action, fault);
        if let (Action::Deploy { .. }, Some(fault @ Fault { kind: FaultKind::Rejected, .. })) =
            (action, fault)
        {
            self.state.refusal = Some(fault.to_string());
        }
    }

    fn memory(&self) -> Memory {
        Memory { rollouts: self.rollouts.clone(), unsteering: self.state.clone(), ..self.me.memory.clone() }
    }
}
