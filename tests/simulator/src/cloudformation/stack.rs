//! Stack operations: create, update with cleanup, rollback and delete (CloudFormation guide).

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::watch;

use super::order::{Order, in_order};
use super::resource::Deployed;
use super::template::{Kind, Resource, Template};
use crate::{Answer, Rollback, Simulator};

/// A Delete that fails in cleanup is tried this often, and then the resource is dropped.
const CLEANUP_ATTEMPTS: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackStatus {
    CreateComplete,
    RollbackComplete,
    RollbackFailed,
    UpdateComplete,
    UpdateRollbackComplete,
    UpdateRollbackFailed,
    DeleteComplete,
    DeleteFailed,
}

/// One finished step on one resource.
#[derive(Clone, Debug)]
pub struct StackEvent {
    pub logical_id: String,
    /// `Create`, `Update` or `Delete`.
    pub action: &'static str,
    pub physical_id: String,
    pub succeeded: bool,
    pub reason: String,
    pub started_at: Duration,
    pub ended_at: Duration,
    /// A custom resource's answer.
    pub answer: Option<Answer>,
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub status: StackStatus,
    /// In the order in which they ended.
    pub events: Vec<StackEvent>,
    pub took: Duration,
}

impl Outcome {
    /// A line for each failed step, those of cleanup included.
    pub fn failures(&self) -> String {
        let failed = self.events.iter().filter(|event| !event.succeeded);
        failed.map(|event| format!("{} {}: {}\n", event.action, event.logical_id, event.reason)).collect()
    }

    /// The last step of this kind on a resource.
    #[track_caller]
    pub fn event(&self, action: &str, logical_id: &str) -> &StackEvent {
        let found =
            self.events.iter().rfind(|event| event.action == action && event.logical_id == logical_id);
        found.unwrap_or_else(|| panic!("no {action} of {logical_id} in {:#?}", self.events))
    }

    /// Panics, with the reasons, unless the stack ended in this status.
    #[track_caller]
    pub fn expect(self, status: StackStatus) -> Self {
        assert_eq!(self.status, status, "\n{}", self.failures());
        self
    }
}

/// A stack. Run one operation on it at a time; a clone can cancel that operation.
#[derive(Clone)]
pub struct Stack {
    pub(super) simulator: Simulator,
    id: String,
    state: Arc<Mutex<StackState>>,
    cancelled: watch::Sender<bool>,
}

#[derive(Default)]
struct StackState {
    resources: BTreeMap<String, Deployed>,
    /// What the operation under way has tried to create or update, by logical id.
    changes: BTreeMap<String, Change>,
    events: Vec<StackEvent>,
    can_cancel: bool,
}

#[derive(Clone)]
struct Change {
    after: Deployed,
    succeeded: bool,
}

impl Simulator {
    /// An empty stack. Pass a whole stack id for a second stack with the name of an earlier one.
    pub fn stack(&self, name: &str) -> Stack {
        let cancelled = watch::Sender::new(false);
        Stack { simulator: self.clone(), id: self.stack_id(name), state: Arc::default(), cancelled }
    }
}

impl Stack {
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn name(&self) -> &str {
        self.id.split('/').nth(1).unwrap_or(&self.id)
    }

    pub fn physical_id(&self, logical_id: &str) -> Option<String> {
        self.state().resources.get(logical_id).map(|deployed| deployed.physical_id.clone())
    }

    pub async fn create(&self, template: &Template) -> Outcome {
        assert!(self.state().resources.is_empty(), "stack {} already exists", self.name());
        let started_at = self.simulator.elapsed();
        let (succeeded, changes) = self.apply(&template.resolve()).await;
        self.state().resources = changes.into_iter().map(|(id, change)| (id, change.after)).collect();
        let status = if succeeded {
            StackStatus::CreateComplete
        } else if self.delete_all().await {
            StackStatus::RollbackComplete
        } else {
            StackStatus::RollbackFailed
        };
        self.finish(status, started_at)
    }

