//! What late reads cost. Each read is late by a random time up to the bound, so each figure is a median.

use std::time::Duration;

use simulator::{Faults, Params, Simulator, Switches};

use crate::fleet::{Fleet, Load};
use crate::{changes, on_paused_time, support, table, teardown};

const BOUNDS: [u64; 3] = [0, 2, 15];
const SEEDS: u64 = 5;

fn simulator(seed: u64, bound: u64) -> Simulator {
    let sim = support::simulator_with(seed, Params::default(), Switches::default());
    sim.set_faults(Faults { stale_reads: Duration::from_secs(bound), ..Faults::default() });
    sim
}

/// A row for each of the things that `time` measures.
fn rows(time: impl AsyncFn(Simulator) -> Vec<(String, f64)>) -> Vec<String> {
    let run = |seed, bound| on_paused_time(async { time(simulator(seed, bound)).await });
    let runs = BOUNDS.map(|bound| (1..=SEEDS).map(|seed| run(seed, bound)).collect::<Vec<_>>());
    let row = |(index, (label, _)): (usize, &(String, f64))| {
        let median = |runs: &Vec<Vec<(String, f64)>>| {
            let mut seconds: Vec<_> = runs.iter().map(|run| run[index].1).collect();
            seconds.sort_by(f64::total_cmp);
            format!("{:.1}", seconds[seconds.len() / 2])
        };
        format!("{label} | {}", runs.each_ref().map(median).join(" | "))
    };
    runs[0][0].iter().enumerate().map(row).collect()
}

pub fn report() {
    let mut all = rows(changes::seconds_of_providers);
    for (load, instances) in [(Load::Idle, 10), (Load::Busy, 10), (Load::Busy, 500)] {
        all.extend(rows(async |sim| {
            let run = teardown::tear_down(sim, Fleet { load, instances }).await;
            vec![(format!("Teardown of {instances}: {load}"), run.seconds)]
        }));
    }
    table::print("Seconds when reads are late", "Request | Prompt | Up to 2 s | Up to 15 s", all);
}
