//! The three resource types in one stack.

use serde_json::json;
use simulator::*;

use crate::setup::*;
use crate::support::{PROVIDERS, SERVICE_STRATEGY, SETTINGS, simulator};

/// Declares a provider, attaches it, tunes it, and steers the service `api` to it.
fn all_three(provider: &str) -> Template {
    let attaching = json!({ "Cluster": CLUSTER, "CapacityProviders": [provider] });
    declare(Template::new(), provider)
        .custom("Providers", PROVIDERS, attaching)
        .custom("Tuning", SETTINGS, with(targeting(80), "CapacityProvider", provider))
        .custom("Steering", SERVICE_STRATEGY, to(&[(provider, 1, 0)]))
        .depends_on(&["Providers"])
}

async fn beside_a_hand_made_service(sim: Simulator) -> (Simulator, Stack) {
    let sim = steerable(sim, api().on("a"));
    let stack = sim.stack("team");
    assert_ended(&stack.create(&all_three("first")).await, StackStatus::CreateComplete);
    assert_is_on(&sim, "first");
    (sim, stack)
}

#[track_caller]
fn assert_is_on(sim: &Simulator, provider: &str) {
    assert_attached(sim, &["a", "b", provider]);
    assert_eq!(sim.provider(provider).settings.target_capacity, 80);
    assert_runs_on(sim, "api", &[(provider, 1, 0)]);
}

async fn assert_deletes_cleanly(sim: &Simulator, stack: &Stack) {
    assert_ended(&stack.delete().await, StackStatus::DeleteComplete);
    assert_attached(sim, &["a", "b"]);
    assert_runs_on(sim, "api", ON_A);
    assert_eq!(sim.service(CLUSTER, "api").lowest_running, Some(4));
    assert_no_trace(sim);
}

#[tokio::test(start_paused = true)]
async fn a_stack_with_all_three_types_deletes_cleanly_and_leaves_the_service_where_it_was() {
    let (sim, stack) = beside_a_hand_made_service(cluster()).await;
    assert_deletes_cleanly(&sim, &stack).await;
}

#[tokio::test(start_paused = true)]
async fn a_stack_with_all_three_types_swaps_its_provider() {
    let (sim, stack) = beside_a_hand_made_service(cluster()).await;
    assert_ended(&stack.update(&all_three("second")).await, StackStatus::UpdateComplete);
    assert_is_on(&sim, "second");
    assert_eq!(deployments(&sim), 2);
    assert_deletes_cleanly(&sim, &stack).await;
}

#[tokio::test(start_paused = true)]
async fn a_stack_with_all_three_types_rolls_a_swap_back() {
    for rollback in ROLLBACKS {
        let (sim, stack) = beside_a_hand_made_service(cluster_that_rolls_back_by(rollback)).await;
        let outcome = stack.update(&all_three("second").failing("Failing")).await;
        assert_ended(&outcome, StackStatus::UpdateRollbackComplete);
        assert_is_on(&sim, "first");
        assert_deletes_cleanly(&sim, &stack).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_stack_that_also_declares_the_cluster_and_the_service_needs_no_adopt_and_deletes_whole() {
    let sim = simulator();
    let template = all_three("a")
        .cluster("Cluster", CLUSTER)
        .service("Service", api().launch_type(LaunchType::Ec2))
        .depends_on(&["Providers"]);
    let stack = sim.stack("team");
    assert_ended(&stack.create(&template).await, StackStatus::CreateComplete);
    assert_runs_on(&sim, "api", ON_A);

    assert_ended(&stack.delete().await, StackStatus::DeleteComplete);
    assert_eq!(sim.cluster(CLUSTER).status, Status::Inactive);
    assert_no_trace(&sim);
}
