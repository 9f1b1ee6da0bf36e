//! The path of one call: rules, latency, faults, rate limit, handler, log, reply.

mod batch;
mod clusters;
mod container_instances;
mod deletions;
mod group_instances;
mod groups;
mod iam;
pub(crate) mod input;
mod operations;
mod providers;
mod services;
mod tags;
mod task_definitions;
mod tasks;
mod warm_pools;
pub(crate) mod wire;

use std::collections::BTreeMap;
use std::future::pending;
use std::io;
use std::time::Duration;

use bytes::Bytes;

use crate::error::{ApiError, ApiResult};
use crate::faults::Effect;
use crate::simulator::State;
use crate::{Bucket, Call, CallOutcome, Caller, Permission, Simulator, ViolationKind, World};
use wire::{Incoming, Protocol};

/// The tokens in each bucket, and when they were counted.
#[derive(Default)]
pub(crate) struct Buckets(BTreeMap<Bucket, (f64, Duration)>);

impl Buckets {
    fn take(&mut self, bucket: Bucket, world: &World) -> bool {
        let Some(rate) = world.params.rates.get(&bucket) else { return true };
        let share = 1.0 - world.faults.rate_used_by_others;
        let (burst, refill) = ((rate.burst * share).max(1.0), rate.refill_per_second * share);
        let (tokens, counted_at) = self.0.entry(bucket).or_insert((burst, world.now));
        *tokens = burst.min(*tokens + (world.now - *counted_at).as_secs_f64() * refill);
        *counted_at = world.now;
        let available = *tokens >= 1.0;
        *tokens -= f64::from(available);
        available
    }
}

/// What faults and rules have decided for one call.
#[derive(Default)]
struct Fate {
    before: Duration,
    after: Duration,
    error: Option<ApiError>,
    loses_reply: bool,
    /// `Hung` or `Panicked`.
    never_arrives: Option<CallOutcome>,
}

impl Simulator {
    /// Serves one HTTP request. An error is a broken connection.
    pub(crate) async fn handle(
        &self,
        caller: Caller,
        request: http::Request<Bytes>,
    ) -> io::Result<http::Response<String>> {
        let call = wire::decode(request);
        if self.lock().lambda.has_ended(&caller) {
            // Lambda freezes whatever an invocation leaves running.
            return pending().await;
        }
        let fate = self.lock().decide_fate(&call, &caller);
        match fate.never_arrives {
            Some(CallOutcome::Panicked) => panic!("injected panic in {}", call.operation),
            Some(_) => return pending().await,
            None => {}
        }
        let (simulator, sender) = (self.clone(), caller.clone());
        // A request that is on its way arrives even if its caller has given up or died.
        let delivery = tokio::spawn(async move {
            pause(fate.before).await;
            let result = simulator.apply(&call, sender, fate.error, fate.loses_reply);
            let is_lost = fate.loses_reply && result.is_ok();
            (!is_lost).then(|| wire::encode(&call, result))
        });
        let reply = delivery.await.map_err(io::Error::other)?;
        pause(fate.after).await;
        if self.lock().lambda.has_ended(&caller) {
            return pending().await;
        }
        reply.ok_or_else(|| io::ErrorKind::ConnectionReset.into())
    }

    fn apply(
        &self,
        call: &Incoming,
        caller: Caller,
        fault: Option<ApiError>,
        loses_reply: bool,
    ) -> ApiResult {
        let state = &mut *self.lock();
        let permission = iam::permission(&state.world, call);
        let bucket = operations::bucket(call.protocol, &call.operation);
        let result = match fault {
            Some(error) => Err(error),
            None if bucket.is_some_and(|bucket| !state.buckets.take(bucket, &state.world)) => {
                Err(throttled(call.protocol))
            }
            None => self.dispatch(state, call, &caller),
        };
        if result.is_ok() && operations::is_write(call.protocol, &call.operation) {
            state.maybe_kill(&caller);
        }
        let outcome = match &result {
            Ok(_) if loses_reply => CallOutcome::ReplyLost,
            Ok(_) => CallOutcome::Ok,
            Err(error) => CallOutcome::Refused(error.code.clone()),
        };
        state.log(call, caller, permission, outcome);
        result
    }

