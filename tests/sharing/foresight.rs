//! An Update is refused over what its cleanup would hit, and over nothing else.

use serde_json::Value;
use simulator::*;

use crate::setup::*;

/// With no provider left to take its place, this service can't be moved.
fn pin_service_to_a(sim: &Simulator) {
    sim.with(|world| world.add_service(ServiceSpec::new(CLUSTER, "api", 2).on("a")));
}

fn retaining(properties: Value) -> Value {
    with(properties, "OnDelete", "Retain")
}

#[tokio::test(start_paused = true)]
async fn a_service_on_a_provider_that_will_be_retained_is_no_obstacle() {
    let (a, none) = (listing(&["a"]), listing(&[]));
    let cases = [
        (false, retaining(a.clone()), none.clone()),
        (false, a.clone(), retaining(none.clone())),
        (true, adopting(a), none),
    ];
    for (was_attached, before, after) in cases {
        let sim = cluster();
        if was_attached {
            attach_by_hand(&sim, &["a"])
        } else {
            add_providers(&sim, &["a"])
        }
        let mut team = resource(&sim, "team", before).created().await;
        pin_service_to_a(&sim);
        team.deploy(after).await;
        assert_attached(&sim, &["a"]);
        assert_hosts_intact(&sim, "a");
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_on_a_provider_that_a_sibling_or_an_adopter_holds_is_no_obstacle() {
    for holder in ["team", "adopter"] {
        let sim = cluster();
        add_providers(&sim, &["a"]);
        let mut team = resource(&sim, "team", listing(&["a"])).created().await;
        resource(&sim, holder, adopting(listing(&["a"]))).named("Other").created().await;
        pin_service_to_a(&sim);
        team.deploy(listing(&[])).await;
        assert_attached(&sim, &["a"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_on_the_default_follows_it_back_to_the_one_that_was_found() {
    let sim = cluster();
    attach_by_hand(&sim, &["found"]);
    add_providers(&sim, &["a"]);
    sim.with(|world| world.set_default_strategy(CLUSTER, &[("found", 2, 0)]));
    let mut team = resource(&sim, "team", adopting(defaulting_to("a"))).created().await;
    pin_service_to_a(&sim);
    team.deploy(listing(&[])).await;
    assert_runs_on(&sim, "api", &[("found", 2, 0)]);
}

#[tokio::test(start_paused = true)]
async fn a_managed_instances_provider_that_arrives_too_leaves_a_swap_one_for_one() {
    let sim = cluster();
    add_providers(&sim, &["a", "b"]);
    sim.with(|world| world.add_managed_instances_provider("managed", CLUSTER, 1));
    let mut team = resource(&sim, "team", listing(&["a"])).created().await;
    pin_service_to_a(&sim);
    team.deploy(listing(&["b", "managed"])).await;
    assert_runs_on(&sim, "api", &[("b", 1, 0)]);
}

#[tokio::test(start_paused = true)]
async fn a_dead_provider_does_not_count_towards_the_twenty() {
    let sim = cluster_with(
        1,
        Params::default(),
        Switches { additions_count_before_removals: false, ..Switches::default() },
    );
    let names: Vec<_> = (0..20).map(|number| format!("p{number}")).collect();
    attach_by_hand(&sim, &names.iter().map(String::as_str).collect::<Vec<_>>());
    add_providers(&sim, &["new"]);
    sim.with(|world| world.delete_group(&group_of("p0")));
    resource(&sim, "team", listing(&["new"])).created().await;
    assert!(sim.cluster(CLUSTER).has("new"));
}

#[tokio::test(start_paused = true)]
async fn only_a_strategy_that_changes_fails_over_a_provider_that_someone_has_detached() {
    let sim = cluster();
    attach_by_hand(&sim, &["theirs"]);
    add_providers(&sim, &["a", "b"]);
    let listed = |providers, weight| with_default(listing(providers), &[("a", weight, 0), ("theirs", 1, 0)]);
    let mut team = resource(&sim, "team", listed(&["a"], 1)).created().await;
    sim.with(|world| world.detach(CLUSTER, "theirs"));

    assert_failed_naming(&team.update(listed(&["a"], 2)).await, &["theirs"]);
    for providers in [&["a"][..], &["a", "b"]] {
        let answer = team.update(listed(providers, 1)).await;
        assert_succeeded(&answer);
        assert_names(&answer.reason, &["left theirs out"]);
    }
}
