//! What a rollback of the update under way would do to a provider's group.
//!
//! Once an update rolls back, CloudFormation shows only the old template, and the policies of what
//! the update made were in the new one. So a Create or Update records them, as the `found` value of
//! its claim on the provider.

use std::collections::BTreeMap;
use std::time::SystemTime;

use crate::stored::id::nickname;
use crate::stored::tags;
use crate::stored::verdict::{Doubt, Keeper, Verdict};

const WORDS: [(&str, Verdict); 3] = [
    ("goes", Verdict::Going),
    ("stays", Verdict::Stays(Keeper::Policy)),
    ("unknown", Verdict::MayBeGoing(Doubt::Unresolved)),
];
/// More would not fit in a tag. The rest count as unknown.
const MAX_ENTRIES: usize = 10;

/// What a rollback does to a resource that the update made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct OnRollback {
    /// If its logical id was new.
    pub added: Verdict,
    /// If it replaced another.
    pub replacement: Verdict,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RollbackRecord {
    /// Of the request that recorded it. A record from an earlier update proves nothing.
    pub time: SystemTime,
    /// For the group and each nested stack above it, by the nickname of its physical id.
    entries: BTreeMap<String, OnRollback>,
}

impl RollbackRecord {
    pub fn new(time: SystemTime) -> Self {
        Self { time, entries: BTreeMap::new() }
    }

    pub fn insert(&mut self, physical_id: &str, entry: OnRollback) {
        if self.entries.len() < MAX_ENTRIES {
            self.entries.insert(nickname(physical_id), entry);
        }
    }

    pub fn get(&self, physical_id: &str) -> Option<OnRollback> {
        self.entries.get(&nickname(physical_id)).copied()
    }

    pub fn parse(value: &str) -> Option<Self> {
        let [time, ref entries @ ..] = tags::words(value)?[..] else { return None };
        let verdict = |word| WORDS.iter().find(|(known, _)| *known == word).map(|(_, verdict)| *verdict);
        let mut record = Self::new(tags::read_time(time)?);
        for entry in entries {
            let [name, added, replacement] = entry.split('=').collect::<Vec<_>>()[..] else { return None };
            let entry = OnRollback { added: verdict(added)?, replacement: verdict(replacement)? };
            record.entries.insert(name.to_owned(), entry);
        }
        Some(record)
    }

    pub fn value(&self) -> String {
        let word = |verdict| match verdict {
            Verdict::Going => WORDS[0].0,
            Verdict::Stays(_) => WORDS[1].0,
            Verdict::MayBeGoing(_) => WORDS[2].0,
        };
        let entries = self
            .entries
            .iter()
            .map(|(name, it)| format!("{name}={}={}", word(it.added), word(it.replacement)));
        tags::value([tags::write_time(self.time)].into_iter().chain(entries))
    }
}
