//! One request to a custom resource, shaped as captured events show it.

use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::answer::{Answer, AnswerStatus, Slot, URL_LIFETIME};
use super::properties;
use crate::Simulator;
use crate::simulator::State;

const ESCAPED_IN_KEY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');

/// A request for `Custom::ClusterCapacityProviders`, logical id `Providers`, stack `test`, until changed.
#[derive(Clone, Debug)]
pub struct Request {
    request_type: &'static str,
    stack: String,
    logical_id: String,
    resource_type: String,
    physical_id: Option<String>,
    properties: Value,
    old_properties: Option<Value>,
}

impl Request {
    /// `ServiceTimeout` goes among the properties, as in a template.
    pub fn create(properties: Value) -> Self {
        Self {
            request_type: "Create",
            stack: "test".into(),
            logical_id: "Providers".into(),
            resource_type: "Custom::ClusterCapacityProviders".into(),
            physical_id: None,
            properties,
            old_properties: None,
        }
    }

    pub fn update(physical_id: &str, old: Value, new: Value) -> Self {
        Self { request_type: "Update", old_properties: Some(old), ..Self::delete(physical_id, new) }
    }

    pub fn delete(physical_id: &str, properties: Value) -> Self {
        Self { request_type: "Delete", physical_id: Some(physical_id.into()), ..Self::create(properties) }
    }

    /// A stack's name, or a whole stack id.
    pub fn stack(self, stack: &str) -> Self {
        Self { stack: stack.into(), ..self }
    }

    pub fn logical_id(self, logical_id: &str) -> Self {
        Self { logical_id: logical_id.into(), ..self }
    }

    pub fn resource_type(self, resource_type: &str) -> Self {
        Self { resource_type: resource_type.into(), ..self }
    }
}

/// A request that CloudFormation has issued.
#[derive(Clone, Debug)]
pub struct SentRequest {
    /// The JSON that the function receives.
    pub event: Value,
    pub sent_at: Duration,
    pub timeout: Duration,
    index: usize,
    simulator: Simulator,
    answers: watch::Receiver<Vec<Answer>>,
}

impl Simulator {
    /// The id of the stack with this name. A name always gives the same id.
    pub fn stack_id(&self, name: &str) -> String {
        if name.starts_with("arn:") {
            return name.into();
        }
        let hash = name.bytes().fold(17u64, |hash, byte| hash.wrapping_mul(1_000_003) ^ u64::from(byte));
        let resource = format!("stack/{name}/c0ffee00-0000-11f1-8000-{:012x}", hash >> 16 ^ hash & 0xffff);
        self.with(|world| world.params.arn("cloudformation", &resource))
    }

    /// Sends a request and waits for its answer.
    pub async fn ask(&self, request: Request) -> Answer {
        self.send(request).answer().await
    }

    /// Sends a request without waiting.
    pub fn send(&self, request: Request) -> SentRequest {
        self.send_event(self.event(request))
    }

    /// Sends a raw event, changing only its `ResponseURL`.
    pub fn send_event(&self, event: Value) -> SentRequest {
        let sent = self.issue(event);
        sent.deliver();
        sent
    }

    /// The JSON of a request, without its `ResponseURL`.
    pub fn event(&self, request: Request) -> Value {
        let (token, request_id) = self.with(|world| (world.params.function_arn(), world.uuid()));
        let as_sent = |given: &Value| {
            let mut sent = properties::stringify(given);
            sent["ServiceToken"] = json!(token);
            sent
        };
        let mut event = json!({
            "RequestType": request.request_type,
            "ServiceToken": token,
            "StackId": self.stack_id(&request.stack),
            "RequestId": request_id,
            "LogicalResourceId": request.logical_id,
            "PhysicalResourceId": request.physical_id,
            "ResourceType": request.resource_type,
            "ServiceTimeout": properties::stringify(&request.properties["ServiceTimeout"]),
            "ResourceProperties": as_sent(&request.properties),
            "OldResourceProperties": request.old_properties.as_ref().map(as_sent),
        });
        event.as_object_mut().expect("an event is an object").retain(|_, value| !value.is_null());
        event
    }

    /// Gives an event its `ResponseURL` and starts its timeout, but doesn't deliver it.
    ///
    /// If its stack is known, its resource is in progress until the answer comes.
    pub fn issue(&self, event: Value) -> SentRequest {
        self.with(|world| world.show_request(&event));
        self.open_slot(event, true)
    }

