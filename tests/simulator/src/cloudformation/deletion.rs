//! Deletes all of a stack's resources (CloudFormation guide).

use std::collections::BTreeSet;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::order::{Order, in_order};
use super::registry::{Deletion, Leftover};
use super::stack::Stack;
use crate::StackStatus;

impl Stack {
    pub(super) async fn tear_down(&self, deletion: Deletion) -> bool {
        self.begin_deletion(deletion);
        let succeeded = self.delete_all().await;
        self.set_status(if succeeded { StackStatus::DeleteComplete } else { StackStatus::DeleteFailed });
        succeeded
    }

    /// Reads show the mode, but never `RetainResources` (API model).
    pub(super) fn begin_deletion(&self, deletion: Deletion) {
        let mode = if deletion.forced { "FORCE_DELETE_STACK" } else { "STANDARD" };
        self.state(|state| state.deletion = deletion);
        self.set_status(StackStatus::DeleteInProgress);
        self.simulator.with(|world| world.view(self.id()).deletion_mode = Some(mode));
    }

    pub(super) fn delete_all(&self) -> BoxFuture<'_, bool> {
        let (leftovers, forced) = self.state(|state| {
            state.undeleted.clear();
            (state.teardown(&state.deletion), state.deletion.forced)
        });
        async move {
            let order: Vec<_> = leftovers.iter().map(|leftover| leftover.deployed.resource.clone()).collect();
            in_order(&order, Order::Teardown, |index| self.delete_one(&leftovers[index], forced)).await
        }
        .boxed()
    }

    async fn delete_one(&self, leftover: &Leftover, forced: bool) -> bool {
        let (deployed, id) = (&leftover.deployed, &leftover.deployed.resource.logical_id);
        if !self.dispose_of(leftover, forced).await {
            if !forced {
                self.state(|state| state.undeleted.insert(id.clone()));
                return false;
            }
            self.skip_resource(deployed);
        }
        self.state(|state| {
            if state.has(deployed) {
                state.resources.remove(id);
            }
            state.strays.retain(|stray| {
                (&stray.deployed.resource.logical_id, &stray.deployed.physical_id)
                    != (id, &deployed.physical_id)
            });
        });
        true
    }

    pub(super) fn undeleted_with_dependencies(&self) -> BTreeSet<String> {
        self.state(|state| {
            let (mut found, mut queue) = (BTreeSet::new(), Vec::from_iter(state.undeleted.clone()));
            while let Some(id) = queue.pop() {
                if found.insert(id.clone()) {
                    queue.extend(
                        state.resources.get(&id).into_iter().flat_map(|it| it.resource.depends_on.clone()),
                    );
                }
            }
            found
        })
    }
}
