//! Every form of rollback restores what was there, and can finish.

use serde_json::Value;
use simulator::*;

use crate::setup::*;
use crate::support::TAG_PREFIX;

async fn fail_later(stack: &Stack, template: Template) {
    assert_ended(&stack.update(&template.failing("Failing")).await, StackStatus::UpdateRollbackComplete);
}

/// Deploys an Update that our own resource fails. Returns its reason.
async fn fail_here(stack: &Stack, template: &Template) -> String {
    let outcome = stack.update(template).await.expect(StackStatus::UpdateRollbackComplete);
    assert_eq!(outcome.events.iter().filter(|event| !event.succeeded).count(), 1, "{}", outcome.failures());
    outcome.failures()
}

#[track_caller]
fn assert_back_on_a(sim: &Simulator) {
    assert_attached(sim, &["a"]);
    assert_default(sim, &[("a", 1, 0)]);
    assert_hosts_intact(sim, "a");
    assert!(!was_ever_left_out(sim, "a"));
    sim.assert_no_violations();
}

async fn on_a(rollback: Rollback) -> (Simulator, Stack) {
    let sim = cluster_that_rolls_back_by(rollback);
    let stack = deployed(&sim, &template(&["a"], defaulting_to("a"))).await;
    sim.take_calls();
    (sim, stack)
}

