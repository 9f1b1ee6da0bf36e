//! The tags on an Auto Scaling group that say how a drain found it.

use std::collections::BTreeSet;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::stored::found_draining::{self, FoundDraining};
use crate::stored::id::{Digest, Holder};
use crate::stored::tags::{self, MAX_VALUE_LENGTH, NONE, Tagged, Tags};

/// Outlives the drain, so that attaching the provider again brings the group back. IAM allows
/// changes only to groups that have it.
pub const SIZES_KEY: &str = "capacity-providers:sizes";
/// There only while a drain is under way.
pub const DRAIN_KEY: &str = "capacity-providers:drain";
/// There only during the drain of a group with a warm pool.
pub const POOL_KEY: &str = "capacity-providers:pool";
/// There only while a drain is under way, if the group has room for it. It is only shown to people.
pub const DEADLINE_KEY: &str = "capacity-providers:deadline";
/// What a Delete left running, kept here because the log may be deleted with the stack.
pub const NOTE_KEY: &str = "capacity-providers:note";
/// Stands for the stack in the record of a drain from the command line. No stack id has a space.
const COMMAND: &str = "ecs-capacity drain";
/// How many instances fit in the record's own tag.
const MAX_INLINE: usize = 12;
const PROTECTED: [&str; 2] = ["mixed", "protected"];
const REUSE: [&str; 2] = ["terminate", "reuse"];
/// The processes that end an unhealthy instance, whatever its protection. A draining host can fail a
/// health check just because its targets have gone. Each has a word that stands among the suspended
/// processes if it was found running.
pub const HEALTH_PROCESSES: [(&str, &str); 2] =
    [("HealthCheck", "checking"), ("ReplaceUnhealthy", "replacing")];

/// Whether a tag is one of those that [`DrainRecord`] is kept in.
pub fn is_record_key(key: &str) -> bool {
    [DRAIN_KEY, POOL_KEY, DEADLINE_KEY].contains(&key) || key.starts_with(found_draining::KEY_PREFIX)
}

pub fn note_on(group: &Tagged) -> Option<String> {
    Some(tags::words(group.tags.get(NOTE_KEY)?)?.join(" "))
}

/// Whether a note is about instances of this cluster.
pub fn is_note_about(note: &str, cluster: &str) -> bool {
    let words: Vec<_> = note.split([' ', ':', ',']).collect();
    words.windows(2).any(|pair| pair == ["cluster", cluster])
}

/// Who holds the records of the command line's drains of a cluster.
pub fn command_holder(cluster: &str) -> Holder {
    Holder::new(COMMAND, cluster)
}

pub fn note_value(note: &str) -> String {
    tags::value([note.to_owned()]).chars().take(MAX_VALUE_LENGTH).collect()
}

/// What `PutWarmPool` needs to bring a pool back.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PoolSettings {
    pub min: u32,
    /// `None` follows the group's maximum.
    pub max_prepared: Option<u32>,
    /// `Stopped`, `Running` or `Hibernated`.
    pub state: String,
    pub reuses_instances: bool,
}

impl PoolSettings {
    fn parse(value: &str) -> Option<Self> {
        let [min, max_prepared, state, reuse] = tags::words(value)?[..] else { return None };
        Some(Self {
            min: min.parse().ok()?,
            max_prepared: max_prepared.parse().ok(),
            state: state.to_owned(),
            reuses_instances: tags::read_flag(reuse, REUSE)?,
        })
    }

    fn value(&self) -> String {
        tags::value([
            self.min.to_string(),
            self.max_prepared.map_or(NONE.to_owned(), |max| max.to_string()),
            self.state.clone(),
            tags::write_flag(self.reuses_instances, REUSE),
        ])
    }
}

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

/// When a drain must end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Deadline {
    /// When the request that set it was made.
    pub request_time: SystemTime,
    /// When tasks that are left fail the drain, or are stopped.
    pub for_tasks: SystemTime,
    /// When the whole request gives up.
    pub for_request: SystemTime,
}

