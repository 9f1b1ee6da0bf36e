//! Each scenario reaches some calls, or some state of the tags that the policies' conditions read.
//!
//! No root stack has a hyphen in its name: `iam.py` takes what precedes one for the root's name.

use std::time::Duration;

use serde_json::{Value, json};
use simulator::*;

use crate::support::{self, PROVIDERS, SERVICE_STRATEGY, SETTINGS};

const NOTE: &str = "capacity-providers:note";

pub async fn run_all(cluster: &str) -> Vec<(&'static str, Simulator)> {
    vec![
        ("swap", swap(cluster).await),
        ("growth", growth(cluster, GroupSpec::new("green", cluster, 0), StackStatus::UpdateComplete).await),
        ("refused launch", refused_launch(cluster).await),
        ("nested stacks", nested_stacks(cluster).await),
        ("removal by change set", removal(cluster, StackOptions::change_set()).await),
        ("direct removal", removal(cluster, StackOptions::default()).await),
        ("retained group", retained_group(cluster).await),
        ("another stack's group", another_stacks_group(cluster).await),
        ("protected task", protected_task(cluster).await),
        ("failed cleanup", failed_cleanup(cluster).await),
        ("displaced service", displaced_service(cluster).await),
        ("rollback", rollback(cluster).await),
        ("awkward group", awkward_group(cluster).await),
        ("group without instances", group_without_instances(cluster).await),
        ("unregistered instance", unregistered_instance(cluster).await),
        ("instance in another cluster", instance_in_another_cluster(cluster).await),
        ("continuation", continuation(cluster).await),
        ("stop tasks", stop_tasks(cluster).await),
        ("undo", undo(cluster).await),
        ("warm pool put back", warm_pool_put_back(cluster).await),
        ("attach again", attach_again(cluster).await),
        ("batch", batch(cluster).await),
        ("settings", settings(cluster).await),
        ("service strategy", service_strategy(cluster).await),
        ("short service", short_service(cluster).await),
        ("scheduled check", scheduled_check(cluster).await),
    ]
}

pub fn hosts(cluster: &str) -> GroupSpec {
    GroupSpec::new("hosts", cluster, 3).protected()
}

/// ECS leaves its hook to us here, which takes one more operation.
pub fn with_group(cluster: &str, group: GroupSpec) -> Simulator {
    let switches = Switches { ecs_completes_draining_hook: false, ..Switches::default() };
    let sim = support::simulator_with(1, Params::default(), switches);
    sim.with(|world| {
        world.add_cluster(cluster);
        world.add_group(group);
        world.add_provider(ProviderSpec::new("spot", "hosts"));
    });
    sim
}

fn draining(cluster: &str) -> Value {
    json!({ "Cluster": cluster, "CapacityProviders": ["spot"], "OnDelete": "Drain" })
}

fn strategy(provider: &str) -> Value {
    json!([{ "CapacityProvider": provider, "Weight": 1 }])
}

fn alone(resource_type: &str, properties: Value) -> Template {
    Template::new().custom("Resource", resource_type, properties)
}

/// Creates stack `web`, and waits for its instances to register.
async fn deploy(sim: &Simulator, template: &Template) -> Stack {
    let stack = sim.stack("web");
    stack.create(template).await.expect(StackStatus::CreateComplete);
    tokio::time::sleep(Duration::from_secs(120)).await;
    stack
}

/// A stack's status alone would hide a failure in cleanup.
async fn update(stack: &Stack, template: &Template, options: StackOptions) {
    assert_eq!(stack.update_with(template, options).await.expect(StackStatus::UpdateComplete).failures(), "");
}

#[track_caller]
fn assert_called(sim: &Simulator, operation: &str) {
    assert!(sim.count(operation) > 0, "no {operation} in:\n{}", support::transcript(&sim.calls()));
}

async fn create_and_delete(sim: &Simulator, properties: Value) {
    let stack = sim.stack("web");
    stack.create(&alone(PROVIDERS, properties)).await.expect(StackStatus::CreateComplete);
    stack.delete().await.expect(StackStatus::DeleteComplete);
}

fn empty_cluster(cluster: &str) -> Simulator {
    with_group(cluster, GroupSpec::new("hosts", cluster, 0))
}

fn attaching(cluster: &str, provider: &str) -> Value {
    json!({
        "Cluster": cluster,
        "CapacityProviders": [provider, "FARGATE"],
        "DefaultCapacityProviderStrategy": strategy(provider),
    })
}

fn fleet(cluster: &str, provider: &str) -> Template {
    Template::new()
        .group("Group", GroupSpec::new(provider, cluster, 2).protected())
        .provider("Provider", ProviderSpec::new(provider, provider))
}

