//! Moving a service to a strategy in place, with one deployment, and back if that doesn't complete.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::model::action::Action;
use crate::model::blocker::Blocker;
use crate::model::fault::Fault;
use crate::model::resources::{Rollout, Service};
use crate::model::snapshot::Snapshot;
use crate::model::strategy::Strategy;
use crate::plan::services::health::Watch;
use crate::plan::services::room::Remaining;
use crate::plan::{Context, Gate, Step, act, wait};
use crate::stored::id::Digest;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Rollouts {
    /// The deployments that this request has started. A service that then has another strategy was
    /// rolled back, and nothing else shows that once the rollback is over.
    #[serde(rename = "Deployments")]
    started: BTreeSet<String>,
    /// By service, the time of its newest event when it was seen on its way to its new strategy.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    heard_at: BTreeMap<String, SystemTime>,
    /// By service, the moves that may have to be taken back.
    moves: BTreeMap<String, Move>,
    #[serde(rename = "Moving")]
    watch: Watch,
}

#[derive(Clone, Serialize, Deserialize)]
struct Move {
    /// Empty for a launch type.
    from: Strategy,
    to: Strategy,
}

fn key(service: &str, strategy: &Strategy) -> String {
    Digest::of([service, &strategy.save()]).to_string()
}

/// Objects to a deployment that would still be pausing `by` then.
pub fn too_slow(service: &Service, by: SystemTime, now: SystemTime) -> Option<Blocker> {
    let left = by.duration_since(now).unwrap_or_default();
    (service.rollout_pauses > left).then(|| Blocker::RolloutTooSlow {
        service: service.name().to_owned(),
        needed: service.rollout_pauses.as_secs() / 60,
        left: left.as_secs() / 60,
    })
}

impl Rollouts {
    /// Met when every service has its strategy and has rolled out.
    pub fn reach(
        &mut self,
        moves: &[(&Service, Strategy)],
        remaining: &Remaining,
        me: &Context,
        now: SystemTime,
    ) -> Gate {
        wait(self.start(moves, me.schedule.give_up_at, remaining, me, now)?)
    }

    /// Met when every service has its strategy. Gives what is still rolling out, which must end `by` then.
    pub fn start(
        &mut self,
        moves: &[(&Service, Strategy)],
        by: SystemTime,
        remaining: &Remaining,
        me: &Context,
        now: SystemTime,
    ) -> Gate<Vec<Blocker>> {
        let recovering = self.watch.check(remaining, me, now)?;
        let (mut failed, mut to_start, mut under_way) = (Vec::new(), Vec::new(), Vec::new());
        for (service, target) in moves {
            let (name, primary) = (service.name().to_owned(), &service.primary);
            let is_changing = service.others.iter().any(|old| old.strategy != *target);
            if primary.strategy == *target && is_changing {
                self.started.insert(key(&name, target));
                let heard_at = self.heard_at.entry(name.clone()).or_insert(service.latest_event_at);
                *heard_at = service.latest_event_at.max(*heard_at);
            }
            let is_ours = self.started.contains(&key(&name, target));
            // A duplicate delivery may have started the deployment, and a late read then shows the old
            // strategy again. So does a rollback, but that comes with newer events.
            let has_no_news = self.heard_at.get(&name).is_some_and(|time| service.latest_event_at <= *time);
            if is_ours && primary.strategy != *target && has_no_news {
                under_way.push(*service);
            } else if is_ours && (primary.strategy != *target || primary.rollout == Rollout::Failed) {
                failed.push(Blocker::RolloutFailed { service: name, events: service.events.clone() });
            } else if primary.strategy != *target {
                failed.extend(too_slow(service, by, now));
                to_start.push((*service, target));
            } else if primary.rollout == Rollout::InProgress || is_changing {
                under_way.push(*service);
            } else if self.watch.0.get(&name).is_none_or(|watched| watched.dip.is_none()) {
                self.watch.0.remove(&name);
                self.moves.remove(&name);
            }
        }
        if !failed.is_empty() {
            return Err(Step::Fail(failed));
        }
        act([to_start
            .into_iter()
            .map(|(service, target)| self.begin(service, target, remaining))
            .collect()])?;
        let is_swap = !remaining.leaving_providers.is_empty();
        let rolling_out = under_way.iter().map(|service| Blocker::RollingOut {
            service: service.name().to_owned(),
            running: service.primary.counts.running,
            desired: service.primary.counts.desired,
            latest_event: service.events.first().cloned(),
            moved: is_swap.then_some((moves.len() - under_way.len(), moves.len())),
        });
        Ok(rolling_out.chain(recovering).collect())
    }

    fn begin(&mut self, service: &Service, target: &Strategy, remaining: &Remaining) -> Action {
        self.watch.add(service, service.counts.running);
        // A deployment that never worked is no place to go back to, unless it is on the fleet that a
        // swap leaves: an earlier attempt may have just sent it back there.
        let is_swapped = remaining.leaving_providers.iter().any(|name| service.primary.strategy.names(name));
        if is_swapped || service.primary.rollout == Rollout::Completed {
            let planned = Move { from: service.primary.strategy.clone(), to: target.clone() };
            self.moves.insert(service.name().to_owned(), planned);
        }
        deploy(remaining.cluster.name(), service.name(), target)
    }

    /// Met when each service whose new tasks aren't all running has been sent back to where it was.
    pub fn retreat(&self, cluster: &str, world: &Snapshot) -> Gate {
        let services = world.services(cluster, self.moves.keys().map(String::as_str))?;
        let unfinished = services.into_iter().filter(|(name, service)| {
            let has_arrived = service.primary.counts.running >= service.counts.desired;
            service.is_replica()
                && service.primary.strategy == self.moves[*name].to
                && (!has_arrived || service.primary.rollout == Rollout::Failed)
        });
        act([unfinished.map(|(name, _)| deploy(cluster, name, &self.moves[name].from)).collect()])
    }

    /// Met when no service that this request has moved is short of tasks.
    pub fn await_recovery(&mut self, remaining: &Remaining, me: &Context, now: SystemTime) -> Gate {
        wait(self.watch.check(remaining, me, now)?)
    }

    /// Whether a service was moved, and has not settled at its destination.
    pub fn has_unsettled_moves(&self) -> bool {
        !self.watch.0.is_empty()
    }

    /// Whether the service has its strategy from this request.
    pub fn has_moved(&self, service: &Service) -> bool {
        self.started.contains(&key(service.name(), &service.primary.strategy))
    }

    pub fn record(&mut self, action: &Action, fault: Option<&Fault>) {
        let (Action::Deploy { service, strategy, .. }, None) = (action, fault) else { return };
        if self.moves.get(service).is_some_and(|planned| planned.from == *strategy) {
            self.moves.remove(service);
            // It has a new deployment now, and gets the whole time to recover.
            self.watch.0.entry(service.clone()).and_modify(|watched| watched.dip = None);
        } else {
            self.started.insert(key(service, strategy));
        }
    }
}

fn deploy(cluster: &str, service: &str, strategy: &Strategy) -> Action {
    Action::Deploy { cluster: cluster.to_owned(), service: service.to_owned(), strategy: strategy.clone() }
}
