//! The resources, as plain data. Times count from the simulator's start.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub type Tags = BTreeMap<String, String>;
pub type TaskId = u64;

/// The termination hook that managed draining adds to a group (ECS guide).
pub const DRAINING_HOOK: &str = "ecs-managed-draining-termination-hook";

/// The status of a cluster, provider, service or container instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Status {
    Provisioning,
    Active,
    Draining,
    Inactive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum UpdateStatus {
    UpdateInProgress,
    UpdateComplete,
    UpdateFailed,
    DeleteComplete,
    DeleteFailed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StrategyItem {
    #[serde(rename = "capacityProvider", alias = "provider")]
    pub provider: String,
    #[serde(default)]
    pub weight: i64,
    #[serde(default)]
    pub base: i64,
}

/// A strategy from `(provider, weight, base)`.
pub fn strategy(items: &[(&str, i64, i64)]) -> Vec<StrategyItem> {
    items.iter().map(|&(name, weight, base)| StrategyItem { provider: name.into(), weight, base }).collect()
}

#[derive(Clone, Debug, Serialize)]
pub struct Cluster {
    pub name: String,
    pub status: Status,
    /// Managed Instances providers included (tf#46346).
    pub providers: Vec<String>,
    pub default_strategy: Vec<StrategyItem>,
    pub attachments_status: Option<UpdateStatus>,
    /// ECS's detail for each provider whose attachment failed.
    pub failed_attachments: BTreeMap<String, String>,
    /// When the latest change to the attachments settles, or settled.
    pub settles_at: Duration,
    pub tags: Tags,
}

impl Cluster {
    pub fn has(&self, provider: &str) -> bool {
        self.providers.iter().any(|name| name == provider)
    }

    pub fn is_busy(&self) -> bool {
        self.attachments_status == Some(UpdateStatus::UpdateInProgress)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub enum ProviderKind {
    Fargate,
    AutoScaling { group: String },
    ManagedInstances { cluster: String },
}

/// What `UpdateCapacityProvider` can change. The defaults are ECS's (ECS API model).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderSettings {
    pub managed_scaling: bool,
    pub target_capacity: i64,
    pub minimum_step: i64,
    pub maximum_step: i64,
    pub warmup_seconds: i64,
    pub termination_protection: bool,
    pub managed_draining: bool,
}

impl Default for ProviderSettings {
    fn default() -> Self {
        Self {
            managed_scaling: false,
            target_capacity: 100,
            minimum_step: 1,
            maximum_step: 10_000,
            warmup_seconds: 300,
            termination_protection: false,
            managed_draining: true,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Provider {
    pub name: String,
    pub kind: ProviderKind,
    pub status: Status,
    pub settings: ProviderSettings,
    pub update_status: Option<UpdateStatus>,
    pub update_reason: Option<String>,
    pub tags: Tags,
    /// Attaching this provider fails with this detail.
    pub attachment_failure: Option<String>,
    /// This many of the next updates are accepted and then fail.
    pub failing_updates: u32,
    /// Service tasks placed through this provider never start.
    pub breaks_tasks: bool,
    pub(crate) pending_settings: Option<ProviderSettings>,
}

impl Provider {
    pub fn group(&self) -> Option<&str> {
        match &self.kind {
            ProviderKind::AutoScaling { group } => Some(group),
            _ => None,
        }
    }

    pub fn is_managed_instances(&self) -> bool {
        matches!(self.kind, ProviderKind::ManagedInstances { .. })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WarmPool {
    pub min_size: u32,
    pub max_prepared: Option<u32>,
    #[serde(default)]
    pub deleting: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Group {
    pub name: String,
    pub min: u32,
    pub desired: u32,
    pub max: u32,
    /// Where new instances register. With `None` they never do.
    pub cluster: Option<String>,
    pub provider: Option<String>,
    /// How many tasks fit on an instance, daemons aside.
    pub slots: u32,
    pub protects_new_instances: bool,
    /// Instances register without a `capacityProviderName`.
    pub unlabelled: bool,
    pub suspended: BTreeSet<String>,
    /// Termination hooks, with their timeouts.
    pub hooks: BTreeMap<String, Duration>,
    pub warm_pool: Option<WarmPool>,
    pub deleting: bool,
    pub tags: Tags,
    /// The keys of the tags that propagate to instances.
    pub propagated_tags: BTreeSet<String>,
}

impl Group {
    /// Minimum, desired and maximum.
    pub fn sizes(&self) -> (u32, u32, u32) {
        (self.min, self.desired, self.max)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Lifecycle {
    Pending,
    InService,
    Standby,
    #[serde(rename = "Terminating:Wait")]
    TerminatingWait,
    Terminating,
    Terminated,
    #[serde(rename = "Warmed:Stopped")]
    Warmed,
    #[serde(rename = "Warmed:Terminating")]
    WarmedTerminating,
}

impl Lifecycle {
    /// Whether the machine can run tasks.
    pub fn is_running(self) -> bool {
        matches!(self, Self::Pending | Self::InService | Self::Standby | Self::TerminatingWait)
    }

    pub fn is_warm(self) -> bool {
        matches!(self, Self::Warmed | Self::WarmedTerminating)
    }
}

/// An EC2 instance, together with its container instance if it has registered.
#[derive(Clone, Debug, Serialize)]
pub struct Instance {
    pub id: String,
    pub group: Option<String>,
    /// The Managed Instances provider that launched it.
    pub managed_by: Option<String>,
    pub lifecycle: Lifecycle,
    pub protected: bool,
    pub waiting_hooks: BTreeSet<String>,
    pub slots: u32,
    /// Where it is, or was, registered.
    pub cluster: Option<String>,
    /// Its status in ECS: `Inactive` before it registers and after it deregisters.
    pub status: Status,
    pub agent_connected: bool,
    pub unlabelled: bool,
    pub launched_at: Duration,
}

impl Instance {
    pub fn is_registered(&self) -> bool {
        self.status != Status::Inactive
    }

    /// The last part of the container instance's ARN.
    pub fn container_instance_id(&self) -> String {
        format!("{:0>32}", &self.id[2..])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum TaskStatus {
    Pending,
    Running,
    Deactivating,
    Stopped,
}

#[derive(Clone, Debug, Serialize)]
pub struct Task {
    pub id: TaskId,
    pub cluster: String,
    /// `None` on Fargate.
    pub instance: Option<String>,
    pub provider: Option<String>,
    /// `service:<name>` or `family:<name>`.
    pub group: String,
    pub started_by: Option<String>,
    pub daemon: bool,
    pub last_status: TaskStatus,
    /// Whether the desired status is `RUNNING`.
    pub wanted: bool,
    /// It was stopped by `StopTask`, or lost its host.
    pub killed: bool,
    pub stopped_at: Option<Duration>,
    pub stop_time: Duration,
    /// The key of its service.
    pub(crate) service: Option<String>,
    /// The scheduler wants to replace it: its host drains, or its deployment is old.
    pub(crate) outgoing: bool,
}

impl Task {
    /// The last part of the task's ARN.
    pub fn arn_id(&self) -> String {
        format!("{:032x}", self.id)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Controller {
    #[default]
    Ecs,
    CodeDeploy,
    External,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum LaunchType {
    Ec2,
    Fargate,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum CircuitBreaker {
    #[default]
    Off,
    Stop,
    RollBack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Rollout {
    InProgress,
    Completed,
    Failed,
}

#[derive(Clone, Debug, Serialize)]
pub struct Deployment {
    pub id: String,
    /// Empty when the deployment has a launch type.
    pub strategy: Vec<StrategyItem>,
    pub launch_type: Option<LaunchType>,
    pub rollout: Rollout,
    pub reason: String,
    pub failed_tasks: u32,
    pub created_at: Duration,
}

#[derive(Clone, Debug, Serialize)]
pub struct Service {
    pub cluster: String,
    pub name: String,
    pub status: Status,
    pub desired: u32,
    pub running: u32,
    /// The lowest running count since the service first had all of its tasks, until its deletion.
    pub lowest_running: Option<u32>,
    pub daemon: bool,
    pub controller: Controller,
    pub circuit_breaker: CircuitBreaker,
    pub minimum_percent: u32,
    pub maximum_percent: u32,
    /// The primary deployment comes first.
    pub deployments: Vec<Deployment>,
    /// How many deployments started after the one that created the service, rollbacks included.
    pub redeployments: u32,
    /// Newest first.
    pub events: Vec<(Duration, String)>,
    pub tags: Tags,
    pub(crate) created_with: Option<LaunchType>,
    pub(crate) task_stop: Option<Duration>,
}

impl Service {
    pub fn strategy(&self) -> &[StrategyItem] {
        &self.deployments[0].strategy
    }

    pub fn launch_type(&self) -> Option<LaunchType> {
        self.deployments[0].launch_type
    }

    pub fn rollout(&self) -> Rollout {
        self.deployments[0].rollout
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct ComputeEnvironment {
    pub cluster: String,
    pub managed: bool,
}
