//! Auto Scaling operations on the instances of a group.

use serde_json::{Value, json};

use super::groups;
use super::input::{self, flag, text};
use crate::error::{ApiError, ApiResult};
use crate::{DRAINING_HOOK, Instance, Lifecycle, ViolationKind, World};

fn member<'a>(world: &'a World, group: &str, id: &str) -> Option<&'a Instance> {
    let instance = world.instances.get(id)?;
    (instance.group.as_deref() == Some(group) && instance.lifecycle != Lifecycle::Terminated)
        .then_some(instance)
}

/// Terminating by id is how a retained instance is released (Auto Scaling API model).
fn is_held(lifecycle: Lifecycle) -> bool {
    lifecycle.is_retained() || lifecycle == Lifecycle::WarmedTerminatingWait
}

/// The ids that pass, and the first refusal. With `bad_id_fails_batch`, one refusal leaves no ids.
fn sift<'a>(
    world: &World,
    ids: Vec<&'a str>,
    refusal: impl Fn(&str) -> Option<String>,
) -> (Vec<&'a str>, Option<ApiError>) {
    let error = ids.iter().find_map(|id| refusal(id)).map(ApiError::validation);
    let applies = error.is_none() || !world.switches.bad_id_fails_batch;
    (ids.into_iter().filter(|id| applies && refusal(id).is_none()).collect(), error)
}

pub(super) fn set_protection(world: &mut World, input: &Value) -> ApiResult {
    let group = groups::addressed(world, input)?;
    let ids = input::batch(world, &input["InstanceIds"], ("instance ids", 50), ApiError::validation)?;
    if ids.is_empty() {
        return Err(ApiError::validation("InstanceIds cannot be empty."));
    }
    let (ids, error) = sift(world, ids, |id| match member(world, group, id).map(|found| found.lifecycle) {
        Some(Lifecycle::InService | Lifecycle::Standby) => None,
        Some(_) => Some(format!("The instance {id} is not in InService or EnteringStandby or Standby.")),
        None => Some(format!("The instance {id} is not part of Auto Scaling group {group}.")),
    });
    for id in ids {
        world.check_not_foreign(id, "SetInstanceProtection");
        world.set_protection(id, flag(&input["ProtectedFromScaleIn"]));
    }
    error.map_or(Ok(json!({})), Err)
}

/// It ignores scale-in protection (ASG guide), and takes one id or up to 100 (Auto Scaling API model).
pub(super) fn terminate(world: &mut World, input: &Value) -> ApiResult {
    let gone = |id: &str| format!("Instance Id not found - No managed instance found for instance ID: {id}");
    let (group, ids) = match input["InstanceId"].as_str() {
        Some(id) => {
            let group = world.instances.get(id).and_then(|instance| instance.group.clone());
            (group.ok_or_else(|| ApiError::validation(gone(id)))?, vec![id])
        }
        None => (
            groups::find(world, text(&input["AutoScalingGroupName"]))?.name.clone(),
            input::batch(world, &input["InstanceIds"], ("instance ids", 100), ApiError::validation)?,
        ),
    };
    if ids.is_empty() || input["ShouldDecrementDesiredCapacity"].is_null() {
        return Err(ApiError::validation("An instance id and ShouldDecrementDesiredCapacity are required."));
    }
    let (mut ids, error) = sift(world, ids, |id| match member(world, &group, id) {
        Some(found) if is_held(found.lifecycle) => None,
        Some(found) if found.lifecycle.is_warm() => Some(format!("The instance {id} is in a warm pool.")),
        Some(_) => None,
        None => Some(gone(id)),
    });
    if let Some(error) = error.clone().filter(|_| ids.is_empty()) {
        return Err(error);
    }
    if world.switches.suspension_blocks_terminate_call && world.group(&group).suspended.contains("Terminate")
    {
        return Err(ApiError::validation(format!("The Terminate process of group {group} is suspended.")));
    }
    ids.sort_unstable();
    ids.dedup();
    if flag(&input["ShouldDecrementDesiredCapacity"]) {
        decrement(world, &group, &ids)?;
    }
    let mut activities = Vec::new();
    for id in ids {
        world.check_instance_not_foreign(id, "TerminateInstanceInAutoScalingGroup");
        let lifecycle = world.instance(id).lifecycle;
        if is_held(lifecycle) {
            world.release_held(id, "TerminateInstanceInAutoScalingGroup");
        } else if !matches!(lifecycle, Lifecycle::TerminatingWait | Lifecycle::Terminating) {
            world.begin_termination(id, world.caller.clone());
        }
        activities.push(json!({
            "ActivityId": world.uuid(),
            "AutoScalingGroupName": group,
            "Description": format!("Terminating EC2 instance: {id}"),
            "Cause": "An instance was taken out of service in response to a user request.",
            "StartTime": world.date(world.now).format("%Y-%m-%dT%H:%M:%SZ").to_string(),
            "StatusCode": "InProgress",
        }));
    }
    match error {
        Some(error) => Err(error),
        None if input["InstanceId"].is_null() => Ok(json!({ "Activities": activities })),
        None => Ok(json!({ "Activity": activities[0] })),
    }
}

/// Standby and terminating instances are no longer part of the desired capacity.
fn decrement(world: &mut World, name: &str, ids: &[&str]) -> ApiResult<()> {
    let counted = ids.iter().filter(|id| world.fleets[name].counted.contains(**id)).count() as u32;
    let group = world.groups.edit(name);
    let is_checked = group.min > 0 || world.switches.decrement_at_zero_fails;
    if is_checked && group.desired < group.min + counted.max(1) {
        return Err(ApiError::validation(format!(
            "Currently, desiredSize equals minSize ({}). Terminating instance without replacement will violate \
             group's min size constraint. Either set shouldDecrementDesiredCapacity flag to false or lower \
             group's min size.",
            group.min
        )));
    }
    group.desired = group.desired.saturating_sub(counted);
    Ok(())
}

pub(super) fn complete_lifecycle_action(world: &mut World, input: &Value) -> ApiResult {
    let group = groups::addressed(world, input)?;
    // A token has 36 characters. Here it is the instance's id, padded with underscores.
    let id =
        input["InstanceId"].as_str().unwrap_or(text(&input["LifecycleActionToken"]).trim_end_matches('_'));
    let hook = text(&input["LifecycleHookName"]);
    let Some(instance) = member(world, group, id).filter(|instance| instance.waiting_hooks.contains(hook))
    else {
        return Err(ApiError::validation(format!("No active Lifecycle Action found with instance ID {id}")));
    };
    let released = match text(&input["LifecycleActionResult"]) {
        "CONTINUE" => vec![hook.to_string()],
        // It skips the other hooks (ASG guide).
        "ABANDON" => instance.waiting_hooks.iter().cloned().collect(),
        _ => return Err(ApiError::validation("LifecycleActionResult must be CONTINUE or ABANDON")),
    };
    for hook in released {
        if hook != DRAINING_HOOK {
            world.violate(
                ViolationKind::ForeignChange,
                format!("the user's hook {hook} was cut short on {id}"),
            );
        }
        world.complete_hook(id, &hook);
    }
    Ok(json!({}))
}
