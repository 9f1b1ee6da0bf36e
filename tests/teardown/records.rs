//! The tags that a drain keeps on a group, when they are old, or short of room.

use simulator::*;
use tokio::time::sleep;

use crate::fixture::*;

fn leave_room(tags: &mut Tags, room: usize) {
    let used = tags.keys().filter(|key| !key.starts_with("aws:")).count();
    tags.extend((used..50 - room).map(|number| (format!("label-{number}"), String::new())));
}

#[tokio::test(start_paused = true)]
async fn a_delete_after_one_that_died_gives_the_whole_timeout_and_puts_back_what_the_first_found() {
    let setup = Setup::new().with("DrainTimeout", 200).params(|params| {
        params.function_retries.clear();
        params.function_timeout = minutes(2);
    });
    let site = setup.deploy().await;
    site.run(job());
    site.sim.send(site.delete_request());
    sleep(seconds(30)).await;
    site.sim.kill_invocations();
    sleep(minutes(10)).await;

    site.sim.take_calls();
    let answer = site.delete().await;
    assert_failed(&answer, &["report", "raise DrainTimeout"]);
    assert_took(&answer, 200..215);
    assert_eq!(site.sim.count("CreateOrUpdateTags"), 1);
    site.assert_fleet_as_found();
}

#[tokio::test(start_paused = true)]
async fn sizes_from_an_earlier_drain_count_only_while_the_group_is_still_at_zero() {
    for (sizes, restored) in [((2, 2, 4), (2, 2, 4)), ((0, 0, 0), (3, 3, 9))] {
        let site = Setup::new().with("DrainTimeout", 10).deploy().await;
        site.sim.with(|world| {
            world.resize_group(GROUP, sizes).unwrap();
            world.group_mut(GROUP).tags.insert("capacity-providers:sizes".into(), "1 3 3 9".into());
        });
        site.run(job());
        assert_failed(&site.delete().await, &["report"]);
        assert_eq!(site.sim.group(GROUP).sizes(), restored);
    }
}

#[tokio::test(start_paused = true)]
async fn two_free_tags_on_the_group_are_enough() {
    let site = Setup::new().deploy().await;
    site.sim.with(|world| leave_room(&mut world.group_mut(GROUP).tags, 2));
    site.assert_tears_down().await;
}

#[tokio::test(start_paused = true)]
async fn a_cluster_with_no_room_for_the_detach_is_named_before_the_drain() {
    let site = Setup::new().deploy().await;
    site.sim.with(|world| leave_room(&mut world.cluster_mut(CLUSTER).tags, 0));
    assert_failed(&site.delete().await, &[CLUSTER, "no room"]);
    site.assert_only_claims_written();
}

#[tokio::test(start_paused = true)]
async fn a_group_that_is_already_empty_is_only_detached() {
    let site = Setup::new().group(|group| group.sizes(0, 0, 0)).deploy().await;
    assert_succeeded(&site.delete().await);
    assert!(!site.is_attached());
    assert_eq!(site.sim.count("SuspendProcesses") + site.sim.count("CreateOrUpdateTags"), 0);
}

#[tokio::test(start_paused = true)]
async fn a_group_with_no_instance_that_could_still_launch_one_is_set_to_zero() {
    let groups: [fn(GroupSpec) -> GroupSpec; 2] =
        [|group| group.sizes(0, 0, 4), |group| group.sizes(0, 0, 0).warm_pool(0, None)];
    for group in groups {
        let site = Setup::new().group(group).deploy().await;
        assert_succeeded(&site.delete().await);
        site.assert_drained();
        assert!(site.sim.group(GROUP).warm_pool.is_none());
    }
}
