//! Descriptions of resources, for seeding a world, for stack templates and for seed files.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Deserialize;

use super::model::*;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GroupSpec {
    pub name: String,
    pub cluster: Option<String>,
    pub min: u32,
    pub desired: u32,
    pub max: u32,
    pub slots: u32,
    pub mixed_slots: Vec<u32>,
    pub refusal: Option<LaunchRefusal>,
    pub attributes: Tags,
    pub load_balanced: bool,
    pub retains_abandoned: bool,
    pub deletion_protection: bool,
    pub protected: bool,
    pub unlabelled: bool,
    pub suspended: BTreeSet<String>,
    /// Termination hooks, with their timeouts in seconds.
    pub hooks: BTreeMap<String, u64>,
    pub warm_pool: Option<WarmPool>,
    pub tags: Tags,
}

impl Default for GroupSpec {
    fn default() -> Self {
        Self {
            name: String::new(),
            cluster: None,
            min: 0,
            desired: 0,
            max: 10,
            slots: 10,
            mixed_slots: Vec::new(),
            refusal: None,
            attributes: Tags::new(),
            load_balanced: false,
            retains_abandoned: false,
            deletion_protection: false,
            protected: false,
            unlabelled: false,
            suspended: BTreeSet::new(),
            hooks: BTreeMap::new(),
            warm_pool: None,
            tags: Tags::new(),
        }
    }
}

impl GroupSpec {
    /// A group of `desired` instances with 10 slots each, that register in `cluster`.
    pub fn new(name: &str, cluster: &str, desired: u32) -> Self {
        let max = desired.max(10);
        Self { name: name.into(), cluster: Some(cluster.into()), desired, max, ..Self::default() }
    }

    pub fn sizes(self, min: u32, desired: u32, max: u32) -> Self {
        Self { min, desired, max, ..self }
    }

    pub fn slots(self, slots: u32) -> Self {
        Self { slots, ..self }
    }

    /// Several instance types, each with its room, which launches go through in turn.
    pub fn mixed(self, slots: &[u32]) -> Self {
        Self { mixed_slots: slots.into(), ..self }
    }

    /// Every launch fails for this reason while the group has `beyond` instances.
    pub fn refusing_launches(self, beyond: u32, reason: &str) -> Self {
        Self { refusal: Some(LaunchRefusal { beyond, reason: reason.into() }), ..self }
    }

    /// Instances are protected from scale-in.
    pub fn protected(self) -> Self {
        Self { protected: true, ..self }
    }

    /// An ECS attribute of every instance, for placement constraints.
    pub fn attribute(mut self, name: &str, value: &str) -> Self {
        self.attributes.insert(name.into(), value.into());
        self
    }

    /// The group has a target group, and ELB health checks.
    pub fn load_balanced(self) -> Self {
        Self { load_balanced: true, ..self }
    }

    /// An instance is retained when one of the user's hooks times out.
    pub fn retaining(self) -> Self {
        Self { retains_abandoned: true, ..self }
    }

    pub fn deletion_protected(self) -> Self {
        Self { deletion_protection: true, ..self }
    }

    pub fn never_registering(self) -> Self {
        Self { cluster: None, ..self }
    }

    /// Instances have no `capacityProviderName`, like those that registered before the provider existed.
    pub fn unlabelled(self) -> Self {
        Self { unlabelled: true, ..self }
    }

    pub fn suspended(mut self, process: &str) -> Self {
        self.suspended.insert(process.into());
        self
    }

    /// A user's termination hook, which holds each instance until it times out.
    pub fn hook(mut self, name: &str, timeout: Duration) -> Self {
        self.hooks.insert(name.into(), timeout.as_secs());
        self
    }

    pub fn warm_pool(self, min_size: u32, max_prepared: Option<u32>) -> Self {
        Self { warm_pool: Some(WarmPool { min_size, max_prepared, ..WarmPool::default() }), ..self }
    }

