//! Waiting until hosts have nothing but daemons on them. All of this can be undone.

use std::time::{Duration, SystemTime};

use super::cordon::{Records, cordon};
use super::fleet::Fleet;
use super::load::{Disconnections, Load};
use super::{Context, Gate, Step, act, head_start, wait};
use crate::model::action::Action;
use crate::model::blocker::Blocker;
use crate::model::drain_record::DrainRecord;
use crate::model::resources::{HostStatus, Task};
use crate::model::spec::{OnDrainTimeout, ProvidersSpec};

/// From the moment that launches stop, how long a new instance gets to register.
const TIME_TO_REGISTER: Duration = Duration::from_secs(180);
/// ECS lets a container take 120 seconds to stop.
const TIME_TO_STOP: Duration = Duration::from_secs(150);
/// An agent that is away for this long will never confirm a stop that ECS has ordered.
const TIME_TO_RECONNECT: Duration = Duration::from_secs(300);
/// Few enough that a pass still notices what changes meanwhile.
const STOPS_PER_PASS: usize = 2000;

#[derive(Default)]
pub struct Drain {
    /// Kept, so that if a twin delivery times out and removes the record, this one times out too.
    started: Option<SystemTime>,
    pub records: Records,
    disconnections: Option<Disconnections>,
    /// A pass that read the tasks, and then cordoned or found none.
    first_look: Option<SystemTime>,
    /// Once true it stays so: the tasks that leave one of ECS's lists make the other long.
    pub has_many_tasks: bool,
    /// The pass in which the hosts' counts first showed nothing but daemons.
    counted_out: Option<SystemTime>,
}

impl Drain {
    /// Met when no fleet can launch, and no host has anything but daemons on it.
    pub fn empty(&mut self, load: &Load, spec: &ProvidersSpec, me: &Context, now: SystemTime) -> Gate {
        let Load { cluster, fleets, .. } = *load;
        self.note_records(fleets, me);
        let started = self.started.unwrap_or(now);
        let drain_by = me.schedule.drain_by(spec.on_drain_timeout);
        let timeout_at = spec.drain_timeout.map_or(drain_by, |timeout| drain_by.min(started + timeout));
        let is_overdue = self.started.is_some() && now >= timeout_at;
        let may_stop = is_overdue && spec.on_drain_timeout == OnDrainTimeout::StopTasks;
        let mut lost_agents = self.disconnections(load, started, now);
        lost_agents.retain(|_, since| may_stop || me.schedule.has_waited(*since, TIME_TO_RECONNECT, now));

        if is_overdue && !may_stop {
            let left = load.remainder(&lost_agents)?;
            let seconds = timeout_at.duration_since(started).unwrap_or_default().as_secs();
            let limit = if timeout_at < drain_by { "DrainTimeout" } else { me.schedule.limit };
            if left.tasks > 0 {
                return Err(Step::Fail(
                    left.explain(Blocker::DrainTimedOut { tasks: left.tasks, seconds, limit }).collect(),
                ));
            }
        }
        let head_start = self.head_start(load)?;
        cordon(cluster, fleets, &self.records, head_start, me, now)
            .inspect_err(|_| self.first_look = Some(now))?;
        if !may_stop {
            self.count(load, now)?;
        }
        if !(may_stop && me.schedule.has_waited(timeout_at.max(started), TIME_TO_STOP, now)) {
            let left = load.remainder(&lost_agents)?;
            let to_stop =
                left.named.iter().filter(|(task, _)| may_stop && !task.is_stopping).take(STOPS_PER_PASS);
            let stop =
                |task: &Task| Action::StopTask { cluster: cluster.to_owned(), task_id: task.id.clone() };
            act([to_stop.map(|(task, _)| stop(task)).collect()])?;
            left.await_empty()?;
            look_again(&mut self.first_look, now)?;
        }

        await_registrations(fleets, started, me, now)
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
        self.started = self.started.or(recorded_start);
    }

    /// `None` unless it saves time. Where tasks are many, each look would hold the cordon up.
    fn head_start(&self, load: &Load) -> Gate<Option<Vec<Action>>> {
        let fleets: Vec<_> =
            load.fleets.iter().filter(|fleet| head_start::suits(fleet, &self.records)).collect();
        if fleets.is_empty() || self.has_many_tasks {
            return Ok(None);
        }
        let mut empty = load.remainder(&Disconnections::new())?.empty;
        if self.first_look.is_none() {
            empty.clear();
        }
        Ok(Some(fleets.into_iter().filter_map(|fleet| head_start::unprotect(fleet, &empty)).collect()))
    }

    /// Agents drop out for moments all the time. One that is away at an invocation's first look is
    /// taken to have been away since the drain `started`.
    fn disconnections(&mut self, load: &Load, started: SystemTime, now: SystemTime) -> Disconnections {
        let since = |arn: &String| {
            self.disconnections.as_ref().map_or(started, |known| *known.get(arn).unwrap_or(&now))
        };
        let away =
            load.hosts().filter(|host| !host.is_connected).map(|host| (host.arn.clone(), since(&host.arn)));
        self.disconnections.insert(away.collect()).clone()
    }

    /// In a cluster with many tasks, the hosts' counts show a busy fleet for a fraction of the calls.
    /// They never show that it is empty.
    fn count(&mut self, load: &Load, now: SystemTime) -> Gate {
        if !self.has_many_tasks {
            return Ok(());
        }
        let left = load.counted();
        if left.tasks > 0 {
            self.counted_out = None;
            return left.await_empty();
        }
        look_again(&mut self.counted_out, now)
    }
}

fn await_registrations(fleets: &[Fleet], started: SystemTime, me: &Context, now: SystemTime) -> Gate {
    let is_late = me.schedule.has_waited(started, TIME_TO_REGISTER, now);
    wait(fleets.iter().filter_map(|fleet| {
        // A host that is registering can't be set to DRAINING yet, and may be given a task.
        let registering = fleet.live_hosts().filter(|host| host.status == HostStatus::Registering).count();
        let instances = if is_late { 0 } else { registering + fleet.strangers().len() };
        (instances > 0).then(|| Blocker::Registering { group: fleet.group.name().to_owned(), instances })
    }))
}

/// A task that has just begun to stop can be missing from both of ECS's lists, if one is staler than
/// the other. So one look never shows that a host is empty: this is met in a pass after the `first`,
/// and the loop puts the staleness between the two.
fn look_again(first: &mut Option<SystemTime>, now: SystemTime) -> Gate {
    wait((*first.get_or_insert(now) == now).then_some(Blocker::StaleReads))
}
