//! What would go wrong later, found before an Update's first write.
//!
//! A failure in cleanup doesn't stop a stack, so the Update itself must refuse.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use crate::model::blocker::{Blocker, Shortage};
use crate::model::resources::{Cluster, ProviderStatus};
use crate::model::snapshot::Snapshot;
use crate::model::spec::{OnDelete, OnDrainTimeout};
use crate::model::strategy::MAX_PROVIDERS;
use crate::plan::drain::fleet::Fleet;
use crate::plan::drain::order::{Disposal, Fate, Order};
use crate::plan::drain::selection::screen;
use crate::plan::objection::Objection;
use crate::plan::ownership::inquiry::{Inquiry, Maker};
use crate::plan::provider_list::Wish;
use crate::plan::resources::providers::cleanup::{Cleanup, Tied, is_replacement};
use crate::plan::resources::providers::fate::foreign_default_veto;
use crate::plan::resources::providers::grant::{Application, Course};
use crate::plan::resources::providers::pre_scale;
use crate::plan::services::rollouts::too_slow;
use crate::plan::services::vetoes::LONG_WAIT;
use crate::plan::{Context, Gate, Step};
use crate::stored::claim::Claims;
use crate::stored::drain_record::{DRAIN_KEY, SIZES_KEY};
use crate::stored::verdict::{Keeper, Verdict};

pub fn foresee(
    application: &Application,
    cleanup: Option<&Cleanup>,
    wish: &Wish,
    holdings: &[Claims],
    inquiry: &mut Inquiry,
    world: &Snapshot,
    now: SystemTime,
) -> Gate<Vec<Objection>> {
    let Application { claimant, spec, cluster, course, .. } = application;
    if *course != Course::Forward {
        return Ok(Vec::new());
    }
    let (mut blockers, mut objections) = (Vec::from_iter(overflow(cluster, wish, world)?), Vec::new());
    if let Some(cleanup) = cleanup {
        let (me, leaving) = (claimant.me, &cleanup.swap.leaving);
        blockers.extend(spec.strategy.providers().filter(|name| leaving.contains(*name)).map(|name| {
            Blocker::Invalid(format!(
                "DefaultCapacityProviderStrategy names {name}, which this update removes from CapacityProviders: \
                 remove it from both, or from neither"
            ))
        }));
        blockers.extend(foreign_default_veto(holdings, cluster, leaving, me).map(|veto| veto.blocker));
        let tied = cleanup.tied_services(inquiry, world, me)?;
        blockers.extend(tied.iter().filter_map(|tied| unmovable(tied, me, now)));

        let order = order(cleanup, inquiry, world, me)?;
        let mut drained = cleanup.leaving_fleets(world)?;
        drained.retain(|fleet| order.providers[fleet.provider].group_to_drain().is_some());
        blockers.extend(drained.iter().filter_map(no_room_for_record));
        match screen(drained, &order, &BTreeSet::new(), cluster.name(), world) {
            Ok((drained, _)) => {
                let mut growing = pre_scale::growing(cleanup, spec, inquiry, world, me)?;
                let arriving = world.groups_of(&cleanup.swap.arriving)?.into_iter();
                let restored = arriving.filter(|(_, group)| pre_scale::is_left_from_a_drain(group));
                growing.extend(restored.map(|(provider, _)| provider.to_owned()));
                objections = homeless(cleanup, &tied, &drained, &growing, inquiry, world, me)?;
            }
            Err(Step::Fail(kept_instances)) => blockers.extend(kept_instances),
            Err(step) => return Err(step),
        }
    }
    Ok(blockers.into_iter().map(Objection::firm).chain(objections).collect())
}

fn overflow(cluster: &Cluster, wish: &Wish, world: &Snapshot) -> Gate<Option<Blocker>> {
    let new = wish.add.iter().filter(|name| !cluster.has(name)).count();
    if new == 0 || cluster.providers.len() + new <= MAX_PROVIDERS {
        return Ok(None);
    }
    let attached = world.providers(cluster.providers.iter().map(String::as_str))?;
    let never_sent = attached
        .values()
        .filter(|provider| provider.group.is_none() || provider.status == ProviderStatus::Inactive);
    let total = cluster.providers.len() - never_sent.count() + new;
    Ok((total > MAX_PROVIDERS)
        .then(|| Blocker::TooManyProviders { cluster: cluster.name().to_owned(), total }))
}

