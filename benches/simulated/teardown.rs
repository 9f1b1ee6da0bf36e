//! The Delete of a fleet: its time against the floor, and its calls.

use std::time::Duration;

use simulator::{Bucket, Call, Params, Phase, Request, Simulator, StackStatus};
use strum::VariantArray;

use crate::fleet::{CLUSTER, Fleet, GROUP, Load, PROVIDER, properties};
use crate::table::{self, verdict};
use crate::{floor, on_paused_time, rates, support};

const IDLE_CALLS_PER_INSTANCE: f64 = 0.5;

pub struct Run {
    fleet: Fleet,
    params: Params,
    sent_at: Duration,
    pub seconds: f64,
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

pub async fn tear_down(sim: Simulator, fleet: Fleet) -> Run {
    sim.with(|world| world.add_cluster(CLUSTER));
    let stack = sim.stack("test");
    stack.create(&fleet.template()).await.expect(StackStatus::CreateComplete);
    // The instances register, the rate buckets fill, and the Create's invocation ends.
    tokio::time::sleep(Duration::from_secs(60)).await;
    assert_eq!(sim.registered_in(CLUSTER).len(), fleet.instances as usize);
    sim.with(|world| {
        fleet.add_load(world);
        fleet.start_jobs(world);
    });
    sim.take_calls();

    // The stack's deletion goes no further than this request, so the group shows what the function did.
    stack.pretend(Phase::Deleting);
    assert!(sim.with(|world| world.is_going(GROUP)));
    let (id, sent_at) = (stack.physical_id("Providers").expect("the stack has it"), sim.elapsed());
    let deleted = sim.ask(Request::delete(&id, properties())).await;
    assert!(deleted.succeeded(), "{}", deleted.reason);
    assert!(sim.instances_of(GROUP).is_empty() && !sim.cluster(CLUSTER).has(PROVIDER));
    sim.assert_no_violations();
    Run { fleet, params: sim.params(), sent_at, seconds: deleted.took.as_secs_f64(), calls: sim.take_calls() }
}

pub fn report(sizes: &[u32]) {
    let fleets =
        Load::VARIANTS.iter().flat_map(|&load| sizes.iter().map(move |&instances| Fleet { load, instances }));
    let runs: Vec<_> =
        fleets.map(|fleet| on_paused_time(async { tear_down(support::simulator(), fleet).await })).collect();
    let header = "Fleet | Instances | Seconds | Floor | Over the floor | Goal: 3 s";
    table::print("Teardown", header, runs.iter().map(time_row));
    let header = "Fleet | Instances | All draining | All told to terminate | Detach sent | Answered";
    table::print("Seconds to each stage of a teardown, and the floor's", header, runs.iter().map(stages_row));
    let header = "Fleet | Instances | Calls | To CloudFormation | For each instance | Growth | No worse than linear | \
                  Idle: 0.5 an instance";
    table::print("Calls of a teardown", header, runs.chunks(sizes.len()).flat_map(calls_rows));
    let header = "Bucket | Most calls | Highest share of the refill | In | Goal: 50%";
    table::print("Rate buckets over all teardowns", header, bucket_rows(&runs));
}

fn time_row(run: &Run) -> String {
    let floor = floor::teardown(run.fleet, &run.params).answered;
    assert!(run.seconds >= floor, "the floor is wrong: {} beat it", run.label());
    let over = run.seconds - floor;
    format!("{} | {:.1} | {floor:.1} | {over:.1} | {}", run.label(), run.seconds, verdict(over <= 3.0))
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
        let to_stacks = run.calls.iter().filter(|call| call.bucket == Some(Bucket::StackRead)).count();
        format!("{} | {} | {to_stacks} | {each:.2} | {growth} | {idle}", run.label(), run.calls.len())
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
