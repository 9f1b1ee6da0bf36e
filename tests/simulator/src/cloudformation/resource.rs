//! Creates, updates or deletes one resource of a stack: custom, native or a nested stack.

use std::time::Duration;

use tokio::time::sleep;

use super::ledger::Subject;
use super::native;
use super::registry::{Deletion, Deployed, Health, Leftover};
use super::request::Request;
use super::stack::Stack;
use super::template::{Kind, Resource, Template};
use crate::{Answer, StackEvent, StackStatus, Tags};

const CANCELLED: &str = "Resource operation cancelled";
const INITIATED: &str = "Resource creation Initiated";
const REPLACING: &str =
    "Requested update requires the creation of a new physical resource; hence creating one.";

/// A step that has begun.
pub(super) struct Step<'a> {
    resource: &'a Resource,
    action: &'static str,
    started_at: Duration,
    /// The id that the resource's latest event had.
    physical_id: String,
    answer: Option<Answer>,
}

impl Stack {
    /// `None` if nothing was made.
    pub(super) async fn create_resource(&self, resource: &Resource) -> Option<Deployed> {
        let mut step = self.begin_step(resource, "Create", "");
        self.pause().await;
        let result = match &resource.kind {
            Kind::Custom { properties, .. } => {
                let result = self.ask(&mut step, Request::create(properties.clone())).await;
                // Without a usable answer, the Delete that follows carries an invented id.
                let given = step.answer.as_ref().map(|answer| answer.physical_id.clone());
                let id = given.filter(|id| !id.is_empty()).unwrap_or_else(|| self.invent_name(resource));
                self.identify(&mut step, id);
                result
            }
            Kind::Nested(template) => self.create_nested(&mut step, template).await,
            _ => self.create_native(&mut step).await,
        };
        let made = self.end_step(step, result, Health::CreateFailed);
        (!made.physical_id.is_empty()).then_some(made)
    }

    /// A failed update keeps the id that it was given. `None` if a replacement made nothing.
    pub(super) async fn update_resource(&self, from: &Deployed, to: &Resource) -> Option<Deployed> {
        let (id, old) = (&from.physical_id, &from.resource.kind);
        if old.name() != to.kind.name() {
            self.show(to, id, "UPDATE_IN_PROGRESS", REPLACING);
            let mut step = self.step(to, "Update", id);
            self.pause().await;
            let result = self.create_native(&mut step).await;
            let made = self.end_step(step, result, Health::CreateFailed);
            return (made.physical_id != *id).then_some(made);
        }
        let mut step = self.begin_step(to, "Update", id);
        self.pause().await;
        let result = match (old, &to.kind) {
            (Kind::Custom { properties: old, .. }, Kind::Custom { properties: new, .. }) => {
                let result = self.ask(&mut step, Request::update(id, old.clone(), new.clone())).await;
                if let Some(answer) = step.answer.clone().filter(Answer::succeeded) {
                    self.identify(&mut step, answer.physical_id);
                }
                result
            }
            (Kind::Nested(_), Kind::Nested(template)) => {
                let child = self.child(id);
                let succeeded = child.go_forward(template).await;
                match succeeded {
                    true => child.await_cleanup(),
                    false => child.set_status(StackStatus::UpdateFailed),
                }
                embedded(&child, succeeded, "updated")
            }
            (old, new) => match native::update(&self.simulator, old, new).await {
                Ok(()) => self.stabilize(to).await,
                failure => failure,
            },
        };
        Some(self.end_step(step, result, Health::UpdateFailed))
    }

    /// Nothing is sent for unchanged properties, even if a policy changes (ministack#1646).
    pub(super) async fn keep_resource(&self, old: &Deployed, new: &Resource) -> Option<Deployed> {
        if !old.resource.has_policies_of(new) {
            self.begin_step(new, "Update", &old.physical_id);
            self.pause().await;
            self.show(new, &old.physical_id, "UPDATE_COMPLETE", "");
        }
        Some(Deployed { resource: new.clone(), ..old.clone() })
    }

    pub(super) async fn roll_back_nested(&self, old: &Deployed) -> bool {
        let step = self.begin_step(&old.resource, "Update", &old.physical_id);
        self.pause().await;
        let child = self.child(&old.physical_id);
        let result = embedded(&child, child.roll_back().await, "rolled back");
        self.end_step(step, result, Health::UpdateFailed).health == Health::Complete
    }

    /// Deletes a resource or skips it, and says whether that succeeded.
    pub(super) async fn dispose_of(&self, leftover: &Leftover, forced: bool) -> bool {
        let Deployed { resource, physical_id, .. } = &leftover.deployed;
        if leftover.kept {
            self.pause().await;
            self.skip_resource(&leftover.deployed);
            return true;
        }
        let mut step = self.begin_step(resource, "Delete", physical_id);
        self.pause().await;
        let result = match &resource.kind {
            Kind::Custom { properties, .. } => {
                self.ask(&mut step, Request::delete(physical_id, properties.clone())).await
            }
            Kind::Nested(_) => {
                let child = self.child(physical_id);
                let deletion = Deletion { undoing: leftover.undoing, forced, ..Deletion::default() };
                embedded(&child, child.tear_down(deletion).await, "deleted")
            }
            kind => native::delete(&self.simulator, kind).await,
        };
        self.end_step(step, result, Health::UpdateFailed).health == Health::Complete
    }