#[tokio::test(start_paused = true)]
async fn a_swap_that_is_rolled_back_leaves_the_old_provider_intact_and_the_new_one_gone() {
    for rollback in ROLLBACKS {
        let (sim, stack) = on_a(rollback).await;
        let id = stack.physical_id("Providers");
        fail_later(&stack, template(&["b"], defaulting_to("b"))).await;
        assert_back_on_a(&sim);
        assert_eq!(sim.provider("b").status, Status::Inactive);
        assert_eq!(stack.physical_id("Providers"), id);
        assert_deletes_cleanly(&sim, &stack).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_that_had_moved_comes_back_without_losing_a_task() {
    let on = |provider| {
        let api = ServiceSpec::new(CLUSTER, "api", 10).on(provider);
        template(&[provider], defaulting_to(provider)).service("Service", api).depends_on(&["Providers"])
    };
    for rollback in ROLLBACKS {
        let sim = cluster_that_rolls_back_by(rollback);
        let stack = deployed(&sim, &on("a")).await;
        fail_later(&stack, on("b")).await;
        assert_back_on_a(&sim);
        assert_runs_on(&sim, "api", &[("a", 1, 0)]);
        assert_eq!(sim.service(CLUSTER, "api").lowest_running, Some(10));
        assert_deletes_cleanly(&sim, &stack).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_swap_can_be_deployed_again_after_its_rollback() {
    for rollback in ROLLBACKS {
        let (sim, stack) = on_a(rollback).await;
        let swapped = template(&["b"], defaulting_to("b"));
        fail_later(&stack, swapped.clone()).await;
        assert_ended(&stack.update(&swapped).await, StackStatus::UpdateComplete);
        assert_attached(&sim, &["b"]);
        assert_default(&sim, &[("b", 1, 0)]);
        assert_deletes_cleanly(&sim, &stack).await;
    }
}

#[tokio::test(start_paused = true)]
async fn any_other_change_that_is_rolled_back_leaves_no_mark() {
    let changes: [(&[&str], Value); 6] = [
        (&["a"], with_default(listing(&["a"]), &[("a", 5, 2)])),
        (&["a"], listing(&["a"])),
        (&["a"], listing(&[])),
        (&["a"], with_default(listing(&["a", "FARGATE"]), &[("FARGATE", 1, 0)])),
        (&["a", "b"], listing(&["a", "b"])),
        (&["a", "b"], with_default(listing(&["a", "b"]), &[("a", 1, 0), ("b", 1, 0)])),
    ];
    for rollback in ROLLBACKS {
        for (declared, properties) in changes.clone() {
            println!("{properties}");
            let (sim, stack) = on_a(rollback).await;
            fail_later(&stack, template(declared, properties)).await;
            assert_back_on_a(&sim);
            assert_deletes_cleanly(&sim, &stack).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_rolled_back_update_that_brought_the_first_default_takes_it_away_again() {
    for rollback in ROLLBACKS {
        for providers in [&["a"][..], &["a", "b"]] {
            let sim = cluster_that_rolls_back_by(rollback);
            let stack = deployed(&sim, &template(&["a"], listing(&["a"]))).await;
            fail_later(&stack, template(providers, with_default(listing(providers), &[("a", 1, 0)]))).await;
            assert_attached(&sim, &["a"]);
            assert_default(&sim, &[]);
            assert_deletes_cleanly(&sim, &stack).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_retires_the_new_provider_even_if_the_update_said_retain() {
    for rollback in ROLLBACKS {
        let (sim, stack) = on_a(rollback).await;
        fail_later(&stack, template(&["b"], with(defaulting_to("b"), "OnDelete", "Retain"))).await;
        assert_back_on_a(&sim);
        assert_deletes_cleanly(&sim, &stack).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_only_detaches_a_group_that_the_stack_did_not_make() {
    for rollback in ROLLBACKS {
        let (sim, stack) = on_a(rollback).await;
        add_providers(&sim, &["manual"]);
        fail_later(&stack, template(&["a"], defaulting_to("manual"))).await;
        assert_back_on_a(&sim);
        assert_hosts_intact(&sim, "manual");
        assert_deletes_cleanly(&sim, &stack).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_hands_back_what_the_update_adopted_whatever_on_delete_says() {
    for rollback in ROLLBACKS {
        let (sim, stack) = on_a(rollback).await;
        attach_by_hand(&sim, &["manual"]);
        let properties = with(adopting(listing(&["a", "manual"])), "OnDelete", "Drain");
        fail_later(&stack, template(&["a"], properties)).await;
        assert_attached(&sim, &["a", "manual"]);
        assert_hosts_intact(&sim, "manual");
        assert_eq!(sim.provider("manual").tags, Tags::new());
        sim.assert_no_violations();
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_after_stripped_claims_keeps_what_was_there() {
    for rollback in ROLLBACKS {
        let (sim, stack) = on_a(rollback).await;
        sim.with(|world| world.strip_tags(TAG_PREFIX));
        fail_later(&stack, template(&["a", "b"], with_default(listing(&["a", "b"]), &[("b", 1, 0)]))).await;
        assert_back_on_a(&sim);
    }
}

#[tokio::test(start_paused = true)]
async fn reversing_an_update_that_merely_asked_for_a_provider_leaves_it_untouched() {
    for rollback in ROLLBACKS {
        let (sim, stack) = on_a(rollback).await;
        attach_by_hand(&sim, &["manual"]);
        sim.with(|world| ["manual".to_owned(), group_of("manual")].map(|name| world.mark_foreign(&name)));
        let greedy = with_default(listing(&["a", "manual"]), &[("a", 1, 0)]);
        assert_names(&fail_here(&stack, &template(&["a"], greedy)).await, &["manual", "Adopt"]);
        assert_attached(&sim, &["a", "manual"]);
        assert_only_tags_written(&sim);
        sim.assert_no_violations();
    }
}

#[tokio::test(start_paused = true)]
async fn reversing_a_failed_update_retires_what_it_had_attached() {
    for rollback in ROLLBACKS {
        let (sim, stack) = on_a(rollback).await;
        let fails = |world: &mut World| world.provider_mut("b").attachment_failure = Some("no plan".into());
        sim.inject(Rule::before(PUT, fails));
        assert_names(&fail_here(&stack, &template(&["b"], defaulting_to("b"))).await, &["no plan"]);
        assert_back_on_a(&sim);
        assert_deletes_cleanly(&sim, &stack).await;
    }
}

#[tokio::test(start_paused = true)]
async fn invalid_old_properties_never_fail_the_reverse_update() {
    let invalid = [
        with(defaulting_to("a"), "Clusterr", CLUSTER),
        with(defaulting_to("a"), "Cluster", ""),
        with(defaulting_to("a"), "Cluster", "missing"),
        with(defaulting_to("a"), "CapacityProviders", serde_json::json!({ "not": "a list" })),
        with_default(listing(&["a"]), &[("a", 5000, 0)]),
        with_default(listing(&["a"]), &[("", 1, 0)]),
        with_default(listing(&[]), &[("a", 1, 0)]),
    ];
    for properties in invalid {
        println!("{properties}");
        let (sim, stack) = on_a(Rollback::ReverseUpdate).await;
        println!("reason: {}", fail_here(&stack, &template(&["a"], properties)).await);
        assert_only_tags_written(&sim);
        assert_deletes_cleanly(&sim, &stack).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_finishes_although_the_old_provider_has_died_meanwhile() {
    for rollback in ROLLBACKS {
        let sim = cluster_that_rolls_back_by(rollback);
        add_providers(&sim, &["a"]);
        let stack = deployed(&sim, &template(&[], defaulting_to("a"))).await;
        sim.with(|world| world.delete_group(&group_of("a")));
        fail_later(&stack, template(&["b"], defaulting_to("b"))).await;
        assert_attached(&sim, &[]);
        assert_deletes_cleanly(&sim, &stack).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_of_cluster_that_is_rolled_back_leaves_both_clusters_as_they_were() {
    for rollback in ROLLBACKS {
        let (sim, stack) = on_a(rollback).await;
        sim.with(|world| world.add_cluster("other"));
        fail_later(&stack, template(&["a"], with(defaulting_to("FARGATE"), "Cluster", "other"))).await;
        assert_eq!(sim.cluster("other").providers.len(), 0);
        assert_default(&sim, &[("a", 1, 0)]);
        assert_hosts_intact(&sim, "a");
        assert_deletes_cleanly(&sim, &stack).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_finishes_although_the_cluster_has_gone_meanwhile() {
    let invalid = with(listing(&["FARGATE"]), "OnDelete", "Explode");
    for failing in [listing(&["missing"]), with(listing(&["FARGATE"]), "Cluster", "missing"), invalid] {
        let sim = cluster();
        let mut team = resource(&sim, "team", listing(&["FARGATE"])).created().await;
        assert!(!team.update(failing).await.succeeded());
        let arn = sim.params().ecs_arn("cluster", CLUSTER);
        sim.with(|world| world.delete_cluster(CLUSTER).unwrap());
        let id = team.id.clone();
        let answer = team.update(listing(&["FARGATE"])).await;
        assert_succeeded(&answer);
        assert_eq!((&answer.physical_id, &answer.data["ClusterArn"]), (&id, &arn));
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_by_delete_brings_back_an_outside_service_or_else_at_least_the_default() {
    for (controller, is_movable) in [(Controller::Ecs, true), (Controller::CodeDeploy, false)] {
        let sim = cluster();
        add_providers(&sim, &["a", "b"]);
        let mut team = resource(&sim, "team", defaulting_to("a")).created().await;
        assert_succeeded(&team.update(defaulting_to("b")).await);
        sim.with(|world| world.add_service(ServiceSpec::new(CLUSTER, "late", 2).controller(controller)));
        assert_eq!(team.delete().await.succeeded(), is_movable);
        assert_default(&sim, &[("a", 1, 0)]);
        assert_runs_on(&sim, "late", &[(if is_movable { "a" } else { "b" }, 1, 0)]);
    }
}
