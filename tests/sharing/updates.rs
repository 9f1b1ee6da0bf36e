//! Updates of the strategy, the options and the cluster.

use simulator::*;

use crate::setup::*;

#[tokio::test(start_paused = true)]
async fn new_weights_take_one_put_and_keep_the_id() {
    let sim = cluster();
    add_providers(&sim, &["a", "b"]);
    let weighing = |items| with_default(listing(&["a", "b"]), items);
    let mut team = resource(&sim, "team", weighing(&[("a", 1, 0), ("b", 1, 0)])).created().await;
    let id = team.id.clone();
    sim.take_calls();
    team.deploy(weighing(&[("a", 1, 2), ("b", 4, 0)])).await;
    assert_default(&sim, &[("a", 1, 2), ("b", 4, 0)]);
    assert_eq!((team.id, sim.count(PUT)), (id, 1));
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn an_update_of_options_alone_sends_no_put_and_governs_the_delete() {
    let sim = cluster();
    add_providers(&sim, &["a"]);
    let mut team = resource(&sim, "team", defaulting_to("a")).created().await;
    sim.take_calls();
    team.deploy(with(defaulting_to("a"), "OnDelete", "Detach")).await;
    assert_only_tags_written(&sim);

    assert_succeeded(&team.delete_with_its_stack().await);
    assert_attached(&sim, &[]);
    assert_hosts_intact(&sim, "a");
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn dropping_the_strategy_puts_back_the_default_found_and_frees_it_for_others() {
    // The second update also starts a generation.
    for providers in [&["a"][..], &["a", "b"]] {
        let sim = cluster();
        add_providers(&sim, &["a", "b"]);
        attach_by_hand(&sim, &["manual"]);
        sim.with(|world| world.set_default_strategy(CLUSTER, &[("manual", 2, 1)]));
        let mut team = resource(&sim, "team", adopting(defaulting_to("a"))).created().await;
        team.deploy(listing(providers)).await;
        assert_default(&sim, &[("manual", 2, 1)]);

        sim.with(|world| world.set_default_strategy(CLUSTER, &[]));
        resource(&sim, "other", defaulting_to("FARGATE")).created().await;
        assert_succeeded(&team.delete().await);
        assert_default(&sim, &[("FARGATE", 1, 0)]);
        sim.assert_no_violations();
    }
}

#[tokio::test(start_paused = true)]
async fn an_update_does_not_fail_over_a_provider_that_it_keeps() {
    let sim = cluster();
    add_providers(&sim, &["dead", "b"]);
    let mut team = resource(&sim, "team", listing(&["dead"])).created().await;
    sim.with(|world| world.delete_group(&group_of("dead")));
    team.deploy(listing(&["dead", "b"])).await;
    assert_attached(&sim, &["b"]);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn an_update_attaches_again_what_someone_detached_by_hand() {
    let sim = cluster();
    add_providers(&sim, &["a"]);
    let mut team = resource(&sim, "team", defaulting_to("a")).created().await;
    sim.with(|world| world.detach(CLUSTER, "a"));
    team.deploy(with(defaulting_to("a"), "DrainTimeout", 600)).await;
    assert_attached(&sim, &["a"]);
    assert_default(&sim, &[("a", 1, 0)]);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn changing_the_cluster_while_keeping_an_auto_scaling_provider_is_refused() {
    let sim = cluster();
    add_providers(&sim, &["a"]);
    sim.with(|world| world.add_cluster("other"));
    let mut team = resource(&sim, "team", defaulting_to("a")).created().await;
    sim.take_calls();
    assert_failed_naming(
        &team.update(with(defaulting_to("a"), "Cluster", "other")).await,
        &["another cluster"],
    );
    assert_no_writes(&sim);

    team.deploy(defaulting_to("a")).await;
    assert_only_tags_written(&sim);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn changing_the_cluster_with_new_providers_retires_those_of_the_old_cluster() {
    let sim = cluster();
    add_providers(&sim, &["a"]);
    sim.with(|world| {
        world.add_cluster("other");
        world.add_group(GroupSpec::new(&group_of("b"), "other", 2));
        world.add_provider(ProviderSpec::new("b", &group_of("b")));
    });
    let with_fargate = |provider| with_default(listing(&[provider, "FARGATE"]), &[(provider, 1, 0)]);
    let mut team = resource(&sim, "team", with_fargate("a")).created().await;
    team.deploy(with(with_fargate("b"), "Cluster", "other")).await;
    assert_attached(&sim, &[]);
    assert_left_draining(&sim, "a");
    let other = sim.cluster("other");
    assert!(other.has("b") && other.has("FARGATE"));
    assert_eq!(other.default_strategy, strategy(&[("b", 1, 0)]));

    assert_succeeded(&team.delete_with_its_stack().await);
    assert_left_draining(&sim, "b");
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_has_died_is_left_out_of_the_default_that_is_put_back() {
    let sim = cluster();
    attach_by_hand(&sim, &["alive", "dead"]);
    sim.with(|world| world.set_default_strategy(CLUSTER, &[("alive", 1, 0), ("dead", 1, 0)]));
    let alive = with_default(listing(&[]), &[("alive", 1, 0)]);
    let team = resource(&sim, "team", adopting(alive)).created().await;
    sim.with(|world| world.delete_group(&group_of("dead")));
    sim.take_calls();
    assert_succeeded(&team.delete().await);
    assert_default(&sim, &[("alive", 1, 0)]);
    assert_eq!(sim.count(PUT), 0);
}

#[tokio::test(start_paused = true)]
async fn a_failed_attachment_that_names_no_provider_fails_only_a_request_that_attached_one() {
    let sim = cluster();
    add_providers(&sim, &["a", "b"]);
    let mut team = resource(&sim, "team", defaulting_to("a")).created().await;
    let fail = |world: &mut World| {
        let cluster = world.cluster_mut(CLUSTER);
        if !cluster.is_busy() {
            cluster.attachments_status = Some(UpdateStatus::UpdateFailed);
        }
    };
    sim.inject(Rule::before("DescribeClusters", fail).times(u32::MAX));
    team.deploy(with_default(listing(&["a"]), &[("a", 2, 0)])).await;
    assert_failed_naming(&team.update(listing(&["a", "b"])).await, &["UPDATE_FAILED"]);
}
