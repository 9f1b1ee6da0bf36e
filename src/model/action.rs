//! Every write that the planner can ask for.

use std::fmt;
use std::time::SystemTime;

use crate::model::settings::Settings;
use crate::model::strategy::Strategy;
use crate::stored::drain_record::{PoolSettings, Sizes};
use crate::stored::id::name_in;
use crate::stored::intent;
use crate::stored::tags::Tags;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    Tag {
        arn: String,
        tags: Tags,
    },
    Untag {
        arn: String,
        keys: Vec<String>,
    },
    /// Removes intents. Unlike other writes, nothing needs to see it before the next step.
    Withdraw {
        arn: String,
        keys: Vec<String>,
    },
    /// Never sent after `not_after`, when another writer may have taken over.
    Put {
        cluster: String,
        providers: Vec<String>,
        default_strategy: Strategy,
        not_after: SystemTime,
    },
    SetDraining {
        cluster: String,
        host_arns: Vec<String>,
        is_draining: bool,
    },
    Deregister {
        cluster: String,
        host_arn: String,
    },
    StopTask {
        cluster: String,
        task_arn: String,
    },
    /// An empty strategy returns the service to its launch type.
    Deploy {
        cluster: String,
        service: String,
        strategy: Strategy,
    },
    /// Has every field.
    Tune {
        provider: String,
        settings: Settings,
    },
    TagGroup {
        group: String,
        tags: Tags,
    },
    UntagGroup {
        group: String,
        keys: Vec<String>,
    },
    SetSuspended {
        group: String,
        processes: Vec<String>,
        is_suspended: bool,
    },
    Resize {
        group: String,
        sizes: Sizes,
    },
    /// Raises the minimum size, which pulls the desired capacity up. Setting that directly would shrink
    /// a group that has grown since it was read.
    Grow {
        group: String,
        desired: u32,
    },
    /// Puts the minimum size back after a `Grow`. The desired capacity stays.
    RestoreMinimum {
        group: String,
        min: u32,
    },
    SetProtected {
        group: String,
        instance_ids: Vec<String>,
        is_protected: bool,
    },
    Terminate {
        group: String,
        instance_ids: Vec<String>,
    },
    /// Completes ECS's own draining hook, and no other.
    ReleaseHook {
        group: String,
        instance_id: String,
    },
    DeleteWarmPool {
        group: String,
    },
    PutWarmPool {
        group: String,
        settings: PoolSettings,
    },
}

impl Action {
    pub fn ends_instances(&self) -> bool {
        match self {
            Self::Terminate { .. }
            | Self::DeleteWarmPool { .. }
            | Self::SetProtected { is_protected: false, .. } => true,
            Self::Resize { sizes, .. } => *sizes == Sizes::ZERO,
            _ => false,
        }
    }

    pub fn is_irreversible(&self) -> bool {
        self.ends_instances() || matches!(self, Self::Deregister { .. } | Self::StopTask { .. })
    }

    /// Whether it only changes a writer's place in the queue for the provider list.
    pub fn is_intent(&self) -> bool {
        match self {
            Self::Tag { tags, .. } => tags.keys().all(|key| key.starts_with(intent::KEY_PREFIX)),
            other => matches!(other, Self::Withdraw { .. }),
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tag { arn, .. } => write!(f, "tag {}", name_in(arn)),
            Self::Untag { arn, .. } | Self::Withdraw { arn, .. } => write!(f, "untag {}", name_in(arn)),
            Self::Put { cluster, providers, default_strategy, .. } => {
                let providers = if providers.is_empty() { "none".to_owned() } else { providers.join(", ") };
                write!(
                    f,
                    "update cluster {cluster}: providers {providers}; default strategy {default_strategy}"
                )
            }
            Self::SetDraining { host_arns, is_draining, .. } => {
                let status = if *is_draining { "DRAINING" } else { "ACTIVE" };
                write!(f, "set {} to {status}", count(host_arns.len(), "instance"))
            }
            Self::Deregister { host_arn, .. } => write!(f, "deregister {}", name_in(host_arn)),
            Self::StopTask { task_arn, .. } => write!(f, "stop task {}", name_in(task_arn)),
            Self::Deploy { service, strategy, .. } if strategy.is_empty() => {
                write!(f, "move service {service} to its launch type")
            }
            Self::Deploy { service, strategy, .. } => write!(f, "move service {service} to {strategy}"),
            Self::Tune { provider, .. } => write!(f, "change the settings of {provider}"),
            Self::TagGroup { group, .. } => write!(f, "tag group {group}"),
            Self::UntagGroup { group, .. } => write!(f, "untag group {group}"),
            Self::SetSuspended { group, processes, is_suspended } => {
                let verb = if *is_suspended { "suspend" } else { "resume" };
                write!(f, "{verb} {} in group {group}", processes.join(", "))
            }
            Self::Resize { group, sizes: Sizes { min, desired, max } } => {
                write!(f, "resize group {group} to {min}/{desired}/{max}")
            }
            Self::Grow { group, desired } => {
                write!(f, "ask group {group} for {}", count(*desired as usize, "instance"))
            }
            Self::RestoreMinimum { group, min } => {
                write!(f, "put the minimum of group {group} back to {min}")
            }
            Self::SetProtected { group, instance_ids, is_protected } => {
                let verb = if *is_protected { "protect" } else { "unprotect" };
                write!(f, "{verb} {} in group {group}", count(instance_ids.len(), "instance"))
            }
            Self::Terminate { group, instance_ids } => match &instance_ids[..] {
                [instance_id] => write!(f, "terminate {instance_id}"),
                several => write!(f, "terminate {} instances in group {group}", several.len()),
            },
            Self::ReleaseHook { instance_id, .. } => {
                write!(f, "release ECS's draining hook on {instance_id}")
            }
            Self::DeleteWarmPool { group } => write!(f, "delete the warm pool of group {group}"),
            Self::PutWarmPool { group, .. } => write!(f, "put back the warm pool of group {group}"),
        }
    }
}

/// "1 task", "2 tasks".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
