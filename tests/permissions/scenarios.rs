//! Each scenario reaches some calls, or some state of the tags that the policies' conditions read.

use std::time::Duration;

use serde_json::{Value, json};
use simulator::{
    GroupSpec, Params, ProviderSpec, Request, ServiceSpec, Simulator, StackStatus, Switches, TaskSpec,
    Template,
};

use crate::support::{self, PROVIDERS, SERVICE_STRATEGY, SETTINGS};

pub async fn run_all(cluster: &str) -> Vec<(&'static str, Simulator)> {
    vec![
        ("swap", swap(cluster).await),
        ("rollback", rollback(cluster).await),
        ("awkward group", awkward_group(cluster).await),
        ("group without instances", group_without_instances(cluster).await),
        ("unregistered instance", unregistered_instance(cluster).await),
        ("instance in another cluster", instance_in_another_cluster(cluster).await),
        ("continuation", continuation(cluster).await),
        ("stop tasks", stop_tasks(cluster).await),
        ("undo", undo(cluster).await),
        ("attach again", attach_again(cluster).await),
        ("batch", batch(cluster).await),
        ("settings", settings(cluster).await),
        ("service strategy", service_strategy(cluster).await),
    ]
}

fn hosts(cluster: &str) -> GroupSpec {
    GroupSpec::new("hosts", cluster, 3).protected()
}

/// ECS leaves its hook to us here, which takes one more operation.
fn with_group(cluster: &str, group: GroupSpec) -> Simulator {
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

/// Gives the physical id.
async fn succeed(sim: &Simulator, request: Request) -> String {
    let answer = sim.ask(request).await;
    assert!(answer.succeeded(), "{}", answer.reason);
    answer.physical_id
}

async fn create_and_delete(sim: &Simulator, properties: Value) {
    let id = succeed(sim, Request::create(properties.clone())).await;
    succeed(sim, Request::delete(&id, properties)).await;
}

fn stack_on(cluster: &str, provider: &str) -> Template {
    let properties = json!({
        "Cluster": cluster,
        "CapacityProviders": [provider, "FARGATE"],
        "DefaultCapacityProviderStrategy": strategy(provider),
    });
    Template::new()
        .group("Group", GroupSpec::new(provider, cluster, 2).protected())
        .provider("Provider", ProviderSpec::new(provider, provider))
        .custom("Providers", PROVIDERS, properties)
}

async fn swap(cluster: &str) -> Simulator {
    let sim = with_group(cluster, GroupSpec::new("hosts", cluster, 0));
    let stack = sim.stack("web");
    stack.create(&stack_on(cluster, "blue")).await.expect(StackStatus::CreateComplete);
    tokio::time::sleep(Duration::from_secs(120)).await;
    sim.with(|world| world.add_service(ServiceSpec::new(cluster, "api", 2)));
    stack.update(&stack_on(cluster, "green")).await.expect(StackStatus::UpdateComplete);
    assert!(!sim.with(|world| world.has_group("blue")));
    sim.with(|world| world.delete_service(cluster, "api"));
    stack.delete().await.expect(StackStatus::DeleteComplete);
    sim
}

async fn rollback(cluster: &str) -> Simulator {
    let sim = with_group(cluster, GroupSpec::new("hosts", cluster, 0));
    let stack = sim.stack("web");
    stack.create(&stack_on(cluster, "blue")).await.expect(StackStatus::CreateComplete);
    let broken = stack_on(cluster, "green").failing("Broken");
    stack.update(&broken).await.expect(StackStatus::UpdateRollbackComplete);
    sim
}

/// A warm pool, a suspended Terminate process, an instance on Standby and a disconnected agent.
async fn awkward_group(cluster: &str) -> Simulator {
    let sim = with_group(cluster, hosts(cluster).warm_pool(1, Some(4)).suspended("Terminate"));
    let registered = sim.registered_in(cluster);
    sim.with(|world| {
        world.enter_standby(&registered[0].id);
        world.disconnect_agent(&registered[1].id);
    });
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
    let id = succeed(&sim, Request::create(properties.clone())).await;
    // The second Delete lists all of the account's providers.
    for _ in 0..2 {
        assert!(!sim.ask(Request::delete(&id, properties.clone())).await.succeeded());
    }
    assert!(sim.group("hosts").suspended.is_empty());
    sim
}

async fn attach_again(cluster: &str) -> Simulator {
    let sim = with_group(cluster, hosts(cluster));
    create_and_delete(&sim, draining(cluster)).await;
    succeed(&sim, Request::create(draining(cluster))).await;
    assert_eq!(sim.group("hosts").desired, 3);
    sim
}

async fn batch(cluster: &str) -> Simulator {
    let sim = with_group(cluster, hosts(cluster));
    let environment = sim.with(|world| world.add_compute_environment("jobs", cluster, false));
    create_and_delete(&sim, draining(&environment)).await;
    sim
}

async fn create_update_and_delete(sim: &Simulator, resource_type: &str, first: Value, second: Value) {
    let id = succeed(sim, Request::create(first.clone()).resource_type(resource_type)).await;
    let id = succeed(sim, Request::update(&id, first, second.clone()).resource_type(resource_type)).await;
    succeed(sim, Request::delete(&id, second).resource_type(resource_type)).await;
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
