//! A call that fails in the middle of a long read.

use serde_json::Value;
use simulator::*;

use crate::fixture::*;
use crate::support::leftover_tags;

fn outages(operation: &str) -> [Rule; 2] {
    // Five failures are more than one call retries by itself.
    [Rule::hang(operation).times(1), Rule::fail(operation, 500, "ServerException", "Try again.").times(5)]
}

async fn large_fleet() -> Site {
    Setup::new().group(|group| group.sizes(350, 350, 350)).deploy().await
}

/// The calls that were answered before the first host was set to DRAINING.
async fn reads_before_the_drain(site: &Site, operation: &str) -> usize {
    site.sim.send(site.delete_request());
    let is_draining = |world: &mut World| world.instance(&site.hosts[0]).status == Status::Draining;
    assert!(site.sim.wait_until(minutes(2), is_draining).await);
    let calls = site.sim.calls();
    let before = calls.iter().take_while(|call| call.operation != "UpdateContainerInstancesState");
    before.filter(|call| call.operation == operation && call.applied()).count()
}

#[tokio::test(start_paused = true)]
async fn a_failed_page_does_not_discard_the_pages_before_it() {
    let operation = "ListContainerInstances";
    for outage in outages(operation) {
        let site = large_fleet().await;
        site.sim.inject(outage.after(3));
        assert_eq!(reads_before_the_drain(&site, operation).await, 4);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_batch_does_not_discard_the_others() {
    let operation = "DescribeContainerInstances";
    let usual = reads_before_the_drain(&large_fleet().await, operation).await;
    for outage in outages(operation) {
        let site = large_fleet().await;
        site.sim.inject(outage.after(3));
        assert_eq!(reads_before_the_drain(&site, operation).await, usual);
    }
}

#[tokio::test(start_paused = true)]
async fn a_page_that_never_comes_is_not_taken_to_be_empty() {
    let site =
        Setup::new().with("ServiceTimeout", 600).group(|group| group.sizes(150, 150, 150)).deploy().await;
    site.sim.inject(Rule::hang("ListContainerInstances").when(|input| input["nextToken"].is_string()));
    assert_failed(&site.delete().await, &["ListContainerInstances"]);
    site.assert_fleet_as_found();
}

#[tokio::test(start_paused = true)]
async fn a_list_of_the_accounts_providers_that_fails_is_asked_for_again() {
    let is_listing = |input: &Value| input["capacityProviders"].is_null();
    for outage in outages("DescribeCapacityProviders") {
        let site = Setup::new().params(|params| params.function_retries.clear()).by_hand();
        let with =
            |providers: &[&str]| serde_json::json!({ "Cluster": CLUSTER, "CapacityProviders": providers });
        let (old, new) = (with(&["FARGATE"]), with(&["FARGATE", PROVIDER]));
        let old_id = site.sim.ask(Request::create(old.clone())).await.physical_id;
        let new_id = site.sim.ask(Request::update(&old_id, old.clone(), new.clone())).await.physical_id;
        // The rollback detaches the provider, and dies before it has removed its claim.
        site.sim.send(Request::update(&new_id, new, old.clone()));
        assert!(site.sim.wait_until(minutes(5), |world| !world.cluster(CLUSTER).has(PROVIDER)).await);
        site.sim.kill_invocations();
        assert!(leftover_tags(&site.sim).iter().any(|(on, _)| on == PROVIDER));

        site.sim.inject(outage.when(is_listing));
        assert_succeeded(&site.sim.ask(Request::delete(&old_id, old)).await);
        assert_eq!(leftover_tags(&site.sim), []);
    }
}
