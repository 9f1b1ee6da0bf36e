//! Which of a group's hosts someone else had set to DRAINING before a drain began.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::stored::id::nickname;
use crate::stored::tags::{self, Tagged, Tags};

/// Followed by a number. These tags also stay after a drain that leaves its hosts DRAINING.
pub const KEY_PREFIX: &str = "capacity-providers:hosts:";
const NICKNAMES_IN_A_TAG: usize = 35;
/// Above this many, the other hosts are listed instead, if they are fewer.
const LONG_LIST: usize = 10 * NICKNAMES_IN_A_TAG;
const LISTED: [&str; 2] = ["draining", "active"];

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FoundDraining {
    pub nicknames: BTreeSet<String>,
    /// The nicknames are of the instances that were not DRAINING.
    pub is_inverted: bool,
}

impl FoundDraining {
    /// Both sets hold instance ids.
    pub fn new(draining: &BTreeSet<&str>, all: &BTreeSet<&str>) -> Self {
        let others = all - draining;
        let is_inverted = draining.len() > LONG_LIST.max(others.len());
        let listed = if is_inverted { &others } else { draining };
        Self { nicknames: listed.iter().map(|id| nickname(id)).collect(), is_inverted }
    }

    pub fn contains(&self, instance_id: &str) -> bool {
        self.nicknames.contains(&nickname(instance_id)) != self.is_inverted
    }

    pub fn recorded_on(group: &Tagged) -> Option<Self> {
        let mut found: Option<Self> = None;
        for (_, value) in group.tags.iter().filter(|(key, _)| key.starts_with(KEY_PREFIX)) {
            let [listed, ref nicknames @ ..] = tags::words(value)?[..] else { return None };
            let found = found.get_or_insert_default();
            found.is_inverted = tags::read_flag(listed, LISTED)?;
            found.nicknames.extend(nicknames.iter().map(|word| (*word).to_owned()));
        }
        found
    }

    /// At least one tag, even for an empty list.
    pub fn tags(&self) -> Tags {
        let tag = |index: usize| {
            let part = self.nicknames.iter().skip(index * NICKNAMES_IN_A_TAG).take(NICKNAMES_IN_A_TAG);
            let words = [tags::write_flag(self.is_inverted, LISTED)].into_iter().chain(part.cloned());
            (format!("{KEY_PREFIX}{index}"), tags::value(words))
        };
        (0..self.nicknames.len().div_ceil(NICKNAMES_IN_A_TAG).max(1)).map(tag).collect()
    }
}
