//! The requests that CloudFormation would send for one of our resources, and playing them.

use serde_json::{Value, json};

use super::deployment::{Properties, Resource};
use super::dry_run::DryRun;
use super::report::Forecast;
use super::{context, schedule};
use crate::cli::error::Error;
use crate::custom_resource::Request;
use crate::model::command::{Command, Verb};
use crate::model::spec::{ClusterRef, Parsed};
use crate::plan::{Premise, job_for};
use crate::stored::id::{Holder, PhysicalId};

/// `old` is what an Update starts from.
pub fn request(
    request_type: &str,
    resource: &Resource,
    new: &Properties,
    old: Option<&Properties>,
) -> Request {
    let event = json!({
        "RequestType": request_type,
        "RequestId": format!("preview-{request_type}"),
        "ResponseURL": "http://localhost/",
        "StackId": resource.owner.stack.id,
        "LogicalResourceId": resource.logical_id(),
        "PhysicalResourceId": resource.physical_id(),
        "ResourceType": resource.resource_type(),
        "ResourceProperties": new.known,
        "OldResourceProperties": old.map(|old| &old.known),
    });
    Request::read(&event).expect("the envelope is whole")
}

/// The cluster that a command works in. Settings belong to none.
pub fn cluster_of(command: &Command) -> Option<ClusterRef> {
    let in_id = |id: &Option<PhysicalId>| {
        let target = &id.as_ref()?.generation()?.target;
        Some(ClusterRef::Name(target.split('/').next()?.to_owned()))
    };
    match command {
        Command::Providers(Verb::Apply(new, _)) => new.target.clone(),
        Command::Providers(Verb::Delete(hint, id)) => in_id(id).or(hint.target.clone()),
        Command::Service(Verb::Apply(new, _)) => Some(new.target.clone()?.cluster),
        Command::Service(Verb::Delete(hint, id)) => in_id(id).or_else(|| Some(hint.target.clone()?.cluster)),
        Command::Settings(_) | Command::Unknown(_) | Command::NeverCreated => None,
    }
}

impl DryRun<'_> {
    /// Plays `command`, which is that of `request`, or of the Delete that follows it.
    pub async fn foresee(
        &mut self,
        request: &Request,
        command: Command,
        premise: &Premise,
        forecast: Forecast,
    ) -> Result<Forecast, Error> {
        if let Some(cluster) = cluster_of(&command) {
            self.enter(&cluster).await?;
        }
        let holder = Holder::new(&request.stack_id, &request.logical_id);
        let schedule = schedule(self.now, request.service_timeout);
        let mut me = context(holder, &request.stack_id, premise.clone(), request.digest(), schedule);
        me.logical_id.clone_from(&request.logical_id);
        self.complete(job_for(command, me), request.service_timeout, forecast).await
    }

    /// The Delete of a resource as it is now. Its physical id and its claims make up for most of what its
    /// template can't tell, and `assumptions` gets a line for the rest.
    pub async fn foresee_delete(
        &mut self,
        resource: &Resource<'_>,
        resolved: &Value,
        premise: &Premise,
        assumptions: &mut Vec<String>,
    ) -> Result<Forecast, Error> {
        let properties = resource.properties(resolved);
        let request = request("Delete", resource, &properties, None);
        let mut command = request.command();
        if let (Command::Providers(Verb::Delete(hint, _)), false) =
            (&mut command, properties.unknown.is_empty())
        {
            *hint = Parsed::unknown(hint.spec.clone());
            let options = ["Properties", "ServiceTimeout", "DrainTimeout", "OnDrainTimeout", "MoveServices"];
            let unknown = properties.unknown.iter().filter(|name| options.contains(&name.as_str()));
            assumptions.extend(
                unknown.map(|it| {
                    format!("{it} of {} can't be resolved, so the default is used", resource.name())
                }),
            );
        }
        let subject = match &command {
            Command::Providers(Verb::Delete(hint, _)) => {
                Vec::from_iter(hint.spec.providers.iter().cloned()).join(", ")
            }
            _ => resource
                .physical_id()
                .and_then(|id| Some(PhysicalId::parse(id)?.generation()?.target.clone()))
                .unwrap_or_default(),
        };
        let forecast = Forecast::about("Delete", resource);
        let forecast = if subject.is_empty() { forecast } else { Forecast { subject, ..forecast } };
        self.foresee(&request, command, premise, forecast).await
    }
}
