//! What would go wrong later, found before an Update's first write.
//!
//! A failure in cleanup doesn't stop a stack, so the Update itself must refuse.

use std::collections::BTreeSet;
use std::time::SystemTime;

use crate::model::blocker::Blocker;
use crate::model::resources::{Cluster, ProviderStatus};
use crate::model::snapshot::Snapshot;
use crate::model::spec::OnDrainTimeout;
use crate::model::strategy::{MAX_PROVIDERS, Strategy, is_fargate};
use crate::plan::Gate;
use crate::plan::ownership::inquiry::{Inquiry, Maker};
use crate::plan::ownership::release::heir;
use crate::plan::provider_list::Wish;
use crate::plan::resources::providers::fate::{foreign_default_veto, is_retained};
use crate::plan::resources::providers::grant::{Application, Course};
use crate::plan::services::moves::{Swap, as_destination};
use crate::plan::services::rollouts::too_slow;
use crate::plan::services::vetoes::tied_to;
use crate::stored::claim::{Claim, Claims, Subject};

pub fn foresee(
    application: &Application,
    wish: &Wish,
    holdings: &[Claims],
    inquiry: &mut Inquiry,
    world: &Snapshot,
    now: SystemTime,
) -> Gate<Vec<Blocker>> {
    if application.course != Course::Forward {
        return Ok(Vec::new());
    }
    let mut blockers = Vec::from_iter(overflow(application.cluster, wish, world)?);
    blockers.extend(cleanup_vetoes(application, holdings, inquiry, world, now)?);
    Ok(blockers)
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

fn cleanup_vetoes(
    application: &Application,
    holdings: &[Claims],
    inquiry: &mut Inquiry,
    world: &Snapshot,
    now: SystemTime,
) -> Gate<Vec<Blocker>> {
    let Application { claimant, spec, cluster, .. } = application;
    let Some((previous, id)) =
        application.previous.and_then(|previous| Some((previous, previous.id.as_ref()?)))
    else {
        return Ok(Vec::new());
    };
    let will_be_detached = |claims: &Claims, old: &Claim| {
        old.cluster == claimant.cluster
            && claims.owner().is_some_and(|owner| owner.holder.stack == old.holder.stack)
            && heir(claims, old).is_none()
            && !is_retained(old.origin, old.on_delete)
            && !is_retained(old.origin, spec.on_delete)
    };
    let leaving: BTreeSet<String> = holdings
        .iter()
        .filter(|claims| claims.subject == Subject::Provider && !spec.providers.contains(&claims.on.name))
        .filter(|claims| claims.of_generation(id.digest).is_some_and(|old| will_be_detached(claims, old)))
        .map(|claims| claims.on.name.clone())
        .filter(|name| cluster.has(name))
        .collect();
    if leaving.is_empty() {
        return Ok(Vec::new());
    }

    let mut blockers = Vec::new();
    for name in spec.strategy.providers().filter(|name| leaving.contains(*name)) {
        blockers.push(Blocker::Invalid(format!(
            "DefaultCapacityProviderStrategy names {name}, which this update removes from CapacityProviders: \
             remove it from both, or from neither"
        )));
    }
    let default_claims = holdings.iter().find(|claims| claims.subject == Subject::Default);
    blockers.extend(foreign_default_veto(holdings, cluster, &leaving, claimant.me).map(|veto| veto.blocker));

    let found = default_claims.and_then(|claims| claims.of_generation(id.digest)?.found.as_ref());
    let new_default = match found {
        Some(found) if spec.strategy.is_empty() => {
            Strategy::load(found, &cluster.providers).unwrap_or_default()
        }
        _ => spec.strategy.clone(),
    };
    let swap = Swap {
        arriving: spec.providers.difference(&previous.old.spec.providers).cloned().collect(),
        leaving,
        old_default: cluster.default_strategy.clone(),
        new_default: as_destination(new_default, world)?,
        is_enabled: spec.move_services,
    };
    let arriving = world.providers(swap.arriving.iter().map(String::as_str))?;
    let is_claimable =
        |name: &String| is_fargate(name) || arriving.get(name.as_str()).is_some_and(|it| it.group.is_some());
    let swap =
        Swap { arriving: swap.arriving.iter().filter(|name| is_claimable(name)).cloned().collect(), ..swap };

    let me = claimant.me;
    // The cleanup is a request of its own, and starts with about as much time as this one did.
    let move_by = me.schedule.drain_by(OnDrainTimeout::Fail)
        + now.duration_since(me.schedule.started).unwrap_or_default();
    for service in world.all_services(cluster.name(), &[])?.into_values().filter(|it| it.is_replica()) {
        let Some(provider) = tied_to(service, &swap.leaving) else { continue };
        let maker = inquiry.maker_of_service(service, world, me)?;
        // The same deploy may be about to change its own services, so they never fail the Update.
        if maker == Maker::ThisDeployment {
            continue;
        }
        blockers.extend(match swap.destination(service, &maker, me) {
            Ok(_) => too_slow(service, move_by, now),
            Err(why) => {
                let (service, provider) = (service.name().to_owned(), provider.clone());
                Some(Blocker::ServiceUsesProvider { service, provider, why_not_moved: Some(why) })
            }
        });
    }
    Ok(blockers)
}
