//! Every kind of service restarts once, and none dips.

use std::time::Duration;

use serde_json::json;
use simulator::*;

use crate::site::*;
use crate::support::{PROVIDERS, leftover_tags};

/// On the default strategy, on a strategy of its own, and on launch type EC2.
fn of_each_kind(provider: &str) -> [ServiceSpec; 3] {
    [service("default", 10), service("own", 10).strategy(&[(provider, 3, 2)]), on_launch_type("plain", 10)]
}

fn declaring(services: [ServiceSpec; 3], template: Template, depends_on: &[&str]) -> Template {
    services
        .into_iter()
        .fold(template, |it, spec| it.service(&spec.name.clone(), spec).depends_on(depends_on))
}

#[tokio::test(start_paused = true)]
async fn services_made_by_hand_restart_once() {
    let site = Site::new().await;
    site.run(of_each_kind(OLD));
    let outcome = site.assert_rolls(fleet(group(NEW))).await;
    assert_eq!(site.sim.group(NEW).sizes(), (0, OLD_HOSTS as u32, 20));
    assert_eq!(site.sim.service(CLUSTER, "own").strategy(), strategy(&[(NEW, 3, 2)]));
    assert_eq!(site.sim.cluster(CLUSTER).default_strategy, strategy(&[(NEW, 1, 0)]));
    assert_eq!(answer_to(&outcome, "Update").reason, "");
    assert!(site.sim.group(NEW).tags.keys().all(|key| !key.starts_with("capacity-providers:")));
    for name in ["default", "own", "plain"] {
        site.sim.with(|world| world.delete_service(CLUSTER, name));
    }
    site.stack.delete().await.expect(StackStatus::DeleteComplete);
    assert_eq!(leftover_tags(&site.sim), []);
}

#[tokio::test(start_paused = true)]
async fn services_of_the_same_stack_restart_once() {
    let app = |group: GroupSpec| declaring(of_each_kind(&group.name), fleet(group), &["Providers"]);
    Site::of(app(old_group())).await.assert_rolls(app(group(NEW))).await;
}

#[tokio::test(start_paused = true)]
async fn services_of_a_nested_stack_restart_once() {
    let app = |group: GroupSpec| {
        let services = declaring(of_each_kind(&group.name), Template::new(), &[]);
        fleet(group).nested("Services", services).depends_on(&["Providers"])
    };
    Site::of(app(old_group())).await.assert_rolls(app(group(NEW))).await;
}

