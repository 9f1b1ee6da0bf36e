//! Waiting until hosts have nothing but daemons on them. All of this can be undone.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::model::action::Action;
use crate::model::blocker::Blocker;
use crate::model::resources::{HostStatus, Task};
use crate::model::spec::{DrainPolicy, OnDrainTimeout};
use crate::plan::drain::cordon::{Records, cordon};
use crate::plan::drain::displaced::demands_of;
use crate::plan::drain::fleet::Fleet;
use crate::plan::drain::occupancy::{Disconnections, Occupancy, Remainder, TIME_TO_REGISTER};
use crate::plan::services::room::Demand;
use crate::plan::{Context, Gate, Step, act, wait};
use crate::stored::drain_record::DrainRecord;

/// By default a load balancer takes this long to let go of an instance that is terminating.
const TIME_TO_LEAVE_BALANCER: Duration = Duration::from_secs(300);
/// ECS lets a container take 120 seconds to stop.
const TIME_TO_STOP: Duration = Duration::from_secs(150);
/// An agent that is away for this long will never confirm a stop that ECS has ordered.
const TIME_TO_RECONNECT: Duration = Duration::from_secs(300);
/// Few enough that a pass still notices what changes meanwhile.
const STOPS_PER_PASS: usize = 2000;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Emptying {
    /// Kept, so that if a duplicate delivery times out and removes the record, this one times out too.
    started: Option<SystemTime>,
    pub records: Records,
    /// Every instance that has been seen registered in the cluster.
    pub registered: BTreeSet<String>,
    disconnections: Option<Disconnections>,
    /// A pass that read the tasks, and then cordoned or found none.
    first_look: Option<SystemTime>,
    /// Once true it stays so: the tasks that leave one of ECS's lists make the other long.
    pub has_many_tasks: bool,
    /// The pass in which the hosts' counts first showed nothing but daemons.
    counted_out: Option<SystemTime>,
}

impl Emptying {
    pub fn forget_looks(&mut self) {
        (self.first_look, self.counted_out) = (None, None);
    }

    pub fn forget_instances(&mut self) {
        (self.registered, self.disconnections) = Default::default();
    }

    /// Met when no fleet can launch, and no host has anything but daemons on it. `was_refused` says
    /// that ECS has called a provider in use.
    pub fn empty(
        &mut self,
        occupancy: &Occupancy,
        policy: DrainPolicy,
        was_refused: bool,
        me: &Context,
        now: SystemTime,
    ) -> Gate {
        self.note_records(occupancy.fleets, me);
        let started = self.started.unwrap_or(now);
        let drain_by = latest_end(occupancy, policy, me);
        let timeout_at = policy.timeout.map_or(drain_by, |timeout| drain_by.min(started + timeout));
        let is_overdue = self.started.is_some() && now >= timeout_at;
        let may_stop = is_overdue && policy.on_timeout == OnDrainTimeout::StopTasks;
        let mut lost_agents = self.disconnections(occupancy, started, now);
        lost_agents.retain(|_, since| may_stop || me.schedule.has_waited(*since, TIME_TO_RECONNECT, now));

        if is_overdue && !may_stop {
            let left = occupancy.remainder(&lost_agents, was_refused)?;
            let seconds = timeout_at.duration_since(started).unwrap_or_default().as_secs();
            let limit = if timeout_at < drain_by { "DrainTimeout" } else { me.schedule.limit };
            if left.tasks > 0 {
                return Err(Step::Fail(
                    left.explain(Blocker::DrainTimedOut { tasks: left.tasks, seconds, limit }).collect(),
                ));
            }
        }
        cordon(occupancy, &self.records, timeout_at, me, now).inspect_err(|_| self.first_look = Some(now))?;
        if !may_stop {
            self.count(occupancy, now)?;
        }
        let left = occupancy.remainder(&lost_agents, was_refused)?;
        let has_had_time_to_stop =
            may_stop && me.schedule.has_waited(timeout_at.max(started), TIME_TO_STOP, now);
        if may_stop {
            stop_tasks(&left, occupancy, has_had_time_to_stop)?;
        }
        if !has_had_time_to_stop {
            left.await_empty()?;
        }
        wait(left.unsearched)?;
        if !has_had_time_to_stop {
            look_again(&mut self.first_look, now)?;
        }
        self.await_registrations(occupancy.fleets, started, me, now)
    }

    pub fn note_registrations(&mut self, fleets: &[Fleet]) {
        for host in fleets.iter().flat_map(|fleet| &fleet.hosts) {
            if !self.registered.contains(&host.instance_id) {
                self.registered.insert(host.instance_id.clone());
            }
        }
    }