fn stack_on(cluster: &str, provider: &str) -> Template {
    fleet(cluster, provider).custom("Providers", PROVIDERS, attaching(cluster, provider))
}

async fn swap(cluster: &str) -> Simulator {
    let sim = empty_cluster(cluster);
    let stack = deploy(&sim, &stack_on(cluster, "blue")).await;
    sim.with(|world| world.add_service(ServiceSpec::new(cluster, "api", 2)));
    stack.update(&stack_on(cluster, "green")).await.expect(StackStatus::UpdateComplete);
    assert!(!sim.with(|world| world.has_group("blue")));
    sim.with(|world| world.delete_service(cluster, "api"));
    stack.delete().await.expect(StackStatus::DeleteComplete);
    sim
}

/// A swap to a group that starts empty, under a running service.
async fn growth(cluster: &str, group: GroupSpec, status: StackStatus) -> Simulator {
    let sim = empty_cluster(cluster);
    let stack = deploy(&sim, &stack_on(cluster, "blue")).await;
    sim.with(|world| world.add_service(ServiceSpec::new(cluster, "api", 2)));
    stack.update(&stack_on(cluster, "green").group("Group", group)).await.expect(status);
    assert_called(&sim, "UpdateAutoScalingGroup");
    sim
}

async fn refused_launch(cluster: &str) -> Simulator {
    let group = GroupSpec::new("green", cluster, 0).refusing_launches(0, "quota");
    growth(cluster, group, StackStatus::UpdateRollbackComplete).await
}

/// The group is in one nested stack, and the resource in another.
async fn nested_stacks(cluster: &str) -> Simulator {
    let sim = empty_cluster(cluster);
    let root = |provider| {
        let resource = alone(PROVIDERS, attaching(cluster, provider));
        Template::new().nested("Fleet", fleet(cluster, provider)).nested("Attachment", resource)
    };
    let stack = deploy(&sim, &root("blue")).await;
    stack.update(&root("red").failing("Broken")).await.expect(StackStatus::UpdateRollbackComplete);
    update(&stack, &root("green"), StackOptions::change_set()).await;
    stack.delete().await.expect(StackStatus::DeleteComplete);
    assert!(!sim.with(|world| ["blue", "red", "green"].iter().any(|group| world.has_group(group))));
    sim
}

/// Only a change set shows the removed group's policy. Without one, its hosts lose their protection.
async fn removal(cluster: &str, options: StackOptions) -> Simulator {
    let sim = empty_cluster(cluster);
    let stack = deploy(&sim, &stack_on(cluster, "blue")).await;
    update(&stack, &Template::new(), options).await;
    assert_called(&sim, if options.change_set { "DescribeChangeSet" } else { "SetInstanceProtection" });
    assert_eq!(sim.count("UpdateAutoScalingGroup") > 0, options.change_set);
    assert!(!sim.with(|world| world.has_group("blue")));
    sim
}

/// The cluster goes, so the hosts are deregistered.
async fn retained_group(cluster: &str) -> Simulator {
    let sim = support::simulator();
    let template = stack_on(cluster, "blue").select("Group").deletion_policy(Policy::Retain);
    let stack = deploy(&sim, &template.cluster("Cluster", cluster)).await;
    stack.delete().await.expect(StackStatus::DeleteComplete);
    assert!(sim.group("blue").tags.contains_key(NOTE));
    sim
}

/// The note goes on a group that has no other tag of ours.
async fn another_stacks_group(cluster: &str) -> Simulator {
    let sim = empty_cluster(cluster);
    sim.stack("platform").create(&fleet(cluster, "blue")).await.expect(StackStatus::CreateComplete);
    create_and_delete(&sim, attaching(cluster, "blue")).await;
    assert!(sim.group("blue").tags.contains_key(NOTE));
    sim
}

async fn protected_task(cluster: &str) -> Simulator {
    let sim = empty_cluster(cluster);
    let mut properties = attaching(cluster, "blue");
    properties["DrainTimeout"] = json!(60);
    properties["OnDrainTimeout"] = json!("StopTasks");
    let stack = deploy(&sim, &fleet(cluster, "blue").custom("Providers", PROVIDERS, properties)).await;
    sim.with(|world| {
        world.add_service(ServiceSpec::new(cluster, "api", 2));
        let task = world.tasks_of(cluster, "api").next().expect("the service has a task").id;
        world.protect_task(task, Duration::from_secs(7200));
    });
    update(&stack, &stack_on(cluster, "green"), StackOptions::default()).await;
    assert_called(&sim, "GetTaskProtection");
    sim
}