#[tokio::test(start_paused = true)]
async fn a_service_in_a_sibling_nested_stack_that_updates_next_is_no_obstacle() {
    for options in [json!({}), json!({ "MoveServices": false })] {
        let app = |group: GroupSpec| {
            let services = Template::new().service("Api", service("api", 30).on(&group.name));
            let fleet = fleet_with(group, options.clone());
            Template::new().nested("Fleet", fleet).nested("Services", services).depends_on(&["Fleet"])
        };
        let site = Site::of(app(old_group())).await;
        site.assert_rolls(app(group(NEW))).await;
        // The hosts were there before the service asked for them.
        assert!(site.sim.count("UpdateAutoScalingGroup") > 0 && site.hosts(NEW).len() == OLD_HOSTS);
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_in_a_nested_stack_of_its_own_is_grown() {
    let app = |group: GroupSpec| {
        fleet(group.clone()).without("Group").nested("Hosts", Template::new().group("Group", group))
    };
    let site = Site::of(app(old_group())).await;
    site.run(of_each_kind(OLD));
    site.assert_rolls(app(group(NEW))).await;
}

#[tokio::test(start_paused = true)]
async fn a_service_on_launch_type_ec2_moves_too_when_the_new_provider_scales_from_zero() {
    let site = Site::new().await;
    site.run([service("api", 2).on(OLD), on_launch_type("plain", 38)]);
    site.assert_rolls(fleet(group(NEW))).await;
}

#[tokio::test(start_paused = true)]
async fn no_service_dips_below_its_own_minimum() {
    for (minimum, maximum) in [(50, 100), (0, 100), (100, 150)] {
        let site = Site::new().await;
        site.run(of_each_kind(OLD).map(|service| service.percent(minimum, maximum)));
        site.assert_rolls(fleet(group(NEW))).await;
    }
}

#[tokio::test(start_paused = true)]
async fn standalone_tasks_finish() {
    let site = Site::new().await;
    site.run(of_each_kind(OLD));
    let job =
        site.sim.with(|world| world.run_task(TaskSpec::new(CLUSTER, "report").on(OLD).runs_for(minutes(8))));
    site.assert_rolls(fleet(group(NEW))).await;
    let job = site.sim.task(job);
    assert!(!job.killed && job.stopped_at > Some(minutes(8)), "{job:?}");
}

#[tokio::test(start_paused = true)]
async fn two_providers_are_replaced_at_once() {
    let app = |[first, second]: [GroupSpec; 2]| {
        let names = [first.name.clone(), second.name.clone()];
        let [a, b] = [names[0].as_str(), names[1].as_str()];
        fleet(first)
            .group("SpotGroup", second)
            .provider("Spot", ProviderSpec::new(b, b).termination_protection())
            .custom("Providers", PROVIDERS, listing(&[a, b], json!({})))
            .service("Api", service("api", 40).strategy(&[(a, 3, 0), (b, 1, 0)]))
            .depends_on(&["Providers"])
    };
    let site = Site::of(app([old_group(), group("old-spot").sizes(2, 2, 20)])).await;
    site.run([service("default", 20)]);
    site.assert_rolls(app([group(NEW), group("a-new-spot")])).await;
    assert_eq!((site.hosts(NEW).len(), site.hosts("a-new-spot").len()), (4, 2));
}

#[tokio::test(start_paused = true)]
async fn a_roll_outlasts_short_invocations() {
    let site = Site::new().await;
    site.run(of_each_kind(OLD));
    site.sim.with(|world| {
        world.params.function_timeout = Duration::from_secs(200);
        world.params.instance_registration = minutes(5);
    });
    let invocations = site.sim.invocations().len();
    site.assert_rolls(fleet(group(NEW))).await;
    assert!(site.sim.invocations().len() > invocations + 3);
}

#[tokio::test(start_paused = true)]
async fn a_roll_is_the_same_whichever_way_the_unknowns_go_and_when_reads_are_late() {
    for seed in 0..6 {
        let switches = Switches::random(&mut fastrand::Rng::with_seed(seed));
        let site = Site::configured(fleet(old_group()), switches).await;
        site.run(of_each_kind(OLD));
        site.sim.set_faults(Faults { stale_reads: Duration::from_secs(seed), ..Faults::default() });
        site.assert_rolls(fleet(group(NEW))).await;
        assert_eq!(site.sim.group(NEW).sizes(), (0, OLD_HOSTS as u32, 20), "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_group_and_provider_that_reads_do_not_show_yet_are_waited_for() {
    let site = Site::new().await;
    site.run(of_each_kind(OLD));
    let lag = Duration::from_secs(5);
    site.sim.set_faults(Faults { stale_reads: lag, least_lag: lag, ..Faults::default() });
    site.assert_rolls(fleet(group(NEW))).await;
}

#[tokio::test(start_paused = true)]
async fn a_late_read_of_a_deployment_that_someone_else_began_is_not_taken_for_a_rollback() {
    let site = Site::new().await;
    site.run([service("api", 10)]);
    let sim = site.sim.clone();
    tokio::spawn(async move {
        let lag = Duration::from_secs(30);
        sim.set_faults(Faults { stale_reads: lag, prompt_reads: 1.0, ..Faults::default() });
        sim.wait_until(minutes(5), |world| world.cluster(CLUSTER).default_strategy[0].provider == NEW).await;
        sim.with(|world| world.params.task_start = minutes(1));
        tokio::time::sleep(Duration::from_secs(9)).await;
        sim.with(|world| world.redeploy(CLUSTER, "api", strategy(&[(NEW, 1, 0)])).unwrap());
        tokio::time::sleep(Duration::from_secs(10)).await;
        // Only the services are read late.
        sim.inject(Rule::before("*", |world| world.faults.prompt_reads = 1.0).times(u32::MAX));
        sim.inject(
            Rule::before("DescribeServices", move |world| {
                (world.faults.least_lag, world.faults.prompt_reads) = (lag, 0.0)
            })
            .times(5),
        );
    });
    site.assert_rolls(fleet(group(NEW))).await;
}
