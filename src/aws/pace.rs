//! Keeping within AWS's rate limits, which the rest of the account shares.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use leaky_bucket::RateLimiter;
use strum::VariantArray;
use tokio::time::Instant;

/// What a call costs, in tokens, while AWS throttles nothing. The limiter's rate can't change, so
/// calls are slowed by making them cost more.
const USUAL_COST: usize = 10;
/// At this cost we take a fifth of our share.
const HIGHEST_COST: usize = 50;
/// Calls that run side by side are throttled together, and count as one warning.
const ONE_WARNING: Duration = Duration::from_millis(500);

/// Calls that share one of AWS's rate limits.
#[derive(Debug, Clone, Copy, VariantArray)]
pub enum Bucket {
    ClusterWrite,
    ClusterRead,
    ProviderWrite,
    ProviderRead,
    Tags,
    HostWrite,
    HostRead,
    ServiceWrite,
    ServiceRead,
    AutoScaling,
    Stacks,
    TaskProtection,
    TaskDefinitionRead,
    Other,
}

impl Bucket {
    /// The burst and the refill a second, for a whole account and Region, as the ECS guide gives
    /// them. Those of the other services are not published, and are assumed.
    fn limits(self) -> (usize, u32) {
        match self {
            Self::ClusterWrite => (20, 1),
            Self::ProviderWrite => (10, 1),
            Self::ClusterRead | Self::ProviderRead | Self::TaskDefinitionRead => (50, 20),
            Self::Tags => (20, 10),
            Self::HostWrite => (100, 40),
            Self::HostRead | Self::ServiceRead => (100, 20),
            Self::ServiceWrite => (50, 5),
            Self::TaskProtection => (200, 80),
            Self::Stacks => (20, 5),
            Self::AutoScaling | Self::Other => (40, 10),
        }
    }
}

/// Our share of one rate limit. It shrinks after AWS has throttled a call.
pub struct Pace {
    tokens: RateLimiter,
    /// The cost that the last throttling set, and when.
    slowed: Mutex<Option<(usize, Instant)>>,
}

impl Pace {
    pub fn new(bucket: Bucket, percent: u32) -> Self {
        let (burst, refill) = bucket.limits();
        let at_once = burst * percent as usize / 100 * USUAL_COST;
        let tokens = RateLimiter::builder()
            .max(at_once)
            .initial(at_once)
            .refill(USUAL_COST)
            .interval(Duration::from_secs(100) / (refill * percent))
            .build();
        Self { tokens, slowed: Mutex::default() }
    }

    pub async fn admit(&self) {
        let cost = cost(*self.slowed.lock().unwrap_or_else(PoisonError::into_inner));
        self.tokens.acquire(cost).await;
    }

    pub fn slow_down(&self) {
        let mut slowed = self.slowed.lock().unwrap_or_else(PoisonError::into_inner);
        if slowed.is_none_or(|(_, at)| at.elapsed() >= ONE_WARNING) {
            *slowed = Some(((cost(*slowed) * 3 / 2).min(HIGHEST_COST), Instant::now()));
        }
    }
}

/// The cost falls by a token a second, so the usual pace is back 40 seconds after the last throttling.
fn cost(slowed: Option<(usize, Instant)>) -> usize {
    let raised = slowed.map_or(0, |(cost, at)| cost.saturating_sub(at.elapsed().as_secs() as usize));
    raised.max(USUAL_COST)
}
