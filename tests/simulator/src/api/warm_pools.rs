//! Auto Scaling operations on warm pools.

use serde_json::{Value, json};

use super::groups::{addressed, find, show_instance};
use super::input::{Page, flag, number, text};
use crate::error::{ApiError, ApiResult};
use crate::{Lifecycle, WarmPool, World};

pub(super) fn show(pool: &WarmPool) -> Value {
    json!({
        "MinSize": pool.min_size,
        "MaxGroupPreparedCapacity": pool.max_prepared,
        "PoolState": pool.state,
        "InstanceReusePolicy": pool.reuse_on_scale_in.then(|| json!({ "ReuseOnScaleIn": true })),
        "Status": pool.deleting.then_some("PendingDelete"),
    })
}

pub(super) fn describe(world: &mut World, input: &Value) -> ApiResult {
    let page = Page::<String>::auto_scaling(world, input, 50)?;
    let group = find(world, text(&input["AutoScalingGroupName"]))?;
    let state = group.warm_pool.as_ref().map(|pool| pool.state).unwrap_or_default();
    let (instances, token) = page.of(&world.fleets[&group.name].present, |id| {
        let instance = Some(world.instance(id)).filter(|found| found.lifecycle.is_warm())?;
        let mut shown = show_instance(world, instance);
        if instance.lifecycle == Lifecycle::Warmed {
            shown["LifecycleState"] = json!(format!("Warmed:{state:?}"));
        }
        Some(shown)
    });
    let configuration = group.warm_pool.as_ref().map(show);
    Ok(json!({ "WarmPoolConfiguration": configuration, "Instances": instances, "NextToken": token }))
}

/// A `MaxGroupPreparedCapacity` of -1 removes the one that was set (Auto Scaling API model).
pub(super) fn put(world: &mut World, input: &Value) -> ApiResult {
    let name = addressed(world, input)?;
    let group = world.group(name);
    let former = group.warm_pool.clone().unwrap_or_default();
    if former.deleting || group.deleting {
        return Err(ApiError::validation(format!("The warm pool of group {name} is pending delete.")));
    }
    let invalid = |member: &str| ApiError::validation(format!("{member} is invalid."));
    let size = |member: &str, size: i64| u32::try_from(size).map_err(|_| invalid(member));
    let pool = WarmPool {
        min_size: size("MinSize", number(&input["MinSize"]).unwrap_or(0))?,
        max_prepared: match number(&input["MaxGroupPreparedCapacity"]) {
            None => former.max_prepared,
            Some(-1) => None,
            Some(given) => Some(size("MaxGroupPreparedCapacity", given)?),
        },
        state: serde_json::from_value::<Option<_>>(input["PoolState"].clone())
            .map_err(|_| invalid("PoolState"))?
            .unwrap_or_default(),
        reuse_on_scale_in: flag(&input["InstanceReusePolicy"]["ReuseOnScaleIn"]),
        deleting: false,
    };
    world.group_mut(name).warm_pool = Some(pool);
    Ok(json!({}))
}

/// Force ends the instances that wait for a hook or are retained too (Auto Scaling API model).
pub(super) fn delete(world: &mut World, input: &Value) -> ApiResult {
    let name = addressed(world, input)?;
    let warm = world.instances_of(name).filter(|instance| instance.lifecycle.is_warm());
    let warm: Vec<_> = warm.map(|instance| (instance.id.clone(), instance.lifecycle)).collect();
    if !flag(&input["ForceDelete"]) && !warm.is_empty() {
        return Err(ApiError::new(
            "ResourceInUse",
            "You cannot delete a warm pool that still has instances.",
        ));
    }
    let pool = world.group_mut(name).warm_pool.as_mut();
    pool.ok_or_else(|| ApiError::validation(format!("No warm pool found for group {name}")))?.deleting = true;
    for (id, lifecycle) in warm {
        if lifecycle.is_retained() || lifecycle == Lifecycle::WarmedTerminatingWait {
            world.release_held(&id, "DeleteWarmPool");
        }
    }
    Ok(json!({}))
}
