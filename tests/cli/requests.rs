//! `preview` of Creates and Updates.

use insta::assert_snapshot;
use serde_json::json;
use simulator::*;

use crate::harness::*;
use crate::support::{SERVICE_STRATEGY, SETTINGS};

#[tokio::test(start_paused = true)]
async fn a_create_attaches_and_leaves_a_managed_instances_provider_alone() {
    let (sim, _) = cluster_with(hosts(1));
    sim.with(|world| world.add_managed_instances_provider("managed", "web", 1));
    let output = Shell::new(&sim).await.preview(&Request::create(attaching("blue")), "--json").await;
    assert_snapshot!(output.text(0));
}

#[tokio::test(start_paused = true)]
async fn a_refusal_is_in_the_functions_words() {
    let (sim, _) = cluster_with(hosts(1));
    deploy(&sim, Request::create(attaching("blue")).stack("first")).await;
    let shell = Shell::new(&sim).await;
    let invalid = json!({ "Cluster": "web", "OnDelete": "Destroy", "Adoptt": true });
    for properties in [attaching("blue"), attaching("missing"), json!({ "Cluster": "nowhere" }), invalid] {
        let request = Request::create(properties);
        let output = shell.preview(&request, "--json").await;
        output.text(1);
        let answer = sim.ask(request).await;
        assert_eq!(answer.status, AnswerStatus::Failed);
        let blockers = output.json()["requests"][0]["blockers"].as_array().unwrap().clone();
        assert!(!blockers.is_empty());
        for blocker in blockers {
            assert!(
                answer.reason.contains(blocker["message"].as_str().unwrap()),
                "{blocker}: {}",
                answer.reason
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_swap_shows_its_cleanup_too() {
    let (sim, _) = cluster_with(hosts(2));
    let id = deploy(&sim, Request::create(attaching("blue"))).await;
    sim.with(|world| {
        world.add_service(ServiceSpec::new("web", "api", 2));
        world.add_group(GroupSpec::new("new-hosts", "web", 2));
        world.add_provider(ProviderSpec::new("green", "new-hosts"));
    });
    let update = Request::update(&id, attaching("blue"), attaching("green"));
    assert_snapshot!(Shell::new(&sim).await.preview(&update, "").await.text(0));

    deploy(&sim, update).await;
    deploy(&sim, Request::delete(&id, attaching("blue"))).await;
    assert_eq!(sim.service("web", "api").strategy(), strategy(&[("green", 1, 0)]));
    assert_eq!(Vec::from_iter(sim.instances_of("hosts").iter().map(|it| it.status)), [Status::Draining; 2]);
    assert_eq!(sim.cluster("web").providers, ["green"]);
}

#[tokio::test(start_paused = true)]
async fn an_update_cannot_tell_whether_its_template_keeps_the_stacks_group() {
    let (sim, stack) = stack_of(&attached_fleet(hosts(2))).await;
    let without_blue = json!({ "Cluster": "web", "CapacityProviders": ["FARGATE"] });
    let update = Request::update(&stack.physical_id("Providers").unwrap(), attaching("blue"), without_blue);
    assert_snapshot!(Shell::new(&sim).await.preview(&update, "").await.text(0));
}

#[tokio::test(start_paused = true)]
async fn settings_show_each_field_that_changes() {
    let (sim, _) = cluster_with(hosts(1));
    let properties = json!({
        "CapacityProvider": "blue",
        "ManagedScaling": { "Status": "ENABLED", "TargetCapacity": 80, "MinimumScalingStepSize": 1 },
    });
    let request = Request::create(properties).resource_type(SETTINGS).logical_id("Tuning");
    assert_snapshot!(Shell::new(&sim).await.preview(&request, "").await.text(0));
}

#[tokio::test(start_paused = true)]
async fn a_service_is_steered_unless_code_deploy_has_it() {
    let (sim, _) = cluster_with(hosts(1));
    sim.with(|world| {
        world.add_service(ServiceSpec::new("web", "api", 1));
        world.add_service(ServiceSpec::new("web", "shop", 1).controller(Controller::CodeDeploy));
    });
    deploy(&sim, Request::create(attaching("blue"))).await;
    let shell = Shell::new(&sim).await;
    let steer =
        |name| Request::create(json!({ "Cluster": "web", "Service": name })).resource_type(SERVICE_STRATEGY);
    assert!(shell.preview(&steer("api"), "").await.text(0).contains("move service api to blue (weight 1)"));
    assert!(shell.preview(&steer("shop"), "").await.text(1).contains("shop is a CODE_DEPLOY service"));
}

#[tokio::test(start_paused = true)]
async fn a_delete_says_so_if_it_succeeds_only_because_the_cluster_is_missing() {
    let sim = crate::support::simulator();
    let output =
        Shell::new(&sim).await.preview(&Request::delete("invented", attaching("blue")), "--json").await;
    assert!(output.text(0).contains("this cluster does not exist: web"));
}

#[tokio::test(start_paused = true)]
async fn a_cleanup_that_would_be_refused_decides_the_verdict() {
    let (sim, _) = cluster_with(hosts(2));
    let id = deploy(&sim, Request::create(attaching("blue"))).await;
    sim.with(|world| world.add_cluster("other"));
    sim.with(|world| world.add_service(ServiceSpec::new("web", "api", 2).on("blue")));
    // The Update is in another cluster, so only the cleanup meets the service.
    let update = Request::update(
        &id,
        attaching("blue"),
        json!({ "Cluster": "other", "CapacityProviders": ["FARGATE"] }),
    );
    let output = Shell::new(&sim).await.preview(&update, "--json").await;
    output.text(1);
    assert_eq!(texts(&output.json()["requests"], "verdict"), ["would-succeed", "would-be-refused"]);
}

#[tokio::test(start_paused = true)]
async fn a_strategy_that_moves_to_another_clusters_service_of_the_same_name_redeploys_both() {
    let sim = crate::support::simulator();
    for cluster in ["a", "b"] {
        sim.with(|world| {
            world.add_cluster(cluster);
            world.add_group(GroupSpec::new(cluster, cluster, 1));
            world.add_provider(ProviderSpec::new(&format!("{cluster}-hosts"), cluster));
            world.attach(cluster, &[&format!("{cluster}-hosts")]);
            world.add_service(ServiceSpec::new(cluster, "web", 1).launch_type(LaunchType::Ec2));
        });
    }
    let steering = |cluster: &str| {
        let strategy = json!([{ "CapacityProvider": format!("{cluster}-hosts"), "Weight": 1 }]);
        json!({ "Cluster": cluster, "Service": "web", "CapacityProviderStrategy": strategy })
    };
    let id = deploy(&sim, Request::create(steering("a")).resource_type(SERVICE_STRATEGY)).await;
    let update = Request::update(&id, steering("a"), steering("b")).resource_type(SERVICE_STRATEGY);
    let output = Shell::new(&sim).await.preview(&update, "").await;
    let (forward, cleanup) = output.text(0).split_once("Then, in cleanup").unwrap();
    assert!(
        forward.contains("move service web to b-hosts")
            && cleanup.contains("move service web to its launch type")
    );
}
