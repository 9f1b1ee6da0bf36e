//! A stack that owns a group and its provider, in a cluster that outlives it.

use std::time::Duration;

use serde_json::{Value, json};
use simulator::*;
use tokio::time::sleep;

use crate::support::{PROVIDERS, simulator_with, transcript};

pub const CLUSTER: &str = "web";
pub const SERVICE: &str = "checkout";
/// The stack's provider and group.
pub const OLD: &str = "old";
pub const OLD_HOSTS: &str = "old-hosts";
/// What a swap brings.
pub const NEW: &str = "new";
pub const NEW_HOSTS: &str = "new-hosts";
/// A provider and group that no stack made, and that stay.
pub const SPARE: &str = "spare";
pub const SPARE_HOSTS: &str = "spare-hosts";

pub const CORDON: &str = "UpdateContainerInstancesState";

pub const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub const fn minutes(count: u64) -> Duration {
    Duration::from_secs(60 * count)
}

/// A service of launch type EC2, which names no provider and so may run on any group's hosts.
pub fn checkout(desired: u32) -> ServiceSpec {
    ServiceSpec::new(CLUSTER, SERVICE, desired).launch_type(LaunchType::Ec2)
}

/// A standalone task that never ends.
pub fn job() -> TaskSpec {
    TaskSpec::new(CLUSTER, "report")
}

/// Two protected hosts of 10 slots.
pub fn old_hosts() -> GroupSpec {
    GroupSpec::new(OLD_HOSTS, CLUSTER, 2).sizes(2, 2, 4).protected().attribute("image", OLD)
}

pub fn spare_hosts(count: u32, slots: u32) -> GroupSpec {
    GroupSpec::new(SPARE_HOSTS, CLUSTER, count).slots(slots).attribute("image", SPARE)
}

/// Attaches one provider and makes it the default. `options` are further properties.
pub fn attaching(provider: &str, options: &Value) -> Value {
    let mut properties = json!({
        "Cluster": CLUSTER,
        "CapacityProviders": [provider],
        "DefaultCapacityProviderStrategy": [{ "CapacityProvider": provider, "Weight": 1 }],
    });
    for (name, value) in options.as_object().into_iter().flatten() {
        properties[name] = value.clone();
    }
    properties
}

pub fn fleet(group: GroupSpec, provider: ProviderSpec, options: &Value) -> Template {
    let properties = attaching(&provider.name, options);
    Template::new().group("Group", group).provider("Provider", provider).custom(
        "Providers",
        PROVIDERS,
        properties,
    )
}

/// When it is dropped, it checks that the simulator saw no broken promise, or shows a failed test's writes.
pub struct Site {
    pub sim: Simulator,
    pub stack: Stack,
    /// The instances of the stack's group that are in service.
    pub hosts: Vec<String>,
    options: Value,
}

impl Drop for Site {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("{}", transcript(&self.sim.writes()));
        } else {
            self.sim.assert_no_violations();
        }
    }
}

impl Site {
    /// Only the cluster exists.
    pub fn empty() -> Self {
        let sim = simulator_with(1, Params::default(), Switches::default());
        sim.with(|world| world.add_cluster(CLUSTER));
        Self { stack: sim.stack("app"), sim, hosts: Vec::new(), options: json!({}) }
    }

    pub async fn new() -> Self {
        Self::with(json!({})).await
    }

    pub async fn with(options: Value) -> Self {
        Self::of(old_hosts(), ProviderSpec::new(OLD, OLD_HOSTS), options).await
    }

    pub async fn of_group(group: GroupSpec, options: Value) -> Self {
        Self::of(group, ProviderSpec::new(OLD, OLD_HOSTS), options).await
    }

    /// Creates the stack, lets its hosts register, and empties the call log.
    pub async fn of(group: GroupSpec, provider: ProviderSpec, options: Value) -> Self {
        let mut site = Self::empty();
        site.stack.create(&fleet(group, provider, &options)).await.expect(StackStatus::CreateComplete);
        sleep(minutes(2)).await;
        site.sim.idle().await;
        site.sim.take_calls();
        let in_service =
            site.sim.instances_of(OLD_HOSTS).into_iter().filter(|host| !host.lifecycle.is_warm());
        site.hosts = in_service.map(|host| host.id).collect();
        site.options = options;
        site
    }

    /// Runs a service in full. Until [`Site::add_spare`], its tasks can only land on the stack's hosts.
    pub fn run(&self, service: ServiceSpec) {
        println!("{service:?}");
        self.sim.with(|world| world.add_service(service.clone()));
        assert!(self.sim.service(CLUSTER, &service.name).running >= service.desired, "it doesn't fit");
    }

    pub fn run_job(&self, task: TaskSpec) -> TaskId {
        self.sim.with(|world| world.run_task(task))
    }

    /// Attaches [`SPARE`] by hand, and returns its hosts.
    pub fn add_spare(&self, group: GroupSpec) -> Vec<String> {
        self.sim.with(|world| {
            let hosts = world.add_group(group);
            world.add_provider(ProviderSpec::new(SPARE, SPARE_HOSTS));
            world.attach(CLUSTER, &[SPARE]);
            hosts
        })
    }

