//! The stack operation that retires a generation of the resource.

use serde::{Deserialize, Serialize};

use crate::model::blocker::Blocker;
use crate::model::snapshot::StackReads;
use crate::model::stacks::{Stack, Status};
use crate::plan::{Context, Gate, Premise};

/// The kind of request that retires a generation. Each can come under different stack statuses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trigger {
    Delete,
    /// With rollback turned off, the next deploy sends this before it tries the Create again.
    DeleteOfFailedCreate,
    ReverseUpdate,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation {
    Deletion,
    CreateRollback,
    /// An update has succeeded, and deletes what it replaced or removed.
    Cleanup,
    /// An update has failed, and what it made is deleted.
    UpdateRollback,
    /// A create or update is still under way, and has deleted nothing yet.
    Deploy,
    /// CloudFormation doesn't know the stack.
    None,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cause {
    pub operation: Operation,
    /// The stack that the operation was started on. It is the root, unless someone works on a
    /// nested stack directly.
    pub top: String,
    pub root: String,
    /// The request's own stack is being deleted, or its creation rolled back.
    pub is_stack_going: bool,
}

impl Cause {
    pub fn is_rollback(&self) -> bool {
        matches!(self.operation, Operation::CreateRollback | Operation::UpdateRollback)
    }
}

fn operation(stack: &Stack, trigger: Trigger) -> Option<Operation> {
    match stack.status {
        Status::DeleteInProgress => Some(Operation::Deletion),
        Status::RollbackInProgress => Some(Operation::CreateRollback),
        Status::UpdateCompleteCleanupInProgress => Some(Operation::Cleanup),
        Status::UpdateRollbackCompleteCleanupInProgress => Some(Operation::UpdateRollback),
        Status::UpdateRollbackInProgress if trigger == Trigger::ReverseUpdate => {
            Some(Operation::UpdateRollback)
        }
        _ => None,
    }
}

/// The inner `Err` is a status that can't have sent the request. `has_waited` says that it has
/// stood for too long to be a late read.
pub fn find(
    trigger: Trigger,
    has_waited: bool,
    stacks: &StackReads,
    me: &Context,
) -> Gate<Result<Cause, Blocker>> {
    let Some(own) = stacks.stack(&me.stack_id)? else {
        let (top, root) = (me.stack_id.clone(), me.stack_id.clone());
        return Ok(Ok(Cause { operation: Operation::None, top, root, is_stack_going: false }));
    };
    let cause = |operation, top: &str, is_stack_going| {
        Ok(Ok(Cause { operation, top: top.to_owned(), root: own.root.clone(), is_stack_going }))
    };
    let not_awaited = |stack: &Stack| {
        Ok(Err(Blocker::NotAwaited {
            what: format!("stack {}", stack.name),
            status: stack.status.to_string(),
        }))
    };
    match &me.premise {
        Premise::Sent | Premise::NoRequest => {}
        Premise::StackDeleted(top) => return cause(Operation::Deletion, top, true),
        Premise::Deployed => return cause(Operation::Deploy, &own.root, false),
    }

    let Some(mut found) = operation(own, trigger) else {
        let may_be_deploying = match trigger {
            Trigger::Delete => false,
            Trigger::DeleteOfFailedCreate => has_waited,
            // With rollback turned off, a person deploys the old template again.
            Trigger::ReverseUpdate => true,
        };
        return match own.status.is_deploying() && may_be_deploying {
            true => cause(Operation::Deploy, &own.root, false),
            false => not_awaited(own),
        };
    };
    let mut top = own;
    while let Some(parent) = top.parent.as_deref().map(|id| stacks.stack(id)).transpose()?.flatten() {
        match operation(parent, trigger) {
            Some(above) => (top, found) = (parent, above),
            // A nested stack shows its cleanup while its siblings still update, and deletes nothing
            // until the root's has begun.
            None if parent.status.is_deploying() && !(has_waited && top.status.is_tearing_down()) => {
                return not_awaited(parent);
            }
            None => break,
        }
    }
    cause(found, &top.id, own.status.is_tearing_down())
}
