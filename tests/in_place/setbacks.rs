//! Changes that ECS or someone else undoes, refuses or overtakes.

use std::time::Duration;

use serde_json::json;
use simulator::*;

use crate::setup::*;
use crate::support::TAG_PREFIX;

/// Leaves the service on `items`, with no sign that it was ever anywhere else.
fn roll_back_unseen(items: Items<'static>) -> impl FnMut(&mut World) + Send {
    move |world| {
        let deployments = &mut world.service_mut(CLUSTER, "api").deployments;
        deployments.truncate(1);
        deployments[0].strategy = strategy(items);
    }
}

fn slow_rollouts() -> Simulator {
    let (function_timeout, task_start) = (Duration::from_secs(60), Duration::from_secs(60));
    let params = Params { function_timeout, task_start, ..Params::default() };
    steerable(cluster_with(1, params, Switches::default()), api().on("a"))
}

#[tokio::test(start_paused = true)]
async fn a_deployment_that_is_rolled_back_between_two_looks_is_not_started_again() {
    for between_invocations in [false, true] {
        let moment = |items, first_look_after| match between_invocations {
            true => Rule::before("Invoke", roll_back_unseen(items)),
            false => Rule::before("DescribeServices", roll_back_unseen(items)).nth(first_look_after),
        };
        let sim = slow_rollouts();
        sim.inject(moment(ON_A, 5));
        assert_failed_naming(&steering(&sim, "team", to(ON_B)).create().await, &["rolled back"]);
        assert_eq!(sim.count("UpdateService"), 1);

        let sim = slow_rollouts();
        let team = steering(&sim, "team", to(ON_B)).created().await;
        sim.inject(moment(ON_B, 5));
        let answer = team.delete().await;
        assert_succeeded(&answer);
        assert_names(&answer.reason, &["could not move", "rolled back"]);
        assert_eq!(sim.count("UpdateService"), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_knows_the_deployment_of_a_killed_invocation_for_its_own() {
    let sim = steerable(cluster(), api().on("a"));
    sim.with(|world| world.provider_mut("b").breaks_tasks = true);
    let sent = steering(&sim, "team", to(ON_B)).send_create();
    pass(10).await;
    sim.kill_invocations();
    pass(80).await;
    sim.with(roll_back_unseen(ON_A));
    assert_failed_naming(&sent.answer().await, &["rolled back"]);
    assert_eq!(sim.count("UpdateService"), 1);
}

#[tokio::test(start_paused = true)]
async fn the_default_is_taken_once_for_each_request() {
    let sim = steerable(cluster(), api().launch_type(LaunchType::Ec2));
    sim.with(|world| world.set_default_strategy(CLUSTER, ON_A));
    sim.inject(Rule::before("UpdateService", |world| world.set_default_strategy(CLUSTER, ON_B)));
    let mut team = steering(&sim, "team", to_default()).created().await;
    assert_runs_on(&sim, "api", ON_A);
    assert_eq!(deployments(&sim), 1);

    team.deploy(with(to_default(), "ServiceTimeout", 600)).await;
    assert_runs_on(&sim, "api", ON_B);
}

#[tokio::test(start_paused = true)]
async fn a_service_with_no_way_back_stays_and_the_delete_says_why() {
    type Change = fn(&Simulator);
    let both: Items = &[("a", 1, 0), ("b", 1, 0)];
    let cases: [(ServiceSpec, Change, &str); 3] = [
        (api().strategy(both), |sim| sim.with(|world| world.detach(CLUSTER, "a")), "no longer attached"),
        (
            api().launch_type(LaunchType::Ec2),
            |sim| sim.registered_in(CLUSTER).iter().for_each(|host| sim.with(|it| it.deregister(&host.id))),
            "no instance",
        ),
        (
            api().on("a"),
            |sim| sim.inject(Rule::fail("UpdateService", 400, "ClientException", "no way")),
            "no way",
        ),
    ];
    for (service, change, why) in cases {
        let sim = steerable(cluster(), service);
        let team = steering(&sim, "team", to(&[("b", 2, 0)])).created().await;
        change(&sim);
        let answer = team.delete().await;
        assert_succeeded(&answer);
        assert_names(&answer.reason, &["could not move", why]);
        assert_eq!(deployments(&sim), 1);
        assert_no_trace(&sim);
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_that_never_had_to_move_is_let_go_without_remark() {
    for (service, is_detached) in [(api().controller(Controller::CodeDeploy), false), (api(), true)] {
        let sim = steerable(cluster(), service.on("a"));
        let team = steering(&sim, "team", to(ON_A)).created().await;
        if is_detached {
            sim.with(|world| world.detach(CLUSTER, "a"));
        }
        let answer = team.delete().await;
        assert_eq!((answer.succeeded(), answer.reason.as_str()), (true, ""));
    }
}

#[tokio::test(start_paused = true)]
async fn after_stripped_claims_an_update_does_not_fail_over_what_another_stack_has_taken() {
    let sim = tunable(cluster());
    let pairs = [
        (settings(&sim, "team", targeting(90)), settings(&sim, "other", targeting(80))),
        (steering(&sim, "team", to(ON_B)), steering(&sim, "other", to(ON_A))),
    ];
    for (team, other) in pairs {
        let mut team = team.created().await;
        sim.with(|world| world.strip_tags(TAG_PREFIX));
        other.created().await;
        let answer = team.update(with(team.properties.clone(), "ServiceTimeout", 600)).await;
        assert_succeeded(&answer);
        assert_names(&answer.reason, &["other"]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_update_soon_after_another_request_outlasts_that_ones_last_write() {
    let sim = tunable(cluster());
    let mut team = settings(&sim, "team", targeting(90)).created().await;
    // The Create may have been cancelled, and may still write what a stale read told it to.
    sim.inject(
        Rule::before("DescribeCapacityProviders", |world| {
            world.provider_mut("a").settings.target_capacity = 50
        })
        .nth(4),
    );
    team.deploy(with(targeting(90), "ServiceTimeout", 600)).await;
    pass(60).await;
    assert_only_target_is(&sim, 90);

    let much_later = team.update(targeting(90)).await;
    assert!(much_later.succeeded() && much_later.took.as_secs() < 3, "{much_later:?}");
}

#[tokio::test(start_paused = true)]
async fn settings_that_something_else_keeps_changing_fail_after_three_tries() {
    let sim = tunable(cluster());
    sim.inject(
        Rule::before("DescribeCapacityProviders", |world| world.provider_mut("a").settings = FOUND).times(99),
    );
    assert_failed_naming(&settings(&sim, "team", targeting(90)).create().await, &["something else"]);
    assert_eq!(sim.count(TUNE), 3);
}

#[tokio::test(start_paused = true)]
async fn a_delete_whose_update_ecs_fails_gives_the_reason() {
    let sim = tunable(cluster());
    let team = settings(&sim, "team", targeting(90)).created().await;
    sim.with(|world| world.provider_mut("a").failing_updates = 99);
    assert_failed_naming(&team.delete().await, &["could not change the settings of a"]);
    assert_eq!(sim.count(TUNE), 2);
}

#[tokio::test(start_paused = true)]
async fn settings_that_no_longer_fit_the_others_are_not_put_back_and_the_delete_says_so() {
    let sim = tunable(cluster());
    let equal_steps = json!({ "CapacityProvider": "a", "ManagedScaling": { "MaximumScalingStepSize": 2 } });
    let mut team = settings(&sim, "team", equal_steps).created().await;
    team.deploy(json!({ "CapacityProvider": "a", "ManagedScaling": { "MaximumScalingStepSize": 50 } })).await;
    sim.with(|world| world.provider_mut("a").settings.minimum_step = 20);
    let answer = team.delete().await;
    assert_succeeded(&answer);
    assert_names(&answer.reason, &["could not put back", "MinimumScalingStepSize"]);
    assert_no_trace(&sim);
}
