//! Auto Scaling operations on whole groups.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::input::{self, Page, flag, items, number, text, texts};
use super::warm_pools;
use crate::error::{ApiError, ApiResult};
use crate::{Group, Instance, Lifecycle, World};

const PROCESSES: [&str; 9] = [
    "Launch",
    "Terminate",
    "AddToLoadBalancer",
    "AlarmNotification",
    "AZRebalance",
    "HealthCheck",
    "InstanceRefresh",
    "ReplaceUnhealthy",
    "ScheduledActions",
];

pub(super) fn find<'a>(world: &'a World, name: &str) -> ApiResult<&'a Group> {
    world.groups.get(name).ok_or_else(|| ApiError::validation("AutoScalingGroup name not found - null"))
}

/// The group that a write addresses.
pub(super) fn addressed<'a>(world: &mut World, input: &'a Value) -> ApiResult<&'a str> {
    let name = text(&input["AutoScalingGroupName"]);
    find(world, name)?;
    world.check_not_foreign(name, text(&input["Action"]));
    Ok(name)
}

/// No names means every group (Auto Scaling API model). An unknown name is left out.
pub(super) fn describe(world: &mut World, input: &Value) -> ApiResult {
    let limit = number(&input["MaxRecords"]).unwrap_or(50).clamp(50, 100) as usize;
    let asked =
        input::batch(world, &input["AutoScalingGroupNames"], ("group names", limit), ApiError::validation)?;
    let (page, time) = (Page::<String>::auto_scaling(world, input, 100)?, world.read_time());
    let names: BTreeSet<String> = match asked.is_empty() {
        true => world.fleets.keys().cloned().collect(),
        false => asked.into_iter().map(String::from).collect(),
    };
    let (groups, token) = page.of(&names, |name| {
        let group = world.groups.as_of(name, time)?;
        items(&input["Filters"]).iter().all(|filter| passes(group, filter)).then_some(group)
    });
    let with_instances = input["IncludeInstances"] != "false";
    let groups: Vec<_> = groups.into_iter().map(|group| show(world, group, with_instances, time)).collect();
    Ok(json!({ "AutoScalingGroups": groups, "NextToken": token }))
}

fn passes(group: &Group, filter: &Value) -> bool {
    let (name, values) = (text(&filter["Name"]), texts(&filter["Values"]));
    group.tags.iter().any(|(key, value)| match name {
        "tag-key" => values.contains(&key.as_str()),
        _ => {
            (name == "tag-value" || name.strip_prefix("tag:") == Some(key))
                && values.contains(&value.as_str())
        }
    })
}

fn show(world: &World, group: &Group, with_instances: bool, time: Duration) -> Value {
    let members = world.fleets[&group.name].known.iter().filter_map(|id| world.instances.as_of(id, time));
    let present = members.filter(|instance| instance.lifecycle != Lifecycle::Terminated);
    let (warm, instances): (Vec<_>, Vec<_>) = present.partition(|instance| instance.lifecycle.is_warm());
    let instances = instances.iter().filter(|_| with_instances).map(|found| show_instance(world, found));
    let tags = group.tags.iter().map(|(key, value)| {
        json!({
            "ResourceId": group.name,
            "ResourceType": "auto-scaling-group",
            "Key": key,
            "Value": value,
            "PropagateAtLaunch": group.propagated_tags.contains(key),
        })
    });
    let suspended = group.suspended.iter();
    let suspended =
        suspended.map(|name| json!({ "ProcessName": name, "SuspensionReason": "User suspended" }));
    let target_group = format!("targetgroup/{}/73e2d6bc24d8a067", group.name);
    let target_group = group.load_balanced.then(|| world.params.arn("elasticloadbalancing", &target_group));
    let on_abandon = if group.retains_abandoned { "retain" } else { "terminate" };
    json!({
        "AutoScalingGroupName": group.name,
        "AutoScalingGroupARN": world.params.group_arn(&group.name),
        "MinSize": group.min,
        "DesiredCapacity": group.desired,
        "MaxSize": group.max,
        "DefaultCooldown": 300,
        "LaunchTemplate": launch_template(&group.launch_template_version),
        "AvailabilityZones": [format!("{}a", world.params.region)],
        "HealthCheckType": if group.load_balanced { "ELB" } else { "EC2" },
        "TargetGroupARNs": target_group.as_slice(),
        "DeletionProtection": if group.deletion_protection { "prevent-all-deletion" } else { "none" },
        "InstanceLifecyclePolicy": { "RetentionTriggers": { "TerminateHookAbandon": on_abandon } },
        "CreatedTime": world.date(Duration::ZERO).format("%Y-%m-%dT%H:%M:%SZ").to_string(),
        "NewInstancesProtectedFromScaleIn": group.protects_new_instances,
        "Instances": instances.collect::<Vec<_>>(),
        "SuspendedProcesses": suspended.collect::<Vec<_>>(),
        "Tags": tags.collect::<Vec<_>>(),
        "WarmPoolConfiguration": group.warm_pool.as_ref().map(warm_pools::show),
        "WarmPoolSize": group.warm_pool.as_ref().map(|_| warm.len()),
        "Status": group.deleting.then_some("Delete in progress"),
    })
}

