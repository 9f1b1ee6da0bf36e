//! Auto Scaling groups: keeping the desired capacity, warm pools and scheduled actions.

use std::collections::BTreeSet;
use std::time::Duration;

use super::model::*;
use super::replacement::Replacement;
use super::specs::GroupSpec;
use super::{Event, World};
use crate::Caller;
use crate::error::{ApiError, ApiResult};

/// The instances of a group, oldest first.
#[derive(Default)]
pub(crate) struct Fleet {
    /// Terminated ones included, for stale reads.
    pub known: BTreeSet<String>,
    /// All but the terminated ones.
    pub present: BTreeSet<String>,
    /// Those that count towards the desired capacity.
    pub counted: BTreeSet<String>,
    pub warm: BTreeSet<String>,
    /// The call of the product that last lowered the desired capacity, unless someone has set it since.
    pub shrunk_by: Option<Caller>,
    /// Since when managed scaling has seen more instances than it needs.
    pub oversized_since: Option<Duration>,
    /// Oldest first.
    pub launches: Vec<Launch>,
    pub replacement: Option<Replacement>,
}

/// A scaling activity that adds an instance.
pub(crate) struct Launch {
    pub at: Duration,
    /// The instance, or why there is none.
    pub outcome: Result<String, String>,
}

/// How soon a group tries again after a launch has failed. An assumption.
const LAUNCH_RETRY: Duration = Duration::from_secs(60);

impl World {
    pub(crate) fn fleet_mut(&mut self, group: &str) -> &mut Fleet {
        self.fleets.get_mut(group).expect("a group's fleet outlives it")
    }

    pub(crate) fn create_group(&mut self, spec: GroupSpec) -> ApiResult<()> {
        if self.groups.get(&spec.name).is_some() {
            return Err(ApiError::new("AlreadyExists", "AutoScalingGroup by this name already exists"));
        }
        check_sizes((spec.min, spec.desired, spec.max))?;
        let group = Group {
            name: spec.name.clone(),
            min: spec.min,
            desired: spec.desired,
            max: spec.max,
            cluster: spec.cluster,
            provider: None,
            slots: spec.slots,
            mixed_slots: spec.mixed_slots,
            launch_template_version: "1".into(),
            refusal: spec.refusal,
            attributes: spec.attributes,
            load_balanced: spec.load_balanced,
            retains_abandoned: spec.retains_abandoned,
            deletion_protection: spec.deletion_protection,
            protects_new_instances: spec.protected,
            unlabelled: spec.unlabelled,
            suspended: spec.suspended,
            hooks: spec.hooks.into_iter().map(|(name, time)| (name, Duration::from_secs(time))).collect(),
            warm_pool: spec.warm_pool,
            deleting: false,
            tags: spec.tags,
            propagated_tags: BTreeSet::new(),
        };
        self.groups.insert(spec.name.clone(), group);
        self.fleets.insert(spec.name.clone(), Fleet::default());
        self.wake_group(&spec.name);
        Ok(())
    }

    /// Sets minimum, desired and maximum.
    pub fn resize_group(&mut self, name: &str, sizes: (u32, u32, u32)) -> Result<(), ApiError> {
        check_sizes(sizes)?;
        let group = self.groups.edit(name);
        let shrinks = sizes.1 < group.desired;
        (group.min, group.desired, group.max) = sizes;
        if shrinks || self.caller.is_none() {
            self.fleet_mut(name).shrunk_by = self.caller.clone();
        }
        self.wake_group(name);
        Ok(())
    }

    pub(crate) fn wake_group(&mut self, group: &str) {
        self.schedule_once(self.params.reaction, Event::Balance { group: group.into() });
        self.wake_managed_scaling(group);
    }

