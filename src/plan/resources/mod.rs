//! From a command to the job that serves it.

mod in_place;
pub mod memory;
pub(super) mod providers;
mod service;
mod settings;

use std::time::SystemTime;

use crate::model::blocker::Blocker;
use crate::model::command::{Command, Verb};
use crate::model::snapshot::Snapshot;
use crate::model::spec::{ClusterRef, Parsed};
use crate::plan::ownership::release::Removal;
use crate::plan::resources::providers::apply::Attach;
use crate::plan::resources::providers::delete::Retire;
use crate::plan::resources::providers::grant::not_attached;
use crate::plan::resources::service::{Steer, Unsteer};
use crate::plan::resources::settings::{Tune, Untune};
use crate::plan::{Context, Gate, Job, Outcome, Step};

pub fn job_for(command: Command, me: Context) -> Box<dyn Job> {
    accept(command, me).unwrap_or_else(|refusal| Box::new(refusal))
}

/// A Delete is never refused over its properties.
fn accept(command: Command, me: Context) -> Result<Box<dyn Job>, Refuse> {
    Ok(match command {
        Command::Providers(Verb::Apply(new, previous)) => {
            let outside = new.spec.strategy.providers().filter(|name| !new.spec.providers.contains(*name));
            let to_check = new.target.clone().zip(Some(outside.cloned().collect()));
            let (cluster, spec) = valid(new).map_err(|refusal| Refuse { to_check, ..refusal })?;
            Box::new(Attach::new(me, cluster, spec, previous))
        }
        Command::Settings(Verb::Apply(new, previous)) => {
            let (provider, spec) = valid(new)?;
            Box::new(Tune::new(me, provider, spec, previous))
        }
        Command::Service(Verb::Apply(new, previous)) => {
            let (service, spec) = valid(new)?;
            Box::new(Steer::new(me, service, spec, previous))
        }
        Command::Providers(Verb::Delete(hint, id)) => Box::new(Retire::new(me, Removal::Delete(id), hint)),
        Command::Settings(Verb::Delete(hint, id)) => {
            Box::new(Untune::new(me, Removal::Delete(id), hint.target))
        }
        Command::Service(Verb::Delete(hint, id)) => {
            Box::new(Unsteer::new(me, Removal::Delete(id), hint.target))
        }
        Command::Unknown(problem) => return Err(Refuse::over(vec![problem])),
        Command::NeverCreated => Box::new(NeverCreated),
    })
}

fn valid<Target, Spec>(parsed: Parsed<Target, Spec>) -> Result<(Target, Spec), Refuse> {
    match parsed.target {
        Some(target) if parsed.problems.is_empty() => Ok((target, parsed.spec)),
        _ => Err(Refuse::over(parsed.problems)),
    }
}

/// Answers an invalid request with all of its faults.
struct Refuse {
    problems: Vec<String>,
    /// Strategy items that the request doesn't attach. Only the cluster can say if they are faults too.
    to_check: Option<(ClusterRef, Vec<String>)>,
}

impl Refuse {
    fn over(problems: Vec<String>) -> Self {
        Self { problems, to_check: None }
    }
}

impl Job for Refuse {
    fn plan(&mut self, world: &Snapshot, _now: SystemTime) -> Gate<Outcome> {
        let mut blockers = self.known_failure();
        if let Some((ClusterRef::Name(name), providers)) = &self.to_check
            && !providers.is_empty()
            && let Some(cluster) = world.cluster(name)?
        {
            blockers.extend(
                providers.iter().filter(|name| !cluster.has(name)).map(|name| not_attached(name, cluster)),
            );
        }
        Err(Step::Fail(blockers))
    }

    fn known_failure(&self) -> Vec<Blocker> {
        self.problems.iter().cloned().map(Blocker::Invalid).collect()
    }
}

/// The Delete of a resource whose type was refused.
struct NeverCreated;

impl Job for NeverCreated {
    fn plan(&mut self, _world: &Snapshot, _now: SystemTime) -> Gate<Outcome> {
        Ok(Outcome::default())
    }
}
