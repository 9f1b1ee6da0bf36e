//! Behaviour of AWS for which no evidence was found, so that tests can run it both ways.

/// What CloudFormation sends when a stack rolls back after an Update that returned a new id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rollback {
    /// What aws-cdk#17040 reports.
    DeleteNewId,
    ReverseUpdate,
    Both,
}

#[derive(Clone, Debug)]
pub struct Switches {
    /// Fields left out of `managedScaling` in an update return to their defaults.
    pub omitted_scaling_fields_reset: bool,
    /// A provider reports its group by bare name instead of by ARN.
    pub provider_reports_group_name: bool,
    /// One bad id fails a whole draining, protection or termination batch.
    pub bad_id_fails_batch: bool,
    /// Managed termination protection protects a busy instance again after someone lifted it.
    pub ecs_reprotects: bool,
    /// Registered instances alone make their provider "in use".
    pub idle_instances_block_detach: bool,
    /// Tasks launched through a provider make it "in use", with no service naming it.
    pub tasks_block_detach: bool,
    /// A task that waits for a host makes its provider "in use".
    pub provisioning_blocks_detach: bool,
    /// A cluster's `pendingTasksCount` includes the tasks that wait for a host.
    pub provisioning_counts_as_pending: bool,
    /// Scale-in protection keeps a task on a draining host.
    pub task_protection_holds_drain: bool,
    /// A Put that lists a Managed Instances provider is refused (tf#44783).
    pub listing_managed_instances_refused: bool,
    /// A provider without managed scaling may be on several clusters.
    pub provider_on_several_clusters: bool,
    /// A Put's additions count against the limit of 20 before its removals (cfn-roadmap#1086).
    pub additions_count_before_removals: bool,
    /// A Put whose strategy has several items that all weigh 0 is refused.
    pub zero_weights_refused: bool,
    /// ECS completes its draining hook once an instance is empty. Otherwise the hook times out.
    pub ecs_completes_draining_hook: bool,
    /// Detaching a provider takes ECS's draining hook off its group.
    pub detach_removes_draining_hook: bool,
    /// Terminating with a decrement fails when the desired capacity is already 0.
    pub decrement_at_zero_fails: bool,
    /// A suspended `Terminate` process also refuses `TerminateInstanceInAutoScalingGroup`.
    pub suspension_blocks_terminate_call: bool,
    /// The caller gets an error when loop detection drops its asynchronous invocation.
    pub loop_limit_is_reported: bool,
    /// When one resource fails, CloudFormation stops waiting for those still under way.
    pub failure_cancels_siblings: bool,
    pub rollback: Rollback,
    pub stacks: crate::StackSwitches,
}

impl Default for Switches {
    fn default() -> Self {
        Self {
            omitted_scaling_fields_reset: true,
            provider_reports_group_name: false,
            bad_id_fails_batch: true,
            ecs_reprotects: true,
            idle_instances_block_detach: false,
            tasks_block_detach: true,
            provisioning_blocks_detach: true,
            provisioning_counts_as_pending: false,
            task_protection_holds_drain: true,
            listing_managed_instances_refused: true,
            provider_on_several_clusters: true,
            additions_count_before_removals: true,
            zero_weights_refused: false,
            ecs_completes_draining_hook: true,
            detach_removes_draining_hook: false,
            decrement_at_zero_fails: true,
            suspension_blocks_terminate_call: true,
            loop_limit_is_reported: false,
            failure_cancels_siblings: false,
            rollback: Rollback::DeleteNewId,
            stacks: crate::StackSwitches::default(),
        }
    }
}

impl Switches {
    pub fn random(rng: &mut fastrand::Rng) -> Self {
        Self {
            omitted_scaling_fields_reset: rng.bool(),
            provider_reports_group_name: rng.bool(),
            bad_id_fails_batch: rng.bool(),
            ecs_reprotects: rng.bool(),
            idle_instances_block_detach: rng.bool(),
            tasks_block_detach: rng.bool(),
            listing_managed_instances_refused: rng.bool(),
            provider_on_several_clusters: rng.bool(),
            additions_count_before_removals: rng.bool(),
            zero_weights_refused: rng.bool(),
            ecs_completes_draining_hook: rng.bool(),
            detach_removes_draining_hook: rng.bool(),
            decrement_at_zero_fails: rng.bool(),
            suspension_blocks_terminate_call: rng.bool(),
            loop_limit_is_reported: rng.bool(),
            failure_cancels_siblings: rng.bool(),
            rollback: [Rollback::DeleteNewId, Rollback::ReverseUpdate, Rollback::Both][rng.usize(..3)],
            provisioning_blocks_detach: rng.bool(),
            provisioning_counts_as_pending: rng.bool(),
            task_protection_holds_drain: rng.bool(),
            stacks: crate::StackSwitches::random(rng),
        }
    }
}
