//! A new image on a busy fleet: our swap, against models of AWS's own ways. `docs/rolling.md` has the method.

use std::time::Duration;

use serde_json::json;
use simulator::{
    CDK_DRAIN_HOOK, CDK_DRAIN_TIME, GroupSpec, Instance, ProviderSpec, Refresh, RollingUpdate, ServiceSpec,
    Simulator, StackStatus, Task, TaskSpec, Template, World,
};
use strum::VariantArray;

use crate::fleet::{CLUSTER, JOB_TIME, JOBS_PER_INSTANCE, SERVICE_TASKS_PER_INSTANCE, TASKS_PER_SERVICE};
use crate::support::PROVIDERS;
use crate::table::{self, verdict};
use crate::{on_paused_time, support};

pub const FLEET_SIZES: [u32; 3] = [10, 100, 1000];
/// Each names a provider, and its group.
const OLD: &str = "old";
const NEW: &str = "new";

#[derive(Clone, Copy, PartialEq, strum::Display, strum::VariantArray)]
enum Way {
    #[strum(to_string = "**Swap**")]
    Swap,
    #[strum(to_string = "Swap, services made by hand")]
    SwapOfUndeclared,
    #[strum(to_string = "Swap, `PreScale: false`")]
    SwapWithoutPreScale,
    #[strum(to_string = "Refresh, defaults")]
    Refresh,
    #[strum(to_string = "Refresh, defaults, 300 s warm-up")]
    RefreshWithWarmup,
    #[strum(to_string = "Refresh, 100% to 200%")]
    FastestRefresh,
    #[strum(to_string = "Rolling update, defaults")]
    RollingUpdate,
    #[strum(to_string = "Rolling update, a quarter at a time")]
    CarefulRollingUpdate,
}

struct Run {
    way: Way,
    hosts: u32,
    /// `None` if the deploy failed.
    seconds: Option<f64>,
    seconds_to_move: f64,
    seconds_until_gone: f64,
    restarts_per_task: f64,
    /// Of the service that dipped most, as a share of its tasks.
    lowest_running: f64,
    killed: usize,
    peak_hosts: i32,
    host_minutes: f64,
    extra_host_minutes: f64,
}

fn services(hosts: u32, provider: &str) -> impl Iterator<Item = ServiceSpec> {
    let tasks = hosts * SERVICE_TASKS_PER_INSTANCE;
    (0..tasks.div_ceil(TASKS_PER_SERVICE)).map(move |index| {
        let size = TASKS_PER_SERVICE.min(tasks - index * TASKS_PER_SERVICE);
        ServiceSpec::new(CLUSTER, &format!("service-{index}"), size).on(provider)
    })
}

/// The new group of a swap starts empty.
fn template(way: Way, hosts: u32, name: &str) -> Template {
    let group = GroupSpec::new(name, CLUSTER, 0).sizes(0, if name == OLD { hosts } else { 0 }, 2 * hosts);
    let provider = ProviderSpec::new(name, name).managed_scaling(100);
    let (group, provider) = match way {
        // CDK adds its hook only where termination protection is off.
        Way::RollingUpdate | Way::CarefulRollingUpdate => {
            (group.hook(CDK_DRAIN_HOOK, CDK_DRAIN_TIME), provider.without_managed_draining())
        }
        _ => (group.protected(), provider.termination_protection()),
    };
    let properties = json!({
        "Cluster": CLUSTER,
        "CapacityProviders": [name],
        "DefaultCapacityProviderStrategy": [{ "CapacityProvider": name, "Weight": 1 }],
        "PreScale": way != Way::SwapWithoutPreScale,
    });
    let template = Template::new().group("Group", group).provider("Provider", provider);
    let template = template.custom("Providers", PROVIDERS, properties);
    let declared = services(hosts, name).filter(|_| way != Way::SwapOfUndeclared);
    declared.fold(template, |it, spec| it.service(&spec.name.clone(), spec).depends_on(&["Providers"]))
}

async fn roll(way: Way, hosts: u32) -> Run {
    let sim = support::simulator();
    sim.with(|world| world.add_cluster(CLUSTER));
    let stack = sim.stack("test");
    stack.create(&template(way, hosts, OLD)).await.expect(StackStatus::CreateComplete);
    assert!(
        sim.wait_until(Duration::from_secs(60), |it| it.registered_in(CLUSTER).count() == hosts as usize)
            .await
    );
    if way == Way::SwapOfUndeclared {
        sim.with(|world| services(hosts, OLD).for_each(|service| world.add_service(service)));
    }
    // The rate buckets fill, and the hosts' warm-up ends.
    tokio::time::sleep(Duration::from_secs(400)).await;
    for _ in 0..hosts * JOBS_PER_INSTANCE {
        sim.with(|world| world.run_task(TaskSpec::new(CLUSTER, "job").on(OLD).runs_for(JOB_TIME)));
    }

    let began = sim.elapsed();
    let has_succeeded = match way {
        Way::Swap | Way::SwapOfUndeclared | Way::SwapWithoutPreScale => {
            let outcome = stack.update(&template(way, hosts, NEW)).await;
            outcome.status == StackStatus::UpdateComplete && outcome.failures().is_empty()
        }
        _ => replace_in_place(&sim, way, hosts).await,
    };
    sim.assert_no_violations();
    let ended = sim.elapsed();
    sim.with(|world| measure(world, way, hosts, began..ended, has_succeeded))
}

