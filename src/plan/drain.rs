//! Emptying hosts of their tasks. All of this can be undone.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use super::fleet::{Fleet, SUSPENDED_IN_A_DRAIN, TERMINATE};
use super::{Context, Gate, Step, act, fail, wait};
use crate::model::action::Action;
use crate::model::blocker::Blocker;
use crate::model::drain_record::{DRAIN_KEY, DrainRecord, MAX_ALREADY_DRAINING, SIZES_KEY, Sizes};
use crate::model::id::{name_in, nickname};
use crate::model::resources::{Host, HostStatus, Lifecycle, Task};
use crate::model::spec::{OnDrainTimeout, ProvidersSpec};
use crate::model::tags::Tags;

/// From the moment that launches stop, how long a new instance gets to register.
const TIME_TO_REGISTER: Duration = Duration::from_secs(180);
/// ECS lets a container take 120 seconds to stop.
const TIME_TO_STOP: Duration = Duration::from_secs(150);
/// An agent that is away for this long will never confirm a stop that ECS has ordered.
const TIME_TO_RECONNECT: Duration = Duration::from_secs(300);
/// Few enough that a pass still notices what changes meanwhile.
const STOPS_PER_PASS: usize = 500;

#[derive(Default)]
pub struct Drain {
    /// Kept, so that if a twin delivery times out and removes the record, this one times out too.
    started: Option<SystemTime>,
}

/// The tasks on the fleets' live hosts.
pub struct Load<'w> {
    pub all: Vec<&'w Task>,
    pub daemon_services: BTreeSet<&'w str>,
}

/// What keeps hosts from being empty.
#[derive(Default)]
struct Remainder<'w> {
    tasks: Vec<(&'w Task, &'w Host)>,
    /// Tasks that a host counts, and no list showed.
    unseen: usize,
    busy_hosts: usize,
    hosts: usize,
}

impl Drain {
    /// Met when no fleet can launch, and no host has anything but daemons on it.
    pub fn empty(
        &mut self,
        cluster: &str,
        fleets: &[Fleet],
        load: &Load,
        spec: &ProvidersSpec,
        me: &Context,
        now: SystemTime,
    ) -> Gate {
        let records = fleets.iter().filter_map(|fleet| DrainRecord::recorded_on(&fleet.group.tagged));
        // A record older than the request is from a Delete that was killed. This one starts again.
        let recorded = records.map(|record| record.started.max(me.schedule.started)).min();
        self.started = self.started.or(recorded);
        let started = self.started.unwrap_or(now);
        let drain_by = me.schedule.drain_by(spec.on_drain_timeout);
        let timeout_at = spec.drain_timeout.map_or(drain_by, |timeout| drain_by.min(started + timeout));
        let is_overdue = self.started.is_some() && now >= timeout_at;
        let may_stop = is_overdue && spec.on_drain_timeout == OnDrainTimeout::StopTasks;

        let gives_up_on_agents = may_stop || me.schedule.has_waited(started, TIME_TO_RECONNECT, now);
        let left = remainder(fleets, load, gives_up_on_agents);
        let tasks = left.tasks.len() + left.unseen;
        if is_overdue && !may_stop && tasks > 0 {
            let seconds = timeout_at.duration_since(started).unwrap_or_default().as_secs();
            return Err(Step::Fail(
                [Blocker::DrainTimedOut { tasks, seconds }].into_iter().chain(left.named()).collect(),
            ));
        }
        cordon(cluster, fleets, me, now)?;

        let is_past_stopping = may_stop && me.schedule.has_waited(timeout_at.max(started), TIME_TO_STOP, now);
        if may_stop && !is_past_stopping {
            let running = left.tasks.iter().filter(|(task, _)| !task.is_stopping).take(STOPS_PER_PASS);
            let stop =
                |task: &Task| Action::StopTask { cluster: cluster.to_owned(), task_arn: task.arn.clone() };
            act([running.map(|(task, _)| stop(task)).collect()])?;
        }
        if tasks > 0 && !is_past_stopping {
            let progress =
                Blocker::Draining { empty: left.hosts - left.busy_hosts, total: left.hosts, tasks };
            wait([progress].into_iter().chain(left.named()))?;
        }

        let is_late = me.schedule.has_waited(started, TIME_TO_REGISTER, now);
        wait(fleets.iter().filter_map(|fleet| {
            // A host that is registering can't be set to DRAINING yet, and may be given a task.
            let registering =
                fleet.live_hosts().filter(|host| host.status == HostStatus::Registering).count();
            let instances = if is_late { 0 } else { registering + fleet.strangers().len() };
            (instances > 0).then(|| Blocker::Registering { group: fleet.group.name().to_owned(), instances })
        }))
    }
}

