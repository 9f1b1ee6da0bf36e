//! What one pass has read. Asking for anything else gives the [`Need`] that would read it, so
//! "not read" can never be mistaken for "not there".

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use crate::model::freshness::Freshness;
use crate::model::placement::TaskDefinition;
use crate::model::resources::{Cluster, Environment, Group, Host, OldTask, Provider, Service, Stray, Task};
use crate::model::stacks::{ChangeSet, Events, Stack, StackResource};
use crate::model::template::Template;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Need {
    Environment(String),
    Cluster(String),
    Providers(BTreeSet<String>),
    /// Every provider of the account and Region, if they can be listed.
    AllProviders,
    Groups(BTreeSet<String>),
    /// Why this group's latest launch failed, if it did.
    LaunchFailure(String),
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
    /// The tasks that wait for an Auto Scaling provider, and have no host yet.
    UnplacedTasks {
        cluster: String,
    },
    OldTasks {
        cluster: String,
        deployment: String,
    },
    TaskDefinitions(BTreeSet<String>),
    /// The hosts that match an expression of the cluster query language.
    MatchingHosts {
        cluster: String,
        expression: String,
    },
    Stack(StackNeed),
}

/// A read of CloudFormation. Each `String` is a stack's id, unless it says otherwise.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StackNeed {
    /// By id or by name.
    Description(String),
    Resource {
        stack: String,
        logical_id: String,
    },
    Resources(String),
    /// The next page of them.
    Events(String),
    Template(String),
    /// By the change set's id.
    ChangeSet(String),
    /// A resource of the stack that declares this physical id: the very one, if the reply has it.
    Declaration(String),
}

/// What has been read of CloudFormation, keyed as in [`StackNeed`].
#[derive(Debug, Clone, Default)]
pub struct StackReads {
    /// When the look that read these began. Later looks may share them.
    pub looked_at: Option<SystemTime>,
    pub descriptions: BTreeMap<String, Option<Stack>>,
    pub resource: BTreeMap<(String, String), Option<StackResource>>,
    pub resources: BTreeMap<String, Vec<StackResource>>,
    pub events: BTreeMap<String, Events>,
    /// `None` is a template that can't be parsed.
    pub templates: BTreeMap<String, Option<Template>>,
    pub change_sets: BTreeMap<String, Option<ChangeSet>>,
    pub declarations: BTreeMap<String, Option<StackResource>>,
}

fn one<'a, T>(
    read: &'a BTreeMap<String, Option<T>>,
    key: &str,
    need: fn(String) -> StackNeed,
) -> Result<Option<&'a T>, Need> {
    read.get(key).map(Option::as_ref).ok_or_else(|| Need::Stack(need(key.to_owned())))
}

impl StackReads {
    pub fn stack(&self, id: &str) -> Result<Option<&Stack>, Need> {
        one(&self.descriptions, id, StackNeed::Description)
    }

    pub fn resource(&self, stack: &str, logical_id: &str) -> Result<Option<&StackResource>, Need> {
        let (stack, logical_id) = (stack.to_owned(), logical_id.to_owned());
        let found = self.resource.get(&(stack.clone(), logical_id.clone()));
        found.map(Option::as_ref).ok_or(Need::Stack(StackNeed::Resource { stack, logical_id }))
    }

    pub fn resources(&self, stack: &str) -> Result<&[StackResource], Need> {
        let found = self.resources.get(stack).map(Vec::as_slice);
        found.ok_or_else(|| Need::Stack(StackNeed::Resources(stack.to_owned())))
    }

    /// The stack's events from the newest, up to and with the first that `is_last` accepts. It is
    /// given each event and how many are newer.
    pub fn events_back_to(
        &self,
        stack: &str,
        is_last: impl Fn(&StackResource, usize) -> bool,
    ) -> Result<&[StackResource], Need> {
        let more = || Need::Stack(StackNeed::Events(stack.to_owned()));
        let Events { read, next_page } = self.events.get(stack).ok_or_else(more)?;
        match read.iter().enumerate().position(|(newer, event)| is_last(event, newer)) {
            Some(last) => Ok(&read[..=last]),
            None if next_page.is_some() => Err(more()),
            None => Ok(read),
        }
    }

    pub fn template(&self, stack: &str) -> Result<Option<&Template>, Need> {
        one(&self.templates, stack, StackNeed::Template)
    }

    pub fn change_set(&self, id: &str) -> Result<Option<&ChangeSet>, Need> {
        one(&self.change_sets, id, StackNeed::ChangeSet)
    }

