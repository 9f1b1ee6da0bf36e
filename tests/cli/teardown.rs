//! For each teardown, the preview says what the Delete then does.

use insta::assert_snapshot;
use serde_json::json;
use simulator::*;

use crate::comparison::*;
use crate::harness::*;
use crate::support::{PROVIDERS, SERVICE_STRATEGY, SETTINGS};

#[tokio::test(start_paused = true)]
async fn a_group_with_a_minimum_is_emptied() {
    let it = Teardown::of(hosts(2).sizes(2, 2, 4)).await;
    assert_snapshot!(it.text().await.text(0));
    it.assert_success_is_foreseen(2).await;
}

#[tokio::test(start_paused = true)]
async fn a_protected_instance_with_a_daemon_is_terminated() {
    let it = Teardown::of(hosts(1).protected()).await;
    it.sim.with(|world| world.add_service(ServiceSpec::daemon("web", "logs")));
    it.assert_success_is_foreseen(1).await;
}

#[tokio::test(start_paused = true)]
async fn a_provider_detached_by_hand_is_still_emptied() {
    let it = Teardown::of(hosts(2).protected()).await;
    it.sim.with(|world| world.detach("web", "blue"));
    tokio::time::sleep(MINUTE).await;
    it.assert_success_is_foreseen(2).await;
}

#[tokio::test(start_paused = true)]
async fn an_instance_held_by_hooks_is_released() {
    let it = Teardown::of(hosts(2).hook("save-logs", 5 * MINUTE)).await;
    it.sim.with(|world| world.terminate(&it.instances[0]));
    it.assert_success_is_foreseen(2).await;
}

#[tokio::test(start_paused = true)]
async fn a_task_that_is_stopping_is_waited_for() {
    let it = Teardown::of(hosts(1)).await;
    it.sim.with(|world| {
        let task = world.run_task(TaskSpec::new("web", "report").stop_time(2 * MINUTE));
        world.stop_task(task);
    });
    it.assert_success_is_foreseen(1).await;
}

#[tokio::test(start_paused = true)]
async fn a_task_that_never_ends_is_named_and_fails_the_delete() {
    let it = Teardown::of(hosts(2)).await;
    it.sim.with(|world| world.run_task(TaskSpec::new("web", "report")));
    assert_snapshot!(it.text().await.text(3));
    it.assert_fails_as(&it.preview(3).await, 1).await;
}

#[tokio::test(start_paused = true)]
async fn a_task_that_ends_in_25_minutes_gives_the_best_case() {
    let it = Teardown::of(hosts(2)).await;
    it.sim.with(|world| world.run_task(TaskSpec::new("web", "report").runs_for(25 * MINUTE)));
    it.assert_succeeds_as(&it.preview(3).await, 2).await;
}

#[tokio::test(start_paused = true)]
async fn an_event_that_allows_stopping_tasks_says_how_many() {
    let it =
        Teardown::with_options(hosts(2), json!({ "OnDrainTimeout": "StopTasks", "DrainTimeout": 60 })).await;
    it.sim.with(|world| world.run_task(TaskSpec::new("web", "report")));
    let preview = it.preview_event(0).await;
    assert_eq!(Effects::foreseen(&preview).stopped_tasks, 1);
    it.assert_succeeds_as(&preview, 2).await;
}

#[tokio::test(start_paused = true)]
async fn a_service_that_is_being_deleted_is_waited_for() {
    let it = Teardown::of(hosts(2)).await;
    it.sim.with(|world| {
        world.add_service(ServiceSpec::new("web", "api", 2).on("blue").stop_time(3 * MINUTE));
        world.delete_service("web", "api");
    });
    it.assert_success_is_foreseen(2).await;
}

#[tokio::test(start_paused = true)]
async fn a_service_that_names_the_provider_refuses() {
    let it = Teardown::of(hosts(2)).await;
    it.sim.with(|world| world.add_service(ServiceSpec::new("web", "api", 2).on("blue")));
    assert_snapshot!(it.text().await.text(1));
    it.assert_fails_as(&it.preview(1).await, 0).await;
}

#[tokio::test(start_paused = true)]
async fn a_service_with_nowhere_else_to_run_refuses() {
    let it = Teardown::of(hosts(2)).await;
    it.sim.with(|world| world.add_service(ServiceSpec::new("web", "api", 2).launch_type(LaunchType::Ec2)));
    it.assert_fails_as(&it.preview(1).await, 0).await;
}

#[tokio::test(start_paused = true)]
async fn a_service_that_the_other_hosts_have_no_room_for_refuses() {
    let it = Teardown::of(hosts(2)).await;
    it.sim.with(|world| {
        world.add_service(ServiceSpec::new("web", "api", 4).launch_type(LaunchType::Ec2));
        world.add_group(GroupSpec::new("small", "web", 1).slots(3));
    });
    assert_snapshot!(it.text().await.text(1));
    it.assert_fails_as(&it.preview(1).await, 0).await;
}