    pub(super) fn skip_resource(&self, Deployed { resource, physical_id, .. }: &Deployed) {
        self.show(resource, physical_id, "DELETE_SKIPPED", "");
        self.record(self.step(resource, "Skip", physical_id), Ok(()));
    }

    async fn create_native(&self, step: &mut Step<'_>) -> Result<(), String> {
        let resource = step.resource;
        let tags =
            [("stack-id", self.id()), ("stack-name", self.name()), ("logical-id", &resource.logical_id)];
        let tags: Tags = tags.map(|(key, value)| (format!("aws:cloudformation:{key}"), value.into())).into();
        let id = self.simulator.with(|world| native::create(world, &resource.kind, tags))?;
        self.identify(step, id);
        self.stabilize(resource).await
    }

    /// A nested stack that fails is left for its parent's rollback to delete.
    async fn create_nested(&self, step: &mut Step<'_>, template: &Template) -> Result<(), String> {
        let child = self.child(&self.invent_name(step.resource));
        self.simulator.with(|world| world.open_stack(child.id(), Some(self.id())));
        self.identify(step, child.id().into());
        let succeeded = child.build(template).await;
        child.set_status(if succeeded { StackStatus::CreateComplete } else { StackStatus::CreateFailed });
        embedded(&child, succeeded, "created")
    }

    /// A cancellation ends the wait, but doesn't stop the function (aws-cdk#31541).
    async fn ask(&self, step: &mut Step<'_>, request: Request) -> Result<(), String> {
        let Resource { logical_id, kind, .. } = step.resource;
        let request = request.stack(self.id()).logical_id(logical_id).resource_type(kind.resource_type());
        let sent = self.simulator.send_for_stack(request);
        step.answer = self.unless_cancelled(sent.answer()).await;
        match &step.answer {
            Some(answer) if answer.succeeded() => Ok(()),
            Some(answer) => Err(answer.reason.clone()),
            None => {
                sent.abandon();
                Err(CANCELLED.into())
            }
        }
    }

    async fn stabilize(&self, resource: &Resource) -> Result<(), String> {
        let stable = native::stabilize(&self.simulator, &resource.kind);
        self.unless_cancelled(stable).await.unwrap_or_else(|| Err(CANCELLED.into()))
    }

    async fn pause(&self) {
        sleep(self.simulator.with(|world| world.params.stack_step)).await;
    }

    pub(super) fn invent_name(&self, resource: &Resource) -> String {
        let suffix = self.simulator.with(|world| world.rng.u64(..) >> 16);
        format!("{}-{}-{suffix:012X}", self.name(), resource.logical_id)
    }

    fn step<'a>(&self, resource: &'a Resource, action: &'static str, physical_id: &str) -> Step<'a> {
        let started_at = self.simulator.elapsed();
        Step { resource, action, started_at, physical_id: physical_id.into(), answer: None }
    }

    pub(super) fn begin_step<'a>(&self, resource: &'a Resource, action: &'static str, id: &str) -> Step<'a> {
        self.show(resource, id, &format!("{}_IN_PROGRESS", action.to_uppercase()), "");
        self.step(resource, action, id)
    }

    /// A new physical id has an event of its own.
    fn identify(&self, step: &mut Step, id: String) {
        if step.physical_id != id {
            self.show(step.resource, &id, &format!("{}_IN_PROGRESS", step.action.to_uppercase()), INITIATED);
            step.physical_id = id;
        }
    }

    /// The reason of a SUCCESS is absent from stack events (amplify-backend's recorded events).
    fn end_step(&self, step: Step, result: Result<(), String>, on_failure: Health) -> Deployed {
        let (ending, health) =
            if result.is_ok() { ("COMPLETE", Health::Complete) } else { ("FAILED", on_failure) };
        let status = format!("{}_{ending}", step.action.to_uppercase());
        self.show(
            step.resource,
            &step.physical_id,
            &status,
            result.as_ref().err().map_or("", String::as_str),
        );
        let deployed =
            Deployed { resource: step.resource.clone(), physical_id: step.physical_id.clone(), health };
        self.record(step, result);
        deployed
    }

    fn record(&self, step: Step, result: Result<(), String>) {
        let event = StackEvent {
            stack_id: self.id().into(),
            logical_id: step.resource.logical_id.clone(),
            action: step.action,
            physical_id: step.physical_id,
            succeeded: result.is_ok(),
            reason: result
                .err()
                .or(step.answer.as_ref().map(|answer| answer.reason.clone()))
                .unwrap_or_default(),
            started_at: step.started_at,
            ended_at: self.simulator.elapsed(),
            answer: step.answer,
        };
        self.root_state(|root| root.steps.push(event));
    }

    pub(super) fn show(&self, resource: &Resource, physical_id: &str, status: &str, reason: &str) {
        let Resource { logical_id, kind, .. } = resource;
        let subject = Subject { stack: self.id(), logical_id, resource_type: kind.resource_type() };
        self.simulator.with(|world| world.show(subject, physical_id, status, reason));
    }
}

fn embedded(child: &Stack, succeeded: bool, verb: &str) -> Result<(), String> {
    succeeded
        .then_some(())
        .ok_or_else(|| format!("Embedded stack {} was not successfully {verb}.", child.id()))
}
