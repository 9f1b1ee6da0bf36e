//! The function's loop, with a snapshot for AWS and a number for the clock.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use super::change::Change;
use super::effects::Model;
use super::report::{Forecast, Verdict};
use super::schedule;
use crate::cli::error::Error;
use crate::cli::observer::Observer;
use crate::cli::output::Reason;
use crate::model::action::{Action, count};
use crate::model::blocker::Blocker;
use crate::model::freshness::SHORTEST_WAIT;
use crate::model::resources::HostStatus;
use crate::model::schedule::Schedule;
use crate::model::snapshot::{Need, Snapshot};
use crate::plan::{Gate, Job, Outcome, Step};

/// A wait is skipped in ever longer strides, so that an hour's takes few passes.
const SHORTEST_STRIDE: Duration = Duration::from_secs(1);
const LONGEST_STRIDE: Duration = Duration::from_secs(20);

pub struct DryRun<'a> {
    observer: &'a mut Observer,
    model: Model,
    pub now: SystemTime,
}

impl<'a> DryRun<'a> {
    /// What `world` lacks is read when a job first asks for it.
    pub fn new(observer: &'a mut Observer, world: Snapshot) -> Self {
        Self { observer, model: Model::new(world), now: SystemTime::now() }
    }

    pub fn delete_services(&mut self, names: &BTreeSet<String>) {
        self.model.delete_services(names);
    }

    pub fn assumptions(&self) -> Vec<String> {
        self.model.assumptions()
    }

    /// Plays `job` and its follow-up to the end, and fills `forecast` in.
    pub async fn complete(
        &mut self,
        mut job: Box<dyn Job>,
        timeout: Duration,
        mut forecast: Forecast,
    ) -> Result<Forecast, Error> {
        let schedule = schedule(self.now, timeout);
        self.pursue(job.as_mut(), schedule, &mut forecast).await?;
        if forecast.verdict == Verdict::WouldSucceed
            && let Some(mut follow_up) = job.follow_up()
        {
            // The request succeeds whatever becomes of this, and says what was left.
            let mut cleanup = Forecast::default();
            self.pursue(follow_up.as_mut(), schedule, &mut cleanup).await?;
            forecast.notes.extend(cleanup.notes);
            forecast.notes.extend(cleanup.blockers.into_iter().map(|reason| reason.message));
        }
        forecast.changes = std::mem::take(&mut self.model.changes);
        self.doubt_detaching(&mut forecast).await?;
        Ok(forecast)
    }

    /// What `job` would wait for first, in the world as it is.
    pub async fn first_wait(&mut self, mut job: Box<dyn Job>) -> Result<Vec<Blocker>, Error> {
        // Far more than a job's passes of writes, and a bound in case they never take effect.
        for _ in 0..100 {
            self.now += SHORTEST_WAIT;
            match self.pass(job.as_mut()).await? {
                Err(Step::Act(stages)) => self.act(job.as_mut(), stages.concat()),
                Err(Step::Wait(blockers)) if blockers == [Blocker::StaleReads] => {}
                Err(Step::Wait(blockers) | Step::Fail(blockers)) => return Ok(blockers),
                Ok(_) | Err(Step::Read(_)) => break,
            }
        }
        Ok(Vec::new())
    }

