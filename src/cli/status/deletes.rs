//! The Deletes that have begun and not finished, and whether each still runs.

use std::time::Duration;

use serde::Serialize;

use crate::cli::holdings::Holding;
use crate::cli::output::{serialize_blockers, timestamp};
use crate::model::blocker::Blocker;
use crate::model::snapshot::{Need, Snapshot};
use crate::model::stacks::{StackResource, Status};
use crate::stored::id::Holder;

/// How far back a stack's events are searched for the Delete: a few calls.
const EVENTS_TO_SEARCH: usize = 299;
/// A claim's time is cut to whole seconds, and comes from another clock than the stack's records.
const CLEARLY_LATER: Duration = Duration::from_secs(5);

#[derive(Debug, Serialize)]
pub struct Delete {
    pub stack: String,
    pub resource_type: &'static str,
    pub subject: String,
    pub began: String,
    /// Why it failed. `None` while it runs.
    pub failure: Option<String>,
    #[serde(serialize_with = "serialize_blockers")]
    pub waiting_for: Vec<Blocker>,
}

impl Delete {
    pub fn of(holding: &Holding, world: &Snapshot) -> Result<Self, Need> {
        Ok(Self {
            stack: holding.claim.stack_name.clone(),
            resource_type: holding.generation.kind.resource_type(),
            subject: holding.subject(),
            began: timestamp(holding.claim.time),
            failure: failure(holding, world)?,
            waiting_for: Vec::new(),
        })
    }
}

fn failure(holding: &Holding, world: &Snapshot) -> Result<Option<String>, Need> {
    let Some(stack) = holding.stack(world)? else { return Ok(Some("its stack no longer exists".to_owned())) };
    let is_its = |event: &StackResource| {
        Holder::new(&stack.id, &event.logical_id) == holding.claim.holder
            && matches!(event.status, Status::DeleteInProgress | Status::DeleteFailed)
    };
    let events =
        world.stacks.events_back_to(&stack.id, |event, newer| is_its(event) || newer >= EVENTS_TO_SEARCH)?;
    if let Some(event) = events.last().filter(|it| is_its(it) && it.status == Status::DeleteFailed) {
        return Ok(Some(event.reason.clone()));
    }
    let has_moved_on = stack.updated_at.is_some_and(|time| time > holding.claim.time + CLEARLY_LATER);
    Ok((has_moved_on || !stack.status.is_in_progress())
        .then(|| format!("CloudFormation has stopped waiting for it, and the stack is {}", stack.status)))
}
