//! How far the new group is grown.

use serde_json::json;
use simulator::*;

use crate::site::*;

/// The old hosts are full. Managed scaling adds nothing for a service on a launch type.
async fn full() -> Site {
    let site = Site::new().await;
    site.run([on_launch_type("plain", 40)]);
    site
}

fn launched(site: &Site) -> usize {
    site.sim.with(|world| world.all_instances().filter(|it| it.group.as_deref() == Some(NEW)).count())
}

#[tokio::test(start_paused = true)]
async fn another_instance_type_gets_as_many_hosts_as_it_needs() {
    for (slots, hosts) in [(4, 10), (20, 2), (64, 1)] {
        let site = full().await;
        site.assert_rolls(fleet(group(NEW).slots(slots))).await;
        assert_eq!(launched(&site), hosts);
    }
}

#[tokio::test(start_paused = true)]
async fn mixed_instance_types_are_grown_until_they_have_room() {
    for types in [&[16, 2, 2][..], &[10, 4], &[4, 10]] {
        let site = full().await;
        site.assert_rolls(fleet(group(NEW).mixed(types))).await;
        assert!(launched(&site) <= 10, "{types:?}: {}", launched(&site));
    }
}

#[tokio::test(start_paused = true)]
async fn daemons_take_their_share_of_each_new_host() {
    let site = Site::new().await;
    site.run([
        ServiceSpec { daemon_slots: 2, ..ServiceSpec::daemon(CLUSTER, "logs") },
        on_launch_type("plain", 32),
    ]);
    site.assert_rolls(fleet(group(NEW).slots(6))).await;
    assert_eq!((launched(&site), site.sim.service(CLUSTER, "logs").running), (8, 8));
}

#[tokio::test(start_paused = true)]
async fn tasks_that_cannot_share_a_host_get_one_each() {
    for service in [
        on_launch_type("plain", 4).distinct_instance(),
        on_launch_type("plain", 4).network(Network::Host(80)),
    ] {
        let site = Site::new().await;
        site.run([service]);
        site.assert_rolls(fleet(group(NEW).slots(64))).await;
        assert_eq!(launched(&site), 4);
    }
}

#[tokio::test(start_paused = true)]
async fn a_warm_pool_gives_its_instances_and_is_not_counted_as_room() {
    let site = Site::of(fleet(old_group().warm_pool(2, Some(2)))).await;
    site.run([on_launch_type("plain", 40)]);
    site.assert_rolls(fleet(group(NEW).warm_pool(3, Some(3)))).await;
    assert_eq!((site.hosts(NEW).len(), launched(&site)), (4, 7));
}

#[tokio::test(start_paused = true)]
async fn a_group_that_is_large_enough_is_never_shrunk() {
    let site = full().await;
    site.assert_rolls(fleet(group(NEW).sizes(1, 7, 20))).await;
    assert_eq!(site.sim.group(NEW).sizes(), (1, 7, 20));
    assert!(site.sim.writes().iter().all(|call| call.input["AutoScalingGroupName"] != NEW));
}

#[tokio::test(start_paused = true)]
async fn a_group_that_someone_grows_at_the_same_moment_is_not_shrunk() {
    let site = full().await;
    let grow = |world: &mut World| world.resize_group(NEW, (0, 9, 20)).unwrap();
    site.sim.inject(Rule::before("UpdateAutoScalingGroup", grow).times(1));
    site.assert_rolls(fleet(group(NEW))).await;
    assert_eq!(site.sim.group(NEW).sizes(), (0, 9, 20));
}

#[tokio::test(start_paused = true)]
async fn a_function_that_is_killed_while_it_grows_the_group_still_puts_the_minimum_back() {
    let site = full().await;
    site.sim.inject(Rule::hang("UpdateAutoScalingGroup").when(|input| input["MinSize"] == "0").times(1));
    let sim = site.sim.clone();
    tokio::spawn(async move {
        sim.wait_until(minutes(5), |world| world.has_group(NEW) && world.group(NEW).min > 0).await;
        sim.kill_invocations();
    });
    site.assert_rolls(fleet(group(NEW))).await;
    assert_eq!(site.sim.group(NEW).sizes(), (0, 4, 20));
}

