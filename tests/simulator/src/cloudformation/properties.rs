//! Reads a resource's properties as leniently as a template may write them.

use serde_json::Value;

use crate::StrategyItem;

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| text.trim().into())
}

pub(crate) fn is(value: &Value, word: &str) -> bool {
    text(value).eq_ignore_ascii_case(word)
}

pub(crate) fn number(value: &Value) -> Option<i64> {
    text(value).parse().ok()
}

/// A name, given as such or as an ARN.
pub(crate) fn name(value: &Value) -> String {
    value.as_str().unwrap_or_default().trim().rsplit('/').next().unwrap_or_default().into()
}

pub(crate) fn names(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().map(name).filter(|name| !name.is_empty()).collect()
}

pub(crate) fn strategy(list: &Value) -> Vec<StrategyItem> {
    let item = |item: &Value| StrategyItem {
        provider: name(&item["CapacityProvider"]),
        weight: number(&item["Weight"]).unwrap_or(0),
        base: number(&item["Base"]).unwrap_or(0),
    };
    list.as_array().into_iter().flatten().map(item).collect()
}

/// CloudFormation sends numbers and booleans as strings (cfn-roadmap#1037).
pub(crate) fn stringify(value: &Value) -> Value {
    match value {
        Value::Object(members) => {
            members.iter().map(|(name, member)| (name.clone(), stringify(member))).collect()
        }
        Value::Array(items) => items.iter().map(stringify).collect(),
        Value::Number(_) | Value::Bool(_) => value.to_string().into(),
        _ => value.clone(),
    }
}

/// Whether a name appears anywhere in the properties, as it would through `Ref`.
pub(crate) fn mention(value: &Value, wanted: &str) -> bool {
    match value {
        Value::Object(members) => members.values().any(|member| mention(member, wanted)),
        Value::Array(items) => items.iter().any(|item| mention(item, wanted)),
        _ => name(value) == wanted,
    }
}
