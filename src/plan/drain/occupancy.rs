//! What still runs on the fleets that are being drained, or waits for them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use crate::model::blocker::Blocker;
use crate::model::resources::{Host, Scheduler, Service, Task};
use crate::plan::drain::fleet::Fleet;
use crate::plan::drain::order::{Disposal, Order};
use crate::plan::services::room::Remaining;
use crate::plan::{Gate, wait};
use crate::stored::drain_record::DrainRecord;
use crate::stored::id::is_name;

/// Nobody reads more than this of a progress report.
const NAMED_WHILE_WAITING: usize = 1000;
/// For this long after a drain starts, an instance that was just launched may yet register somewhere.
pub const TIME_TO_REGISTER: Duration = Duration::from_secs(180);

pub struct Occupancy<'a> {
    pub fleets: &'a [Fleet<'a>],
    pub order: &'a Order,
    pub remaining: &'a Remaining<'a>,
    /// Whether the tasks take too many calls to read on every pass.
    pub has_many_tasks: bool,
    pub services: BTreeMap<&'a str, &'a Service>,
}

/// What keeps hosts from being empty.
#[derive(Default)]
pub struct Remainder<'w> {
    /// Each with its host, unless it still waits for one.
    pub named: Vec<(&'w Task, Option<&'w Host>)>,
    /// With those that only a host's count shows.
    pub tasks: usize,
    busy_hosts: usize,
    hosts: usize,
    /// For each group with unregistered instances that this pass has not looked for in other clusters.
    pub unsearched: Vec<Blocker>,
}

/// Since when each host's agent has been away, by the host's ARN.
pub type Disconnections = BTreeMap<String, SystemTime>;

