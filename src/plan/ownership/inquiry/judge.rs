//! Whether the operation under way deletes one resource.
//!
//! A resource goes with its whole stack, or because an update cleans it up. A nested stack is itself
//! a resource of its parent, so the same question is asked of it, and so on upwards.

use std::time::SystemTime;

use super::cause::{Cause, Operation};
use super::declarations::{Declarations, Policy};
use super::update::{Making, Update};
use crate::model::blocker::Blocker;
use crate::model::snapshot::StackReads;
use crate::model::stacks::{Stack, StackResource, Status};
use crate::plan::{Gate, wait};
use crate::stored::rollback_record::{OnRollback, RollbackRecord};
use crate::stored::tags::Tagged;
use crate::stored::verdict::Verdict::{self, Going, MayBeGoing, Stays};
use crate::stored::verdict::{Doubt, Keeper};

/// How far back a stack's events are searched for one resource: about 20 calls.
const EVENTS_TO_SEARCH: usize = 2000;
const NOT_DELETED: Verdict = Stays(Keeper::NotDeleted);

#[derive(Clone, Copy)]
pub struct Resource<'a> {
    stack_id: &'a str,
    logical_id: &'a str,
    physical_id: &'a str,
}

impl<'a> Resource<'a> {
    /// For a group or a cluster, whose physical id is its name. `None` if no stack made it.
    pub fn tagged(thing: &'a Tagged) -> Option<Self> {
        Some(Self {
            stack_id: thing.declared_by()?,
            logical_id: thing.declared_as()?,
            physical_id: &thing.name,
        })
    }

    pub fn listed(it: &'a StackResource) -> Self {
        Self { stack_id: &it.stack_id, logical_id: &it.logical_id, physical_id: &it.physical_id }
    }
}

pub struct Judge<'a> {
    pub cause: &'a Cause,
    pub stacks: &'a StackReads,
    pub record: Option<RollbackRecord>,
    /// False in a preview, where the stack still has the template from before the deploy.
    pub knows_template: bool,
    /// Whether records that contradict each other are still taken for a late read.
    pub may_look_again: bool,
}

fn by_policy(policy: Option<Policy>) -> Verdict {
    match policy {
        Some(Policy::Delete) => Going,
        Some(Policy::Retain | Policy::RetainExceptOnCreate) => Stays(Keeper::Policy),
        None => MayBeGoing(Doubt::Unresolved),
    }
}

/// For a resource whose own creation is rolled back. `top` is the stack that the operation began on.
fn by_policy_on_rollback(policy: Option<Policy>, top: &Stack) -> Verdict {
    match policy {
        Some(Policy::RetainExceptOnCreate) => Going,
        Some(Policy::Retain) if top.retains_except_on_create => Going,
        policy => by_policy(policy),
    }
}

fn declarations<'a>(stack: &'a Stack, stacks: &'a StackReads) -> Gate<Option<Declarations<'a>>> {
    Ok(stacks.template(&stack.id)?.map(|template| Declarations { template, stack }))
}

/// The resource of a stack that has this physical id. One that an update removes may no longer be listed.
fn find<'a>(stacks: &'a StackReads, stack_id: &str, physical_id: &str) -> Gate<Option<Resource<'a>>> {
    let is_it = |it: &StackResource| it.physical_id == physical_id;
    if let Some(listed) = stacks.resources(stack_id)?.iter().find(|it| is_it(it)) {
        return Ok(Some(Resource::listed(listed)));
    }
    let events = stacks.events_back_to(stack_id, |event, newer| is_it(event) || newer >= EVENTS_TO_SEARCH)?;
    Ok(events.last().filter(|event| is_it(event)).map(Resource::listed))
}

