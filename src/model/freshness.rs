//! What is known of how far reads lag behind writes.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// A read that is no later than this counts as prompt.
const PROMPT: Duration = Duration::from_secs(2);
/// One read can be much later than those around it. So a conclusion that can't be taken back needs this
/// many looks in a row that agree.
pub const AGREEING_LOOKS: u32 = 3;
/// What is waited, while reads have been prompt, for a change that no read can confirm.
pub const SHORTEST_WAIT: Duration = Duration::from_millis(2100);
/// The most that this wait grows to.
pub const LONGEST_WAIT: Duration = Duration::from_secs(65);

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Freshness {
    /// The longest that a read of this request has lagged one of its own writes. `None` if none has.
    pub lag_seen: Option<Duration>,
    /// When this request last wrote anything but an intent.
    pub last_write: Option<SystemTime>,
}

impl Freshness {
    /// How long to wait where no evidence can be had. The lag that has been seen is only a sample,
    /// so the wait is a multiple of it.
    pub fn wait(&self) -> Duration {
        self.lag_seen.filter(|lag| *lag > PROMPT).map_or(SHORTEST_WAIT, |lag| LONGEST_WAIT.min(lag * 3))
    }

    /// When reads show all that anyone wrote before `invoked`, and before our own last write.
    pub fn caught_up_at(&self, invoked: SystemTime) -> SystemTime {
        self.last_write.unwrap_or(invoked) + self.wait()
    }
}
