//! How a request's time is shared out. Every margin shrinks to fit the time there is.

use std::time::{Duration, SystemTime};

use crate::model::spec::OnDrainTimeout;

/// A call is taken to apply within this time, or never.
pub const LONGEST_CALL: Duration = Duration::from_secs(10);
/// A step that can't be undone is not sent later than this after the look at the claims that led to it.
pub const FENCE: Duration = Duration::from_secs(30);
/// Lambda stops a chain at about 16 invocations, and CloudFormation's is the first.
pub const MAX_HOPS: u32 = 14;

#[derive(Debug, Clone, Copy)]
pub struct Schedule {
    /// When the first invocation of the request began.
    pub started: SystemTime,
    /// When this one began.
    pub invoked: SystemTime,
    /// When the request fails, with time left to undo and answer.
    pub give_up_at: SystemTime,
    /// When this invocation stops working, to give up or to hand the work on.
    pub stop_at: SystemTime,
    /// When even undoing stops.
    pub answer_at: SystemTime,
    /// When nobody is listening any more, or the function is killed.
    pub end: SystemTime,
    /// The setting that decides when the request gives up.
    pub limit: &'static str,
}

fn between(from: SystemTime, to: SystemTime) -> Duration {
    to.duration_since(from).unwrap_or_default()
}

impl Schedule {
    pub fn new(
        started: SystemTime,
        deadline: SystemTime,
        invoked: SystemTime,
        killed_at: SystemTime,
        hops_done: u32,
    ) -> Self {
        let (request, invocation) = (between(started, deadline), between(invoked, killed_at));
        // Long enough to put 5,000 instances back in service.
        let reserve = Duration::from_secs(120);
        let working_time = invocation - reserve.min(invocation * 35 / 100);
        let last_hop_stops = invoked + working_time * (1 + MAX_HOPS.saturating_sub(hops_done));
        let give_up_at = (deadline - reserve.min(request * 30 / 100)).min(last_hop_stops);
        let end = deadline.min(killed_at);
        Self {
            started,
            invoked,
            give_up_at,
            stop_at: give_up_at.min(invoked + working_time),
            answer_at: end - Duration::from_secs(20).min(request.min(invocation) / 12),
            end,
            limit: if give_up_at == last_hop_stops { "the function's timeout" } else { "ServiceTimeout" },
        }
    }

    pub fn can_hand_off(&self) -> bool {
        self.stop_at < self.give_up_at
    }

    /// `wait`, or a third of the request's time if that is less.
    pub fn fit(&self, wait: Duration) -> Duration {
        wait.min(between(self.started, self.give_up_at) / 3)
    }

    /// Whether a wait that began at `since` is over.
    pub fn has_waited(&self, since: SystemTime, wait: Duration, now: SystemTime) -> bool {
        now >= since + self.fit(wait)
    }

    /// The latest that tasks may run, leaving time to terminate and detach, and to stop them first
    /// if that is allowed.
    pub fn drain_by(&self, on_timeout: OnDrainTimeout) -> SystemTime {
        let total = between(self.started, self.give_up_at);
        let to_finish = match on_timeout {
            OnDrainTimeout::Fail => (total / 4).min(Duration::from_secs(120)),
            OnDrainTimeout::StopTasks => (total / 2).clamp(Duration::from_secs(10), Duration::from_secs(300)),
        };
        self.give_up_at - to_finish.min(total)
    }

    /// Short enough that a hung call leaves time to undo and answer.
    pub fn call_timeout(&self) -> Duration {
        (between(self.stop_at, self.answer_at) / 2).clamp(Duration::from_secs(1), LONGEST_CALL)
    }
}
