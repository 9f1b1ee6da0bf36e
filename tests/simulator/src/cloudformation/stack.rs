//! A stack and its operations: create, update and delete (CloudFormation guide).

use std::collections::BTreeSet;
use std::time::Duration;

use super::ledger::stack_name;
use super::registry::{Deletion, StackState};
use super::template::Template;
use crate::{Outcome, Simulator, StackStatus, StackSwitches};

/// How a create or an update is started. The default is a direct call, with rollback.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StackOptions {
    pub change_set: bool,
    /// With `change_set`, each nested stack has one of its own.
    pub include_nested_stacks: bool,
    pub disable_rollback: bool,
    pub retain_except_on_create: bool,
}

impl StackOptions {
    /// Through a change set that includes the nested stacks.
    pub fn change_set() -> Self {
        Self { change_set: true, include_nested_stacks: true, ..Self::default() }
    }

    pub fn no_rollback() -> Self {
        Self { disable_rollback: true, ..Self::default() }
    }
}

/// A stack. Run one operation on it at a time; a clone can cancel that operation.
#[derive(Clone)]
pub struct Stack {
    pub(super) simulator: Simulator,
    id: String,
}

impl Simulator {
    /// The stack of this name, which CloudFormation doesn't know until its first operation. Pass a whole
    /// stack id for a second stack with the name of an earlier one.
    pub fn stack(&self, name: &str) -> Stack {
        Stack { simulator: self.clone(), id: self.stack_id(name) }
    }
}

impl Stack {
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn name(&self) -> &str {
        stack_name(&self.id)
    }

    /// `None` until the first operation.
    pub fn status(&self) -> Option<StackStatus> {
        self.simulator.with(|world| world.stack_status(&self.id))
    }

    pub fn physical_id(&self, logical_id: &str) -> Option<String> {
        self.state(|state| state.resources.get(logical_id).map(|deployed| deployed.physical_id.clone()))
    }

    #[track_caller]
    pub fn nested(&self, logical_id: &str) -> Self {
        let id = self.physical_id(logical_id);
        self.simulator.stack(&id.unwrap_or_else(|| panic!("stack {} has no {logical_id}", self.name())))
    }

    pub async fn create(&self, template: &Template) -> Outcome {
        self.create_with(template, StackOptions::default()).await
    }

    pub async fn create_with(&self, template: &Template, options: StackOptions) -> Outcome {
        assert!(self.state(|state| state.resources.is_empty()), "stack {} already exists", self.name());
        self.state(|state| *state = StackState { options, ..StackState::default() });
        let started_at = self.start();
        self.simulator.with(|world| world.open_stack(&self.id, None));
        let status = if self.cancellable(self.build(template)).await {
            StackStatus::CreateComplete
        } else if options.disable_rollback {
            StackStatus::CreateFailed
        } else {
            self.state(|state| state.deletion = Deletion { undoing: true, ..Deletion::default() });
            self.set_status(StackStatus::RollbackInProgress);
            if self.delete_all().await { StackStatus::RollbackComplete } else { StackStatus::RollbackFailed }
        };
        self.set_status(status);
        self.finish(started_at)
    }

    pub async fn update(&self, template: &Template) -> Outcome {
        self.update_with(template, StackOptions::default()).await
    }

    pub async fn update_with(&self, template: &Template, options: StackOptions) -> Outcome {
        self.end_pretended_update();
        self.state(|state| state.options = options);
        let started_at = self.start();
        if self.cancellable(self.go_forward(template)).await {
            self.await_cleanup();
            self.clean_up().await;
        } else if options.disable_rollback {
            self.stop_short();
        } else if self.roll_back().await {
            self.clean_up().await;
        } else {
            self.abandon_rollback();
        }
        self.finish(started_at)
    }

    /// After `DeleteFailed`, another call tries what is left.
    pub async fn delete(&self) -> Outcome {
        self.delete_as(Deletion::default()).await
    }

    /// Retries a deletion with `RetainResources`, which can name resources that never failed (aws-nuke#370).
    pub async fn delete_retaining(&self, logical_ids: &[&str]) -> Outcome {
        assert_eq!(self.status(), Some(StackStatus::DeleteFailed), "RetainResources needs DELETE_FAILED");
        let retained = logical_ids.iter().map(|id| id.to_string()).collect();
        self.delete_as(Deletion { retained, ..Deletion::default() }).await
    }

    /// Retries a deletion with `FORCE_DELETE_STACK`.
    pub async fn force_delete(&self) -> Outcome {
        assert_eq!(self.status(), Some(StackStatus::DeleteFailed), "FORCE_DELETE_STACK needs DELETE_FAILED");
        let skips = self.switches().force_skips_dependencies;
        let retained = if skips { self.undeleted_with_dependencies() } else { BTreeSet::new() };
        self.delete_as(Deletion { forced: true, retained, undoing: false }).await
    }

    async fn delete_as(&self, deletion: Deletion) -> Outcome {
        self.end_pretended_update();
        let started_at = self.start();
        self.tear_down(deletion).await;
        self.finish(started_at)
    }

    /// Stops waiting for a create or update, and rolls it back. In cleanup it is too late.
    pub fn cancel(&self) {
        self.root_state(|root| {
            if root.can_cancel {
                root.cancelled.send_replace(true);
            }
        });
    }

    async fn cancellable(&self, work: impl Future<Output = bool>) -> bool {
        self.state(|state| state.can_cancel = true);
        let succeeded = work.await;
        self.state(|state| {
            state.can_cancel = false;
            !state.cancelled.send_replace(false) && succeeded
        })
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.root_state(|root| *root.cancelled.borrow())
    }

    pub(super) async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut cancelled = self.root_state(|root| root.cancelled.subscribe());
        tokio::select! {
            biased;
            result = work => Some(result),
            _ = cancelled.wait_for(|cancelled| *cancelled) => None,
        }
    }

    /// Makes this stack the root of an operation.
    pub(super) fn start(&self) -> Duration {
        self.state(|state| (state.root, state.pretending) = (self.id.clone(), false));
        self.simulator.elapsed()
    }

    /// A nested stack, as a part of this stack's operation.
    pub(super) fn child(&self, id: &str) -> Self {
        let (child, inherited) =
            (self.simulator.stack(id), self.state(|state| (state.root.clone(), state.options)));
        child.state(|state| (state.root, state.options) = inherited);
        child
    }

    fn finish(&self, started_at: Duration) -> Outcome {
        let events = self.state(|state| std::mem::take(&mut state.steps));
        let status = self.status().expect("an operation makes its stack known");
        Outcome { status, events, took: self.simulator.elapsed() - started_at }
    }

    pub(super) fn set_status(&self, status: StackStatus) {
        self.simulator.with(|world| {
            if world.stack_status(&self.id).is_none() {
                world.open_stack(&self.id, None);
                world.set_stack_status(&self.id, StackStatus::CreateComplete);
            }
            if world.stack_status(&self.id) != Some(status) {
                world.set_stack_status(&self.id, status);
            }
        });
    }

    pub(super) fn switches(&self) -> StackSwitches {
        self.simulator.with(|world| world.switches.stacks.clone())
    }

    pub(super) fn state<T>(&self, action: impl FnOnce(&mut StackState) -> T) -> T {
        self.simulator.with(|world| action(world.stacks.state(&self.id)))
    }

    pub(super) fn root_state<T>(&self, action: impl FnOnce(&mut StackState) -> T) -> T {
        let root = self.state(|state| state.root.clone());
        self.simulator.with(|world| action(world.stacks.state(&root)))
    }
}
