//! Change sets: those through which an operation was started, and those that wait to be executed.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::registry::{Deployed, StackState};
use super::template::{Kind, Resource, Template};
use super::{properties, stack::Stack};
use crate::{StackOptions, StackStatus, World};

const EXECUTING: &str = "EXECUTE_IN_PROGRESS";

#[derive(Clone)]
pub(super) struct ChangeSet {
    pub id: String,
    pub name: String,
    pub created_at: Duration,
    pub execution_status: &'static str,
    /// Each as a `ResourceChange`.
    pub changes: Arc<[Value]>,
    /// The template that it would deploy, while it waits.
    pub template: Option<Template>,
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
        let waiting = self.view(stack).change_sets.iter_mut().filter(|set| set.template.is_some());
        waiting.for_each(|set| set.execution_status = "OBSOLETE");
        let state = &self.stacks.states[stack];
        let options = state.options;
        if !(options.change_set && (state.root == stack || options.include_nested_stacks)) {
            if !self.switches.stacks.change_set_id_lingers {
                self.view(stack).change_set_id = None;
            }
            return;
        }
        let changes = changes(state, target).into();
        let (uuid, created_at) = (self.uuid(), self.now);
        let name = format!("deploy-{}", &uuid[..8]);
        let id = self.params.arn("cloudformation", &format!("changeSet/{name}/{uuid}"));
        let view = self.view(stack);
        view.change_set_id = Some(id.clone());
        view.change_sets.push(ChangeSet {
            id,
            name,
            created_at,
            execution_status: EXECUTING,
            changes,
            template: None,
        });
    }
}

impl Stack {
    /// Makes a change set and doesn't execute it. Gives its id. To deploy the same template, use
    /// `create_with` or `update_with`, which make this one obsolete.
    pub fn propose(&self, name: &str, template: &Template, options: StackOptions) -> String {
        self.propose_under(None, name, template, options)
    }

    /// A stack that doesn't exist yet is made, in review. A nested stack's change set can't be executed by
    /// itself (API model).
    fn propose_under(
        &self,
        parent: Option<&str>,
        name: &str,
        template: &Template,
        options: StackOptions,
    ) -> String {
        if self.status().is_none() {
            self.simulator.with(|world| {
                world.open_stack(self.id(), parent);
                world.set_stack_status(self.id(), StackStatus::ReviewInProgress);
            });
        }
        let target = template.resolve();
        let mut changes = self.state(|state| changes(state, &target));
        let made: Vec<_> = changes
            .iter()
            .filter(|it| it["Action"] == "Add" || it["Replacement"] == "True")
            .cloned()
            .collect();
        let is_made = |it: &&Resource| made.iter().any(|change| change["LogicalResourceId"] == it.logical_id);
        let unknown: Vec<_> = target.iter().filter(is_made).filter_map(|it| it.kind.name()).collect();
        for change in &mut changes {
            let Some(new) = target.iter().find(|it| change["LogicalResourceId"] == it.logical_id) else {
                continue;
            };
            let old = self.state(|state| state.resources.get(&new.logical_id).cloned());
            match &new.kind {
                Kind::Nested(inner) if options.include_nested_stacks => {
                    let id = old.map_or_else(|| self.invent_name(new), |old| old.physical_id);
                    let child = self.simulator.stack(&id);
                    change["ChangeSetId"] = json!(child.propose_under(Some(self.id()), name, inner, options));
                }
                Kind::Custom { .. } => {
                    change["BeforeContext"] = json!(old.and_then(|old| context(&old.resource, &[])));
                    change["AfterContext"] = json!(context(new, &unknown));
                }
                // Whether a new image replaces a group depends on its `UpdatePolicy` (resource schema).
                Kind::Group(_) | Kind::Provider(_)
                    if template.has_replacing_updates && change["Replacement"] == "True" =>
                {
                    change["Replacement"] = json!("Conditional");
                }
                _ => {}
            }
        }
        self.simulator.with(|world| {
            let (uuid, created_at) = (world.uuid(), world.now);
            let id = world.params.arn("cloudformation", &format!("changeSet/{name}/{uuid}"));
            world.view(self.id()).change_sets.push(ChangeSet {
                id: id.clone(),
                name: name.into(),
                created_at,
                execution_status: if parent.is_some() { "UNAVAILABLE" } else { "AVAILABLE" },
                changes: changes.into(),
                template: Some(template.clone()),
            });
            id
        })
    }
}

/// A custom resource's properties, with a mark for each name that the deploy has yet to give
/// (cfn-roadmap#2113).
fn context(resource: &Resource, unknown: &[&str]) -> Option<String> {
    let Kind::Custom { properties, .. } = &resource.kind else { return None };
    let text = json!({ "Properties": properties::stringify(properties) }).to_string();
    let mask = |text: String, name: &&str| {
        text.replace(&format!("\"{name}\""), "\"{{changeSet:KNOWN_AFTER_APPLY}}\"")
    };
    Some(unknown.iter().fold(text, mask))
}

fn changes(state: &StackState, target: &[Resource]) -> Vec<Value> {
    let is_removed =
        |old: &&Deployed| !target.iter().any(|resource| resource.logical_id == old.resource.logical_id);
    let removals = state.resources.values().filter(is_removed).map(|old| removal(state, old));
    target.iter().filter_map(|resource| change(state, resource)).chain(removals).collect()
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
