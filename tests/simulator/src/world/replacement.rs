//! AWS's own ways to replace a group's instances. The README gives the source of each rule.
//!
//! Where the sources are silent, the model takes the faster reading.

use std::collections::BTreeSet;
use std::time::Duration;

use super::model::*;
use super::{Event, World};

/// The termination hook that CDK adds to a group. Its function drains the instance, and then completes it.
pub const CDK_DRAIN_HOOK: &str = "DrainECSHook";
/// How long that hook holds an instance by default.
pub const CDK_DRAIN_TIME: Duration = Duration::from_secs(300);
/// A refresh that can't go on for this long fails.
const REFRESH_PATIENCE: Duration = Duration::from_secs(3600);
/// What CDK has a rolling update suspend.
const SUSPENDED_IN_A_ROLLING_UPDATE: [&str; 5] =
    ["HealthCheck", "ReplaceUnhealthy", "AZRebalance", "AlarmNotification", "ScheduledActions"];

/// The preferences of an instance refresh. The defaults are the API's.
#[derive(Clone, Copy, Debug)]
pub struct Refresh {
    pub min_healthy_percent: u32,
    pub max_healthy_percent: u32,
    /// From `InService` until a new instance counts as healthy.
    pub warmup: Duration,
    /// `ScaleInProtectedInstances` is `Refresh`, and not `Wait`.
    pub replaces_protected: bool,
}

impl Default for Refresh {
    fn default() -> Self {
        Self {
            min_healthy_percent: 90,
            max_healthy_percent: 100,
            warmup: Duration::ZERO,
            replaces_protected: false,
        }
    }
}

/// `AutoScalingRollingUpdate`, with no pause and no signals.
#[derive(Clone, Copy, Debug)]
pub struct RollingUpdate {
    pub batch_size: u32,
    pub min_in_service: u32,
}

impl Default for RollingUpdate {
    fn default() -> Self {
        Self { batch_size: 1, min_in_service: 0 }
    }
}

/// A replacement that is under way.
pub(crate) struct Replacement {
    method: Method,
    /// The old instances that have not been told to terminate.
    old: BTreeSet<String>,
    /// How many instances the group has beyond its desired capacity.
    pub surge: u32,
}

enum Method {
    Refresh { preferences: Refresh, progressed_at: Duration },
    Rolling { policy: RollingUpdate, batch: Vec<String> },
}

impl World {
    pub fn start_instance_refresh(&mut self, group: &str) {
        self.start_instance_refresh_with(group, Refresh::default());
    }

    pub fn start_instance_refresh_with(&mut self, group: &str, preferences: Refresh) {
        self.start_replacement(group, Method::Refresh { preferences, progressed_at: self.now });
    }

    pub fn start_rolling_update(&mut self, group: &str, policy: RollingUpdate) {
        self.group_mut(group).suspended.extend(SUSPENDED_IN_A_ROLLING_UPDATE.map(String::from));
        self.start_replacement(group, Method::Rolling { policy, batch: Vec::new() });
    }

    pub fn is_replacing(&self, group: &str) -> bool {
        self.fleets[group].replacement.is_some()
    }

    fn start_replacement(&mut self, group: &str, method: Method) {
        let fleet = self.fleet_mut(group);
        fleet.replacement = Some(Replacement { method, old: fleet.counted.clone(), surge: 0 });
        self.schedule_once(self.params.reaction, Event::Replace { group: group.into() });
    }

    pub(super) fn continue_replacement(&mut self, name: &str) {
        let Some(mut replacement) = self.fleet_mut(name).replacement.take() else { return };
        let Some(group) = self.groups.get(name).cloned() else { return };
        let Replacement { method, old, surge } = &mut replacement;
        let next_surge = match method {
            Method::Refresh { preferences, progressed_at } => {
                self.refresh(&group, *preferences, old, progressed_at)
            }
            Method::Rolling { policy, batch } => self.roll(&group, *policy, old, batch),
        };
        if next_surge != Some(*surge) {
            self.wake_group(name);
        }
        if let Some(surge) = next_surge {
            self.fleet_mut(name).replacement = Some(Replacement { surge, ..replacement });
            self.schedule_once(self.params.reaction, Event::Replace { group: name.into() });
        }
    }

