//! `PreScale`: bringing up a swap's new hosts before its Update succeeds.
//!
//! Once the Update has succeeded, nothing can stop CloudFormation from deleting the old group. So this is
//! where a bad image must show.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use crate::model::action::Action;
use crate::model::blocker::Blocker;
use crate::model::resources::Group;
use crate::model::snapshot::Snapshot;
use crate::model::spec::{OnDelete, ProvidersSpec};
use crate::plan::drain::fleet::Fleet;
use crate::plan::ownership::inquiry::{Inquiry, Maker};
use crate::plan::resources::providers::arrival::Arrival;
use crate::plan::resources::providers::cleanup::Cleanup;
use crate::plan::{Context, Gate, fail};
use crate::stored::drain_record::{SIZES_KEY, Sizes, is_record_key};
use crate::stored::tags::VERSION;

/// Marks a group whose minimum size is raised for a moment. The tag of its sizes has the one to go back to.
const GROWING_KEY: &str = "capacity-providers:growing";

/// What is left to do before the new hosts are ready.
#[derive(Default)]
pub struct Growth {
    /// To be run once the arriving providers are attached.
    pub stages: [Vec<Action>; 4],
    pub waiting: Vec<Blocker>,
    pub notes: Vec<String>,
}

/// The arriving providers whose groups may be grown.
pub fn growing(
    cleanup: &Cleanup,
    spec: &ProvidersSpec,
    inquiry: &mut Inquiry,
    world: &Snapshot,
    me: &Context,
) -> Gate<BTreeSet<String>> {
    let mut growing = BTreeSet::new();
    if spec.pre_scale {
        for (provider, group) in world.groups_of(&cleanup.swap.arriving)? {
            if inquiry.maker_of_group(group, world, me)? == Maker::ThisDeployment {
                growing.insert(provider.to_owned());
            }
        }
    }
    Ok(growing)
}

/// The hosts' time counts from `attached_at`, or from now while the providers are still being attached.
pub fn plan(
    cleanup: &Cleanup,
    spec: &ProvidersSpec,
    attached_at: Option<SystemTime>,
    inquiry: &mut Inquiry,
    world: &Snapshot,
    me: &Context,
    now: SystemTime,
) -> Gate<Growth> {
    let (mut growth, growing) = (Growth::default(), growing(cleanup, spec, inquiry, world, me)?);
    let Some(first) = growing.first() else { return Ok(growth) };
    let (cluster, leaving) = (cleanup.cluster.name(), cleanup.leaving_fleets(world)?);
    let mut predecessors: BTreeMap<&str, Vec<&Fleet>> = BTreeMap::new();
    for fleet in &leaving {
        let successor = cleanup.successor(fleet.provider, world)?.and_then(|name| growing.get(&name));
        predecessors.entry(successor.unwrap_or(first)).or_default().push(fleet);
    }
    let may_be_drained = |fleet: &&Fleet| cleanup.on_delete[fleet.provider] > OnDelete::Detach;
    let remaining = cleanup.remaining(&Vec::from_iter(leaving.iter().filter(may_be_drained)), world);
    let moving = cleanup.demands(&cleanup.tied_services(inquiry, world, me)?, world)?;

    for (provider, group) in world.groups_of(&growing)? {
        let old = predecessors.remove(provider).unwrap_or_default();
        let mut demands =
            cleanup.displaced(&Vec::from_iter(old.iter().copied().filter(may_be_drained)), world)?;
        demands.extend(moving.iter().filter(|demand| demand.strategy.names(provider)).cloned());
        let fleet = Fleet::new(provider, group, world.hosts(cluster)?, &BTreeSet::new());
        let arrival = Arrival::new(&fleet, &old, &demands, &remaining, me, attached_at.unwrap_or(now)..now);
        let wanted = match demands.is_empty() {
            true => None,
            false if is_left_from_a_drain(group) => Some(0),
            false => arrival.desired_capacity(inquiry)?,
        };
        growth.resize(group, wanted.unwrap_or(0))?;
        let (name, registered) = (group.name().to_owned(), arrival.ready.len());
        let asked = wanted.unwrap_or(0).max(group.sizes.desired).div_ceil(arrival.weight());
        let progress = Blocker::Growing { group: name, registered, asked };
        if wanted.is_some() {
            growth.waiting.push(progress);
        } else if !demands.is_empty() && !arrival.is_full() {
            growth.notes.push(format!("only {progress}, which is enough for the tasks that move"));
        }
    }
    Ok(growth)
}

/// The Update puts such a group back as it was, so its size says nothing yet.
pub fn is_left_from_a_drain(group: &Group) -> bool {
    let tags = &group.tagged.tags;
    tags.keys().any(|key| is_record_key(key)) || group.sizes == Sizes::ZERO && tags.contains_key(SIZES_KEY)
}

impl Growth {
    /// Raises the group's desired capacity if it is lower, and finishes a raise that was cut short.
    fn resize(&mut self, group: &Group, desired: u32) -> Gate {
        let [mark, raise, restore, unmark] = &mut self.stages;
        let (name, tagged) = (|| group.name().to_owned(), &group.tagged);
        let keys = [GROWING_KEY, SIZES_KEY].map(str::to_owned);
        let found = Sizes::recorded_on(tagged).filter(|_| tagged.tags.contains_key(GROWING_KEY));
        if desired > group.sizes.desired {
            let needed = keys.iter().filter(|key| !tagged.tags.contains_key(*key)).count();
            if needed > tagged.room() {
                return fail(Blocker::NoRoomForTags { on: format!("group {}", group.name()), needed });
            }
            // IAM allows the change only on a group that has the tag of its sizes.
            let values = [VERSION.to_owned(), found.unwrap_or(group.sizes).value()];
            mark.push(Action::TagGroup {
                group: name(),
                tags: keys.clone().into_iter().zip(values).collect(),
            });
            raise.push(Action::Grow { group: name(), desired });
        } else if found.is_none() {
            return Ok(());
        }
        restore.push(Action::RestoreMinimum { group: name(), min: found.unwrap_or(group.sizes).min });
        unmark.push(Action::UntagGroup { group: name(), keys: keys.into() });
        Ok(())
    }
}
