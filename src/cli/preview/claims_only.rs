//! The Deletes of a stack that CloudFormation no longer knows, from the claims that it left on one cluster.

use std::collections::BTreeSet;

use super::dry_run::DryRun;
use super::report::{Forecast, Preview};
use crate::cli::error::Error;
use crate::cli::holdings::{ASSUMED_TIMEOUT, Holding};
use crate::cli::observer::Observer;
use crate::cli::output::abridged;
use crate::cli::survey::Survey;
use crate::model::snapshot::Snapshot;
use crate::model::spec::Kind;
use crate::plan::Premise;
use crate::stored::id::Digest;

pub async fn preview(
    observer: &mut Observer,
    cluster: &str,
    stack: &str,
    mut world: Snapshot,
) -> Result<Preview, Error> {
    let read = |world: &Snapshot| {
        let survey = world.cluster(cluster)?.map(|it| Survey::of(it, &BTreeSet::new(), world));
        Ok(survey.transpose()?.iter().flat_map(Holding::all_in).collect::<Vec<_>>())
    };
    let holdings = observer.ask(&mut world, read).await?;
    let digest = find_stack(&holdings, stack, cluster)?;
    let (mut run, mut preview) = (DryRun::new(observer, world), Preview::default());
    // The reverse of the order in which they depend on each other.
    for kind in [Kind::Service, Kind::Settings, Kind::Providers] {
        for holding in to_delete(&holdings, digest, kind) {
            let forecast = Forecast::of("Delete", kind.resource_type(), &holding.subject());
            let job = holding.delete(&holdings, &format!("unknown-{digest}"), Premise::Sent, run.now);
            preview.add(run.complete(job, ASSUMED_TIMEOUT, forecast).await?);
        }
    }
    preview.assumptions = run.assumptions();
    if preview.requests.iter().any(Forecast::waits_for_tasks) {
        preview
            .assumptions
            .push("ServiceTimeout, DrainTimeout and OnDrainTimeout have their defaults".to_owned());
    }
    Ok(preview)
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