    fn dispatch(&self, state: &mut State, call: &Incoming, caller: &Caller) -> ApiResult {
        match (call.protocol, operations::handler(call.protocol, &call.operation)) {
            (Protocol::S3, _) => state.receive_answer(&call.http),
            (Protocol::Lambda, _) => self.accept_invoke(state, call, caller),
            (_, Some(handler)) => {
                state.world.caller = Some(caller.clone());
                let result = handler(&mut state.world, &call.input);
                state.world.caller = None;
                result
            }
            (_, None) => {
                let message = format!("The simulator doesn't know {}.", call.operation);
                state.world.violate(ViolationKind::UnknownOperation, message.clone());
                Err(ApiError::new("UnknownOperationException", message))
            }
        }
    }
}

impl State {
    fn decide_fate(&mut self, call: &Incoming, caller: &Caller) -> Fate {
        let world = &mut self.world;
        let one_way = world.params.call_latency / 2;
        let mut fate = Fate {
            before: one_way + world.random_delay(world.faults.delay_before),
            after: one_way + world.random_delay(world.faults.delay_after),
            loses_reply: world.chance(world.faults.lost_replies),
            ..Fate::default()
        };
        if world.chance(world.faults.throttling) {
            fate.error = Some(throttled(call.protocol));
        } else if world.chance(world.faults.server_errors) {
            fate.error = Some(server_error(call.protocol));
        }
        for rule in &mut self.rules {
            if !rule.fires_on(&call.operation, &call.input) {
                continue;
            }
            match &mut rule.effect {
                Effect::Deny => fate.error = Some(iam::denial(world, call)),
                Effect::Fail { status, code, message } => {
                    fate.error = Some(ApiError::new(code, message.clone()).with_status(*status));
                }
                Effect::LoseReply => fate.loses_reply = true,
                Effect::Delay(delay) => fate.before += *delay,
                Effect::Hang => fate.never_arrives = Some(CallOutcome::Hung),
                Effect::Panic => fate.never_arrives = Some(CallOutcome::Panicked),
                Effect::Run(change) => change(world),
            }
        }
        if let Some(outcome) = fate.never_arrives.clone() {
            self.log(call, caller.clone(), iam::permission(&self.world, call), outcome);
        }
        fate
    }

    fn log(&mut self, call: &Incoming, caller: Caller, permission: Permission, outcome: CallOutcome) {
        self.calls.push(Call {
            at: self.world.now,
            operation: call.operation.clone(),
            is_write: operations::is_write(call.protocol, &call.operation),
            bucket: operations::bucket(call.protocol, &call.operation),
            outcome,
            caller,
            input: call.input.clone(),
            permission,
        });
    }
}

/// Even a sleep of no time waits for the timer's next millisecond.
async fn pause(time: Duration) {
    if !time.is_zero() {
        tokio::time::sleep(time).await;
    }
}

fn throttled(protocol: Protocol) -> ApiError {
    match protocol {
        Protocol::Ecs => ApiError::new("ThrottlingException", "Rate exceeded"),
        Protocol::AutoScaling => ApiError::new("Throttling", "Rate Exceeded"),
        Protocol::CloudFormation => ApiError::new("Throttling", "Rate exceeded"),
        Protocol::S3 => ApiError::new("SlowDown", "Please reduce your request rate.").with_status(503),
        _ => ApiError::new("TooManyRequestsException", "Rate Exceeded.").with_status(429),
    }
}

fn server_error(protocol: Protocol) -> ApiError {
    let code = match protocol {
        Protocol::AutoScaling => "ResourceContention",
        Protocol::CloudFormation => "InternalFailure",
        Protocol::Lambda => "ServiceException",
        Protocol::S3 => "InternalError",
        _ => "ServerException",
    };
    ApiError::new(code, "The service met an internal error. Try again.").with_status(500)
}
