//! The real binary against the simulator on a loopback port, on real time and logging all it can.

use std::fs::File;
use std::process::Stdio;

use serde_json::{Value, json};
use simulator::*;
use tempfile::NamedTempFile;
use tokio::process::{Child, Command};

use crate::fixture::*;

struct Function {
    site: Site,
    process: Child,
    output: NamedTempFile,
    _server: Server,
}

fn quick() -> Setup {
    Setup::new().with("ServiceTimeout", 120).params(|params| *params = Params::quick())
}

impl Function {
    async fn start(setup: Setup) -> Self {
        Self::start_with(setup, |_, _| {}).await
    }

    async fn start_with(setup: Setup, adjust: impl FnOnce(&mut Command, &Server)) -> Self {
        let (site, output) = (setup.by_hand(), NamedTempFile::new().unwrap());
        let server = site.sim.serve().await;
        let log = || File::options().append(true).open(output.path()).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_bootstrap"));
        command.env_clear().envs(server.play_lambda_runtime());
        command.env("AWS_LAMBDA_LOG_LEVEL", "TRACE").env("RUST_LOG", "trace");
        // Otherwise the SDK finds the home directory, and the profile in it, even with no HOME.
        command.env("AWS_CONFIG_FILE", "/dev/null").env("AWS_SHARED_CREDENTIALS_FILE", "/dev/null");
        adjust(command.stdin(Stdio::null()).stdout(log()).stderr(log()).kill_on_drop(true), &server);
        Self { process: command.spawn().unwrap(), site, output, _server: server }
    }

    /// Ends the process, checks what holds for all of its output, and gives the messages.
    async fn finish(mut self) -> String {
        self.process.kill().await.unwrap();
        let output = std::fs::read_to_string(self.output.path()).unwrap();
        let (requests, invocations) = (self.site.sim.requests(), self.site.sim.invocations());
        let errors = format!("{:?}", invocations.iter().map(|it| &it.end).collect::<Vec<_>>());
        for request in &requests {
            let signature = request.event["ResponseURL"].as_str().unwrap().rsplit('=').next().unwrap();
            for secret in [signature, "X-Amz-Signature", "EXAMPLEKEY"] {
                assert!(!output.contains(secret) && !errors.contains(secret), "{output}\n{errors}");
            }
        }
        let mut messages = String::new();
        for line in output.lines() {
            let line: Value = serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
            if line["_aws"].is_object() {
                continue;
            }
            let ids = ["request_id", "stack_id", "logical_id"].map(|id| &line["span"][id]);
            let is_about = |request: &SentRequest| {
                ids == ["RequestId", "StackId", "LogicalResourceId"].map(|id| &request.event[id])
            };
            let is_ours = line["target"].as_str().unwrap().starts_with("cluster_capacity_providers");
            assert!(!is_ours || requests.iter().any(is_about), "no ids: {line}");
            messages += &format!("{} {}\n", line["level"], line["message"]);
        }
        assert!(messages.contains("answering"), "{output}");
        messages
    }
}

#[tokio::test]
async fn the_binary_creates_and_deletes_and_logs_its_progress() {
    let function = Function::start(quick().with("OnDelete", "Drain")).await;
    let site = &function.site;
    let created = site.create().await;
    assert_succeeded(&created);
    assert!(site.is_attached());

    let task = site.run(job());
    site.stack.pretend(Phase::Deleting);
    let sent = site.sim.send(Request::delete(&created.physical_id, site.properties.clone()));
    let progress = "1 of 2 instances empty; waiting for 1 task";
    let is_logged =
        |_: &mut World| std::fs::read_to_string(function.output.path()).unwrap().contains(progress);
    assert!(site.sim.wait_until(minutes(1), is_logged).await);
    site.sim.with(|world| world.stop_task(task));
    assert_succeeded(&sent.answer().await);
    site.assert_drained();
    assert!(function.finish().await.contains("DEBUG"));
}

#[tokio::test]
async fn the_binary_continues_in_another_invocation() {
    let setup = quick().params(|params| params.function_timeout = seconds(10));
    let function = Function::start(setup).await;
    let sim = &function.site.sim;
    sim.with(|world| world.make_busy(CLUSTER, seconds(9)));
    assert_succeeded(&function.site.create().await);
    assert!(sim.invocations().iter().any(|invocation| invocation.depth == 2));
    assert!(function.finish().await.contains("continuing in another invocation"));
}

