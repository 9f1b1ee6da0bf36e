use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use simulator::*;

use crate::client::*;

#[tokio::test(start_paused = true)]
async fn a_burst_beyond_the_bucket_is_throttled() {
    let sim = two_groups();
    let replies = join_all((0..60).map(|_| ecs(&sim, "ListClusters", json!({})))).await;
    assert_eq!(replies.iter().filter(|reply| reply.is_ok()).count(), 50);
    refused(replies[59].clone(), "ThrottlingException");
}

#[tokio::test(start_paused = true)]
async fn short_pages_still_add_up_to_everything() {
    let sim = two_groups();
    sim.with(|world| world.add_group(GroupSpec::new("many", "web", 246)));
    sim.set_faults(Faults { short_pages: 0.9, ..Faults::default() });
    let (mut arns, mut token) = (Vec::new(), Value::Null);
    loop {
        let page = ecs(&sim, "ListContainerInstances", json!({ "nextToken": token })).await.unwrap();
        arns.extend(page["containerInstanceArns"].as_array().unwrap().clone());
        token = page["nextToken"].clone();
        if token.is_null() {
            break;
        }
    }
    assert_eq!(arns.len(), 250);
    assert!(sim.count("ListContainerInstances") > 3);
}

#[tokio::test(start_paused = true)]
async fn tags_and_providers_are_stale_independently_and_only_up_to_the_bound() {
    let sim = two_groups();
    sim.set_faults(Faults { stale_reads: Duration::from_secs(2), ..Faults::default() });
    pass(5).await;
    tag_cluster(&sim, "capacity-providers:a", "x").await.unwrap();
    put(&sim, &[], &[]).await.unwrap();
    let freshness = async || {
        let cluster = describe_cluster(&sim).await;
        (cluster["tags"] != json!([]), cluster["capacityProviders"] == json!([]))
    };
    let mut seen = BTreeSet::new();
    for _ in 0..67 {
        seen.insert(freshness().await);
    }
    assert_eq!(seen.len(), 4);
    for _ in 0..20 {
        assert_eq!(freshness().await, (true, true));
    }
}

#[tokio::test(start_paused = true)]
async fn rules_hit_the_calls_that_they_name() {
    let sim = two_groups();
    sim.inject(Rule::deny("TagResource").nth(2));
    sim.inject(Rule::lose_reply("PutClusterCapacityProviders"));
    sim.inject(Rule::before("DescribeClusters", |world| world.strip_tags("capacity-providers:")));
    tag_cluster(&sim, "capacity-providers:a", "x").await.unwrap();
    refused(
        tag_cluster(&sim, "capacity-providers:a", "x").await,
        "not authorized to perform: ecs:TagResource",
    );
    tag_cluster(&sim, "capacity-providers:a", "x").await.unwrap();
    refused(put(&sim, &["b"], &[]).await, "connection lost");
    let cluster = describe_cluster(&sim).await;
    assert_eq!((&cluster["capacityProviders"], &cluster["tags"]), (&json!(["b"]), &json!([])));
}

#[tokio::test(start_paused = true)]
async fn a_delayed_write_lands_after_its_caller_gave_up() {
    let sim = two_groups();
    sim.inject(Rule::delay("*", Duration::from_secs(5)));
    assert!(tokio::time::timeout(Duration::from_secs(1), put(&sim, &["b"], &[])).await.is_err());
    assert_eq!(sim.cluster("web").providers, ["a"]);
    pass(5).await;
    assert_eq!(sim.cluster("web").providers, ["b"]);
}

#[tokio::test(start_paused = true)]
async fn a_seed_replays_exactly() {
    let history = async || {
        let sim = two_groups();
        let delay_before = Duration::from_secs(1);
        sim.set_faults(Faults { throttling: 0.3, server_errors: 0.3, delay_before, ..Faults::default() });
        join_all((0..30).map(|_| ecs(&sim, "ListClusters", json!({})))).await;
        json!(sim.calls())
    };
    assert_eq!(history().await, history().await);
}
