//! A Delete that fails once its drain has begun puts the fleet back in service.

use simulator::*;
use tokio::time::sleep;

use crate::fixture::*;

/// With a task that outlasts the failure. A later Delete, with the fault mended, must start again.
async fn assert_undone(setup: Setup, fault: Rule, naming: &[&str]) {
    let site = setup.deploy().await;
    let task = site.run(job());
    site.sim.inject(fault);
    assert_failed(&site.delete().await, naming);
    assert!(site.sim.count("SuspendProcesses") > 0, "the drain never began");
    site.assert_fleet_as_found();
    assert!(site.is_attached());

    site.sim.heal();
    site.sim.with(|world| world.stop_task(task));
    site.assert_tears_down().await;
}

#[tokio::test(start_paused = true)]
async fn a_denied_call_is_named_and_the_fleet_is_put_back() {
    let operation = "UpdateContainerInstancesState";
    assert_undone(Setup::new(), Rule::deny(operation), &[operation]).await;
}

#[tokio::test(start_paused = true)]
async fn a_panic_puts_the_fleet_back() {
    assert_undone(Setup::new(), Rule::panic("ListTasks").nth(20), &["panic"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_call_that_hangs_every_time_puts_the_fleet_back() {
    let setup = Setup::new().with("ServiceTimeout", 300);
    assert_undone(setup, Rule::hang("ListTasks").after(20), &["ListTasks"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_failed_hand_off_puts_the_fleet_back() {
    let setup = || Setup::new().params(|params| params.function_timeout = minutes(2));
    let throttle = Rule::fail("Invoke", 429, "TooManyRequestsException", "Rate Exceeded.");
    for fault in [Rule::deny("Invoke"), Rule::hang("Invoke"), throttle] {
        assert_undone(setup(), fault, &["another invocation"]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_later_invocation_puts_back_what_the_first_one_changed() {
    let setup = Setup::new().params(|params| params.function_timeout = minutes(2));
    assert_undone(setup, Rule::deny("Invoke").after(2), &["another invocation"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_failure_to_resize_loses_no_instance() {
    let site = Setup::new().group(|group| group.suspended("Terminate")).deploy().await;
    site.sim.inject(Rule::deny("UpdateAutoScalingGroup"));
    assert_failed(&site.delete().await, &["UpdateAutoScalingGroup"]);
    site.assert_fleet_as_found();
}

#[tokio::test(start_paused = true)]
async fn a_failure_to_detach_lets_the_group_launch_again() {
    let site = Setup::new().deploy().await;
    site.sim.inject(Rule::deny("PutClusterCapacityProviders"));
    assert_failed(&site.delete().await, &["PutClusterCapacityProviders"]);
    assert_eq!(site.sim.group(GROUP).sizes(), (2, 2, 4));
    sleep(minutes(2)).await;
    assert_eq!(site.sim.registered_in(CLUSTER).len(), 2);

    site.sim.heal();
    site.assert_tears_down().await;
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_outlasts_the_request_is_named_and_the_group_launches_again() {
    let setup = Setup::new().with("ServiceTimeout", 300);
    let site = setup.group(|group| group.hook("ship-logs", minutes(60))).deploy().await;
    assert_failed(&site.delete().await, &[GROUP, "hook"]);
    let group = site.sim.group(GROUP);
    assert_eq!((group.sizes(), group.suspended.len()), ((2, 2, 4), 0));
    // A host that is on its way out must not be given tasks again.
    assert!(site.hosts.iter().all(|host| site.sim.instance(host).status == Status::Draining));
}

#[tokio::test(start_paused = true)]
async fn what_someone_else_had_drained_suspended_or_unprotected_stays_so() {
    for switches in readings_of_aws() {
        let group = |group: GroupSpec| group.sizes(1, 3, 5).suspended("Launch").suspended("HealthCheck");
        let mut site = Setup::under(switches).with("DrainTimeout", 30).group(group).by_hand();
        site.deploy(Template::new()).await;
        site.sim.with(|world| {
            world.set_instance_status(&site.hosts[1], Status::Draining);
            world.set_protection(&site.hosts[2], false);
        });
        site.look();
        site.run_on_first(job());
        assert_failed(&site.delete().await, &["report"]);
        site.assert_fleet_as_found();
    }
}

#[tokio::test(start_paused = true)]
async fn a_later_delete_gives_tasks_the_whole_drain_timeout_again() {
    let site = Setup::new().with("DrainTimeout", 60).deploy().await;
    site.run(job());
    for _ in 0..2 {
        let answer = site.delete().await;
        assert_failed(&answer, &["report"]);
        assert_took(&answer, 60..90);
        site.assert_fleet_as_found();
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_after_a_kill_puts_back_what_the_killed_invocation_found() {
    let site = Setup::new().with("DrainTimeout", 180).deploy().await;
    site.run(job());
    let sent = site.sim.send(site.delete_request());
    sleep(seconds(30)).await;
    site.sim.kill_invocations();
    assert_failed(&sent.answer().await, &["report"]);
    site.assert_fleet_as_found();
}

#[tokio::test(start_paused = true)]
async fn an_undo_that_fails_says_so_after_the_cause() {
    let site = Setup::new().with("DrainTimeout", 30).deploy().await;
    site.run(job());
    site.sim.inject(Rule::deny("ResumeProcesses"));
    let answer = site.delete().await;
    assert_failed(&answer, &["did not finish", "ResumeProcesses"]);
    assert!(answer.reason.find("did not finish") < answer.reason.find("ResumeProcesses"));
    assert!(site.sim.registered_in(CLUSTER).iter().all(|instance| instance.status == Status::Active));
}
