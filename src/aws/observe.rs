//! Reading a [`Need`] into a snapshot. A read that fails in part adds nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use aws_sdk_autoscaling::operation::describe_auto_scaling_groups::builders::DescribeAutoScalingGroupsFluentBuilder;
use aws_sdk_ecs::types::{CapacityProviderField, ClusterField, Failure, ServiceField};

use super::call::{Bucket, may_pass};
use super::paging::{batches, pages};
use super::{Aws, convert, convert_services};
use crate::model::fault::{Fault, FaultKind};
use crate::model::placement::TaskDefinition;
use crate::model::resources::{Cluster, Environment, Group, Provider, Service, WarmPool};
use crate::model::snapshot::{Need, Snapshot};
use crate::stored::id::name_in;

pub const PAGE: i32 = 100;
pub const DESCRIBE_BATCH: usize = 100;
const SERVICE_BATCH: usize = 10;
/// It takes 100 names but pages at 10, and batches can run side by side where pages can't.
const PROVIDER_BATCH: usize = 10;
const GROUP_BATCH: usize = 50;
const TIME_TO_LIST_PROVIDERS: Duration = Duration::from_secs(30);

/// A successful reply can still fail some items. Only "missing" says anything about the item.
pub fn only_missing(operation: &'static str, failures: &[Failure]) -> Result<(), Fault> {
    let is_missing =
        |reason: &str| reason == "MISSING" || reason == "INACTIVE" || reason.contains("does not exist");
    let Some(failure) = failures.iter().find(|failure| !failure.reason().is_some_and(is_missing)) else {
        return Ok(());
    };
    let parts = [failure.arn(), failure.reason(), failure.detail()];
    Err(Fault {
        operation,
        kind: FaultKind::Rejected,
        message: parts.into_iter().flatten().collect::<Vec<_>>().join(": "),
    })
}

/// Records each of `names` as found, or as missing.
fn file<T>(
    into: &mut BTreeMap<String, Option<T>>,
    names: BTreeSet<String>,
    found: Vec<T>,
    name: impl Fn(&T) -> &str,
) {
    into.extend(names.into_iter().map(|name| (name, None)));
    into.extend(found.into_iter().map(|thing| (name(&thing).to_owned(), Some(thing))));
}

impl Aws {
    pub async fn read(&mut self, need: Need, world: &mut Snapshot) -> Result<(), Fault> {
        match need {
            Need::Environment(arn) => {
                drop(world.environments.insert(arn.clone(), self.environment(&arn).await?))
            }
            Need::Cluster(name) => drop(world.clusters.insert(name.clone(), self.cluster(&name).await?)),
            Need::Providers(names) => {
                let found =
                    batches(names.clone(), PROVIDER_BATCH, |batch| self.providers(Some(batch))).await?;
                file(&mut world.providers, names, found, |provider| &provider.tagged.name);
            }
            Need::AllProviders => {
                let all = match self.providers(None).await {
                    // The list only finds what a dead request left behind, so it is no reason to fail a
                    // Delete. A failure that may pass ends this pass, and the next asks again for a while.
                    Err(fault) if !may_pass(&fault) || self.has_listing_failed_for_long() => {
                        tracing::warn!("a detached provider may keep this resource's claim tag: {fault}");
                        Vec::new()
                    }
                    all => all?,
                };
                // In reverse, so that a live provider is filed and not a deleted one of its name.
                for provider in all.into_iter().rev() {
                    world.providers.entry(provider.tagged.name.clone()).or_insert(Some(provider));
                }
                world.has_all_providers = true;
            }
            Need::Groups(names) => {
                let found = batches(names.clone(), GROUP_BATCH, |batch| self.groups(batch)).await?;
                file(&mut world.groups, names, found, Group::name);
            }
            Need::LaunchFailure(group) => {
                let send =
                    || self.scaling.describe_scaling_activities().auto_scaling_group_name(&group).send();
                let reply = self.caller.read("DescribeScalingActivities", Bucket::AutoScaling, send).await?;
                world.launch_failures.insert(group, convert::launch_failure(reply.activities()));
            }
            Need::Hosts { cluster } => {
                let hosts = self.hosts(&cluster, world).await?;
                self.tasks.note_hosts(&hosts, self.clock.now());
                world.hosts = Some(hosts);
            }
            Need::Tasks { cluster, host_arns } => {
                let tasks = self.tasks_on(&cluster, host_arns, world).await?;
                world.tasks.extend(tasks);
            }
            Need::ServiceNames { cluster } => world.service_names = Some(self.service_names(&cluster).await?),
            Need::Services { cluster, names } => {
                let found =
                    batches(names.clone(), SERVICE_BATCH, |batch| self.services(&cluster, batch)).await?;
                file(&mut world.services, names, found, Service::name);
            }
            Need::Elsewhere { cluster, instance_ids } => {
                self.find_strays(&cluster, instance_ids, world).await?
            }
            Need::UnplacedTasks { cluster } => {
                world.unplaced_tasks = Some(self.unplaced_tasks(&cluster).await?)
            }
            Need::OldTasks { cluster, deployment } => {
                let tasks = self.old_tasks(&cluster, &deployment).await?;
                world.old_tasks.insert(deployment, tasks);
            }
            Need::TaskDefinitions(arns) => {
                let unread = arns.iter().filter(|arn| !self.task_definitions.contains_key(*arn)).cloned();
                let found =
                    batches(Vec::from_iter(unread), 1, |mut batch| self.task_definition(batch.remove(0)))
                        .await?;
                self.task_definitions.extend(found);
                world.task_definitions.clone_from(&self.task_definitions);
            }
            Need::MatchingHosts { cluster, expression } => {
                let arns = self.host_arns(&cluster, Some(expression.clone())).await?;
                world.matching_hosts.insert(expression, arns);
            }
            Need::Stack(need) => Box::pin(self.read_stacks(need, &mut world.stacks)).await?,
        }
        Ok(())
    }

