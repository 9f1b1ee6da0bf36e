//! What would make ECS refuse to delete the cluster, and what to do about each.

use std::collections::BTreeSet;

use serde::Serialize;

use super::summary::{GroupSummary, ProviderKind, ProviderSummary, hosts_of};
use crate::cli::output::abridged;
use crate::cli::survey::Survey;
use crate::model::action::count;
use crate::model::resources::Attachments;
use crate::plan::drain::fleet::TERMINATE;

#[derive(Debug, Serialize)]
pub struct Obstacle {
    pub kind: &'static str,
    pub message: String,
    pub next_step: String,
}

/// In the order in which to clear them.
pub fn find(survey: &Survey, providers: &[ProviderSummary]) -> Vec<Obstacle> {
    let cluster = survey.cluster.name();
    let mut obstacles = Vec::new();
    let mut add = |kind, message, next_step| obstacles.push(Obstacle { kind, message, next_step });
    if !survey.services.is_empty() {
        let names = abridged(survey.services.keys()).join(", ");
        add(
            "services",
            format!("{}: {names}", count(survey.services.len(), "service")),
            format!(
                "delete each with its stack, or with `aws ecs delete-service --force --cluster {cluster} \
                 --service NAME`"
            ),
        );
    }
    if survey.cluster.task_count > 0 {
        add(
            "tasks",
            format!("{} running or pending", count(survey.cluster.task_count as usize, "task")),
            format!(
                "a service's tasks go with it; wait for the rest, or stop them: `aws ecs list-tasks \
                 --cluster {cluster}` lists them"
            ),
        );
    }

    let mut accounted_for = BTreeSet::new();
    for provider @ ProviderSummary { name, registered, .. } in providers {
        if provider.kind == ProviderKind::ManagedInstances {
            add(
                "managed-instances-provider",
                format!("Managed Instances provider {name}"),
                format!(
                    "delete it with its stack, or with `aws ecs delete-capacity-provider --cluster {cluster} \
                     --capacity-provider {name}`"
                ),
            );
        } else if let Some(group) = &provider.group {
            if registered.total > 0 {
                let message = format!("{} of {name}", count(registered.total, "registered instance"));
                add("instances", message, how_to_empty(provider, group, cluster));
            }
        } else {
            continue;
        }
        accounted_for.extend(hosts_of(name, survey).into_iter().map(|host| &host.arn));
    }
    let others: Vec<_> = survey.hosts.iter().filter(|host| !accounted_for.contains(&host.arn)).collect();
    if !others.is_empty() {
        let ids = abridged(others.iter().map(|host| &host.instance_id)).join(", ");
        add(
            "other-instances",
            format!("{} of no provider's group: {ids}", count(others.len(), "registered instance")),
            deregister("terminate them, and deregister any that stay", cluster),
        );
    }
    if survey.cluster.attachments == Attachments::Updating {
        add("attachments", "its capacity providers are being updated".to_owned(), "wait".to_owned());
    }
    obstacles
}

fn deregister(advice: &str, cluster: &str) -> String {
    format!("{advice}: `aws ecs deregister-container-instance --cluster {cluster} --container-instance ARN`")
}

fn how_to_empty(provider: &ProviderSummary, group: &GroupSummary, cluster: &str) -> String {
    if group.draining_since.is_some() {
        return format!("let the drain finish: `ecs-capacity status {cluster} --watch` follows it");
    }
    if let Some(owner) = provider.owners.first() {
        let stack = &owner.stack;
        return format!(
            "see what deleting stack {stack} does with them: `ecs-capacity preview-delete {cluster} --stack {stack}`"
        );
    }
    let GroupSummary { name, instances, .. } = group;
    let steps = [
        (group.min > 0 || group.desired > 0).then(|| format!("set the sizes of group {name} to 0")),
        group.suspended.contains(TERMINATE).then(|| format!("resume {TERMINATE} in group {name}")),
        (instances.protected > 0).then(|| {
            let protected = count(instances.protected, "instance");
            format!("lift scale-in protection from {protected} (`aws autoscaling set-instance-protection`)")
        }),
        (instances.standby > 0)
            .then(|| format!("terminate {} in Standby", count(instances.standby, "instance"))),
        (instances.held_by_hook > 0).then(|| {
            let held = count(instances.held_by_hook, "instance");
            format!("complete the lifecycle hooks on {held} (`aws autoscaling complete-lifecycle-action`)")
        }),
        (provider.registered.disconnected > 0)
            .then(|| deregister("deregister those whose agent is disconnected", cluster)),
    ];
    match steps.into_iter().flatten().collect::<Vec<_>>() {
        steps if steps.is_empty() => format!("wait for group {name} to terminate them"),
        steps => format!("once their tasks are done, {}", steps.join("; then ")),
    }
}
