//! One provider's instances, as Auto Scaling and ECS see them together.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::resources::{Group, Host, Lifecycle, Member, WarmPool};
use crate::stored::drain_record::Sizes;

pub const TERMINATE: &str = "Terminate";
/// The processes that could launch an instance, resize the group, or kill a busy host on their own.
pub const SUSPENDED_IN_A_DRAIN: [&str; 5] =
    ["AZRebalance", "AlarmNotification", "InstanceRefresh", "Launch", "ScheduledActions"];

/// How many instances Auto Scaling's rate budget lets us unprotect without waiting.
pub const UNPROTECTED_AT_ONCE: usize = 1000;

pub struct Fleet<'w> {
    pub provider: &'w str,
    pub group: &'w Group,
    /// What is registered in the cluster, whether or not it is still in the group.
    pub hosts: Vec<&'w Host>,
    members: BTreeMap<&'w str, &'w Member>,
}

impl<'w> Fleet<'w> {
    /// `former_members` are instances seen in the group before. A host may not name its provider.
    pub fn new(
        provider: &'w str,
        group: &'w Group,
        hosts: &'w [Host],
        former_members: &BTreeSet<String>,
    ) -> Self {
        let members: BTreeMap<_, _> =
            group.members.iter().map(|member| (member.id.as_str(), member)).collect();
        let is_ours = |host: &&Host| {
            members.contains_key(host.instance_id.as_str())
                || former_members.contains(&host.instance_id)
                || host.provider.as_deref() == Some(provider)
        };
        Self { provider, group, hosts: hosts.iter().filter(is_ours).collect(), members }
    }

    pub fn member(&self, host: &Host) -> Option<&'w Member> {
        self.members.get(host.instance_id.as_str()).copied()
    }

    /// Leaves out the registrations of instances that have gone, whose tasks ECS still lists.
    pub fn live_hosts(&self) -> impl Iterator<Item = &'w Host> {
        self.hosts.iter().copied().filter(|host| host.is_connected || self.member(host).is_some())
    }

    /// Running instances that aren't registered in this cluster. They may be working for someone else.
    pub fn unregistered(&self) -> Vec<&'w Member> {
        let registered: BTreeSet<_> = self.hosts.iter().map(|host| host.instance_id.as_str()).collect();
        let running = self.group.members.iter().filter(|member| {
            !member.is_warm() && !matches!(member.state, Lifecycle::Terminating | Lifecycle::Retained)
        });
        running.filter(|member| !registered.contains(member.id.as_str())).collect()
    }

    /// The unregistered instances that will keep running unless we end them.
    pub fn strangers(&self) -> Vec<&'w Member> {
        let is_emptying = self.group.sizes == Sizes::ZERO && !self.group.suspended.contains(TERMINATE);
        let is_doomed = |member: &Member| match member.state {
            Lifecycle::InService => is_emptying && !member.is_protected,
            state => state == Lifecycle::HeldByHook,
        };
        self.unregistered().into_iter().filter(|member| !is_doomed(member)).collect()
    }

    pub fn is_empty(&self) -> bool {
        let group = self.group;
        self.hosts.is_empty()
            && group.members.is_empty()
            && group.sizes == Sizes::ZERO
            && group.warm_pool == WarmPool::None
    }
}
