//! Putting a group back as a drain found it.

use std::collections::BTreeSet;

use crate::model::action::Action;
use crate::model::blocker::Blocker;
use crate::model::resources::{Group, HostStatus, Lifecycle, Member, WarmPool};
use crate::model::snapshot::Snapshot;
use crate::plan::drain::fleet::{Fleet, SUSPENDED_IN_A_DRAIN, TERMINATE};
use crate::plan::{Gate, act, wait};
use crate::stored::drain_record::{
    DEADLINE_KEY, DRAIN_KEY, DrainRecord, NOTE_KEY, SIZES_KEY, Sizes, is_record_key,
};
use crate::stored::found_draining::FoundDraining;

/// Met when each provider's group is back in service: one in a drain, or one that a finished drain
/// left at size zero or DRAINING. One step that fails holds up no other, and the record goes last.
pub fn put_back(cluster: &str, groups: &[(&str, &Group)], world: &Snapshot) -> Gate {
    let [mut steps, mut forget, mut forget_details] = [const { Vec::new() }; 3];
    let mut pools = Vec::new();
    for &(provider, group) in groups {
        steps.extend(group_as_found(group));
        let record = DrainRecord::recorded_on(&group.tagged);
        // A pool that is being deleted can't be put back until it has gone.
        if group.warm_pool == WarmPool::Deleting && record.as_ref().is_some_and(|it| it.pool.is_some()) {
            pools.push(Blocker::pool_being_deleted(group.name()));
        }
        if let Some(found) =
            record.map(|it| it.was_draining).or_else(|| FoundDraining::recorded_on(&group.tagged))
        {
            let fleet = Fleet::new(provider, group, world.hosts(cluster)?, &BTreeSet::new());
            steps.extend(activate(cluster, &fleet, &found));
        }
        let is_main = |key: &str| [DRAIN_KEY, DEADLINE_KEY, SIZES_KEY, NOTE_KEY].contains(&key);
        forget.extend(untag(group, is_main));
        forget_details.extend(untag(group, |key| is_record_key(key) && !is_main(key)));
    }
    if !pools.is_empty() {
        act([steps])?;
        return wait(pools);
    }
    act([steps, forget, forget_details])
}

pub fn untag(group: &Group, is_removed: impl Fn(&str) -> bool) -> Option<Action> {
    let keys: Vec<_> = group.tagged.tags.keys().filter(|key| is_removed(key)).cloned().collect();
    (!keys.is_empty()).then(|| Action::UntagGroup { group: group.name().to_owned(), keys })
}

/// Met when the busy hosts of groups that CloudFormation is about to delete are protected from
/// scale-in. It goes on to set their size to zero even if a cleanup fails, and only protection then
/// keeps their tasks alive. With `idle_too`, tasks are expected on the other hosts as well.
pub fn shield(cluster: &str, groups: &[(&str, &Group)], idle_too: bool, world: &Snapshot) -> Gate {
    let [mut mark, mut protect, mut unmark] = [const { Vec::new() }; 3];
    for &(provider, group) in groups {
        let fleet = Fleet::new(provider, group, world.hosts(cluster)?, &BTreeSet::new());
        let busy = fleet.live_hosts().filter(|host| idle_too || host.task_count > 0);
        let Some(action) = protection(group, busy.filter_map(|host| fleet.member(host)), true) else {
            continue;
        };
        protect.push(action);
        // IAM allows the change only on a group that has this tag.
        if !group.tagged.tags.contains_key(SIZES_KEY) {
            let name = || group.name().to_owned();
            mark.push(Action::TagGroup {
                group: name(),
                tags: [(SIZES_KEY.to_owned(), group.sizes.value())].into(),
            });
            unmark.push(Action::UntagGroup { group: name(), keys: vec![SIZES_KEY.to_owned()] });
        }
    }
    act([mark, protect, unmark])
}

/// Gives this protection to those of `members` that are in service, and lack it.
pub fn protection<'m>(
    group: &Group,
    members: impl Iterator<Item = &'m Member>,
    is_protected: bool,
) -> Option<Action> {
    let differing = members.filter(|it| it.state == Lifecycle::InService && it.is_protected != is_protected);
    let instance_ids: Vec<_> = differing.map(|member| member.id.clone()).collect();
    (!instance_ids.is_empty()).then(|| Action::SetProtected {
        group: group.name().to_owned(),
        instance_ids,
        is_protected,
    })
}

/// The part of putting a group back that needs nothing from ECS.
pub fn group_as_found(group: &Group) -> Vec<Action> {
    match DrainRecord::recorded_on(&group.tagged) {
        Some(record) => {
            let changes = grow_back(group).into_iter().chain(protect_again(group, &record));
            let lost_pool = record.pool.clone().filter(|_| group.warm_pool == WarmPool::None);
            let changes = changes.chain(
                lost_pool.map(|settings| Action::PutWarmPool { group: group.name().to_owned(), settings }),
            );
            changes.chain(processes_as_found(group, &record)).collect()
        }
        None => Vec::from_iter(grow_back(group).filter(|_| group.sizes == Sizes::ZERO)),
    }
}

/// Whether the group's processes and protection need no putting back.
pub fn is_as_found(group: &Group, record: &DrainRecord) -> bool {
    processes_as_found(group, record).is_empty() && protect_again(group, record).is_none()
}

fn activate(cluster: &str, fleet: &Fleet, found: &FoundDraining) -> Option<Action> {
    let host_arns: Vec<_> = fleet
        .live_hosts()
        .filter(|host| {
            host.status == HostStatus::Draining && !fleet.member(host).is_some_and(Member::is_going)
        })
        .filter(|host| !found.contains(&host.instance_id))
        .map(|host| host.arn.clone())
        .collect();
    (!host_arns.is_empty()).then(|| Action::SetDraining {
        cluster: cluster.to_owned(),
        host_arns,
        is_draining: false,
    })
}

/// Never shrinks: someone may have grown the group since, and shrinking would kill busy hosts.
fn grow_back(group: &Group) -> Option<Action> {
    let (found, now) = (Sizes::recorded_on(&group.tagged)?, group.sizes);
    let sizes = Sizes {
        min: found.min.max(now.min),
        desired: found.desired.max(now.desired),
        max: found.max.max(now.max),
    };
    (sizes != now).then(|| Action::Resize { group: group.name().to_owned(), sizes })
}

fn protect_again(group: &Group, record: &DrainRecord) -> Option<Action> {
    protection(group, group.members.iter(), true).filter(|_| record.was_protected)
}

pub fn processes_as_found(group: &Group, record: &DrainRecord) -> Vec<Action> {
    let differs =
        |process: &&str| group.suspended.contains(*process) != record.was_suspended.contains(*process);
    let is_suspended = |process: &&str| group.suspended.contains(*process);
    let ours =
        SUSPENDED_IN_A_DRAIN.into_iter().filter(differs).chain(record.was_running.iter().map(String::as_str));
    let resume = ours.filter(is_suspended).map(str::to_owned).collect();
    let suspend = [TERMINATE]
        .into_iter()
        .filter(differs)
        .filter(|process| !is_suspended(process))
        .map(str::to_owned)
        .collect();
    let changes: [(Vec<String>, bool); 2] = [(resume, false), (suspend, true)];
    // An empty list would mean every process.
    let changes = changes.into_iter().filter(|(processes, _)| !processes.is_empty());
    changes
        .map(|(processes, is_suspended)| Action::SetSuspended {
            group: group.name().to_owned(),
            processes,
            is_suspended,
        })
        .collect()
}
