//! CloudFormation's read calls (API model).

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use serde_json::{Value, json};

use super::change_set::ChangeSet;
use super::ledger::{Entry, View, stack_name};
use crate::api::input::{Page, text, texts};
use crate::error::{ApiError, ApiResult};
use crate::{StackStatus, Tags, World};

/// The size of a page, and the most that `DescribeStackResources` returns.
const LIMIT: usize = 100;

pub(crate) fn handler(operation: &str) -> Option<fn(&mut World, &Value) -> ApiResult> {
    Some(match operation {
        "DescribeStacks" => describe_stacks,
        "ListStacks" => list_stacks,
        "DescribeStackResources" => describe_resources,
        "ListStackResources" => list_resources,
        "DescribeStackEvents" => describe_events,
        "GetTemplate" => get_template,
        "DescribeChangeSet" => describe_change_set,
        _ => return None,
    })
}

/// What IAM checks a call against. A call that names no stack is checked against `*`.
pub(crate) fn resources(world: &World, input: &Value) -> Vec<(String, Tags)> {
    let arn = match input["StackName"].as_str() {
        Some(id) if id.starts_with("arn:") => Some(id.into()),
        Some(name) => Some(find(world, name, world.now).map_or_else(
            |_| world.params.arn("cloudformation", &format!("stack/{name}/*")),
            |view| view.id.clone(),
        )),
        None => find_change_set(world, input, world.now).map(|(view, _)| view.id.clone()),
    };
    arn.map(|arn| (arn, Tags::new())).into_iter().collect()
}

fn views(world: &World, time: Duration) -> impl Iterator<Item = &View> {
    let views = &world.stacks.ledger.views;
    views.rows().keys().filter_map(move |id| views.as_of(id, time))
}

/// A deleted stack is found by its id only.
fn find<'a>(world: &'a World, name: &str, time: Duration) -> ApiResult<&'a View> {
    let is_named = |view: &&View| stack_name(&view.id) == name && view.status != StackStatus::DeleteComplete;
    (world.stacks.ledger.views.as_of(name, time))
        .or_else(|| views(world, time).filter(is_named).max_by_key(|view| view.created_at))
        .ok_or_else(|| ApiError::validation(format!("Stack with id {name} does not exist")))
}

fn find_change_set<'a>(world: &'a World, input: &Value, time: Duration) -> Option<(&'a View, &'a ChangeSet)> {
    let wanted = text(&input["ChangeSetName"]);
    let stack = input["StackName"].as_str().map(|name| find(world, name, time)).transpose().ok()?;
    let mut candidates = views(world, time).filter(|view| stack.is_none_or(|stack| stack.id == view.id));
    candidates.find_map(|view| {
        let is_wanted = |set: &&ChangeSet| set.id == wanted || (stack.is_some() && set.name == wanted);
        Some((view, view.change_sets.iter().find(is_wanted)?))
    })
}

fn page<K: Ord + Clone + FromStr + ToString>(world: &mut World, input: &Value) -> ApiResult<Page<K>> {
    Page::auto_scaling(world, &json!({ "MaxRecords": LIMIT, "NextToken": input["NextToken"] }), LIMIT as i64)
}

fn timestamp(world: &World, time: Duration) -> String {
    world.date(time).format("%Y-%m-%dT%H:%M:%S%.3fZ").to_string()
}

fn describe_stacks(world: &mut World, input: &Value) -> ApiResult {
    let time = world.read_time();
    let found = match input["StackName"].as_str() {
        Some(name) => vec![find(world, name, time)?],
        None => views(world, time).filter(|view| view.status != StackStatus::DeleteComplete).collect(),
    };
    let describe = |view: &View| {
        json!({
            "StackId": view.id,
            "StackName": stack_name(&view.id),
            "StackStatus": view.status,
            "ParentId": view.parent,
            "RootId": view.root,
            "CreationTime": timestamp(world, view.created_at),
            "LastUpdatedTime": view.updated_at.map(|time| timestamp(world, time)),
            "DeletionTime": view.deleted_at.map(|time| timestamp(world, time)),
            "Parameters": view.parameters,
            "ChangeSetId": view.change_set_id,
            "DeletionMode": view.deletion_mode,
            "RetainExceptOnCreate": view.options.retain_except_on_create,
            "DisableRollback": view.options.disable_rollback,
        })
    };
    Ok(json!({ "Stacks": found.into_iter().map(describe).collect::<Value>() }))
}

/// Deleted stacks are listed too, unless the filter leaves them out.
fn list_stacks(world: &mut World, input: &Value) -> ApiResult {
    let (time, page) = (world.read_time(), page::<String>(world, input)?);
    let filter = texts(&input["StackStatusFilter"]);
    let (summaries, token) = page.of(&views(world, time).map(|view| view.id.clone()).collect(), |id| {
        let view = world.stacks.ledger.views.as_of(id, time)?;
        (filter.is_empty() || filter.contains(&view.status.name().as_str())).then(|| {
            json!({
                "StackId": view.id,
                "StackName": stack_name(&view.id),
                "StackStatus": view.status,
                "ParentId": view.parent,
                "RootId": view.root,
                "CreationTime": timestamp(world, view.created_at),
            })
        })
    });
    Ok(json!({ "StackSummaries": summaries, "NextToken": token }))
}

