//! The service scheduler: which tasks to start and stop, and where (ECS API model, ECS guide).

use std::collections::{BTreeMap, BTreeSet};

use super::model::*;
use super::placement::Needs;
use super::{Event, World};

/// The tasks of a service.
pub(crate) struct Roster {
    pub needs: Needs,
    /// Wanted tasks that may stay.
    pub current: BTreeSet<TaskId>,
    /// Wanted tasks that must be replaced.
    pub outgoing: BTreeSet<TaskId>,
    /// The current tasks, counted by provider.
    spread: BTreeMap<String, i64>,
    running: i64,
    pending: i64,
    /// The running and the pending tasks of each deployment.
    by_deployment: BTreeMap<String, (i64, i64)>,
    live: i64,
    /// Tasks that found no room, by provider.
    pub unplaced: BTreeMap<String, u32>,
}

impl Roster {
    pub fn new(needs: Needs) -> Self {
        Self {
            needs,
            current: BTreeSet::new(),
            outgoing: BTreeSet::new(),
            spread: BTreeMap::new(),
            running: 0,
            pending: 0,
            by_deployment: BTreeMap::new(),
            live: 0,
            unplaced: BTreeMap::new(),
        }
    }
}

/// The base is met first, and the rest is split by weight. So a lone item with weight 0 launches nothing
/// beyond its base (terraform-aws-ecs#27).
fn next_provider<'a>(strategy: &'a [StrategyItem], spread: &BTreeMap<String, i64>) -> Option<&'a str> {
    let beyond_base = |item: &StrategyItem| spread.get(&item.provider).unwrap_or(&0) - item.base;
    let weighted = strategy.iter().filter(|item| item.weight > 0);
    let below_base = strategy.iter().find(|item| beyond_base(item) < 0);
    below_base
        .or_else(|| weighted.min_by_key(|item| (beyond_base(item) + 1) * 1_000_000 / item.weight))
        .map(|item| item.provider.as_str())
}

impl World {
    fn roster_mut(&mut self, key: &str) -> &mut Roster {
        self.rosters.get_mut(key).expect("every service has a roster")
    }

    pub(crate) fn wake_service(&mut self, key: &str) {
        self.schedule_once(self.params.reaction, Event::Schedule { service: key.into() });
    }

    pub(super) fn count_in_roster(&mut self, task: &Task, change: i64) {
        let Some(key) = task.service.as_ref().filter(|_| task.last_status != TaskStatus::Stopped) else {
            return;
        };
        let roster = self.roster_mut(key);
        // A stop that no agent can confirm doesn't hold up the deletion of the service.
        if task.wanted || task.last_status == TaskStatus::Deactivating {
            roster.live += change;
        }
        if !task.wanted {
            return;
        }
        let counts = roster.by_deployment.entry(task.started_by.clone().unwrap_or_default()).or_default();
        if task.is_starting() {
            roster.pending += change;
            counts.1 += change;
        } else {
            roster.running += change;
            counts.0 += change;
        }
        if let Some(provider) = task.provider.as_ref().filter(|_| !task.outgoing) {
            *roster.spread.entry(provider.clone()).or_default() += change;
        }
        let set = if task.outgoing { &mut roster.outgoing } else { &mut roster.current };
        if change > 0 {
            set.insert(task.id);
        } else {
            set.remove(&task.id);
        }
    }

    /// The counts are kept in the service, so that a stale read has them as stale as the rest.
    pub(super) fn publish_counts(&mut self, key: &str) -> &mut Service {
        let (roster, service) = (&self.rosters[key], self.services.edit(key));
        (service.running, service.pending) = (roster.running as u32, roster.pending as u32);
        for deployment in &mut service.deployments {
            let (running, pending) = roster.by_deployment.get(&deployment.id).copied().unwrap_or_default();
            (deployment.running, deployment.pending) = (running as u32, pending as u32);
        }
        service
    }

    pub(super) fn note_running_count(&mut self, key: &str) {
        let service = self.publish_counts(key);
        let running = service.running;
        if service.status == Status::Active
            && (service.lowest_running.is_some() || running >= service.desired)
        {
            service.lowest_running = Some(service.lowest_running.unwrap_or(running).min(running));
        }
    }

    /// Decides again whether a replica must be replaced. One that is only pending stops at once.
    pub(super) fn review_service_task(&mut self, id: TaskId) {
        let task = &self.tasks[&id];
        let Some(key) = task.service.as_ref().filter(|_| task.wanted && !task.daemon) else { return };
        let outgoing = task.started_by.as_ref() != Some(&self.services[key].deployments[0].id)
            || task.instance.as_ref().is_some_and(|id| self.instances[id].status == Status::Draining);
        if outgoing && task.is_starting() {
            self.stop_task(id);
        } else if outgoing != task.outgoing {
            self.change_task(id, |task| task.outgoing = outgoing);
        }
    }

