//! The record of what the product did.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use crate::cloudformation::properties;
use crate::{Bucket, Tags};

/// Who made a call. Everything is `None` for a call from outside any invocation.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Caller {
    /// An index into [`crate::Simulator::invocations`].
    pub invocation: Option<usize>,
    pub request_id: Option<String>,
    pub request_type: Option<String>,
    /// The stack's name.
    pub stack: Option<String>,
    pub logical_id: Option<String>,
    /// The request has `OnDrainTimeout: StopTasks`.
    pub may_stop_tasks: bool,
    /// The request has `OnDelete: Drain`.
    pub may_empty_groups: bool,
    /// The request has `Adopt: true`.
    pub adopts: bool,
}

impl Caller {
    pub(crate) fn serving(event: &Value) -> Self {
        let field = |name: &str| event[name].as_str().map(String::from);
        let properties = &event["ResourceProperties"];
        Self {
            invocation: None,
            request_id: field("RequestId"),
            request_type: field("RequestType"),
            stack: field("StackId").map(|id| id.split('/').nth(1).unwrap_or(&id).to_string()),
            logical_id: field("LogicalResourceId"),
            may_stop_tasks: properties::is(&properties["OnDrainTimeout"], "StopTasks"),
            may_empty_groups: properties::is(&properties["OnDelete"], "Drain"),
            adopts: properties::is(&properties["Adopt"], "true"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub enum CallOutcome {
    Ok,
    /// The error code. Nothing changed.
    Refused(String),
    /// The call applied, but the caller never learnt that.
    ReplyLost,
    Hung,
    Panicked,
}

/// What IAM would be asked about a call (Service Authorization Reference).
#[derive(Clone, Debug, Default, Serialize)]
pub struct Permission {
    /// Such as `ecs:DescribeClusters`. Empty for the upload, which is pre-signed.
    pub action: String,
    /// Each ARN, or `*`, with the tags that it had just before the call.
    pub resources: Vec<(String, Tags)>,
    /// The condition keys that don't depend on the resource, such as `ecs:cluster` and `aws:TagKeys`.
    pub conditions: BTreeMap<String, Vec<String>>,
}

impl Permission {
    /// Each resource with its whole condition context, `aws:ResourceTag/*` included.
    pub fn checks(&self) -> Vec<(String, BTreeMap<String, Vec<String>>)> {
        let service = self.action.split(':').next().unwrap_or_default();
        let with_tags = |tags: &Tags| {
            let mut context = self.conditions.clone();
            for (key, value) in tags {
                context.insert(format!("aws:ResourceTag/{key}"), vec![value.clone()]);
                context.insert(format!("{service}:ResourceTag/{key}"), vec![value.clone()]);
            }
            context
        };
        self.resources.iter().map(|(arn, tags)| (arn.clone(), with_tags(tags))).collect()
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Call {
    /// When the call reached the service, since the simulator started.
    pub at: Duration,
    pub operation: String,
    /// Whether the operation changes ECS or Auto Scaling. `Invoke` and the upload don't.
    pub is_write: bool,
    pub bucket: Option<Bucket>,
    pub outcome: CallOutcome,
    pub caller: Caller,
    /// The request's members. Auto Scaling's form fields become nested JSON with string values.
    pub input: Value,
    pub permission: Permission,
}

impl Call {
    pub fn applied(&self) -> bool {
        matches!(self.outcome, CallOutcome::Ok | CallOutcome::ReplyLost)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum ViolationKind {
    TaskKilled,
    KeptInstanceTerminated,
    ServiceLeftShort,
    ForeignTag,
    ForeignChange,
    LostAfterSuccess,
    UntrueSuccess,
    OversizedBatch,
    BadAnswer,
    UnknownOperation,
}

/// A promise that the product broke.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Violation {
    pub at: Duration,
    pub kind: ViolationKind,
    pub detail: String,
}
