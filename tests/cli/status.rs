//! `status`.

use std::time::{Duration, SystemTime};

use cluster_capacity_providers::cli::status;
use insta::assert_snapshot;
use serde_json::json;
use simulator::*;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::harness::*;
use crate::support::{PROVIDERS, simulator_with};

#[tokio::test(start_paused = true)]
async fn a_shared_cluster_shows_who_owns_what() {
    let (sim, _) = cluster_with(hosts(3).sizes(1, 3, 6).protected());
    sim.with(|world| {
        world.add_group(GroupSpec::new("gpu-hosts", "web", 1));
        world.add_provider(ProviderSpec::new("gpu", "gpu-hosts"));
        world.attach("web", &["gpu"]);
    });
    deploy(&sim, Request::create(attaching("blue")).stack("platform")).await;
    let theirs = json!({ "Cluster": "web", "CapacityProviders": ["gpu", "FARGATE"], "Adopt": true });
    deploy(&sim, Request::create(theirs).stack("research")).await;
    sim.with(|world| {
        world.add_service(ServiceSpec::new("web", "api", 4));
        world.add_service(ServiceSpec::new("web", "trainer", 1).on("gpu"));
    });
    let shell = Shell::new(&sim).await;
    assert_snapshot!(shell.run("status web").await.text(0));
    assert_snapshot!(shell.run("status web --json").await.text(0));
}

#[tokio::test(start_paused = true)]
async fn a_stuck_native_stack_gets_a_next_step_for_each_obstacle() {
    let (sim, instances) = cluster_with(hosts(3).sizes(2, 3, 6).protected());
    sim.with(|world| {
        world.attach("web", &["blue"]);
        world.detach("web", "blue");
        world.disconnect_agent(&instances[0]);
        world.add_instance(Some("web"));
        world.add_managed_instances_provider("managed", "web", 1);
        world.run_task(TaskSpec::new("web", "report").on_instance(&instances[1]));
    });
    assert_snapshot!(Shell::new(&sim).await.run("status web").await.text(0));
}

#[tokio::test(start_paused = true)]
async fn a_name_an_arn_and_a_batch_environment_mean_the_same_cluster() {
    let sim = crate::support::simulator();
    let environment = sim.with(|world| world.add_compute_environment("jobs", "jobs_Batch_1", false));
    let shell = Shell::new(&sim).await;
    let by_name = shell.run("status jobs_Batch_1").await;
    assert!(by_name.text(0).contains("Nothing blocks deleting the cluster"));
    for arn in [sim.params().ecs_arn("cluster", "jobs_Batch_1"), environment] {
        assert_eq!(shell.run(&format!("status {arn}")).await, by_name);
    }
}

