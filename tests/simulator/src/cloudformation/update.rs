//! The phases of a create or an update: forward, rollback and cleanup (CloudFormation guide).
//!
//! A nested stack goes through each phase within the same phase of its parent.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::order::{Order, in_order};
use super::registry::{Deployed, Health, Leftover, Rollout};
use super::stack::Stack;
use super::template::{Resource, Template};
use crate::{Rollback, StackStatus};

/// A Delete that fails in cleanup is tried this often, and then the resource is dropped.
const CLEANUP_ATTEMPTS: u32 = 3;

impl Stack {
    /// Creates the resources of a new stack.
    pub(super) async fn build(&self, template: &Template) -> bool {
        let succeeded = self.apply(template).await;
        self.state(|state| {
            (state.resources, state.template) = (state.latest(), template.clone());
            state.rollout = None;
        });
        succeeded
    }

    pub(super) async fn go_forward(&self, template: &Template) -> bool {
        self.set_status(StackStatus::UpdateInProgress);
        self.apply(template).await
    }

    /// Creates what is new and updates what differs. Reads show the template that the stack is heading
    /// for (aws-cdk, docs/CLOUDFORMATION.md).
    fn apply<'a>(&'a self, template: &'a Template) -> BoxFuture<'a, bool> {
        let target = template.resolve();
        self.simulator.with(|world| {
            let state = world.stacks.state(self.id());
            let (template, options) = (template.clone(), state.options);
            state.rollout = Some(Rollout { template, target: target.clone(), changes: Default::default() });
            world.view(self.id()).options = options;
            world.show_change_set(self.id(), &target);
        });
        self.show_template(template, true);
        async move { in_order(&target, Order::Build, |index| self.apply_one(&target[index])).await }.boxed()
    }

    async fn apply_one(&self, resource: &Resource) -> bool {
        let existing = self.state(|state| state.resources.get(&resource.logical_id).cloned());
        let attempt = match existing {
            _ if self.is_cancelled() => return false,
            Some(old) if old.health == Health::Complete && old.resource.kind == resource.kind => {
                self.keep_resource(&old, resource).await
            }
            Some(old) if old.health == Health::CreateFailed && resource.kind.is_custom() => {
                self.create_resource(resource).await
            }
            Some(old) => self.update_resource(&old, resource).await,
            None => self.create_resource(resource).await,
        };
        let succeeded = attempt.as_ref().is_some_and(|new| new.health == Health::Complete);
        self.state(|state| {
            let rollout = state.rollout.as_mut().expect("an operation is under way");
            rollout.changes.extend(attempt.map(|new| (resource.logical_id.clone(), new)));
        });
        if !succeeded && self.simulator.with(|world| world.switches.failure_cancels_siblings) {
            self.cancel();
        }
        succeeded
    }

    /// Ends the forward phase. A nested stack then waits in this status while its siblings update.
    pub(super) fn await_cleanup(&self) {
        let (current, leftovers) = self.state(|state| {
            let current = state.rollout.as_ref().expect("an update is under way").changes.clone();
            let leftover = |old: &Deployed| match current.get(&old.resource.logical_id) {
                None => Some(state.removed(old)),
                Some(new) => (new.physical_id != old.physical_id).then(|| state.replaced(old, new)),
            };
            state.leftovers = state.resources.values().filter_map(leftover).collect();
            (current, state.leftovers.clone())
        });
        self.simulator.with(|world| world.relist(self.id(), &current, &leftovers));
        self.set_status(StackStatus::UpdateCompleteCleanupInProgress);
    }

