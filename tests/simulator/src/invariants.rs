//! The product's promises, checked as things happen.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::cloudformation::properties;
use crate::displacement::Displaced;
use crate::world::model::*;
use crate::{Caller, Violation, ViolationKind, World};

/// The only tags that the product may write or remove.
const TAG_PREFIX: &str = "capacity-providers:";
/// Stands for a cluster's default strategy among the names of its providers.
const DEFAULT_STRATEGY: &str = "default strategy";

#[derive(Default)]
pub(crate) struct Invariants {
    pub violations: Vec<Violation>,
    pub stopping_tasks_allowed: bool,
    pub displaced: Displaced,
    foreign: BTreeSet<String>,
    reported_tasks: BTreeSet<TaskId>,
    promises: Vec<Promise>,
    /// The stacks that ever asked to adopt each provider or default strategy, by cluster and name.
    adopters: BTreeMap<(String, String), BTreeSet<Option<String>>>,
}

/// What one generation of a resource was told is in place, and still wants.
struct Promise {
    holder: Caller,
    physical_id: String,
    wants: Wants,
}

struct Wants {
    cluster: String,
    providers: Vec<String>,
    strategy: Vec<StrategyItem>,
}

fn sorted(strategy: &[StrategyItem]) -> Vec<StrategyItem> {
    let mut items = strategy.to_vec();
    items.sort_by(|a, b| a.provider.cmp(&b.provider));
    items
}

/// A template's lone item that gives no weight means weight 1.
fn asked_strategy(list: &Value) -> Vec<StrategyItem> {
    let mut items = properties::strategy(list);
    if let [lone] = &mut items[..] {
        lone.weight = properties::number(&list[0]["Weight"]).unwrap_or(1);
    }
    sorted(&items)
}

impl World {
    /// Any change that the product makes to the cluster, provider, group, service or instance of this
    /// name is a violation. A group stands for its instances too.
    pub fn mark_foreign(&mut self, name: &str) {
        self.invariants.foreign.insert(name.into());
    }

    pub fn mark_default_strategy_foreign(&mut self, cluster: &str) {
        self.mark_foreign(&format!("{DEFAULT_STRATEGY} of {cluster}"));
    }

    pub(crate) fn violate(&mut self, kind: ViolationKind, detail: String) {
        self.invariants.violations.push(Violation { at: self.now, kind, detail });
    }

    pub(crate) fn check_not_foreign(&mut self, name: &str, change: &str) {
        if self.caller.is_some() && self.invariants.foreign.contains(name) {
            self.violate(ViolationKind::ForeignChange, format!("{change} changed {name}, which is foreign"));
        }
    }

    pub(crate) fn check_instance_not_foreign(&mut self, id: &str, change: &str) {
        let instance = self.instances[id].clone();
        if let Some(provider) = &instance.managed_by {
            self.violate(
                ViolationKind::ForeignChange,
                format!("{change} changed {id}, which {provider} manages"),
            );
        }
        for name in [Some(instance.id), instance.group].into_iter().flatten() {
            self.check_not_foreign(&name, change);
        }
    }

    pub(crate) fn check_tag_key(&mut self, resource: &str, key: &str) {
        if !key.starts_with(TAG_PREFIX) {
            self.violate(
                ViolationKind::ForeignTag,
                format!("tag {key} of {resource} was written or removed"),
            );
        }
    }

    pub(crate) fn check_host_is_empty(&mut self, id: &str, blame: Option<&Caller>, how: &str) {
        let Some(caller) = blame.filter(|_| self.instances[id].lifecycle.is_running()) else { return };
        for task in self.hosts[id].tasks.clone() {
            // ECS can't confirm a stop without an agent, so waiting for one would never end.
            let given_up = !self.tasks[&task].wanted && !self.instances[id].agent_connected;
            if !self.tasks[&task].daemon && !given_up {
                self.check_task_may_die(task, caller, &format!("its host {id} was {how}"));
            }
        }
    }

    pub(crate) fn check_task_may_die(&mut self, id: TaskId, caller: &Caller, cause: &str) {
        let task = &self.tasks[&id];
        let allowed = caller.may_stop_tasks || self.invariants.stopping_tasks_allowed;
        if !allowed && task.last_status != TaskStatus::Stopped && self.invariants.reported_tasks.insert(id) {
            let detail = format!("task {id} of {} was {:?} when {cause}", task.group, task.last_status);
            self.violate(ViolationKind::TaskKilled, detail);
        }
    }