/// CloudFormation goes on to delete the group, so its busy host is protected.
async fn failed_cleanup(cluster: &str) -> Simulator {
    let sim = empty_cluster(cluster);
    let mut properties = attaching(cluster, "blue");
    properties["DrainTimeout"] = json!(30);
    let unprotected = fleet(cluster, "blue").group("Group", GroupSpec::new("blue", cluster, 2));
    let stack = deploy(&sim, &unprotected.custom("Providers", PROVIDERS, properties)).await;
    sim.with(|world| world.run_task(TaskSpec::new(cluster, "endless")));
    stack.update(&stack_on(cluster, "green")).await.expect(StackStatus::UpdateComplete);
    assert_eq!(Vec::from_iter(sim.instances_of("blue").iter().map(|host| host.protected)), [true]);
    sim
}

/// Its task definition says how much room it needs.
async fn displaced_service(cluster: &str) -> Simulator {
    let sim = with_group(cluster, hosts(cluster));
    sim.with(|world| {
        world.add_service(ServiceSpec::new(cluster, "api", 2));
        world.add_group(GroupSpec::new("staying", cluster, 1));
    });
    create_and_delete(&sim, draining(cluster)).await;
    assert_called(&sim, "DescribeTaskDefinition");
    sim
}

async fn rollback(cluster: &str) -> Simulator {
    let sim = empty_cluster(cluster);
    let stack = deploy(&sim, &stack_on(cluster, "blue")).await;
    let broken = stack_on(cluster, "green").failing("Broken");
    stack.update(&broken).await.expect(StackStatus::UpdateRollbackComplete);
    sim
}

/// A warm pool, a suspended Terminate process, an instance on Standby and a disconnected agent.
pub fn with_awkward_group(cluster: &str) -> Simulator {
    let sim = with_group(cluster, hosts(cluster).warm_pool(1, Some(4)).suspended("Terminate"));
    let registered = sim.registered_in(cluster);
    sim.with(|world| {
        world.enter_standby(&registered[0].id);
        world.disconnect_agent(&registered[1].id);
    });
    sim
}

async fn awkward_group(cluster: &str) -> Simulator {
    let sim = with_awkward_group(cluster);
    create_and_delete(&sim, draining(cluster)).await;
    assert!(sim.instances_of("hosts").is_empty());
    sim
}

async fn group_without_instances(cluster: &str) -> Simulator {
    let sim = with_group(cluster, hosts(cluster).sizes(0, 0, 10).warm_pool(0, Some(0)));
    create_and_delete(&sim, draining(cluster)).await;
    assert_eq!(sim.group("hosts").max, 0);
    sim
}

async fn unregistered_instance(cluster: &str) -> Simulator {
    let sim = with_group(cluster, hosts(cluster));
    let stranger = sim.instances_of("hosts").remove(0).id;
    sim.with(|world| world.deregister(&stranger));
    create_and_delete(&sim, draining(cluster)).await;
    assert_eq!(sim.instances_of("hosts").len(), 1);
    sim
}

async fn instance_in_another_cluster(cluster: &str) -> Simulator {
    let sim = with_group(cluster, hosts(cluster));
    let stranger = sim.instances_of("hosts").remove(0).id;
    sim.with(|world| {
        world.add_cluster("other");
        world.register_in(&stranger, "other");
    });
    create_and_delete(&sim, draining(cluster)).await;
    assert_eq!(sim.instances_of("hosts").len(), 3);
    sim
}

async fn continuation(cluster: &str) -> Simulator {
    let sim = with_group(cluster, hosts(cluster));
    let job = TaskSpec::new(cluster, "job").runs_for(sim.params().function_timeout + Duration::from_secs(60));
    sim.with(|world| world.run_task(job));
    create_and_delete(&sim, draining(cluster)).await;
    sim
}

/// With enough tasks that they are listed host by host, which IAM checks against another resource.
async fn stop_tasks(cluster: &str) -> Simulator {
    let sim = with_group(cluster, hosts(cluster));
    sim.with(|world| {
        world.run_task(TaskSpec::new(cluster, "endless"));
        world.add_group(GroupSpec::new("staying", cluster, 4).slots(100));
        world.add_service(ServiceSpec::new(cluster, "api", 400));
    });
    let mut properties = draining(cluster);
    properties["DrainTimeout"] = json!(60);
    properties["OnDrainTimeout"] = json!("StopTasks");
    create_and_delete(&sim, properties).await;
    sim
}