/// Deletes a stack that retains these resources, and gives the status that shows its Delete's note.
async fn status_after_retaining(logical_ids: &[&str]) -> String {
    let retain = |template: Template, id: &&str| template.select(id).deletion_policy(Policy::Retain);
    let (sim, stack) = stack_of(&logical_ids.iter().fold(attached_fleet(hosts(2)), retain)).await;
    let outcome = stack.delete().await.expect(StackStatus::DeleteComplete);
    let shell = Shell::new(&sim).await;
    let status = shell.run("status web --json").await.json();
    let note = &outcome.event("Delete", "Providers").reason;
    assert!(note.starts_with("left 2 instances of group hosts"), "{note}");
    assert!(status.to_string().contains(&format!(r#""note":"{note}""#)), "{status:#}");
    shell.run("status web").await.text(0).to_owned()
}

#[tokio::test(start_paused = true)]
async fn the_note_of_a_delete_outlasts_its_stack() {
    assert_snapshot!(status_after_retaining(&["Group", "Provider"]).await);
}

#[tokio::test(start_paused = true)]
async fn the_note_of_a_delete_outlasts_its_provider() {
    assert!(status_after_retaining(&["Group"]).await.contains("left 2 instances of group hosts"));
}

#[tokio::test(start_paused = true)]
async fn a_retained_instance_is_counted() {
    let (sim, instances) = cluster_with(hosts(3));
    sim.with(|world| {
        world.attach("web", &["blue"]);
        world.retain(&instances[0]);
    });
    let shell = Shell::new(&sim).await;
    assert!(shell.run("status web").await.text(0).contains("2 in service, 1 retained"));
    assert_eq!(
        shell.run("status web --json").await.json()["providers"][0]["group"]["instances"]["retained"],
        1
    );
}

/// A Delete that has been waiting a minute for one task of this family.
async fn stuck_drain(family: &str) -> (Simulator, TaskId) {
    let (sim, stack) = stack_of(&attached_fleet(hosts(3))).await;
    let task = sim.with(|world| world.run_task(TaskSpec::new("web", family)));
    begin_delete(&sim, &stack);
    tokio::time::sleep(Duration::from_secs(60)).await;
    (sim, task)
}

#[tokio::test(start_paused = true)]
async fn a_drain_shows_what_it_waits_for() {
    let (sim, _) = stuck_drain("report").await;
    let output = Shell::new(&sim).await.run("status web").await;
    // The second at which the drain begins is not this test's business.
    let without_time =
        |word: &str| if word.starts_with("2027-01-01T") { "[time]".to_owned() } else { word.to_owned() };
    let without_times = |line: &str| line.split(' ').map(without_time).collect::<Vec<_>>().join(" ");
    assert_snapshot!(output.text(0).lines().map(without_times).collect::<Vec<_>>().join("\n"));
}

#[tokio::test(start_paused = true)]
async fn the_deadline_that_a_drain_shows_is_when_it_fails() {
    let mut properties = attaching("blue");
    properties["DrainTimeout"] = json!(120);
    let (sim, stack) = stack_of(&fleet(hosts(1)).custom("Providers", PROVIDERS, properties)).await;
    sim.with(|world| world.run_task(TaskSpec::new("web", "report")));
    let look = async {
        tokio::time::sleep(Duration::from_secs(60)).await;
        json!(status::read(&mut observer(&sim), "web").await.unwrap())
    };
    let (outcome, status) = tokio::join!(stack.delete(), look);
    let shown = status["providers"][0]["group"]["drain_deadline"].as_str().unwrap();
    let shown: SystemTime = chrono::DateTime::parse_from_rfc3339(shown).unwrap().into();
    assert!(outcome.failures().contains("120 seconds") && status["deletes"][0]["failure"].is_null());
    assert!(sim.now().duration_since(shown).unwrap() < Duration::from_secs(15));
}

#[tokio::test(start_paused = true)]
async fn a_delete_that_has_failed_says_so_and_watch_exits_with_1() {
    let (sim, stack) = stack_of(&attached_fleet(hosts(1))).await;
    sim.with(|world| world.add_service(ServiceSpec::new("web", "api", 1).on("blue")));
    stack.delete().await.expect(StackStatus::DeleteFailed);
    let shell = Shell::new(&sim).await;
    let output = shell.run("status web").await;
    assert!(output.text(0).contains("Failed Delete in stack test") && !output.stdout.contains("Held up"));
    let watched = shell.run("status web --watch").await;
    assert_eq!((watched.code, &watched.stdout), (1, &output.stdout));
    assert!(
        watched.stderr.starts_with("The Delete of stack test has failed: service api uses"),
        "{watched:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn watch_says_so_when_the_drain_that_it_follows_fails() {
    let (sim, _) = cluster_with(hosts(1));
    sim.with(|world| {
        world.attach("web", &["blue"]);
        world.run_task(TaskSpec::new("web", "report"));
    });
    let watch = async {
        tokio::time::sleep(Duration::from_secs(10)).await;
        status::watch(&mut observer(&sim), "web").await.unwrap()
    };
    assert!(tokio::join!(drain(&sim, "--all --timeout 30"), watch).1.has_failed);
}

#[tokio::test(start_paused = true)]
async fn a_list_and_a_default_that_were_replaced_by_hand_are_shown_as_drift() {
    let (sim, _) = stack_of(&attached_fleet(hosts(0))).await;
    sim.with(|world| {
        world.attach("web", &["FARGATE"]);
        world.set_default_strategy("web", &[("FARGATE", 1, 0)]);
        world.detach("web", "blue");
    });
    assert_snapshot!(Shell::new(&sim).await.run("status web").await.text(0));
}

#[tokio::test(start_paused = true)]
async fn hosts_on_an_old_launch_template_are_counted() {
    let (sim, _) = cluster_with(hosts(2));
    sim.with(|world| {
        world.attach("web", &["blue"]);
        let group = world.group_mut("hosts");
        group.launch_template_version = "2".into();
        world.schedule_action("hosts", Duration::ZERO, (0, 3, 10));
    });
    tokio::time::sleep(Duration::from_secs(120)).await;
    for (version, outdated) in [("2", 2), ("1", 1), ("3", 3), ("$Latest", 2), ("$Default", 0)] {
        sim.with(|world| world.group_mut("hosts").launch_template_version = version.into());
        let status = status::read(&mut observer(&sim), "web").await.unwrap();
        assert_eq!(json!(status)["providers"][0]["group"]["instances"]["outdated"], outdated, "{version}");
        assert_eq!(status.to_string().contains("not on the current launch template"), outdated > 0);
    }
}

#[tokio::test(start_paused = true)]
async fn text_from_aws_cannot_drive_the_terminal() {
    let (sim, _) = stuck_drain("a\u{1b}[2J\u{9b}\u{7}\r\u{202e}\u{e0041}é\u{301}b").await;
    let shell = Shell::new(&sim).await;
    for line in ["status web", "status web --json", "preview-delete web --stack test"] {
        let output = shell.run(line).await;
        assert!(output.stdout.contains("a\\u001b[2J\\u009b"), "{output:?}");
        assert!(output.stdout.contains("\\u202e\\udb40\\udc41é\u{301}b"), "{output:?}");
        assert!(!output.stdout.chars().any(|c| c.is_control() && c != '\n'), "{output:?}");
    }
}

#[tokio::test]
async fn watch_follows_a_drain_to_its_end() {
    let sim = simulator_with(1, Params::quick(), Switches::default());
    let stack = create_stack(&sim, &attached_fleet(hosts(2))).await;
    let task = sim.with(|world| world.run_task(TaskSpec::new("web", "report")));
    let shell = Shell::new(&sim).await;
    begin_delete(&sim, &stack);
    let is_draining = |world: &mut World| world.registered_in("web").all(|it| it.status == Status::Draining);
    assert!(sim.wait_until(Duration::from_secs(60), is_draining).await);

    let mut child = shell.command("status web --watch --json").spawn().unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines();
    assert_eq!(progress.next_line().await.unwrap().unwrap(), "1 of 2 instances empty; waiting for 1 task");
    sim.with(|world| world.stop_task(task));
    let output = Output::of(child).await;
    assert_eq!((output.code, &output.json()["registered"]["total"]), (0, &json!(0)));
    assert!(sim.cluster("web").providers.is_empty());
    shell.assert_no_writes();
}

#[tokio::test(start_paused = true)]
async fn watch_returns_at_once_when_nothing_drains() {
    let output = Shell::new(&cluster_with(hosts(1)).0).await.run("status web --watch").await;
    assert_eq!((output.code, output.stderr.as_str()), (0, "No drain is under way.\n"));
}

/// In process, so that the time is simulated.
#[tokio::test(start_paused = true)]
async fn five_thousand_instances_are_summed_up_at_the_pace_of_the_rate_budget() {
    let (sim, _) = cluster_with(hosts(5000));
    sim.with(|world| {
        world.attach("web", &["blue"]);
        for number in 0..100 {
            world.add_service(ServiceSpec::new("web", &format!("service-{number}"), 100).on("blue"));
        }
    });
    let mut observer = observer(&sim);
    let started = sim.elapsed();
    let text = status::read(&mut observer, "web").await.unwrap().to_string();
    let took = (sim.elapsed() - started).as_secs_f64();
    assert!(text.contains("5000 instances (5000 active) with 10000 tasks"), "{text}");
    assert!(text.lines().count() < 30, "{text}");

    // The budget is half of each of AWS's limits, and the slowest bucket sets the pace.
    let calls = sim.calls();
    let need = |(bucket, rate): (Bucket, Rate)| {
        let made = calls.iter().filter(|call| call.bucket == Some(bucket)).count() as f64;
        (made - rate.burst / 2.0) / (rate.refill_per_second / 2.0)
    };
    let needed = sim.params().rates.into_iter().map(need).fold(0.0, f64::max);
    println!(
        "{} calls took {took:.2} s, and need {needed:.2} s; {} lines",
        calls.len(),
        text.lines().count()
    );
    assert!(calls.len() <= 115 && calls.iter().all(Call::applied));
    assert!(took <= 1.2 * needed, "{took} s, where the calls need {needed} s");
}
