//! ECS operations on services.

use serde_json::{Value, json};

use super::input::{self, Page, failure, flag, includes, last_part, number, text};
use super::tags;
use super::task_definitions::member_of;
use crate::error::{ApiError, ApiResult};
use crate::world::service_key;
use crate::{CircuitBreaker, Controller, Deployment, Pacing, Service, Shift, Status, World};

/// An old service's ARN has no cluster in it (ECS API model).
pub(super) fn arn(world: &World, cluster: &str, name: &str) -> String {
    let key = service_key(cluster, name);
    let is_short = world.services.get(&key).is_some_and(|service| service.short_arn);
    world.params.ecs_arn("service", if is_short { name } else { &key })
}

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
        matches.then(|| arn(world, &cluster, &service.name))
    });
    Ok(json!({ "serviceArns": arns, "nextToken": token }))
}

pub(super) fn describe(world: &mut World, input: &Value) -> ApiResult {
    let cluster = input::cluster(world, input)?;
    let (mut services, mut failures) = (Vec::new(), Vec::new());
    for given in input::ecs_batch(world, &input["services"], ("service names", 10))? {
        let key = service_key(&cluster, last_part(given));
        let arn = arn(world, &cluster, last_part(given));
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
    let events = service.events.iter().map(|(at, message)| {
        json!({ "id": at.as_millis().to_string(), "createdAt": world.epoch_seconds(*at), "message": message })
    });
    let distinct = service.constraints.distinct_instance.then(|| json!({ "type": "distinctInstance" }));
    let constraints = member_of(&service.constraints.member_of).chain(distinct);
    let all = service.deployments.iter().chain(&service.other_task_sets).enumerate();
    let all = all.filter(|_| service.status != Status::Inactive);
    let all: Vec<_> = all.map(|(index, one)| show_deployment(world, service, one, index == 0)).collect();
    // The other controllers have task sets instead of deployments (ECS API model).
    let (deployments, task_sets) =
        if service.controller == Controller::Ecs { (all, None) } else { (Vec::new(), Some(all)) };
    json!({
        "serviceArn": arn(world, &service.cluster, &service.name),
        "serviceName": service.name,
        "clusterArn": world.params.ecs_arn("cluster", &service.cluster),
        "status": service.status,
        "desiredCount": service.desired,
        "runningCount": service.running,
        "pendingCount": service.pending,
        "taskDefinition": world.params.ecs_arn("task-definition", &service.definition),
        "launchType": service.launch_type(),
        "capacityProviderStrategy": service.launch_type().is_none().then(|| service.strategy()),
        "placementConstraints": constraints.collect::<Vec<_>>(),
        "schedulingStrategy": scheduling_strategy(service),
        "deploymentController": { "type": service.controller },
        "deploymentConfiguration": show_configuration(service),
        "deployments": deployments,
        "taskSets": task_sets,
        "events": events.collect::<Vec<_>>(),
    })
}

fn show_configuration(service: &Service) -> Value {
    let Pacing { shift, bake_minutes, pause_hook } = service.pacing;
    let mut shown = json!({
        "minimumHealthyPercent": service.minimum_percent,
        "maximumPercent": service.maximum_percent,
        "deploymentCircuitBreaker": {
            "enable": service.circuit_breaker != CircuitBreaker::Off,
            "rollback": service.circuit_breaker == CircuitBreaker::RollBack,
        },
        "bakeTimeInMinutes": bake_minutes,
        "lifecycleHooks": pause_hook.then(|| json!([{ "targetType": "PAUSE", "lifecycleStages": ["POST_SCALE_UP"] }])),
    });
    shown["strategy"] = json!(match shift {
        Shift::Rolling => "ROLLING",
        Shift::BlueGreen => "BLUE_GREEN",
        Shift::Linear { step_percent, step_minutes } => {
            shown["linearConfiguration"] =
                json!({ "stepPercent": f64::from(step_percent), "stepBakeTimeInMinutes": step_minutes });
            "LINEAR"
        }
        Shift::Canary { percent, minutes } => {
            shown["canaryConfiguration"] =
                json!({ "canaryPercent": f64::from(percent), "canaryBakeTimeInMinutes": minutes });
            "CANARY"
        }
    });
    shown
}

fn show_deployment(world: &World, service: &Service, deployment: &Deployment, is_primary: bool) -> Value {
    let desired = if is_primary { service.desired } else { deployment.running };
    let mut shown = json!({
        "id": deployment.id,
        "status": if is_primary { "PRIMARY" } else { "ACTIVE" },
        "taskDefinition": world.params.ecs_arn("task-definition", &service.definition),
        "launchType": deployment.launch_type,
        "capacityProviderStrategy": deployment.launch_type.is_none().then_some(&deployment.strategy),
        "runningCount": deployment.running,
        "pendingCount": deployment.pending,
        "createdAt": world.epoch_seconds(deployment.created_at),
    });
    if service.controller == Controller::Ecs {
        shown["rolloutState"] = json!(deployment.rollout);
        shown["rolloutStateReason"] = json!(deployment.reason);
        shown["desiredCount"] = json!(desired);
        shown["failedTasks"] = json!(deployment.failed_tasks);
    } else {
        shown["computedDesiredCount"] = json!(desired);
        shown["stabilityStatus"] =
            json!(if deployment.running == desired { "STEADY_STATE" } else { "STABILIZING" });
    }
    shown
}