    pub async fn update(&self, template: &Template) -> Outcome {
        let started_at = self.simulator.elapsed();
        let (before, target) = (self.state().resources.clone(), template.resolve());
        let (succeeded, changes) = self.apply(&target).await;
        if !succeeded {
            let status = self.roll_back(before, &target, changes).await;
            return self.finish(status, started_at);
        }
        let after: BTreeMap<_, _> = (target.into_iter())
            .map(|resource| {
                let id = resource.logical_id.clone();
                let physical_id = changes.get(&id).map_or_else(|| &before[&id], |change| &change.after);
                (id, Deployed { resource, physical_id: physical_id.physical_id.clone() })
            })
            .collect();
        self.state().resources = after.clone();
        // Removed and replaced resources go only now, with their old ids and properties.
        let stays = |old: &Deployed| {
            after.get(&old.resource.logical_id).is_some_and(|new| new.physical_id == old.physical_id)
        };
        let order: Vec<_> = before.values().map(|old| old.resource.clone()).collect();
        self.clean_up(&order, before.into_values().filter(|old| !stays(old)).collect()).await;
        self.finish(StackStatus::UpdateComplete, started_at)
    }

    /// After `DeleteFailed`, another call tries what is left.
    pub async fn delete(&self) -> Outcome {
        let started_at = self.simulator.elapsed();
        let status =
            if self.delete_all().await { StackStatus::DeleteComplete } else { StackStatus::DeleteFailed };
        self.finish(status, started_at)
    }

    /// Stops waiting for a create or update, and rolls it back. In cleanup it is too late.
    pub fn cancel(&self) {
        if self.state().can_cancel {
            self.cancelled.send_replace(true);
        }
    }

    /// Creates what is new and updates what differs. Nothing is sent for an unchanged resource.
    async fn apply(&self, target: &[Resource]) -> (bool, BTreeMap<String, Change>) {
        self.state().can_cancel = true;
        let succeeded = in_order(target, Order::Build, |index| self.apply_one(&target[index])).await;
        let was_cancelled = self.cancelled.send_replace(false);
        let mut state = self.state();
        state.can_cancel = false;
        (succeeded && !was_cancelled, std::mem::take(&mut state.changes))
    }

    async fn apply_one(&self, resource: &Resource) -> bool {
        let existing = self.state().resources.get(&resource.logical_id).cloned();
        let attempt = match existing {
            _ if self.is_cancelled() => return false,
            Some(existing) if existing.resource.kind == resource.kind => return true,
            Some(existing) => self.update_resource(&existing, resource).await,
            None => self.create_resource(resource).await,
        };
        if let Some(physical_id) = attempt.physical_id {
            let after = Deployed { resource: resource.clone(), physical_id };
            self.state()
                .changes
                .insert(resource.logical_id.clone(), Change { after, succeeded: attempt.succeeded });
        }
        if !attempt.succeeded && self.simulator.with(|world| world.switches.failure_cancels_siblings) {
            self.cancel();
        }
        attempt.succeeded
    }

    /// Reverses the updates in the old order, and then deletes what the update made.
    async fn roll_back(
        &self,
        before: BTreeMap<String, Deployed>,
        target: &[Resource],
        changes: BTreeMap<String, Change>,
    ) -> StackStatus {
        let created = changes.iter().filter(|(id, _)| !before.contains_key(*id));
        let leftovers = Mutex::new(created.map(|(_, change)| change.after.clone()).collect::<Vec<_>>());
        let order: Vec<_> = before.values().map(|old| old.resource.clone()).collect();
        let reverse = |index: usize| {
            let id = &order[index].logical_id;
            self.reverse(&before[id], changes.get(id), &leftovers)
        };
        let reversed = in_order(&order, Order::Build, reverse).await;
        let leftovers = leftovers.into_inner().expect("nothing panics under this lock");
        if !reversed {
            // They stay in the stack, for its deletion to find.
            let keyed =
                leftovers.into_iter().map(|left| (format!("{} (new)", left.resource.logical_id), left));
            self.state().resources.extend(keyed);
            return StackStatus::UpdateRollbackFailed;
        }
        self.clean_up(target, leftovers).await;
        StackStatus::UpdateRollbackComplete
    }

