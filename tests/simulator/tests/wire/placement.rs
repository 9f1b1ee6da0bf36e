//! Room, constraints and the tasks that wait for a host.

use std::time::Duration;

use serde_json::{Value, json};
use simulator::*;

use crate::client::*;

/// Two hosts of 10 slots with `image` set to `old`, and two with `new`.
fn two_images() -> Simulator {
    let sim = Simulator::new(1);
    sim.with(|world| {
        world.add_cluster("web");
        for image in ["old", "new"] {
            world.add_group(GroupSpec::new(image, "web", 2).attribute("image", image));
        }
    });
    sim
}

/// Provider `a` has managed scaling, and a group that starts empty.
fn scaling_from_zero(max: u32) -> Simulator {
    let sim = Simulator::new(1);
    sim.with(|world| {
        world.add_cluster("web");
        world.add_group(GroupSpec::new("a-hosts", "web", 0).sizes(0, 0, max));
        world.add_provider(ProviderSpec::new("a", "a-hosts").managed_scaling(100));
        world.attach("web", &["a"]);
    });
    sim
}

async fn listed(sim: &Simulator, operation: &str, input: Value, member: &str) -> Vec<Value> {
    ecs(sim, operation, input).await.unwrap()[member].as_array().unwrap().clone()
}

#[tokio::test(start_paused = true)]
async fn size_ports_and_constraints_limit_how_many_tasks_run() {
    let api = || ServiceSpec::new("web", "api", 50);
    for (service, running) in [
        (api(), 40),
        (api().task_slots(4), 8),
        (api().network(Network::StaticPort(80)), 4),
        (api().network(Network::Host(80)), 4),
        (api().network(Network::Awsvpc(80)), 40),
        (api().distinct_instance(), 4),
        (api().member_of("attribute:image == old"), 20),
        (api().member_of("attribute:image == old").task_member_of("attribute:image != old"), 0),
    ] {
        let sim = two_images();
        sim.with(|world| world.add_service(service.clone()));
        assert_eq!(sim.service("web", "api").running, running, "{service:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_host_shows_what_its_tasks_leave_and_a_definition_what_they_take() {
    let sim = two_images();
    sim.with(|world| {
        world.add_service(ServiceSpec::daemon("web", "logs"));
        world.add_service(ServiceSpec::new("web", "api", 4).task_slots(3).network(Network::StaticPort(80)));
    });
    let host = sim.instances_of("old")[0].container_instance_id();
    let hosts =
        ecs(&sim, "DescribeContainerInstances", json!({ "containerInstances": [host] })).await.unwrap();
    let left = &hosts["containerInstances"][0]["remainingResources"];
    assert_eq!((&left[0]["integerValue"], &left[1]["integerValue"]), (&json!(7 * 256), &json!(7 * 512)));
    assert!(left[2]["stringSetValue"].as_array().unwrap().contains(&json!("80")), "{left}");

    let service =
        listed(&sim, "DescribeServices", json!({ "services": ["api"] }), "services").await.remove(0);
    let asked = json!({ "taskDefinition": service["deployments"][0]["taskDefinition"] });
    let task = ecs(&sim, "DescribeTaskDefinition", asked).await.unwrap()["taskDefinition"].take();
    assert_eq!((&task["cpu"], &task["memory"]), (&json!("768"), &json!("1536")));
    assert_eq!(task["containerDefinitions"][0]["portMappings"][0]["hostPort"], 80);
    assert_eq!(sim.writes().len(), 0);
}

#[tokio::test(start_paused = true)]
async fn hosts_are_listed_by_the_expressions_that_constraints_use() {
    let sim = two_images();
    let id = sim.with(|world| world.add_external_instance("web"));
    for (filter, count) in [
        ("attribute:image==old", 2),
        ("attribute:image in [old, new]", 4),
        ("attribute:image !exists", 1),
        ("(attribute:image exists) and (attribute:image != old)", 2),
        (&format!("ec2InstanceId in ['{id}'] or attribute:image == new"), 3),
    ] {
        let hosts =
            listed(&sim, "ListContainerInstances", json!({ "filter": filter }), "containerInstanceArns");
        assert_eq!(hosts.await.len(), count, "{filter}");
    }
    refused(ecs(&sim, "ListContainerInstances", json!({ "filter": "(attribute:a exists" })).await, "parse");
}

#[tokio::test(start_paused = true)]
async fn external_and_managed_hosts_and_a_weight_of_zero_launch_nothing() {
    let sim = scaling_from_zero(0);
    sim.with(|world| {
        world.add_external_instance("web");
        world.add_managed_instances_provider("managed", "web", 1);
        world.add_service(ServiceSpec::new("web", "api", 2).launch_type(LaunchType::Ec2));
        world.add_service(ServiceSpec::new("web", "based", 5).strategy(&[("managed", 0, 2)]));
    });
    pass(600).await;
    assert_eq!((sim.service("web", "api").running, sim.service("web", "based").running), (0, 2));
    refused(put(&sim, &["a"], &[("a", 1, 0), ("managed", 1, 0)]).await, "mix");
}

#[tokio::test(start_paused = true)]
async fn tasks_are_provisioning_until_managed_scaling_brings_hosts() {
    let sim = scaling_from_zero(5);
    sim.with(|world| world.add_service(ServiceSpec::new("web", "api", 3).on("a").distinct_instance()));
    assert_eq!(sim.service("web", "api").pending, 3);
    pass(500).await;
    let service = sim.service("web", "api");
    assert_eq!((service.running, service.pending, sim.group("a-hosts").desired), (3, 0, 3));
}

#[tokio::test(start_paused = true)]
async fn a_task_that_gets_no_host_blocks_its_provider_for_thirty_minutes() {
    let sim = scaling_from_zero(0);
    sim.with(|world| world.queue_task(TaskSpec::new("web", "job").on("a")));
    let arns = listed(&sim, "ListTasks", json!({ "launchType": "EC2" }), "taskArns").await;
    let task = listed(&sim, "DescribeTasks", json!({ "tasks": arns }), "tasks").await.remove(0);
    assert_eq!((&task["lastStatus"], &task["capacityProviderName"]), (&json!("PROVISIONING"), &json!("a")));
    assert!(task["containerInstanceArn"].is_null());
    pass(29 * 60).await;
    refused(put(&sim, &[], &[]).await, "ResourceInUseException");
    pass(61).await;
    put(&sim, &[], &[]).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn protection_holds_a_task_through_a_deployment_but_not_against_stop_task() {
    let sim = two_images();
    let tasks = sim.with(|world| {
        world.add_service(ServiceSpec::new("web", "api", 2));
        let tasks: Vec<_> = world.tasks_of("web", "api").map(|task| task.id).collect();
        tasks.iter().for_each(|task| world.protect_task(*task, Duration::from_secs(600)));
        world.redeploy("web", "api", Vec::new()).unwrap();
        tasks
    });
    pass(500).await;
    let id = sim.task(tasks[0]).arn_id();
    let task = listed(&sim, "GetTaskProtection", json!({ "tasks": [id] }), "protectedTasks").await.remove(0);
    assert_eq!(task["protectionEnabled"], true);
    refused(ecs(&sim, "StopTask", json!({ "task": id })).await, "not found");
    ecs(&sim, "StopTask", json!({ "task": task["taskArn"] })).await.unwrap();
    assert_eq!((sim.task(tasks[0]).wanted, sim.task(tasks[1]).wanted), (false, true));
    pass(110).await;
    assert_eq!(sim.service("web", "api").rollout(), Rollout::Completed);
}
