//! The little that a continuation needs and can't read back from AWS.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::model::strategy::Strategy;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Memory {
    /// The deployments started so far. Without them, one that ECS rolled back would be started again.
    pub deployments: BTreeSet<String>,
    /// The providers found with a claim. Once an older generation's is detached, nothing else names it.
    pub providers: BTreeSet<String>,
    /// By service, the moves that may have to be taken back.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub moves: BTreeMap<String, Move>,
    /// The services that are being moved.
    #[serde(default, skip_serializing_if = "Watch::is_empty")]
    pub moving: Watch,
    /// The services that the drain displaces. `None` until they have been looked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub displaced: Option<Watch>,
    /// The providers whose groups CloudFormation may go on to delete even if the request fails.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub doomed: BTreeSet<String>,
    /// The groups that the request has drained, whoever's record they carry.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub touched: BTreeSet<String>,
    /// How often ECS has refused the detach, if it has. A short invocation may see only one refusal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusals: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Move {
    /// Empty for a launch type.
    pub from: Strategy,
    pub to: Strategy,
}

/// Services that must not be left short of tasks, by name.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watch(pub BTreeMap<String, Watched>);

impl Watch {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watched {
    /// Its running count before the request disturbed it.
    pub had: u32,
    pub dip: Option<Dip>,
}

/// A time during which a service runs fewer tasks than it had.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dip {
    pub running: u32,
    /// When the dip began, or the running count last rose.
    pub improved_at: SystemTime,
    /// When tasks or hosts were last seen starting.
    pub had_hope_at: SystemTime,
}
