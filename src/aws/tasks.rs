//! Reading the tasks that are not yet `STOPPED`, in as few calls as is safe.
//!
//! ECS lists by desired status, so a task that is still shutting down is in the STOPPED list, among
//! all that stopped in the last hour. Only describing it tells them apart.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::time::SystemTime;

use aws_sdk_ecs::operation::list_tasks::builders::ListTasksFluentBuilder;
use aws_sdk_ecs::types::{DesiredStatus, LaunchType};

use super::call::Bucket;
use super::observe::{DESCRIBE_BATCH, PAGE, only_missing};
use super::paging::{batches, pages};
use super::{Aws, convert};
use crate::model::fault::Fault;
use crate::model::freshness::SHORTEST_WAIT;
use crate::model::resources::{Host, HostStatus, OldTask, Task, has_many_tasks};
use crate::model::snapshot::Snapshot;
use crate::stored::id::name_in;

/// A shorter list costs too little to be worth reasoning about.
const LONG_LIST: usize = 500;
const PROTECTION_BATCH: usize = 10;

/// A placed task never changes its host or its group, and never starts again, so most need describing once.
#[derive(Default)]
pub struct TaskCache {
    /// By task id.
    unfinished: BTreeMap<String, Arc<Task>>,
    stopped: HashSet<String>,
    /// By ARN, since when each host has been DRAINING with no task that is meant to run.
    quiet_since: BTreeMap<String, SystemTime>,
    /// When the last long list of the cluster's STOPPED tasks was begun.
    listed_at: Option<SystemTime>,
}

impl TaskCache {
    pub fn note_hosts(&mut self, hosts: &[Host], now: SystemTime) {
        let quiet = hosts.iter().filter(|host| host.status == HostStatus::Draining && host.task_count == 0);
        let since = |host: &Host| *self.quiet_since.get(&host.arn).unwrap_or(&now);
        self.quiet_since = quiet.map(|host| (host.arn.clone(), since(host))).collect();
    }

    /// Whether the task's host is unknown, because it is new or was still waiting for one.
    fn lacks(&self, id: &str) -> bool {
        !self.stopped.contains(id) && self.unfinished.get(id).is_none_or(|task| task.waits_for.is_some())
    }

    /// A quiet host gets no new task, so a list made after it fell quiet has all that it will ever have.
    fn knows_all_on(&self, host_arn: &str) -> bool {
        let times = self.quiet_since.get(host_arn).zip(self.listed_at);
        times.is_some_and(|(&quiet_since, listed_at)| listed_at >= quiet_since + SHORTEST_WAIT)
    }
}

impl Aws {
    pub(super) async fn tasks_on(
        &mut self,
        cluster: &str,
        host_arns: BTreeSet<String>,
        world: &Snapshot,
    ) -> Result<BTreeMap<String, Vec<Arc<Task>>>, Fault> {
        let all_hosts = world.hosts.as_deref().unwrap_or_default();
        // A few hosts of a busy cluster are cheaper to ask one by one. The cluster's list would have
        // its Fargate tasks too, which only the cluster's own count shows.
        let on_hosts: u32 = all_hosts.iter().map(|host| host.task_count).sum();
        let in_cluster = world.cluster(cluster).ok().flatten().map_or(0, |it| it.task_count);
        let pages_in_cluster = on_hosts.max(in_cluster) as usize / DESCRIBE_BATCH;
        let one_by_one = (host_arns.len() <= pages_in_cluster).then_some(&host_arns);
        let is_counted = |host: &Host| host.task_count > 0 && host_arns.contains(&host.arn);
        // In this order, so that a task which starts to stop meanwhile is in one list or both.
        let running = match has_many_tasks(all_hosts) && !all_hosts.iter().any(is_counted) {
            // The list would be long, and all of other hosts.
            true => BTreeSet::new(),
            false => self.task_ids(cluster, one_by_one, DesiredStatus::Running).await?,
        };
        let listed_at = self.clock.now();
        let stopping = match host_arns.iter().all(|arn| self.tasks.knows_all_on(arn)) {
            true => BTreeSet::new(),
            false => self.task_ids(cluster, one_by_one, DesiredStatus::Stopped).await?,
        };
        let is_long_list = one_by_one.is_none() && stopping.len() > LONG_LIST;

        let cache = &self.tasks;
        // One that is in neither list has not been seen to stop, so it is asked after too.
        let changing = cache.unfinished.iter().filter(|(id, task)| {
            host_arns.contains(&task.host_arn) && (!running.contains(*id) || stopping.contains(*id))
        });
        let unsure: BTreeSet<_> = running
            .iter()
            .chain(&stopping)
            .filter(|id| cache.lacks(id))
            .chain(changing.map(|(id, _)| id))
            .cloned()
            .collect();
        drop((running, stopping));
        self.describe_tasks(cluster, unsure).await?;
        if is_long_list {
            self.tasks.listed_at = Some(listed_at);
        }
        let mut by_host: BTreeMap<_, _> = host_arns.into_iter().map(|arn| (arn, Vec::new())).collect();
        for task in self.tasks.unfinished.values() {
            by_host.get_mut(&task.host_arn).into_iter().for_each(|tasks| tasks.push(Arc::clone(task)));
        }
        Ok(by_host)
    }

