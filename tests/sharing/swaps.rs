//! An Update that changes the set of providers starts a generation, and cleanup retires the old one.

use simulator::*;

use crate::setup::*;
use crate::support::PROVIDERS;

/// A group with room for 100 tasks, and a service that has that many.
fn fleet(provider: &str, service: ServiceSpec) -> Template {
    Template::new()
        .group("Group", GroupSpec::new(&group_of(provider), CLUSTER, 10).protected())
        .provider("Provider", ProviderSpec::new(provider, &group_of(provider)).termination_protection())
        .custom("Providers", PROVIDERS, defaulting_to(provider))
        .service("Service", service)
        .depends_on(&["Providers"])
}

#[tokio::test(start_paused = true)]
async fn a_service_with_100_tasks_never_drops_below_its_desired_count_in_a_swap() {
    // In the first pair the template moves the service. In the second, our cleanup has to.
    let api = ServiceSpec::new(CLUSTER, "api", 100);
    for (before, after) in [(api.clone().on("a"), api.clone().on("b")), (api.clone(), api.clone())] {
        let sim = cluster();
        let stack = deployed(&sim, &fleet("a", before)).await;
        assert_ended(&stack.update(&fleet("b", after)).await, StackStatus::UpdateComplete);

        assert_runs_on(&sim, "api", &[("b", 1, 0)]);
        let service = sim.service(CLUSTER, "api");
        assert_eq!((service.lowest_running, service.redeployments), (Some(100), 1));
        assert_attached(&sim, &["b"]);
        assert!(!sim.with(|world| world.has_group(&group_of("a"))));
        assert_deletes_cleanly(&sim, &stack).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_update_only_adds_and_the_old_provider_drains_in_cleanup() {
    let sim = cluster();
    add_providers(&sim, &["a", "b"]);
    let old = resource(&sim, "team", defaulting_to("a")).created().await;
    assert_succeeded(&old.clone().update(defaulting_to("b")).await);
    assert_attached(&sim, &["a", "b"]);
    assert_default(&sim, &[("b", 1, 0)]);
    assert_hosts_intact(&sim, "a");

    assert_succeeded(&old.delete().await);
    assert_attached(&sim, &["b"]);
    assert_default(&sim, &[("b", 1, 0)]);
    assert_left_draining(&sim, "a");
    assert_hosts_intact(&sim, "b");
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn removing_an_idle_provider_never_detaches_the_busy_one() {
    let sim = cluster();
    add_providers(&sim, &["busy", "idle"]);
    let mut team = resource(&sim, "team", listing(&["busy", "idle"])).created().await;
    sim.with(|world| world.add_service(ServiceSpec::new(CLUSTER, "api", 4).on("busy")));
    team.deploy(listing(&["busy"])).await;

    assert!(!was_ever_left_out(&sim, "busy"));
    assert_attached(&sim, &["busy"]);
    assert_hosts_intact(&sim, "busy");
    assert_left_draining(&sim, "idle");
    assert_eq!(sim.service(CLUSTER, "api").redeployments, 0);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn the_gentler_of_the_old_and_new_on_delete_applies_to_what_leaves() {
    let cases = [
        ("Drain", "Drain", false, 0),
        ("Drain", "Detach", false, 2),
        ("Detach", "Drain", false, 2),
        ("Drain", "Retain", true, 2),
        ("Retain", "Drain", true, 2),
        ("Detach", "Retain", true, 2),
    ];
    for (old, new, is_attached, hosts) in cases {
        let sim = cluster();
        add_providers(&sim, &["a", "b"]);
        let mut team = resource(&sim, "team", with(defaulting_to("a"), "OnDelete", old)).created().await;
        team.deploy(with(defaulting_to("b"), "OnDelete", new)).await;
        let outcome = (sim.cluster(CLUSTER).has("a"), working_hosts(&sim, "a").len());
        assert_eq!(outcome, (is_attached, hosts), "from {old} to {new}");
        assert_default(&sim, &[("b", 1, 0)]);
        assert_eq!(sim.provider("a").tags, Tags::new());
        sim.assert_no_violations();
    }
}

/// The stack swapped `a` for `b`, but a task outlasted all three attempts to retire `a`.
async fn with_a_dropped_generation() -> (Simulator, Stack) {
    let sim = cluster();
    add_providers(&sim, &["a", "b"]);
    let stack = deployed(&sim, &impatient("a")).await;
    let report = TaskSpec::new(CLUSTER, "report").on("a").runs_for(std::time::Duration::from_secs(3000));
    sim.with(|world| world.run_task(report));
    let outcome = stack.update(&impatient("b")).await.expect(StackStatus::UpdateComplete);
    assert_eq!(outcome.events.iter().filter(|event| !event.succeeded).count(), 3);
    assert_attached(&sim, &["a", "b"]);
    pass(3000).await;
    (sim, stack)
}

fn impatient(provider: &str) -> Template {
    template(&[], with(defaulting_to(provider), "DrainTimeout", 120))
}

#[tokio::test(start_paused = true)]
async fn the_last_delete_also_drains_a_generation_that_cleanup_gave_up_on() {
    let (sim, stack) = with_a_dropped_generation().await;
    assert_deletes_cleanly(&sim, &stack).await;
    assert_left_draining(&sim, "a");
    assert_left_draining(&sim, "b");
}

#[tokio::test(start_paused = true)]
async fn a_stack_can_swap_back_to_a_provider_that_cleanup_gave_up_on() {
    let (sim, stack) = with_a_dropped_generation().await;
    assert_ended(&stack.update(&impatient("a")).await, StackStatus::UpdateComplete);
    assert_attached(&sim, &["a"]);
    assert_default(&sim, &[("a", 1, 0)]);
    assert_eq!(working_hosts(&sim, "a").len(), 2);
    assert_left_draining(&sim, "b");
    assert_deletes_cleanly(&sim, &stack).await;
}

#[tokio::test(start_paused = true)]
async fn swapping_there_and_back_again_brings_the_first_group_back_into_service() {
    let sim = cluster();
    add_providers(&sim, &["a", "b"]);
    let mut team = resource(&sim, "team", defaulting_to("a")).created().await;
    sim.with(|world| world.add_service(ServiceSpec::new(CLUSTER, "api", 4)));
    team.deploy(defaulting_to("b")).await;
    team.deploy(defaulting_to("a")).await;

    assert_attached(&sim, &["a"]);
    assert_runs_on(&sim, "api", &[("a", 1, 0)]);
    assert_eq!(sim.service(CLUSTER, "api").lowest_running, Some(4));
    assert_left_draining(&sim, "b");
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_dropped_generations_claim_goes_when_a_later_one_detaches_the_provider() {
    let sim = cluster();
    add_providers(&sim, &["a", "b", "c"]);
    let mut team = resource(&sim, "team", listing(&["a"])).created().await;
    // No cleanup follows, as if CloudFormation had given up on it.
    assert_succeeded(&team.update(listing(&["a", "b"])).await);
    team.deploy(listing(&["c"])).await;
    assert_attached(&sim, &["c"]);
    assert_succeeded(&team.delete().await);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn cleanup_leaves_the_new_generations_claim_on_a_provider_that_was_detached_by_hand() {
    let sim = cluster();
    add_providers(&sim, &["a", "b"]);
    let mut team = resource(&sim, "team", listing(&["a"])).created().await;
    let old = team.clone();
    assert_succeeded(&team.update(listing(&["a", "b"])).await);
    sim.with(|world| world.detach(CLUSTER, "a"));
    assert_succeeded(&old.delete().await);
    assert_succeeded(&team.delete_with_its_stack().await);
    assert_left_draining(&sim, "a");
}
