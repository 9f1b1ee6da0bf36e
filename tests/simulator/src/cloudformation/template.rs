//! What a stack should contain.

use std::collections::BTreeMap;

use serde_json::Value;

use super::conditions::{Condition, Parameter, Policy};
use super::properties;
use super::render::Format;
use crate::{GroupSpec, ProviderSpec, ServiceSpec};

pub(super) const STACK_TYPE: &str = "AWS::CloudFormation::Stack";

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    Cluster(String),
    Group(GroupSpec),
    Provider(ProviderSpec),
    Service(ServiceSpec),
    Association { cluster: String, providers: Vec<String> },
    Custom { resource_type: String, properties: Value },
    Nested(Template),
    Failing,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Resource {
    pub logical_id: String,
    pub kind: Kind,
    pub depends_on: Vec<String>,
    pub condition: Option<String>,
    pub deletion_policy: Option<Policy>,
    pub replace_policy: Option<Policy>,
}

impl Resource {
    pub fn has_policies_of(&self, other: &Self) -> bool {
        self.deletion_policy == other.deletion_policy && self.replace_policy == other.replace_policy
    }
}

impl Kind {
    /// The name of a native resource. Changing it replaces the resource.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Cluster(name) => Some(name),
            Self::Group(GroupSpec { name, .. })
            | Self::Provider(ProviderSpec { name, .. })
            | Self::Service(ServiceSpec { name, .. }) => Some(name),
            Self::Association { .. } | Self::Custom { .. } | Self::Nested(_) | Self::Failing => None,
        }
    }

    pub fn resource_type(&self) -> &str {
        match self {
            Self::Cluster(_) => "AWS::ECS::Cluster",
            Self::Group(_) => "AWS::AutoScaling::AutoScalingGroup",
            Self::Provider(_) => "AWS::ECS::CapacityProvider",
            Self::Service(_) => "AWS::ECS::Service",
            Self::Association { .. } => "AWS::ECS::ClusterCapacityProviderAssociations",
            Self::Custom { resource_type, .. } => resource_type,
            Self::Nested(_) => STACK_TYPE,
            Self::Failing => "AWS::CloudFormation::WaitCondition",
        }
    }

    pub fn is_custom(&self) -> bool {
        matches!(self, Self::Custom { .. })
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Nested(_))
    }

    fn refers_to(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Nested(inner), _) => inner.active().any(|resource| resource.kind.refers_to(other)),
            (_, Self::Nested(inner)) => inner.active().any(|resource| self.refers_to(&resource.kind)),
            (Self::Provider(provider), Self::Group(group)) => provider.group == group.name,
            (Self::Association { cluster, .. }, Self::Cluster(name)) => cluster == name,
            (Self::Association { providers, .. }, Self::Provider(provider)) => {
                providers.contains(&provider.name)
            }
            (Self::Service(service), Self::Cluster(name)) => service.cluster == *name,
            (Self::Service(service), Self::Provider(provider)) => {
                service.strategy.iter().any(|item| item.provider == provider.name)
            }
            (Self::Custom { properties, .. }, Self::Cluster(_) | Self::Provider(_) | Self::Service(_)) => {
                other.name().is_some_and(|name| properties::mention(properties, name))
            }
            _ => false,
        }
    }
}

/// Resources by logical id. Adding an id again replaces the resource, which is how tests edit one.
///
/// A provider depends on its group, and a service or custom resource on whatever it names, as `Ref`
/// would make them. A group doesn't depend on its cluster unless [`Template::depends_on`] says so.
/// A nested stack depends on what its resources name, as its parameters would make it.
///
/// The values of the parameters are part of the template here, but not of its body.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Template {
    pub(super) resources: Vec<Resource>,
    pub(super) parameters: BTreeMap<String, Parameter>,
    pub(super) conditions: BTreeMap<String, Condition>,
    pub(super) format: Format,
    pub(super) has_generated_names: bool,
    pub(super) has_replacing_updates: bool,
    /// By a name in the properties, the expression that the body has in its place.
    pub(super) expressions: BTreeMap<String, Value>,
}

impl Template {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn cluster(self, logical_id: &str, name: &str) -> Self {
        self.add(logical_id, Kind::Cluster(name.into()))
    }

    pub fn group(self, logical_id: &str, spec: GroupSpec) -> Self {
        self.add(logical_id, Kind::Group(spec))
    }

    pub fn provider(self, logical_id: &str, spec: ProviderSpec) -> Self {
        self.add(logical_id, Kind::Provider(spec))
    }

    pub fn service(self, logical_id: &str, spec: ServiceSpec) -> Self {
        self.add(logical_id, Kind::Service(spec))
    }

    /// AWS's own association, with no default strategy. It can't be updated here.
    pub fn association(self, logical_id: &str, cluster: &str, providers: &[&str]) -> Self {
        let providers = providers.iter().map(|name| name.to_string()).collect();
        self.add(logical_id, Kind::Association { cluster: cluster.into(), providers })
    }

    pub fn custom(self, logical_id: &str, resource_type: &str, properties: Value) -> Self {
        self.add(logical_id, Kind::Custom { resource_type: resource_type.into(), properties })
    }

    /// A resource whose creation always fails. It comes after all the others, unless it has `depends_on`.
    pub fn failing(self, logical_id: &str) -> Self {
        self.add(logical_id, Kind::Failing)
    }

    pub fn nested(self, logical_id: &str, template: Self) -> Self {
        self.add(logical_id, Kind::Nested(template))
    }

    /// `DependsOn` for the resource that was added last.
    pub fn depends_on(mut self, logical_ids: &[&str]) -> Self {
        self.last().depends_on = logical_ids.iter().map(|id| id.to_string()).collect();
        self
    }

