//! A CloudFormation template, as far as deletions and previews need it.

use saphyr::{ScalarStyle, Tag, Yaml, YamlLoader};
use saphyr_parser::Parser;
use serde_json::{Value, json};

/// With every function in its long JSON form. What is absent is null.
#[derive(Debug, Clone)]
pub struct Template {
    pub conditions: Value,
    pub mappings: Value,
    pub parameters: Value,
    pub outputs: Value,
    /// By logical id.
    pub resources: serde_json::Map<String, Value>,
}

impl Template {
    /// `None` unless `body` is a template in JSON or YAML.
    pub fn parse(body: &str) -> Option<Self> {
        let mut whole = serde_json::from_str(body).ok().or_else(|| parse_yaml(body))?;
        let mut section = |name: &str| whole.get_mut(name).map(Value::take).unwrap_or_default();
        let Value::Object(resources) = section("Resources") else { return None };
        resources.values().all(Value::is_object).then(|| Self {
            conditions: section("Conditions"),
            mappings: section("Mappings"),
            parameters: section("Parameters"),
            outputs: section("Outputs"),
            resources,
        })
    }

    /// Only what decides whether a resource is deleted. The rest is most of a template's size.
    pub fn into_policies(mut self) -> Self {
        for resource in self.resources.values_mut().filter_map(Value::as_object_mut) {
            resource.remove("Properties");
        }
        Self { parameters: Value::Null, outputs: Value::Null, ..self }
    }
}

/// The name and the argument of an intrinsic function.
pub fn function(value: &Value) -> Option<(&str, &Value)> {
    let (name, argument) = value.as_object().filter(|entries| entries.len() == 1)?.iter().next()?;
    (name == "Ref" || name == "Condition" || name.starts_with("Fn::")).then_some((name.as_str(), argument))
}

fn parse_yaml(body: &str) -> Option<Value> {
    let mut loader = YamlLoader::<Yaml>::default();
    // CloudFormation compares values as text, so they are kept as written.
    loader.early_parse(false);
    Parser::new_from_str(body).load(&mut loader, false).ok()?;
    loader.error().is_none().then(|| loader.into_documents().first().map(to_json))?
}

fn to_json(node: &Yaml) -> Value {
    match node {
        Yaml::Representation(text, _, Some(tag)) => long_form(tag, text.as_ref().into()),
        // An unknown function never resolves, so no decision rests on a guess at this value.
        Yaml::Representation(text, ScalarStyle::Plain, None) if is_ambiguous(text) => {
            json!({ "Fn::Ambiguous": text })
        }
        Yaml::Representation(text, ..) => text.as_ref().into(),
        Yaml::Tagged(tag, inner) => long_form(tag, to_json(inner)),
        Yaml::Sequence(items) => items.iter().map(to_json).collect(),
        Yaml::Mapping(entries) => {
            let entry = |(key, value): (&Yaml, &Yaml)| match key {
                Yaml::Representation(name, ..) => Some((name.to_string(), to_json(value))),
                _ => None,
            };
            entries.iter().filter_map(entry).collect()
        }
        Yaml::Value(_) | Yaml::Alias(_) | Yaml::BadValue => Value::Null,
    }
}

fn long_form(tag: &Tag, argument: Value) -> Value {
    match tag.suffix.as_str() {
        name @ ("Ref" | "Condition") => json!({ name: argument }),
        name => json!({ format!("Fn::{name}"): argument }),
    }
}

/// CloudFormation reads YAML 1.1, which turns `yes` into `true` and `010` into `8`.
fn is_ambiguous(text: &str) -> bool {
    let is_boolean =
        ["yes", "no", "on", "off", "true", "false"].iter().any(|it| text.eq_ignore_ascii_case(it));
    let is_plain_integer = text.parse::<i64>().is_ok_and(|number| number.to_string() == text);
    let is_number = text.replace('_', "").parse::<f64>().is_ok() || text.starts_with("0x");
    is_boolean && text != "true" && text != "false" || is_number && !is_plain_integer
}
