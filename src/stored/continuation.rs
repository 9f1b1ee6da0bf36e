//! What one invocation passes to the next, inside CloudFormation's own event.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::stored::memory::Memory;
use crate::stored::tags::{read_time, write_time};

const FIELD: &str = "Continuation";
const VERSION: u64 = 1;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Continuation {
    pub hops: u32,
    pub started: SystemTime,
    pub deadline: SystemTime,
    pub memory: Memory,
    /// The longest that a read has lagged one of the request's writes.
    pub lag_seen: Duration,
    pub stage: Stage,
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

impl Continuation {
    pub fn new(started: SystemTime, deadline: SystemTime) -> Self {
        Self {
            hops: 0,
            started,
            deadline,
            memory: Memory::default(),
            lag_seen: Duration::ZERO,
            stage: Stage::Working,
        }
    }

    /// `Ok(None)` for an event that came straight from CloudFormation.
    pub fn read(event: &Value) -> Result<Option<Self>, String> {
        let Some(state) = event.get(FIELD) else { return Ok(None) };
        let time = |name: &str| read_time(state[name].as_str()?);
        let continuation = || {
            (state["Version"] == VERSION).then_some(())?;
            Some(Self {
                hops: state["Hops"].as_u64()?.try_into().ok()?,
                started: time("Started")?,
                deadline: time("Deadline")?,
                memory: serde_json::from_value(state.clone()).ok()?,
                lag_seen: Duration::from_millis(state["Lag"].as_u64().unwrap_or_default()),
                stage: Option::deserialize(&state["Stage"]).ok()?.unwrap_or_default(),
            })
        };
        continuation().map(Some).ok_or(format!("the event's {FIELD} is not of format version {VERSION}"))
    }

    pub fn write(&self, event: &mut Value) {
        let mut state = json!(self.memory);
        state["Version"] = VERSION.into();
        state["Hops"] = self.hops.into();
        state["Started"] = write_time(self.started).into();
        state["Deadline"] = write_time(self.deadline).into();
        if !self.lag_seen.is_zero() {
            state["Lag"] = json!(self.lag_seen.as_millis());
        }
        if self.stage != Stage::Working {
            state["Stage"] = json!(self.stage);
        }
        event[FIELD] = state;
    }
}
