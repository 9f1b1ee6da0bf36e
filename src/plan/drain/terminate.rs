//! Getting rid of hosts that are known to be empty.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::model::action::{Action, count};
use crate::model::blocker::Blocker;
use crate::model::fault::{Fault, FaultKind};
use crate::model::resources::{Group, HostStatus, Lifecycle, Member, WarmPool};
use crate::model::snapshot::Snapshot;
use crate::plan::drain::fleet::{Fleet, TERMINATE, UNPROTECTED_AT_ONCE};
use crate::plan::drain::order::{Disposal, Order};
use crate::plan::{Context, Gate, act, wait};
use crate::stored::drain_record::Sizes;

/// If a group at size zero lets no instance go for this long, they are terminated by id.
const TIME_TO_SCALE_IN: Duration = Duration::from_secs(20);
/// ECS deregisters a connected instance itself, soon after it terminates.
const TIME_TO_DEREGISTER: Duration = Duration::from_secs(4);
/// Few enough that a pass still notices what changes meanwhile.
const SINGLE_CALLS_PER_PASS: usize = 100;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Termination {
    /// Every instance seen in each group.
    members: BTreeMap<String, BTreeSet<String>>,
    /// Instances whose ECS hook is done. A user's hook may hold them for longer.
    released: BTreeSet<String>,
    /// When each host was first seen without its instance.
    orphaned: BTreeMap<String, SystemTime>,
    /// For each group at size zero, how many were in service and since when.
    scaling_in: BTreeMap<String, (usize, SystemTime)>,
    stalled: BTreeSet<String>,
    /// Auto Scaling would not terminate several instances in one call.
    batch_was_refused: bool,
    /// The groups whose hosts were found empty.
    ending: Vec<String>,
}

/// The stages of one pass, in the order that they run.
#[derive(Default)]
struct Stages {
    unblock: Vec<Action>,
    /// Before protection is lifted, so that a failure here leaves every instance as it was.
    resize: Vec<Action>,
    terminate: Vec<Action>,
    deregister: Vec<Action>,
}

impl Termination {
    pub fn forget_instances(&mut self) {
        (self.members, self.released, self.orphaned) = Default::default();
    }

    pub fn members_seen(&mut self, group: &Group) -> &BTreeSet<String> {
        let seen = self.members.entry(group.name().to_owned()).or_default();
        seen.extend(group.members.iter().map(|member| member.id.clone()));
        seen
    }

    pub fn await_last_instances(&self, world: &Snapshot) -> Gate {
        let groups = world.groups(self.ending.iter().map(String::as_str))?;
        let is_going = |group: &&Group| {
            group.sizes == Sizes::ZERO
                && group.members.iter().all(|member| member.state == Lifecycle::Terminating)
        };
        let all_are_going = groups.values().all(is_going);
        wait(
            groups
                .values()
                .filter(|_| all_are_going)
                .filter_map(|group| terminating(group, group.members.iter())),
        )
    }

