//! Services that a detach or a drain would hurt. No option overrides a veto.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use super::moves::Swap;
use super::objection::{Objection, raise};
use super::rollout::Rollouts;
use super::{Context, Gate};
use crate::model::blocker::Blocker;
use crate::model::resources::{Scheduler, Service};
use crate::model::strategy::Strategy;

/// For what is expected to go away.
pub const LONG_WAIT: Duration = Duration::from_secs(600);
/// For what only might.
pub const SHORT_WAIT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Review<'w> {
    pub vetoes: Vec<Objection>,
    /// Services to move or to wait for, each with where it goes.
    pub moves: Vec<(&'w Service, Strategy)>,
}

/// `stranded` names the services that have tasks on the hosts to drain, when no host stays.
pub fn review<'w>(
    services: &BTreeMap<&str, &'w Service>,
    leaving: &BTreeSet<String>,
    stranded: &BTreeSet<&str>,
    swap: Option<&Swap>,
    rollouts: &Rollouts,
    me: &Context,
) -> Review<'w> {
    let mut review = Review::default();
    for &service in services.values().filter(|service| service.scheduler != Scheduler::Daemon) {
        let (name, strategy) = (service.name().to_owned(), &service.primary.strategy);
        let used = strategy.providers().find(|provider| leaving.contains(*provider)).cloned();
        let is_moving_off =
            service.outgoing.iter().flat_map(Strategy::providers).any(|provider| leaving.contains(provider));
        let is_stranded = stranded.contains(service.name());
        let patience =
            if service.is_being_deleted || me.made(&service.tagged) { LONG_WAIT } else { SHORT_WAIT };
        let mut veto = |blocker| review.vetoes.push(Objection { blocker, patience });
        if service.is_being_deleted {
            if used.is_some() || is_moving_off || is_stranded {
                veto(Blocker::ServiceBeingDeleted { service: name });
            }
            continue;
        }
        let destination =
            swap.filter(|swap| swap.takes_from(strategy)).map(|swap| swap.destination(service, me));
        match (destination, used) {
            (Some(Ok(destination)), _) => review.moves.push((service, destination)),
            (destination, Some(provider)) => {
                let why_not_moved = destination.and_then(Result::err);
                veto(Blocker::ServiceUsesProvider { service: name, provider, why_not_moved });
            }
            _ if is_moving_off || rollouts.has_moved(service) => {
                review.moves.push((service, strategy.clone()))
            }
            _ if is_stranded => veto(Blocker::ServiceStranded { service: name }),
            _ => {}
        }
    }
    review
}

/// How long the present vetoes have stood.
pub struct Patience {
    since: Option<SystemTime>,
    longest: Duration,
}

impl Patience {
    /// A veto that an invocation meets at once may have stood through the invocations before it.
    pub fn new(me: &Context, longest: Duration) -> Self {
        Self { since: Some(me.schedule.started), longest }
    }

    pub fn enforce(&mut self, mut vetoes: Vec<Objection>, me: &Context, now: SystemTime) -> Gate {
        if vetoes.is_empty() {
            self.since = None;
            return Ok(());
        }
        vetoes.iter_mut().for_each(|veto| veto.patience = veto.patience.min(self.longest));
        raise(vetoes, *self.since.get_or_insert(now), me, now)
    }
}
