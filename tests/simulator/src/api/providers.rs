//! ECS operations on capacity providers.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::input::{self, Page, failure, includes, number, text};
use super::tags;
use crate::error::{ApiError, ApiResult};
use crate::{Provider, ProviderKind, ProviderSettings, Status, World};

/// The reason of a failure too, where other resources have `MISSING`.
const NO_SUCH_PROVIDER: &str =
    "The specified capacity provider does not exist. Specify a valid name or ARN and try again.";

/// It takes 100 names, but pages at 10 (ECS API model).
pub(super) fn describe(world: &mut World, input: &Value) -> ApiResult {
    let asked =
        input::batch(world, &input["capacityProviders"], ("capacityProviders", 100), ApiError::invalid)?;
    let page = Page::<String>::ecs(world, input, 10, 10)?;
    let (time, tags_time) = (world.read_time(), world.read_time());
    let mut names: BTreeSet<String> =
        asked.iter().map(|name| world.name_in("capacity-provider", name).into()).collect();
    if asked.is_empty() {
        let live = world.all_providers().filter(|provider| provider.status != Status::Inactive);
        names = live.map(|provider| provider.name.clone()).collect();
    }
    if !input["cluster"].is_null() {
        let cluster = world.live_cluster(text(&input["cluster"]))?;
        names.retain(|name| cluster.has(name) || world.providers.get(name).is_none());
    }
    let (found, token) = page.of(&names, |name| Some(name.clone()));
    let (mut providers, mut failures) = (Vec::new(), Vec::new());
    for name in found {
        let arn = if name.starts_with("arn:") {
            name.clone()
        } else {
            world.params.ecs_arn("capacity-provider", &name)
        };
        let Some(provider) = world.providers.as_of(&name, time) else {
            failures.extend((!asked.is_empty()).then(|| failure(&arn, NO_SUCH_PROVIDER)));
            continue;
        };
        let mut shown = show(world, provider);
        if let Some(tagged) = world.providers.as_of(&name, tags_time).filter(|_| includes(input, "TAGS")) {
            shown["tags"] = tags::show(world, &arn, &tagged.tags);
        }
        providers.push(shown);
    }
    Ok(json!({ "capacityProviders": providers, "failures": failures, "nextToken": token }))
}

pub(super) fn update(world: &mut World, input: &Value) -> ApiResult {
    let name = world.name_in("capacity-provider", text(&input["name"]));
    let provider = world.providers.get(name).filter(|provider| provider.status == Status::Active);
    let provider = provider.ok_or_else(|| ApiError::client(NO_SUCH_PROVIDER))?;
    let change = &input["autoScalingGroupProvider"];
    if provider.kind == ProviderKind::Fargate {
        return Err(ApiError::client(
            "The specified capacity provider is reserved and cannot be modified by this operation. Specify a \
             valid name or ARN and try again.",
        ));
    }
    if provider.is_managed_instances() || change.is_null() {
        return Err(ApiError::invalid("The update doesn't match the type of the capacity provider."));
    }
    let settings = changed(provider.settings.clone(), change, world.switches.omitted_scaling_fields_reset)?;
    world.update_provider(name, settings)?;
    world.check_not_foreign(name, "UpdateCapacityProvider");
    Ok(json!({ "capacityProvider": show(world, world.provider(name)) }))
}

/// An omitted `managedScaling` block is kept (ECS guide). The ranges are the ECS API model's.
fn changed(
    mut settings: ProviderSettings,
    change: &Value,
    omitted_reset: bool,
) -> ApiResult<ProviderSettings> {
    let scaling = &change["managedScaling"];
    if omitted_reset && !scaling.is_null() {
        let ProviderSettings { termination_protection, managed_draining, .. } = settings;
        settings =
            ProviderSettings { termination_protection, managed_draining, ..ProviderSettings::default() };
    }
    for (field, name, range) in [
        (&mut settings.target_capacity, "targetCapacity", 1..=100),
        (&mut settings.minimum_step, "minimumScalingStepSize", 1..=10_000),
        (&mut settings.maximum_step, "maximumScalingStepSize", 1..=10_000),
        (&mut settings.warmup_seconds, "instanceWarmupPeriod", 0..=10_000),
    ] {
        *field = number(&scaling[name]).unwrap_or(*field);
        if !range.contains(field) {
            return Err(ApiError::invalid(format!("The specified {name} value '{field}' is invalid.")));
        }
    }
    if settings.minimum_step > settings.maximum_step {
        return Err(ApiError::invalid("The minimum scaling step size can't exceed the maximum."));
    }
    for (field, value) in [
        (&mut settings.managed_scaling, &scaling["status"]),
        (&mut settings.termination_protection, &change["managedTerminationProtection"]),
        (&mut settings.managed_draining, &change["managedDraining"]),
    ] {
        match value.as_str() {
            None => {}
            Some(word @ ("ENABLED" | "DISABLED")) => *field = word == "ENABLED",
            Some(word) => {
                return Err(ApiError::invalid(format!("'{word}' is neither ENABLED nor DISABLED.")));
            }
        }
    }
    Ok(settings)
}

fn show(world: &World, provider: &Provider) -> Value {
    let mut shown = json!({
        "capacityProviderArn": world.params.ecs_arn("capacity-provider", &provider.name),
        "name": provider.name,
        "status": provider.status,
        "updateStatus": provider.update_status,
        "updateStatusReason": provider.update_reason,
        "tags": [],
    });
    let word = |enabled: bool| if enabled { "ENABLED" } else { "DISABLED" };
    let settings = &provider.settings;
    match &provider.kind {
        ProviderKind::Fargate => shown["type"] = json!(provider.name),
        ProviderKind::ManagedInstances { cluster } => {
            shown["type"] = json!("MANAGED_INSTANCES");
            shown["cluster"] = json!(cluster);
            shown["managedInstancesProvider"] = json!({});
        }
        ProviderKind::AutoScaling { group } => {
            let by_name = world.switches.provider_reports_group_name;
            shown["type"] = json!("EC2_AUTOSCALING");
            shown["autoScalingGroupProvider"] = json!({
                "autoScalingGroupArn": if by_name { group.clone() } else { world.params.group_arn(group) },
                "managedScaling": {
                    "status": word(settings.managed_scaling),
                    "targetCapacity": settings.target_capacity,
                    "minimumScalingStepSize": settings.minimum_step,
                    "maximumScalingStepSize": settings.maximum_step,
                    "instanceWarmupPeriod": settings.warmup_seconds,
                },
                "managedTerminationProtection": word(settings.termination_protection),
                "managedDraining": word(settings.managed_draining),
            });
        }
    }
    shown
}
