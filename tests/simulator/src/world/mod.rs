//! ECS and Auto Scaling as state that timed events advance.

mod by_hand;
mod clusters;
mod groups;
mod health;
mod inspect;
mod instances;
mod managed_scaling;
pub(crate) mod model;
mod placement;
mod providers;
pub(crate) mod query;
mod replacement;
mod scheduler;
mod seed;
mod services;
pub(crate) mod specs;
pub(crate) mod table;
mod tasks;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

pub use replacement::{CDK_DRAIN_HOOK, CDK_DRAIN_TIME, Refresh, RollingUpdate};
pub use seed::Seed;

use crate::cloudformation::registry::Registry;
use crate::invariants::Invariants;
use crate::{Caller, Faults, Params, Switches};
use model::*;
use table::Table;

/// Everything in the account. Its public methods act as a person at the console would: they bypass
/// faults, rate limits and the call log, and panic on a name that doesn't exist.
pub struct World {
    pub params: Params,
    pub switches: Switches,
    pub faults: Faults,
    pub(crate) rng: fastrand::Rng,
    pub(crate) epoch: SystemTime,
    pub(crate) now: Duration,
    /// Set while a call of the product applies, so that its consequences can be blamed on it.
    pub(crate) caller: Option<Caller>,
    pub(crate) invariants: Invariants,

    pub(crate) clusters: Table<String, Cluster>,
    pub(crate) providers: Table<String, Provider>,
    pub(crate) groups: Table<String, Group>,
    pub(crate) instances: Table<String, Instance>,
    /// Keyed by [`service_key`].
    pub(crate) services: Table<String, Service>,
    pub(crate) tasks: Table<TaskId, Task>,
    /// The revisions of each family.
    pub(crate) task_definitions: BTreeMap<String, Vec<TaskDefinition>>,
    /// From when ECS can assume its service-linked role.
    pub(crate) role_ready_at: Duration,
    pub(crate) stacks: Registry,
    pub(crate) compute_environments: BTreeMap<String, ComputeEnvironment>,
    /// The invocation that last wrote each tag, by resource and key.
    pub(crate) tag_writers: BTreeMap<(String, String), Option<usize>>,

    // Indexes, which keep the cost of a change independent of the size of the fleet.
    pub(crate) contents: BTreeMap<String, clusters::Contents>,
    pub(crate) fleets: BTreeMap<String, groups::Fleet>,
    pub(crate) hosts: BTreeMap<String, instances::Host>,
    pub(crate) rosters: BTreeMap<String, scheduler::Roster>,

    timers: BTreeMap<(Duration, u64), Event>,
    /// The events set by `schedule_once` that haven't fired.
    awaited: BTreeSet<Event>,
    serial: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Event {
    AttachmentsSettle { cluster: String },
    ProviderUpdated { provider: String },
    Balance { group: String },
    RetryLaunch { group: String },
    ManagedScaling { group: String },
    ManagedScaleIn { group: String },
    ScheduledAction { group: String, sizes: (u32, u32, u32) },
    Replace { group: String },
    HealthCheck { group: String },
    InService { instance: String },
    LeftLoadBalancer { instance: String },
    Register { instance: String },
    HookTimeout { instance: String, hook: String, since: Duration },
    EcsChecksHook { instance: String },
    Terminated { instance: String },
    Schedule { service: String },
    PlacementTimeout { service: String, deployment: String },
    PlaceProvisioning { cluster: String },
    ProvisioningTimeout(TaskId),
    TaskStarted(TaskId),
    TaskEnds(TaskId),
    TaskStopped(TaskId),
    TaskForgotten(TaskId),
}

pub(crate) fn service_key(cluster: &str, name: &str) -> String {
    format!("{cluster}/{name}")
}

impl World {
    pub(crate) fn new(seed: u64, params: Params, switches: Switches) -> Self {
        let start_of_2027 = SystemTime::UNIX_EPOCH + Duration::from_secs(1_798_761_600);
        let mut world = Self {
            epoch: if params.wall_clock { SystemTime::now() } else { start_of_2027 },
            params,
            switches,
            faults: Faults::default(),
            rng: fastrand::Rng::with_seed(seed),
            now: Duration::ZERO,
            caller: None,
            invariants: Invariants::default(),
            clusters: Table::default(),
            providers: Table::default(),
            groups: Table::default(),
            instances: Table::default(),
            services: Table::default(),
            tasks: Table::default(),
            task_definitions: BTreeMap::new(),
            role_ready_at: Duration::ZERO,
            stacks: Registry::default(),
            compute_environments: BTreeMap::new(),
            tag_writers: BTreeMap::new(),
            contents: BTreeMap::new(),
            fleets: BTreeMap::new(),
            hosts: BTreeMap::new(),
            rosters: BTreeMap::new(),
            timers: BTreeMap::new(),
            awaited: BTreeSet::new(),
            serial: 0,
        };
        for name in ["FARGATE", "FARGATE_SPOT"] {
            world.insert_provider(name, ProviderKind::Fargate);
        }
        world
    }

