//! What a request would do: the function's own job, run against a snapshot instead of AWS.

mod change;
mod dry_run;
mod effects;
mod reactions;
mod rehearsal;
mod report;
mod stack;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub use self::dry_run::DryRun;
pub use self::report::{Forecast, Preview, Prospect};
pub use self::stack::of_stack_delete;
use super::error::Error;
use super::observer::Observer;
use crate::custom_resource::Request;
use crate::model::command::Command;
use crate::model::schedule::Schedule;
use crate::model::snapshot::{Need, Snapshot};
use crate::model::stacks::Stack;
use crate::plan::{Context, Premise, job_for};
use crate::stored::id::{Digest, Holder, PhysicalId};

/// A preview is of the next request, whatever this machine's clock or an old event says.
const AFTER_EVERY_CLAIM: Duration = Duration::from_secs(9_000_000_000);

pub fn context(
    holder: Holder,
    stack_id: &str,
    premise: Premise,
    request: Digest,
    schedule: Schedule,
) -> Context {
    Context {
        holder,
        stack_id: stack_id.to_owned(),
        logical_id: String::new(),
        premise,
        request,
        time: UNIX_EPOCH + AFTER_EVERY_CLAIM,
        invocation: request,
        schedule,
        memory: Default::default(),
    }
}

/// One invocation that outlasts the request stands in for the function's chain of them.
pub fn schedule(now: SystemTime, timeout: Duration) -> Schedule {
    Schedule::new(now, now + timeout, now, now + timeout * 2, 0)
}

pub async fn of_request(observer: &mut Observer, request: Request) -> Result<Preview, Error> {
    observer.require_region_of(&request.stack_id)?;
    let mut world = Snapshot::default();
    let premise = match request.request_type.trim().eq_ignore_ascii_case("Delete") {
        true => observer.ask(&mut world, |world| premise_of_delete(&request.stack_id, world)).await?,
        false => Premise::Deployed,
    };
    let mut run = DryRun::new(observer, world);
    let forecast = foresee(&mut run, &request, &request.request_type, request.command(), &premise).await?;
    let verdict = forecast.verdict;

    let old_id = request.physical_id.as_deref().and_then(PhysicalId::parse);
    let is_replacement = old_id
        .as_ref()
        .and_then(PhysicalId::generation)
        .zip(forecast.generation.as_ref())
        .is_some_and(|(old, new)| old != new);
    let mut requests = vec![forecast];
    // An Update only adds. What it removes goes with the Delete that CloudFormation sends next.
    if is_replacement {
        let cleanup = foresee(&mut run, &request, "Delete", request.cleanup(), &premise).await?;
        requests.push(Forecast { is_cleanup: true, ..cleanup });
    }
    let mut assumptions = run.assumptions();
    let drains =
        |it: &Forecast| it.changes.iter().any(|change| matches!(change, change::Change::Drain { .. }));
    assumptions.extend(match premise {
        Premise::StackDeleted(_) => Some("the Delete is sent because its whole stack is being deleted".to_owned()),
        Premise::Deployed if requests.iter().any(drains) => Some(
            "the deploy's template is not known: if it deletes a drained group, its instances are terminated too"
                .to_owned(),
        ),
        Premise::Deployed | Premise::Sent | Premise::NoRequest => None,
    });
    Ok(Preview { verdict, requests, assumptions })
}

/// A Delete is judged by what its stack is doing. If that can't send one, the stack's deletion is supposed.
pub fn premise_of_delete(stack_id: &str, world: &Snapshot) -> Result<Premise, Need> {
    let is_idle = |stack: &Stack| !stack.status.is_tearing_down() && !stack.status.is_cleaning_up();
    let idle = world.stacks.stack(stack_id)?.filter(|stack| is_idle(stack));
    Ok(idle.map_or(Premise::Sent, |stack| Premise::StackDeleted(stack.id.clone())))
}

async fn foresee(
    run: &mut DryRun<'_>,
    request: &Request,
    request_type: &str,
    command: Command,
    premise: &Premise,
) -> Result<Forecast, Error> {
    let holder = Holder::new(&request.stack_id, &request.logical_id);
    let schedule = schedule(run.now, request.service_timeout);
    let job =
        job_for(command, context(holder, &request.stack_id, premise.clone(), request.digest(), schedule));
    let forecast = Forecast::of(request_type, &request.resource_type, &request.logical_id);
    run.complete(job, request.service_timeout, forecast).await
}
