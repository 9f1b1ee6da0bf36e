//! A failed AWS call.

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{operation} failed: {message}")]
pub struct Fault {
    pub operation: &'static str,
    pub kind: FaultKind,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FaultKind {
    /// Over a rate limit. It changed nothing, so it can be sent again as it is.
    Throttled,
    /// Busy, a server error, or a broken connection. A write may have applied all the same.
    Transient,
    /// No reply in time. A write may have applied here too.
    TimedOut,
    Denied,
    /// ECS can't assume its service-linked role, which a new account is still creating.
    NoServiceRole,
    /// Something still uses a provider that the call would detach.
    InUse,
    Rejected,
}

impl Fault {
    /// Whether the write may have taken effect, although it failed.
    pub fn may_have_applied(&self) -> bool {
        matches!(self.kind, FaultKind::Transient | FaultKind::TimedOut)
    }
}