    /// Terminates what the minimum allows. Gives the surge, or `None` once the refresh has ended.
    ///
    /// It doesn't wait for one batch to finish terminating before it begins the next.
    fn refresh(
        &mut self,
        group: &Group,
        preferences: Refresh,
        old: &mut BTreeSet<String>,
        progressed_at: &mut Duration,
    ) -> Option<u32> {
        let counted = &self.fleets[&group.name].counted;
        old.retain(|id| counted.contains(id));
        let ready_after = self.params.instance_launch + preferences.warmup;
        let is_healthy = |it: &&Instance| {
            it.lifecycle == Lifecycle::InService
                && (old.contains(&it.id) || self.now >= it.launched_at + ready_after)
        };
        let healthy = counted.iter().map(|id| &self.instances[id]).filter(is_healthy).count() as u32;
        let extra = (group.desired * preferences.max_healthy_percent).div_ceil(100) - group.desired;
        // If the two bounds leave no room, one instance is terminated as its replacement launches.
        let floor = (group.desired * preferences.min_healthy_percent)
            .div_ceil(100)
            .min((group.desired + extra).saturating_sub(1));

        let is_paused =
            ["InstanceRefresh", "Launch", "Terminate"].iter().any(|it| group.suspended.contains(*it));
        let may_go =
            |id: &&String| !is_paused && (preferences.replaces_protected || !self.instances[*id].protected);
        let mut waiting: Vec<_> = old.iter().filter(may_go).cloned().collect();
        for id in waiting.drain(..waiting.len().min(healthy.saturating_sub(floor) as usize)) {
            self.begin_termination(&id, self.hosts[&id].unprotected_by.clone());
            old.remove(&id);
            *progressed_at = self.now;
        }
        (!old.is_empty() && self.now < *progressed_at + REFRESH_PATIENCE)
            .then_some(extra.min(waiting.len() as u32))
    }

    /// Begins the next batch once the last has gone and its replacements are in service. Protection is ignored.
    fn roll(
        &mut self,
        group: &Group,
        policy: RollingUpdate,
        old: &mut BTreeSet<String>,
        batch: &mut Vec<String>,
    ) -> Option<u32> {
        batch.retain(|id| self.instances[id].lifecycle != Lifecycle::Terminated);
        batch.iter().for_each(|id| self.run_cdk_drain_hook(id));
        let extra = (policy.min_in_service + policy.batch_size).saturating_sub(group.desired);
        let counted = &self.fleets[&group.name].counted;
        let is_whole = || {
            counted.len() as u32 >= group.desired + extra.min(old.len() as u32)
                && counted.iter().all(|id| self.instances[id].lifecycle == Lifecycle::InService)
        };
        if batch.is_empty() && is_whole() {
            if old.is_empty() {
                self.group_mut(&group.name)
                    .suspended
                    .retain(|it| !SUSPENDED_IN_A_ROLLING_UPDATE.contains(&it.as_str()));
                return None;
            }
            batch.extend((0..policy.batch_size).map_while(|_| old.pop_first()));
            batch.iter().for_each(|id| self.begin_termination(id, None));
        }
        Some(extra.min(old.len() as u32))
    }

    /// The real function polls. This one sees at once that the last task has stopped.
    fn run_cdk_drain_hook(&mut self, id: &str) {
        if !self.instances[id].waiting_hooks.contains(CDK_DRAIN_HOOK) {
            return;
        }
        if self.instances[id].status == Status::Active {
            self.set_instance_status(id, Status::Draining);
        }
        if self.hosts[id].busy == 0 {
            self.complete_hook(id, CDK_DRAIN_HOOK);
        }
    }
}
