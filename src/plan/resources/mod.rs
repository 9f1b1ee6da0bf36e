//! From a request to the job that serves it.

mod providers;
mod service;
mod settings;

use std::time::SystemTime;

use serde_json::Value;

use crate::custom_resource::properties;
use crate::model::blocker::Blocker;
use crate::model::snapshot::Snapshot;
use crate::model::spec::{ClusterRef, Kind, Parsed, Previous};
use crate::plan::ownership::release::Removal;
use crate::plan::resources::providers::apply::Attach;
use crate::plan::resources::providers::delete::Retire;
use crate::plan::resources::providers::grant::not_attached;
use crate::plan::resources::service::{Steer, Unsteer};
use crate::plan::resources::settings::{Tune, Untune};
use crate::plan::{Context, Gate, Job, Outcome, Step};
use crate::stored::id::PhysicalId;

/// The part of a request that says what to do.
pub struct Change<'a> {
    pub request_type: &'a str,
    pub resource_type: &'a str,
    pub physical_id: Option<&'a str>,
    pub properties: &'a Value,
    pub old_properties: &'a Value,
}

pub fn job_for(change: &Change, me: Context) -> Box<dyn Job> {
    let id = change.physical_id.and_then(PhysicalId::parse);
    let job = match change.request_type.trim().to_ascii_lowercase().as_str() {
        "create" => apply(change, None, me),
        "update" => apply(change, Some(id), me),
        "delete" => Ok(remove(change, id, me)),
        _ => Err(Refuse::over(vec!["RequestType must be Create, Update or Delete".to_owned()])),
    };
    job.unwrap_or_else(|refusal| Box::new(refusal))
}

/// `given` is `None` for a Create, and has the id, if it is one of ours, for an Update.
fn apply(change: &Change, given: Option<Option<PhysicalId>>, me: Context) -> Result<Box<dyn Job>, Refuse> {
    let (new, old, stack) = (change.properties, change.old_properties, &me.stack_id.clone());
    let given = given.map(|id| id.as_ref().and_then(PhysicalId::generation).cloned());
    Ok(match properties::kind(change.resource_type).map_err(|problem| Refuse::over(vec![problem]))? {
        Kind::Providers => {
            let parsed = properties::providers(new, stack);
            let outside =
                parsed.spec.strategy.providers().filter(|name| !parsed.spec.providers.contains(*name));
            let to_check = parsed.target.clone().zip(Some(outside.cloned().collect()));
            let (cluster, spec) = valid(parsed).map_err(|refusal| Refuse { to_check, ..refusal })?;
            let previous = given.map(|id| Previous { id, old: properties::providers(old, stack) });
            Box::new(Attach::new(me, cluster, spec, previous))
        }
        Kind::Settings => {
            let (provider, spec) = valid(properties::settings(new, stack))?;
            Box::new(Tune::new(
                me,
                provider,
                spec,
                given.map(|id| Previous { id, old: properties::settings(old, stack) }),
            ))
        }
        Kind::Service => {
            let (service, spec) = valid(properties::service(new, stack))?;
            Box::new(Steer::new(
                me,
                service,
                spec,
                given.map(|id| Previous { id, old: properties::service(old, stack) }),
            ))
        }
    })
}

/// A Delete is never refused over its properties: they only hint at where its claims are.
fn remove(change: &Change, id: Option<PhysicalId>, me: Context) -> Box<dyn Job> {
    let in_id = id.as_ref().and_then(PhysicalId::generation).map(|generation| generation.kind);
    let (values, stack, removal) = (change.properties, &me.stack_id.clone(), Removal::Delete(id));
    match in_id.or(properties::kind(change.resource_type).ok()) {
        Some(Kind::Providers) => Box::new(Retire::new(me, removal, properties::providers(values, stack))),
        Some(Kind::Settings) => {
            Box::new(Untune::new(me, removal, properties::settings(values, stack).target))
        }
        Some(Kind::Service) => Box::new(Unsteer::new(me, removal, properties::service(values, stack).target)),
        None => Box::new(NeverCreated),
    }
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
