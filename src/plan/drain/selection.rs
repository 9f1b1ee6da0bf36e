//! Instances that forbid a drain: those that the user keeps, and those that work for another cluster.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::blocker::Blocker;
use crate::model::resources::Lifecycle;
use crate::model::snapshot::Snapshot;
use crate::plan::drain::fleet::Fleet;
use crate::plan::drain::order::Order;
use crate::plan::{Gate, Step};

/// The fleets that may be drained, and by group a note on each that may not. `were_ours` names the
/// instances that have been seen in this cluster.
pub fn screen<'w>(
    mut fleets: Vec<Fleet<'w>>,
    order: &Order,
    were_ours: &BTreeSet<String>,
    cluster: &str,
    world: &Snapshot,
) -> Gate<(Vec<Fleet<'w>>, BTreeMap<String, String>)> {
    let fate = |fleet: &Fleet| &order.providers[fleet.provider];
    let at_risk = fleets.iter().filter(|fleet| fate(fleet).terminates() || fate(fleet).may_end_group());
    // We deregister the hosts of a group that we don't terminate, and they go nowhere else.
    let unregistered = at_risk.clone().flat_map(|fleet| {
        fleet
            .unregistered()
            .into_iter()
            .filter(|member| fate(fleet).terminates() || !were_ours.contains(&member.id))
    });
    let strays = world.elsewhere(cluster, unregistered.map(|member| member.id.as_str()))?;

    let (mut blockers, mut notes) = (Vec::new(), BTreeMap::new());
    for fleet in at_risk {
        for member in &fleet.group.members {
            let (group, instance_id) = (|| fleet.group.name().to_owned(), || member.id.clone());
            match strays.get(member.id.as_str()) {
                _ if member.state == Lifecycle::Retained => {
                    blockers.push(Blocker::RetainedInstance { group: group(), instance_id: instance_id() })
                }
                Some(stray) if !fate(fleet).may_end_group() => {
                    let (provider, other) = (fleet.provider, &stray.cluster);
                    let note = format!(
                        "only detached {provider}, because instances of its group serve cluster {other}"
                    );
                    notes.insert(group(), note);
                }
                Some(stray) if stray.task_count > 0 => blockers.push(Blocker::BusyStray {
                    group: group(),
                    instance_id: instance_id(),
                    cluster: stray.cluster.clone(),
                    tasks: stray.task_count,
                }),
                _ => {}
            }
        }
    }
    if !blockers.is_empty() {
        return Err(Step::Fail(blockers));
    }
    fleets.retain(|fleet| !notes.contains_key(fleet.group.name()));
    Ok((fleets, notes))
}