    pub fn tag(mut self, key: &str, value: &str) -> Self {
        self.tags.insert(key.into(), value.into());
        self
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderSpec {
    pub name: String,
    pub group: String,
    pub settings: ProviderSettings,
    pub tags: Tags,
}

impl ProviderSpec {
    /// An Auto Scaling provider with managed draining, and without managed scaling.
    pub fn new(name: &str, group: &str) -> Self {
        Self { name: name.into(), group: group.into(), ..Self::default() }
    }

    pub fn managed_scaling(mut self, target_capacity: i64) -> Self {
        self.settings.managed_scaling = true;
        self.settings.target_capacity = target_capacity;
        self
    }

    /// Turns managed scaling on too, which it needs.
    pub fn termination_protection(mut self) -> Self {
        self.settings.managed_scaling = true;
        self.settings.termination_protection = true;
        self
    }

    pub fn without_managed_draining(mut self) -> Self {
        self.settings.managed_draining = false;
        self
    }

    pub fn tag(mut self, key: &str, value: &str) -> Self {
        self.tags.insert(key.into(), value.into());
        self
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServiceSpec {
    pub cluster: String,
    pub name: String,
    pub desired: u32,
    pub strategy: Vec<StrategyItem>,
    pub launch_type: Option<LaunchType>,
    pub daemon: bool,
    /// What a daemon takes of each host.
    pub daemon_slots: u32,
    pub controller: Controller,
    pub circuit_breaker: CircuitBreaker,
    pub minimum_percent: u32,
    pub maximum_percent: u32,
    pub task_stop: Option<Duration>,
    pub task: TaskDefinition,
    pub constraints: Constraints,
    pub pacing: Pacing,
    pub short_arn: bool,
    pub tags: Tags,
}

impl Default for ServiceSpec {
    fn default() -> Self {
        Self {
            cluster: String::new(),
            name: String::new(),
            desired: 0,
            strategy: Vec::new(),
            launch_type: None,
            daemon: false,
            daemon_slots: 0,
            controller: Controller::Ecs,
            circuit_breaker: CircuitBreaker::Off,
            minimum_percent: 100,
            maximum_percent: 200,
            task_stop: None,
            task: TaskDefinition::default(),
            constraints: Constraints::default(),
            pacing: Pacing::default(),
            short_arn: false,
            tags: Tags::new(),
        }
    }
}

impl ServiceSpec {
    /// A replica service that copies the cluster's default strategy, or else has the EC2 launch type.
    pub fn new(cluster: &str, name: &str, desired: u32) -> Self {
        Self { cluster: cluster.into(), name: name.into(), desired, ..Self::default() }
    }

    pub fn daemon(cluster: &str, name: &str) -> Self {
        Self { daemon: true, ..Self::new(cluster, name, 0) }.launch_type(LaunchType::Ec2)
    }

    /// Runs on one provider.
    pub fn on(self, provider: &str) -> Self {
        self.strategy(&[(provider, 1, 0)])
    }

    /// Items of `(provider, weight, base)`.
    pub fn strategy(self, items: &[(&str, i64, i64)]) -> Self {
        Self { strategy: strategy(items), ..self }
    }

    pub fn launch_type(self, launch_type: LaunchType) -> Self {
        Self { launch_type: Some(launch_type), ..self }
    }

    pub fn percent(self, minimum_percent: u32, maximum_percent: u32) -> Self {
        Self { minimum_percent, maximum_percent, ..self }
    }

    pub fn controller(self, controller: Controller) -> Self {
        Self { controller, ..self }
    }

    pub fn circuit_breaker(self, circuit_breaker: CircuitBreaker) -> Self {
        Self { circuit_breaker, ..self }
    }

    pub fn stop_time(self, time: Duration) -> Self {
        Self { task_stop: Some(time), ..self }
    }

    pub fn task_slots(mut self, slots: u32) -> Self {
        self.task.slots = slots;
        self
    }

    pub fn sized_by_containers(mut self) -> Self {
        self.task.sized_by_containers = true;
        self
    }

    pub fn network(mut self, network: Network) -> Self {
        self.task.network = network;
        self
    }

    /// A constraint of the service, such as `attribute:image == old`.
    pub fn member_of(mut self, expression: &str) -> Self {
        self.constraints.member_of.push(expression.into());
        self
    }

    /// A constraint of the task definition.
    pub fn task_member_of(mut self, expression: &str) -> Self {
        self.task.member_of.push(expression.into());
        self
    }

    pub fn distinct_instance(mut self) -> Self {
        self.constraints.distinct_instance = true;
        self
    }

    pub fn shift(self, shift: Shift, bake_minutes: u32) -> Self {
        Self { pacing: Pacing { shift, bake_minutes, ..self.pacing }, ..self }
    }

    pub fn pause_hook(mut self) -> Self {
        self.pacing.pause_hook = true;
        self
    }

    pub fn short_arn(self) -> Self {
        Self { short_arn: true, ..self }
    }

    pub fn tag(mut self, key: &str, value: &str) -> Self {
        self.tags.insert(key.into(), value.into());
        self
    }
}

/// A standalone task. It never ends unless it is given a time.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TaskSpec {
    pub cluster: String,
    pub family: String,
    pub provider: Option<String>,
    pub instance: Option<String>,
    pub started_by: Option<String>,
    pub runs_for: Option<Duration>,
    pub stop_time: Option<Duration>,
}

impl TaskSpec {
    /// A task with the EC2 launch type, on the emptiest instance.
    pub fn new(cluster: &str, family: &str) -> Self {
        Self { cluster: cluster.into(), family: family.into(), ..Self::default() }
    }

    pub fn on(self, provider: &str) -> Self {
        Self { provider: Some(provider.into()), ..self }
    }

    pub fn on_instance(self, instance: &str) -> Self {
        Self { instance: Some(instance.into()), ..self }
    }

    pub fn started_by(self, starter: &str) -> Self {
        Self { started_by: Some(starter.into()), ..self }
    }

    pub fn runs_for(self, time: Duration) -> Self {
        Self { runs_for: Some(time), ..self }
    }

    pub fn stop_time(self, time: Duration) -> Self {
        Self { stop_time: Some(time), ..self }
    }
}
