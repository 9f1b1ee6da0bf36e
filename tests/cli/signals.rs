//! The real `ecs-capacity drain`, in real time: signals at each of its writes, and its question.
//!
//! A run is mostly waiting, so the runs of one test go side by side.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::join_all;
use simulator::*;
use tokio::io::AsyncWriteExt;

use crate::harness::*;
use crate::support::{leftover_tags, simulator_with};

const DRAIN: &str = "drain web --all --terminate --yes --json";
/// The first call of each stage, in order. The list of tasks that it waits for is read at the fourth.
const STAGES: [&str; 10] = [
    "CreateOrUpdateTags",
    "SuspendProcesses",
    "UpdateContainerInstancesState",
    "ListTasks",
    "UpdateAutoScalingGroup",
    "SetInstanceProtection",
    "TagResource",
    "PutClusterCapacityProviders",
    "ResumeProcesses",
    "DeleteTags",
];
const SIZES: (u32, u32, u32) = (2, 2, 4);
/// As `nohup` and a script's background jobs leave them.
const IGNORING_SIGNALS: [&str; 4] = ["sh", "-c", r#"trap '' HUP INT TERM; exec "$@""#, "sh"];

struct Site {
    sim: Simulator,
    shell: Shell,
    task: TaskId,
}

impl Site {
    async fn new() -> Self {
        let sim = simulator_with(1, Params::quick(), Switches::default());
        let task = sim.with(|world| {
            world.add_cluster("web");
            world.add_group(hosts(2).sizes(2, 2, 4).protected());
            world.add_provider(ProviderSpec::new("blue", "hosts"));
            world.attach("web", &["blue"]);
            world.run_task(TaskSpec::new("web", "report"))
        });
        Self { shell: Shell::new(&sim).await, sim, task }
    }

    /// Sends `signal` as the stage's call arrives. The job ends a little after the hosts are DRAINING.
    async fn signalled(&self, wrapper: &[&str], signal: &'static str, stage: &str) -> std::process::Output {
        let child = self.shell.command_under(wrapper, DRAIN).spawn().unwrap();
        let (pid, was_sent) = (child.id().unwrap(), Arc::new(OnceLock::new()));
        let (sent, is_waiting_stage) = (was_sent.clone(), stage == "ListTasks");
        self.sim.inject(
            Rule::before(stage, move |world| {
                if !is_waiting_stage || world.registered_in("web").all(|it| it.status == Status::Draining) {
                    let kill = || {
                        std::process::Command::new("sh")
                            .args(["-c", &format!("kill -{signal} {pid}")])
                            .status()
                    };
                    sent.get_or_init(|| assert!(kill().unwrap().success()));
                }
            })
            .times(u32::MAX),
        );
        let output = self.ending_the_job(child.wait_with_output()).await.unwrap();
        assert!(was_sent.get().is_some(), "{stage} was never called: {output:?}");
        output
    }

    async fn ending_the_job<T>(&self, work: impl Future<Output = T>) -> T {
        let job = async {
            let is_draining =
                |world: &mut World| world.registered_in("web").all(|it| it.status == Status::Draining);
            self.sim.wait_until(Duration::from_secs(300), is_draining).await;
            tokio::time::sleep(Duration::from_secs(4)).await;
            self.sim.with(|world| world.stop_task(self.task));
            std::future::pending().await
        };
        tokio::select! { result = work => result, never = job => never }
    }

    async fn run(&self, line: &str) -> Output {
        self.ending_the_job(Output::of(self.shell.command(line).spawn().unwrap())).await
    }

    fn assert_emptied(&self, stage: &str) {
        let (cluster, group) = (self.sim.cluster("web"), self.sim.group("hosts"));
        let left =
            (self.sim.registered_in("web").len(), cluster.providers.len(), group.max, group.suspended.len());
        assert_eq!(left, (0, 0, 0, 0), "at {stage}");
        // A dead writer's intent expires, and the next writer removes it.
        assert!(leftover_tags(&self.sim).iter().all(|(_, key)| key.contains(":intent:")), "at {stage}");
        self.sim.assert_no_violations();
    }
}

fn has_detached_by(stage: &str) -> bool {
    STAGES.iter().skip_while(|it| **it != "PutClusterCapacityProviders").any(|it| *it == stage)
}

async fn interrupt(wrapper: &[&str], signal: &'static str, stage: &str) {
    let site = Site::new().await;
    let output = site.signalled(wrapper, signal, stage).await;
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    if has_detached_by(stage) {
        assert_eq!((output.status.code(), &report["result"]), (Some(0), &"done".into()), "at {stage}");
        site.assert_emptied(stage);
    } else {
        assert_eq!((output.status.code(), &report["is_restored"]), (Some(130), &true.into()), "at {stage}");
        assert!(site.sim.cluster("web").has("blue"), "at {stage}");
        assert_in_service(&site.sim, SIZES);
    }
    assert_eq!(leftover_tags(&site.sim), [], "at {stage}");
}

#[tokio::test]
async fn ctrl_c_at_each_stage_puts_the_fleet_back_until_the_provider_is_detached() {
    join_all(STAGES.map(|stage| interrupt(&[], "INT", stage))).await;
}

#[tokio::test]
async fn signals_that_the_parent_ignores_still_stop_it_safely() {
    let with = |signal| join_all(STAGES.map(|stage| interrupt(&IGNORING_SIGNALS, signal, stage)));
    tokio::join!(with("INT"), interrupt(&IGNORING_SIGNALS, "TERM", "ListTasks"));
}

#[tokio::test]
async fn a_hangup_that_the_parent_ignores_stops_nothing() {
    let site = Site::new().await;
    assert!(site.signalled(&IGNORING_SIGNALS, "HUP", "ListTasks").await.status.success());
    site.assert_emptied("ListTasks");
}

#[tokio::test]
async fn after_a_kill_at_each_stage_the_same_command_finishes() {
    join_all(STAGES.map(async |stage| {
        let site = Site::new().await;
        assert_eq!(site.signalled(&[], "KILL", stage).await.status.code(), None);
        let output = site.run(DRAIN).await;
        assert_eq!(output.code, 0, "at {stage}: {output:?}");
        site.assert_emptied(stage);
    }))
    .await;
}

#[tokio::test]
async fn after_a_kill_at_each_stage_undo_puts_the_group_back() {
    join_all(STAGES.map(async |stage| {
        let site = Site::new().await;
        site.signalled(&[], "KILL", stage).await;
        // The last call ends the drain, and then only its name leads to the group.
        let line =
            if stage == "DeleteTags" { DRAIN.replace("--all", "--group hosts") } else { DRAIN.to_owned() };
        let output = site.run(&format!("{line} --undo")).await;
        assert_eq!(output.code, 0, "at {stage}: {output:?}");
        assert_eq!(output.stdout.contains("blue is not attached"), has_detached_by(stage), "at {stage}");
        assert_in_service(&site.sim, SIZES);
    }))
    .await;
}

#[tokio::test]
async fn on_a_terminal_it_asks_and_only_yes_goes_on() {
    let script = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
    for (answer, code, ending) in [("\n", 1, "Declined"), ("no\n", 1, "Declined"), (" Yes \n", 0, "Done")] {
        let site = Site::new().await;
        let mut child =
            site.shell.command_under(&["python3", "-c", script], "drain web --all").spawn().unwrap();
        child.stdin.as_mut().unwrap().write_all(answer.as_bytes()).await.unwrap();
        let output = site.ending_the_job(Output::of(child)).await;
        assert!(
            ["drain 2 instances", "Type yes", ending].iter().all(|it| output.text(code).contains(it)),
            "{output:?}"
        );
        assert_eq!(site.sim.writes().is_empty(), code == 1);
    }
}

#[tokio::test]
async fn the_batches_of_one_step_take_two_lines() {
    let sim = simulator_with(1, Params::quick(), Switches::default());
    sim.with(|world| {
        world.add_cluster("web");
        world.add_group(hosts(30));
    });
    let shell = Shell::new(&sim).await;
    let output = Output::of(shell.command("drain web --group hosts --yes").spawn().unwrap()).await;
    assert_eq!(output.code, 0, "{}", output.stderr);
    assert_eq!(output.stderr.matches("to DRAINING").count(), 1, "{}", output.stderr);
    assert!(output.stderr.contains("set 10 instances to DRAINING\nand the same 2 more times\n"));
}
