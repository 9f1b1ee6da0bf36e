//! The limits of tags and of a cluster's list.

use simulator::*;

use crate::setup::*;
use crate::support::simulator;

fn fill(tags: &mut Tags, count: usize) {
    tags.extend((0..count).map(|number| (format!("label-{number}"), "theirs".to_owned())));
}

/// Names that differ only at their very end.
fn names(count: usize, length: usize) -> Vec<String> {
    (0..count).map(|number| format!("{number:p>length$}")).collect()
}

#[tokio::test(start_paused = true)]
async fn the_longest_names_with_twenty_providers_in_the_strategy_fit_the_tags() {
    let (sim, cluster) = (simulator(), "c".repeat(255));
    let names = names(20, 255);
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let heaviest = |weight: i64| -> Vec<_> {
        names.iter().zip(0..).map(|(name, n)| (*name, weight, if n == 0 { 100_000 } else { 0 })).collect()
    };
    sim.with(|world| {
        world.add_cluster(&cluster);
        for (number, name) in names.iter().enumerate() {
            world.add_group(GroupSpec::new(&format!("hosts-{number}"), &cluster, 0));
            world.add_provider(ProviderSpec::new(name, &format!("hosts-{number}")));
        }
    });
    let properties = |weight| with(with_default(listing(&names), &heaviest(weight)), "Cluster", &*cluster);
    let longest =
        |letter: &str, properties| resource(&sim, &letter.repeat(128), properties).named(&"L".repeat(255));

    let owner = longest("s", properties(1000)).created().await;
    // The adopter has to record both the strategy that it wants and the one that it found.
    let adopter = longest("t", adopting(properties(999))).created().await;
    assert_eq!(sim.cluster(&cluster).default_strategy.iter().map(|item| item.weight).sum::<i64>(), 19_980);
    assert_succeeded(&adopter.delete().await);
    let mut handed_back = sim.cluster(&cluster).default_strategy;
    handed_back.retain(|item| strategy(&heaviest(1000)).contains(item));
    assert_eq!(handed_back.len(), 20);

    assert_succeeded(&owner.delete().await);
    assert_eq!(sim.cluster(&cluster).providers.len(), 0);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn a_cluster_with_no_room_for_a_tag_gets_a_clear_refusal_and_no_change() {
    for properties in [listing(&["a"]), defaulting_to("a"), listing(&["FARGATE"])] {
        let sim = cluster();
        add_providers(&sim, &["a"]);
        sim.with(|world| fill(&mut world.cluster_mut(CLUSTER).tags, 50));
        let mut team = resource(&sim, "team", properties);
        assert_failed_naming(&team.create().await, &[CLUSTER, "tag"]);
        assert_no_writes(&sim);
        assert_succeeded(&team.delete().await);
        assert_no_trace(&sim);
    }
}

#[tokio::test(start_paused = true)]
async fn a_nearly_full_cluster_either_gets_everything_or_stays_as_it_was() {
    for count in 44..50 {
        println!("{count} tags");
        let sim = cluster();
        add_providers(&sim, &["a"]);
        sim.with(|world| fill(&mut world.cluster_mut(CLUSTER).tags, count));
        let mut team = resource(&sim, "team", defaulting_to("a"));
        let answer = team.create().await;
        if answer.succeeded() {
            assert_default(&sim, &[("a", 1, 0)]);
        } else {
            assert_failed_naming(&answer, &[CLUSTER, "tag"]);
            assert_no_writes(&sim);
        }
        assert_succeeded(&team.delete().await);
        assert_attached(&sim, &[]);
        assert_no_trace(&sim);
    }
}

#[tokio::test(start_paused = true)]
async fn a_provider_with_no_room_for_a_tag_gets_a_clear_refusal_and_no_change() {
    let sim = cluster();
    add_providers(&sim, &["roomy", "crowded"]);
    sim.with(|world| fill(&mut world.provider_mut("crowded").tags, 50));
    let answer = resource(&sim, "team", listing(&["roomy", "crowded"])).create().await;
    assert_failed_naming(&answer, &["crowded", "tag"]);
    assert_no_writes(&sim);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_swap_that_needs_over_twenty_providers_at_once_fails_before_any_write() {
    let sim = cluster();
    let others = names(19, 3);
    attach_by_hand(&sim, &others.iter().map(String::as_str).collect::<Vec<_>>());
    add_providers(&sim, &["old", "new"]);
    let mut team = resource(&sim, "team", listing(&["old"])).created().await;
    sim.take_calls();
    assert_failed_naming(&team.update(listing(&["new"])).await, &["20", "21"]);
    assert_no_writes(&sim);

    team.deploy(listing(&["old"])).await;
    assert_only_tags_written(&sim);
    sim.assert_no_violations();
}
