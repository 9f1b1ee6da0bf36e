//! Reads the world as it really is, for assertions.

use serde_json::{Value, json};

use super::model::*;
use super::{World, service_key};

impl World {
    pub fn cluster(&self, name: &str) -> &Cluster {
        &self.clusters[name]
    }

    pub fn provider(&self, name: &str) -> &Provider {
        &self.providers[name]
    }

    pub fn group(&self, name: &str) -> &Group {
        &self.groups[name]
    }

    /// A deleted group is gone, whereas a deleted cluster, provider or service stays as `Inactive`.
    pub fn has_group(&self, name: &str) -> bool {
        self.groups.get(name).is_some()
    }

    pub fn service(&self, cluster: &str, name: &str) -> &Service {
        &self.services[&service_key(cluster, name)]
    }

    pub fn instance(&self, id: &str) -> &Instance {
        &self.instances[id]
    }

    pub fn task(&self, id: TaskId) -> &Task {
        &self.tasks[&id]
    }

    pub fn all_clusters(&self) -> impl Iterator<Item = &Cluster> {
        self.clusters.rows().values()
    }

    pub fn all_providers(&self) -> impl Iterator<Item = &Provider> {
        self.providers.rows().values()
    }

    pub fn all_groups(&self) -> impl Iterator<Item = &Group> {
        self.groups.rows().values()
    }

    pub fn all_services(&self) -> impl Iterator<Item = &Service> {
        self.services.rows().values()
    }

    /// Every instance that was ever launched.
    pub fn all_instances(&self) -> impl Iterator<Item = &Instance> {
        self.instances.rows().values()
    }

    /// Every task that ever ran.
    pub fn all_tasks(&self) -> impl Iterator<Item = &Task> {
        self.tasks.rows().values()
    }

    /// The tasks of a service whose desired status is `RUNNING`.
    pub fn tasks_of(&self, cluster: &str, service: &str) -> impl Iterator<Item = &Task> + use<'_> {
        let roster = &self.rosters[&service_key(cluster, service)];
        roster.current.union(&roster.outgoing).map(|id| &self.tasks[id])
    }

    /// The instances of a group that haven't finished terminating, its warm pool included.
    pub fn instances_of(&self, group: &str) -> impl Iterator<Item = &Instance> + use<'_> {
        self.fleets[group].present.iter().map(|id| &self.instances[id])
    }

    pub fn registered_in(&self, cluster: &str) -> impl Iterator<Item = &Instance> + use<'_> {
        self.contents[cluster].registered.iter().map(|id| &self.instances[id])
    }

    /// Each tag with this key prefix on any resource, as `(resource, key)`.
    pub fn tags_with_prefix(&self, prefix: &str) -> Vec<(String, String)> {
        let clusters = self.all_clusters().map(|cluster| (&cluster.name, &cluster.tags));
        let providers = self.all_providers().map(|provider| (&provider.name, &provider.tags));
        let groups = self.all_groups().map(|group| (&group.name, &group.tags));
        let services = self.all_services().map(|service| (&service.name, &service.tags));
        (clusters.chain(providers).chain(groups).chain(services))
            .flat_map(|(name, tags)| tags.keys().map(|key| (name.clone(), key.clone())))
            .filter(|(_, key)| key.starts_with(prefix))
            .collect()
    }

    /// Every resource by kind and name. Services are named `<cluster>/<service>`.
    pub fn to_json(&self) -> Value {
        json!({
            "clusters": self.clusters.rows(),
            "providers": self.providers.rows(),
            "groups": self.groups.rows(),
            "instances": self.instances.rows(),
            "services": self.services.rows(),
            "tasks": self.tasks.rows(),
        })
    }
}