#[tokio::test(start_paused = true)]
async fn a_service_with_somewhere_else_to_run_moves() {
    let it = Teardown::of(hosts(2)).await;
    it.sim.with(|world| {
        world.add_service(ServiceSpec::new("web", "api", 2).launch_type(LaunchType::Ec2));
        world.add_instance(Some("web"));
    });
    let preview = it.preview(0).await;
    assert_eq!(preview["assumptions"], json!([]));
    it.assert_succeeds_as(&preview, 2).await;
}

#[tokio::test(start_paused = true)]
async fn a_fleet_whose_tasks_the_function_only_counts_is_foreseen_too() {
    let it = Teardown::of(hosts(6).slots(100)).await;
    it.sim.with(|world| {
        world.add_service(ServiceSpec::new("web", "api", 600).launch_type(LaunchType::Ec2));
        world.add_service(ServiceSpec::daemon("web", "logs"));
        world.add_group(GroupSpec::new("spare", "web", 6).slots(100));
    });
    it.assert_success_is_foreseen(6).await;
}

#[tokio::test(start_paused = true)]
async fn attachments_that_take_a_minute_to_settle_are_waited_for() {
    let it = Teardown::of(hosts(0)).await;
    it.sim.with(|world| world.make_busy("web", MINUTE));
    it.assert_success_is_foreseen(0).await;
}

#[tokio::test(start_paused = true)]
async fn standby_a_warm_pool_a_lost_agent_and_a_suspended_terminate_do_not_defeat_it() {
    let it = Teardown::of(hosts(3).warm_pool(2, Some(2)).suspended("Terminate")).await;
    it.sim.with(|world| {
        world.enter_standby(&it.instances[0]);
        world.disconnect_agent(&it.instances[1]);
    });
    it.assert_success_is_foreseen(5).await;
}

#[tokio::test(start_paused = true)]
async fn instances_that_never_registered_go_with_the_stack_that_made_their_group() {
    Teardown::of(hosts(2).never_registering()).await.assert_success_is_foreseen(2).await;
}

fn stray(it: &Teardown) {
    it.sim.with(|world| {
        world.add_cluster("other");
        world.register_in(&it.instances[0], "other");
    });
}

#[tokio::test(start_paused = true)]
async fn a_staying_group_that_serves_another_cluster_is_only_detached() {
    let mut properties = attaching("blue");
    properties["OnDelete"] = json!("Drain");
    let it = Teardown::of_group_made_by_hand(properties).await;
    stray(&it);
    it.assert_success_is_foreseen(0).await;
    it.assert_left(Status::Active);
}

#[tokio::test(start_paused = true)]
async fn a_stray_goes_with_its_group_if_it_is_idle_and_refuses_if_it_is_busy() {
    let it = Teardown::of(hosts(2)).await;
    stray(&it);
    it.assert_success_is_foreseen(2).await;

    let it = Teardown::of(hosts(2)).await;
    stray(&it);
    it.sim.with(|world| world.run_task(TaskSpec::new("other", "report")));
    it.assert_fails_as(&it.preview(1).await, 0).await;
}

#[tokio::test(start_paused = true)]
async fn a_retained_group_is_only_detached_and_gets_a_note() {
    let it =
        Teardown::of_template(attached_fleet(hosts(2)).select("Group").deletion_policy(Policy::Retain)).await;
    assert_snapshot!(it.text().await.text(0));
    it.assert_success_is_foreseen(0).await;
    it.assert_left(Status::Active);
}

#[tokio::test(start_paused = true)]
async fn a_group_made_by_hand_is_left_draining() {
    let it = Teardown::of_group_made_by_hand(attaching("blue")).await;
    let preview = it.preview(0).await;
    assert_eq!(actions(&preview), ["drain", "detach", "set-default"]);
    it.assert_succeeds_as(&preview, 0).await;
    it.assert_left(Status::Draining);
}