    /// Protects one of the service's tasks from scale-in.
    pub fn protect_a_task(&self, time: Duration) -> TaskId {
        self.sim.with(|world| {
            let task = world.tasks_of(CLUSTER, SERVICE).next().expect("the service has a task").id;
            world.protect_task(task, time);
            task
        })
    }

    /// Changes the world while the test waits for a stack.
    pub fn after(&self, delay: Duration, change: impl FnOnce(&mut World) + Send + 'static) {
        let sim = self.sim.clone();
        tokio::spawn(async move {
            sleep(delay).await;
            sim.with(change);
        });
    }

    /// Replaces the group and the provider with [`NEW_HOSTS`] and [`NEW`].
    pub async fn swap(&self) -> Outcome {
        let group = GroupSpec::new(NEW_HOSTS, CLUSTER, 2).sizes(2, 2, 4).protected().attribute("image", NEW);
        self.stack.update(&fleet(group, ProviderSpec::new(NEW, NEW_HOSTS), &self.options)).await
    }

    /// Deletes the stack, which must take its group with it. Returns the custom resource's answer.
    pub async fn assert_deletes(&self) -> Answer {
        let outcome = self.stack.delete().await.expect(StackStatus::DeleteComplete);
        assert!(!self.sim.with(|world| world.has_group(OLD_HOSTS)));
        answer_to(&outcome, "Delete", "Providers")
    }

    pub async fn assert_delete_fails(&self, naming: &[&str]) -> Answer {
        let outcome = self.stack.delete().await.expect(StackStatus::DeleteFailed);
        let answer = answer_to(&outcome, "Delete", "Providers");
        assert_failed(&answer, naming);
        answer
    }

    /// The Delete fails soon, having changed nothing but its own claims.
    pub async fn assert_vetoed(&self, naming: &[&str]) -> Answer {
        let answer = self.assert_delete_fails(naming).await;
        let mut writes = self.sim.writes();
        writes.retain(|call| !["TagResource", "UntagResource"].contains(&call.operation.as_str()));
        assert!(writes.is_empty(), "{}", transcript(&writes));
        assert!(answer.took < minutes(3), "{answer:#?}");
        answer
    }

    /// The group of [`old_hosts`] is as it was deployed.
    #[track_caller]
    pub fn assert_fleet_in_service(&self) {
        let group = self.sim.group(OLD_HOSTS);
        assert_eq!((group.sizes(), group.suspended.len()), ((2, 2, 4), 0));
        for host in self.hosts.iter().map(|id| self.sim.instance(id)) {
            let state = (host.lifecycle, host.status, host.protected);
            assert_eq!(state, (Lifecycle::InService, Status::Active, true), "{}", host.id);
        }
        assert!(self.sim.cluster(CLUSTER).has(OLD));
    }

    pub fn service(&self) -> Service {
        self.sim.service(CLUSTER, SERVICE)
    }

    /// The service runs exactly `count` tasks, all on this group's hosts.
    #[track_caller]
    pub fn assert_runs_on(&self, group: &str, count: usize) {
        let groups: Vec<_> = self.sim.with(|world| {
            let running =
                world.tasks_of(CLUSTER, SERVICE).filter(|task| task.last_status == TaskStatus::Running);
            running.map(|task| world.instance(task.instance.as_ref()?).group.clone()).collect()
        });
        assert_eq!(groups, vec![Some(group.to_string()); count]);
    }

    /// Gives ECS a few minutes, after which the service must be settled on one provider.
    pub async fn assert_settles_on(&self, provider: &str, count: usize) {
        sleep(minutes(5)).await;
        let service = self.service();
        assert_eq!(
            (service.strategy(), service.rollout()),
            (&*strategy(&[(provider, 1, 0)]), Rollout::Completed)
        );
        self.assert_runs_on(&format!("{provider}-hosts"), count);
    }

    #[track_caller]
    pub fn assert_ended_by_itself(&self, task: TaskId) {
        let task = self.sim.task(task);
        assert!(task.last_status == TaskStatus::Stopped && !task.killed, "{task:?}");
    }

    /// When each call of an operation was made.
    pub fn times_of(&self, operation: &str) -> Vec<Duration> {
        self.sim.calls_where(|call| call.operation == operation).iter().map(|call| call.at).collect()
    }
}

#[track_caller]
pub fn answer_to(outcome: &Outcome, action: &str, logical_id: &str) -> Answer {
    outcome.event(action, logical_id).answer.clone().expect("a custom resource has an answer")
}

#[track_caller]
pub fn assert_failed(answer: &Answer, naming: &[&str]) {
    assert_eq!(answer.status, AnswerStatus::Failed, "{answer:#?}");
    assert_names(&answer.reason, naming);
}

#[track_caller]
pub fn assert_names(reason: &str, words: &[&str]) {
    for word in words {
        assert!(reason.contains(word), "the reason lacks {word:?}: {reason}");
    }
}
