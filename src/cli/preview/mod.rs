//! What a request would do: the function's own job, run against a snapshot instead of AWS.

mod change;
mod dry_run;
mod effects;
mod reactions;
mod report;
mod stack;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub use self::dry_run::DryRun;
use self::report::Forecast;
pub use self::report::{Preview, Verdict};
pub use self::stack::of_stack_delete;
use super::error::Error;
use super::observer::Observer;
use crate::cfn::Request;
use crate::handler;
use crate::model::id::{Digest, Holder, PhysicalId};
use crate::model::schedule::Schedule;
use crate::model::snapshot::Snapshot;
use crate::plan::{Change, Context, job_for};

/// A preview is of the next request, whatever this machine's clock or an old event says.
const AFTER_EVERY_CLAIM: Duration = Duration::from_secs(9_000_000_000);

pub fn context(holder: Holder, stack_id: &str, request: Digest, schedule: Schedule) -> Context {
    Context {
        holder,
        stack_id: stack_id.to_owned(),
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
    let mut run = DryRun::new(observer, Snapshot::default());
    let change = handler::change(&request);
    let forecast = foresee(&mut run, &request, &change).await?;
    let verdict = forecast.verdict;

    let old_id = change.physical_id.and_then(PhysicalId::parse);
    let is_replacement = old_id
        .as_ref()
        .and_then(PhysicalId::generation)
        .zip(forecast.generation.as_ref())
        .is_some_and(|(old, new)| old != new);
    let mut requests = vec![forecast];
    // An Update only adds. What it removes goes with the Delete that CloudFormation sends next.
    if is_replacement {
        let cleanup = Change { request_type: "Delete", properties: change.old_properties, ..change };
        requests.push(Forecast { is_cleanup: true, ..foresee(&mut run, &request, &cleanup).await? });
    }
    Ok(Preview { verdict, requests, assumptions: run.assumptions() })
}

async fn foresee(run: &mut DryRun<'_>, request: &Request, change: &Change<'_>) -> Result<Forecast, Error> {
    let holder = Holder::new(&request.stack_id, &request.logical_id);
    let schedule = schedule(run.now, request.service_timeout);
    let job = job_for(change, context(holder, &request.stack_id, request.digest(), schedule));
    let forecast = Forecast::of(change.request_type, change.resource_type, &request.logical_id);
    run.complete(job, request.service_timeout, forecast).await
}
