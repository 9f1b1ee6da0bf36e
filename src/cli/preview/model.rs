//! What each write would do to the snapshot, at once. `reactions` has what follows from it.

use std::collections::{BTreeMap, BTreeSet};

use super::effect::Effect;
use crate::model::action::Action;
use crate::model::resources::{Group, HostStatus, Lifecycle, Rollout, WarmPool};
use crate::model::settings::Settings;
use crate::model::snapshot::Snapshot;
use crate::model::strategy::{Strategy, is_fargate};
use crate::stored::drain_record::Sizes;
use crate::stored::id::name_in;
use crate::stored::tags::Tags;

/// AWS as it would be. A job reads a thing before it changes it, so every change finds its target.
#[derive(Default)]
pub struct Model {
    pub world: Snapshot,
    pub changes: Vec<Effect>,
    /// Tasks are read late, so these three are kept to be applied to them then.
    pub deleted_services: BTreeSet<String>,
    pub moved_services: BTreeMap<String, Strategy>,
    pub stopped_tasks: BTreeSet<String>,
    pub tasks_of_deleted_services: u32,
    pub grown_groups: BTreeSet<String>,
}

impl Model {
    pub fn new(world: Snapshot) -> Self {
        Self { world, ..Self::default() }
    }

    pub fn apply(&mut self, action: &Action) {
        match action {
            Action::Tag { arn, tags } => self.edit_tags(arn, |present| present.extend(tags.clone())),
            Action::Untag { arn, keys } | Action::Withdraw { arn, keys } => {
                self.edit_tags(arn, |present| present.retain(|key, _| !keys.contains(key)))
            }
            Action::Put { cluster, providers, default_strategy, .. } => {
                self.put(cluster, providers, default_strategy)
            }
            Action::SetDraining { host_arns, is_draining, .. } => self.set_draining(host_arns, *is_draining),
            Action::Deregister { host_arn, .. } => {
                self.world.hosts.iter_mut().for_each(|hosts| hosts.retain(|host| host.arn != *host_arn));
                self.note(Effect::Deregister { instances: 1 });
            }
            Action::StopTask { task_arn, .. } => {
                self.stopped_tasks.insert(task_arn.clone());
                self.note(Effect::StopTasks { tasks: 1 });
            }
            Action::Deploy { service, strategy, .. } => self.deploy(service, strategy),
            Action::Tune { provider, settings } => self.tune(provider, settings),
            Action::TagGroup { group, tags } => {
                self.edit_group(group, |it| it.tagged.tags.extend(tags.clone()))
            }
            Action::UntagGroup { group, keys } => {
                self.edit_group(group, |it| it.tagged.tags.retain(|key, _| !keys.contains(key)))
            }
            Action::SetSuspended { group, processes, is_suspended: true } => {
                self.edit_group(group, |it| it.suspended.extend(processes.clone()))
            }
            Action::SetSuspended { group, processes, is_suspended: false } => {
                self.edit_group(group, |it| it.suspended.retain(|process| !processes.contains(process)))
            }
            Action::Resize { group, sizes } => {
                self.edit_group(group, |it| it.sizes = *sizes);
                let Sizes { min, desired, max } = *sizes;
                self.note(Effect::Resize { group: group.clone(), min, desired, max });
            }
            Action::Grow { group, desired } => {
                self.edit_group(group, |it| it.sizes.desired = *desired);
                self.grown_groups.insert(group.clone());
                self.note(Effect::Grow { group: group.clone(), desired: *desired });
            }
            Action::RestoreMinimum { group, min } => self.edit_group(group, |it| it.sizes.min = *min),
            Action::SetProtected { group, instance_ids, is_protected } => self.edit_group(group, |it| {
                let ids: BTreeSet<_> = instance_ids.iter().collect();
                let named = it.members.iter_mut().filter(|member| ids.contains(&member.id));
                named.for_each(|member| member.is_protected = *is_protected);
            }),
            Action::Terminate { group, instance_ids } => self.terminate(group, instance_ids.iter().collect()),
            Action::ReleaseHook { group, instance_id } => self.terminate(group, [instance_id].into()),
            Action::PutWarmPool { group, settings } => {
                self.edit_group(group, |it| it.warm_pool = WarmPool::Active(settings.clone()))
            }
            Action::DeleteWarmPool { group } => {
                self.edit_group(group, |it| it.warm_pool = WarmPool::Deleting);
                self.note(Effect::DeleteWarmPool { group: group.clone() });
            }
        }
    }

