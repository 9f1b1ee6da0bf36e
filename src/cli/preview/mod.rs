//! What a request would do: the function's own job, run against a snapshot instead of AWS.

mod change_set;
mod claims_only;
mod deployment;
mod dry_run;
mod effect;
mod model;
mod reactions;
mod rehearsal;
mod remains;
mod report;
mod requests;
mod stack;
mod teardown;
mod warnings;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub use self::change_set::of_change_set;
pub use self::dry_run::DryRun;
pub use self::report::{Forecast, Preview, Prospect};
pub use self::stack::of_stack_delete;
use super::error::Error;
use super::observer::Observer;
use crate::custom_resource::Request;
use crate::model::schedule::Schedule;
use crate::model::snapshot::{Need, Snapshot};
use crate::model::stacks::Stack;
use crate::plan::{Context, Premise};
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
    let (mut run, mut preview) = (DryRun::new(observer, world), Preview::default());
    let blank = |request_type| Forecast::of(request_type, &request.resource_type, &request.logical_id);
    let forecast = run.foresee(&request, request.command(), &premise, blank(&request.request_type)).await?;
    let is_replacement =
        forecast.replaces(request.physical_id.as_deref().and_then(PhysicalId::parse).as_ref());
    preview.add(forecast);
    // An Update only adds. What it removes goes with the Delete that CloudFormation sends next.
    if is_replacement {
        let cleanup = Forecast { is_cleanup: true, ..blank("Delete") };
        preview.add(run.foresee(&request, request.cleanup(), &premise, cleanup).await?);
    }
    let mut assumptions = run.assumptions();
    let drains =
        |it: &Forecast| it.changes.iter().any(|change| matches!(change, effect::Effect::Drain { .. }));
    assumptions.extend(match premise {
        Premise::StackDeleted(_) => Some("the Delete is sent because its whole stack is being deleted".to_owned()),
        Premise::Deployed if preview.requests.iter().any(drains) => Some(
            "the deploy's template is not known: if it deletes a drained group, its instances are terminated too"
                .to_owned(),
        ),
        Premise::Deployed | Premise::Sent | Premise::NoRequest => None,
    });
    Ok(preview.finish(assumptions))
}

/// A Delete is judged by what its stack is doing. If that can't send one, the stack's deletion is supposed.
pub fn premise_of_delete(stack_id: &str, world: &Snapshot) -> Result<Premise, Need> {
    let is_idle = |stack: &Stack| !stack.status.is_tearing_down() && !stack.status.is_cleaning_up();
    let idle = world.stacks.stack(stack_id)?.filter(|stack| is_idle(stack));
    Ok(idle.map_or(Premise::Sent, |stack| Premise::StackDeleted(stack.id.clone())))
}
