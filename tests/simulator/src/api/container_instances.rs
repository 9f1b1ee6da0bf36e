//! ECS operations on container instances.

use std::time::Duration;

use serde_json::{Value, json};

use super::input::{self, Page, failure, flag, last_part, text};
use super::task_definitions::resources;
use crate::error::{ApiError, ApiResult};
use crate::world::query::Query;
use crate::world::service_key;
use crate::{Instance, Status, Task, TaskStatus, World};

pub(super) fn arn(world: &World, cluster: &str, instance: &Instance) -> String {
    world.params.ecs_arn("container-instance", &service_key(cluster, &instance.container_instance_id()))
}

/// The instance that a container instance's id or ARN stands for, as it was at `time`.
pub(super) fn find<'a>(world: &'a World, cluster: &str, given: &str, time: Duration) -> Option<&'a Instance> {
    let digits = last_part(given).strip_prefix("000000000000000")?;
    let found = ["i", "mi"].iter().find_map(|kind| world.instances.as_of(&format!("{kind}-{digits}"), time));
    found.filter(|instance| instance.cluster.as_deref() == Some(cluster))
}

pub(super) fn list(world: &mut World, input: &Value) -> ApiResult {
    let cluster = input::cluster(world, input)?;
    let (page, time) = (Page::<String>::ecs(world, input, 100, 100)?, world.read_time());
    let filter = input["filter"].as_str().map(Query::parse).transpose()?;
    let ids = match &filter {
        Some(Query::Ids(ids)) => ids,
        _ => &world.contents[&cluster].known_instances,
    };
    let (arns, token) = page.of(ids, |id| {
        let instance = world.instances.as_of(id, time)?;
        let is_here = instance.is_registered() && instance.cluster.as_ref() == Some(&cluster);
        let has_status = input["status"].is_null() || input["status"] == json!(instance.status);
        let passes = filter.as_ref().is_none_or(|query| query.matches(id, &instance.attributes));
        (is_here && has_status && passes).then(|| arn(world, &cluster, instance))
    });
    Ok(json!({ "containerInstanceArns": arns, "nextToken": token }))
}

pub(super) fn describe(world: &mut World, input: &Value) -> ApiResult {
    let cluster = input::cluster(world, input)?;
    let asked = input::ecs_batch(world, &input["containerInstances"], ("containerInstances", 100))?;
    let time = world.read_time();
    let (mut instances, mut failures) = (Vec::new(), Vec::new());
    for given in asked {
        match find(world, &cluster, given, time) {
            Some(instance) => instances.push(show(world, &cluster, instance, time)),
            None => failures.push(failure(given, "MISSING")),
        }
    }
    Ok(json!({ "containerInstances": instances, "failures": failures }))
}

pub(super) fn update_state(world: &mut World, input: &Value) -> ApiResult {
    let cluster = input::cluster(world, input)?;
    let asked = input::ecs_batch(world, &input["containerInstances"], ("instanceIds", 10))?;
    let status = match text(&input["status"]) {
        "ACTIVE" => Status::Active,
        "DRAINING" => Status::Draining,
        _ => return Err(ApiError::invalid("The status must be ACTIVE or DRAINING.")),
    };
    let (mut ids, mut failures) = (Vec::new(), Vec::new());
    for given in asked {
        match find(world, &cluster, given, world.now) {
            Some(instance) if instance.is_registered() => ids.push(instance.id.clone()),
            Some(_) => failures.push(failure(given, "INACTIVE")),
            None => failures.push(failure(given, "MISSING")),
        }
    }
    if let Some(bad) = failures.first().filter(|_| world.switches.bad_id_fails_batch) {
        let (arn, reason) = (text(&bad["arn"]), text(&bad["reason"]));
        return Err(ApiError::invalid(format!(
            "Container instance {arn} is {reason} and cannot change state."
        )));
    }
    for id in &ids {
        world.check_instance_not_foreign(id, "UpdateContainerInstancesState");
        world.set_instance_status(id, status);
    }
    let instances: Vec<_> =
        ids.iter().map(|id| show(world, &cluster, world.instance(id), world.now)).collect();
    Ok(json!({ "containerInstances": instances, "failures": failures }))
}

pub(super) fn deregister(world: &mut World, input: &Value) -> ApiResult {
    let cluster = input::cluster(world, input)?;
    let found = find(world, &cluster, text(&input["containerInstance"]), world.now);
    let Some(id) = found.filter(|instance| instance.is_registered()).map(|instance| instance.id.clone())
    else {
        return Err(ApiError::invalid("The referenced container instance is not registered."));
    };
    // amazon-ecs-agent#125
    let has_tasks =
        world.hosts[&id].tasks.iter().any(|task| world.task(*task).last_status != TaskStatus::Stopped);
    if has_tasks && !flag(&input["force"]) {
        return Err(ApiError::invalid(
            "Found running tasks on the instance. Stop them, or use force to deregister it anyway.",
        ));
    }
    world.check_instance_not_foreign(&id, "DeregisterContainerInstance");
    world.check_host_is_empty(&id, world.caller.clone().as_ref(), "deregistered by force");
    world.deregister(&id);
    Ok(json!({ "containerInstance": show(world, &cluster, world.instance(&id), world.now) }))
}

/// The counts go by desired status, so they reach 0 while tasks still shut down (aws-cdk#13559).
fn show(world: &World, cluster: &str, instance: &Instance, time: Duration) -> Value {
    let tasks = world.hosts[&instance.id].tasks.iter().filter_map(|id| world.tasks.as_of(id, time));
    // A task that was still waiting for a host at that time is not on this one.
    let is_here = |task: &&Task| task.instance.is_some() && task.last_status != TaskStatus::Stopped;
    let live: Vec<_> = tasks.filter(is_here).collect();
    let (pending, running): (Vec<&Task>, Vec<_>) =
        live.iter().copied().filter(|task| task.wanted).partition(|task| task.is_starting());
    let free = instance.slots.saturating_sub(live.iter().map(|task| task.slots).sum());
    let attributes = (instance.attributes.iter())
        .map(|(name, value)| json!({ "name": name, "value": (!value.is_empty()).then_some(value) }));
    let group =
        instance.group.as_ref().and_then(|name| world.groups.get(name)).filter(|_| !instance.unlabelled);
    json!({
        "containerInstanceArn": arn(world, cluster, instance),
        "ec2InstanceId": instance.id,
        "capacityProviderName": instance.managed_by.as_ref().or(group.and_then(|group| group.provider.as_ref())),
        "status": instance.status,
        "agentConnected": instance.agent_connected,
        "runningTasksCount": running.len(),
        "pendingTasksCount": pending.len(),
        "registeredResources": resources(instance.slots, std::iter::empty()),
        "remainingResources": resources(free, live.iter().filter_map(|task| task.host_port)),
        "attributes": attributes.collect::<Vec<_>>(),
        "registeredAt": instance.registered_at.map(|time| world.epoch_seconds(time)),
    })
}
