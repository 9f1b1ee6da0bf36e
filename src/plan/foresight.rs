//! What would go wrong later, found before an Update's first write.
//!
//! A failure in cleanup doesn't stop a stack, so the Update itself must refuse.

use std::collections::BTreeSet;

use super::Gate;
use super::association::Wish;
use super::departure::heir;
use super::fate::{foreign_default_veto, is_retained};
use super::grant::{Application, Course};
use super::moves::Swap;
use crate::model::blocker::Blocker;
use crate::model::claim::{Claim, Claims, Subject};
use crate::model::resources::{Cluster, ProviderStatus, Scheduler};
use crate::model::snapshot::Snapshot;
use crate::model::strategy::{MAX_PROVIDERS, Strategy, is_fargate};

pub fn foresee(
    application: &Application,
    wish: &Wish,
    holdings: &[Claims],
    world: &Snapshot,
) -> Gate<Vec<Blocker>> {
    if application.course != Course::Forward {
        return Ok(Vec::new());
    }
    let mut blockers = Vec::from_iter(overflow(application.cluster, wish, world)?);
    blockers.extend(cleanup_vetoes(application, holdings, world)?);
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

fn cleanup_vetoes(application: &Application, holdings: &[Claims], world: &Snapshot) -> Gate<Vec<Blocker>> {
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
        new_default,
        is_enabled: spec.move_services,
    };
    let arriving = world.providers(swap.arriving.iter().map(String::as_str))?;
    let is_claimable =
        |name: &String| is_fargate(name) || arriving.get(name.as_str()).is_some_and(|it| it.group.is_some());
    let swap =
        Swap { arriving: swap.arriving.iter().filter(|name| is_claimable(name)).cloned().collect(), ..swap };

    // This stack's own services never fail the Update: the same deploy may be about to change them.
    for service in world.all_services(cluster.name(), &[])?.into_values() {
        let is_outside = !claimant.me.made(&service.tagged) && !service.is_being_deleted;
        if let Some(provider) = swap.leaving.iter().find(|name| service.primary.strategy.names(name))
            && is_outside
            && service.scheduler != Scheduler::Daemon
            && let Err(why) = swap.destination(service, claimant.me)
        {
            let (service, provider) = (service.name().to_owned(), provider.clone());
            blockers.push(Blocker::ServiceUsesProvider { service, provider, why_not_moved: Some(why) });
        }
    }
    Ok(blockers)
}
