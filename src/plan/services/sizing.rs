//! How many hosts some tasks need.
//!
//! Nothing says how much room an instance will have until it registers. So the hosts that are still to
//! come are taken to be like some samples, in turn.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::model::blocker::Shortage;
use crate::model::placement::{Capacity, TaskDefinition};
use crate::model::resources::{Host, Scheduler, Service};
use crate::model::snapshot::Snapshot;
use crate::plan::Gate;
use crate::plan::services::room::{Demand, fill};

/// Tasks of one service, with what each asks of a host.
pub struct Load<'w> {
    pub service: &'w Service,
    pub tasks: u32,
    size: Capacity,
    /// For each placement constraint, the ARNs of the hosts that meet it.
    constraints: Vec<&'w BTreeSet<String>>,
}

impl<'w> Load<'w> {
    pub fn of(demands: &[Demand<'w>], cluster: &str, world: &'w Snapshot) -> Gate<Vec<Self>> {
        let arn_of = |demand: &Demand<'w>| demand.service.primary.task_definition.as_deref();
        let definitions = world.task_definitions(demands.iter().filter_map(arn_of))?;
        let unknown = TaskDefinition::default();
        let load = |demand: &Demand<'w>| {
            let definition = arn_of(demand).and_then(|arn| definitions.get(arn).copied()).unwrap_or(&unknown);
            let expressions = demand.service.member_of.iter().chain(&definition.member_of);
            let constraints =
                expressions.map(|it| world.matching_hosts(cluster, it)).collect::<Result<_, _>>()?;
            Ok(Self {
                service: demand.service,
                tasks: demand.tasks,
                size: definition.size.clone(),
                constraints,
            })
        };
        demands.iter().map(load).collect()
    }

    /// One task of each daemon.
    pub fn of_daemons(cluster: &str, world: &'w Snapshot) -> Gate<Vec<Self>> {
        let daemons = world.all_services(cluster, &[])?.into_values();
        let daemons = daemons.filter(|it| it.scheduler == Scheduler::Daemon && !it.is_being_deleted);
        Self::of(&Vec::from_iter(daemons.map(|service| Demand::displaced(service, 1))), cluster, world)
    }

    pub fn drop_constraints(&mut self) {
        self.constraints.clear();
    }

    fn may_run_on(&self, host: &Host) -> bool {
        self.constraints.iter().all(|matching| matching.contains(&host.arn))
    }
}

pub struct Sizing<'a> {
    /// The hosts that are there.
    pub hosts: &'a [&'a Host],
    pub samples: &'a [&'a Host],
    pub daemons: &'a [Load<'a>],
}

impl Sizing<'_> {
    /// Why no number of hosts like the samples would do, if so.
    pub fn shortage(&self, load: &Load) -> Option<Shortage> {
        let mut eligible = self.samples.iter().filter(|host| load.may_run_on(host)).peekable();
        match eligible.peek() {
            None => Some(Shortage::Constraints),
            Some(_) => {
                eligible.all(|host| self.when_new(host).fits(&load.size) == 0).then_some(Shortage::NoRoom)
            }
        }
    }

    /// How many more hosts the `loads` need. One that has a shortage is left out.
    pub fn hosts_to_add(&self, loads: &[Load]) -> usize {
        let mut loads = Vec::from_iter(loads.iter().filter(|load| self.shortage(load).is_none()));
        loads.sort_by_key(|load| {
            (load.constraints.is_empty(), Reverse((load.size.gpus, load.size.memory, load.size.cpu)))
        });
        // A host that has only just registered doesn't show its daemons yet.
        let room = |host: &Host| if host.task_count == 0 { self.when_new(host) } else { host.free.clone() };
        let mut rooms = Vec::from_iter(self.hosts.iter().map(|host| (*host, room(host))));
        for load in loads {
            let (mut left, mut next) = (load.tasks, 0);
            while left > 0 {
                if next == rooms.len() {
                    let sample = self.samples[(next - self.hosts.len()) % self.samples.len()];
                    rooms.push((sample, self.when_new(sample)));
                }
                let (host, room) = &mut rooms[next];
                if load.may_run_on(host) {
                    left -= fill(room, load.service, &load.size, left);
                }
                next += 1;
            }
        }
        rooms.len() - self.hosts.len()
    }

    /// The room on a host like this one, with only its daemons.
    fn when_new(&self, host: &Host) -> Capacity {
        let mut room = host.size.clone();
        for daemon in self.daemons.iter().filter(|daemon| daemon.may_run_on(host)) {
            fill(&mut room, daemon.service, &daemon.size, 1);
        }
        room
    }
}
