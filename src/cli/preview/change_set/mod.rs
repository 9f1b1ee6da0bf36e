//! What executing a change set would do: its Creates and Updates, and then its cleanup.

mod natives;
mod records;

use std::collections::BTreeSet;

use serde_json::Value;

use super::deployment::{Deployment, Doubts, Proposed, Resource, SERVICE};
use super::dry_run::DryRun;
use super::remains::Teardown;
use super::report::{Forecast, Preview, Prospect};
use super::requests::{cluster_of, request};
use super::teardown::clusters_of;
use super::warnings;
use crate::cli::error::Error;
use crate::cli::observer::Observer;
use crate::cli::output::Reason;
use crate::model::command::{Command, Verb};
use crate::model::snapshot::Snapshot;
use crate::plan::{Declarations, Premise};
use crate::stored::id::{PhysicalId, name_in};

/// `name` is the change set's name, which needs its `stack`, or its id.
pub async fn of_change_set(
    observer: &mut Observer,
    stack: Option<&str>,
    name: &str,
) -> Result<Preview, Error> {
    [name].into_iter().chain(stack).try_for_each(|it| observer.require_region_of(it))?;
    let proposal =
        observer.aws.proposal(name, stack, false).await.map_err(|fault| observer.explain(fault))?;
    let of_stack = stack.map(|stack| format!(" of stack {stack}")).unwrap_or_default();
    let proposal = proposal.ok_or_else(|| observer.not_found(format!("change set {name}{of_stack}")))?;
    let mut world = Snapshot::default();
    let top = observer.stack(&proposal.stack_id, &mut world).await?;
    let top = top.ok_or_else(|| observer.not_found(format!("stack {}", proposal.stack_id)))?;
    let before = Deployment::read(observer, top, &mut world).await?;
    let mut proposed = Proposed { observer, world: &mut world, doubts: Doubts::default() };
    let after = proposed.apply(&before, proposal, Default::default(), "").await?;
    let Doubts { unknowns, assumptions, warnings } = proposed.doubts;
    let preview = Preview { unknowns, assumptions, warnings, ..Preview::default() };

    let mut deploy = Deploy {
        before: &before,
        after: &after,
        run: DryRun::new(observer, world),
        preview,
        replaced: BTreeSet::new(),
    };
    for resource in after.resources() {
        deploy
            .preview
            .warnings
            .extend(warnings::retention(&resource).or_else(|| warnings::force_deleter(&resource)));
    }
    if deploy.go_forward().await? {
        deploy.clean_up().await?;
    }
    Ok(deploy.preview.finish(deploy.run.assumptions()))
}

struct Deploy<'a> {
    before: &'a Deployment,
    after: &'a Deployment,
    run: DryRun<'a>,
    preview: Preview,
    /// The names of our resources whose Update gives a new physical id.
    replaced: BTreeSet<String>,
}

/// A resource's properties before (0) or after (1), as far as the change set has resolved them.
fn resolved(resource: &Resource, side: usize) -> Value {
    resource.change().map(|change| change.values[side].clone()).unwrap_or_default()
}

