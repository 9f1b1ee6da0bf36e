//! The check for drift that a schedule asks for.

use serde_json::{Value, json};
use simulator::*;

use crate::alerts::Metrics;
use crate::fixture::*;

/// A deployed stack whose provider someone has since detached.
async fn drifted() -> Site {
    let site = Setup::new().deploy().await;
    site.sim.with(|world| world.detach(CLUSTER, PROVIDER));
    site
}

async fn check(site: &Site, clusters: Value) -> Metrics {
    let metrics = Metrics::from_now_on(&site.sim);
    let invocations = site.sim.invocations().len();
    site.sim.invoke(json!({ "Check": { "Clusters": clusters } }));
    site.sim.idle().await;
    assert_eq!(site.sim.invocations().len(), invocations + 1, "Lambda tried it again");
    site.assert_nothing_written();
    metrics
}

#[track_caller]
fn assert_could_not_tell(metrics: &Metrics, cause: &str) {
    // A Drift of 0 would clear its alarm.
    assert_eq!((metrics.values("CheckFailed"), metrics.values("Drift")), (vec![1], vec![]));
    assert!(metrics.remarks("CheckFailed").contains(cause), "{}", metrics.remarks("CheckFailed"));
}

#[tokio::test(start_paused = true)]
async fn a_healthy_cluster_and_one_that_does_not_exist_yet_are_clean() {
    let metrics = check(&Setup::new().deploy().await, json!([CLUSTER, "later"])).await;
    assert_eq!([metrics.values("Drift"), metrics.values("CheckFailed")], [[0], [0]]);
}

#[tokio::test(start_paused = true)]
async fn drift_is_found_by_name_arn_or_pattern() {
    let site = drifted().await;
    for cluster in [CLUSTER, " web ", &site.sim.params().ecs_arn("cluster", CLUSTER), "w?b*", "*"] {
        let metrics = check(&site, json!([cluster])).await;
        assert!(metrics.values("Drift")[0] > 0 && metrics.values("CheckFailed") == [0], "{cluster}");
        let remarks = metrics.remarks("Drift");
        assert!(remarks.contains(CLUSTER) && remarks.contains(PROVIDER), "{remarks}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_matches_no_pattern_is_not_read() {
    let site = drifted().await;
    assert_eq!(check(&site, json!(["we", "web-*"])).await.values("Drift"), [0]);
    assert_eq!(site.sim.count("DescribeClusters"), 0);
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_is_deleted_meanwhile_is_skipped() {
    let site = drifted().await;
    site.sim.with(|world| world.add_cluster("web-2"));
    site.sim
        .inject(Rule::before("DescribeClusters", |world| world.delete_cluster("web-2").unwrap()).times(1));
    assert!(check(&site, json!(["web*"])).await.values("Drift")[0] > 0);
}

#[tokio::test(start_paused = true)]
async fn a_refused_call_a_panic_and_a_lack_of_time_each_fail_the_check() {
    for (rule, cause) in [
        (Rule::deny("ListStacks"), "ListStacks"),
        (Rule::panic("DescribeClusters"), "injected panic"),
        (Rule::hang("DescribeClusters"), "timeout"),
    ] {
        let site = Setup::new().deploy().await;
        site.sim.with(|world| world.params.function_timeout = seconds(8));
        site.sim.inject(rule);
        assert_could_not_tell(&check(&site, json!([CLUSTER])).await, cause);
    }
}

#[tokio::test(start_paused = true)]
async fn a_malformed_list_fails_the_check_and_does_not_pass_for_clean() {
    let site = drifted().await;
    for clusters in [json!([]), json!([""]), json!(null), json!(CLUSTER), json!([CLUSTER, {}])] {
        assert_could_not_tell(&check(&site, clusters).await, "Check.Clusters");
    }
    assert!(site.sim.calls().is_empty());
}
