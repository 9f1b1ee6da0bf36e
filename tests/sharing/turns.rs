//! Each rule by which writers take turns, against another writer's intent that is put there by hand.

use std::time::{Duration, UNIX_EPOCH};

use cluster_capacity_providers::stored::id::nickname;
use serde_json::json;
use simulator::*;

use crate::setup::*;

const INTENT: &str = "capacity-providers:intent:";
/// How long the other writer's intent has left. That writer never acts.
const LEFT: u64 = 30;
const EARLIER: i64 = -5;
const LATER: i64 = 5;

/// `since` is in seconds from now, and `words` are the flag and the changes.
fn announce(sim: &Simulator, since: i64, left: i64, words: &str) {
    let now = sim.now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64;
    let value = format!("1 {} {} {words}", now + since * 1000, now + left * 1000);
    sim.with(|world| world.cluster_mut(CLUSTER).tags.insert(format!("{INTENT}0123456789ab:1"), value));
}

fn detaching(provider: &str) -> String {
    format!("waiting -{}", nickname(provider))
}

/// When each of our intents was written, with its key and its words.
fn intents(sim: &Simulator) -> Vec<(Duration, String, Vec<String>)> {
    let calls = sim.calls_where(|call| call.operation == "TagResource").into_iter();
    let tags = calls.map(|call| (call.at, call.input["tags"][0].clone()));
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    tags.map(|(at, tag)| (at, text(&tag["key"]), text(&tag["value"]).split(' ').map(String::from).collect()))
        .filter(|(_, key, _)| key.starts_with(INTENT))
        .collect()
}

fn puts(sim: &Simulator) -> Vec<Call> {
    sim.calls_where(|call| call.operation == PUT)
}

#[tokio::test(start_paused = true)]
async fn a_put_waits_for_a_raised_flag_and_for_earlier_writers_that_are_not_yet_served() {
    let cases = [
        (LATER, "writing".to_owned(), true),
        (LATER, "waiting".to_owned(), false),
        (EARLIER, "waiting".to_owned(), true),
        (EARLIER, "waiting +away".to_owned(), true),
        (EARLIER, "waiting +there".to_owned(), false),
        (EARLIER, detaching("there"), true),
        (EARLIER, detaching("away"), false),
    ];
    for (since, words, must_wait) in cases {
        let sim = cluster();
        attach_by_hand(&sim, &["there"]);
        add_providers(&sim, &["ours", "away"]);
        announce(&sim, since, LEFT as i64, &words);
        resource(&sim, "team", listing(&["ours"])).created().await;
        assert_eq!(puts(&sim)[0].at.as_secs() >= LEFT, must_wait, "{since} {words}");
    }
}

