//! What every tag of ours has in common.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub const PREFIX: &str = "capacity-providers:";
/// The first word of every value.
pub const VERSION: &str = "1";
pub const MAX_TAGS: usize = 50;
pub const MAX_VALUE_LENGTH: usize = 256;
/// Stands in for a field that has no value.
pub const NONE: &str = "-";

pub type Tags = BTreeMap<String, String>;

/// Anything that carries tags.
#[derive(Debug, Clone, Default)]
pub struct Tagged {
    pub name: String,
    pub arn: String,
    pub tags: Tags,
}

impl Tagged {
    /// The id of the stack that made it. CloudFormation doesn't tag services, so they never have one.
    pub fn declared_by(&self) -> Option<&str> {
        self.tags.get("aws:cloudformation:stack-id").map(String::as_str)
    }

    /// Its logical id in that stack.
    pub fn declared_as(&self) -> Option<&str> {
        self.tags.get("aws:cloudformation:logical-id").map(String::as_str)
    }

    /// An ECS resource as a message names it, such as "cluster web".
    pub fn describe(&self) -> String {
        let kind = self.arn.rsplit(':').next().and_then(|resource| resource.split('/').next());
        format!("{} {}", kind.unwrap_or_default().replace('-', " "), self.name)
    }

    /// How many more tags fit. AWS's own don't count.
    pub fn room(&self) -> usize {
        MAX_TAGS.saturating_sub(self.tags.keys().filter(|key| !key.starts_with("aws:")).count())
    }
}

/// The words of a value after its version, or `None` if the version is not ours.
pub fn words(value: &str) -> Option<Vec<&str>> {
    let mut words = value.split_whitespace();
    (words.next()? == VERSION).then(|| words.collect())
}

pub fn value(words: impl IntoIterator<Item = String>) -> String {
    [VERSION.to_owned()].into_iter().chain(words).collect::<Vec<_>>().join(" ")
}

pub fn write_time(time: SystemTime) -> String {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis().to_string()
}

/// `time` as it reads back from a tag, so that the two compare as equal.
pub fn as_stored(time: SystemTime) -> SystemTime {
    read_time(&write_time(time)).unwrap_or(time)
}

pub fn read_time(word: &str) -> Option<SystemTime> {
    // Thirteen digits last until the year 2286, and leave any sum far from overflow.
    let milliseconds = word.parse().ok().filter(|_| word.len() <= 13)?;
    Some(UNIX_EPOCH + Duration::from_millis(milliseconds))
}

/// Reads a word that is one of two.
pub fn read_flag(word: &str, [no, yes]: [&str; 2]) -> Option<bool> {
    (word == no || word == yes).then_some(word == yes)
}

pub fn write_flag(flag: bool, words: [&str; 2]) -> String {
    words[usize::from(flag)].to_owned()
}

/// For serde: a time as tags have it.
pub mod milliseconds {
    use std::time::SystemTime;

    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(time: &SystemTime, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&super::write_time(*time))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<SystemTime, D::Error> {
        super::read_time(&String::deserialize(from)?).ok_or_else(|| D::Error::custom("not a time"))
    }
}