    async fn reverse(
        &self,
        old: &Deployed,
        change: Option<&Change>,
        leftovers: &Mutex<Vec<Deployed>>,
    ) -> bool {
        let Some(Change { after, succeeded }) = change else { return true };
        let leave = || leftovers.lock().expect("nothing panics under this lock").push(after.clone());
        let was_replaced = after.physical_id != old.physical_id;
        let form = match after.resource.kind {
            Kind::Custom { .. } if *succeeded => self.simulator.with(|world| world.switches.rollback),
            _ => Rollback::DeleteNewId,
        };
        if was_replaced && form != Rollback::ReverseUpdate {
            leave();
        }
        if was_replaced && form == Rollback::DeleteNewId {
            return true;
        }
        let attempt = self.update_resource(after, &old.resource).await;
        if let Some(physical_id) =
            attempt.physical_id.filter(|id| attempt.succeeded && *id != old.physical_id)
        {
            // The reverse Update returned yet another id, which is a replacement like any other.
            if !was_replaced {
                leave();
            }
            let restored = Deployed { resource: old.resource.clone(), physical_id };
            self.state().resources.insert(old.resource.logical_id.clone(), restored);
        }
        attempt.succeeded
    }

    /// Deletes leftovers in the reverse order of the template that they came from. Failures stop nothing.
    async fn clean_up(&self, template: &[Resource], leftovers: Vec<Deployed>) {
        let mut order = template.to_vec();
        let is_listed = |left: &&Deployed| template.iter().any(|r| r.logical_id == left.resource.logical_id);
        order.extend(leftovers.iter().filter(|left| !is_listed(left)).map(|left| left.resource.clone()));
        let (order, leftovers, pause) = (&order, &leftovers, self.simulator.params().cleanup_retry);
        let delete = |index: usize| async move {
            for leftover in
                leftovers.iter().filter(|left| left.resource.logical_id == order[index].logical_id)
            {
                for attempt in 1..=CLEANUP_ATTEMPTS {
                    if self.delete_resource(leftover).await || attempt == CLEANUP_ATTEMPTS {
                        break;
                    }
                    tokio::time::sleep(pause).await;
                }
            }
            true
        };
        in_order(order, Order::Teardown, delete).await;
    }

    async fn delete_all(&self) -> bool {
        let deployed: Vec<_> = self.state().resources.clone().into_iter().collect();
        let order: Vec<_> = deployed.iter().map(|(_, deployed)| deployed.resource.clone()).collect();
        let delete = |index: usize| {
            let (key, deployed) = &deployed[index];
            async move { self.delete_resource(deployed).await && self.state().resources.remove(key).is_some() }
        };
        in_order(&order, Order::Teardown, delete).await
    }

    fn is_cancelled(&self) -> bool {
        *self.cancelled.borrow()
    }

    pub(super) async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut cancelled = self.cancelled.subscribe();
        tokio::select! {
            biased;
            result = work => Some(result),
            _ = cancelled.wait_for(|cancelled| *cancelled) => None,
        }
    }

    /// Returns whether the step succeeded.
    pub(super) fn push_event(&self, event: StackEvent) -> bool {
        let succeeded = event.succeeded;
        self.state().events.push(event);
        succeeded
    }

    fn finish(&self, status: StackStatus, started_at: Duration) -> Outcome {
        let events = std::mem::take(&mut self.state().events);
        Outcome { status, events, took: self.simulator.elapsed() - started_at }
    }

    fn state(&self) -> MutexGuard<'_, StackState> {
        self.state.lock().expect("nothing panics under this lock")
    }
}
