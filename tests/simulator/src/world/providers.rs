//! Capacity providers: creation, updates in place, deletion, and what they do to their groups.

use std::time::Duration;

use super::clusters::busy;
use super::model::*;
use super::specs::ProviderSpec;
use super::{Event, World};
use crate::error::{ApiError, ApiResult};

impl World {
    pub(super) fn insert_provider(&mut self, name: &str, kind: ProviderKind) -> &mut Provider {
        let provider = Provider {
            name: name.into(),
            kind,
            status: Status::Active,
            settings: ProviderSettings::default(),
            update_status: None,
            update_reason: None,
            tags: Tags::new(),
            attachment_failure: None,
            failing_updates: 0,
            breaks_tasks: false,
            pending_settings: None,
        };
        self.providers.insert(name.into(), provider);
        self.providers.edit(name)
    }

    pub(crate) fn create_provider(&mut self, spec: ProviderSpec) -> ApiResult<()> {
        if self.providers.get(&spec.name).is_some_and(|provider| provider.status != Status::Inactive) {
            return Err(ApiError::client("The specified capacity provider already exists."));
        }
        let Some(group) = self.groups.get(&spec.group) else {
            return Err(ApiError::client(
                "The specified Auto Scaling group does not exist. Specify a valid Auto Scaling group \
                 and try again.",
            ));
        };
        if group.provider.is_some() {
            // roadmap#632
            return Err(ApiError::client(
                "The specified Auto Scaling group ARN is already being used by another capacity provider. \
                 Specify a unique Auto Scaling group ARN and try again.",
            ));
        }
        let group = self.groups.edit(&spec.group);
        group.provider = Some(spec.name.clone());
        // ECS turns this on by itself (roadmap#860).
        group.protects_new_instances |= spec.settings.termination_protection;
        let provider = self.insert_provider(&spec.name, ProviderKind::AutoScaling { group: spec.group });
        provider.settings = spec.settings;
        provider.tags = spec.tags;
        Ok(())
    }

    /// The old values stay visible for a while, and the clusters' attachments update too (ECS guide).
    pub(crate) fn update_provider(&mut self, name: &str, settings: ProviderSettings) -> ApiResult<()> {
        let clusters = self.clusters_with(name);
        if self.providers[name].pending_settings.is_some()
            || clusters.iter().any(|cluster| self.clusters[cluster].is_busy())
        {
            return Err(busy());
        }
        if settings.termination_protection && !settings.managed_scaling {
            return Err(ApiError::invalid(
                "The managed termination protection setting for the capacity provider is invalid. Managed \
                 scaling must be enabled.",
            ));
        }
        let provider = self.providers.edit(name);
        provider.pending_settings = Some(settings);
        provider.update_status = Some(UpdateStatus::UpdateInProgress);
        provider.update_reason = None;
        self.schedule(self.params.provider_update, Event::ProviderUpdated { provider: name.into() });
        for cluster in clusters {
            self.unsettle(&cluster, self.params.provider_update);
        }
        Ok(())
    }

    pub(super) fn finish_provider_update(&mut self, name: &str) {
        let provider = self.providers.edit(name);
        let Some(settings) = provider.pending_settings.take() else { return };
        if provider.failing_updates > 0 {
            provider.failing_updates -= 1;
            provider.update_status = Some(UpdateStatus::UpdateFailed);
            // pulumi-aws#6018
            provider.update_reason =
                Some("The capacity provider cannot be updated due to an internal error. Try again.".into());
            return;
        }
        provider.settings = settings;
        provider.update_status = Some(UpdateStatus::UpdateComplete);
        self.manage_group_of(name);
    }

    /// Deletes a provider, or leaves it `DELETE_FAILED` while a cluster lists it (aws-nuke#542).
    pub fn delete_provider(&mut self, name: &str) -> Result<(), String> {
        if self.providers[name].status == Status::Inactive {
            return Ok(());
        }
        if let Some(cluster) = self.clusters_with(name).first() {
            let reason = format!(
                "The capacity provider cannot be deleted because it is associated with cluster: {cluster}. \
                 Remove the capacity provider from the cluster and try again."
            );
            let provider = self.providers.edit(name);
            provider.update_status = Some(UpdateStatus::DeleteFailed);
            provider.update_reason = Some(reason.clone());
            return Err(reason);
        }
        self.deactivate_provider(name);
        let provider = self.providers.edit(name);
        provider.update_status = Some(UpdateStatus::DeleteComplete);
        provider.tags.clear();
        Ok(())
    }

    pub(super) fn deactivate_provider(&mut self, name: &str) {
        let provider = self.providers.edit(name);
        provider.status = Status::Inactive;
        provider.pending_settings = None;
        if let Some(group) = provider.group().filter(|group| self.groups.get(*group).is_some()) {
            self.groups.edit(group).provider = None;
        }
    }

    /// A group's provider, if it is on a cluster: only then does ECS manage the group.
    pub(super) fn managing_provider(&self, group: &str) -> Option<&Provider> {
        let name = self.groups.get(group)?.provider.as_ref()?;
        self.clusters.rows().values().any(|cluster| cluster.has(name)).then(|| &self.providers[name])
    }

    /// Brings ECS's hook and tag on a group in line with its provider (ECS guide).
    pub(super) fn manage_group_of(&mut self, provider: &str) {
        let provider = self.providers[provider].clone();
        let Some(name) = provider.group().filter(|_| provider.status == Status::Active) else { return };
        let attached = self.managing_provider(name).is_some();
        let group = self.groups.edit(name);
        if attached && provider.settings.managed_draining {
            group.hooks.insert(DRAINING_HOOK.into(), Duration::from_secs(3600));
        } else if attached || self.switches.detach_removes_draining_hook {
            group.hooks.remove(DRAINING_HOOK);
        }
        if attached {
            group.tags.insert("AmazonECSManaged".into(), String::new());
            group.propagated_tags.insert("AmazonECSManaged".into());
        }
        self.wake_managed_scaling(name);
    }
}