    pub(crate) fn advance_to(&mut self, now: Duration) {
        while let Some(timer) = self.timers.first_entry().filter(|timer| timer.key().0 <= now) {
            let ((at, _), event) = timer.remove_entry();
            self.set_clock(at);
            self.awaited.remove(&event);
            self.fire(event);
        }
        self.set_clock(now);
    }

    fn set_clock(&mut self, now: Duration) {
        let memory = self.faults.stale_reads;
        self.now = now;
        self.clusters.set_clock(now, memory);
        self.providers.set_clock(now, memory);
        self.groups.set_clock(now, memory);
        self.instances.set_clock(now, memory);
        self.services.set_clock(now, memory);
        self.tasks.set_clock(now, memory);
    }

    fn fire(&mut self, event: Event) {
        match event {
            Event::AttachmentsSettle { cluster } => self.settle_attachments(&cluster),
            Event::ProviderUpdated { provider } => self.finish_provider_update(&provider),
            Event::Balance { group } | Event::RetryLaunch { group } => self.balance(&group),
            Event::ManagedScaling { group } | Event::ManagedScaleIn { group } => self.scale(&group),
            Event::ScheduledAction { group, sizes } => self.run_scheduled_action(&group, sizes),
            Event::Replace { group } => self.continue_replacement(&group),
            Event::HealthCheck { group } => self.check_health(&group),
            Event::LeftLoadBalancer { instance } => self.leave_load_balancer(&instance),
            Event::InService { instance } => self.enter_service(&instance),
            Event::Register { instance } => self.register_from_group(&instance),
            Event::HookTimeout { instance, hook, since } => self.time_hook_out(instance, hook, since),
            Event::EcsChecksHook { instance } => self.let_ecs_complete_hook(&instance),
            Event::Terminated { instance } => self.finish_termination(&instance),
            Event::Schedule { service } => self.schedule_tasks(&service),
            Event::PlacementTimeout { service, deployment } => self.time_placement_out(&service, &deployment),
            Event::PlaceProvisioning { cluster } => self.place_provisioning_tasks(&cluster),
            Event::ProvisioningTimeout(task) => self.time_provisioning_out(task),
            Event::TaskStarted(task) => self.finish_task_start(task),
            Event::TaskEnds(task) => self.stop_task(task),
            Event::TaskStopped(task) => self.finish_task_stop(task),
            Event::TaskForgotten(task) => self.forget_task(task),
        }
    }

    pub(crate) fn schedule(&mut self, delay: Duration, event: Event) {
        let order = self.next_serial();
        self.timers.insert((self.now + delay, order), event);
    }

    /// Many changes in a row share one reaction.
    pub(crate) fn schedule_once(&mut self, delay: Duration, event: Event) {
        if self.awaited.insert(event.clone()) {
            self.schedule(delay, event);
        }
    }

    pub(crate) fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub(crate) fn uuid(&mut self) -> String {
        let hex = format!("{:032x}", self.rng.u128(..));
        [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
    }

    pub(crate) fn chance(&mut self, probability: f64) -> bool {
        probability > 0.0 && self.rng.f64() < probability
    }

    pub(crate) fn random_delay(&mut self, bound: Duration) -> Duration {
        if bound.is_zero() { bound } else { Duration::from_millis(self.rng.u64(..=bound.as_millis() as u64)) }
    }

    /// The moment that a read sees.
    pub(crate) fn read_time(&mut self) -> Duration {
        if self.chance(self.faults.prompt_reads) {
            return self.now;
        }
        let age = self.random_delay(self.faults.stale_reads).max(self.faults.least_lag);
        self.now.saturating_sub(age)
    }

    pub(crate) fn epoch_seconds(&self, time: Duration) -> f64 {
        (self.epoch + time).duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs_f64()
    }

    pub(crate) fn date(&self, time: Duration) -> chrono::DateTime<chrono::Utc> {
        (self.epoch + time).into()
    }
}
