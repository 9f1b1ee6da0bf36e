//! `drain`, on fleets that none of our resources holds.

use std::time::Duration;

use cluster_capacity_providers::cli::drain::{Conclusion, Ending};
use insta::assert_snapshot;
use simulator::*;
use tokio::time::sleep;

use crate::comparison::MINUTE;
use crate::harness::*;
use crate::support::{leftover_tags, simulator, simulator_with};

const DAY: Duration = Duration::from_secs(86_400);

/// Only AWS's own resources.
pub fn native_stack() -> Template {
    Template::new()
        .cluster("Cluster", "web")
        .group("Group", hosts(3).sizes(2, 3, 6).protected())
        .depends_on(&["Cluster"])
        .provider("Provider", ProviderSpec::new("blue", "hosts"))
        .association("Association", "web", &["blue"])
        .service("Api", ServiceSpec::new("web", "api", 3).launch_type(LaunchType::Ec2))
        .depends_on(&["Association"])
}

/// Its deletion has failed, and a job still runs on it.
async fn stuck_stack(is_job_on_provider: bool) -> (Simulator, Stack, TaskId) {
    let sim = simulator();
    let stack = sim.stack("test");
    stack.create(&native_stack()).await.expect(StackStatus::CreateComplete);
    sleep(2 * MINUTE).await;
    let job = TaskSpec::new("web", "report").runs_for(DAY);
    let task = sim.with(|world| world.run_task(if is_job_on_provider { job.on("blue") } else { job }));
    stack.delete().await.expect(StackStatus::DeleteFailed);
    (sim, stack, task)
}