    /// Met when the fleets' instances have gone and nothing of theirs is registered, as far as the
    /// `order` asks for either. Gives notes by group.
    pub fn finish(
        &mut self,
        cluster: &str,
        fleets: &[Fleet],
        order: &Order,
        must_deregister: bool,
        me: &Context,
        now: SystemTime,
    ) -> Gate<BTreeMap<String, String>> {
        let (mut stages, mut blockers, mut notes) = (Stages::default(), Vec::new(), BTreeMap::new());
        self.ending = fleets.iter().map(|fleet| fleet.group.name().to_owned()).collect();
        for fleet in fleets {
            let group = fleet.group;
            let name = || group.name().to_owned();
            let deregistering = || Blocker::Deregistering { group: name(), instances: fleet.hosts.len() };
            let spared = match order.providers[fleet.provider].disposal {
                Disposal::Terminated { unregistered_too: true } => Vec::new(),
                Disposal::Terminated { unregistered_too: false } => fleet.strangers(),
                Disposal::Drained { deregister: is_asked, .. } if is_asked || must_deregister => {
                    let registered =
                        fleet.hosts.iter().filter(|host| host.status != HostStatus::Deregistering);
                    stages.deregister.extend(registered.map(|host| deregister(cluster, &host.arn)));
                    blockers.extend((!fleet.hosts.is_empty()).then(deregistering));
                    continue;
                }
                Disposal::Drained { .. } | Disposal::Untouched => continue,
            };
            let spared_ids: BTreeSet<_> = spared.iter().map(|member| member.id.as_str()).collect();
            let is_spared = |member: &Member| {
                spared_ids.contains(member.id.as_str()) || !spared.is_empty() && member.is_warm()
            };
            let going: Vec<_> = group.members.iter().filter(|member| !is_spared(member)).collect();

            if group.suspended.contains(TERMINATE) && !going.is_empty() {
                let (group, processes) = (group.name().to_owned(), vec![TERMINATE.to_owned()]);
                stages.unblock.push(Action::SetSuspended { group, processes, is_suspended: false });
            }
            if spared.is_empty() {
                self.scale_to_zero(cluster, fleet, &mut stages, me, now);
            } else {
                self.spare(group, &going, &spared, &mut stages);
                let ids: Vec<_> = spared_ids.iter().take(5).copied().collect();
                notes.insert(name(), format!(
                    "left {} of group {} running, because they are not registered in cluster {cluster} ({})",
                    count(spared.len(), "instance"),
                    group.name(),
                    ids.join(", ")
                ));
            }
            self.release_hooks(group, &mut stages);
            self.deregister_orphans(cluster, fleet, &mut stages, me, now);

            let pool = || Blocker::pool_being_deleted(group.name());
            blockers.extend(
                terminating(group, going.into_iter())
                    .or_else(|| (!fleet.hosts.is_empty()).then(deregistering))
                    .or_else(|| (group.warm_pool == WarmPool::Deleting).then(pool)),
            );
        }
        act([stages.unblock, stages.resize, stages.terminate, stages.deregister])?;
        wait(blockers)?;
        Ok(notes)
    }

    pub fn record(&mut self, action: &Action, fault: Option<&Fault>) {
        match (action, fault.map(|fault| fault.kind)) {
            (Action::ReleaseHook { instance_id, .. }, None) => {
                self.released.insert(instance_id.clone());
            }
            (Action::Terminate { instance_ids, .. }, Some(FaultKind::Rejected | FaultKind::Denied)) => {
                self.batch_was_refused |= instance_ids.len() > 1
            }
            _ => {}
        }
    }

    /// Size zero ends every instance that is in service and unprotected. Protection is lifted 50
    /// instances a call, so where that is slow they are terminated by id, 100 a call.
    fn scale_to_zero(
        &mut self,
        cluster: &str,
        fleet: &Fleet,
        stages: &mut Stages,
        me: &Context,
        now: SystemTime,
    ) {
        let group = fleet.group;
        let name = || group.name().to_owned();
        // A pool has sizes of its own, and would refill as soon as launches resume.
        // Deleting it drops the hooks that hold its instances, so those run their course first.
        let is_held = group.members.iter().any(|member| member.state == Lifecycle::WarmHeldByHook);
        if matches!(group.warm_pool, WarmPool::Active(_)) && !is_held {
            stages.unblock.push(Action::DeleteWarmPool { group: name() });
        }
        if group.sizes != Sizes::ZERO {
            stages.resize.push(Action::Resize { group: name(), sizes: Sizes::ZERO });
        }
        let in_service: Vec<_> =
            group.members.iter().filter(|member| member.state == Lifecycle::InService).collect();
        let is_stalled = group.sizes == Sizes::ZERO && self.is_stalled(group, in_service.len(), me, now);
        let protected: Vec<_> = in_service.iter().copied().filter(|member| member.is_protected).collect();
        let mut by_id: Vec<_> =
            group.members.iter().filter(|member| member.state == Lifecycle::Standby).collect();
        if is_stalled {
            by_id.extend(in_service);
        } else if protected.len() > UNPROTECTED_AT_ONCE && !self.batch_was_refused {
            by_id.extend(protected);
        } else if !protected.is_empty() {
            let instance_ids = protected.iter().map(|member| member.id.clone()).collect();
            stages.terminate.push(Action::SetProtected { group: name(), instance_ids, is_protected: false });
        }
        stages.terminate.extend(self.terminate(group, &by_id));

        // These stay registered for ever, and once they leave the group nothing may say whose they were.
        let is_in_service =
            |host| fleet.member(host).is_some_and(|member| member.state == Lifecycle::InService);
        let nameless = fleet
            .hosts
            .iter()
            .filter(|host| !host.is_connected && host.provider.is_none() && is_in_service(host));
        stages.deregister.extend(nameless.map(|host| deregister(cluster, &host.arn)));
    }

