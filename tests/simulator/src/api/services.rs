//! ECS operations on services.

use serde_json::{Value, json};

use super::input::{self, Page, failure, flag, includes, last_part, number, text};
use super::tags;
use crate::error::{ApiError, ApiResult};
use crate::world::service_key;
use crate::{CircuitBreaker, Controller, Deployment, Service, Status, World};

fn scheduling_strategy(service: &Service) -> &'static str {
    if service.daemon { "DAEMON" } else { "REPLICA" }
}

/// It pages at 10 by default, and omits deleted services that still drain (ECS API model).
pub(super) fn list(world: &mut World, input: &Value) -> ApiResult {
    let cluster = input::cluster(world, input)?;
    let (page, time) = (Page::<String>::ecs(world, input, 10, 100)?, world.read_time());
    let allows = |member: &str, value: Value| input[member].is_null() || input[member] == value;
    let (arns, token) = page.of(&world.contents[&cluster].services, |key| {
        let service = world.services.as_of(key, time)?;
        let matches = service.status == Status::Active
            && allows("schedulingStrategy", json!(scheduling_strategy(service)))
            && allows("launchType", json!(service.launch_type()));
        matches.then(|| world.params.ecs_arn("service", key))
    });
    Ok(json!({ "serviceArns": arns, "nextToken": token }))
}

pub(super) fn describe(world: &mut World, input: &Value) -> ApiResult {
    let cluster = input::cluster(world, input)?;
    let (mut services, mut failures) = (Vec::new(), Vec::new());
    for given in input::ecs_batch(world, &input["services"], ("service names", 10))? {
        let key = service_key(&cluster, last_part(given));
        let arn = world.params.ecs_arn("service", &key);
        let (time, tags_time) = (world.read_time(), world.read_time());
        let Some(service) = world.services.as_of(&key, time) else {
            failures.push(failure(&arn, "MISSING"));
            continue;
        };
        let mut shown = show(world, service);
        if let Some(tagged) = world.services.as_of(&key, tags_time).filter(|_| includes(input, "TAGS")) {
            shown["tags"] = tags::show(world, &arn, &tagged.tags);
        }
        services.push(shown);
    }
    Ok(json!({ "services": services, "failures": failures }))
}

pub(super) fn update(world: &mut World, input: &Value) -> ApiResult {
    let cluster = input::cluster(world, input)?;
    let name = last_part(text(&input["service"]));
    let service = match world.services.get(&service_key(&cluster, name)) {
        None => return Err(ApiError::new("ServiceNotFoundException", "Service not found.")),
        Some(service) if service.status == Status::Active => service,
        Some(_) => return Err(ApiError::new("ServiceNotActiveException", "Service was not ACTIVE.")),
    };
    let strategy = match &input["capacityProviderStrategy"] {
        Value::Null => service.strategy().to_vec(),
        given => input::strategy(world, given),
    };
    if flag(&input["forceNewDeployment"]) {
        world.redeploy(&cluster, name, strategy)?;
    } else if strategy != service.strategy() {
        // pipecd#6385
        return Err(ApiError::invalid(
            "When switching from launch type to capacity provider strategy on an existing service, or making \
             a change to a capacity provider strategy on a service that is already using one, you must force \
             a new deployment.",
        ));
    }
    if let Some(desired) = number(&input["desiredCount"]) {
        world.scale_service(&cluster, name, desired.max(0) as u32);
    }
    world.check_not_foreign(name, "UpdateService");
    Ok(json!({ "service": show(world, world.service(&cluster, name)) }))
}

/// A service shows a launch type or a strategy, never both (ECS API model).
fn show(world: &World, service: &Service) -> Value {
    let deployments = service.deployments.iter().enumerate();
    let deployments =
        deployments.map(|(index, deployment)| show_deployment(world, service, deployment, index == 0));
    let events = service.events.iter().map(|(at, message)| {
        json!({ "id": at.as_millis().to_string(), "createdAt": world.epoch_seconds(*at), "message": message })
    });
    // The other controllers have task sets instead.
    let has_deployments = service.controller == Controller::Ecs && service.status != Status::Inactive;
    json!({
        "serviceArn": world.params.ecs_arn("service", &service_key(&service.cluster, &service.name)),
        "serviceName": service.name,
        "clusterArn": world.params.ecs_arn("cluster", &service.cluster),
        "status": service.status,
        "desiredCount": service.desired,
        "runningCount": service.running,
        "launchType": service.launch_type(),
        "capacityProviderStrategy": service.launch_type().is_none().then(|| service.strategy()),
        "schedulingStrategy": scheduling_strategy(service),
        "deploymentController": { "type": service.controller },
        "deploymentConfiguration": {
            "minimumHealthyPercent": service.minimum_percent,
            "maximumPercent": service.maximum_percent,
            "deploymentCircuitBreaker": {
                "enable": service.circuit_breaker != CircuitBreaker::Off,
                "rollback": service.circuit_breaker == CircuitBreaker::RollBack,
            },
        },
        "deployments": deployments.filter(|_| has_deployments).collect::<Vec<_>>(),
        "events": events.collect::<Vec<_>>(),
    })
}

fn show_deployment(world: &World, service: &Service, deployment: &Deployment, is_primary: bool) -> Value {
    let running = if service.deployments.len() == 1 {
        service.running as usize
    } else {
        let roster = &world.rosters[&service_key(&service.cluster, &service.name)];
        let tasks = roster.current.iter().chain(&roster.outgoing).map(|id| world.task(*id));
        let running = tasks.filter(|task| task.last_status == crate::TaskStatus::Running);
        running.filter(|task| task.started_by.as_ref() == Some(&deployment.id)).count()
    };
    json!({
        "id": deployment.id,
        "status": if is_primary { "PRIMARY" } else { "ACTIVE" },
        "launchType": deployment.launch_type,
        "capacityProviderStrategy": deployment.launch_type.is_none().then_some(&deployment.strategy),
        "rolloutState": deployment.rollout,
        "rolloutStateReason": deployment.reason,
        "desiredCount": if is_primary { service.desired as usize } else { running },
        "runningCount": running,
        "failedTasks": deployment.failed_tasks,
        "createdAt": world.epoch_seconds(deployment.created_at),
    })
}
