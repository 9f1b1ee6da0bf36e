//! What one pass has read. Asking for anything else gives the [`Need`] that would read it, so
//! "not read" can never be mistaken for "not there".

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::resources::{Cluster, Environment, Group, Host, Provider, Service, Task};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Need {
    Environment(String),
    Cluster(String),
    Providers(BTreeSet<String>),
    /// Every provider of the account and Region, if they can be listed.
    AllProviders,
    Groups(BTreeSet<String>),
    Hosts {
        cluster: String,
    },
    Tasks {
        cluster: String,
        host_arns: BTreeSet<String>,
    },
    ServiceNames {
        cluster: String,
    },
    Services {
        cluster: String,
        names: BTreeSet<String>,
    },
    /// Which other cluster, if any, each of these EC2 instances is registered in.
    Elsewhere {
        cluster: String,
        instance_ids: BTreeSet<String>,
    },
}

/// A snapshot is of one cluster. In each map, `None` says that AWS has no such thing.
#[derive(Debug, Clone, Default)]
pub struct Snapshot {
    pub environments: BTreeMap<String, Option<Environment>>,
    pub clusters: BTreeMap<String, Option<Cluster>>,
    pub providers: BTreeMap<String, Option<Provider>>,
    pub has_all_providers: bool,
    pub groups: BTreeMap<String, Option<Group>>,
    pub hosts: Option<Vec<Host>>,
    /// By the ARN of their host.
    pub tasks: BTreeMap<String, Vec<Arc<Task>>>,
    /// ECS leaves services that are being deleted out of this list.
    pub service_names: Option<BTreeSet<String>>,
    pub services: BTreeMap<String, Option<Service>>,
    pub elsewhere: BTreeMap<String, Option<String>>,
}

/// Looks up all of `names`, or gives those not read yet.
fn all_of<'a, 'n, T>(
    read: &'a BTreeMap<String, T>,
    names: impl IntoIterator<Item = &'n str>,
) -> Result<Vec<(&'a String, &'a T)>, BTreeSet<String>> {
    let names: BTreeSet<_> = names.into_iter().collect();
    let unread: BTreeSet<_> =
        names.iter().filter(|name| !read.contains_key(**name)).map(|name| (*name).to_owned()).collect();
    if !unread.is_empty() {
        return Err(unread);
    }
    Ok(names.into_iter().filter_map(|name| read.get_key_value(name)).collect())
}

/// Those that exist, by name.
fn existing<'a, T>(found: Vec<(&'a String, &'a Option<T>)>) -> BTreeMap<&'a str, &'a T> {
    found.into_iter().filter_map(|(name, thing)| Some((name.as_str(), thing.as_ref()?))).collect()
}

impl Snapshot {
    pub fn environment(&self, arn: &str) -> Result<Option<&Environment>, Need> {
        self.environments.get(arn).map(Option::as_ref).ok_or_else(|| Need::Environment(arn.to_owned()))
    }

    pub fn cluster(&self, name: &str) -> Result<Option<&Cluster>, Need> {
        self.clusters.get(name).map(Option::as_ref).ok_or_else(|| Need::Cluster(name.to_owned()))
    }

    /// The Fargate providers are never read, and never in the result.
    pub fn providers<'n>(
        &self,
        names: impl IntoIterator<Item = &'n str>,
    ) -> Result<BTreeMap<&str, &Provider>, Need> {
        let names = names.into_iter().filter(|name| !super::strategy::is_fargate(name));
        all_of(&self.providers, names).map(existing).map_err(Need::Providers)
    }

    pub fn all_providers(&self) -> Result<impl Iterator<Item = &Provider>, Need> {
        self.has_all_providers.then(|| self.providers.values().flatten()).ok_or(Need::AllProviders)
    }

    pub fn groups<'n>(
        &self,
        names: impl IntoIterator<Item = &'n str>,
    ) -> Result<BTreeMap<&str, &Group>, Need> {
        all_of(&self.groups, names).map(existing).map_err(Need::Groups)
    }

    /// Each provider that has a group, with that group.
    pub fn groups_of(&self, providers: &BTreeSet<String>) -> Result<Vec<(&str, &Group)>, Need> {
        let providers = self.providers(providers.iter().map(String::as_str))?;
        let groups = self.groups(providers.values().filter_map(|provider| provider.group.as_deref()))?;
        let group_of = |provider: &Provider| groups.get(provider.group.as_deref()?).copied();
        Ok(providers.into_iter().filter_map(|(name, provider)| Some((name, group_of(provider)?))).collect())
    }

    pub fn hosts(&self, cluster: &str) -> Result<&[Host], Need> {
        self.hosts.as_deref().ok_or_else(|| Need::Hosts { cluster: cluster.to_owned() })
    }

    pub fn tasks_on<'n>(
        &self,
        cluster: &str,
        hosts: impl IntoIterator<Item = &'n Host>,
    ) -> Result<Vec<&Task>, Need> {
        let by_host = all_of(&self.tasks, hosts.into_iter().map(|host| host.arn.as_str()))
            .map_err(|host_arns| Need::Tasks { cluster: cluster.to_owned(), host_arns })?;
        Ok(by_host.into_iter().flat_map(|(_, tasks)| tasks).map(Arc::as_ref).collect())
    }

    pub fn services<'n>(
        &self,
        cluster: &str,
        names: impl IntoIterator<Item = &'n str>,
    ) -> Result<BTreeMap<&str, &Service>, Need> {
        all_of(&self.services, names)
            .map(existing)
            .map_err(|names| Need::Services { cluster: cluster.to_owned(), names })
    }

    /// Every listed service, and those that `tasks` belong to.
    pub fn all_services(&self, cluster: &str, tasks: &[&Task]) -> Result<BTreeMap<&str, &Service>, Need> {
        let listed =
            self.service_names.as_ref().ok_or_else(|| Need::ServiceNames { cluster: cluster.to_owned() })?;
        let with_tasks = tasks.iter().filter_map(|task| task.service.as_deref());
        self.services(cluster, listed.iter().map(String::as_str).chain(with_tasks))
    }

    /// The other cluster that each instance serves, for those that serve one.
    pub fn elsewhere<'n>(
        &self,
        cluster: &str,
        instance_ids: impl IntoIterator<Item = &'n str>,
    ) -> Result<BTreeMap<&str, &String>, Need> {
        all_of(&self.elsewhere, instance_ids)
            .map(existing)
            .map_err(|instance_ids| Need::Elsewhere { cluster: cluster.to_owned(), instance_ids })
    }
}
