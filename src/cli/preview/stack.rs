//! The Deletes that deleting a stack would send, in turn.

use std::collections::{BTreeMap, BTreeSet};

use super::dry_run::DryRun;
use super::report::{Forecast, Preview, Prospect};
use crate::cli::error::Error;
use crate::cli::holdings::{ASSUMED_TIMEOUT, Holding};
use crate::cli::observer::Observer;
use crate::cli::output::abridged;
use crate::cli::survey::Survey;
use crate::model::snapshot::{Need, Snapshot};
use crate::model::spec::Kind;
use crate::model::stacks::Stack;
use crate::plan::{Premise, is_retained_by_deletion};
use crate::stored::id::{Digest, Holder};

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
    let top =
        observer.ask(&mut world, |world| Ok(world.stacks.stack(stack)?.map(|it| it.id.clone()))).await?;
    let mut stacks = BTreeMap::new();
    for holding in &holdings {
        let is_inside = |world: &Snapshot| is_within(holding.stack(world)?, top.as_deref(), world);
        if top.is_some() && observer.ask(&mut world, is_inside).await? {
            stacks.insert(
                holding.claim.holder.stack,
                observer.ask(&mut world, |it| holding.stack_id(it)).await?,
            );
        }
    }
    // Claims can outlive their stack.
    if stacks.is_empty() {
        let digest = find_stack(&holdings, stack, &cluster)?;
        stacks.insert(digest, format!("unknown-{digest}"));
    }
    let own_services = observer.ask(&mut world, |world| declared_services(top.as_deref(), world)).await?;
    let mut retained = Vec::new();
    for holding in holdings.iter().filter(|it| stacks.contains_key(&it.claim.holder.stack)) {
        if observer.ask(&mut world, |world| is_retained(holding, top.as_deref(), world)).await? {
            retained.push(holding);
        }
    }
    let premise = top.map_or(Premise::Sent, Premise::StackDeleted);

    let mut run = DryRun::new(observer, world);
    let mut requests = Vec::new();
    // The reverse of the order in which they depend on each other.
    for kind in [Kind::Service, Kind::Settings, Kind::Providers] {
        let mut deleted = to_delete(&holdings, &stacks, kind);
        deleted.retain(|holding| !retained.iter().any(|kept| kept.is_same_resource(holding)));
        if kind == Kind::Providers && !deleted.is_empty() {
            run.delete_services(&own_services);
        }
        for holding in deleted {
            let forecast = Forecast::of("Delete", kind.resource_type(), &holding.subject());
            let job =
                holding.delete(&holdings, &stacks[&holding.claim.holder.stack], premise.clone(), run.now);
            requests.push(run.complete(job, ASSUMED_TIMEOUT, forecast).await?);
        }
    }

    let mut assumptions = run.assumptions();
    assumptions.extend(retained.iter().map(|holding| {
        format!("a DeletionPolicy retains the resource of {}, so it gets no Delete", holding.subject())
    }));
    if requests.iter().any(Forecast::waits_for_tasks) {
        let assumption = "ServiceTimeout, DrainTimeout and OnDrainTimeout have their defaults: to try \
                          other values, give `ecs-capacity preview` a Delete event";
        assumptions.push(assumption.to_owned());
    }
    let verdict = requests.iter().map(|forecast| forecast.verdict).max().unwrap_or(Prospect::WouldSucceed);
    Ok(Preview { verdict, requests, assumptions })
}

/// Whether deleting `top` would skip the resource that has this holding.
fn is_retained(holding: &Holding, top: Option<&str>, world: &Snapshot) -> Result<bool, Need> {
    let top = top.map(|id| world.stacks.stack(id)).transpose()?.flatten();
    let Some((top, stack)) = top.zip(holding.stack(world)?) else { return Ok(false) };
    let mut resources = world.stacks.resources(&stack.id)?.iter();
    let own = resources.find(|it| Holder::new(&stack.id, &it.logical_id) == holding.claim.holder);
    own.map_or(Ok(false), |resource| is_retained_by_deletion(top, resource, world))
}

/// Whether `stack` is `top`, or nested in it.
fn is_within<'w>(mut stack: Option<&'w Stack>, top: Option<&str>, world: &'w Snapshot) -> Result<bool, Need> {
    while let Some(inner) = stack.filter(|stack| Some(stack.id.as_str()) != top) {
        stack = inner.parent.as_deref().map(|parent| world.stacks.stack(parent)).transpose()?.flatten();
    }
    Ok(stack.is_some())
}

/// The cluster's services that `top` and the stacks nested in it declare.
fn declared_services(top: Option<&str>, world: &Snapshot) -> Result<BTreeSet<String>, Need> {
    let (mut stacks, mut declared) = (Vec::from_iter(top), BTreeSet::new());
    while let Some(stack) = stacks.pop() {
        for resource in world.stacks.resources(stack)? {
            stacks.extend(
                resource.is_nested_stack.then_some(resource.physical_id.as_str()).filter(|id| !id.is_empty()),
            );
            declared.insert(&resource.physical_id);
        }
    }
    let services = world.services.values().flatten().filter(|service| declared.contains(&service.tagged.arn));
    Ok(services.map(|service| service.name().to_owned()).collect())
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
fn to_delete<'h>(holdings: &'h [Holding], stacks: &BTreeMap<Digest, String>, kind: Kind) -> Vec<&'h Holding> {
    let recency = |it: &Holding| (it.claim.is_held(), it.claim.successor.is_none(), it.claim.time);
    let is_last = |it: &Holding| {
        holdings.iter().all(|other| !other.is_same_resource(it) || recency(other) <= recency(it))
    };
    let own = holdings
        .iter()
        .filter(|it| stacks.contains_key(&it.claim.holder.stack) && it.generation.kind == kind);
    let mut deleted: Vec<_> = own.filter(|it| it.claim.is_held() || is_last(it)).collect();
    deleted.sort_by_key(|it| (it.claim.successor.is_none(), std::cmp::Reverse(it.claim.time)));
    deleted
}
