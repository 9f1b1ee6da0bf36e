//! A stack whose group starts empty, as AWS advises, and is replaced with each image.

use std::time::Duration;

use serde_json::{Value, json};
use simulator::*;
use tokio::time::sleep;

use crate::support::{PROVIDERS, simulator_with, transcript};

pub const CLUSTER: &str = "web";
/// Each names a provider, and its group.
pub const OLD: &str = "old";
pub const NEW: &str = "new";
pub const OLD_HOSTS: usize = 4;

pub const fn minutes(count: u64) -> Duration {
    Duration::from_secs(60 * count)
}

/// An empty group of up to 20 protected hosts, with 10 slots each.
pub fn group(name: &str) -> GroupSpec {
    GroupSpec::new(name, CLUSTER, 0).sizes(0, 0, 20).protected().attribute("image", name)
}

/// It takes a copy of the cluster's default strategy.
pub fn service(name: &str, tasks: u32) -> ServiceSpec {
    ServiceSpec::new(CLUSTER, name, tasks)
}

pub fn on_launch_type(name: &str, tasks: u32) -> ServiceSpec {
    service(name, tasks).launch_type(LaunchType::Ec2)
}

pub fn listing(providers: &[&str], options: Value) -> Value {
    let strategy: Vec<_> =
        providers.iter().map(|name| json!({ "CapacityProvider": name, "Weight": 1 })).collect();
    let mut properties = json!({ "Cluster": CLUSTER, "CapacityProviders": providers, "DefaultCapacityProviderStrategy": strategy });
    options.as_object().into_iter().flatten().for_each(|(name, value)| properties[name] = value.clone());
    properties
}

pub fn fleet(group: GroupSpec) -> Template {
    fleet_with(group, json!({}))
}

pub fn fleet_with(group: GroupSpec, options: Value) -> Template {
    let name = group.name.clone();
    Template::new()
        .group("Group", group)
        .provider("Provider", ProviderSpec::new(&name, &name).termination_protection())
        .custom("Providers", PROVIDERS, listing(&[&name], options))
}

/// When it is dropped, it checks that the simulator saw no broken promise, or shows a failed test's writes.
pub struct Site {
    pub sim: Simulator,
    pub stack: Stack,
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
    pub async fn new() -> Self {
        Self::of(fleet(old_group())).await
    }

    pub async fn of(template: Template) -> Self {
        Self::configured(template, Switches::default()).await
    }

    pub async fn configured(template: Template, switches: Switches) -> Self {
        let sim = simulator_with(1, Params::default(), switches);
        sim.with(|world| world.add_cluster(CLUSTER));
        let stack = sim.stack("app");
        stack.create(&template).await.expect(StackStatus::CreateComplete);
        sleep(minutes(2)).await;
        sim.take_calls();
        Self { sim, stack }
    }

    /// Makes services by hand, with all of their tasks running.
    pub fn run(&self, services: impl IntoIterator<Item = ServiceSpec>) {
        for service in services {
            self.sim.with(|world| world.add_service(service.clone()));
            assert!(self.sim.service(CLUSTER, &service.name).running >= service.desired, "it doesn't fit");
        }
    }

    /// The deploy succeeds, its cleanup too, and every service's tasks start once, on the new hosts.
    pub async fn assert_rolls(&self, template: Template) -> Outcome {
        let before = self.last_task();
        let outcome = self.stack.update(&template).await.expect(StackStatus::UpdateComplete);
        assert_eq!(outcome.failures(), "");
        self.sim.with(|world| {
            assert!(!world.has_group(OLD) && !world.cluster(CLUSTER).has(OLD));
            for service in world.all_services().filter(|service| !service.daemon) {
                let (name, group) = (&service.name, format!("service:{}", service.name));
                let floor = (service.desired * service.minimum_percent).div_ceil(100);
                assert!(service.lowest_running >= Some(floor), "{name} dipped: {:?}", service.lowest_running);
                let started = world
                    .all_tasks()
                    .filter(|it| it.id > before && it.group == group && it.started_at.is_some());
                assert_eq!(
                    (service.running, started.count() as u32),
                    (service.desired, service.desired),
                    "{name}"
                );
            }
            assert!(world.all_tasks().all(|task| !task.killed || task.daemon));
        });
        outcome
    }

    /// The Update fails, naming these words. The old fleet is not touched, and the new one is gone.
    pub async fn assert_rolls_back(&self, template: Template, naming: &[&str]) -> Answer {
        let (hosts, before) = (self.hosts(OLD), self.last_task());
        let outcome = self.stack.update(&template).await.expect(StackStatus::UpdateRollbackComplete);
        let answer = answer_to(&outcome, "Update");
        assert_eq!(answer.status, AnswerStatus::Failed);
        for word in naming {
            assert!(answer.reason.contains(word), "the reason lacks {word:?}: {}", answer.reason);
        }
        self.assert_only_the_old_fleet(&hosts);
        let restarted = |task: &&Task| task.id > before && !task.daemon && task.group.starts_with("service:");
        assert_eq!(self.sim.with(|world| world.all_tasks().filter(restarted).count()), 0);
        answer
    }

    #[track_caller]
    pub fn assert_only_the_old_fleet(&self, hosts: &[String]) {
        let cluster = self.sim.cluster(CLUSTER);
        assert_eq!(
            (cluster.providers, cluster.default_strategy),
            (vec![OLD.into()], strategy(&[(OLD, 1, 0)]))
        );
        assert!(!self.sim.with(|world| world.has_group(NEW)), "the new group is still there");
        assert_eq!(self.hosts(OLD), hosts);
        let changes_old = |call: &Call| call.is_write && call.input["AutoScalingGroupName"] == OLD;
        assert_eq!(transcript(&self.sim.calls_where(changes_old)), "");
        self.sim.with(|world| {
            for service in world.all_services().filter(|service| !service.daemon) {
                assert_eq!(
                    (service.running, service.lowest_running),
                    (service.desired, Some(service.desired))
                );
            }
        });
    }

    /// The group's instances that are in service and ACTIVE.
    pub fn hosts(&self, group: &str) -> Vec<String> {
        let is_working = |it: &Instance| it.lifecycle == Lifecycle::InService && it.status == Status::Active;
        self.sim.instances_of(group).into_iter().filter(is_working).map(|host| host.id).collect()
    }

    fn last_task(&self) -> TaskId {
        self.sim.with(|world| world.all_tasks().map(|task| task.id).max().unwrap_or(0))
    }
}

/// Its minimum keeps managed scaling from taking hosts away before a test has given them tasks.
pub fn old_group() -> GroupSpec {
    group(OLD).sizes(OLD_HOSTS as u32, OLD_HOSTS as u32, 20)
}

/// The first answer of this kind.
pub fn answer_to(outcome: &Outcome, action: &str) -> Answer {
    let mut steps =
        outcome.events.iter().filter(|step| step.action == action && step.logical_id == "Providers");
    steps.find_map(|step| step.answer.clone()).expect("a custom resource has an answer")
}
