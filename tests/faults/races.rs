//! Races that the seeded histories found, each pinned down on its own.

use std::time::Duration;

use serde_json::{Value, json};
use simulator::*;
use tokio::time::sleep;

use crate::support;

pub fn cluster_with(seed: u64, params: Params, providers: &[&str]) -> Simulator {
    let sim = support::simulator_with(seed, params, Switches::default());
    sim.with(|world| {
        world.add_cluster("web");
        for name in providers {
            world.add_group(GroupSpec::new(name, "web", 2));
            world.add_provider(ProviderSpec::new(name, name));
        }
    });
    sim
}

/// No stack made these groups, so only `Drain` takes a Delete through every step.
pub fn listing(providers: &[&str]) -> Value {
    json!({ "Cluster": "web", "CapacityProviders": providers, "OnDelete": "Drain" })
}

#[tokio::test(start_paused = true)]
async fn a_duplicate_delivery_that_fails_after_its_update_succeeded_does_not_get_the_new_fleet_drained() {
    let sim = cluster_with(1, Params::default(), &["blue", "green"]);
    let old = sim.ask(Request::create(listing(&["blue"]))).await.physical_id;
    let update = sim.send(Request::update(&old, listing(&["blue"]), listing(&["green"])));

    assert!(update.answer().await.succeeded());
    sim.inject(Rule::fail("DescribeClusters", 400, "ClientException", "no").after(1).times(12));
    update.deliver();
    sim.idle().await;
    assert!(!update.answers().last().unwrap().succeeded());

    sim.heal();
    assert!(sim.ask(Request::delete(&old, listing(&["blue"]))).await.succeeded());
    assert_eq!(sim.cluster("web").providers, ["green"]);
    assert_eq!(sim.group("green").desired, 2);
}

