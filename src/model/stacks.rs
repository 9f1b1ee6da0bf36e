//! What CloudFormation says about its stacks.

use std::collections::BTreeMap;
use std::time::SystemTime;

use strum::{Display, EnumString};

use crate::stored::claim::Claim;
use crate::stored::id::Digest;

/// The status of a stack or of one of its resources.
#[derive(Debug, Clone, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Status {
    CreateInProgress,
    CreateFailed,
    CreateComplete,
    RollbackInProgress,
    UpdateInProgress,
    UpdateFailed,
    UpdateCompleteCleanupInProgress,
    UpdateComplete,
    UpdateRollbackInProgress,
    UpdateRollbackFailed,
    UpdateRollbackCompleteCleanupInProgress,
    UpdateRollbackComplete,
    ImportComplete,
    ImportRollbackComplete,
    DeleteInProgress,
    DeleteFailed,
    DeleteSkipped,
    DeleteComplete,
    #[strum(default)]
    Other(String),
}

impl Status {
    /// Whether the stack matches its template, with nothing left to clean up.
    pub fn is_settled(&self) -> bool {
        use Status::*;
        matches!(
            self,
            CreateComplete
                | UpdateComplete
                | UpdateRollbackComplete
                | ImportComplete
                | ImportRollbackComplete
        )
    }

    /// Whether an operation is under way.
    pub fn is_in_progress(&self) -> bool {
        self.to_string().ends_with("_IN_PROGRESS") && !self.is_in_review()
    }

    /// Whether the stack only waits for its first change set to be executed.
    pub fn is_in_review(&self) -> bool {
        self.to_string() == "REVIEW_IN_PROGRESS"
    }

    /// Whether CloudFormation is deleting every resource of the stack.
    pub fn is_tearing_down(&self) -> bool {
        matches!(self, Self::DeleteInProgress | Self::RollbackInProgress)
    }

    pub fn is_cleaning_up(&self) -> bool {
        matches!(self, Self::UpdateCompleteCleanupInProgress | Self::UpdateRollbackCompleteCleanupInProgress)
    }

    /// Whether CloudFormation is creating or updating resources, and not yet cleaning up.
    pub fn is_deploying(&self) -> bool {
        matches!(self, Self::CreateInProgress | Self::UpdateInProgress | Self::UpdateRollbackInProgress)
    }
}

#[derive(Debug, Clone)]
pub struct Stack {
    pub id: String,
    pub name: String,
    pub status: Status,
    pub parent: Option<String>,
    /// The stack's own id, unless it is nested. A root with its nested stacks is a deployment.
    pub root: String,
    pub updated_at: Option<SystemTime>,
    /// `NoEcho` parameters are left out, because their values are masked.
    pub parameters: BTreeMap<String, String>,
    pub change_set: Option<String>,
    pub is_force_deleted: bool,
    /// The operation's `RetainExceptOnCreate` flag: a rollback deletes even what it made with `Retain`.
    pub retains_except_on_create: bool,
}

impl Stack {
    /// A claim has only its stack's name and a digest of its id, and names are used again.
    pub fn has_made(&self, claim: &Claim) -> bool {
        Digest::of([self.id.as_str()]) == claim.holder.stack
    }
}

/// A stack as the list of all stacks shows it.
#[derive(Debug, Clone)]
pub struct StackSummary {
    pub id: String,
    pub status: Status,
    pub root: String,
}

/// A resource as its stack lists it, or as one of the stack's events shows it.
#[derive(Debug, Clone)]
pub struct StackResource {
    pub stack_id: String,
    pub logical_id: String,
    /// Empty until the resource exists.
    pub physical_id: String,
    pub is_nested_stack: bool,
    pub resource_type: String,
    pub status: Status,
    /// Empty unless CloudFormation gives one for the status.
    pub reason: String,
    pub time: SystemTime,
}

impl StackResource {
    /// Whether this event is about the stack itself.
    pub fn is_the_stack(&self) -> bool {
        self.physical_id == self.stack_id
    }
}

/// A stack's events, newest first, as far back as they have been read.
#[derive(Debug, Clone, Default)]
pub struct Events {
    pub read: Vec<StackResource>,
    /// `None` once the oldest has been read.
    pub next_page: Option<String>,
}

#[derive(Debug, Clone)]
pub struct ChangeSet {
    pub created_at: SystemTime,
    pub removals: Vec<RemovedResource>,
}

#[derive(Debug, Clone)]
pub struct RemovedResource {
    pub logical_id: String,
    pub physical_id: String,
    /// `None` if the change set doesn't say what its policy does.
    pub is_retained: Option<bool>,
}

/// A change set that has not been executed.
#[derive(Debug, Clone)]
pub struct Proposal {
    pub id: String,
    pub stack_id: String,
    /// Why it can't be executed, if it can't.
    pub defect: Option<String>,
    /// Those whose values are known and not masked.
    pub parameters: BTreeMap<String, String>,
    /// By logical id.
    pub changes: BTreeMap<String, ResourceChange>,
}

#[derive(Debug, Clone)]
pub struct ResourceChange {
    pub is_removal: bool,
    /// `None` if CloudFormation decides during the deploy.
    pub is_replacement: Option<bool>,
    /// The id of a nested stack's own change set.
    pub nested: Option<String>,
    /// The properties before and after, as far as CloudFormation has resolved them. Null unless asked for.
    pub values: [serde_json::Value; 2],
}
