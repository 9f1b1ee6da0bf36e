//! A swap moves a service to the new provider, or leaves it running on the old one.

use serde_json::{Value, json};
use simulator::*;

use crate::site::*;
use crate::support::PROVIDERS;

/// A service from the console, which took a copy of the default strategy.
fn on_the_default() -> ServiceSpec {
    ServiceSpec::new(CLUSTER, SERVICE, 4)
}

async fn running(service: ServiceSpec, options: Value) -> Site {
    let site = Site::with(options).await;
    site.run(service);
    site
}

async fn assert_swaps(site: &Site) {
    let outcome = site.swap().await.expect(StackStatus::UpdateComplete);
    assert_eq!(outcome.failures(), "");
    site.assert_settles_on(NEW, 4).await;
    assert!(!site.sim.with(|world| world.has_group(OLD_HOSTS)));
}

/// Something goes wrong for the new fleet just as the service is redeployed.
async fn assert_moved_back(service: ServiceSpec, setback: fn(&mut World)) {
    let site = running(service, json!({ "ServiceTimeout": 900 })).await;
    site.sim.inject(Rule::before("UpdateService", setback));
    assert_failed(&answer_to(&site.swap().await, "Delete", "Providers"), &[SERVICE]);
    assert!(site.sim.count("UpdateService") > 0, "the move never began");
    site.assert_settles_on(OLD, 4).await;
}

#[tokio::test(start_paused = true)]
async fn a_move_whose_tasks_fail_is_moved_back() {
    for breaker in [CircuitBreaker::Stop, CircuitBreaker::RollBack, CircuitBreaker::Off] {
        let service = on_the_default().circuit_breaker(breaker);
        assert_moved_back(service, |world| world.provider_mut(NEW).breaks_tasks = true).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_move_that_stalls_for_lack_of_hosts_is_moved_back() {
    for minimum in [0, 100] {
        assert_moved_back(on_the_default().percent(minimum, 200), |world| {
            world.group_mut(NEW_HOSTS).suspended.insert("Launch".into());
            let hosts: Vec<_> = world.instances_of(NEW_HOSTS).map(|host| host.id.clone()).collect();
            hosts.iter().for_each(|host| world.vanish(host));
        })
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_move_that_runs_out_of_time_is_moved_back() {
    let site = running(on_the_default(), json!({ "ServiceTimeout": 900 })).await;
    site.sim.with(|world| world.params.task_start = minutes(30));
    assert_failed(&answer_to(&site.swap().await, "Delete", "Providers"), &[SERVICE]);
    assert!(site.sim.count("UpdateService") > 0, "the move never began");
    assert_eq!(site.service().strategy(), strategy(&[(OLD, 1, 0)]));
    assert_eq!(site.service().lowest_running, Some(4));
}

#[tokio::test(start_paused = true)]
async fn stop_tasks_stops_a_protected_task_that_outlasts_the_move() {
    let site = running(on_the_default(), json!({ "DrainTimeout": 3, "OnDrainTimeout": "StopTasks" })).await;
    let task = site.protect_a_task(minutes(120));
    assert_swaps(&site).await;
    assert!(site.sim.task(task).killed);
    let waited = site.times_of("StopTask")[0] - site.times_of("UpdateService")[0];
    assert!((seconds(3)..minutes(2)).contains(&waited), "{waited:?}");
}

#[tokio::test(start_paused = true)]
async fn by_default_a_protected_task_fails_the_move_at_the_drain_timeout() {
    let site = running(on_the_default(), json!({ "DrainTimeout": 120 })).await;
    let task = site.protect_a_task(minutes(48 * 60));
    let answer = answer_to(&site.swap().await, "Delete", "Providers");
    assert_failed(&answer, &[SERVICE]);
    assert!(answer.took < minutes(8), "{answer:#?}");
    // All of its new tasks run, so there is nothing to take back.
    assert_eq!(site.service().strategy(), strategy(&[(NEW, 1, 0)]));
    assert_eq!(
        (site.sim.task(task).last_status, site.service().lowest_running),
        (TaskStatus::Running, Some(4))
    );
}

#[tokio::test(start_paused = true)]
async fn a_deployment_that_cannot_finish_in_time_is_not_forced() {
    for service in crate::steering::too_slow(on_the_default()) {
        let site = running(service, json!({})).await;
        assert_names(&site.swap().await.failures(), &[SERVICE]);
        assert_eq!(site.sim.count("UpdateService"), 0);
        site.assert_settles_on(OLD, 4).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_short_bake_time_is_waited_for() {
    assert_swaps(&running(on_the_default().shift(Shift::BlueGreen, 5), json!({})).await).await;
}

#[tokio::test(start_paused = true)]
async fn a_service_with_a_short_arn_moves_because_a_swap_needs_no_claim_on_it() {
    assert_swaps(&running(on_the_default().short_arn(), json!({})).await).await;
}

#[tokio::test(start_paused = true)]
async fn a_second_task_set_on_the_leaving_provider_fails_the_update() {
    let site = Site::new().await;
    site.add_spare(spare_hosts(1, 10));
    site.run(on_the_default().on(SPARE).controller(Controller::External));
    site.sim.with(|world| world.add_task_set(CLUSTER, SERVICE, &[(OLD, 1, 0)]));
    assert_names(&site.swap().await.expect(StackStatus::UpdateRollbackComplete).failures(), &[SERVICE]);
    site.assert_fleet_in_service();
}

#[tokio::test(start_paused = true)]
async fn a_move_never_crosses_to_another_kind_of_provider() {
    for arriving in ["managed", "FARGATE"] {
        let site = running(on_the_default(), json!({})).await;
        site.sim.with(|world| world.add_managed_instances_provider("managed", CLUSTER, 1));
        let template = Template::new().custom("Providers", PROVIDERS, attaching(arriving, &json!({})));
        let outcome = site.stack.update(&template).await.expect(StackStatus::UpdateRollbackComplete);
        assert_names(&outcome.failures(), &[SERVICE]);
        assert_eq!(site.sim.count("UpdateService"), 0);
        site.assert_fleet_in_service();
    }
}

#[tokio::test(start_paused = true)]
async fn a_cleanup_that_gives_up_leaves_busy_hosts_protected() {
    let group = GroupSpec { protected: false, ..old_hosts() };
    let provider = ProviderSpec::new(OLD, OLD_HOSTS).without_managed_draining();
    let site = Site::of(group, provider, json!({ "DrainTimeout": 30 })).await;
    let task = site.run_job(job().on_instance(&site.hosts[0]));
    assert_failed(&answer_to(&site.swap().await, "Delete", "Providers"), &["report"]);
    assert!(site.sim.instance(&site.hosts[0]).protected);
    assert_eq!(site.sim.task(task).last_status, TaskStatus::Running);
}