/// It is over when the last old instance has gone.
async fn replace_in_place(sim: &Simulator, way: Way, hosts: u32) -> bool {
    let refresh = Refresh { replaces_protected: true, ..Refresh::default() };
    let mut old = sim.instances_of(OLD);
    sim.with(|world| match way {
        Way::RollingUpdate => world.start_rolling_update(OLD, RollingUpdate::default()),
        Way::CarefulRollingUpdate => world.start_rolling_update(
            OLD,
            RollingUpdate { batch_size: hosts.div_ceil(4), min_in_service: hosts },
        ),
        Way::RefreshWithWarmup => {
            world.start_instance_refresh_with(OLD, Refresh { warmup: Duration::from_secs(300), ..refresh })
        }
        Way::FastestRefresh => world.start_instance_refresh_with(
            OLD,
            Refresh { min_healthy_percent: 100, max_healthy_percent: 200, ..refresh },
        ),
        _ => world.start_instance_refresh_with(OLD, refresh),
    });
    let has_ended = |world: &mut World| {
        while old.pop_if(|it| world.instance(&it.id).terminated_at.is_some()).is_some() {}
        old.is_empty()
    };
    sim.wait_until(Duration::from_secs(14 * 24 * 3600), has_ended).await
}

fn measure(world: &World, way: Way, hosts: u32, time: std::ops::Range<Duration>, has_succeeded: bool) -> Run {
    let seconds = |at: Duration| at.clamp(time.start, time.end).saturating_sub(time.start).as_secs_f64();
    let life = |it: &Instance| (seconds(it.launched_at), it.terminated_at.map_or(f64::INFINITY, seconds));
    let mut changes: Vec<_> =
        world.all_instances().map(life).flat_map(|(from, to)| [(from, 1), (to, -1)]).collect();
    changes.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let counts = changes.iter().scan(0, |count, (_, change)| {
        *count += change;
        Some(*count)
    });
    let took = seconds(time.end);
    let host_minutes =
        world.all_instances().map(life).map(|(from, to)| to.min(took) - from).sum::<f64>() / 60.0;
    let restart =
        |task: &Task| task.started_at.filter(|at| *at > time.start && task.group.starts_with("service:"));
    let lowest =
        world.all_services().map(|it| f64::from(it.lowest_running.unwrap_or(0)) / f64::from(it.desired));
    let old = world.all_instances().filter(|it| it.launched_at < time.start);
    Run {
        way,
        hosts,
        seconds: has_succeeded.then_some(took),
        seconds_to_move: world.all_tasks().filter_map(restart).max().map_or(0.0, seconds),
        seconds_until_gone: old.map(|it| life(it).1).fold(0.0, f64::max),
        restarts_per_task: world.all_tasks().filter_map(restart).count() as f64
            / f64::from(hosts * SERVICE_TASKS_PER_INSTANCE),
        lowest_running: lowest.fold(1.0, f64::min),
        killed: world.all_tasks().filter(|task| task.killed).count(),
        peak_hosts: counts.max().unwrap_or(0),
        host_minutes,
        extra_host_minutes: host_minutes - f64::from(hosts) * took / 60.0,
    }
}

pub fn report(sizes: &[u32]) {
    let race =
        |&hosts: &u32| Vec::from_iter(Way::VARIANTS.iter().map(|&way| on_paused_time(roll(way, hosts))));
    let races: Vec<_> = sizes.iter().map(race).collect();
    let header = "Hosts | Way | Seconds | Last task moved | Old hosts gone | Restarts a task | Lowest running | Killed | \
                  Peak hosts | Host-minutes | Beyond one fleet";
    table::print("Rolling an image", header, races.iter().flatten().map(row));
    let header = "Hosts | Swap's time, over that of | Ratio | Goal | Result";
    table::print("The goals of a roll", header, races.iter().flat_map(|runs| goal_rows(runs)));
}

fn row(run: &Run) -> String {
    format!(
        "{} | {} | {} | {:.0} | {:.0} | {:.2} | {:.0}% | {} | {} | {:.0} | {:.0}",
        run.hosts,
        run.way,
        run.seconds.map_or("failed".to_owned(), |seconds| format!("{seconds:.0}")),
        run.seconds_to_move,
        run.seconds_until_gone,
        run.restarts_per_task,
        100.0 * run.lowest_running,
        run.killed,
        run.peak_hosts,
        run.host_minutes,
        run.extra_host_minutes,
    )
}

fn goal_rows(runs: &[Run]) -> Vec<String> {
    let seconds =
        |way| runs.iter().find(|run| run.way == way).and_then(|run| run.seconds).expect("it succeeds");
    let goals = [
        (Way::Refresh, 0.5),
        (Way::RefreshWithWarmup, 0.5),
        (Way::FastestRefresh, 1.0),
        (Way::RollingUpdate, 0.5),
        (Way::CarefulRollingUpdate, 0.5),
    ];
    let row = |(way, goal): (Way, f64)| {
        let ratio = seconds(Way::Swap) / seconds(way);
        format!("{} | {way} | {ratio:.3} | {goal} | {}", runs[0].hosts, verdict(ratio <= goal))
    };
    goals.map(row).into()
}