async fn undo(cluster: &str) -> Simulator {
    let sim = with_group(cluster, hosts(cluster));
    sim.with(|world| world.run_task(TaskSpec::new(cluster, "endless")));
    let mut properties = draining(cluster);
    properties["DrainTimeout"] = json!(30);
    let stack = deploy(&sim, &alone(PROVIDERS, properties)).await;
    // The second Delete lists all of the account's providers.
    for _ in 0..2 {
        stack.delete().await.expect(StackStatus::DeleteFailed);
    }
    assert!(sim.group("hosts").suspended.is_empty());
    sim
}

async fn warm_pool_put_back(cluster: &str) -> Simulator {
    let sim = with_group(cluster, hosts(cluster).warm_pool(1, Some(4)));
    let stack = deploy(&sim, &alone(PROVIDERS, draining(cluster))).await;
    sim.inject(Rule::deny("UpdateAutoScalingGroup"));
    stack.delete().await.expect(StackStatus::DeleteFailed);
    assert_called(&sim, "PutWarmPool");
    sim
}

async fn attach_again(cluster: &str) -> Simulator {
    let sim = with_group(cluster, hosts(cluster));
    create_and_delete(&sim, draining(cluster)).await;
    sim.stack("again").create(&alone(PROVIDERS, draining(cluster))).await.expect(StackStatus::CreateComplete);
    assert_eq!(sim.group("hosts").desired, 3);
    sim
}

/// With no `OnDelete`, the stack that declares the environment is looked for.
async fn batch(cluster: &str) -> Simulator {
    let sim = with_group(cluster, hosts(cluster));
    let environment = sim.with(|world| world.add_compute_environment("jobs", cluster, false));
    create_and_delete(&sim, json!({ "Cluster": environment, "CapacityProviders": ["spot"] })).await;
    sim
}

async fn create_update_and_delete(sim: &Simulator, resource_type: &str, first: Value, second: Value) {
    let stack = deploy(sim, &alone(resource_type, first)).await;
    update(&stack, &alone(resource_type, second), StackOptions::default()).await;
    stack.delete().await.expect(StackStatus::DeleteComplete);
}

async fn settings(cluster: &str) -> Simulator {
    let sim = with_group(cluster, hosts(cluster));
    sim.with(|world| world.attach(cluster, &["spot"]));
    let first = json!({ "CapacityProvider": "spot", "ManagedScaling": { "TargetCapacity": 80 } });
    let second = json!({ "CapacityProvider": "spot", "ManagedDraining": "DISABLED" });
    create_update_and_delete(&sim, SETTINGS, first, second).await;
    sim
}

async fn service_strategy(cluster: &str) -> Simulator {
    let sim = with_group(cluster, hosts(cluster));
    sim.with(|world| {
        world.attach(cluster, &["spot"]);
        world.add_service(ServiceSpec::new(cluster, "api", 2));
        world.set_default_strategy(cluster, &[("spot", 2, 0)]);
    });
    let first = json!({ "Cluster": cluster, "Service": "api", "CapacityProviderStrategy": strategy("spot") });
    let second = json!({ "Cluster": cluster, "Service": "api" });
    create_update_and_delete(&sim, SERVICE_STRATEGY, first, second).await;
    sim
}

/// The service loses its tasks in the move, so the groups of its new strategy are asked for hosts.
async fn short_service(cluster: &str) -> Simulator {
    let sim = with_group(cluster, hosts(cluster));
    let host = sim.with(|world| {
        let mut hosts = world.add_group(GroupSpec::new("spare", cluster, 1).warm_pool(1, Some(1)));
        world.add_provider(ProviderSpec::new("spare", "spare"));
        world.attach(cluster, &["spot", "spare"]);
        world.add_service(ServiceSpec::new(cluster, "api", 2).on("spot").percent(0, 100));
        hosts.remove(0)
    });
    sim.inject(Rule::before("UpdateService", move |world| world.terminate(&host)));
    let properties =
        json!({ "Cluster": cluster, "Service": "api", "CapacityProviderStrategy": strategy("spare") });
    sim.stack("web").create(&alone(SERVICE_STRATEGY, properties)).await.expect(StackStatus::RollbackComplete);
    assert_called(&sim, "DescribeAutoScalingGroups");
    assert_called(&sim, "DescribeWarmPool");
    sim
}

async fn scheduled_check(cluster: &str) -> Simulator {
    let sim = empty_cluster(cluster);
    deploy(&sim, &stack_on(cluster, "blue")).await;
    sim.with(|world| world.add_service(ServiceSpec::new(cluster, "api", 2)));
    sim.take_calls();
    sim.invoke(json!({ "Check": { "Clusters": [cluster] } }));
    sim.idle().await;
    assert_called(&sim, "DescribeServices");
    assert_called(&sim, "ListStacks");
    sim
}
