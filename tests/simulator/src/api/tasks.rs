//! ECS operations on tasks.

use std::time::Duration;

use serde_json::{Value, json};

use super::container_instances;
use super::input::{self, Page, failure, last_part, text};
use crate::error::{ApiError, ApiResult};
use crate::world::service_key;
use crate::{SLOT_CPU, SLOT_MEMORY, Task, TaskId, World};

fn arn(world: &World, task: &Task) -> String {
    world.params.ecs_arn("task", &service_key(&task.cluster, &task.arn_id()))
}

fn find<'a>(world: &'a World, cluster: &str, given: &str, time: Duration) -> Option<&'a Task> {
    let id = TaskId::from_str_radix(last_part(given), 16).ok()?;
    world.tasks.as_of(&id, time).filter(|_| world.contents[cluster].tasks.contains(&id))
}

fn desired_status(task: &Task) -> &'static str {
    if task.wanted { "RUNNING" } else { "STOPPED" }
}

/// A task that waits for a host already has the launch type of its provider.
fn launch_type(world: &World, task: &Task) -> &'static str {
    match task.instance.as_ref().map(|id| world.instance(id)) {
        Some(host) if host.is_external() => "EXTERNAL",
        Some(host) if host.managed_by.is_some() => "MANAGED_INSTANCES",
        Some(_) => "EC2",
        None if task.provider.as_ref().is_some_and(|name| world.provider(name).group().is_some()) => "EC2",
        None => "FARGATE",
    }
}

/// It filters on the desired status, so `PENDING` matches nothing (ECS API model).
pub(super) fn list(world: &mut World, input: &Value) -> ApiResult {
    let cluster = input::cluster(world, input)?;
    // ECS API model. The wording is invented.
    let others = ["containerInstance", "desiredStatus", "family", "launchType", "serviceName"];
    if !input["startedBy"].is_null() && others.iter().any(|member| !input[member].is_null()) {
        return Err(ApiError::invalid("startedBy cannot be used with other filters."));
    }
    let (page, time) = (Page::<TaskId>::ecs(world, input, 100, 100)?, world.read_time());
    let ids = match input["containerInstance"].as_str() {
        None => &world.contents[&cluster].tasks,
        Some(given) => match container_instances::find(world, &cluster, given, world.now) {
            Some(instance) => &world.hosts[&instance.id].tasks,
            None => return Err(ApiError::invalid("The referenced container instance was not found.")),
        },
    };
    let status = input["desiredStatus"].as_str().unwrap_or("RUNNING");
    let service = input["serviceName"].as_str().map(|name| format!("service:{}", last_part(name)));
    let group = service.or(input["family"].as_str().map(|name| format!("family:{name}")));
    let (starter, launched) = (input["startedBy"].as_str(), input["launchType"].as_str());
    let (arns, token) = page.of(ids, |id| {
        let task = world.tasks.as_of(id, time)?;
        let matches = desired_status(task) == status
            && group.as_ref().is_none_or(|group| *group == task.group)
            && starter.is_none_or(|starter| task.started_by.as_deref() == Some(starter))
            && launched.is_none_or(|launched| launched == launch_type(world, task))
            && (input["containerInstance"].is_null() || task.instance.is_some());
        matches.then(|| arn(world, task))
    });
    Ok(json!({ "taskArns": arns, "nextToken": token }))
}

pub(super) fn describe(world: &mut World, input: &Value) -> ApiResult {
    let cluster = input::cluster(world, input)?;
    let (asked, time) = (input::ecs_batch(world, &input["tasks"], ("tasks", 100))?, world.read_time());
    let (mut tasks, mut failures) = (Vec::new(), Vec::new());
    for given in asked {
        match find(world, &cluster, given, time) {
            Some(task) => tasks.push(show(world, task)),
            None => failures.push(failure(given, "MISSING")),
        }
    }
    Ok(json!({ "tasks": tasks, "failures": failures }))
}

/// Protection is for the tasks of services (ECS API model).
pub(super) fn get_protection(world: &mut World, input: &Value) -> ApiResult {
    let cluster = input::cluster(world, input)?;
    let (asked, time) = (input::ecs_batch(world, &input["tasks"], ("tasks", 10))?, world.read_time());
    let (mut tasks, mut failures) = (Vec::new(), Vec::new());
    for given in asked {
        match find(world, &cluster, given, time) {
            Some(task) if task.service.is_some() => {
                let until = task.protected_until.filter(|_| task.is_protected_at(time));
                tasks.push(json!({
                    "taskArn": arn(world, task),
                    "protectionEnabled": until.is_some(),
                    "expirationDate": until.map(|until| world.epoch_seconds(until)),
                }));
            }
            Some(_) => failures.push(failure(given, "TASK_NOT_VALID")),
            None => failures.push(failure(given, "MISSING")),
        }
    }
    Ok(json!({ "protectedTasks": tasks, "failures": failures }))
}

/// It takes the full ARN only (ECS API model), and ignores scale-in protection.
pub(super) fn stop(world: &mut World, input: &Value) -> ApiResult {
    let cluster = input::cluster(world, input)?;
    let given = text(&input["task"]);
    let task = find(world, &cluster, given, world.now).filter(|task| arn(world, task) == given).cloned();
    let task = task.ok_or_else(|| ApiError::invalid("The referenced task was not found."))?;
    if task.wanted {
        world.check_task_may_die(task.id, &world.caller.clone().unwrap_or_default(), "StopTask was called");
        task.instance.iter().for_each(|id| world.check_instance_not_foreign(id, "StopTask"));
        world.note_displaced_task(task.id);
        world.kill_task(task.id);
    }
    Ok(json!({ "task": show(world, world.task(task.id)) }))
}

fn show(world: &World, task: &Task) -> Value {
    let host =
        task.instance.as_ref().map(|id| container_instances::arn(world, &task.cluster, world.instance(id)));
    let size = |slot: u32| (task.slots > 0).then(|| (task.slots * slot).to_string());
    json!({
        "taskArn": arn(world, task),
        "clusterArn": world.params.ecs_arn("cluster", &task.cluster),
        "taskDefinitionArn": world.params.ecs_arn("task-definition", &task.definition),
        "cpu": size(SLOT_CPU),
        "memory": size(SLOT_MEMORY),
        "containerInstanceArn": host,
        "capacityProviderName": task.provider,
        "launchType": launch_type(world, task),
        "group": task.group,
        "startedBy": task.started_by,
        "lastStatus": task.last_status,
        "desiredStatus": desired_status(task),
    })
}
