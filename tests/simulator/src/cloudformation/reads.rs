//! CloudFormation's read calls.

use serde_json::Value;

use crate::error::ApiResult;
use crate::{Tags, World};

pub(crate) fn handler(_operation: &str) -> Option<fn(&mut World, &Value) -> ApiResult> {
    None
}

/// What IAM checks a call against.
pub(crate) fn resources(_world: &World, _input: &Value) -> Vec<(String, Tags)> {
    Vec::new()
}
