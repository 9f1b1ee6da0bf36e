//! Features of Auto Scaling and ECS, and strokes of bad luck, that work against a drain.

use simulator::*;

use crate::fixture::*;

/// Under each reading of AWS, with a task that keeps the drain waiting and must survive it.
async fn assert_overcomes(setup: impl Fn(Setup) -> Setup, interfere: impl Fn(&Site)) {
    for switches in readings_of_aws() {
        let site = setup(Setup::under(switches)).deploy().await;
        let task = site.run_on_first(job().runs_for(minutes(2)));
        let launched = || site.sim.with(|world| world.all_instances().count());
        let before = launched();
        interfere(&site);
        site.assert_tears_down().await;
        site.assert_ended_by_itself(task);
        assert_eq!(launched(), before, "an instance was launched");
    }
}

fn unprotected(setup: Setup) -> Setup {
    setup.group(|group| GroupSpec { protected: false, ..group })
}

#[tokio::test(start_paused = true)]
async fn managed_scaling_with_termination_protection_does_not_defeat_a_drain() {
    assert_overcomes(|setup| setup.provider(ProviderSpec::termination_protection), |_| {}).await;
}

#[tokio::test(start_paused = true)]
async fn managed_scaling_that_wants_spare_capacity_does_not_defeat_a_drain() {
    assert_overcomes(|setup| setup.provider(|provider| provider.managed_scaling(25)), |_| {}).await;
}

#[tokio::test(start_paused = true)]
async fn a_provider_without_managed_draining_drains_too() {
    assert_overcomes(|setup| unprotected(setup).provider(ProviderSpec::without_managed_draining), |_| {})
        .await;
}