/// The resources that reads show, by logical id.
fn listing<'a>(world: &World, view: &'a View) -> BTreeMap<&'a str, &'a Entry> {
    let switches = &world.switches.stacks;
    let rows =
        view.rows.values().filter(|row| switches.lists_resource_without_id || !row.physical_id.is_empty());
    let leaving = view.leaving.values().filter(|row| match view.rows.contains_key(&row.logical_id) {
        true => !switches.cleanup_lists_new_id,
        false => switches.cleanup_lists_removed,
    });
    rows.chain(leaving).map(|row| (row.logical_id.as_str(), row)).collect()
}

fn summary(entry: &Entry) -> Value {
    json!({
        "LogicalResourceId": entry.logical_id,
        "PhysicalResourceId": Some(&entry.physical_id).filter(|id| !id.is_empty()),
        "ResourceType": entry.resource_type,
        "ResourceStatus": entry.status,
        "ResourceStatusReason": Some(&entry.reason).filter(|reason| !reason.is_empty()),
    })
}

fn detail(world: &World, view: &View, entry: &Entry) -> Value {
    let mut detail = summary(entry);
    detail["StackId"] = json!(view.id);
    detail["StackName"] = json!(stack_name(&view.id));
    detail["Timestamp"] = json!(timestamp(world, entry.at));
    detail
}

fn describe_resources(world: &mut World, input: &Value) -> ApiResult {
    let time = world.read_time();
    let view = match (input["StackName"].as_str(), input["PhysicalResourceId"].as_str()) {
        (Some(name), None) => find(world, name, time)?,
        (None, Some(id)) => views(world, time)
            .filter(|view| listing(world, view).values().any(|row| row.physical_id == id))
            .max_by_key(|view| (view.status != StackStatus::DeleteComplete, view.created_at))
            .ok_or_else(|| ApiError::validation(format!("Stack for {id} does not exist")))?,
        _ => {
            return Err(ApiError::validation(
                "Specify either StackName or PhysicalResourceId, but not both.",
            ));
        }
    };
    let is_wanted = |row: &&Entry| input["LogicalResourceId"].as_str().is_none_or(|id| id == row.logical_id);
    let rows = listing(world, view).into_values().filter(is_wanted).take(LIMIT);
    Ok(json!({ "StackResources": rows.map(|row| detail(world, view, row)).collect::<Value>() }))
}

fn list_resources(world: &mut World, input: &Value) -> ApiResult {
    let (time, page) = (world.read_time(), page::<String>(world, input)?);
    let rows = listing(world, find(world, text(&input["StackName"]), time)?);
    let (summaries, token) = page.of(&rows.keys().map(|id| id.to_string()).collect(), |id| {
        let row = rows[id.as_str()];
        let mut summary = summary(row);
        summary["LastUpdatedTimestamp"] = json!(timestamp(world, row.at));
        Some(summary)
    });
    Ok(json!({ "StackResourceSummaries": summaries, "NextToken": token }))
}

/// Newest first.
fn describe_events(world: &mut World, input: &Value) -> ApiResult {
    let (time, page) = (world.read_time(), page::<i64>(world, input)?);
    let view = find(world, text(&input["StackName"]), time)?;
    let (events, token) = page.of(&view.events.clone().map(|index| -(index as i64)).collect(), |key| {
        let entry = &world.stacks.ledger.events[&view.id][key.unsigned_abs() as usize];
        let mut event = detail(world, view, entry);
        event["EventId"] = json!(format!("{}-{}{key}", entry.logical_id, entry.status));
        event["PhysicalResourceId"] = json!(entry.physical_id);
        Some(event)
    });
    Ok(json!({ "StackEvents": events, "NextToken": token }))
}

fn get_template(world: &mut World, input: &Value) -> ApiResult {
    let time = world.read_time();
    let view = find(world, text(&input["StackName"]), time)?;
    let proposed = input["ChangeSetName"].as_str().map(|_| find_change_set(world, input, time));
    let body = match proposed {
        Some(None) => return Err(no_change_set(input)),
        Some(Some((_, ChangeSet { template: Some(template), .. }))) => template.body(),
        _ => view.body.to_string(),
    };
    Ok(json!({ "TemplateBody": body, "StagesAvailable": ["Original", "Processed"] }))
}

fn no_change_set(input: &Value) -> ApiError {
    let message = format!("ChangeSet [{}] does not exist", text(&input["ChangeSetName"]));
    ApiError::new("ChangeSetNotFound", message).with_status(404)
}

/// An executed change set stays readable (LocalStack's recordings from AWS).
fn describe_change_set(world: &mut World, input: &Value) -> ApiResult {
    let (time, page) = (world.read_time(), page::<usize>(world, input)?);
    let is_readable =
        |view: &View| world.switches.stacks.change_set_readable_in_cleanup || !view.status.is_cleanup();
    let Some((view, set)) = find_change_set(world, input, time).filter(|(view, _)| is_readable(view)) else {
        return Err(no_change_set(input));
    };
    let (changes, token) = page.of(&(0..set.changes.len()).collect(), |index| {
        let mut change = set.changes[*index].clone();
        if input["IncludePropertyValues"] != "true" {
            (change["BeforeContext"], change["AfterContext"]) = (Value::Null, Value::Null);
        }
        Some(json!({ "Type": "Resource", "ResourceChange": change }))
    });
    Ok(json!({
        "ChangeSetId": set.id,
        "ChangeSetName": set.name,
        "StackId": view.id,
        "StackName": stack_name(&view.id),
        "CreationTime": timestamp(world, set.created_at),
        "Status": "CREATE_COMPLETE",
        "ExecutionStatus": set.execution_status,
        "Parameters": set.template.iter().flat_map(|it| &it.parameters).map(|(name, it)| it.shown(name)).collect::<Value>(),
        "Changes": changes,
        "NextToken": token,
    }))
}
