//! Resolving a resource's properties, as CloudFormation does before it sends them.
//!
//! Throughout, `None` is a value that can't be learned, and null is `AWS::NoValue`.

use serde_json::{Map, Value};

use super::{CLUSTER, Deployment, PROVIDER, Resource, SERVICE};
use crate::model::template::function;
use crate::stored::id::{PhysicalId, name_in};

/// Deeper than any real template goes, and an end to values that refer to each other.
const MAX_DEPTH: u8 = 48;

#[derive(Debug, PartialEq)]
pub struct Properties {
    pub known: Map<String, Value>,
    /// The names of the rest.
    pub unknown: Vec<String>,
}

impl Resource<'_> {
    /// What the template can't tell, such as an import, is taken from `resolved`: the same properties as a
    /// change set shows them.
    pub fn properties(&self, resolved: &Value) -> Properties {
        let mut properties = Properties { known: Map::new(), unknown: Vec::new() };
        let declared = self.declaration()["Properties"].as_object().into_iter().flatten();
        for (name, expression) in declared.filter(|(name, _)| *name != "ServiceToken") {
            let shown = || resolved.get(name).filter(|it| !has_placeholder(&it.to_string())).cloned();
            match self.owner.resolve(expression).or_else(shown) {
                Some(Value::Null) => {}
                Some(value) => drop(properties.known.insert(name.clone(), value)),
                None => properties.unknown.push(name.clone()),
            }
        }
        if self.declaration().is_null() {
            properties.unknown.push("Properties".to_owned());
        }
        properties
    }

    /// One value among the properties, by the names that lead to it.
    pub fn property(&self, names: &[&str]) -> Option<Value> {
        let mut value = &self.declaration()["Properties"];
        for (index, name) in names.iter().enumerate() {
            if function(value).is_some() {
                let whole = self.owner.resolve(value)?;
                return Some(names[index..].iter().fold(&whole, |value, name| &value[name]).clone());
            }
            value = &value[name];
        }
        self.owner.resolve(value)
    }
}

/// `{{changeSet:KNOWN_AFTER_APPLY}}`, a dynamic reference, or a masked value.
pub fn has_placeholder(text: &str) -> bool {
    text.contains("{{") || text.contains("****")
}

/// The names in the `${…}` of an `Fn::Sub`.
pub fn variables(text: &str) -> impl Iterator<Item = &str> {
    text.split("${")
        .skip(1)
        .filter_map(|rest| Some(rest.split_once('}')?.0))
        .filter(|it| !it.starts_with('!'))
}

impl Deployment {
    pub(super) fn resolve(&self, expression: &Value) -> Option<Value> {
        self.value(expression, MAX_DEPTH)
    }

    fn text(&self, expression: &Value, depth: u8) -> Option<String> {
        self.value(expression, depth)?.as_str().map(str::to_owned)
    }

    fn value(&self, expression: &Value, depth: u8) -> Option<Value> {
        let depth = depth.checked_sub(1)?;
        if let Some((name, argument)) = function(expression) {
            return self.call(name, argument, depth);
        }
        Some(match expression {
            Value::Array(items) => {
                let items = items.iter().map(|item| self.value(item, depth)).collect::<Option<Vec<_>>>()?;
                items.into_iter().filter(|item| !item.is_null()).collect()
            }
            Value::Object(members) => {
                let members = members.iter().map(|(name, it)| Some((name.clone(), self.value(it, depth)?)));
                let mut members = members.collect::<Option<Map<_, _>>>()?;
                members.retain(|_, member| !member.is_null());
                members.into()
            }
            Value::String(text) if has_placeholder(text) => return None,
            // CloudFormation sends these as strings.
            Value::Bool(_) | Value::Number(_) => expression.to_string().into(),
            Value::String(_) | Value::Null => expression.clone(),
        })
    }