    /// Ends the `going` instances by id, and only then shrinks the group to fit those `spared`.
    /// Shrinking first would let Auto Scaling choose which to end.
    fn spare(&self, group: &Group, going: &[&Member], spared: &[&Member], stages: &mut Stages) {
        let running: Vec<_> = going.iter().copied().filter(|member| !member.is_going()).collect();
        stages.terminate.extend(self.terminate(group, &running));
        let filled: u32 = spared
            .iter()
            .filter(|member| member.state != Lifecycle::Standby)
            .map(|member| member.weight)
            .sum();
        if running.is_empty() && group.sizes.desired > filled {
            let sizes = Sizes { min: group.sizes.min.min(filled), desired: filled, max: group.sizes.max };
            stages.resize.push(Action::Resize { group: group.name().to_owned(), sizes });
        }
    }

    /// One instance a call works everywhere, so the newer batches are kept for where that is slow.
    fn terminate(&self, group: &Group, members: &[&Member]) -> Vec<Action> {
        let terminate = |members: &[&Member]| Action::Terminate {
            group: group.name().to_owned(),
            instance_ids: members.iter().map(|member| member.id.clone()).collect(),
        };
        match members.len() > SINGLE_CALLS_PER_PASS && !self.batch_was_refused {
            true => vec![terminate(members)],
            false => members.chunks(1).take(SINGLE_CALLS_PER_PASS).map(terminate).collect(),
        }
    }

    fn is_stalled(&mut self, group: &Group, in_service: usize, me: &Context, now: SystemTime) -> bool {
        let progress = self.scaling_in.entry(group.name().to_owned()).or_insert((in_service, now));
        if progress.0 != in_service {
            *progress = (in_service, now);
        }
        if in_service > 0 && me.schedule.has_waited(progress.1, TIME_TO_SCALE_IN, now) {
            self.stalled.insert(group.name().to_owned());
        }
        self.stalled.contains(group.name())
    }

    fn release_hooks(&self, group: &Group, stages: &mut Stages) {
        let held = group.members.iter().filter(|member| member.is_held_by_hook());
        let unreleased =
            held.filter(|member| !self.released.contains(&member.id)).take(SINGLE_CALLS_PER_PASS);
        let release = |member: &Member| Action::ReleaseHook {
            group: group.name().to_owned(),
            instance_id: member.id.clone(),
        };
        stages.terminate.extend(unreleased.map(release));
    }

    fn deregister_orphans(
        &mut self,
        cluster: &str,
        fleet: &Fleet,
        stages: &mut Stages,
        me: &Context,
        now: SystemTime,
    ) {
        for host in fleet
            .hosts
            .iter()
            .filter(|host| fleet.member(host).is_none() && host.status != HostStatus::Deregistering)
        {
            let since = *self.orphaned.entry(host.arn.clone()).or_insert(now);
            if !host.is_connected && host.task_count == 0
                || me.schedule.has_waited(since, TIME_TO_DEREGISTER, now)
            {
                stages.deregister.push(deregister(cluster, &host.arn));
            }
        }
    }
}

fn deregister(cluster: &str, host_arn: &str) -> Action {
    Action::Deregister { cluster: cluster.to_owned(), host_arn: host_arn.to_owned() }
}

fn terminating<'m>(group: &Group, members: impl Iterator<Item = &'m Member>) -> Option<Blocker> {
    let states: Vec<_> = members.map(|member| member.state).collect();
    let held_by_hooks = states.iter().filter(|state| **state == Lifecycle::HeldByHook).count();
    (!states.is_empty()).then(|| Blocker::Terminating {
        group: group.name().to_owned(),
        instances: states.len(),
        held_by_hooks,
    })
}
