//! `Custom::ServiceCapacityProviderStrategy` moves a service in place, and moves it back.

use std::time::Duration;

use serde_json::json;
use simulator::*;

use crate::setup::*;
use crate::support::SERVICE_STRATEGY;

#[tokio::test(start_paused = true)]
async fn a_service_on_the_ec2_launch_type_gets_a_strategy_with_one_deployment_and_goes_back_on_delete() {
    let sim = steerable(cluster(), api().launch_type(LaunchType::Ec2));
    let steering = steering(&sim, "team", to(&[("a", 1, 2), ("b", 3, 0)])).created().await;
    assert_runs_on(&sim, "api", &[("a", 1, 2), ("b", 3, 0)]);
    // A new service would count its deployments from 0 again.
    assert_eq!((deployments(&sim), sim.count("UpdateService")), (1, 1));

    assert_succeeded(&steering.delete().await);
    assert_runs_on(&sim, "api", &[]);
    let service = sim.service(CLUSTER, "api");
    assert_eq!(service.launch_type(), Some(LaunchType::Ec2));
    assert_eq!((service.redeployments, service.lowest_running), (2, Some(4)));
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn a_service_on_the_fargate_launch_type_moves_to_spot_and_back() {
    let sim = steerable(cluster(), api().launch_type(LaunchType::Fargate));
    sim.with(|world| world.attach(CLUSTER, &["FARGATE_SPOT"]));
    let steering = steering(&sim, "team", to(&[("FARGATE_SPOT", 1, 0)])).created().await;
    assert_runs_on(&sim, "api", &[("FARGATE_SPOT", 1, 0)]);
    assert_succeeded(&steering.delete().await);
    assert_eq!(sim.service(CLUSTER, "api").launch_type(), Some(LaunchType::Fargate));
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn each_real_change_is_one_deployment_that_keeps_the_id_and_the_minimum_healthy_count() {
    let sim = steerable(cluster(), api().on("a").percent(50, 100));
    let mut steering = steering(&sim, "team", to(ON_B)).created().await;
    let id = steering.id.clone();
    steering.deploy(to(&[("a", 1, 0), ("b", 1, 0)])).await;
    assert_runs_on(&sim, "api", &[("a", 1, 0), ("b", 1, 0)]);
    assert_eq!((deployments(&sim), &steering.id), (2, &id));

    assert_succeeded(&steering.delete().await);
    assert_runs_on(&sim, "api", ON_A);
    assert_eq!((deployments(&sim), sim.service(CLUSTER, "api").lowest_running), (3, Some(2)));
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn a_repeated_or_respelled_request_starts_no_deployment() {
    let sim = steerable(cluster(), api().on("a"));
    let terse = json!([{ "CapacityProvider": "a", "Weight": 1 }, { "CapacityProvider": "b", "Weight": 2 }]);
    let mut steering =
        steering(&sim, "team", with(to_default(), "CapacityProviderStrategy", terse)).created().await;
    let id = steering.id.clone();
    sim.requests()[0].deliver();
    sim.idle().await;
    steering.deploy(to(&[("b", 2, 0), ("a", 1, 0)])).await;
    let by_arn = with(steering.properties.clone(), "Service", sim.params().ecs_arn("service", "web/api"));
    steering.deploy(with(by_arn, "Cluster", sim.params().ecs_arn("cluster", CLUSTER))).await;
    assert_eq!((deployments(&sim), steering.id), (1, id));
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_lost_reply_or_stale_reads_start_no_second_deployment() {
    for seed in 0..20 {
        let sim = steerable(cluster_with(seed, Params::default(), Switches::default()), api().on("a"));
        pass(5).await;
        sim.set_faults(Faults { stale_reads: Duration::from_secs(2), ..Faults::default() });
        sim.inject(Rule::lose_reply("UpdateService").times(seed as u32 % 2));
        steering(&sim, "team", to(ON_B)).created().await;
        assert_runs_on(&sim, "api", ON_B);
        assert_eq!(deployments(&sim), 1, "seed {seed}");
        sim.assert_no_violations();
    }
}

#[tokio::test(start_paused = true)]
async fn a_second_delivery_during_the_rollout_starts_no_second_deployment() {
    for seconds in 1..8 {
        let sim = steerable(cluster(), api().on("a"));
        let request = steering(&sim, "team", to(ON_B)).send_create();
        pass(seconds).await;
        request.deliver();
        sim.idle().await;
        request.answers().iter().for_each(assert_succeeded);
        assert_eq!(deployments(&sim), 1, "delivered again after {seconds} s");
        sim.assert_no_violations();
    }
}

/// Neither can see the other's deployment before it starts its own. The second replaces the first.
#[tokio::test(start_paused = true)]
async fn two_deliveries_in_the_same_instant_both_succeed_and_keep_the_service_up() {
    let sim = steerable(cluster(), api().on("a"));
    let request = steering(&sim, "team", to(ON_B)).send_create();
    request.deliver();
    sim.idle().await;
    assert_eq!(request.answers().len(), 2);
    request.answers().iter().for_each(assert_succeeded);
    let service = sim.service("web", "api");
    assert!(deployments(&sim) <= 2 && service.lowest_running >= Some(service.desired));
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn with_no_strategy_the_service_gets_the_clusters_default() {
    let sim = steerable(cluster(), api().on("a"));
    let mut steering = steering(&sim, "team", to_default());
    assert_failed_naming(&steering.create().await, &["CapacityProviderStrategy", "default"]);
    assert_no_writes(&sim);

    sim.with(|world| world.set_default_strategy(CLUSTER, &[("b", 2, 1)]));
    steering.created().await;
    assert_runs_on(&sim, "api", &[("b", 2, 1)]);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_rollout_longer_than_one_invocation_continues_and_answers_once() {
    let params = Params { task_start: Duration::from_secs(25 * 60), ..Params::default() };
    let sim = steerable(cluster_with(1, params, Switches::default()), api().on("a"));
    let request = steering(&sim, "team", to(ON_B)).send_create();
    assert_succeeded(&request.answer().await);
    assert_runs_on(&sim, "api", ON_B);
    sim.idle().await;
    assert_eq!((sim.invocations().len(), request.answers().len(), deployments(&sim)), (2, 1, 1));
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_tripped_circuit_breaker_fails_with_the_services_events_and_the_failed_create_is_undone() {
    // Where ECS only stops the deployment, the second update is the move back.
    for (breaker, updates) in [(CircuitBreaker::RollBack, 1), (CircuitBreaker::Stop, 2)] {
        let sim = steerable(cluster(), api().on("a").circuit_breaker(breaker));
        sim.with(|world| world.provider_mut("b").breaks_tasks = true);
        let mut steering = steering(&sim, "team", to(ON_B));
        assert_failed_naming(&steering.create().await, &["api", "tasks failed to start"]);
        assert_eq!(sim.count("UpdateService"), updates);
        assert_eq!(sim.service(CLUSTER, "api").strategy(), strategy(ON_A));

        assert_succeeded(&steering.delete().await);
        assert_runs_on(&sim, "api", ON_A);
        assert_eq!(sim.service(CLUSTER, "api").lowest_running, Some(4));
        assert_no_trace(&sim);
    }
}

#[tokio::test(start_paused = true)]
async fn a_circuit_breaker_that_trips_in_a_later_invocation_fails_the_request_too() {
    let sim = steerable(cluster(), api().on("a").circuit_breaker(CircuitBreaker::RollBack));
    sim.with(|world| terminate_hosts(world, "b"));
    let answer = steering(&sim, "team", to(ON_B)).create().await;
    assert_failed_naming(&answer, &["api", "rolling back"]);
    assert!(sim.invocations().len() > 1);
    assert_eq!(sim.count("UpdateService"), 1);
    sim.assert_no_violations();
}

/// Leaves the provider with no room for any task.
fn terminate_hosts(world: &mut World, provider: &str) {
    let hosts: Vec<_> = world.instances_of(&group_of(provider)).map(|host| host.id.clone()).collect();
    hosts.iter().for_each(|id| world.terminate(id));
}

#[tokio::test(start_paused = true)]
async fn a_rollout_that_never_ends_fails_in_time_and_is_undone() {
    let sim = steerable(cluster(), api().on("a"));
    sim.with(|world| world.provider_mut("b").breaks_tasks = true);
    let mut steering = steering(&sim, "team", with(to(ON_B), "ServiceTimeout", 300));
    assert_failed_naming(&steering.create().await, &["api"]);
    assert_succeeded(&steering.delete().await);
    assert_runs_on(&sim, "api", ON_A);
    assert_no_trace(&sim);
}

fn unsteerable() -> [(ServiceSpec, &'static str); 3] {
    [
        (api().on("a").controller(Controller::CodeDeploy), "CODE_DEPLOY"),
        (api().on("a").controller(Controller::External), "EXTERNAL"),
        (ServiceSpec::daemon(CLUSTER, "api"), "DAEMON"),
    ]
}

#[tokio::test(start_paused = true)]
async fn blue_green_external_and_daemon_services_are_refused_by_name_before_any_write() {
    for (service, kind) in unsteerable() {
        let sim = steerable(cluster(), service);
        let mut steering = steering(&sim, "team", to(ON_B));
        assert_failed_naming(&steering.create().await, &["api", kind]);
        assert_succeeded(&steering.delete().await);
        assert_no_writes(&sim);
        sim.assert_no_violations();
    }
}

#[tokio::test(start_paused = true)]
async fn blue_green_and_external_services_that_already_match_are_accepted() {
    for (service, _) in unsteerable().into_iter().filter(|(service, _)| !service.daemon) {
        let sim = steerable(cluster(), service);
        assert_succeeded(&steering(&sim, "team", to(ON_A)).created().await.delete().await);
        assert_only_tags_written(&sim);
        assert_no_trace(&sim);
    }
}

#[tokio::test(start_paused = true)]
async fn bad_input_is_named_before_any_write_and_the_rollback_delete_succeeds() {
    let sim = steerable(cluster(), api().on("a"));
    add_providers(&sim, &["detached"]);
    let cases = [
        (to(&[("a", 1, 0), ("", 1, 0)]), "CapacityProviderStrategy[1]"),
        (to(&[("detached", 1, 0)]), "detached"),
        (to(&[("a", 1, 1), ("b", 1, 1)]), "Base"),
        (to(&[("a", 0, 0), ("b", 0, 0)]), "Weight"),
        (to(&[("a", 1, 0), ("FARGATE", 1, 0)]), "FARGATE"),
        (with(to(ON_B), "Service", "missing"), "missing"),
        (with(to(ON_B), "Cluster", "nowhere"), "nowhere"),
    ];
    for (properties, word) in cases {
        let mut steering = steering(&sim, "team", properties);
        assert_failed_naming(&steering.create().await, &[word]);
        assert_succeeded(&steering.delete().await);
    }
    assert_no_writes(&sim);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn every_rollback_restores_the_earlier_strategy() {
    let template = |properties| Template::new().custom("Steering", SERVICE_STRATEGY, properties);
    let changes = [
        to(&[("a", 1, 0), ("b", 1, 0)]),
        to(&[("broken", 1, 0)]),
        to(&[("", 1, 0)]),
        with(to(ON_B), "Service", "worker"),
        with(to(&[("broken", 1, 0)]), "Service", "worker"),
        with(to(ON_B), "Service", "missing"),
    ];
    for rollback in ROLLBACKS {
        for change in changes.clone() {
            println!("{change}");
            let api = api().on("a").circuit_breaker(CircuitBreaker::Stop);
            let sim = steerable(cluster_that_rolls_back_by(rollback), api.clone());
            attach_by_hand(&sim, &["broken"]);
            sim.with(|world| {
                world.provider_mut("broken").breaks_tasks = true;
                world.add_service(ServiceSpec { name: "worker".into(), ..api });
            });
            let stack = sim.stack("team");
            assert_ended(&stack.create(&template(to(ON_B))).await, StackStatus::CreateComplete);
            stack
                .update(&template(change).failing("Failing"))
                .await
                .expect(StackStatus::UpdateRollbackComplete);
            assert_runs_on(&sim, "api", ON_B);
            assert_runs_on(&sim, "worker", ON_A);

            assert_ended(&stack.delete().await, StackStatus::DeleteComplete);
            assert_runs_on(&sim, "api", ON_A);
            assert_no_trace(&sim);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_whose_former_provider_has_left_stays_where_it_is_and_the_delete_says_so() {
    let sim = steerable(cluster(), api().on("a"));
    let steering = steering(&sim, "team", to(ON_B)).created().await;
    sim.with(|world| world.detach(CLUSTER, "a"));
    let answer = steering.delete().await;
    assert_succeeded(&answer);
    assert_names(&answer.reason, &["api", "no longer attached"]);
    assert_runs_on(&sim, "api", ON_B);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn a_delete_succeeds_when_the_service_is_going_or_gone() {
    for seconds in [0, 300] {
        let sim = steerable(cluster(), api().on("a"));
        let steering = steering(&sim, "team", to(ON_B)).created().await;
        sim.with(|world| world.delete_service(CLUSTER, "api"));
        pass(seconds).await;
        assert_succeeded(&steering.delete().await);
        assert_eq!(sim.count("UpdateService"), 1);
        sim.assert_no_violations();
    }
}
