//! Lambda's asynchronous invocation: timeouts, retries, duplicates and loop detection (Lambda guide).

pub(crate) mod runtime_api;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::api::wire::Incoming;
use crate::error::{ApiError, ApiResult};
use crate::simulator::State;
use crate::{Caller, Connector, Simulator, ViolationKind};

const MAX_PAYLOAD_BYTES: usize = 1024 * 1024;

/// What the function under test is called with.
pub struct Invocation {
    pub event: Value,
    pub function_arn: String,
    /// Lambda's id, which retries of one event share. It isn't CloudFormation's `RequestId`.
    pub request_id: String,
    pub now: SystemTime,
    pub deadline: SystemTime,
    pub connector: Connector,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub enum InvocationEnd {
    Returned,
    Failed(String),
    Panicked,
    TimedOut,
    Killed,
}

#[derive(Clone, Debug, Serialize)]
pub struct InvocationRecord {
    pub caller: Caller,
    pub event: Value,
    /// Its place in a chain of invocations, from 1.
    pub depth: u32,
    pub started_at: Duration,
    pub ended_at: Option<Duration>,
    pub end: Option<InvocationEnd>,
    #[serde(skip)]
    kill: Arc<Notify>,
}

type Function = Arc<dyn Fn(Invocation) -> BoxFuture<'static, Result<(), String>> + Send + Sync>;

#[derive(Default)]
pub(crate) struct Lambda {
    function: Option<Function>,
    records: Vec<InvocationRecord>,
    /// Events that are running or waiting to.
    unfinished: usize,
}

#[derive(Clone)]
struct Delivery {
    event: Value,
    caller: Caller,
    depth: u32,
}

impl Lambda {
    pub fn has_ended(&self, caller: &Caller) -> bool {
        caller.invocation.is_some_and(|index| self.records[index].end.is_some())
    }
}

impl State {
    /// Applies the faults that kill an invocation after a write.
    pub(crate) fn maybe_kill(&mut self, caller: &Caller) {
        let Some(index) = caller.invocation else { return };
        let countdown = &mut self.world.faults.kill_after_writes;
        let is_due = *countdown == Some(1);
        *countdown = countdown.filter(|count| *count > 1).map(|count| count - 1);
        if is_due || self.world.chance(self.world.faults.kills) {
            self.end_invocation(index, InvocationEnd::Killed);
        }
    }

