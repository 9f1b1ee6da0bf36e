//! The resources, as plain data. Times count from the simulator's start.

mod workloads;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use workloads::*;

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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum PoolState {
    #[default]
    Stopped,
    Running,
    Hibernated,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct WarmPool {
    pub min_size: u32,
    pub max_prepared: Option<u32>,
    pub state: PoolState,
    /// Only shown: scale-in terminates all the same.
    pub reuse_on_scale_in: bool,
    pub deleting: bool,
}

/// Why a group can't have more than some instances, such as a quota.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaunchRefusal {
    pub beyond: u32,
    pub reason: String,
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
    /// The room on an instance. A task takes one slot unless its definition says more, and a daemon none.
    pub slots: u32,
    /// The room on each of several instance types, which launches go through in turn. It overrides `slots`.
    pub mixed_slots: Vec<u32>,
    pub launch_template_version: String,
    pub refusal: Option<LaunchRefusal>,
    /// The ECS attributes of new instances.
    pub attributes: Tags,
    /// It has a target group, and ELB health checks.
    pub load_balanced: bool,
    /// Its lifecycle policy retains an instance whose termination hook is abandoned.
    pub retains_abandoned: bool,
    /// `prevent-all-deletion`, which protects the group and not its instances (ASG guide).
    pub deletion_protection: bool,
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
    #[serde(rename = "Terminating:Retained")]
    TerminatingRetained,
    Terminating,
    Terminated,
    #[serde(rename = "Warmed:Stopped")]
    Warmed,
    #[serde(rename = "Warmed:Terminating")]
    WarmedTerminating,
    #[serde(rename = "Warmed:Terminating:Wait")]
    WarmedTerminatingWait,
    #[serde(rename = "Warmed:Terminating:Retained")]
    WarmedTerminatingRetained,
}

impl Lifecycle {
    /// Whether the machine can run tasks.
    pub fn is_running(self) -> bool {
        matches!(
            self,
            Self::Pending
                | Self::InService
                | Self::Standby
                | Self::TerminatingWait
                | Self::TerminatingRetained
        )
    }

    pub fn is_warm(self) -> bool {
        matches!(
            self,
            Self::Warmed
                | Self::WarmedTerminating
                | Self::WarmedTerminatingWait
                | Self::WarmedTerminatingRetained
        )
    }

    pub fn is_retained(self) -> bool {
        matches!(self, Self::TerminatingRetained | Self::WarmedTerminatingRetained)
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
    pub attributes: Tags,
    /// It has failed its load balancer's health check.
    pub unhealthy: bool,
    /// Where it is, or was, registered.
    pub cluster: Option<String>,
    /// Its status in ECS: `Inactive` before it registers and after it deregisters.
    pub status: Status,
    pub agent_connected: bool,
    pub unlabelled: bool,
    pub launch_template_version: String,
    pub launched_at: Duration,
    pub registered_at: Option<Duration>,
    pub terminated_at: Option<Duration>,
}

impl Instance {
    pub fn is_registered(&self) -> bool {
        self.status != Status::Inactive
    }

    /// An ECS Anywhere host, whose id is one of Systems Manager.
    pub fn is_external(&self) -> bool {
        self.id.starts_with("mi-")
    }

    /// Instances with the same room have the same type.
    pub fn instance_type(&self) -> String {
        format!("m5.{}xlarge", self.slots)
    }

    /// The last part of the container instance's ARN.
    pub fn container_instance_id(&self) -> String {
        format!("{:0>32}", self.id.trim_start_matches(['m', 'i', '-']))
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct ComputeEnvironment {
    pub cluster: String,
    pub managed: bool,
    /// Why it is `INVALID`, if it is.
    pub invalid: Option<String>,
}
