//! From the names that a person gives to the providers and groups that a drain works on.

use std::collections::{BTreeMap, BTreeSet};

use crate::cli::arguments::Fleets;
use crate::cli::error::Error;
use crate::cli::observer::Observer;
use crate::cli::output::abridged;
use crate::model::action::count;
use crate::model::resources::{Cluster, Group, Host, Provider};
use crate::model::snapshot::Snapshot;
use crate::model::strategy::is_fargate;
use crate::plan::drain::rescue::Target;
use crate::stored::drain_record::{DRAIN_KEY, DrainRecord, command_holder};
use crate::stored::id::{is_name, name_in};

pub struct Choice {
    pub targets: Vec<Target>,
    /// What `--all` can't drain.
    pub notes: Vec<String>,
}

struct Site<'a> {
    cluster: &'a Cluster,
    hosts: &'a [Host],
    /// The account's, by name.
    providers: BTreeMap<&'a str, &'a Provider>,
}

pub async fn choose(
    observer: &mut Observer,
    cluster: &str,
    asked: &Fleets,
    world: &mut Snapshot,
) -> Result<Choice, Error> {
    let read =
        |world: &Snapshot| Ok(world.cluster(cluster)?.cloned().zip(Some(world.hosts(cluster)?.to_vec())));
    let found = observer.ask(world, read).await?;
    let (cluster, hosts) = &found.ok_or_else(|| observer.not_found(format!("cluster {cluster}")))?;
    let live = observer.aws.live_providers().await.map_err(|fault| observer.explain(fault))?;
    let site =
        Site { cluster, hosts, providers: live.iter().map(|it| (it.tagged.name.as_str(), it)).collect() };

    let providers = site.providers_meant(asked, observer)?;
    let mut named = BTreeSet::new();
    for text in asked.group.iter().map(|text| text.trim()) {
        observer.require_region_of(text)?;
        named.insert(text.split_once(":autoScalingGroupName/").map_or(text, |(_, name)| name));
    }
    // For a while ECS still describes a provider that has been deleted.
    let read = |world: &Snapshot| {
        let described = world.providers(providers.iter().copied())?.into_iter();
        Ok(BTreeMap::from_iter(described.filter_map(|(name, it)| Some((name.to_owned(), it.group.clone()?)))))
    };
    let group_by_provider = observer.ask(world, read).await?;
    let names: BTreeSet<_> =
        group_by_provider.values().map(String::as_str).chain(named.iter().copied()).collect();
    let read =
        |world: &Snapshot| Ok(Vec::from_iter(world.groups(names.iter().copied())?.into_values().cloned()));
    let mut groups = observer.ask(world, read).await?;
    if let Some(missing) = named.iter().find(|name| !groups.iter().any(|group| group.name() == **name)) {
        return Err(observer.not_found(format!("group {missing}")));
    }
    if let Some(group) = groups.iter().find(|group| !site.is_served_by(group)) {
        return Err(Error::NotOfCluster {
            group: group.name().to_owned(),
            cluster: cluster.name().to_owned(),
        });
    }

    // After that, only its hosts or an unfinished drain lead to its group.
    let deleted: Vec<_> =
        providers.iter().copied().filter(|name| !group_by_provider.contains_key(*name)).collect();
    if asked.all || !deleted.is_empty() {
        let is_wanted =
            |host: &Host| asked.all || host.provider.as_deref().is_some_and(|it| deleted.contains(&it));
        let loose = site.hosts_outside(&groups).into_iter().filter(|host| is_wanted(host));
        let loose: BTreeSet<_> = loose.map(|host| &host.instance_id).collect();
        let keys: &[&str] = if loose.is_empty() { &[DRAIN_KEY] } else { &[] };
        let mut others = observer.aws.groups_tagged(keys).await.map_err(|fault| observer.explain(fault))?;
        others.retain(|group| {
            let is_nameless = || site.provider_of(group).is_none();
            !names.contains(group.name())
                && (group.members.iter().any(|member| loose.contains(&member.id))
                    || site.is_in_our_drain(group) && (asked.all || is_nameless()))
        });
        if let Some(name) = deleted.first().filter(|_| others.is_empty() && !asked.all) {
            return Err(observer.not_found(format!("capacity provider {name}, or a group with hosts of it,")));
        }
        groups.extend(others);
    }

    let target =
        |group: &Group| Target { provider: site.provider_of(group), group: Some(group.name().to_owned()) };
    let mut targets: Vec<_> = groups.iter().map(target).collect();
    for name in providers.into_iter().filter(|name| cluster.has(name)) {
        if !targets.iter().any(|target| target.provider.as_deref() == Some(name)) {
            targets.push(Target { provider: Some(name.to_owned()), group: None });
        }
    }
    Ok(Choice { targets, notes: if asked.all { site.what_stays(&groups) } else { Vec::new() } })
}

