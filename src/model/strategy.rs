//! A capacity provider strategy.

use std::fmt;

use serde::{Deserialize, Serialize};

pub use crate::stored::claim::{FARGATE, FARGATE_SPOT};
use crate::stored::id::nickname;
use crate::stored::tags;

/// ECS's limit, for a cluster and for a strategy.
pub const MAX_PROVIDERS: usize = 20;
pub const MAX_WEIGHT: u32 = 1000;
pub const MAX_BASE: u32 = 100_000;

pub fn is_fargate(provider: &str) -> bool {
    provider == FARGATE || provider == FARGATE_SPOT
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Item {
    pub provider: String,
    pub weight: u32,
    pub base: u32,
}

/// Keeps its order, but two strategies that differ only in order are equal.
#[derive(Debug, Clone, Default, Eq, Serialize, Deserialize)]
pub struct Strategy(pub Vec<Item>);

impl PartialEq for Strategy {
    fn eq(&self, other: &Self) -> bool {
        self.sorted() == other.sorted()
    }
}

impl Strategy {
    fn sorted(&self) -> Vec<&Item> {
        let mut items: Vec<_> = self.0.iter().collect();
        items.sort();
        items
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn providers(&self) -> impl Iterator<Item = &String> {
        self.0.iter().map(|item| &item.provider)
    }

    pub fn names(&self, provider: &str) -> bool {
        self.providers().any(|name| name == provider)
    }

    pub fn is_fargate(&self) -> bool {
        self.providers().any(|name| is_fargate(name))
    }

    /// About how many of a service's `tasks` ECS places on some of the providers: the base first, and
    /// the rest by weight.
    pub fn share(&self, tasks: u32, is_counted: impl Fn(&str) -> bool) -> u32 {
        let all = |part: fn(&Item) -> u32| self.0.iter().map(part).sum::<u32>();
        let counted = |part: fn(&Item) -> u32| {
            self.0.iter().filter(|item| is_counted(&item.provider)).map(part).sum::<u32>()
        };
        let by_weight = tasks.saturating_sub(all(|item| item.base)) * counted(|item| item.weight);
        counted(|item| item.base).min(tasks) + by_weight.div_ceil(all(|item| item.weight).max(1))
    }

    pub fn has_weight(&self) -> bool {
        self.0.iter().any(|item| item.weight > 0)
    }

    /// Drops the items of some providers. Several items with no weight left can place no task, and
    /// would make every `RunTask` fail, so they go too.
    pub fn without(&self, is_dropped: impl Fn(&str) -> bool) -> Self {
        let rest = Self(self.0.iter().filter(|item| !is_dropped(&item.provider)).cloned().collect());
        let is_unusable = rest.0.len() < self.0.len() && rest.0.len() > 1 && !rest.has_weight();
        if is_unusable { Self::default() } else { rest }
    }

    /// The tag value: `nickname=weight[=base]` for each item, so that 20 of the longest names fit.
    pub fn save(&self) -> String {
        tags::value(self.sorted().into_iter().map(|Item { provider, weight, base }| match base {
            0 => format!("{}={weight}", nickname(provider)),
            _ => format!("{}={weight}={base}", nickname(provider)),
        }))
    }

    /// Reads a saved strategy, less the providers that are no longer `attached`.
    pub fn load(saved: &str, attached: &[String]) -> Option<Self> {
        let item = |word: &str| {
            let mut fields = word.split('=');
            let saved_name = fields.next()?;
            let provider = attached.iter().find(|name| nickname(name) == saved_name);
            Some(Item {
                provider: provider.cloned().unwrap_or_default(),
                weight: fields.next()?.parse().ok()?,
                base: fields.next().unwrap_or("0").parse().ok()?,
            })
        };
        let items = tags::words(saved)?.into_iter().map(item).collect::<Option<_>>()?;
        Some(Self(items).without(str::is_empty))
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let describe = |Item { provider, weight, base }: &Item| match base {
            0 => format!("{provider} (weight {weight})"),
            _ => format!("{provider} (weight {weight}, base {base})"),
        };
        match self.0.iter().map(describe).collect::<Vec<_>>() {
            items if items.is_empty() => f.write_str("none"),
            items => f.write_str(&items.join(", ")),
        }
    }
}
