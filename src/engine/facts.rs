//! What a read should show after each write.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::action::Action;
use crate::model::resources::{Attachments, HostStatus, ProviderUpdate};
use crate::model::settings;
use crate::model::snapshot::{Need, Snapshot};
use crate::model::strategy::is_fargate;
use crate::stored::id::name_in;
use crate::stored::tags::Tagged;

/// The thing that one read describes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Thing {
    Cluster(String),
    Provider(String),
    Service(String),
    Group(String),
    /// By its ARN.
    Host(String),
}

/// One value of a thing that a write sets. Values that ECS or Auto Scaling also set by themselves,
/// such as a desired capacity, are left out, because another value there would prove nothing.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Aspect {
    Tag(String),
    IsAttached(String),
    Strategy,
    Settings,
    IsSuspended(String),
    MaxSize,
    /// The desired capacity is at least this. Managed scaling may raise it further at any time.
    HasGrownTo(u32),
    IsDraining,
}

pub type Fact = (Thing, Aspect);
/// `None` is a tag, or a whole thing, that is absent.
pub type Value = Option<String>;

fn text(value: impl ToString) -> Value {
    Some(value.to_string())
}

impl Thing {
    pub fn is_read_by(&self, need: &Need) -> bool {
        match (self, need) {
            (Self::Cluster(name), Need::Cluster(read)) => name == read,
            (Self::Provider(name), Need::Providers(names))
            | (Self::Group(name), Need::Groups(names))
            | (Self::Service(name), Need::Services { names, .. }) => names.contains(name),
            (Self::Provider(_), Need::AllProviders) | (Self::Host(_), Need::Hosts { .. }) => true,
            _ => false,
        }
    }

    fn with_arn(arn: &str) -> Self {
        let name = name_in(arn).to_owned();
        match arn.rsplit(':').next().and_then(|resource| resource.split('/').next()) {
            Some("cluster") => Self::Cluster(name),
            Some("service") => Self::Service(name),
            _ => Self::Provider(name),
        }
    }
}

/// The values that `action` sets. `world` is the snapshot on which it was planned.
pub fn set_by(action: &Action, world: &Snapshot) -> Vec<(Fact, Value)> {
    let tag =
        |on: Thing, key: &String, value: Option<&String>| ((on, Aspect::Tag(key.clone())), value.cloned());
    let group = |name: &String| Thing::Group(name.clone());
    match action {
        Action::Tag { arn, tags } => {
            tags.iter().map(|(key, it)| tag(Thing::with_arn(arn), key, Some(it))).collect()
        }
        Action::Untag { arn, keys } | Action::Withdraw { arn, keys } => {
            keys.iter().map(|key| tag(Thing::with_arn(arn), key, None)).collect()
        }
        Action::TagGroup { group: name, tags } => {
            tags.iter().map(|(key, it)| tag(group(name), key, Some(it))).collect()
        }
        Action::UntagGroup { group: name, keys } => {
            keys.iter().map(|key| tag(group(name), key, None)).collect()
        }
        Action::Put { cluster, providers, default_strategy, .. } => {
            // Managed Instances providers stay in the list although they aren't sent.
            let is_sent = |name: &&String| {
                is_fargate(name)
                    || world.providers.get(*name).and_then(Option::as_ref).is_none_or(|it| it.group.is_some())
            };
            let before = world.clusters.get(cluster).into_iter().flatten().flat_map(|it| &it.providers);
            let listed = before.filter(is_sent).chain(providers);
            let attached =
                listed.map(|name| (Aspect::IsAttached(name.clone()), text(providers.contains(name))));
            let aspects = attached.chain([(Aspect::Strategy, text(default_strategy.save()))]);
            aspects.map(|(aspect, value)| ((Thing::Cluster(cluster.clone()), aspect), value)).collect()
        }
        Action::SetDraining { host_arns, is_draining, .. } => host_arns
            .iter()
            .map(|arn| ((Thing::Host(arn.clone()), Aspect::IsDraining), text(is_draining)))
            .collect(),
        Action::Deploy { service, strategy, .. } => {
            vec![((Thing::Service(service.clone()), Aspect::Strategy), text(strategy.save()))]
        }
        Action::Tune { provider, settings } => {
            vec![((Thing::Provider(provider.clone()), Aspect::Settings), text(settings::save(settings)))]
        }
        Action::SetSuspended { group: name, processes, is_suspended } => processes
            .iter()
            .map(|it| ((group(name), Aspect::IsSuspended(it.clone())), text(is_suspended)))
            .collect(),
        Action::Resize { group: name, sizes } => vec![((group(name), Aspect::MaxSize), text(sizes.max))],
        Action::Grow { group: name, desired } => {
            vec![((group(name), Aspect::HasGrownTo(*desired)), text(true))]
        }
        Action::RestoreMinimum { .. }
        | Action::Deregister { .. }
        | Action::StopTask { .. }
        | Action::SetProtected { .. }
        | Action::Terminate { .. }
        | Action::ReleaseHook { .. }
        | Action::DeleteWarmPool { .. }
        | Action::PutWarmPool { .. } => Vec::new(),
    }
}

/// Looks facts up in a snapshot.
pub struct Reading<'w> {
    world: &'w Snapshot,
    hosts: BTreeMap<&'w str, HostStatus>,
}

impl<'w> Reading<'w> {
    pub fn of(world: &'w Snapshot) -> Self {
        Self { world, hosts: world.hosts.iter().flatten().map(|host| (&*host.arn, host.status)).collect() }
    }

    /// `None` if the snapshot can't tell: the thing has gone, or AWS is still applying a change to it.
    pub fn value(&self, (thing, aspect): &Fact) -> Option<Value> {
        let world = self.world;
        let tag = |on: &Tagged| match aspect {
            Aspect::Tag(key) => Some(on.tags.get(key).cloned()),
            _ => None,
        };
        match thing {
            Thing::Cluster(name) => {
                let cluster = world.clusters.get(name)?.as_ref()?;
                match aspect {
                    Aspect::Tag(_) => tag(&cluster.tagged),
                    _ if cluster.attachments == Attachments::Updating => None,
                    Aspect::IsAttached(provider) => Some(text(cluster.has(provider))),
                    _ => Some(text(cluster.default_strategy.save())),
                }
            }
            Thing::Provider(name) => {
                let provider = world.providers.get(name)?.as_ref()?;
                let is_idle = provider.update == ProviderUpdate::Idle;
                tag(&provider.tagged).or_else(|| is_idle.then(|| text(settings::save(&provider.settings))))
            }
            Thing::Service(name) => {
                let service = world.services.get(name)?.as_ref()?;
                tag(&service.tagged).or_else(|| Some(text(service.primary.strategy.save())))
            }
            Thing::Group(name) => {
                let group = world.groups.get(name)?.as_ref()?;
                match aspect {
                    Aspect::IsSuspended(process) => Some(text(group.suspended.contains(process))),
                    Aspect::MaxSize => Some(text(group.sizes.max)),
                    Aspect::HasGrownTo(desired) => Some(text(group.sizes.desired >= *desired)),
                    _ => tag(&group.tagged),
                }
            }
            Thing::Host(arn) => match self.hosts.get(arn.as_str())? {
                status @ (HostStatus::Active | HostStatus::Draining) => {
                    Some(text(*status == HostStatus::Draining))
                }
                _ => None,
            },
        }
    }
}
