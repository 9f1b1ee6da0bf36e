//! Whether CloudFormation is still waiting for a request.

use std::time::Duration;

use crate::model::blocker::Blocker;
use crate::model::snapshot::StackReads;
use crate::model::stacks::{StackResource, Status};
use crate::plan::{Context, Gate};

/// A request's time is cut to whole seconds, and comes from another clock than the stack's records.
pub const CLEARLY_LATER: Duration = Duration::from_secs(5);

pub enum Standing {
    Awaited {
        is_in_update: bool,
    },
    /// It seems not, but the read may be late.
    Doubtful(Blocker),
    Over(Blocker),
}

pub fn standing(is_create: bool, stacks: &StackReads, me: &Context) -> Gate<Standing> {
    // Such a request was written by hand, and nothing can say that it is stale.
    let Some(stack) = stacks.stack(&me.stack_id)? else {
        return Ok(Standing::Awaited { is_in_update: false });
    };
    let of_stack =
        || Blocker::NotAwaited { what: format!("stack {}", stack.name), status: stack.status.to_string() };
    let can_send = match stack.status {
        Status::DeleteComplete => return Ok(Standing::Over(of_stack())),
        Status::UpdateRollbackInProgress => !is_create,
        ref status => status.is_deploying(),
    };
    let of_resource = |status| Blocker::NotAwaited { what: format!("resource {}", me.logical_id), status };
    let is_in_progress = |status: &Status| match is_create {
        true => *status == Status::CreateInProgress,
        false => matches!(status, Status::UpdateInProgress | Status::UpdateRollbackInProgress),
    };
    match stacks.resource(&stack.id, &me.logical_id)? {
        // A status from before the request is only a late read, and says nothing against it.
        Some(resource) if is_in_progress(&resource.status) || resource.time < me.time => {}
        Some(resource) if resource.time < me.time + CLEARLY_LATER => {
            return Ok(Standing::Doubtful(of_resource(resource.status.to_string())));
        }
        Some(resource) => return Ok(Standing::Over(of_resource(resource.status.to_string()))),
        None if stack.updated_at.is_some_and(|time| time >= me.time + CLEARLY_LATER) => {
            return Ok(Standing::Over(of_resource("no longer in its stack".to_owned())));
        }
        // A resource may not be listed until it has a physical id.
        None => {}
    }
    if !can_send {
        return Ok(Standing::Doubtful(of_stack()));
    }
    let root = stacks.stack(&stack.root)?;
    Ok(Standing::Awaited { is_in_update: root.is_some_and(|root| root.status == Status::UpdateInProgress) })
}

/// Objects if the operation that sent this request has ended, or has given up on it. A stack may be busy
/// with other resources for a long time after that, or be deleted again with other resources to keep.
pub fn abandonment(stacks: &StackReads, me: &Context) -> Gate<Option<Blocker>> {
    let Some(stack) = stacks.stack(&me.stack_id)? else { return Ok(None) };
    let (status, later) = (&stack.status, me.time + CLEARLY_LATER);
    let is_under_way = status.is_tearing_down()
        || status.is_cleaning_up()
        || status.is_deploying()
        || *status == Status::UpdateRollbackInProgress;
    if !is_under_way || stack.updated_at.is_some_and(|time| time >= later) {
        return Ok(Some(Blocker::NotAwaited {
            what: format!("stack {}", stack.name),
            status: status.to_string(),
        }));
    }
    let has_ended = |it: &&StackResource| {
        matches!(it.status, Status::DeleteFailed | Status::DeleteSkipped) && it.time >= later
    };
    let ended = stacks.resource(&stack.id, &me.logical_id)?.filter(has_ended);
    Ok(ended.map(|it| Blocker::NotAwaited {
        what: format!("resource {}", me.logical_id),
        status: it.status.to_string(),
    }))
}