#[tokio::test(start_paused = true)]
async fn the_delete_of_a_cancelled_create_waits_for_a_claim_that_is_slow_to_land() {
    let sim = cluster_with(1, Params::default(), &["blue"]);
    sim.inject(Rule::delay("TagResource", Duration::from_secs(6)).times(1));
    sim.send(Request::create(listing(&["blue"])));
    sleep(Duration::from_secs(1)).await;
    assert!(sim.ask(Request::delete("stack-Resource-1A2B3C", listing(&["blue"]))).await.succeeded());
    sim.idle().await;
    assert_eq!(sim.cluster("web").providers, [""; 0]);
    assert_eq!(support::leftover_tags(&sim), []);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_generation_is_finished_wherever_the_hand_off_falls() {
    for timeout in (100..140).step_by(4) {
        let params = Params { function_timeout: Duration::from_secs(timeout), ..Params::default() };
        let sim = cluster_with(1, params, &["blue", "green"]);
        let old = sim.ask(Request::create(listing(&["blue"]))).await.physical_id;
        let new = sim.ask(Request::update(&old, listing(&["blue"]), listing(&["green"]))).await.physical_id;
        sim.inject(Rule::deny("ListServices"));
        assert!(!sim.ask(Request::delete(&old, listing(&["blue"]))).await.succeeded());

        sim.heal();
        assert!(sim.ask(Request::delete(&new, listing(&["green"]))).await.succeeded());
        assert!(sim.group("blue").suspended.is_empty(), "with a timeout of {timeout} s");
        assert_eq!(support::leftover_tags(&sim), [], "with a timeout of {timeout} s");
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_invocation_does_not_miss_a_task_that_is_between_the_two_lists() {
    for seed in 0..30 {
        let sim = cluster_with(seed, Params::default(), &["blue"]);
        let id = sim.ask(Request::create(listing(&["blue"]))).await.physical_id;
        let task = sim.with(|world| world.run_task(TaskSpec::new("web", "job").on("blue")));
        let delete = sim.send(Request::delete(&id, listing(&["blue"])));
        sleep(Duration::from_secs(30)).await;
        sim.set_faults(Faults { stale_reads: Duration::from_secs(2), ..Faults::default() });
        sim.kill_invocations();
        // Lambda's retry comes after a minute, and first reads the tasks 2.1 seconds later.
        sleep(Duration::from_millis(61_200)).await;
        sim.with(|world| world.stop_task(task));
        assert!(delete.answer().await.succeeded());
        assert!(sim.violations().is_empty(), "seed {seed}: {:?}", sim.violations());
    }
}

#[tokio::test(start_paused = true)]
async fn a_dropped_generation_is_finished_whichever_write_the_last_delete_dies_after() {
    for writes in 1.. {
        let sim = cluster_with(1, Params::default(), &["blue", "green"]);
        let old = sim.ask(Request::create(listing(&["blue"]))).await.physical_id;
        let new = sim.ask(Request::update(&old, listing(&["blue"]), listing(&["green"]))).await.physical_id;
        sim.inject(Rule::deny("ListServices"));
        assert!(!sim.ask(Request::delete(&old, listing(&["blue"]))).await.succeeded());

        sim.heal();
        sim.set_faults(Faults { kill_after_writes: Some(writes), ..Faults::default() });
        assert!(sim.ask(Request::delete(&new, listing(&["green"]))).await.succeeded());
        assert!(sim.group("blue").suspended.is_empty(), "killed after write {writes}");
        let mut tags = support::leftover_tags(&sim);
        tags.retain(|(_, key)| !key.contains(":intent:"));
        assert_eq!(tags, [], "killed after write {writes}");
        if sim.with(|world| world.faults.kill_after_writes.is_some()) {
            break;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn deletes_of_two_generations_at_once_agree_on_whether_to_drain() {
    let sim = cluster_with(1, Params::default(), &["blue", "green"]);
    let (before, after) = (listing(&["blue"]), listing(&["blue", "green"]));
    let old = sim.ask(Request::create(before.clone())).await.physical_id;
    let new = sim.ask(Request::update(&old, before.clone(), after.clone())).await.physical_id;
    // The rollback fails. The claims that it marked as undone would only detach these groups.
    sim.inject(Rule::deny("ListServices"));
    assert!(!sim.ask(Request::delete(&new, after.clone())).await.succeeded());

    sim.heal();
    sim.take_calls();
    let answers = tokio::join!(sim.ask(Request::delete(&old, before)), sim.ask(Request::delete(&new, after)));
    assert!(answers.0.succeeded() && answers.1.succeeded(), "{answers:?}");
    assert!(sim.count("SuspendProcesses") <= 2, "{}", support::transcript(&sim.writes()));
    assert_eq!((sim.group("blue").sizes(), sim.group("blue").suspended.len()), ((0, 0, 0), 0));
    assert_eq!(support::leftover_tags(&sim), []);
}

#[tokio::test(start_paused = true)]
async fn the_last_delete_releases_what_a_dead_rollback_had_already_detached() {
    let params = Params { function_retries: Vec::new(), ..Params::default() };
    let sim = cluster_with(1, params, &["blue", "green"]);
    let old = sim.ask(Request::create(listing(&["blue"]))).await.physical_id;
    let new = sim.ask(Request::update(&old, listing(&["blue"]), listing(&["green"]))).await.physical_id;
    sim.send(Request::update(&new, listing(&["green"]), listing(&["blue"])));
    assert!(sim.wait_until(Duration::from_secs(60), |world| !world.cluster("web").has("green")).await);
    sim.kill_invocations();
    sleep(Duration::from_secs(60)).await;
    assert!(sim.ask(Request::delete(&old, listing(&["blue"]))).await.succeeded());
    assert_eq!(support::leftover_tags(&sim), []);
}

#[tokio::test(start_paused = true)]
async fn a_delete_succeeds_although_it_cannot_list_the_accounts_providers() {
    let sim = cluster_with(1, Params::default(), &["blue"]);
    let id = sim.ask(Request::create(listing(&["blue"]))).await.physical_id;
    assert!(sim.ask(Request::update(&id, listing(&["blue"]), listing(&["blue"]))).await.succeeded());
    sim.take_calls();
    sim.inject(Rule::deny("DescribeCapacityProviders").nth(2));
    assert!(sim.ask(Request::delete(&id, listing(&["blue"]))).await.succeeded());
    let is_listing = |call: &Call| {
        call.operation == "DescribeCapacityProviders" && call.input["capacityProviders"].is_null()
    };
    assert_eq!(Vec::from_iter(sim.calls_where(is_listing).iter().map(Call::applied)), [false]);
}

#[tokio::test(start_paused = true)]
async fn a_stack_deletes_after_a_cleanup_gave_up_on_a_busy_group() {
    let sim = support::simulator_with(
        1,
        Params::default(),
        Switches { idle_instances_block_detach: true, ..Switches::default() },
    );
    sim.with(|world| world.add_cluster("web"));
    let template = |name: &str| {
        let properties = json!({ "Cluster": "web", "CapacityProviders": [name], "DrainTimeout": 5 });
        Template::new()
            .group("Group", GroupSpec::new(name, "web", 2))
            .provider("Provider", ProviderSpec::new(name, name))
            .custom("Providers", support::PROVIDERS, properties)
    };
    let stack = sim.stack("web");
    stack.create(&template("blue")).await.expect(StackStatus::CreateComplete);
    sleep(Duration::from_secs(120)).await;
    let job = sim.with(|world| world.run_task(TaskSpec::new("web", "job").on("blue")));
    assert!(stack.update(&template("green")).await.failures().contains("did not finish"));

    sim.with(|world| world.stop_task(job));
    sleep(Duration::from_secs(60)).await;
    stack.delete().await.expect(StackStatus::DeleteComplete);
    assert_eq!(sim.cluster("web").providers, [""; 0]);
    assert!(sim.violations().is_empty(), "{:?}", sim.violations());
}

#[tokio::test(start_paused = true)]
async fn a_retained_fleet_stays_in_service_when_ecs_will_not_detach_its_provider() {
    let sim = support::simulator_with(
        1,
        Params::default(),
        Switches { idle_instances_block_detach: true, ..Switches::default() },
    );
    sim.with(|world| world.add_cluster("web"));
    let template = Template::new()
        .group("Group", GroupSpec::new("blue", "web", 2))
        .deletion_policy(Policy::Retain)
        .provider("Provider", ProviderSpec::new("blue", "blue"))
        .custom("Providers", support::PROVIDERS, json!({ "Cluster": "web", "CapacityProviders": ["blue"] }));
    let stack = sim.stack("web");
    stack.create(&template).await.expect(StackStatus::CreateComplete);
    sleep(Duration::from_secs(120)).await;

    assert!(stack.delete().await.failures().contains("in use"));
    assert_eq!(sim.cluster("web").providers, ["blue"]);
    assert_eq!(Vec::from_iter(sim.instances_of("blue").iter().map(|host| host.status)), [Status::Active; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_list_of_the_accounts_providers_that_never_comes_holds_a_delete_up_only_briefly() {
    let sim = cluster_with(1, Params::default(), &["blue"]);
    let id = sim.ask(Request::create(listing(&["blue"]))).await.physical_id;
    assert!(sim.ask(Request::update(&id, listing(&["blue"]), listing(&["blue"]))).await.succeeded());
    let outage = Rule::fail("DescribeCapacityProviders", 500, "ServerException", "no");
    sim.inject(outage.when(|input| input["capacityProviders"].is_null()));
    let answer = sim.ask(Request::delete(&id, listing(&["blue"]))).await;
    assert!(answer.succeeded() && answer.took < Duration::from_secs(180), "{answer:?}");
}

#[tokio::test(start_paused = true)]
async fn refusals_to_detach_add_up_across_invocations() {
    let params = Params { function_timeout: Duration::from_secs(30), ..Params::default() };
    let switches = Switches { idle_instances_block_detach: true, ..Switches::default() };
    let sim = support::simulator_with(1, params, switches);
    sim.with(|world| {
        world.add_cluster("web");
        world.add_group(GroupSpec::new("blue", "web", 2));
        world.add_provider(ProviderSpec::new("blue", "blue"));
    });
    let properties = json!({ "Cluster": "web", "CapacityProviders": ["blue"] });
    let stack = sim.stack("web");
    stack
        .create(&Template::new().custom("It", support::PROVIDERS, properties))
        .await
        .expect(StackStatus::CreateComplete);
    sim.inject(Rule::delay("TagResource", Duration::from_secs(3)));
    stack.delete().await.expect(StackStatus::DeleteComplete);
    assert!(sim.registered_in("web").is_empty() && sim.group("blue").desired == 2);
}
