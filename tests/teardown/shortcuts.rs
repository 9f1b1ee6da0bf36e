//! What saves time or calls on a large fleet, and that none of it costs a task or an undo.

use simulator::*;
use tokio::time::sleep;

use crate::fixture::*;

const CORDON: &str = "UpdateContainerInstancesState";
const TERMINATE: &str = "TerminateInstanceInAutoScalingGroup";

async fn fleet_of(size: u32) -> Site {
    Setup::new().group(|group| group.sizes(0, size, size)).deploy().await
}

#[tokio::test(start_paused = true)]
async fn the_fleet_is_put_back_even_if_a_twin_has_removed_the_record() {
    let site = fleet_of(100).await;
    site.run_on_first(job());
    let sent = site.sim.send(site.delete_request());
    sleep(seconds(30)).await;
    site.sim.inject(Rule::panic("ListTasks").times(1));
    site.sim.with(|world| world.group_mut(GROUP).tags.remove("capacity-providers:drain")).unwrap();
    assert_failed(&sent.answer().await, &["panic"]);
    site.assert_fleet_as_found();
}

async fn all_but_one_protected(size: u32) -> Site {
    let site = fleet_of(size).await;
    site.sim.with(|world| world.set_protection(&site.hosts[0], false));
    site
}

#[tokio::test(start_paused = true)]
async fn many_protected_instances_are_terminated_a_hundred_a_call() {
    for (size, expected) in [(1001, (20, 0)), (1201, (0, 12))] {
        let site = all_but_one_protected(size).await;
        assert_succeeded(&site.delete().await);
        site.assert_drained();
        assert_eq!((site.sim.count("SetInstanceProtection"), site.sim.count(TERMINATE)), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn where_terminating_in_batches_is_refused_protection_is_lifted_instead() {
    let site = all_but_one_protected(1201).await;
    site.sim.inject(Rule::fail(TERMINATE, 400, "ValidationError", "InstanceId is required"));
    assert_succeeded(&site.delete().await);
    site.assert_drained();
    assert_eq!((site.sim.count("SetInstanceProtection"), site.sim.count(TERMINATE)), (24, 12));
}

#[tokio::test(start_paused = true)]
async fn a_long_list_of_stopping_tasks_is_read_once_and_the_last_to_stop_is_noticed_in_time() {
    let site = fleet_of(100).await;
    let mut tasks: Vec<_> = (0..800).map(|_| site.run(job().runs_for(seconds(10)))).collect();
    tasks.push(site.run(job().runs_for(seconds(10)).stop_time(seconds(90))));
    let sent = site.sim.send(site.delete_request());
    assert!(
        site.sim
            .wait_until(minutes(5), |world| world.task(tasks[800]).last_status == TaskStatus::Stopped)
            .await
    );
    sleep(seconds(3)).await;
    assert_eq!(site.sim.group(GROUP).sizes(), (0, 0, 0));

    assert_succeeded(&sent.answer().await);
    let is_page = |call: &Call| call.operation == "ListTasks" && call.input["nextToken"].is_string();
    assert_eq!(site.sim.calls_where(is_page).len(), 8);
    tasks.into_iter().for_each(|task| site.assert_ended_by_itself(task));
}

#[tokio::test(start_paused = true)]
async fn a_long_list_is_read_again_while_a_host_can_still_add_to_it() {
    let site = fleet_of(100).await;
    (0..600).for_each(|_| _ = site.run(job().runs_for(seconds(1))));
    sleep(minutes(1)).await;
    // The hosts are seen idle on several passes, and are not yet cordoned.
    site.sim.inject(Rule::fail("SuspendProcesses", 500, "InternalFailure", "try again").times(3));
    // It begins and is told to stop between two looks, so only the STOPPED list ever has it.
    let brief = job().runs_for(seconds(0)).stop_time(seconds(100));
    site.sim.inject(Rule::before(CORDON, move |world| _ = world.run_task(brief.clone())));
    assert_succeeded(&site.delete().await);
    assert_eq!(site.sim.with(|world| world.all_tasks().filter(|task| !task.killed).count()), 601);
}

#[tokio::test(start_paused = true)]
async fn a_host_that_joins_while_another_leaves_is_not_hidden_by_the_last_list() {
    let site = Setup::new().deploy().await;
    let (late, leaving) = (site.hosts[1].clone(), site.sim.with(|world| world.add_instance(Some(CLUSTER))));
    site.sim.with(|world| world.deregister(&late));
    site.run_on_first(job().runs_for(seconds(20)));
    let sent = site.sim.send(site.delete_request());
    sleep(seconds(15)).await;
    let task = site.sim.with(|world| {
        world.deregister(&leaving);
        world.register_in(&late, CLUSTER);
        world.run_task(job().on_instance(&late).runs_for(minutes(5)))
    });
    sleep(seconds(3)).await;
    assert_eq!(site.sim.instance(&late).status, Status::Draining);
    assert_succeeded(&sent.answer().await);
    site.assert_ended_by_itself(task);
    site.assert_drained();
}

#[tokio::test(start_paused = true)]
async fn the_provider_is_detached_while_its_instances_shut_down_and_the_answer_waits_for_them() {
    let site = Setup::new().deploy().await;
    let sent = site.sim.send(site.delete_request());
    assert!(site.sim.wait_until(minutes(5), |world| !world.cluster(CLUSTER).has(PROVIDER)).await);
    let left = site.sim.instances_of(GROUP);
    assert!(!left.is_empty() && left.iter().all(|host| host.lifecycle == Lifecycle::Terminating));
    assert_succeeded(&sent.answer().await);
    site.assert_drained();
}
