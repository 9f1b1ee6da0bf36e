//! AWS Batch, as far as finding a compute environment's cluster goes.

use serde_json::{Value, json};

use super::input::texts;
use crate::World;
use crate::error::ApiResult;

/// An unknown name is left out, and no names means every environment.
pub(super) fn describe_compute_environments(world: &mut World, input: &Value) -> ApiResult {
    let asked = texts(&input["computeEnvironments"]);
    let found = world.compute_environments.iter().filter_map(|(name, environment)| {
        let arn = world.params.arn("batch", &format!("compute-environment/{name}"));
        (asked.is_empty() || asked.contains(&name.as_str()) || asked.contains(&arn.as_str())).then(|| {
            json!({
                "computeEnvironmentName": name,
                "computeEnvironmentArn": arn,
                "ecsClusterArn": world.params.ecs_arn("cluster", &environment.cluster),
                "type": if environment.managed { "MANAGED" } else { "UNMANAGED" },
                "containerOrchestrationType": "ECS",
                "state": "ENABLED",
                "status": if environment.invalid.is_some() { "INVALID" } else { "VALID" },
                "statusReason": environment.invalid.as_deref().unwrap_or("ComputeEnvironment Healthy"),
            })
        })
    });
    Ok(json!({ "computeEnvironments": found.collect::<Vec<_>>() }))
}