#[tokio::test(start_paused = true)]
async fn scheduled_actions_neither_grow_the_group_nor_kill_a_busy_host() {
    assert_overcomes(
        |setup| unprotected(setup).provider(ProviderSpec::without_managed_draining),
        |site| {
            for (after, sizes) in [(30, (0, 0, 0)), (60, (4, 4, 4)), (180, (4, 4, 4))] {
                site.sim.with(|world| world.schedule_action(GROUP, seconds(after), sizes));
            }
        },
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_warm_pool_does_not_defeat_a_drain() {
    assert_overcomes(|setup| setup.group(|group| group.warm_pool(2, Some(5))), |_| {}).await;
}

#[tokio::test(start_paused = true)]
async fn instances_in_standby_are_drained_busy_or_not() {
    assert_overcomes(
        |setup| setup,
        |site| site.hosts.iter().for_each(|id| site.sim.with(|world| world.enter_standby(id))),
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_instance_refresh_replaces_nothing_during_a_drain() {
    let refresh =
        || Rule::before("UpdateContainerInstancesState", |world| world.start_instance_refresh(GROUP));
    assert_overcomes(unprotected, |site| site.sim.inject(refresh())).await;
}

#[tokio::test(start_paused = true)]
async fn suspended_processes_are_overcome_and_left_as_found() {
    let suspended = |group: GroupSpec| group.suspended("Terminate").suspended("AZRebalance");
    assert_overcomes(|setup| setup.group(suspended), |_| {}).await;
}

#[tokio::test(start_paused = true)]
async fn a_warm_pool_goes_even_though_terminate_is_suspended() {
    assert_overcomes(|setup| setup.group(|group| group.warm_pool(2, None).suspended("Terminate")), |_| {})
        .await;
}

#[tokio::test(start_paused = true)]
async fn an_instance_with_a_disconnected_agent_is_deregistered() {
    assert_overcomes(|setup| setup, |site| site.sim.with(|world| world.disconnect_agent(&site.hosts[1])))
        .await;
}

#[tokio::test(start_paused = true)]
async fn instances_that_do_not_name_their_provider_are_found_through_the_group() {
    assert_overcomes(
        |setup| setup.group(GroupSpec::unlabelled),
        |site| site.sim.with(|world| world.disconnect_agent(&site.hosts[1])),
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_instance_that_vanishes_in_the_middle_of_a_batch_does_not_defeat_a_drain() {
    for operation in ["UpdateContainerInstancesState", "SetInstanceProtection"] {
        assert_overcomes(
            |setup| setup.group(|group| group.sizes(3, 3, 3)),
            |site| {
                let id = site.hosts[1].clone();
                site.sim.inject(Rule::before(operation, move |world| world.vanish(&id)));
            },
        )
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn protection_that_cannot_be_lifted_does_not_defeat_a_drain() {
    assert_overcomes(|setup| setup, |site| site.sim.inject(Rule::deny("SetInstanceProtection"))).await;
}

#[tokio::test(start_paused = true)]
async fn throttling_errors_lost_replies_and_stale_reads_do_not_defeat_a_drain() {
    let faults = Faults {
        throttling: 0.05,
        server_errors: 0.05,
        lost_replies: 0.05,
        stale_reads: seconds(2),
        ..Faults::default()
    };
    assert_overcomes(|setup| setup, |site| site.sim.set_faults(faults.clone())).await;
}

#[tokio::test(start_paused = true)]
async fn the_registration_of_an_instance_that_died_with_its_tasks_is_removed() {
    for switches in readings_of_aws() {
        let site = Setup::under(switches).deploy().await;
        site.run_on_first(job().on(PROVIDER));
        site.sim.with(|world| {
            world.disconnect_agent(&site.hosts[0]);
            world.vanish(&site.hosts[0]);
        });
        site.assert_tears_down().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_running_task_behind_a_disconnected_agent_is_named_and_not_killed() {
    let site = Setup::new().with("DrainTimeout", 400).deploy().await;
    site.run_on_first(job());
    site.sim.with(|world| world.disconnect_agent(&site.hosts[0]));
    assert_failed(&site.delete().await, &[&site.hosts[0], "disconnected"]);
    site.assert_fleet_as_found();
}

#[tokio::test(start_paused = true)]
async fn a_stopping_task_is_given_up_on_only_when_its_agent_has_been_away_for_five_minutes() {
    let site = Setup::new().deploy().await;
    let task = site.run_on_first(job().stop_time(minutes(30)));
    let delete = site.sim.send(site.delete_request());
    tokio::time::sleep(minutes(6)).await;
    site.sim.with(|world| {
        world.stop_task(task);
        world.disconnect_agent(&site.hosts[0]);
    });
    tokio::time::sleep(minutes(4)).await;
    assert!(site.sim.instance(&site.hosts[0]).lifecycle.is_running());
    tokio::time::sleep(seconds(70)).await;
    assert!(!site.sim.instance(&site.hosts[0]).lifecycle.is_running());
    assert_succeeded(&delete.answer().await);
    site.assert_drained();
}

#[tokio::test(start_paused = true)]
async fn stop_tasks_overcomes_a_task_that_its_agent_will_never_stop() {
    for switches in readings_of_aws() {
        let setup = Setup::under(switches).with("DrainTimeout", 30).with("OnDrainTimeout", "StopTasks");
        let site = setup.deploy().await;
        site.run_on_first(job().on(PROVIDER));
        site.sim.with(|world| world.disconnect_agent(&site.hosts[0]));
        assert_took(&site.assert_tears_down().await, 30..150);
    }
}

#[tokio::test(start_paused = true)]
async fn the_hook_of_ecs_is_not_released_while_it_holds_a_busy_instance() {
    assert_overcomes(|setup| setup, |site| site.sim.with(|world| world.terminate(&site.hosts[0]))).await;
}

#[tokio::test(start_paused = true)]
async fn a_group_with_no_room_for_the_drains_record_is_named_at_once() {
    let site = Setup::new().deploy().await;
    site.sim.with(|world| world.group_mut(GROUP).tags.extend((0..49).map(|n| (format!("k{n}"), "v".into()))));
    let answer = site.delete().await;
    assert_failed(&answer, &[GROUP, "tags"]);
    assert_took(&answer, 0..15);
    site.assert_fleet_as_found();
}

#[tokio::test(start_paused = true)]
async fn a_drain_that_is_killed_after_any_write_is_finished_by_lambdas_retry() {
    for writes in 1.. {
        let site = Setup::new().group(|group| group.suspended("Terminate")).deploy().await;
        site.sim.set_faults(Faults { kill_after_writes: Some(writes), ..Faults::default() });
        println!("killed after write {writes}");
        site.assert_tears_down().await;
        if site.sim.invocations().iter().all(|it| it.end != Some(InvocationEnd::Killed)) {
            assert!(writes > 8, "a drain has more writes than this");
            break;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_disconnected_host_that_names_no_provider_is_deregistered_while_its_group_still_has_it() {
    let setup = Setup::new().params(|params| params.function_timeout = seconds(30));
    let site = setup.group(GroupSpec::unlabelled).deploy().await;
    site.sim.with(|world| world.disconnect_agent(&site.hosts[0]));
    assert_succeeded(&site.delete().await);
    site.assert_drained();
    let forced = site.sim.calls_where(|call| call.operation == "DeregisterContainerInstance");
    assert_eq!(forced.len(), 1);
    assert!(forced[0].at < site.sim.writes()[0].at + seconds(10));
}

#[tokio::test(start_paused = true)]
async fn a_host_that_names_no_provider_and_disconnects_as_it_terminates_is_deregistered() {
    let site = Setup::new().group(GroupSpec::unlabelled).deploy().await;
    let sent = site.sim.send(site.delete_request());
    tokio::time::sleep(seconds(30)).await;
    site.sim.with(|world| world.disconnect_agent(&site.hosts[0]));
    assert_succeeded(&sent.answer().await);
    site.assert_drained();
}
