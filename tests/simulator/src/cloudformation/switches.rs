//! Behaviour of CloudFormation for which no evidence was found.

#[derive(Clone, Debug)]
pub struct StackSwitches {
    /// A resource that left the template is listed until the cleanup has deleted it.
    pub cleanup_lists_removed: bool,
    /// In a cleanup, a replaced resource is listed with the id that stays. Otherwise it has the id that
    /// goes, until that is deleted.
    pub cleanup_lists_new_id: bool,
    /// The change set that is being executed can be read during the cleanup.
    pub change_set_readable_in_cleanup: bool,
    /// A change set is `EXECUTE_COMPLETE` as soon as the cleanup begins.
    pub change_set_completes_before_cleanup: bool,
    /// `ChangeSetId` still names the last change set after a later update that had none.
    pub change_set_id_lingers: bool,
    /// A rollback shows the old parameters from its start. Otherwise they return when it ends.
    pub parameters_follow_rollback: bool,
    /// A resource that is being created is listed before it has a physical id.
    pub lists_resource_without_id: bool,
    /// `UpdateReplacePolicy` governs the new half of a replacement that is rolled back. Otherwise
    /// `DeletionPolicy` does.
    pub rollback_follows_replace_policy: bool,
    /// With rollback off, a resource whose update failed counts as having the new properties.
    pub failed_update_keeps_new_properties: bool,
    /// With rollback off, a custom resource's replaced id still gets its Delete.
    pub failed_update_remembers_replaced_id: bool,
    /// A forced deletion skips what failed before, and all that it depends on. Otherwise it tries each
    /// resource again, and skips those that fail.
    pub force_skips_dependencies: bool,
    /// While CloudFormation waits for a group's instances to go, the group shows as being deleted and takes
    /// no change. That is the harder case for a Delete. Reports show only an update to 0/0/0
    /// (aws-fault-injection-simulator-workshop#114), which is what a rescue by hand meets.
    pub emptying_locks_group: bool,
}

impl Default for StackSwitches {
    fn default() -> Self {
        Self {
            cleanup_lists_removed: true,
            cleanup_lists_new_id: true,
            change_set_readable_in_cleanup: true,
            change_set_completes_before_cleanup: false,
            change_set_id_lingers: true,
            parameters_follow_rollback: true,
            lists_resource_without_id: true,
            rollback_follows_replace_policy: true,
            failed_update_keeps_new_properties: false,
            failed_update_remembers_replaced_id: true,
            force_skips_dependencies: false,
            emptying_locks_group: true,
        }
    }
}

impl StackSwitches {
    pub fn random(rng: &mut fastrand::Rng) -> Self {
        Self::default().flip(|| rng.bool())
    }

    /// Every switch the other way.
    pub fn reversed(self) -> Self {
        self.flip(|| true)
    }

    fn flip(mut self, mut chosen: impl FnMut() -> bool) -> Self {
        let Self {
            cleanup_lists_removed,
            cleanup_lists_new_id,
            change_set_readable_in_cleanup,
            change_set_completes_before_cleanup,
            change_set_id_lingers,
            parameters_follow_rollback,
            lists_resource_without_id,
            rollback_follows_replace_policy,
            failed_update_keeps_new_properties,
            failed_update_remembers_replaced_id,
            force_skips_dependencies,
            // Histories keep the harder case.
            emptying_locks_group: _,
        } = &mut self;
        for switch in [
            cleanup_lists_removed,
            cleanup_lists_new_id,
            change_set_readable_in_cleanup,
            change_set_completes_before_cleanup,
            change_set_id_lingers,
            parameters_follow_rollback,
            lists_resource_without_id,
            rollback_follows_replace_policy,
            failed_update_keeps_new_properties,
            failed_update_remembers_replaced_id,
            force_skips_dependencies,
        ] {
            *switch ^= chosen();
        }
        self
    }
}