    fn await_registrations(
        &self,
        fleets: &[Fleet],
        started: SystemTime,
        me: &Context,
        now: SystemTime,
    ) -> Gate {
        let is_late = me.schedule.has_waited(started, TIME_TO_REGISTER, now);
        wait(fleets.iter().filter(|_| !is_late).filter_map(|fleet| {
            // A host that is registering can't be set to DRAINING yet, and may be given a task.
            let registering =
                fleet.live_hosts().filter(|host| host.status == HostStatus::Registering).count();
            let new = fleet.strangers().iter().filter(|member| !self.registered.contains(&member.id)).count();
            let instances = registering + new;
            (instances > 0).then(|| Blocker::Registering { group: fleet.group.name().to_owned(), instances })
        }))
    }

    fn note_records(&mut self, fleets: &[Fleet], me: &Context) {
        let recorded = |fleet: &Fleet| {
            Some((fleet.group.name().to_owned(), DrainRecord::recorded_on(&fleet.group.tagged)?))
        };
        self.records.extend(fleets.iter().filter_map(recorded));
        // A record older than the request is from a Delete that was killed. This one starts again.
        let start_of = |record: &DrainRecord| match record.request_time < me.time {
            true => record.started.max(me.schedule.started),
            false => record.started,
        };
        let recorded_start = self.records.values().map(start_of).min();
        // A group with nothing in it gets no record, and tasks may still be waiting for its provider.
        let unrecorded_start = fleets.iter().all(Fleet::is_empty).then_some(me.schedule.started);
        self.started = self.started.or(recorded_start).or(unrecorded_start);
    }

    /// Agents drop out for moments all the time. One that is away at the first look is
    /// taken to have been away since the drain `started`.
    fn disconnections(
        &mut self,
        occupancy: &Occupancy,
        started: SystemTime,
        now: SystemTime,
    ) -> Disconnections {
        let since = |arn: &String| {
            self.disconnections.as_ref().map_or(started, |known| *known.get(arn).unwrap_or(&now))
        };
        let away = occupancy
            .hosts()
            .filter(|host| !host.is_connected)
            .map(|host| (host.arn.clone(), since(&host.arn)));
        self.disconnections.insert(away.collect()).clone()
    }

    /// In a cluster with many tasks, the hosts' counts show a busy fleet for a fraction of the calls.
    /// They never show that it is empty.
    fn count(&mut self, occupancy: &Occupancy, now: SystemTime) -> Gate {
        if !self.has_many_tasks {
            return Ok(());
        }
        let left = occupancy.counted();
        if left.tasks > 0 {
            self.counted_out = None;
            return left.await_empty();
        }
        look_again(&mut self.counted_out, now)
    }
}

/// The latest that tasks may run, leaving time for all that follows.
fn latest_end(occupancy: &Occupancy, policy: DrainPolicy, me: &Context) -> SystemTime {
    let is_slow_to_end = |fleet: &Fleet| {
        fleet.group.has_load_balancer && occupancy.order.providers[fleet.provider].terminates()
    };
    let reserve =
        if occupancy.fleets.iter().any(is_slow_to_end) { TIME_TO_LEAVE_BALANCER } else { Duration::ZERO };
    me.schedule.drain_by(policy.on_timeout) - me.schedule.fit(reserve)
}

/// Stops what is left, but for the tasks of a service that has nowhere to go. Room may yet appear for
/// those, so they fail the drain only when it `is_over`.
fn stop_tasks(left: &Remainder, occupancy: &Occupancy, is_over: bool) -> Gate {
    let running: Vec<_> = left.named.iter().map(|(task, _)| *task).filter(|task| !task.is_stopping).collect();
    let demands = demands_of(&running, &occupancy.services).into_iter();
    let demands: Vec<_> = demands.map(|demand| Demand::unreplaced(demand.service, demand.tasks)).collect();
    let homeless = occupancy.remaining.find_homeless(&demands)?;
    if is_over && !homeless.is_empty() {
        return Err(Step::Fail(homeless.into_iter().map(|service| service.blocker).collect()));
    }
    let is_spared =
        |task: &Task| homeless.iter().any(|it| task.service.as_deref() == Some(it.service.name()));
    let stop = |task: &Task| Action::StopTask {
        cluster: occupancy.cluster().to_owned(),
        task_arn: task.arn.clone(),
    };
    let to_stop = running.into_iter().filter(|task| !is_over && !is_spared(task));
    act([to_stop.take(STOPS_PER_PASS).map(stop).collect()])
}

/// A task that has just begun to stop can be missing from both of ECS's lists, if one is staler than
/// the other. So one look never shows that a host is empty: this is met in a pass after the `first`,
/// and the loop waits for reads to catch up between the two.
fn look_again(first: &mut Option<SystemTime>, now: SystemTime) -> Gate {
    wait((*first.get_or_insert(now) == now).then_some(Blocker::StaleReads))
}
