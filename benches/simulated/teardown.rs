//! The Delete of a fleet: its time against the floor, and its calls.

use std::time::Duration;

use serde_json::json;
use simulator::{Call, Params, Request};
use strum::VariantArray;

use crate::fleet::{CLUSTER, Fleet, GROUP, Load, PROVIDER};
use crate::table::{self, verdict};
use crate::{floor, on_paused_time, rates, support};

const IDLE_CALLS_PER_INSTANCE: f64 = 0.5;

struct Run {
    fleet: Fleet,
    params: Params,
    sent_at: Duration,
    seconds: f64,
    calls: Vec<Call>,
}

impl Run {
    fn label(&self) -> String {
        format!("{} | {}", self.fleet.load, self.fleet.instances)
    }

    fn calls_per_instance(&self) -> f64 {
        self.calls.len() as f64 / f64::from(self.fleet.instances)
    }

    /// Seconds from the request until the last call of any of these operations.
    fn last(&self, operations: &[&str]) -> f64 {
        let call = self.calls.iter().rfind(|call| operations.contains(&call.operation.as_str()));
        (call.expect("every teardown makes this call").at - self.sent_at).as_secs_f64()
    }
}

async fn tear_down(fleet: Fleet) -> Run {
    let sim = support::simulator();
    sim.with(|world| fleet.seed(world));
    let properties = json!({ "Cluster": CLUSTER, "CapacityProviders": [PROVIDER], "OnDelete": "Drain" });
    let created = sim.ask(Request::create(properties.clone())).await;
    assert!(created.succeeded(), "{}", created.reason);
    // The rate buckets fill, and the Create's invocation ends.
    tokio::time::sleep(Duration::from_secs(60)).await;
    sim.with(|world| fleet.start_jobs(world));
    sim.take_calls();

    let sent_at = sim.elapsed();
    let deleted = sim.ask(Request::delete(&created.physical_id, properties)).await;
    assert!(deleted.succeeded(), "{}", deleted.reason);
    assert!(sim.instances_of(GROUP).is_empty() && !sim.cluster(CLUSTER).has(PROVIDER));
    sim.assert_no_violations();
    Run { fleet, params: sim.params(), sent_at, seconds: deleted.took.as_secs_f64(), calls: sim.take_calls() }
}

pub fn report(sizes: &[u32]) {
    let fleets =
        Load::VARIANTS.iter().flat_map(|&load| sizes.iter().map(move |&instances| Fleet { load, instances }));
    let runs: Vec<_> = fleets.map(|fleet| on_paused_time(tear_down(fleet))).collect();
    let header = "Fleet | Instances | Seconds | Floor | Goal: 10% + 5 s more | Result";
    table::print("Teardown", header, runs.iter().map(time_row));
    let header = "Fleet | Instances | All draining | All told to terminate | Detach sent | Answered";
    table::print("Seconds to each stage of a teardown, and the floor's", header, runs.iter().map(stages_row));
    let header = "Fleet | Instances | Calls | For each instance | Growth | No worse than linear | \
                  Idle: 0.5 an instance";
    table::print("Calls of a teardown", header, runs.chunks(sizes.len()).flat_map(calls_rows));
    let header = "Bucket | Most calls | Highest share of the refill | In | Goal: 50%";
    table::print("Rate buckets over all teardowns", header, bucket_rows(&runs));
}

fn time_row(run: &Run) -> String {
    let floor = floor::teardown(run.fleet, &run.params).answered;
    assert!(run.seconds >= floor, "the floor is wrong: {} beat it", run.label());
    let goal = floor * 1.1 + 5.0;
    format!(
        "{} | {:.1} | {floor:.1} | {goal:.1} | {}",
        run.label(),
        run.seconds,
        verdict(run.seconds <= goal)
    )
}

fn stages_row(run: &Run) -> String {
    let floor = floor::teardown(run.fleet, &run.params);
    let releases = ["UpdateAutoScalingGroup", "SetInstanceProtection", "TerminateInstanceInAutoScalingGroup"];
    let stages = [
        (run.last(&["UpdateContainerInstancesState"]), floor.cordoned),
        (run.last(&releases), floor.released),
        (run.last(&["PutClusterCapacityProviders"]), floor.detached),
        (run.seconds, floor.answered),
    ];
    let cells = stages.map(|(seconds, floor)| format!("{seconds:.1} ({floor:.1})"));
    format!("{} | {}", run.label(), cells.join(" | "))
}

/// `runs` have one load, and go from the smallest fleet to the largest.
fn calls_rows(runs: &[Run]) -> impl Iterator<Item = String> {
    runs.iter().enumerate().map(|(index, run)| {
        let each = run.calls_per_instance();
        let growth = runs[..index].last().map_or("- | -".to_owned(), |smaller| {
            let calls = run.calls.len() as f64 / smaller.calls.len() as f64;
            let instances = f64::from(run.fleet.instances) / f64::from(smaller.fleet.instances);
            format!("{calls:.1}x for {instances:.0}x | {}", verdict(calls <= instances))
        });
        let idle = if run.fleet.has_hook() { "-" } else { verdict(each <= IDLE_CALLS_PER_INSTANCE) };
        format!("{} | {} | {each:.2} | {growth} | {idle}", run.label(), run.calls.len())
    })
}

fn bucket_rows(runs: &[Run]) -> impl Iterator<Item = String> {
    runs[0].params.rates.iter().filter_map(|(&bucket, &rate)| {
        let count = |run: &Run| run.calls.iter().filter(|call| call.bucket == Some(bucket)).count();
        let most = runs.iter().map(count).max().filter(|most| *most > 0)?;
        let percent = |run: &Run| (rates::share_of_refill(&run.calls, bucket, rate) * 100.0).round() as u32;
        let (percent, run) =
            runs.iter().map(|run| (percent(run), run)).max_by_key(|(percent, _)| *percent)?;
        let Fleet { load, instances } = run.fleet;
        let fleet = if percent == 0 { "-".to_owned() } else { format!("{instances} {load}") };
        Some(format!("{bucket:?} | {most} | {percent}% | {fleet} | {}", verdict(percent <= 50)))
    })
}
