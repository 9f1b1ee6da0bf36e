//! An intent: the expiring tag by which a writer announces a change to a cluster's providers.

use std::collections::BTreeSet;
use std::time::SystemTime;

use crate::stored::tags::{self, MAX_VALUE_LENGTH, Tagged};

pub const KEY_PREFIX: &str = "capacity-providers:intent:";
const FLAG: [&str; 2] = ["waiting", "writing"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Intent {
    pub key: String,
    /// Its place in the queue.
    pub since: SystemTime,
    pub expires: SystemTime,
    /// The writer may be about to call Put.
    pub is_writing: bool,
    /// Names that any writer may attach on its behalf.
    pub add: BTreeSet<String>,
    /// Nicknames that any writer may detach on its behalf.
    pub remove: BTreeSet<String>,
}

impl Intent {
    pub fn all_on(cluster: &Tagged) -> Vec<Self> {
        let ours = cluster.tags.iter().filter(|(key, _)| key.starts_with(KEY_PREFIX));
        ours.filter_map(|(key, value)| Self::parse(key, value)).collect()
    }

    fn parse(key: &str, value: &str) -> Option<Self> {
        let [since, expires, flag, ref changes @ ..] = tags::words(value)?[..] else { return None };
        let signed =
            |sign| changes.iter().filter_map(|word| word.strip_prefix(sign)).map(str::to_owned).collect();
        Some(Self {
            key: key.to_owned(),
            since: tags::read_time(since)?,
            expires: tags::read_time(expires)?,
            is_writing: tags::read_flag(flag, FLAG)?,
            add: signed('+'),
            remove: signed('-'),
        })
    }

    /// The tag value. Changes that don't fit are left out, and their writer waits for its own turn.
    pub fn value(&self) -> String {
        let head = [
            tags::write_time(self.since),
            tags::write_time(self.expires),
            tags::write_flag(self.is_writing, FLAG),
        ];
        let add = self.add.iter().map(|name| format!("+{name}"));
        let remove = self.remove.iter().map(|nickname| format!("-{nickname}"));
        let whole = tags::value(head.iter().cloned().chain(add).chain(remove));
        if whole.len() <= MAX_VALUE_LENGTH { whole } else { tags::value(head) }
    }
}
