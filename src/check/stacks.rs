//! What the stack behind a claim is doing.

use std::collections::BTreeMap;

use crate::model::stacks::{StackSummary, Status};
use crate::stored::id::Digest;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standing {
    Deleted,
    /// It, or its root, is in the middle of an operation. Differences are expected until that ends.
    Busy,
    Idle(Status),
}

impl Standing {
    /// From the status of a stack that exists, and that of its root.
    pub fn of(own: &Status, root: Option<&Status>) -> Self {
        let is_busy = own.is_in_progress() || root.is_some_and(Status::is_in_progress);
        if is_busy { Self::Busy } else { Self::Idle(own.clone()) }
    }
}

/// The stacks that exist, by the digest of their id.
pub struct Stacks(BTreeMap<Digest, StackSummary>);

impl Stacks {
    pub fn new(live: Vec<StackSummary>) -> Self {
        Self(live.into_iter().map(|stack| (Digest::of([stack.id.as_str()]), stack)).collect())
    }

    pub fn standing(&self, stack: Digest) -> Standing {
        let Some(own) = self.0.get(&stack) else { return Standing::Deleted };
        let root = self.0.get(&Digest::of([own.root.as_str()]));
        Standing::of(&own.status, root.map(|root| &root.status))
    }
}
