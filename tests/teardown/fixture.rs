//! One cluster, group and provider, and what must be true of them after a Delete.

#![allow(dead_code, reason = "each test binary uses a part of this")]

use std::time::Duration;

use serde_json::{Value, json};
use simulator::*;

use crate::support::{PROVIDERS, leftover_tags, simulator_with, transcript};

pub const CLUSTER: &str = "web";
pub const GROUP: &str = "hosts";
pub const PROVIDER: &str = "spot";

pub const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub const fn minutes(count: u64) -> Duration {
    Duration::from_secs(60 * count)
}

/// A standalone task that never ends.
pub fn job() -> TaskSpec {
    TaskSpec::new(CLUSTER, "report")
}

/// The switches that bear on a teardown as they are by default, all reversed, and in two mixes.
pub fn readings_of_aws() -> impl Iterator<Item = Switches> {
    let usual = Switches::default();
    let reversed = Switches {
        provider_reports_group_name: !usual.provider_reports_group_name,
        bad_id_fails_batch: !usual.bad_id_fails_batch,
        ecs_reprotects: !usual.ecs_reprotects,
        idle_instances_block_detach: !usual.idle_instances_block_detach,
        tasks_block_detach: !usual.tasks_block_detach,
        listing_managed_instances_refused: !usual.listing_managed_instances_refused,
        zero_weights_refused: !usual.zero_weights_refused,
        ecs_completes_draining_hook: !usual.ecs_completes_draining_hook,
        detach_removes_draining_hook: !usual.detach_removes_draining_hook,
        decrement_at_zero_fails: !usual.decrement_at_zero_fails,
        suspension_blocks_terminate_call: !usual.suspension_blocks_terminate_call,
        loop_limit_is_reported: !usual.loop_limit_is_reported,
        ..Switches::default()
    };
    let mixes = [1, 2].map(|seed| Switches::random(&mut fastrand::Rng::with_seed(seed)));
    // Only a failing test shows its output, whose last line then says which reading it was.
    [usual, reversed].into_iter().chain(mixes).inspect(|switches| println!("{switches:?}"))
}

/// The usual case is the one that CloudFormation can't delete: two protected instances, minimum size 2.
pub struct Setup {
    pub params: Params,
    switches: Switches,
    group: GroupSpec,
    provider: ProviderSpec,
    properties: Value,
}

impl Setup {
    pub fn new() -> Self {
        Self::under(Switches::default())
    }

    pub fn under(switches: Switches) -> Self {
        Self {
            params: Params::default(),
            switches,
            group: GroupSpec::new(GROUP, CLUSTER, 2).sizes(2, 2, 4).protected(),
            provider: ProviderSpec::new(PROVIDER, GROUP),
            properties: json!({
                "Cluster": CLUSTER,
                "CapacityProviders": [PROVIDER],
                "DefaultCapacityProviderStrategy": [{ "CapacityProvider": PROVIDER, "Weight": 1 }],
            }),
        }
    }

    pub fn with(mut self, property: &str, value: impl Into<Value>) -> Self {
        self.properties[property] = value.into();
        self
    }

    pub fn params(mut self, change: impl FnOnce(&mut Params)) -> Self {
        change(&mut self.params);
        self
    }

    pub fn group(self, change: impl FnOnce(GroupSpec) -> GroupSpec) -> Self {
        Self { group: change(self.group), ..self }
    }

    pub fn provider(self, change: impl FnOnce(ProviderSpec) -> ProviderSpec) -> Self {
        Self { provider: change(self.provider), ..self }
    }

    /// The cluster, the group and the provider, without the custom resource.
    pub fn native_template(&self) -> Template {
        let template = Template::new().cluster("Cluster", CLUSTER).group("Group", self.group.clone());
        template.provider("Provider", self.provider.clone())
    }

    /// One stack makes everything, and the instances have registered.
    pub async fn deploy(self) -> Site {
        let template = self.native_template();
        let mut site = self.empty();
        site.deploy(template).await;
        site
    }

    /// The cluster, the group and the provider exist outside any stack. Nothing is attached.
    pub fn by_hand(self) -> Site {
        let (group, provider) = (self.group.clone(), self.provider.clone());
        let mut site = self.empty();
        site.sim.with(|world| {
            world.add_cluster(CLUSTER);
            world.add_group(group);
            world.add_provider(provider);
        });
        site.look();
        site
    }

    pub fn empty(self) -> Site {
        let sim = simulator_with(1, self.params, self.switches);
        let stack = sim.stack("test");
        Site {
            sim,
            stack,
            template: Template::new(),
            properties: self.properties,
            hosts: Vec::new(),
            found: None,
        }
    }
}

/// When it is dropped, it checks that the simulator saw no broken promise.
pub struct Site {
    pub sim: Simulator,
    pub stack: Stack,
    pub template: Template,
    pub properties: Value,
    /// The instances that were in service at the last look.
    pub hosts: Vec<String>,
    found: Option<(Group, Vec<Instance>)>,
}

impl Drop for Site {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.sim.assert_no_violations();
        }
    }
}

impl Site {
    /// Creates the stack from `template` and the custom resource, and then empties the call log.
    pub async fn deploy(&mut self, template: Template) {
        self.template = template.custom("Providers", PROVIDERS, self.properties.clone());
        self.stack.create(&self.template).await.expect(StackStatus::CreateComplete);
        tokio::time::sleep(minutes(2)).await;
        self.sim.idle().await;
        self.sim.take_calls();
        self.look();
    }