    pub(super) async fn unplaced_tasks(&mut self, cluster: &str) -> Result<Vec<Arc<Task>>, Fault> {
        let listed =
            self.task_arns(self.ecs.list_tasks().cluster(cluster).launch_type(LaunchType::Ec2)).await?;
        let unsure = listed.iter().map(|arn| name_in(arn)).filter(|id| self.tasks.lacks(id));
        let waiting = self.tasks.unfinished.iter().filter(|(_, task)| task.waits_for.is_some());
        let unsure = unsure.chain(waiting.map(|(id, _)| id.as_str())).map(str::to_owned).collect();
        self.describe_tasks(cluster, unsure).await?;
        Ok(self.tasks.unfinished.values().filter(|task| task.waits_for.is_some()).cloned().collect())
    }

    pub(super) async fn old_tasks(&self, cluster: &str, deployment: &str) -> Result<Vec<OldTask>, Fault> {
        let arns = self.task_arns(self.ecs.list_tasks().cluster(cluster).started_by(deployment)).await?;
        let protected = batches(arns.clone(), PROTECTION_BATCH, |batch| async move {
            let request = self.ecs.get_task_protection().cluster(cluster).set_tasks(Some(batch));
            let reply = self
                .caller
                .read("GetTaskProtection", Bucket::TaskProtection, || request.clone().send())
                .await?;
            let protected = reply.protected_tasks().iter().filter(|task| task.protection_enabled());
            Ok(protected.map(|task| convert::text(task.task_arn())).collect())
        });
        let protected = BTreeSet::from_iter(protected.await?);
        Ok(arns.into_iter().map(|arn| OldTask { is_protected: protected.contains(&arn), arn }).collect())
    }

    /// Brings the cache up to date for these task ids.
    async fn describe_tasks(&mut self, cluster: &str, unsure: BTreeSet<String>) -> Result<(), Fault> {
        let this = &*self;
        let described = batches(unsure.clone(), DESCRIBE_BATCH, |batch| async move {
            let request = this.ecs.describe_tasks().cluster(cluster).set_tasks(Some(batch));
            let reply =
                this.caller.read("DescribeTasks", Bucket::HostRead, || request.clone().send()).await?;
            only_missing("DescribeTasks", reply.failures())?;
            Ok(reply
                .tasks()
                .iter()
                .map(|task| (convert::task_id(task), convert::task(task).map(Arc::new)))
                .collect())
        })
        .await?;

        // One that ECS can't describe has aged out, or is so new that only its host's count shows it.
        self.tasks.unfinished.retain(|id, _| !unsure.contains(id));
        for (id, task) in described {
            match task {
                Some(task) => drop(self.tasks.unfinished.insert(id, task)),
                None => drop(self.tasks.stopped.insert(id)),
            }
        }
        Ok(())
    }

    /// On each of `hosts`, or in the whole cluster.
    async fn task_ids(
        &self,
        cluster: &str,
        hosts: Option<&BTreeSet<String>>,
        status: DesiredStatus,
    ) -> Result<BTreeSet<String>, Fault> {
        let request = &self.ecs.list_tasks().cluster(cluster).desired_status(status);
        let list = |host: Option<String>| self.task_arns(request.clone().set_container_instance(host));
        let arns = match hosts {
            Some(hosts) => batches(hosts.clone(), 1, |mut batch| list(batch.pop())).await?,
            None => list(None).await?,
        };
        Ok(arns.into_iter().map(|arn| name_in(&arn).to_owned()).collect())
    }

    async fn task_arns(&self, request: ListTasksFluentBuilder) -> Result<Vec<String>, Fault> {
        let request = &request.max_results(PAGE);
        pages(|token| async move {
            let send = || request.clone().set_next_token(token.clone()).send();
            let reply = self.caller.read("ListTasks", Bucket::HostRead, send).await?;
            Ok((reply.task_arns.unwrap_or_default(), reply.next_token))
        })
        .await
    }
}
