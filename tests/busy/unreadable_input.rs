//! Properties that can't be decoded, sent to the real binary on a loopback port.

use std::process::Stdio;

use serde_json::{Value, json};
use simulator::*;
use tokio::process::{Child, Command};

use crate::fixture::*;

struct Function {
    site: Site,
    process: Child,
    _server: Server,
}

impl Function {
    async fn start() -> Self {
        let setup = Setup::new().with("ServiceTimeout", 60).params(|params| *params = Params::quick());
        let site = setup.by_hand();
        let server = site.sim.serve().await;
        let mut command = Command::new(env!("CARGO_BIN_EXE_bootstrap"));
        command.env_clear().envs(server.play_lambda_runtime()).env("AWS_EC2_METADATA_DISABLED", "true");
        command.env("AWS_CONFIG_FILE", "/dev/null").env("AWS_SHARED_CREDENTIALS_FILE", "/dev/null");
        command.stdin(Stdio::null()).stdout(Stdio::null()).kill_on_drop(true);
        Self { process: command.spawn().unwrap(), site, _server: server }
    }

    fn properties_with(&self, property: &str, json: &str) -> Value {
        let mut properties = self.site.properties.clone();
        properties[property] = verbatim(json);
        properties
    }

    /// The Create fails, and the Delete of its rollback succeeds. Neither writes.
    async fn assert_refused(&self, properties: Value, naming: &[&str]) -> Answer {
        let answer = self.site.sim.ask(Request::create(properties.clone())).await;
        assert_failed(&answer, naming);
        assert_succeeded(&self.site.sim.ask(Request::delete(&answer.physical_id, properties)).await);
        self.site.assert_nothing_written();
        answer
    }

    #[cfg(target_os = "linux")]
    fn peak_mebibytes(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id().unwrap())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1024
    }
}

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

fn a_megabyte_of_maps() -> String {
    format!("[{}]", vec![r#"{"a":1}"#; 125_000].join(","))
}

#[tokio::test]
async fn a_value_that_the_parser_refuses_fails_the_create_and_not_its_rollback() {
    let function = Function::start().await;
    for (property, json, naming) in [
        ("CapacityProviders", nested(126), "give one name"),
        ("CapacityProviders", nested(10_000), "recursion limit"),
        ("DrainTimeout", "1e999".to_owned(), "out of range"),
        ("Cluster", r#""\ud800""#.to_owned(), "can't be read"),
        ("Colour", r#"{"\udc00":1}"#.to_owned(), "not a known property"),
    ] {
        function.assert_refused(function.properties_with(property, &json), &[property, naming]).await;
    }
}

#[tokio::test]
async fn a_property_name_that_the_parser_refuses_fails_the_create() {
    let function = Function::start().await;
    let mut event = function.site.sim.event(function.site.create_request());
    event["ResourceProperties"] = verbatim(r#"{"Cluster":"web","\ud800":1}"#);
    assert_failed(&function.site.sim.send_event(event).answer().await, &["Properties can't be read"]);
}

#[tokio::test]
async fn an_unreadable_value_inside_an_sns_message_is_answered() {
    let function = Function::start().await;
    let sim = &function.site.sim;
    let sent = sim.issue(sim.event(Request::create(json!({ "Cluster": CLUSTER, "DrainTimeout": "huge" }))));
    let message = sent.event.to_string().replace(r#""huge""#, "1e999");
    sim.invoke(json!({ "Records": [{ "Sns": { "Message": message } }] }));
    assert_failed(&sent.answer().await, &["DrainTimeout", "out of range"]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_megabyte_of_properties_is_refused_with_the_limit_and_in_little_memory() {
    let function = Function::start().await;
    function.assert_refused(function.properties_with("OnDelete", "1"), &["OnDelete"]).await;
    let usual = function.peak_mebibytes();
    let properties = function.properties_with("CapacityProviders", &a_megabyte_of_maps());
    let answer = function.assert_refused(properties, &["limit of 32768"]).await;
    assert!(!answer.reason.contains("missing"), "{}", answer.reason);
    let peak = function.peak_mebibytes();
    println!("{usual} MiB, then {peak} MiB; answered in {:?}", answer.took);
    assert!(peak < usual + 10, "{usual} MiB, then {peak} MiB");
}

#[tokio::test]
async fn an_update_to_unreadable_properties_fails_and_rolls_back() {
    let function = Function::start().await;
    let (site, good) = (&function.site, &function.site.properties);
    let id = site.create().await.physical_id;
    for (property, json) in [("DrainTimeout", "1e999".to_owned()), ("Cluster", a_megabyte_of_maps())] {
        let bad = function.properties_with(property, &json);
        assert_failed(
            &site.sim.ask(Request::update(&id, good.clone(), bad.clone())).await,
            &["can't be read"],
        );
        let rolled_back = site.sim.ask(Request::update(&id, bad, good.clone())).await;
        assert_succeeded(&rolled_back);
        assert_eq!(rolled_back.physical_id, id);
        assert!(site.is_attached());
    }
}

#[tokio::test(start_paused = true)]
async fn the_longest_valid_properties_are_within_the_limit() {
    let arn = |n| Params::default().ecs_arn("capacity-provider", &format!("{n:p>255}"));
    let item = |n| json!({ "CapacityProvider": arn(n), "Weight": "1000", "Base": "100000" });
    let event = json!({ "ResourceProperties": {
        "Cluster": Params::default().ecs_arn("cluster", &"c".repeat(255)),
        "CapacityProviders": Vec::from_iter((0..20).map(arn)),
        "DefaultCapacityProviderStrategy": Vec::from_iter((0..20).map(item)),
    }});
    let text = serde_json::value::to_raw_value(&event).unwrap();
    assert_eq!(cluster_capacity_providers::custom_resource::event::decode(&text), event);
}
