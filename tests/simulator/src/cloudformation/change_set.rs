//! The change set through which an operation was started.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::registry::{Deployed, StackState};
use super::template::Resource;
use crate::{StackStatus, World};

const EXECUTING: &str = "EXECUTE_IN_PROGRESS";

#[derive(Clone)]
pub(super) struct ChangeSet {
    pub id: String,
    pub name: String,
    pub created_at: Duration,
    pub execution_status: &'static str,
    /// Each as a `ResourceChange`.
    pub changes: Arc<[Value]>,
}

impl ChangeSet {
    pub fn follow(&mut self, status: StackStatus, completes_before_cleanup: bool) {
        if self.execution_status == EXECUTING {
            self.execution_status = match status {
                StackStatus::CreateInProgress | StackStatus::UpdateInProgress => EXECUTING,
                StackStatus::UpdateCompleteCleanupInProgress if !completes_before_cleanup => EXECUTING,
                StackStatus::UpdateCompleteCleanupInProgress
                | StackStatus::CreateComplete
                | StackStatus::UpdateComplete => "EXECUTE_COMPLETE",
                _ => "EXECUTE_FAILED",
            };
        }
    }
}

impl World {
    /// Shows the change set of the operation that is starting, or that it has none.
    pub(super) fn show_change_set(&mut self, stack: &str, target: &[Resource]) {
        let state = &self.stacks.states[stack];
        let options = state.options;
        if !(options.change_set && (state.root == stack || options.include_nested_stacks)) {
            if !self.switches.stacks.change_set_id_lingers {
                self.view(stack).change_set_id = None;
            }
            return;
        }
        let is_removed =
            |old: &&Deployed| !target.iter().any(|resource| resource.logical_id == old.resource.logical_id);
        let removals = state.resources.values().filter(is_removed).map(|old| removal(state, old));
        let changes = target.iter().filter_map(|resource| change(state, resource)).chain(removals).collect();
        let (uuid, created_at) = (self.uuid(), self.now);
        let name = format!("deploy-{}", &uuid[..8]);
        let id = self.params.arn("cloudformation", &format!("changeSet/{name}/{uuid}"));
        let view = self.view(stack);
        view.change_set_id = Some(id.clone());
        view.change_sets.push(ChangeSet { id, name, created_at, execution_status: EXECUTING, changes });
    }
}

fn entry(action: &str, resource: &Resource, old: Option<&Deployed>) -> Value {
    json!({
        "Action": action,
        "LogicalResourceId": resource.logical_id,
        "PhysicalResourceId": old.map(|old| &old.physical_id),
        "ResourceType": resource.kind.resource_type(),
    })
}

/// A condition that turns false is a removal too (LocalStack's recordings from AWS).
fn removal(state: &StackState, old: &Deployed) -> Value {
    let mut entry = entry("Remove", &old.resource, Some(old));
    entry["PolicyAction"] = json!(if state.removed(old).kept { "Retain" } else { "Delete" });
    entry
}

fn change(state: &StackState, new: &Resource) -> Option<Value> {
    let Some(old) = state.resources.get(&new.logical_id) else { return Some(entry("Add", new, None)) };
    let mut entry = entry("Modify", new, Some(old));
    if old.resource.kind.name() != new.kind.name() {
        let kept = state.replaced(old, &Deployed { resource: new.clone(), ..old.clone() }).kept;
        entry["Replacement"] = json!("True");
        entry["PolicyAction"] = json!(if kept { "ReplaceAndRetain" } else { "ReplaceAndDelete" });
    } else if old.resource.kind != new.kind {
        entry["Replacement"] = json!(if new.kind.is_custom() { "Conditional" } else { "False" });
    } else if old.resource.has_policies_of(new) {
        return None;
    } else {
        entry["Replacement"] = json!("False");
    }
    Some(entry)
}
