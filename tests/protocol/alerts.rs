//! The metrics that alarms watch.

use std::sync::{Arc, Mutex};

use aws_smithy_runtime_api::client::http::SharedHttpConnector;
use cluster_capacity_providers::custom_resource::handler::{self, Handler};
use serde_json::{Value, json};
use simulator::*;

use crate::fixture::*;
use crate::support::{PROVIDERS, sdk_config};

/// The lines that the function has written.
#[derive(Clone, Default)]
pub struct Metrics(Arc<Mutex<Vec<Value>>>);

impl Metrics {
    pub fn from_now_on(sim: &Simulator) -> Self {
        let (metrics, config) = (Self::default(), sdk_config(&sim.params().region));
        let lines = metrics.0.clone();
        sim.register_function(
            move |Invocation { event, function_arn, request_id, now, deadline, connector }| {
                let lines = lines.clone();
                let handler = Handler::new(config.clone(), SharedHttpConnector::new(connector))
                    .with_metrics(move |line| lines.lock().unwrap().push(line));
                let invocation = handler::Invocation { function_arn, request_id, now, deadline };
                async move { handler.handle(event, invocation).await.map_err(|error| error.to_string()) }
            },
        );
        metrics
    }

    /// The lines in which CloudWatch would find this metric.
    pub fn lines(&self, metric: &str) -> Vec<Value> {
        let declares = |line: &&Value| {
            let declared = line["_aws"]["CloudWatchMetrics"][0]["Metrics"].as_array().unwrap();
            declared.iter().any(|it| it["Name"] == metric)
        };
        self.0.lock().unwrap().iter().filter(declares).cloned().collect()
    }

    pub fn values(&self, metric: &str) -> Vec<u64> {
        self.lines(metric).iter().map(|line| line[metric].as_u64().unwrap()).collect()
    }

    fn sum(&self, metric: &str) -> u64 {
        self.values(metric).iter().sum()
    }

    pub fn remarks(&self, metric: &str) -> String {
        let line = self.lines(metric).into_iter().find(|line| line[metric] != 0).expect("it was counted");
        line["remarks"].as_str().unwrap().to_owned()
    }
}

#[tokio::test(start_paused = true)]
async fn a_success_is_one_line_in_the_embedded_metric_format() {
    let site = Setup::new().by_hand();
    let metrics = Metrics::from_now_on(&site.sim);
    let answer = site.create().await;
    site.sim.idle().await;

    let [line] = &metrics.lines("Succeeded")[..] else { panic!("not one line") };
    let count = |name| json!({ "Name": name, "Unit": "Count" });
    let duration = json!({ "Name": "Duration", "Unit": "Milliseconds" });
    let definition = json!({
        "Namespace": "ClusterCapacityProviders",
        "Dimensions": [["FunctionName"]],
        "Metrics": [count("Succeeded"), count("Failed"), duration, count("Notes")],
    });
    assert_eq!(line["_aws"]["CloudWatchMetrics"], json!([definition]));
    assert_eq!(line["FunctionName"], FUNCTION_NAME);
    assert_eq!(["Succeeded", "Failed", "Notes"].map(|name| metrics.sum(name)), [1, 0, 0]);
    assert!(metrics.sum("Duration").abs_diff(answer.took.as_millis() as u64) < 1000);
    let time = chrono::DateTime::parse_from_rfc3339(line["timestamp"].as_str().unwrap()).unwrap();
    assert_eq!(line["_aws"]["Timestamp"], time.timestamp_millis());
    assert!(site.sim.now().duration_since(time.into()).unwrap() < seconds(5));
}

#[tokio::test(start_paused = true)]
async fn a_failed_cleanup_is_counted_although_its_stack_reports_success() {
    let site = Setup::new().with("DrainTimeout", 60).deploy().await;
    let metrics = Metrics::from_now_on(&site.sim);
    site.run(job());
    let swapped = Template::new()
        .cluster("Cluster", CLUSTER)
        .group("NewGroup", GroupSpec::new("new", CLUSTER, 2))
        .provider("NewProvider", ProviderSpec::new("new", "new"))
        .custom("Providers", PROVIDERS, json!({ "Cluster": CLUSTER, "CapacityProviders": ["new"] }));
    site.stack.update(&swapped).await.expect(StackStatus::UpdateComplete);

    // CloudFormation tries a cleanup three times.
    assert_eq!(metrics.values("Failed"), [0, 1, 1, 1]);
    assert_eq!(metrics.values("UndoneDrains"), [1, 1, 1]);
    assert!(metrics.remarks("Failed").contains("report"), "{}", metrics.remarks("Failed"));
    let last = metrics.lines("Failed").pop().unwrap();
    assert_eq!([&last["stack_id"], &last["logical_id"]], [&site.sim.stack_id("test"), "Providers"]);
}

#[tokio::test(start_paused = true)]
async fn a_note_is_counted_and_quoted() {
    let site = Setup::new().by_hand();
    let created = site.create().await;
    site.sim.idle().await;
    let metrics = Metrics::from_now_on(&site.sim);
    site.stack.pretend(Phase::Deleting);
    let deleted = site.sim.ask(Request::delete(&created.physical_id, site.properties.clone())).await;
    site.sim.idle().await;
    assert_eq!(["Succeeded", "Failed", "Notes"].map(|name| metrics.sum(name)), [1, 0, 1]);
    assert_eq!(metrics.remarks("Notes"), deleted.reason);
}

#[tokio::test(start_paused = true)]
async fn a_request_of_several_invocations_counts_once_with_its_whole_duration() {
    let site = Setup::new().deploy().await;
    let metrics = Metrics::from_now_on(&site.sim);
    site.run(job().runs_for(minutes(20)));
    assert_succeeded(&site.delete().await);
    site.sim.idle().await;
    assert!(site.sim.count("Invoke") > 0);
    assert_eq!([metrics.values("Succeeded"), metrics.values("Failed")], [[1], [0]]);
    assert_eq!(metrics.sum("UndoneDrains"), 0);
    assert!(metrics.sum("Duration") > minutes(20).as_millis() as u64);
}

#[tokio::test(start_paused = true)]
async fn a_success_that_cannot_be_sent_counts_as_a_failure() {
    let site = Setup::new().params(|params| params.function_retries.clear()).by_hand();
    let metrics = Metrics::from_now_on(&site.sim);
    site.sim.inject(Rule::refuse_upload(403));
    site.sim.send(site.create_request());
    site.sim.idle().await;
    assert_eq!([metrics.sum("Succeeded"), metrics.sum("Failed")], [0, 1]);
    assert!(metrics.remarks("Failed").contains("403"));
}

#[tokio::test(start_paused = true)]
async fn the_self_test_is_answered_with_no_call_and_no_metric() {
    let site = Setup::new().empty();
    let metrics = Metrics::from_now_on(&site.sim);
    let ask = |request: Request| site.sim.ask(request.resource_type("Custom::CapacityProvidersSelfTest"));
    let created = ask(Request::create(json!({}))).await;
    let updated = ask(Request::update(&created.physical_id, json!({}), json!({}))).await;
    assert!(created.succeeded() && updated.succeeded() && updated.physical_id == created.physical_id);
    assert_eq!((site.sim.calls().len(), site.sim.count(UPLOAD)), (2, 2));
    assert!(metrics.lines("Succeeded").is_empty());
}
