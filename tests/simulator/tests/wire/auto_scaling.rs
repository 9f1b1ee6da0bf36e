use std::time::Duration;

use serde_json::json;
use simulator::*;

use crate::client::*;

async fn terminate(via: &Connector, id: &str) -> Result<String, String> {
    let fields = format!("InstanceId={id}&ShouldDecrementDesiredCapacity=true");
    scaling(via, "TerminateInstanceInAutoScalingGroup", &fields).await
}

fn one_group(spec: GroupSpec) -> (Simulator, Connector, Vec<String>) {
    let sim = Simulator::new(1);
    sim.with(|world| world.add_cluster("web"));
    let hosts = sim.with(|world| world.add_group(spec));
    (sim.clone(), sim.connector_for(&json!({})), hosts)
}

#[tokio::test(start_paused = true)]
async fn lowering_the_size_kills_busy_hosts_and_spares_protected_and_standby_ones() {
    let (sim, client, hosts) = one_group(GroupSpec::new("a-hosts", "web", 3));
    let task = sim.with(|world| {
        world.set_protection(&hosts[1], true);
        world.enter_standby(&hosts[2]);
        world.run_task(TaskSpec::new("web", "job").on_instance(&hosts[0]))
    });
    scaling(&client, "UpdateAutoScalingGroup", "MaxSize=0").await.unwrap();
    pass(62).await;
    assert!(sim.task(task).killed);
    assert_eq!(violations(&sim), [ViolationKind::TaskKilled]);
    assert_eq!(sim.registered_in("web").into_iter().map(|host| host.id).collect::<Vec<_>>(), hosts[1..]);
}

