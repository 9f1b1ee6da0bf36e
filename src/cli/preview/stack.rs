//! The Deletes that deleting a stack would send, in turn.

use std::collections::BTreeSet;

use super::dry_run::DryRun;
use super::report::{Forecast, Preview, Verdict};
use crate::cli::error::Error;
use crate::cli::holdings::{ASSUMED_TIMEOUT, Holding};
use crate::cli::observer::Observer;
use crate::cli::output::abridged;
use crate::cli::survey::Survey;
use crate::model::id::Digest;
use crate::model::snapshot::Snapshot;
use crate::model::spec::Kind;

/// `stack` is a name or an id.
pub async fn of_stack_delete(observer: &mut Observer, cluster: &str, stack: &str) -> Result<Preview, Error> {
    let mut world = Snapshot::default();
    let cluster = observer.find_cluster(cluster, &mut world).await?;
    let holdings = observer
        .ask(&mut world, |world| {
            let survey = world.cluster(&cluster)?.map(|it| Survey::of(it, &BTreeSet::new(), world));
            Ok(survey.transpose()?.iter().flat_map(Holding::all_in).collect::<Vec<_>>())
        })
        .await?;
    let stack = find_stack(&holdings, stack, &cluster)?;
    let is_own = |id: &str| Digest::of([id]) == stack;
    let services = world.services.values().flatten();
    let own_services: BTreeSet<_> = services
        .filter(|service| service.tagged.declared_by().is_some_and(is_own))
        .map(|service| service.name().to_owned())
        .collect();

    let mut run = DryRun::new(observer, world);
    let mut requests = Vec::new();
    // The reverse of the order in which they depend on each other.
    for kind in [Kind::Service, Kind::Settings, Kind::Providers] {
        let deleted = to_delete(&holdings, stack, kind);
        if kind == Kind::Providers && !deleted.is_empty() {
            run.delete_services(&own_services);
        }
        for holding in deleted {
            let forecast = Forecast::of("Delete", kind.resource_type(), &holding.subject());
            requests.push(run.complete(holding.delete(&holdings, run.now), ASSUMED_TIMEOUT, forecast).await?);
        }
    }

    let mut assumptions = run.assumptions();
    if requests.iter().any(Forecast::waits_for_tasks) {
        let assumption = "ServiceTimeout, DrainTimeout and OnDrainTimeout have their defaults: to try \
                          other values, give `ecs-capacity preview` a Delete event";
        assumptions.push(assumption.to_owned());
    }
    let verdict = requests.iter().map(|forecast| forecast.verdict).max().unwrap_or(Verdict::WouldSucceed);
    Ok(Preview { verdict, requests, assumptions })
}

fn find_stack(holdings: &[Holding], stack: &str, cluster: &str) -> Result<Digest, Error> {
    let claims = || holdings.iter().map(|holding| &holding.claim);
    let meant =
        claims().filter(|claim| claim.stack_name == stack || claim.holder.stack == Digest::of([stack]));
    let mut digests: BTreeSet<_> = meant.map(|claim| claim.holder.stack).collect();
    if digests.len() > 1 {
        return Err(Error::AmbiguousStack(stack.to_owned()));
    }
    digests.pop_first().ok_or_else(|| {
        let names = abridged(claims().map(|claim| &claim.stack_name).collect::<BTreeSet<_>>());
        let holders = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        Error::NothingHeld { stack: stack.to_owned(), cluster: cluster.to_owned(), holders }
    })
}

/// The generations that would get a Delete, a replaced one before its successor. One whose own
/// Delete was given up on gets none: it goes with its resource's last.
fn to_delete(holdings: &[Holding], stack: Digest, kind: Kind) -> Vec<&Holding> {
    let recency = |it: &Holding| (it.claim.is_held(), it.claim.successor.is_none(), it.claim.time);
    let is_last = |it: &Holding| {
        holdings.iter().all(|other| !other.is_same_resource(it) || recency(other) <= recency(it))
    };
    let own = holdings.iter().filter(|it| it.claim.holder.stack == stack && it.generation.kind == kind);
    let mut deleted: Vec<_> = own.filter(|it| it.claim.is_held() || is_last(it)).collect();
    deleted.sort_by_key(|it| (it.claim.successor.is_none(), std::cmp::Reverse(it.claim.time)));
    deleted
}
