//! One stack at a time steers a service.

use std::time::Duration;

use simulator::*;

use crate::setup::*;

const ON_BOTH: Items = &[("a", 1, 0), ("b", 1, 0)];

#[tokio::test(start_paused = true)]
async fn renaming_the_logical_id_changes_nothing_and_keeps_the_strategy_first_found() {
    let sim = steerable(cluster(), api().on("a"));
    let first = steering(&sim, "team", to(ON_B)).created().await;
    sim.take_calls();
    let renamed = first.clone().named("Renamed").created().await;
    assert_succeeded(&first.delete().await);
    assert_only_tags_written(&sim);

    assert_succeeded(&renamed.delete().await);
    assert_runs_on(&sim, "api", ON_A);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn a_second_stack_is_refused_by_name_and_its_rollback_writes_nothing() {
    let sim = steerable(cluster(), api().on("a"));
    steering(&sim, "first-team", to(ON_B)).created().await;
    sim.take_calls();
    let mut second = steering(&sim, "second-team", to(ON_BOTH));
    assert_failed_naming(&second.create().await, &["first-team", "Adopt"]);
    assert_succeeded(&second.delete().await);
    assert_no_writes(&sim);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_service_that_another_stack_declares_needs_adopt() {
    let sim = cluster();
    attach_by_hand(&sim, &["a", "b"]);
    let shop = sim.stack("shop").create(&Template::new().service("Service", api().on("a"))).await;
    assert_ended(&shop, StackStatus::CreateComplete);
    assert_failed_naming(&steering(&sim, "team", to(ON_B)).create().await, &["shop", "Adopt"]);
    assert_no_writes(&sim);

    steering(&sim, "team", adopting(to(ON_B))).created().await;
    assert_runs_on(&sim, "api", ON_B);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn an_adopter_hands_the_service_back_to_its_former_owner() {
    let sim = steerable(cluster(), api().on("a"));
    let former = steering(&sim, "former", to(ON_B)).created().await;
    let adopter = steering(&sim, "adopter", adopting(to(ON_BOTH))).created().await;
    assert_runs_on(&sim, "api", ON_BOTH);
    assert_succeeded(&adopter.delete().await);
    assert_runs_on(&sim, "api", ON_B);
    assert_succeeded(&former.delete().await);
    assert_runs_on(&sim, "api", ON_A);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn a_former_owners_requests_leave_the_service_alone_and_name_the_new_owner() {
    let sim = steerable(cluster(), api().on("a"));
    let mut former = steering(&sim, "former", to(ON_B)).created().await;
    steering(&sim, "adopter", adopting(to(ON_BOTH))).created().await;
    sim.take_calls();
    for answer in [former.update(to(&[("b", 2, 0)])).await, former.delete().await] {
        assert_succeeded(&answer);
        assert_names(&answer.reason, &["adopter"]);
    }
    assert_only_tags_written(&sim);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn of_two_stacks_that_steer_one_service_at_once_exactly_one_does() {
    for seed in 0..20 {
        let sim = steerable(cluster_with(seed, Params::default(), Switches::default()), api().on("a"));
        pass(5).await;
        sim.set_faults(Faults { stale_reads: Duration::from_secs(2), ..Faults::default() });
        let (mut blue, mut green) = (steering(&sim, "blue", to(ON_B)), steering(&sim, "green", to(ON_BOTH)));
        let (first, second) = tokio::join!(blue.create(), green.create());
        assert_ne!(first.succeeded(), second.succeeded(), "seed {seed}: {first:#?} {second:#?}");
        let (loser, strategy) = if first.succeeded() { (green, ON_B) } else { (blue, ON_BOTH) };
        assert_succeeded(&loser.delete().await);
        assert_runs_on(&sim, "api", strategy);
        assert_eq!(deployments(&sim), 1);
        sim.assert_no_violations();
    }
}

#[tokio::test(start_paused = true)]
async fn a_create_cancelled_at_any_moment_is_put_back_by_a_delete_with_an_invented_id() {
    for seconds in 1..16 {
        println!("cancelled after {seconds} s");
        let sim = steerable(cluster(), api().on("a"));
        let cancelled = steering(&sim, "team", to(ON_B));
        cancelled.send_create();
        pass(seconds).await;
        assert_succeeded(&cancelled.delete().await);
        pass(120).await;
        assert_runs_on(&sim, "api", ON_A);
        assert_no_trace(&sim);
    }
}

#[tokio::test(start_paused = true)]
async fn a_delete_delivered_again_after_a_redeploy_writes_nothing() {
    let sim = steerable(cluster(), api().on("a"));
    let steering = steering(&sim, "team", to(ON_B)).created().await;
    assert_succeeded(&steering.delete().await);
    steering.created().await;
    sim.take_calls();
    sim.requests()[1].deliver();
    sim.idle().await;
    assert_no_writes(&sim);
    sim.assert_no_violations();
}
