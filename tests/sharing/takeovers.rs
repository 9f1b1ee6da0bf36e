//! Claims that are leaving, outranked, contested or gone while a request is at work.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use simulator::*;

use crate::setup::*;
use crate::support::TAG_PREFIX;

/// Stack `former` attached `a`, and stack `adopter` took it over.
async fn taken_over() -> (Simulator, Resource, Resource) {
    let sim = cluster();
    add_providers(&sim, &["a"]);
    let former = resource(&sim, "former", listing(&["a"])).created().await;
    let adopter = resource(&sim, "adopter", adopting(listing(&["a"]))).created().await;
    (sim, former, adopter)
}

/// Leaves the resource's claims marked as leaving.
async fn fail_to_delete(sim: &Simulator, resource: &Resource) {
    sim.inject(Rule::deny("UntagResource"));
    sim.inject(Rule::deny("ListServices"));
    assert!(!resource.delete().await.succeeded());
    sim.heal();
}

#[tokio::test(start_paused = true)]
async fn a_former_owner_waits_for_an_adopter_that_is_leaving_and_then_retires_the_provider() {
    let (sim, former, adopter) = taken_over().await;
    sim.inject(Rule::delay("UntagResource", Duration::from_secs(8)).times(1));
    let (first, second) = tokio::join!(former.delete_with_its_stack(), adopter.delete_with_its_stack());
    assert_succeeded(&first);
    assert_succeeded(&second);
    assert_attached(&sim, &[]);
    assert_left_draining(&sim, "a");
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn a_former_owner_waits_two_minutes_for_an_adopter_that_is_stuck_and_not_at_all_for_one_that_stays() {
    for (is_stuck, expected) in [(true, 120..130), (false, 0..5)] {
        let (sim, former, adopter) = taken_over().await;
        if is_stuck {
            fail_to_delete(&sim, &adopter).await;
        }
        let answer = former.delete_with_its_stack().await;
        assert_names(&answer.reason, &["adopter"]);
        assert!(answer.succeeded() && expected.contains(&answer.took.as_secs()), "{answer:?}");
        assert_hosts_intact(&sim, "a");
    }
}

#[tokio::test(start_paused = true)]
async fn a_leaving_claim_is_taken_up_again_only_if_no_other_stack_holds_the_provider() {
    for (leaver, holder) in [("adopter", "former"), ("former", "adopter")] {
        let (sim, former, adopter) = taken_over().await;
        fail_to_delete(&sim, if leaver == "former" { &former } else { &adopter }).await;
        sim.take_calls();
        assert_failed_naming(&resource(&sim, leaver, listing(&["a"])).create().await, &[holder, "Adopt"]);
        assert_no_writes(&sim);
    }
}

#[tokio::test(start_paused = true)]
async fn an_update_after_a_failed_delete_resumes_only_a_claim_that_nobody_outranks() {
    let (sim, mut former, mut adopter) = taken_over().await;
    fail_to_delete(&sim, &adopter).await;
    let resumed = adopter.update(listing(&["a"])).await;
    assert_eq!((resumed.succeeded(), resumed.reason.as_str()), (true, ""));

    fail_to_delete(&sim, &former).await;
    assert_names(&former.update(listing(&["a"])).await.reason, &["left", "adopter"]);
}

#[tokio::test(start_paused = true)]
async fn a_former_owner_cannot_newly_list_what_the_adopter_has_but_is_not_attached() {
    let (sim, mut former, _) = taken_over().await;
    let sibling = |name| resource(&sim, "former", listing(&["a"])).named(name);
    let attached = sibling("Early").create().await;
    assert!(attached.succeeded() && attached.reason.contains("adopter"), "{attached:?}");

    sim.with(|world| world.detach(CLUSTER, "a"));
    assert_failed_naming(&sibling("Late").create().await, &["adopter"]);
    // It had the provider before, so its Update can't fail over it.
    let kept = former.update(with(listing(&["a"]), "DrainTimeout", 60)).await;
    assert!(kept.succeeded() && kept.reason.contains("adopter"), "{kept:?}");
    assert_attached(&sim, &[]);
}

#[tokio::test(start_paused = true)]
async fn of_two_that_claim_at_once_the_later_gives_way_at_once() {
    let sim = cluster();
    add_providers(&sim, &["a"]);
    sim.inject(Rule::delay("TagResource", Duration::from_millis(1500)).times(1));
    let earlier = resource(&sim, "earlier", listing(&["a"])).send_create();
    pass(1).await;
    let later = resource(&sim, "later", listing(&["a"])).create().await;
    assert_failed_naming(&later, &["earlier"]);
    assert!(later.took.as_secs() < 10);
    assert_succeeded(&earlier.answer().await);
}

/// A Create that holds its claim, and waits for a busy cluster.
fn waiting_create(properties: Value) -> (Simulator, SentRequest) {
    let sim = cluster();
    add_providers(&sim, &["a"]);
    attach_by_hand(&sim, &["there"]);
    sim.with(|world| world.make_busy(CLUSTER, Duration::from_secs(15)));
    let sent = resource(&sim, "team", properties).send_create();
    (sim, sent)
}

#[tokio::test(start_paused = true)]
async fn a_create_whose_claim_has_been_released_changes_nothing() {
    for properties in [listing(&["a"]), with_default(listing(&[]), &[("there", 1, 0)])] {
        let (sim, sent) = waiting_create(properties);
        pass(8).await;
        sim.with(|world| {
            ["provider", "default"].map(|subject| world.strip_tags(&format!("{TAG_PREFIX}{subject}:")))
        });
        assert_failed_naming(&sent.answer().await, &["taken over"]);
        assert_eq!(sim.count(PUT), 0);
        assert_no_trace(&sim);
    }
}

#[tokio::test(start_paused = true)]
async fn a_claim_that_a_stale_read_misses_just_after_it_showed_is_not_taken_for_released() {
    let (sim, sent) = waiting_create(listing(&["a"]));
    let hidden = Arc::new(Mutex::new(Tags::new()));
    let swap = move |world: &mut World| {
        std::mem::swap(&mut world.provider_mut("a").tags, &mut hidden.lock().unwrap())
    };
    sim.inject(Rule::before("DescribeCapacityProviders", swap).after(2).times(2));
    assert_succeeded(&sent.answer().await);
}

#[tokio::test(start_paused = true)]
async fn an_update_delivered_again_after_its_rollback_writes_nothing() {
    let sim = cluster();
    add_providers(&sim, &["a", "b"]);
    let mut team = resource(&sim, "team", listing(&["a"])).created().await;
    assert_succeeded(&team.update(listing(&["b"])).await);
    let update = sim.requests().pop().unwrap();
    assert_succeeded(&team.delete().await);
    sim.take_calls();
    update.deliver();
    sim.idle().await;
    assert_no_writes(&sim);
    assert_attached(&sim, &["a"]);
}

#[tokio::test(start_paused = true)]
async fn a_delete_goes_by_its_own_on_delete_and_not_by_the_one_recorded() {
    let sim = cluster();
    add_providers(&sim, &["a"]);
    let mut team = resource(&sim, "team", listing(&["a"])).created().await;
    team.properties = with(listing(&["a"]), "OnDelete", "Retain");
    assert_succeeded(&team.delete().await);
    assert_attached(&sim, &["a"]);
    assert_hosts_intact(&sim, "a");
}

#[tokio::test(start_paused = true)]
async fn a_delete_still_names_the_new_owner_if_the_reply_to_its_release_is_lost() {
    let (sim, former, _) = taken_over().await;
    sim.inject(Rule::lose_reply("UntagResource").times(1));
    let answer = former.delete().await;
    assert_succeeded(&answer);
    assert_names(&answer.reason, &["adopter"]);
}
