//! The physical id depends on the stack, logical id, cluster and set of providers, and on nothing else.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use simulator::*;

use crate::setup::*;

/// The id of a Create in a world of its own.
async fn id_of(stack: &str, logical_id: &str, properties: Value) -> String {
    let sim = cluster();
    add_providers(&sim, &["a", "b"]);
    sim.with(|world| {
        world.add_cluster("other");
        world.add_compute_environment("jobs", CLUSTER, false);
    });
    let id = resource(&sim, stack, properties).named(logical_id).created().await.id;
    sim.assert_no_violations();
    id
}

#[tokio::test(start_paused = true)]
async fn weights_order_spelling_and_options_do_not_change_the_id() {
    let (plain, params) = (listing(&["a", "b"]), Params::default());
    let variants = [
        listing(&["b", "a"]),
        listing(&[" a ", "", "b", "a"]),
        listing(&[&params.ecs_arn("capacity-provider", "a"), "b"]),
        with(plain.clone(), "Cluster", params.ecs_arn("cluster", CLUSTER)),
        with(plain.clone(), "Cluster", params.arn("batch", "compute-environment/jobs")),
        with_default(plain.clone(), &[("a", 3, 1), ("b", 1, 0)]),
        json!({
            "Cluster": CLUSTER, "CapacityProviders": ["a", "b"], "Adopt": true, "OnDelete": "Detach",
            "DrainTimeout": 60, "OnDrainTimeout": "StopTasks", "MoveServices": false,
        }),
    ];
    let id = id_of("team", "Providers", plain).await;
    for variant in variants {
        assert_eq!(id_of("team", "Providers", variant.clone()).await, id, "{variant}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_stack_logical_id_cluster_and_providers_each_change_the_id() {
    let ids = [
        id_of("team", "Providers", listing(&["a"])).await,
        id_of("rival", "Providers", listing(&["a"])).await,
        id_of("team", "Renamed", listing(&["a"])).await,
        id_of("team", "Providers", with(listing(&["a"]), "Cluster", "other")).await,
        id_of("team", "Providers", listing(&["b"])).await,
        id_of("team", "Providers", listing(&["a", "FARGATE"])).await,
    ];
    assert_eq!(BTreeSet::from_iter(&ids).len(), ids.len(), "{ids:#?}");
}

#[tokio::test(start_paused = true)]
async fn an_update_answers_with_the_id_that_a_create_would() {
    let sim = cluster();
    add_providers(&sim, &["a", "b"]);
    let mut team = resource(&sim, "team", listing(&["a"])).named("Providers").created().await;
    team.deploy(listing(&["a", "b"])).await;
    assert_eq!(team.id, id_of("team", "Providers", listing(&["a", "b"])).await);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_failed_update_answers_with_the_id_that_it_was_given() {
    let sim = cluster();
    add_providers(&sim, &["a"]);
    let team = resource(&sim, "team", listing(&["a"])).created().await;
    for properties in [listing(&["a", "missing"]), with(listing(&["a"]), "OnDelete", "Explode")] {
        let answer = team.clone().update(properties).await;
        assert_eq!((answer.status, &answer.physical_id), (AnswerStatus::Failed, &team.id));
    }
    sim.assert_no_violations();
}
