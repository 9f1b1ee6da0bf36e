//! Wall time that follows Tokio's clock, so that tests can pause it.

use std::time::{Duration, SystemTime};

use tokio::time::Instant;

#[derive(Debug, Clone, Copy)]
pub struct Clock {
    wall: SystemTime,
    instant: Instant,
}

impl Clock {
    /// A clock that reads `now` at this moment.
    pub fn reading(now: SystemTime) -> Self {
        Self { wall: now, instant: Instant::now() }
    }

    pub fn now(&self) -> SystemTime {
        self.wall + self.instant.elapsed()
    }

    /// The time left until `time`, or zero.
    pub fn until(&self, time: SystemTime) -> Duration {
        time.duration_since(self.now()).unwrap_or_default()
    }

    pub async fn sleep_until(&self, time: SystemTime) {
        tokio::time::sleep(self.until(time)).await;
    }

    /// Runs `work`, and drops it if `time` comes first.
    pub async fn by<T>(&self, time: SystemTime, work: impl Future<Output = T>) -> Option<T> {
        tokio::time::timeout(self.until(time), work).await.ok()
    }
}
