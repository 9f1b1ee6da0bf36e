//! Carrying out actions. This decides nothing: it batches, and keeps to the rate budget.

use std::time::SystemTime;

use aws_sdk_autoscaling::types::{InstanceReusePolicy, Tag as GroupTag};
use aws_sdk_ecs::types::{ContainerInstanceStatus, Tag};
use backon::Retryable;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};

use super::Aws;
use super::call::{Bucket, CALLS_AT_ONCE, backoff};
use super::convert::{provider_update, signed, strategy_items};
use super::observe::only_missing;
use crate::model::action::Action;
use crate::model::fault::{Fault, FaultKind};

const DRAIN_BATCH: usize = 10;
const PROTECTION_BATCH: usize = 50;
const TERMINATION_BATCH: usize = 100;
const GROUP_TAG_BATCH: usize = 25;
const ECS_DRAINING_HOOK: &str = "ecs-managed-draining-termination-hook";
const STOP_REASON: &str =
    "The drain of this task's capacity provider timed out, and OnDrainTimeout is StopTasks";
/// A stage with more actions than this is logged as a count.
const LOGGED_ACTIONS: usize = 10;

/// One action for each call.
fn split(action: Action) -> Vec<Action> {
    match action {
        Action::SetDraining { cluster, host_arns, is_draining } => host_arns
            .chunks(DRAIN_BATCH)
            .map(|batch| Action::SetDraining {
                cluster: cluster.clone(),
                host_arns: batch.to_vec(),
                is_draining,
            })
            .collect(),
        Action::SetProtected { group, instance_ids, is_protected } => instance_ids
            .chunks(PROTECTION_BATCH)
            .map(|batch| Action::SetProtected {
                group: group.clone(),
                instance_ids: batch.to_vec(),
                is_protected,
            })
            .collect(),
        Action::Terminate { group, instance_ids } => instance_ids
            .chunks(TERMINATION_BATCH)
            .map(|batch| Action::Terminate { group: group.clone(), instance_ids: batch.to_vec() })
            .collect(),
        Action::TagGroup { group, tags } => Vec::from_iter(tags)
            .chunks(GROUP_TAG_BATCH)
            .map(|batch| Action::TagGroup { group: group.clone(), tags: batch.iter().cloned().collect() })
            .collect(),
        Action::UntagGroup { group, keys } => keys
            .chunks(GROUP_TAG_BATCH)
            .map(|batch| Action::UntagGroup { group: group.clone(), keys: batch.to_vec() })
            .collect(),
        whole => vec![whole],
    }
}

fn bucket(action: &Action) -> Bucket {
    match action {
        Action::Tag { .. } | Action::Untag { .. } | Action::Withdraw { .. } => Bucket::Tags,
        Action::Put { .. } => Bucket::ClusterWrite,
        Action::SetDraining { .. } | Action::Deregister { .. } | Action::StopTask { .. } => Bucket::HostWrite,
        Action::Deploy { .. } => Bucket::ServiceWrite,
        Action::Tune { .. } => Bucket::ProviderWrite,
        Action::TagGroup { .. }
        | Action::UntagGroup { .. }
        | Action::SetSuspended { .. }
        | Action::Resize { .. }
        | Action::Grow { .. }
        | Action::RestoreMinimum { .. }
        | Action::SetProtected { .. }
        | Action::Terminate { .. }
        | Action::ReleaseHook { .. }
        | Action::DeleteWarmPool { .. }
        | Action::PutWarmPool { .. } => Bucket::AutoScaling,
    }
}

fn group_tag(group: &str, key: &str, value: Option<&String>) -> GroupTag {
    let tag = GroupTag::builder().resource_id(group).resource_type("auto-scaling-group").key(key);
    tag.set_value(value.cloned()).set_propagate_at_launch(value.map(|_| false)).build()
}

pub struct Executed {
    /// Each call that was made, and how it failed.
    pub calls: Vec<(Action, Option<Fault>)>,
    /// Every call was made, and none failed.
    pub is_complete: bool,
}

