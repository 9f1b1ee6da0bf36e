//! The preview's backend for the loop: a snapshot for AWS, and a number for the clock.

use std::time::{Duration, SystemTime};

use super::model::Model;
use crate::aws::Executed;
use crate::cli::observer::Observer;
use crate::engine::Backend;
use crate::model::action::Action;
use crate::model::blocker::Blocker;
use crate::model::fault::Fault;
use crate::model::resources::HostStatus;
use crate::model::snapshot::{Need, Snapshot};

/// A wait is skipped in ever longer strides, so that an hour's takes few passes.
const LONGEST_STRIDE: Duration = Duration::from_secs(20);

pub struct Rehearsal<'a> {
    pub observer: &'a mut Observer,
    pub model: &'a mut Model,
    pub now: &'a mut SystemTime,
    /// When the job last wrote, or began.
    pub acted_at: SystemTime,
    /// No pause goes past this, so that the job gets its last look.
    pub stop_at: SystemTime,
    /// Ends the run at the first real wait, instead of playing out what AWS would do.
    pub stops_at_first_wait: bool,
}

impl Rehearsal<'_> {
    async fn learn(&mut self, need: Need) -> Result<(), Fault> {
        self.observer.try_read(need.clone(), &mut self.model.world).await?;
        self.model.reconcile(&need);
        Ok(())
    }
}

/// On a large fleet the planner only counts tasks, and a preview must know which of them would move.
fn know_draining_tasks(world: &Snapshot) -> Result<(), Need> {
    // A snapshot is of one cluster.
    let Some(cluster) = world.clusters.keys().next() else { return Ok(()) };
    let draining = world.hosts(cluster)?.iter().filter(|host| host.status == HostStatus::Draining);
    world.all_services(cluster, &world.tasks_on(cluster, draining)?).map(drop)
}

impl Backend for Rehearsal<'_> {
    const IS_MODEL: bool = true;

    fn now(&self) -> SystemTime {
        *self.now
    }

    fn recall(&self) -> Snapshot {
        self.model.world.clone()
    }

    async fn read(&mut self, need: Need, world: &mut Snapshot) -> Result<(), Fault> {
        self.learn(need).await?;
        *world = self.recall();
        Ok(())
    }

    async fn execute(&mut self, stages: Vec<Vec<Action>>, _until: SystemTime) -> Executed {
        self.acted_at = *self.now;
        let actions = stages.concat();
        actions.iter().for_each(|action| self.model.apply(action));
        Executed { calls: actions.into_iter().map(|action| (action, None)).collect(), is_complete: true }
    }

    async fn pause(&mut self, mut until: SystemTime, waiting: &[Blocker]) -> Result<(), Fault> {
        if self.stops_at_first_wait {
            let is_real = waiting.iter().any(|blocker| *blocker != Blocker::StaleReads);
            *self.now = if is_real { self.stop_at + Duration::from_secs(3600) } else { until.max(*self.now) };
            return Ok(());
        }
        if matches!(waiting.first(), Some(Blocker::Draining { .. })) {
            // The planner has found room for every service's tasks, so which is where doesn't matter.
            if self.model.has_only_service_tasks() {
                self.model.empty_draining_hosts();
            } else {
                while let Err(need) = know_draining_tasks(&self.model.world) {
                    self.learn(need).await?;
                }
            }
        }
        if !waiting.is_empty() {
            let waited = self.now.duration_since(self.acted_at).unwrap_or_default();
            until = until.max(self.stop_at.min(*self.now + LONGEST_STRIDE.min(waited / 16)));
        }
        if until > *self.now {
            *self.now = until;
            self.model.react();
        }
        Ok(())
    }
}
