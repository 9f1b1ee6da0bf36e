//! `Custom::ServiceCapacityProviderStrategy`: steers a service in place, and moves it back.

use std::time::SystemTime;

use super::departure::{Described, Removal, Start, new_owner, value_after};
use super::edits::Edits;
use super::objection::{Objection, raise};
use super::ownership::{Claimant, Contests, Tenure, Verdict, is_overruled_by_sibling, left_alone};
use super::rollout::Rollouts;
use super::{Context, Gate, Job, Outcome, Step, cluster, fail};
use crate::model::action::Action;
use crate::model::blocker::Blocker;
use crate::model::claim::{Claims, Occasion, Subject};
use crate::model::fault::{Fault, FaultKind};
use crate::model::id::{Digest, Generation};
use crate::model::memory::Memory;
use crate::model::resources::{Cluster, Deployment, Scheduler, Service};
use crate::model::snapshot::Snapshot;
use crate::model::spec::{ClusterRef, Kind, Previous, ServiceRef, ServiceSpec};
use crate::model::strategy::Strategy;
use crate::model::tags;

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
    previous: Option<Previous<ServiceRef, ServiceSpec>>,
    generation: Option<Generation>,
    is_rollback: bool,
    tenure: Tenure,
    contests: Contests,
    rollouts: Rollouts,
}

impl Steer {
    pub fn new(
        me: Context,
        service: ServiceRef,
        spec: ServiceSpec,
        previous: Option<Previous<ServiceRef, ServiceSpec>>,
    ) -> Self {
        let rollouts = Rollouts::new(&me);
        Self {
            me,
            service,
            spec,
            previous,
            generation: None,
            is_rollback: false,
            tenure: Tenure::default(),
            contests: Contests::default(),
            rollouts,
        }
    }

    fn objections(&self, service: &Service, target: &Strategy, cluster: &Cluster) -> Vec<Objection> {
        if service.primary.strategy == *target {
            return Vec::new();
        }
        let cannot_steer =
            Blocker::CannotSteer { service: service.name().to_owned(), scheduler: service.scheduler };
        let not_attached =
            target.providers().filter(|name| !cluster.has(name)).map(|name| Blocker::NotAttached {
                property: "CapacityProviderStrategy",
                provider: name.clone(),
                cluster: cluster.name().to_owned(),
            });
        let cannot_steer = (service.scheduler != Scheduler::Rolling).then(|| Objection::firm(cannot_steer));
        cannot_steer.into_iter().chain(not_attached.map(Objection::unless_it_appears)).collect()
    }
}

