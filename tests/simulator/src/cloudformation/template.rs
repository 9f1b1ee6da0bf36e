//! What a stack should contain.

use serde_json::Value;

use super::properties;
use crate::{GroupSpec, ProviderSpec, ServiceSpec};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    Cluster(String),
    Group(GroupSpec),
    Provider(ProviderSpec),
    Service(ServiceSpec),
    Custom { resource_type: String, properties: Value },
    Failing,
}

#[derive(Clone, Debug)]
pub(super) struct Resource {
    pub logical_id: String,
    pub kind: Kind,
    pub depends_on: Vec<String>,
}

impl Kind {
    /// The physical id of a native resource. Changing it replaces the resource.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Cluster(name) => Some(name),
            Self::Group(GroupSpec { name, .. })
            | Self::Provider(ProviderSpec { name, .. })
            | Self::Service(ServiceSpec { name, .. }) => Some(name),
            Self::Custom { .. } | Self::Failing => None,
        }
    }

    fn refers_to(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Provider(provider), Self::Group(group)) => provider.group == group.name,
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
#[derive(Clone, Debug, Default)]
pub struct Template {
    resources: Vec<Resource>,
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

    pub fn custom(self, logical_id: &str, resource_type: &str, properties: Value) -> Self {
        self.add(logical_id, Kind::Custom { resource_type: resource_type.into(), properties })
    }

    /// A resource whose creation always fails. It comes after all the others, unless it has `depends_on`.
    pub fn failing(self, logical_id: &str) -> Self {
        self.add(logical_id, Kind::Failing)
    }

    /// `DependsOn` for the resource that was added last.
    pub fn depends_on(mut self, logical_ids: &[&str]) -> Self {
        let resource = self.resources.last_mut().expect("depends_on follows a resource");
        resource.depends_on = logical_ids.iter().map(|id| id.to_string()).collect();
        self
    }

    pub fn without(mut self, logical_id: &str) -> Self {
        self.resources.retain(|resource| resource.logical_id != logical_id);
        self
    }

    /// A resource that replaces another keeps its `DependsOn`.
    fn add(mut self, logical_id: &str, kind: Kind) -> Self {
        let former = self.resources.iter().position(|resource| resource.logical_id == logical_id);
        let depends_on = former.map(|index| self.resources.remove(index).depends_on).unwrap_or_default();
        self.resources.push(Resource { logical_id: logical_id.into(), kind, depends_on });
        self
    }

    /// The resources, with the implied dependencies written out.
    pub(super) fn resolve(&self) -> Vec<Resource> {
        let mut resources = self.resources.clone();
        for resource in &mut resources {
            for id in &resource.depends_on {
                let exists = self.resources.iter().any(|other| other.logical_id == *id);
                assert!(exists, "{} depends on {id}, which is not in the template", resource.logical_id);
            }
            let comes_last = resource.kind == Kind::Failing && resource.depends_on.is_empty();
            let implied = self.resources.iter().filter(|other| {
                resource.kind.refers_to(&other.kind) || (comes_last && other.kind != Kind::Failing)
            });
            resource.depends_on.extend(implied.map(|other| other.logical_id.clone()));
        }
        resources
    }
}
