//! What a template asks for.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{EnumString, VariantNames};

use crate::model::settings::Settings;
use crate::model::strategy::Strategy;
pub use crate::stored::claim::OnDelete;
use crate::stored::id::Generation;
pub use crate::stored::id::Kind;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum ClusterRef {
    Name(String),
    /// The ARN of a Batch compute environment, which has a cluster of its own.
    Batch(String),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, EnumString, VariantNames)]
#[strum(ascii_case_insensitive)]
pub enum OnDrainTimeout {
    #[default]
    Fail,
    StopTasks,
}

/// `Custom::ClusterCapacityProviders`.
#[derive(Debug, Clone, Default)]
pub struct ProvidersSpec {
    pub providers: BTreeSet<String>,
    /// Empty leaves the cluster's default to others.
    pub strategy: Strategy,
    pub adopt: bool,
    /// `None` lets each provider's history decide.
    pub on_delete: Option<OnDelete>,
    pub drain: DrainPolicy,
    pub move_services: bool,
    pub pre_scale: bool,
}

/// How long tasks get to finish or move, and what happens to those that don't.
#[derive(Debug, Clone, Copy, Default)]
pub struct DrainPolicy {
    pub timeout: Option<Duration>,
    pub on_timeout: OnDrainTimeout,
}

/// `Custom::CapacityProviderSettings`.
#[derive(Debug, Clone, Default)]
pub struct SettingsSpec {
    pub settings: Settings,
    pub adopt: bool,
}

/// `Custom::ServiceCapacityProviderStrategy`.
#[derive(Debug, Clone, Default)]
pub struct ServiceSpec {
    /// Empty means the cluster's default.
    pub strategy: Strategy,
    pub adopt: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ServiceRef {
    pub cluster: ClusterRef,
    pub name: String,
}

/// Properties as far as they could be read. A Delete or a rollback must cope with invalid ones.
#[derive(Debug, Clone)]
pub struct Parsed<Target, Spec> {
    /// What the resource acts on. When it is `None`, `problems` says why.
    pub target: Option<Target>,
    pub spec: Spec,
    pub problems: Vec<String>,
}

impl<Target, Spec> Parsed<Target, Spec> {
    /// For a resource that is known only by its claims.
    pub fn unknown(spec: Spec) -> Self {
        Self { target: None, spec, problems: vec!["the resource's properties are not known".to_owned()] }
    }

    pub fn is_valid(&self) -> bool {
        self.problems.is_empty()
    }
}

/// What an Update starts from.
#[derive(Debug, Clone)]
pub struct Previous<Target, Spec> {
    /// `None` if the physical id is not that of a generation.
    pub id: Option<Generation>,
    pub old: Parsed<Target, Spec>,
}

impl<Target: PartialEq, Spec> Previous<Target, Spec> {
    pub fn is(&self, generation: &Generation) -> bool {
        self.id.as_ref() == Some(generation)
    }

    /// Whether the id is already that of the new properties, and the old ones could not have given it.
    /// Then they are those of an Update that failed.
    pub fn is_reversed_to(&self, generation: &Generation, target: &Target) -> bool {
        self.is(generation)
            && self.old.target.as_ref().is_none_or(|old| old != target || !self.old.is_valid())
    }
}