    /// `DeletionPolicy` for the resource that was added last.
    pub fn deletion_policy(mut self, policy: Policy) -> Self {
        self.last().deletion_policy = Some(policy);
        self
    }

    /// `UpdateReplacePolicy` for the resource that was added last.
    pub fn update_replace_policy(mut self, policy: Policy) -> Self {
        self.last().replace_policy = Some(policy);
        self
    }

    /// `Condition` for the resource that was added last.
    pub fn only_if(mut self, condition: &str) -> Self {
        self.last().condition = Some(condition.into());
        self
    }

    /// Makes a resource count as the one that was added last.
    pub fn select(mut self, logical_id: &str) -> Self {
        let resource = self.take(logical_id).unwrap_or_else(|| panic!("the template has no {logical_id}"));
        self.resources.push(resource);
        self
    }

    pub fn without(mut self, logical_id: &str) -> Self {
        self.take(logical_id);
        self
    }

    pub fn parameter(self, name: &str, value: &str) -> Self {
        self.set(name, Parameter { value: value.into(), no_echo: false, ssm_path: None })
    }

    pub fn no_echo_parameter(self, name: &str, value: &str) -> Self {
        self.set(name, Parameter { value: value.into(), no_echo: true, ssm_path: None })
    }

    /// A parameter whose value is kept in Parameter Store, under `path`.
    pub fn ssm_parameter(self, name: &str, path: &str, value: &str) -> Self {
        self.set(name, Parameter { value: value.into(), no_echo: false, ssm_path: Some(path.into()) })
    }

    pub fn condition(mut self, name: &str, condition: Condition) -> Self {
        self.conditions.insert(name.into(), condition);
        self
    }

    /// The body is YAML with short-form tags instead of JSON. Nested templates have their own format.
    pub fn yaml(self) -> Self {
        Self { format: Format::Yaml, ..self }
    }

    /// The body leaves out the names of its resources, as if CloudFormation chose them.
    pub fn generated_names(self) -> Self {
        Self { has_generated_names: true, ..self }
    }

    /// Groups have `WillReplace`, and a change set that waits calls their replacement conditional.
    pub fn replacing_updates(self) -> Self {
        Self { has_replacing_updates: true, ..self }
    }

    /// Wherever properties have the string `value`, the body has `expression`, which must mean the same.
    pub fn written_as(mut self, value: &str, expression: Value) -> Self {
        self.expressions.insert(value.into(), expression);
        self
    }

    /// The stack works as usual, but its body is neither JSON nor YAML.
    pub fn unparsable(self) -> Self {
        Self { format: Format::Unparsable, ..self }
    }

    fn set(mut self, name: &str, parameter: Parameter) -> Self {
        self.parameters.insert(name.into(), parameter);
        self
    }

    fn last(&mut self) -> &mut Resource {
        self.resources.last_mut().expect("an attribute follows a resource")
    }

    fn take(&mut self, logical_id: &str) -> Option<Resource> {
        let index = self.resources.iter().position(|resource| resource.logical_id == logical_id)?;
        Some(self.resources.remove(index))
    }

    /// A resource that replaces another keeps its `DependsOn`, its condition and its policies.
    fn add(mut self, logical_id: &str, kind: Kind) -> Self {
        let resource = match self.take(logical_id) {
            Some(former) => Resource { kind, ..former },
            None => Resource {
                logical_id: logical_id.into(),
                kind,
                depends_on: Vec::new(),
                condition: None,
                deletion_policy: None,
                replace_policy: None,
            },
        };
        self.resources.push(resource);
        self
    }

    fn holds(&self, condition: &Condition) -> bool {
        match condition {
            Condition::Equals { parameter, value } => self.parameters[parameter].value == *value,
            Condition::Not(inner) => !self.holds(inner),
            Condition::And(parts) => parts.iter().all(|part| self.holds(part)),
            Condition::Or(parts) => parts.iter().any(|part| self.holds(part)),
            Condition::Named(name) => self.holds(&self.conditions[name]),
        }
    }

    fn choose(&self, policy: &Policy) -> Policy {
        match policy {
            Policy::If(name, then, _) if self.holds(&self.conditions[name]) => self.choose(then),
            Policy::If(_, _, otherwise) => self.choose(otherwise),
            plain => plain.clone(),
        }
    }

    fn active(&self) -> impl Iterator<Item = &Resource> {
        let holds = |name: &String| self.holds(&self.conditions[name]);
        self.resources.iter().filter(move |resource| resource.condition.as_ref().is_none_or(holds))
    }

    /// The resources whose condition holds, with their policies chosen and their dependencies written out.
    pub(super) fn resolve(&self) -> Vec<Resource> {
        let mut resources: Vec<_> = self.active().cloned().collect();
        for resource in &mut resources {
            for id in &resource.depends_on {
                let exists = self.resources.iter().any(|other| other.logical_id == *id);
                assert!(exists, "{} depends on {id}, which is not in the template", resource.logical_id);
            }
            let comes_last = resource.kind == Kind::Failing && resource.depends_on.is_empty();
            let implied = self.active().filter(|other| {
                other.logical_id != resource.logical_id
                    && (resource.kind.refers_to(&other.kind) || (comes_last && other.kind != Kind::Failing))
            });
            resource.depends_on.extend(implied.map(|other| other.logical_id.clone()));
            for policy in [&mut resource.deletion_policy, &mut resource.replace_policy].into_iter().flatten()
            {
                *policy = self.choose(policy);
            }
        }
        resources
    }
}
