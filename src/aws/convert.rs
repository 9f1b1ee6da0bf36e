//! From the SDK's types to the model's, and back.

use std::time::{SystemTime, UNIX_EPOCH};

use aws_sdk_autoscaling::types as scaling;
use aws_sdk_ecs::types as ecs;

use super::convert_services::capacity;
use crate::model::resources::{
    Attachments, Cluster, FailedAttachment, Group, Host, HostStatus, LaunchTemplate, Lifecycle, Member,
    Provider, ProviderStatus, ProviderUpdate, Task, WarmPool,
};
use crate::model::settings::{DISABLED, ENABLED, Field, Settings};
use crate::model::strategy::{Item, Strategy, is_fargate};
use crate::stored::drain_record::{PoolSettings, Sizes};
use crate::stored::id::name_in;
use crate::stored::tags::Tagged;

pub fn text(value: Option<&str>) -> String {
    value.unwrap_or_default().to_owned()
}

pub fn time(value: Option<&aws_smithy_types::DateTime>) -> SystemTime {
    value.and_then(|time| (*time).try_into().ok()).unwrap_or(UNIX_EPOCH)
}

pub fn unsigned(number: i32) -> u32 {
    number.try_into().unwrap_or(0)
}

pub fn signed(number: u32) -> i32 {
    number.try_into().unwrap_or(i32::MAX)
}

pub fn tagged(name: Option<&str>, arn: Option<&str>, tags: &[ecs::Tag]) -> Tagged {
    Tagged {
        name: text(name),
        arn: text(arn),
        tags: tags.iter().map(|tag| (text(tag.key()), text(tag.value()))).collect(),
    }
}

pub fn strategy(items: &[ecs::CapacityProviderStrategyItem]) -> Strategy {
    let item = |item: &ecs::CapacityProviderStrategyItem| Item {
        provider: name_in(item.capacity_provider()).to_owned(),
        weight: unsigned(item.weight()),
        base: unsigned(item.base()),
    };
    Strategy(items.iter().map(item).collect())
}

pub fn strategy_items(strategy: &Strategy) -> Vec<ecs::CapacityProviderStrategyItem> {
    let item = |Item { provider, weight, base }: &Item| {
        let item = ecs::CapacityProviderStrategyItem::builder().capacity_provider(provider);
        item.weight(signed(*weight)).base(signed(*base)).build().expect("the provider is set")
    };
    strategy.0.iter().map(item).collect()
}

/// `None` for a cluster that has been deleted.
pub fn cluster(cluster: &ecs::Cluster) -> Option<Cluster> {
    let attachments = match cluster.attachments_status().unwrap_or_default() {
        "UPDATE_IN_PROGRESS" | "UPDATING" => Attachments::Updating,
        "UPDATE_FAILED" => Attachments::Failed(failed_attachments(cluster.attachments())),
        _ => Attachments::Settled,
    };
    (cluster.status() != Some("INACTIVE")).then(|| Cluster {
        tagged: tagged(cluster.cluster_name(), cluster.cluster_arn(), cluster.tags()),
        status: text(cluster.status()),
        providers: cluster.capacity_providers().iter().map(|name| name_in(name).to_owned()).collect(),
        default_strategy: strategy(cluster.default_capacity_provider_strategy()),
        attachments,
        registered_instances: unsigned(cluster.registered_container_instances_count()),
        task_count: unsigned(cluster.running_tasks_count()) + unsigned(cluster.pending_tasks_count()),
    })
}

