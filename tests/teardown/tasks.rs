//! How long tasks get, and how soon their end is noticed.

use simulator::*;
use tokio::time::sleep;

use crate::fixture::*;

#[tokio::test(start_paused = true)]
async fn while_tasks_run_the_group_is_suspended_and_draining_but_keeps_its_size() {
    let site = Setup::new().deploy().await;
    site.run(job().runs_for(minutes(2)));
    let sent = site.sim.send(site.delete_request());
    sleep(minutes(1)).await;
    let group = site.sim.group(GROUP);
    assert!(group.suspended.contains("Launch"));
    assert_eq!(group.sizes(), (2, 2, 4));
    assert!(site.sim.instances_of(GROUP).iter().all(|it| it.status == Status::Draining && it.protected));
    assert_succeeded(&sent.answer().await);
}

#[tokio::test(start_paused = true)]
async fn the_end_of_the_last_task_is_noticed_within_three_seconds() {
    for runs_for in [60_000, 60_400, 60_800] {
        let site = Setup::new().deploy().await;
        let task = site.run(job().runs_for(std::time::Duration::from_millis(runs_for)));
        site.assert_tears_down().await;
        let stopped_at = site.sim.task(task).stopped_at.unwrap();
        let next_write = site.sim.calls_where(|call| call.is_write && call.at > stopped_at).remove(0);
        assert!(next_write.at - stopped_at <= seconds(3), "{:?}", next_write.at - stopped_at);
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_that_lands_just_before_its_host_drains_is_waited_for() {
    let site = Setup::new().deploy().await;
    site.sim.inject(Rule::before("UpdateContainerInstancesState", |world| {
        world.run_task(job().runs_for(minutes(2)));
    }));
    site.sim.set_faults(Faults { stale_reads: seconds(2), ..Faults::default() });
    assert_took(&site.assert_tears_down().await, 210..300);
}

#[tokio::test(start_paused = true)]
async fn a_host_that_someone_sets_active_again_is_drained_again() {
    let site = Setup::new().deploy().await;
    site.run_on_first(job().runs_for(minutes(2)));
    let sent = site.sim.send(site.delete_request());
    sleep(seconds(30)).await;
    site.sim.with(|world| world.set_instance_status(&site.hosts[1], Status::Active));
    // The next poll finds it, and takes it for a late read until it has stood for one wait.
    sleep(seconds(6)).await;
    assert_eq!(site.sim.instance(&site.hosts[1]).status, Status::Draining);
    assert_succeeded(&sent.answer().await);
}

#[tokio::test(start_paused = true)]
async fn without_drain_timeout_tasks_get_what_service_timeout_leaves() {
    let site = Setup::new().with("ServiceTimeout", 600).deploy().await;
    site.run(job());
    let answer = site.delete().await;
    assert_failed(&answer, &["report"]);
    assert_took(&answer, 300..600);
    site.assert_fleet_as_found();
}

#[tokio::test(start_paused = true)]
async fn stop_tasks_finishes_in_time_when_drain_timeout_is_longer_than_service_timeout() {
    let setup = Setup::new().with("ServiceTimeout", 600).with("DrainTimeout", 3000);
    let site = setup.with("OnDrainTimeout", "StopTasks").deploy().await;
    site.run(job().stop_time(minutes(2)));
    site.assert_tears_down().await;
}

#[tokio::test(start_paused = true)]
async fn a_drain_timeout_of_zero_still_drains_an_idle_fleet() {
    let site = Setup::new().with("DrainTimeout", 0).deploy().await;
    site.assert_tears_down().await;
}

#[tokio::test(start_paused = true)]
async fn stop_tasks_stops_nothing_that_ends_in_time_or_runs_elsewhere() {
    let site = Setup::new().with("DrainTimeout", 120).with("OnDrainTimeout", "StopTasks").deploy().await;
    let other_host = site.sim.with(|world| world.add_instance(Some(CLUSTER)));
    let elsewhere = site.run(job().on_instance(&other_host));
    let short = site.run_on_first(job().runs_for(seconds(30)));
    site.run_on_first(job());
    assert_succeeded(&site.delete().await);
    site.assert_ended_by_itself(short);
    assert!(site.sim.task(elsewhere).wanted);
}
