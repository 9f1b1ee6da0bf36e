//! Load balancer health checks, and the instances that a group holds on to (ASG guide).

use super::model::*;
use super::{Event, World};
use crate::ViolationKind;

impl World {
    pub(super) fn wake_health_checks(&mut self, group: &str) {
        if self.groups.get(group).is_some_and(|group| group.load_balanced) {
            self.schedule_once(self.params.health_check, Event::HealthCheck { group: group.into() });
        }
    }

    /// A draining host fails its check once its service tasks have gone, and the next round ends it,
    /// whatever its protection. The mark outlasts a suspension of `ReplaceUnhealthy`.
    pub(super) fn check_health(&mut self, name: &str) {
        let Some(suspended) = self.groups.get(name).map(|group| group.suspended.clone()) else { return };
        let replaces = !suspended.contains("ReplaceUnhealthy") && !suspended.contains("Terminate");
        for id in self.fleets[name].counted.clone() {
            let (instance, host) = (&self.instances[&id], &self.hosts[&id]);
            if !instance.unhealthy && instance.status != Status::Draining {
                continue;
            }
            let mut tasks = host.tasks.iter().map(|task| &self.tasks[task]);
            let has_target = tasks.any(|task| task.wanted && task.service.is_some() && !task.daemon);
            if instance.unhealthy && replaces {
                // The group would replace an idle host without targets sooner or later, whoever emptied it.
                let blame = host.drained_by.clone().filter(|_| host.busy > 0);
                self.begin_termination(&id, blame);
            } else if !instance.unhealthy && !has_target && !suspended.contains("HealthCheck") {
                self.instances.edit(&id).unhealthy = true;
            }
            self.wake_health_checks(name);
        }
    }

    /// A user's hook that times out is abandoned, and the group's lifecycle policy may then keep the
    /// instance (Auto Scaling API model).
    pub(super) fn abandon_hook(&mut self, id: &str, hook: &str) {
        let instance = &self.instances[id];
        let group = instance.group.as_ref().and_then(|name| self.groups.get(name));
        let retains = group.is_some_and(|group| group.retains_abandoned) && hook != DRAINING_HOOK;
        if retains && instance.waiting_hooks.contains(hook) {
            self.retain(id);
        } else {
            self.complete_hook(id, hook);
        }
    }

    /// Ends an instance that is retained or waits for hooks in a warm pool. Only its owner may do that.
    pub(crate) fn release_held(&mut self, id: &str, operation: &str) {
        let (kind, state) = match self.instances[id].lifecycle {
            Lifecycle::WarmedTerminatingWait => (ViolationKind::ForeignChange, "held by the user's hook"),
            _ => (ViolationKind::KeptInstanceTerminated, "retained"),
        };
        self.violate(kind, format!("{operation} ended {id}, which was {state}"));
        self.shut_down(id);
    }
}