    fn has_listing_failed_for_long(&mut self) -> bool {
        let now = self.clock.now();
        now >= *self.listing_failed_at.get_or_insert(now) + TIME_TO_LIST_PROVIDERS
    }

    async fn environment(&self, arn: &str) -> Result<Option<Environment>, Fault> {
        let request = aws_sdk_batch::Client::new(&self.config)
            .describe_compute_environments()
            .compute_environments(arn);
        let reply =
            self.caller.read("DescribeComputeEnvironments", Bucket::Other, || request.clone().send()).await?;
        Ok(reply.compute_environments().first().map(|environment| Environment {
            is_managed: environment.r#type() != Some(&aws_sdk_batch::types::CeType::Unmanaged),
            cluster: environment
                .ecs_cluster_arn()
                .filter(|arn| !arn.is_empty())
                .map(|arn| name_in(arn).to_owned()),
            why_invalid: (environment.status() == Some(&aws_sdk_batch::types::CeStatus::Invalid))
                .then(|| convert::text(environment.status_reason())),
        }))
    }

    async fn task_definition(&self, arn: String) -> Result<Vec<(String, Option<TaskDefinition>)>, Fault> {
        let send = || self.ecs.describe_task_definition().task_definition(&arn).send();
        let found = match self.caller.read("DescribeTaskDefinition", Bucket::TaskDefinitionRead, send).await {
            Err(fault) if fault.message.contains("Unable to describe task definition") => None,
            reply => reply?.task_definition().map(convert_services::task_definition),
        };
        Ok(vec![(arn, found)])
    }

    async fn cluster(&self, name: &str) -> Result<Option<Cluster>, Fault> {
        let request = self
            .ecs
            .describe_clusters()
            .clusters(name)
            .include(ClusterField::Attachments)
            .include(ClusterField::Tags);
        let reply =
            self.caller.read("DescribeClusters", Bucket::ClusterRead, || request.clone().send()).await?;
        only_missing("DescribeClusters", reply.failures())?;
        Ok(reply.clusters().iter().find_map(convert::cluster))
    }

    pub(super) async fn providers(&self, names: Option<Vec<String>>) -> Result<Vec<Provider>, Fault> {
        let operation = "DescribeCapacityProviders";
        let request = &self
            .ecs
            .describe_capacity_providers()
            .set_capacity_providers(names)
            .include(CapacityProviderField::Tags);
        let mut providers = pages(|token| async move {
            let send = || request.clone().set_next_token(token.clone()).send();
            let reply = self.caller.read(operation, Bucket::ProviderRead, send).await?;
            only_missing(operation, reply.failures())?;
            Ok((reply.capacity_providers().iter().map(convert::provider).collect(), reply.next_token))
        })
        .await?;
        // A deleted provider may share its name with a new one, which must be filed last.
        providers.sort_by_key(|provider: &Provider| {
            provider.status != crate::model::resources::ProviderStatus::Inactive
        });
        Ok(providers)
    }

    pub(super) async fn describe_groups(
        &self,
        request: &DescribeAutoScalingGroupsFluentBuilder,
    ) -> Result<Vec<Group>, Fault> {
        pages(|token| async move {
            let send = || request.clone().set_next_token(token.clone()).send();
            let reply = self.caller.read("DescribeAutoScalingGroups", Bucket::AutoScaling, send).await?;
            Ok((reply.auto_scaling_groups().iter().filter_map(convert::group).collect(), reply.next_token))
        })
        .await
    }

    async fn groups(&self, names: Vec<String>) -> Result<Vec<Group>, Fault> {
        let request = self.scaling.describe_auto_scaling_groups().set_auto_scaling_group_names(Some(names));
        let mut groups = self.describe_groups(&request).await?;
        for group in groups.iter_mut().filter(|group| group.warm_pool != WarmPool::None) {
            let request = &self.scaling.describe_warm_pool().auto_scaling_group_name(group.name());
            let warm = pages(|token| async move {
                let send = || request.clone().set_next_token(token.clone()).send();
                let reply = self.caller.read("DescribeWarmPool", Bucket::AutoScaling, send).await?;
                Ok((reply.instances().iter().filter_map(convert::member).collect(), reply.next_token))
            });
            group.members.extend(warm.await?);
        }
        Ok(groups)
    }

    pub(super) async fn service_names(&self, cluster: &str) -> Result<BTreeSet<String>, Fault> {
        let request = &self.ecs.list_services().cluster(cluster).max_results(PAGE);
        let arns = pages(|token| async move {
            let send = || request.clone().set_next_token(token.clone()).send();
            let reply = self.caller.read("ListServices", Bucket::ServiceRead, send).await?;
            Ok((reply.service_arns.unwrap_or_default(), reply.next_token))
        });
        Ok(arns.await?.iter().map(|arn| name_in(arn).to_owned()).collect())
    }

    pub(super) async fn services(&self, cluster: &str, names: Vec<String>) -> Result<Vec<Service>, Fault> {
        let request = self
            .ecs
            .describe_services()
            .cluster(cluster)
            .set_services(Some(names))
            .include(ServiceField::Tags);
        let reply =
            self.caller.read("DescribeServices", Bucket::ServiceRead, || request.clone().send()).await?;
        only_missing("DescribeServices", reply.failures())?;
        Ok(reply.services().iter().filter_map(convert_services::service).collect())
    }
}
