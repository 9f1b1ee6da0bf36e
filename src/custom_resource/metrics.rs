//! CloudWatch's embedded metric format: a log line that CloudWatch turns into metrics.
//!
//! CloudFormation ignores a cleanup that fails and hides the reason of a SUCCESS, so an alarm on
//! these may be all that reaches a person.

use std::time::SystemTime;

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Value, json};
use strum::Display;

const NAMESPACE: &str = "ClusterCapacityProviders";
const DIMENSION: &str = "FunctionName";

/// The alarms of `template.yaml` and of the construct use these names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display)]
pub enum Metric {
    Succeeded,
    Failed,
    /// From the request's first invocation to its answer.
    Duration,
    UndoneDrains,
    Notes,
    Drift,
    CheckFailed,
}

/// `details` is a map of fields that are no metrics. They tell whoever follows an alarm what it was about.
pub fn line(function_arn: &str, now: SystemTime, values: &[(Metric, usize)], details: Value) -> Value {
    let (mut line, now) = (details, DateTime::<Utc>::from(now));
    let mut definitions = Vec::new();
    for &(metric, value) in values {
        let unit = if metric == Metric::Duration { "Milliseconds" } else { "Count" };
        definitions.push(json!({ "Name": metric.to_string(), "Unit": unit }));
        line[metric.to_string()] = value.into();
    }
    // `arn:partition:lambda:region:account:function:name`, and perhaps a version or an alias.
    line[DIMENSION] = function_arn.split(':').nth(6).unwrap_or(function_arn).into();
    // Without a valid one, Lambda disregards the line's level.
    line["timestamp"] = now.to_rfc3339_opts(SecondsFormat::Millis, true).into();
    line["_aws"] = json!({
        "Timestamp": now.timestamp_millis(),
        "CloudWatchMetrics": [{ "Namespace": NAMESPACE, "Dimensions": [[DIMENSION]], "Metrics": definitions }],
    });
    line
}
