//! What depends on what, and so the order in which CloudFormation works.

use std::collections::BTreeSet;

use serde_json::Value;

use super::values::variables;
use super::{Deployment, Resource};
use crate::custom_resource::properties;
use crate::model::spec::Kind;
use crate::model::template::function;

impl Deployment {
    /// Every resource, each after those that it depends on. A deletion goes the other way.
    ///
    /// CloudFormation works on independent resources side by side. Here a cluster's providers come as early
    /// as they can and service strategies as late, because the function waits for that order by itself.
    pub fn resources(&self) -> Vec<Resource<'_>> {
        let mut all = Vec::new();
        for logical_id in self.in_order(self.entries.keys().map(String::as_str)) {
            let Some(entry) = self.entries.get(logical_id) else { continue };
            all.push(Resource { owner: self, path: vec![logical_id], entry });
            for mut inner in self.nested.get(logical_id).map(Self::resources).unwrap_or_default() {
                inner.path.insert(0, logical_id);
                all.push(inner);
            }
        }
        all
    }

    /// Whether CloudFormation deletes `dependent` before `other`.
    pub fn depends(&self, dependent: &Resource, other: &Resource) -> bool {
        let mut stack = self;
        for (first, second) in dependent.path.iter().zip(&other.path) {
            if first != second {
                return stack.in_order([*first]).contains(second);
            }
            let Some(inner) = stack.nested.get(*first) else { break };
            stack = inner;
        }
        false
    }

    /// These logical ids with all that they depend on, each after its dependencies.
    pub(super) fn in_order<'a>(&'a self, logical_ids: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
        let mut starts = Vec::from_iter(logical_ids);
        starts.sort_by_key(|logical_id| self.rank(logical_id));
        let (mut seen, mut order) = (BTreeSet::new(), Vec::new());
        starts.into_iter().for_each(|start| self.visit(start, &mut seen, &mut order));
        order
    }

    fn visit<'a>(&'a self, logical_id: &'a str, seen: &mut BTreeSet<&'a str>, order: &mut Vec<&'a str>) {
        if !seen.insert(logical_id) {
            return;
        }
        let declaration = self.declaration(logical_id);
        let mut names = Vec::from_iter(declaration["DependsOn"].as_str());
        names.extend(declaration["DependsOn"].as_array().into_iter().flatten().filter_map(Value::as_str));
        references(&declaration["Properties"], &mut names);
        for name in names.into_iter().filter(|name| !self.declaration(name).is_null()) {
            self.visit(name, seen, order);
        }
        order.push(logical_id);
    }

    fn rank(&self, logical_id: &str) -> u8 {
        if let Some(inner) = self.nested.get(logical_id) {
            return inner.entries.keys().map(|logical_id| inner.rank(logical_id)).min().unwrap_or(1);
        }
        match self.entries.get(logical_id).and_then(|entry| properties::kind(&entry.resource_type).ok()) {
            Some(Kind::Providers) => 0,
            None => 1,
            Some(Kind::Settings) => 2,
            Some(Kind::Service) => 3,
        }
    }
}

/// Adds each name that `value` refers to. Some are parameters.
fn references<'a>(value: &'a Value, names: &mut Vec<&'a str>) {
    let head = |argument: &'a Value| argument.as_str().or(argument[0].as_str());
    let resource = |name: &'a str| name.split('.').next();
    match function(value) {
        Some(("Ref" | "Fn::GetAtt", argument)) => names.extend(head(argument).and_then(resource)),
        Some(("Fn::Sub", argument)) => {
            names.extend(head(argument).into_iter().flat_map(variables).filter_map(resource))
        }
        _ => {}
    }
    match value {
        Value::Array(items) => items.iter().for_each(|item| references(item, names)),
        Value::Object(members) => members.values().for_each(|member| references(member, names)),
        _ => {}
    }
}
