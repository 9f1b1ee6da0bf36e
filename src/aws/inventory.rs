//! Reads across a whole account and Region, for those who don't start from one request.

use std::collections::BTreeSet;

use aws_sdk_autoscaling::types::Filter;
use aws_sdk_ecs::types::ClusterField;

use super::call::Bucket;
use super::observe::{DESCRIBE_BATCH, PAGE, only_missing};
use super::paging::{batches, pages};
use super::{Aws, convert};
use crate::model::fault::Fault;
use crate::model::resources::{Cluster, Group, Provider, ProviderStatus, Service};
use crate::model::strategy::is_fargate;
use crate::stored::id::name_in;

const SERVICE_BATCH: usize = 10;

impl Aws {
    pub async fn cluster_names(&self) -> Result<BTreeSet<String>, Fault> {
        let arns = pages(|token| async move {
            let send = || self.ecs.list_clusters().max_results(PAGE).set_next_token(token.clone()).send();
            let reply = self.caller.read("ListClusters", Bucket::ClusterRead, send).await?;
            Ok((reply.cluster_arns.unwrap_or_default(), reply.next_token))
        });
        Ok(arns.await?.iter().map(|arn| name_in(arn).to_owned()).collect())
    }

    /// Those of the clusters that exist, each with its services if `wants_services` says so of its name.
    pub async fn clusters_with_services(
        &self,
        names: BTreeSet<String>,
        wants_services: impl Fn(&str) -> bool,
    ) -> Result<Vec<(Cluster, Vec<Service>)>, Fault> {
        let described = batches(names, DESCRIBE_BATCH, |batch| async move {
            let request = self.ecs.describe_clusters().set_clusters(Some(batch));
            let request = request.include(ClusterField::Attachments).include(ClusterField::Tags);
            let reply =
                self.caller.read("DescribeClusters", Bucket::ClusterRead, || request.clone().send()).await?;
            only_missing("DescribeClusters", reply.failures())?;
            let clusters = reply.clusters().iter();
            Ok(clusters.filter_map(|it| Some((convert::cluster(it)?, it.active_services_count()))).collect())
        });
        let described = described.await?;
        let busy =
            described.iter().filter(|(cluster, services)| *services > 0 && wants_services(cluster.name()));
        let busy = Vec::from_iter(busy.map(|(cluster, _)| cluster.name().to_owned()));
        let mut found = batches(busy, 1, |mut batch| async move {
            let cluster = batch.remove(0);
            let names = self.service_names(&cluster).await?;
            let services = batches(names, SERVICE_BATCH, |batch| self.services(&cluster, batch)).await?;
            Ok(vec![(cluster, services)])
        })
        .await?;
        let with_services = |(cluster, _): (Cluster, i32)| {
            let own = found.iter_mut().find(|(name, _)| name == cluster.name());
            let services = own.map(|(_, services)| std::mem::take(services));
            (cluster, services.unwrap_or_default())
        };
        Ok(described.into_iter().map(with_services).collect())
    }

    /// The account's own providers, less those deleted. Unlike a Delete's look at them, this fails if the call does.
    pub async fn live_providers(&self) -> Result<Vec<Provider>, Fault> {
        let mut providers = self.providers(None).await?;
        providers.retain(|provider| {
            provider.status != ProviderStatus::Inactive && !is_fargate(&provider.tagged.name)
        });
        Ok(providers)
    }

    /// The groups that have a tag with one of these keys, or with no keys, all groups. Their warm pools'
    /// instances are left out.
    pub async fn groups_tagged(&self, keys: &[&str]) -> Result<Vec<Group>, Fault> {
        let values = keys.iter().map(|key| (*key).to_owned()).collect();
        let has_key = Filter::builder().name("tag-key").set_values(Some(values)).build();
        let filters = (!keys.is_empty()).then(|| vec![has_key]);
        self.describe_groups(&self.scaling.describe_auto_scaling_groups().set_filters(filters)).await
    }
}