/// The job ends by itself, three minutes into the drain.
async fn rescue(sim: &Simulator, task: TaskId, options: &str) {
    let job = async {
        sleep(3 * MINUTE).await;
        assert_eq!(sim.task(task).last_status, TaskStatus::Running);
        sim.with(|world| world.stop_task(task));
    };
    assert_done(&tokio::join!(drain(sim, options), job).0);
    assert_eq!((sim.count("StopTask"), leftover_tags(sim)), (0, vec![]));
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_stuck_native_stack_deletes_after_one_drain() {
    for options in ["--all", "--provider blue", "--group hosts"] {
        let (sim, stack, task) = stuck_stack(true).await;
        assert!(sim.cluster("web").has("blue"));
        rescue(&sim, task, &format!("{options} --terminate")).await;
        stack.delete().await.expect(StackStatus::DeleteComplete);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stuck_native_stack_whose_provider_has_gone_deletes_after_one_drain() {
    for options in ["--all", "--provider blue", "--group hosts"] {
        let (sim, stack, task) = stuck_stack(false).await;
        assert_eq!(sim.provider("blue").status, Status::Inactive);
        rescue(&sim, task, &format!("{options} --terminate")).await;
        stack.delete().await.expect(StackStatus::DeleteComplete);
    }
}

fn attached(group: GroupSpec) -> Simulator {
    let (sim, _) = cluster_with(group);
    sim.with(|world| world.attach("web", &["blue"]));
    sim
}

#[tokio::test(start_paused = true)]
async fn a_group_that_never_had_a_provider_is_drained() {
    let sim = simulator();
    sim.with(|world| {
        world.add_cluster("web");
        world.add_group(hosts(2).protected());
    });
    assert_done(&drain(&sim, "--all --terminate").await);
    assert_eq!((sim.registered_in("web").len(), sim.group("hosts").max), (0, 0));
    // With nothing left, a second run is no error.
    for options in ["--all --terminate", "--group hosts --terminate"] {
        assert_done(&drain(&sim, options).await);
    }
}

#[tokio::test(start_paused = true)]
async fn standby_a_warm_pool_and_a_lost_agent_do_not_defeat_it() {
    let sim = attached(hosts(3).warm_pool(2, Some(2)).suspended("Terminate"));
    let running = sim.registered_in("web");
    sim.with(|world| {
        world.enter_standby(&running[0].id);
        world.disconnect_agent(&running[1].id);
    });
    assert_done(&drain(&sim, "--all --terminate").await);
    assert_eq!((sim.registered_in("web").len(), sim.instances_of("hosts").len()), (0, 0));
    sim.assert_no_violations();
}

/// Drains twenty minutes into a deletion that is waiting for the group.
async fn drain_during_deletion(emptying_locks_group: bool) -> (Conclusion, StackStatus) {
    let switches = Switches {
        stacks: StackSwitches { emptying_locks_group, ..Default::default() },
        ..Default::default()
    };
    let sim = simulator_with(1, Params::default(), switches);
    let stack = sim.stack("test");
    stack.create(&native_stack()).await.expect(StackStatus::CreateComplete);
    sleep(2 * MINUTE).await;
    let rescue = async {
        sleep(20 * MINUTE).await;
        assert_eq!(stack.status(), Some(StackStatus::DeleteInProgress));
        drain(&sim, "--all --terminate").await
    };
    let (outcome, conclusion) = tokio::join!(stack.delete(), rescue);
    sim.assert_no_violations();
    (conclusion, outcome.status)
}

#[tokio::test(start_paused = true)]
async fn a_drain_releases_a_deletion_that_is_still_waiting_for_the_group() {
    let (conclusion, status) = drain_during_deletion(false).await;
    assert_eq!(
        (conclusion.ending, conclusion.notes, status),
        (Ending::Done, vec![], StackStatus::DeleteComplete)
    );
}

#[tokio::test(start_paused = true)]
async fn hosts_of_a_group_that_takes_no_change_are_named_as_left() {
    let (conclusion, _) = drain_during_deletion(true).await;
    assert!(
        conclusion.notes[0]
            .starts_with("left 3 hosts alone, in no group or in one that Auto Scaling is deleting")
    );
}

#[tokio::test(start_paused = true)]
async fn late_reads_and_failed_calls_cost_no_task() {
    for seed in 0..8 {
        let sim =
            simulator_with(seed, Params::default(), Switches::random(&mut fastrand::Rng::with_seed(seed)));
        sim.with(|world| {
            world.add_cluster("web");
            world.add_group(hosts(3).protected());
            world.add_provider(ProviderSpec::new("blue", "hosts"));
            world.attach("web", &["blue"]);
            world.add_service(ServiceSpec::new("web", "api", 4).launch_type(LaunchType::Ec2));
            world.run_task(TaskSpec::new("web", "report").runs_for(2 * MINUTE));
            world.add_group(GroupSpec::new("spare", "web", 2));
        });
        sleep(MINUTE).await;
        sim.set_faults(Faults { stale_reads: Duration::from_secs(2), ..Faults::default() });
        sim.inject(Rule::lose_reply("SuspendProcesses").times(1));
        sim.inject(Rule::fail("UpdateContainerInstancesState", 500, "ServerException", "oops").times(2));
        assert_done(&drain(&sim, "--provider blue --terminate").await);
        assert_eq!((sim.registered_in("web").len(), leftover_tags(&sim)), (2, vec![]), "seed {seed}");
        sim.assert_no_violations();
    }
}

#[tokio::test(start_paused = true)]
async fn without_terminate_the_hosts_are_only_emptied_and_undo_brings_them_back() {
    let sim = attached(hosts(2).sizes(2, 2, 4).protected());
    sim.with(|world| {
        world.add_service(ServiceSpec::new("web", "api", 4).launch_type(LaunchType::Ec2));
        world.add_group(GroupSpec::new("spare", "web", 2));
    });
    let conclusion = drain(&sim, "--provider blue").await;
    assert_done(&conclusion);
    assert!(conclusion.notes[0].starts_with("left 2 instances of group hosts running and DRAINING"));
    let states = sim.instances_of("hosts").into_iter().map(|it| (it.lifecycle, it.status, it.protected));
    assert_eq!(Vec::from_iter(states), [(Lifecycle::InService, Status::Draining, true); 2]);
    assert!(sim.cluster("web").has("blue"));

    assert_done(&drain(&sim, "--provider blue --undo").await);
    assert_in_service(&sim, (2, 2, 4));
}

#[tokio::test(start_paused = true)]
async fn a_timeout_puts_the_fleet_back_unless_tasks_may_be_stopped() {
    let sim = attached(hosts(2).sizes(2, 2, 4));
    let task = sim.with(|world| world.run_task(TaskSpec::new("web", "report")));
    let conclusion = drain(&sim, "--all --terminate --timeout 90").await;
    assert_eq!((conclusion.ending, conclusion.is_restored), (Ending::Failed, Some(true)));
    assert!(conclusion.blockers[0].message.ends_with(
        "90 seconds allowed for draining: stop what is left, raise --timeout, or add --stop-tasks"
    ));
    assert_in_service(&sim, (2, 2, 4));

    assert_done(&drain(&sim, "--all --terminate --timeout 90 --stop-tasks").await);
    assert_eq!((sim.task(task).last_status, sim.registered_in("web").len()), (TaskStatus::Stopped, 0));
}

#[tokio::test(start_paused = true)]
async fn a_timeout_of_over_an_hour_is_waited_out() {
    let sim = attached(hosts(1));
    sim.with(|world| world.run_task(TaskSpec::new("web", "report").runs_for(62 * MINUTE)));
    assert_done(&drain(&sim, "--all --terminate --timeout 4000").await);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_denied_write_is_named_at_once_and_the_fleet_is_put_back() {
    let sim = attached(hosts(2).sizes(2, 2, 4));
    sim.inject(Rule::fail("UpdateAutoScalingGroup", 403, "AccessDenied", "no"));
    let conclusion = drain(&sim, "--all --terminate").await;
    assert!(conclusion.blockers[0].message.contains("autoscaling:UpdateAutoScalingGroup"), "{conclusion:?}");
    assert_eq!(sim.count("UpdateAutoScalingGroup"), 1);
    assert_in_service(&sim, (2, 2, 4));
}

#[tokio::test(start_paused = true)]
async fn all_spares_a_group_that_only_strayed_into_the_cluster() {
    let sim = simulator();
    sim.with(|world| {
        world.add_cluster("web");
        world.add_cluster("other");
        let instances = world.add_group(GroupSpec::new("hosts", "other", 3));
        world.register_in(&instances[0], "web");
    });
    let conclusion = drain(&sim, "--all --terminate").await;
    assert!(conclusion.notes[0].contains("serve cluster other"), "{conclusion:?}");
    assert_eq!(sim.writes().len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_shows_the_plan_and_what_all_leaves() {
    let sim = attached(hosts(2).protected());
    sim.with(|world| {
        world.attach("web", &["FARGATE"]);
        world.set_default_strategy("web", &[("blue", 1, 0)]);
        world.add_instance(Some("web"));
        world.add_managed_instances_provider("managed", "web", 1);
    });
    let shell = Shell::new(&sim).await;
    assert_snapshot!(shell.run("drain web --all --terminate --dry-run").await.text(0));
    let report = shell.run("drain web --all --dry-run --json").await.json();
    assert_eq!(
        (&report["result"], &report["plan"]["changes"][0]["action"]),
        (&"planned".into(), &"drain".into())
    );
}

#[tokio::test(start_paused = true)]
async fn the_vetoes_hold_and_change_nothing() {
    let on_provider = ServiceSpec::new("web", "api", 2).on("blue");
    let stranded = ServiceSpec::new("web", "api", 2).launch_type(LaunchType::Ec2);
    for (service, cause) in [(on_provider, "uses capacity provider blue"), (stranded, "no other instance")] {
        let sim = attached(hosts(2));
        sim.with(|world| world.add_service(service));
        let output =
            Shell::new(&sim).await.run("drain web --all --terminate --stop-tasks --yes --json").await;
        assert!(output.text(1).contains(cause) && output.json()["result"] == "refused", "{output:?}");
    }
    let shell = Shell::new(&attached(hosts(2).deletion_protected())).await;
    assert!(shell.run("drain web --all --terminate --yes").await.text(1).contains("deletion"));
}

#[tokio::test(start_paused = true)]
async fn bad_input_is_named_and_changes_nothing() {
    let sim = attached(hosts(2));
    sim.with(|world| {
        world.add_cluster("other");
        world.add_group(GroupSpec::new("theirs", "other", 1));
        world.add_provider(ProviderSpec::new("red", "theirs"));
    });
    let shell = Shell::new(&sim).await;
    for (options, cause) in [
        ("--all", "there is no terminal: add --yes"),
        ("--yes --provider bleu", "capacity provider bleu"),
        ("--yes --provider FARGATE", "not an Auto Scaling capacity provider"),
        ("--yes --group hostz", "group hostz was not found"),
        ("--yes --group theirs", "group theirs has no host in cluster web"),
        ("--yes --provider blue red", "group theirs has no host in cluster web"),
        ("--yes --provider arn:aws:ecs:eu-west-1:123456789012:capacity-provider/blue", "--region eu-west-1"),
    ] {
        shell.run(&format!("drain web --terminate {options}")).await.assert_error(&[cause]);
    }
    for options in ["--yes", "--yes --all --group hosts", "--yes --all --timeout 99999"] {
        assert_eq!(shell.run(&format!("drain web {options}")).await.code, 2);
    }
    let by_name = shell.run("drain web --dry-run --provider blue").await;
    let (provider, group) =
        (sim.params().ecs_arn("capacity-provider", "blue"), sim.params().group_arn("hosts"));
    for options in [format!("--provider {provider}"), format!("--group {group}")] {
        assert_eq!(shell.run(&format!("drain web --dry-run {options}")).await, by_name);
    }
}
