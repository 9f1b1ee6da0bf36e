//! `Adopt` takes over what is there, and Delete hands it back.

use simulator::*;

use crate::setup::*;

/// As the native association leaves a cluster once it has been retained.
fn cluster_in_use() -> Simulator {
    let sim = cluster();
    attach_by_hand(&sim, &["a", "b"]);
    sim.with(|world| world.set_default_strategy(CLUSTER, &[("a", 3, 1), ("b", 1, 0)]));
    sim
}

/// Stack `former` owns provider `a` and the default, and then stack `adopter` takes both.
async fn taken_over() -> (Simulator, Resource, Resource) {
    let sim = cluster();
    add_providers(&sim, &["a"]);
    let former = resource(&sim, "former", defaulting_to("a")).created().await;
    let properties = adopting(with_default(listing(&["a"]), &[("a", 5, 2)]));
    let adopter = resource(&sim, "adopter", properties).created().await;
    assert_default(&sim, &[("a", 5, 2)]);
    sim.take_calls();
    (sim, former, adopter)
}

#[tokio::test(start_paused = true)]
async fn taking_over_from_a_retained_native_association_sends_no_put() {
    let sim = cluster_in_use();
    sim.with(|world| world.add_service(ServiceSpec::new(CLUSTER, "api", 4)));
    let properties = adopting(with_default(listing(&["b", "a"]), &[("b", 1, 0), ("a", 3, 1)]));
    let team = resource(&sim, "team", properties).created().await;
    assert_failed_naming(&resource(&sim, "other", listing(&["a"])).create().await, &["stack team"]);

    assert_succeeded(&team.delete_with_its_stack().await);
    assert_only_tags_and_notes_written(&sim, &["a", "b"]);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn deleting_an_adopter_hands_back_what_it_found_and_retires_what_it_brought() {
    let sim = cluster_in_use();
    add_providers(&sim, &["c"]);
    let properties = adopting(with_default(listing(&["a", "c"]), &[("c", 1, 0)]));
    let team = resource(&sim, "team", properties).created().await;
    assert_default(&sim, &[("c", 1, 0)]);

    assert_succeeded(&team.delete_with_its_stack().await);
    assert_attached(&sim, &["a", "b"]);
    assert_default(&sim, &[("a", 3, 1), ("b", 1, 0)]);
    assert_hosts_intact(&sim, "a");
    assert_left_draining(&sim, "c");
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn on_delete_overrides_the_hand_back() {
    for (on_delete, hosts) in [("Drain", 0), ("Detach", 2)] {
        let sim = cluster_in_use();
        let properties = with(adopting(listing(&["a"])), "OnDelete", on_delete);
        assert_succeeded(&resource(&sim, "team", properties).created().await.delete_with_its_stack().await);
        assert_attached(&sim, &["b"]);
        assert_default(&sim, &[("b", 1, 0)]);
        assert_eq!(working_hosts(&sim, "a").len(), hosts);
        assert_no_trace(&sim);
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_that_another_stack_made_is_only_detached() {
    let sim = cluster();
    deployed(&sim, &declare(Template::new(), "a")).await;
    assert_succeeded(&resource(&sim, "team", listing(&["a"])).created().await.delete_with_its_stack().await);
    assert_attached(&sim, &[]);
    assert_hosts_intact(&sim, "a");
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn retain_only_gives_up_ownership() {
    let sim = cluster();
    add_providers(&sim, &["a"]);
    let team = resource(&sim, "team", with(defaulting_to("a"), "OnDelete", "Retain")).created().await;
    sim.take_calls();
    assert_succeeded(&team.delete_with_its_stack().await);
    assert_only_tags_and_notes_written(&sim, &["a"]);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn a_former_owners_update_leaves_things_alone_and_names_the_new_owner() {
    let (sim, mut former, _) = taken_over().await;
    let answer = former.update(with_default(listing(&["a"]), &[("a", 9, 0)])).await;
    assert_succeeded(&answer);
    assert_names(&answer.reason, &["adopter"]);
    assert_only_tags_written(&sim);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_former_owners_delete_leaves_things_alone_and_names_the_new_owner() {
    let (sim, former, adopter) = taken_over().await;
    let answer = former.delete_with_its_stack().await;
    assert_succeeded(&answer);
    assert_names(&answer.reason, &["adopter"]);
    assert_only_tags_written(&sim);

    assert_succeeded(&adopter.delete_with_its_stack().await);
    assert_default(&sim, &[("a", 1, 0)]);
    assert_hosts_intact(&sim, "a");
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn the_former_owner_owns_things_again_once_they_are_handed_back() {
    let (sim, former, adopter) = taken_over().await;
    assert_succeeded(&adopter.delete_with_its_stack().await);
    assert_default(&sim, &[("a", 1, 0)]);
    assert_hosts_intact(&sim, "a");

    assert_succeeded(&former.delete_with_its_stack().await);
    assert_attached(&sim, &[]);
    assert_left_draining(&sim, "a");
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn a_former_owner_that_still_says_adopt_does_not_take_things_back_by_updating() {
    let sim = cluster_in_use();
    let mut former = resource(&sim, "former", adopting(defaulting_to("a"))).created().await;
    resource(&sim, "adopter", adopting(defaulting_to("b"))).created().await;
    former.deploy(with(adopting(defaulting_to("a")), "DrainTimeout", 60)).await;
    assert_default(&sim, &[("b", 1, 0)]);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_failed_stack_hands_back_what_it_adopted() {
    let sim = cluster_in_use();
    let failing = template(&[], adopting(defaulting_to("a"))).failing("Failing");
    assert_ended(&sim.stack("team").create(&failing).await, StackStatus::RollbackComplete);
    assert_attached(&sim, &["a", "b"]);
    assert_default(&sim, &[("a", 3, 1), ("b", 1, 0)]);
    assert_hosts_intact(&sim, "a");
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn what_was_adopted_stays_adopted_in_later_generations() {
    let sim = cluster_in_use();
    add_providers(&sim, &["c"]);
    let mut team = resource(&sim, "team", adopting(defaulting_to("a"))).created().await;
    team.deploy(with_default(listing(&["a", "c"]), &[("c", 1, 0)])).await;
    assert_default(&sim, &[("c", 1, 0)]);

    assert_succeeded(&team.delete_with_its_stack().await);
    assert_attached(&sim, &["a", "b"]);
    assert_default(&sim, &[("a", 3, 1), ("b", 1, 0)]);
    assert_hosts_intact(&sim, "a");
    assert_no_trace(&sim);
}
