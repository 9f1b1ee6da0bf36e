//! A cluster, providers and a service that no stack made, and the resources that change them.

use serde_json::{Value, json};
use simulator::*;

pub use crate::resource::*;
use crate::support::{SERVICE_STRATEGY, SETTINGS};

pub const TUNE: &str = "UpdateCapacityProvider";
pub const ON_A: Items = &[("a", 1, 0)];
pub const ON_B: Items = &[("b", 1, 0)];

/// No field has ECS's default, so any reset shows.
pub const FOUND: ProviderSettings = ProviderSettings {
    managed_scaling: true,
    target_capacity: 75,
    minimum_step: 2,
    maximum_step: 7,
    warmup_seconds: 45,
    termination_protection: true,
    managed_draining: false,
};

/// Providers `a` and `b` have the settings [`FOUND`], and tasks run on `a`.
pub fn tunable(sim: Simulator) -> Simulator {
    attach_by_hand(&sim, &["a", "b"]);
    sim.with(|world| {
        world.provider_mut("a").settings = FOUND;
        world.provider_mut("b").settings = FOUND;
        world.add_service(api().on("a"));
    });
    sim
}

pub fn targeting(capacity: i64) -> Value {
    json!({ "CapacityProvider": "a", "ManagedScaling": { "TargetCapacity": capacity } })
}

pub fn settings(sim: &Simulator, stack: &str, properties: Value) -> Resource {
    Resource::new(sim, SETTINGS, stack, properties)
}

#[track_caller]
pub fn assert_only_target_is(sim: &Simulator, target_capacity: i64) {
    assert_eq!(sim.provider("a").settings, ProviderSettings { target_capacity, ..FOUND });
}

pub fn api() -> ServiceSpec {
    ServiceSpec::new(CLUSTER, "api", 4)
}

/// Providers `a` and `b` are attached, and the service runs.
pub fn steerable(sim: Simulator, service: ServiceSpec) -> Simulator {
    attach_by_hand(&sim, &["a", "b"]);
    sim.with(|world| world.add_service(service));
    sim
}

pub fn to_default() -> Value {
    json!({ "Cluster": CLUSTER, "Service": "api" })
}

pub fn to(strategy: Items) -> Value {
    with(to_default(), "CapacityProviderStrategy", items(strategy))
}

pub fn steering(sim: &Simulator, stack: &str, properties: Value) -> Resource {
    Resource::new(sim, SERVICE_STRATEGY, stack, properties)
}

pub fn deployments(sim: &Simulator) -> u32 {
    sim.service(CLUSTER, "api").redeployments
}
