//! Runs the command. Time is paused between runs, so that the function's long waits cost nothing.

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use aws_smithy_runtime_api::client::http::SharedHttpConnector;
use clap::Parser;
use cluster_capacity_providers::cli::{self, Arguments, Observer, drain, preview};
use cluster_capacity_providers::clock::Clock;
use serde_json::{Value, json};
use simulator::*;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::policies::{assert_allowed, calls_from_outside};
use crate::support::{PROVIDERS, TAG_PREFIX, sdk_config, simulator};

#[derive(Debug, PartialEq)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub async fn of(child: Child) -> Self {
        let output = child.wait_with_output().await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:#?}"))
    }

    #[track_caller]
    pub fn text(&self, code: i32) -> &str {
        assert_eq!((self.code, self.stderr.as_str()), (code, ""), "{}", self.stdout);
        &self.stdout
    }

    #[track_caller]
    pub fn assert_error(&self, causes: &[&str]) {
        assert_eq!((self.code, self.stdout.as_str(), self.stderr.lines().count()), (2, "", 1), "{self:#?}");
        assert!(causes.iter().all(|cause| self.stderr.contains(cause)), "{}", self.stderr);
    }
}

/// A user's shell: an empty home, dummy credentials, and the simulator as the only endpoint.
pub struct Shell {
    sim: Simulator,
    pub server: Server,
    pub home: TempDir,
}

impl Shell {
    pub async fn new(sim: &Simulator) -> Self {
        let shell = Self { sim: sim.clone(), server: sim.serve().await, home: TempDir::new().unwrap() };
        shell.save("config", "");
        shell.save("credentials", "");
        shell
    }

