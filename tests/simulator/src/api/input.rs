//! What every handler needs: reading members, batch limits and paging.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::str::FromStr;

use serde_json::{Value, json};

use crate::error::{ApiError, ApiResult};
use crate::{StrategyItem, ViolationKind, World};

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn texts(value: &Value) -> Vec<&str> {
    items(value).iter().map(text).collect()
}

/// A JSON number, or the digits of a form field.
pub(crate) fn number(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

pub(crate) fn flag(value: &Value) -> bool {
    *value == true || *value == "true"
}

pub(crate) fn includes(input: &Value, what: &str) -> bool {
    texts(&input["include"]).contains(&what)
}

/// The last part of an ARN, or a bare id.
pub(crate) fn last_part(arn: &str) -> &str {
    arn.rsplit('/').next().unwrap_or(arn)
}

pub(crate) fn failure(arn: &str, reason: &str) -> Value {
    json!({ "arn": arn, "reason": reason })
}

/// The cluster that an ECS call addresses.
pub(crate) fn cluster(world: &World, input: &Value) -> ApiResult<String> {
    Ok(world.live_cluster(input["cluster"].as_str().unwrap_or("default"))?.name.clone())
}

pub(crate) fn strategy(world: &World, value: &Value) -> Vec<StrategyItem> {
    let item = |item: &Value| StrategyItem {
        provider: world.name_in("capacity-provider", text(&item["capacityProvider"])).into(),
        weight: number(&item["weight"]).unwrap_or(0),
        base: number(&item["base"]).unwrap_or(0),
    };
    items(value).iter().map(item).collect()
}

pub(crate) type Refusal = fn(String) -> ApiError;

/// A list of at most `limit` items. The wording is from myaws#25.
pub(crate) fn batch<'a>(
    world: &mut World,
    value: &'a Value,
    (noun, limit): (&str, usize),
    refuse: Refusal,
) -> ApiResult<Vec<&'a str>> {
    let batch = texts(value);
    if batch.len() > limit {
        world.violate(ViolationKind::OversizedBatch, format!("{} {noun} in one call", batch.len()));
        return Err(refuse(format!("{noun} can have at most {limit} items.")));
    }
    Ok(batch)
}

/// Like [`batch`], for ECS lists that can't be empty.
pub(crate) fn ecs_batch<'a>(
    world: &mut World,
    value: &'a Value,
    limit: (&str, usize),
) -> ApiResult<Vec<&'a str>> {
    if items(value).is_empty() {
        return Err(ApiError::invalid(format!("{} cannot be empty.", limit.0)));
    }
    batch(world, value, limit, ApiError::invalid)
}

/// One page of a listing. Its token is the last key seen, so changes between pages skip nothing.
pub(crate) struct Page<K> {
    after: Option<K>,
    size: usize,
}

impl<K: Ord + Clone + FromStr + ToString> Page<K> {
    pub fn ecs(world: &mut World, input: &Value, default: i64, max: i64) -> ApiResult<Self> {
        let size = number(&input["maxResults"]).unwrap_or(default);
        Self::new(world, &input["nextToken"], (size, max), ApiError::invalid)
    }

    pub fn auto_scaling(world: &mut World, input: &Value, max: i64) -> ApiResult<Self> {
        let size = number(&input["MaxRecords"]).unwrap_or(50);
        Self::new(world, &input["NextToken"], (size, max), ApiError::validation)
    }

    fn new(world: &mut World, token: &Value, (size, max): (i64, i64), refuse: Refusal) -> ApiResult<Self> {
        if !(1..=max).contains(&size) {
            world
                .violate(ViolationKind::OversizedBatch, format!("a page of {size} where {max} is the limit"));
            return Err(refuse(format!("The page size must be between 1 and {max}.")));
        }
        let after = match token.as_str().filter(|token| *token != "start") {
            None => None,
            Some(token) => {
                let key = token.strip_prefix("after:").and_then(|key| key.parse().ok());
                Some(key.ok_or_else(|| refuse("The token is invalid.".into()))?)
            }
        };
        let is_short = world.chance(world.faults.short_pages);
        let size = if is_short { world.rng.i64(0..size) >> world.rng.u32(..8) } else { size };
        Ok(Self { after, size: size as usize })
    }

    /// The page's items, and the token of the next one. `show` leaves a key out by returning `None`.
    pub fn of<T>(
        &self,
        keys: &BTreeSet<K>,
        mut show: impl FnMut(&K) -> Option<T>,
    ) -> (Vec<T>, Option<String>) {
        let start = self.after.as_ref().map_or(Bound::Unbounded, Bound::Excluded);
        let (mut page, mut last) = (Vec::new(), self.after.as_ref());
        for key in keys.range((start, Bound::Unbounded)) {
            let Some(item) = show(key) else { continue };
            if page.len() == self.size {
                return (page, Some(last.map_or("start".into(), |key| format!("after:{}", key.to_string()))));
            }
            page.push(item);
            last = Some(key);
        }
        (page, None)
    }
}
