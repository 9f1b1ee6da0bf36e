//! Finding the cluster that a request means.

use std::time::SystemTime;

use crate::model::blocker::Blocker;
use crate::model::resources::{Cluster, Environment};
use crate::model::snapshot::Snapshot;
use crate::model::spec::ClusterRef;
use crate::model::strategy::Strategy;
use crate::plan::objection::Objection;
use crate::plan::{Context, Gate, Step, fail};
use crate::stored::id::name_in;

/// The name of a cluster to attach to. A Batch environment is looked up once, and replaced by it.
pub fn require_name(
    reference: &mut ClusterRef,
    world: &Snapshot,
    me: &Context,
    now: SystemTime,
) -> Gate<String> {
    let arn = match reference {
        ClusterRef::Name(name) => return Ok(name.clone()),
        ClusterRef::Batch(arn) => arn,
    };
    let what = format!("Batch compute environment {}", name_in(arn));
    match world.environment(arn)? {
        None => Err(Objection::missing(what).step(me, now)),
        Some(Environment { is_managed: true, .. }) => fail(Blocker::Invalid(format!(
            "Cluster is {what}, which is MANAGED, so Batch owns its capacity: give an UNMANAGED one"
        ))),
        Some(Environment { why_invalid: Some(reason), .. }) => fail(Blocker::Invalid(format!(
            "Cluster is {what}, which is INVALID ({reason}): correct its service role, or replace it"
        ))),
        Some(Environment { cluster: None, .. }) => {
            Err(Step::Wait(vec![Blocker::NotReady { what, status: "still without a cluster".to_owned() }]))
        }
        Some(Environment { cluster: Some(name), .. }) => {
            *reference = ClusterRef::Name(name.clone());
            Ok(name.clone())
        }
    }
}

/// The name of a cluster to leave, or `None` if there never was one.
pub fn find_name(reference: &mut ClusterRef, world: &Snapshot) -> Gate<Option<String>> {
    let name = match reference {
        ClusterRef::Name(name) => Some(name.clone()),
        ClusterRef::Batch(arn) => world.environment(arn)?.and_then(|environment| environment.cluster.clone()),
    };
    if let Some(name) = &name {
        *reference = ClusterRef::Name(name.clone());
    }
    Ok(name)
}

pub fn require_active<'w>(
    name: &str,
    world: &'w Snapshot,
    me: &Context,
    now: SystemTime,
) -> Gate<&'w Cluster> {
    let what = format!("cluster {name}");
    let Some(cluster) = world.cluster(name)? else { return Err(Objection::missing(what).step(me, now)) };
    let not_ready = Blocker::NotReady { what, status: cluster.status.clone() };
    match cluster.status.as_str() {
        "ACTIVE" => Ok(cluster),
        "PROVISIONING" => Err(Step::Wait(vec![not_ready])),
        _ => Err(Objection::unless_it_appears(not_ready).step(me, now)),
    }
}

/// ECS refuses a strategy with more than one kind of provider. Fargate is told by its names when the
/// properties are read, and only ECS can tell the other two kinds apart.
pub fn mixed_kinds(property: &str, strategy: &Strategy, world: &Snapshot) -> Gate<Option<Objection>> {
    let providers =
        world.providers(strategy.providers().filter(|_| strategy.0.len() > 1).map(String::as_str))?;
    let first = |has_group: bool| providers.iter().find(|(_, it)| it.group.is_some() == has_group);
    Ok(first(true).zip(first(false)).map(|((scaling, _), (managed, _))| {
        Objection::firm(Blocker::Invalid(format!(
            "{property} mixes Auto Scaling provider {scaling} with Managed Instances provider {managed}: use \
             only one kind"
        )))
    }))
}
