//! The operations that the simulator knows, apart from `Invoke` and the upload.

use serde_json::Value;

use super::wire::Protocol::{self, AutoScaling, Batch, Ecs};
use super::{
    batch, clusters, container_instances, group_instances, groups, providers, services, tags,
    task_definitions, tasks, warm_pools,
};
use crate::Bucket::*;
use crate::error::ApiResult;
use crate::{Bucket, World};

pub(super) type Handler = fn(&mut World, &Value) -> ApiResult;

pub(super) fn handler(protocol: Protocol, operation: &str) -> Option<Handler> {
    Some(match (protocol, operation) {
        (Ecs, "DescribeClusters") => clusters::describe,
        (Ecs, "ListClusters") => clusters::list,
        (Ecs, "PutClusterCapacityProviders") => clusters::put_providers,
        (Ecs, "DescribeCapacityProviders") => providers::describe,
        (Ecs, "UpdateCapacityProvider") => providers::update,
        (Ecs, "TagResource") => tags::tag,
        (Ecs, "UntagResource") => tags::untag,
        (Ecs, "ListContainerInstances") => container_instances::list,
        (Ecs, "DescribeContainerInstances") => container_instances::describe,
        (Ecs, "UpdateContainerInstancesState") => container_instances::update_state,
        (Ecs, "DeregisterContainerInstance") => container_instances::deregister,
        (Ecs, "ListTasks") => tasks::list,
        (Ecs, "DescribeTasks") => tasks::describe,
        (Ecs, "StopTask") => tasks::stop,
        (Ecs, "GetTaskProtection") => tasks::get_protection,
        (Ecs, "DescribeTaskDefinition") => task_definitions::describe,
        (Ecs, "ListServices") => services::list,
        (Ecs, "DescribeServices") => services::describe,
        (Ecs, "UpdateService") => services::update,
        (AutoScaling, "DescribeAutoScalingGroups") => groups::describe,
        (AutoScaling, "DescribeWarmPool") => warm_pools::describe,
        (AutoScaling, "PutWarmPool") => warm_pools::put,
        (AutoScaling, "DeleteWarmPool") => warm_pools::delete,
        (AutoScaling, "CreateOrUpdateTags") => tags::tag_groups,
        (AutoScaling, "DeleteTags") => tags::untag_groups,
        (AutoScaling, "SuspendProcesses") => groups::suspend,
        (AutoScaling, "ResumeProcesses") => groups::resume,
        (AutoScaling, "UpdateAutoScalingGroup") => groups::update,
        (AutoScaling, "DescribeScalingActivities") => groups::describe_activities,
        (AutoScaling, "SetInstanceProtection") => group_instances::set_protection,
        (AutoScaling, "TerminateInstanceInAutoScalingGroup") => group_instances::terminate,
        (AutoScaling, "CompleteLifecycleAction") => group_instances::complete_lifecycle_action,
        (Batch, "DescribeComputeEnvironments") => batch::describe_compute_environments,
        (Protocol::CloudFormation, _) => return crate::cloudformation::reads::handler(operation),
        _ => return super::deletions::handler(protocol, operation),
    })
}

pub(super) fn is_write(protocol: Protocol, operation: &str) -> bool {
    matches!(protocol, Ecs | AutoScaling)
        && !["Describe", "List", "Get"].iter().any(|verb| operation.starts_with(verb))
}

/// ECS guide, "Request throttling".
pub(super) fn bucket(protocol: Protocol, operation: &str) -> Option<Bucket> {
    Some(match (protocol, operation) {
        (AutoScaling, _) => Bucket::AutoScaling,
        (Protocol::CloudFormation, _) => StackRead,
        (Ecs, "PutClusterCapacityProviders") => ClusterModify,
        (Ecs, "DescribeClusters" | "ListClusters") => ClusterRead,
        (Ecs, "UpdateCapacityProvider") => ProviderModify,
        (Ecs, "DescribeCapacityProviders") => ProviderRead,
        (Ecs, "TagResource" | "UntagResource") => Tagging,
        (Ecs, "UpdateService") => ServiceModify,
        (Ecs, "ListServices" | "DescribeServices") => ServiceRead,
        (Ecs, "DescribeTaskDefinition") => TaskDefinitionRead,
        (Ecs, "GetTaskProtection") => TaskProtection,
        (Ecs, _) if is_write(protocol, operation) => ClusterResourceModify,
        (Ecs, _) => ClusterResourceRead,
        _ => return None,
    })
}
