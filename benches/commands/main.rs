//! How long each command of `ecs-capacity` takes, on the simulator's clock.
//!
//! The arguments are fleet sizes. The floor is what the command's own calls need at AWS's whole rate limits.

#[path = "../../tests/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use aws_smithy_runtime_api::client::http::SharedHttpConnector;
use clap::Parser;
use cluster_capacity_providers::cli::drain::{self, Ending};
use cluster_capacity_providers::cli::preview::{self, Prospect};
use cluster_capacity_providers::cli::{Arguments, Command, Observer, check, status};
use cluster_capacity_providers::clock::Clock;
use futures_util::FutureExt;
use serde_json::json;
use simulator::*;

const TASKS_PER_SERVICE: u32 = 80;

fn fleet(colour: &str, hosts: u32) -> Template {
    let group = GroupSpec::new(colour, "web", hosts).sizes(0, hosts, hosts).slots(10).protected();
    let properties = json!({ "Cluster": "web", "CapacityProviders": [colour] });
    Template::new().group("Group", group).provider("Provider", ProviderSpec::new(colour, colour)).custom(
        "Providers",
        support::PROVIDERS,
        properties,
    )
}

/// Each host has 8 tasks, and each service a task definition of its own. Other hosts have room for them all.
async fn busy_cluster(hosts: u32) -> (Simulator, Stack) {
    let sim = support::simulator();
    sim.with(|world| world.add_cluster("web"));
    let stack = sim.stack("web");
    stack.create(&fleet("blue", hosts)).await.expect(StackStatus::CreateComplete);
    tokio::time::sleep(Duration::from_secs(120)).await;
    sim.with(|world| {
        for number in 0..hosts / 10 {
            world.add_service(ServiceSpec::new("web", &format!("service-{number}"), TASKS_PER_SERVICE));
        }
        world.add_group(GroupSpec::new("staying", "web", hosts / 5).slots(40));
    });
    (sim, stack)
}

async fn measure(name: &str, hosts: u32, sim: &Simulator, command: impl AsyncFnOnce(Observer)) {
    // AWS's buckets are full again.
    tokio::time::sleep(Duration::from_secs(120)).await;
    sim.take_calls();
    let (config, http) = (support::sdk_config("us-east-1"), SharedHttpConnector::new(sim.clone()));
    let observer = Observer::new(config, http, Clock::reading(sim.now())).unwrap();
    let (started, really_started) = (sim.elapsed(), Instant::now());
    command(observer).boxed_local().await;
    let (took, calls) = ((sim.elapsed() - started).as_secs_f64(), sim.take_calls());
    let need = |(bucket, rate): (Bucket, Rate)| {
        let made = calls.iter().filter(|call| call.bucket == Some(bucket)).count() as f64;
        (made - rate.burst) / rate.refill_per_second
    };
    let floor = sim.params().rates.into_iter().map(need).fold(0.0, f64::max);
    let computing = really_started.elapsed().as_secs_f64();
    println!("| `{name}` | {hosts} | {took:.1} | {floor:.1} | {} | {computing:.1} |", calls.len());
}

async fn run(hosts: u32) {
    let (sim, stack) = busy_cluster(hosts).await;
    measure("status", hosts, &sim, async |it| drop(status::read(&mut it.brief(), "web").await.unwrap()))
        .await;
    measure("check", hosts, &sim, async |it| {
        assert!(check::run(&mut it.brief(), &[]).await.unwrap().findings.is_empty())
    })
    .await;
    measure("preview-delete", hosts, &sim, async |it| {
        let preview = preview::of_stack_delete(&mut it.brief(), None, "web").await.unwrap();
        assert_eq!(preview.verdict, Prospect::WouldSucceed, "{preview:?}");
    })
    .await;
    let change_set = stack.propose("next", &fleet("green", hosts), StackOptions::change_set());
    measure("preview --change-set", hosts, &sim, async |it| {
        let preview = preview::of_change_set(&mut it.brief(), None, &change_set).await.unwrap();
        assert_eq!(preview.verdict, Prospect::WouldSucceed, "{preview:?}");
    })
    .await;

    sim.with(|world| world.strip_tags(support::TAG_PREFIX));
    let line = ["ecs-capacity", "drain", "web", "--provider", "blue", "--terminate"];
    let Command::Drain(options) = Arguments::parse_from(line).command else { unreachable!() };
    measure("drain --dry-run", hosts, &sim, async |it| {
        drop(drain::plan(&mut it.brief(), &options).await.unwrap())
    })
    .await;
    measure("drain --terminate", hosts, &sim, async |mut observer| {
        let (mission, _) = drain::plan(&mut observer, &options).await.unwrap();
        let conclusion = drain::carry_out(observer, mission, Default::default()).await;
        assert_eq!(conclusion.ending, Ending::Done, "{conclusion:?}");
    })
    .await;
    sim.assert_no_violations();
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() {
    let sizes: Vec<u32> = std::env::args().filter_map(|argument| argument.parse().ok()).collect();
    println!(
        "| Command | Hosts | Seconds | Floor | Calls | Computing, with the simulator's |\n|---|---|---|---|---|---|"
    );
    for hosts in if sizes.is_empty() { vec![10, 5000] } else { sizes } {
        run(hosts).boxed_local().await;
    }
}
