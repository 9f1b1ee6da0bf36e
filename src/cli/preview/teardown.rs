//! Playing the deletion of some of a deployment's resources: all of them, or those that a cleanup removes.

use std::collections::BTreeSet;

use serde_json::Value;

use super::deployment::{ASSOCIATION, CLUSTER, Deployment, Resource, SERVICE};
use super::dry_run::DryRun;
use super::remains::Teardown;
use super::report::{Forecast, Preview, Prospect};
use crate::cli::error::Error;
use crate::model::spec::{ClusterRef, Kind};
use crate::plan::Premise;
use crate::stored::id::{PhysicalId, name_in};

/// The cluster that a resource is, attaches to, or steers a service in.
pub fn cluster_of(resource: &Resource) -> Option<String> {
    match (resource.resource_type(), resource.kind()) {
        (CLUSTER, _) => resource.physical_id().map(str::to_owned),
        (ASSOCIATION, _) => Some(name_in(resource.property(&["Cluster"])?.as_str()?).to_owned()),
        (_, Some(Kind::Providers | Kind::Service)) => {
            let id = PhysicalId::parse(resource.physical_id()?)?;
            id.generation()?.target.split('/').next().map(str::to_owned)
        }
        _ => None,
    }
}

pub fn clusters_of(deployment: &Deployment) -> BTreeSet<String> {
    deployment.resources().iter().filter_map(cluster_of).collect()
}

impl Teardown<'_> {
    /// Adds the Deletes of our resources to `preview`, and then what would still be in the way. `resolved`
    /// gives a resource's properties as a change set shows them.
    pub async fn play(
        &self,
        clusters: &BTreeSet<String>,
        premise: &Premise,
        resolved: impl Fn(&Resource) -> Value,
        run: &mut DryRun<'_>,
        preview: &mut Preview,
    ) -> Result<(), Error> {
        let mut deleted_services = BTreeSet::new();
        for resource in self.going.iter().rev() {
            if resource.resource_type() == SERVICE {
                deleted_services.extend(resource.physical_id());
            }
            let cluster = cluster_of(resource);
            if resource.kind().is_none() || cluster.as_ref().is_some_and(|it| !clusters.contains(it)) {
                continue;
            }
            delete_services(&deleted_services, cluster.as_slice(), run).await?;
            let forecast =
                run.foresee_delete(resource, &resolved(resource), premise, &mut preview.assumptions).await?;
            preview.add(Forecast { is_cleanup: *premise == Premise::Sent, ..forecast });
        }
        // What a refused Delete leaves would only repeat its reason.
        if preview.verdict != Prospect::WouldBeRefused {
            delete_services(&deleted_services, clusters, run).await?;
            for (prospect, obstacle) in self.obstacles(clusters, run).await? {
                preview.verdict = preview.verdict.max(prospect);
                preview.obstacles.push(obstacle);
            }
        }
        Ok(())
    }
}

async fn delete_services(
    arns: &BTreeSet<&str>,
    clusters: impl IntoIterator<Item = &String>,
    run: &mut DryRun<'_>,
) -> Result<(), Error> {
    for cluster in clusters.into_iter().filter(|_| !arns.is_empty()) {
        run.enter(&ClusterRef::Name(cluster.clone())).await?;
        let named = run.ask(|world| {
            let services = world.cluster(cluster)?.map(|_| world.all_services(cluster, &[])).transpose()?;
            let deleted =
                services.into_iter().flatten().filter(|(_, it)| arns.contains(it.tagged.arn.as_str()));
            Ok(deleted.map(|(name, _)| name.to_owned()).collect())
        });
        let names = named.await?;
        run.model.delete_services(&names);
    }
    Ok(())
}
