//! Teardowns that are known to get stuck. Each ends with CloudFormation deleting the whole stack.

use simulator::*;
use tokio::time::sleep;

use crate::fixture::*;

#[tokio::test(start_paused = true)]
async fn without_the_drain_the_cluster_cannot_be_deleted() {
    let site = Setup::new().with("OnDelete", "Detach").deploy().await;
    let outcome = site.stack.delete().await.expect(StackStatus::DeleteFailed);
    assert!(outcome.event("Delete", "Cluster").reason.contains("ClusterContainsContainerInstancesException"));
    assert!(!outcome.event("Delete", "Group").succeeded);
}

#[tokio::test(start_paused = true)]
async fn a_cluster_deletes_before_its_group_of_minimum_two_and_nothing_relaunches() {
    for switches in readings_of_aws() {
        let site = Setup::under(switches).deploy().await;
        assert_eq!(site.sim.registered_in(CLUSTER).len(), 2);
        let outcome = site.assert_stack_deletes().await;
        assert!(outcome.event("Delete", "Cluster").ended_at < outcome.event("Delete", "Group").ended_at);
        assert_eq!(site.sim.with(|world| world.all_instances().count()), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_deletes_before_its_cluster_too() {
    let setup = Setup::new();
    let template = setup.native_template();
    let template =
        template.group("Group", GroupSpec::new(GROUP, CLUSTER, 2).protected()).depends_on(&["Cluster"]);
    let mut site = setup.empty();
    site.deploy(template).await;
    let outcome = site.assert_stack_deletes().await;
    assert!(outcome.event("Delete", "Group").ended_at < outcome.event("Delete", "Cluster").ended_at);
}

#[tokio::test(start_paused = true)]
async fn an_idle_protected_instance_goes_in_about_the_time_that_termination_takes() {
    for switches in readings_of_aws() {
        let site = Setup::under(switches).group(|group| group.sizes(0, 1, 1)).deploy().await;
        let sent = site.sim.send(site.delete_request());
        let limit = site.sim.params().instance_termination + seconds(20);
        assert!(site.sim.wait_until(limit, |world| world.instances_of(GROUP).count() == 0).await);
        assert_took(&sent.answer().await, 60..110);
        site.assert_drained();
        site.assert_stack_deletes().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_was_detached_by_hand_is_still_emptied() {
    for switches in readings_of_aws() {
        let site = Setup::under(switches).deploy().await;
        site.sim.with(|world| world.detach(CLUSTER, PROVIDER));
        site.assert_tears_down().await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_draining_hook_of_ecs_is_completed_and_a_users_hook_runs_its_course() {
    let switches = Switches { ecs_completes_draining_hook: false, ..Switches::default() };
    let site = Setup::under(switches).group(|group| group.hook("ship-logs", minutes(5))).deploy().await;
    site.sim.with(|world| world.terminate(&site.hosts[0]));
    assert_eq!(site.sim.instance(&site.hosts[0]).waiting_hooks.len(), 2);

    assert_took(&site.assert_tears_down().await, 360..450);
    let completions = site.sim.calls_where(|call| call.operation == "CompleteLifecycleAction");
    assert!(completions.iter().any(|call| call.input["InstanceId"] == site.hosts[0].as_str()));
    assert!(completions.iter().all(|call| call.input["LifecycleHookName"] == DRAINING_HOOK));
}

#[tokio::test(start_paused = true)]
async fn a_host_lives_until_its_deactivating_task_has_stopped() {
    for switches in readings_of_aws() {
        let site = Setup::under(switches).deploy().await;
        let task = site.run_on_first(job().stop_time(minutes(2)));
        site.sim.with(|world| world.stop_task(task));
        let sent = site.sim.send(site.delete_request());
        sleep(seconds(119)).await;
        assert_eq!(site.sim.task(task).last_status, TaskStatus::Deactivating);
        assert_eq!(site.sim.instance(&site.hosts[0]).lifecycle, Lifecycle::InService);

        assert_succeeded(&sent.answer().await);
        site.assert_ended_by_itself(task);
        site.assert_stack_deletes().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_that_never_ends_is_named_and_the_fleet_goes_back_in_service() {
    let site = Setup::new().with("DrainTimeout", 120).deploy().await;
    let task = site.run_on_first(job().started_by("events-rule/nightly"));
    let outcome = site.stack.delete().await.expect(StackStatus::DeleteFailed);
    let answer = outcome.event("Delete", "Providers").answer.as_ref().unwrap();
    assert_failed(answer, &[&site.sim.task(task).arn_id(), "report", "StopTasks"]);
    assert_took(answer, 120..150);
    site.assert_fleet_as_found();
    assert!(site.is_attached() && site.sim.task(task).wanted);

    site.sim.with(|world| world.stop_task(task));
    site.assert_stack_deletes().await;
}

#[tokio::test(start_paused = true)]
async fn stop_tasks_ends_a_task_that_never_would_but_only_at_the_timeout() {
    for switches in readings_of_aws() {
        let setup = Setup::under(switches).with("DrainTimeout", 120).with("OnDrainTimeout", "StopTasks");
        let site = setup.deploy().await;
        let (task, began) = (site.run(job().on(PROVIDER)), site.sim.elapsed());
        site.assert_tears_down().await;
        let stops = site.sim.calls_where(|call| call.operation == "StopTask");
        assert_eq!(stops.len(), 1);
        assert!(stops[0].at >= began + seconds(120));
        assert_eq!(site.sim.task(task).last_status, TaskStatus::Stopped);
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_that_the_stack_deletes_at_the_same_moment_is_waited_for() {
    for switches in readings_of_aws() {
        let site = Setup::under(switches).deploy().await;
        // With no DependsOn, the service and the custom resource are deleted side by side.
        let service = ServiceSpec::new(CLUSTER, "api", 4).on(PROVIDER).stop_time(minutes(2));
        let template = site.template.clone().service("Service", service);
        site.stack.update(&template).await.expect(StackStatus::UpdateComplete);

        let outcome = site.assert_stack_deletes().await;
        let (service, providers) = (outcome.event("Delete", "Service"), outcome.event("Delete", "Providers"));
        assert!(providers.started_at < service.ended_at && service.ended_at < providers.ended_at);
        assert!(site.sim.with(|world| world.all_tasks().all(|task| !task.killed)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_with_nowhere_else_to_run_is_refused_by_name_and_the_fleet_is_untouched() {
    let site = Setup::new().deploy().await;
    let service = ServiceSpec::new(CLUSTER, "checkout", 2).launch_type(LaunchType::Ec2).percent(100, 200);
    site.sim.with(|world| world.add_service(service));
    assert_failed(&site.delete().await, &["checkout", "add capacity"]);
    site.assert_only_claims_written();
    assert_eq!(site.sim.service(CLUSTER, "checkout").lowest_running, Some(2));

    site.sim.with(|world| world.delete_service(CLUSTER, "checkout"));
    site.assert_stack_deletes().await;
}

#[tokio::test(start_paused = true)]
async fn success_waits_for_a_detach_that_settles_a_minute_later() {
    let site = Setup::new().params(|params| params.attachment_settling = minutes(1)).deploy().await;
    site.assert_tears_down().await;
    let first = |operation: &str| site.sim.calls_where(|call| call.operation == operation)[0].at;
    assert!(first(UPLOAD) >= first("PutClusterCapacityProviders") + minutes(1));
}

#[tokio::test(start_paused = true)]
async fn tasks_that_take_25_minutes_get_a_second_invocation_and_one_answer() {
    let site = Setup::new().deploy().await;
    let task = site.run(job().runs_for(minutes(25)));
    site.assert_stack_deletes().await;
    site.sim.idle().await;

    site.assert_ended_by_itself(task);
    assert!(site.sim.invocations().iter().any(|invocation| invocation.depth == 2));
    assert_eq!(site.sim.count(UPLOAD), 1);
}
