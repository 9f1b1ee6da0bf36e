//! AWS resources, cut down to what the planner needs.

use std::collections::BTreeSet;

use super::drain_record::Sizes;
use super::settings::Settings;
use super::strategy::Strategy;
use super::tags::Tagged;

/// A Batch compute environment.
#[derive(Debug, Clone)]
pub struct Environment {
    pub is_managed: bool,
    /// `None` until Batch has made the cluster.
    pub cluster: Option<String>,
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
}

impl Group {
    pub fn name(&self) -> &str {
        &self.tagged.name
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WarmPool {
    None,
    Active,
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
}

impl Member {
    /// Whether its termination has begun, even if a hook holds it.
    pub fn is_going(&self) -> bool {
        matches!(self.state, Lifecycle::HeldByHook | Lifecycle::Terminating)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lifecycle {
    /// Launching, or between two other states.
    Pending,
    InService,
    /// Standby, or retained after a hook: scaling in passes it over.
    SetAside,
    Warm,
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
    pub id: String,
    pub host_arn: String,
    /// `service:<name>`, or by default `family:<name>`.
    pub group: String,
    /// `None` for a standalone task.
    pub service: Option<String>,
    /// Its desired status is `STOPPED`.
    pub is_stopping: bool,
}

#[derive(Debug, Clone)]
pub struct Service {
    pub tagged: Tagged,
    pub is_being_deleted: bool,
    pub scheduler: Scheduler,
    pub primary: Deployment,
    /// The strategies of earlier deployments that still have tasks to lose.
    pub outgoing: Vec<Strategy>,
    /// The newest first.
    pub events: Vec<String>,
}

impl Service {
    pub fn name(&self) -> &str {
        &self.tagged.name
    }

    /// Whether any of its deployments names the provider.
    pub fn uses(&self, provider: &str) -> bool {
        self.outgoing.iter().chain([&self.primary.strategy]).any(|strategy| strategy.names(provider))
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

#[derive(Debug, Clone)]
pub struct Deployment {
    /// Empty for a service on a launch type.
    pub strategy: Strategy,
    pub launch_type: Option<String>,
    pub rollout: Rollout,
    pub running: u32,
    pub desired: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rollout {
    InProgress,
    Completed,
    Failed,
}
