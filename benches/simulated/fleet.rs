//! The fleets that are torn down.

use std::time::Duration;

use serde_json::{Value, json};
use simulator::{GroupSpec, LaunchType, ProviderSpec, ServiceSpec, TaskSpec, Template, World};

use crate::support::PROVIDERS;

pub const CLUSTER: &str = "web";
pub const GROUP: &str = "hosts";
pub const PROVIDER: &str = "spot";
/// How long the standalone tasks go on after the Delete, before they begin to shut down.
pub const JOB_TIME: Duration = Duration::from_secs(30);

pub const SERVICE_TASKS_PER_INSTANCE: u32 = 8;
pub const JOBS_PER_INSTANCE: u32 = 2;
pub const TASKS_PER_SERVICE: u32 = 80;
const SLOTS_PER_STAYING_INSTANCE: u32 = 40;

#[derive(Clone, Copy, PartialEq, strum::Display, strum::VariantArray)]
pub enum Load {
    #[strum(to_string = "idle, no hook")]
    Idle,
    #[strum(to_string = "idle, ECS's hook")]
    IdleWithHook,
    #[strum(to_string = "busy, ECS's hook")]
    Busy,
}

#[derive(Clone, Copy)]
pub struct Fleet {
    pub load: Load,
    pub instances: u32,
}

impl Fleet {
    pub fn has_hook(self) -> bool {
        matches!(self.load, Load::IdleWithHook | Load::Busy)
    }

    fn busy_instances(self) -> u32 {
        if self.load == Load::Busy { self.instances } else { 0 }
    }

    fn service_tasks(self) -> u32 {
        self.busy_instances() * SERVICE_TASKS_PER_INSTANCE
    }

    fn jobs(self) -> u32 {
        self.busy_instances() * JOBS_PER_INSTANCE
    }

    pub fn tasks(self) -> u32 {
        self.service_tasks() + self.jobs()
    }

    pub fn services(self) -> u32 {
        self.service_tasks().div_ceil(TASKS_PER_SERVICE)
    }

    /// A flat stack. The cluster is not in it, because its services stay.
    pub fn template(self) -> Template {
        let provider = ProviderSpec::new(PROVIDER, GROUP);
        Template::new()
            .group("Group", GroupSpec::new(GROUP, CLUSTER, self.instances).protected())
            .provider(
                "Provider",
                if self.has_hook() { provider } else { provider.without_managed_draining() },
            )
            .custom("Providers", PROVIDERS, properties())
    }

    /// For when the stack's instances have registered.
    pub fn add_load(self, world: &mut World) {
        for index in 0..self.services() {
            let tasks = TASKS_PER_SERVICE.min(self.service_tasks() - index * TASKS_PER_SERVICE);
            let service = ServiceSpec::new(CLUSTER, &format!("service-{index}"), tasks);
            world.add_service(service.launch_type(LaunchType::Ec2));
        }
        // After the services, so that all their tasks start on the fleet that goes.
        let staying = self.service_tasks().div_ceil(SLOTS_PER_STAYING_INSTANCE);
        world.add_group(GroupSpec::new("staying", CLUSTER, staying).slots(SLOTS_PER_STAYING_INSTANCE));
    }

    pub fn start_jobs(self, world: &mut World) {
        for _ in 0..self.jobs() {
            world.run_task(TaskSpec::new(CLUSTER, "job").on(PROVIDER).runs_for(JOB_TIME));
        }
    }
}

pub fn properties() -> Value {
    json!({ "Cluster": CLUSTER, "CapacityProviders": [PROVIDER] })
}
