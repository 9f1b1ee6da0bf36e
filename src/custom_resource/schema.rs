//! Generates `schemas/`, by running the parsers and noting what they ask of each property.
//!
//! So a schema has no list of its own to fall behind. After a change to a parser, run
//! `UPDATE_EXPECT=1 cargo test --lib`.

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::custom_resource::properties;
use crate::custom_resource::reader::Property;
use crate::custom_resource::request::MAX_SERVICE_TIMEOUT;
use crate::model::spec::Kind;
use crate::model::strategy::MAX_PROVIDERS;

/// What a parser asks of a property.
pub enum Asked {
    Required,
    /// With these keys and no others.
    Map(Vec<String>),
    List,
    NameOrArn,
    Number(u32, u32),
    Boolean,
    OneOf(&'static [&'static str]),
}

thread_local! {
    static ASKED: RefCell<Vec<(String, Asked)>> = const { RefCell::new(Vec::new()) };
}

pub fn note(property: &Property, asked: Asked) {
    ASKED.with_borrow_mut(|all| all.push((property.path.clone(), asked)));
}

fn ask(kind: Kind, properties: &Value) -> Vec<(String, Asked)> {
    match kind {
        Kind::Providers => drop(properties::providers(properties, "")),
        Kind::Settings => drop(properties::settings(properties, "")),
        Kind::Service => drop(properties::service(properties, "")),
    }
    ASKED.take()
}

fn schema_at(path: &str, asked: &[(String, Asked)]) -> Value {
    let at = |path: String| asked.iter().filter(move |(other, _)| *other == path).map(|(_, asked)| asked);
    let field = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    match at(path.to_owned()).find(|asked| !matches!(asked, Asked::Required)) {
        Some(Asked::Map(keys)) => {
            let is_required = |key: &&String| at(field(key)).any(|asked| matches!(asked, Asked::Required));
            json!({
                "type": "object",
                "properties": Value::from_iter(keys.iter().map(|key| (key, schema_at(&field(key), asked)))),
                "required": BTreeSet::from_iter(keys.iter().filter(is_required)),
                "additionalProperties": false,
            })
        }
        Some(Asked::List) => {
            json!({ "type": "array", "items": schema_at(&format!("{path}[0]"), asked), "maxItems": MAX_PROVIDERS })
        }
        Some(Asked::NameOrArn) => json!({ "type": "string", "pattern": "^([A-Za-z0-9_-]{1,255}|arn:.+)$" }),
        Some(Asked::Number(least, most)) => json!({ "type": "integer", "minimum": least, "maximum": most }),
        Some(Asked::Boolean) => json!({ "type": "boolean" }),
        Some(Asked::OneOf(choices)) => json!({ "type": "string", "enum": choices }),
        Some(Asked::Required) | None => panic!("{path} is a known property, but no parser reads it"),
    }
}

/// In the form of CloudFormation's registry, which is JSON Schema with a `typeName`.
fn schema(kind: Kind) -> Value {
    // A parser looks at a list's items only if it has some.
    let lists = ask(kind, &json!({})).into_iter().filter(|(_, asked)| matches!(asked, Asked::List));
    let mut asked = ask(kind, &lists.map(|(name, _)| (name, json!([null]))).collect());
    // CloudFormation reads these itself.
    asked.extend([
        ("ServiceToken".to_owned(), Asked::Required),
        ("ServiceToken".to_owned(), Asked::NameOrArn),
        ("ServiceTimeout".to_owned(), Asked::Number(1, MAX_SERVICE_TIMEOUT)),
    ]);
    let mut schema = schema_at("", &asked);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["typeName"] = kind.resource_type().into();
    schema
}

#[test]
fn the_published_schemas_say_what_the_parsers_ask() {
    for kind in [Kind::Providers, Kind::Settings, Kind::Service] {
        let name = kind.resource_type().trim_start_matches("Custom::");
        let path = format!("{}/schemas/{name}.json", env!("CARGO_MANIFEST_DIR"));
        expect_test::expect_file![path].assert_eq(&format!("{:#}\n", schema(kind)));
    }
}
