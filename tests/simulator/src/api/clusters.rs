//! ECS operations on clusters.

use serde_json::{Value, json};

use super::input::{self, Page, failure, includes, text, texts};
use super::tags;
use crate::error::{ApiError, ApiResult};
use crate::{Cluster, Status, World};

pub(super) fn describe(world: &mut World, input: &Value) -> ApiResult {
    let mut asked = input::batch(world, &input["clusters"], ("clusters", 100), ApiError::invalid)?;
    if asked.is_empty() {
        asked.push("default");
    }
    let (mut clusters, mut failures) = (Vec::new(), Vec::new());
    for given in asked {
        let name = world.name_in("cluster", given);
        // Tags are kept by another system, so they and the rest are stale independently.
        let (time, tags_time) = (world.read_time(), world.read_time());
        let Some(cluster) = world.clusters.as_of(name, time) else {
            let arn =
                if name.starts_with("arn:") { name.into() } else { world.params.ecs_arn("cluster", name) };
            failures.push(failure(&arn, "MISSING"));
            continue;
        };
        let mut shown = show(world, cluster, includes(input, "ATTACHMENTS"));
        if let Some(tagged) = world.clusters.as_of(name, tags_time).filter(|_| includes(input, "TAGS")) {
            shown["tags"] = tags::show(world, text(&shown["clusterArn"]), &tagged.tags);
        }
        clusters.push(shown);
    }
    Ok(json!({ "clusters": clusters, "failures": failures }))
}

pub(super) fn list(world: &mut World, input: &Value) -> ApiResult {
    let page = Page::<String>::ecs(world, input, 100, 100)?;
    let live = world.all_clusters().filter(|cluster| cluster.status != Status::Inactive);
    let names = live.map(|cluster| cluster.name.clone()).collect();
    let (arns, token) = page.of(&names, |name| Some(world.params.ecs_arn("cluster", name)));
    Ok(json!({ "clusterArns": arns, "nextToken": token }))
}

pub(super) fn put_providers(world: &mut World, input: &Value) -> ApiResult {
    for member in ["cluster", "capacityProviders", "defaultCapacityProviderStrategy"] {
        if input[member].is_null() {
            return Err(ApiError::invalid(format!("{member} can not be null.")));
        }
    }
    let name = input::cluster(world, input)?;
    let listed = texts(&input["capacityProviders"]).into_iter();
    let listed: Vec<String> = listed.map(|name| world.name_in("capacity-provider", name).into()).collect();
    world.put_providers(&name, &listed, input::strategy(world, &input["defaultCapacityProviderStrategy"]))?;
    Ok(json!({ "cluster": show(world, world.cluster(&name), true) }))
}

/// Tags that weren't asked for come back empty, not absent.
fn show(world: &World, cluster: &Cluster, with_attachments: bool) -> Value {
    let contents = &world.contents[&cluster.name];
    let active = contents.services.iter().filter(|key| world.services[*key].status == Status::Active);
    let (pending, provisioning) = (contents.pending_tasks, contents.provisioning.len() as i64);
    json!({
        "clusterArn": world.params.ecs_arn("cluster", &cluster.name),
        "clusterName": cluster.name,
        "status": cluster.status,
        "registeredContainerInstancesCount": contents.registered.len(),
        "runningTasksCount": contents.live_tasks.values().sum::<i64>() - pending - provisioning,
        "pendingTasksCount": pending + provisioning * i64::from(world.switches.provisioning_counts_as_pending),
        "activeServicesCount": active.count(),
        "capacityProviders": cluster.providers,
        "defaultCapacityProviderStrategy": cluster.default_strategy,
        "attachmentsStatus": cluster.attachments_status.filter(|_| with_attachments),
        "attachments": with_attachments.then(|| attachments(world, cluster)),
        "tags": [],
    })
}

fn attachments(world: &World, cluster: &Cluster) -> Vec<Value> {
    let mut attachments = Vec::new();
    for provider in cluster.providers.iter().map(|name| world.provider(name)) {
        let failure = cluster.failed_attachments.get(&provider.name);
        let mut details = vec![json!({ "name": "capacityProviderName", "value": provider.name })];
        details.extend(failure.map(|detail| json!({ "name": "statusReason", "value": detail })));
        let status = match failure {
            _ if cluster.is_busy() => "PRECREATED",
            Some(_) => "FAILED",
            None => "CREATED",
        };
        let has_group = provider.group().is_some();
        let kinds = [
            ("as_policy", provider.settings.managed_scaling || failure.is_some()),
            ("managed_draining", has_group && provider.settings.managed_draining && failure.is_none()),
        ];
        for (kind, _) in kinds.into_iter().filter(|(_, present)| *present) {
            let id = format!("{kind}-{}", provider.name);
            attachments.push(json!({ "id": id, "type": kind, "status": status, "details": details }));
        }
    }
    attachments
}
