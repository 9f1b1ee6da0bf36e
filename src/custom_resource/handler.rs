//! One invocation: it answers CloudFormation, or hands the work to the next.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::time::SystemTime;

use aws_config::SdkConfig;
use aws_smithy_runtime_api::client::http::SharedHttpConnector;
use futures_util::FutureExt;
use serde_json::Value;
use tracing::Instrument;

use crate::aws::Aws;
use crate::clock::Clock;
use crate::custom_resource::answer::{UploadError, notes_attribute};
use crate::custom_resource::request::{EnvelopeError, unwrap_sns};
use crate::custom_resource::{Answer, Request, properties};
use crate::engine::{Ending, Reconciler, panicked};
use crate::model::blocker::Blocker;
use crate::model::schedule::Schedule;
use crate::plan::{Change, Context, Job, Outcome, Premise, job_for};
use crate::stored::continuation::Continuation;
use crate::stored::id::{Digest, Holder, PhysicalId};
use crate::stored::tags::{as_stored, write_time};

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
}

enum Conclusion {
    Succeeded(Outcome),
    /// The cause first.
    Failed(Vec<String>),
    /// Failed, and is known to have written nothing.
    Refused(Vec<String>),
    HandedOff,
}

impl Conclusion {
    fn answer(self, request: &Request) -> Option<Answer> {
        let unchanged = |is_success, has_written, remarks| Answer {
            is_success,
            physical_id: request.unchanged_id(has_written),
            remarks,
            attributes: BTreeMap::new(),
        };
        Some(match self {
            Self::HandedOff => return None,
            Self::Succeeded(Outcome { generation: Some(generation), mut attributes, notes, .. }) => {
                attributes.insert("Notes".to_owned(), notes_attribute(&notes));
                let physical_id = PhysicalId::Generation(generation).to_string();
                Answer { is_success: true, physical_id, remarks: notes, attributes }
            }
            Self::Succeeded(outcome) => unchanged(true, true, outcome.notes),
            // What stopped the Create, such as a missing permission, must not also stop its rollback.
            Self::Refused(remarks) if request.follows_a_refusal() => {
                let note = "the Create wrote nothing, so there is nothing to undo".to_owned();
                unchanged(true, false, [vec![note], remarks].concat())
            }
            Self::Refused(remarks) => unchanged(false, false, remarks),
            Self::Failed(remarks) => unchanged(false, true, remarks),
        })
    }
}

impl Handler {
    /// Every AWS call and the answer go through `http`.
    pub fn new(config: SdkConfig, http: SharedHttpConnector) -> Self {
        Self { config, http }
    }

    pub async fn handle(&self, event: Value, invocation: Invocation) -> Result<(), Error> {
        let clock = Clock::reading(invocation.now);
        let event = unwrap_sns(event);
        let request = Request::read(&event)?;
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

    async fn answer(
        &self,
        event: &Value,
        request: &Request,
        invocation: &Invocation,
        clock: Clock,
    ) -> Result<(), Error> {
        let carried = Continuation::read(event);
        let state = carried.clone().ok().flatten().unwrap_or_else(|| Continuation {
            hops: 0,
            started: invocation.now,
            deadline: request.deadline(invocation.now),
            memory: Default::default(),
        });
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
                let work = Work { event, request, invocation, state, schedule, clock };
                let work = AssertUnwindSafe(work.run(&self.config, &self.http).boxed()).catch_unwind();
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

        let Some(answer) = conclusion.answer(request) else { return Ok(()) };
        let remarks = answer.remarks[..answer.remarks.len().min(20)].join("; ");
        match answer.is_success {
            true if remarks.is_empty() => {
                tracing::info!(physical_id = answer.physical_id, "answering SUCCESS")
            }
            // CloudFormation doesn't show the reason of a SUCCESS, so this may be all that a person sees.
            true => tracing::warn!(physical_id = answer.physical_id, notes = remarks, "answering SUCCESS"),
            false => tracing::error!(reason = remarks, "answering FAILED"),
        }
        Ok(answer.upload(request, &self.http, clock.until(schedule.end)).await?)
    }
}

/// The context in which `request` is planned.
pub fn context(request: &Request, invocation_id: &str, state: &Continuation, schedule: Schedule) -> Context {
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

pub fn change(request: &Request) -> Change<'_> {
    Change {
        request_type: &request.request_type,
        resource_type: &request.resource_type,
        physical_id: request.physical_id.as_deref(),
        properties: &request.properties,
        old_properties: &request.old_properties,
    }
}

struct Work<'a> {
    event: &'a Value,
    request: &'a Request,
    invocation: &'a Invocation,
    state: Continuation,
    schedule: Schedule,
    clock: Clock,
}

impl Work<'_> {
    async fn run(&self, config: &SdkConfig, http: &SharedHttpConnector) -> Conclusion {
        tracing::info!(resource_type = self.request.resource_type, hop = self.state.hops, "starting");
        let mut aws = Aws::new(config, http.clone(), self.clock, self.schedule.call_timeout());
        let me = context(self.request, &self.invocation.request_id, &self.state, self.schedule);
        let mut job = job_for(&change(self.request), me);
        let mut outcome = match self.complete(job.as_mut(), &mut aws).await {
            Conclusion::Succeeded(outcome) => outcome,
            Conclusion::Failed(remarks) if self.state.hops == 0 && !aws.may_have_written => {
                return Conclusion::Refused(remarks);
            }
            other => return other,
        };
        if let Some(mut follow_up) = job.follow_up() {
            match self.complete(follow_up.as_mut(), &mut aws).await {
                Conclusion::HandedOff => return Conclusion::HandedOff,
                Conclusion::Succeeded(cleanup) => outcome.notes.extend(cleanup.notes),
                Conclusion::Failed(remarks) | Conclusion::Refused(remarks) => {
                    outcome
                        .notes
                        .push("rolled back, but could not retire all that the update added".to_owned());
                    outcome.notes.extend(remarks);
                }
            }
        }
        Conclusion::Succeeded(outcome)
    }

    async fn complete(&self, job: &mut dyn Job, aws: &mut Aws) -> Conclusion {
        let mut reconciler = Reconciler::new(aws, self.clock, self.schedule);
        let blockers = match reconciler.run(job).await {
            Ending::Done(outcome) => return Conclusion::Succeeded(outcome),
            Ending::Failed(blockers) => blockers,
            Ending::Unfinished(waiting) if self.schedule.can_hand_off() => {
                let next =
                    Continuation { hops: self.state.hops + 1, memory: job.memory(), ..self.state.clone() };
                let mut event = self.event.clone();
                next.write(&mut event);
                match reconciler.hand_off(&self.invocation.function_arn, &event).await {
                    Ok(()) => return Conclusion::HandedOff,
                    Err(fault) => [vec![Blocker::HandOffFailed(fault)], waiting].concat(),
                }
            }
            Ending::Unfinished(waiting) => {
                [vec![Blocker::OutOfTime { limit: self.schedule.limit }], waiting].concat()
            }
        };
        let mut remarks: Vec<_> = blockers.iter().map(Blocker::to_string).collect();
        if let Some(obstacle) = reconciler.undo(job).await.first() {
            remarks
                .insert(remarks.len().min(1), format!("could not put everything back as it was: {obstacle}"));
        }
        Conclusion::Failed(remarks)
    }
}
