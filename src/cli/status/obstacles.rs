//! What would make ECS refuse to delete the cluster, and what to do about each.

use std::collections::BTreeSet;

use super::summary::{GroupSummary, Owner, ProviderKind, ProviderSummary, hosts_of};
use crate::cli::output::{Obstacle, abridged};
use crate::cli::survey::Survey;
use crate::model::action::count;
use crate::model::resources::Attachments;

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
            format!(
                "`ecs-capacity drain {cluster} --all --terminate` takes those of any group; terminate the rest, and \
                 deregister any that stay: `aws ecs deregister-container-instance --cluster {cluster} \
                 --container-instance ARN`"
            ),
        );
    }
    if survey.cluster.attachments == Attachments::Updating {
        add("attachments", "its capacity providers are being updated".to_owned(), "wait".to_owned());
    }
    obstacles
}

fn how_to_empty(provider: &ProviderSummary, group: &GroupSummary, cluster: &str) -> String {
    let drain = format!("`ecs-capacity drain {cluster} --provider {} --terminate`", provider.name);
    match provider.owners.first() {
        _ if group.is_being_drained() => {
            format!("let the drain finish: `ecs-capacity status {cluster} --watch` follows it")
        }
        Some(Owner { stack, .. }) => {
            format!(
                "see what deleting stack {stack} does with them: `ecs-capacity preview-delete --stack {stack}`"
            )
        }
        None => format!("let their tasks finish, and then terminate them: {drain}"),
    }
}
