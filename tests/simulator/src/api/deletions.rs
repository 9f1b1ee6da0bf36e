//! The deletes that Terraform makes. The product makes none of them.

use serde_json::{Value, json};

use super::groups;
use super::input::{self, flag, text};
use super::operations::Handler;
use super::wire::Protocol::{self, AutoScaling, Ecs};
use crate::World;
use crate::error::{ApiError, ApiResult};

pub(super) fn handler(protocol: Protocol, operation: &str) -> Option<Handler> {
    Some(match (protocol, operation) {
        (Ecs, "DeleteCluster") => cluster,
        (Ecs, "DeleteCapacityProvider") => provider,
        (AutoScaling, "DeleteAutoScalingGroup") => group,
        _ => return None,
    })
}

fn cluster(world: &mut World, input: &Value) -> ApiResult {
    let name = input::cluster(world, input)?;
    world.delete_cluster(&name)?;
    Ok(json!({}))
}

/// The call is accepted, and a refusal shows in the provider's `updateStatus` (ECS API model).
fn provider(world: &mut World, input: &Value) -> ApiResult {
    let name = world.name_in("capacity-provider", text(&input["capacityProvider"]));
    if world.providers.get(name).is_none() {
        return Err(ApiError::client("The specified capacity provider does not exist."));
    }
    world.delete_provider(name).ok();
    Ok(json!({}))
}

/// `ForceDelete` ends the instances without waiting for their hooks (Auto Scaling API model).
fn group(world: &mut World, input: &Value) -> ApiResult {
    let name = groups::addressed(world, input)?;
    if world.group(name).deletion_protection {
        return Err(ApiError::new("ResourceInUse", format!("Group {name} has deletion protection.")));
    }
    let instances = world.fleets[name].present.clone();
    if !instances.is_empty() && !flag(&input["ForceDelete"]) {
        let message = "You cannot delete an AutoScalingGroup while there are instances still in the group.";
        return Err(ApiError::new("ResourceInUse", message));
    }
    let caller = world.caller.clone();
    instances.iter().for_each(|id| world.check_host_is_empty(id, caller.as_ref(), "deleted with its group"));
    world.delete_group(name);
    Ok(json!({}))
}