#[tokio::test(start_paused = true)]
async fn nobody_answers_while_another_writer_could_still_undo_the_change() {
    let cases = [("writing".to_owned(), true), (detaching("ours"), true), (detaching("other"), false)];
    for (words, must_wait) in cases {
        let sim = cluster();
        attach_by_hand(&sim, &["ours", "other"]);
        announce(&sim, LATER, LEFT as i64, &words);
        let answer = resource(&sim, "team", adopting(listing(&["ours"]))).create().await;
        assert_succeeded(&answer);
        assert_eq!(answer.took.as_secs() >= LEFT, must_wait, "Create, beside {words}");
        assert_eq!(intents(&sim), []);
    }
    for (words, must_wait) in [("waiting +ours", true), ("waiting +other", false)] {
        let sim = cluster();
        add_providers(&sim, &["ours", "other"]);
        let team = resource(&sim, "team", with(listing(&["ours"]), "OnDelete", "Detach")).created().await;
        announce(&sim, LATER, LEFT as i64, words);
        let answer = team.delete().await;
        assert_succeeded(&answer);
        assert_eq!(answer.took.as_secs() >= LEFT, must_wait, "Delete, beside {words}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_put_attaches_for_others_only_what_is_claimed_and_alive() {
    let sim = cluster();
    add_providers(&sim, &["ours", "claimed", "dead", "unclaimed"]);
    resource(&sim, "other", listing(&["claimed", "dead"])).created().await;
    sim.with(|world| {
        ["claimed", "dead"].iter().for_each(|name| world.detach(CLUSTER, name));
        world.provider_mut("dead").status = Status::Inactive;
    });
    sim.take_calls();
    announce(&sim, LATER, LEFT as i64, "waiting +FARGATE +claimed +dead +ours +unclaimed");
    resource(&sim, "team", listing(&["ours"])).created().await;
    let sent: Vec<_> = puts(&sim).into_iter().map(|put| put.input["capacityProviders"].clone()).collect();
    assert_eq!(sent, [json!(["ours", "FARGATE", "claimed"])]);
}

#[tokio::test(start_paused = true)]
async fn a_put_attaches_for_others_only_what_fits() {
    let sim = cluster();
    let names: Vec<_> = (0..18).map(|number| format!("p{number}")).collect();
    attach_by_hand(&sim, &names.iter().map(String::as_str).collect::<Vec<_>>());
    add_providers(&sim, &["ours"]);
    announce(&sim, LATER, LEFT as i64, "waiting +FARGATE +FARGATE_SPOT");
    resource(&sim, "team", listing(&["ours"])).created().await;
    assert_eq!((sim.cluster(CLUSTER).providers.len(), puts(&sim).len()), (20, 1));
}

#[tokio::test(start_paused = true)]
async fn a_put_detaches_for_others_only_what_is_neither_claimed_nor_the_default() {
    let sim = cluster();
    attach_by_hand(&sim, &["released", "default", "bystander"]);
    add_providers(&sim, &["ours", "claimed"]);
    sim.with(|world| world.set_default_strategy(CLUSTER, &[("default", 1, 0)]));
    resource(&sim, "other", listing(&["claimed"])).created().await;
    let asked = ["released", "default", "claimed"].map(|name| format!("-{}", nickname(name)));
    announce(&sim, LATER, LEFT as i64, &format!("waiting {}", asked.join(" ")));
    resource(&sim, "team", listing(&["ours"])).created().await;
    assert_attached(&sim, &["ours", "claimed", "default", "bystander"]);
    assert_default(&sim, &[("default", 1, 0)]);
}

#[tokio::test(start_paused = true)]
async fn an_intent_offers_its_change_to_others_unless_it_sets_the_default() {
    for (properties, offered) in [(listing(&["ours"]), &["+ours"][..]), (defaulting_to("ours"), &[])] {
        let sim = cluster();
        add_providers(&sim, &["ours"]);
        resource(&sim, "team", properties).created().await;
        assert_eq!(intents(&sim)[0].2[4..], *offered);
    }
}

#[tokio::test(start_paused = true)]
async fn an_intent_is_renewed_in_time_and_keeps_its_place() {
    let sim = cluster();
    add_providers(&sim, &["ours"]);
    sim.with(|world| world.make_busy(CLUSTER, Duration::from_secs(110)));
    resource(&sim, "team", listing(&["ours"])).created().await;
    let written = intents(&sim);
    assert_eq!(Vec::from_iter(written.iter().map(|(at, ..)| at.as_secs() / 20)), [0, 1, 2, 3, 4, 5]);
    assert!(written.iter().all(|(_, key, words)| (key, &words[1]) == (&written[0].1, &written[0].2[1])));
    assert_eq!(sim.count("UntagResource"), 1);
}

#[tokio::test(start_paused = true)]
async fn no_put_is_sent_so_late_that_it_could_land_after_its_intent_has_expired() {
    let sim = cluster();
    add_providers(&sim, &["ours"]);
    // The second pass begins with 27 seconds left, and ends with 11.
    for read in ["DescribeClusters", "DescribeCapacityProviders"] {
        sim.inject(Rule::delay(read, Duration::from_secs(8)).times(2));
    }
    let start = sim.now().duration_since(UNIX_EPOCH).unwrap();
    resource(&sim, "team", listing(&["ours"])).created().await;
    let put_at = puts(&sim)[0].at;
    let (.., words) = intents(&sim).into_iter().rfind(|(at, ..)| *at < put_at).unwrap();
    let expires = Duration::from_millis(words[2].parse().unwrap()) - start;
    assert!(put_at + Duration::from_secs(14) <= expires, "sent at {put_at:?}, expired at {expires:?}");
}

#[tokio::test(start_paused = true)]
async fn a_writer_whose_provider_is_in_use_makes_way_and_offers_its_change_to_nobody() {
    let sim = cluster();
    add_providers(&sim, &["ours"]);
    let team = resource(&sim, "team", with(listing(&["ours"]), "OnDelete", "Detach")).created().await;
    sim.take_calls();
    sim.inject(Rule::fail(PUT, 400, "ResourceInUseException", "in use").times(3));
    assert_succeeded(&team.delete().await);

    let (puts, written) = (puts(&sim), intents(&sim));
    // A refused Put changes nothing, so it lowers its flag at once, and gives others 5 seconds.
    assert!(puts[1..].windows(2).all(|pair| pair[1].at - pair[0].at > Duration::from_secs(5)));
    assert_eq!(Vec::from_iter(written.iter().map(|(.., words)| words.len() - 4)), [1, 0, 0]);
    assert!(written.windows(2).all(|pair| pair[0].1 != pair[1].1), "a withdrawn key was used again");
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn a_change_that_ecs_refuses_twice_is_no_longer_offered() {
    for (refusals, last_offer) in [(1, 1), (2, 0)] {
        let sim = cluster();
        add_providers(&sim, &["ours"]);
        sim.inject(Rule::fail(PUT, 400, "InvalidParameterException", "no").times(refusals));
        resource(&sim, "team", listing(&["ours"])).created().await;
        assert_eq!(intents(&sim).last().unwrap().2.len() - 4, last_offer, "after {refusals}");
        assert_eq!(intents(&sim).last().unwrap().1, intents(&sim)[0].1);
    }
}

#[tokio::test(start_paused = true)]
async fn the_room_that_an_intent_takes_is_waited_for_and_a_dead_one_is_cleared_away() {
    for left in [-1, LEFT as i64] {
        let sim = cluster();
        add_providers(&sim, &["ours"]);
        announce(&sim, EARLIER, left, "waiting");
        sim.with(|world| {
            world.cluster_mut(CLUSTER).tags.extend((0..49).map(|n| (n.to_string(), String::new())))
        });
        let answer = resource(&sim, "team", listing(&["ours"])).create().await;
        assert_succeeded(&answer);
        assert_eq!(answer.took.as_secs() >= LEFT, left > 0);
    }
}
