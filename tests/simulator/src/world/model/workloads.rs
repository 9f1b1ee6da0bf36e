//! Tasks, their definitions and services, as plain data.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Status, StrategyItem, Tags, TaskId};

/// The CPU units of one slot.
pub const SLOT_CPU: u32 = 256;
/// The MiB of one slot.
pub const SLOT_MEMORY: u32 = 512;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Network {
    /// Bridge mode, with a host port that ECS picks.
    #[default]
    Dynamic,
    /// Bridge mode, with this host port.
    StaticPort(u16),
    Host(u16),
    /// The mapping shows a host port, but the port is on the task's own interface.
    Awsvpc(u16),
}

impl Network {
    pub fn host_port(self) -> Option<u16> {
        match self {
            Self::StaticPort(port) | Self::Host(port) => Some(port),
            Self::Dynamic | Self::Awsvpc(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TaskDefinition {
    pub slots: u32,
    /// The size is given on two containers, and not on the task.
    pub sized_by_containers: bool,
    pub network: Network,
    /// Expressions of the cluster query language.
    pub member_of: Vec<String>,
}

impl Default for TaskDefinition {
    fn default() -> Self {
        Self { slots: 1, sized_by_containers: false, network: Network::Dynamic, member_of: Vec::new() }
    }
}

/// A service's own placement constraints.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Constraints {
    pub member_of: Vec<String>,
    pub distinct_instance: bool,
}

/// A deployment strategy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shift {
    #[default]
    Rolling,
    BlueGreen,
    Linear {
        step_percent: u32,
        step_minutes: u32,
    },
    Canary {
        percent: u32,
        minutes: u32,
    },
}

/// What keeps a deployment's old tasks running once the new ones are up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pacing {
    pub shift: Shift,
    pub bake_minutes: u32,
    /// A `PAUSE` hook that nobody continues, so that it rolls the deployment back after 24 hours.
    pub pause_hook: bool,
}

impl Pacing {
    /// No step bakes after the one that reaches 100% (ECS API model).
    pub(crate) fn hold(self) -> Duration {
        let minutes = match self.shift {
            _ if self.pause_hook => 24 * 60,
            Shift::Rolling => 0,
            Shift::BlueGreen => self.bake_minutes,
            Shift::Linear { step_percent, step_minutes } => {
                (100u32.div_ceil(step_percent) - 1) * step_minutes + self.bake_minutes
            }
            Shift::Canary { minutes, .. } => minutes + self.bake_minutes,
        };
        Duration::from_secs(u64::from(minutes) * 60)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum TaskStatus {
    /// It waits for managed scaling to bring a host.
    Provisioning,
    Pending,
    Running,
    Deactivating,
    Stopped,
}

#[derive(Clone, Debug, Serialize)]
pub struct Task {
    pub id: TaskId,
    pub cluster: String,
    /// `None` on Fargate, and while it is `Provisioning`.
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
    /// When it went from `Pending` to `Running`.
    pub started_at: Option<Duration>,
    pub stopped_at: Option<Duration>,
    pub stop_time: Duration,
    /// `<family>:<revision>`.
    pub definition: String,
    pub slots: u32,
    pub host_port: Option<u16>,
    /// When its scale-in protection expires.
    pub protected_until: Option<Duration>,
    /// How long it runs once it has a host.
    pub(crate) runs_for: Option<Duration>,
    /// The key of its service.
    pub(crate) service: Option<String>,
    /// The scheduler wants to replace it: its host drains, or its deployment is old.
    pub(crate) outgoing: bool,
}

impl Task {
    pub fn is_starting(&self) -> bool {
        matches!(self.last_status, TaskStatus::Provisioning | TaskStatus::Pending)
    }

    pub fn is_protected_at(&self, time: Duration) -> bool {
        self.protected_until.is_some_and(|until| time < until)
    }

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

/// A deployment, or the task set of a service that has another controller.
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
    pub running: u32,
    pub pending: u32,
    /// When the old tasks may stop. `None` until the new ones are up.
    pub(crate) held_until: Option<Duration>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Service {
    pub cluster: String,
    pub name: String,
    pub status: Status,
    pub desired: u32,
    pub running: u32,
    /// Tasks that are `Pending` or `Provisioning`.
    pub pending: u32,
    /// The lowest running count since the service first had all of its tasks, until its deletion.
    pub lowest_running: Option<u32>,
    pub daemon: bool,
    pub controller: Controller,
    pub circuit_breaker: CircuitBreaker,
    pub minimum_percent: u32,
    pub maximum_percent: u32,
    /// The primary deployment comes first.
    pub deployments: Vec<Deployment>,
    /// Task sets beside the primary one. They are scaled to 0.
    pub other_task_sets: Vec<Deployment>,
    /// `<family>:<revision>`.
    pub definition: String,
    pub constraints: Constraints,
    pub pacing: Pacing,
    /// Its ARN is of the old kind, without the cluster.
    pub short_arn: bool,
    /// How many deployments started after the one that created the service, rollbacks included.
    pub redeployments: u32,
    /// Newest first.
    pub events: Vec<(Duration, String)>,
    pub tags: Tags,
    pub(crate) task: TaskDefinition,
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
