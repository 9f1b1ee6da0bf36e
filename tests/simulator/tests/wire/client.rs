//! A bare client, and the world that most tests start from.

use std::time::Duration;

use aws_smithy_runtime_api::client::http::HttpConnector;
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_types::body::SdkBody;
use serde_json::{Value, json};
use simulator::*;

/// Cluster `web` with provider `a` attached and `b` not. Each has a group of two instances.
pub fn two_groups() -> Simulator {
    let sim = Simulator::new(1);
    sim.with(|world| {
        world.add_cluster("web");
        for name in ["a", "b"] {
            world.add_group(GroupSpec::new(&format!("{name}-hosts"), "web", 2));
            world.add_provider(ProviderSpec::new(name, &format!("{name}-hosts")));
        }
        world.attach("web", &["a"]);
    });
    sim
}

pub async fn pass(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

pub fn violations(sim: &Simulator) -> Vec<ViolationKind> {
    sim.violations().iter().map(|violation| violation.kind).collect()
}

/// The body of a reply, as an error unless the status is 2xx.
pub async fn send(
    via: &impl HttpConnector,
    head: http::request::Builder,
    body: String,
) -> Result<String, String> {
    let request = HttpRequest::try_from(head.body(SdkBody::from(body)).unwrap()).unwrap();
    let reply = via.call(request).await.map_err(|_| "connection lost")?;
    let body = String::from_utf8(reply.body().bytes().unwrap().to_vec()).unwrap();
    if reply.status().is_success() { Ok(body) } else { Err(body) }
}

/// Calls ECS about cluster `web`.
pub async fn ecs(via: &impl HttpConnector, operation: &str, mut input: Value) -> Result<Value, String> {
    input["cluster"] = json!("web");
    let target = format!("AmazonEC2ContainerServiceV20141113.{operation}");
    let head = http::Request::post("http://127.0.0.1/").header("x-amz-target", target);
    send(via, head, input.to_string()).await.map(|body| serde_json::from_str(&body).unwrap())
}

/// Calls Auto Scaling about group `a-hosts`.
pub async fn scaling(via: &impl HttpConnector, action: &str, fields: &str) -> Result<String, String> {
    let body = format!("Action={action}&Version=2011-01-01&AutoScalingGroupName=a-hosts&{fields}");
    send(via, http::Request::post("http://127.0.0.1/"), body).await
}

pub async fn put(
    via: &impl HttpConnector,
    providers: &[&str],
    default: &[(&str, i64, i64)],
) -> Result<Value, String> {
    let input =
        json!({ "capacityProviders": providers, "defaultCapacityProviderStrategy": strategy(default) });
    ecs(via, "PutClusterCapacityProviders", input).await
}

pub async fn describe_cluster(via: &impl HttpConnector) -> Value {
    let input = json!({ "clusters": ["web"], "include": ["TAGS", "ATTACHMENTS"] });
    ecs(via, "DescribeClusters", input).await.unwrap()["clusters"][0].take()
}

pub async fn tag_cluster(via: &impl HttpConnector, key: &str, value: &str) -> Result<Value, String> {
    let arn = Params::default().ecs_arn("cluster", "web");
    ecs(via, "TagResource", json!({ "resourceArn": arn, "tags": [{ "key": key, "value": value }] })).await
}

pub async fn answer(via: &impl HttpConnector, event: &Value, status: &str, id: &str) -> Result<(), String> {
    let body = json!({
        "Status": status,
        "Reason": "because",
        "PhysicalResourceId": id,
        "StackId": event["StackId"],
        "RequestId": event["RequestId"],
        "LogicalResourceId": event["LogicalResourceId"],
    });
    send(via, http::Request::put(event["ResponseURL"].as_str().unwrap()), body.to_string()).await.map(drop)
}

#[track_caller]
pub fn refused<T: std::fmt::Debug>(result: Result<T, String>, words: &str) {
    let error = result.unwrap_err();
    assert!(error.contains(words), "{error}");
}
