//! Joining a cluster that someone else made, and leaving it as it was.

use serde_json::json;
use simulator::*;

use crate::setup::*;
use crate::support::{PROVIDERS, simulator};

fn cluster_with_a_foreign_default() -> Simulator {
    let sim = cluster();
    attach_by_hand(&sim, &["a"]);
    sim.with(|world| {
        world.set_default_strategy(CLUSTER, &[("a", 3, 1)]);
        world.mark_default_strategy_foreign(CLUSTER);
        world.mark_foreign("a");
        world.mark_foreign(&group_of("a"));
    });
    sim
}

#[tokio::test(start_paused = true)]
async fn a_stack_comes_and_goes_without_changing_the_provider_and_default_that_were_there() {
    let sim = cluster_with_a_foreign_default();
    let stack = deployed(&sim, &template(&["b"], listing(&["b"]))).await;
    assert_attached(&sim, &["a", "b"]);
    assert_default(&sim, &[("a", 3, 1)]);

    assert_ended(&stack.delete().await, StackStatus::DeleteComplete);
    assert_attached(&sim, &["a"]);
    assert_default(&sim, &[("a", 3, 1)]);
    assert_hosts_intact(&sim, "a");
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn two_stacks_that_add_providers_at_once_both_keep_them() {
    let sim = cluster_with_a_foreign_default();
    add_providers(&sim, &["b", "c"]);
    tokio::join!(
        resource(&sim, "blue", listing(&["b"])).created(),
        resource(&sim, "green", listing(&["c"])).created()
    );
    assert_attached(&sim, &["a", "b", "c"]);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_team_stack_joins_and_leaves_a_cluster_that_another_stack_made() {
    let sim = simulator();
    let platform = template(&["a"], defaulting_to("a")).cluster("Cluster", CLUSTER);
    let platform = deployed(&sim, &platform).await;
    let team = sim.stack("team");
    assert_ended(&team.create(&template(&["b"], listing(&["b"]))).await, StackStatus::CreateComplete);
    assert_attached(&sim, &["a", "b"]);

    assert_ended(&team.delete().await, StackStatus::DeleteComplete);
    assert_default(&sim, &[("a", 1, 0)]);
    assert_hosts_intact(&sim, "a");
    assert_deletes_cleanly(&sim, &platform).await;
}

#[tokio::test(start_paused = true)]
async fn instances_that_serve_another_cluster_survive_whether_or_not_ecs_accepts_the_attachment() {
    for provider_on_several_clusters in [true, false] {
        let switches = Switches { provider_on_several_clusters, ..Switches::default() };
        let sim = cluster_with(1, Params::default(), switches);
        sim.with(|world| {
            world.add_cluster("production");
            world.add_group(GroupSpec::new(&group_of("live"), "production", 2));
            world.add_provider(ProviderSpec::new("live", &group_of("live")));
            world.attach("production", &["live"]);
            world.add_service(ServiceSpec::new("production", "shop", 4).on("live"));
            world.mark_foreign("production");
        });
        let mut test = resource(&sim, "test", with(listing(&["live"]), "OnDelete", "Drain"));
        assert_eq!(test.create().await.succeeded(), provider_on_several_clusters);
        assert_succeeded(&test.delete().await);

        assert_attached(&sim, &[]);
        assert_hosts_intact(&sim, "live");
        assert_eq!(sim.service("production", "shop").lowest_running, Some(4));
        assert_no_trace(&sim);
    }
}

#[tokio::test(start_paused = true)]
async fn a_managed_instances_provider_is_never_sent_and_keeps_its_hosts() {
    for properties in [listing(&["b"]), with_default(listing(&["b", "managed"]), &[("managed", 1, 0)])] {
        let sim = cluster();
        add_providers(&sim, &["b"]);
        let hosts = sim.with(|world| world.add_managed_instances_provider("managed", CLUSTER, 2));
        let team = resource(&sim, "team", properties).created().await;
        assert_attached(&sim, &["b", "managed"]);
        assert_succeeded(&team.delete().await);

        assert_attached(&sim, &["managed"]);
        let puts = sim.calls_where(|call| call.operation == PUT);
        let lists: Vec<_> = puts.iter().map(|put| put.input["capacityProviders"].clone()).collect();
        assert_eq!(lists, [json!(["b"]), json!([])]);
        assert!(hosts.iter().all(|id| sim.instance(id).status == Status::Active));
        assert_no_trace(&sim);
    }
}

#[tokio::test(start_paused = true)]
async fn an_unmanaged_batch_environment_stands_for_its_cluster() {
    let sim = simulator();
    let arn = sim.with(|world| world.add_compute_environment("jobs", CLUSTER, false));
    add_providers(&sim, &["a"]);
    let batch = resource(&sim, "batch", with(listing(&["a"]), "Cluster", arn)).created().await;
    assert_attached(&sim, &["a"]);

    assert_succeeded(&batch.delete_with_its_stack().await);
    assert_attached(&sim, &[]);
    assert_left_draining(&sim, "a");
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn a_managed_batch_environment_is_refused() {
    let sim = simulator();
    let arn = sim.with(|world| world.add_compute_environment("jobs", CLUSTER, true));
    add_providers(&sim, &["a"]);
    let mut batch = resource(&sim, "batch", with(listing(&["a"]), "Cluster", arn));
    assert_failed_naming(&batch.create().await, &["jobs", "UNMANAGED"]);
    assert_succeeded(&batch.delete().await);
    assert_no_writes(&sim);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn with_no_providers_it_only_looks_up_the_cluster_of_a_batch_environment() {
    let sim = simulator();
    let arn = sim.with(|world| world.add_compute_environment("jobs", "jobs_Batch_1234", false));
    let mut lookup = resource(&sim, "batch", json!({ "Cluster": arn }));
    let answer = lookup.create().await;
    assert_succeeded(&answer);
    assert_eq!(answer.data["ClusterName"], "jobs_Batch_1234");
    assert_eq!(answer.data["ClusterArn"], sim.params().ecs_arn("cluster", "jobs_Batch_1234"));

    assert_succeeded(&lookup.delete().await);
    assert_no_writes(&sim);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn deleting_a_lookup_leaves_what_its_sibling_attached() {
    let sim = cluster();
    let attaching = template(&["a"], defaulting_to("a"));
    let stack = deployed(&sim, &attaching.clone().custom("Lookup", PROVIDERS, listing(&[]))).await;
    sim.take_calls();
    assert_ended(&stack.update(&attaching).await, StackStatus::UpdateComplete);
    assert_no_writes(&sim);
    assert_deletes_cleanly(&sim, &stack).await;
}

#[tokio::test(start_paused = true)]
async fn a_managed_instances_provider_of_another_cluster_is_refused() {
    let sim = cluster();
    sim.with(|world| {
        world.add_cluster("other");
        world.add_managed_instances_provider("managed", "other", 1);
    });
    let answer = resource(&sim, "team", listing(&["managed"])).create().await;
    assert_failed_naming(&answer, &["managed", "another cluster"]);
    assert_no_writes(&sim);
}
