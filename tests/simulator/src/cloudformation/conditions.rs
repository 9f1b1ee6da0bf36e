//! Parameters, the conditions over them, and the policies that those can choose.

use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Parameter {
    pub value: String,
    pub no_echo: bool,
    /// Where the value comes from, for an SSM parameter.
    pub ssm_path: Option<String>,
}

impl Parameter {
    pub fn declaration(&self) -> Value {
        match (&self.ssm_path, self.no_echo) {
            (Some(_), _) => json!({ "Type": "AWS::SSM::Parameter::Value<String>" }),
            (None, true) => json!({ "Type": "String", "NoEcho": true }),
            (None, false) => json!({ "Type": "String" }),
        }
    }

    /// As `DescribeStacks` shows it (LocalStack's recordings from AWS).
    pub fn shown(&self, name: &str) -> Value {
        let value = if self.no_echo { "****" } else { &self.value };
        match &self.ssm_path {
            Some(path) => json!({ "ParameterKey": name, "ParameterValue": path, "ResolvedValue": value }),
            None => json!({ "ParameterKey": name, "ParameterValue": value }),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    Equals {
        parameter: String,
        value: String,
    },
    Not(Box<Self>),
    And(Vec<Self>),
    Or(Vec<Self>),
    /// Another condition of the template.
    Named(String),
}

impl Condition {
    pub fn equals(parameter: &str, value: &str) -> Self {
        Self::Equals { parameter: parameter.into(), value: value.into() }
    }

    pub fn named(name: &str) -> Self {
        Self::Named(name.into())
    }

    pub fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }

    pub(super) fn declaration(&self) -> Value {
        let all = |parts: &[Self]| parts.iter().map(Self::declaration).collect::<Value>();
        match self {
            Self::Equals { parameter, value } => json!({ "Fn::Equals": [{ "Ref": parameter }, value] }),
            Self::Not(inner) => json!({ "Fn::Not": [inner.declaration()] }),
            Self::And(parts) => json!({ "Fn::And": all(parts) }),
            Self::Or(parts) => json!({ "Fn::Or": all(parts) }),
            Self::Named(name) => json!({ "Condition": name }),
        }
    }
}

/// A `DeletionPolicy` or an `UpdateReplacePolicy`.
#[derive(Clone, Debug, PartialEq)]
pub enum Policy {
    Delete,
    Retain,
    RetainExceptOnCreate,
    If(String, Box<Self>, Box<Self>),
}

impl Policy {
    /// `Fn::If` on a condition of the template.
    pub fn when(condition: &str, then: Self, otherwise: Self) -> Self {
        Self::If(condition.into(), Box::new(then), Box::new(otherwise))
    }

    /// `Fn::If` stays unresolved in the processed template (LocalStack's recordings from AWS).
    pub(super) fn declaration(&self) -> Value {
        match self {
            Self::If(condition, then, otherwise) => {
                json!({ "Fn::If": [condition, then.declaration(), otherwise.declaration()] })
            }
            plain => json!(format!("{plain:?}")),
        }
    }
}
