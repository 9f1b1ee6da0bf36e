//! What a test learns from a stack operation.

use std::time::Duration;

use crate::{Answer, StackStatus};

/// One finished step on one resource.
#[derive(Clone, Debug)]
pub struct StackEvent {
    /// The stack that declares the resource: the root, or one nested in it.
    pub stack_id: String,
    pub logical_id: String,
    /// `Create`, `Update`, `Delete`, or `Skip` for a resource that was kept.
    pub action: &'static str,
    pub physical_id: String,
    pub succeeded: bool,
    pub reason: String,
    pub started_at: Duration,
    pub ended_at: Duration,
    /// A custom resource's answer.
    pub answer: Option<Answer>,
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub status: StackStatus,
    /// In the order in which they ended.
    pub events: Vec<StackEvent>,
    pub took: Duration,
}

impl Outcome {
    /// A line for each failed step, those of cleanup included.
    pub fn failures(&self) -> String {
        let failed = self.events.iter().filter(|event| !event.succeeded);
        failed.map(|event| format!("{} {}: {}\n", event.action, event.logical_id, event.reason)).collect()
    }

    /// The last step of this kind on a resource.
    #[track_caller]
    pub fn event(&self, action: &str, logical_id: &str) -> &StackEvent {
        let found =
            self.events.iter().rfind(|event| event.action == action && event.logical_id == logical_id);
        found.unwrap_or_else(|| panic!("no {action} of {logical_id} in {:#?}", self.events))
    }

    /// Panics, with the reasons, unless the stack ended in this status.
    #[track_caller]
    pub fn expect(self, status: StackStatus) -> Self {
        assert_eq!(self.status, status, "\n{}", self.failures());
        self
    }
}
