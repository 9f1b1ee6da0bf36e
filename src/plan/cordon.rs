//! The first changes of a drain: nothing more launches, and nothing more is placed.

use std::collections::BTreeMap;
use std::time::SystemTime;

use super::fleet::{Fleet, SUSPENDED_IN_A_DRAIN, TERMINATE};
use super::head_start::WAVE;
use super::{Context, Gate, act, fail};
use crate::model::action::Action;
use crate::model::blocker::Blocker;
use crate::model::drain_record::{DRAIN_KEY, DrainRecord, MAX_ALREADY_DRAINING, SIZES_KEY, Sizes};
use crate::model::id::nickname;
use crate::model::resources::{Group, HostStatus, Lifecycle};
use crate::model::tags::Tags;

/// The last record seen on each group. A twin delivery that gives up removes the tag, and what it
/// has not yet put back must not be recorded as found.
pub type Records = BTreeMap<String, DrainRecord>;

/// Records each group, stops it from launching, and stops ECS from placing tasks on it. Lowering
/// its size instead would kill busy hosts.
///
/// With a `head_start`, only one wave of hosts is cordoned, and those actions run beside it.
pub fn cordon(
    cluster: &str,
    fleets: &[Fleet],
    seen: &Records,
    head_start: Option<Vec<Action>>,
    me: &Context,
    now: SystemTime,
) -> Gate {
    let (mut record, mut suspend, mut confirm, mut host_arns) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for fleet in fleets.iter().filter(|fleet| !fleet.is_empty()) {
        let group = fleet.group;
        let tags = missing_records(fleet, seen.get(group.name()), me, now);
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
            // A twin delivery may have resumed them, and be about to remove the record.
            let is_current = |record: &DrainRecord| record.request_time >= me.time;
            confirm.extend(
                DrainRecord::recorded_on(&group.tagged)
                    .filter(is_current)
                    .map(|found| write_again(group, &found)),
            );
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
    if let Some(actions) = head_start.filter(|_| !host_arns.is_empty()) {
        host_arns.truncate(WAVE);
        confirm.extend(actions);
    }
    let drain = (!host_arns.is_empty()).then(|| Action::SetDraining {
        cluster: cluster.to_owned(),
        host_arns,
        is_draining: true,
    });
    confirm.extend(drain);
    act([record, suspend, confirm])
}

pub fn write_again(group: &Group, record: &DrainRecord) -> Action {
    let sizes = Sizes::recorded_on(&group.tagged).unwrap_or(group.sizes);
    let tags = [(DRAIN_KEY.to_owned(), record.value()), (SIZES_KEY.to_owned(), sizes.value())];
    Action::TagGroup { group: group.name().to_owned(), tags: tags.into() }
}

/// What was found is written once, and never overwritten while a drain is unfinished.
fn missing_records(fleet: &Fleet, seen: Option<&DrainRecord>, me: &Context, now: SystemTime) -> Tags {
    let group = fleet.group;
    let (sizes, record) = (Sizes::recorded_on(&group.tagged), DrainRecord::recorded_on(&group.tagged));
    let mut tags = Tags::new();
    if sizes.is_none() || record.is_none() && group.sizes != Sizes::ZERO {
        tags.insert(SIZES_KEY.to_owned(), group.sizes.value());
    }
    let record = match (record, seen) {
        (Some(record), _) if record.holder != me.holder || record.request_time >= me.time => return tags,
        (Some(abandoned), _) => DrainRecord { request_time: me.time, started: now, ..abandoned },
        (None, Some(removed)) => DrainRecord { holder: me.holder, request_time: me.time, ..removed.clone() },
        (None, None) => {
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
