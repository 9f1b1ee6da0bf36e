//! AWS resources, cut down to what the planner needs.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use crate::model::placement::Capacity;
use crate::model::settings::{ENABLED, Field, Settings};
use crate::model::strategy::Strategy;
use crate::stored::drain_record::{PoolSettings, Sizes};
use crate::stored::id::name_in;
use crate::stored::tags::Tagged;

/// A Batch compute environment.
#[derive(Debug, Clone)]
pub struct Environment {
    pub is_managed: bool,
    /// `None` until Batch has made the cluster.
    pub cluster: Option<String>,
    /// Batch's reason, if the environment is INVALID.
    pub why_invalid: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Cluster {
    pub tagged: Tagged,
    pub status: String,
    pub providers: Vec<String>,
    pub default_strategy: Strategy,
    pub attachments: Attachments,
    pub registered_instances: u32,
    /// Running or pending, on Fargate too.
    pub task_count: u32,
}

impl Cluster {
    pub fn name(&self) -> &str {
        &self.tagged.name
    }

    pub fn has(&self, provider: &str) -> bool {
        self.providers.iter().any(|name| name == provider)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Attachments {
    Settled,
    Updating,
    Failed(Vec<FailedAttachment>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FailedAttachment {
    pub provider: Option<String>,
    pub detail: String,
}

#[derive(Debug, Clone)]
pub struct Provider {
    pub tagged: Tagged,
    pub status: ProviderStatus,
    /// The Auto Scaling group's name. A Managed Instances provider has none.
    pub group: Option<String>,
    pub settings: Settings,
    pub update: ProviderUpdate,
}

impl Provider {
    pub fn has_managed_scaling(&self) -> bool {
        self.settings.get(&Field::Status) == Some(&ENABLED)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProviderStatus {
    Provisioning,
    Active,
    /// Deleted, or on its way.
    Inactive,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ProviderUpdate {
    Idle,
    InProgress,
    Failed(String),
}

/// An Auto Scaling group.
#[derive(Debug, Clone)]
pub struct Group {
    pub tagged: Tagged,
    pub sizes: Sizes,
    pub suspended: BTreeSet<String>,
    /// Those of the warm pool too.
    pub members: Vec<Member>,
    pub warm_pool: WarmPool,
    /// `DeletionProtection` is `prevent-all-deletion`.
    pub is_undeletable: bool,
    pub has_load_balancer: bool,
    /// What new instances are launched from. `None` unless that is one template for them all.
    pub launch_template: Option<LaunchTemplate>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LaunchTemplate {
    pub id: String,
    /// A number. A group's may also be `$Latest` or `$Default`.
    pub version: String,
}

impl Group {
    pub fn name(&self) -> &str {
        &self.tagged.name
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum WarmPool {
    None,
    Active(PoolSettings),
    Deleting,
}

/// An EC2 instance, as Auto Scaling sees it.
#[derive(Debug, Clone)]
pub struct Member {
    pub id: String,
    pub state: Lifecycle,
    pub is_protected: bool,
    /// How much of the group's desired capacity it fills.
    pub weight: u32,
    pub instance_type: String,
    pub launch_template: Option<LaunchTemplate>,
}

impl Member {
    /// Whether its termination has begun, even if a hook holds it.
    pub fn is_going(&self) -> bool {
        self.is_held_by_hook() || matches!(self.state, Lifecycle::Terminating | Lifecycle::Retained)
    }

    pub fn is_held_by_hook(&self) -> bool {
        matches!(self.state, Lifecycle::HeldByHook | Lifecycle::WarmHeldByHook)
    }

    pub fn is_warm(&self) -> bool {
        matches!(self.state, Lifecycle::Warm | Lifecycle::WarmHeldByHook)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lifecycle {
    /// Launching, or between two other states.
    Pending,
    InService,
    /// Scaling in passes it over.
    Standby,
    /// Its hook was abandoned, and the user's lifecycle policy keeps it so that its data can be saved.
    Retained,
    Warm,
    /// `Warmed:Terminating:Wait`.
    WarmHeldByHook,
    /// `Terminating:Wait`.
    HeldByHook,
    Terminating,
}

/// A container instance: an EC2 instance, as ECS sees it.
#[derive(Debug, Clone)]
pub struct Host {
    pub arn: String,
    pub instance_id: String,
    /// `None` if it registered before its group had a provider.
    pub provider: Option<String>,
    pub status: HostStatus,
    pub is_connected: bool,
    /// Tasks that are meant to run. Those still shutting down are not counted.
    pub task_count: u32,
    pub free: Capacity,
    /// What it would have free with no task.
    pub size: Capacity,
    pub registered_at: SystemTime,
}

impl Host {
    pub fn takes_tasks(&self) -> bool {
        self.status == HostStatus::Active && self.is_connected
    }

    /// An ECS Anywhere host, which has the id of a Systems Manager node.
    pub fn is_external(&self) -> bool {
        self.instance_id.starts_with("mi-")
    }
}

/// A host of some other cluster.
#[derive(Debug, Clone)]
pub struct Stray {
    pub cluster: String,
    pub task_count: u32,
}

/// Whether listing a cluster's tasks takes too many calls to do on every pass.
pub fn has_many_tasks(hosts: &[Host]) -> bool {
    hosts.iter().map(|host| host.task_count).sum::<u32>() > 500
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HostStatus {
    Registering,
    Active,
    Draining,
    RegistrationFailed,
    Deregistering,
}

/// A task that is not yet `STOPPED`.
#[derive(Debug, Clone)]
pub struct Task {
    pub arn: String,
    /// Empty on Fargate, and while the task waits for a host.
    pub host_arn: String,
    /// The Auto Scaling provider that the task waits for, while it has no host.
    pub waits_for: Option<String>,
    /// `service:<name>`, or by default `family:<name>`.
    pub group: String,
    /// `None` for a standalone task.
    pub service: Option<String>,
    /// Its desired status is `STOPPED`.
    pub is_stopping: bool,
}

impl Task {
    pub fn id(&self) -> &str {
        name_in(&self.arn)
    }
}

/// A running task of a deployment that is being replaced.
#[derive(Debug, Clone)]
pub struct OldTask {
    pub arn: String,
    /// It has scale-in protection, so the scheduler won't stop it.
    pub is_protected: bool,
}

#[derive(Debug, Clone)]
pub struct Service {
    pub tagged: Tagged,
    pub is_being_deleted: bool,
    pub scheduler: Scheduler,
    /// Over all of its deployments.
    pub counts: Counts,
    pub primary: Deployment,
    /// Earlier deployments that still have tasks to lose, or the task sets beside the primary one.
    pub others: Vec<Deployment>,
    /// The `memberOf` constraints of the service itself. Its task definition may have more.
    pub member_of: Vec<String>,
    pub wants_distinct_hosts: bool,
    /// The time that its configuration makes each deployment spend waiting.
    pub rollout_pauses: Duration,
    /// The newest first.
    pub events: Vec<String>,
    pub latest_event_at: SystemTime,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Counts {
    pub desired: u32,
    pub running: u32,
    pub pending: u32,
}

impl Service {
    pub fn name(&self) -> &str {
        &self.tagged.name
    }

    pub fn deployments(&self) -> impl Iterator<Item = &Deployment> {
        [&self.primary].into_iter().chain(&self.others)
    }

    /// Whether any of its deployments names the provider.
    pub fn uses(&self, provider: &str) -> bool {
        self.deployments().any(|deployment| deployment.strategy.names(provider))
    }

    /// Whether ECS keeps a number of its tasks running, and so replaces those on a draining host.
    pub fn is_replica(&self) -> bool {
        self.scheduler != Scheduler::Daemon && !self.is_being_deleted
    }

    /// The old form of ARN, without the cluster's name. ECS can't tag such a service.
    pub fn has_short_arn(&self) -> bool {
        self.tagged.arn.matches('/').count() == 1
    }
}

/// What places a service's tasks. Only `Rolling` lets us change the strategy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Scheduler {
    Rolling,
    #[strum(to_string = "a DAEMON service")]
    Daemon,
    #[strum(to_string = "a CODE_DEPLOY service")]
    CodeDeploy,
    #[strum(to_string = "an EXTERNAL service")]
    External,
    #[strum(to_string = "an Express service that ECS manages")]
    Express,
}

/// A deployment, or a task set.
#[derive(Debug, Clone)]
pub struct Deployment {
    pub id: String,
    /// Empty for a service on a launch type.
    pub strategy: Strategy,
    pub launch_type: Option<String>,
    pub task_definition: Option<String>,
    pub rollout: Rollout,
    pub counts: Counts,
    /// Its latest tasks failed to start.
    pub is_failing: bool,
}

impl Deployment {
    /// Whether its tasks may run on any EC2 host of the cluster, whatever that host's provider.
    pub fn has_launch_type_ec2(&self) -> bool {
        self.strategy.is_empty() && self.launch_type.as_deref().is_none_or(|kind| kind == "EC2")
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rollout {
    InProgress,
    Completed,
    Failed,
}