impl Aws {
    /// Runs the stages in order, until one has a failure or `until` comes.
    pub async fn execute(&mut self, stages: Vec<Vec<Action>>, until: SystemTime) -> Executed {
        // Set first, in case a panic cuts the calls short.
        let had_written = std::mem::replace(&mut self.may_have_written, true);
        let (mut results, mut is_complete) = (Vec::new(), true);
        for stage in stages {
            stage.iter().take(LOGGED_ACTIONS).for_each(|action| match action {
                Action::Tag { .. } | Action::Untag { .. } | Action::Withdraw { .. } => {
                    tracing::debug!("{action}")
                }
                _ => tracing::info!("{action}"),
            });
            if stage.len() > LOGGED_ACTIONS {
                tracing::info!("and {} more", stage.len() - LOGGED_ACTIONS);
            }
            let calls = stream::iter(Vec::from_iter(stage.into_iter().flat_map(split)));
            let attempts: Vec<_> = calls
                .map(|action| self.attempt(action, until))
                .buffer_unordered(CALLS_AT_ONCE)
                .collect()
                .await;
            is_complete = attempts.iter().all(|attempt| matches!(attempt, Some((_, None))));
            results.extend(attempts.into_iter().flatten());
            if !is_complete {
                break;
            }
        }
        self.may_have_written = had_written
            || results.iter().any(|(_, fault)| fault.as_ref().is_none_or(Fault::may_have_applied));
        Executed { calls: results, is_complete }
    }

    /// `None` if time ran out before the call was made.
    async fn attempt(&self, action: Action, until: SystemTime) -> Option<(Action, Option<Fault>)> {
        let until = if let Action::Put { not_after, .. } = action { until.min(not_after) } else { until };
        let send = || async {
            let admitted = self.clock.by(until, self.caller.admit(bucket(&action))).await;
            match admitted.filter(|()| self.clock.now() < until) {
                Some(()) => self.send(&action).await.map(Some),
                None => Ok(None),
            }
        };
        // A throttled call changed nothing. Even so a Put is planned again, on a newer list.
        let may_repeat =
            |fault: &Fault| fault.kind == FaultKind::Throttled && !matches!(action, Action::Put { .. });
        let result = send.retry(backoff()).when(may_repeat).await.transpose()?;
        Some((action, result.err()))
    }

