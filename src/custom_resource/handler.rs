//! One invocation: it answers CloudFormation, or hands the work to the next.

use std::panic::AssertUnwindSafe;
use std::time::SystemTime;

use aws_config::SdkConfig;
use aws_smithy_runtime_api::client::http::SharedHttpConnector;
use futures_util::FutureExt;
use serde_json::{Value, json};
use tracing::Instrument;

use crate::aws::Aws;
use crate::clock::Clock;
use crate::custom_resource::answer::UploadError;
use crate::custom_resource::metrics::{self, Metric};
use crate::custom_resource::request::{EnvelopeError, unwrap_sns};
use crate::custom_resource::work::{Conclusion, Work};
use crate::custom_resource::{Answer, Request, properties, scheduled};
use crate::engine::{Checkpoint, Engine, Live, Rebuilt, Stage, panicked};
use crate::model::blocker::Blocker;
use crate::model::schedule::{LONGEST_CALL, Schedule};
use crate::plan::{Context, Premise, job_for};
use crate::stored::id::{Digest, Holder};
use crate::stored::tags::{as_stored, write_time};

/// The function's own stack sends this, to learn whether the function can start and answer as deployed.
const SELF_TEST: &str = "Custom::CapacityProvidersSelfTest";
/// How many reasons, notes or findings one log line holds.
const LOGGED_REMARKS: usize = 20;

/// What Lambda says about one invocation.
#[derive(Debug, Clone)]
pub struct Invocation {
    pub function_arn: String,
    pub request_id: String,
    pub now: SystemTime,
    pub deadline: SystemTime,
}

/// CloudFormation got no answer. Lambda tries the invocation again.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Envelope(#[from] EnvelopeError),
    #[error(transparent)]
    Upload(#[from] UploadError),
}

pub struct Handler {
    config: SdkConfig,
    http: SharedHttpConnector,
    write_metrics: Box<dyn Fn(Value) + Send + Sync>,
    is_rebuilt: bool,
}

impl Handler {
    /// Every AWS call and the answer go through `http`.
    pub fn new(config: SdkConfig, http: SharedHttpConnector) -> Self {
        Self { config, http, write_metrics: Box::new(drop), is_rebuilt: false }
    }

    /// For tests: makes the job and the loop again from their stored state, after every pass.
    pub fn rebuilt_after_every_pass(self) -> Self {
        Self { is_rebuilt: true, ..self }
    }

    /// Gives `write` a line in CloudWatch's embedded metric format for each outcome.
    pub fn with_metrics(self, write: impl Fn(Value) + Send + Sync + 'static) -> Self {
        Self { write_metrics: Box::new(write), ..self }
    }

    pub async fn handle(&self, event: Value, invocation: Invocation) -> Result<(), Error> {
        let clock = Clock::reading(invocation.now);
        let event = unwrap_sns(event);
        if event.get(scheduled::EVENT_KEY).is_some() {
            let span = tracing::error_span!("check", invocation_id = invocation.request_id);
            self.check(&event, &invocation, clock).instrument(span).await;
            return Ok(());
        }
        let request = Request::read(&event)?;
        if request.resource_type == SELF_TEST {
            let time_left = clock.until(invocation.deadline.min(request.deadline(invocation.now)));
            return Ok(Answer::to_self_test().upload(&request, &self.http, time_left).await?);
        }
        // At this level the ids are on every line, whatever level is asked for.
        let span = tracing::error_span!(
            "request",
            stack_id = request.stack_id,
            logical_id = request.logical_id,
            request_id = request.request_id,
            request_type = request.request_type,
            invocation_id = invocation.request_id,
        );
        self.answer(&event, &request, &invocation, clock).instrument(span).await
    }

    /// A failure is reported as a metric. The next scheduled check is its retry.
    async fn check(&self, event: &Value, invocation: &Invocation, clock: Clock) {
        let aws = Aws::new(&self.config, self.http.clone(), clock, LONGEST_CALL);
        let (values, remarks) = match scheduled::run(&aws, event, clock, invocation.deadline).await {
            Ok(findings) => {
                let told = findings.iter().take(LOGGED_REMARKS).map(|finding| match &finding.cluster {
                    Some(cluster) => format!("cluster {cluster}: {finding}"),
                    None => finding.to_string(),
                });
                (
                    vec![(Metric::Drift, findings.len()), (Metric::CheckFailed, 0)],
                    Vec::from_iter(told).join("\n"),
                )
            }
            // With no Drift, so that an alarm on it isn't cleared.
            Err(problem) => (vec![(Metric::CheckFailed, 1)], problem),
        };
        let details = json!({ "remarks": remarks });
        (self.write_metrics)(metrics::line(&invocation.function_arn, clock.now(), &values, details));
    }

