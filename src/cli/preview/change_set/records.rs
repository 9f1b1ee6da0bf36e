//! CloudFormation's records as they would be during the deploy. The function's own inquiry reads them, and
//! so decides what is going just as it will then.

use crate::cli::error::Error;
use crate::cli::preview::deployment::{Deployment, Resource};
use crate::cli::preview::dry_run::DryRun;
use crate::model::snapshot::StackReads;
use crate::model::stacks::{Stack, StackResource, Status};
use crate::model::template::Template;

fn changed(after: &Deployment) -> impl Iterator<Item = &Deployment> {
    after.stacks().into_iter().filter(|stack| stack.change_set.is_some())
}

/// Each stack that changes is in progress, with its new template and parameters.
pub fn begin(after: &Deployment, records: &mut StackReads) {
    for Deployment { stack, template, change_set, .. } in changed(after) {
        let status =
            if stack.status.is_in_review() { Status::CreateInProgress } else { Status::UpdateInProgress };
        let described = Stack { status, change_set: change_set.clone(), ..stack.clone() };
        records.descriptions.insert(stack.id.clone(), Some(described));
        records.templates.insert(stack.id.clone(), template.clone().map(Template::into_policies));
    }
}

/// The cleanup has begun. `going` is what it deletes.
pub async fn clean_up(after: &Deployment, going: &[Resource<'_>], run: &mut DryRun<'_>) -> Result<(), Error> {
    let time = run.now;
    let event = |stack: &Stack, logical_id: &str, physical_id: &str, status| StackResource {
        stack_id: stack.id.clone(),
        logical_id: logical_id.to_owned(),
        physical_id: physical_id.to_owned(),
        is_nested_stack: false,
        resource_type: String::new(),
        status,
        reason: String::new(),
        time,
    };
    let of_stack = |stack: &Stack, status| event(stack, &stack.name, &stack.id, status);
    let resources = after.resources();
    for Deployment { stack, .. } in changed(after).filter(|it| !it.stack.status.is_in_review()) {
        let made = resources.iter().filter(|it| it.owner.stack.id == stack.id && it.is_new());
        let mut events = vec![of_stack(stack, Status::UpdateCompleteCleanupInProgress)];
        events.extend(made.map(|it| {
            event(stack, it.logical_id(), it.physical_id().unwrap_or_default(), Status::UpdateComplete)
        }));
        events.push(of_stack(stack, Status::UpdateInProgress));
        add_events(events, run).await?;
    }
    let stays = |stack: &Stack| after.stacks().iter().any(|it| it.stack.id == stack.id);
    let mut removed: Vec<_> = going.iter().map(|it| &it.owner.stack).filter(|stack| !stays(stack)).collect();
    removed.sort_by_key(|stack| &stack.id);
    removed.dedup_by_key(|stack| &stack.id);
    for stack in removed {
        add_events(vec![of_stack(stack, Status::DeleteInProgress)], run).await?;
    }
    Ok(())
}

/// `events` are one stack's, newest first. The first gives the stack's new status.
async fn add_events(events: Vec<StackResource>, run: &mut DryRun<'_>) -> Result<(), Error> {
    let (id, status) = (events[0].stack_id.clone(), events[0].status.clone());
    run.ask(|world| world.stacks.events_back_to(&id, |_, _| true).map(drop)).await?;
    let records = &mut run.model.world.stacks;
    records.events.entry(id.clone()).or_default().read.splice(0..0, events);
    if let Some(Some(stack)) = records.descriptions.get_mut(&id) {
        stack.status = status;
    }
    Ok(())
}