#[tokio::test]
async fn the_binary_answers_bad_properties_and_serves_the_next_request() {
    let function = Function::start(quick().with("OnDelete", "Destroy")).await;
    assert_failed(&function.site.create().await, &["OnDelete", "Destroy"]);
    assert_succeeded(&function.site.sim.ask(Request::create(json!({ "Cluster": CLUSTER }))).await);
    function.finish().await;
}

#[tokio::test]
async fn the_binary_writes_its_metrics_at_a_level_that_lambda_lets_through() {
    for (configured, written) in [("DEBUG", "INFO"), ("warn", "WARN"), ("ERROR", "ERROR"), ("FATAL", "FATAL")]
    {
        let set_level =
            |command: &mut Command, _: &Server| _ = command.env("AWS_LAMBDA_LOG_LEVEL", configured);
        let function = Function::start_with(quick().with("OnDelete", "Destroy"), set_level).await;
        assert_failed(&function.site.create().await, &["Destroy"]);
        function.site.sim.idle().await;
        let output = std::fs::read_to_string(function.output.path()).unwrap();
        let line: Value = serde_json::from_str(output.lines().last().unwrap()).unwrap();
        assert_eq!([&line["level"], &line["Failed"]], [&json!(written), &json!(1)]);
        function.finish().await;
    }
}

#[tokio::test]
async fn the_binary_answers_when_a_call_hangs() {
    let function = Function::start(quick().with("ServiceTimeout", 15)).await;
    function.site.sim.inject(Rule::hang("DescribeClusters"));
    assert_failed(&function.site.create().await, &["DescribeClusters"]);
    function.finish().await;
}

#[tokio::test]
async fn the_binary_repeats_an_upload_that_is_refused_or_cut_off() {
    let function = Function::start(quick().with("OnDelete", "Destroy")).await;
    let sim = &function.site.sim;
    sim.inject(Rule::refuse_upload(403).times(2));
    sim.inject(Rule::lose_reply(UPLOAD).nth(3));
    assert_failed(&function.site.create().await, &["Destroy"]);
    sim.idle().await;
    assert_eq!(sim.count(UPLOAD), 4);
    let messages = function.finish().await;
    assert!(messages.contains("403") && messages.contains("could not be sent"), "{messages}");
}

#[tokio::test]
async fn the_binary_keeps_the_url_out_of_its_error_when_every_upload_is_refused() {
    let setup = quick().with("OnDelete", "Destroy").params(|params| {
        params.function_timeout = seconds(3);
        params.function_retries.clear();
    });
    let function = Function::start(setup).await;
    let sim = &function.site.sim;
    sim.inject(Rule::refuse_upload(403));
    sim.send(function.site.create_request());
    sim.idle().await;
    assert!(sim.count(UPLOAD) > 1);
    function.finish().await;
}

#[tokio::test]
async fn the_binary_prefers_the_endpoint_variable_of_a_service_to_the_general_one() {
    let other = Simulator::configured(2, Params::quick(), Switches::default());
    let other_server = other.serve().await;
    let function = Function::start_with(quick(), |command, server| {
        command.env("AWS_ENDPOINT_URL", other_server.url());
        for service in ["ECS", "AUTO_SCALING", "CLOUDFORMATION"] {
            command.env(format!("AWS_ENDPOINT_URL_{service}"), server.url());
        }
    })
    .await;
    assert_succeeded(&function.site.create().await);
    assert!(other.calls().is_empty());
    function.finish().await;
}

async fn assert_answers_without(variables: &[&str], naming: &str) {
    let remove =
        |command: &mut Command, _: &Server| variables.iter().for_each(|name| _ = command.env_remove(name));
    let function = Function::start_with(quick().with("ServiceTimeout", 15), remove).await;
    assert_failed(&function.site.create().await, &[naming]);
    function.site.assert_nothing_written();
    function.finish().await;
}

#[tokio::test]
async fn the_binary_answers_when_it_starts_with_no_region() {
    assert_answers_without(&["AWS_REGION"], "egion").await;
}

#[tokio::test]
async fn the_binary_answers_when_it_starts_with_no_credentials() {
    assert_answers_without(&["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "credential").await;
}