impl Job for Steer {
    fn plan(&mut self, world: &Snapshot, now: SystemTime) -> Gate<Outcome> {
        let cluster_name = cluster::require_name(&mut self.service.cluster, world, &self.me, now)?;
        let generation = generation(&self.me, &cluster_name, &self.service.name);
        self.generation = Some(generation.clone());
        let (me, what) = (&self.me, format!("service {} in cluster {cluster_name}", self.service.name));
        let done = |notes| Ok(Outcome { generation: Some(generation.clone()), notes, ..Outcome::default() });
        let service = find(&cluster_name, &self.service.name, world)?;
        let previous = self.previous.as_ref();
        if service.is_none()
            && previous.is_some_and(|previous| previous.is_reversed_to(&generation, &self.service))
        {
            return done(vec![format!("{what} no longer exists")]);
        }
        let cluster = cluster::require_active(&cluster_name, world, me, now)?;
        let service = service.ok_or_else(|| Objection::missing(what).step(me, now))?;

        let claims = Claims::read(&service.tagged, Subject::Strategy);
        let cluster_digest = Digest::of([cluster.name()]);
        let claimant = Claimant::of_one(
            me,
            &generation,
            cluster_digest,
            self.spec.adopt,
            self.previous.as_ref(),
            &claims,
        );
        self.is_rollback = claimant.occasion == Occasion::Rollback;
        let is_kept = self.is_rollback || previous.is_some_and(|previous| previous.is(&generation));
        let verdict = claimant.ask_alone(&claims, is_kept, &mut self.tenure, &mut self.contests, now)?;
        // The default is taken once for a request, so that a change to it starts no second deployment.
        let own = claims.of_generation(generation.digest).filter(|claim| claim.request == me.request);
        let taken = own.and_then(|claim| way_back(claim.wants.as_ref()?, cluster).ok());
        let target = match self.spec.strategy.is_empty() {
            true => taken.unwrap_or_else(|| cluster.default_strategy.clone()),
            false => self.spec.strategy.clone(),
        };
        let mut objections = self.objections(service, &target, cluster);
        let mut claim = match verdict {
            Verdict::Hold(claim) => claim,
            Verdict::Yield { owner, .. } => return done(vec![left_alone(&claims, &owner)]),
            Verdict::Object(objection) => {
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
        claim.found.get_or_insert_with(|| save_placement(&service.primary));
        let mut edits = Edits::default();
        edits.put(&claims, &claim);
        edits.apply(now)?;
        me.await_fresh_reads(now)?;
        if is_overruled_by_sibling(&claims, me) {
            return done(vec!["another resource of this stack set the service's strategy later".to_owned()]);
        }
        if service.scheduler == Scheduler::Rolling {
            self.rollouts.reach(&cluster_name, &[(service, target)])?;
        }
        self.tenure.await_predecessor(now)?;
        done(Vec::new())
    }

    fn undo(&mut self, world: &Snapshot, now: SystemTime) -> Gate {
        let (ClusterRef::Name(cluster), false) = (&self.service.cluster, self.contests.is_empty()) else {
            return Ok(());
        };
        let claims = find(cluster, &self.service.name, world)?
            .map(|service| Claims::read(&service.tagged, Subject::Strategy));
        self.contests.back_off(claims.as_slice(), now)
    }

    fn record(&mut self, action: &Action, fault: Option<&Fault>) {
        self.rollouts.record(action, fault);
    }

    fn follow_up(&mut self) -> Option<Box<dyn Job>> {
        let (removal, service) = Removal::after(
            self.previous.take()?,
            self.generation.as_ref()?,
            &self.service,
            self.is_rollback,
        )?;
        Some(Box::new(Unsteer::new(self.me.clone(), removal, Some(service))))
    }

    fn memory(&self) -> Memory {
        self.rollouts.memory()
    }
}

/// Delete.
pub struct Unsteer {
    me: Context,
    removal: Removal,
    service: Option<ServiceRef>,
    rollouts: Rollouts,
    /// What ECS said when it refused to move the service back.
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
        let rollouts = Rollouts::new(&me);
        Self { me, removal, service: in_id.or(service), rollouts, refusal: None, notes: Vec::new() }
    }

    /// Met when the service is back, or can't go back. Gives the reason for the latter.
    fn move_back(
        &mut self,
        service: &Service,
        saved: Option<&str>,
        cluster: &Cluster,
    ) -> Gate<Option<String>> {
        let target = match saved
            .map_or(Err("the record of where it was has gone"), |saved| way_back(saved, cluster))
        {
            _ if self.refusal.is_some() => return Ok(self.refusal.clone()),
            Ok(target) => target,
            Err(_) if saved == Some(&save_placement(&service.primary)) => return Ok(None),
            Err(why) => return Ok(Some(why.to_owned())),
        };
        if service.scheduler != Scheduler::Rolling {
            return Ok((service.primary.strategy != target).then(|| format!("it is {}", service.scheduler)));
        }
        match self.rollouts.reach(cluster.name(), &[(service, target)]) {
            Err(Step::Fail(blockers)) => Ok(blockers.first().map(Blocker::to_string)),
            step => step.map(|()| None),
        }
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
        let departing = match self.removal.begin(
            &holdings,
            Digest::of([cluster.name()]),
            Some(described),
            &self.me,
            now,
        )? {
            Start::Retire(departing) => departing,
            Start::Nothing { note } => {
                return Ok(Outcome {
                    notes: self.notes.iter().cloned().chain(note).collect(),
                    ..Outcome::default()
                });
            }
        };
        if let Some(claim) = departing.claim(claims) {
            self.notes = Vec::from_iter(match new_owner(claims, claim, &self.me, now)? {
                Some(owner) => Some(left_alone(claims, &owner)),
                None => self
                    .move_back(service, value_after(claims, claim), cluster)?
                    .map(|why| format!("could not move service {} back: {why}", service.name())),
            });
        }
        let last_writes = vec![departing.release(&holdings).actions(now)?];
        Ok(Outcome { notes: self.notes.clone(), last_writes, ..Outcome::default() })
    }

    fn record(&mut self, action: &Action, fault: Option<&Fault>) {
        self.rollouts.record(action, fault);
        if let (Action::Deploy { .. }, Some(fault @ Fault { kind: FaultKind::Rejected, .. })) =
            (action, fault)
        {
            self.refusal = Some(fault.to_string());
        }
    }

    fn memory(&self) -> Memory {
        self.rollouts.memory()
    }
}
