//! All of a request's state that can change its outcome. One invocation passes it to the next, inside
//! CloudFormation's own event.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Knowledge;
use crate::model::schedule::FENCE;
use crate::plan::Memory;
use crate::stored::tags::milliseconds;

const FIELD: &str = "Continuation";
const VERSION: u64 = 1;
/// Lambda takes an event of 1 MB, which must also hold the request.
const MAX_BYTES: usize = 700_000;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Checkpoint {
    version: u64,
    pub hops: u32,
    #[serde(with = "milliseconds")]
    pub started: SystemTime,
    #[serde(with = "milliseconds")]
    pub deadline: SystemTime,
    pub saved_at: Option<SystemTime>,
    #[serde(default)]
    pub stage: Stage,
    #[serde(flatten)]
    pub memory: Memory,
    #[serde(default)]
    pub knowledge: Knowledge,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    #[default]
    Working,
    /// The request has failed with these remarks, and is answered when its undo ends.
    Undoing(Vec<String>),
    /// CloudFormation has had its FAILED, and the undo goes on.
    Answered,
}

impl Checkpoint {
    pub fn new(started: SystemTime, deadline: SystemTime) -> Self {
        let (saved_at, stage, memory, knowledge) = Default::default();
        Self { version: VERSION, hops: 0, started, deadline, saved_at, stage, memory, knowledge }
    }

    /// `Ok(None)` for an event that came straight from CloudFormation.
    pub fn read(event: &Value, now: SystemTime) -> Result<Option<Self>, String> {
        let Some(stored) = event.get(FIELD) else { return Ok(None) };
        let mut checkpoint = Self::deserialize(stored)
            .ok()
            .filter(|checkpoint| checkpoint.version == VERSION)
            .ok_or(format!("the event's {FIELD} is not of format version {VERSION}"))?;
        // Lambda can deliver an event late, or again, after other invocations have moved things on.
        if checkpoint.saved_at.is_none_or(|time| now.duration_since(time).is_ok_and(|age| age > FENCE)) {
            checkpoint.memory.forget_looks();
            checkpoint.knowledge.forget_writes(now);
        }
        Ok(Some(checkpoint))
    }

    pub fn write(mut self, event: &mut Value, now: SystemTime) {
        self.saved_at = Some(now);
        if json!(self).to_string().len() > MAX_BYTES {
            self.memory.forget_instances();
            self.knowledge.forget_writes(now);
        }
        event[FIELD] = json!(self);
    }
}
