//! Moving a service to a strategy in place, with one deployment.

use std::collections::BTreeSet;

use super::{Context, Gate, Step, act, wait};
use crate::model::action::Action;
use crate::model::blocker::Blocker;
use crate::model::fault::Fault;
use crate::model::id::Digest;
use crate::model::memory::Memory;
use crate::model::resources::{Rollout, Service};
use crate::model::strategy::Strategy;

/// The deployments that this request has started. A service that then has another strategy was
/// rolled back, and nothing else shows that once the rollback is over.
pub struct Rollouts(BTreeSet<String>);

fn key(service: &str, strategy: &Strategy) -> String {
    Digest::of([service, &strategy.save()]).to_string()
}

impl Rollouts {
    pub fn new(me: &Context) -> Self {
        Self(me.memory.deployments.clone())
    }

    pub fn memory(&self) -> Memory {
        Memory { deployments: self.0.clone(), ..Memory::default() }
    }

    /// Met when every service has its strategy and has rolled out.
    pub fn reach(&mut self, cluster: &str, moves: &[(&Service, Strategy)]) -> Gate {
        let (mut failed, mut to_start, mut under_way) = (Vec::new(), Vec::new(), Vec::new());
        for (service, target) in moves {
            let (name, primary) = (service.name().to_owned(), &service.primary);
            let is_changing = service.outgoing.iter().any(|strategy| strategy != target);
            if primary.strategy == *target && is_changing {
                self.0.insert(key(&name, target));
            }
            let is_ours = self.0.contains(&key(&name, target));
            if is_ours && (primary.strategy != *target || primary.rollout == Rollout::Failed) {
                failed.push(Blocker::RolloutFailed { service: name, events: service.events.clone() });
            } else if primary.strategy != *target {
                to_start.push(Action::Deploy {
                    cluster: cluster.to_owned(),
                    service: name,
                    strategy: target.clone(),
                });
            } else if primary.rollout == Rollout::InProgress || is_changing {
                under_way.push(Blocker::RollingOut {
                    service: name,
                    running: primary.running,
                    desired: primary.desired,
                    latest_event: service.events.first().cloned(),
                });
            }
        }
        if !failed.is_empty() {
            return Err(Step::Fail(failed));
        }
        act([to_start])?;
        wait(under_way)
    }

    /// Whether the service has its strategy from this request.
    pub fn has_moved(&self, service: &Service) -> bool {
        self.0.contains(&key(service.name(), &service.primary.strategy))
    }

    pub fn record(&mut self, action: &Action, fault: Option<&Fault>) {
        if let (Action::Deploy { service, strategy, .. }, None) = (action, fault) {
            self.0.insert(key(service, strategy));
        }
    }
}
