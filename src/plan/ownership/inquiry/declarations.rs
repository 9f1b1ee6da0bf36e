//! Resolving a template's conditions and policies with its stack's parameters.
//!
//! Throughout, `None` is a value that can't be learned, such as that of a `NoEcho` parameter.

use serde_json::Value;

use crate::model::stacks::Stack;
use crate::model::template::{Template, function};

/// Deeper than any real template's functions go, and an end to conditions that refer to each other.
const MAX_DEPTH: u8 = 24;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    Delete,
    Retain,
    RetainExceptOnCreate,
}

pub struct Declarations<'a> {
    pub template: &'a Template,
    pub stack: &'a Stack,
}

impl Declarations<'_> {
    /// Whether the template has the resource, and its `Condition` holds.
    pub fn includes(&self, logical_id: &str) -> Option<bool> {
        match self.template.resources.get(logical_id).map(|resource| &resource["Condition"]) {
            None => Some(false),
            Some(Value::Null) => Some(true),
            Some(name) => self.condition(name, MAX_DEPTH),
        }
    }

    pub fn deletion_policy(&self, logical_id: &str) -> Option<Policy> {
        self.policy(logical_id, "DeletionPolicy")
    }

    pub fn replace_policy(&self, logical_id: &str) -> Option<Policy> {
        self.policy(logical_id, "UpdateReplacePolicy")
    }

    fn policy(&self, logical_id: &str, attribute: &str) -> Option<Policy> {
        let Some(policy) = self.template.resources.get(logical_id)?.get(attribute) else {
            return Some(Policy::Delete);
        };
        match self.text(policy, MAX_DEPTH)?.as_str() {
            "Delete" => Some(Policy::Delete),
            "Retain" => Some(Policy::Retain),
            "RetainExceptOnCreate" => Some(Policy::RetainExceptOnCreate),
            _ => None,
        }
    }

    /// Whether the condition of this name holds.
    pub fn holds(&self, name: &Value) -> Option<bool> {
        self.condition(name, MAX_DEPTH)
    }

    fn condition(&self, name: &Value, depth: u8) -> Option<bool> {
        self.truth(self.template.conditions.get(name.as_str()?)?, depth)
    }

    fn truth(&self, value: &Value, depth: u8) -> Option<bool> {
        let depth = depth.checked_sub(1)?;
        let Some((name, argument)) = function(value) else { return self.text(value, depth)?.parse().ok() };
        match name {
            "Condition" => self.condition(argument, depth),
            "Fn::Not" => self.truth(&argument[0], depth).map(|truth| !truth),
            "Fn::Equals" => Some(self.text(&argument[0], depth)? == self.text(&argument[1], depth)?),
            "Fn::And" | "Fn::Or" => {
                // One operand can decide, even if another is unknown.
                let decisive = name == "Fn::Or";
                let operands: Vec<_> = argument.as_array()?.iter().map(|it| self.truth(it, depth)).collect();
                match operands.contains(&Some(decisive)) {
                    true => Some(decisive),
                    false => operands.iter().all(Option::is_some).then_some(!decisive),
                }
            }
            _ => None,
        }
    }

    fn text(&self, value: &Value, depth: u8) -> Option<String> {
        let depth = depth.checked_sub(1)?;
        match (value, function(value)) {
            (Value::String(text), _) => Some(text.clone()),
            (Value::Bool(_), _) => Some(value.to_string()),
            (Value::Number(number), _) => number.as_i64().map(|number| number.to_string()),
            (_, Some(("Ref", name))) => self.parameter(name.as_str()?).map(str::to_owned),
            (_, Some(("Fn::If", argument))) => {
                self.text(&argument[if self.condition(&argument[0], depth)? { 1 } else { 2 }], depth)
            }
            (_, Some(("Fn::FindInMap", argument))) => {
                let key = |index: usize| self.text(&argument[index], depth);
                self.text(&self.template.mappings[key(0)?][key(1)?][key(2)?], depth)
            }
            _ => None,
        }
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        let in_arn = |index| self.stack.id.split(':').nth(index);
        match name {
            "AWS::Partition" => in_arn(1),
            "AWS::Region" => in_arn(3),
            "AWS::AccountId" => in_arn(4),
            "AWS::StackId" => Some(&self.stack.id),
            "AWS::StackName" => Some(&self.stack.name),
            _ => self.stack.parameters.get(name).map(String::as_str),
        }
    }
}
