//! ECS's task definitions, and the room that they take on a host.

use serde_json::{Value, json};

use super::input::{last_part, text};
use crate::error::{ApiError, ApiResult};
use crate::{Network, SLOT_CPU, SLOT_MEMORY, TaskDefinition, World};

/// A family without a revision means its latest (ECS API model).
pub(super) fn describe(world: &mut World, input: &Value) -> ApiResult {
    let name = last_part(text(&input["taskDefinition"]));
    let (family, revision) = name.split_once(':').map_or((name, None), |(family, n)| (family, Some(n)));
    let found = world.task_definitions.get(family).and_then(|revisions| {
        let revision = revision.map_or(Some(revisions.len()), |digits| digits.parse().ok())?;
        Some((revision, revisions.get(revision.checked_sub(1)?)?))
    });
    let (revision, task) = found.ok_or_else(|| ApiError::client("Unable to describe task definition."))?;
    let total =
        |slot: u32| (!task.sized_by_containers && task.slots > 0).then(|| (task.slots * slot).to_string());
    Ok(json!({ "taskDefinition": {
        "taskDefinitionArn": world.params.ecs_arn("task-definition", &format!("{family}:{revision}")),
        "family": family,
        "revision": revision,
        "status": "ACTIVE",
        "cpu": total(SLOT_CPU),
        "memory": total(SLOT_MEMORY),
        "networkMode": match task.network {
            Network::Dynamic | Network::StaticPort(_) => "bridge",
            Network::Host(_) => "host",
            Network::Awsvpc(_) => "awsvpc",
        },
        "containerDefinitions": containers(task),
        "placementConstraints": member_of(&task.member_of).collect::<Vec<_>>(),
    }}))
}

pub(super) fn member_of(expressions: &[String]) -> impl Iterator<Item = Value> {
    expressions.iter().map(|expression| json!({ "type": "memberOf", "expression": expression }))
}

/// A container reserves its `memoryReservation` if it has one, and else its `memory` (ECS API model).
fn containers(task: &TaskDefinition) -> Value {
    let (container_port, host_port) = match task.network {
        Network::Dynamic => (8080, 0),
        Network::StaticPort(port) => (8080, port),
        Network::Host(port) | Network::Awsvpc(port) => (port, port),
    };
    let ports = json!([{ "containerPort": container_port, "hostPort": host_port, "protocol": "tcp" }]);
    if !task.sized_by_containers {
        return json!([{ "name": "main", "cpu": 0, "portMappings": ports }]);
    }
    let (cpu, memory) = (task.slots * SLOT_CPU / 2, task.slots * SLOT_MEMORY / 2);
    json!([
        { "name": "main", "cpu": cpu, "memory": memory, "portMappings": ports },
        { "name": "sidecar", "cpu": cpu, "memory": memory * 4, "memoryReservation": memory, "portMappings": [] },
    ])
}

/// `PORTS` lists the ports that are taken, in the remaining resources too (ECS API model).
pub(super) fn resources(slots: u32, taken: impl Iterator<Item = u16>) -> Value {
    let ports: Vec<_> =
        [22, 2375, 2376, 51678, 51679].into_iter().chain(taken).map(|n| n.to_string()).collect();
    json!([
        { "name": "CPU", "type": "INTEGER", "integerValue": slots * SLOT_CPU },
        { "name": "MEMORY", "type": "INTEGER", "integerValue": slots * SLOT_MEMORY },
        { "name": "PORTS", "type": "STRINGSET", "stringSetValue": ports },
    ])
}
