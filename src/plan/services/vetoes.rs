//! Services that a detach or a drain would hurt. No option overrides a veto.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::model::blocker::Blocker;
use crate::model::resources::{Rollout, Scheduler, Service};
use crate::model::snapshot::Snapshot;
use crate::model::strategy::Strategy;
use crate::plan::objection::{Objection, raise};
use crate::plan::ownership::inquiry::{Inquiry, Maker};
use crate::plan::services::moves::Swap;
use crate::plan::services::rollouts::Rollouts;
use crate::plan::services::room::{Demand, Homeless};
use crate::plan::{Context, Gate};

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

/// Sorts a cluster's services by what the departure of some providers means for them.
pub struct Reviewer<'a> {
    /// The providers that go, and are still attached.
    pub leaving: &'a BTreeSet<String>,
    pub swap: Option<&'a Swap>,
    pub inquiry: &'a mut Inquiry,
    pub world: &'a Snapshot,
    pub me: &'a Context,
}

impl<'w> Review<'w> {
    /// The room that the moves which have not begun will need.
    pub fn demands(&self, swap: Option<&Swap>) -> Vec<Demand<'w>> {
        let is_leaving = |name: &str| swap.is_some_and(|swap| swap.leaving.contains(name));
        let unstarted = self.moves.iter().filter(|(service, target)| service.primary.strategy != *target);
        let demand = |(service, target): &(&'w Service, Strategy)| {
            let running = service.counts.running.min(service.counts.desired);
            Demand {
                service,
                strategy: target.clone(),
                tasks: service.primary.strategy.share(running, is_leaving),
            }
        };
        unstarted.map(demand).collect()
    }

    pub fn has(&self, service: &Service) -> bool {
        self.moves.iter().any(|(moved, _)| moved.name() == service.name())
    }
}

impl Reviewer<'_> {
    /// `stranded` names the services that have tasks on the hosts to drain, when no host stays.
    pub fn review<'w>(
        &mut self,
        services: &BTreeMap<&str, &'w Service>,
        stranded: &BTreeSet<&str>,
        rollouts: &Rollouts,
    ) -> Gate<Review<'w>> {
        let mut review = Review::default();
        for &service in services.values().filter(|service| service.scheduler != Scheduler::Daemon) {
            let (name, strategy) = (service.name().to_owned(), &service.primary.strategy);
            let is_using_any = self.leaving.iter().any(|provider| service.uses(provider));
            if service.is_being_deleted {
                let blocker = Blocker::ServiceBeingDeleted { service: name };
                let is_in_the_way = is_using_any || stranded.contains(service.name());
                review.vetoes.extend(is_in_the_way.then_some(Objection { blocker, patience: LONG_WAIT }));
                continue;
            }
            match (self.destination(service)?, tied_to(service, self.leaving)) {
                (Some(Ok(destination)), _) => review.moves.push((service, destination)),
                (destination, Some(provider)) => {
                    let why_not_moved = destination.and_then(Result::err);
                    let blocker = Blocker::ServiceUsesProvider {
                        service: name,
                        provider: provider.clone(),
                        why_not_moved,
                    };
                    review.vetoes.push(self.veto(service, blocker)?);
                }
                _ if is_using_any || rollouts.has_moved(service) || self.may_have_been_moved(service) => {
                    review.moves.push((service, strategy.clone()))
                }
                _ => {}
            }
        }
        Ok(review)
    }

    /// `None` unless a swap takes a provider from the service.
    pub fn destination(&mut self, service: &Service) -> Gate<Option<Result<Strategy, String>>> {
        let is_affected = |swap: &&Swap| tied_to(service, &swap.leaving).is_some();
        let Some(swap) = self.swap.filter(is_affected) else { return Ok(None) };
        let maker = self.inquiry.maker_of_service(service, self.world, self.me)?;
        Ok(Some(swap.destination(service, &maker, self.me)))
    }

    /// An invocation that was killed may have moved it. At a minimum health of 0 the old deployment
    /// ends at once, and then only the missing tasks show that.
    fn may_have_been_moved(&self, service: &Service) -> bool {
        let is_destination = |swap: &Swap| {
            let mut targets = swap.arriving.iter().chain(swap.new_default.providers());
            targets.any(|provider| service.primary.strategy.names(provider))
        };
        !self.leaving.is_empty()
            && self.swap.is_some_and(is_destination)
            && service.scheduler == Scheduler::Rolling
            && service.primary.rollout == Rollout::InProgress
            && service.counts.running < service.counts.desired
    }

    pub fn veto_homeless(&mut self, homeless: Homeless) -> Gate<Objection> {
        match homeless.is_expecting_hosts {
            true => Ok(Objection { blocker: homeless.blocker, patience: LONG_WAIT }),
            false => self.veto(homeless.service, homeless.blocker),
        }
    }

    /// The same deploy may be about to change or delete a service of its own.
    fn veto(&mut self, service: &Service, blocker: Blocker) -> Gate<Objection> {
        let is_ours = self.inquiry.maker_of_service(service, self.world, self.me)? == Maker::ThisDeployment;
        Ok(Objection { blocker, patience: if is_ours { LONG_WAIT } else { SHORT_WAIT } })
    }
}

/// One of `providers` that the service will go on using. ECS ends an old deployment by itself, but a
/// task set stays until its owner deletes it.
pub fn tied_to<'p>(service: &Service, providers: &'p BTreeSet<String>) -> Option<&'p String> {
    providers.iter().find(|provider| match service.scheduler {
        Scheduler::CodeDeploy | Scheduler::External => service.uses(provider),
        _ => service.primary.strategy.names(provider),
    })
}

/// How long the present vetoes have stood.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Patience(Option<SystemTime>);

impl Patience {
    /// No veto is waited on for longer than `longest`.
    pub fn enforce(
        &mut self,
        mut vetoes: Vec<Objection>,
        longest: Duration,
        me: &Context,
        now: SystemTime,
    ) -> Gate {
        if vetoes.is_empty() {
            self.0 = None;
            return Ok(());
        }
        vetoes.iter_mut().for_each(|veto| veto.patience = veto.patience.min(longest));
        raise(vetoes, *self.0.get_or_insert(now), me, now)
    }
}
