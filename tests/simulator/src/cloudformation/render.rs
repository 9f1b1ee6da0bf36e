//! A template's body, as `GetTemplate` returns it.

use serde_json::{Map, Value, json};

use super::template::{Kind, Resource, Template};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Format {
    #[default]
    Json,
    Yaml,
    Unparsable,
}

impl Template {
    pub fn body(&self) -> String {
        match self.format {
            Format::Json => format!("{:#}", self.document()),
            Format::Yaml => format!("# A comment, which YAML allows.{}\n", block(&self.document(), 0)),
            Format::Unparsable => "{\"Resources\": [\"unclosed\n\t}: ]".into(),
        }
    }

    fn document(&self) -> Value {
        let mut document = json!({ "AWSTemplateFormatVersion": "2010-09-09", "Resources": {} });
        for (name, parameter) in &self.parameters {
            document["Parameters"][name] = parameter.declaration();
        }
        for (name, condition) in &self.conditions {
            document["Conditions"][name] = condition.declaration();
        }
        for resource in &self.resources {
            let id = &resource.logical_id;
            document["Resources"][id] = self.declaration(resource);
            if matches!(resource.kind, Kind::Cluster(_)) && resource.condition.is_none() {
                document["Outputs"][format!("{id}Arn")] = json!({ "Value": { "Fn::GetAtt": [id, "Arn"] } });
            }
        }
        document
    }

    fn declaration(&self, resource: &Resource) -> Value {
        let mut properties = self.properties(resource);
        if let Some(members) =
            properties.as_object_mut().filter(|_| self.has_generated_names && resource.kind.name().is_some())
        {
            members.retain(|name, _| !name.ends_with("Name"));
        }
        // A real nested stack gets its dependencies through parameters.
        let resolved = if resource.kind.is_nested() { self.resolve() } else { Vec::new() };
        let depends_on =
            &resolved.iter().find(|it| it.logical_id == resource.logical_id).unwrap_or(resource).depends_on;
        let will_replace = self.has_replacing_updates && matches!(resource.kind, Kind::Group(_));
        let mut declaration = json!({
            "Type": resource.kind.resource_type(),
            "Properties": properties,
            "UpdatePolicy": will_replace.then(|| json!({ "AutoScalingReplacingUpdate": { "WillReplace": true } })),
            "Condition": resource.condition,
            "DependsOn": (!depends_on.is_empty()).then_some(depends_on),
            "DeletionPolicy": resource.deletion_policy.as_ref().map(|policy| policy.declaration()),
            "UpdateReplacePolicy": resource.replace_policy.as_ref().map(|policy| policy.declaration()),
        });
        declaration.as_object_mut().expect("it is an object").retain(|_, value| !value.is_null());
        declaration
    }

    fn properties(&self, resource: &Resource) -> Value {
        match &resource.kind {
            Kind::Cluster(name) => json!({ "ClusterName": name }),
            Kind::Group(spec) => json!({
                "AutoScalingGroupName": spec.name,
                "MinSize": spec.min.to_string(),
                "DesiredCapacity": spec.desired.to_string(),
                "MaxSize": spec.max.to_string(),
                "NewInstancesProtectedFromScaleIn": spec.protected,
            }),
            Kind::Provider(spec) => json!({
                "Name": spec.name,
                "AutoScalingGroupProvider": {
                    "AutoScalingGroupArn": self.with_refs(&json!(spec.group)),
                    "ManagedScaling": {
                        "Status": if spec.settings.managed_scaling { "ENABLED" } else { "DISABLED" },
                        "TargetCapacity": spec.settings.target_capacity,
                    },
                },
            }),
            Kind::Service(spec) => json!({
                "ServiceName": spec.name,
                "Cluster": self.with_refs(&json!(spec.cluster)),
                "DesiredCount": spec.desired,
                "CapacityProviderStrategy": self.with_refs(&(spec.strategy.iter())
                    .map(|it| json!({ "CapacityProvider": it.provider, "Weight": it.weight, "Base": it.base }))
                    .collect()),
            }),
            Kind::Association { cluster, providers } => self.with_refs(&json!({
                "Cluster": cluster,
                "CapacityProviders": providers,
                "DefaultCapacityProviderStrategy": [],
            })),
            Kind::Custom { properties, .. } => {
                let function = "arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function";
                let mut members = self.with_refs(properties).as_object().cloned().unwrap_or_default();
                let token = json!({ "Fn::Sub": format!("{function}:{}", crate::FUNCTION_NAME) });
                members.insert("ServiceToken".into(), token);
                members.into()
            }
            Kind::Nested(_) => {
                let url = format!("https://templates.invalid/${{AWS::Region}}/{}", resource.logical_id);
                json!({ "TemplateURL": { "Fn::Sub": url } })
            }
            Kind::Failing => json!({ "Timeout": "1" }),
        }
    }

    /// Turns each name of a resource of this template into a `Ref`.
    fn with_refs(&self, value: &Value) -> Value {
        match value {
            Value::Object(members) => {
                members.iter().map(|(name, member)| (name.clone(), self.with_refs(member))).collect()
            }
            Value::Array(items) => items.iter().map(|item| self.with_refs(item)).collect(),
            Value::String(text) if self.expressions.contains_key(text) => self.expressions[text].clone(),
            Value::String(name) => (self.resources.iter())
                .find(|resource| resource.kind.name() == Some(name))
                .map_or_else(|| value.clone(), |resource| json!({ "Ref": resource.logical_id })),
            _ => value.clone(),
        }
    }
}

/// The tag and the argument of an intrinsic function.
fn intrinsic(members: &Map<String, Value>) -> Option<(&str, &Value)> {
    let (name, argument) = members.iter().next().filter(|_| members.len() == 1)?;
    let bare = ["Ref", "Condition"].contains(&name.as_str()).then_some(name.as_str());
    Some((name.strip_prefix("Fn::").or(bare)?, argument))
}

/// What follows a key's colon: maps in block style, and all else in flow style.
fn block(value: &Value, indent: usize) -> String {
    match value {
        Value::Object(members) if !members.is_empty() && intrinsic(members).is_none() => (members.iter())
            .map(|(name, member)| format!("\n{:indent$}{}:{}", "", scalar(name), block(member, indent + 2)))
            .collect(),
        _ => format!(" {}", flow(value)),
    }
}

fn flow(value: &Value) -> String {
    match value {
        Value::Object(members) => match intrinsic(members) {
            Some(("GetAtt", Value::Array(parts))) => {
                format!("!GetAtt {}", parts.iter().map(flow).collect::<Vec<_>>().join("."))
            }
            Some((tag, argument)) => format!("!{tag} {}", flow(argument)),
            None => {
                let pairs =
                    members.iter().map(|(name, member)| format!("{}: {}", scalar(name), flow(member)));
                format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
            }
        },
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::String(text) => scalar(text),
        _ => value.to_string(),
    }
}

/// Quotes whatever YAML could take for something other than a string.
fn scalar(text: &str) -> String {
    let reserved = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.split("::").all(|part| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric()))
        && !reserved.contains(&text.to_ascii_lowercase().as_str());
    if is_plain { text.into() } else { json!(text).to_string() }
}
