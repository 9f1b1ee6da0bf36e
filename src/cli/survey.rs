//! A cluster and all that hangs on it, but for its tasks.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::resources::{Cluster, Group, Host, Provider, Service};
use crate::model::snapshot::{Need, Snapshot};

pub struct Survey<'w> {
    pub cluster: &'w Cluster,
    pub hosts: &'w [Host],
    /// Those that are attached, and those that were detached with instances still registered.
    pub providers: BTreeMap<&'w str, &'w Provider>,
    pub groups: BTreeMap<&'w str, &'w Group>,
    pub services: BTreeMap<&'w str, &'w Service>,
}

impl<'w> Survey<'w> {
    /// `also` names providers to include even if nothing points to them any more.
    pub fn of(cluster: &'w Cluster, also: &BTreeSet<String>, world: &'w Snapshot) -> Result<Self, Need> {
        let hosts = world.hosts(cluster.name())?;
        let of_hosts = hosts.iter().filter_map(|host| host.provider.as_ref());
        let providers =
            world.providers(cluster.providers.iter().chain(of_hosts).chain(also).map(String::as_str))?;
        let groups = world.groups(providers.values().filter_map(|provider| provider.group.as_deref()))?;
        let services = world.all_services(cluster.name(), &[])?;
        Ok(Self { cluster, hosts, providers, groups, services })
    }

    pub fn group_of(&self, provider: &str) -> Option<&'w Group> {
        self.groups.get(self.providers.get(provider)?.group.as_deref()?).copied()
    }
}