    /// Notes the fleet as a Delete will find it.
    pub fn look(&mut self) {
        let mut instances = self.sim.instances_of(GROUP);
        instances.retain(|instance| instance.lifecycle == Lifecycle::InService);
        self.hosts = instances.iter().map(|instance| instance.id.clone()).collect();
        self.found = Some((self.sim.group(GROUP), instances));
    }

    pub fn run(&self, task: TaskSpec) -> TaskId {
        self.sim.with(|world| world.run_task(task))
    }

    /// Runs a task on the first host.
    pub fn run_on_first(&self, task: TaskSpec) -> TaskId {
        self.run(task.on_instance(&self.hosts[0]))
    }

    pub fn create_request(&self) -> Request {
        Request::create(self.properties.clone())
    }

    /// The stack's deletion begins, and goes no further than this resource.
    pub fn delete_request(&self) -> Request {
        self.stack.pretend(Phase::Deleting);
        let id = self.stack.physical_id("Providers").expect("the resource was deployed");
        Request::delete(&id, self.properties.clone())
    }

    pub async fn create(&self) -> Answer {
        self.stack.pretend(Phase::Updating);
        self.sim.ask(self.create_request()).await
    }

    /// Sends the custom resource's Delete alone, so that a test can see what it leaves.
    pub async fn delete(&self) -> Answer {
        self.sim.ask(self.delete_request()).await
    }

    /// The Delete succeeds and leaves an empty fleet, and then the whole stack deletes.
    pub async fn assert_tears_down(&self) -> Answer {
        let answer = self.delete().await;
        assert_succeeded(&answer);
        self.assert_drained();
        self.assert_stack_deletes().await;
        answer
    }

    pub async fn assert_stack_deletes(&self) -> Outcome {
        let outcome = self.stack.delete().await.expect(StackStatus::DeleteComplete);
        assert_eq!(self.sim.cluster(CLUSTER).status, Status::Inactive);
        assert_eq!(self.sim.provider(PROVIDER).status, Status::Inactive);
        assert!(!self.sim.with(|world| world.has_group(GROUP)));
        outcome
    }

    #[track_caller]
    pub fn assert_drained(&self) {
        let (group, cluster) = (self.sim.group(GROUP), self.sim.cluster(CLUSTER));
        assert_eq!(group.sizes(), (0, 0, 0));
        assert_eq!(group.suspended, self.found().0.suspended);
        assert_eq!(self.sim.instances_of(GROUP).len(), 0, "instances are left");
        let is_ours = |instance: &&Instance| instance.group.as_deref() == Some(GROUP);
        assert_eq!(self.sim.registered_in(CLUSTER).iter().filter(is_ours).count(), 0, "still registered");
        assert!(!cluster.has(PROVIDER) && !cluster.is_busy(), "{cluster:?}");
        assert_eq!(leftover_tags(&self.sim), []);
    }

    /// Sizes, processes, instances, their status in ECS and their protection are as at the last look.
    #[track_caller]
    pub fn assert_fleet_as_found(&self) {
        let ((found, instances), group) = (self.found(), self.sim.group(GROUP));
        assert_eq!((group.sizes(), &group.suspended), (found.sizes(), &found.suspended));
        let state = |instance: &Instance| (instance.lifecycle, instance.status, instance.protected);
        for instance in instances {
            assert_eq!(state(&self.sim.instance(&instance.id)), state(instance), "{}", instance.id);
        }
    }

    /// Marking its own claims is all that a Delete may do before a veto.
    #[track_caller]
    pub fn assert_only_claims_written(&self) {
        let mut writes = self.sim.writes();
        writes.retain(|call| !["TagResource", "UntagResource"].contains(&call.operation.as_str()));
        assert!(writes.is_empty(), "{}", transcript(&writes));
    }

    #[track_caller]
    pub fn assert_nothing_written(&self) {
        let writes = self.sim.writes();
        assert!(writes.is_empty(), "{}", transcript(&writes));
    }

    #[track_caller]
    pub fn assert_ended_by_itself(&self, task: TaskId) {
        let task = self.sim.task(task);
        assert!(task.last_status == TaskStatus::Stopped && !task.killed, "{task:?}");
    }

    pub fn is_attached(&self) -> bool {
        self.sim.cluster(CLUSTER).has(PROVIDER)
    }

    fn found(&self) -> &(Group, Vec<Instance>) {
        self.found.as_ref().expect("the fleet was looked at")
    }
}

#[track_caller]
pub fn assert_succeeded(answer: &Answer) {
    assert!(answer.succeeded(), "{answer:#?}");
}

#[track_caller]
pub fn assert_failed(answer: &Answer, naming: &[&str]) {
    assert_eq!(answer.status, AnswerStatus::Failed, "{answer:#?}");
    assert_names(answer, naming);
}

#[track_caller]
pub fn assert_names(answer: &Answer, words: &[&str]) {
    println!("reason: {}", answer.reason);
    for word in words {
        assert!(answer.reason.contains(word), "the reason lacks {word:?}: {}", answer.reason);
    }
}

/// In simulated seconds.
#[track_caller]
pub fn assert_took(answer: &Answer, expected: std::ops::Range<u64>) {
    assert!(expected.contains(&answer.took.as_secs()), "expected {expected:?} seconds: {answer:#?}");
}