    fn send<'a>(&'a self, action: &'a Action) -> BoxFuture<'a, Result<(), Fault>> {
        let (ecs, scaling) = (&self.ecs, &self.scaling);
        // Each request has a type of its own, and they share no trait.
        macro_rules! call {
            ($operation:literal, $request:expr) => {
                self.caller
                    .send($operation, bucket(action), $request.send())
                    .map(|reply| reply.map(drop))
                    .boxed()
            };
        }
        match action {
            Action::Tag { arn, tags } => {
                let tags =
                    tags.iter().map(|(key, value)| Tag::builder().key(key).value(value).build()).collect();
                call!("TagResource", ecs.tag_resource().resource_arn(arn).set_tags(Some(tags)))
            }
            Action::Untag { arn, keys } | Action::Withdraw { arn, keys } => {
                call!(
                    "UntagResource",
                    ecs.untag_resource().resource_arn(arn).set_tag_keys(Some(keys.clone()))
                )
            }
            Action::Put { cluster, providers, default_strategy, .. } => {
                let request = ecs
                    .put_cluster_capacity_providers()
                    .cluster(cluster)
                    .set_capacity_providers(Some(providers.clone()));
                call!(
                    "PutClusterCapacityProviders",
                    request.set_default_capacity_provider_strategy(Some(strategy_items(default_strategy)))
                )
            }
            Action::SetDraining { cluster, host_arns, is_draining } => {
                let operation = "UpdateContainerInstancesState";
                let status = if *is_draining {
                    ContainerInstanceStatus::Draining
                } else {
                    ContainerInstanceStatus::Active
                };
                let request = ecs.update_container_instances_state().cluster(cluster).status(status);
                let call = self.caller.send(
                    operation,
                    bucket(action),
                    request.set_container_instances(Some(host_arns.clone())).send(),
                );
                call.map(move |reply| only_missing(operation, reply?.failures())).boxed()
            }
            Action::Deregister { cluster, host_arn } => {
                // Daemons, and the records of a lost host's tasks, would refuse it without force.
                let request =
                    ecs.deregister_container_instance().cluster(cluster).container_instance(host_arn);
                call!("DeregisterContainerInstance", request.force(true))
            }
            Action::StopTask { cluster, task_arn } => {
                call!("StopTask", ecs.stop_task().cluster(cluster).task(task_arn).reason(STOP_REASON))
            }
            Action::Deploy { cluster, service, strategy } => {
                let request =
                    ecs.update_service().cluster(cluster).service(service).force_new_deployment(true);
                call!("UpdateService", request.set_capacity_provider_strategy(Some(strategy_items(strategy))))
            }
            Action::Tune { provider, settings } => {
                let request = ecs.update_capacity_provider().name(provider);
                call!(
                    "UpdateCapacityProvider",
                    request.auto_scaling_group_provider(provider_update(settings))
                )
            }
            Action::TagGroup { group, tags } => {
                let tags = tags.iter().map(|(key, value)| group_tag(group, key, Some(value))).collect();
                call!("CreateOrUpdateTags", scaling.create_or_update_tags().set_tags(Some(tags)))
            }
            Action::UntagGroup { group, keys } => {
                let tags = keys.iter().map(|key| group_tag(group, key, None)).collect();
                call!("DeleteTags", scaling.delete_tags().set_tags(Some(tags)))
            }
            Action::SetSuspended { group, processes, is_suspended: true } => {
                let request = scaling.suspend_processes().auto_scaling_group_name(group);
                call!("SuspendProcesses", request.set_scaling_processes(Some(processes.clone())))
            }
            Action::SetSuspended { group, processes, is_suspended: false } => {
                let request = scaling.resume_processes().auto_scaling_group_name(group);
                call!("ResumeProcesses", request.set_scaling_processes(Some(processes.clone())))
            }
            Action::Resize { group, sizes } => {
                let request = scaling.update_auto_scaling_group().auto_scaling_group_name(group);
                let request = request.min_size(signed(sizes.min)).desired_capacity(signed(sizes.desired));
                call!("UpdateAutoScalingGroup", request.max_size(signed(sizes.max)))
            }
            Action::Grow { group, desired: min } | Action::RestoreMinimum { group, min } => {
                let request = scaling.update_auto_scaling_group().auto_scaling_group_name(group);
                call!("UpdateAutoScalingGroup", request.min_size(signed(*min)))
            }
            Action::SetProtected { group, instance_ids, is_protected } => {
                let request = scaling
                    .set_instance_protection()
                    .auto_scaling_group_name(group)
                    .protected_from_scale_in(*is_protected);
                call!("SetInstanceProtection", request.set_instance_ids(Some(instance_ids.clone())))
            }
            Action::Terminate { group, instance_ids } => {
                let request = scaling.terminate_instance_in_auto_scaling_group();
                let request = match &instance_ids[..] {
                    [instance_id] => request.instance_id(instance_id),
                    several => {
                        request.auto_scaling_group_name(group).set_instance_ids(Some(several.to_vec()))
                    }
                };
                // Launches are suspended, so nothing replaces it. A repeated decrement would end a second one.
                call!("TerminateInstanceInAutoScalingGroup", request.should_decrement_desired_capacity(false))
            }
            Action::ReleaseHook { group, instance_id } => {
                // ABANDON would skip the user's hooks.
                let request = scaling
                    .complete_lifecycle_action()
                    .auto_scaling_group_name(group)
                    .instance_id(instance_id);
                let request =
                    request.lifecycle_hook_name(ECS_DRAINING_HOOK).lifecycle_action_result("CONTINUE");
                let holds_nothing = |fault: &Fault| fault.message.starts_with("ValidationError");
                let call = call!("CompleteLifecycleAction", request);
                call.map(move |reply| {
                    reply.or_else(|fault| if holds_nothing(&fault) { Ok(()) } else { Err(fault) })
                })
                .boxed()
            }
            Action::PutWarmPool { group, settings } => {
                let reuse = InstanceReusePolicy::builder().reuse_on_scale_in(settings.reuses_instances);
                let request = scaling
                    .put_warm_pool()
                    .auto_scaling_group_name(group)
                    .min_size(signed(settings.min))
                    .set_max_group_prepared_capacity(settings.max_prepared.map(signed))
                    .pool_state(settings.state.as_str().into());
                call!("PutWarmPool", request.instance_reuse_policy(reuse.build()))
            }
            Action::DeleteWarmPool { group } => {
                call!(
                    "DeleteWarmPool",
                    scaling.delete_warm_pool().auto_scaling_group_name(group).force_delete(true)
                )
            }
        }
    }
}
