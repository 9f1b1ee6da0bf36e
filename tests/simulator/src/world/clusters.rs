//! Clusters: their list of providers, its refusals, and deletion.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::model::*;
use super::{Event, World};
use crate::error::{ApiError, ApiResult};

/// The quota of providers in a cluster, and of items in a strategy (ECS API model, cfn-roadmap#1086).
const MAX_PROVIDERS: usize = 20;

/// What is in a cluster.
#[derive(Default)]
pub(crate) struct Contents {
    /// Every instance that ever registered.
    pub known_instances: BTreeSet<String>,
    pub registered: BTreeSet<String>,
    /// Instances with a free slot, emptiest first, by the group or provider that they belong to.
    pub open: BTreeMap<String, BTreeSet<(u32, String)>>,
    pub tasks: BTreeSet<TaskId>,
    /// Tasks that aren't `STOPPED`, by the provider that they were launched through, or "".
    pub live_tasks: BTreeMap<String, i64>,
    pub pending_tasks: i64,
    pub provisioning: BTreeSet<TaskId>,
    pub services: BTreeSet<String>,
    pub daemons: BTreeSet<String>,
    /// Services that wait for a free slot.
    pub starved: BTreeSet<String>,
}

pub(crate) fn busy() -> ApiError {
    ApiError::new(
        "UpdateInProgressException",
        "The specified cluster is in a busy state. Cluster attachments must be in UPDATE_COMPLETE or \
         UPDATE_FAILED state before they can be updated. Wait and try again.",
    )
}

impl World {
    pub(crate) fn contents_mut(&mut self, cluster: &str) -> &mut Contents {
        self.contents.get_mut(cluster).unwrap_or_else(|| panic!("the simulator has no cluster {cluster}"))
    }

