//! `check`.

use std::time::Duration;

use cluster_capacity_providers::check::{FindingKind, Report};
use cluster_capacity_providers::cli::check;
use insta::assert_snapshot;
use serde_json::{Value, json};
use simulator::*;
use tokio::time::sleep;

use crate::harness::*;
use crate::support::{PROVIDERS, SERVICE_STRATEGY, SETTINGS, simulator};

/// All three resource types, on a provider of this name. Service `api` is steered to it.
fn all_three(provider: &str, target_capacity: u32) -> Template {
    all_three_with(provider, target_capacity, |properties| properties)
}

fn all_three_with(provider: &str, target_capacity: u32, edit: fn(Value) -> Value) -> Template {
    let group = format!("{provider}-hosts");
    let strategy = json!([{ "CapacityProvider": provider, "Weight": 1 }]);
    let mut properties = attaching(provider);
    properties["CapacityProviders"] = json!([provider, "FARGATE"]);
    let tuning =
        json!({ "CapacityProvider": provider, "ManagedScaling": { "TargetCapacity": target_capacity } });
    let steering = json!({ "Cluster": "web", "Service": "api", "CapacityProviderStrategy": strategy });
    Template::new()
        .group("Group", GroupSpec::new(&group, "web", 2))
        .provider("Provider", ProviderSpec::new(provider, &group))
        .custom("Providers", PROVIDERS, edit(properties))
        .custom("Settings", SETTINGS, edit(tuning))
        .custom("Steering", SERVICE_STRATEGY, edit(steering))
        .depends_on(&["Providers"])
}

async fn healthy() -> (Simulator, Stack) {
    let sim = simulator();
    sim.with(|world| {
        world.add_cluster("web");
        world.add_group(GroupSpec::new("others", "web", 2));
        world.add_service(ServiceSpec::new("web", "api", 2));
    });
    let stack = sim.stack("test");
    stack.create(&all_three("blue", 80)).await.expect(StackStatus::CreateComplete);
    (sim, stack)
}

fn change_everything(sim: &Simulator) {
    sim.with(|world| {
        world.service_mut("web", "api").deployments[0].strategy.clear();
        world.set_default_strategy("web", &[]);
        world.detach("web", "blue");
        world.detach("web", "FARGATE");
        world.provider_mut("blue").settings.target_capacity = 55;
    });
}

async fn report(sim: &Simulator) -> Report {
    check::run(&mut observer(sim), &[]).await.unwrap()
}

async fn kinds(sim: &Simulator) -> Vec<FindingKind> {
    report(sim).await.findings.iter().map(|finding| finding.kind).collect()
}

#[tokio::test(start_paused = true)]
async fn a_healthy_cluster_has_no_drift() {
    let shell = Shell::new(&healthy().await.0).await;
    for line in ["check", "check web", "check arn:aws:ecs:us-east-1:123456789012:cluster/web web"] {
        assert_eq!(shell.run(line).await.text(0), "No drift in 1 cluster\n");
    }
}

#[tokio::test(start_paused = true)]
async fn each_change_by_hand_is_found_with_its_mend() {
    let (sim, _) = healthy().await;
    change_everything(&sim);
    let shell = Shell::new(&sim).await;
    assert_snapshot!(shell.run("check web").await.text(1));
    let findings = shell.run("check --json").await.json()["findings"].clone();
    assert_eq!(
        Vec::from_iter(findings.as_array().unwrap().iter().map(|it| it["kind"].as_str().unwrap())),
        ["default-changed", "provider-detached", "strategy-changed", "provider-detached", "settings-changed"]
    );
}

#[tokio::test(start_paused = true)]
async fn an_update_of_any_property_mends_each_difference() {
    let (sim, stack) = healthy().await;
    change_everything(&sim);
    let touched = |mut properties: Value| {
        properties["ServiceTimeout"] = json!(3000);
        properties
    };
    stack.update(&all_three_with("blue", 80, touched)).await.expect(StackStatus::UpdateComplete);
    assert_eq!(kinds(&sim).await, []);
}

#[tokio::test(start_paused = true)]
async fn the_claims_of_a_deleted_stack_are_found_even_if_its_name_is_used_again() {
    let retain = |template: Template, id| template.select(id).deletion_policy(Policy::Retain);
    let template = ["Group", "Provider", "Providers"].into_iter().fold(attached_fleet(hosts(1)), retain);
    let (sim, stack) = stack_of(&template).await;
    stack.delete().await.expect(StackStatus::DeleteComplete);
    sim.stack(&format!("{}-again", stack.id())).create(&Template::new()).await;
    assert_eq!(kinds(&sim).await, [FindingKind::StackDeleted; 2]);
    let mend = &report(&sim).await.findings[1].mend;
    let key =
        sim.provider("blue").tags.into_keys().find(|key| key.starts_with("capacity-providers:")).unwrap();
    assert!(mend.contains("aws ecs untag-resource") && mend.contains(&key), "{mend}");
}

#[tokio::test(start_paused = true)]
async fn a_delete_that_was_killed_leaves_an_abandoned_drain() {
    let (sim, stack) = stack_of(&attached_fleet(hosts(2))).await;
    sim.with(|world| world.run_task(TaskSpec::new("web", "report")));
    let kill = async {
        sleep(Duration::from_secs(60)).await;
        assert_eq!(kinds(&sim).await, []);
        sim.inject(Rule::hang("DescribeClusters"));
        sim.inject(Rule::hang("DescribeCapacityProviders"));
    };
    tokio::join!(stack.delete(), kill).0.expect(StackStatus::DeleteFailed);
    sim.kill_invocations();
    sim.heal();
    use FindingKind::*;
    assert_eq!(kinds(&sim).await, [UnfinishedDelete, UnfinishedDelete, AbandonedDrain]);
}

