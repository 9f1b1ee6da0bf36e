//! What a drain is asked to do.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::resources::Cluster;
use crate::plan::objection::Objection;
use crate::plan::services::moves::Swap;
use crate::stored::verdict::Verdict;

/// What becomes of the instances of a provider that is detached.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Disposal {
    Untouched,
    /// They are emptied, and keep running.
    Drained {
        deregister: bool,
        /// So that CloudFormation can delete the group, if it turns out to want to.
        unprotect: bool,
    },
    Terminated {
        /// Even those that are registered nowhere.
        unregistered_too: bool,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fate {
    /// `None` if the group has gone.
    pub group: Option<String>,
    pub disposal: Disposal,
    /// `None` if the group has gone.
    pub verdict: Option<Verdict>,
}

impl Fate {
    pub fn group_to_drain(&self) -> Option<&str> {
        self.group.as_deref().filter(|_| self.disposal != Disposal::Untouched)
    }

    pub fn terminates(&self) -> bool {
        matches!(self.disposal, Disposal::Terminated { .. })
    }

    /// Whether every instance of the group may end, by our hand or CloudFormation's.
    pub fn may_end_group(&self) -> bool {
        match self.disposal {
            Disposal::Untouched => false,
            Disposal::Drained { unprotect, .. } => unprotect,
            Disposal::Terminated { .. } => self.verdict == Some(Verdict::Going),
        }
    }
}

#[derive(Debug, Default)]
pub struct Order {
    /// The Auto Scaling providers that go.
    pub providers: BTreeMap<String, Fate>,
    /// The Fargate providers that go, unless they are in use.
    pub fargate: BTreeSet<String>,
    pub swap: Option<Swap>,
    /// From another stack's default strategy.
    pub veto: Option<Objection>,
}

impl Order {
    /// The Auto Scaling providers that go, and have not gone yet.
    pub fn still_attached(&self, cluster: &Cluster) -> BTreeSet<String> {
        self.providers.keys().filter(|provider| cluster.has(provider)).cloned().collect()
    }
}
