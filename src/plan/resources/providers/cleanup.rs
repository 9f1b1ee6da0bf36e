//! The cleanup that will follow an Update: which providers it takes away, and where their tasks go.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::resources::{Cluster, Group, Host, Service};
use crate::model::snapshot::Snapshot;
use crate::model::spec::OnDelete;
use crate::model::strategy::{Item, Strategy, is_fargate};
use crate::plan::drain::displaced::demands_of;
use crate::plan::drain::fleet::Fleet;
use crate::plan::objection::Objection;
use crate::plan::ownership::inquiry::{Inquiry, Maker};
use crate::plan::ownership::release::heir;
use crate::plan::resources::providers::fate::is_retained;
use crate::plan::resources::providers::grant::{Application, Course};
use crate::plan::services::moves::{Swap, as_destination};
use crate::plan::services::room::{Demand, Remaining};
use crate::plan::services::vetoes::tied_to;
use crate::plan::{Context, Gate};
use crate::stored::claim::{Claim, Claims, Subject};

pub struct Cleanup {
    pub swap: Swap,
    /// By leaving provider, the `OnDelete` that will apply.
    pub on_delete: BTreeMap<String, OnDelete>,
    /// As it will be by then, with the arriving providers.
    pub cluster: Cluster,
}

/// A service that names a leaving provider.
pub struct Tied<'w> {
    pub service: &'w Service,
    pub provider: String,
    /// This deployment declares it, and so may be about to change it.
    pub is_ours: bool,
    /// Its new strategy, or why the cleanup can't give it one.
    pub destination: Result<Strategy, String>,
}

fn only(provider: &str) -> Strategy {
    Strategy(vec![Item { provider: provider.to_owned(), weight: 1, base: 0 }])
}

/// A replacement has the logical id of the group that it replaces.
pub fn is_replacement(new: &Group, old: &Group) -> bool {
    let place = |group: &Group| {
        Some((group.tagged.declared_by()?.to_owned(), group.tagged.declared_as()?.to_owned()))
    };
    place(old).is_some() && place(old) == place(new)
}

impl Cleanup {
    /// `None` unless the request is an Update that takes a provider away.
    pub fn after(application: &Application, holdings: &[Claims], world: &Snapshot) -> Gate<Option<Self>> {
        let Application { claimant, spec, cluster, course, previous, .. } = application;
        let forward = previous.filter(|_| *course == Course::Forward);
        let Some((previous, id)) = forward.and_then(|it| Some((it, it.id.as_ref()?))) else {
            return Ok(None);
        };
        let will_be_detached = |claims: &Claims, old: &Claim| {
            old.cluster == claimant.cluster
                && claims.owner().is_some_and(|owner| owner.holder.stack == old.holder.stack)
                && heir(claims, old).is_none()
                && !is_retained(old.origin, old.on_delete)
                && !is_retained(old.origin, spec.on_delete)
        };
        let on_delete: BTreeMap<_, _> = holdings
            .iter()
            .filter(|claims| claims.subject == Subject::Provider && !spec.providers.contains(&claims.on.name))
            .filter(|claims| cluster.has(&claims.on.name))
            .filter_map(|claims| {
                let old = claims.of_generation(id.digest).filter(|old| will_be_detached(claims, old))?;
                let [old, new] = [old.on_delete, spec.on_delete].map(|it| it.unwrap_or(OnDelete::Auto));
                Some((claims.on.name.clone(), old.min(new)))
            })
            .collect();
        if on_delete.is_empty() {
            return Ok(None);
        }

        let defaults = holdings.iter().find(|claims| claims.subject == Subject::Default);
        let claim_of = |generation| defaults.and_then(|claims| claims.of_generation(generation));
        let load = |saved: &String| Strategy::load(saved, &cluster.providers).unwrap_or_default();
        // The cluster shows the old default only until this Update has set the new one.
        let old_default = match claim_of(id.digest) {
            Some(old) => old.wants.as_ref(),
            None => claim_of(claimant.generation).and_then(|new| new.found.as_ref()),
        };
        let found =
            claim_of(id.digest).and_then(|old| old.found.as_ref()).filter(|_| spec.strategy.is_empty());
        let new =
            world.providers(spec.providers.difference(&previous.old.spec.providers).map(String::as_str))?;
        let is_claimable =
            |name: &&String| is_fargate(name) || new.get(name.as_str()).is_some_and(|it| it.group.is_some());
        let swap = Swap {
            leaving: on_delete.keys().cloned().collect(),
            arriving: spec
                .providers
                .difference(&previous.old.spec.providers)
                .filter(is_claimable)
                .cloned()
                .collect(),
            old_default: old_default.map_or_else(|| cluster.default_strategy.clone(), load),
            new_default: as_destination(found.map_or_else(|| spec.strategy.clone(), load), world)?,
            is_enabled: spec.move_services,
        };
        let mut later = (*cluster).clone();
        later.providers.extend(swap.arriving.iter().filter(|name| !cluster.has(name)).cloned());
        Ok(Some(Self { swap, on_delete, cluster: later }))
    }

