//! Reading container instances. Listing them is half of the calls, and a drain seldom needs it twice.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::TryFutureExt;

use super::call::Bucket;
use super::observe::{DESCRIBE_BATCH, PAGE, batches, only_missing, pages};
use super::{Aws, convert};
use crate::model::fault::Fault;
use crate::model::resources::{Host, Stray};
use crate::model::snapshot::Snapshot;
use crate::stored::id::name_in;

/// With more instances than this to look for, listing a whole cluster takes fewer calls.
const FILTER_BATCH: usize = 40;

/// The last list of a cluster's hosts.
#[derive(Default)]
pub struct HostList {
    cluster: String,
    arns: BTreeSet<String>,
}

/// Whether `hosts`, which an earlier list named, can be taken for all that there are.
fn is_whole(hosts: &[Host], listed: usize, world: &Snapshot) -> bool {
    let registered: BTreeSet<_> = hosts.iter().map(|host| &host.instance_id).collect();
    let members = world.groups.values().flatten().flat_map(|group| &group.members);
    hosts.len() == listed
        // An agent that registers again leaves its old registration disconnected.
        && hosts.iter().all(|host| host.is_connected)
        && members.filter(|member| !member.is_warm()).all(|member| registered.contains(&member.id))
}

impl Aws {
    pub(super) async fn hosts(&mut self, cluster: &str, world: &Snapshot) -> Result<Vec<Host>, Fault> {
        let count = world.cluster(cluster).ok().flatten().map(|it| it.registered_instances as usize);
        let HostList { cluster: listed_in, arns: known } = &self.host_list;
        let (mut hosts, mut described) = (Vec::new(), BTreeSet::new());
        if listed_in == cluster && count == Some(known.len()) {
            hosts = self.describe_hosts(cluster, known.clone()).await?;
            if is_whole(&hosts, known.len(), world) {
                return Ok(hosts);
            }
            described.extend(hosts.iter().map(|host| host.arn.clone()));
        }
        self.host_list = HostList { cluster: cluster.to_owned(), arns: self.host_arns(cluster, None).await? };
        hosts.extend(self.describe_hosts(cluster, &self.host_list.arns - &described).await?);
        Ok(hosts)
    }

    /// The cluster other than `home` that each instance is registered in, if any.
    pub(super) async fn elsewhere(
        &self,
        home: &str,
        instance_ids: BTreeSet<String>,
    ) -> Result<BTreeMap<String, Option<Stray>>, Fault> {
        let clusters = pages(|token| async move {
            let send = || self.ecs.list_clusters().max_results(PAGE).set_next_token(token.clone()).send();
            let reply = self.caller.read("ListClusters", Bucket::ClusterRead, send).await?;
            Ok((reply.cluster_arns.unwrap_or_default(), reply.next_token))
        });
        let others =
            clusters.await?.into_iter().map(|arn| name_in(&arn).to_owned()).filter(|name| name != home);
        let quoted: Vec<_> = instance_ids.iter().map(|id| format!("'{id}'")).collect();
        let filter =
            &(quoted.len() <= FILTER_BATCH).then(|| format!("ec2InstanceId in [{}]", quoted.join(", ")));
        let registered = batches(others, 1, |mut batch| async move {
            let cluster = batch.remove(0);
            let arns = self.host_arns(&cluster, filter.clone());
            match arns.and_then(|arns| self.describe_hosts(&cluster, arns)).await {
                Err(fault) if fault.message.starts_with("ClusterNotFoundException") => Ok(Vec::new()),
                hosts => {
                    let stray = |host: Host| {
                        (host.instance_id, Stray { cluster: cluster.clone(), task_count: host.task_count })
                    };
                    Ok(hosts?.into_iter().map(stray).collect())
                }
            }
        });
        let registered: BTreeMap<_, _> = registered.await?.into_iter().collect();
        Ok(instance_ids.into_iter().map(|id| (id.clone(), registered.get(&id).cloned())).collect())
    }

    pub(super) async fn host_arns(
        &self,
        cluster: &str,
        filter: Option<String>,
    ) -> Result<BTreeSet<String>, Fault> {
        let request =
            &self.ecs.list_container_instances().cluster(cluster).set_filter(filter).max_results(PAGE);
        let arns = pages(|token| async move {
            let send = || request.clone().set_next_token(token.clone()).send();
            let reply = self.caller.read("ListContainerInstances", Bucket::HostRead, send).await?;
            Ok((reply.container_instance_arns.unwrap_or_default(), reply.next_token))
        });
        Ok(BTreeSet::from_iter(arns.await?))
    }

    async fn describe_hosts(&self, cluster: &str, arns: BTreeSet<String>) -> Result<Vec<Host>, Fault> {
        batches(arns, DESCRIBE_BATCH, |batch| async move {
            let request =
                self.ecs.describe_container_instances().cluster(cluster).set_container_instances(Some(batch));
            let reply = self
                .caller
                .read("DescribeContainerInstances", Bucket::HostRead, || request.clone().send())
                .await?;
            only_missing("DescribeContainerInstances", reply.failures())?;
            Ok(reply.container_instances().iter().filter_map(convert::host).collect())
        })
        .await
    }
}
