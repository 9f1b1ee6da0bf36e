//! What a Create mends by itself, waits out, or refuses at once.

use serde_json::{Value, json};
use simulator::*;

use crate::site::*;
use crate::support::PROVIDERS;

async fn create(site: &Site, options: Value) -> Answer {
    let template = fleet(old_hosts(), ProviderSpec::new(OLD, OLD_HOSTS), &options);
    answer_to(&site.stack.create(&template).await, "Create", "Providers")
}

#[tokio::test(start_paused = true)]
async fn a_lone_default_with_no_weight_launches_tasks() {
    let site = Site::with(json!({ "DefaultCapacityProviderStrategy": [{ "CapacityProvider": OLD }] })).await;
    assert_eq!(site.sim.cluster(CLUSTER).default_strategy, strategy(&[(OLD, 1, 0)]));
    site.run(ServiceSpec::new(CLUSTER, SERVICE, 4));
    site.assert_runs_on(OLD_HOSTS, 4);
}

#[tokio::test(start_paused = true)]
async fn a_default_that_mixes_a_group_with_managed_instances_is_refused_before_the_put() {
    let site = Site::empty();
    site.sim.with(|world| world.add_managed_instances_provider("managed", CLUSTER, 0));
    let items = [OLD, "managed"].map(|name| json!({ "CapacityProvider": name, "Weight": 1 }));
    assert_failed(&create(&site, json!({ "DefaultCapacityProviderStrategy": items })).await, &["managed"]);
    assert_eq!(site.sim.count("PutClusterCapacityProviders"), 0);
}

/// A Create of Fargate alone, in an account whose role appears this long after the first Put.
async fn create_in_a_new_account(site: &Site, delay: u64) -> Answer {
    let put = "PutClusterCapacityProviders";
    site.sim.inject(Rule::before(put, move |world| world.delay_service_linked_role(seconds(delay))));
    let template = Template::new().custom("Providers", PROVIDERS, attaching("FARGATE", &json!({})));
    answer_to(&site.stack.create(&template).await, "Create", "Providers")
}

#[tokio::test(start_paused = true)]
async fn a_missing_service_linked_role_is_waited_out() {
    for delay in [30, 100] {
        let site = Site::empty();
        let answer = create_in_a_new_account(&site, delay).await;
        assert!(answer.succeeded(), "{answer:#?}");
        assert!(site.sim.cluster(CLUSTER).has("FARGATE"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_linked_role_that_never_comes_fails_after_two_minutes() {
    let site = Site::empty();
    let answer = create_in_a_new_account(&site, 100_000).await;
    assert_failed(&answer, &["linked role"]);
    assert!((minutes(2)..minutes(4)).contains(&answer.took), "{answer:#?}");
}

#[tokio::test(start_paused = true)]
async fn an_invalid_batch_environment_fails_at_once_with_its_reason() {
    let site = Site::empty();
    let reason = "CLIENT_ERROR - Not authorized to perform sts:AssumeRole";
    let arn = site.sim.with(|world| {
        let arn = world.add_compute_environment("jobs", "jobs-cluster", false);
        world.invalidate_compute_environment("jobs", reason);
        arn
    });
    let answer = create(&site, json!({ "Cluster": arn })).await;
    assert_failed(&answer, &["jobs", "INVALID", reason]);
    assert!(answer.took < seconds(5), "{answer:#?}");
    assert_eq!(site.sim.count("PutClusterCapacityProviders"), 0);
}
