//! A change that a request would make, in a user's terms. Bookkeeping in tags is left out.

use std::fmt;

use serde::Serialize;

use crate::cli::output::serialize_strategy;
use crate::model::action::count;
use crate::model::settings::{ENABLED, Field};
use crate::model::strategy::Strategy;

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "action", rename_all = "kebab-case")]
pub enum Effect {
    Attach {
        provider: String,
        cluster: String,
    },
    Detach {
        provider: String,
        cluster: String,
    },
    SetDefault {
        #[serde(serialize_with = "serialize_strategy")]
        strategy: Strategy,
    },
    MoveService {
        service: String,
        #[serde(serialize_with = "serialize_strategy")]
        strategy: Strategy,
    },
    Tune {
        provider: String,
        field: String,
        from: String,
        to: String,
    },
    Drain {
        instances: usize,
    },
    Activate {
        instances: usize,
    },
    StopTasks {
        tasks: usize,
    },
    Resize {
        group: String,
        min: u32,
        desired: u32,
        max: u32,
    },
    Grow {
        group: String,
        desired: u32,
    },
    DeleteWarmPool {
        group: String,
    },
    Terminate {
        group: String,
        instances: usize,
    },
    Deregister {
        instances: usize,
    },
}

impl Effect {
    pub fn tune(provider: &str, field: Field, from: u32, to: u32) -> Self {
        let is_switch =
            matches!(field, Field::Status | Field::ManagedTerminationProtection | Field::ManagedDraining);
        let word = |value: u32| match is_switch {
            true => if value == ENABLED { "ENABLED" } else { "DISABLED" }.to_owned(),
            false => value.to_string(),
        };
        Self::Tune { provider: provider.to_owned(), field: field.to_string(), from: word(from), to: word(to) }
    }

    /// Adds `later` to this change, if it is more of the same.
    pub fn absorb(&mut self, later: &Self) -> bool {
        match (self, later) {
            (Self::Drain { instances: total }, Self::Drain { instances: more })
            | (Self::Deregister { instances: total }, Self::Deregister { instances: more })
            | (Self::StopTasks { tasks: total }, Self::StopTasks { tasks: more }) => *total += more,
            (Self::Terminate { group, instances }, Self::Terminate { group: other, instances: more })
                if group == other =>
            {
                *instances += more
            }
            (Self::Grow { group, desired }, Self::Grow { group: other, desired: later })
                if group == other =>
            {
                *desired = *later
            }
            _ => return false,
        }
        true
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let some = |instances: &usize| count(*instances, "instance");
        match self {
            Self::Attach { provider, cluster } => write!(f, "attach {provider} to cluster {cluster}"),
            Self::Detach { provider, cluster } => write!(f, "detach {provider} from cluster {cluster}"),
            Self::SetDefault { strategy } if strategy.is_empty() => write!(f, "clear the default strategy"),
            Self::SetDefault { strategy } => write!(f, "set the default strategy to {strategy}"),
            Self::MoveService { service, strategy } if strategy.is_empty() => {
                write!(f, "move service {service} to its launch type")
            }
            Self::MoveService { service, strategy } => write!(f, "move service {service} to {strategy}"),
            Self::Tune { provider, field, from, to } => {
                write!(f, "change {field} of {provider} from {from} to {to}")
            }
            Self::Drain { instances } => write!(f, "drain {}", some(instances)),
            Self::Activate { instances } => write!(f, "put {} back in service", some(instances)),
            Self::StopTasks { tasks } => {
                write!(f, "stop {}, if still running at the drain's timeout", count(*tasks, "task"))
            }
            Self::Resize { group, min, desired, max } => {
                write!(f, "resize group {group} to min {min}, desired {desired}, max {max}")
            }
            Self::Grow { group, desired } => {
                write!(f, "grow group {group} to {}", some(&(*desired as usize)))
            }
            Self::DeleteWarmPool { group } => write!(f, "delete the warm pool of group {group}"),
            Self::Terminate { group, instances } => {
                write!(f, "terminate {} of group {group}", some(instances))
            }
            Self::Deregister { instances } => write!(f, "deregister {}", some(instances)),
        }
    }
}
