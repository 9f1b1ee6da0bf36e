//! What holds a rollout or an instance up, and the promises that go with it.

use std::time::Duration;

use serde_json::json;
use simulator::*;

use crate::client::*;

fn one_group(spec: GroupSpec) -> (Simulator, Vec<String>) {
    let sim = Simulator::new(1);
    let hosts = sim.with(|world| {
        world.add_cluster("web");
        world.add_group(spec)
    });
    (sim, hosts)
}

fn hosts() -> GroupSpec {
    GroupSpec::new("a-hosts", "web", 2).protected()
}

async fn set_status(sim: &Simulator, via: &Connector, status: &str) {
    let ids: Vec<_> = sim.instances_of("a-hosts").iter().map(Instance::container_instance_id).collect();
    let input = json!({ "containerInstances": ids, "status": status });
    ecs(via, "UpdateContainerInstancesState", input).await.unwrap();
}

fn deletion(sim: &Simulator) -> (serde_json::Value, Connector) {
    let event = sim.issue(sim.event(Request::delete("id", json!({ "Cluster": "web" })))).event;
    let connector = sim.connector_for(&event);
    (event, connector)
}

#[tokio::test(start_paused = true)]
async fn steps_bakes_and_pause_hooks_keep_the_old_tasks_running() {
    let api = || ServiceSpec::new("web", "api", 2).on("a").percent(0, 100);
    for (service, minutes, ends_on) in [
        (api().shift(Shift::BlueGreen, 15), 15, "b"),
        (api().shift(Shift::Linear { step_percent: 10, step_minutes: 6 }, 0), 54, "b"),
        (api().shift(Shift::Canary { percent: 5, minutes: 10 }, 5), 15, "b"),
        (api().shift(Shift::BlueGreen, 0).pause_hook(), 24 * 60, "a"),
    ] {
        let sim = two_groups();
        sim.with(|world| {
            world.attach("web", &["b"]);
            world.add_service(service);
            world.redeploy("web", "api", strategy(&[("b", 1, 0)])).unwrap();
        });
        pass(minutes * 60).await;
        let service = sim.service("web", "api");
        assert_eq!((service.rollout(), service.running), (Rollout::InProgress, 4));
        pass(60).await;
        let service = sim.service("web", "api");
        assert_eq!((service.rollout(), &*service.strategy()[0].provider), (Rollout::Completed, ends_on));
    }
}

#[tokio::test(start_paused = true)]
async fn a_second_task_set_keeps_its_provider_in_use() {
    let sim = two_groups();
    sim.with(|world| {
        world.attach("web", &["b"]);
        world.add_service(ServiceSpec::new("web", "api", 1).on("a").controller(Controller::External));
        world.add_task_set("web", "api", &[("b", 1, 0)]);
    });
    let reply = ecs(&sim, "DescribeServices", json!({ "services": ["api"] })).await.unwrap();
    assert_eq!(reply["services"][0]["taskSets"][1]["capacityProviderStrategy"][0]["capacityProvider"], "b");
    refused(put(&sim, &["a"], &[]).await, "ResourceInUseException");
}

#[tokio::test(start_paused = true)]
async fn a_success_while_a_displaced_service_is_short_is_a_violation() {
    for (is_undone, expected) in [(false, vec![ViolationKind::ServiceLeftShort]), (true, vec![])] {
        let (sim, hosts) = one_group(hosts());
        sim.with(|world| world.add_service(ServiceSpec::new("web", "api", 4).percent(50, 200)));
        let (event, via) = deletion(&sim);
        set_status(&sim, &via, "DRAINING").await;
        pass(60).await;
        assert_eq!(sim.service("web", "api").running, 2);
        if is_undone {
            set_status(&sim, &via, "ACTIVE").await;
            pass(60).await;
            // It has recovered, so this loss is not the request's doing.
            sim.with(|world| world.vanish(&hosts[0]));
        }
        answer(&via, &event, "SUCCESS", "id").await.unwrap();
        assert_eq!(violations(&sim), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_health_check_ends_a_draining_host_unless_it_is_suspended() {
    for (process, expected) in [("Launch", vec![ViolationKind::TaskKilled]), ("HealthCheck", vec![])] {
        let (sim, _) = one_group(hosts().load_balanced().suspended(process));
        let job = sim.with(|world| world.run_task(TaskSpec::new("web", "job")));
        set_status(&sim, &deletion(&sim).1, "DRAINING").await;
        pass(400).await;
        assert!(!sim.task(job).killed, "deregistration comes first");
        pass(60).await;
        assert_eq!(sim.task(job).killed, !expected.is_empty());
        let mut seen = violations(&sim);
        seen.retain(|kind| *kind != ViolationKind::KeptInstanceTerminated);
        assert_eq!(seen, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn ending_a_retained_instance_is_a_violation_in_a_warm_pool_too() {
    let group = hosts().sizes(0, 2, 3).warm_pool(0, None).hook("backup", Duration::from_secs(60)).retaining();
    let (sim, hosts) = one_group(group);
    sim.with(|world| {
        world.terminate(&hosts[0]);
        world.resize_group("a-hosts", (0, 1, 1)).unwrap();
    });
    pass(3600).await;
    assert!(scaling(&sim, "DescribeWarmPool", "").await.unwrap().contains("Warmed:Terminating:Retained"));
    assert_eq!(sim.instance(&hosts[0]).lifecycle, Lifecycle::TerminatingRetained);

    let fields = format!("InstanceId={}&ShouldDecrementDesiredCapacity=false", hosts[0]);
    scaling(&sim, "TerminateInstanceInAutoScalingGroup", &fields).await.unwrap();
    scaling(&sim, "DeleteWarmPool", "ForceDelete=true").await.unwrap();
    assert_eq!(violations(&sim), [ViolationKind::KeptInstanceTerminated; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_warm_pool_can_be_put_back_once_it_has_gone() {
    let (sim, _) = one_group(hosts().warm_pool(1, None));
    let fields =
        "MinSize=2&MaxGroupPreparedCapacity=5&PoolState=Running&InstanceReusePolicy.ReuseOnScaleIn=true";
    scaling(&sim, "DeleteWarmPool", "ForceDelete=true").await.unwrap();
    refused(scaling(&sim, "PutWarmPool", fields).await, "pending delete");
    pass(70).await;
    scaling(&sim, "PutWarmPool", fields).await.unwrap();
    pass(5).await;
    let shown = scaling(&sim, "DescribeWarmPool", "").await.unwrap();
    assert_eq!(shown.matches("Warmed:Running").count(), 3);
    assert!(shown.contains("<ReuseOnScaleIn>true") && shown.contains("<MinSize>2"), "{shown}");
}

#[tokio::test(start_paused = true)]
async fn a_short_arn_refuses_tags_and_a_new_account_refuses_a_put() {
    let sim = two_groups();
    sim.with(|world| {
        world.add_service(ServiceSpec::new("web", "api", 0).short_arn());
        world.delay_service_linked_role(Duration::from_secs(30));
    });
    let arn = ecs(&sim, "ListServices", json!({})).await.unwrap()["serviceArns"][0].take();
    let input = json!({ "resourceArn": arn, "tags": [{ "key": "a", "value": "b" }] });
    refused(ecs(&sim, "TagResource", input).await, "Long arn format");
    refused(put(&sim, &["a"], &[]).await, "service linked role");
    pass(30).await;
    put(&sim, &["a"], &[]).await.unwrap();
}