fn remainder<'w>(fleets: &[Fleet<'w>], load: &Load<'w>, gives_up_on_agents: bool) -> Remainder<'w> {
    let mut by_host: BTreeMap<&str, Vec<&Task>> = BTreeMap::new();
    for task in &load.all {
        by_host.entry(&task.host_arn).or_default().push(task);
    }
    let mut left = Remainder::default();
    for host in fleets.iter().flat_map(Fleet::live_hosts) {
        let tasks = by_host.remove(host.arn.as_str()).unwrap_or_default();
        let running = tasks.iter().filter(|task| !task.is_stopping).count();
        let unseen = (host.task_count as usize).saturating_sub(running);
        let is_daemon =
            |task: &Task| task.service.as_deref().is_some_and(|name| load.daemon_services.contains(name));
        let is_lost = |task: &Task| task.is_stopping && !host.is_connected && gives_up_on_agents;
        let before = left.tasks.len();
        left.tasks.extend(
            tasks.into_iter().filter(|task| !is_daemon(task) && !is_lost(task)).map(|task| (task, host)),
        );
        left.hosts += 1;
        left.unseen += unseen;
        left.busy_hosts += usize::from(unseen > 0 || left.tasks.len() > before);
    }
    left
}

impl Remainder<'_> {
    fn named(&self) -> impl Iterator<Item = Blocker> {
        self.tasks.iter().map(|(task, host)| Blocker::Task {
            task: name_in(&task.arn).to_owned(),
            group: task.group.clone(),
            instance_id: host.instance_id.clone(),
            state: match (task.is_stopping, host.is_connected) {
                (false, true) => "running",
                (true, true) => "stopping",
                (_, false) => "behind a disconnected agent",
            },
        })
    }
}

/// Records each group, stops it from launching, and stops ECS from placing tasks on it. Lowering
/// its size instead would kill busy hosts.
fn cordon(cluster: &str, fleets: &[Fleet], me: &Context, now: SystemTime) -> Gate {
    let (mut record, mut suspend, mut host_arns) = (Vec::new(), Vec::new(), Vec::new());
    for fleet in fleets.iter().filter(|fleet| !fleet.is_empty()) {
        let group = fleet.group;
        let tags = missing_records(fleet, me, now);
        let needed = tags.keys().filter(|key| !group.tagged.tags.contains_key(*key)).count();
        if needed > group.tagged.room() {
            return fail(Blocker::NoRoomForTags { on: format!("group {}", group.name()), needed });
        }
        if !tags.is_empty() {
            record.push(Action::TagGroup { group: group.name().to_owned(), tags });
        }
        let running = SUSPENDED_IN_A_DRAIN.into_iter().filter(|process| !group.suspended.contains(*process));
        let processes: Vec<_> = running.map(str::to_owned).collect();
        if !processes.is_empty() {
            suspend.push(Action::SetSuspended {
                group: group.name().to_owned(),
                processes,
                is_suspended: true,
            });
        }
        host_arns.extend(
            fleet.live_hosts().filter(|host| host.status == HostStatus::Active).map(|host| host.arn.clone()),
        );
    }
    let drain = (!host_arns.is_empty()).then(|| Action::SetDraining {
        cluster: cluster.to_owned(),
        host_arns,
        is_draining: true,
    });
    act([record, suspend, Vec::from_iter(drain)])
}

/// What was found is written once, and never overwritten while a drain is unfinished.
fn missing_records(fleet: &Fleet, me: &Context, now: SystemTime) -> Tags {
    let group = fleet.group;
    let (sizes, record) = (Sizes::recorded_on(&group.tagged), DrainRecord::recorded_on(&group.tagged));
    let mut tags = Tags::new();
    if sizes.is_none() || record.is_none() && group.sizes != Sizes::ZERO {
        tags.insert(SIZES_KEY.to_owned(), group.sizes.value());
    }
    let record = match record {
        Some(record) if record.holder != me.holder || record.request_time >= me.time => return tags,
        Some(abandoned) => DrainRecord { request_time: me.time, started: now, ..abandoned },
        None => {
            let changed = SUSPENDED_IN_A_DRAIN.into_iter().chain([TERMINATE]);
            let draining = fleet.live_hosts().filter(|host| host.status == HostStatus::Draining);
            let mut in_service = group.members.iter().filter(|member| member.state == Lifecycle::InService);
            DrainRecord {
                holder: me.holder,
                request_time: me.time,
                started: now,
                was_protected: in_service.clone().next().is_some()
                    && in_service.all(|member| member.is_protected),
                was_suspended: changed
                    .filter(|process| group.suspended.contains(*process))
                    .map(str::to_owned)
                    .collect(),
                was_draining: draining
                    .take(MAX_ALREADY_DRAINING)
                    .map(|host| nickname(&host.instance_id))
                    .collect(),
            }
        }
    };
    tags.insert(DRAIN_KEY.to_owned(), record.value());
    tags
}