impl<'a> Occupancy<'a> {
    pub fn read(
        fleets: &'a [Fleet<'a>],
        order: &'a Order,
        has_many_tasks: bool,
        remaining: &'a Remaining<'a>,
    ) -> Gate<Self> {
        let mut occupancy = Self { fleets, order, remaining, has_many_tasks, services: BTreeMap::new() };
        // Only its tasks lead to a service that is being deleted.
        occupancy.services = remaining.world.all_services(occupancy.cluster(), &occupancy.tasks_if_few()?)?;
        Ok(occupancy)
    }

    pub fn cluster(&self) -> &'a str {
        self.remaining.cluster.name()
    }

    pub fn hosts(&self) -> impl Iterator<Item = &'a Host> {
        self.fleets.iter().flat_map(Fleet::live_hosts)
    }

    pub fn tasks(&self) -> Gate<Vec<&'a Task>> {
        Ok(self.remaining.world.tasks_on(self.cluster(), self.hosts())?)
    }

    fn tasks_if_few(&self) -> Gate<Vec<&'a Task>> {
        if self.has_many_tasks { Ok(Vec::new()) } else { self.tasks() }
    }

    /// The services with tasks on the fleets, if no other host of the cluster takes tasks.
    pub fn stranded(&self) -> Gate<BTreeSet<&'a str>> {
        let tasks = self.tasks_if_few()?;
        let is_staying =
            |host: &Host| host.takes_tasks() && !self.remaining.leaving_hosts.contains(host.arn.as_str());
        if tasks.is_empty() || self.remaining.world.hosts(self.cluster())?.iter().any(is_staying) {
            return Ok(BTreeSet::new());
        }
        Ok(tasks.into_iter().filter_map(|task| task.service.as_deref()).collect())
    }

    /// What the hosts' counts alone show. A task that is shutting down isn't counted.
    pub fn counted(&self) -> Remainder<'a> {
        let daemons = self.services.values().filter(|service| service.scheduler == Scheduler::Daemon).count();
        let mut left = Remainder::default();
        self.hosts().for_each(|host| left.add((host.task_count as usize).saturating_sub(daemons)));
        left
    }

    /// Leaves out the stopping tasks of `lost_agents`, which will never be seen to stop.
    pub fn remainder(&self, lost_agents: &Disconnections, was_refused: bool) -> Gate<Remainder<'a>> {
        let tasks = self.tasks()?;
        let services = self.remaining.world.all_services(self.cluster(), &tasks)?;
        let is_daemon = |task: &Task| {
            let service = task.service.as_deref().and_then(|name| services.get(name));
            service.is_some_and(|service| service.scheduler == Scheduler::Daemon)
        };
        let mut by_host: BTreeMap<&str, Vec<&Task>> = BTreeMap::new();
        for task in tasks {
            by_host.entry(&task.host_arn).or_default().push(task);
        }
        let mut left = Remainder { unsearched: self.unsearched(), ..Remainder::default() };
        for host in self.hosts() {
            let mut tasks = by_host.remove(host.arn.as_str()).unwrap_or_default();
            let running = tasks.iter().filter(|task| !task.is_stopping).count();
            let unlisted = (host.task_count as usize).saturating_sub(running);
            let is_lost = |task: &Task| task.is_stopping && lost_agents.contains_key(&host.arn);
            tasks.retain(|task| !is_daemon(task) && !is_lost(task));
            left.add(tasks.len() + unlisted);
            left.named.extend(tasks.into_iter().map(|task| (task, Some(host))));
        }
        let unplaced = self.unplaced(was_refused)?;
        left.tasks += unplaced.len();
        left.named.extend(unplaced.into_iter().map(|task| (task, None)));
        Ok(left)
    }

    /// A remembered search is enough to go on draining, but not to end an instance: it may have
    /// joined another cluster since, and been given tasks there.
    fn unsearched(&self) -> Vec<Blocker> {
        let world = self.remaining.world;
        let Some(search) = world.earlier_search else { return Vec::new() };
        let is_too_old = |fleet: &&Fleet| {
            let record = DrainRecord::recorded_on(&fleet.group.tagged);
            !search.is_current || record.is_none_or(|it| search.began < it.started + TIME_TO_REGISTER)
        };
        let at_risk = self.fleets.iter().filter(|fleet| {
            let fate = &self.order.providers[fleet.provider];
            fate.may_end_group() || fate.disposal == Disposal::Terminated { unregistered_too: true }
        });
        let unsearched = at_risk.filter(is_too_old).filter_map(|fleet| {
            let instances =
                fleet.strangers().iter().filter(|it| world.elsewhere.contains_key(&it.id)).count();
            (instances > 0).then(|| Blocker::Registering { group: fleet.group.name().to_owned(), instances })
        });
        unsearched.collect()
    }

    /// Only a provider with managed scaling lets a task wait for a host. Finding such tasks means
    /// listing the whole cluster's, so among many it is done only when something points to one: the
    /// cluster counts more tasks than its hosts do, or the detach `was_refused`.
    fn unplaced(&self, was_refused: bool) -> Gate<Vec<&'a Task>> {
        let Remaining { cluster, world, .. } = *self.remaining;
        // A group that has no provider is filed under words that ECS would refuse as a name.
        let mut providers =
            world.providers(self.fleets.iter().map(|it| it.provider).filter(|it| is_name(it)))?;
        providers.retain(|_, provider| provider.has_managed_scaling());
        let on_hosts: u32 = world.hosts(cluster.name())?.iter().map(|host| host.task_count).sum();
        if providers.is_empty() || self.has_many_tasks && !was_refused && cluster.task_count <= on_hosts {
            return Ok(Vec::new());
        }
        let is_ours =
            |task: &&Task| task.waits_for.as_deref().is_some_and(|name| providers.contains_key(name));
        Ok(world.unplaced_tasks(cluster.name())?.iter().map(AsRef::as_ref).filter(is_ours).collect())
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
        let tasks = self.named.iter().map(|(task, host)| {
            let (id, group) = (task.id().to_owned(), task.group.clone());
            let Some(host) = host else {
                return Blocker::UnplacedTask {
                    task: id,
                    group,
                    provider: task.waits_for.clone().unwrap_or_default(),
                };
            };
            let state = match (task.is_stopping, host.is_connected) {
                (false, true) => "running",
                (true, true) => "stopping",
                (_, false) => "behind a disconnected agent",
            };
            Blocker::Task { task: id, group, instance_id: host.instance_id.clone(), state }
        });
        [summary].into_iter().chain(tasks)
    }
}
