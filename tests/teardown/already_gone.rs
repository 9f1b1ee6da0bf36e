//! Deletes that find part of their work done by someone else.

use simulator::*;
use tokio::time::sleep;

use crate::fixture::*;
use crate::support::leftover_tags;

#[tokio::test(start_paused = true)]
async fn a_cluster_that_is_gone_is_done() {
    let site = Setup::new().group(|group| group.sizes(0, 0, 4)).deploy().await;
    site.sim.with(|world| world.delete_cluster(CLUSTER)).unwrap();
    assert_succeeded(&site.delete().await);
    assert_eq!(leftover_tags(&site.sim), []);
    site.assert_stack_deletes().await;
}

#[tokio::test(start_paused = true)]
async fn a_group_that_is_gone_is_done_and_its_dead_provider_is_detached() {
    let site = Setup::new().deploy().await;
    site.sim.with(|world| world.delete_group(GROUP));
    assert_succeeded(&site.delete().await);
    assert!(!site.is_attached());
    site.assert_stack_deletes().await;
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_is_gone_is_done() {
    let site = Setup::new().group(|group| group.sizes(0, 0, 4)).deploy().await;
    site.sim.with(|world| world.detach(CLUSTER, PROVIDER));
    site.sim.with(|world| world.delete_provider(PROVIDER)).unwrap();
    assert_succeeded(&site.delete().await);
    assert_eq!(leftover_tags(&site.sim), []);
    site.assert_stack_deletes().await;
}

#[tokio::test(start_paused = true)]
async fn a_group_that_is_deleted_during_the_drain_is_done() {
    let site = Setup::new().deploy().await;
    site.run(job());
    let sent = site.sim.send(site.delete_request());
    sleep(seconds(30)).await;
    site.sim.with(|world| world.delete_group(GROUP));
    assert_succeeded(&sent.answer().await);
    site.assert_stack_deletes().await;
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_is_deleted_just_before_the_detach_is_done() {
    // A cluster can go only after its hosts, and this ECS refuses the detach until then.
    let site =
        Setup::under(Switches { idle_instances_block_detach: true, ..Switches::default() }).deploy().await;
    site.sim.inject(
        Rule::before("PutClusterCapacityProviders", |world| world.delete_cluster(CLUSTER).unwrap()).nth(2),
    );
    site.assert_tears_down().await;
}

#[tokio::test(start_paused = true)]
async fn another_providers_failed_attachment_does_not_fail_a_delete() {
    let site = Setup::new().deploy().await;
    site.sim.with(|world| {
        world.add_group(GroupSpec::new("their-hosts", CLUSTER, 0));
        world.add_provider(ProviderSpec::new("theirs", "their-hosts"));
        world.provider_mut("theirs").attachment_failure = Some("no role".into());
        world.attach(CLUSTER, &["theirs"]);
    });
    assert_succeeded(&site.delete().await);
    assert_eq!(site.sim.cluster(CLUSTER).attachments_status, Some(UpdateStatus::UpdateFailed));
    site.assert_drained();
}

#[tokio::test(start_paused = true)]
async fn a_second_delete_succeeds_and_writes_nothing() {
    let site = Setup::new().deploy().await;
    assert_succeeded(&site.delete().await);
    site.sim.take_calls();
    assert_succeeded(&site.delete().await);
    site.assert_nothing_written();
}

#[tokio::test(start_paused = true)]
async fn access_denied_is_never_taken_for_gone() {
    for operation in
        ["DescribeClusters", "DescribeCapacityProviders", "DescribeAutoScalingGroups", "ListTasks"]
    {
        let site = Setup::new().deploy().await;
        site.run(job());
        site.sim.inject(Rule::deny(operation));
        assert_failed(&site.delete().await, &[operation]);
        site.assert_fleet_as_found();
        assert!(site.is_attached());
    }
}