    pub(super) fn schedule_tasks(&mut self, key: &str) {
        self.note_recovery(key);
        let service = self.services[key].clone();
        let was_waiting = !std::mem::take(&mut self.roster_mut(key).unplaced).is_empty();
        if service.status != Status::Active {
            return self.wind_down(key);
        }
        if service.daemon {
            self.services.edit(key).desired = self.rosters[key].current.len() as u32;
            return self.complete_rollout(key);
        }
        // A deployment that tripped its circuit breaker launches no more tasks.
        if service.rollout() == Rollout::Failed {
            return;
        }
        let desired = service.desired as usize;
        let floor = i64::from((service.desired * service.minimum_percent).div_ceil(100));
        let is_held = self.holds_old_tasks(key);
        if self.services[key].deployments[0].id != service.deployments[0].id {
            return;
        }
        let ceiling =
            if is_held { usize::MAX } else { (service.desired * service.maximum_percent / 100) as usize };
        while self.rosters[key].current.len() > desired
            && let Some(task) = self.first_unprotected(self.rosters[key].current.iter().rev())
        {
            self.stop_task(task);
        }
        // At a minimum of 100% nothing stops until its replacement runs. Below it, tasks stop first.
        while !is_held
            && self.rosters[key].running > floor
            && let Some(task) = self.first_unprotected(self.rosters[key].outgoing.iter())
        {
            self.stop_task(task);
        }
        let (current, outgoing) = (self.rosters[key].current.len(), self.rosters[key].outgoing.len());
        self.launch_replicas(
            key,
            &service,
            desired.saturating_sub(current).min(ceiling.saturating_sub(current + outgoing)),
        );

        let roster = &self.rosters[key];
        if !roster.unplaced.is_empty() {
            self.contents_mut(&service.cluster).starved.insert(key.into());
            if !was_waiting {
                self.log_unplaced(key);
            }
        } else if !is_held && roster.outgoing.is_empty() && roster.running == desired as i64 {
            self.complete_rollout(key);
        }
    }

    pub(super) fn log_unplaced(&mut self, key: &str) {
        self.log_service_event(
            key,
            "was unable to place a task because no container instance met all of its requirements.",
        );
    }

    /// Scale-in protection holds up scale-in and deployments (ECS API model).
    fn first_unprotected<'a>(&self, mut tasks: impl Iterator<Item = &'a TaskId>) -> Option<TaskId> {
        let is_draining = |task: &Task| {
            task.instance.as_ref().is_some_and(|id| self.instances[id].status == Status::Draining)
        };
        let may_stop = |task: &Task| {
            !task.is_protected_at(self.now)
                || (!self.switches.task_protection_holds_drain && is_draining(task))
        };
        tasks.find(|id| may_stop(&self.tasks[*id])).copied()
    }

    fn launch_replicas(&mut self, key: &str, service: &Service, count: usize) {
        let deployment = &service.deployments[0];
        let mut spread = self.rosters[key].spread.clone();
        // The scheduler slows down when tasks keep failing (ECS guide, "service throttle logic").
        let throttle = 1 + (deployment.failed_tasks / service.desired.max(1)).pow(2).min(90);
        let mut full = BTreeSet::new();
        for _ in 0..count {
            let provider = next_provider(&deployment.strategy, &spread);
            let counted_as = provider.unwrap_or_default().to_string();
            *spread.entry(counted_as.clone()).or_default() += 1;
            let room = match deployment.launch_type {
                Some(LaunchType::Fargate) => Some(None),
                None if provider.is_none() => None,
                _ if full.contains(&provider) => None,
                _ => self.find_room(&service.cluster, provider, Some(key)).ok(),
            };
            if let Some(instance) = room {
                let task = self.new_service_task(key, instance, provider);
                self.schedule(self.params.task_start * throttle, Event::TaskStarted(task.id));
                self.insert_task(task);
                continue;
            }
            full.insert(provider);
            if provider.is_some_and(|name| self.may_wait_for(&service.cluster, name)) {
                let task = self.new_service_task(key, None, provider);
                self.insert_provisioning_task(task);
            } else {
                *self.roster_mut(key).unplaced.entry(counted_as).or_default() += 1;
            }
        }
    }

    fn new_service_task(&mut self, key: &str, instance: Option<String>, provider: Option<&str>) -> Task {
        let (cluster, name) = key.split_once('/').expect("a service's key has two parts");
        let mut task = self.new_task(cluster, format!("service:{name}"), instance);
        let service = &self.services[key];
        task.provider = provider.map(String::from);
        task.started_by = Some(service.deployments[0].id.clone());
        task.daemon = service.daemon;
        task.stop_time = service.task_stop.unwrap_or(task.stop_time);
        task.service = Some(key.into());
        task.definition = service.definition.clone();
        task.slots = service.task.slots;
        task.host_port = service.task.network.host_port();
        task
    }

    /// Every active instance runs each daemon. On a draining one they stop last (ECS guide).
    pub(super) fn tend_daemons(&mut self, id: &str) {
        let instance = self.instances[id].clone();
        let Some(cluster) = &instance.cluster else { return };
        let usable = instance.agent_connected && instance.lifecycle.is_running() && !instance.is_external();
        for key in self.contents[cluster].daemons.clone() {
            let mut tasks = self.hosts[id].tasks.iter().map(|task| &self.tasks[task]);
            let daemon = tasks.find(|task| task.wanted && task.service.as_ref() == Some(&key));
            match (daemon.map(|task| task.id), instance.status) {
                (Some(task), Status::Draining) if self.hosts[id].busy == 0 => self.stop_task(task),
                (None, Status::Active)
                    if usable && self.rosters[&key].needs.allow(id, &instance.attributes) =>
                {
                    let task = self.new_service_task(&key, Some(id.into()), None);
                    self.schedule(self.params.task_start, Event::TaskStarted(task.id));
                    self.insert_task(task);
                }
                _ => {}
            }
        }
    }

    /// A deleted service is `DRAINING` until its last task has stopped.
    fn wind_down(&mut self, key: &str) {
        let roster = &self.rosters[key];
        for task in roster.current.union(&roster.outgoing).copied().collect::<Vec<_>>() {
            self.stop_task(task);
        }
        if self.rosters[key].live == 0 {
            let service = self.services.edit(key);
            service.status = Status::Inactive;
            service.tags.clear();
        }
    }
}