impl Deploy<'_> {
    /// Whether the deploy would reach its cleanup.
    async fn go_forward(&mut self) -> Result<bool, Error> {
        records::begin(self.after, &mut self.run.model.world.stacks);
        let (before, after) = (self.before, self.after);
        let resources = after.resources();
        natives::make(&resources, &mut self.run, &mut self.preview);
        for resource in &resources {
            let old = before.find(&resource.path);
            if resource.kind().is_none() {
                let Some(old) = old else { continue };
                natives::update(resource, &old, &mut self.run, &mut self.preview).await?;
            } else if let Some(forecast) = self.apply(resource, old.as_ref(), &resources).await? {
                let is_refused = forecast.verdict == Prospect::WouldBeRefused;
                self.preview.add(forecast);
                if is_refused {
                    self.preview
                        .assumptions
                        .push("the stack then rolls back, and sends no later request".to_owned());
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// `None` if the resource gets no request.
    async fn apply(
        &mut self,
        resource: &Resource<'_>,
        old: Option<&Resource<'_>>,
        all: &[Resource<'_>],
    ) -> Result<Option<Forecast>, Error> {
        let new_values = resource.properties(&resolved(resource, 1));
        let old_values = old.map(|old| old.properties(&resolved(resource, 0)));
        let unknown: BTreeSet<_> =
            new_values.unknown.iter().chain(old_values.iter().flat_map(|it| &it.unknown)).collect();
        let may_differ =
            old_values.as_ref() != Some(&new_values) || !unknown.is_empty() && resource.change().is_some();
        if !may_differ {
            return Ok(None);
        }
        let request_type = if old.is_some() { "Update" } else { "Create" };
        let request = request(request_type, resource, &new_values, old_values.as_ref());
        let (command, mut forecast) = (request.command(), Forecast::about(request_type, resource));
        let mut doubts: Vec<_> =
            unknown.iter().map(|name| format!("{name} is not known until the deploy")).collect();
        if let Command::Service(Verb::Apply(new, _)) = &command
            && let Some(service) = new.target.as_ref().map(|target| &target.name)
            && all.iter().any(|it| {
                it.is_new() && it.resource_type() == SERVICE && it.physical_id().map(name_in) == Some(service)
            })
        {
            doubts.push(format!("service {service} does not exist until the deploy"));
        }
        if !doubts.is_empty() {
            self.preview
                .unknowns
                .push(format!("what {} does, and any cleanup of it, is not shown", resource.name()));
            forecast.block(
                Prospect::CouldNotTell,
                doubts.into_iter().map(|message| Reason { kind: "unknown-value", message }),
            );
            return Ok(Some(forecast));
        }
        if let Some(cluster) = cluster_of(&command) {
            natives::launch(&cluster, &command, all, &mut self.run).await?;
        }
        let forecast = self.run.foresee(&request, command, &Premise::Sent, forecast).await?;
        let old_id = old.and_then(Resource::physical_id).and_then(PhysicalId::parse);
        if forecast.replaces(old_id.as_ref()) {
            self.replaced.insert(resource.name());
        }
        Ok(Some(forecast))
    }

    async fn clean_up(&mut self) -> Result<(), Error> {
        let (before, after) = (self.before, self.after);
        let mut going = Vec::new();
        for old in before.resources() {
            let name = old.name();
            let is_kept = match after.find(&old.path) {
                Some(new) if new.is_new() || self.replaced.contains(&name) => {
                    new.keeps(Declarations::replace_policy)
                }
                Some(_) => continue,
                None => {
                    let depth = (0..old.path.len()).find(|last| after.find(&old.path[..=*last]).is_none());
                    let is_kept = before.retains(&old, depth.unwrap_or_default());
                    self.preview.warnings.extend(warnings::removal(&old).filter(|_| is_kept != Some(true)));
                    is_kept
                }
            };
            match is_kept {
                Some(true) if old.kind().is_some() => self
                    .preview
                    .warnings
                    .push(format!("a policy retains the old {name}, so the cleanup sends it no Delete")),
                Some(true) => {}
                None if old.is_followed() => {
                    self.preview.unknowns.push(format!(
                        "the policy of {name} can't be resolved: this preview shows it deleted"
                    ));
                    going.push(old);
                }
                Some(false) | None => going.push(old),
            }
        }
        if going.is_empty() {
            return Ok(());
        }
        records::clean_up(after, &going, &mut self.run).await?;
        let values = |old: &Resource| after.find(&old.path).map(|new| resolved(&new, 0)).unwrap_or_default();
        let teardown = Teardown { deployment: before, going: &going };
        teardown.play(&clusters_of(before), &Premise::Sent, values, &mut self.run, &mut self.preview).await
    }
}