#[tokio::test(start_paused = true)]
async fn managed_scaling_stays_in_charge_afterwards() {
    let site = Site::new().await;
    site.run([service("api", 40)]);
    site.assert_rolls(fleet(group(NEW))).await;
    for (tasks, hosts) in [(70, 7), (0, 0)] {
        site.sim.with(|world| world.scale_service(CLUSTER, "api", tasks));
        tokio::time::sleep(minutes(30)).await;
        assert_eq!(site.hosts(NEW).len(), hosts);
    }
}

#[tokio::test(start_paused = true)]
async fn a_fleet_with_no_service_task_needs_no_new_host() {
    let site = Site::new().await;
    site.run([ServiceSpec::daemon(CLUSTER, "logs"), service("parked", 0)]);
    site.stack.update(&fleet(group(NEW))).await.expect(StackStatus::UpdateComplete);
    assert_eq!(launched(&site), 0);
}

#[tokio::test(start_paused = true)]
async fn without_pre_scale_the_update_leaves_the_hosts_to_managed_scaling() {
    let site = Site::new().await;
    site.run([service("api", 40)]);
    let outcome = site.assert_rolls(fleet_with(group(NEW), json!({ "PreScale": " False " }))).await;
    assert!(answer_to(&outcome, "Update").took.as_secs() < 20);
    assert!(site.sim.writes().iter().all(|call| call.input["AutoScalingGroupName"] != NEW));
}

#[tokio::test(start_paused = true)]
async fn a_host_that_never_registers_among_many_is_made_up_for() {
    let site = Site::of(fleet(group(OLD).sizes(10, 10, 20))).await;
    site.run([on_launch_type("plain", 100)]);
    let sim = site.sim.clone();
    tokio::spawn(async move {
        sim.wait_until(minutes(5), |world| world.has_group(NEW) && world.instances_of(NEW).count() == 10)
            .await;
        sim.with(|world| world.add_cluster("elsewhere"));
        let last = sim.instances_of(NEW).pop().unwrap().id;
        sim.with(|world| world.register_in(&last, "elsewhere"));
    });
    let outcome = site.assert_rolls(fleet(group(NEW))).await;
    assert_eq!(launched(&site), 11);
    assert!(answer_to(&outcome, "Update").reason.contains("only 10 of the 11 hosts"));
}

#[tokio::test(start_paused = true)]
async fn hosts_that_stay_make_up_for_a_small_maximum_where_the_tasks_may_use_them() {
    let site = full().await;
    site.sim.with(|world| world.add_group(GroupSpec::new("spare", CLUSTER, 2)));
    site.assert_rolls(fleet(group(NEW).sizes(0, 0, 2))).await;
}

#[tokio::test(start_paused = true)]
async fn a_launch_that_is_refused_only_at_first_is_waited_for() {
    let site = full().await;
    let sim = site.sim.clone();
    tokio::spawn(async move {
        tokio::time::sleep(minutes(1)).await;
        sim.with(|world| world.group_mut(NEW).refusal = None);
    });
    site.assert_rolls(fleet(group(NEW).refusing_launches(0, "Invalid IAM Instance Profile ARN."))).await;
}

#[tokio::test(start_paused = true)]
async fn a_long_wait_for_the_cluster_does_not_count_against_the_new_hosts() {
    let site = full().await;
    site.sim.with(|world| world.make_busy(CLUSTER, minutes(5)));
    // With this timeout they get 4 minutes.
    site.assert_rolls(fleet_with(group(NEW), json!({ "ServiceTimeout": 840 }))).await;
}
