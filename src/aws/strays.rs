//! Looking for instances in the account's other clusters. ECS can only be asked a cluster at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use super::Aws;
use super::call::Bucket;
use super::observe::{DESCRIBE_BATCH, PAGE};
use super::paging::{batches, pages};
use crate::model::fault::{Fault, FaultKind};
use crate::model::resources::Stray;
use crate::model::snapshot::{EarlierSearch, Snapshot};
use crate::stored::id::name_in;

/// With more instances than this to look for, listing a whole cluster takes fewer calls.
const FILTER_BATCH: usize = 40;
/// So few clusters are simply all searched, on every pass.
const FEW_CLUSTERS: usize = 10;
/// How long a search of more clusters is remembered, from its end.
const TIME_BETWEEN_SEARCHES: Duration = Duration::from_secs(60);

/// The last search. One that a failed call cut short goes on from where it was.
pub struct Search {
    home: String,
    instance_ids: BTreeSet<String>,
    has_many_clusters: bool,
    unsearched: Vec<String>,
    /// By cluster, the ARNs of the hosts that may be these instances.
    found: BTreeMap<String, BTreeSet<String>>,
    began: SystemTime,
    ended: Option<SystemTime>,
}

impl Search {
    fn can_answer(&self, home: &str, instance_ids: &BTreeSet<String>, now: SystemTime) -> bool {
        self.has_many_clusters
            && self.home == home
            && self.instance_ids.is_superset(instance_ids)
            && self.ended.is_none_or(|ended| now < ended + TIME_BETWEEN_SEARCHES)
    }

    /// What a search read first is already as old as the search was long. Within a tenth of that
    /// time again, a new search would be hardly any fresher.
    fn is_current(&self, now: SystemTime) -> bool {
        self.ended
            .is_none_or(|ended| now <= ended + ended.duration_since(self.began).unwrap_or_default() / 10)
    }
}

/// A cluster that was deleted during the search has no hosts.
fn unless_deleted<T: Default>(read: Result<T, Fault>) -> Result<T, Fault> {
    match read {
        Err(fault) if fault.message.starts_with("ClusterNotFoundException") => Ok(T::default()),
        read => read,
    }
}

impl Aws {
    /// Records the cluster other than `home` that each instance is registered in, if any.
    pub(super) async fn find_strays(
        &mut self,
        home: &str,
        instance_ids: BTreeSet<String>,
        world: &mut Snapshot,
    ) -> Result<(), Fault> {
        let now = self.clock.now();
        let mut search = match self.search.take().filter(|it| it.can_answer(home, &instance_ids, now)) {
            Some(search) => {
                let (began, is_current) = (search.began, search.is_current(now));
                world.earlier_search = Some(EarlierSearch { began, is_current });
                search
            }
            None => self.begin_search(home, instance_ids.clone()).await?,
        };
        let strays = self.finish_search(&mut search).await;
        self.search = Some(search);
        let mut strays = strays?;
        world.elsewhere.extend(instance_ids.into_iter().map(|id| (id.clone(), strays.remove(&id))));
        Ok(())
    }

    async fn begin_search(&self, home: &str, instance_ids: BTreeSet<String>) -> Result<Search, Fault> {
        let began = self.clock.now();
        let arns = pages(|token| async move {
            let send = || self.ecs.list_clusters().max_results(PAGE).set_next_token(token.clone()).send();
            let reply = self.caller.read("ListClusters", Bucket::ClusterRead, send).await?;
            Ok((reply.cluster_arns.unwrap_or_default(), reply.next_token))
        });
        let mut unsearched: Vec<_> =
            arns.await?.iter().map(|arn| name_in(arn).to_owned()).filter(|name| name != home).collect();
        let has_many_clusters = unsearched.len() > FEW_CLUSTERS;
        if has_many_clusters {
            let without_hosts = self.clusters_without_hosts(unsearched.clone()).await?;
            unsearched.retain(|name| !without_hosts.contains(name));
        }
        let (home, found) = (home.to_owned(), BTreeMap::new());
        Ok(Search { home, instance_ids, has_many_clusters, unsearched, found, began, ended: None })
    }

    /// One call rules out 100 clusters. Any that it doesn't describe is left to be searched.
    async fn clusters_without_hosts(&self, names: Vec<String>) -> Result<BTreeSet<String>, Fault> {
        let empty = batches(names, DESCRIBE_BATCH, |batch| async move {
            let request = self.ecs.describe_clusters().set_clusters(Some(batch));
            let reply =
                self.caller.read("DescribeClusters", Bucket::ClusterRead, || request.clone().send()).await?;
            let empty = reply.clusters().iter().filter(|it| it.registered_container_instances_count() == 0);
            Ok(empty.filter_map(|cluster| cluster.cluster_name().map(str::to_owned)).collect())
        });
        match empty.await {
            // The role may be allowed to describe only the clusters that it changes.
            Err(fault) if fault.kind == FaultKind::Denied => Ok(BTreeSet::new()),
            empty => Ok(BTreeSet::from_iter(empty?)),
        }
    }

    /// Gives the strays by instance id. They are described every time, so their task counts are fresh.
    async fn finish_search(&self, search: &mut Search) -> Result<BTreeMap<String, Stray>, Fault> {
        let quoted: Vec<_> = search.instance_ids.iter().map(|id| format!("'{id}'")).collect();
        let filter =
            &(quoted.len() <= FILTER_BATCH).then(|| format!("ec2InstanceId in [{}]", quoted.join(", ")));
        while !search.unsearched.is_empty() {
            let left = search.unsearched.len().saturating_sub(PAGE as usize);
            let listed = batches(search.unsearched[left..].to_vec(), 1, |mut batch| async move {
                let cluster = batch.remove(0);
                let arns = unless_deleted(self.host_arns(&cluster, filter.clone()).await)?;
                Ok(Vec::from_iter((!arns.is_empty()).then_some((cluster, arns))))
            });
            search.found.extend(listed.await?);
            search.unsearched.truncate(left);
        }

        let (found, instance_ids) = (&search.found, &search.instance_ids);
        let described = batches(Vec::from_iter(found.keys().cloned()), 1, |mut batch| async move {
            let cluster = batch.remove(0);
            let mut hosts = unless_deleted(self.describe_hosts(&cluster, found[&cluster].clone()).await)?;
            hosts.retain(|host| instance_ids.contains(&host.instance_id));
            Ok(hosts.into_iter().map(|host| (cluster.clone(), host)).collect())
        });
        let mut hosts = described.await?;
        search.ended.get_or_insert(self.clock.now());
        search.found.clear();
        // An instance can have an old registration beside its live one. The busiest is filed last.
        hosts.sort_by_key(|(_, host)| host.task_count);
        let mut strays = BTreeMap::new();
        for (cluster, host) in hosts {
            search.found.entry(cluster.clone()).or_default().insert(host.arn);
            strays.insert(host.instance_id, Stray { cluster, task_count: host.task_count });
        }
        Ok(strays)
    }
}
