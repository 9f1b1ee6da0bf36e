//! Requests that are cancelled, fail, overlap or arrive again long after their time.

use std::time::Duration;

use simulator::*;

use crate::setup::*;

#[tokio::test(start_paused = true)]
async fn a_create_cancelled_at_any_moment_is_cleaned_up_by_a_delete_with_an_invented_id() {
    for tenths in (0..).step_by(5) {
        println!("cancelled after {tenths} tenths of a second");
        let sim = cluster();
        let (stack, template) = (sim.stack("team"), template(&["a"], defaulting_to("a")));
        let (outcome, ()) = tokio::join!(stack.create(&template), async {
            while sim.requests().is_empty() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            tokio::time::sleep(Duration::from_millis(100 * tenths)).await;
            stack.cancel();
        });
        if outcome.status == StackStatus::CreateComplete {
            return assert!(tenths > 100, "ECS takes 10 seconds to settle");
        }
        outcome.expect(StackStatus::RollbackComplete);
        sim.idle().await;
        assert_attached(&sim, &[]);
        assert_default(&sim, &[]);
        assert_no_trace(&sim);
    }
}

#[tokio::test(start_paused = true)]
async fn an_update_cancelled_at_any_moment_is_rolled_back() {
    for seconds in 1.. {
        println!("cancelled after {seconds} s");
        let sim = cluster();
        let stack = deployed(&sim, &template(&["a", "b"], defaulting_to("a"))).await;
        let swapped = template(&["a", "b"], defaulting_to("b"));
        let (outcome, ()) = tokio::join!(stack.update(&swapped), async {
            pass(seconds).await;
            stack.cancel();
        });
        if outcome.status == StackStatus::UpdateComplete {
            return assert!(seconds > 10, "ECS takes 10 seconds to settle");
        }
        outcome.expect(StackStatus::UpdateRollbackComplete);
        sim.idle().await;
        assert_attached(&sim, &["a"]);
        assert_default(&sim, &[("a", 1, 0)]);
        assert_hosts_intact(&sim, "a");
        assert_deletes_cleanly(&sim, &stack).await;
    }
}

/// A resource whose Create attached `a`, which no stack made, and then failed.
async fn failed_create() -> (Simulator, Resource) {
    let sim = cluster();
    add_providers(&sim, &["a"]);
    sim.with(|world| world.provider_mut("a").attachment_failure = Some("no scaling plan".into()));
    let mut failed = resource(&sim, "team", defaulting_to("a"));
    assert_failed_naming(&failed.create().await, &["no scaling plan"]);
    sim.with(|world| world.provider_mut("a").attachment_failure = None);
    (sim, failed)
}

#[tokio::test(start_paused = true)]
async fn a_failed_create_is_undone_without_draining_a_group_that_its_stack_did_not_make() {
    let (sim, failed) = failed_create().await;
    assert_succeeded(&failed.delete_with_its_stack().await);
    assert_attached(&sim, &[]);
    assert_default(&sim, &[]);
    assert_hosts_intact(&sim, "a");
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn the_delete_of_a_failed_create_spares_what_a_retry_has_attached_since() {
    let (sim, failed) = failed_create().await;
    let retried = failed.clone().created().await;
    assert_ne!(retried.id, failed.id);
    assert_eq!(sim.cluster(CLUSTER).failed_attachments.len(), 0);
    sim.take_calls();
    assert_succeeded(&failed.delete().await);
    assert_only_tags_written(&sim);

    assert_succeeded(&retried.delete_with_its_stack().await);
    assert_attached(&sim, &[]);
    assert_left_draining(&sim, "a");
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn the_delete_of_a_cancelled_create_spares_what_a_retry_has_attached_since() {
    let sim = cluster();
    add_providers(&sim, &["a"]);
    let cancelled = resource(&sim, "team", defaulting_to("a"));
    cancelled.send_create().answer().await;
    pass(60).await;
    let retried = cancelled.clone().created().await;
    sim.take_calls();
    assert_succeeded(&cancelled.delete().await);
    assert_only_tags_written(&sim);

    assert_succeeded(&retried.delete().await);
    assert_attached(&sim, &[]);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn a_rollbacks_delete_delivered_again_after_a_redeploy_writes_nothing() {
    for rollback in ROLLBACKS {
        let sim = cluster_that_rolls_back_by(rollback);
        let stack = deployed(&sim, &template(&["a"], defaulting_to("a"))).await;
        let swapped = template(&["b"], defaulting_to("b"));
        let outcome = stack.update(&swapped.clone().failing("Failing")).await;
        assert_ended(&outcome, StackStatus::UpdateRollbackComplete);
        let of_the_rollback = sim.requests().split_off(2);
        assert_ended(&stack.update(&swapped).await, StackStatus::UpdateComplete);
        sim.take_calls();

        for request in of_the_rollback {
            request.deliver();
            sim.idle().await;
        }
        assert_no_writes(&sim);
        assert_deletes_cleanly(&sim, &stack).await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_old_update_delivered_again_does_not_undo_a_later_one() {
    let sim = cluster();
    add_providers(&sim, &["a"]);
    let mut team = resource(&sim, "team", defaulting_to("a")).created().await;
    team.deploy(with_default(listing(&["a"]), &[("a", 2, 0)])).await;
    team.deploy(with_default(listing(&["a"]), &[("a", 3, 0)])).await;
    sim.take_calls();
    for request in sim.requests().iter().take(2) {
        request.deliver();
        sim.idle().await;
    }
    assert_no_writes(&sim);
    sim.assert_no_violations();
}
