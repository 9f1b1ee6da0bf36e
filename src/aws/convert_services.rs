//! From the SDK's services and task definitions to the model's.

use std::time::Duration;

use aws_sdk_ecs::types as ecs;

use super::convert::{strategy, tagged, text, time, unsigned};
use crate::model::placement::{Capacity, TaskDefinition};
use crate::model::resources::{Counts, Deployment, Rollout, Scheduler, Service};

const LATEST_EVENTS: usize = 3;

fn counts(desired: i32, running: i32, pending: i32) -> Counts {
    Counts { desired: unsigned(desired), running: unsigned(running), pending: unsigned(pending) }
}

/// `None` for a service that has been deleted.
pub fn service(service: &ecs::Service) -> Option<Service> {
    let whole = counts(service.desired_count(), service.running_count(), service.pending_count());
    let is_alone = !service.deployments().iter().any(|it| it.status() == Some("ACTIVE"));
    let deployments = service.deployments().iter().map(|it| (it.status(), deployment(it, is_alone)));
    // Other controllers than ECS's own keep their strategies in task sets.
    let task_sets = service.task_sets().iter().map(|it| (it.status(), task_set(it)));
    let (mut primary, mut others) = (None, Vec::new());
    for (status, deployment) in deployments.chain(task_sets) {
        match status {
            Some("PRIMARY") if primary.is_none() => primary = Some(deployment),
            Some("INACTIVE") => {}
            _ => others.push(deployment),
        }
    }
    let primary = primary.unwrap_or_else(|| Deployment {
        id: String::new(),
        strategy: strategy(service.capacity_provider_strategy()),
        launch_type: service.launch_type().map(|it| it.as_str().to_owned()),
        task_definition: service.task_definition().map(str::to_owned),
        rollout: rollout_by_counts(whole, is_alone),
        counts: whole,
        is_failing: false,
    });
    let constraints = service.placement_constraints().iter();
    (service.status() != Some("INACTIVE")).then(|| Service {
        tagged: tagged(service.service_name(), service.service_arn(), service.tags()),
        is_being_deleted: service.status() == Some("DRAINING"),
        scheduler: scheduler(service),
        counts: whole,
        primary,
        others,
        member_of: constraints.clone().filter_map(|it| it.expression()).map(str::to_owned).collect(),
        wants_distinct_hosts: constraints
            .clone()
            .any(|it| it.r#type() == Some(&ecs::PlacementConstraintType::DistinctInstance)),
        rollout_pauses: service.deployment_configuration().map(pauses).unwrap_or_default(),
        events: service.events().iter().take(LATEST_EVENTS).map(|event| text(event.message())).collect(),
        latest_event_at: time(service.events().first().and_then(|event| event.created_at())),
    })
}

fn scheduler(service: &ecs::Service) -> Scheduler {
    match service.deployment_controller().map(|controller| controller.r#type().as_str()) {
        _ if service.scheduling_strategy() == Some(&ecs::SchedulingStrategy::Daemon) => Scheduler::Daemon,
        _ if service.resource_management_type().is_some_and(|manager| manager.as_str() == "ECS") => {
            Scheduler::Express
        }
        Some("CODE_DEPLOY") => Scheduler::CodeDeploy,
        Some("EXTERNAL") => Scheduler::External,
        _ => Scheduler::Rolling,
    }
}

/// Task sets have no rollout state, and nor has a service behind a Classic Load Balancer.
fn rollout_by_counts(counts: Counts, is_alone: bool) -> Rollout {
    if is_alone && counts.running >= counts.desired { Rollout::Completed } else { Rollout::InProgress }
}

fn deployment(deployment: &ecs::Deployment, is_alone: bool) -> Deployment {
    let counts = counts(deployment.desired_count(), deployment.running_count(), deployment.pending_count());
    Deployment {
        id: text(deployment.id()),
        strategy: strategy(deployment.capacity_provider_strategy()),
        launch_type: deployment.launch_type().map(|it| it.as_str().to_owned()),
        task_definition: deployment.task_definition().map(str::to_owned),
        rollout: match deployment.rollout_state().map(|state| state.as_str()) {
            Some("COMPLETED") => Rollout::Completed,
            Some("FAILED") => Rollout::Failed,
            Some(_) => Rollout::InProgress,
            None => rollout_by_counts(counts, is_alone),
        },
        counts,
        is_failing: deployment.failed_tasks() > 0,
    }
}

fn task_set(set: &ecs::TaskSet) -> Deployment {
    let counts = counts(set.computed_desired_count(), set.running_count(), set.pending_count());
    Deployment {
        id: text(set.id()),
        strategy: strategy(set.capacity_provider_strategy()),
        launch_type: set.launch_type().map(|it| it.as_str().to_owned()),
        task_definition: set.task_definition().map(str::to_owned),
        rollout: rollout_by_counts(counts, true),
        counts,
        is_failing: false,
    }
}

/// The defaults are those of the ECS API model. A pause hook counts in full: nobody may answer it.
fn pauses(configuration: &ecs::DeploymentConfiguration) -> Duration {
    let (linear, canary) = (configuration.linear_configuration(), configuration.canary_configuration());
    let bake = configuration.bake_time_in_minutes().unwrap_or(0);
    let shifting = match configuration.strategy().map(|strategy| strategy.as_str()) {
        Some("BLUE_GREEN") => bake,
        Some("CANARY") => bake + canary.and_then(|it| it.canary_bake_time_in_minutes()).unwrap_or(10),
        Some("LINEAR") => {
            let steps =
                (100.0 / linear.and_then(|it| it.step_percent()).unwrap_or(10.0).max(1.0)).ceil() as i32;
            bake + (steps - 1) * linear.and_then(|it| it.step_bake_time_in_minutes()).unwrap_or(6)
        }
        _ => 0,
    };
    let pause = |hook: &ecs::DeploymentLifecycleHook| {
        let timeout = hook.timeout_configuration().and_then(|it| it.timeout_in_minutes()).unwrap_or(1440);
        (hook.target_type()?.as_str() == "PAUSE")
            .then(|| timeout * hook.lifecycle_stages().len().max(1) as i32)
    };
    let paused: i32 = configuration.lifecycle_hooks().iter().filter_map(pause).sum();
    Duration::from_secs(60 * u64::from(unsigned(shifting + paused)))
}

pub fn task_definition(definition: &ecs::TaskDefinition) -> TaskDefinition {
    let containers = || definition.container_definitions().iter();
    // A size for the whole task is what ECS reserves. Without one it adds up the containers'.
    let amount = |whole: Option<&str>, part: fn(&ecs::ContainerDefinition) -> i32| {
        whole.and_then(|it| it.parse().ok()).unwrap_or_else(|| containers().map(part).map(unsigned).sum())
    };
    let gpus = containers().flat_map(|it| it.resource_requirements());
    let gpus = gpus.filter(|it| *it.r#type() == ecs::ResourceType::Gpu);
    let port = |mapping: &ecs::PortMapping| {
        let port = match definition.network_mode().map(|mode| mode.as_str()) {
            Some("awsvpc" | "none") => None,
            Some("host") => mapping.container_port(),
            _ => mapping.host_port(),
        };
        Some(format!(
            "{}/{}",
            port.filter(|port| *port > 0)?,
            mapping.protocol().map_or("tcp", |it| it.as_str())
        ))
    };
    let constraints = definition.placement_constraints().iter().filter_map(|it| it.expression());
    let architecture = definition.runtime_platform().and_then(|it| it.cpu_architecture());
    let architecture = architecture
        .map(|it| format!("attribute:ecs.cpu-architecture == {}", it.as_str().to_ascii_lowercase()));
    TaskDefinition {
        size: Capacity {
            cpu: amount(definition.cpu(), ecs::ContainerDefinition::cpu),
            memory: amount(definition.memory(), |it| it.memory_reservation().or(it.memory()).unwrap_or(0)),
            gpus: gpus.filter_map(|it| it.value().parse::<u32>().ok()).sum(),
            ports: containers().flat_map(|it| it.port_mappings()).filter_map(port).collect(),
        },
        member_of: constraints.map(str::to_owned).chain(architecture).collect(),
    }
}

/// From a host's registered or remaining resources, in which the ports are those that are taken.
pub fn capacity(resources: &[ecs::Resource]) -> Capacity {
    let mut free = Capacity::default();
    for resource in resources {
        let ports =
            |protocol| resource.string_set_value().iter().map(move |port| format!("{port}/{protocol}"));
        match resource.name().unwrap_or_default() {
            "CPU" => free.cpu = unsigned(resource.integer_value()),
            "MEMORY" => free.memory = unsigned(resource.integer_value()),
            "GPU" => free.gpus = resource.string_set_value().len() as u32,
            "PORTS" => free.ports.extend(ports("tcp")),
            "PORTS_UDP" => free.ports.extend(ports("udp")),
            _ => {}
        }
    }
    free
}
