//! Putting a group back as a drain found it.

use std::collections::BTreeSet;

use super::fleet::{Fleet, SUSPENDED_IN_A_DRAIN, TERMINATE};
use super::{Gate, act};
use crate::model::action::Action;
use crate::model::drain_record::{DRAIN_KEY, DrainRecord, SIZES_KEY, Sizes};
use crate::model::id::nickname;
use crate::model::resources::{Group, HostStatus, Lifecycle, Provider};
use crate::model::snapshot::Snapshot;

/// Met when the groups of `providers` that `is_ours` accepts are back in service. It is given the
/// record of the drain under way, or `None` for a group that a finished drain left at size zero.
pub fn put_back<'w>(
    cluster: &str,
    providers: impl IntoIterator<Item = &'w Provider>,
    world: &'w Snapshot,
    is_ours: impl Fn(&Group, Option<&DrainRecord>) -> bool,
) -> Gate {
    let providers: Vec<_> =
        providers.into_iter().filter_map(|it| Some((&it.tagged.name, it.group.as_deref()?))).collect();
    let groups = world.groups(providers.iter().map(|(_, group)| *group))?;
    let (mut resize, mut protect, mut processes, mut forget) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut unfinished = Vec::new();
    for (provider, group) in
        providers.into_iter().filter_map(|(provider, group)| Some((provider, *groups.get(group)?)))
    {
        let record = DrainRecord::recorded_on(&group.tagged);
        let keys: Vec<_> = [DRAIN_KEY, SIZES_KEY]
            .map(str::to_owned)
            .into_iter()
            .filter(|key| group.tagged.tags.contains_key(key))
            .collect();
        if keys.is_empty() || !is_ours(group, record.as_ref()) {
            continue;
        }
        forget.push(Action::UntagGroup { group: group.name().to_owned(), keys });
        if record.is_some() || group.sizes == Sizes::ZERO {
            resize.extend(grow_back(group));
        }
        if let Some(record) = record {
            protect.extend(protect_again(group, &record));
            processes.extend(processes_as_found(group, &record));
            unfinished.push((provider, group, record));
        }
    }

    let mut host_arns = Vec::new();
    if !unfinished.is_empty() {
        // The groups don't wait for ECS, whose failure may be the very reason to put them back.
        if world.hosts.is_none() {
            act([resize.clone(), protect.clone(), processes.clone()])?;
        }
        for (provider, group, record) in unfinished {
            let fleet = Fleet::new(provider, group, world.hosts(cluster)?, &BTreeSet::new());
            let is_going = |host| {
                fleet
                    .member(host)
                    .is_some_and(|it| matches!(it.state, Lifecycle::HeldByHook | Lifecycle::Terminating))
            };
            let drained =
                fleet.live_hosts().filter(|host| host.status == HostStatus::Draining && !is_going(host));
            let by_us = drained.filter(|host| !record.was_draining.contains(&nickname(&host.instance_id)));
            host_arns.extend(by_us.map(|host| host.arn.clone()));
        }
    }
    let activate = (!host_arns.is_empty()).then(|| Action::SetDraining {
        cluster: cluster.to_owned(),
        host_arns,
        is_draining: false,
    });
    act([resize, protect, processes, Vec::from_iter(activate), forget])
}

/// The last stages of a drain that succeeded. The recorded sizes stay, for a later attachment.
pub fn close(groups: &[&Group]) -> [Vec<Action>; 2] {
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
