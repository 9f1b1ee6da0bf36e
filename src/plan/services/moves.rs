//! Where a service goes when an update takes its provider away.

use std::collections::BTreeSet;

use crate::model::resources::{Scheduler, Service};
use crate::model::snapshot::Snapshot;
use crate::model::strategy::{Item, MAX_WEIGHT, Strategy, is_fargate};
use crate::plan::ownership::inquiry::Maker;
use crate::plan::{Context, Gate};
use crate::stored::claim::{Claims, Subject};

#[derive(Debug)]
pub struct Swap {
    pub leaving: BTreeSet<String>,
    pub arriving: BTreeSet<String>,
    pub old_default: Strategy,
    pub new_default: Strategy,
    pub is_enabled: bool,
}

/// A default strategy as a destination. One of Managed Instances is none: a task definition must be
/// made compatible with those first.
pub fn as_destination(default: Strategy, world: &Snapshot) -> Gate<Strategy> {
    let providers = world.providers(default.providers().map(String::as_str))?;
    Ok(if providers.values().any(|provider| provider.group.is_none()) {
        Strategy::default()
    } else {
        default
    })
}

impl Swap {
    pub fn takes_from(&self, strategy: &Strategy) -> bool {
        strategy.providers().any(|name| self.leaving.contains(name))
    }

    /// The service's new strategy, or why it can't have one.
    pub fn destination(&self, service: &Service, maker: &Maker, me: &Context) -> Result<Strategy, String> {
        let steering = Claims::read(&service.tagged, Subject::Strategy);
        if !self.is_enabled {
            return Err("MoveServices is false".to_owned());
        }
        if service.scheduler != Scheduler::Rolling {
            return Err(format!("it is {}", service.scheduler));
        }
        if let Maker::Other(stack) = maker {
            return Err(format!("stack {stack} declares it"));
        }
        if let Some(owner) = steering.owner().filter(|owner| owner.holder.stack != me.holder.stack) {
            return Err(format!("stack {} sets its strategy", owner.stack_name));
        }
        let current = &service.primary.strategy;
        let is_usable = |strategy: &Strategy| {
            !strategy.is_empty()
                && !self.takes_from(strategy)
                && strategy.is_fargate() == current.is_fargate()
        };
        let new_default = (*current == self.old_default).then(|| self.new_default.clone());
        let rest = Some(current.without(|name| self.leaving.contains(name))).filter(Strategy::has_weight);
        let choices = [new_default, self.one_for_one(current), rest];
        choices
            .into_iter()
            .flatten()
            .find(is_usable)
            .ok_or_else(|| "no provider clearly takes its place".to_owned())
    }

    /// If one provider of this kind leaves and one arrives, the new takes the old one's weight and base.
    fn one_for_one(&self, current: &Strategy) -> Option<Strategy> {
        let only = |names: &BTreeSet<String>| {
            let mut same_kind = names.iter().filter(|name| is_fargate(name) == current.is_fargate());
            same_kind.next().filter(|_| same_kind.next().is_none()).cloned()
        };
        let (old, new) = (only(&self.leaving)?, only(&self.arriving)?);
        let (merged, mut items): (Vec<_>, Vec<_>) =
            current.0.iter().cloned().partition(|item| item.provider == old || item.provider == new);
        items.push(Item {
            provider: new,
            weight: merged.iter().map(|item| item.weight).sum::<u32>().min(MAX_WEIGHT),
            base: merged.iter().map(|item| item.base).sum(),
        });
        Some(Strategy(items))
    }
}
