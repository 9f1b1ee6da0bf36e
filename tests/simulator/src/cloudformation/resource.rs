//! Creates, updates or deletes one resource of a stack, custom or native.

use std::time::Duration;

use tokio::time::sleep;

use super::native;
use super::request::Request;
use super::stack::{Stack, StackEvent};
use super::template::{Kind, Resource};
use crate::{Answer, Tags};

/// A resource that exists, or may.
#[derive(Clone, Debug)]
pub(super) struct Deployed {
    pub resource: Resource,
    pub physical_id: String,
}

/// What an attempt to create or update a resource left behind.
pub(super) struct Attempt {
    /// `None` if nothing was made.
    pub physical_id: Option<String>,
    pub succeeded: bool,
}

impl Stack {
    pub(super) async fn create_resource(&self, resource: &Resource) -> Attempt {
        let started_at = self.simulator.elapsed();
        if let Kind::Custom { properties, .. } = &resource.kind {
            let answer = self.ask(resource, Request::create(properties.clone())).await;
            // Without a usable answer, the Delete that follows carries an invented id.
            let given = answer.as_ref().map(|answer| answer.physical_id.clone()).filter(|id| !id.is_empty());
            let invented = || {
                let suffix = self.simulator.with(|world| world.rng.u64(..) >> 16);
                format!("{}-{}-{suffix:012X}", self.name(), resource.logical_id)
            };
            let physical_id = given.unwrap_or_else(invented);
            let succeeded = self.record_answer(resource, "Create", &physical_id, started_at, answer);
            return Attempt { physical_id: Some(physical_id), succeeded };
        }
        sleep(self.simulator.params().stack_step).await;
        let tags =
            [("stack-id", self.id()), ("stack-name", self.name()), ("logical-id", &resource.logical_id)];
        let tags: Tags = tags.map(|(key, value)| (format!("aws:cloudformation:{key}"), value.into())).into();
        let made = self.simulator.with(|world| native::create(world, &resource.kind, tags));
        let physical_id = resource.kind.name().filter(|_| made.is_ok()).map(String::from);
        let result = match made {
            Ok(()) => self.stabilize(resource).await,
            failure => failure,
        };
        let succeeded =
            self.record(resource, "Create", physical_id.as_deref().unwrap_or(""), started_at, result);
        Attempt { physical_id, succeeded }
    }

    /// A failed update keeps the id that it was given.
    pub(super) async fn update_resource(&self, from: &Deployed, to: &Resource) -> Attempt {
        let (started_at, id) = (self.simulator.elapsed(), &from.physical_id);
        match (&from.resource.kind, &to.kind) {
            (Kind::Custom { properties: old, .. }, Kind::Custom { properties: new, .. }) => {
                let answer = self.ask(to, Request::update(id, old.clone(), new.clone())).await;
                let accepted = answer.as_ref().filter(|answer| answer.succeeded());
                let physical_id = accepted.map_or(id, |answer| &answer.physical_id).clone();
                let succeeded = self.record_answer(to, "Update", &physical_id, started_at, answer);
                Attempt { physical_id: Some(physical_id), succeeded }
            }
            (old, new) if old.name() != new.name() => self.create_resource(to).await,
            (old, new) => {
                sleep(self.simulator.params().stack_step).await;
                let result = match native::update(&self.simulator, old, new).await {
                    Ok(()) => self.stabilize(to).await,
                    failure => failure,
                };
                Attempt {
                    physical_id: Some(id.clone()),
                    succeeded: self.record(to, "Update", id, started_at, result),
                }
            }
        }
    }

    pub(super) async fn delete_resource(&self, Deployed { resource, physical_id }: &Deployed) -> bool {
        let started_at = self.simulator.elapsed();
        if let Kind::Custom { properties, .. } = &resource.kind {
            let answer = self.ask(resource, Request::delete(physical_id, properties.clone())).await;
            return self.record_answer(resource, "Delete", physical_id, started_at, answer);
        }
        sleep(self.simulator.params().stack_step).await;
        let result = native::delete(&self.simulator, &resource.kind).await;
        self.record(resource, "Delete", physical_id, started_at, result)
    }

    /// `None` if the operation was cancelled first. That doesn't stop the function (aws-cdk#31541).
    async fn ask(&self, resource: &Resource, request: Request) -> Option<Answer> {
        let Kind::Custom { resource_type, .. } = &resource.kind else { return None };
        let request = request.stack(self.id()).logical_id(&resource.logical_id).resource_type(resource_type);
        sleep(self.simulator.params().stack_step).await;
        let sent = self.simulator.send(request);
        let answer = self.unless_cancelled(sent.answer()).await;
        if answer.is_none() {
            sent.abandon();
        }
        answer
    }

    async fn stabilize(&self, resource: &Resource) -> Result<(), String> {
        let stable = native::stabilize(&self.simulator, &resource.kind);
        self.unless_cancelled(stable).await.unwrap_or_else(|| Err(CANCELLED.into()))
    }

    fn record_answer(
        &self,
        resource: &Resource,
        action: &'static str,
        physical_id: &str,
        started_at: Duration,
        answer: Option<Answer>,
    ) -> bool {
        let event = StackEvent {
            logical_id: resource.logical_id.clone(),
            action,
            physical_id: physical_id.into(),
            succeeded: answer.as_ref().is_some_and(Answer::succeeded),
            reason: answer.as_ref().map_or(CANCELLED.into(), |answer| answer.reason.clone()),
            started_at,
            ended_at: self.simulator.elapsed(),
            answer,
        };
        self.push_event(event)
    }

    fn record(
        &self,
        resource: &Resource,
        action: &'static str,
        physical_id: &str,
        started_at: Duration,
        result: Result<(), String>,
    ) -> bool {
        self.push_event(StackEvent {
            logical_id: resource.logical_id.clone(),
            action,
            physical_id: physical_id.into(),
            succeeded: result.is_ok(),
            reason: result.err().unwrap_or_default(),
            started_at,
            ended_at: self.simulator.elapsed(),
            answer: None,
        })
    }
}

const CANCELLED: &str = "Resource operation cancelled";
