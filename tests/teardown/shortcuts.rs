//! What saves time or calls on a large fleet, and that none of it costs a task or an undo.

use simulator::*;
use tokio::time::sleep;

use crate::fixture::*;

const CORDON: &str = "UpdateContainerInstancesState";
const TERMINATE: &str = "TerminateInstanceInAutoScalingGroup";
/// Three waves of the cordon, the last of them short.
const LARGE: u32 = 2100;

async fn fleet(sizes: (u32, u32, u32), setup: Setup) -> Site {
    let mut site = setup.group(|group| group.sizes(sizes.0, sizes.1, sizes.2)).by_hand();
    site.deploy(Template::new()).await;
    site
}

async fn large_fleet(setup: Setup) -> Site {
    fleet((0, LARGE, LARGE), setup).await
}

/// The instances whose protection was lifted before the group was resized.
fn unprotected_early(site: &Site) -> Vec<String> {
    let calls = site.sim.calls().into_iter().take_while(|call| call.operation != "UpdateAutoScalingGroup");
    let lifts = calls.filter(|call| {
        call.operation == "SetInstanceProtection"
            && call.input["ProtectedFromScaleIn"].to_string().contains("false")
    });
    let ids = lifts.flat_map(|call| call.input["InstanceIds"].as_array().unwrap().clone());
    ids.map(|id| id.as_str().unwrap().to_owned()).collect()
}

#[tokio::test(start_paused = true)]
async fn an_idle_fleet_is_listed_once_and_unprotected_behind_the_cordon() {
    let site = large_fleet(Setup::new()).await;
    assert_succeeded(&site.delete().await);
    site.assert_drained();
    assert_eq!(unprotected_early(&site).len(), 2000);
    let calls = site.sim.calls().into_iter().take_while(|call| call.operation != "UpdateAutoScalingGroup");
    let pages: Vec<_> = calls.filter(|call| call.operation == "ListContainerInstances").collect();
    assert_eq!(pages.len(), 21);
    assert!(pages[20].at < site.sim.writes()[0].at + seconds(2), "listed after the wait, and not in it");
}

#[tokio::test(start_paused = true)]
async fn a_host_with_a_task_keeps_its_protection_and_a_failed_drain_protects_the_rest_again() {
    let site = large_fleet(Setup::new().with("DrainTimeout", 30)).await;
    let busy: Vec<_> = site.hosts.iter().step_by(100).cloned().collect();
    for (index, host) in busy.iter().enumerate() {
        let task = site.run(job().on_instance(host).stop_time(minutes(5)));
        if index % 2 == 0 {
            site.sim.with(|world| world.stop_task(task));
        }
    }
    assert_failed(&site.delete().await, &["report"]);
    let early = unprotected_early(&site);
    assert!(early.len() > 1900 && !early.iter().any(|host| busy.contains(host)));
    site.assert_fleet_as_found();
}

#[tokio::test(start_paused = true)]
async fn a_task_placed_ahead_of_the_cordon_keeps_its_host_protected() {
    let site = large_fleet(Setup::new().with("DrainTimeout", 30)).await;
    site.sim.inject(Rule::before(CORDON, |world| _ = world.try_run_task(job())).after(110).times(60));
    assert_failed(&site.delete().await, &["report"]);
    let busy: Vec<_> =
        site.sim.with(|world| world.all_tasks().filter_map(|it| it.instance.clone()).collect());
    assert!(busy.len() == 60 && !unprotected_early(&site).iter().any(|host| busy.contains(host)));
    site.assert_fleet_as_found();
}

#[tokio::test(start_paused = true)]
async fn protection_stays_where_lifting_it_could_not_be_undone() {
    let changes: [fn(&mut World, &str); 2] = [
        |world, host| world.set_protection(host, false),
        // Only their protection keeps the instances now.
        |world, _| world.group_mut(GROUP).desired = LARGE - 1,
    ];
    for change in changes {
        let mut site = large_fleet(Setup::new().with("DrainTimeout", 20)).await;
        site.sim.with(|world| change(world, &site.hosts[1]));
        site.look();
        site.run_on_first(job());
        assert_failed(&site.delete().await, &["report"]);
        assert_eq!(site.sim.count("SetInstanceProtection"), 0);
        site.assert_fleet_as_found();
    }
}

#[tokio::test(start_paused = true)]
async fn protection_is_put_back_even_if_a_twin_has_removed_the_record() {
    let site = large_fleet(Setup::new()).await;
    site.run_on_first(job());
    let sent = site.sim.send(site.delete_request());
    sleep(seconds(30)).await;
    site.sim.inject(Rule::panic("ListTasks").times(1));
    site.sim.with(|world| {
        world.group_mut(GROUP).suspended.clear();
        world.group_mut(GROUP).tags.remove("capacity-providers:drain");
    });
    assert_failed(&sent.answer().await, &["panic"]);
    site.assert_fleet_as_found();
}

/// Mixed protection rules the head start out, so all of the protection is left for the end.
async fn protected_to_the_end(size: u32) -> Site {
    let site = fleet((0, size, size), Setup::new()).await;
    site.sim.with(|world| world.set_protection(&site.hosts[0], false));
    site
}

#[tokio::test(start_paused = true)]
async fn many_protected_instances_are_terminated_a_hundred_a_call() {
    for (size, expected) in [(1001, (20, 0)), (1201, (0, 12))] {
        let site = protected_to_the_end(size).await;
        assert_succeeded(&site.delete().await);
        site.assert_drained();
        assert_eq!((site.sim.count("SetInstanceProtection"), site.sim.count(TERMINATE)), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn where_terminating_in_batches_is_refused_protection_is_lifted_instead() {
    let site = protected_to_the_end(1201).await;
    site.sim.inject(Rule::fail(TERMINATE, 400, "ValidationError", "InstanceId is required"));
    assert_succeeded(&site.delete().await);
    site.assert_drained();
    assert_eq!((site.sim.count("SetInstanceProtection"), site.sim.count(TERMINATE)), (24, 12));
}

#[tokio::test(start_paused = true)]
async fn a_long_list_of_stopping_tasks_is_read_once_and_the_last_to_stop_is_noticed_in_time() {
    let site = fleet((0, 100, 100), Setup::new()).await;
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
    let site = fleet((0, 100, 100), Setup::new()).await;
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
