//! Tags in ECS and Auto Scaling. A refused call changes none of them.

use serde_json::{Value, json};

use super::groups;
use super::input::{flag, items, last_part, text, texts};
use crate::error::{ApiError, ApiResult};
use crate::{ProviderKind, Status, Tags, ViolationKind, World};

/// Tags that AWS adds itself don't count (ECS API model).
const MAX_TAGS: usize = 50;

/// In one call to Auto Scaling (ASG guide, "tag naming and usage restrictions").
const MAX_GROUP_TAGS_IN_CALL: usize = 25;

fn is_over_limit<'a>(tags: &Tags, added: impl Iterator<Item = &'a str>) -> bool {
    let added = added.filter(|key| !tags.contains_key(*key)).count();
    tags.keys().filter(|key| !key.starts_with("aws:")).count() + added > MAX_TAGS
}

/// The tags that the caller may see, as ECS lists them.
pub(super) fn show(world: &World, arn: &str, tags: &Tags) -> Value {
    let reader = world.caller.as_ref().and_then(|caller| caller.invocation);
    let is_hidden = |key: &String| {
        world.faults.hidden_tag_prefix.as_ref().is_some_and(|prefix| key.starts_with(prefix))
            && world.tag_writers.get(&(arn.into(), key.clone())) != Some(&reader)
    };
    tags.iter()
        .filter(|(key, _)| !is_hidden(key))
        .map(|(key, value)| json!({ "key": key, "value": value }))
        .collect()
}

fn kind_and_name<'a>(world: &World, arn: &'a str) -> Option<(&'a str, &'a str)> {
    arn.strip_prefix(&world.params.arn("ecs", ""))?.split_once('/')
}

/// The tags of the live ECS resource with this ARN.
pub(super) fn of<'a>(world: &'a World, arn: &str) -> Option<&'a Tags> {
    let (status, tags) = match kind_and_name(world, arn)? {
        ("cluster", name) => world.clusters.get(name).map(|found| (found.status, &found.tags))?,
        ("capacity-provider", name) => world.providers.get(name).map(|found| (found.status, &found.tags))?,
        ("service", key) => world.services.get(key).map(|found| (found.status, &found.tags))?,
        _ => return None,
    };
    // A provider whose group was deleted is INACTIVE but still has its tags.
    (status != Status::Inactive || !tags.is_empty()).then_some(tags)
}

fn editable<'a>(world: &'a mut World, arn: &str) -> ApiResult<&'a mut Tags> {
    let (kind, name) = kind_and_name(world, arn).ok_or_else(|| ApiError::invalid("The ARN is invalid."))?;
    if kind == "cluster" {
        world.live_cluster(name)?;
    }
    if kind == "service" && !name.contains('/') {
        // The wording that several Terraform modules and deployment tools quote.
        return Err(ApiError::invalid("Long arn format must be used for tagging operations"));
    }
    if of(world, arn).is_none() {
        return Err(ApiError::new("ResourceNotFoundException", "The specified resource could not be found."));
    }
    match kind {
        "cluster" => Ok(&mut world.clusters.edit(name).tags),
        "service" => Ok(&mut world.services.edit(name).tags),
        // ECS guide
        _ if world.provider(name).kind == ProviderKind::Fargate => {
            Err(ApiError::invalid("The FARGATE and FARGATE_SPOT capacity providers cannot be tagged."))
        }
        _ => Ok(&mut world.providers.edit(name).tags),
    }
}

/// The rules that both services share.
fn check_lengths(key: &str, value: &str) -> Result<(), String> {
    if !(1..=128).contains(&key.chars().count()) {
        Err("A tag key must have 1 to 128 characters.".into())
    } else if value.chars().count() > 256 {
        Err("A tag value can have at most 256 characters.".into())
    } else if [key, value].iter().any(|text| text.to_lowercase().starts_with("aws:")) {
        Err("The prefix aws: is reserved.".into())
    } else {
        Ok(())
    }
}

