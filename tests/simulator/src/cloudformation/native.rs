//! What CloudFormation's own handlers do for clusters, groups, providers and services.

use std::time::Duration;

use super::template::Kind;
use crate::world::model::*;
use crate::world::service_key;
use crate::{ServiceSpec, Simulator, World};

/// The delete handler's timeout in the schema of `AWS::AutoScaling::AutoScalingGroup`.
const GROUP_TIMEOUT: Duration = Duration::from_secs(240 * 60);
const SERVICE_TIMEOUT: Duration = Duration::from_secs(180 * 60);
const CLUSTER_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// Makes the resource, with the tags that say which stack did (cfn-roadmap#1222). Returns its physical id.
pub(super) fn create(world: &mut World, kind: &Kind, stack_tags: Tags) -> Result<String, String> {
    let tags = match kind.clone() {
        Kind::Cluster(name) if world.live_cluster(&name).is_ok() => {
            return Err(format!("{name} already exists"));
        }
        Kind::Cluster(name) => {
            world.add_cluster(&name);
            Ok(&mut world.clusters.edit(&name).tags)
        }
        Kind::Group(spec) => {
            world.create_group(spec.clone()).map(|()| &mut world.groups.edit(&spec.name).tags)
        }
        Kind::Provider(spec) => {
            world.create_provider(spec.clone()).map(|()| &mut world.providers.edit(&spec.name).tags)
        }
        // A service gets no such tags (resource schema, cfn-roadmap#2062), and its id is its ARN.
        Kind::Service(spec) => {
            let arn = world.params.ecs_arn("service", &service_key(&spec.cluster, &spec.name));
            return world.create_service(spec).map(|()| arn).map_err(|error| error.to_string());
        }
        Kind::Association { cluster, providers } => {
            let put = world.put_providers(&cluster, &providers, Vec::new());
            return put.map(|()| cluster).map_err(|error| error.to_string());
        }
        Kind::Custom { .. } | Kind::Nested(_) | Kind::Failing => {
            return Err("This resource always fails.".into());
        }
    };
    tags.map_err(|error| error.to_string())?.extend(stack_tags);
    Ok(kind.name().unwrap_or_default().into())
}

/// Changes sizes, settings, the desired count or the strategy in place.
pub(super) async fn update(simulator: &Simulator, old: &Kind, new: &Kind) -> Result<(), String> {
    match (old, new) {
        (Kind::Group(_), Kind::Group(spec)) => simulator.with(|world| {
            let group = world.group_mut(&spec.name);
            (group.protects_new_instances, group.deletion_protection) =
                (spec.protected, spec.deletion_protection);
            world.resize_group(&spec.name, (spec.min, spec.desired, spec.max))
        }),
        (Kind::Provider(old), Kind::Provider(spec)) if old.group == spec.group => {
            let is_accepted =
                |world: &mut World| world.update_provider(&spec.name, spec.settings.clone()).is_ok();
            return wait(simulator, CLUSTER_TIMEOUT, is_accepted).await;
        }
        (Kind::Service(old), Kind::Service(spec)) if old.cluster == spec.cluster => simulator.with(|world| {
            if old.strategy != spec.strategy {
                let follows_default = spec.strategy.is_empty() && spec.launch_type.is_none();
                let default = follows_default.then(|| world.cluster(&spec.cluster).default_strategy.clone());
                world.redeploy(&spec.cluster, &spec.name, default.unwrap_or(spec.strategy.clone()))?;
            }
            world.scale_service(&spec.cluster, &spec.name, spec.desired);
            Ok(())
        }),
        _ => {
            return Err(
                "CloudFormation cannot update a stack when a custom-named resource requires replacing."
                    .into(),
            );
        }
    }
    .map_err(|error| error.to_string())
}

/// Waits for a resource that was just made or changed.
pub(super) async fn stabilize(simulator: &Simulator, kind: &Kind) -> Result<(), String> {
    match kind {
        Kind::Group(spec) => {
            let is_full = |world: &mut World| {
                let (group, counted) = (world.group(&spec.name), &world.fleets[&spec.name].counted);
                (counted.len() >= group.desired as usize || group.suspended.contains("Launch"))
                    && counted.iter().all(|id| world.instance(id).lifecycle == Lifecycle::InService)
            };
            wait(simulator, GROUP_TIMEOUT, is_full).await
        }
        Kind::Association { cluster, .. } => settle(simulator, cluster).await,
        Kind::Service(spec) => stabilize_service(simulator, spec).await,
        _ => Ok(()),
    }
}

