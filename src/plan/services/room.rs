//! Whether the hosts that stay can take the tasks that have to move.
//!
//! ECS has no dry run of placement, so this packs the tasks into what the hosts have left. It doesn't
//! count network interfaces or required agent features. `health` catches what it misses.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::model::blocker::{Blocker, Shortage};
use crate::model::placement::{Capacity, TaskDefinition};
use crate::model::resources::{Cluster, Group, Host, Lifecycle, Scheduler, Service};
use crate::model::snapshot::Snapshot;
use crate::model::strategy::{Strategy, is_fargate};
use crate::plan::Gate;

/// Tasks of one service that need a new host.
#[derive(Clone)]
pub struct Demand<'w> {
    pub service: &'w Service,
    /// Where they may go. Empty is the launch type EC2.
    pub strategy: Strategy,
    pub tasks: u32,
}

impl<'w> Demand<'w> {
    /// For tasks that ECS replaces under the service's present strategy or launch type.
    pub fn displaced(service: &'w Service, tasks: u32) -> Self {
        let may_run_anywhere = service.primary.has_launch_type_ec2();
        let set_may = service.others.iter().any(|set| set.has_launch_type_ec2() && set.counts.desired > 0);
        let is_rolling = service.scheduler == Scheduler::Rolling;
        let strategy = match may_run_anywhere || set_may && !is_rolling {
            true => Strategy::default(),
            false => service.primary.strategy.clone(),
        };
        Self { service, strategy, tasks }
    }

    /// The same for `running` tasks that are about to be stopped, less those already replaced.
    pub fn unreplaced(service: &'w Service, running: u32) -> Self {
        let others = service.counts.running.saturating_sub(running) + service.counts.pending;
        Self::displaced(service, running.min(service.counts.desired.saturating_sub(others)))
    }
}

/// A service with nowhere to go.
pub struct Homeless<'w> {
    pub service: &'w Service,
    pub why: Shortage,
    pub blocker: Blocker,
    /// Instances that it could use are being launched.
    pub is_expecting_hosts: bool,
}

/// What is left of a cluster once some providers have gone.
pub struct Remaining<'a> {
    pub cluster: &'a Cluster,
    pub leaving_providers: BTreeSet<&'a str>,
    /// By ARN.
    pub leaving_hosts: BTreeSet<&'a str>,
    pub world: &'a Snapshot,
}

/// The hosts that one demand may use.
struct Homes<'a> {
    /// How many are of the right kind, whatever the constraints.
    of_its_kind: usize,
    eligible: Vec<&'a Host>,
    can_grow: bool,
}

impl<'a> Remaining<'a> {
    pub fn whole(cluster: &'a Cluster, world: &'a Snapshot) -> Self {
        Self { cluster, leaving_providers: BTreeSet::new(), leaving_hosts: BTreeSet::new(), world }
    }

