use std::time::Duration;

use serde_json::{Value, json};
use simulator::*;

use crate::client::*;

async fn drain(sim: &Simulator, group: &str) {
    for hosts in sim.instances_of(group).chunks(10) {
        let ids: Vec<_> = hosts.iter().map(Instance::container_instance_id).collect();
        let input = json!({ "containerInstances": ids, "status": "DRAINING" });
        ecs(sim, "UpdateContainerInstancesState", input).await.unwrap();
    }
}

fn live_tasks(sim: &Simulator, group: &str) -> usize {
    sim.with(|world| {
        let live = world.all_tasks().filter(|task| task.last_status != TaskStatus::Stopped);
        let hosts = live.filter_map(|task| task.instance.as_ref());
        hosts.filter(|id| world.instance(id).group.as_deref() == Some(group)).count()
    })
}

fn move_to_b(force: bool) -> Value {
    json!({ "service": "api", "capacityProviderStrategy": strategy(&[("b", 1, 0)]), "forceNewDeployment": force })
}

#[tokio::test(start_paused = true)]
async fn draining_moves_replicas_then_stops_daemons_and_leaves_standalone_tasks() {
    let sim = two_groups();
    sim.with(|world| {
        world.add_service(ServiceSpec::new("web", "api", 8));
        world.add_service(ServiceSpec::daemon("web", "logs"));
        world.run_task(TaskSpec::new("web", "job").on("a"));
    });
    drain(&sim, "a-hosts").await;
    pass(300).await;
    assert_eq!(live_tasks(&sim, "a-hosts"), 2, "the job, and the daemon beside it");
    assert_eq!(live_tasks(&sim, "b-hosts"), 10);
    assert_eq!(sim.service("web", "api").lowest_running, Some(8));
}

#[tokio::test(start_paused = true)]
async fn draining_never_ends_under_a_service_with_nowhere_to_go() {
    let sim = two_groups();
    sim.with(|world| world.add_service(ServiceSpec::new("web", "api", 4).on("a")));
    drain(&sim, "a-hosts").await;
    pass(3600).await;
    assert_eq!(live_tasks(&sim, "a-hosts"), 4);
    assert!(sim.service("web", "api").events[0].1.contains("unable to place"));
}

#[tokio::test(start_paused = true)]
async fn a_strategy_meets_its_base_and_splits_the_rest_by_weight() {
    let sim = two_groups();
    sim.with(|world| {
        world.attach("web", &["b"]);
        world.set_default_strategy("web", &[("a", 1, 2), ("b", 3, 0)]);
        world.add_service(ServiceSpec::new("web", "api", 10));
    });
    assert_eq!((live_tasks(&sim, "a-hosts"), live_tasks(&sim, "b-hosts")), (4, 6));
}

#[tokio::test(start_paused = true)]
async fn a_new_strategy_needs_a_forced_deployment_and_rolls_out_without_a_dip() {
    let sim = two_groups();
    sim.with(|world| {
        world.attach("web", &["b"]);
        world.add_service(ServiceSpec::new("web", "api", 6).on("a").percent(100, 150));
    });
    refused(ecs(&sim, "UpdateService", move_to_b(false)).await, "must force a new deployment");
    let reply = ecs(&sim, "UpdateService", move_to_b(true)).await.unwrap();
    assert_eq!(reply["service"]["deployments"][0]["rolloutState"], "IN_PROGRESS");
    pass(120).await;
    let service = sim.service("web", "api");
    assert_eq!(
        (service.rollout(), service.redeployments, service.lowest_running),
        (Rollout::Completed, 1, Some(6))
    );
    assert_eq!(live_tasks(&sim, "b-hosts"), 6);
}

#[tokio::test(start_paused = true)]
async fn the_circuit_breaker_stops_or_rolls_back() {
    for (breaker, rollout, provider) in
        [(CircuitBreaker::RollBack, Rollout::Completed, "a"), (CircuitBreaker::Stop, Rollout::Failed, "b")]
    {
        let sim = two_groups();
        sim.with(|world| {
            world.attach("web", &["b"]);
            world.provider_mut("b").breaks_tasks = true;
            world.add_service(ServiceSpec::new("web", "api", 2).on("a").circuit_breaker(breaker));
        });
        ecs(&sim, "UpdateService", move_to_b(true)).await.unwrap();
        pass(300).await;
        let service = sim.service("web", "api");
        assert_eq!((service.rollout(), service.strategy()[0].provider.as_str()), (rollout, provider));
        assert_eq!(service.running, 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_code_deploy_service_refuses_a_deployment() {
    let sim = two_groups();
    sim.with(|world| world.add_service(ServiceSpec::new("web", "api", 1).controller(Controller::CodeDeploy)));
    refused(ecs(&sim, "UpdateService", move_to_b(true)).await, "CODE_DEPLOY");
}

#[tokio::test(start_paused = true)]
async fn a_deleted_service_is_unlisted_but_blocks_its_provider_while_it_drains() {
    let sim = two_groups();
    sim.with(|world| {
        world.add_service(ServiceSpec::new("web", "api", 1).on("a").stop_time(Duration::from_secs(100)));
        world.delete_service("web", "api");
    });
    pass(50).await;
    assert_eq!(ecs(&sim, "ListServices", json!({})).await.unwrap()["serviceArns"], json!([]));
    assert_eq!(ecs(&sim, "ListTasks", json!({})).await.unwrap()["taskArns"], json!([]));
    let stopping = ecs(&sim, "ListTasks", json!({ "desiredStatus": "STOPPED" })).await.unwrap();
    let tasks = ecs(&sim, "DescribeTasks", json!({ "tasks": stopping["taskArns"] })).await.unwrap();
    assert_eq!(tasks["tasks"][0]["lastStatus"], "DEACTIVATING");
    refused(put(&sim, &[], &[]).await, "ResourceInUseException");
    pass(60).await;
    put(&sim, &[], &[]).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn fifty_thousand_tasks_move_between_fleets_of_five_thousand() {
    let sim = Simulator::new(1);
    sim.with(|world| {
        world.add_cluster("web");
        world.add_group(GroupSpec::new("a-hosts", "web", 5000));
        world.add_service(ServiceSpec::new("web", "api", 50_000));
        world.add_group(GroupSpec::new("b-hosts", "web", 5000));
    });
    drain(&sim, "a-hosts").await;
    pass(60).await;
    assert_eq!((live_tasks(&sim, "a-hosts"), live_tasks(&sim, "b-hosts")), (0, 50_000));
}