fn failed_attachments(attachments: &[ecs::Attachment]) -> Vec<FailedAttachment> {
    let describe = |attachment: &ecs::Attachment| {
        let details = attachment.details().iter().map(|pair| (text(pair.name()), text(pair.value())));
        let facts: Vec<_> = details.clone().map(|(name, value)| format!("{name}={value}")).collect();
        FailedAttachment {
            provider: details
                .clone()
                .find(|(name, _)| name == "capacityProviderName")
                .map(|(_, value)| value),
            detail: format!(
                "{} is {} ({})",
                text(attachment.r#type()),
                text(attachment.status()),
                facts.join(", ")
            ),
        }
    };
    let failed: Vec<_> = attachments
        .iter()
        .filter(|it| it.status().is_some_and(|status| status.contains("FAILED")))
        .map(describe)
        .collect();
    let unexplained =
        || vec![FailedAttachment { provider: None, detail: "attachmentsStatus is UPDATE_FAILED".to_owned() }];
    if failed.is_empty() { unexplained() } else { failed }
}

pub fn provider(provider: &ecs::CapacityProvider) -> Provider {
    let scaling = provider.auto_scaling_group_provider();
    // The field holds an ARN or a bare name. A name may have a slash in it, but no colon.
    let group_name =
        |group: &str| group.split_once(":autoScalingGroupName/").map_or(group, |(_, name)| name).to_owned();
    Provider {
        tagged: tagged(provider.name(), provider.capacity_provider_arn(), provider.tags()),
        status: match provider.status().map(|status| status.as_str()) {
            Some("PROVISIONING") => ProviderStatus::Provisioning,
            Some("INACTIVE" | "DEPROVISIONING") => ProviderStatus::Inactive,
            _ => ProviderStatus::Active,
        },
        group: scaling.map(|scaling| group_name(scaling.auto_scaling_group_arn())),
        settings: scaling.map(settings).unwrap_or_default(),
        update: match provider.update_status().map(|status| status.as_str()) {
            Some("UPDATE_IN_PROGRESS") => ProviderUpdate::InProgress,
            Some("UPDATE_FAILED") => ProviderUpdate::Failed(text(provider.update_status_reason())),
            _ => ProviderUpdate::Idle,
        },
    }
}

/// Every field, with ECS's default where it reports none.
fn settings(provider: &ecs::AutoScalingGroupProvider) -> Settings {
    let scaling = provider.managed_scaling();
    let number = |read: fn(&ecs::ManagedScaling) -> Option<i32>, default| {
        scaling.and_then(read).map_or(default, unsigned)
    };
    let switch = |status: Option<&str>| if status == Some("ENABLED") { ENABLED } else { DISABLED };
    Settings::from([
        (Field::Status, switch(scaling.and_then(|scaling| scaling.status()).map(|status| status.as_str()))),
        (Field::TargetCapacity, number(ecs::ManagedScaling::target_capacity, 100)),
        (Field::MinimumScalingStepSize, number(ecs::ManagedScaling::minimum_scaling_step_size, 1)),
        (Field::MaximumScalingStepSize, number(ecs::ManagedScaling::maximum_scaling_step_size, 10_000)),
        (Field::InstanceWarmupPeriod, number(ecs::ManagedScaling::instance_warmup_period, 300)),
        (
            Field::ManagedTerminationProtection,
            switch(provider.managed_termination_protection().map(|it| it.as_str())),
        ),
        (Field::ManagedDraining, switch(provider.managed_draining().map(|it| it.as_str()))),
    ])
}

pub fn provider_update(settings: &Settings) -> ecs::AutoScalingGroupProviderUpdate {
    let switch = |field| if settings[&field] == ENABLED { "ENABLED" } else { "DISABLED" };
    let number = |field| signed(settings[&field]);
    let scaling = ecs::ManagedScaling::builder()
        .status(switch(Field::Status).into())
        .target_capacity(number(Field::TargetCapacity))
        .minimum_scaling_step_size(number(Field::MinimumScalingStepSize))
        .maximum_scaling_step_size(number(Field::MaximumScalingStepSize))
        .instance_warmup_period(number(Field::InstanceWarmupPeriod));
    ecs::AutoScalingGroupProviderUpdate::builder()
        .managed_scaling(scaling.build())
        .managed_termination_protection(switch(Field::ManagedTerminationProtection).into())
        .managed_draining(switch(Field::ManagedDraining).into())
        .build()
}

/// `None` for a group that is being deleted, which takes no more changes.
pub fn group(group: &scaling::AutoScalingGroup) -> Option<Group> {
    let size = |size: Option<i32>| size.map_or(0, unsigned);
    let tags = group.tags().iter().map(|tag| (text(tag.key()), text(tag.value()))).collect();
    let is_being_deleted = group.status().is_some_and(|status| status.to_ascii_lowercase().contains("delet"));
    (!is_being_deleted).then(|| Group {
        tagged: Tagged {
            name: text(group.auto_scaling_group_name()),
            arn: text(group.auto_scaling_group_arn()),
            tags,
        },
        sizes: Sizes {
            min: size(group.min_size()),
            desired: size(group.desired_capacity()),
            max: size(group.max_size()),
        },
        suspended: group.suspended_processes().iter().map(|process| text(process.process_name())).collect(),
        members: group.instances().iter().filter_map(member).collect(),
        warm_pool: match group.warm_pool_configuration() {
            None => WarmPool::None,
            Some(pool) if pool.status().is_some() => WarmPool::Deleting,
            Some(pool) => WarmPool::Active(PoolSettings {
                min: size(pool.min_size()),
                max_prepared: pool.max_group_prepared_capacity().and_then(|max| max.try_into().ok()),
                state: pool.pool_state().map_or("Stopped", |state| state.as_str()).to_owned(),
                reuses_instances: pool.instance_reuse_policy().and_then(|it| it.reuse_on_scale_in())
                    == Some(true),
            }),
        },
        is_undeletable: group.deletion_protection() == Some(&scaling::DeletionProtection::PreventAllDeletion),
        has_load_balancer: !(group.target_group_arns().is_empty()
            && group.load_balancer_names().is_empty()
            && group.traffic_sources().is_empty()),
        launch_template: group.launch_template().or_else(|| common_template(group)).map(launch_template),
    })
}

/// The template of a mixed instances policy, unless some instance type has its own.
fn common_template(group: &scaling::AutoScalingGroup) -> Option<&scaling::LaunchTemplateSpecification> {
    let policy = group.mixed_instances_policy()?.launch_template()?;
    let is_common = policy.overrides().iter().all(|it| it.launch_template_specification().is_none());
    policy.launch_template_specification().filter(|_| is_common)
}

fn launch_template(template: &scaling::LaunchTemplateSpecification) -> LaunchTemplate {
    LaunchTemplate { id: text(template.launch_template_id()), version: text(template.version()) }
}

/// Auto Scaling's reason, if the latest launch that has ended failed. Activities come newest first.
pub fn launch_failure(activities: &[scaling::Activity]) -> Option<String> {
    use scaling::ScalingActivityStatusCode::{Cancelled, Failed, Successful};
    // Only its description says what an activity does.
    let mut launches = activities.iter().filter(|it| text(it.description()).starts_with("Launching"));
    let latest = launches.find(|it| matches!(it.status_code(), Some(Successful | Failed | Cancelled)))?;
    (latest.status_code() != Some(&Successful))
        .then(|| text(latest.status_message().or(latest.description())))
}

/// `None` for an instance that has left.
pub fn member(instance: &scaling::Instance) -> Option<Member> {
    let state = match instance.lifecycle_state().map(|state| state.as_str()).unwrap_or_default() {
        "Terminated" | "Detached" | "Warmed:Terminated" => return None,
        "InService" => Lifecycle::InService,
        "Standby" => Lifecycle::Standby,
        retained if retained.ends_with(":Retained") => Lifecycle::Retained,
        "Terminating:Wait" => Lifecycle::HeldByHook,
        "Warmed:Terminating:Wait" => Lifecycle::WarmHeldByHook,
        "Terminating" | "Terminating:Proceed" => Lifecycle::Terminating,
        warm if warm.starts_with("Warmed:") => Lifecycle::Warm,
        _ => Lifecycle::Pending,
    };
    Some(Member {
        id: text(instance.instance_id()),
        state,
        is_protected: instance.protected_from_scale_in().unwrap_or(false),
        weight: instance.weighted_capacity().and_then(|weight| weight.parse().ok()).unwrap_or(1),
        instance_type: text(instance.instance_type()),
        launch_template: instance.launch_template().map(launch_template),
    })
}

/// `None` for one that has deregistered.
pub fn host(instance: &ecs::ContainerInstance) -> Option<Host> {
    let status = match instance.status().unwrap_or_default() {
        "INACTIVE" => return None,
        "ACTIVE" => HostStatus::Active,
        "DRAINING" => HostStatus::Draining,
        "REGISTRATION_FAILED" => HostStatus::RegistrationFailed,
        "DEREGISTERING" => HostStatus::Deregistering,
        _ => HostStatus::Registering,
    };
    Some(Host {
        arn: text(instance.container_instance_arn()),
        instance_id: text(instance.ec2_instance_id()),
        provider: instance.capacity_provider_name().map(str::to_owned),
        status,
        is_connected: instance.agent_connected(),
        task_count: unsigned(instance.running_tasks_count()) + unsigned(instance.pending_tasks_count()),
        free: capacity(instance.remaining_resources()),
        size: capacity(instance.registered_resources()),
        registered_at: time(instance.registered_at()),
    })
}

pub fn task_id(task: &ecs::Task) -> String {
    name_in(task.task_arn().unwrap_or_default()).to_owned()
}

/// `None` for a task that has stopped.
pub fn task(task: &ecs::Task) -> Option<Task> {
    // Anyone can choose a task's group, so the scheduler must have started it too.
    let is_scheduled = task.started_by().is_some_and(|starter| starter.starts_with("ecs-svc/"));
    (!matches!(task.last_status(), Some("STOPPED" | "DELETED"))).then(|| Task {
        arn: text(task.task_arn()),
        host_arn: text(task.container_instance_arn()),
        waits_for: task
            .capacity_provider_name()
            .filter(|name| task.container_instance_arn().is_none() && !is_fargate(name))
            .map(str::to_owned),
        group: text(task.group()),
        service: task
            .group()
            .and_then(|group| group.strip_prefix("service:"))
            .filter(|_| is_scheduled)
            .map(str::to_owned),
        is_stopping: task.desired_status() == Some("STOPPED"),
    })
}