#[tokio::test(start_paused = true)]
async fn the_root_is_deleted_with_its_nested_stacks_unless_it_retains_them() {
    for (policy, terminated) in [(Policy::Delete, 2), (Policy::Retain, 0)] {
        let root = Template::new().nested("Fleet", fleet(hosts(2))).deletion_policy(policy);
        let it = Teardown::of_template(root.nested("Inner", resource(attaching("blue")))).await;
        it.assert_succeeds_as(&it.preview_stack("test", 0).await, terminated).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_nested_stack_that_is_deleted_alone_leaves_its_parents_group() {
    let mut it = Teardown::of_template(fleet(hosts(2)).nested("Inner", resource(attaching("blue")))).await;
    it.stacks.remove(0);
    it.assert_succeeds_as(&it.preview_stack(it.stacks[0].name(), 0).await, 0).await;
    it.assert_left(Status::Active);
}

#[tokio::test(start_paused = true)]
async fn a_resource_that_its_policy_retains_gets_no_delete() {
    let itself = resource(attaching("blue")).deletion_policy(Policy::Retain);
    let by_its_stack =
        Template::new().nested("Inner", resource(attaching("blue"))).deletion_policy(Policy::Retain);
    for template in [by_its_stack, itself] {
        let (sim, _) = cluster_with(hosts(2));
        let stack = create_stack(&sim, &template).await;
        let preview = Shell::new(&sim).await.run("preview-delete web --stack test").await;
        stack.delete().await.expect(StackStatus::DeleteComplete);
        assert!(sim.cluster("web").has("blue"));
        assert!(!preview.text(0).contains("detach blue"), "{}", preview.stdout);
    }
}

#[tokio::test(start_paused = true)]
async fn an_event_supposes_its_stacks_deletion_unless_the_stack_is_cleaning_up() {
    let it = Teardown::of(hosts(2)).await;
    let supposed = it.preview_event(0).await;
    assert_eq!(
        supposed["assumptions"],
        json!(["the Delete is sent because its whole stack is being deleted"])
    );
    assert_eq!(Effects::foreseen(&supposed).terminated, 2);

    it.stacks[0].pretend(Phase::CleaningUp);
    let preview = it.preview_event(0).await;
    assert_eq!((actions(&preview), &preview["assumptions"]), (vec!["detach", "set-default"], &json!([])));
    assert_eq!(it.send_delete().await.1, Effects::foreseen(&preview));
    it.assert_left(Status::Active);
}

#[tokio::test(start_paused = true)]
async fn on_delete_is_followed() {
    Teardown::with_options(hosts(2), json!({ "OnDelete": "Detach" }))
        .await
        .assert_success_is_foreseen(0)
        .await;

    // The Delete succeeds, and then CloudFormation can't delete the provider that it leaves attached.
    let it = Teardown::with_options(hosts(2), json!({ "OnDelete": "Retain" })).await;
    it.assert_succeeds_as(&it.preview_stack("test", 1).await, 0).await;
    assert!(
        it.stacks[0].delete().await.expect(StackStatus::DeleteFailed).failures().contains("Delete Provider:")
    );
}

#[tokio::test(start_paused = true)]
async fn detaching_under_a_standalone_task_is_for_ecs_to_decide() {
    let it = Teardown::with_options(hosts(1), json!({ "OnDelete": "Detach" })).await;
    it.sim.with(|world| world.run_task(TaskSpec::new("web", "report").on("blue")));
    assert_eq!(it.preview(3).await["requests"][0]["blockers"][0]["kind"], "may-be-in-use");
    assert_eq!(it.delete().await.0.status, AnswerStatus::Failed);
}

#[tokio::test(start_paused = true)]
async fn a_delete_that_failed_can_be_previewed_again() {
    let it = Teardown::of(hosts(2)).await;
    it.sim.with(|world| world.add_service(ServiceSpec::new("web", "api", 2).on("blue")));
    it.stacks[0].delete().await.expect(StackStatus::DeleteFailed);
    it.sim.with(|world| world.delete_service("web", "api"));
    // A retried deletion can keep the group, so its instances are left to CloudFormation.
    let preview = it.preview(0).await;
    assert_eq!(actions(&preview), ["drain", "detach", "set-default"]);
    it.assert_succeeds_as(&preview, 0).await;
    it.assert_left(Status::Draining);
}

#[tokio::test(start_paused = true)]
async fn of_two_resources_that_hold_one_provider_the_last_retires_it() {
    let it =
        Teardown::of_template(attached_fleet(hosts(2)).custom("Twin", PROVIDERS, attaching("blue"))).await;
    let preview = it.shell.run("preview-delete web --stack test --json").await.json();
    assert_eq!(preview["requests"][0]["changes"], json!([]));
    let terminate = json!({ "action": "terminate", "group": "hosts", "instances": 2 });
    assert!(preview["requests"][1]["changes"].as_array().unwrap().contains(&terminate), "{preview:#}");
}

#[tokio::test(start_paused = true)]
async fn a_stack_with_all_three_types_and_a_service_of_its_own() {
    let sim = crate::support::simulator();
    sim.with(|world| {
        world.add_cluster("web");
        world.add_instance(Some("web"));
        world.add_service(ServiceSpec::new("web", "legacy", 1));
    });
    let template = Template::new()
        .group("Group", hosts(2))
        .provider("Provider", ProviderSpec::new("blue", "hosts").managed_scaling(100))
        .custom("Providers", PROVIDERS, attaching("blue"))
        .custom(
            "Tuning",
            SETTINGS,
            json!({ "CapacityProvider": "blue", "ManagedScaling": { "TargetCapacity": 80 } }),
        )
        .service("Api", ServiceSpec::new("web", "api", 2).on("blue"))
        .depends_on(&["Providers"])
        .custom("Steering", SERVICE_STRATEGY, json!({ "Cluster": "web", "Service": "legacy" }))
        .depends_on(&["Providers"]);
    let stack = sim.stack("team");
    stack.create(&template).await.expect(StackStatus::CreateComplete);
    let shell = Shell::new(&sim).await;

    let by_name = shell.run("preview-delete web --stack team").await;
    assert_snapshot!(by_name.text(0));
    assert_eq!(shell.run(&format!("preview-delete web --stack {}", stack.id())).await, by_name);
    stack.delete().await.expect(StackStatus::DeleteComplete);
    assert_eq!(sim.service("web", "legacy").launch_type(), Some(LaunchType::Ec2));
    assert_eq!((sim.registered_in("web").len(), sim.cluster("web").providers.len()), (1, 0));
}