    async fn answer(
        &self,
        event: &Value,
        request: &Request,
        invocation: &Invocation,
        clock: Clock,
    ) -> Result<(), Error> {
        let publish = |values: &[(Metric, usize)], remarks: &str| {
            let details = json!({
                "stack_id": request.stack_id,
                "logical_id": request.logical_id,
                "request_id": request.request_id,
                "request_type": request.request_type,
                "remarks": remarks,
            });
            (self.write_metrics)(metrics::line(&invocation.function_arn, clock.now(), values, details));
        };
        let carried = Checkpoint::read(event, invocation.now);
        let mut state = carried
            .clone()
            .ok()
            .flatten()
            .unwrap_or_else(|| Checkpoint::new(invocation.now, request.deadline(invocation.now)));
        if state.stage != Stage::Working && invocation.now >= state.deadline {
            state.stage = Stage::Answered;
        }
        let (is_answered, started) = (state.stage == Stage::Answered, state.started);
        if is_answered {
            // Nobody is waiting any more, so only the limit on hops ends this undo.
            state.deadline = invocation.deadline;
        }
        let schedule =
            Schedule::new(state.started, state.deadline, invocation.now, invocation.deadline, state.hops);
        let foreign_stack = properties::foreign_stack(&request.stack_id, &invocation.function_arn);
        let conclusion = match carried {
            _ if foreign_stack.is_some() => Conclusion::Refused(Vec::from_iter(foreign_stack)),
            Err(problem) => Conclusion::Failed(vec![problem]),
            Ok(_) if invocation.now >= state.deadline => Conclusion::Failed(vec![
                "the request arrived after its ServiceTimeout, so nothing was changed".to_owned(),
            ]),
            Ok(_) => {
                tracing::info!(resource_type = request.resource_type, hop = state.hops, "starting");
                let work = async {
                    let me = context(request, &invocation.request_id, &state, schedule);
                    let mut job = job_for(request.command(), me.clone());
                    if self.is_rebuilt {
                        let request = request.clone();
                        let make = move |memory| job_for(request.command(), Context { memory, ..me.clone() });
                        job = Box::new(Rebuilt::new(job, make));
                    }
                    let aws = Aws::new(&self.config, self.http.clone(), clock, schedule.call_timeout());
                    let mut engine = Engine::new(Live { aws, clock }, schedule);
                    (engine.known, engine.is_rebuilt) = (state.knowledge.clone(), self.is_rebuilt);
                    let function_arn = &invocation.function_arn;
                    let mut work = Work { event, function_arn, state, schedule, clock, engine };
                    let conclusion = work.run(job).await;
                    // Apart from the answer's line, because an undo can end before that invocation or after it.
                    if work.engine.undone_drains > 0 {
                        publish(&[(Metric::UndoneDrains, work.engine.undone_drains)], "");
                    }
                    conclusion
                };
                let work = AssertUnwindSafe(work.boxed()).catch_unwind();
                // The loop keeps its own time. This is for a bug that stops it from doing so.
                let last_moment = schedule.answer_at
                    + schedule.end.duration_since(schedule.answer_at).unwrap_or_default() / 4;
                match clock.by(last_moment, work).await {
                    Some(Ok(conclusion)) => conclusion,
                    Some(Err(panic)) => Conclusion::Failed(vec![panicked(panic.as_ref()).to_string()]),
                    None => {
                        Conclusion::Failed(vec![Blocker::OutOfTime { limit: schedule.limit }.to_string()])
                    }
                }
            }
        };

        let Some(answer) = conclusion.answer(request).filter(|_| !is_answered) else { return Ok(()) };
        let remarks = answer.remarks[..answer.remarks.len().min(LOGGED_REMARKS)].join("; ");
        match answer.is_success {
            true if remarks.is_empty() => {
                tracing::info!(physical_id = answer.physical_id, "answering SUCCESS")
            }
            // CloudFormation doesn't show the reason of a SUCCESS, so this may be all that a person sees.
            true => tracing::warn!(physical_id = answer.physical_id, notes = remarks, "answering SUCCESS"),
            false => tracing::error!(reason = remarks, "answering FAILED"),
        }
        let uploaded = answer.upload(request, &self.http, clock.until(schedule.end)).await;
        // To CloudFormation, a SUCCESS that never arrives is a failure.
        let has_succeeded = answer.is_success && uploaded.is_ok();
        let duration = clock.now().duration_since(started).unwrap_or_default();
        let values = [
            (Metric::Succeeded, usize::from(has_succeeded)),
            (Metric::Failed, usize::from(!has_succeeded)),
            (Metric::Duration, duration.as_millis() as usize),
            (Metric::Notes, if has_succeeded { answer.remarks.len() } else { 0 }),
        ];
        publish(&values, &uploaded.as_ref().map_or_else(UploadError::to_string, |()| remarks));
        Ok(uploaded?)
    }
}

/// The context in which `request` is planned.
pub fn context(request: &Request, invocation_id: &str, state: &Checkpoint, schedule: Schedule) -> Context {
    Context {
        holder: Holder::new(&request.stack_id, &request.logical_id),
        stack_id: request.stack_id.clone(),
        logical_id: request.logical_id.clone(),
        premise: Premise::Sent,
        request: request.digest(),
        time: as_stored(request.response_url.signed_at.unwrap_or(state.started)),
        // Lambda gives a repeated delivery the same id, so the time tells them apart.
        invocation: Digest::of([&request.digest().to_string(), invocation_id, &write_time(schedule.invoked)]),
        schedule,
        memory: state.memory.clone(),
    }
}
