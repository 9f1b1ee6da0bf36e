//! `Custom::ServiceCapacityProviderStrategy` completes its move, moves back, or never starts.

use serde_json::{Value, json};
use simulator::*;

use crate::site::*;
use crate::support::SERVICE_STRATEGY;

/// The service with each kind of deployment that needs more than an hour.
pub fn too_slow(service: ServiceSpec) -> [ServiceSpec; 4] {
    [
        service.clone().shift(Shift::BlueGreen, 0).pause_hook(),
        service.clone().shift(Shift::BlueGreen, 120),
        service.clone().shift(Shift::Linear { step_percent: 10, step_minutes: 6 }, 10),
        service.shift(Shift::Canary { percent: 5, minutes: 90 }, 0),
    ]
}

fn on_old() -> ServiceSpec {
    ServiceSpec::new(CLUSTER, SERVICE, 4).on(OLD)
}

async fn running(service: ServiceSpec) -> Site {
    let site = Site::new().await;
    site.run(service);
    site.add_spare(spare_hosts(1, 10));
    site
}

fn to_spare() -> Value {
    json!([{ "CapacityProvider": SPARE, "Weight": 1 }])
}

/// Creates a second stack that steers the service, and returns the answer to its Create.
async fn steer(site: &Site, items: Value, timeout: u32) -> Answer {
    let properties = json!({
        "Cluster": CLUSTER,
        "Service": SERVICE,
        "CapacityProviderStrategy": items,
        "ServiceTimeout": timeout,
    });
    let template = Template::new().custom("Steering", SERVICE_STRATEGY, properties);
    answer_to(&site.sim.stack("steering").create(&template).await, "Create", "Steering")
}

/// The failing request must move the service back itself, because rollback may be turned off.
async fn assert_moved_back(site: &Site) {
    assert_failed(&steer(site, to_spare(), 900).await, &[SERVICE]);
    let moves = site.sim.calls_where(|call| call.operation == "UpdateService");
    let senders: Vec<_> = moves.iter().map(|call| call.caller.request_type.as_deref()).collect();
    assert_eq!(senders, [Some("Create"); 2]);
}

#[tokio::test(start_paused = true)]
async fn a_move_whose_tasks_fail_is_moved_back() {
    for breaker in [CircuitBreaker::Stop, CircuitBreaker::Off] {
        let site = running(on_old().circuit_breaker(breaker)).await;
        site.sim.with(|world| world.provider_mut(SPARE).breaks_tasks = true);
        assert_moved_back(&site).await;
        site.assert_settles_on(OLD, 4).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_move_that_stalls_for_lack_of_hosts_is_moved_back() {
    for minimum in [0, 100] {
        let site = running(on_old().percent(minimum, 200)).await;
        let host = site.sim.instances_of(SPARE_HOSTS).remove(0).id;
        site.sim.inject(Rule::before("UpdateService", move |world| world.terminate(&host)));
        assert_moved_back(&site).await;
        site.assert_settles_on(OLD, 4).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_move_that_runs_out_of_time_is_moved_back() {
    let site = running(on_old()).await;
    site.sim.with(|world| world.params.task_start = minutes(30));
    // The old tasks belong to an old deployment by then, so moving back replaces them too.
    site.after(minutes(1), |world| world.params.task_start = seconds(10));
    assert_moved_back(&site).await;
    site.assert_settles_on(OLD, 4).await;
}

#[tokio::test(start_paused = true)]
async fn a_failed_move_from_a_launch_type_returns_to_it() {
    let site = running(checkout(4).circuit_breaker(CircuitBreaker::Stop)).await;
    site.sim.with(|world| world.provider_mut(SPARE).breaks_tasks = true);
    assert_moved_back(&site).await;
    assert_eq!(
        (site.service().launch_type(), site.service().lowest_running),
        (Some(LaunchType::Ec2), Some(4))
    );
}

async fn assert_refused_at_once(site: &Site, items: Value, timeout: u32, naming: &[&str]) {
    let answer = steer(site, items, timeout).await;
    assert_failed(&answer, naming);
    assert!(answer.took < seconds(20), "{answer:#?}");
    assert_eq!(site.sim.count("UpdateService"), 0);
}

#[tokio::test(start_paused = true)]
async fn a_deployment_that_needs_more_than_an_hour_is_refused() {
    for service in too_slow(on_old()) {
        assert_refused_at_once(&running(service).await, to_spare(), 3600, &[SERVICE]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn linear_steps_are_measured_against_the_time_that_is_left() {
    let service = on_old().shift(Shift::Linear { step_percent: 25, step_minutes: 4 }, 2);
    assert_refused_at_once(&running(service.clone()).await, to_spare(), 600, &[SERVICE]).await;

    let site = running(service).await;
    let answer = steer(&site, to_spare(), 3600).await;
    assert!(answer.succeeded() && answer.took > minutes(14), "{answer:#?}");
    site.assert_settles_on(SPARE, 4).await;
}

#[tokio::test(start_paused = true)]
async fn a_strategy_that_mixes_kinds_of_provider_is_refused() {
    for pair in [[SPARE, "managed"], [SPARE, "FARGATE"], ["managed", "FARGATE"]] {
        let site = running(on_old()).await;
        site.sim.with(|world| {
            world.add_managed_instances_provider("managed", CLUSTER, 1);
            world.attach(CLUSTER, &["FARGATE"]);
        });
        let items = pair.iter().map(|name| json!({ "CapacityProvider": name, "Weight": 1 })).collect();
        assert_refused_at_once(&site, items, 3600, &[]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_with_a_short_arn_is_refused_at_once() {
    let site = running(on_old().short_arn()).await;
    assert_refused_at_once(&site, to_spare(), 3600, &[SERVICE, "ARN"]).await;
    assert_eq!(site.sim.count("TagResource"), 0);
}

#[tokio::test(start_paused = true)]
async fn a_lone_item_with_no_weight_gets_weight_one() {
    let site = running(on_old()).await;
    let answer = steer(&site, json!([{ "CapacityProvider": SPARE }]), 600).await;
    assert!(answer.succeeded(), "{answer:#?}");
    site.assert_settles_on(SPARE, 4).await;
}
