//! A stack with those nested in it, as its templates declare it: now, or after a change set.

mod order;
mod proposed;
mod values;

use std::collections::BTreeMap;

use serde_json::Value;

pub use self::proposed::{Doubts, Proposed};
pub use self::values::Properties;
use crate::cli::error::Error;
use crate::cli::observer::Observer;
use crate::custom_resource::properties;
use crate::model::snapshot::Snapshot;
use crate::model::spec::Kind;
use crate::model::stacks::{ResourceChange, Stack, Status};
use crate::model::template::Template;
use crate::plan::{Declarations, Policy};
use crate::stored::id::PhysicalId;

pub const CLUSTER: &str = "AWS::ECS::Cluster";
pub const GROUP: &str = "AWS::AutoScaling::AutoScalingGroup";
pub const PROVIDER: &str = "AWS::ECS::CapacityProvider";
pub const SERVICE: &str = "AWS::ECS::Service";
pub const ASSOCIATION: &str = "AWS::ECS::ClusterCapacityProviderAssociations";
const NESTED: &str = "AWS::CloudFormation::Stack";

#[derive(Clone)]
pub struct Deployment {
    pub stack: Stack,
    /// `None` if it can't be parsed.
    pub template: Option<Template>,
    /// By logical id.
    entries: BTreeMap<String, Entry>,
    nested: BTreeMap<String, Deployment>,
    /// The change set that leads here, if this is a stack as it would be.
    pub change_set: Option<String>,
}

#[derive(Clone)]
struct Entry {
    resource_type: String,
    /// `None` if it isn't known until the deploy, and nothing stands in for it.
    physical_id: Option<String>,
    /// The deploy makes it.
    is_new: bool,
    change: Option<ResourceChange>,
}

/// One resource of a deployment.
#[derive(Clone)]
pub struct Resource<'a> {
    /// The stack that declares it.
    pub owner: &'a Deployment,
    /// The logical ids of the nested stacks above it, and then its own.
    pub path: Vec<&'a str>,
    entry: &'a Entry,
}

impl Deployment {
    /// Also files each template in `world`, so that no job reads it again.
    pub async fn read(observer: &mut Observer, stack: Stack, world: &mut Snapshot) -> Result<Self, Error> {
        let mut deployment = Self::empty(stack);
        // Such a stack has only a change set, and no template yet.
        if deployment.stack.status.is_in_review() {
            return Ok(deployment);
        }
        let id = deployment.stack.id.clone();
        let template = observer.aws.template(&id, None).await.map_err(|fault| observer.explain(fault))?;
        world.stacks.templates.insert(id.clone(), template.clone().map(Template::into_policies));
        deployment.template = template;
        let listed = observer.ask(world, |world| Ok(world.stacks.resources(&id)?.to_vec())).await?;
        for resource in listed {
            let has_left = matches!(resource.status, Status::DeleteComplete | Status::DeleteSkipped);
            if has_left || resource.physical_id.is_empty() {
                continue;
            }
            if resource.is_nested_stack
                && let Some(inner) = observer.stack(&resource.physical_id, world).await?
            {
                let inner = Box::pin(Self::read(observer, inner, world)).await?;
                deployment.nested.insert(resource.logical_id.clone(), inner);
            }
            let (resource_type, physical_id) = (resource.resource_type, Some(resource.physical_id));
            deployment.entries.insert(
                resource.logical_id,
                Entry { resource_type, physical_id, is_new: false, change: None },
            );
        }
        Ok(deployment)
    }

    fn empty(stack: Stack) -> Self {
        Self { stack, template: None, entries: BTreeMap::new(), nested: BTreeMap::new(), change_set: None }
    }

    /// This stack, and all that are nested in it.
    pub fn stacks(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.nested.values().flat_map(Self::stacks)).collect()
    }

    pub fn find<'a>(&'a self, path: &[&'a str]) -> Option<Resource<'a>> {
        let (logical_id, above) = path.split_last()?;
        let owner = above.iter().try_fold(self, |stack, name| stack.nested.get(*name))?;
        Some(Resource { owner, path: path.to_vec(), entry: owner.entries.get(*logical_id)? })
    }

    /// Whether a `DeletionPolicy` keeps the resource, when it goes with the nested stack at `depth` of its
    /// path. `None` if a policy can't be resolved.
    pub fn retains(&self, resource: &Resource, depth: usize) -> Option<bool> {
        let above = (depth..resource.path.len()).filter_map(|last| self.find(&resource.path[..=last]));
        let keeps: Vec<_> = above.map(|it| it.keeps(Declarations::deletion_policy)).collect();
        if keeps.contains(&Some(true)) {
            Some(true)
        } else {
            keeps.into_iter().all(|it| it.is_some()).then_some(false)
        }
    }

    fn declarations(&self) -> Option<Declarations<'_>> {
        Some(Declarations { template: self.template.as_ref()?, stack: &self.stack })
    }

    /// Null for a resource that the template doesn't have.
    fn declaration(&self, logical_id: &str) -> &Value {
        self.template.as_ref().and_then(|template| template.resources.get(logical_id)).unwrap_or(&Value::Null)
    }
}

impl<'a> Resource<'a> {
    pub fn logical_id(&self) -> &'a str {
        self.path[self.path.len() - 1]
    }

    /// Such as `Fleet/Providers`.
    pub fn name(&self) -> String {
        self.path.join("/")
    }

    pub fn resource_type(&self) -> &'a str {
        &self.entry.resource_type
    }

    pub fn physical_id(&self) -> Option<&'a str> {
        self.entry.physical_id.as_deref()
    }

    pub fn is_new(&self) -> bool {
        self.entry.is_new
    }

    /// What the change set says of it, if anything.
    pub fn change(&self) -> Option<&'a ResourceChange> {
        self.entry.change.as_ref()
    }

    pub fn declaration(&self) -> &'a Value {
        self.owner.declaration(self.logical_id())
    }

    /// Which of our three types it is, if any. Other functions serve CloudFormation's generic type too.
    pub fn kind(&self) -> Option<Kind> {
        let kind = properties::kind(self.resource_type()).ok()?;
        let is_ours = self.resource_type().starts_with("Custom::")
            || self.physical_id().and_then(PhysicalId::parse).is_some()
            || ["Cluster", "CapacityProviders"]
                .iter()
                .all(|it| !self.declaration()["Properties"][it].is_null());
        is_ours.then_some(kind)
    }

    /// Whether its fate can change what a preview says.
    pub fn is_followed(&self) -> bool {
        self.kind().is_some() || [CLUSTER, GROUP, PROVIDER].contains(&self.resource_type())
    }

    /// Whether one of its two policies keeps it. `None` if that can't be resolved.
    pub fn keeps(&self, policy: fn(&Declarations<'a>, &str) -> Option<Policy>) -> Option<bool> {
        let declarations = self.owner.declarations()?;
        match self.declaration() {
            Value::Null => Some(false),
            _ => policy(&declarations, self.logical_id()).map(|policy| policy != Policy::Delete),
        }
    }
}
