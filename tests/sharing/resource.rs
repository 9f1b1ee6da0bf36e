//! One custom resource, driven a request at a time, and the checks that every subject needs.

#![allow(dead_code, reason = "each test binary uses a part of this")]

use std::time::Duration;

use serde_json::{Value, json};
use simulator::*;

use crate::support::{leftover_tags, simulator_with, transcript};

pub const CLUSTER: &str = "web";
pub const NOTE: &str = "capacity-providers:note";
pub const PUT: &str = "PutClusterCapacityProviders";
pub const ROLLBACKS: [Rollback; 3] = [Rollback::DeleteNewId, Rollback::ReverseUpdate, Rollback::Both];

/// Items of `(provider, weight, base)`.
pub type Items<'a> = &'a [(&'a str, i64, i64)];

/// Remembers its id and properties between requests, as CloudFormation does.
#[derive(Clone)]
pub struct Resource {
    sim: Simulator,
    resource_type: &'static str,
    stack: String,
    logical_id: String,
    pub id: String,
    pub properties: Value,
}

impl Resource {
    pub fn new(sim: &Simulator, resource_type: &'static str, stack: &str, properties: Value) -> Self {
        let (sim, stack, logical_id) = (sim.clone(), stack.to_owned(), "Resource".to_owned());
        Self { sim, resource_type, stack, logical_id, id: "invented-by-CloudFormation".into(), properties }
    }

    pub fn named(self, logical_id: &str) -> Self {
        Self { logical_id: logical_id.into(), ..self }
    }

    pub fn send_create(&self) -> SentRequest {
        self.send(Request::create(self.properties.clone()))
    }

    pub fn send_delete(&self) -> SentRequest {
        self.send(Request::delete(&self.id, self.properties.clone()))
    }

    pub async fn create(&mut self) -> Answer {
        let answer = next_step(self.send_create()).await;
        self.id = answer.physical_id.clone();
        answer
    }

    /// The resource, after a Create that must succeed.
    pub async fn created(mut self) -> Self {
        assert_succeeded(&self.create().await);
        self
    }

    /// The Update alone. After a failure too, the next Update carries these as its old properties.
    pub async fn update(&mut self, properties: Value) -> Answer {
        let old = std::mem::replace(&mut self.properties, properties.clone());
        let answer = next_step(self.send(Request::update(&self.id, old, properties))).await;
        if answer.succeeded() {
            self.id = answer.physical_id.clone();
        }
        answer
    }

    /// An Update and, if it replaces the resource, the Delete of cleanup. Both must succeed.
    pub async fn deploy(&mut self, properties: Value) {
        let old = self.clone();
        assert_succeeded(&self.update(properties).await);
        if self.id != old.id {
            assert_succeeded(&old.delete().await);
        }
    }

    pub async fn delete(&self) -> Answer {
        next_step(self.send_delete()).await
    }

    /// The Delete that the stack's deletion sends. `delete` alone comes from a stack that
    /// CloudFormation doesn't know, so nothing is going.
    pub async fn delete_with_its_stack(&self) -> Answer {
        self.stack().pretend(Phase::Deleting);
        self.delete().await
    }

    pub fn stack(&self) -> Stack {
        self.sim.stack(&self.stack)
    }

    fn send(&self, request: Request) -> SentRequest {
        let request = request.stack(&self.stack).logical_id(&self.logical_id);
        self.sim.send(request.resource_type(self.resource_type))
    }
}

/// CloudFormation never sends its next request in the very instant of an answer.
async fn next_step(request: SentRequest) -> Answer {
    let answer = request.answer().await;
    pass(1).await;
    answer
}

pub async fn pass(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

/// An empty cluster that no stack made.
pub fn cluster() -> Simulator {
    cluster_with(1, Params::default(), Switches::default())
}

pub fn cluster_with(seed: u64, params: Params, switches: Switches) -> Simulator {
    let sim = simulator_with(seed, params, switches);
    sim.with(|world| world.add_cluster(CLUSTER));
    sim
}

pub fn cluster_that_rolls_back_by(rollback: Rollback) -> Simulator {
    // Shown only when the test fails.
    println!("rollback by {rollback:?}");
    cluster_with(1, Params::default(), Switches { rollback, ..Switches::default() })
}

pub fn group_of(provider: &str) -> String {
    format!("{provider}-hosts")
}

/// Providers that no stack made, each with two registered instances. They are not attached.
pub fn add_providers(sim: &Simulator, names: &[&str]) {
    sim.with(|world| {
        for name in names {
            world.add_group(GroupSpec::new(&group_of(name), CLUSTER, 2));
            world.add_provider(ProviderSpec::new(name, &group_of(name)));
        }
    });
}

pub fn attach_by_hand(sim: &Simulator, names: &[&str]) {
    add_providers(sim, names);
    sim.with(|world| world.attach(CLUSTER, names));
}

/// Adds a provider and its group of two instances to a template.
pub fn declare(template: Template, provider: &str) -> Template {
    let group = group_of(provider);
    template
        .group(&format!("Group{provider}"), GroupSpec::new(&group, CLUSTER, 2))
        .provider(&format!("Provider{provider}"), ProviderSpec::new(provider, &group))
}

pub fn items(items: Items) -> Value {
    let item = |&(name, weight, base)| json!({ "CapacityProvider": name, "Weight": weight, "Base": base });
    items.iter().map(item).collect()
}

pub fn with(mut properties: Value, name: &str, value: impl Into<Value>) -> Value {
    properties[name] = value.into();
    properties
}

pub fn adopting(properties: Value) -> Value {
    with(properties, "Adopt", true)
}

/// The ids of a provider's instances that are in service and take tasks.
pub fn working_hosts(sim: &Simulator, provider: &str) -> Vec<String> {
    let is_working =
        |host: &Instance| host.lifecycle == Lifecycle::InService && host.status == Status::Active;
    sim.instances_of(&group_of(provider)).into_iter().filter(is_working).map(|host| host.id).collect()
}

fn sorted(mut strategy: Vec<StrategyItem>) -> Vec<StrategyItem> {
    strategy.sort_by(|a, b| a.provider.cmp(&b.provider));
    strategy
}

#[track_caller]
pub fn assert_succeeded(answer: &Answer) {
    assert!(answer.succeeded(), "{answer:#?}");
}

#[track_caller]
pub fn assert_failed_naming(answer: &Answer, words: &[&str]) {
    assert_eq!(answer.status, AnswerStatus::Failed, "{answer:#?}");
    assert_names(&answer.reason, words);
}

#[track_caller]
pub fn assert_names(reason: &str, words: &[&str]) {
    println!("reason: {reason}");
    assert!(words.iter().all(|word| reason.contains(word)), "{words:?} are not all in: {reason}");
}

/// A stack's status alone would hide a failure in cleanup.
#[track_caller]
pub fn assert_ended(outcome: &Outcome, status: StackStatus) {
    let failures = outcome.failures();
    let unplanned = failures.lines().filter(|line| !line.starts_with("Create Failing"));
    assert_eq!((outcome.status, unplanned.collect::<Vec<_>>()), (status, Vec::new()));
}

#[track_caller]
pub fn assert_attached(sim: &Simulator, names: &[&str]) {
    let (mut attached, mut names) = (sim.cluster(CLUSTER).providers, names.to_vec());
    attached.sort();
    names.sort();
    assert_eq!(attached, names);
}

#[track_caller]
pub fn assert_default(sim: &Simulator, items: Items) {
    assert_eq!(sorted(sim.cluster(CLUSTER).default_strategy), sorted(strategy(items)));
}

/// The service has this strategy, and has finished rolling it out.
#[track_caller]
pub fn assert_runs_on(sim: &Simulator, service: &str, items: Items) {
    let service = sim.service(CLUSTER, service);
    assert_eq!(sorted(service.strategy().to_vec()), sorted(strategy(items)));
    assert_eq!((service.rollout(), service.running), (Rollout::Completed, service.desired));
}

#[track_caller]
pub fn assert_drained(sim: &Simulator, provider: &str) {
    assert_eq!(sim.group(&group_of(provider)).sizes(), (0, 0, 0), "the sizes of {provider}");
    assert_eq!(sim.instances_of(&group_of(provider)).len(), 0, "the instances of {provider}");
}

/// What a group that no stack made is left as: its two instances run, and take no tasks.
#[track_caller]
pub fn assert_left_draining(sim: &Simulator, provider: &str) {
    let hosts = sim.instances_of(&group_of(provider));
    let states: Vec<_> = hosts.iter().map(|host| (host.lifecycle, host.status)).collect();
    assert_eq!(states, [(Lifecycle::InService, Status::Draining); 2], "the hosts of {provider}");
    let group = sim.group(&group_of(provider));
    assert_eq!((group.sizes(), group.suspended.len()), ((0, 2, 10), 0), "the group of {provider}");
    assert!(group.tags[NOTE].contains("running and DRAINING"), "{:?}", group.tags);
}

/// The provider's group still has its first two instances, and they take tasks.
#[track_caller]
pub fn assert_hosts_intact(sim: &Simulator, provider: &str) {
    let name = Some(group_of(provider));
    let ever_launched = sim.with(|world| world.all_instances().filter(|host| host.group == name).count());
    assert_eq!((working_hosts(sim, provider).len(), ever_launched), (2, 2), "the hosts of {provider}");
    let group = sim.group(&group_of(provider));
    assert_eq!((group.sizes(), group.suspended.len()), ((0, 2, 10), 0), "the group of {provider}");
}

/// Since the start, or since `take_calls`.
#[track_caller]
pub fn assert_no_writes(sim: &Simulator) {
    assert!(sim.writes().is_empty(), "unexpected writes:\n{}", transcript(&sim.writes()));
}

/// Since the start, or since `take_calls`.
#[track_caller]
pub fn assert_only_tags_written(sim: &Simulator) {
    let others = sim.calls_where(|call| call.is_write && !call.operation.ends_with("agResource"));
    assert!(others.is_empty(), "unexpected writes:\n{}", transcript(&others));
}

/// Like `assert_only_tags_written`, but for one note on the group of each of these providers.
#[track_caller]
pub fn assert_only_tags_and_notes_written(sim: &Simulator, providers: &[&str]) {
    let others = sim.calls_where(|call| call.is_write && !call.operation.ends_with("agResource"));
    let written = others.iter().map(|call| {
        let tags = call.input["Tags"].as_array().into_iter().flatten();
        json!([call.operation, Value::from_iter(tags.map(|tag| json!([tag["ResourceId"], tag["Key"]])))])
    });
    let notes = providers.iter().map(|name| json!(["CreateOrUpdateTags", [[group_of(name), NOTE]]]));
    assert_eq!(Value::from_iter(written), Value::from_iter(notes), "{}", transcript(&others));
}

/// For the end of a test in which every resource has left.
#[track_caller]
pub fn assert_no_trace(sim: &Simulator) {
    assert_eq!(leftover_tags(sim), []);
    sim.assert_no_violations();
}