/// What a rollback of the update under way would do to `group` and to each nested stack above it.
pub fn foresee_rollback(group: Resource, stacks: &StackReads, time: SystemTime) -> Gate<RollbackRecord> {
    let (mut record, mut next) = (RollbackRecord::new(time), Some(group));
    while let Some(resource) = next {
        let Some(stack) = stacks.stack(resource.stack_id)? else { break };
        if let Some((declared, root)) = declarations(stack, stacks)?.zip(stacks.stack(&stack.root)?) {
            let deletion = declared.deletion_policy(resource.logical_id);
            let added = by_policy_on_rollback(deletion, root);
            // No source says which of the two policies governs the new half of a replacement.
            let replacement = added
                .if_agreed_with(by_policy(deletion), Doubt::Unresolved)
                .if_agreed_with(by_policy(declared.replace_policy(resource.logical_id)), Doubt::Unresolved);
            record.insert(resource.physical_id, OnRollback { added, replacement });
        }
        next = stack.parent.as_deref().map(|parent| find(stacks, parent, &stack.id)).transpose()?.flatten();
    }
    Ok(record)
}

impl<'a> Judge<'a> {
    pub fn find(&self, stack_id: &str, physical_id: &str) -> Gate<Option<Resource<'a>>> {
        find(self.stacks, stack_id, physical_id)
    }

    /// `None` is a resource that no stack made.
    pub fn verdict(&self, resource: Option<Resource>) -> Gate<Verdict> {
        let Some(resource) = resource else { return Ok(Stays(Keeper::NoStack)) };
        // Another deployment's deletion is not ordered against ours, and CloudFormation cancels it
        // if we import one of its exports.
        let stack = self.stacks.stack(resource.stack_id)?.filter(|stack| stack.root == self.cause.root);
        let Some(stack) = stack else { return Ok(Stays(Keeper::OtherDeployment)) };
        let with_its_stack = match self.of_whole(stack)? {
            whole if whole.stays() => whole,
            whole => whole.and(self.in_deleted_stack(stack, resource)?),
        };
        Ok(with_its_stack.or(match self.cause.operation {
            Operation::Cleanup => self.in_cleanup(stack, resource)?,
            Operation::UpdateRollback => self.in_rollback(stack, resource)?,
            Operation::Deploy => self.in_deploy(stack, resource)?,
            Operation::Deletion | Operation::CreateRollback | Operation::None => NOT_DELETED,
        }))
    }

    fn late(&self, stack: &Stack) -> Gate<Verdict> {
        wait(self.may_look_again.then(|| Blocker::LateStackRecords { stack: stack.name.clone() }))?;
        Ok(MayBeGoing(Doubt::IncompleteRecords))
    }

    fn of_whole(&self, stack: &Stack) -> Gate<Verdict> {
        let is_teardown = matches!(self.cause.operation, Operation::Deletion | Operation::CreateRollback);
        match &stack.parent {
            _ if stack.id == self.cause.top => Ok(if is_teardown { Going } else { NOT_DELETED }),
            _ if stack.status == Status::DeleteComplete => Ok(NOT_DELETED),
            // Its deletion has begun, so only a retry further up can still keep something.
            _ if stack.status.is_tearing_down() => match self.stacks.stack(&self.cause.top)? {
                Some(top) if is_teardown => self.unless_retried(top),
                _ => Ok(Going),
            },
            _ if !is_teardown && is_updating(stack) => Ok(NOT_DELETED),
            None => Ok(NOT_DELETED),
            Some(parent) => match self.find(parent, &stack.id)? {
                Some(as_resource) => self.verdict(Some(as_resource)),
                None => Ok(MayBeGoing(Doubt::IncompleteRecords)),
            },
        }
    }

    /// The stack's status before this deletion. `None` if its events don't show the deletion yet.
    fn status_before_deletion<'s>(&'s self, stack: &'s Stack) -> Gate<Option<&'s Status>> {
        if stack.status != Status::DeleteInProgress {
            return Ok(Some(&stack.status));
        }
        let is_earlier =
            |event: &StackResource| event.is_the_stack() && event.status != Status::DeleteInProgress;
        Ok(match self.stacks.events_back_to(&stack.id, |event, _| is_earlier(event))? {
            [since @ .., last] if is_earlier(last) && since.iter().any(StackResource::is_the_stack) => {
                Some(&last.status)
            }
            _ => None,
        })
    }

    /// A deletion that follows a failed one can name resources to keep, and no read shows them.
    fn unless_retried(&self, stack: &Stack) -> Gate<Verdict> {
        match self.status_before_deletion(stack)? {
            _ if stack.is_force_deleted => Ok(MayBeGoing(Doubt::RetriedDeletion)),
            Some(Status::DeleteFailed) => Ok(MayBeGoing(Doubt::RetriedDeletion)),
            Some(_) => Ok(Going),
            None => self.late(stack),
        }
    }

    fn in_deleted_stack(&self, stack: &Stack, resource: Resource) -> Gate<Verdict> {
        let at_most = self.unless_retried(stack)?;
        let before = self.status_before_deletion(stack)?;
        let has_settled = before.is_some_and(Status::is_settled);
        // Such a stack has parts of two templates, and shows only one.
        if matches!(before, Some(Status::UpdateFailed | Status::UpdateRollbackFailed)) {
            return Ok(MayBeGoing(Doubt::FailedUpdate));
        }
        let listed = self
            .stacks
            .resources(&stack.id)?
            .iter()
            .find(|it| it.physical_id == resource.physical_id && it.logical_id == resource.logical_id);
        match listed {
            Some(listed) if listed.status == Status::DeleteSkipped => return Ok(Stays(Keeper::Policy)),
            Some(_) => {}
            // An earlier update let go of it, and its tags stayed.
            None if has_settled || self.membership(resource, None)? == Some(false) => return Ok(NOT_DELETED),
            None => return Ok(MayBeGoing(Doubt::IncompleteRecords)),
        }
        let Some(declared) = declarations(stack, self.stacks)? else {
            return Ok(MayBeGoing(Doubt::Unparsable));
        };
        let policy = declared.deletion_policy(resource.logical_id);
        let top = self.stacks.stack(&self.cause.top)?.unwrap_or(stack);
        let on_rollback = by_policy_on_rollback(policy, top);
        let either = on_rollback.if_agreed_with(by_policy(policy), Doubt::Unresolved);
        Ok(at_most.and(match self.cause.operation {
            Operation::CreateRollback if stack.id == top.id => on_rollback,
            // A nested stack is deleted, and not rolled back, when its parent rolls back. A create
            // that fails with `OnFailure: DELETE` is the same.
            Operation::CreateRollback | Operation::UpdateRollback => either,
            _ if matches!(before, Some(Status::CreateFailed | Status::CreateInProgress)) => either,
            _ => by_policy(policy),
        }))
    }

    fn in_cleanup(&self, stack: &Stack, resource: Resource) -> Gate<Verdict> {
        match stack.status {
            Status::UpdateCompleteCleanupInProgress => {}
            Status::UpdateInProgress => return self.late(stack),
            _ => return Ok(NOT_DELETED),
        }
        let Some(update) = Update::of(stack, self.stacks)? else { return self.late(stack) };
        let Some(declared) = declarations(stack, self.stacks)? else {
            return Ok(MayBeGoing(Doubt::Unparsable));
        };
        let Resource { logical_id, physical_id, .. } = resource;
        let verdict = match declared.includes(logical_id) {
            _ if update.has_moved_on(logical_id, physical_id) => {
                by_policy(declared.replace_policy(logical_id))
            }
            Some(true) => return Ok(NOT_DELETED),
            // The policy that governs a removal was in the previous template.
            includes => {
                let change_set =
                    stack.change_set.as_deref().map(|id| self.stacks.change_set(id)).transpose()?;
                let change_set = change_set.flatten().filter(|it| update.executes(it.created_at));
                let mut removals = change_set.iter().flat_map(|it| &it.removals);
                match removals.find(|it| it.logical_id == logical_id && it.physical_id == physical_id) {
                    Some(removal) if removal.is_retained == Some(false) => return Ok(Going),
                    Some(removal) if removal.is_retained == Some(true) => return Ok(Stays(Keeper::Policy)),
                    None if includes.is_none() && change_set.is_some() => return Ok(NOT_DELETED),
                    _ if includes.is_none() => return Ok(MayBeGoing(Doubt::Unresolved)),
                    _ => MayBeGoing(Doubt::EarlierTemplate),
                }
            }
        };
        if verdict.stays() {
            return Ok(verdict);
        }
        Ok(match self.membership(resource, Some(update.settled_at))? {
            Some(true) => verdict,
            Some(false) => NOT_DELETED,
            None => verdict.and(MayBeGoing(Doubt::IncompleteRecords)),
        })
    }

    /// Whether the stack still has the resource, by its latest event. A resource keeps its stack's tags
    /// after it is retained, or after a cleanup that ended by `given_up_by` failed to delete it.
    fn membership(&self, resource: Resource, given_up_by: Option<SystemTime>) -> Gate<Option<bool>> {
        Ok(self.latest_event(resource)?.map(|event| match event.status {
            Status::DeleteSkipped | Status::DeleteComplete => false,
            Status::DeleteFailed => given_up_by.is_none_or(|time| event.time > time),
            _ => true,
        }))
    }

    /// Like [`Judge::verdict`], and tells a resource that an earlier cleanup failed to delete from
    /// one that nobody tried to.
    pub fn verdict_after_failure(&self, resource: Option<Resource>) -> Gate<Verdict> {
        let verdict = self.verdict(resource)?;
        let Some(resource) = resource.filter(|_| verdict == NOT_DELETED) else { return Ok(verdict) };
        let has_failed = self.latest_event(resource)?.is_some_and(|it| it.status == Status::DeleteFailed);
        Ok(if has_failed { Stays(Keeper::Abandoned) } else { verdict })
    }

    fn latest_event(&self, resource: Resource) -> Gate<Option<&StackResource>> {
        let is_it = |it: &StackResource| {
            it.logical_id == resource.logical_id && it.physical_id == resource.physical_id
        };
        let is_last = |event: &StackResource, newer| is_it(event) || newer >= EVENTS_TO_SEARCH;
        Ok(self.stacks.events_back_to(resource.stack_id, is_last)?.last().filter(|event| is_it(event)))
    }

    fn in_rollback(&self, stack: &Stack, resource: Resource) -> Gate<Verdict> {
        if !is_updating(stack) {
            return Ok(NOT_DELETED);
        }
        let Some(update) = Update::of(stack, self.stacks)? else { return self.late(stack) };
        let Some(making) = update.making_of(resource.logical_id, resource.physical_id) else {
            return Ok(NOT_DELETED);
        };
        let record = self.record.as_ref().filter(|record| update.sent(record.time));
        let Some(recorded) = record.and_then(|record| record.get(resource.physical_id)) else {
            return Ok(MayBeGoing(Doubt::EarlierTemplate));
        };
        Ok(match making {
            Making::Added => recorded.added,
            // The template that the stack goes back to has a policy for this logical id too.
            Making::Replacement => match declarations(stack, self.stacks)? {
                Some(old) => {
                    let by_old = by_policy(old.replace_policy(resource.logical_id));
                    recorded.replacement.if_agreed_with(by_old, Doubt::EarlierTemplate)
                }
                None => MayBeGoing(Doubt::Unparsable),
            },
        })
    }

    fn in_deploy(&self, stack: &Stack, resource: Resource) -> Gate<Verdict> {
        let is_kept = self.knows_template
            && declarations(stack, self.stacks)?
                .is_some_and(|it| it.includes(resource.logical_id) == Some(true));
        Ok(if is_kept { NOT_DELETED } else { MayBeGoing(Doubt::BeforeCleanup) })
    }
}

fn is_updating(stack: &Stack) -> bool {
    use Status::*;
    matches!(
        stack.status,
        UpdateInProgress
            | UpdateFailed
            | UpdateCompleteCleanupInProgress
            | UpdateRollbackInProgress
            | UpdateRollbackFailed
            | UpdateRollbackCompleteCleanupInProgress
    )
}