    pub fn declaration(&self, physical_id: &str) -> Result<Option<&StackResource>, Need> {
        one(&self.declarations, physical_id, StackNeed::Declaration)
    }
}

/// A search of the other clusters. It misses an instance that registered after its cluster was read.
#[derive(Debug, Clone, Copy)]
pub struct EarlierSearch {
    pub began: SystemTime,
    /// It has only just ended, so a new one would be hardly any fresher.
    pub is_current: bool,
}

/// A snapshot is of one cluster. In each map, `None` says that AWS has no such thing.
#[derive(Debug, Clone, Default)]
pub struct Snapshot {
    pub environments: BTreeMap<String, Option<Environment>>,
    pub clusters: BTreeMap<String, Option<Cluster>>,
    pub providers: BTreeMap<String, Option<Provider>>,
    pub has_all_providers: bool,
    pub groups: BTreeMap<String, Option<Group>>,
    /// By group.
    pub launch_failures: BTreeMap<String, Option<String>>,
    pub hosts: Option<Vec<Host>>,
    /// By the ARN of their host.
    pub tasks: BTreeMap<String, Vec<Arc<Task>>>,
    /// ECS leaves services that are being deleted out of this list.
    pub service_names: Option<BTreeSet<String>>,
    pub services: BTreeMap<String, Option<Service>>,
    pub elsewhere: BTreeMap<String, Option<Stray>>,
    /// Set if `elsewhere` comes from a search that an earlier pass began.
    pub earlier_search: Option<EarlierSearch>,
    pub unplaced_tasks: Option<Vec<Arc<Task>>>,
    /// By the id of their deployment.
    pub old_tasks: BTreeMap<String, Vec<OldTask>>,
    pub task_definitions: BTreeMap<String, Option<TaskDefinition>>,
    /// The ARNs of hosts, by the expression that they match.
    pub matching_hosts: BTreeMap<String, BTreeSet<String>>,
    pub stacks: StackReads,
    pub freshness: Freshness,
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
    /// Forgets who claims what, and all else that takes few calls to read again.
    pub fn forget_claims(&mut self) {
        (self.clusters, self.providers, self.groups, self.has_all_providers) = Default::default();
        self.stacks = StackReads::default();
        // A request that has listed them may have thousands.
        if self.service_names.is_none() {
            self.services.clear();
        }
    }

    /// Forgets the hosts and their tasks, so that they are read again.
    pub fn forget_hosts(&mut self) {
        (self.hosts, self.tasks) = Default::default();
    }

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
        let names = names.into_iter().filter(|name| !crate::model::strategy::is_fargate(name));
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

    pub fn launch_failure(&self, group: &str) -> Result<Option<&str>, Need> {
        let read = self.launch_failures.get(group).map(Option::as_deref);
        read.ok_or_else(|| Need::LaunchFailure(group.to_owned()))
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

    pub fn unplaced_tasks(&self, cluster: &str) -> Result<&[Arc<Task>], Need> {
        self.unplaced_tasks.as_deref().ok_or_else(|| Need::UnplacedTasks { cluster: cluster.to_owned() })
    }

    pub fn old_tasks(&self, cluster: &str, deployment: &str) -> Result<&[OldTask], Need> {
        let need = || Need::OldTasks { cluster: cluster.to_owned(), deployment: deployment.to_owned() };
        self.old_tasks.get(deployment).map(Vec::as_slice).ok_or_else(need)
    }

    pub fn task_definitions<'n>(
        &self,
        arns: impl IntoIterator<Item = &'n str>,
    ) -> Result<BTreeMap<&str, &TaskDefinition>, Need> {
        all_of(&self.task_definitions, arns).map(existing).map_err(Need::TaskDefinitions)
    }

    pub fn matching_hosts(&self, cluster: &str, expression: &str) -> Result<&BTreeSet<String>, Need> {
        let need = || Need::MatchingHosts { cluster: cluster.to_owned(), expression: expression.to_owned() };
        self.matching_hosts.get(expression).ok_or_else(need)
    }

    /// The other cluster that each instance serves, for those that serve one.
    pub fn elsewhere<'n>(
        &self,
        cluster: &str,
        instance_ids: impl IntoIterator<Item = &'n str>,
    ) -> Result<BTreeMap<&str, &Stray>, Need> {
        all_of(&self.elsewhere, instance_ids)
            .map(existing)
            .map_err(|instance_ids| Need::Elsewhere { cluster: cluster.to_owned(), instance_ids })
    }
}