    pub fn note(&mut self, change: Effect) {
        if !self.changes.iter_mut().any(|earlier| earlier.absorb(&change)) {
            self.changes.push(change);
        }
    }

    fn edit_tags(&mut self, arn: &str, edit: impl FnOnce(&mut Tags)) {
        let Snapshot { clusters, providers, services, .. } = &mut self.world;
        let name = name_in(arn);
        let named = [
            clusters.get_mut(name).and_then(Option::as_mut).map(|it| &mut it.tagged),
            providers.get_mut(name).and_then(Option::as_mut).map(|it| &mut it.tagged),
            services.get_mut(name).and_then(Option::as_mut).map(|it| &mut it.tagged),
        ];
        if let Some(tagged) = named.into_iter().flatten().find(|tagged| tagged.arn == arn) {
            edit(&mut tagged.tags);
        }
    }

    pub fn edit_group(&mut self, name: &str, edit: impl FnOnce(&mut Group)) {
        if let Some(Some(group)) = self.world.groups.get_mut(name) {
            edit(group);
        }
    }

    fn put(&mut self, name: &str, listed: &[String], default_strategy: &Strategy) {
        let Some(Some(cluster)) = self.world.clusters.get_mut(name) else { return };
        // A Managed Instances provider is never in the list, and stays.
        let is_managed = |name: &String| {
            !is_fargate(name)
                && matches!(self.world.providers.get(name), Some(Some(it)) if it.group.is_none())
        };
        let (mut providers, detached): (Vec<_>, Vec<_>) =
            cluster.providers.iter().cloned().partition(|name| listed.contains(name) || is_managed(name));
        let attached: Vec<_> = listed.iter().filter(|name| !cluster.has(name)).cloned().collect();
        providers.extend(attached.clone());
        cluster.providers = providers;
        let old_default = std::mem::replace(&mut cluster.default_strategy, default_strategy.clone());

        for provider in attached {
            self.note(Effect::Attach { provider, cluster: name.to_owned() });
        }
        for provider in detached {
            self.note(Effect::Detach { provider, cluster: name.to_owned() });
        }
        if old_default != *default_strategy {
            self.note(Effect::SetDefault { strategy: default_strategy.clone() });
        }
    }

    fn set_draining(&mut self, host_arns: &[String], is_draining: bool) {
        let (arns, instances): (BTreeSet<_>, _) = (host_arns.iter().collect(), host_arns.len());
        let (status, change) = match is_draining {
            true => (HostStatus::Draining, Effect::Drain { instances }),
            false => (HostStatus::Active, Effect::Activate { instances }),
        };
        let named = self.world.hosts.iter_mut().flatten().filter(|host| arns.contains(&host.arn));
        named.for_each(|host| host.status = status);
        self.note(change);
    }

    fn terminate(&mut self, group: &str, instance_ids: BTreeSet<&String>) {
        self.edit_group(group, |it| {
            let named = it.members.iter_mut().filter(|member| instance_ids.contains(&member.id));
            named.for_each(|member| member.state = Lifecycle::Terminating);
        });
        self.note(Effect::Terminate { group: group.to_owned(), instances: instance_ids.len() });
    }

    fn deploy(&mut self, name: &str, strategy: &Strategy) {
        if let Some(Some(service)) = self.world.services.get_mut(name) {
            service.primary.strategy = strategy.clone();
            service.primary.rollout = Rollout::InProgress;
        }
        self.moved_services.insert(name.to_owned(), strategy.clone());
        self.note(Effect::MoveService { service: name.to_owned(), strategy: strategy.clone() });
    }

    fn tune(&mut self, name: &str, settings: &Settings) {
        let Some(Some(provider)) = self.world.providers.get_mut(name) else { return };
        for (field, old) in std::mem::replace(&mut provider.settings, settings.clone()) {
            if let Some(new) = settings.get(&field).filter(|new| **new != old) {
                self.note(Effect::tune(name, field, old, *new));
            }
        }
    }
}