    /// Checks a Put that ECS is about to accept.
    pub(crate) fn check_put(&mut self, before: &Cluster, providers: &[String], strategy: &[StrategyItem]) {
        let Some(caller) = self.caller.clone() else { return };
        let alive = |name: &&String| self.providers[*name].status == Status::Active;
        let dropped: Vec<_> =
            before.providers.iter().filter(alive).filter(|name| !providers.contains(name)).collect();
        // A provider that leaves takes its item with it, whoever set the strategy.
        let mut expected = sorted(&before.default_strategy);
        expected.retain(|item| providers.contains(&item.provider));
        let strategy_changed = sorted(strategy) != expected;

        let change = "PutClusterCapacityProviders";
        self.check_not_foreign(&before.name, change);
        dropped.iter().for_each(|name| self.check_not_foreign(name, change));
        if strategy_changed {
            self.check_not_foreign(&format!("{DEFAULT_STRATEGY} of {}", before.name), change);
        }
        if caller.adopts || caller.stack.is_none() {
            return;
        }
        let mut losses = Vec::new();
        for Promise { holder, wants, .. } in &self.invariants.promises {
            if holder.stack == caller.stack || wants.cluster != before.name {
                continue;
            }
            let lost = wants.providers.iter().filter(|name| dropped.contains(name));
            let lost = lost.filter(|name| self.providers[*name].group().is_some()).map(String::as_str);
            let held_default =
                !wants.strategy.is_empty() && wants.strategy == sorted(&before.default_strategy);
            for what in lost.chain((held_default && strategy_changed).then_some(DEFAULT_STRATEGY)) {
                let [taker, loser] = [&caller, holder].map(|side| side.stack.as_deref().unwrap_or_default());
                losses.push(format!("a Put from stack {taker} took {what} from stack {loser}"));
            }
        }
        losses.into_iter().for_each(|detail| self.violate(ViolationKind::LostAfterSuccess, detail));
    }

    /// What a request asks for, if it is for `Custom::ClusterCapacityProviders`.
    fn wants(&self, event: &Value) -> Option<Wants> {
        let kind = event["ResourceType"].as_str()?;
        if !["Custom::ClusterCapacityProviders", "AWS::CloudFormation::CustomResource"].contains(&kind) {
            return None;
        }
        let asked = &event["ResourceProperties"];
        let cluster = properties::name(&asked["Cluster"]);
        let is_batch = asked["Cluster"].as_str()?.contains(":compute-environment/");
        Some(Wants {
            cluster: if is_batch {
                self.compute_environments.get(&cluster)?.cluster.clone()
            } else {
                cluster
            },
            providers: properties::names(&asked["CapacityProviders"]),
            strategy: asked_strategy(&asked["DefaultCapacityProviderStrategy"]),
        })
    }

    /// A request releases what its stack no longer wants, and what it adopts from others.
    pub(crate) fn note_request(&mut self, event: &Value) {
        let caller = Caller::serving(event);
        let wants = self.wants(event).filter(|_| event["RequestType"] != "Delete");
        self.invariants.promises.retain_mut(|promise| {
            if (&promise.holder.stack, &promise.holder.logical_id) != (&caller.stack, &caller.logical_id) {
                return true;
            }
            let addressed = event["PhysicalResourceId"] == promise.physical_id;
            let Some(wants) = &wants else { return !addressed };
            if addressed {
                promise.wants.providers.retain(|name| wants.providers.contains(name));
            }
            if promise.wants.strategy != wants.strategy {
                promise.wants.strategy.clear();
            }
            true
        });
        let Some(wants) = wants.filter(|_| caller.adopts) else { return };
        let default = (!wants.strategy.is_empty()).then(|| DEFAULT_STRATEGY.to_string());
        for name in wants.providers.into_iter().chain(default) {
            let adopters = self.invariants.adopters.entry((wants.cluster.clone(), name)).or_default();
            adopters.insert(caller.stack.clone());
        }
        let Invariants { promises, adopters, .. } = &mut self.invariants;
        promises.iter_mut().for_each(|promise| promise.yield_to(adopters));
    }

    /// Checks a SUCCESS that CloudFormation is waiting for, and holds the product to it from now on.
    pub(crate) fn note_success(&mut self, event: &Value, physical_id: &str) {
        self.check_displaced_services(event);
        let Some(wants) = self.wants(event).filter(|_| event["RequestType"] != "Delete") else { return };
        let mut promise = Promise { holder: Caller::serving(event), physical_id: physical_id.into(), wants };
        promise.yield_to(&self.invariants.adopters);
        // An Update back to a generation that still stands is a rollback, and no Delete may follow it.
        let is_own = |other: &Promise| {
            (&other.holder.stack, &other.holder.logical_id)
                == (&promise.holder.stack, &promise.holder.logical_id)
        };
        if self.invariants.promises.iter().any(|other| is_own(other) && other.physical_id == physical_id) {
            self.invariants
                .promises
                .retain(|other| !is_own(other) || event["PhysicalResourceId"] != other.physical_id);
        }
        let cluster = self.clusters.get(&promise.wants.cluster);
        let is_missing = |name: &&String| match self.providers.get(*name) {
            Some(provider) => {
                provider.status == Status::Active && !cluster.is_some_and(|found| found.has(name))
            }
            // A rollback must be able to finish, even towards a provider that never existed.
            None => event["RequestType"] == "Create",
        };
        let missing: Vec<_> = promise.wants.providers.iter().filter(is_missing).collect();
        if !missing.is_empty() {
            let detail =
                format!("SUCCESS for request {}, but {missing:?} are not attached", event["RequestId"]);
            self.violate(ViolationKind::UntrueSuccess, detail);
        }
        self.invariants.promises.push(promise);
    }
}

impl Promise {
    /// Gives up whatever another stack has asked to adopt.
    fn yield_to(&mut self, adopters: &BTreeMap<(String, String), BTreeSet<Option<String>>>) {
        let adopted = |name: &str| {
            let stacks = adopters.get(&(self.wants.cluster.clone(), name.into()));
            stacks.is_some_and(|stacks| stacks.iter().any(|stack| *stack != self.holder.stack))
        };
        self.wants.providers.retain(|name| !adopted(name));
        if adopted(DEFAULT_STRATEGY) {
            self.wants.strategy.clear();
        }
    }
}