pub(super) fn tag(world: &mut World, input: &Value) -> ApiResult {
    let arn = text(&input["resourceArn"]);
    let given = items(&input["tags"]);
    let added: Tags =
        given.iter().map(|tag| (text(&tag["key"]).into(), text(&tag["value"]).into())).collect();
    if added.is_empty() || added.len() < given.len() {
        return Err(ApiError::invalid("Tags cannot be empty, and their keys must be unique."));
    }
    for (key, value) in &added {
        check_lengths(key, value).map_err(ApiError::invalid)?;
        if !key.chars().chain(value.chars()).all(|c| c.is_alphanumeric() || " _.:/=+-@".contains(c)) {
            return Err(ApiError::invalid(
                "Some tags contain invalid characters. Valid characters: UTF-8 letters, spaces, numbers and \
                 _ . / = + - : @.",
            ));
        }
    }
    let tags = editable(world, arn)?;
    if is_over_limit(tags, added.keys().map(String::as_str)) {
        return Err(ApiError::new("LimitExceededException", "A resource can have at most 50 tags."));
    }
    tags.extend(added.clone());
    world.check_not_foreign(last_part(arn), "TagResource");
    let writer = world.caller.as_ref().and_then(|caller| caller.invocation);
    for key in added.into_keys() {
        world.check_tag_key(arn, &key);
        world.tag_writers.insert((arn.into(), key), writer);
    }
    Ok(json!({}))
}

pub(super) fn untag(world: &mut World, input: &Value) -> ApiResult {
    let (arn, keys) = (text(&input["resourceArn"]), texts(&input["tagKeys"]));
    if !(1..=MAX_TAGS).contains(&keys.len()) {
        return Err(ApiError::invalid("tagKeys must have 1 to 50 items."));
    }
    keys.iter().try_for_each(|key| check_lengths(key, "")).map_err(ApiError::invalid)?;
    editable(world, arn)?.retain(|key, _| !keys.contains(&key.as_str()));
    world.check_not_foreign(last_part(arn), "UntagResource");
    keys.iter().for_each(|key| world.check_tag_key(arn, key));
    Ok(json!({}))
}

/// Each tag of an Auto Scaling call with its group and key, once all have passed the checks.
fn group_tags<'a>(world: &mut World, input: &'a Value) -> ApiResult<Vec<(&'a str, &'a str, &'a Value)>> {
    let count = items(&input["Tags"]).len();
    if count > MAX_GROUP_TAGS_IN_CALL {
        world.violate(ViolationKind::OversizedBatch, format!("{count} tags in one call"));
        return Err(ApiError::validation("A call can have at most 25 tags."));
    }
    let mut tags = Vec::new();
    for tag in items(&input["Tags"]) {
        let (group, key) = (text(&tag["ResourceId"]), text(&tag["Key"]));
        if tag["ResourceType"] != "auto-scaling-group" {
            return Err(ApiError::validation("The resource type of a tag must be auto-scaling-group."));
        }
        groups::find(world, group)?;
        check_lengths(key, text(&tag["Value"])).map_err(ApiError::validation)?;
        world.check_tag_key(group, key);
        world.check_not_foreign(group, text(&input["Action"]));
        tags.push((group, key, tag));
    }
    if tags.is_empty() { Err(ApiError::validation("Tags cannot be empty.")) } else { Ok(tags) }
}

pub(super) fn tag_groups(world: &mut World, input: &Value) -> ApiResult {
    let tags = group_tags(world, input)?;
    for (group, _, tag) in &tags {
        if tag["PropagateAtLaunch"].is_null() {
            return Err(ApiError::validation("Incomplete tags information: PropagateAtLaunch is missing."));
        }
        let added = tags.iter().filter(|(other, ..)| other == group).map(|(_, key, _)| *key);
        if is_over_limit(&world.group(group).tags, added) {
            return Err(ApiError::new("LimitExceeded", "A group can have at most 50 tags."));
        }
    }
    for (group, key, tag) in tags {
        let group = world.groups.edit(group);
        group.tags.insert(key.into(), text(&tag["Value"]).into());
        group.propagated_tags.remove(key);
        group.propagated_tags.extend(flag(&tag["PropagateAtLaunch"]).then(|| key.into()));
    }
    Ok(json!({}))
}

pub(super) fn untag_groups(world: &mut World, input: &Value) -> ApiResult {
    for (group, key, _) in group_tags(world, input)? {
        let group = world.groups.edit(group);
        group.tags.remove(key);
        group.propagated_tags.remove(key);
    }
    Ok(json!({}))
}
