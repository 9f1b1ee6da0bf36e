//! The tags on an Auto Scaling group that say how a drain found it.

use std::collections::BTreeSet;
use std::time::SystemTime;

use super::id::Holder;
use super::tags::{self, NONE, Tagged};

/// Outlives the drain, so that attaching the provider again brings the group back. IAM allows
/// changes only to groups that have it.
pub const SIZES_KEY: &str = "capacity-providers:sizes";
/// There only while a drain is under way.
pub const DRAIN_KEY: &str = "capacity-providers:drain";
/// How many instances fit in the record.
pub const MAX_ALREADY_DRAINING: usize = 15;
const PROTECTED: [&str; 2] = ["mixed", "protected"];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Sizes {
    pub min: u32,
    pub desired: u32,
    pub max: u32,
}

impl Sizes {
    pub const ZERO: Self = Self { min: 0, desired: 0, max: 0 };

    pub fn recorded_on(group: &Tagged) -> Option<Self> {
        let [min, desired, max] = tags::words(group.tags.get(SIZES_KEY)?)?[..] else { return None };
        Some(Self { min: min.parse().ok()?, desired: desired.parse().ok()?, max: max.parse().ok()? })
    }

    pub fn value(self) -> String {
        tags::value([self.min, self.desired, self.max].map(|size| size.to_string()))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DrainRecord {
    pub holder: Holder,
    pub request_time: SystemTime,
    pub started: SystemTime,
    /// Every instance in service was protected from scale-in.
    pub was_protected: bool,
    /// Of the processes that a drain changes, those that were suspended.
    pub was_suspended: BTreeSet<String>,
    /// Nicknames of instances that someone else had set to DRAINING.
    pub was_draining: BTreeSet<String>,
}

impl DrainRecord {
    pub fn recorded_on(group: &Tagged) -> Option<Self> {
        let [stack, resource, request_time, started, protected, suspended, draining] =
            tags::words(group.tags.get(DRAIN_KEY)?)?[..]
        else {
            return None;
        };
        let set = |word: &str| word.split('+').filter(|part| *part != NONE).map(str::to_owned).collect();
        Some(Self {
            holder: Holder { stack: stack.parse().ok()?, resource: resource.parse().ok()? },
            request_time: tags::read_time(request_time)?,
            started: tags::read_time(started)?,
            was_protected: tags::read_flag(protected, PROTECTED)?,
            was_suspended: set(suspended),
            was_draining: set(draining),
        })
    }

    pub fn value(&self) -> String {
        let word = |set: &BTreeSet<String>| match set.is_empty() {
            true => NONE.to_owned(),
            false => set.iter().cloned().collect::<Vec<_>>().join("+"),
        };
        tags::value([
            self.holder.stack.to_string(),
            self.holder.resource.to_string(),
            tags::write_time(self.request_time),
            tags::write_time(self.started),
            tags::write_flag(self.was_protected, PROTECTED),
            word(&self.was_suspended),
            word(&self.was_draining),
        ])
    }
}
