//! What becomes of each thing that a departing generation held.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use super::departure::{Departing, heir, new_owner, value_after};
use super::grant::pin_key;
use super::moves::Swap;
use super::objection::Objection;
use super::ownership::left_alone;
use super::vetoes::{LONG_WAIT, SHORT_WAIT};
use super::{Context, Gate};
use crate::model::blocker::Blocker;
use crate::model::claim::{Claim, Claims, Origin, State, Subject};
use crate::model::resources::{Cluster, Group};
use crate::model::snapshot::Snapshot;
use crate::model::spec::OnDelete;
use crate::model::strategy::Strategy;

#[derive(Debug, Default)]
pub struct Fates {
    /// The Auto Scaling providers that go, each with its group if that is to be drained.
    pub providers: BTreeMap<String, Option<String>>,
    /// The Fargate providers that go, unless they are in use.
    pub fargate: BTreeSet<String>,
    /// The default strategy to set, before the providers that go are taken out of it.
    pub default_strategy: Option<Strategy>,
    /// Another claim of this stack asks for that default, so it needn't wait for the drain.
    pub default_has_heir: bool,
    pub swap: Option<Swap>,
    /// From another stack's default strategy.
    pub veto: Option<Objection>,
    pub notes: Vec<String>,
}

impl Fates {
    /// The Auto Scaling providers that go, and have not gone yet.
    pub fn still_attached(&self, cluster: &Cluster) -> BTreeSet<String> {
        self.providers.keys().filter(|provider| cluster.has(provider)).cloned().collect()
    }
}

pub fn is_retained(origin: Origin, on_delete: Option<OnDelete>) -> bool {
    on_delete.map_or(origin == Origin::Adopted, |choice| choice == OnDelete::Retain)
}

/// The gentler of the old and the new `OnDelete`, where an omitted one means `usual`.
fn gentler(claim: &Claim, usual: OnDelete) -> OnDelete {
    let old = claim.on_delete.unwrap_or(usual);
    claim.successor.map_or(old, |new| old.min(new.on_delete.unwrap_or(usual)))
}

fn provider_fate(claims: &Claims, claim: &Claim, group: Option<&Group>, me: &Context) -> OnDelete {
    let is_another_stacks =
        claims.owner().is_some() || group.is_some_and(|group| me.other_maker(&group.tagged).is_some());
    let usual = match claim.origin {
        Origin::Adopted => OnDelete::Retain,
        Origin::Attached if is_another_stacks => OnDelete::Detach,
        Origin::Attached => OnDelete::Drain,
    };
    match (claim.state, claim.origin) {
        // A rollback restores what was there, and a group from outside the stack had its instances.
        (State::Undoing, Origin::Adopted) => OnDelete::Retain,
        (State::Undoing, Origin::Attached) if group.is_some_and(|group| me.made(&group.tagged)) => {
            claim.on_delete.unwrap_or(usual).max(OnDelete::Detach)
        }
        (State::Undoing, Origin::Attached) => OnDelete::Detach,
        _ => gentler(claim, usual),
    }
}

/// Whether `OnDelete: Retain` asks to leave a Fargate provider or the default strategy as it is.
fn is_left_as_it_is(claim: &Claim) -> bool {
    claim.state != State::Undoing && gentler(claim, OnDelete::Detach) == OnDelete::Retain
}