    /// Deletes leftovers, with their old ids and properties, in the reverse order of the template that they
    /// came from. Failures stop nothing.
    pub(super) fn clean_up(&self) -> BoxFuture<'_, ()> {
        let rolled_back = self.status() == Some(StackStatus::UpdateRollbackCompleteCleanupInProgress);
        let children = self.updated_children();
        let (mut order, leftovers) = self.state(|state| {
            let rollout = state.rollout.clone().expect("an update is under way");
            if rolled_back {
                return (rollout.target, state.leftovers.clone());
            }
            let before = std::mem::replace(&mut state.resources, rollout.changes);
            let mut strays = std::mem::take(&mut state.strays);
            strays.retain(|stray| !state.has(&stray.deployed));
            state.leftovers.extend(strays);
            state.template = rollout.template;
            (before.into_values().map(|old| old.resource).collect(), state.leftovers.clone())
        });
        for Leftover { deployed, .. } in &leftovers {
            if !order.iter().any(|resource| resource.logical_id == deployed.resource.logical_id) {
                order.push(deployed.resource.clone());
            }
        }
        async move {
            let clean = |index: usize| self.clean_up_one(&order[index].logical_id, &children, &leftovers);
            in_order(&order, Order::Teardown, clean).await;
            let (resources, template) = self.state(|state| {
                (state.rollout, state.leftovers) = (None, Vec::new());
                (state.resources.clone(), state.template.clone())
            });
            self.simulator.with(|world| world.relist(self.id(), &resources, &[]));
            self.show_template(&template, true);
            self.set_status(match rolled_back {
                true => StackStatus::UpdateRollbackComplete,
                false => StackStatus::UpdateComplete,
            });
        }
        .boxed()
    }

    async fn clean_up_one(&self, logical_id: &str, children: &[Deployed], leftovers: &[Leftover]) -> bool {
        for child in children {
            if child.resource.logical_id == logical_id {
                self.begin_step(&child.resource, "Update", &child.physical_id);
                self.child(&child.physical_id).clean_up().await;
                self.show(&child.resource, &child.physical_id, "UPDATE_COMPLETE", "");
            }
        }
        for leftover in leftovers {
            if leftover.deployed.resource.logical_id != logical_id {
                continue;
            }
            for attempt in 1..=CLEANUP_ATTEMPTS {
                if self.dispose_of(leftover, false).await || attempt == CLEANUP_ATTEMPTS {
                    break;
                }
                tokio::time::sleep(self.simulator.params().cleanup_retry).await;
            }
        }
        true
    }

    /// Reverses the updates in the old order, and leaves what the update made to the cleanup.
    pub(super) fn roll_back(&self) -> BoxFuture<'_, bool> {
        let switches = self.switches();
        let (before, latest, template) = self.state(|state| {
            let added = state.changes().filter(|new| !state.resources.contains_key(&new.resource.logical_id));
            state.leftovers = added.map(|new| state.undone(new, &switches)).collect();
            (state.resources.clone(), state.latest(), state.template.clone())
        });
        self.simulator.with(|world| world.relist(self.id(), &latest, &[]));
        self.show_template(&template, switches.parameters_follow_rollback);
        self.set_status(StackStatus::UpdateRollbackInProgress);
        async move {
            let order: Vec<_> = before.values().map(|old| old.resource.clone()).collect();
            let reverse = |index: usize| {
                let id = &order[index].logical_id;
                self.reverse(&before[id], &latest[id])
            };
            if !in_order(&order, Order::Build, reverse).await {
                return false;
            }
            let (resources, leftovers) =
                self.state(|state| (state.resources.clone(), state.leftovers.clone()));
            self.simulator.with(|world| world.relist(self.id(), &resources, &leftovers));
            self.set_status(StackStatus::UpdateRollbackCompleteCleanupInProgress);
            true
        }
        .boxed()
    }

    async fn reverse(&self, old: &Deployed, new: &Deployed) -> bool {
        let was_replaced = new.physical_id != old.physical_id;
        if self.updated_children().iter().any(|child| child.physical_id == old.physical_id) {
            return self.roll_back_nested(old).await;
        }
        if !was_replaced && new.resource.kind == old.resource.kind {
            return true;
        }
        let switches = self.simulator.with(|world| world.switches.clone());
        let leave = || self.state(|state| state.leftovers.push(state.undone(new, &switches.stacks)));
        let was_answered = new.resource.kind.is_custom() && new.health == Health::Complete;
        let form = if was_answered { switches.rollback } else { Rollback::DeleteNewId };
        if was_replaced && form != Rollback::ReverseUpdate {
            leave();
        }
        if was_replaced && form == Rollback::DeleteNewId {
            self.show(&old.resource, &old.physical_id, "UPDATE_COMPLETE", "");
            return true;
        }
        let attempt = self.update_resource(new, &old.resource).await;
        let Some(restored) = attempt.filter(|restored| restored.health == Health::Complete) else {
            return false;
        };
        if restored.physical_id != old.physical_id {
            // The reverse Update returned yet another id, which is a replacement like any other.
            if !was_replaced {
                leave();
            }
            self.state(|state| state.resources.insert(old.resource.logical_id.clone(), restored));
        }
        true
    }

    /// What the update made stays in the stack, for its deletion to find.
    pub(super) fn abandon_rollback(&self) {
        for child in self.updated_children() {
            self.child(&child.physical_id).abandon_rollback();
        }
        let switches = self.switches();
        self.state(|state| {
            // A rollback that fails may not have reached every replacement.
            let unreached = state.changes().filter(|new| !new.resource.kind.is_custom() && !state.has(new));
            let unreached: Vec<_> = unreached.map(|new| state.undone(new, &switches)).collect();
            let mut strays = std::mem::take(&mut state.leftovers);
            strays.retain(|left| left.undoing && left.deployed.resource.kind.is_custom());
            state.strays.extend(strays.into_iter().chain(unreached));
            state.rollout = None;
        });
        self.set_status(StackStatus::UpdateRollbackFailed);
    }

    /// Ends a failed update whose rollback is off. What succeeded stays, and no cleanup runs.
    pub(super) fn stop_short(&self) {
        let (children, switches) = (self.updated_children(), self.switches());
        children.iter().for_each(|child| self.child(&child.physical_id).stop_short());
        let resources = self.state(|state| {
            let rollout = state.rollout.take().expect("an update is under way");
            for (id, mut new) in rollout.changes {
                if children.iter().any(|child| child.physical_id == new.physical_id) {
                    new.health = Health::UpdateFailed;
                }
                match state.resources.get(&id) {
                    Some(old) if old.physical_id != new.physical_id => {
                        let is_remembered =
                            switches.failed_update_remembers_replaced_id || !old.resource.kind.is_custom();
                        state.strays.extend(is_remembered.then_some(state.replaced(old, &new)));
                    }
                    Some(old)
                        if new.health != Health::Complete && !switches.failed_update_keeps_new_properties =>
                    {
                        new.resource = old.resource.clone();
                    }
                    _ => {}
                }
                state.resources.insert(id, new);
            }
            (state.template, state.leftovers) = (rollout.template, Vec::new());
            state.resources.clone()
        });
        self.simulator.with(|world| world.relist(self.id(), &resources, &[]));
        self.set_status(StackStatus::UpdateFailed);
    }

    /// The nested stacks that take part in the update under way.
    fn updated_children(&self) -> Vec<Deployed> {
        self.simulator.with(|world| {
            let states = &world.stacks.states;
            let takes_part =
                |new: &&Deployed| new.resource.kind.is_nested() && states[&new.physical_id].rollout.is_some();
            states[self.id()].changes().filter(takes_part).cloned().collect()
        })
    }

    fn show_template(&self, template: &Template, with_parameters: bool) {
        self.simulator.with(|world| {
            let view = world.view(self.id());
            view.show_template(template);
            if with_parameters {
                view.show_parameters(template);
            }
        });
    }
}
