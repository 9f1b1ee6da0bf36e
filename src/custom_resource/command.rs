//! From a request's JSON to a typed command.

use serde_json::Value;

use crate::custom_resource::{Request, properties};
use crate::model::command::{Command, Verb};
use crate::model::spec::{Kind, Parsed, Previous};
use crate::stored::id::PhysicalId;

impl Request {
    pub fn command(&self) -> Command {
        match self.request_type.trim().to_ascii_lowercase().as_str() {
            "create" => self.apply(false),
            "update" => self.apply(true),
            "delete" => self.delete(&self.properties),
            _ => Command::Unknown("RequestType must be Create, Update or Delete".to_owned()),
        }
    }

    /// The Delete that follows this Update, if it gives the resource a new physical id.
    pub fn cleanup(&self) -> Command {
        self.delete(&self.old_properties)
    }

    fn id(&self) -> Option<PhysicalId> {
        self.physical_id.as_deref().and_then(PhysicalId::parse)
    }

    fn apply(&self, is_update: bool) -> Command {
        match properties::kind(&self.resource_type) {
            Ok(Kind::Providers) => Command::Providers(self.applying(properties::providers, is_update)),
            Ok(Kind::Settings) => Command::Settings(self.applying(properties::settings, is_update)),
            Ok(Kind::Service) => Command::Service(self.applying(properties::service, is_update)),
            Err(problem) => Command::Unknown(problem),
        }
    }

    fn applying<Target, Spec>(
        &self,
        parse: fn(&Value, &str) -> Parsed<Target, Spec>,
        is_update: bool,
    ) -> Verb<Target, Spec> {
        let previous = is_update.then(|| Previous {
            id: self.id().as_ref().and_then(PhysicalId::generation).cloned(),
            old: parse(&self.old_properties, &self.stack_id),
        });
        Verb::Apply(parse(&self.properties, &self.stack_id), previous)
    }

    fn delete(&self, values: &Value) -> Command {
        let (id, stack) = (self.id(), &self.stack_id);
        let in_id = id.as_ref().and_then(PhysicalId::generation).map(|generation| generation.kind);
        match in_id.or(properties::kind(&self.resource_type).ok()) {
            Some(Kind::Providers) => {
                Command::Providers(Verb::Delete(properties::providers(values, stack), id))
            }
            Some(Kind::Settings) => Command::Settings(Verb::Delete(properties::settings(values, stack), id)),
            Some(Kind::Service) => Command::Service(Verb::Delete(properties::service(values, stack), id)),
            None => Command::NeverCreated,
        }
    }
}
