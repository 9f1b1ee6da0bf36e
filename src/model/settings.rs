//! The settings of an Auto Scaling capacity provider that can change in place.

use std::collections::BTreeMap;

use strum::{Display, EnumString};

use crate::stored::tags;

/// Marks a provider whose settings are claimed. IAM can test a fixed key, but not a claim's.
pub const TUNED_KEY: &str = "capacity-providers:tuned";
pub const DISABLED: u32 = 0;
pub const ENABLED: u32 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, EnumString)]
pub enum Field {
    Status,
    TargetCapacity,
    MinimumScalingStepSize,
    MaximumScalingStepSize,
    InstanceWarmupPeriod,
    ManagedTerminationProtection,
    ManagedDraining,
}

/// Some or all of the fields. A switch is [`DISABLED`] or [`ENABLED`].
pub type Settings = BTreeMap<Field, u32>;

pub fn save(settings: &Settings) -> String {
    tags::value(settings.iter().map(|(field, value)| format!("{field}={value}")))
}

pub fn load(saved: &str) -> Option<Settings> {
    let entry = |word: &str| {
        let (field, value) = word.split_once('=')?;
        Some((field.parse().ok()?, value.parse().ok()?))
    };
    tags::words(saved)?.into_iter().map(entry).collect()
}
