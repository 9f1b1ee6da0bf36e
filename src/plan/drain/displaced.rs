//! The services whose tasks a drain pushes off their hosts.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::model::blocker::Blocker;
use crate::model::resources::{Deployment, HostStatus, Service, Task};
use crate::model::snapshot::Snapshot;
use crate::plan::drain::occupancy::Occupancy;
use crate::plan::services::health::Watch;
use crate::plan::services::moves::Swap;
use crate::plan::services::room::{Demand, Homeless};
use crate::plan::services::vetoes::{Review, tied_to};
use crate::plan::{Context, Gate, wait};
use crate::stored::drain_record::DrainRecord;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Displaced {
    /// `None` until the drain begins.
    #[serde(rename = "Displaced")]
    watch: Option<Watch>,
    /// When the hosts were first seen empty.
    emptied_at: Option<SystemTime>,
}

/// Whether the service can have tasks on a provider's hosts without naming that provider.
fn may_run_anywhere(service: &Service) -> bool {
    service.is_replica() && service.deployments().any(Deployment::has_launch_type_ec2)
}

/// Whether an invocation that left us nothing has set the hosts to DRAINING.
fn was_begun(occupancy: &Occupancy) -> bool {
    occupancy.fleets.iter().any(|fleet| {
        DrainRecord::recorded_on(&fleet.group.tagged).is_some()
            && fleet.hosts.iter().any(|host| host.status == HostStatus::Draining)
    })
}

/// For each replica service, those of `tasks` that it runs.
pub fn demands_of<'w>(tasks: &[&Task], services: &BTreeMap<&str, &'w Service>) -> Vec<Demand<'w>> {
    let mut counts: BTreeMap<&str, u32> = BTreeMap::new();
    for name in tasks.iter().filter(|task| !task.is_stopping).filter_map(|task| task.service.as_deref()) {
        *counts.entry(name).or_default() += 1;
    }
    let demand = |(name, tasks): (&str, u32)| {
        let service = services.get(name).filter(|service| service.is_replica())?;
        Some(Demand::displaced(service, tasks.min(service.counts.desired)))
    };
    counts.into_iter().filter_map(demand).collect()
}

impl Displaced {
    pub fn forget_looks(&mut self) {
        self.emptied_at = None;
    }

    /// The services with tasks on the hosts, and of these and the `review`'s moves, those with nowhere
    /// to go. Once the drain has begun, tasks are in both places at once, and only the watch can tell.
    pub fn survey<'w>(
        &self,
        occupancy: &Occupancy<'w>,
        review: &Review<'w>,
        leaving: &BTreeSet<String>,
        swap: Option<&Swap>,
    ) -> Gate<(Vec<Demand<'w>>, Vec<Homeless<'w>>)> {
        let has_begun = self.watch.is_some() || was_begun(occupancy);
        let consider = |mut displaced: Vec<Demand<'w>>| -> Gate<_> {
            displaced.retain(|it| !review.has(it.service) && tied_to(it.service, leaving).is_none());
            let mut demands = review.demands(swap);
            demands.extend(displaced.iter().filter(|_| !has_begun).cloned());
            Ok((displaced, occupancy.remaining.find_homeless(&demands)?))
        };
        if occupancy.has_many_tasks {
            // The tasks take minutes to read. That isn't needed if all that could be on the hosts fit.
            let candidates = occupancy.services.values().filter(|it| !has_begun && may_run_anywhere(it));
            let (displaced, homeless) =
                consider(candidates.map(|it| Demand::displaced(it, it.counts.running)).collect())?;
            if homeless.is_empty() || displaced.is_empty() {
                return Ok((displaced, homeless));
            }
        }
        consider(demands_of(&occupancy.tasks()?, &occupancy.services))
    }

    /// Watches the services of `demands` too. Gives those that are short for now.
    pub fn watch(
        &mut self,
        demands: &[Demand],
        occupancy: &Occupancy,
        me: &Context,
        now: SystemTime,
    ) -> Gate<Vec<Blocker>> {
        let watch = self.watch.get_or_insert_with(|| {
            // A service may have lost its tasks already, and nothing says how many it had.
            let mut watch = Watch::default();
            let candidates =
                occupancy.services.values().filter(|it| may_run_anywhere(it) && was_begun(occupancy));
            candidates.for_each(|service| watch.add(service, service.counts.desired));
            watch
        });
        demands.iter().for_each(|Demand { service, .. }| watch.add(service, service.counts.running));
        watch.check(occupancy.remaining, me, now)
    }

    /// For when the hosts are empty. A read from before the last task stopped would still count it, so
    /// the services must look whole some time after that.
    pub fn await_recovery(&mut self, recovering: Vec<Blocker>, world: &Snapshot, now: SystemTime) -> Gate {
        let Some(watch) = self.watch.as_mut().filter(|watch| !watch.0.is_empty()) else { return Ok(()) };
        let emptied_at = *self.emptied_at.get_or_insert(now);
        wait(recovering)?;
        wait((now < emptied_at + world.freshness.wait()).then_some(Blocker::StaleReads))?;
        // Whatever happens to them from here on is not the drain's doing.
        watch.0.clear();
        self.emptied_at = None;
        Ok(())
    }

    pub fn is_any_short(&self) -> bool {
        self.watch.iter().flat_map(|watch| watch.0.values()).any(|watched| watched.dip.is_some())
    }
}
