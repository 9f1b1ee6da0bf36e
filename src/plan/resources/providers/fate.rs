//! What becomes of each thing that a departing generation held.

use std::collections::BTreeSet;
use std::time::SystemTime;

use crate::model::blocker::Blocker;
use crate::model::resources::{Cluster, Group};
use crate::model::snapshot::Snapshot;
use crate::model::spec::OnDelete;
use crate::model::strategy::Strategy;
use crate::plan::drain::order::{Disposal, Fate, Order};
use crate::plan::objection::Objection;
use crate::plan::ownership::acquire::left_alone;
use crate::plan::ownership::inquiry::{Cause, Inquiry, Maker};
use crate::plan::ownership::release::{Departing, heir, new_owner, value_after};
use crate::plan::resources::providers::grant::pin_key;
use crate::plan::services::moves::{Swap, as_destination};
use crate::plan::services::vetoes::{LONG_WAIT, SHORT_WAIT};
use crate::plan::{Context, Gate};
use crate::stored::claim::{Claim, Claims, Origin, State, Subject};
use crate::stored::verdict::{Keeper, Verdict};

#[derive(Debug, Default)]
pub struct Fates {
    pub order: Order,
    /// The Auto Scaling providers that stay attached, and will have no owner.
    pub retained: BTreeSet<String>,
    /// The default strategy to set, before the providers that go are taken out of it.
    pub default_strategy: Option<Strategy>,
    /// Another claim of this stack asks for that default, so it needn't wait for the drain.
    pub default_has_heir: bool,
    pub notes: Vec<String>,
}

/// All that a Delete knows of why it came.
pub struct Circumstances<'a> {
    pub inquiry: &'a mut Inquiry,
    pub cause: &'a Cause,
    pub cluster: &'a Cluster,
    /// The ARN of the Batch compute environment that the cluster belongs to.
    pub environment: Option<&'a str>,
    pub world: &'a Snapshot,
    pub me: &'a Context,
    pub now: SystemTime,
}

pub fn is_retained(origin: Origin, on_delete: Option<OnDelete>) -> bool {
    on_delete.map_or(origin == Origin::Adopted, |choice| choice == OnDelete::Retain)
}

/// The gentler of the old and the new `OnDelete`, where an omitted one means `usual`.
fn gentler(claim: &Claim, usual: OnDelete) -> OnDelete {
    let old = claim.on_delete.unwrap_or(usual);
    claim.successor.map_or(old, |new| old.min(new.on_delete.unwrap_or(usual)))
}

fn choice(claims: &Claims, claim: &Claim) -> OnDelete {
    let usual = match claim.origin {
        Origin::Adopted => OnDelete::Retain,
        Origin::Attached if claims.held().any(|other| other.holder.stack != claim.holder.stack) => {
            OnDelete::Detach
        }
        Origin::Attached => OnDelete::Auto,
    };
    match (claim.state, claim.origin) {
        // A rollback restores what was there, so it neither keeps the provider nor empties a group that stays.
        (State::Undoing, Origin::Adopted) => OnDelete::Retain,
        (State::Undoing, Origin::Attached) => {
            claim.on_delete.unwrap_or(usual).clamp(OnDelete::Detach, OnDelete::Auto)
        }
        _ => gentler(claim, usual),
    }
}

impl Circumstances<'_> {
    /// Asks CloudFormation all that the fates of these claims will depend on. It is done before the
    /// first write, so that a role which may not ask changes nothing.
    pub fn prepare(&mut self, leaving: &[(&Claims, &Claim)]) -> Gate {
        let names = leaving.iter().map(|(claims, _)| claims.on.name.clone()).collect();
        for (provider, group) in self.world.groups_of(&names)? {
            for (claims, claim) in leaving.iter().filter(|(claims, _)| claims.on.name == provider) {
                if self.fate(claims, claim, Some(group))?.is_some_and(|fate| fate.terminates()) {
                    self.inquiry.require_still_awaited(self.world, self.me, self.now)?;
                }
            }
        }
        Ok(())
    }

    /// `None` if the provider stays attached.
    fn fate(&mut self, claims: &Claims, claim: &Claim, group: Option<&Group>) -> Gate<Option<Fate>> {
        let Self { cause, world, me, now, .. } = *self;
        let group = match (choice(claims, claim), group) {
            (OnDelete::Retain, _) => return Ok(None),
            (_, None) => return Ok(Some(Fate { group: None, disposal: Disposal::Untouched, verdict: None })),
            (_, Some(group)) => group,
        };
        let verdict = self.inquiry.verdict_on_group(group, claim, cause, world, me, now)?;
        let disposal = match choice(claims, claim) {
            OnDelete::Retain | OnDelete::Detach => Disposal::Untouched,
            OnDelete::Auto => self.by_default(verdict, claim)?,
            OnDelete::Drain => Disposal::Terminated {
                unregistered_too: self.inquiry.maker_of_group(group, world, me)? == Maker::ThisDeployment,
            },
        };
        Ok(Some(Fate { group: Some(group.name().to_owned()), disposal, verdict: Some(verdict) }))
    }

    /// The table of `docs/delete.md`, a row to an arm.
    fn by_default(&mut self, group: Verdict, claim: &Claim) -> Gate<Disposal> {
        let Self { cause, cluster, environment, world, me, now, .. } = *self;
        let mut cluster_stays = || {
            self.inquiry.verdict_on_cluster(cluster, environment, cause, world, me, now).map(Verdict::stays)
        };
        let is_given_up =
            claim.state != State::Undoing && (cause.is_stack_going || claim.successor.is_some());
        Ok(match group {
            Verdict::Going => Disposal::Terminated { unregistered_too: true },
            Verdict::MayBeGoing(_) => Disposal::Drained { deregister: !cluster_stays()?, unprotect: true },
            Verdict::Stays(_) if !cluster_stays()? => {
                Disposal::Drained { deregister: true, unprotect: false }
            }
            Verdict::Stays(Keeper::NoStack) if is_given_up => {
                Disposal::Drained { deregister: false, unprotect: false }
            }
            Verdict::Stays(Keeper::Abandoned) => Disposal::Drained { deregister: true, unprotect: false },
            Verdict::Stays(_) => Disposal::Untouched,
        })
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
    circumstances: &mut Circumstances,
) -> Gate<Fates> {
    let Circumstances { cluster, world, me, now, .. } = *circumstances;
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
                fates.order.fargate.insert(name.to_owned());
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
        match circumstances.fate(claims, claim, group)? {
            Some(fate) => drop(fates.order.providers.insert(name.clone(), fate)),
            None => fates.retained.extend(claims.owner().is_none().then(|| name.clone())),
        }
    }
    let swap = swap(departing, holdings, &fates, cluster, move_services, me);
    // When the stack goes, so does every generation that services could follow.
    if let Some(swap) = swap.filter(|_| !circumstances.cause.is_stack_going) {
        fates.order.swap = Some(Swap { new_default: as_destination(swap.new_default, world)?, ..swap });
    }
    fates.order.veto = foreign_default_veto(holdings, cluster, &fates.order.still_attached(cluster), me);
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
        leaving: fates.order.providers.keys().chain(&fates.order.fargate).cloned().collect(),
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
