//! Finding the cluster that a request means.

use std::time::SystemTime;

use super::objection::Objection;
use super::{Context, Gate, Step, fail};
use crate::model::blocker::Blocker;
use crate::model::id::name_in;
use crate::model::resources::{Cluster, Environment};
use crate::model::snapshot::Snapshot;
use crate::model::spec::ClusterRef;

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