async fn stabilize_service(simulator: &Simulator, spec: &ServiceSpec) -> Result<(), String> {
    let mut tripped = false;
    let has_ended = |world: &mut World| {
        let service = world.service(&spec.cluster, &spec.name);
        tripped |= service.deployments.iter().any(|deployment| deployment.rollout == Rollout::Failed);
        service.rollout() != Rollout::InProgress
    };
    wait(simulator, SERVICE_TIMEOUT, has_ended).await?;
    // A rollback of the stack replaces a failed deployment, and isn't failed by it.
    let service = simulator.service(&spec.cluster, &spec.name);
    let was_undone = tripped && !spec.strategy.is_empty() && service.strategy() != spec.strategy;
    if service.rollout() == Rollout::Failed || was_undone {
        return Err("ECS Deployment Circuit Breaker was triggered".into());
    }
    Ok(())
}

pub(super) async fn delete(simulator: &Simulator, kind: &Kind) -> Result<(), String> {
    match kind {
        // The handler never deregisters instances (resource schema).
        Kind::Cluster(name) => {
            settle(simulator, name).await?;
            match simulator.with(|world| world.delete_cluster(name)) {
                Err(error) if error.code != "ClusterNotFoundException" => Err(error.to_string()),
                _ => Ok(()),
            }
        }
        // It sets 0/0/0 and waits, so a protected instance hangs it (aws-cdk#18179).
        Kind::Group(spec) => {
            let name = &spec.name;
            if simulator.with(|world| world.has_group(name) && world.group(name).deletion_protection) {
                return Err(format!("Group {name} has deletion protection, and can't be deleted."));
            }
            simulator.with(|world| empty_group(world, name));
            let emptied = wait(simulator, GROUP_TIMEOUT, |world| world.fleets[name].present.is_empty()).await;
            simulator.with(|world| match &emptied {
                _ if !world.has_group(name) => {}
                Ok(()) => world.delete_group(name),
                Err(_) => world.group_mut(name).deleting = false,
            });
            emptied
        }
        // It puts an empty list, and drains nothing.
        Kind::Association { cluster, .. } => {
            settle(simulator, cluster).await?;
            simulator
                .with(|world| world.put_providers(cluster, &[], Vec::new()))
                .map_err(|error| error.to_string())?;
            settle(simulator, cluster).await
        }
        Kind::Provider(spec) => simulator.with(|world| world.delete_provider(&spec.name)),
        Kind::Service(ServiceSpec { cluster, name, .. }) => {
            simulator.with(|world| world.delete_service(cluster, name));
            wait(simulator, SERVICE_TIMEOUT, |world| world.service(cluster, name).status == Status::Inactive)
                .await
        }
        Kind::Custom { .. } | Kind::Nested(_) | Kind::Failing => Ok(()),
    }
}

async fn settle(simulator: &Simulator, cluster: &str) -> Result<(), String> {
    wait(simulator, CLUSTER_TIMEOUT, |world| !world.cluster(cluster).is_busy()).await
}

fn empty_group(world: &mut World, name: &str) {
    if !world.has_group(name) {
        return;
    }
    world.resize_group(name, (0, 0, 0)).expect("0/0/0 is consistent");
    let is_locked = world.switches.stacks.emptying_locks_group;
    let group = world.group_mut(name);
    group.deleting = is_locked;
    if let Some(pool) = &mut group.warm_pool {
        pool.deleting = true;
    }
}

async fn wait(
    simulator: &Simulator,
    limit: Duration,
    done: impl FnMut(&mut World) -> bool,
) -> Result<(), String> {
    match simulator.wait_until(limit, done).await {
        true => Ok(()),
        false => Err(format!("The resource did not stabilize in {} minutes.", limit.as_secs() / 60)),
    }
}
