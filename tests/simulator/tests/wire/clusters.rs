use serde_json::json;
use simulator::*;

use crate::client::*;

#[tokio::test(start_paused = true)]
async fn a_put_replaces_the_list_and_is_busy_until_it_settles() {
    let sim = two_groups();
    put(&sim, &["b"], &[("b", 1, 0)]).await.unwrap();
    refused(put(&sim, &["a"], &[]).await, "UpdateInProgressException");
    pass(10).await;
    let cluster = describe_cluster(&sim).await;
    assert_eq!(cluster["capacityProviders"], json!(["b"]));
    assert_eq!(cluster["attachmentsStatus"], "UPDATE_COMPLETE");
}

#[tokio::test(start_paused = true)]
async fn a_refused_put_changes_nothing() {
    let sim = two_groups();
    sim.with(|world| world.add_service(ServiceSpec::new("web", "api", 0).on("a")));
    refused(put(&sim, &[], &[]).await, "in use and cannot be removed");
    refused(put(&sim, &["a", "nope"], &[]).await, "was not found");
    refused(put(&sim, &["a"], &[("b", 1, 0)]).await, "not associated with the cluster");
    refused(put(&sim, &["a", "b"], &[("a", 1, 1), ("b", 1, 1)]).await, "base value");
    refused(put(&sim, &["a"], &[("a", 1001, 0)]).await, "weight value '1001'");
    refused(put(&sim, &["a", "FARGATE"], &[("a", 1, 0), ("FARGATE", 1, 0)]).await, "mix");
    sim.with(|world| world.delete_group("b-hosts"));
    refused(put(&sim, &["a", "b"], &[]).await, "not in an ACTIVE state");
    assert_eq!(sim.cluster("web").providers, ["a"]);
}

#[tokio::test(start_paused = true)]
async fn a_managed_instances_provider_stays_and_cannot_be_listed() {
    let sim = two_groups();
    sim.with(|world| world.add_managed_instances_provider("managed", "web", 1));
    refused(put(&sim, &["managed"], &[]).await, "Cannot associate Managed Instances");
    put(&sim, &[], &[("managed", 1, 0)]).await.unwrap();
    assert_eq!(sim.cluster("web").providers, ["managed"]);
}

#[tokio::test(start_paused = true)]
async fn an_attachment_can_fail_with_a_detail() {
    let sim = two_groups();
    sim.with(|world| world.provider_mut("b").attachment_failure = Some("no policy".into()));
    put(&sim, &["a", "b"], &[]).await.unwrap();
    pass(10).await;
    let cluster = describe_cluster(&sim).await;
    assert_eq!(cluster["attachmentsStatus"], "UPDATE_FAILED");
    assert_eq!(cluster["attachments"][1]["details"][1]["value"], "no policy");
}

#[tokio::test(start_paused = true)]
async fn a_provider_update_reads_back_later_and_resets_omitted_fields() {
    let sim = two_groups();
    sim.with(|world| world.provider_mut("a").settings.warmup_seconds = 7);
    let input =
        json!({ "name": "a", "autoScalingGroupProvider": { "managedScaling": { "targetCapacity": 75 } } });
    let reply = ecs(&sim, "UpdateCapacityProvider", input).await.unwrap();
    assert_eq!(
        reply["capacityProvider"]["autoScalingGroupProvider"]["managedScaling"]["targetCapacity"],
        100
    );
    pass(5).await;
    let settings = sim.provider("a").settings;
    assert_eq!((settings.target_capacity, settings.warmup_seconds), (75, 300));
}

#[tokio::test(start_paused = true)]
async fn tags_are_few_short_and_of_a_narrow_alphabet() {
    let sim = two_groups();
    refused(tag_cluster(&sim, "capacity-providers:a", "x,y").await, "invalid characters");
    refused(tag_cluster(&sim, "capacity-providers:a", &"x".repeat(257)).await, "256");
    sim.with(|world| world.cluster_mut("web").tags.extend((0..49).map(|n| (n.to_string(), String::new()))));
    tag_cluster(&sim, "capacity-providers:a", "x").await.unwrap();
    refused(tag_cluster(&sim, "capacity-providers:b", "x").await, "LimitExceededException");
    sim.assert_no_violations();
    tag_cluster(&sim, "0", "mine now").await.unwrap();
    assert_eq!(violations(&sim), [ViolationKind::ForeignTag]);
    assert_eq!(sim.writes()[2].permission.conditions["aws:TagKeys"], ["capacity-providers:a"]);
}

#[tokio::test(start_paused = true)]
async fn foreign_changes_oversized_batches_and_unknown_operations_are_violations() {
    let sim = two_groups();
    sim.with(|world| world.mark_foreign("a"));
    put(&sim, &[], &[]).await.unwrap();
    let input = json!({ "containerInstances": vec!["x"; 11], "status": "DRAINING" });
    refused(ecs(&sim, "UpdateContainerInstancesState", input).await, "at most 10 items");
    refused(ecs(&sim, "CreateCluster", json!({})).await, "UnknownOperationException");
    use ViolationKind::*;
    assert_eq!(violations(&sim), [ForeignChange, OversizedBatch, UnknownOperation]);
}

#[tokio::test(start_paused = true)]
async fn instances_can_be_listed_by_their_ec2_ids() {
    let sim = two_groups();
    let host = sim.instances_of("b-hosts").remove(0);
    let filter = format!("ec2InstanceId in ['{}', 'i-0']", host.id);
    let listed = ecs(&sim, "ListContainerInstances", json!({ "filter": filter })).await.unwrap();
    let input = json!({ "containerInstances": listed["containerInstanceArns"] });
    let found = ecs(&sim, "DescribeContainerInstances", input).await.unwrap();
    assert_eq!(found["containerInstances"].as_array().unwrap().len(), 1);
    assert_eq!(found["containerInstances"][0]["ec2InstanceId"], host.id);
    assert_eq!(found["containerInstances"][0]["capacityProviderName"], "b");
}
