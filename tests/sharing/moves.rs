//! Where services go when an update takes their provider away, and when they can't go anywhere.

use serde_json::{Value, json};
use simulator::*;

use crate::setup::*;
use crate::support::SERVICE_STRATEGY;

fn api() -> ServiceSpec {
    ServiceSpec::new(CLUSTER, "api", 4)
}

/// Our resource, and a service that no stack made.
async fn serving(properties: Value, service: ServiceSpec) -> (Simulator, Resource) {
    let sim = cluster();
    add_providers(&sim, &["a", "b", "c"]);
    let team = resource(&sim, "team", properties).created().await;
    sim.with(|world| world.add_service(service));
    sim.take_calls();
    (sim, team)
}

async fn assert_moves(before: Value, after: Value, from: Items<'_>, to: Items<'_>) {
    let (sim, mut team) = serving(before, api().strategy(from)).await;
    team.deploy(after).await;
    assert_runs_on(&sim, "api", to);
    let service = sim.service(CLUSTER, "api");
    assert_eq!((service.redeployments, service.lowest_running), (1, Some(4)));
    assert_left_draining(&sim, "a");
    sim.assert_no_violations();
}

/// The Update itself must fail, because a failure in cleanup wouldn't stop the stack.
async fn assert_refused(sim: &Simulator, mut team: Resource, after: Value, words: &[&str]) {
    let before = team.properties.clone();
    sim.take_calls();
    assert_failed_naming(&team.update(after).await, words);
    assert_no_writes(sim);
    team.deploy(before).await;
    assert_only_tags_written(sim);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_service_on_the_old_default_gets_the_new_default() {
    let new_default = &[("b", 3, 1), ("c", 1, 0)];
    let after = with_default(listing(&["b", "c"]), new_default);
    assert_moves(defaulting_to("a"), after, &[("a", 1, 0)], new_default).await;
}

#[tokio::test(start_paused = true)]
async fn in_a_one_for_one_swap_the_new_provider_takes_the_old_ones_weight_and_base() {
    let (from, to) = (&[("a", 3, 2), ("c", 1, 0)], &[("b", 3, 2), ("c", 1, 0)]);
    assert_moves(listing(&["a", "c"]), listing(&["b", "c"]), from, to).await;
}

#[tokio::test(start_paused = true)]
async fn otherwise_the_leaving_items_are_dropped() {
    assert_moves(listing(&["a", "c"]), listing(&["c"]), &[("a", 3, 2), ("c", 1, 0)], &[("c", 1, 0)]).await;
}

#[tokio::test(start_paused = true)]
async fn a_service_moves_from_one_fargate_provider_to_the_other() {
    let (sim, mut team) = serving(listing(&["FARGATE"]), api().on("FARGATE")).await;
    team.deploy(listing(&["FARGATE_SPOT"])).await;
    assert_runs_on(&sim, "api", &[("FARGATE_SPOT", 1, 0)]);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn nothing_drains_until_the_rollout_is_over() {
    let (sim, mut team) = serving(defaulting_to("a"), api()).await;
    let has_rolled_out = |world: &mut World| {
        let service = world.service(CLUSTER, "api");
        assert_eq!((service.redeployments, service.rollout()), (1, Rollout::Completed));
    };
    sim.inject(Rule::before("SuspendProcesses", has_rolled_out));
    sim.inject(Rule::before("UpdateContainerInstancesState", has_rolled_out));
    team.deploy(defaulting_to("b")).await;
    assert_left_draining(&sim, "a");
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_move_that_the_circuit_breaker_undoes_fails_the_cleanup_and_drains_nothing() {
    let (sim, old) = serving(defaulting_to("a"), api().circuit_breaker(CircuitBreaker::RollBack)).await;
    sim.with(|world| world.provider_mut("b").breaks_tasks = true);
    assert_succeeded(&old.clone().update(defaulting_to("b")).await);
    assert_failed_naming(&old.delete().await, &["api", "tasks failed to start"]);
    assert_hosts_intact(&sim, "a");
    assert_eq!(sim.service(CLUSTER, "api").lowest_running, Some(4));
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_service_that_would_be_left_with_no_weight_fails_the_update() {
    let (sim, team) = serving(listing(&["a", "c"]), api().strategy(&[("a", 1, 0), ("c", 0, 1)])).await;
    assert_refused(&sim, team, listing(&["c"]), &["service api"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_service_is_never_moved_from_ec2_to_fargate() {
    let (sim, team) = serving(defaulting_to("a"), api()).await;
    assert_refused(&sim, team, defaulting_to("FARGATE"), &["service api"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_service_is_never_moved_from_fargate_to_ec2() {
    let (sim, mut team) = serving(defaulting_to("FARGATE"), api()).await;
    team.deploy(defaulting_to("a")).await;
    assert_runs_on(&sim, "api", &[("FARGATE", 1, 0)]);
    assert_attached(&sim, &["FARGATE", "a"]);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn with_move_services_off_a_service_on_the_leaving_provider_fails_the_update() {
    let (sim, team) = serving(defaulting_to("a"), api()).await;
    let after = with(defaulting_to("b"), "MoveServices", false);
    assert_refused(&sim, team, after, &["service api", "MoveServices"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_blue_green_service_on_the_leaving_provider_fails_the_update() {
    let (sim, team) = serving(defaulting_to("a"), api().controller(Controller::CodeDeploy)).await;
    assert_refused(&sim, team, defaulting_to("b"), &["service api", "CODE_DEPLOY"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_service_that_another_stack_declares_is_never_moved() {
    let (sim, team) = serving(defaulting_to("a"), ServiceSpec::new(CLUSTER, "movable", 1)).await;
    let shop = sim.stack("shop").create(&Template::new().service("Service", api())).await;
    assert_ended(&shop, StackStatus::CreateComplete);
    assert_refused(&sim, team, defaulting_to("b"), &["service api", "shop"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_service_that_another_stack_steers_is_never_moved() {
    let (sim, team) = serving(defaulting_to("a"), api()).await;
    let steering = json!({ "Cluster": CLUSTER, "Service": "api" });
    Resource::new(&sim, SERVICE_STRATEGY, "steering", steering).created().await;
    assert_refused(&sim, team, defaulting_to("b"), &["service api", "steering"]).await;
}

#[tokio::test(start_paused = true)]
async fn the_stacks_own_service_never_fails_the_update_because_the_deploy_may_change_or_delete_it() {
    let on = |provider| {
        let properties = with(defaulting_to(provider), "MoveServices", false);
        template(&[provider], properties).service("Service", api().on(provider)).depends_on(&["Providers"])
    };
    for after in [on("b"), on("b").without("Service")] {
        let sim = cluster();
        let stack = deployed(&sim, &on("a")).await;
        assert_ended(&stack.update(&after).await, StackStatus::UpdateComplete);
        assert_attached(&sim, &["b"]);
        assert_eq!(sim.count("UpdateService"), 0);
        assert_deletes_cleanly(&sim, &stack).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_last_delete_moves_no_service() {
    let (sim, team) = serving(listing(&["a"]), api().on("a")).await;
    resource(&sim, "other", defaulting_to("b")).created().await;
    // With this strategy, an Update's cleanup would just drop the item that leaves.
    sim.with(|world| world.redeploy(CLUSTER, "api", strategy(&[("a", 1, 0), ("b", 1, 0)])).unwrap());
    pass(60).await;
    assert_failed_naming(&team.delete_with_its_stack().await, &["service api"]);
    assert_eq!(sim.count("UpdateService"), 0);
    assert_hosts_intact(&sim, "a");
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn one_services_move_is_not_taken_for_anothers() {
    let (sim, mut team) = serving(listing(&["a"]), api().on("a")).await;
    sim.with(|world| world.add_service(ServiceSpec::new(CLUSTER, "worker", 2).on("a")));
    sim.inject(Rule::fail("UpdateService", 500, "ServerException", "try again").times(1));
    team.deploy(listing(&["b"])).await;
    assert_runs_on(&sim, "api", &[("b", 1, 0)]);
    assert_runs_on(&sim, "worker", &[("b", 1, 0)]);
}
