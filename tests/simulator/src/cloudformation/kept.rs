//! The promise that no instance is terminated unless CloudFormation goes on to delete its group.

use super::answer::Slot;
use super::registry::{Deletion, Leftover, StackState};
use super::template::Kind;
use crate::api::input::{number, text};
use crate::{Call, Caller, StackStatus, Violation, ViolationKind, World};

impl World {
    /// Whether an operation under way will delete the group, if nothing else fails. An update counts only
    /// once its root's cleanup or rollback has begun, because until then either group may be the one to stay.
    pub fn is_going(&self, group: &str) -> bool {
        let Some(found) = self.groups.get(group).filter(|found| !found.deletion_protection) else {
            return false;
        };
        let is_condemned = |(id, state): (&String, &StackState)| {
            self.outgoing(id, state).iter().any(|leftover| self.deletes(leftover, group))
        };
        found.deleting || self.stacks.states.iter().any(is_condemned)
    }

    fn outgoing(&self, id: &str, state: &StackState) -> Vec<Leftover> {
        use StackStatus::*;
        match (self.stack_status(id), self.stack_status(&state.root)) {
            (Some(DeleteInProgress | RollbackInProgress), _) => state.teardown(&state.deletion),
            _ if state.rollout.is_none() => Vec::new(),
            (_, Some(UpdateCompleteCleanupInProgress)) => [&state.leftovers[..], &state.strays].concat(),
            (_, Some(UpdateRollbackInProgress | UpdateRollbackCompleteCleanupInProgress)) => {
                let made = state.changes().filter(|new| !state.has(new));
                made.map(|new| state.undone(new, &self.switches.stacks)).collect()
            }
            _ => Vec::new(),
        }
    }

    fn deletes(&self, Leftover { deployed, kept, undoing }: &Leftover, group: &str) -> bool {
        match &deployed.resource.kind {
            _ if *kept => false,
            Kind::Group(spec) => spec.name == group,
            Kind::Nested(_) => {
                let deletion = Deletion { undoing: *undoing, ..Deletion::default() };
                let inner = self.stacks.states[&deployed.physical_id].teardown(&deletion);
                inner.iter().any(|leftover| self.deletes(leftover, group))
            }
            _ => false,
        }
    }

    pub(crate) fn note_termination(&mut self, instance: &str, blame: Option<&Caller>) {
        let Some(caller) = blame else { return };
        let group = self.instances[instance].group.clone().unwrap_or_default();
        self.check_going(&group, caller, &format!("terminated {instance}"));
    }

    /// Checks the sizes and warm pools that a Delete changed, while its operation still waits for it.
    pub(super) fn check_kept_groups(&mut self, slot: &Slot, calls: &[Call]) {
        if slot.event["RequestType"] != "Delete" {
            return;
        }
        let recent = calls.iter().rev().take_while(|call| call.at >= slot.sent_at);
        let request_id = slot.event["RequestId"].as_str();
        for call in recent.filter(|call| call.applied() && call.caller.request_id.as_deref() == request_id) {
            let group = text(&call.input["AutoScalingGroupName"]);
            let Some(&(min, desired, max)) = slot.sizes.get(group) else { continue };
            let lowers =
                |(field, size): (&str, u32)| number(&call.input[field]).is_some_and(|new| new < size.into());
            let shrinks =
                [("MinSize", min), ("DesiredCapacity", desired), ("MaxSize", max)].into_iter().any(lowers);
            match call.operation.as_str() {
                "UpdateAutoScalingGroup" if shrinks => {
                    self.check_going(group, &call.caller, "lowered a size")
                }
                "DeleteWarmPool" => self.check_going(group, &call.caller, "deleted the warm pool"),
                _ => {}
            }
        }
    }

    fn check_going(&mut self, group: &str, caller: &Caller, deed: &str) {
        // A call from outside any request has no operation to be judged by.
        let (Some(request), Some(stack)) = (&caller.request_type, &caller.stack) else { return };
        if !caller.may_empty_groups && self.has_group(group) && !self.is_going(group) {
            let detail = format!("{request} of stack {stack} {deed}, but nothing is deleting group {group}");
            let kind = ViolationKind::KeptInstanceTerminated;
            self.stacks.violations.push(Violation { at: self.now, kind, detail });
        }
    }

    pub(crate) fn kept_instances_terminated(&self) -> Vec<Violation> {
        self.stacks.violations.clone()
    }
}
