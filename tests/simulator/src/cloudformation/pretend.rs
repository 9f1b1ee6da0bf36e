//! Stacks for tests that send single requests, with no operation behind them.

use serde_json::Value;

use super::ledger::Subject;
use super::registry::Deletion;
use super::stack::Stack;
use crate::api::input::text;
use crate::{Answer, StackStatus, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Deleting,
    Updating,
    CleaningUp,
}

impl Stack {
    /// Puts the stack in a phase, with the stack events that lead there, and touches no resource. The stack
    /// may be deleted or unknown. Nested stacks keep their status.
    ///
    /// After `Deleting`, [`Stack::delete`] carries on the same deletion. Any other operation first
    /// completes a pretended update.
    pub fn pretend(&self, phase: Phase) {
        let status = self.status();
        match phase {
            Phase::Deleting if status == Some(StackStatus::DeleteInProgress) => return,
            Phase::Updating if status == Some(StackStatus::UpdateInProgress) => return,
            Phase::CleaningUp if status == Some(StackStatus::UpdateCompleteCleanupInProgress) => return,
            Phase::Deleting => {
                self.end_pretended_update();
                self.begin_deletion(Deletion::default());
            }
            Phase::Updating => {
                self.end_pretended_update();
                self.begin_direct_update();
            }
            Phase::CleaningUp => {
                self.begin_direct_update();
                self.set_status(StackStatus::UpdateCompleteCleanupInProgress);
            }
        }
        self.start();
        self.state(|state| state.pretending = true);
    }

    fn begin_direct_update(&self) {
        self.set_status(StackStatus::UpdateInProgress);
        self.start();
        self.state(|state| state.options = Default::default());
        self.simulator.with(|world| {
            world.show_change_set(self.id(), &[]);
            let view = world.view(self.id());
            (view.deleted_at, view.deletion_mode, view.options) = (None, None, Default::default());
        });
    }

    pub(super) fn end_pretended_update(&self) {
        if self.state(|state| state.pretending) && self.status() != Some(StackStatus::DeleteInProgress) {
            self.set_status(StackStatus::UpdateCompleteCleanupInProgress);
            self.simulator.with(|world| world.view(self.id()).leaving.clear());
            self.set_status(StackStatus::UpdateComplete);
        }
    }
}

impl World {
    pub(super) fn show_request(&mut self, event: &Value) {
        self.show_for(event, text(&event["PhysicalResourceId"]), "IN_PROGRESS", "");
    }

    pub(super) fn show_answer(&mut self, event: &Value, answer: &Answer) {
        let given = text(&event["PhysicalResourceId"]);
        let id = if answer.succeeded() || given.is_empty() { &answer.physical_id } else { given };
        if id != given {
            self.show_for(event, id, "IN_PROGRESS", "");
        }
        match answer.succeeded() {
            true => self.show_for(event, id, "COMPLETE", ""),
            false => self.show_for(event, id, "FAILED", &answer.reason),
        }
    }

    fn show_for(&mut self, event: &Value, physical_id: &str, stage: &str, reason: &str) {
        let [stack, logical_id, resource_type, action] =
            ["StackId", "LogicalResourceId", "ResourceType", "RequestType"].map(|field| text(&event[field]));
        if self.stack_status(stack).is_some() && ["Create", "Update", "Delete"].contains(&action) {
            let status = format!("{}_{stage}", action.to_uppercase());
            self.show(Subject { stack, logical_id, resource_type }, physical_id, &status, reason);
        }
    }
}
