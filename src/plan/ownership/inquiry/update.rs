//! What the update under way has done in one stack, as its events tell.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::model::snapshot::StackReads;
use crate::model::stacks::{Stack, StackResource, Status};
use crate::plan::Gate;

/// How an update came to make a resource.
pub enum Making {
    Added,
    Replacement,
}

pub struct Update<'a> {
    /// Newest first. With rollback turned off they span every attempt since the stack last settled.
    events: &'a [StackResource],
    /// When the stack last settled.
    pub settled_at: SystemTime,
}

impl<'a> Update<'a> {
    /// `None` if the events and the stack's status disagree, so that one of the two reads is late.
    pub fn of(stack: &Stack, stacks: &'a StackReads) -> Gate<Option<Self>> {
        let has_settled = |event: &StackResource| event.is_the_stack() && event.status.is_settled();
        let events = stacks.events_back_to(&stack.id, |event, _| has_settled(event))?;
        let settled_at =
            events.last().filter(|event| has_settled(event)).map_or(UNIX_EPOCH, |event| event.time);
        let latest = events.iter().find(|event| event.is_the_stack());
        Ok(latest.filter(|event| event.status == stack.status).map(|_| Self { events, settled_at }))
    }

    fn of_stack(&self) -> impl Iterator<Item = &StackResource> {
        self.events.iter().filter(|event| event.is_the_stack())
    }

    fn of_resource(&self, logical_id: &str) -> impl DoubleEndedIterator<Item = &StackResource> {
        self.events.iter().filter(move |event| event.logical_id == logical_id && !event.is_the_stack())
    }

    /// Whether this update sent the request that was made at `time`, which is cut to whole seconds.
    pub fn sent(&self, time: SystemTime) -> bool {
        let began = self.of_stack().find(|event| event.status == Status::UpdateInProgress);
        time > self.settled_at && began.is_some_and(|began| time + Duration::from_secs(1) > began.time)
    }

    /// Whether a change set that the stack names is the one being executed. It may be an earlier
    /// update's, but each update makes all change sets that are older than itself obsolete.
    pub fn executes(&self, created_at: SystemTime) -> bool {
        created_at >= self.settled_at && !self.of_stack().any(|event| event.status == Status::UpdateFailed)
    }

    /// Whether the logical id now stands for another resource than `physical_id`.
    pub fn has_moved_on(&self, logical_id: &str, physical_id: &str) -> bool {
        let is_done =
            |event: &&StackResource| matches!(event.status, Status::UpdateComplete | Status::CreateComplete);
        self.of_resource(logical_id).find(is_done).is_some_and(|event| event.physical_id != physical_id)
    }

    /// `None` for a resource that was there before.
    pub fn making_of(&self, logical_id: &str, physical_id: &str) -> Option<Making> {
        self.of_resource(logical_id).find(|event| event.physical_id == physical_id)?;
        // The first event of a replacement still has the old physical id.
        match self.of_resource(logical_id).next_back()? {
            first if first.status == Status::CreateInProgress => Some(Making::Added),
            first if first.physical_id != physical_id => Some(Making::Replacement),
            _ => None,
        }
    }
}