#[tokio::test(start_paused = true)]
async fn a_replaced_generation_that_a_policy_retains_is_found() {
    let retained = |properties| {
        fleet(hosts(1)).custom("Providers", PROVIDERS, properties).update_replace_policy(Policy::Retain)
    };
    let (sim, stack) = stack_of(&retained(json!({ "Cluster": "web", "CapacityProviders": ["blue"] }))).await;
    stack.update(&retained(json!({ "Cluster": "web", "CapacityProviders": ["FARGATE"] }))).await;
    assert_eq!(kinds(&sim).await, [FindingKind::UnfinishedDelete]);
}

#[tokio::test(start_paused = true)]
async fn an_edited_claim_and_a_deleted_cluster_are_found() {
    let (sim, _) = stack_of(&attached_fleet(hosts(0))).await;
    sim.with(|world| world.cluster_mut("web").tags.insert("capacity-providers:default:x".into(), "2".into()));
    assert_eq!(kinds(&sim).await, [FindingKind::UnreadableClaim]);
    sim.with(|world| world.delete_cluster("web")).unwrap();
    assert_eq!(kinds(&sim).await, [FindingKind::ClusterDeleted]);
}

#[tokio::test(start_paused = true)]
async fn a_note_is_shown_and_is_not_drift() {
    let (sim, stack) =
        stack_of(&attached_fleet(hosts(2)).select("Group").deletion_policy(Policy::Retain)).await;
    stack.delete().await.expect(StackStatus::DeleteComplete);
    assert!(
        Shell::new(&sim).await.run("check web").await.text(0).contains("left 2 instances of group hosts")
    );
}

#[tokio::test(start_paused = true)]
async fn no_moment_of_a_swap_a_rollback_or_a_deletion_shows_drift() {
    let (sim, stack) = healthy().await;
    let deploy = async {
        stack.update(&all_three("green", 70)).await.expect(StackStatus::UpdateComplete);
        sleep(Duration::from_secs(20)).await;
        stack.update(&all_three("red", 60).failing("Bad")).await.expect(StackStatus::UpdateRollbackComplete);
        sleep(Duration::from_secs(20)).await;
        stack.delete().await.expect(StackStatus::DeleteComplete);
        sleep(Duration::from_secs(20)).await;
    };
    let mut skipped = 0;
    let watch = async {
        loop {
            let report = report(&sim).await;
            assert!(report.findings.is_empty(), "at {:?}: {:#?}", sim.elapsed(), report.findings);
            skipped += report.busy_stacks.len();
            sleep(Duration::from_secs(5)).await;
        }
    };
    tokio::select! { biased; () = deploy => {}, () = watch => {} }
    assert!(skipped > 20, "{skipped}");
}

#[tokio::test(start_paused = true)]
async fn a_difference_that_only_one_look_shows_is_not_reported() {
    let (sim, _) = stack_of(&attached_fleet(hosts(1))).await;
    sim.with(|world| world.set_default_strategy("web", &[]));
    sim.inject(
        Rule::before("ListStacks", |world| world.set_default_strategy("web", &[("blue", 1, 0)])).times(1),
    );
    assert_eq!(kinds(&sim).await, []);
    assert_eq!(sim.count("ListStacks"), 2);
}

#[tokio::test(start_paused = true)]
async fn a_failed_read_is_never_taken_for_no_drift() {
    let (sim, _) = healthy().await;
    let shell = Shell::new(&sim).await;
    shell.run("check web nope").await.assert_error(&["cluster nope was not found"]);
    for action in [
        "ecs:ListClusters",
        "ecs:DescribeClusters",
        "ecs:DescribeCapacityProviders",
        "ecs:ListServices",
        "ecs:DescribeServices",
        "autoscaling:DescribeAutoScalingGroups",
        "cloudformation:ListStacks",
    ] {
        sim.inject(Rule::fail(action.split_once(':').unwrap().1, 403, "AccessDenied", "no"));
        shell.run("check").await.assert_error(&[action]);
        sim.heal();
    }
}

/// In process, so that the time is simulated.
#[tokio::test(start_paused = true)]
async fn a_hundred_clusters_take_two_calls_each_and_under_ten_seconds() {
    let sim = simulator();
    for number in 0..100 {
        let (cluster, provider) = (format!("cluster-{number}"), format!("provider-{number}"));
        sim.with(|world| {
            world.add_cluster(&cluster);
            world.add_group(GroupSpec::new(&provider, &cluster, 1));
            world.add_provider(ProviderSpec::new(&provider, &provider));
            (0..5).for_each(|it| world.add_service(ServiceSpec::new(&cluster, &format!("service-{it}"), 0)));
        });
        let properties = json!({ "Cluster": cluster, "CapacityProviders": [provider] });
        sim.stack(&cluster).create(&Template::new().custom("Providers", PROVIDERS, properties)).await;
    }
    sim.take_calls();
    let started = sim.elapsed();
    let report = check::run(&mut observer(&sim).brief(), &[]).await.unwrap();
    let (took, calls) = (sim.elapsed() - started, sim.calls());
    println!("{} calls took {took:.2?}", calls.len());
    assert_eq!((report.clusters.len(), report.findings.len()), (100, 0));
    assert!(calls.len() <= 220 && calls.iter().all(Call::applied));
    assert!(took < Duration::from_secs(10), "{took:?}");
}
