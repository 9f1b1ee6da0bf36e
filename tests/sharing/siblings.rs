//! Resources of one stack that hold the same things.

use std::time::Duration;

use simulator::*;

use crate::setup::*;
use crate::support::PROVIDERS;

fn renamed(template: Template, properties: serde_json::Value) -> Template {
    template.without("Providers").custom("Renamed", PROVIDERS, properties)
}

#[tokio::test(start_paused = true)]
async fn renaming_the_logical_id_detaches_and_drains_nothing() {
    let sim = cluster();
    let before = template(&["a"], defaulting_to("a"));
    let stack = deployed(&sim, &before).await;
    sim.take_calls();
    assert_ended(&stack.update(&renamed(before, defaulting_to("a"))).await, StackStatus::UpdateComplete);
    assert_only_tags_written(&sim);
    assert_deletes_cleanly(&sim, &stack).await;
}

#[tokio::test(start_paused = true)]
async fn a_rename_that_is_rolled_back_detaches_and_drains_nothing() {
    let sim = cluster();
    let before = template(&["a"], defaulting_to("a"));
    let stack = deployed(&sim, &before).await;
    sim.take_calls();
    let failing = renamed(before, defaulting_to("a")).failing("Failing");
    assert_ended(&stack.update(&failing).await, StackStatus::UpdateRollbackComplete);
    assert_only_tags_written(&sim);
    assert_deletes_cleanly(&sim, &stack).await;
}

#[tokio::test(start_paused = true)]
async fn a_successor_inherits_the_adoption_and_the_default_first_found() {
    let sim = cluster();
    attach_by_hand(&sim, &["a", "b"]);
    sim.with(|world| world.set_default_strategy(CLUSTER, &[("b", 2, 1)]));
    let first = resource(&sim, "team", adopting(defaulting_to("a"))).created().await;
    let successor = resource(&sim, "team", defaulting_to("a")).named("Renamed").created().await;
    assert_succeeded(&first.delete().await);
    assert_default(&sim, &[("a", 1, 0)]);

    assert_succeeded(&successor.delete_with_its_stack().await);
    assert_attached(&sim, &["a", "b"]);
    assert_default(&sim, &[("b", 2, 1)]);
    assert_hosts_intact(&sim, "a");
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn the_last_resource_to_leave_retires_a_shared_provider() {
    let sim = cluster();
    add_providers(&sim, &["shared", "own"]);
    let first = resource(&sim, "team", listing(&["shared", "own"])).created().await;
    let second = resource(&sim, "team", listing(&["shared"])).named("Second").created().await;
    assert_succeeded(&first.delete_with_its_stack().await);
    assert_attached(&sim, &["shared"]);
    assert_hosts_intact(&sim, "shared");

    assert_succeeded(&second.delete_with_its_stack().await);
    assert_attached(&sim, &[]);
    assert_left_draining(&sim, "shared");
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn siblings_created_and_deleted_in_parallel_do_not_each_defer_to_the_other() {
    for seed in 0..30 {
        println!("seed {seed}");
        let sim = cluster_with(seed, Params::default(), Switches::default());
        add_providers(&sim, &["a"]);
        pass(5).await;
        let (stale_reads, delay_before) = (Duration::from_secs(2), Duration::from_millis(300));
        sim.set_faults(Faults { stale_reads, delay_before, ..Faults::default() });
        let both = template(&[], defaulting_to("a")).custom("Sibling", PROVIDERS, defaulting_to("a"));
        let stack = deployed(&sim, &both).await;
        assert_default(&sim, &[("a", 1, 0)]);
        assert_deletes_cleanly(&sim, &stack).await;
        assert_left_draining(&sim, "a");
    }
}

#[tokio::test(start_paused = true)]
async fn a_provider_moves_from_one_resource_to_its_sibling_without_being_detached() {
    let sim = cluster();
    let split = |first: &[&str], second: &[&str]| {
        template(&["a", "b", "moved"], listing(first)).custom("Sibling", PROVIDERS, listing(second))
    };
    let stack = deployed(&sim, &split(&["a", "moved"], &["b"])).await;
    sim.take_calls();
    assert_ended(&stack.update(&split(&["a"], &["b", "moved"])).await, StackStatus::UpdateComplete);
    assert_only_tags_written(&sim);
    assert_deletes_cleanly(&sim, &stack).await;
}

#[tokio::test(start_paused = true)]
async fn of_two_siblings_the_later_has_the_last_word_on_the_default() {
    let sim = cluster();
    add_providers(&sim, &["a", "b"]);
    resource(&sim, "team", defaulting_to("a")).named("Earlier").created().await;
    resource(&sim, "team", defaulting_to("b")).named("Later").created().await;
    sim.requests()[0].deliver();
    sim.idle().await;
    assert_default(&sim, &[("b", 1, 0)]);
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_a_sibling_lets_go_of_late_is_drained_before_it_is_detached() {
    let sim = cluster();
    add_providers(&sim, &["a", "b"]);
    let draining = |providers| with(listing(providers), "OnDelete", "Drain");
    let both = resource(&sim, "team", draining(&["a", "b"])).named("Both").created().await;
    let sibling = resource(&sim, "team", draining(&["b"])).named("Sibling").created().await;
    sim.with(|world| world.make_busy(CLUSTER, Duration::from_secs(100)));
    let first = both.send_delete();
    pass(90).await;
    assert_drained(&sim, "a");
    let second = sibling.send_delete();

    assert!(sim.wait_until(Duration::from_secs(300), |world| !world.cluster(CLUSTER).has("b")).await);
    let is_shutting_down = |host: &Instance| host.lifecycle == Lifecycle::Terminating;
    assert!(sim.instances_of(&group_of("b")).iter().all(is_shutting_down));
    assert_succeeded(&first.answer().await);
    assert_succeeded(&second.answer().await);
    assert_drained(&sim, "b");
    assert_no_trace(&sim);
}
