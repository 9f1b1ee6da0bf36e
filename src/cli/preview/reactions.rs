//! What ECS and Auto Scaling do by themselves, given time and if all goes well.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::effect::Effect;
use super::model::Model;
use crate::cli::output::abridged;
use crate::model::resources::{
    Attachments, Cluster, Host, HostStatus, Lifecycle, Member, ProviderStatus, ProviderUpdate, Rollout,
    Scheduler, Service, Task, WarmPool, has_many_tasks,
};
use crate::model::snapshot::{Need, Snapshot};
use crate::plan::drain::fleet::TERMINATE;
use crate::stored::drain_record::{DRAIN_KEY, Sizes};

impl Model {
    pub fn react(&mut self) {
        self.settle();
        self.launch();
        self.finish_deployments();
        self.drop_departed_tasks();
        self.stop_tasks();
        self.scale_in();
    }

    /// For the services that CloudFormation deletes before it sends our Delete.
    pub fn delete_services(&mut self, names: &BTreeSet<String>) {
        self.deleted_services.extend(names.clone());
        let deleted = names.iter().filter_map(|name| self.world.services.get(name)?.as_ref());
        self.tasks_of_deleted_services += deleted.map(task_count).sum::<u32>();
        self.world.services.extend(names.iter().map(|name| (name.clone(), None)));
        self.drop_departed_tasks();
    }

    /// Brings what has just been read into line with the rest of the model, which was read earlier.
    pub fn reconcile(&mut self, read: &Need) {
        let Snapshot { hosts, tasks, matching_hosts, groups, .. } = &mut self.world;
        match read {
            Need::Tasks { host_arns, .. } => {
                // A task may have begun to stop since its host was counted. The function would count
                // again, but here the old count would stand for ever, as a task that nobody can name.
                for host in hosts.iter_mut().flatten().filter(|host| host_arns.contains(&host.arn)) {
                    let running = tasks.get(&host.arn).into_iter().flatten().filter(|task| !task.is_stopping);
                    host.task_count = running.count() as u32;
                }
                self.drop_departed_tasks();
            }
            Need::MatchingHosts { expression, .. } => {
                // ECS doesn't know the hosts that `launch` has added. They are like the old ones.
                let grown = self.grown_groups.iter().filter_map(|name| groups.get(name)?.as_ref());
                let added = grown.flat_map(|group| &group.members).map(|member| member.id.clone());
                if let Some(matching) = matching_hosts.get_mut(expression).filter(|it| !it.is_empty()) {
                    matching.extend(added);
                }
            }
            _ => {}
        }
    }

    /// Drops the tasks of services that were deleted, or were moved away from their host's provider.
    fn drop_departed_tasks(&mut self) {
        let Self { world, deleted_services, moved_services, .. } = self;
        end_tasks(&mut world.hosts, &mut world.tasks, |task, host| {
            let Some(service) = &task.service else { return false };
            let has_moved_away = moved_services.get(service).is_some_and(|strategy| {
                !strategy.is_empty() && !host.provider.as_ref().is_some_and(|name| strategy.names(name))
            });
            deleted_services.contains(service) || has_moved_away
        });
    }

    /// Whether the services' counts explain all of a busy cluster's tasks, and every agent can stop its own.
    /// Reading the tasks to learn the same would take minutes.
    pub fn has_only_service_tasks(&self) -> bool {
        let hosts = self.world.hosts.as_deref().unwrap_or_default();
        let of_services: u32 = self.world.services.values().flatten().map(task_count).sum();
        let is_explained = |it: &Cluster| it.task_count == of_services + self.tasks_of_deleted_services;
        has_many_tasks(hosts)
            && hosts.iter().all(|host| host.is_connected || host.status != HostStatus::Draining)
            && self.world.clusters.values().flatten().all(is_explained)
    }

    pub fn empty_draining_hosts(&mut self) {
        self.world.unplaced_tasks = Some(Vec::new());
        for host in self.world.hosts.iter_mut().flatten().filter(|host| host.status == HostStatus::Draining) {
            host.task_count = 0;
            self.world.tasks.insert(host.arn.clone(), Vec::new());
        }
    }

    /// What the forecast rests on, and no read can confirm.
    pub fn assumptions(&self) -> Vec<String> {
        let about = |names: Vec<&String>, assumption: &str| {
            (!names.is_empty()).then(|| format!("{assumption}: {}", abridged(names).join(", ")))
        };
        let missing = self.world.clusters.iter().filter(|(_, cluster)| cluster.is_none());
        let assumptions = [
            about(
                missing.map(|(name, _)| name).collect(),
                "these credentials are for the stack's account, in which this cluster does not exist",
            ),
            about(
                self.deleted_services.iter().collect(),
                "the stack's own services are deleted first, which DependsOn for the resource makes sure of",
            ),
            about(
                self.grown_groups.iter().collect(),
                "the new hosts of these groups register, and are like the old",
            ),
            about(self.moved_services.keys().collect(), "these services roll out"),
        ];
        assumptions.into_iter().flatten().collect()
    }

    fn settle(&mut self) {
        for cluster in self.world.clusters.values_mut().flatten() {
            if cluster.attachments == Attachments::Updating {
                cluster.attachments = Attachments::Settled;
            }
            if cluster.status == "PROVISIONING" {
                "ACTIVE".clone_into(&mut cluster.status);
            }
        }
        for provider in self.world.providers.values_mut().flatten() {
            if provider.status == ProviderStatus::Provisioning {
                provider.status = ProviderStatus::Active;
            }
            if provider.update == ProviderUpdate::InProgress {
                provider.update = ProviderUpdate::Idle;
            }
        }
    }

