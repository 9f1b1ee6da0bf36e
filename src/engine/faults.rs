//! How long each kind of failed call is waited out.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::model::fault::{Fault, FaultKind};
use crate::model::schedule::Schedule;

/// How long each kind of failed call has kept failing.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Faults(BTreeMap<String, Streak>);

#[derive(Clone, Serialize, Deserialize)]
struct Streak {
    first: SystemTime,
    last: SystemTime,
    passes: u32,
}

impl Faults {
    /// The first of `faults` that is no longer worth waiting out.
    pub fn lasting<'f>(
        &mut self,
        faults: &'f [Fault],
        schedule: &Schedule,
        now: SystemTime,
    ) -> Option<&'f Fault> {
        self.0.retain(|_, streak| now < streak.last + Duration::from_secs(120));
        faults.iter().find(|fault| {
            let (key, patience) = match fault.kind {
                FaultKind::Throttled | FaultKind::Transient | FaultKind::TimedOut => return false,
                // A new role takes time to work.
                FaultKind::Denied => (fault.operation.to_owned(), 60),
                FaultKind::NoServiceRole => (fault.operation.to_owned(), 120),
                FaultKind::InUse => (fault.to_string(), 600),
                // Often over something that has just gone, and that the next pass won't ask for.
                FaultKind::Rejected => (fault.to_string(), 8),
            };
            let streak = self.0.entry(key).or_insert(Streak { first: now, last: now, passes: 1 });
            streak.passes += u32::from(streak.last != now);
            streak.last = now;
            streak.passes > 3 && schedule.has_waited(streak.first, Duration::from_secs(patience), now)
        })
    }
}