    pub fn find_homeless<'w>(&self, demands: &[Demand<'w>]) -> Gate<Vec<Homeless<'w>>> {
        let demands = demands.iter().filter(|demand| demand.tasks > 0);
        let arn_of = |demand: &Demand<'w>| demand.service.primary.task_definition.as_deref();
        let definitions = self.world.task_definitions(demands.clone().filter_map(arn_of))?;
        let unknown = TaskDefinition::default();
        let mut queue = Vec::new();
        for demand in demands {
            let definition = arn_of(demand).and_then(|arn| definitions.get(arn).copied()).unwrap_or(&unknown);
            queue.push((demand, &definition.size, self.homes(demand, definition)?));
        }
        // Those with the least choice go first, and then the largest.
        queue.sort_by_key(|(_, size, homes)| {
            (homes.eligible.len(), Reverse((size.gpus, size.memory, size.cpu)))
        });

        let (mut free, mut homeless) = (BTreeMap::new(), Vec::new());
        for (demand, size, homes) in queue {
            if place(demand, size, &homes.eligible, &mut free) || homes.can_grow {
                continue;
            }
            let why = match (homes.of_its_kind, homes.eligible.len()) {
                (0, _) => Shortage::NoHost,
                (_, 0) => Shortage::Constraints,
                _ => Shortage::NoRoom,
            };
            let (service, tasks) = (demand.service, demand.tasks);
            homeless.push(Homeless {
                service,
                why,
                blocker: Blocker::ServiceStranded { service: service.name().to_owned(), tasks, why },
                is_expecting_hosts: self.is_expecting_hosts(&demand.strategy)?,
            });
        }
        Ok(homeless)
    }

    fn homes(&self, demand: &Demand, definition: &TaskDefinition) -> Gate<Homes<'a>> {
        let mut eligible = self.hosts_for(&demand.strategy)?;
        let of_its_kind = eligible.len();
        for expression in demand.service.member_of.iter().chain(&definition.member_of) {
            if !eligible.is_empty() {
                let matching = self.world.matching_hosts(self.cluster.name(), expression)?;
                eligible.retain(|host| matching.contains(&host.arn));
            }
        }
        // New hosts will be like those that the providers have, if they have any.
        let can_grow = (of_its_kind == 0 || !eligible.is_empty()) && self.can_scale_out(&demand.strategy)?;
        Ok(Homes { of_its_kind, eligible, can_grow })
    }

    fn hosts_for(&self, strategy: &Strategy) -> Gate<Vec<&'a Host>> {
        if strategy.is_fargate() {
            return Ok(Vec::new());
        }
        let all = self.world.hosts(self.cluster.name())?.iter();
        let mut hosts: Vec<_> =
            all.filter(|it| it.takes_tasks() && !self.leaving_hosts.contains(it.arn.as_str())).collect();
        if strategy.is_empty() {
            // Managed Instances and external hosts take no task of launch type EC2.
            let providers = self.world.providers(hosts.iter().filter_map(|host| host.provider.as_deref()))?;
            let is_managed =
                |name: &str| providers.get(name).is_some_and(|provider| provider.group.is_none());
            hosts.retain(|host| !host.is_external() && !host.provider.as_deref().is_some_and(is_managed));
        } else {
            // A host that registered before its group had a provider doesn't name it.
            let groups = self.groups_for(strategy)?.into_iter();
            let members: BTreeSet<_> =
                groups.flat_map(|(_, group)| &group.members).map(|it| &it.id).collect();
            let providers = self.providers_for(strategy);
            let is_named = |host: &Host| host.provider.as_ref().is_some_and(|name| providers.contains(name));
            hosts.retain(|host| is_named(host) || members.contains(&host.instance_id));
        }
        Ok(hosts)
    }

    fn providers_for(&self, strategy: &Strategy) -> BTreeSet<String> {
        let used =
            strategy.0.iter().filter(|item| item.weight > 0 || item.base > 0).map(|item| &item.provider);
        let any = self.cluster.providers.iter().filter(|_| strategy.is_empty());
        used.chain(any).filter(|name| !self.leaving_providers.contains(name.as_str())).cloned().collect()
    }

    fn groups_for(&self, strategy: &Strategy) -> Gate<Vec<(&'a str, &'a Group)>> {
        Ok(self.world.groups_of(&self.providers_for(strategy))?)
    }

    /// Whether tasks that find no room make a provider add some. Those of a launch type never do.
    fn can_scale_out(&self, strategy: &Strategy) -> Gate<bool> {
        if strategy.is_empty() {
            return Ok(false);
        }
        let names = self.providers_for(strategy);
        let providers = self.world.providers(names.iter().map(String::as_str))?;
        let has_no_group =
            names.iter().any(|name| is_fargate(name)) || providers.values().any(|it| it.group.is_none());
        let has_headroom = |(name, group): &(&str, &Group)| {
            providers[name].has_managed_scaling()
                && group.sizes.desired < group.sizes.max
                && !group.suspended.contains("Launch")
                && !group.suspended.contains("AlarmNotification")
        };
        Ok(has_no_group || self.groups_for(strategy)?.iter().any(has_headroom))
    }

    /// Whether capacity for tasks of this strategy is on its way. It reads no hosts.
    pub fn is_growing(&self, strategy: &Strategy) -> Gate<bool> {
        let mut members = self.groups_for(strategy)?.into_iter().flat_map(|(_, group)| &group.members);
        Ok(members.any(|member| member.state == Lifecycle::Pending) || self.can_scale_out(strategy)?)
    }

    fn is_expecting_hosts(&self, strategy: &Strategy) -> Gate<bool> {
        let hosts = self.world.hosts(self.cluster.name())?.iter();
        let registered: BTreeSet<_> = hosts.map(|host| &host.instance_id).collect();
        Ok(self.groups_for(strategy)?.into_iter().any(|(_, group)| {
            let counted = group
                .members
                .iter()
                .filter(|it| matches!(it.state, Lifecycle::Pending | Lifecycle::InService));
            let ready: u32 = counted.filter(|it| registered.contains(&it.id)).map(|it| it.weight).sum();
            ready < group.sizes.desired
        }))
    }
}

/// Takes room for the demand out of `free`, and says whether all of it fits.
fn place<'a>(
    demand: &Demand,
    size: &Capacity,
    hosts: &[&'a Host],
    free: &mut BTreeMap<&'a str, Capacity>,
) -> bool {
    let Demand { service, tasks, .. } = *demand;
    let mut left = tasks;
    for host in hosts {
        if left == 0 {
            break;
        }
        left -= fill(free.entry(&host.arn).or_insert_with(|| host.free.clone()), service, size, left);
    }
    // Its tasks that stay have a host each already.
    let has_too_few_hosts = service.wants_distinct_hosts
        && hosts.len() < service.counts.running.min(service.counts.desired) as usize;
    left == 0 && !has_too_few_hosts
}

/// Puts up to `tasks` of a service's tasks in one host's `room`, and says how many that was.
pub fn fill(room: &mut Capacity, service: &Service, size: &Capacity, tasks: u32) -> u32 {
    let most_on_a_host = if service.wants_distinct_hosts { 1 } else { u32::MAX };
    let placed = room.fits(size).min(most_on_a_host).min(tasks);
    room.take(size, placed);
    placed
}
