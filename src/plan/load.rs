//! What still runs on the fleets that are being drained.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use super::fleet::Fleet;
use super::{Gate, wait};
use crate::model::blocker::Blocker;
use crate::model::resources::{Host, HostStatus, Scheduler, Task};
use crate::model::snapshot::Snapshot;

/// Nobody reads more than this of a progress report.
const NAMED_WHILE_WAITING: usize = 1000;

pub struct Load<'a> {
    pub cluster: &'a str,
    pub fleets: &'a [Fleet<'a>],
    /// How many daemon services the cluster has, and so how many of a host's tasks may be daemons.
    pub daemons: usize,
    pub world: &'a Snapshot,
}

/// What keeps hosts from being empty.
#[derive(Default)]
pub struct Remainder<'w> {
    pub named: Vec<(&'w Task, &'w Host)>,
    /// The instances that are cordoned, and have nothing left.
    pub empty: BTreeSet<&'w str>,
    /// With those that only a host's count shows.
    pub tasks: usize,
    busy_hosts: usize,
    hosts: usize,
}

/// Since when each host's agent has been away, by the host's ARN.
pub type Disconnections = BTreeMap<String, SystemTime>;

impl<'a> Load<'a> {
    pub fn hosts(&self) -> impl Iterator<Item = &'a Host> {
        self.fleets.iter().flat_map(Fleet::live_hosts)
    }

    /// What the hosts' counts alone show. A task that is shutting down isn't counted.
    pub fn counted(&self) -> Remainder<'a> {
        let mut left = Remainder::default();
        self.hosts().for_each(|host| left.add((host.task_count as usize).saturating_sub(self.daemons)));
        left
    }

    /// Leaves out the stopping tasks of `lost_agents`, which will never be seen to stop.
    pub fn remainder(&self, lost_agents: &Disconnections) -> Gate<Remainder<'a>> {
        let tasks = self.world.tasks_on(self.cluster, self.hosts())?;
        let services = self.world.all_services(self.cluster, &tasks)?;
        let is_daemon = |task: &Task| {
            let service = task.service.as_deref().and_then(|name| services.get(name));
            service.is_some_and(|service| service.scheduler == Scheduler::Daemon)
        };
        let mut by_host: BTreeMap<&str, Vec<&Task>> = BTreeMap::new();
        for task in tasks {
            by_host.entry(&task.host_arn).or_default().push(task);
        }
        let mut left = Remainder::default();
        for host in self.hosts() {
            let mut tasks = by_host.remove(host.arn.as_str()).unwrap_or_default();
            let running = tasks.iter().filter(|task| !task.is_stopping).count();
            let unlisted = (host.task_count as usize).saturating_sub(running);
            let is_lost = |task: &Task| task.is_stopping && lost_agents.contains_key(&host.arn);
            tasks.retain(|task| !is_daemon(task) && !is_lost(task));
            left.add(tasks.len() + unlisted);
            if tasks.is_empty() && unlisted == 0 && host.status == HostStatus::Draining {
                left.empty.insert(&host.instance_id);
            }
            left.named.extend(tasks.into_iter().map(|task| (task, host)));
        }
        Ok(left)
    }
}

impl Remainder<'_> {
    /// Counts one host.
    fn add(&mut self, tasks: usize) {
        self.hosts += 1;
        self.busy_hosts += usize::from(tasks > 0);
        self.tasks += tasks;
    }

    pub fn await_empty(&self) -> Gate {
        let progress =
            Blocker::Draining { empty: self.hosts - self.busy_hosts, total: self.hosts, tasks: self.tasks };
        wait(if self.tasks > 0 {
            self.explain(progress).take(NAMED_WHILE_WAITING).collect()
        } else {
            Vec::new()
        })
    }

    /// `summary`, and then each task.
    pub fn explain(&self, summary: Blocker) -> impl Iterator<Item = Blocker> {
        let tasks = self.named.iter().map(|(task, host)| Blocker::Task {
            task: task.id.clone(),
            group: task.group.clone(),
            instance_id: host.instance_id.clone(),
            state: match (task.is_stopping, host.is_connected) {
                (false, true) => "running",
                (true, true) => "stopping",
                (_, false) => "behind a disconnected agent",
            },
        });
        [summary].into_iter().chain(tasks)
    }
}
