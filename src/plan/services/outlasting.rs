//! Old tasks that outlast their service's move, and so hold up its old provider.
//!
//! A deployment ends by itself, and may take much longer than `DrainTimeout`. So that timeout covers
//! only the old tasks that ECS is not about to stop: those with scale-in protection, and those that a
//! finished deployment leaves for later.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::model::action::Action;
use crate::model::blocker::Blocker;
use crate::model::resources::{OldTask, Rollout, Service};
use crate::model::spec::{DrainPolicy, OnDrainTimeout};
use crate::plan::services::room::{Demand, Remaining};
use crate::plan::{Context, Gate, Step, act};
use crate::stored::id::name_in;

/// By service, since when it has run old tasks and started no new one.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Outlasting(BTreeMap<String, SystemTime>);

impl Outlasting {
    /// Met unless such tasks have had their time.
    pub fn enforce(
        &mut self,
        moving: &[&Service],
        policy: DrainPolicy,
        remaining: &Remaining,
        me: &Context,
        now: SystemTime,
    ) -> Gate {
        let is_held = |service: &&&Service| {
            service.counts.pending == 0 && service.others.iter().any(|old| old.counts.running > 0)
        };
        let held: Vec<_> = moving.iter().filter(is_held).collect();
        self.0.retain(|name, _| held.iter().any(|service| service.name() == name));
        let (cluster, drain_by) = (remaining.cluster.name(), me.schedule.drain_by(policy.on_timeout));
        for service in held {
            let since = *self.0.entry(service.name().to_owned()).or_insert(now);
            let timeout_at = policy.timeout.map_or(drain_by, |timeout| drain_by.min(since + timeout));
            if now < timeout_at {
                continue;
            }
            let mut tasks: Vec<&OldTask> = Vec::new();
            for old in &service.others {
                tasks.extend(remaining.world.old_tasks(cluster, &old.id)?);
            }
            let is_left_to_run =
                |task: &&OldTask| task.is_protected || service.primary.rollout == Rollout::Completed;
            if tasks.is_empty() || !tasks.iter().all(is_left_to_run) {
                continue;
            }
            if policy.on_timeout == OnDrainTimeout::Fail {
                let seconds = timeout_at.duration_since(since).unwrap_or_default().as_secs();
                let limit = if timeout_at < drain_by { "DrainTimeout" } else { me.schedule.limit };
                let name = |task: &&OldTask| Blocker::OldTask {
                    task: name_in(&task.arn).to_owned(),
                    service: service.name().to_owned(),
                };
                let summary = Blocker::DrainTimedOut { tasks: tasks.len(), seconds, limit };
                return Err(Step::Fail([summary].into_iter().chain(tasks.iter().map(name)).collect()));
            }
            let homeless = remaining.find_homeless(&[Demand::unreplaced(service, tasks.len() as u32)])?;
            if homeless.is_empty() {
                let stop = |task: &OldTask| Action::StopTask {
                    cluster: cluster.to_owned(),
                    task_arn: task.arn.clone(),
                };
                act([tasks.into_iter().map(stop).collect()])?;
            }
        }
        Ok(())
    }
}