impl<'a> Site<'a> {
    fn is_managed_instances(&self, provider: &str) -> bool {
        self.providers.get(provider).is_some_and(|provider| provider.group.is_none())
    }

    fn providers_meant(&self, asked: &'a Fleets, observer: &Observer) -> Result<BTreeSet<&'a str>, Error> {
        let has_group = |name: &&str| !is_fargate(name) && !self.is_managed_instances(name);
        if asked.all {
            return Ok(self.cluster.providers.iter().map(String::as_str).filter(has_group).collect());
        }
        let mut names = BTreeSet::new();
        for text in asked.provider.iter().map(|text| text.trim()) {
            observer.require_region_of(text)?;
            match name_in(text) {
                name if is_name(name) && has_group(&name) => names.insert(name),
                _ => return Err(Error::NotDrainable(text.to_owned())),
            };
        }
        Ok(names)
    }

    fn hosts_of(&self, group: &Group) -> impl Iterator<Item = &'a Host> {
        let members: BTreeSet<_> = group.members.iter().map(|member| member.id.clone()).collect();
        self.hosts.iter().filter(move |host| members.contains(&host.instance_id))
    }

    /// The EC2 hosts that are in none of `groups`, and that ECS doesn't manage itself.
    fn hosts_outside(&self, groups: &[Group]) -> Vec<&'a Host> {
        let members: BTreeSet<_> = groups.iter().flat_map(|group| &group.members).map(|it| &it.id).collect();
        let providers: BTreeSet<_> = groups.iter().filter_map(|group| self.provider_of(group)).collect();
        let is_accounted_for = |name: &String| providers.contains(name) || self.is_managed_instances(name);
        let outside = self.hosts.iter().filter(|host| !members.contains(&host.instance_id));
        outside.filter(|host| !host.provider.as_ref().is_some_and(is_accounted_for)).collect()
    }

    /// The group's provider, or else the deleted one that its hosts still name.
    fn provider_of(&self, group: &Group) -> Option<String> {
        let live = self.providers.iter().find(|(_, it)| it.group.as_deref() == Some(group.name()));
        let mut named = self.hosts_of(group).filter_map(|host| host.provider.as_deref());
        let name = live.map(|(name, _)| *name).or_else(|| named.find(|it| !self.providers.contains_key(it)));
        name.map(str::to_owned)
    }

    fn is_in_our_drain(&self, group: &Group) -> bool {
        DrainRecord::recorded_on(&group.tagged)
            .is_some_and(|it| it.holder == command_holder(self.cluster.name()))
    }

    /// A mistyped name must not empty another cluster's fleet. A group with nothing running passes, so that
    /// a command which has finished can be run again.
    fn is_served_by(&self, group: &Group) -> bool {
        self.provider_of(group).is_some_and(|name| self.cluster.has(&name))
            || self.hosts_of(group).next().is_some()
            || self.is_in_our_drain(group)
            || group.members.iter().all(|member| member.is_going())
    }

    fn what_stays(&self, groups: &[Group]) -> Vec<String> {
        let cluster = self.cluster.name();
        let managed = self.cluster.providers.iter().filter(|name| self.is_managed_instances(name));
        let mut notes: Vec<_> =
            managed.map(|name| format!("left Managed Instances provider {name} alone")).collect();
        let loose = self.hosts_outside(groups);
        if !loose.is_empty() {
            notes.push(format!(
                "left {} alone, in no group or in one that Auto Scaling is deleting ({}): `ecs-capacity status {cluster}` says how to remove them",
                count(loose.len(), "host"),
                abridged(loose.iter().map(|host| &host.instance_id)).join(", ")
            ));
        }
        notes
    }
}
