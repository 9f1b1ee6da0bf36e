//! What IAM would be asked about each call (Service Authorization Reference).

use serde_json::Value;

use super::input::{items, last_part, text, texts};
use super::wire::{Incoming, Protocol};
use crate::cloudformation::reads;
use crate::world::service_key;
use crate::{ApiError, Permission, Tags, World};

type Resource = (String, Tags);

fn anything() -> Vec<Resource> {
    vec![("*".into(), Tags::new())]
}

pub(super) fn permission(world: &World, call: &Incoming) -> Permission {
    let (operation, input) = (call.operation.as_str(), &call.input);
    let (action, resources) = match call.protocol {
        Protocol::Ecs => (format!("ecs:{operation}"), ecs_resources(world, operation, input)),
        Protocol::AutoScaling => (format!("autoscaling:{operation}"), groups(world, operation, input)),
        Protocol::CloudFormation => (format!("cloudformation:{operation}"), reads::resources(world, input)),
        Protocol::Batch => (format!("batch:{operation}"), anything()),
        Protocol::Lambda => {
            ("lambda:InvokeFunction".into(), vec![(world.params.function_arn(), Tags::new())])
        }
        Protocol::S3 | Protocol::Unknown => return Permission::default(),
    };
    let resources = if resources.is_empty() { anything() } else { resources };
    let conditions = conditions(world, operation, input).into_iter().filter(|(_, values)| !values.is_empty());
    Permission { action, resources, conditions: conditions.collect() }
}

fn cluster_name<'a>(world: &World, input: &'a Value) -> &'a str {
    world.name_in("cluster", input["cluster"].as_str().unwrap_or("default"))
}

fn ecs_resources(world: &World, operation: &str, input: &Value) -> Vec<Resource> {
    let cluster = cluster_name(world, input);
    let (kind, member) = match operation {
        "DescribeClusters" => ("cluster", "clusters"),
        "PutClusterCapacityProviders" | "ListContainerInstances" | "DeregisterContainerInstance" => {
            ("cluster", "cluster")
        }
        "DescribeCapacityProviders" => ("capacity-provider", "capacityProviders"),
        "UpdateCapacityProvider" => ("capacity-provider", "name"),
        "DescribeContainerInstances" | "UpdateContainerInstancesState" => {
            ("container-instance", "containerInstances")
        }
        // A cluster-wide list is checked against `*` (construct-hub#1207).
        "ListTasks" => ("container-instance", "containerInstance"),
        "DescribeTasks" | "GetTaskProtection" => ("task", "tasks"),
        "StopTask" => ("task", "task"),
        "DescribeServices" => ("service", "services"),
        "UpdateService" => ("service", "service"),
        "TagResource" | "UntagResource" => ("", "resourceArn"),
        _ => return anything(),
    };
    let arn = |name: &str| match kind {
        _ if name.starts_with("arn:") => name.into(),
        "service" => super::services::arn(world, cluster, name),
        "cluster" | "capacity-provider" => world.params.ecs_arn(kind, name),
        _ => world.params.ecs_arn(kind, &service_key(cluster, name)),
    };
    let names = texts(&input[member]).into_iter().chain(input[member].as_str());
    let with_tags = |arn: String| {
        let tags = super::tags::of(world, &arn).cloned().unwrap_or_default();
        (arn, tags)
    };
    names.map(arn).map(with_tags).collect()
}

fn groups(world: &World, operation: &str, input: &Value) -> Vec<Resource> {
    if operation.starts_with("Describe") {
        return anything();
    }
    let of_instance =
        world.instances.get(text(&input["InstanceId"])).and_then(|found| found.group.as_deref());
    let mut names: Vec<_> = items(&input["Tags"]).iter().map(|tag| text(&tag["ResourceId"])).collect();
    names.extend(input["AutoScalingGroupName"].as_str().or(of_instance));
    names.dedup();
    let tags = |name: &str| world.groups.get(name).map(|group| group.tags.clone()).unwrap_or_default();
    names.into_iter().map(|name| (world.params.group_arn(name), tags(name))).collect()
}

fn conditions(world: &World, operation: &str, input: &Value) -> Vec<(String, Vec<String>)> {
    let mut conditions = Vec::new();
    let has_cluster_key = (operation.contains("Task") && operation != "DescribeTaskDefinition")
        || operation.contains("Service")
        || matches!(operation, "DescribeContainerInstances" | "UpdateContainerInstancesState");
    if has_cluster_key {
        conditions
            .push(("ecs:cluster".into(), vec![world.params.ecs_arn("cluster", cluster_name(world, input))]));
    }
    let mut providers: Vec<_> = items(&input["capacityProviderStrategy"])
        .iter()
        .map(|item| text(&item["capacityProvider"]))
        .collect();
    if operation == "PutClusterCapacityProviders" {
        providers = texts(&input["capacityProviders"]);
    }
    let arns = providers.into_iter().map(|name| world.params.ecs_arn("capacity-provider", last_part(name)));
    conditions.push(("ecs:capacity-provider".into(), arns.collect()));

    let ecs_tags = items(&input["tags"]).iter().map(|tag| (&tag["key"], &tag["value"]));
    let group_tags = items(&input["Tags"]).iter().map(|tag| (&tag["Key"], &tag["Value"]));
    let mut keys: Vec<String> = texts(&input["tagKeys"]).into_iter().map(String::from).collect();
    for (key, value) in ecs_tags.chain(group_tags) {
        keys.push(text(key).into());
        let value = value.as_str().map(String::from);
        conditions.push((format!("aws:RequestTag/{}", text(key)), value.into_iter().collect()));
    }
    conditions.push(("aws:TagKeys".into(), keys));
    for size in ["MinSize", "MaxSize"] {
        let value = input[size].as_str().map(String::from);
        conditions.push((format!("autoscaling:{size}"), value.into_iter().collect()));
    }
    conditions
}

/// The wording is from construct-hub#1207.
pub(super) fn denial(world: &World, call: &Incoming) -> ApiError {
    let Permission { action, resources, .. } = permission(world, call);
    let (partition, account) = (&world.params.partition, &world.params.account);
    let message = format!(
        "User: arn:{partition}:sts::{account}:assumed-role/function-role/{} is not authorized to perform: \
         {action} on resource: {} because no identity-based policy allows the {action} action",
        crate::FUNCTION_NAME,
        resources.first().map_or("*", |(arn, _)| arn),
    );
    match call.protocol {
        Protocol::Ecs => ApiError::new("AccessDeniedException", message),
        Protocol::AutoScaling | Protocol::CloudFormation | Protocol::S3 => {
            ApiError::new("AccessDenied", message).with_status(403)
        }
        _ => ApiError::new("AccessDeniedException", message).with_status(403),
    }
}
