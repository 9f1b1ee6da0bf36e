//! One stack at a time owns a provider or the default strategy, and only claims give that right.

use std::time::Duration;

use simulator::*;

use crate::setup::*;
use crate::support::TAG_PREFIX;

#[tokio::test(start_paused = true)]
async fn asking_for_another_stacks_provider_names_the_owner_and_the_rollback_writes_nothing() {
    let sim = cluster();
    add_providers(&sim, &["a"]);
    resource(&sim, "first-team", listing(&["a"])).created().await;
    sim.take_calls();

    let outcome = sim.stack("second-team").create(&template(&[], listing(&["a"]))).await;
    assert_names(&outcome.expect(StackStatus::RollbackComplete).failures(), &["first-team", "Adopt"]);
    assert_no_writes(&sim);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn asking_for_another_stacks_default_names_the_owner_and_attaches_nothing() {
    let sim = cluster();
    add_providers(&sim, &["a", "b"]);
    resource(&sim, "first-team", defaulting_to("a")).created().await;
    sim.take_calls();

    let mut second = resource(&sim, "second-team", defaulting_to("b"));
    assert_failed_naming(&second.create().await, &["default strategy", "first-team", "Adopt"]);
    assert_succeeded(&second.delete().await);
    assert_no_writes(&sim);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn asking_for_what_has_no_owner_names_adopt_and_warns_about_the_native_association() {
    let sim = cluster();
    attach_by_hand(&sim, &["manual"]);
    sim.with(|world| world.set_default_strategy(CLUSTER, &[("manual", 1, 0)]));
    for properties in [listing(&["manual"]), with_default(listing(&[]), &[("manual", 2, 0)])] {
        let mut team = resource(&sim, "team", properties);
        let words = ["Adopt", "ClusterCapacityProviderAssociations", "Retain"];
        assert_failed_naming(&team.create().await, &words);
        assert_succeeded(&team.delete().await);
    }
    assert_no_writes(&sim);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_new_stack_with_the_name_of_the_owner_is_still_another_stack() {
    let sim = cluster();
    add_providers(&sim, &["a"]);
    resource(&sim, "team", listing(&["a"])).created().await;
    sim.take_calls();

    let namesake = sim.stack_id("team").replace("c0ffee00", "decaf000");
    assert_failed_naming(&resource(&sim, &namesake, listing(&["a"])).create().await, &["team", "Adopt"]);
    assert_no_writes(&sim);
    sim.assert_no_violations();
}

/// Two stacks ask at about the same moment. Exactly one must get its way, and keep it.
async fn race(rivals: [(&str, serde_json::Value); 2], check: impl Fn(&Simulator, &str)) {
    for seed in 0..30 {
        let sim = cluster_with(seed, Params::default(), Switches::default());
        add_providers(&sim, &["a", "b"]);
        pass(5).await;
        let (stale_reads, delay_before) = (Duration::from_secs(2), Duration::from_millis(300));
        sim.set_faults(Faults { stale_reads, delay_before, ..Faults::default() });
        let [mut one, mut two] = rivals.clone().map(|(stack, properties)| resource(&sim, stack, properties));
        let (first, second) = tokio::join!(one.create(), async {
            tokio::time::sleep(Duration::from_millis(100 * seed)).await;
            two.create().await
        });
        assert_ne!(first.succeeded(), second.succeeded(), "seed {seed}: {first:#?} {second:#?}");
        let (name, winner, loser, refusal) = match first.succeeded() {
            true => (rivals[0].0, one, two, second),
            false => (rivals[1].0, two, one, first),
        };
        assert_failed_naming(&refusal, &[name]);
        assert_succeeded(&loser.delete().await);
        check(&sim, name);

        assert_succeeded(&winner.delete().await);
        assert_attached(&sim, &[]);
        assert_no_trace(&sim);
    }
}

#[tokio::test(start_paused = true)]
async fn of_two_stacks_that_claim_one_provider_at_once_exactly_one_gets_it() {
    race([("blue", listing(&["a"])), ("green", listing(&["a"]))], |sim, _| {
        assert_attached(sim, &["a"]);
        assert_hosts_intact(sim, "a");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn of_two_stacks_that_claim_the_default_at_once_exactly_one_gets_it() {
    race([("team-a", defaulting_to("a")), ("team-b", defaulting_to("b"))], |sim, winner| {
        let provider = winner.trim_start_matches("team-");
        assert_attached(sim, &[provider]);
        assert_default(sim, &[(provider, 1, 0)]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_claim_is_written_before_the_attachment_and_released_after_the_detachment() {
    let sim = cluster();
    add_providers(&sim, &["a"]);
    for nth in [1, 2] {
        let is_claimed = |world: &mut World| assert!(!world.provider("a").tags.is_empty());
        sim.inject(Rule::before(PUT, is_claimed).nth(nth));
    }
    let team = resource(&sim, "team", listing(&["a"])).created().await;
    assert_succeeded(&team.delete().await);
    assert_eq!(sim.count(PUT), 2);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn a_delete_with_no_claim_writes_nothing_whatever_its_id_and_properties() {
    let sim = cluster();
    add_providers(&sim, &["a"]);
    let owner = resource(&sim, "owner", defaulting_to("a")).created().await;
    sim.take_calls();

    let forceful = with(adopting(defaulting_to("a")), "OnDelete", "Drain");
    let invalid = with(listing(&["a"]), "Cluster", 7);
    for properties in [defaulting_to("a"), forceful, invalid, serde_json::json!({})] {
        for id in [owner.id.as_str(), "stranger-Resource-1A2B3C", CLUSTER, "v1:failed:000000000000"] {
            let mut stranger = resource(&sim, "stranger", properties.clone());
            stranger.id = id.to_owned();
            assert_succeeded(&stranger.delete().await);
        }
    }
    assert_no_writes(&sim);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_another_stacks_default_names_is_not_detached() {
    let sim = cluster();
    add_providers(&sim, &["a"]);
    let team = resource(&sim, "team", listing(&["a"])).created().await;
    let platform = resource(&sim, "platform", with_default(listing(&[]), &[("a", 1, 0)])).created().await;
    assert_failed_naming(&team.delete_with_its_stack().await, &["platform", "default strategy"]);
    assert_default(&sim, &[("a", 1, 0)]);
    assert_hosts_intact(&sim, "a");

    assert_succeeded(&platform.delete().await);
    assert_succeeded(&team.delete_with_its_stack().await);
    assert_attached(&sim, &[]);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn a_delete_after_the_claims_were_stripped_writes_nothing() {
    let sim = cluster();
    add_providers(&sim, &["a"]);
    let team = resource(&sim, "team", defaulting_to("a")).created().await;
    sim.with(|world| world.strip_tags(TAG_PREFIX));
    sim.take_calls();
    assert_succeeded(&team.delete().await);
    assert_no_writes(&sim);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn after_stripped_claims_an_update_adopts_only_what_it_both_had_and_keeps() {
    let sim = cluster();
    add_providers(&sim, &["kept", "dropped", "added"]);
    let mut team = resource(&sim, "team", listing(&["kept", "dropped"])).created().await;
    sim.with(|world| world.strip_tags(TAG_PREFIX));
    team.deploy(listing(&["kept", "added"])).await;
    assert_failed_naming(&resource(&sim, "other", listing(&["kept"])).create().await, &["stack team"]);

    assert_succeeded(&team.delete_with_its_stack().await);
    assert_attached(&sim, &["kept", "dropped"]);
    assert_hosts_intact(&sim, "kept");
    assert_hosts_intact(&sim, "dropped");
    assert_left_draining(&sim, "added");
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn after_stripped_claims_an_update_leaves_what_another_stack_has_claimed_since() {
    let sim = cluster();
    add_providers(&sim, &["a"]);
    let mut team = resource(&sim, "team", listing(&["a"])).created().await;
    sim.with(|world| world.strip_tags(TAG_PREFIX));
    resource(&sim, "newcomer", adopting(listing(&["a"]))).created().await;
    sim.take_calls();

    let answer = team.update(with(listing(&["a"]), "OnDelete", "Drain")).await;
    assert_succeeded(&answer);
    assert_names(&answer.reason, &["newcomer"]);
    assert_succeeded(&team.delete().await);
    assert_no_writes(&sim);
    sim.assert_no_violations();
}
