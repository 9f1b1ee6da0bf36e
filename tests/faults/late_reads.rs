//! Reads that lag by more than the usual wait.

use std::time::Duration;

use serde_json::json;
use simulator::*;
use tokio::time::sleep;

use crate::races::{cluster_with, listing};
use crate::support;

/// A cluster old enough that every read shows it.
async fn settled(seed: u64, faults: Faults) -> Simulator {
    let sim = cluster_with(seed, Params::default(), &["blue", "green"]);
    sim.set_faults(faults);
    sleep(Duration::from_secs(120)).await;
    sim
}

fn by_default() -> serde_json::Value {
    json!({ "Cluster": "web", "CapacityProviders": ["blue"] })
}

fn lagging(share: f64, seconds: u64) -> Faults {
    Faults { stale_reads: Duration::from_secs(seconds), prompt_reads: 1.0 - share, ..Faults::default() }
}

fn always_late(seconds: u64) -> Faults {
    Faults { least_lag: Duration::from_secs(seconds), ..lagging(1.0, seconds) }
}

#[tokio::test(start_paused = true)]
async fn a_create_whose_every_read_is_late_announces_itself_once_and_succeeds() {
    for seconds in [4, 15, 60] {
        let sim = settled(1, always_late(seconds)).await;
        let answer = sim.ask(Request::create(listing(&["blue"]))).await;
        assert!(answer.succeeded(), "{seconds} s late: {}", answer.reason);
        assert_eq!(sim.cluster("web").providers, ["blue"]);
        assert_eq!(sim.count("PutClusterCapacityProviders"), 1);
        assert!(sim.count("TagResource") <= 4, "{}", support::transcript(&sim.writes()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_create_does_not_refuse_its_own_change_when_a_few_reads_are_late() {
    for seed in 0..100 {
        let sim = settled(seed, lagging(0.02, 15)).await;
        let answer = sim.ask(Request::create(listing(&["blue"]))).await;
        assert!(answer.succeeded(), "seed {seed}: {}", answer.reason);
        assert_eq!(sim.cluster("web").providers, ["blue"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_drain_that_times_out_is_undone_although_reads_are_late() {
    for seed in 0..60 {
        let sim = settled(seed, Faults::default()).await;
        let mut properties = listing(&["blue"]);
        properties["DrainTimeout"] = (seed % 4).into();
        let id = sim.ask(Request::create(properties.clone())).await.physical_id;
        sim.with(|world| world.run_task(TaskSpec::new("web", "job").on("blue")));
        sleep(Duration::from_secs(60)).await;
        sim.set_faults(lagging(0.2, 3));

        assert!(!sim.ask(Request::delete(&id, properties)).await.succeeded());
        assert!(sim.instances_of("blue").iter().all(|host| host.status == Status::Active), "seed {seed}");
        assert!(sim.group("blue").suspended.is_empty(), "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_read_from_before_a_deployment_is_not_taken_for_its_rollback() {
    let sim = settled(1, always_late(5)).await;
    sim.with(|world| {
        world.attach("web", &["blue", "green"]);
        world.add_service(ServiceSpec::new("web", "api", 2).on("blue"));
    });
    sleep(Duration::from_secs(60)).await;
    let strategy = json!([{ "CapacityProvider": "green" }]);
    let properties = json!({ "Cluster": "web", "Service": "api", "CapacityProviderStrategy": strategy });
    let answer = sim.ask(Request::create(properties).resource_type(support::SERVICE_STRATEGY)).await;
    assert!(answer.succeeded(), "{}", answer.reason);
    assert_eq!(sim.count("UpdateService"), 1);
}

#[tokio::test(start_paused = true)]
async fn a_task_that_late_reads_hide_is_not_terminated() {
    let sim = settled(1, always_late(15)).await;
    let id = sim.ask(Request::create(listing(&["blue"]))).await.physical_id;
    sleep(Duration::from_secs(60)).await;
    let job = TaskSpec::new("web", "job").on("blue").runs_for(Duration::from_secs(300));
    sim.inject(Rule::before("SuspendProcesses", move |world| _ = world.run_task(job.clone())).times(1));
    let answer = sim.ask(Request::delete(&id, listing(&["blue"]))).await;
    assert!(answer.succeeded() && answer.took > Duration::from_secs(300), "{answer:?}");
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_deletion_straight_after_an_update_empties_the_fleet_although_reads_still_show_the_cleanup() {
    for seed in 0..5 {
        let sim = cluster_with(seed, Params::default(), &[]);
        let template = Template::new()
            .group("Group", GroupSpec::new("blue", "web", 2).protected())
            .provider("Provider", ProviderSpec::new("blue", "blue"))
            .custom("Providers", support::PROVIDERS, by_default());
        let stack = sim.stack("app");
        stack.create(&template).await.expect(StackStatus::CreateComplete);
        sim.set_faults(always_late(40));
        sleep(Duration::from_secs(120)).await;
        stack.pretend(Phase::CleaningUp);
        sleep(Duration::from_secs(60)).await;
        stack.delete().await.expect(StackStatus::DeleteComplete);
        sim.assert_no_violations();
    }
}

#[tokio::test(start_paused = true)]
async fn an_update_that_misses_its_own_claim_does_not_take_its_provider_for_adopted() {
    let sim = settled(1, lagging(0.0, 60)).await;
    let id = sim.ask(Request::create(by_default())).await.physical_id;
    sim.set_faults(always_late(50));
    let mut changed = by_default();
    changed["DrainTimeout"] = 100.into();
    assert!(sim.ask(Request::update(&id, by_default(), changed.clone())).await.succeeded());
    sim.heal();
    assert!(sim.ask(Request::delete(&id, changed)).await.succeeded());
    assert!(!sim.cluster("web").has("blue"));
}

#[tokio::test(start_paused = true)]
async fn a_delete_that_misses_its_claim_still_detaches() {
    let sim = settled(1, lagging(0.0, 60)).await;
    let id = sim.ask(Request::create(by_default())).await.physical_id;
    sim.set_faults(always_late(50));
    assert!(sim.ask(Request::delete(&id, by_default())).await.succeeded());
    assert!(!sim.cluster("web").has("blue"));
    assert_eq!(support::leftover_tags(&sim), []);
}

#[tokio::test(start_paused = true)]
async fn a_repeated_create_writes_nothing_although_its_first_look_still_shows_it_awaited() {
    let sim = settled(1, lagging(0.0, 60)).await;
    let stack = sim.stack("app");
    let template = Template::new().custom("Providers", support::PROVIDERS, by_default());
    stack.create(&template).await.expect(StackStatus::CreateComplete);
    let create = sim.requests()[0].clone();
    stack.update(&Template::new()).await.expect(StackStatus::UpdateComplete);
    sim.take_calls();

    let during_the_create = sim.elapsed() - create.sent_at - Duration::from_secs(5);
    sim.set_faults(Faults {
        least_lag: during_the_create,
        stale_reads: during_the_create,
        ..Faults::default()
    });
    create.deliver();
    sleep(Duration::from_secs(1)).await;
    sim.heal();
    sim.idle().await;
    assert_eq!(support::transcript(&sim.writes()), "");
}