    fn call(&self, name: &str, argument: &Value, depth: u8) -> Option<Value> {
        let text = |index: usize| self.text(&argument[index], depth);
        match name {
            "Ref" => self.reference(argument.as_str()?, depth),
            "Fn::GetAtt" => match argument.as_str() {
                Some(dotted) => self.reference(dotted, depth),
                None => self.attribute(&text(0)?, &text(1)?, depth),
            },
            "Fn::If" => {
                self.value(&argument[if self.declarations()?.holds(&argument[0])? { 1 } else { 2 }], depth)
            }
            "Fn::FindInMap" => {
                let found = self.template.as_ref()?.mappings[text(0)?][text(1)?].get(text(2)?);
                self.value(found.or(argument[3].get("DefaultValue"))?, depth)
            }
            "Fn::Join" => {
                let parts = self.value(&argument[1], depth)?;
                let parts = parts.as_array()?.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?;
                Some(parts.join(&text(0)?).into())
            }
            "Fn::Split" => Some(text(1)?.split(&text(0)?).collect()),
            "Fn::Select" => self.value(&argument[1], depth)?.get(text(0)?.parse::<usize>().ok()?).cloned(),
            "Fn::Sub" => {
                let pattern = argument.as_str().or(argument[0].as_str())?;
                let mut result = pattern.to_owned();
                for variable in variables(pattern) {
                    let value = match argument[1].get(variable) {
                        Some(given) => self.value(given, depth),
                        None => self.reference(variable, depth),
                    };
                    result = result.replace(&format!("${{{variable}}}"), value?.as_str()?);
                }
                (!has_placeholder(&result)).then(|| result.replace("${!", "${").into())
            }
            _ => None,
        }
    }

    /// A parameter, a resource, or with a dot, a resource's attribute.
    fn reference(&self, name: &str, depth: u8) -> Option<Value> {
        if let Some((logical_id, attribute)) = name.split_once('.') {
            return self.attribute(logical_id, attribute, depth);
        }
        if name == "AWS::NoValue" {
            return Some(Value::Null);
        }
        if let Some(entry) = self.entries.get(name) {
            return entry.physical_id.clone().map(Value::from);
        }
        let declarations = self.declarations()?;
        let value = declarations.parameter(name).filter(|value| !has_placeholder(value))?;
        let is_list =
            declarations.template.parameters[name]["Type"].as_str().is_some_and(|it| it.contains("List"));
        Some(if is_list { value.split(',').map(str::trim).collect() } else { value.into() })
    }

    /// Only the attributes that lead to a cluster, a provider or a service.
    fn attribute(&self, logical_id: &str, attribute: &str, depth: u8) -> Option<Value> {
        if let Some(output) = attribute.strip_prefix("Outputs.") {
            let inner = self.nested.get(logical_id)?;
            return inner.value(inner.template.as_ref()?.outputs[output].get("Value")?, depth);
        }
        let entry = self.entries.get(logical_id)?;
        let arn = |kind: &str, name: &str| {
            let [_, partition, _, region, account, ..] = self.stack.id.split(':').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            Some(format!("arn:{partition}:ecs:{region}:{account}:{kind}/{name}"))
        };
        let id = || entry.physical_id.as_deref();
        let own_cluster = || {
            let declared = self.text(&self.declaration(logical_id)["Properties"]["Cluster"], depth);
            let in_id = || Some(PhysicalId::parse(id()?)?.generation()?.target.clone());
            declared.filter(|it| !it.contains(":batch:")).map(|it| name_in(&it).to_owned()).or_else(in_id)
        };
        let value = match (entry.resource_type.as_str(), attribute) {
            (CLUSTER, "Arn") => arn("cluster", id()?),
            (PROVIDER, "Arn") => arn("capacity-provider", id()?),
            (SERVICE, "Name") => Some(name_in(id()?).to_owned()),
            ("AWS::Batch::ComputeEnvironment", "ComputeEnvironmentArn") | (SERVICE, "ServiceArn") => {
                id().map(str::to_owned)
            }
            ("Custom::ClusterCapacityProviders", "ClusterName") => own_cluster(),
            ("Custom::ClusterCapacityProviders", "ClusterArn") => arn("cluster", &own_cluster()?),
            _ => None,
        };
        value.map(Value::from)
    }
}