    async fn pursue(
        &mut self,
        job: &mut dyn Job,
        schedule: Schedule,
        forecast: &mut Forecast,
    ) -> Result<(), Error> {
        let (mut waiting, mut waited) = (Vec::new(), Duration::ZERO);
        loop {
            let mut stride = SHORTEST_WAIT;
            match self.pass(job).await? {
                Ok(outcome) => {
                    self.act(job, outcome.last_writes.concat());
                    forecast.notes.extend(outcome.notes);
                    forecast.generation = outcome.generation;
                    break;
                }
                Err(Step::Read(need)) => unreachable!("a pass reads {need:?} itself"),
                Err(Step::Act(stages)) => {
                    self.act(job, stages.concat());
                    (waiting, waited) = (Vec::new(), Duration::ZERO);
                }
                Err(Step::Wait(blockers)) => {
                    if matches!(blockers.first(), Some(Blocker::Draining { .. })) {
                        match self.model.has_only_service_tasks() {
                            // The planner has found room for them all, so which is where doesn't matter.
                            true => self.model.empty_draining_hosts(),
                            false => self.read_draining_tasks().await?,
                        }
                    }
                    stride = (waited / 16).clamp(SHORTEST_STRIDE, LONGEST_STRIDE);
                    (waiting, waited) = (blockers, waited + stride);
                }
                Err(Step::Fail(blockers)) => match &blockers[..] {
                    // Nobody can say when a standalone task ends. Go on as if these did, to show the rest.
                    [Blocker::DrainTimedOut { tasks, seconds, .. }, named @ ..]
                        if !forecast.waits_for_tasks() =>
                    {
                        forecast.wait_for_tasks(*tasks, *seconds, named);
                        self.model.empty_draining_hosts();
                    }
                    _ => {
                        forecast.block(Verdict::WouldBeRefused, blockers.iter().map(Reason::from));
                        break;
                    }
                },
            }
            if self.now >= schedule.give_up_at {
                let blockers = [Blocker::OutOfTime { limit: schedule.limit }].into_iter().chain(waiting);
                forecast.block(Verdict::CouldNotTell, blockers.map(|blocker| Reason::from(&blocker)));
                break;
            }
            self.now = schedule.give_up_at.min(self.now + stride);
            self.model.react();
        }
        let parting = job.parting();
        self.act(job, parting);
        Ok(())
    }

    async fn pass(&mut self, job: &mut dyn Job) -> Result<Gate<Outcome>, Error> {
        loop {
            match job.plan(&self.model.world, self.now) {
                Err(Step::Read(need)) => {
                    let is_of_tasks = matches!(need, Need::Tasks { .. });
                    self.observer.read(need, &mut self.model.world).await?;
                    if is_of_tasks {
                        self.model.drop_departed_tasks();
                    }
                }
                decided => return Ok(decided),
            }
        }
    }

    /// On a large fleet the planner only counts tasks, and here it matters which of them would move.
    async fn read_draining_tasks(&mut self) -> Result<(), Error> {
        let read = |world: &Snapshot| {
            // A snapshot is of one cluster.
            if let Some(cluster) = world.clusters.keys().next() {
                let draining =
                    world.hosts(cluster)?.iter().filter(|host| host.status == HostStatus::Draining);
                world.all_services(cluster, &world.tasks_on(cluster, draining)?)?;
            }
            Ok(())
        };
        self.observer.ask(&mut self.model.world, read).await
    }

    fn act(&mut self, job: &mut dyn Job, actions: Vec<Action>) {
        for action in actions {
            self.model.apply(&action);
            job.record(&action, None);
        }
    }

    /// ECS may call a provider "in use" while a standalone task runs on it, and only a write would tell.
    async fn doubt_detaching(&mut self, forecast: &mut Forecast) -> Result<(), Error> {
        for change in forecast.changes.clone() {
            let Change::Detach { provider, cluster } = change else { continue };
            let standalone = |world: &Snapshot| {
                let hosts = world.hosts(&cluster)?.iter();
                let busy =
                    hosts.filter(|host| host.provider.as_ref() == Some(&provider) && host.task_count > 0);
                let tasks = world.tasks_on(&cluster, busy)?.into_iter();
                let tasks = tasks.filter(|task| task.service.is_none() && !task.is_stopping);
                Ok(tasks.map(|task| task.id().to_owned()).collect::<Vec<_>>())
            };
            let tasks = self.observer.ask(&mut self.model.world, standalone).await?;
            if let Some(first) = tasks.first() {
                let message = format!(
                    "ECS may refuse to detach {provider} while it runs {}, such as {first}",
                    count(tasks.len(), "standalone task")
                );
                forecast.block(Verdict::CouldNotTell, [Reason { kind: "may-be-in-use", message }]);
            }
        }
        Ok(())
    }
}
