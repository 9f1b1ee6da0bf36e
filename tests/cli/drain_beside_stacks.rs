//! `drain`, where one of our resources holds the provider.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cluster_capacity_providers::cli::check;
use cluster_capacity_providers::cli::drain::Ending;
use simulator::*;
use tokio::time::sleep;

use crate::comparison::{MINUTE, resource};
use crate::harness::*;
use crate::support::{PROVIDERS, leftover_tags};

/// A stack whose Delete has failed over a job, which still runs.
async fn failed_deletion() -> (Simulator, Stack, TaskId) {
    let mut properties = attaching("blue");
    properties["DrainTimeout"] = 240.into();
    let template = fleet(hosts(2).sizes(2, 2, 4).protected()).custom("Providers", PROVIDERS, properties);
    let (sim, stack) = stack_of(&template).await;
    let task = sim.with(|world| world.run_task(TaskSpec::new("web", "report")));
    stack.delete().await.expect(StackStatus::DeleteFailed);
    (sim, stack, task)
}

#[tokio::test(start_paused = true)]
async fn a_claimed_provider_is_refused_by_every_route() {
    let (sim, stack) = stack_of(&attached_fleet(hosts(2))).await;
    let shell = Shell::new(&sim).await;
    for options in ["--all", "--provider blue", "--group hosts", "--all --undo"] {
        let output = shell.run(&format!("drain web {options} --yes --json")).await;
        assert!(output.text(1).contains("blue is claimed by stack test, which is CREATE_COMPLETE"));
    }
    sim.with(|world| world.run_task(TaskSpec::new("web", "report")));
    begin_delete(&sim, &stack);
    sleep(MINUTE).await;
    assert!(shell.run("drain web --all --yes --json").await.text(1).contains("which is DELETE_IN_PROGRESS"));
}

#[tokio::test(start_paused = true)]
async fn the_provider_of_a_failed_deletion_is_drained() {
    let (sim, stack, task) = failed_deletion().await;
    sim.with(|world| world.stop_task(task));
    assert_done(&drain(&sim, "--all --terminate").await);
    stack.delete().await.expect(StackStatus::DeleteComplete);
    assert_eq!(leftover_tags(&sim), []);
}

#[tokio::test(start_paused = true)]
async fn the_provider_of_a_deleted_stack_is_drained() {
    let (sim, _) = cluster_with(hosts(2));
    let stack = create_stack(&sim, &resource(attaching("blue")).deletion_policy(Policy::Retain)).await;
    stack.delete().await.expect(StackStatus::DeleteComplete);
    assert_done(&drain(&sim, "--all --terminate").await);
    assert_eq!((sim.registered_in("web").len(), sim.cluster("web").providers.len()), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_deletion_that_is_retried_at_any_moment_of_a_drain_ends_well_for_both() {
    for seconds in [1, 60, 150, 153, 156, 200, 220, 225, 240] {
        let (sim, stack, task) = failed_deletion().await;
        let retry = async {
            sleep(std::time::Duration::from_secs(seconds)).await;
            stack.delete().await
        };
        let job = async {
            sleep(2 * MINUTE).await;
            assert_eq!(sim.task(task).last_status, TaskStatus::Running);
            sim.with(|world| world.stop_task(task));
        };
        let (conclusion, outcome, ()) = tokio::join!(drain(&sim, "--all --terminate"), retry, job);
        assert_eq!(outcome.status, StackStatus::DeleteComplete, "at {seconds}: {}", outcome.failures());
        let is_refused = conclusion.blockers.first().is_some_and(|it| it.kind == "claimed") && seconds == 1;
        assert!(conclusion.ending == Ending::Done || is_refused, "at {seconds}: {conclusion:?}");
        assert_eq!((sim.registered_in("web").len(), leftover_tags(&sim)), (0, vec![]), "at {seconds}");
        sim.assert_no_violations();
    }
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_drain_leaves_the_hosts_to_a_delete_that_has_begun() {
    let (sim, stack, task) = failed_deletion().await;
    let stop = Arc::new(AtomicBool::new(false));
    let others = async {
        sleep(MINUTE).await;
        let interrupt = async {
            sleep(MINUTE).await;
            sim.take_calls();
            stop.store(true, Ordering::Relaxed);
            sleep(MINUTE).await;
            assert_eq!(sim.writes().len(), 0);
            sim.with(|world| world.stop_task(task));
        };
        tokio::join!(stack.delete(), interrupt).0.expect(StackStatus::DeleteComplete);
    };
    let (conclusion, ()) = tokio::join!(drain_until(&sim, "--all --terminate", stop.clone()), others);
    assert_eq!((conclusion.ending, conclusion.is_restored), (Ending::Interrupted, Some(false)));
    assert!(conclusion.blockers[0].message.contains("left to the Delete of stack test"));
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_stack_that_adopts_the_provider_during_a_drain_keeps_its_fleet() {
    let (sim, instances) = cluster_with(hosts(2).sizes(2, 2, 4));
    sim.with(|world| {
        world.attach("web", &["blue"]);
        world.run_task(TaskSpec::new("web", "report").runs_for(2 * MINUTE));
    });
    let adopt = async {
        sleep(MINUTE).await;
        let properties =
            serde_json::json!({ "Cluster": "web", "CapacityProviders": ["blue"], "Adopt": true });
        sim.stack("test").create(&resource(properties)).await.expect(StackStatus::CreateComplete);
    };
    let (conclusion, ()) = tokio::join!(drain(&sim, "--all --terminate"), adopt);
    assert_eq!((conclusion.ending, conclusion.blockers[0].kind), (Ending::Failed, "claimed"));
    sleep(5 * MINUTE).await;
    assert!(instances.iter().all(|id| sim.instance(id).lifecycle == Lifecycle::InService));
    assert_in_service(&sim, (2, 2, 4));
}

#[tokio::test(start_paused = true)]
async fn a_killed_drain_counts_as_abandoned_once_its_deadline_has_passed() {
    let (sim, _) = cluster_with(hosts(2).sizes(2, 2, 4));
    sim.with(|world| world.run_task(TaskSpec::new("web", "report")));
    tokio::time::timeout(MINUTE, drain(&sim, "--group hosts")).await.unwrap_err();
    let findings = async || check::run(&mut observer(&sim), &["web".into()]).await.unwrap().findings;
    assert_eq!(findings().await.len(), 0);
    sleep(60 * MINUTE).await;
    assert!(findings().await[0].mend.contains("`ecs-capacity drain web --group hosts --undo`"));
    assert_done(&drain(&sim, "--group hosts --undo").await);
    assert_eq!(findings().await.len(), 0);
    assert_in_service(&sim, (2, 2, 4));
}