    fn end_invocation(&mut self, index: usize, end: InvocationEnd) {
        let record = &mut self.lambda.records[index];
        record.ended_at.get_or_insert(self.world.now);
        record.end.get_or_insert(end);
        record.kill.notify_one();
    }
}

impl Simulator {
    /// Makes this closure the function that CloudFormation, and the function itself, invoke.
    pub fn register_function<F>(&self, function: impl Fn(Invocation) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<(), String>> + Send + 'static,
    {
        self.lock().lambda.function = Some(Arc::new(move |invocation| function(invocation).boxed()));
    }

    /// Invokes the function asynchronously with any JSON.
    pub fn invoke(&self, event: Value) {
        let delivery = Delivery { caller: Caller::serving(&event), event, depth: 1 };
        let mut state = self.lock();
        let has_function = state.lambda.function.is_some();
        assert!(has_function, "no function is registered with the simulator");
        self.enqueue(&mut state, delivery);
    }

    pub fn invocations(&self) -> Vec<InvocationRecord> {
        self.lock().lambda.records.clone()
    }

    /// Kills every invocation that is running. Lambda retries them.
    pub fn kill_invocations(&self) {
        let mut state = self.lock();
        (0..state.lambda.records.len()).for_each(|index| state.end_invocation(index, InvocationEnd::Killed));
    }

    /// Waits until no invocation is running or due, retries and duplicates included.
    pub async fn idle(&self) {
        let step = self.with(|world| world.params.stack_step);
        while self.lock().lambda.unfinished > 0 {
            sleep(step).await;
        }
    }

    /// The `Invoke` operation.
    pub(crate) fn accept_invoke(&self, state: &mut State, call: &Incoming, caller: &Caller) -> ApiResult {
        let (world, input) = (&mut state.world, &call.input);
        let refuse = |status, code, message: &str| Err(ApiError::new(code, message).with_status(status));
        let name = input["FunctionName"].as_str().unwrap_or_default().trim_end_matches(":$LATEST");
        let exists = name == crate::FUNCTION_NAME || name == world.params.function_arn();
        if !exists || state.lambda.function.is_none() {
            return refuse(404, "ResourceNotFoundException", &format!("Function not found: {name}"));
        }
        if input["InvocationType"] != "Event" {
            world.violate(ViolationKind::UnknownOperation, "a synchronous Invoke".into());
            return refuse(
                400,
                "InvalidParameterValueException",
                "The simulator only invokes asynchronously.",
            );
        }
        if call.http.body().len() > MAX_PAYLOAD_BYTES {
            return refuse(413, "RequestTooLargeException", "The payload is too large.");
        }
        if world.chance(world.faults.failed_hand_offs) {
            return refuse(429, "TooManyRequestsException", "Rate Exceeded.");
        }
        let depth = caller.invocation.map_or(0, |index| state.lambda.records[index].depth) + 1;
        if depth <= world.params.loop_limit {
            self.enqueue(state, Delivery { event: input["Payload"].clone(), caller: caller.clone(), depth });
        } else if world.switches.loop_limit_is_reported {
            return refuse(400, "RecursiveInvocationException", "Lambda detected a recursive loop.");
        }
        Ok(Value::Null)
    }

    fn enqueue(&self, state: &mut State, delivery: Delivery) {
        let world = &mut state.world;
        let is_duplicated = world.chance(world.faults.duplicate_deliveries);
        let duplicate = is_duplicated.then(|| world.random_delay(world.faults.duplicate_delay));
        let request_id = world.uuid();
        for delay in [Duration::ZERO].into_iter().chain(duplicate) {
            let waits: Vec<_> = [delay].into_iter().chain(world.params.function_retries.clone()).collect();
            let (simulator, delivery, request_id) = (self.clone(), delivery.clone(), request_id.clone());
            state.lambda.unfinished += 1;
            tokio::spawn(async move {
                for wait in waits {
                    sleep(wait).await;
                    if simulator.attempt(&delivery, &request_id).await == InvocationEnd::Returned {
                        break;
                    }
                }
                simulator.lock().lambda.unfinished -= 1;
            });
        }
    }

    async fn attempt(&self, delivery: &Delivery, request_id: &str) -> InvocationEnd {
        let kill = Arc::new(Notify::new());
        let (index, function, invocation, timeout) = {
            let State { world, lambda, .. } = &mut *self.lock();
            let index = lambda.records.len();
            let caller = Caller { invocation: Some(index), ..delivery.caller.clone() };
            lambda.records.push(InvocationRecord {
                caller: caller.clone(),
                event: delivery.event.clone(),
                depth: delivery.depth,
                started_at: world.now,
                ended_at: None,
                end: None,
                kill: kill.clone(),
            });
            let (now, timeout) = (world.epoch + world.now, world.params.function_timeout);
            let invocation = Invocation {
                event: delivery.event.clone(),
                function_arn: world.params.function_arn(),
                request_id: request_id.into(),
                now,
                deadline: now + timeout,
                connector: Connector { simulator: self.clone(), caller },
            };
            (
                index,
                lambda.function.clone().expect("checked when the event was accepted"),
                invocation,
                timeout,
            )
        };
        let end = tokio::select! {
            biased;
            () = kill.notified() => InvocationEnd::Killed,
            () = sleep(timeout) => InvocationEnd::TimedOut,
            result = AssertUnwindSafe(async { function(invocation).await }).catch_unwind() => match result {
                Ok(Ok(())) => InvocationEnd::Returned,
                Ok(Err(message)) => InvocationEnd::Failed(message),
                Err(_) => InvocationEnd::Panicked,
            },
        };
        self.lock().end_invocation(index, end.clone());
        end
    }
}
