//! What CloudFormation knows of its stacks: the truth, of which `ledger` holds the part that reads show.

use std::collections::{BTreeMap, BTreeSet};

use tokio::sync::watch;

use super::ledger::Ledger;
use super::template::{Resource, Template};
use crate::{Policy, StackEvent, StackOptions, StackSwitches, Violation};

#[derive(Default)]
pub(crate) struct Registry {
    pub(super) states: BTreeMap<String, StackState>,
    pub(super) ledger: Ledger,
    pub(super) violations: Vec<Violation>,
}

impl Registry {
    pub(super) fn state(&mut self, stack: &str) -> &mut StackState {
        self.states.entry(stack.into()).or_default()
    }
}

#[derive(Default)]
pub(super) struct StackState {
    /// The stack on which the latest operation was started: this one, or an ancestor.
    pub root: String,
    pub options: StackOptions,
    /// What a rollback returns to.
    pub template: Template,
    /// As they were before the update under way, until its cleanup begins.
    pub resources: BTreeMap<String, Deployed>,
    /// The create or update under way, until its cleanup ends.
    pub rollout: Option<Rollout>,
    /// What the cleanup that is due or under way has to deal with.
    pub leftovers: Vec<Leftover>,
    /// What a failed operation left. The next cleanup, or the stack's deletion, deals with it.
    pub strays: Vec<Leftover>,
    pub deletion: Deletion,
    /// The logical ids that the latest deletion failed on.
    pub undeleted: BTreeSet<String>,
    /// The status comes from `Stack::pretend`.
    pub pretending: bool,
    // Only the root's are used.
    pub steps: Vec<StackEvent>,
    pub can_cancel: bool,
    pub cancelled: watch::Sender<bool>,
}

/// A resource that exists, or may.
#[derive(Clone, Debug)]
pub(super) struct Deployed {
    pub resource: Resource,
    pub physical_id: String,
    pub health: Health,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Health {
    Complete,
    CreateFailed,
    UpdateFailed,
}

#[derive(Clone)]
pub(super) struct Rollout {
    pub template: Template,
    pub target: Vec<Resource>,
    /// What it has tried to create or update, by logical id.
    pub changes: BTreeMap<String, Deployed>,
}

/// A resource on its way out of the stack.
#[derive(Clone)]
pub(super) struct Leftover {
    pub deployed: Deployed,
    /// It is skipped instead of deleted.
    pub kept: bool,
    /// It was made by the operation that is being rolled back.
    pub undoing: bool,
}

#[derive(Clone, Default)]
pub(super) struct Deletion {
    /// The stack was made by the operation that is being rolled back.
    pub undoing: bool,
    pub forced: bool,
    pub retained: BTreeSet<String>,
}

impl StackState {
    /// The `RetainExceptOnCreate` flag and policy both delete what a rolled-back operation made (API model).
    fn leftover(&self, deployed: &Deployed, policy: &Option<Policy>, undoing: bool) -> Leftover {
        let kept = match policy {
            Some(Policy::Retain) => !(undoing && self.options.retain_except_on_create),
            Some(Policy::RetainExceptOnCreate) => !undoing,
            _ => false,
        };
        Leftover { deployed: deployed.clone(), kept, undoing }
    }

    /// A removal follows the `DeletionPolicy` that the resource last had (CloudFormation guide).
    pub fn removed(&self, old: &Deployed) -> Leftover {
        self.leftover(old, &old.resource.deletion_policy, false)
    }

    /// A replacement follows the new template's `UpdateReplacePolicy` (CloudFormation guide).
    pub fn replaced(&self, old: &Deployed, new: &Deployed) -> Leftover {
        self.leftover(old, &new.resource.replace_policy, false)
    }

    /// What a rollback does with a resource that its update added, or made as a replacement.
    pub fn undone(&self, new: &Deployed, switches: &StackSwitches) -> Leftover {
        let Resource { logical_id, deletion_policy, replace_policy, .. } = &new.resource;
        let as_replaced = self.resources.contains_key(logical_id) && switches.rollback_follows_replace_policy;
        self.leftover(new, if as_replaced { replace_policy } else { deletion_policy }, true)
    }

    /// Everything that a deletion of the stack has to deal with.
    pub fn teardown(&self, deletion: &Deletion) -> Vec<Leftover> {
        let current = (self.resources.values())
            .map(|deployed| self.leftover(deployed, &deployed.resource.deletion_policy, deletion.undoing));
        let mut all: Vec<_> = current.chain(self.strays.clone()).collect();
        for leftover in &mut all {
            leftover.kept |= deletion.retained.contains(&leftover.deployed.resource.logical_id);
        }
        all
    }

    pub fn changes(&self) -> impl Iterator<Item = &Deployed> {
        self.rollout.iter().flat_map(|rollout| rollout.changes.values())
    }

    /// Whether this very resource, and not just its logical id, is among `resources`.
    pub fn has(&self, deployed: &Deployed) -> bool {
        let current = self.resources.get(&deployed.resource.logical_id);
        current.is_some_and(|current| current.physical_id == deployed.physical_id)
    }

    /// `resources`, with the changes so far.
    pub fn latest(&self) -> BTreeMap<String, Deployed> {
        let mut latest = self.resources.clone();
        latest.extend(self.changes().map(|new| (new.resource.logical_id.clone(), new.clone())));
        latest
    }
}
