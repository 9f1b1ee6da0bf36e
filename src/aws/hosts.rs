//! Reading container instances. Listing them is half of the calls, and a drain seldom needs it twice.

use std::collections::BTreeSet;

use super::call::Bucket;
use super::observe::{DESCRIBE_BATCH, PAGE, only_missing};
use super::paging::{batches, pages};
use super::{Aws, convert};
use crate::model::fault::Fault;
use crate::model::resources::Host;
use crate::model::snapshot::Snapshot;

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

    pub(super) async fn describe_hosts(
        &self,
        cluster: &str,
        arns: BTreeSet<String>,
    ) -> Result<Vec<Host>, Fault> {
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
