//! `preview-delete` of a whole stack, with no cluster named.

use insta::assert_snapshot;
use serde_json::json;
use simulator::*;

use crate::comparison::{MINUTE, resource};
use crate::drain::native_stack;
use crate::harness::*;
use crate::support::{PROVIDERS, simulator};

async fn created(template: &Template) -> (Simulator, Stack) {
    let sim = simulator();
    let stack = sim.stack("test");
    stack.create(template).await.expect(StackStatus::CreateComplete);
    tokio::time::sleep(2 * MINUTE).await;
    (sim, stack)
}

#[tokio::test(start_paused = true)]
async fn a_native_stack_that_would_get_stuck_is_told_how_to_drain() {
    let (sim, stack) = created(&native_stack()).await;
    assert_snapshot!(Shell::new(&sim).await.run("preview-delete --stack test").await.text(1));
    stack.delete().await.expect(StackStatus::DeleteFailed);
    assert_done(&drain(&sim, "--group hosts --terminate").await);
    assert_eq!(preview_delete(&sim).await["verdict"], "would-succeed");
    stack.delete().await.expect(StackStatus::DeleteComplete);
}

#[tokio::test(start_paused = true)]
async fn the_templates_own_options_are_used() {
    let mut properties = attaching("blue");
    (properties["DrainTimeout"], properties["OnDrainTimeout"]) = (json!("60"), json!("StopTasks"));
    let template = fleet(hosts(2)).custom("Providers", PROVIDERS, properties).yaml();
    let by_reference = |template: Template| template.written_as("StopTasks", json!({ "Ref": "Late" }));
    for (template, verdict) in [
        (template.clone(), "would-succeed"),
        (by_reference(template.clone()).parameter("Late", "StopTasks"), "would-succeed"),
        (by_reference(template).no_echo_parameter("Late", "StopTasks"), "could-not-tell"),
    ] {
        let (sim, _) = stack_of(&template).await;
        sim.with(|world| world.run_task(TaskSpec::new("web", "report")));
        let preview = preview_delete(&sim).await;
        assert_eq!(preview["verdict"], verdict, "{preview:#}");
        let says_so =
            preview["assumptions"].to_string().contains("OnDrainTimeout of Providers can't be resolved");
        assert_eq!(says_so, verdict == "could-not-tell");
    }
}

#[tokio::test(start_paused = true)]
async fn every_cluster_of_the_deployment_is_covered_unless_one_is_named() {
    let part = |name: &str| {
        Template::new()
            .cluster("Cluster", name)
            .group("Group", GroupSpec::new(name, name, 1).protected())
            .provider("Provider", ProviderSpec::new(&format!("{name}-hosts"), name))
            .custom(
                "Providers",
                PROVIDERS,
                json!({ "Cluster": name, "CapacityProviders": [format!("{name}-hosts")] }),
            )
    };
    let (sim, stack) =
        created(&Template::new().nested("Jobs", part("jobs")).nested("Web", part("web"))).await;
    let preview = preview_delete(&sim).await;
    assert_eq!(
        (texts(&preview["requests"], "path"), &preview["verdict"]),
        (vec!["Web/Providers", "Jobs/Providers"], &json!("would-succeed"))
    );
    let shell = Shell::new(&sim).await;
    let one = shell.run("preview-delete jobs --stack test --json").await.json();
    assert_eq!(
        (texts(&one["requests"], "path"), &one["verdict"]),
        (vec!["Jobs/Providers"], &json!("would-succeed"))
    );
    shell.run("preview-delete --stack tset").await.assert_error(&["stack tset was not found"]);
    stack.delete().await.expect(StackStatus::DeleteComplete);
}

#[tokio::test(start_paused = true)]
async fn what_our_delete_leaves_in_the_way_is_named() {
    let with_cluster = || attached_fleet(hosts(1).protected()).cluster("Cluster", "web");
    let mut retaining = attaching("blue");
    retaining["OnDelete"] = json!("Retain");
    type Interference = fn(&mut World);
    let cases: [(Template, Interference, &[&str]); 4] = [
        (with_cluster(), |world| drop(world.add_instance(Some("web"))), &["instances"]),
        (with_cluster(), |world| world.add_service(ServiceSpec::daemon("web", "logs")), &["services"]),
        (with_cluster().group("Group", hosts(1).deletion_protected()), |_| {}, &["deletion-protection"]),
        (
            with_cluster().custom("Providers", PROVIDERS, retaining),
            |_| {},
            &["attached-provider", "instances", "protected-instances"],
        ),
    ];
    for (template, interfere, kinds) in cases {
        let (sim, stack) = created(&template).await;
        sim.with(interfere);
        let preview = preview_delete(&sim).await;
        assert_eq!(
            (texts(&preview["obstacles"], "kind"), &preview["verdict"]),
            (kinds.to_vec(), &json!("would-be-refused"))
        );
        stack.delete().await.expect(StackStatus::DeleteFailed);
    }
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_cannot_be_resolved_is_not_guessed() {
    let template = resource(json!({ "Cluster": "web", "CapacityProviders": ["FARGATE"] }))
        .deletion_policy(Policy::when("IsLive", Policy::Retain, Policy::Delete))
        .no_echo_parameter("Stage", "live")
        .condition("IsLive", Condition::equals("Stage", "live"));
    let preview = preview_delete(&stack_of(&template).await.0).await;
    assert_eq!(preview["verdict"], "could-not-tell");
    assert!(
        texts(&preview["unknowns"], "")[0].starts_with("the DeletionPolicy of Providers can't be resolved")
    );
}

#[tokio::test(start_paused = true)]
async fn a_second_preview_reads_no_task_definition_again() {
    let (sim, _) = stack_of(&attached_fleet(hosts(2))).await;
    sim.with(|world| {
        world.add_service(ServiceSpec::new("web", "api", 4).launch_type(LaunchType::Ec2));
        world.add_group(GroupSpec::new("small", "web", 1).slots(3));
    });
    let shell = Shell::new(&sim).await;
    let first = shell.run("preview-delete --stack test").await;
    assert!(first.text(1).contains("too little room"));
    assert_eq!(
        (&shell.run("preview-delete --stack test").await, sim.count("DescribeTaskDefinition")),
        (&first, 1)
    );

    let file =
        std::fs::read_dir(shell.home.path().join(".cache/ecs-capacity")).unwrap().next().unwrap().unwrap();
    std::fs::write(file.path(), "{ half").unwrap();
    assert_eq!(
        (&shell.run("preview-delete --stack test").await, sim.count("DescribeTaskDefinition")),
        (&first, 2)
    );
}
