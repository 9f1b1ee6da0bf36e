//! What can go wrong: random faults, and rules that script single calls.

use std::time::Duration;

use serde_json::Value;

use crate::World;

/// Random and counted faults. The default has none. Each `f64` is a probability.
#[derive(Clone, Debug, Default)]
pub struct Faults {
    pub throttling: f64,
    /// The share of every rate limit, burst and refill, that the rest of the account uses.
    pub rate_used_by_others: f64,
    pub server_errors: f64,
    /// The call applies, and then the connection breaks.
    pub lost_replies: f64,
    /// A page holds fewer items than asked for, possibly none.
    pub short_pages: f64,
    /// The longest extra wait before a call applies. A write lands even if its caller has gone by then.
    pub delay_before: Duration,
    /// The longest extra wait between a call applying and its reply.
    pub delay_after: Duration,
    /// Each read sees a resource as it was up to this long ago.
    pub stale_reads: Duration,
    /// No stale read is newer than this, which must not exceed `stale_reads`.
    pub least_lag: Duration,
    /// The share of reads that are spared that lag.
    pub prompt_reads: f64,
    /// Lambda refuses an `Invoke`.
    pub failed_hand_offs: f64,
    /// Lambda delivers an event a second time, up to `duplicate_delay` after the first.
    pub duplicate_deliveries: f64,
    pub duplicate_delay: Duration,
    /// An invocation dies right after one of its writes.
    pub kills: f64,
    /// Counts down with every write, and kills the invocation that brings it to 0.
    pub kill_after_writes: Option<u32>,
    /// Tags whose key starts with this are seen only by the invocation that wrote them.
    pub hidden_tag_prefix: Option<String>,
}

pub(crate) enum Effect {
    Deny,
    Fail { status: u16, code: String, message: String },
    LoseReply,
    Delay(Duration),
    Hang,
    Panic,
    Run(Box<dyn FnMut(&mut World) + Send>),
}

/// Something that happens to chosen calls. It applies to all of them until [`Rule::times`] limits it.
///
/// An operation is an AWS name such as `DescribeClusters`, [`crate::UPLOAD`], or `*` for every AWS call.
pub struct Rule {
    operation: String,
    matches_input: fn(&Value) -> bool,
    skip: u32,
    remaining: Option<u32>,
    pub(crate) effect: Effect,
}

impl Rule {
    fn new(operation: &str, effect: Effect) -> Self {
        Self { operation: operation.into(), matches_input: |_| true, skip: 0, remaining: None, effect }
    }

    pub fn deny(operation: &str) -> Self {
        Self::new(operation, Effect::Deny)
    }

    pub fn fail(operation: &str, status: u16, code: &str, message: &str) -> Self {
        Self::new(operation, Effect::Fail { status, code: code.into(), message: message.into() })
    }

    /// Refuses the upload of answers to CloudFormation with an HTTP status.
    pub fn refuse_upload(status: u16) -> Self {
        Self::fail(crate::UPLOAD, status, "UploadRefused", "The upload was refused.")
    }

    pub fn lose_reply(operation: &str) -> Self {
        Self::new(operation, Effect::LoseReply)
    }

    /// Holds the call up before it applies.
    pub fn delay(operation: &str, delay: Duration) -> Self {
        Self::new(operation, Effect::Delay(delay))
    }

    pub fn hang(operation: &str) -> Self {
        Self::new(operation, Effect::Hang)
    }

    /// Panics inside the connector, and so inside the caller's task.
    pub fn panic(operation: &str) -> Self {
        Self::new(operation, Effect::Panic)
    }

    /// Changes the world once, before the next call or the one chosen with [`Rule::nth`].
    pub fn before(operation: &str, change: impl FnMut(&mut World) + Send + 'static) -> Self {
        Self::new(operation, Effect::Run(Box::new(change))).times(1)
    }

    /// Applies only to calls with such an input, and counts only those.
    pub fn when(mut self, matches_input: fn(&Value) -> bool) -> Self {
        self.matches_input = matches_input;
        self
    }

    pub fn times(mut self, count: u32) -> Self {
        self.remaining = Some(count);
        self
    }

    /// Lets this many calls pass first.
    pub fn after(mut self, count: u32) -> Self {
        self.skip = count;
        self
    }

    /// Applies to the `n`th call from now alone, counting from 1.
    pub fn nth(self, n: u32) -> Self {
        self.after(n - 1).times(1)
    }

    /// Counts a call, and says whether the rule applies to it.
    pub(crate) fn fires_on(&mut self, operation: &str, input: &Value) -> bool {
        let matches = self.operation == operation || (self.operation == "*" && operation != crate::UPLOAD);
        if !matches || !(self.matches_input)(input) || self.remaining == Some(0) {
            return false;
        }
        if self.skip > 0 {
            self.skip -= 1;
            return false;
        }
        self.remaining = self.remaining.map(|count| count - 1);
        true
    }
}
