//! The first changes of a drain: nothing more launches, and nothing more is placed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use crate::model::action::Action;
use crate::model::blocker::Blocker;
use crate::model::resources::{Group, HostStatus, Lifecycle, WarmPool};
use crate::plan::drain::fleet::{Fleet, SUSPENDED_IN_A_DRAIN, TERMINATE};
use crate::plan::drain::occupancy::Occupancy;
use crate::plan::{Context, Gate, act, fail};
use crate::stored::drain_record::{
    DEADLINE_KEY, DRAIN_KEY, Deadline, DrainRecord, HEALTH_PROCESSES, SIZES_KEY, Sizes,
};
use crate::stored::found_draining::FoundDraining;
use crate::stored::tags::Tags;

/// A deadline is only for show, so it never takes room that the end of the drain may need.
const SPARE_TAGS: usize = 3;

/// The last record seen on each group. A duplicate delivery that gives up removes the tag, and what it
/// has not yet put back must not be recorded as found.
pub type Records = BTreeMap<String, DrainRecord>;

/// Records each group, stops it from launching, and stops ECS from placing tasks on it. Lowering
/// its size instead would kill busy hosts. Tasks have until `timeout_at`.
pub fn cordon(
    occupancy: &Occupancy,
    seen: &Records,
    timeout_at: SystemTime,
    me: &Context,
    now: SystemTime,
) -> Gate {
    let [mut details, mut record, mut suspend, mut confirm] = [const { Vec::new() }; 4];
    let mut host_arns = Vec::new();
    for fleet in occupancy.fleets.iter().filter(|fleet| !fleet.is_empty()) {
        let (group, name) = (fleet.group, || fleet.group.name().to_owned());
        let terminates = occupancy.order.providers[fleet.provider].terminates();
        let due = due_record(fleet, seen.get(group.name()), terminates, me, now);
        let tags = missing_tags(group, &due);
        let needed = tags.keys().filter(|key| !group.tagged.tags.contains_key(*key)).count();
        if needed > group.tagged.room() {
            return fail(Blocker::NoRoomForTags { on: format!("group {}", group.name()), needed });
        }
        // The details may take several calls, and a record without them would be wrong.
        let (mut main, rest): (Tags, Tags) =
            tags.into_iter().partition(|(key, _)| key == DRAIN_KEY || key == SIZES_KEY);
        let is_taken_over = due.holder != me.holder
            && Deadline::recorded_on(&group.tagged).is_none_or(|earlier| earlier.request_time < me.time);
        if (main.contains_key(DRAIN_KEY) || is_taken_over) && needed + SPARE_TAGS <= group.tagged.room() {
            let (request_time, for_request) = (me.time.max(due.request_time), me.schedule.give_up_at);
            main.insert(
                DEADLINE_KEY.to_owned(),
                Deadline { request_time, for_tasks: timeout_at, for_request }.value(),
            );
        }
        details.extend((!rest.is_empty()).then(|| Action::TagGroup { group: name(), tags: rest }));
        record.extend((!main.is_empty()).then(|| Action::TagGroup { group: name(), tags: main }));

        let changed = SUSPENDED_IN_A_DRAIN.into_iter().chain(HEALTH_PROCESSES.map(|(process, _)| process));
        let processes: Vec<_> =
            changed.filter(|it| !group.suspended.contains(*it)).map(str::to_owned).collect();
        if !processes.is_empty() {
            // A duplicate delivery may have resumed them, and be about to remove the record.
            confirm.extend(group.tagged.tags.contains_key(DRAIN_KEY).then(|| write_again(group, &due)));
            suspend.push(Action::SetSuspended { group: name(), processes, is_suspended: true });
        }
        let active = fleet.live_hosts().filter(|host| host.status == HostStatus::Active);
        host_arns.extend(active.map(|host| host.arn.clone()));
    }
    let cluster = occupancy.cluster().to_owned();
    confirm.extend((!host_arns.is_empty()).then_some(Action::SetDraining {
        cluster,
        host_arns,
        is_draining: true,
    }));
    act([details, record, suspend, confirm])
}

pub fn write_again(group: &Group, record: &DrainRecord) -> Action {
    let mut tags = record.tags();
    tags.insert(SIZES_KEY.to_owned(), Sizes::recorded_on(&group.tagged).unwrap_or(group.sizes).value());
    Action::TagGroup { group: group.name().to_owned(), tags }
}

/// What was found is written once, and never overwritten while a drain is unfinished.
fn due_record(
    fleet: &Fleet,
    seen: Option<&DrainRecord>,
    terminates: bool,
    me: &Context,
    now: SystemTime,
) -> DrainRecord {
    let group = fleet.group;
    let mut record = match (DrainRecord::recorded_on(&group.tagged), seen) {
        (Some(record), _) if record.holder != me.holder || record.request_time >= me.time => record,
        (Some(abandoned), _) => DrainRecord { request_time: me.time, started: now, ..abandoned },
        (None, Some(removed)) => DrainRecord { holder: me.holder, request_time: me.time, ..removed.clone() },
        (None, None) => as_found(fleet, me, now),
    };
    let health = HEALTH_PROCESSES.into_iter().map(|(process, _)| process.to_owned());
    record.was_running.extend(health.filter(|process| !group.suspended.contains(process)));
    if let WarmPool::Active(settings) = &group.warm_pool
        && terminates
    {
        record.pool.get_or_insert_with(|| settings.clone());
    }
    record
}

fn missing_tags(group: &Group, record: &DrainRecord) -> Tags {
    let (sizes, recorded) = (Sizes::recorded_on(&group.tagged), DrainRecord::recorded_on(&group.tagged));
    let mut tags = if recorded.as_ref() == Some(record) { Tags::new() } else { record.tags() };
    if sizes.is_none() || recorded.is_none() && group.sizes != Sizes::ZERO {
        tags.insert(SIZES_KEY.to_owned(), group.sizes.value());
    }
    tags
}

fn as_found(fleet: &Fleet, me: &Context, now: SystemTime) -> DrainRecord {
    let group = fleet.group;
    let changed = SUSPENDED_IN_A_DRAIN.into_iter().chain([TERMINATE]);
    let mut in_service = group.members.iter().filter(|member| member.state == Lifecycle::InService);
    let draining = fleet.live_hosts().filter(|host| host.status == HostStatus::Draining);
    let draining: BTreeSet<_> = draining.map(|host| host.instance_id.as_str()).collect();
    let hosts = fleet.live_hosts().map(|host| host.instance_id.as_str());
    let all = hosts.chain(group.members.iter().map(|member| member.id.as_str())).collect();
    DrainRecord {
        holder: me.holder,
        request_time: me.time,
        started: now,
        was_protected: in_service.clone().next().is_some() && in_service.all(|member| member.is_protected),
        was_suspended: changed
            .filter(|process| group.suspended.contains(*process))
            .map(str::to_owned)
            .collect(),
        was_running: BTreeSet::new(),
        // An earlier drain that left its hosts DRAINING also left what it had found.
        was_draining: FoundDraining::recorded_on(&group.tagged)
            .unwrap_or_else(|| FoundDraining::new(&draining, &all)),
        pool: None,
    }
}
