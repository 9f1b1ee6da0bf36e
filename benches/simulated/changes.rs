//! Requests that drain nothing, against the time that ECS itself takes over the change.

use std::time::Duration;

use serde_json::{Value, json};
use simulator::{GroupSpec, Phase, ProviderSpec, Request, ServiceSpec, Simulator};

use crate::fleet::CLUSTER;
use crate::support::{self, PROVIDERS, SERVICE_STRATEGY, SETTINGS};
use crate::{on_paused_time, table};

const ALLOWANCE: Duration = Duration::from_secs(1);
const HEADER: &str = "Input | Request | Seconds | ECS takes | Calls | Goal: 1 s more";

#[derive(Clone, Copy)]
struct Size {
    name: &'static str,
    providers: usize,
    instances_per_provider: u32,
    services: u32,
    tasks_per_service: u32,
}

const SIZES: [Size; 2] = [
    Size { name: "small", providers: 2, instances_per_provider: 5, services: 1, tasks_per_service: 2 },
    Size { name: "large", providers: 20, instances_per_provider: 250, services: 10, tasks_per_service: 1000 },
];

/// One resource's life, with a row for each request.
struct Resource {
    sim: Simulator,
    size: Size,
    resource_type: &'static str,
    physical_id: String,
    properties: Value,
    rows: Vec<String>,
    seconds: Vec<(String, f64)>,
}

impl Resource {
    fn in_new_cluster(resource_type: &'static str, size: Size, sim: Simulator) -> Self {
        sim.with(|world| {
            world.add_cluster(CLUSTER);
            for name in provider_names(size) {
                world.add_group(GroupSpec::new(&name, CLUSTER, size.instances_per_provider).protected());
                world.add_provider(ProviderSpec::new(&name, &name));
            }
        });
        Self {
            sim,
            size,
            resource_type,
            physical_id: String::new(),
            properties: Value::Null,
            rows: Vec::new(),
            seconds: Vec::new(),
        }
    }

    fn attach_providers(&self) {
        self.sim
            .with(|world| provider_names(self.size).iter().for_each(|name| world.attach(CLUSTER, &[name])));
    }

    /// Gives the service at `index` the provider at `index`.
    fn add_services(&self) {
        for index in 0..self.size.services {
            let service = ServiceSpec::new(CLUSTER, &format!("service-{index}"), self.size.tasks_per_service);
            self.sim.with(|world| world.add_service(service.on(&format!("provider-{index}"))));
        }
    }

    async fn create(&mut self, properties: Value, ecs_takes: Duration) {
        self.properties = properties.clone();
        self.time("Create", Request::create(properties), ecs_takes).await;
    }

    async fn update(&mut self, what: &str, properties: Value, ecs_takes: Duration) {
        let old = std::mem::replace(&mut self.properties, properties.clone());
        self.time(what, Request::update(&self.physical_id, old, properties), ecs_takes).await;
    }

    async fn delete(&mut self, ecs_takes: Duration) {
        self.time("Delete", Request::delete(&self.physical_id, self.properties.clone()), ecs_takes).await;
    }

    async fn time(&mut self, what: &str, request: Request, ecs_takes: Duration) {
        // The rate buckets fill, and whatever the last request set off comes to rest.
        tokio::time::sleep(Duration::from_secs(120)).await;
        self.sim.take_calls();
        self.sim.stack("test").pretend(if what == "Delete" { Phase::Deleting } else { Phase::Updating });
        let answer = self.sim.ask(request.resource_type(self.resource_type)).await;
        assert!(answer.succeeded(), "{what}: {}", answer.reason);
        assert!(answer.took >= ecs_takes, "{what} was answered before ECS could have finished");
        self.sim.assert_no_violations();
        self.physical_id = answer.physical_id;
        self.seconds.push((what.to_owned(), answer.took.as_secs_f64()));
        self.rows.push(format!(
            "{} | {what} | {:.1} | {:.1} | {} | {}",
            self.size.name,
            answer.took.as_secs_f64(),
            ecs_takes.as_secs_f64(),
            self.sim.take_calls().len(),
            table::verdict(answer.took <= ecs_takes + ALLOWANCE),
        ));
    }
}

fn provider_names(size: Size) -> Vec<String> {
    (0..size.providers).map(|index| format!("provider-{index}")).collect()
}

fn strategy(provider: &str, weight: u32) -> Value {
    json!([{ "CapacityProvider": provider, "Weight": weight }])
}

pub async fn seconds_of_providers(sim: Simulator) -> Vec<(String, f64)> {
    life_of_providers(SIZES[0], sim).await.seconds
}

async fn providers(size: Size) -> Vec<String> {
    life_of_providers(size, support::simulator()).await.rows
}

async fn life_of_providers(size: Size, sim: Simulator) -> Resource {
    let mut resource = Resource::in_new_cluster(PROVIDERS, size, sim);
    let (settling, names) = (resource.sim.params().attachment_settling, provider_names(size));
    let properties = |providers: &[String], weight| {
        json!({
            "Cluster": CLUSTER,
            "CapacityProviders": providers,
            "DefaultCapacityProviderStrategy": strategy(&providers[0], weight),
        })
    };
    let (all_but_last, all_but_first) = (&names[..names.len() - 1], &names[1..]);
    resource.create(properties(all_but_last, 1), settling).await;
    resource.add_services();
    resource.update("Update: nothing", properties(all_but_last, 1), Duration::ZERO).await;
    resource.update("Update: a weight", properties(all_but_last, 2), settling).await;
    resource.update("Update: swap a provider", properties(all_but_first, 2), settling).await;
    resource
}

async fn settings(size: Size) -> Vec<String> {
    let mut resource = Resource::in_new_cluster(SETTINGS, size, support::simulator());
    resource.attach_providers();
    resource.add_services();
    let updating = resource.sim.params().provider_update;
    let properties = |target: u32| {
        let scaling = json!({ "Status": "ENABLED", "TargetCapacity": target });
        json!({ "CapacityProvider": "provider-0", "ManagedScaling": scaling })
    };
    resource.create(properties(90), updating).await;
    resource.update("Update", properties(80), updating).await;
    resource.delete(updating).await;
    resource.rows
}

async fn service_strategy(size: Size) -> Vec<String> {
    let mut resource = Resource::in_new_cluster(SERVICE_STRATEGY, size, support::simulator());
    resource.attach_providers();
    resource.add_services();
    let params = resource.sim.params();
    // The scheduler starts the new tasks, and sees them run.
    let rollout = 2 * params.reaction + params.task_start;
    let last = provider_names(size).pop().expect("there are providers");
    let properties = |weight| json!({ "Cluster": CLUSTER, "Service": "service-0", "CapacityProviderStrategy": strategy(&last, weight) });
    resource.create(properties(1), rollout).await;
    resource.update("Update", properties(2), rollout).await;
    resource.delete(rollout).await;
    resource.rows
}

pub fn report() {
    print(PROVIDERS, providers);
    print(SETTINGS, settings);
    print(SERVICE_STRATEGY, service_strategy);
}

fn print(resource_type: &str, life: impl AsyncFn(Size) -> Vec<String>) {
    let rows = SIZES.into_iter().flat_map(|size| on_paused_time(life(size)));
    table::print(&format!("`{resource_type}`"), HEADER, rows.collect::<Vec<_>>());
}
