//! ECS operations on tasks.

use std::time::Duration;

use serde_json::{Value, json};

use super::container_instances;
use super::input::{self, Page, failure, last_part, text};
use crate::error::{ApiError, ApiResult};
use crate::world::service_key;
use crate::{Task, TaskId, World};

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

fn launch_type(task: &Task) -> &'static str {
    if task.instance.is_some() { "EC2" } else { "FARGATE" }
}

/// It filters on the desired status, so `PENDING` matches nothing (ECS API model).
pub(super) fn list(world: &mut World, input: &Value) -> ApiResult {
    let cluster = input::cluster(world, input)?;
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
            && launched.is_none_or(|launched| launched == launch_type(task));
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

pub(super) fn stop(world: &mut World, input: &Value) -> ApiResult {
    let cluster = input::cluster(world, input)?;
    let task = find(world, &cluster, text(&input["task"]), world.now).cloned();
    let task = task.ok_or_else(|| ApiError::invalid("The referenced task was not found."))?;
    if task.wanted {
        world.check_task_may_die(task.id, &world.caller.clone().unwrap_or_default(), "StopTask was called");
        task.instance.iter().for_each(|id| world.check_instance_not_foreign(id, "StopTask"));
        world.kill_task(task.id);
    }
    Ok(json!({ "task": show(world, world.task(task.id)) }))
}

fn show(world: &World, task: &Task) -> Value {
    let host =
        task.instance.as_ref().map(|id| container_instances::arn(world, &task.cluster, world.instance(id)));
    let family = task.group.split_once(':').map_or("", |(_, name)| name);
    json!({
        "taskArn": arn(world, task),
        "clusterArn": world.params.ecs_arn("cluster", &task.cluster),
        "taskDefinitionArn": world.params.ecs_arn("task-definition", &format!("{family}:1")),
        "containerInstanceArn": host,
        "capacityProviderName": task.provider,
        "launchType": launch_type(task),
        "group": task.group,
        "startedBy": task.started_by,
        "lastStatus": task.last_status,
        "desiredStatus": desired_status(task),
    })
}
