//! Changes that people, other tools and bad luck make behind the product's back.

use std::time::Duration;

use super::model::*;
use super::{Event, World, service_key};

impl World {
    /// Adds providers to a cluster, already settled.
    pub fn attach(&mut self, cluster: &str, providers: &[&str]) {
        let before = self.clusters[cluster].clone();
        let added = providers.iter().filter(|name| !before.has(name)).map(|name| name.to_string());
        let providers = before.providers.iter().cloned().chain(added).collect();
        self.set_providers(cluster, providers, before.default_strategy);
    }

    /// Takes a provider off a cluster and out of its default strategy, even if it is in use.
    pub fn detach(&mut self, cluster: &str, provider: &str) {
        let Cluster { mut providers, mut default_strategy, .. } = self.clusters[cluster].clone();
        providers.retain(|name| name != provider);
        default_strategy.retain(|item| item.provider != provider);
        self.set_providers(cluster, providers, default_strategy);
    }

    /// Items of `(provider, weight, base)`.
    pub fn set_default_strategy(&mut self, cluster: &str, items: &[(&str, i64, i64)]) {
        self.clusters.edit(cluster).default_strategy = strategy(items);
    }

    /// Keeps a cluster's attachments updating for a while, as someone else's Put would.
    pub fn make_busy(&mut self, cluster: &str, time: Duration) {
        self.unsettle(cluster, time);
    }

    /// For tags and status. Use [`World::attach`] and [`World::detach`] for the providers.
    pub fn cluster_mut(&mut self, name: &str) -> &mut Cluster {
        self.clusters.edit(name)
    }

    /// For tags, status, settings and the provider's faults.
    pub fn provider_mut(&mut self, name: &str) -> &mut Provider {
        self.providers.edit(name)
    }

    /// The group reacts to whatever is changed.
    pub fn group_mut(&mut self, name: &str) -> &mut Group {
        self.wake_group(name);
        self.groups.edit(name)
    }

    /// The scheduler reacts to whatever is changed.
    pub fn service_mut(&mut self, cluster: &str, name: &str) -> &mut Service {
        let key = service_key(cluster, name);
        self.wake_service(&key);
        self.services.edit(&key)
    }

    /// Removes the tags whose key has this prefix from every resource.
    pub fn strip_tags(&mut self, prefix: &str) {
        let strip = |tags: &mut Tags| tags.retain(|key, _| !key.starts_with(prefix));
        for name in self.clusters.rows().clone().keys() {
            strip(&mut self.clusters.edit(name).tags);
        }
        for name in self.providers.rows().clone().keys() {
            strip(&mut self.providers.edit(name).tags);
        }
        for name in self.groups.rows().clone().keys() {
            strip(&mut self.groups.edit(name).tags);
        }
        for key in self.services.rows().clone().keys() {
            strip(&mut self.services.edit(key).tags);
        }
    }

    /// Its tasks can no longer be stopped, and it stays registered when it terminates.
    pub fn disconnect_agent(&mut self, id: &str) {
        self.instances.edit(id).agent_connected = false;
        self.list_free_slots(id);
    }

    /// Moves an instance's registration to another cluster.
    pub fn register_in(&mut self, id: &str, cluster: &str) {
        self.deregister(id);
        if let Some(former) = self.instances[id].cluster.clone() {
            self.contents_mut(&former).known_instances.remove(id);
        }
        self.register(id, cluster);
    }

    /// Lowers the desired capacity with it, so that no replacement launches.
    pub fn enter_standby(&mut self, id: &str) {
        if self.instances[id].lifecycle == Lifecycle::InService {
            self.uncount(id);
            self.set_lifecycle(id, Lifecycle::Standby);
        }
    }

    /// Terminates an instance in service through its group's hooks, and lowers the desired capacity with it.
    pub fn terminate(&mut self, id: &str) {
        if self.instances[id].lifecycle == Lifecycle::InService {
            self.uncount(id);
            self.begin_termination(id, None);
        }
    }

    /// Leaves an instance, warm or not, `…:Retained`, as an abandoned hook does under a policy that retains.
    pub fn retain(&mut self, id: &str) {
        let lifecycle = self.instances[id].lifecycle;
        if lifecycle == Lifecycle::InService {
            self.uncount(id);
        }
        self.instances.edit(id).waiting_hooks.clear();
        self.set_lifecycle(
            id,
            if lifecycle.is_warm() {
                Lifecycle::WarmedTerminatingRetained
            } else {
                Lifecycle::TerminatingRetained
            },
        );
    }

    /// Protects a service's task from scale-in for a while.
    pub fn protect_task(&mut self, id: TaskId, time: Duration) {
        let task = self.tasks.edit(&id);
        task.protected_until = Some(self.now + time);
        let service = task.service.clone().expect("only a service's task can be protected");
        self.schedule(time, Event::Schedule { service });
    }

    /// As in a new account, `PutClusterCapacityProviders` fails for a while.
    pub fn delay_service_linked_role(&mut self, time: Duration) {
        self.role_ready_at = self.now + time;
    }

    pub fn invalidate_compute_environment(&mut self, name: &str, reason: &str) {
        let environment = self.compute_environments.get_mut(name).expect("the environment exists");
        environment.invalid = Some(reason.into());
    }

    fn uncount(&mut self, id: &str) {
        if let Some(name) = self.instances[id].group.clone() {
            let group = self.groups.edit(&name);
            group.desired = group.desired.saturating_sub(1);
            group.min = group.min.min(group.desired);
        }
    }

    /// The instance is gone at once, as after a Spot interruption. Its group replaces it if it may.
    pub fn vanish(&mut self, id: &str) {
        if self.instances[id].lifecycle != Lifecycle::Terminated {
            self.host_mut(id).terminated_by = None;
            self.shut_down(id);
            self.finish_termination(id);
        }
    }

    /// A scheduled action that sets minimum, desired and maximum once, after a delay.
    pub fn schedule_action(&mut self, group: &str, after: Duration, sizes: (u32, u32, u32)) {
        self.schedule(after, Event::ScheduledAction { group: group.into(), sizes });
    }
}
