//! Playing jobs through the function's loop, and turning each ending into a forecast.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use super::effect::Effect;
use super::model::Model;
use super::rehearsal::Rehearsal;
use super::report::{Forecast, Prospect};
use super::schedule;
use crate::cli::error::Error;
use crate::cli::observer::Observer;
use crate::cli::output::Reason;
use crate::engine::{Ending, Engine};
use crate::model::action::count;
use crate::model::blocker::Blocker;
use crate::model::schedule::Schedule;
use crate::model::snapshot::{Need, Snapshot};
use crate::model::spec::ClusterRef;
use crate::plan::Job;

pub struct DryRun<'a> {
    observer: &'a mut Observer,
    /// A snapshot is of one cluster. This is that of the cluster last entered.
    pub(super) model: Model,
    cluster: Option<String>,
    /// The models of the other clusters, by name.
    set_aside: BTreeMap<String, Model>,
    pub now: SystemTime,
}

impl<'a> DryRun<'a> {
    /// What `world` lacks is read when a job first asks for it.
    pub fn new(observer: &'a mut Observer, world: Snapshot) -> Self {
        Self {
            now: observer.clock.now(),
            observer,
            model: Model::new(world),
            cluster: None,
            set_aside: BTreeMap::new(),
        }
    }

    /// Reads whatever `question` needs into the model, until it has an answer.
    pub async fn ask<T>(&mut self, question: impl Fn(&Snapshot) -> Result<T, Need>) -> Result<T, Error> {
        self.observer.ask(&mut self.model.world, question).await
    }

    /// Turns to a cluster, and gives its name. What belongs to the whole account comes along.
    pub async fn enter(&mut self, cluster: &ClusterRef) -> Result<Option<String>, Error> {
        let name = match cluster {
            ClusterRef::Name(name) => Some(name.clone()),
            ClusterRef::Batch(arn) => {
                self.ask(|world| Ok(world.environment(arn)?.and_then(|it| it.cluster.clone()))).await?
            }
        };
        let Some(name) = name else { return Ok(None) };
        if let Some(left) = self.cluster.replace(name.clone()).filter(|left| *left != name) {
            let mut model =
                std::mem::replace(&mut self.model, self.set_aside.remove(&name).unwrap_or_default());
            let (from, to) = (&mut model.world, &mut self.model.world);
            to.providers = std::mem::take(&mut from.providers);
            to.has_all_providers = from.has_all_providers;
            to.groups = std::mem::take(&mut from.groups);
            to.stacks = std::mem::take(&mut from.stacks);
            self.set_aside.insert(left, model);
        }
        Ok(Some(name))
    }

    pub fn assumptions(&self) -> Vec<String> {
        self.set_aside.values().chain([&self.model]).flat_map(Model::assumptions).collect()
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
        if forecast.verdict == Prospect::WouldSucceed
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
        let schedule = schedule(self.now, Duration::from_secs(3600));
        Ok(match self.play(job.as_mut(), schedule, true).await? {
            Ending::Done(_) => Vec::new(),
            Ending::Failed(blockers) | Ending::Unfinished(blockers) => blockers,
        })
    }

    async fn pursue(
        &mut self,
        job: &mut dyn Job,
        schedule: Schedule,
        forecast: &mut Forecast,
    ) -> Result<(), Error> {
        loop {
            match self.play(job, schedule, false).await? {
                Ending::Done(outcome) => {
                    forecast.notes.extend(outcome.notes);
                    forecast.generation = outcome.generation;
                }
                Ending::Failed(blockers) => match &blockers[..] {
                    // Nobody can say when a standalone task ends. Go on as if these did, to show the rest.
                    [Blocker::DrainTimedOut { tasks, seconds, .. }, named @ ..]
                        if !forecast.waits_for_tasks() =>
                    {
                        forecast.wait_for_tasks(*tasks, *seconds, named);
                        self.model.empty_draining_hosts();
                        self.model.react();
                        continue;
                    }
                    _ => forecast.block(Prospect::WouldBeRefused, blockers.iter().map(Reason::from)),
                },
                Ending::Unfinished(waiting) => {
                    let blockers = [Blocker::OutOfTime { limit: schedule.limit }].into_iter().chain(waiting);
                    forecast.block(Prospect::CouldNotTell, blockers.map(|blocker| Reason::from(&blocker)));
                }
            }
            return Ok(());
        }
    }

    async fn play(
        &mut self,
        job: &mut dyn Job,
        schedule: Schedule,
        stops_at_first_wait: bool,
    ) -> Result<Ending, Error> {
        let backend = Rehearsal {
            observer: self.observer,
            model: &mut self.model,
            acted_at: self.now,
            now: &mut self.now,
            stop_at: schedule.stop_at,
            stops_at_first_wait,
        };
        let ending = Engine::new(backend, schedule).run(job).await;
        if let Ending::Failed(blockers) = &ending
            && let [Blocker::Call(fault)] = &blockers[..]
        {
            return Err(self.observer.explain(fault.clone()));
        }
        Ok(ending)
    }

    /// ECS may call a provider "in use" while a standalone task runs on it, and only a write would tell.
    async fn doubt_detaching(&mut self, forecast: &mut Forecast) -> Result<(), Error> {
        for change in forecast.changes.clone() {
            let Effect::Detach { provider, cluster } = change else { continue };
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
                forecast.block(Prospect::CouldNotTell, [Reason { kind: "may-be-in-use", message }]);
            }
        }
        Ok(())
    }
}
