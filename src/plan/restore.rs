//! Putting a group back as a drain found it.

use std::collections::BTreeSet;

use super::fleet::{Fleet, SUSPENDED_IN_A_DRAIN, TERMINATE};
use super::{Gate, act};
use crate::model::action::Action;
use crate::model::drain_record::{DRAIN_KEY, DrainRecord, SIZES_KEY, Sizes};
use crate::model::id::nickname;
use crate::model::resources::{Group, HostStatus, Lifecycle, Member};
use crate::model::snapshot::Snapshot;

/// Met when each provider's group is back in service: one in a drain, or one that a finished drain
/// left at size zero. One step that fails holds up no other, and the record goes last.
pub fn put_back(cluster: &str, groups: &[(&str, &Group)], world: &Snapshot) -> Gate {
    let (mut steps, mut forget) = (Vec::new(), Vec::new());
    for &(provider, group) in groups {
        steps.extend(group_as_found(group));
        if let Some(record) = DrainRecord::recorded_on(&group.tagged) {
            let fleet = Fleet::new(provider, group, world.hosts(cluster)?, &BTreeSet::new());
            steps.extend(activate(cluster, &fleet, &record));
        }
        let keys = [DRAIN_KEY, SIZES_KEY].into_iter().filter(|key| group.tagged.tags.contains_key(*key));
        let keys: Vec<_> = keys.map(str::to_owned).collect();
        forget
            .extend((!keys.is_empty()).then(|| Action::UntagGroup { group: group.name().to_owned(), keys }));
    }
    act([steps, forget])
}

/// The part of putting a group back that needs nothing from ECS.
pub fn group_as_found(group: &Group) -> Vec<Action> {
    match DrainRecord::recorded_on(&group.tagged) {
        Some(record) => {
            let changes = grow_back(group).into_iter().chain(protect_again(group, &record));
            changes.chain(processes_as_found(group, &record)).collect()
        }
        None => Vec::from_iter(grow_back(group).filter(|_| group.sizes == Sizes::ZERO)),
    }
}

/// Whether the group's processes and protection need no putting back.
pub fn is_as_found(group: &Group, record: &DrainRecord) -> bool {
    processes_as_found(group, record).is_empty() && protect_again(group, record).is_none()
}

fn activate(cluster: &str, fleet: &Fleet, record: &DrainRecord) -> Option<Action> {
    let host_arns: Vec<_> = fleet
        .live_hosts()
        .filter(|host| {
            host.status == HostStatus::Draining && !fleet.member(host).is_some_and(Member::is_going)
        })
        .filter(|host| !record.was_draining.contains(&nickname(&host.instance_id)))
        .map(|host| host.arn.clone())
        .collect();
    (!host_arns.is_empty()).then(|| Action::SetDraining {
        cluster: cluster.to_owned(),
        host_arns,
        is_draining: false,
    })
}

/// The last stages of a drain that succeeded. The recorded sizes stay, for a later attachment.
pub fn close<'g>(groups: impl Iterator<Item = &'g Group>) -> [Vec<Action>; 2] {
    let (mut processes, mut forget) = (Vec::new(), Vec::new());
    for group in groups {
        if let Some(record) = DrainRecord::recorded_on(&group.tagged) {
            processes.extend(processes_as_found(group, &record));
            forget.push(Action::UntagGroup {
                group: group.name().to_owned(),
                keys: vec![DRAIN_KEY.to_owned()],
            });
        }
    }
    [processes, forget]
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
    let exposed =
        group.members.iter().filter(|member| member.state == Lifecycle::InService && !member.is_protected);
    let instance_ids: Vec<_> = exposed.map(|member| member.id.clone()).collect();
    (record.was_protected && !instance_ids.is_empty()).then(|| Action::SetProtected {
        group: group.name().to_owned(),
        instance_ids,
        is_protected: true,
    })
}

fn processes_as_found(group: &Group, record: &DrainRecord) -> Vec<Action> {
    let differs =
        |process: &&str| group.suspended.contains(*process) != record.was_suspended.contains(*process);
    let is_suspended = |process: &&str| group.suspended.contains(*process);
    let resume =
        SUSPENDED_IN_A_DRAIN.into_iter().filter(differs).filter(is_suspended).map(str::to_owned).collect();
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
