//! `drain`: the function's own drain, run from a terminal. It is the one command that writes.

mod attended;
mod interrupt;
mod report;
mod targets;

use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;

use self::attended::Attended;
use self::report::reason;
pub use self::report::{Conclusion, Ending, Plan, Report};
use super::arguments::DrainOptions;
use super::error::Error;
use super::observer::Observer;
use super::output::{self, Reason, remark};
use super::preview::{DryRun, Forecast, Prospect, schedule};
use super::progress::reading;
use crate::engine::{self, Engine, Live};
use crate::model::blocker::Blocker;
use crate::model::snapshot::Snapshot;
use crate::model::spec::{DrainPolicy, OnDrainTimeout};
use crate::plan::drain::rescue::{Goal, Mission, Rescue};
use crate::plan::{Context, Premise};
use crate::stored::drain_record::command_holder;
use crate::stored::id::Digest;
use crate::stored::tags::{as_stored, write_time};

/// What a Delete has. `--timeout` comes on top of it.
const USUAL_TIME: Duration = Duration::from_secs(3600);

/// Fails early if there is a question to ask, and nobody to answer it.
pub fn require_consent(options: &DrainOptions) -> Result<(), Error> {
    let can_go_on = options.yes || options.dry_run || std::io::stdin().is_terminal();
    if can_go_on { Ok(()) } else { Err(Error::NoTerminal) }
}

pub async fn run(mut observer: Observer, options: &DrainOptions, as_json: bool) -> Result<Report, Error> {
    let (mission, plan) = reading(plan(&mut observer, options)).await?;
    let asks = !options.yes && !options.dry_run;
    match as_json {
        false => output::show(&plan, false)?,
        true if asks => output::text(&plan, None).lines().for_each(remark),
        true => {}
    }
    let conclusion = match plan.forecast.verdict {
        _ if options.dry_run => Conclusion::of(Ending::Planned),
        Prospect::WouldBeRefused => Conclusion::of(Ending::Refused),
        _ if mission.targets.is_empty() => {
            Conclusion { notes: mission.left_alone, ..Conclusion::of(Ending::Done) }
        }
        _ if asks && !is_confirmed(mission.goal)? => Conclusion::of(Ending::Declined),
        _ => carry_out(observer, mission, interrupt::listen().map_err(Error::Signals)?).await,
    };
    Ok(Report { plan, conclusion })
}

/// Only reads.
pub async fn plan(observer: &mut Observer, options: &DrainOptions) -> Result<(Mission, Plan), Error> {
    let mut world = Snapshot::default();
    let cluster = observer.find_cluster(&options.cluster, &mut world).await?;
    let choice = targets::choose(observer, &cluster, &options.fleets, &mut world).boxed_local().await?;
    let mission = Mission {
        cluster: cluster.clone(),
        targets: choice.targets.clone(),
        is_whole_cluster: options.fleets.all,
        left_alone: choice.notes,
        goal: match (options.undo, options.terminate) {
            (true, _) => Goal::Undo,
            (false, true) => Goal::Terminate,
            (false, false) => Goal::Empty,
        },
        policy: DrainPolicy {
            timeout: options.timeout.map(|seconds| Duration::from_secs(seconds.into())),
            on_timeout: if options.stop_tasks { OnDrainTimeout::StopTasks } else { OnDrainTimeout::Fail },
        },
    };
    let mut run = DryRun::new(observer, world);
    let job = Rescue::new(context(&mission, run.now), mission.clone());
    let forecast = Forecast { notes: mission.left_alone.clone(), ..Forecast::of("Drain", "", &cluster) };
    let forecast = run.complete(Box::new(job), time_allowed(&mission), forecast).boxed_local().await?;
    Ok((mission, Plan { cluster, targets: choice.targets, forecast }))
}

pub async fn carry_out(
    observer: Observer,
    mission: Mission,
    is_asked_to_stop: Arc<AtomicBool>,
) -> Conclusion {
    let (Observer { aws, clock, .. }, goal) = (observer, mission.goal);
    let left_alone = mission.left_alone.clone();
    let me = context(&mission, clock.now());
    let mut engine = Engine::new(Live { aws, clock }, me.schedule);
    // An undo is where an interruption would lead anyway.
    let is_asked_to_stop = if goal == Goal::Undo { Arc::default() } else { is_asked_to_stop };
    let mut job = Attended::new(Rescue::new(me, mission), is_asked_to_stop);
    let mut blockers = match reasons(engine.run(&mut job).boxed_local().await) {
        Ok(notes) => {
            return Conclusion { notes: [left_alone, notes].concat(), ..Conclusion::of(Ending::Done) };
        }
        Err(blockers) => blockers,
    };
    let ending = if job.is_interrupted() { Ending::Interrupted } else { Ending::Failed };
    if goal == Goal::Undo {
        return Conclusion { blockers, is_restored: Some(false), ..Conclusion::of(ending) };
    }
    job.progress.say("putting the fleet back");
    let obstacles = reasons(engine.undo(&mut job).boxed_local().await).err();
    let is_restored = Some(obstacles.is_none());
    blockers.extend(obstacles.into_iter().flatten());
    Conclusion { blockers, is_restored, ..Conclusion::of(ending) }
}

/// The notes of a success, or the reasons for a failure.
fn reasons(ending: engine::Ending) -> Result<Vec<String>, Vec<Reason>> {
    let blockers = match ending {
        engine::Ending::Done(outcome) => return Ok(outcome.notes),
        engine::Ending::Failed(blockers) => blockers,
        engine::Ending::Unfinished(waiting) => [vec![Blocker::OutOfTime { limit: "" }], waiting].concat(),
    };
    let explain = |blocker: &Blocker| match blocker {
        Blocker::Call(fault) => {
            Reason { message: Error::of_call(fault.clone()).to_string(), ..blocker.into() }
        }
        _ => reason(blocker),
    };
    Err(blockers.iter().map(explain).collect())
}

fn time_allowed(mission: &Mission) -> Duration {
    USUAL_TIME + mission.policy.timeout.unwrap_or_default()
}

/// Every run on one cluster has the same holder, so a later run finishes or undoes an earlier one's drain.
fn context(mission: &Mission, now: SystemTime) -> Context {
    let request = Digest::of([write_time(now).as_str(), &std::process::id().to_string()]);
    let schedule = schedule(now, time_allowed(mission));
    let me = super::preview::context(
        command_holder(&mission.cluster),
        "ecs-capacity-drain",
        Premise::NoRequest,
        request,
        schedule,
    );
    Context { time: as_stored(now), ..me }
}

fn is_confirmed(goal: Goal) -> Result<bool, Error> {
    remark(match goal {
        Goal::Terminate => "Terminating instances can't be undone. Type yes to go on:",
        Goal::Empty | Goal::Undo => "Type yes to go on:",
    });
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
