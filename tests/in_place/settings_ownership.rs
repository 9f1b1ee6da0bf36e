//! One stack at a time tunes a provider.

use std::time::Duration;

use simulator::*;

use crate::setup::*;

#[tokio::test(start_paused = true)]
async fn renaming_the_logical_id_changes_nothing_and_keeps_the_value_first_found() {
    let sim = tunable(cluster());
    let first = settings(&sim, "tuning", targeting(100)).created().await;
    sim.take_calls();
    let renamed = first.clone().named("Renamed").created().await;
    assert_succeeded(&first.delete().await);
    assert_only_tags_written(&sim);

    assert_succeeded(&renamed.delete().await);
    assert_only_target_is(&sim, 75);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn a_second_stack_is_refused_by_name_and_its_rollback_writes_nothing() {
    let sim = tunable(cluster());
    settings(&sim, "first-team", targeting(100)).created().await;
    sim.take_calls();
    let mut second = settings(&sim, "second-team", targeting(50));
    assert_failed_naming(&second.create().await, &["first-team", "Adopt"]);
    assert_succeeded(&second.delete().await);
    assert_no_writes(&sim);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_another_stack_declares_needs_adopt() {
    let sim = cluster();
    let platform = sim.stack("platform").create(&declare(Template::new(), "a")).await;
    assert_ended(&platform, StackStatus::CreateComplete);
    assert_failed_naming(&settings(&sim, "team", targeting(50)).create().await, &["platform", "Adopt"]);
    assert_no_writes(&sim);

    settings(&sim, "team", adopting(targeting(50))).created().await;
    assert_eq!(sim.provider("a").settings.target_capacity, 50);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn an_adopter_hands_the_settings_back_to_their_former_owner() {
    let sim = tunable(cluster());
    let former = settings(&sim, "former", targeting(100)).created().await;
    let adopter = settings(&sim, "adopter", adopting(targeting(50))).created().await;
    assert_only_target_is(&sim, 50);
    assert_succeeded(&adopter.delete().await);
    assert_only_target_is(&sim, 100);
    assert_succeeded(&former.delete().await);
    assert_only_target_is(&sim, 75);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn a_former_owners_requests_leave_the_settings_alone_and_name_the_new_owner() {
    let sim = tunable(cluster());
    let mut former = settings(&sim, "former", targeting(100)).created().await;
    settings(&sim, "adopter", adopting(targeting(50))).created().await;
    sim.take_calls();
    for answer in [former.update(targeting(90)).await, former.delete().await] {
        assert_succeeded(&answer);
        assert_names(&answer.reason, &["adopter"]);
    }
    assert_only_tags_written(&sim);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn of_two_stacks_that_tune_one_provider_at_once_exactly_one_does() {
    for seed in 0..20 {
        let sim = tunable(cluster_with(seed, Params::default(), Switches::default()));
        pass(5).await;
        sim.set_faults(Faults { stale_reads: Duration::from_secs(2), ..Faults::default() });
        let mut blue = settings(&sim, "blue", targeting(100));
        let mut green = settings(&sim, "green", targeting(50));
        let (first, second) = tokio::join!(blue.create(), green.create());
        assert_ne!(first.succeeded(), second.succeeded(), "seed {seed}: {first:#?} {second:#?}");
        let (winner, loser, target) = if first.succeeded() { (blue, green, 100) } else { (green, blue, 50) };
        assert_succeeded(&loser.delete().await);
        assert_only_target_is(&sim, target);
        assert_succeeded(&winner.delete().await);
        assert_only_target_is(&sim, 75);
        assert_no_trace(&sim);
    }
}

#[tokio::test(start_paused = true)]
async fn siblings_that_tune_different_fields_in_parallel_both_apply_and_both_put_back() {
    for seed in 0..20 {
        println!("seed {seed}");
        let sim = tunable(cluster_with(seed, Params::default(), Switches::default()));
        pass(5).await;
        sim.set_faults(Faults { stale_reads: Duration::from_secs(2), ..Faults::default() });
        let draining = serde_json::json!({ "CapacityProvider": "a", "ManagedDraining": "ENABLED" });
        let (one, two) = tokio::join!(
            settings(&sim, "tuning", targeting(100)).created(),
            settings(&sim, "tuning", draining).named("Draining").created()
        );
        let both = ProviderSettings { target_capacity: 100, managed_draining: true, ..FOUND };
        assert_eq!(sim.provider("a").settings, both);

        let (first, second) = tokio::join!(one.delete(), two.delete());
        [first, second].iter().for_each(assert_succeeded);
        assert_only_target_is(&sim, 75);
        assert_no_trace(&sim);
    }
}

#[tokio::test(start_paused = true)]
async fn a_create_cancelled_at_any_moment_is_put_back_by_a_delete_with_an_invented_id() {
    for seconds in 1..10 {
        println!("cancelled after {seconds} s");
        let sim = tunable(cluster());
        let cancelled = settings(&sim, "tuning", targeting(100));
        cancelled.send_create();
        pass(seconds).await;
        assert_succeeded(&cancelled.delete().await);
        pass(60).await;
        assert_only_target_is(&sim, 75);
        assert_no_trace(&sim);
    }
}

#[tokio::test(start_paused = true)]
async fn a_delete_delivered_again_after_a_redeploy_writes_nothing() {
    let sim = tunable(cluster());
    let tuning = settings(&sim, "tuning", targeting(100)).created().await;
    assert_succeeded(&tuning.delete().await);
    tuning.created().await;
    sim.take_calls();
    sim.requests()[1].deliver();
    sim.idle().await;
    assert_no_writes(&sim);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn after_stripped_claims_an_update_claims_again_and_a_delete_puts_back_what_it_then_found() {
    let sim = tunable(cluster());
    let mut tuning = settings(&sim, "tuning", targeting(100)).created().await;
    sim.with(|world| world.strip_tags(crate::support::TAG_PREFIX));
    tuning.deploy(targeting(90)).await;
    assert_only_target_is(&sim, 90);
    assert_failed_naming(&settings(&sim, "other", targeting(50)).create().await, &["tuning"]);

    assert_succeeded(&tuning.delete().await);
    assert_only_target_is(&sim, 100);
    assert_no_trace(&sim);
}
