//! Makes every call that the function can make. `test_policies.py` holds the IAM policies against them.

mod drains;
mod scenarios;
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};
use simulator::{Call, Simulator, UPLOAD};

/// A plain name, and both names that Batch gives the cluster of compute environment `jobs`.
const CLUSTERS: [&str; 3] = [
    "web",
    "jobs_Batch_0c7e5a52-3f1b-4d0a-9c64-1e8b7f2a6d01",
    "AWSBatch-jobs-0c7e5a52-3f1b-4d0a-9c64-1e8b7f2a6d01",
];

#[tokio::test(start_paused = true)]
async fn the_scenarios_make_every_call_in_the_source() {
    let mut checks = Vec::new();
    for cluster in CLUSTERS {
        let mut operations = BTreeSet::new();
        for (scenario, sim) in scenarios::run_all(cluster).await {
            sim.assert_no_violations();
            for call in sim.calls_where(|call| call.operation != UPLOAD) {
                checks.extend(iam_checks(&sim, &call, scenario, cluster));
                operations.insert(call.operation);
            }
        }
        assert_eq!(operations, operations_in_source(), "a new call needs a scenario");
    }
    for (scenario, sim) in drains::run_all().await {
        checks.extend(sim.calls().iter().flat_map(|call| iam_checks(&sim, call, scenario, drains::CLUSTER)));
    }
    if let Some(path) = std::env::var_os("IAM_CHECKS_FILE") {
        fs::write(path, Value::from(checks).to_string()).expect("IAM_CHECKS_FILE can be written");
    }
}

/// What IAM would be asked about a call: one question for each of its resources.
fn iam_checks(sim: &Simulator, call: &Call, scenario: &str, cluster: &str) -> Vec<Value> {
    let event = call.caller.invocation.map(|index| sim.invocations().swap_remove(index).event);
    // The command has no event, and a scheduled check's names no stack.
    let sender = if event.is_some() { "AWS::Events::Rule" } else { "ecs-capacity" };
    let event = event.unwrap_or_default();
    let check = |(resource, context)| {
        json!({
            "scenario": scenario,
            "cluster": cluster,
            "stack_id": event["StackId"].as_str().unwrap_or(&sim.stack_id("web")),
            "resource_type": event["ResourceType"].as_str().unwrap_or(sender),
            "action": call.permission.action,
            "resource": resource,
            "context": context,
        })
    };
    call.permission.checks().into_iter().map(check).collect()
}

/// `src/aws` names each operation twice: as a string for messages, and as the SDK's method.
fn operations_in_source() -> BTreeSet<String> {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/aws")).expect("src/aws exists");
    let source: String = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let flattened = source.replace('_', "");
    let is_operation = |text: &&str| {
        let is_camel_case = text.starts_with(char::is_uppercase) && text.contains(char::is_lowercase);
        is_camel_case && flattened.contains(&format!(".{}()", text.to_lowercase()))
    };
    source.split('"').filter(is_operation).map(str::to_owned).collect()
}