#[tokio::test(start_paused = true)]
async fn only_a_request_with_stop_tasks_may_stop_tasks() {
    let (sim, client, _) = one_group(GroupSpec::new("a-hosts", "web", 1));
    let allowed = sim.connector_for(&json!({ "ResourceProperties": { "OnDrainTimeout": "stoptasks" } }));
    for (via, expected) in [(allowed, 0), (client, 1)] {
        let task = sim.task(sim.with(|world| world.run_task(TaskSpec::new("web", "job"))));
        let arn = sim.params().ecs_arn("task", &format!("web/{}", task.arn_id()));
        ecs(&via, "StopTask", json!({ "task": arn })).await.unwrap();
        assert_eq!(sim.violations().len(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn termination_ignores_protection_but_not_the_minimum() {
    let (sim, client, hosts) = one_group(GroupSpec::new("a-hosts", "web", 2).sizes(1, 2, 2).protected());
    terminate(&client, &hosts[0]).await.unwrap();
    refused(terminate(&client, &hosts[1]).await, "desiredSize equals minSize (1)");
    pass(60).await;
    refused(terminate(&client, &hosts[0]).await, "Instance Id not found");
    assert_eq!(sim.instances_of("a-hosts").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_disconnected_agent_stays_registered_after_termination() {
    let (sim, client, hosts) = one_group(GroupSpec::new("a-hosts", "web", 1));
    sim.with(|world| world.disconnect_agent(&hosts[0]));
    terminate(&client, &hosts[0]).await.unwrap();
    pass(60).await;
    let input = json!({ "containerInstance": sim.registered_in("web")[0].container_instance_id() });
    ecs(&client, "DeregisterContainerInstance", input).await.unwrap();
    assert!(sim.registered_in("web").is_empty());
}

#[tokio::test(start_paused = true)]
async fn hooks_hold_an_instance_until_each_is_completed_or_times_out() {
    let (sim, client, hosts) =
        one_group(GroupSpec::new("a-hosts", "web", 1).hook("mine", Duration::from_secs(300)));
    sim.with(|world| {
        world.switches.ecs_completes_draining_hook = false;
        world.add_provider(ProviderSpec::new("a", "a-hosts"));
        world.attach("web", &["a"]);
    });
    terminate(&client, &hosts[0]).await.unwrap();
    let fields =
        format!("InstanceId={}&LifecycleHookName={DRAINING_HOOK}&LifecycleActionResult=CONTINUE", hosts[0]);
    scaling(&client, "CompleteLifecycleAction", &fields).await.unwrap();
    refused(scaling(&client, "CompleteLifecycleAction", &fields).await, "No active Lifecycle Action");
    pass(290).await;
    let described = scaling(&client, "DescribeAutoScalingGroups", "").await.unwrap();
    assert!(described.contains("<LifecycleState>Terminating:Wait</LifecycleState>"));
    pass(71).await;
    assert!(sim.instances_of("a-hosts").is_empty());
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn suspended_processes_stop_launches_and_scheduled_actions() {
    let (sim, client, hosts) = one_group(GroupSpec::new("a-hosts", "web", 1));
    let processes = "ScalingProcesses.member.1=Launch&ScalingProcesses.member.2=ScheduledActions";
    scaling(&client, "SuspendProcesses", processes).await.unwrap();
    sim.with(|world| {
        world.vanish(&hosts[0]);
        world.schedule_action("a-hosts", Duration::from_secs(10), (5, 5, 5));
    });
    pass(100).await;
    assert!(sim.instances_of("a-hosts").is_empty());
    scaling(&client, "ResumeProcesses", "").await.unwrap();
    pass(100).await;
    assert_eq!(sim.registered_in("web").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_warm_pool_with_a_minimum_survives_a_maximum_of_zero() {
    let (sim, client, _) = one_group(GroupSpec::new("a-hosts", "web", 1).warm_pool(2, None));
    scaling(&client, "UpdateAutoScalingGroup", "MaxSize=0").await.unwrap();
    pass(100).await;
    assert_eq!(scaling(&client, "DescribeWarmPool", "").await.unwrap().matches("Warmed:Stopped").count(), 2);
    refused(scaling(&client, "DeleteWarmPool", "").await, "ResourceInUse");
    scaling(&client, "DeleteWarmPool", "ForceDelete=true").await.unwrap();
    pass(100).await;
    assert_eq!((sim.instances_of("a-hosts").len(), sim.group("a-hosts").warm_pool), (0, None));
}

#[tokio::test(start_paused = true)]
async fn an_instance_refresh_replaces_all_but_protected_instances() {
    let (sim, _, hosts) = one_group(GroupSpec::new("a-hosts", "web", 3));
    sim.with(|world| {
        world.set_protection(&hosts[0], true);
        world.start_instance_refresh("a-hosts");
    });
    pass(600).await;
    let is_old: Vec<_> = sim.instances_of("a-hosts").iter().map(|host| hosts.contains(&host.id)).collect();
    assert_eq!(is_old, [true, false, false]);
}

/// Gives the fewest and the most instances that were in service, and the seconds until all were new.
async fn replace_ten(start: impl FnOnce(&mut World)) -> (usize, usize, u64) {
    let (sim, _, old) = one_group(GroupSpec::new("a-hosts", "web", 10).protected());
    sim.with(start);
    let (mut fewest, mut most, mut seconds) = (10, 10, 0);
    while sim.instances_of("a-hosts").iter().any(|host| old.contains(&host.id)) {
        let in_service =
            sim.instances_of("a-hosts").iter().filter(|it| it.lifecycle == Lifecycle::InService).count();
        (fewest, most, seconds) = (fewest.min(in_service), most.max(in_service), seconds + 1);
        pass(1).await;
    }
    pass(100).await;
    assert_eq!((sim.instances_of("a-hosts").len(), sim.group("a-hosts").suspended.len()), (10, 0));
    assert!(!sim.with(|world| world.is_replacing("a-hosts")));
    (fewest, most, seconds)
}

#[tokio::test(start_paused = true)]
async fn an_instance_refresh_keeps_within_its_percentages_and_waits_for_each_warm_up() {
    let refresh = |min_healthy_percent, max_healthy_percent, warmup| {
        let warmup = std::time::Duration::from_secs(warmup);
        let preferences =
            Refresh { min_healthy_percent, max_healthy_percent, warmup, replaces_protected: true };
        replace_ten(move |world| world.start_instance_refresh_with("a-hosts", preferences))
    };
    assert!(matches!(refresh(90, 100, 0).await, (9, ..=10, 330..360)));
    assert!(matches!(refresh(90, 100, 300).await, (9, ..=10, 3030..3060)));
    assert!(matches!(refresh(100, 200, 10).await, (10, 20, 100..110)));
}

#[tokio::test(start_paused = true)]
async fn a_rolling_update_terminates_first_unless_that_would_leave_too_few() {
    let roll = |policy| replace_ten(move |world| world.start_rolling_update("a-hosts", policy));
    assert!(matches!(roll(RollingUpdate::default()).await, (9, 10, 600..630)));
    assert!(matches!(roll(RollingUpdate { batch_size: 5, min_in_service: 10 }).await, (10, 15, 150..160)));
}

#[tokio::test(start_paused = true)]
async fn managed_scaling_follows_the_tasks_and_protects_busy_hosts() {
    let (sim, client, _) = one_group(GroupSpec::new("a-hosts", "web", 0));
    sim.with(|world| {
        world.add_provider(ProviderSpec::new("a", "a-hosts").termination_protection());
        world.attach("web", &["a"]);
        world.add_service(ServiceSpec::new("web", "api", 25).on("a"));
    });
    pass(300).await;
    assert_eq!(
        sim.group("a-hosts").desired,
        2,
        "the first step is two, and the next waits for their warm-up"
    );
    pass(200).await;
    assert_eq!((sim.group("a-hosts").desired, sim.service("web", "api").running), (3, 25));
    let host = sim.instances_of("a-hosts").remove(0).id;
    let fields = format!("InstanceIds.member.1={host}&ProtectedFromScaleIn=false");
    scaling(&client, "SetInstanceProtection", &fields).await.unwrap();
    pass(61).await;
    assert!(sim.instance(&host).protected);
    sim.with(|world| world.delete_service("web", "api"));
    pass(1200).await;
    assert!(sim.instances_of("a-hosts").is_empty());
}
