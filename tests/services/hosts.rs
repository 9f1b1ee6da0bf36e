//! Hosts that a Delete must spare, must not overlook, or must put back as they were.

use serde_json::json;
use simulator::*;
use tokio::time::sleep;

use crate::site::*;

/// The AWS CLI command that releases a retained instance.
const RELEASE: &str = "terminate-instance-in-auto-scaling-group";

fn warm_hosts(site: &Site) -> Vec<Instance> {
    site.sim.instances_of(OLD_HOSTS).into_iter().filter(|host| host.lifecycle.is_warm()).collect()
}

async fn assert_spares_and_names(site: &Site, host: &str) {
    site.assert_delete_fails(&[host, RELEASE]).await;
    assert!(site.sim.instance(host).lifecycle.is_retained());
}

#[tokio::test(start_paused = true)]
async fn a_retained_host_is_left_and_named_until_its_owner_releases_it() {
    let site = Site::with(json!({ "ServiceTimeout": 900 })).await;
    site.sim.with(|world| world.retain(&site.hosts[0]));
    assert_spares_and_names(&site, &site.hosts[0]).await;
    site.sim.with(|world| world.vanish(&site.hosts[0]));
    site.assert_deletes().await;
}

#[tokio::test(start_paused = true)]
async fn a_retained_host_in_the_warm_pool_is_left_and_named() {
    let site = Site::of_group(old_hosts().warm_pool(1, None), json!({ "ServiceTimeout": 900 })).await;
    let host = warm_hosts(&site).remove(0).id;
    site.sim.with(|world| world.retain(&host));
    assert_spares_and_names(&site, &host).await;
}

#[tokio::test(start_paused = true)]
async fn a_host_that_is_retained_during_the_delete_is_left_and_named() {
    let group = old_hosts().sizes(1, 1, 1).hook("backup", minutes(2)).retaining();
    let site = Site::of_group(group, json!({ "ServiceTimeout": 900 })).await;
    assert_spares_and_names(&site, &site.hosts[0]).await;
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_holds_a_warm_host_runs_its_course() {
    let site = Site::of_group(old_hosts().warm_pool(0, None).hook("backup", minutes(4)), json!({})).await;
    site.sim.with(|world| world.resize_group(OLD_HOSTS, (2, 2, 3))).expect("the sizes are consistent");
    sleep(seconds(5)).await;
    assert!(warm_hosts(&site).iter().any(|host| host.lifecycle == Lifecycle::WarmedTerminatingWait));
    site.assert_deletes().await;
}

async fn assert_stay_draining(count: u32, is_draining: fn(usize) -> bool) {
    let site = Site::of_group(old_hosts().sizes(0, count, count), json!({ "DrainTimeout": 30 })).await;
    let found = |index| if is_draining(index) { Status::Draining } else { Status::Active };
    site.run_job(job());
    site.sim.with(|world| {
        site.hosts.iter().enumerate().for_each(|(index, host)| world.set_instance_status(host, found(index)));
    });
    site.assert_delete_fails(&["report"]).await;
    assert!(site.sim.count("SuspendProcesses") > 0, "the drain never began");
    let hosts = site.hosts.iter().enumerate();
    assert_eq!(hosts.filter(|(index, host)| site.sim.instance(host).status != found(*index)).count(), 0);
}

#[tokio::test(start_paused = true)]
async fn forty_hosts_that_were_draining_stay_so_after_a_failure() {
    assert_stay_draining(60, |index| index % 3 > 0).await;
}

#[tokio::test(start_paused = true)]
async fn seven_hundred_draining_hosts_of_fifteen_hundred_stay_so_after_a_failure() {
    assert_stay_draining(1500, |index| index % 15 < 7).await;
}

#[tokio::test(start_paused = true)]
async fn a_fleet_that_was_all_draining_stays_so_after_a_failure() {
    assert_stay_draining(1500, |_| true).await;
}

/// The first of three hosts has joined the cluster `default`.
async fn with_a_stray() -> Site {
    let site = Site::of_group(old_hosts().sizes(3, 3, 3), json!({ "DrainTimeout": 60 })).await;
    site.sim.with(|world| {
        world.add_cluster("default");
        world.register_in(&site.hosts[0], "default");
    });
    site
}

#[tokio::test(start_paused = true)]
async fn an_idle_stray_goes_with_its_group() {
    let site = with_a_stray().await;
    site.assert_deletes().await;
    assert_eq!((site.sim.registered_in(CLUSTER).len(), site.sim.registered_in("default").len()), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_busy_stray_fails_the_delete_and_nothing_terminates() {
    let site = with_a_stray().await;
    let task = site.run_job(TaskSpec::new("default", "report"));
    site.assert_delete_fails(&[&site.hosts[0]]).await;
    for host in site.hosts.iter().map(|host| site.sim.instance(host)) {
        assert_eq!((host.lifecycle, host.status), (Lifecycle::InService, Status::Active));
    }
    assert_eq!(site.sim.task(task).last_status, TaskStatus::Running);
}

#[tokio::test(start_paused = true)]
async fn a_failed_drain_restores_the_warm_pool() {
    let pool = WarmPool {
        min_size: 1,
        max_prepared: Some(5),
        state: PoolState::Hibernated,
        reuse_on_scale_in: true,
        deleting: false,
    };
    for denied in ["UpdateAutoScalingGroup", "PutClusterCapacityProviders"] {
        let site =
            Site::of_group(GroupSpec { warm_pool: Some(pool.clone()), ..old_hosts() }, json!({})).await;
        site.sim.inject(Rule::deny(denied));
        site.assert_delete_fails(&[denied]).await;
        sleep(minutes(3)).await;
        assert_eq!(site.sim.group(OLD_HOSTS).warm_pool.as_ref(), Some(&pool), "{denied}");
        assert_eq!(warm_hosts(&site).len(), 3, "{denied}");
    }
}
