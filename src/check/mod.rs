//! Drift: where what a claim asks for differs from what is there, and what was left half done.
//!
//! The function's schedule and `ecs-capacity check` both run [`run`]. It only reads.

mod claimed;
mod finding;
mod leftovers;
mod stacks;

use std::collections::BTreeSet;

use futures_util::FutureExt;
use futures_util::future::try_join3;
use serde::Serialize;

pub use self::claimed::Claimed;
pub use self::finding::{Finding, FindingKind};
pub use self::leftovers::{is_abandoned, quoted};
use self::stacks::Stacks;
pub use self::stacks::Standing;
use crate::aws::Aws;
use crate::clock::Clock;
use crate::model::fault::Fault;
use crate::model::freshness::SHORTEST_WAIT;
use crate::model::resources::Cluster;
use crate::stored::drain_record::{DRAIN_KEY, NOTE_KEY};

pub enum Scope {
    /// Every cluster of the account and Region, and what deleted clusters have left behind.
    All,
    /// By name.
    Clusters(BTreeSet<String>),
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub clusters: Vec<String>,
    pub findings: Vec<Finding>,
    /// What Deletes said that they left running. That was meant, so it is not drift.
    pub notes: Vec<Note>,
    /// The stacks that are in the middle of an operation. What they claim was not compared.
    pub busy_stacks: BTreeSet<String>,
}

#[derive(Debug, Serialize)]
pub struct Note {
    pub group: String,
    pub note: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Call(#[from] Fault),
    #[error("cluster {0} was not found: check the name, the Region and the account")]
    NoSuchCluster(String),
}

/// A read may be late, and a deploy may end between two reads. So a finding counts only if a second look,
/// a little later, has it too.
pub async fn run(aws: &Aws, scope: &Scope, clock: Clock) -> Result<Report, Error> {
    let first = look(aws, scope, &|_| true, clock).boxed().await?;
    if first.findings.is_empty() {
        return Ok(first);
    }
    tokio::time::sleep(SHORTEST_WAIT).await;
    // Services take most of the calls.
    let is_suspect = |cluster: &str| {
        first.findings.iter().any(|it| it.is_about_a_service && it.cluster.as_deref() == Some(cluster))
    };
    let mut second = look(aws, scope, &is_suspect, clock).boxed().await?;
    second.findings.retain(|finding| first.findings.iter().any(|earlier| earlier.is_like(finding)));
    second.busy_stacks.extend(first.busy_stacks);
    Ok(second)
}

async fn look(
    aws: &Aws,
    scope: &Scope,
    wants_services: &(dyn Fn(&str) -> bool + Sync),
    clock: Clock,
) -> Result<Report, Error> {
    let names = match scope {
        Scope::All => aws.cluster_names().await?,
        Scope::Clusters(names) => names.clone(),
    };
    let (contents, providers, groups) = try_join3(
        aws.clusters_with_services(names, wants_services),
        aws.live_providers(),
        aws.groups_tagged(&[DRAIN_KEY, NOTE_KEY]),
    )
    .await?;
    let clusters: Vec<&Cluster> = contents.iter().map(|(cluster, _)| cluster).collect();
    if let Scope::Clusters(names) = scope
        && let Some(missing) = names.iter().find(|name| !clusters.iter().any(|it| it.name() == *name))
    {
        return Err(Error::NoSuchCluster(missing.clone()));
    }
    // Last, so that it has every stack whose claims were read.
    let stacks = Stacks::new(aws.live_stacks().await?);

    let is_in_scope = |cluster: Option<&Cluster>| cluster.is_some() || matches!(scope, Scope::All);
    let providers = Vec::from_iter(&providers);
    let on_clusters = contents.iter().flat_map(|(cluster, services)| Claimed::in_cluster(cluster, services));
    let on_providers = providers.iter().flat_map(|provider| Claimed::on_provider(provider, &clusters));
    let mut report = Report {
        clusters: clusters.iter().map(|cluster| cluster.name().to_owned()).collect(),
        findings: Vec::new(),
        notes: Vec::new(),
        busy_stacks: BTreeSet::new(),
    };
    for claimed in on_clusters.chain(on_providers).filter(|it| is_in_scope(it.cluster)) {
        let busy = claimed.claims.all.iter().filter(|it| stacks.standing(it.holder.stack) == Standing::Busy);
        let busy: Vec<_> = busy.map(|claim| claim.stack_name.clone()).collect();
        if busy.is_empty() {
            report.findings.extend(leftovers::of_claims(&claimed, &stacks));
            let is_meant =
                |it: &Finding| it.holder.is_some_and(|it| stacks.standing(it) != Standing::Deleted);
            report.findings.extend(claimed.difference(&providers).filter(is_meant));
        }
        report.busy_stacks.extend(busy);
    }
    for group in &groups {
        let cluster = leftovers::cluster_of(group, &providers, &clusters);
        if is_in_scope(cluster) {
            report.findings.extend(leftovers::of_drain(group, cluster, &providers, &stacks, clock.now()));
            report.notes.extend(leftovers::note(group));
        }
    }
    report.findings.sort_by(|a, b| a.cluster.cmp(&b.cluster));
    Ok(report)
}