    /// The name in an ARN of this account and Region. Anything else is left as it is, and so not found.
    pub(crate) fn name_in<'a>(&self, kind: &str, name_or_arn: &'a str) -> &'a str {
        if !name_or_arn.starts_with("arn:") {
            return name_or_arn;
        }
        name_or_arn.strip_prefix(&self.params.ecs_arn(kind, "")).unwrap_or(name_or_arn)
    }

    pub(crate) fn live_cluster(&self, name_or_arn: &str) -> ApiResult<&Cluster> {
        let missing = |message| Err(ApiError::new("ClusterNotFoundException", message));
        match self.clusters.get(self.name_in("cluster", name_or_arn)) {
            None => missing("Cluster not found."),
            Some(found) if found.status == Status::Inactive => {
                missing("The referenced cluster was inactive.")
            }
            Some(found) => Ok(found),
        }
    }

    /// The live clusters that list a provider.
    pub(crate) fn clusters_with(&self, provider: &str) -> Vec<String> {
        let clusters = self.clusters.rows().values();
        clusters.filter(|cluster| cluster.has(provider)).map(|cluster| cluster.name.clone()).collect()
    }

    /// `PutClusterCapacityProviders`: it replaces the list, with no condition (ECS API model).
    pub(crate) fn put_providers(
        &mut self,
        cluster: &str,
        listed: &[String],
        strategy: Vec<StrategyItem>,
    ) -> ApiResult<()> {
        let before = self.live_cluster(cluster)?.clone();
        if before.status != Status::Active {
            // The words that terraform-provider-aws retries on.
            return Err(ApiError::client("Cluster was not ACTIVE."));
        }
        if self.now < self.role_ready_at {
            // alchemy#1558
            return Err(ApiError::invalid(
                "Unable to assume the service linked role. Please verify that the ECS service linked role exists.",
            ));
        }
        if before.is_busy() {
            return Err(busy());
        }
        let mut providers = Vec::new();
        // Leaving a Managed Instances provider out doesn't remove it (tf#46346).
        let kept = before.providers.iter().filter(|name| self.providers[*name].is_managed_instances());
        for name in listed {
            self.check_attachable(&before, name)?;
        }
        for name in listed.iter().chain(kept) {
            if !providers.contains(name) {
                providers.push(name.clone());
            }
        }
        let removed: Vec<_> = before.providers.iter().filter(|name| !providers.contains(name)).collect();
        let still_counted = if self.switches.additions_count_before_removals { removed.len() } else { 0 };
        if providers.len() + still_counted > MAX_PROVIDERS {
            return Err(ApiError::invalid(
                "The maximum number of capacity providers per cluster has been exceeded.",
            ));
        }
        self.check_strategy(&strategy, &providers, self.switches.zero_weights_refused && strategy.len() > 1)?;
        if removed.iter().any(|name| self.is_in_use(&before.name, name)) {
            return Err(ApiError::new(
                "ResourceInUseException",
                "The specified capacity provider is in use and cannot be removed.",
            ));
        }
        self.check_put(&before, &providers, &strategy);
        self.set_providers(&before.name, providers, strategy);
        self.unsettle(&before.name, self.params.attachment_settling);
        Ok(())
    }

    fn check_attachable(&self, cluster: &Cluster, name: &str) -> ApiResult<()> {
        let refuse = |message: &str| Err(ApiError::invalid(message));
        let Some(provider) = self.providers.get(name) else {
            return refuse(
                "The specified capacity provider was not found. Specify a valid capacity provider and try again.",
            );
        };
        if provider.status != Status::Active {
            // tf#45693
            return refuse(&format!(
                "The specified capacity provider '{name}' is not in an ACTIVE state. Specify a valid \
                 capacity provider and try again."
            ));
        }
        match provider.kind {
            ProviderKind::ManagedInstances { .. }
                if self.switches.listing_managed_instances_refused || !cluster.has(name) =>
            {
                // tf#44783, whose quotation ends at "already".
                refuse(
                    "Cannot associate Managed Instances capacity provider to clusters using this API. \
                     Managed Instances capacity providers are already associated with a cluster.",
                )
            }
            // The ECS guide allows sharing only without managed scaling. The wording is invented.
            ProviderKind::AutoScaling { .. }
                if !cluster.has(name)
                    && !self.clusters_with(name).is_empty()
                    && (provider.settings.managed_scaling || !self.switches.provider_on_several_clusters) =>
            {
                refuse("The specified capacity provider is already associated with another cluster.")
            }
            _ => Ok(()),
        }
    }

    /// The rules for any strategy (ECS API model).
    pub(crate) fn check_strategy(
        &self,
        strategy: &[StrategyItem],
        attached: &[String],
        needs_weight: bool,
    ) -> ApiResult<()> {
        let refuse = |message: &str| Err(ApiError::invalid(message));
        if strategy.len() > MAX_PROVIDERS {
            return refuse("A capacity provider strategy can have at most 20 items.");
        }
        for item in strategy {
            for (field, value, max) in [("weight", item.weight, 1000), ("base", item.base, 100_000)] {
                if !(0..=max).contains(&value) {
                    return refuse(&format!(
                        "The specified {field} value '{value}' is invalid. Specify an integer between 0 and \
                         {max} and try again."
                    ));
                }
            }
            if !attached.contains(&item.provider) {
                return refuse(
                    "The specified capacity provider strategy cannot contain a capacity provider that is not \
                     associated with the cluster. Associate the capacity provider with the cluster or specify \
                     a valid capacity provider and try again.",
                );
            }
        }
        if strategy.iter().map(|item| &item.provider).collect::<BTreeSet<_>>().len() < strategy.len() {
            return refuse("The specified capacity provider strategy contains duplicate capacity providers.");
        }
        if strategy.iter().filter(|item| item.base > 0).count() > 1 {
            return refuse(
                "The specified capacity provider strategy contains multiple capacity providers with a base \
                 value defined. Specify a base for only one capacity provider and try again.",
            );
        }
        let on_fargate = |item: &StrategyItem| self.providers[&item.provider].kind == ProviderKind::Fargate;
        if strategy.iter().any(on_fargate) && !strategy.iter().all(on_fargate) {
            return refuse(
                "A capacity provider strategy cannot contain a mix of capacity providers using Auto Scaling \
                 groups and Fargate providers. Specify one or the other and try again.",
            );
        }
        // The ECS guide allows one type of provider in a strategy. The wording is invented.
        let is_managed = |item: &StrategyItem| self.providers[&item.provider].is_managed_instances();
        if strategy.iter().any(is_managed) && !strategy.iter().all(is_managed) {
            return refuse("A capacity provider strategy cannot contain a mix of capacity provider types.");
        }
        if needs_weight && strategy.iter().all(|item| item.weight == 0) {
            return refuse("At least one capacity provider in the strategy must have a weight above zero.");
        }
        Ok(())
    }

    /// A service that names the provider blocks even with no tasks, and while it drains (roadmap#631).
    fn is_in_use(&self, cluster: &str, name: &str) -> bool {
        let provider = &self.providers[name];
        if provider.status == Status::Inactive {
            return false;
        }
        let contents = &self.contents[cluster];
        let named = contents.services.iter().map(|key| &self.services[key]).any(|service| {
            let deployments = service.deployments.iter().chain(&service.other_task_sets);
            let mut items = deployments.flat_map(|deployment| &deployment.strategy);
            service.status != Status::Inactive && items.any(|item| item.provider == name)
        });
        let waiting =
            contents.provisioning.iter().filter(|id| self.tasks[*id].provider.as_deref() == Some(name));
        let waiting = waiting.count() as i64;
        let has_tasks = contents.live_tasks.get(name).is_some_and(|count| *count > waiting);
        let has_instances = || {
            let mut groups = contents.registered.iter().filter_map(|id| self.instances[id].group.as_deref());
            groups.any(|group| Some(group) == provider.group())
        };
        named
            || (self.switches.tasks_block_detach && has_tasks)
            || (self.switches.provisioning_blocks_detach && waiting > 0)
            || (self.switches.idle_instances_block_detach && has_instances())
    }

    pub(crate) fn set_providers(&mut self, name: &str, providers: Vec<String>, strategy: Vec<StrategyItem>) {
        let cluster = self.clusters.edit(name);
        cluster.default_strategy = strategy;
        cluster.failed_attachments.retain(|provider, _| providers.contains(provider));
        let before = std::mem::replace(&mut cluster.providers, providers.clone());
        let added = providers.iter().filter(|name| !before.contains(name));
        for provider in added.chain(before.iter().filter(|name| !providers.contains(name))) {
            self.manage_group_of(provider);
        }
    }

    /// Even a Put of Fargate providers alone makes the cluster busy.
    pub(crate) fn unsettle(&mut self, name: &str, time: Duration) {
        let cluster = self.clusters.edit(name);
        cluster.attachments_status = Some(UpdateStatus::UpdateInProgress);
        cluster.settles_at = cluster.settles_at.max(self.now + time);
        self.schedule(time, Event::AttachmentsSettle { cluster: name.into() });
    }

    pub(super) fn settle_attachments(&mut self, name: &str) {
        let cluster = self.clusters.edit(name);
        if cluster.settles_at > self.now {
            return;
        }
        let failure = |name: &String| Some((name.clone(), self.providers[name].attachment_failure.clone()?));
        cluster.failed_attachments = cluster.providers.iter().filter_map(failure).collect();
        cluster.attachments_status = Some(match cluster.failed_attachments.is_empty() {
            true => UpdateStatus::UpdateComplete,
            false => UpdateStatus::UpdateFailed,
        });
    }

    /// `DeleteCluster`, with its refusals (ECS API model).
    pub fn delete_cluster(&mut self, name: &str) -> Result<(), ApiError> {
        let cluster = self.live_cluster(name)?;
        let contents = &self.contents[name];
        let refuse = |what: &str, state: &str| {
            let code = format!("ClusterContains{}Exception", what.replace(' ', ""));
            Err(ApiError::new(&code, format!("The Cluster cannot be deleted while {what} {state}.")))
        };
        if !contents.registered.is_empty() {
            return refuse("Container Instances", "are active or draining");
        }
        if contents.services.iter().any(|key| self.services[key].status != Status::Inactive) {
            return refuse("Services", "are active");
        }
        if contents.live_tasks.values().any(|count| *count > 0) {
            return refuse("Tasks", "are active");
        }
        if cluster.providers.iter().any(|name| self.providers[name].is_managed_instances()) {
            return refuse("Capacity Provider", "is active");
        }
        if cluster.is_busy() {
            return Err(busy());
        }
        self.set_providers(name, Vec::new(), Vec::new());
        let cluster = self.clusters.edit(name);
        cluster.status = Status::Inactive;
        cluster.tags.clear();
        Ok(())
    }
}