    pub fn save(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.home.path().join(name), contents).unwrap();
    }

    pub fn command(&self, line: &str) -> Command {
        self.command_under(&[], line)
    }

    /// `wrapper` is a program with arguments, which is given the command to run.
    pub fn command_under(&self, wrapper: &[&str], line: &str) -> Command {
        let words = [wrapper, &[env!("CARGO_BIN_EXE_ecs-capacity")]].concat();
        let mut command = Command::new(words[0]);
        command.args(&words[1..]);
        let home = self.home.path();
        command.args(line.split_whitespace()).current_dir(home).kill_on_drop(true);
        command.env_clear().envs(self.server.aws_environment()).env("HOME", home).env("COLUMNS", "80");
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command.env("AWS_CONFIG_FILE", home.join("config"));
        command.env("AWS_SHARED_CREDENTIALS_FILE", home.join("credentials"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub async fn run(&self, line: &str) -> Output {
        self.finish(&mut self.command(line), b"").await
    }

    /// Every run is checked for writes, and against its documented policy.
    pub async fn finish(&self, command: &mut Command, input: &[u8]) -> Output {
        let earlier = calls_from_outside(&self.sim).len();
        tokio::time::resume();
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).await.unwrap();
        let output = Output::of(child).await;
        tokio::time::pause();
        self.assert_no_writes();
        let sids: &[&str] = match command.as_std().get_args().next().unwrap().to_str().unwrap() {
            "check" => &["Check"],
            "drain" => &["DrainRead"],
            "status"
                if output.stdout.contains("Running Delete")
                    || output.stdout.contains("\"failure\": null") =>
            {
                &["Status", "Preview"]
            }
            "status" => &["Status"],
            _ => &["Preview"],
        };
        assert_allowed(&self.sim, earlier, sids);
        output
    }

    pub fn assert_no_writes(&self) {
        let is_read =
            |call: &Call| ["Describe", "Get", "List"].iter().any(|verb| call.operation.starts_with(verb));
        let writes = self.sim.calls_where(|call| call.caller.invocation.is_none() && !is_read(call));
        assert!(writes.is_empty(), "{writes:#?}");
    }

    pub async fn preview(&self, request: &Request, options: &str) -> Output {
        self.save("event.json", self.sim.event(request.clone()).to_string());
        self.run(&format!("preview event.json {options}")).await
    }
}

/// Cluster `web`, and provider `blue` on `group`, which no stack made. Nothing is attached.
pub fn cluster_with(group: GroupSpec) -> (Simulator, Vec<String>) {
    let sim = simulator();
    let instances = sim.with(|world| {
        world.add_cluster("web");
        let instances = world.add_group(group);
        world.add_provider(ProviderSpec::new("blue", "hosts"));
        instances
    });
    (sim, instances)
}

/// Declares `group` as `Group`, and provider `blue` on it.
pub fn fleet(group: GroupSpec) -> Template {
    Template::new().group("Group", group).provider("Provider", ProviderSpec::new("blue", "hosts"))
}

/// The fleet, and the resource `Providers` that attaches it.
pub fn attached_fleet(group: GroupSpec) -> Template {
    fleet(group).custom("Providers", PROVIDERS, attaching("blue"))
}

/// Cluster `web`, which no stack made, and stack `test`.
pub async fn stack_of(template: &Template) -> (Simulator, Stack) {
    let sim = simulator();
    let stack = create_stack(&sim, template).await;
    (sim, stack)
}

/// Adds cluster `web`, creates stack `test`, and waits for its instances to register.
pub async fn create_stack(sim: &Simulator, template: &Template) -> Stack {
    sim.with(|world| world.add_cluster("web"));
    let stack = sim.stack("test");
    stack.create(template).await.expect(StackStatus::CreateComplete);
    tokio::time::sleep(2 * sim.params().instance_registration).await;
    sim.idle().await;
    stack
}

/// Begins the deletion of a stack from [`attached_fleet`], and sends only the Delete of `Providers`.
pub fn begin_delete(sim: &Simulator, stack: &Stack) {
    stack.pretend(Phase::Deleting);
    sim.send(Request::delete(&stack.physical_id("Providers").unwrap(), attaching("blue")));
}

pub fn hosts(instances: u32) -> GroupSpec {
    GroupSpec::new("hosts", "web", instances)
}

/// Properties that attach one provider to `web`, as its default.
pub fn attaching(provider: &str) -> Value {
    json!({
        "Cluster": "web",
        "CapacityProviders": [provider],
        "DefaultCapacityProviderStrategy": [{ "CapacityProvider": provider, "Weight": 1 }],
    })
}

/// Gives the physical id.
pub async fn deploy(sim: &Simulator, request: Request) -> String {
    let answer = sim.ask(request).await;
    assert!(answer.succeeded(), "{}", answer.reason);
    sim.idle().await;
    answer.physical_id
}

/// For running a command in process, where its time is simulated.
pub fn observer(sim: &Simulator) -> Observer {
    Observer::new(sdk_config("us-east-1"), SharedHttpConnector::new(sim.clone()), Clock::reading(sim.now()))
        .unwrap()
}

/// Runs `drain web` with these options in process, as if the answer were yes. The flag interrupts it.
pub async fn drain_until(sim: &Simulator, options: &str, stop: Arc<AtomicBool>) -> drain::Conclusion {
    let arguments = Arguments::parse_from(format!("ecs-capacity drain web {options}").split_whitespace());
    let cli::Command::Drain(options) = arguments.command else { unreachable!() };
    let (mut observer, earlier) = (observer(sim), calls_from_outside(sim).len());
    let (mission, _) = drain::plan(&mut observer, &options).await.unwrap();
    let conclusion = drain::carry_out(observer, mission, stop).await;
    assert_allowed(sim, earlier, &["Drain"]);
    conclusion
}

pub async fn drain(sim: &Simulator, options: &str) -> drain::Conclusion {
    drain_until(sim, options, Arc::default()).await
}

#[track_caller]
pub fn assert_done(conclusion: &drain::Conclusion) {
    assert_eq!(conclusion.ending, drain::Ending::Done, "{conclusion:#?}");
}

/// Group `hosts` has these sizes, runs all its processes, and has no record or draining host.
#[track_caller]
pub fn assert_in_service(sim: &Simulator, sizes: (u32, u32, u32)) {
    let group = sim.group("hosts");
    assert_eq!(((group.min, group.desired, group.max), group.suspended.len()), (sizes, 0));
    assert!(!group.tags.keys().any(|key| key.starts_with(TAG_PREFIX)), "{:?}", group.tags);
    let mut running = sim.instances_of("hosts").into_iter().filter(|it| it.lifecycle == Lifecycle::InService);
    assert!(running.all(|it| it.status != Status::Draining));
    sim.assert_no_violations();
}

/// The JSON of `preview --stack test --change-set next`, in process.
pub async fn preview_change_set(sim: &Simulator, template: &Template) -> Value {
    let id = sim.stack("test").propose("next", template, StackOptions::change_set());
    json!(preview::of_change_set(&mut observer(sim), None, &id).await.unwrap())
}

/// The JSON of `preview-delete --stack test`, in process.
pub async fn preview_delete(sim: &Simulator) -> Value {
    json!(preview::of_stack_delete(&mut observer(sim), None, "test").await.unwrap())
}

/// The strings that a JSON array has, or that its objects have in `field`.
pub fn texts<'a>(array: &'a Value, field: &str) -> Vec<&'a str> {
    array.as_array().unwrap().iter().map(|it| it.as_str().or(it[field].as_str()).unwrap()).collect()
}