impl Deadline {
    /// `None` too for one that an earlier drain left behind.
    pub fn recorded_on(group: &Tagged) -> Option<Self> {
        let times = tags::words(group.tags.get(DEADLINE_KEY)?)?.into_iter().map(tags::read_time);
        let [request_time, for_tasks, for_request] = times.collect::<Option<Vec<_>>>()?[..] else {
            return None;
        };
        let is_current = request_time >= DrainRecord::recorded_on(group)?.request_time;
        is_current.then_some(Self { request_time, for_tasks, for_request })
    }

    pub fn value(self) -> String {
        tags::value([self.request_time, self.for_tasks, self.for_request].map(tags::write_time))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DrainRecord {
    pub holder: Holder,
    pub request_time: SystemTime,
    pub started: SystemTime,
    /// Every instance in service was protected from scale-in.
    pub was_protected: bool,
    /// Of the processes that a drain changes, those that were suspended.
    pub was_suspended: BTreeSet<String>,
    /// Of the [`HEALTH_PROCESSES`], those that were running. The drain resumes no other.
    pub was_running: BTreeSet<String>,
    pub was_draining: FoundDraining,
    pub pool: Option<PoolSettings>,
}

impl DrainRecord {
    pub fn recorded_on(group: &Tagged) -> Option<Self> {
        let [stack, resource, request_time, started, protected, suspended, draining] =
            tags::words(group.tags.get(DRAIN_KEY)?)?[..]
        else {
            return None;
        };
        let set = |word: &str| -> BTreeSet<_> {
            word.split('+').filter(|part| *part != NONE).map(str::to_owned).collect()
        };
        let mut was_suspended = set(suspended);
        let inline = || FoundDraining { nicknames: set(draining), is_inverted: false };
        Some(Self {
            holder: Holder { stack: stack.parse().ok()?, resource: resource.parse().ok()? },
            request_time: tags::read_time(request_time)?,
            started: tags::read_time(started)?,
            was_protected: tags::read_flag(protected, PROTECTED)?,
            was_running: HEALTH_PROCESSES
                .iter()
                .filter(|(_, word)| was_suspended.remove(*word))
                .map(|(process, _)| (*process).to_owned())
                .collect(),
            was_suspended,
            was_draining: FoundDraining::recorded_on(group).unwrap_or_else(inline),
            pool: group.tags.get(POOL_KEY).and_then(|value| PoolSettings::parse(value)),
        })
    }

    /// Whether `ecs-capacity drain` began the drain.
    pub fn is_by_command(&self) -> bool {
        self.holder.stack == Digest::of([COMMAND])
    }

    /// The record's own tag, and those that hold what doesn't fit in it.
    pub fn tags(&self) -> Tags {
        let word = |parts: Vec<&str>| if parts.is_empty() { NONE.to_owned() } else { parts.join("+") };
        let FoundDraining { nicknames, is_inverted } = &self.was_draining;
        let is_inline = !is_inverted && nicknames.len() <= MAX_INLINE;
        let processes = self.was_suspended.iter().map(String::as_str);
        let running = HEALTH_PROCESSES.into_iter().filter(|(process, _)| self.was_running.contains(*process));
        let value = tags::value([
            self.holder.stack.to_string(),
            self.holder.resource.to_string(),
            tags::write_time(self.request_time),
            tags::write_time(self.started),
            tags::write_flag(self.was_protected, PROTECTED),
            word(processes.chain(running.map(|(_, word)| word)).collect()),
            word(nicknames.iter().filter(|_| is_inline).map(String::as_str).collect()),
        ]);
        let mut tags = if is_inline { Tags::new() } else { self.was_draining.tags() };
        tags.extend(self.pool.as_ref().map(|pool| (POOL_KEY.to_owned(), pool.value())));
        tags.insert(DRAIN_KEY.to_owned(), value);
        tags
    }
}
