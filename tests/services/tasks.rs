//! Tasks that a drain could overlook: those with no host, protected ones, and those behind health checks.

use serde_json::{Value, json};
use simulator::*;

use crate::site::*;

/// Whether a task with no host blocks a detach, and whether the cluster counts it as pending.
const READINGS: [(bool, bool); 3] = [(true, false), (false, false), (false, true)];

/// A task waits for the provider, whose group can't grow.
async fn with_a_waiting_task((blocks, counts): (bool, bool), options: Value) -> (Site, TaskId) {
    println!("blocks a detach: {blocks}; counts as pending: {counts}");
    let provider = ProviderSpec::new(OLD, OLD_HOSTS).managed_scaling(100);
    let site = Site::of(old_hosts().sizes(0, 0, 0), provider, options).await;
    let task = site.sim.with(|world| {
        world.switches.provisioning_blocks_detach = blocks;
        world.switches.provisioning_counts_as_pending = counts;
        world.queue_task(job().on(OLD))
    });
    (site, task)
}

#[tokio::test(start_paused = true)]
async fn a_task_with_no_host_is_stopped_by_stop_tasks() {
    for reading in READINGS {
        let (site, task) =
            with_a_waiting_task(reading, json!({ "OnDrainTimeout": "StopTasks", "DrainTimeout": 30 })).await;
        site.assert_deletes().await;
        assert!(site.sim.task(task).killed);
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_with_no_host_is_named_at_the_timeout() {
    for reading in READINGS {
        let (site, task) = with_a_waiting_task(reading, json!({ "DrainTimeout": 30 })).await;
        site.assert_delete_fails(&["report"]).await;
        assert_eq!(site.sim.task(task).last_status, TaskStatus::Provisioning);
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_with_no_host_is_waited_for() {
    for reading in READINGS {
        let (site, task) = with_a_waiting_task(reading, json!({})).await;
        site.after(minutes(3), move |world| world.stop_task(task));
        assert!(site.assert_deletes().await.took > seconds(170));
        site.assert_ended_by_itself(task);
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_with_no_host_is_found_beside_a_full_fleet() {
    let provider = ProviderSpec::new(OLD, OLD_HOSTS).managed_scaling(100);
    let options = json!({ "OnDrainTimeout": "StopTasks", "DrainTimeout": 30 });
    let site = Site::of(old_hosts().sizes(2, 2, 2).slots(1), provider, options).await;
    let running = [site.run_job(job().on(OLD)), site.run_job(job().on(OLD))];
    let waiting = site.sim.with(|world| world.queue_task(job().on(OLD)));
    site.assert_deletes().await;
    assert!(running.iter().chain([&waiting]).all(|task| site.sim.task(*task).killed));
}

#[tokio::test(start_paused = true)]
async fn a_task_that_waits_for_another_provider_is_left_alone() {
    let site = Site::with(json!({ "OnDrainTimeout": "StopTasks", "DrainTimeout": 30 })).await;
    site.add_spare(spare_hosts(0, 10).sizes(0, 0, 0));
    let task = site.sim.with(|world| {
        world.provider_mut(SPARE).settings.managed_scaling = true;
        world.queue_task(job().on(SPARE))
    });
    site.assert_deletes().await;
    assert_eq!(site.sim.task(task).last_status, TaskStatus::Provisioning);
}

#[tokio::test(start_paused = true)]
async fn a_protected_task_is_left_to_the_scheduler() {
    for holds in [true, false] {
        let site = Site::new().await;
        site.sim.with(|world| world.switches.task_protection_holds_drain = holds);
        site.run(checkout(4));
        site.add_spare(spare_hosts(1, 10));
        let task = site.protect_a_task(minutes(6));
        site.assert_deletes().await;
        site.assert_ended_by_itself(task);
        assert_eq!(site.service().lowest_running, Some(4));
    }
}

async fn behind_a_load_balancer(options: Value) -> Site {
    let provider = ProviderSpec::new(OLD, OLD_HOSTS).without_managed_draining();
    Site::of(old_hosts().load_balanced(), provider, options).await
}

#[tokio::test(start_paused = true)]
async fn a_health_check_does_not_end_a_host_whose_job_still_runs() {
    let site = behind_a_load_balancer(json!({})).await;
    site.run(checkout(4));
    let task = site.run_job(job().runs_for(minutes(12)));
    site.add_spare(spare_hosts(1, 10));
    site.assert_deletes().await;
    site.assert_ended_by_itself(task);
}

#[tokio::test(start_paused = true)]
async fn a_failed_drain_leaves_no_host_marked_for_replacement() {
    let site = behind_a_load_balancer(json!({ "DrainTimeout": 200 })).await;
    let task = site.run_job(job());
    site.assert_delete_fails(&["report"]).await;
    tokio::time::sleep(minutes(10)).await;
    site.assert_fleet_in_service();
    assert_eq!(site.sim.task(task).last_status, TaskStatus::Running);
}

#[tokio::test(start_paused = true)]
async fn stop_tasks_leaves_time_for_the_load_balancer_to_let_go() {
    let site = behind_a_load_balancer(json!({ "OnDrainTimeout": "StopTasks", "ServiceTimeout": 1200 })).await;
    let task = site.run_job(job().stop_time(minutes(2)));
    site.assert_deletes().await;
    // A health check that ended the host would have killed the task too, and sooner.
    assert!(site.sim.task(task).killed && site.sim.count("StopTask") > 0);
}
