//! Tears one busy fleet down with this function and with two real peers, and prints a Markdown table.
//!
//! The peers are other processes, so the simulator runs on real time. `run` in this folder installs
//! them, and `docs/comparison.md` has the method.

mod cdk_hook;
#[allow(dead_code, reason = "the other benchmark uses the rest")]
#[path = "../simulated/fleet.rs"]
mod fleet;
mod opentofu;
mod site;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::time::Duration;

use futures_util::future::join_all;
use simulator::Status;
use strum::{Display, VariantArray};
use tokio::sync::Barrier;

use crate::fleet::{GROUP, PROVIDER};
use crate::opentofu::OpenTofu;
use crate::site::{Guards, Site};

/// Longer than any timeout of the Terraform provider's that a teardown can meet first.
const PATIENCE: Duration = Duration::from_secs(12 * 60);

#[derive(Clone, Copy, PartialEq, Display, VariantArray)]
enum Contender {
    #[strum(to_string = "CloudFormation with this function")]
    Function,
    #[strum(to_string = "CloudFormation with CDK's drain hook")]
    CdkHook,
    #[strum(to_string = "OpenTofu")]
    OpenTofu,
    #[strum(to_string = "OpenTofu with `ecs-capacity drain`")]
    OpenTofuWithRecipe,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let runs =
        Guards::VARIANTS.iter().flat_map(|&guards| Contender::VARIANTS.iter().map(move |&it| (guards, it)));
    // They mostly wait, so they run side by side, once all are set up.
    let start = Barrier::new(runs.clone().count());
    let rows = join_all(runs.map(|(guards, contender)| tear_down(guards, contender, &start))).await;
    println!("### Peers (real time, simulated AWS)\n");
    println!("| Fleet | Teardown by | Finishes | Seconds | Calls | Tasks killed |\n|{}", "---|".repeat(6));
    rows.iter().for_each(|row| println!("| {row} |"));
    println!();
}

async fn tear_down(guards: Guards, contender: Contender, start: &Barrier) -> String {
    let site = Site::deploy(guards, contender).await;
    let opentofu = match contender {
        Contender::Function | Contender::CdkHook => None,
        _ => Some(OpenTofu::import(&site, contender == Contender::OpenTofuWithRecipe).await),
    };
    start.wait().await;

    let sim = &site.sim;
    let tasks = site.start_jobs();
    sim.take_calls();
    let started = sim.elapsed();
    let teardown = async {
        match (&opentofu, contender) {
            (Some(opentofu), _) => opentofu.destroy().await,
            (None, Contender::CdkHook) => cdk_hook::delete_stack(&site).await,
            (None, _) => site.delete_stack().await,
        }
    };
    let ending = tokio::time::timeout(PATIENCE, teardown).await;
    let is_gone =
        !sim.with(|world| world.has_group(GROUP)) && sim.provider(PROVIDER).status == Status::Inactive;
    let verdict = match ending {
        Ok(true) if is_gone => "yes",
        Ok(_) => "**no**: it fails",
        Err(_) => "**no**: still waiting",
    };
    site.assert_every_call_was_modelled();
    let killed = sim.with(|world| world.all_tasks().filter(|task| task.killed).count());
    let (seconds, calls) = ((sim.elapsed() - started).as_secs(), sim.calls().len());
    format!("{guards} | {contender} | {verdict} | {seconds} | {calls} | {killed} of {tasks}")
}