pub(super) fn show_instance(world: &World, instance: &Instance) -> Value {
    json!({
        "InstanceId": instance.id,
        "InstanceType": instance.instance_type(),
        "LaunchTemplate": launch_template(&instance.launch_template_version),
        "AvailabilityZone": format!("{}a", world.params.region),
        "LifecycleState": instance.lifecycle,
        "HealthStatus": if instance.unhealthy { "Unhealthy" } else { "Healthy" },
        "ProtectedFromScaleIn": instance.protected,
    })
}

fn launch_template(version: &str) -> Value {
    json!({ "LaunchTemplateId": "lt-0123456789abcdef0", "Version": version })
}

/// The latest 100 launches, newest first. The wording is from the ASG guide's examples.
pub(super) fn describe_activities(world: &mut World, input: &Value) -> ApiResult {
    let (name, time) = (text(&input["AutoScalingGroupName"]), world.read_time());
    let launches = world.fleets.get(name).into_iter().flat_map(|fleet| fleet.launches.iter().rev());
    let activities = launches.filter(|launch| launch.at <= time).take(100).map(|launch| {
        let failure =
            launch.outcome.as_ref().err().map(|why| format!("{why} Launching EC2 instance failed."));
        let (status, detail) = match &launch.outcome {
            Ok(id) if time < launch.at + world.params.instance_launch => ("PreInService", format!(": {id}")),
            Ok(id) => ("Successful", format!(": {id}")),
            Err(why) => ("Failed", format!(".  Status Reason: {why}")),
        };
        json!({
            "AutoScalingGroupName": name,
            "Description": format!("Launching a new EC2 instance{detail}"),
            "StartTime": world.date(launch.at).format("%Y-%m-%dT%H:%M:%SZ").to_string(),
            "StatusCode": status,
            "StatusMessage": failure,
        })
    });
    Ok(json!({ "Activities": activities.collect::<Vec<_>>() }))
}

/// No list means every process (Auto Scaling API model).
fn processes(input: &Value) -> ApiResult<Vec<&str>> {
    let asked = texts(&input["ScalingProcesses"]);
    match asked.iter().find(|name| !PROCESSES.contains(name)) {
        Some(name) => Err(ApiError::validation(format!("Invalid scaling process: {name}"))),
        None if asked.is_empty() => Ok(PROCESSES.to_vec()),
        None => Ok(asked),
    }
}

pub(super) fn suspend(world: &mut World, input: &Value) -> ApiResult {
    let (name, processes) = (addressed(world, input)?, processes(input)?);
    world.group_mut(name).suspended.extend(processes.into_iter().map(String::from));
    Ok(json!({}))
}

pub(super) fn resume(world: &mut World, input: &Value) -> ApiResult {
    let (name, processes) = (addressed(world, input)?, processes(input)?);
    world.group_mut(name).suspended.retain(|process| !processes.contains(&process.as_str()));
    Ok(json!({}))
}

/// A bound that moves alone pulls the desired capacity with it (Auto Scaling API model).
pub(super) fn update(world: &mut World, input: &Value) -> ApiResult {
    let name = addressed(world, input)?;
    let size = |member: &str| {
        let size = number(&input[member]).map(u32::try_from).transpose();
        size.map_err(|_| ApiError::validation(format!("{member} must not be negative")))
    };
    let group = world.group(name);
    if group.deleting {
        return Err(ApiError::validation(format!("AutoScalingGroup {name} is pending delete.")));
    }
    let (min, max) = (size("MinSize")?.unwrap_or(group.min), size("MaxSize")?.unwrap_or(group.max));
    if min > max {
        let message = format!("Max bound, {max}, must be greater than or equal to min bound, {min}");
        return Err(ApiError::validation(message));
    }
    let desired = size("DesiredCapacity")?.unwrap_or(group.desired.clamp(min, max));
    world.resize_group(name, (min, desired, max))?;
    if !input["NewInstancesProtectedFromScaleIn"].is_null() {
        world.group_mut(name).protects_new_instances = flag(&input["NewInstancesProtectedFromScaleIn"]);
    }
    Ok(json!({}))
}
