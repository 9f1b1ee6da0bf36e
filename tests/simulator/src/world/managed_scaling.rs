//! Managed scaling and managed termination protection (ECS guide, "cluster auto scaling").

use std::time::Duration;

use super::model::*;
use super::{Event, World};

impl World {
    pub(crate) fn wake_managed_scaling(&mut self, group: &str) {
        let provider = self.groups.get(group).and_then(|group| group.provider.as_ref());
        if provider.is_some_and(|name| self.providers[name].settings.managed_scaling) {
            self.schedule_once(self.params.managed_scale_out, Event::ManagedScaling { group: group.into() });
        }
    }

    /// Moves the desired capacity alone, so a maximum of 0 holds.
    pub(super) fn scale(&mut self, name: &str) {
        let Some(provider) = self.managing_provider(name).cloned() else { return };
        let (group, settings) = (self.groups[name].clone(), &provider.settings);
        if !settings.managed_scaling || group.deleting {
            return;
        }
        let (busy, idle): (Vec<_>, Vec<_>) =
            self.fleets[name].counted.iter().cloned().partition(|id| self.hosts[id].busy > 0);
        if settings.termination_protection && self.switches.ecs_reprotects {
            busy.iter().for_each(|id| self.set_protection(id, true));
        }
        let waiting = self.slots_awaited(&provider.name, &group);
        let needed = busy.len() as u32 + waiting.div_ceil(group.slots.max(1));
        let target = (needed * 100).div_ceil(settings.target_capacity as u32).clamp(group.min, group.max);
        if target >= group.desired {
            self.fleet_mut(name).oversized_since = None;
        }
        // The scaling policy acts through alarms.
        if target == group.desired || group.suspended.contains("AlarmNotification") {
            return;
        }
        let desired = if target > group.desired {
            // It doesn't scale out while an instance is within its warm-up period.
            let latest = self.fleets[name].launches.iter().rfind(|launch| launch.outcome.is_ok());
            let warmup = Duration::from_secs(settings.warmup_seconds as u64);
            if latest.is_some_and(|launch| self.now < launch.at + warmup) {
                return self.wake_managed_scaling(name);
            }
            // With no instance to measure, it launches two, however many tasks wait.
            let step =
                if group.desired == 0 { 2 } else { target - group.desired }.max(settings.minimum_step as u32);
            (group.desired + step.min(settings.maximum_step as u32)).min(group.max)
        } else {
            let now = self.now;
            let due = *self.fleet_mut(name).oversized_since.get_or_insert(now) + self.params.managed_scale_in;
            if due > now {
                return self.schedule_once(due - now, Event::ManagedScaleIn { group: name.into() });
            }
            if settings.termination_protection {
                idle.iter().for_each(|id| self.set_protection(id, false));
            }
            target
        };
        self.resize_group(name, (group.min, desired, group.max)).expect("the target is within the bounds");
    }

    /// ECS protects an instance when it gets its first task that isn't a daemon.
    pub(super) fn protect_if_managed(&mut self, id: &str) {
        let instance = &self.instances[id];
        let Some(group) = instance.group.as_ref().filter(|_| instance.lifecycle == Lifecycle::InService)
        else {
            return;
        };
        if self.managing_provider(group).is_some_and(|provider| provider.settings.termination_protection) {
            self.set_protection(id, true);
        }
    }
}
