//! What CloudFormation's own handlers would make or change before our requests come.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::cli::error::Error;
use crate::cli::preview::deployment::{CLUSTER, GROUP, PROVIDER, Resource, SERVICE};
use crate::cli::preview::dry_run::DryRun;
use crate::cli::preview::report::Preview;
use crate::custom_resource::properties;
use crate::model::action::Action;
use crate::model::command::{Command, Verb};
use crate::model::resources::{
    Attachments, Cluster, Group, Provider, ProviderStatus, ProviderUpdate, WarmPool,
};
use crate::model::settings::{DISABLED, Field, Settings};
use crate::model::snapshot::Snapshot;
use crate::model::spec::ClusterRef;
use crate::stored::drain_record::Sizes;
use crate::stored::tags::Tagged;

fn tagged(resource: &Resource, name: &str, kind: &str) -> Tagged {
    let stack = &resource.owner.stack.id;
    let place = Vec::from_iter(stack.split(':').take(5)).join(":").replace(":cloudformation:", ":ecs:");
    let tags = [("stack-id", stack.as_str()), ("logical-id", resource.logical_id())];
    let tags = tags.map(|(key, value)| (format!("aws:cloudformation:{key}"), value.to_owned()));
    Tagged { name: name.to_owned(), arn: format!("{place}:{kind}/{name}"), tags: tags.into() }
}

fn size(group: &Resource, name: &str) -> Option<u32> {
    group.property(&[name])?.as_str()?.trim().parse().ok()
}

/// Adds the groups and providers that the deploy makes. They belong to no cluster yet.
pub fn make(resources: &[Resource], run: &mut DryRun, preview: &mut Preview) {
    let world = &mut run.model.world;
    for resource in resources.iter().filter(|it| it.is_new()) {
        let Some(name) = resource.physical_id() else { continue };
        let is_known = match resource.resource_type() {
            GROUP => {
                let sizes = size(resource, "MinSize").zip(size(resource, "MaxSize"));
                let (min, max) = sizes.unwrap_or_default();
                let sizes_now = Sizes { min, desired: size(resource, "DesiredCapacity").unwrap_or(min), max };
                world.groups.insert(name.to_owned(), Some(group(tagged(resource, name, "group"), sizes_now)));
                sizes.is_some()
            }
            PROVIDER => {
                let made = provider(resource, name);
                let is_known = made.group.is_some()
                    || !resource.declaration()["Properties"]["ManagedInstancesProvider"].is_null();
                world.providers.insert(name.to_owned(), Some(made));
                is_known
            }
            _ => true,
        };
        if !is_known {
            preview.unknowns.push(format!(
                "the sizes or the group of {} are not known until the deploy",
                resource.name()
            ));
        }
    }
}

fn group(tagged: Tagged, sizes: Sizes) -> Group {
    Group {
        tagged,
        sizes,
        suspended: BTreeSet::new(),
        members: Vec::new(),
        warm_pool: WarmPool::None,
        is_undeletable: false,
        has_load_balancer: false,
        launch_template: None,
    }
}

fn provider(resource: &Resource, name: &str) -> Provider {
    let value = |field| resource.property(&["AutoScalingGroupProvider", field]).unwrap_or_default();
    // Our settings resource has the same properties as AWS's provider.
    let fields = ["ManagedScaling", "ManagedTerminationProtection", "ManagedDraining"];
    let given: Value =
        fields.into_iter().map(|field| (field, value(field))).filter(|(_, it)| !it.is_null()).collect();
    let mut settings = Settings::from([
        (Field::Status, DISABLED),
        (Field::TargetCapacity, 100),
        (Field::MinimumScalingStepSize, 1),
        (Field::MaximumScalingStepSize, 10_000),
        (Field::InstanceWarmupPeriod, 300),
        (Field::ManagedTerminationProtection, DISABLED),
        (Field::ManagedDraining, DISABLED),
    ]);
    settings.extend(properties::settings(&given, "").spec.settings);
    let group = value("AutoScalingGroupArn");
    Provider {
        tagged: tagged(resource, name, "capacity-provider"),
        status: ProviderStatus::Active,
        group: group
            .as_str()
            .map(|it| it.split_once(":autoScalingGroupName/").map_or(it, |(_, name)| name).to_owned()),
        settings,
        update: ProviderUpdate::Idle,
    }
}