    /// The same deploy has just made the arriving groups, and a late read may not show them yet.
    pub fn unseen_groups(&self, world: &Snapshot) -> Gate<Vec<Objection>> {
        let providers = world.providers(self.swap.arriving.iter().map(String::as_str))?;
        let names = providers.values().filter_map(|provider| provider.group.as_deref());
        let groups = world.groups(names.clone())?;
        let unseen = names.filter(|name| !groups.contains_key(name));
        Ok(unseen.map(|name| Objection::missing(format!("Auto Scaling group {name}"))).collect())
    }

    pub fn leaving_fleets<'w>(&self, world: &'w Snapshot) -> Gate<Vec<Fleet<'w>>> {
        let groups = world.groups_of(&self.swap.leaving)?;
        let hosts = world.hosts(self.cluster.name())?;
        Ok(groups.into_iter().map(|(name, group)| Fleet::new(name, group, hosts, &BTreeSet::new())).collect())
    }

    /// What is left once the leaving providers have gone, and the hosts of `drained` with them.
    pub fn remaining<'a>(&'a self, drained: &[&Fleet<'a>], world: &'a Snapshot) -> Remaining<'a> {
        Remaining {
            cluster: &self.cluster,
            leaving_providers: self.swap.leaving.iter().map(String::as_str).collect(),
            leaving_hosts: drained
                .iter()
                .flat_map(|fleet| &fleet.hosts)
                .map(|host| host.arn.as_str())
                .collect(),
            world,
        }
    }

    pub fn tied_services<'w>(
        &self,
        inquiry: &mut Inquiry,
        world: &'w Snapshot,
        me: &Context,
    ) -> Gate<Vec<Tied<'w>>> {
        let mut tied = Vec::new();
        for service in
            world.all_services(self.cluster.name(), &[])?.into_values().filter(|it| it.is_replica())
        {
            let Some(provider) = tied_to(service, &self.swap.leaving).cloned() else { continue };
            let maker = inquiry.maker_of_service(service, world, me)?;
            let destination = self.swap.destination(service, &maker, me);
            tied.push(Tied { service, provider, is_ours: maker == Maker::ThisDeployment, destination });
        }
        Ok(tied)
    }

    /// The tasks that `tied` services will start on Auto Scaling providers that have none of them now. Each
    /// demand is for one provider, because ECS splits tasks by weight whether or not there is room.
    pub fn demands<'w>(&self, tied: &[Tied<'w>], world: &Snapshot) -> Gate<Vec<Demand<'w>>> {
        let mut demands = Vec::new();
        for Tied { service, destination, is_ours, .. } in tied {
            let (current, running) =
                (&service.primary.strategy, service.counts.running.min(service.counts.desired));
            let destination = match destination {
                Ok(strategy) => strategy.clone(),
                Err(_) if *is_ours => self.likely_destination(current, world)?,
                Err(_) => continue,
            };
            for provider in destination.providers().filter(|name| !is_fargate(name)) {
                let share = |strategy: &Strategy| strategy.share(running, |name| name == provider);
                let tasks = share(&destination).saturating_sub(share(current));
                // The deploy may be about to delete a service of its own, if it brings it no new home.
                if tasks > 0 && (!is_ours || self.swap.arriving.contains(provider)) {
                    demands.push(Demand { service, strategy: only(provider), tasks });
                }
            }
        }
        Ok(demands)
    }

    /// Where a deploy is likely to send a service of its own, when no rule of a move fits.
    fn likely_destination(&self, current: &Strategy, world: &Snapshot) -> Gate<Strategy> {
        let mut items = current.0.clone();
        for item in items.iter_mut().filter(|item| self.swap.leaving.contains(&item.provider)) {
            if let Some(successor) = self.successor(&item.provider, world)? {
                item.provider = successor;
            }
        }
        Ok(Strategy(items))
    }

    /// The arriving provider whose group replaces that of `leaving`, or else the only one that has a group.
    pub fn successor(&self, leaving: &str, world: &Snapshot) -> Gate<Option<String>> {
        let (old, new) =
            (world.groups_of(&[leaving.to_owned()].into())?, world.groups_of(&self.swap.arriving)?);
        let replacing = new.iter().find(|(_, new)| old.iter().any(|(_, old)| is_replacement(new, old)));
        Ok(replacing.or(new.first().filter(|_| new.len() == 1)).map(|(name, _)| (*name).to_owned()))
    }

    /// The tasks on `fleets` of services that name no provider.
    pub fn displaced<'w>(&self, fleets: &[&Fleet<'w>], world: &'w Snapshot) -> Gate<Vec<Demand<'w>>> {
        let cluster = self.cluster.name();
        let mut services = world.all_services(cluster, &[])?;
        services.retain(|_, it| it.is_replica() && it.primary.has_launch_type_ec2() && it.counts.running > 0);
        let hosts: Vec<&Host> = fleets.iter().flat_map(|fleet| fleet.live_hosts()).collect();
        if services.is_empty() || hosts.is_empty() {
            return Ok(Vec::new());
        }
        // Reading a large fleet's tasks takes a minute. If it is the whole cluster, the services' counts will do.
        let on_fleets: u32 = hosts.iter().map(|host| host.task_count).sum();
        if on_fleets == world.hosts(cluster)?.iter().map(|host| host.task_count).sum::<u32>() {
            let all_of = |it: &'w Service| Demand::displaced(it, it.counts.running.min(it.counts.desired));
            return Ok(services.into_values().map(all_of).collect());
        }
        Ok(demands_of(&world.tasks_on(cluster, hosts)?, &services))
    }
}