    /// Fills each group that has been grown with hosts like the cluster's busiest.
    fn launch(&mut self) {
        let Snapshot { groups, hosts: Some(hosts), matching_hosts, .. } = &mut self.world else { return };
        let Some(sample) = hosts.iter().max_by_key(|host| host.task_count).cloned() else { return };
        for group in groups.values_mut().flatten().filter(|group| self.grown_groups.contains(group.name())) {
            group.members.retain(|it| it.is_warm() || hosts.iter().any(|host| host.instance_id == it.id));
            for number in
                group.members.iter().filter(|it| !it.is_warm()).count()..group.sizes.desired as usize
            {
                let id = format!("{}/{number}", group.name());
                let (state, instance_type) = (Lifecycle::InService, String::new());
                let launch_template = group.launch_template.clone();
                group.members.push(Member {
                    id: id.clone(),
                    state,
                    is_protected: false,
                    weight: 1,
                    instance_type,
                    launch_template,
                });
                for matching in matching_hosts.values_mut().filter(|it| it.contains(&sample.arn)) {
                    matching.insert(id.clone());
                }
                hosts.push(Host {
                    arn: id.clone(),
                    instance_id: id,
                    provider: None,
                    status: HostStatus::Active,
                    is_connected: true,
                    task_count: 0,
                    free: sample.size.clone(),
                    ..sample.clone()
                });
            }
        }
    }

    fn finish_deployments(&mut self) {
        for entry in self.world.services.values_mut() {
            entry.take_if(|service| service.is_being_deleted);
            if let Some(service) = entry.as_mut().filter(|it| it.primary.rollout == Rollout::InProgress) {
                service.primary.rollout = Rollout::Completed;
                service.others.clear();
            }
        }
    }

    /// Standalone tasks are left as they are: only their owner knows when they end.
    fn stop_tasks(&mut self) {
        let Snapshot { hosts, tasks, services, unplaced_tasks, .. } = &mut self.world;
        unplaced_tasks
            .iter_mut()
            .for_each(|tasks| tasks.retain(|task| !self.stopped_tasks.contains(&task.arn)));
        for host in hosts.iter_mut().flatten() {
            for task in tasks.get_mut(&host.arn).into_iter().flatten().filter(|task| !task.is_stopping) {
                let is_ending = match task.service.as_ref().and_then(|name| services.get(name)) {
                    Some(None) => true,
                    Some(Some(service)) if service.scheduler != Scheduler::Daemon => {
                        // The planner has found room for it, or it would not have begun to drain.
                        host.status == HostStatus::Draining
                    }
                    _ => false,
                };
                if is_ending || self.stopped_tasks.contains(&task.arn) {
                    Arc::make_mut(task).is_stopping = true;
                    host.task_count = host.task_count.saturating_sub(1);
                }
            }
        }
        // Only its agent can confirm that a task has stopped.
        end_tasks(hosts, tasks, |task, host| task.is_stopping && host.is_connected);
    }

    fn scale_in(&mut self) {
        let (mut gone, mut changes) = (BTreeSet::new(), Vec::new());
        for group in self.world.groups.values_mut().flatten() {
            let is_emptying = group.sizes == Sizes::ZERO
                && !group.suspended.contains(TERMINATE)
                && group.tagged.tags.contains_key(DRAIN_KEY);
            let is_losing_pool = group.warm_pool == WarmPool::Deleting;
            let leaving = group.members.extract_if(.., |member| match member.state {
                Lifecycle::Pending => is_emptying,
                Lifecycle::InService => is_emptying && !member.is_protected,
                Lifecycle::Warm => is_losing_pool,
                Lifecycle::Terminating | Lifecycle::WarmHeldByHook => true,
                Lifecycle::Standby | Lifecycle::Retained | Lifecycle::HeldByHook => false,
            });
            let mut instances = 0;
            for member in leaving {
                instances += usize::from(member.state != Lifecycle::Terminating);
                gone.insert(member.id);
            }
            if instances > 0 {
                changes.push(Effect::Terminate { group: group.name().to_owned(), instances });
            }
            if is_losing_pool {
                group.warm_pool = WarmPool::None;
            }
        }
        changes.into_iter().for_each(|change| self.note(change));
        // An instance whose agent is disconnected stays registered.
        if let Some(hosts) = &mut self.world.hosts {
            hosts.retain(|host| !host.is_connected || !gone.contains(&host.instance_id));
        }
    }
}

fn task_count(service: &Service) -> u32 {
    service.counts.running + service.counts.pending
}

fn end_tasks(
    hosts: &mut Option<Vec<Host>>,
    tasks: &mut BTreeMap<String, Vec<Arc<Task>>>,
    has_ended: impl Fn(&Task, &Host) -> bool,
) {
    for host in hosts.iter_mut().flatten() {
        let Some(tasks) = tasks.get_mut(&host.arn) else { continue };
        let counted = tasks.extract_if(.., |task| has_ended(task, host)).filter(|it| !it.is_stopping).count();
        host.task_count = host.task_count.saturating_sub(counted as u32);
    }
}
