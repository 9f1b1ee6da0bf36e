//! During a drain, a displaced service that stays short of tasks has the drain undone.

use std::time::Duration;

use serde_json::{Value, json};
use simulator::*;
use tokio::time::sleep;

use crate::site::*;

/// Eight tasks on the leaving hosts, and two staying hosts with room for exactly those. The staying
/// group can't replace a host, as when Spot has no capacity. Returns one of its hosts.
async fn just_enough_room(minimum: u32, options: Value) -> (Site, String) {
    let site = Site::with(options).await;
    site.run(checkout(8).percent(minimum, 200));
    let mut spare = site.add_spare(spare_hosts(2, 4).suspended("Launch"));
    (site, spare.remove(0))
}

/// The host goes after the veto has passed, just as the drain begins.
fn lose_at_the_cordon(site: &Site, host: String) {
    site.sim.inject(Rule::before(CORDON, move |world| world.vanish(&host)));
}

async fn assert_undone(site: &Site, within: Duration) {
    site.assert_delete_fails(&[SERVICE, "unable to place"]).await;
    let changes = site.times_of(CORDON);
    let drained_for = changes[changes.len() - 1] - changes[0];
    assert!(drained_for <= within, "the hosts were DRAINING for {drained_for:?}");
    site.assert_fleet_in_service();
    sleep(minutes(4)).await;
    assert_eq!(site.service().running, 8);
}

#[tokio::test(start_paused = true)]
async fn losing_half_the_staying_hosts_undoes_the_drain_within_three_minutes() {
    for minimum in [0, 50] {
        let (site, host) = just_enough_room(minimum, json!({})).await;
        lose_at_the_cordon(&site, host);
        assert_undone(&site, minutes(3)).await;
    }
}

/// The old tasks have all stopped by the time the host goes, so only memory says who was displaced.
async fn losing_a_host_late() -> Site {
    let (site, host) = just_enough_room(0, json!({})).await;
    site.sim.with(|world| world.params.task_start = minutes(3));
    site.after(seconds(150), move |world| world.vanish(&host));
    site
}

#[tokio::test(start_paused = true)]
async fn the_watch_outlives_a_hand_off() {
    let site = losing_a_host_late().await;
    site.sim.with(|world| world.params.function_timeout = minutes(2));
    assert_undone(&site, minutes(6)).await;
    assert!(site.sim.count("Invoke") > 0);
}

#[tokio::test(start_paused = true)]
async fn the_watch_outlives_a_killed_invocation() {
    let site = losing_a_host_late().await;
    let sim = site.sim.clone();
    tokio::spawn(async move {
        sleep(seconds(60)).await;
        sim.kill_invocations();
    });
    assert_undone(&site, minutes(6)).await;
    assert!(site.sim.invocations().iter().any(|record| record.end == Some(InvocationEnd::Killed)));
}

#[tokio::test(start_paused = true)]
async fn stop_tasks_spares_a_service_that_has_lost_its_home() {
    let options = json!({ "OnDrainTimeout": "StopTasks", "DrainTimeout": 60 });
    let (site, host) = just_enough_room(100, options).await;
    lose_at_the_cordon(&site, host);
    site.assert_delete_fails(&[SERVICE]).await;
    assert_eq!((site.sim.count("StopTask"), site.service().lowest_running), (0, Some(8)));
    site.assert_fleet_in_service();
}

/// The Delete succeeds, and the service has all 8 tasks when the first host begins to terminate.
async fn assert_recovers_before_a_host_ends(site: &Site) {
    let first_termination = async {
        let has_ended = |world: &mut World| {
            site.hosts.iter().any(|host| world.instance(host).lifecycle != Lifecycle::InService)
        };
        site.sim.wait_until(minutes(60), has_ended).await.then(|| site.service().running)
    };
    let (_, running) = tokio::join!(site.assert_deletes(), first_termination);
    assert_eq!(running, Some(8));
}

#[tokio::test(start_paused = true)]
async fn replacements_that_start_slowly_are_waited_for() {
    let (site, _) = just_enough_room(0, json!({})).await;
    site.sim.with(|world| world.params.task_start = minutes(6));
    assert_recovers_before_a_host_ends(&site).await;
}

#[tokio::test(start_paused = true)]
async fn a_staying_host_that_is_being_replaced_is_waited_for() {
    let (site, host) = just_enough_room(0, json!({})).await;
    site.sim.with(|world| {
        world.group_mut(SPARE_HOSTS).suspended.clear();
        world.params.instance_launch = minutes(5);
    });
    lose_at_the_cordon(&site, host);
    assert_recovers_before_a_host_ends(&site).await;
}

#[tokio::test(start_paused = true)]
async fn a_desired_count_that_falls_is_all_that_is_owed() {
    let (site, host) = just_enough_room(0, json!({})).await;
    lose_at_the_cordon(&site, host);
    site.after(seconds(40), |world| world.scale_service(CLUSTER, SERVICE, 4));
    site.assert_deletes().await;
    site.assert_runs_on(SPARE_HOSTS, 4);
}

#[tokio::test(start_paused = true)]
async fn a_service_that_was_already_short_is_owed_only_what_it_ran() {
    let (site, _) = just_enough_room(0, json!({})).await;
    // The staying hosts have room for the 8 tasks that run, and never for the 12 that it now wants.
    site.sim.inject(Rule::before(CORDON, |world| world.scale_service(CLUSTER, SERVICE, 12)));
    site.assert_deletes().await;
    site.assert_runs_on(SPARE_HOSTS, 8);
}

#[tokio::test(start_paused = true)]
async fn a_service_that_is_deleted_mid_drain_is_owed_nothing() {
    let (site, host) = just_enough_room(0, json!({})).await;
    lose_at_the_cordon(&site, host);
    site.after(seconds(40), |world| world.delete_service(CLUSTER, SERVICE));
    site.assert_deletes().await;
    assert_eq!(site.service().status, Status::Inactive);
}