pub fn decide(
    departing: &Departing,
    holdings: &[Claims],
    move_services: bool,
    cluster: &Cluster,
    world: &Snapshot,
    me: &Context,
    now: SystemTime,
) -> Gate<Fates> {
    let mut fates = Fates::default();
    let mut last_held = Vec::new();
    for (claims, claim) in holdings.iter().filter_map(|claims| Some((claims, departing.claim(claims)?))) {
        if let (Subject::Fargate | Subject::FargateSpot, Some(name)) = (claims.subject, claims.provider()) {
            let has_holders = claims.owner().is_some()
                || claims.unreadable.is_some()
                || claims.on.tags.contains_key(&pin_key(claims.subject));
            if claim.origin == Origin::Attached
                && !has_holders
                && !is_left_as_it_is(claim)
                && cluster.has(name)
            {
                fates.fargate.insert(name.to_owned());
            }
        } else if let Some(owner) = new_owner(claims, claim, me, now)? {
            fates.notes.push(left_alone(claims, &owner));
        } else if claims.subject == Subject::Default {
            fates.default_has_heir = heir(claims, claim).is_some();
            let saved =
                value_after(claims, claim).filter(|_| fates.default_has_heir || !is_left_as_it_is(claim));
            fates.default_strategy = saved.and_then(|saved| Strategy::load(saved, &cluster.providers));
        } else if heir(claims, claim).is_none() {
            last_held.push((claims, claim));
        }
    }

    let groups = world.groups_of(&last_held.iter().map(|(claims, _)| claims.on.name.clone()).collect())?;
    for (claims, claim) in last_held {
        let name = &claims.on.name;
        let group = groups.iter().find(|(provider, _)| provider == name).map(|(_, group)| *group);
        match provider_fate(claims, claim, group, me) {
            OnDelete::Retain => continue,
            OnDelete::Detach => fates.providers.insert(name.clone(), None),
            OnDelete::Drain => {
                fates.providers.insert(name.clone(), group.map(|group| group.name().to_owned()))
            }
        };
    }
    fates.swap = swap(departing, holdings, &fates, cluster, move_services, me);
    fates.veto = foreign_default_veto(holdings, cluster, &fates.still_attached(cluster), me);
    Ok(fates)
}

/// Detaching a provider takes it out of the default strategy, which may be another stack's.
pub fn foreign_default_veto(
    holdings: &[Claims],
    cluster: &Cluster,
    leaving: &BTreeSet<String>,
    me: &Context,
) -> Option<Objection> {
    let claims = holdings.iter().find(|claims| claims.subject == Subject::Default)?;
    let owner = claims.all.iter().max_by_key(|claim| (claim.rank, claim.is_held()))?;
    let provider = cluster.default_strategy.providers().find(|name| leaving.contains(*name))?;
    (owner.holder.stack != me.holder.stack).then(|| Objection {
        blocker: Blocker::DefaultUsesProvider { stack: owner.stack_name.clone(), provider: provider.clone() },
        patience: if owner.is_held() { SHORT_WAIT } else { LONG_WAIT },
    })
}

/// How services follow the resource to its other generation. `None` if the resource itself is going.
fn swap(
    departing: &Departing,
    holdings: &[Claims],
    fates: &Fates,
    cluster: &Cluster,
    move_services: bool,
    me: &Context,
) -> Option<Swap> {
    let is_named = |claim: &Claim| departing.named.contains(&claim.generation);
    let is_staying = |claim: &Claim| claim.holder == me.holder && claim.is_held();
    let all = || holdings.iter().flat_map(|claims| &claims.all);
    let is_enabled = match all().filter(|claim| is_named(claim)).find_map(|claim| claim.successor) {
        Some(successor) => successor.move_services,
        None if all().any(is_staying) => move_services,
        None => return None,
    };
    let arriving = holdings
        .iter()
        .filter(|claims| claims.all.iter().any(is_staying) && !claims.all.iter().any(is_named));
    let defaults = &holdings.iter().find(|claims| claims.subject == Subject::Default)?.all;
    let old_default = match defaults.iter().find(|claim| is_named(claim)) {
        Some(old) => old.wants.as_ref(),
        None => defaults.iter().find(|claim| is_staying(claim)).and_then(|new| new.found.as_ref()),
    };
    Some(Swap {
        leaving: fates.providers.keys().chain(&fates.fargate).cloned().collect(),
        arriving: arriving
            .filter_map(Claims::provider)
            .filter(|name| cluster.has(name))
            .map(str::to_owned)
            .collect(),
        old_default: old_default
            .and_then(|saved| Strategy::load(saved, &cluster.providers))
            .unwrap_or_default(),
        new_default: fates.default_strategy.clone().unwrap_or_else(|| cluster.default_strategy.clone()),
        is_enabled,
    })
}