/// Before a command that attaches providers: its cluster exists, and their new groups have hosts in it.
pub async fn launch(
    cluster: &ClusterRef,
    command: &Command,
    resources: &[Resource<'_>],
    run: &mut DryRun<'_>,
) -> Result<(), Error> {
    let Some(name) = run.enter(cluster).await? else { return Ok(()) };
    let made = |resource_type, name: &str| {
        resources
            .iter()
            .find(|it| it.is_new() && it.resource_type() == resource_type && it.physical_id() == Some(name))
    };
    let world = &mut run.model.world;
    if let Some(resource) = made(CLUSTER, &name).filter(|_| !world.clusters.contains_key(&name)) {
        let cluster = Cluster {
            tagged: tagged(resource, &name, "cluster"),
            status: "ACTIVE".to_owned(),
            providers: Vec::new(),
            default_strategy: Default::default(),
            attachments: Attachments::Settled,
            registered_instances: 0,
            task_count: 0,
        };
        world.clusters.insert(name.clone(), Some(cluster));
        (world.hosts, world.service_names, world.unplaced_tasks) =
            (Some(Vec::new()), Some(BTreeSet::new()), Some(Vec::new()));
    }
    let Command::Providers(Verb::Apply(new, _)) = command else { return Ok(()) };
    let groups = new.spec.providers.iter().filter_map(|it| world.providers.get(it)?.as_ref()?.group.clone());
    let groups: Vec<_> = groups.filter(|group| made(GROUP, group).is_some()).collect();
    let has_hosts = |world: &Snapshot| {
        Ok(world
            .cluster(&name)?
            .map(|_| world.hosts(&name))
            .transpose()?
            .is_some_and(|hosts| !hosts.is_empty()))
    };
    if !groups.is_empty() && run.ask(has_hosts).await? {
        run.model.grown_groups.extend(groups);
        run.model.react();
    }
    Ok(())
}

/// Applies what matters of an update in place: a service's strategy, and a group's maximum.
pub async fn update(
    resource: &Resource<'_>,
    old: &Resource<'_>,
    run: &mut DryRun<'_>,
    preview: &mut Preview,
) -> Result<(), Error> {
    let Some(id) = resource.physical_id().filter(|_| resource.change().is_some() && !resource.is_new())
    else {
        return Ok(());
    };
    match resource.resource_type() {
        GROUP => {
            let Some(max) = size(resource, "MaxSize").filter(|max| Some(*max) != size(old, "MaxSize")) else {
                return Ok(());
            };
            run.ask(|world| world.groups([id]).map(drop)).await?;
            run.model.edit_group(id, |group| group.sizes.max = max);
        }
        SERVICE => {
            const STRATEGY: &str = "CapacityProviderStrategy";
            let [written_before, written] =
                [old, resource].map(|it| &it.declaration()["Properties"][STRATEGY]);
            let (before, after) = (old.property(&[STRATEGY]), resource.property(&[STRATEGY]));
            if before == after && (after.is_some() || written_before == written) {
                return Ok(());
            }
            let in_arn = id.split('/').nth(1).filter(|_| id.matches('/').count() == 2).map(Value::from);
            let asked = json!({ "Cluster": in_arn.or_else(|| resource.property(&["Cluster"])), "Service": id, STRATEGY: after });
            let parsed = properties::service(&asked, "");
            let Some(service) = parsed.target.filter(|_| after.is_some() && parsed.problems.is_empty())
            else {
                preview
                    .unknowns
                    .push(format!("the strategy of {} is not known until the deploy", resource.name()));
                return Ok(());
            };
            let Some(cluster) = run.enter(&service.cluster).await? else { return Ok(()) };
            run.ask(|world| world.services(&cluster, [service.name.as_str()]).map(drop)).await?;
            run.model.apply(&Action::Deploy {
                cluster,
                service: service.name,
                strategy: parsed.spec.strategy,
            });
            // It is CloudFormation's doing, and no request's.
            run.model.changes.clear();
            run.model.react();
        }
        _ => {}
    }
    Ok(())
}
