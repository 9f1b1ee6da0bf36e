//! `ecs-capacity drain`, the one command whose documented policy has resources and conditions.

use std::sync::Arc;

use aws_smithy_runtime_api::client::http::SharedHttpConnector;
use clap::Parser;
use cluster_capacity_providers::cli::{Arguments, Command, Observer, drain};
use cluster_capacity_providers::clock::Clock;
use simulator::*;

use crate::scenarios::{hosts, with_group};
use crate::support::sdk_config;

/// The cluster that the policy names.
pub const CLUSTER: &str = "web";

pub async fn run_all() -> Vec<(&'static str, Simulator)> {
    vec![("awkward group", awkward_group().await), ("stop tasks", stop_tasks().await), ("undo", undo().await)]
}

async fn is_drained(sim: &Simulator, options: &str) -> bool {
    sim.with(|world| world.attach(CLUSTER, &["spot"]));
    let line = format!("ecs-capacity drain {CLUSTER} --provider spot --terminate {options}");
    let Command::Drain(options) = Arguments::parse_from(line.split_whitespace()).command else {
        unreachable!()
    };
    let (config, http) = (sdk_config(&sim.params().region), SharedHttpConnector::new(sim.clone()));
    let mut observer = Observer::new(config, http, Clock::reading(sim.now())).unwrap();
    let (mission, _) = drain::plan(&mut observer, &options).await.unwrap();
    drain::carry_out(observer, mission, Arc::default()).await.ending == drain::Ending::Done
}

async fn awkward_group() -> Simulator {
    let sim = crate::scenarios::with_awkward_group(CLUSTER);
    assert!(is_drained(&sim, "").await);
    sim
}

async fn stop_tasks() -> Simulator {
    let sim = with_group(CLUSTER, hosts(CLUSTER));
    sim.with(|world| {
        world.run_task(TaskSpec::new(CLUSTER, "endless"));
        world.add_service(ServiceSpec::new(CLUSTER, "api", 2));
        world.add_group(GroupSpec::new("staying", CLUSTER, 1));
    });
    assert!(is_drained(&sim, "--timeout 60 --stop-tasks").await);
    sim
}

async fn undo() -> Simulator {
    let sim = with_group(CLUSTER, hosts(CLUSTER).warm_pool(1, Some(4)));
    sim.inject(Rule::deny("UpdateAutoScalingGroup"));
    assert!(!is_drained(&sim, "").await);
    sim
}