    pub(super) fn balance(&mut self, name: &str) {
        let Some(group) = self.groups.get(name).cloned() else { return };
        let surge = self.fleets[name].replacement.as_ref().map_or(0, |it| it.surge);
        let (desired, counted) = ((group.desired + surge) as usize, self.fleets[name].counted.len());
        if !group.suspended.contains("Launch") {
            for present in counted..desired {
                let at = self.now;
                if let Some(refusal) = group.refusal.as_ref().filter(|it| present >= it.beyond as usize) {
                    self.fleet_mut(name).launches.push(Launch { at, outcome: Err(refusal.reason.clone()) });
                    self.schedule_once(LAUNCH_RETRY, Event::RetryLaunch { group: name.into() });
                    break;
                }
                let warm = self.fleets[name].warm.first().cloned();
                let instance = warm.unwrap_or_else(|| self.new_instance(Some(&group)));
                self.fleet_mut(name).launches.push(Launch { at, outcome: Ok(instance.clone()) });
                self.set_lifecycle(&instance, Lifecycle::Pending);
                self.schedule(self.params.instance_launch, Event::InService { instance });
            }
        }
        // Scale-in knows nothing of tasks. Only protection, Standby and suspension stop it (ASG guide).
        if counted > desired && !group.suspended.contains("Terminate") {
            let unprotected = self.fleets[name].counted.iter().filter(|id| !self.instances[*id].protected);
            for id in unprotected.take(counted - desired).cloned().collect::<Vec<_>>() {
                let blame = self.fleets[name].shrunk_by.clone().or(self.hosts[&id].unprotected_by.clone());
                self.begin_termination(&id, blame);
            }
        }
        self.balance_warm_pool(&group);
    }

    /// The pool holds the maximum less the desired capacity, or its own minimum (Auto Scaling API model).
    pub(super) fn balance_warm_pool(&mut self, group: &Group) {
        let Some(pool) = &group.warm_pool else { return };
        let spare = pool.max_prepared.unwrap_or(group.max).saturating_sub(group.desired);
        let target = if pool.deleting { 0 } else { spare.max(pool.min_size) as usize };
        let warm: Vec<_> = self.fleets[&group.name].warm.iter().cloned().collect();
        if !group.suspended.contains("Launch") {
            for _ in warm.len()..target {
                let id = self.new_instance(Some(group));
                self.set_lifecycle(&id, Lifecycle::Warmed);
            }
        }
        if !group.suspended.contains("Terminate") {
            for instance in warm.into_iter().skip(target) {
                // Deleting a pool by force waits for no hook (Auto Scaling API model).
                if pool.deleting {
                    self.shut_down(&instance);
                } else {
                    self.run_hooks(&instance);
                }
            }
        }
        let mut present = self.fleets[&group.name].present.iter();
        if pool.deleting && !present.any(|id| self.instances[id].lifecycle.is_warm()) {
            self.groups.edit(&group.name).warm_pool = None;
        }
    }

    pub(super) fn run_scheduled_action(&mut self, name: &str, sizes: (u32, u32, u32)) {
        let runs = |group: &Group| !group.deleting && !group.suspended.contains("ScheduledActions");
        if self.groups.get(name).is_some_and(runs) {
            self.resize_group(name, sizes).expect("a scheduled action has consistent sizes");
        }
    }

    /// Deletes a group by force, with its instances and their tasks. Its provider turns `INACTIVE` and
    /// stays on its cluster (AWS Knowledge Center).
    pub fn delete_group(&mut self, name: &str) {
        for id in self.fleets[name].present.clone() {
            self.vanish(&id);
        }
        if let Some(provider) = self.groups[name].provider.clone() {
            self.deactivate_provider(&provider);
        }
        self.groups.remove(&name.to_string());
    }
}

fn check_sizes((min, desired, max): (u32, u32, u32)) -> ApiResult<()> {
    if (min..=max).contains(&desired) {
        return Ok(());
    }
    Err(ApiError::validation(format!(
        "Desired capacity:{desired} must be between the specified min size:{min} and max size:{max}"
    )))
}