    /// Sends a request of a stack operation, which writes the stack's events itself.
    pub(super) fn send_for_stack(&self, request: Request) -> SentRequest {
        let sent = self.open_slot(self.event(request), false);
        sent.deliver();
        sent
    }

    fn open_slot(&self, mut event: Value, shown_in_progress: bool) -> SentRequest {
        let State { world, inbox, .. } = &mut *self.lock();
        let key =
            ["StackId", "LogicalResourceId", "RequestId"].map(|field| event[field].as_str().unwrap_or(""));
        let date = world.date(world.now);
        let target = format!(
            "/{}?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Date={}&X-Amz-SignedHeaders=host&X-Amz-Expires={}\
             &X-Amz-Credential=EXAMPLEKEY%2F{}%2F{}%2Fs3%2Faws4_request&X-Amz-Signature={:032x}{:032x}",
            utf8_percent_encode(&key.join("|"), ESCAPED_IN_KEY),
            date.format("%Y%m%dT%H%M%SZ"),
            URL_LIFETIME.as_secs(),
            date.format("%Y%m%d"),
            world.params.region,
            world.rng.u128(..),
            world.rng.u128(..),
        );
        event["ResponseURL"] = json!(format!("{}{target}", inbox.origin));
        let seconds = properties::number(&event["ServiceTimeout"])
            .or(properties::number(&event["ResourceProperties"]["ServiceTimeout"]));
        let timeout = Duration::from_secs(seconds.filter(|seconds| *seconds > 0).unwrap_or(3600) as u64);
        for earlier in &mut inbox.slots {
            earlier.superseded |=
                ["StackId", "LogicalResourceId"].iter().all(|f| earlier.event[f] == event[f]);
        }
        world.note_request(&event);
        let answers = watch::Sender::new(Vec::new());
        let sizes = world.all_groups().map(|group| (group.name.clone(), group.sizes())).collect();
        inbox.slots.push(Slot {
            event,
            target,
            sent_at: world.now,
            timeout,
            superseded: false,
            shown_in_progress,
            sizes,
            answers,
        });
        self.sent_request(inbox.slots.len() - 1, inbox.slots.last().expect("it was just added"))
    }

    /// Every request so far, those of stacks included.
    pub fn requests(&self) -> Vec<SentRequest> {
        let state = self.lock();
        state.inbox.slots.iter().enumerate().map(|(index, slot)| self.sent_request(index, slot)).collect()
    }

    fn sent_request(&self, index: usize, slot: &Slot) -> SentRequest {
        SentRequest {
            event: slot.event.clone(),
            sent_at: slot.sent_at,
            timeout: slot.timeout,
            index,
            simulator: self.clone(),
            answers: slot.answers.subscribe(),
        }
    }
}

impl SentRequest {
    /// Invokes the function with this event. A second call is a redelivery.
    pub fn deliver(&self) {
        self.simulator.invoke(self.event.clone());
    }

    /// The answer that counts: the first, if it comes in time.
    pub async fn answer(&self) -> Answer {
        let left = (self.sent_at + self.timeout).saturating_sub(self.simulator.elapsed());
        let mut answers = self.answers.clone();
        // What came is read below, whichever way the wait ends.
        drop(tokio::time::timeout(left, answers.wait_for(|answers| !answers.is_empty())).await);
        self.answers().into_iter().next().filter(|answer| answer.took <= self.timeout).unwrap_or_else(|| {
            let reason = format!(
                "CloudFormation did not receive a response from your Custom Resource. Please check your logs \
                 for requestId [{}].",
                self.event["RequestId"].as_str().unwrap_or_default()
            );
            let answer = Answer::unusable(AnswerStatus::TimedOut, reason, self.timeout);
            let State { world, inbox, .. } = &mut *self.simulator.lock();
            inbox.slots[self.index].conclude(world, &answer);
            answer
        })
    }

    /// Every upload so far, late and repeated ones included.
    pub fn answers(&self) -> Vec<Answer> {
        self.answers.borrow().clone()
    }

    pub(super) fn abandon(&self) {
        self.simulator.lock().inbox.slots[self.index].superseded = true;
    }
}
