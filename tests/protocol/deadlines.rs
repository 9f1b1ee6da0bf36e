//! Fitting the work to `ServiceTimeout`, the function's timeout and Lambda's loop limit.

use simulator::*;

use crate::fixture::*;

fn short_function(setup: Setup) -> Setup {
    setup.params(|params| params.function_timeout = seconds(20))
}

/// An account in which the work itself fits in 20 seconds.
fn brisk(setup: Setup) -> Setup {
    setup.with("ServiceTimeout", 20).params(|params| {
        params.attachment_settling = seconds(1);
        params.instance_termination = seconds(1);
    })
}

#[track_caller]
fn assert_no_invocation_timed_out(site: &Site) {
    assert!(site.sim.invocations().iter().all(|it| it.end != Some(InvocationEnd::TimedOut)));
}

#[tokio::test(start_paused = true)]
async fn a_function_timeout_of_20_seconds_is_enough_to_create_and_drain() {
    for switches in readings_of_aws() {
        let site = short_function(Setup::under(switches)).deploy().await;
        let task = site.run(job().runs_for(seconds(10)));
        site.assert_tears_down().await;
        site.assert_ended_by_itself(task);
        assert_no_invocation_timed_out(&site);
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_timeout_of_20_seconds_is_enough_to_create() {
    let setup =
        Setup::new().with("ServiceTimeout", 20).params(|params| params.attachment_settling = seconds(5));
    assert_succeeded(&setup.by_hand().create().await);
}

#[tokio::test(start_paused = true)]
async fn a_service_timeout_of_20_seconds_is_enough_to_detach() {
    let site = brisk(Setup::new()).with("OnDelete", "Detach").deploy().await;
    assert_succeeded(&site.delete().await);
    assert!(!site.is_attached());
}

#[tokio::test(start_paused = true)]
async fn a_service_timeout_of_20_seconds_is_enough_to_drain_instances_that_go_at_once() {
    let site = brisk(Setup::new()).provider(ProviderSpec::without_managed_draining).deploy().await;
    site.assert_tears_down().await;
}

#[tokio::test(start_paused = true)]
async fn a_service_timeout_of_20_seconds_is_enough_to_name_a_task_and_undo() {
    let site = short_function(brisk(Setup::new())).deploy().await;
    site.run(job());
    assert_failed(&site.delete().await, &["report"]);
    site.assert_fleet_as_found();
}

#[tokio::test(start_paused = true)]
async fn a_service_timeout_of_20_seconds_is_enough_to_name_a_veto() {
    let site = brisk(Setup::new()).deploy().await;
    site.sim.with(|world| world.add_service(ServiceSpec::new(CLUSTER, "checkout", 1).on(PROVIDER)));
    assert_failed(&site.delete().await, &["checkout"]);
}

#[tokio::test(start_paused = true)]
async fn calls_that_always_hang_are_answered_before_any_service_timeout() {
    for timeout in [5, 20, 120, 3600] {
        let site = Setup::new().with("ServiceTimeout", timeout).by_hand();
        site.sim.inject(Rule::hang("DescribeClusters"));
        assert_failed(&site.create().await, &["DescribeClusters"]);
        assert_no_invocation_timed_out(&site);
    }
}

#[tokio::test(start_paused = true)]
async fn without_service_timeout_the_work_gets_most_of_an_hour() {
    let site = Setup::new().by_hand();
    site.sim.with(|world| world.make_busy(CLUSTER, minutes(90)));
    let answer = site.create().await;
    assert_failed(&answer, &["ServiceTimeout", "settle"]);
    assert_took(&answer, 3300..3600);
}

#[tokio::test(start_paused = true)]
async fn a_chain_of_invocations_answers_before_lambdas_loop_limit() {
    for loop_limit_is_reported in [false, true] {
        let switches = Switches { loop_limit_is_reported, ..Switches::default() };
        let site = short_function(Setup::under(switches)).deploy().await;
        site.run(job());
        assert_failed(&site.delete().await, &["report", "function's timeout"]);
        site.assert_fleet_as_found();
        let longest = site.sim.invocations().iter().map(|it| it.depth).max().unwrap();
        assert!((10..site.sim.params().loop_limit).contains(&longest), "{longest}");
    }
}

#[tokio::test(start_paused = true)]
async fn drain_timeout_counts_across_invocations() {
    let setup = Setup::new().with("DrainTimeout", 200).params(|params| params.function_timeout = minutes(1));
    let site = setup.deploy().await;
    site.run(job());
    let answer = site.delete().await;
    assert_failed(&answer, &["200 seconds"]);
    assert_took(&answer, 200..230);
}

#[tokio::test(start_paused = true)]
async fn a_late_delivery_has_only_the_time_that_is_left() {
    let site = Setup::new().with("ServiceTimeout", 600).deploy().await;
    site.run(job());
    let issued = site.sim.issue(site.sim.event(site.delete_request()));
    tokio::time::sleep(seconds(500)).await;
    issued.deliver();
    assert_failed(&issued.answer().await, &["report"]);
    site.assert_fleet_as_found();
}

#[tokio::test(start_paused = true)]
async fn a_delete_does_not_answer_success_before_its_claims_are_released() {
    let site = Setup::new().with("ServiceTimeout", 300).with("OnDelete", "Retain").deploy().await;
    site.sim.inject(Rule::fail("UntagResource", 400, "ThrottlingException", "Rate exceeded"));
    assert_failed(&site.delete().await, &["UntagResource"]);
}