/// The same deploy may be about to change its own services, so naming a provider is never their fault.
fn unmovable(tied: &Tied, me: &Context, now: SystemTime) -> Option<Blocker> {
    // The cleanup is a request of its own, and starts with about as much time as this one did.
    let move_by = me.schedule.drain_by(OnDrainTimeout::Fail)
        + now.duration_since(me.schedule.started).unwrap_or_default();
    match &tied.destination {
        _ if tied.is_ours => None,
        Ok(_) => too_slow(tied.service, move_by, now),
        Err(why) => Some(Blocker::ServiceUsesProvider {
            service: tied.service.name().to_owned(),
            provider: tied.provider.clone(),
            why_not_moved: Some(why.clone()),
        }),
    }
}

/// What the cleanup will do with each leaving group. Where that isn't known yet, it is the gentler.
fn order(cleanup: &Cleanup, inquiry: &mut Inquiry, world: &Snapshot, me: &Context) -> Gate<Order> {
    let (mut order, arriving) = (Order::default(), world.groups_of(&cleanup.swap.arriving)?);
    for (provider, group) in world.groups_of(&cleanup.swap.leaving)? {
        let is_replaced = arriving.iter().any(|(_, new)| is_replacement(new, group));
        let verdict = inquiry.outlook_for_group(group, is_replaced, world, me)?;
        let disposal = match (cleanup.on_delete[provider], verdict) {
            (OnDelete::Retain | OnDelete::Detach, _) => Disposal::Untouched,
            (OnDelete::Drain, _) | (_, Verdict::Going) => Disposal::Terminated { unregistered_too: false },
            (_, Verdict::MayBeGoing(_)) => Disposal::Drained { deregister: false, unprotect: true },
            (_, Verdict::Stays(Keeper::NoStack)) => Disposal::Drained { deregister: false, unprotect: false },
            (_, Verdict::Stays(_)) => Disposal::Untouched,
        };
        let fate = Fate { group: Some(group.name().to_owned()), disposal, verdict: Some(verdict) };
        order.providers.insert(provider.to_owned(), fate);
    }
    Ok(order)
}

fn no_room_for_record(fleet: &Fleet) -> Option<Blocker> {
    let group = &fleet.group.tagged;
    let needed = [DRAIN_KEY, SIZES_KEY].into_iter().filter(|key| !group.tags.contains_key(*key)).count();
    (!fleet.is_empty() && needed > group.room())
        .then(|| Blocker::NoRoomForTags { on: format!("group {}", group.name), needed })
}

/// Objects to the services that will have nowhere to go. The hosts of `growing` providers are still to
/// come, so the tasks that are bound for them are judged later.
fn homeless(
    cleanup: &Cleanup,
    tied: &[Tied],
    drained: &[Fleet],
    growing: &BTreeSet<String>,
    inquiry: &mut Inquiry,
    world: &Snapshot,
    me: &Context,
) -> Gate<Vec<Objection>> {
    let drained = Vec::from_iter(drained);
    let mut demands = cleanup.demands(tied, world)?;
    demands.retain(|demand| !growing.iter().any(|name| demand.strategy.names(name)));
    if growing.is_empty() {
        demands.extend(cleanup.displaced(&drained, world)?);
    }
    let brings_hosts = !world.groups_of(&cleanup.swap.arriving)?.is_empty();
    let mut objections = Vec::new();
    for homeless in cleanup.remaining(&drained, world).find_homeless(&demands)? {
        // A deploy that brings no hosts may be deleting its services. One that does may give them other constraints.
        let may_change = !brings_hosts || homeless.why == Shortage::Constraints;
        if !(may_change && inquiry.maker_of_service(homeless.service, world, me)? == Maker::ThisDeployment) {
            let patience = if homeless.is_expecting_hosts { LONG_WAIT } else { Duration::ZERO };
            objections.push(Objection { blocker: homeless.blocker, patience });
        }
    }
    Ok(objections)
}
