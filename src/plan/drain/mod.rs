//! Getting everything off the providers that go. [`Drain::clear`] is the list of gates.

pub mod closing;
mod cordon;
pub(super) mod displaced;
mod emptying;
pub mod fleet;
mod occupancy;
pub mod order;
pub mod rescue;
pub mod restore;
pub(super) mod selection;
mod terminate;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use self::displaced::Displaced;
use self::emptying::Emptying;
use self::fleet::Fleet;
use self::occupancy::Occupancy;
use self::order::{Fate, Order};
use self::terminate::Termination;
use crate::model::action::Action;
use crate::model::fault::Fault;
use crate::model::resources::{Cluster, Group, has_many_tasks};
use crate::model::snapshot::Snapshot;
use crate::model::spec::{DrainPolicy, OnDrainTimeout};
use crate::plan::edits::require_room;
use crate::plan::ownership::inquiry::Inquiry;
use crate::plan::services::outlasting::Outlasting;
use crate::plan::services::rollouts::Rollouts;
use crate::plan::services::room::Remaining;
use crate::plan::services::vetoes::{Patience, Reviewer};
use crate::plan::{Context, Gate, Memory, Step, act, wait};
use crate::stored::drain_record::DrainRecord;

/// ECS may call a provider "in use" while its empty hosts are registered. After this many refusals
/// to detach it, that is taken to be the cause.
const REFUSALS_BEFORE_DEREGISTERING: u32 = 3;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cleared {
    pub unused_fargate: BTreeSet<String>,
    pub drained_groups: BTreeSet<String>,
    /// By group, why it keeps instances that were meant to be terminated.
    pub notes: BTreeMap<String, String>,
}

pub struct Drain {
    me: Context,
    policy: DrainPolicy,
    /// No veto is waited on for longer.
    longest_wait: Duration,
    pub rollouts: Rollouts,
    pub progress: Progress,
}

/// What a drain remembers from pass to pass.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Progress {
    patience: Patience,
    outlasting: Outlasting,
    #[serde(flatten)]
    displaced: Displaced,
    emptying: Emptying,
    termination: Termination,
    /// How often ECS has refused the detach, because a provider is in use.
    pub refusals: u32,
    /// Groups that this request has worked on, whoever's record they carry.
    touched: BTreeSet<String>,
    /// By provider, the fates that those groups were given.
    pub last_order: BTreeMap<String, Fate>,
    groups_went_first: Option<SystemTime>,
}

impl Progress {
    pub fn forget_looks(&mut self) {
        self.displaced.forget_looks();
        self.emptying.forget_looks();
    }

    pub fn forget_instances(&mut self) {
        self.emptying.forget_instances();
        self.termination.forget_instances();
    }
}

impl Drain {
    pub fn new(me: Context, policy: DrainPolicy, longest_wait: Duration) -> Self {
        Self {
            policy,
            longest_wait,
            rollouts: me.memory.rollouts.clone(),
            progress: me.memory.drain.clone(),
            me,
        }
    }

    /// While every instance that is left is on its way out, only its group is worth reading.
    pub fn await_last_instances(&self, world: &Snapshot) -> Gate {
        self.progress.termination.await_last_instances(world)
    }

    /// Met when nothing uses the providers that go, and their instances are as the `order` asks.
    /// `claimed` names every provider on which the resource has had a claim.
    pub fn clear(
        &mut self,
        order: &Order,
        claimed: &BTreeSet<String>,
        inquiry: &mut Inquiry,
        cluster: &Cluster,
        world: &Snapshot,
        now: SystemTime,
    ) -> Gate<Cleared> {
        // 1. Every instance is one that may be emptied, and any other group of ours is in service.
        let (fleets, mut notes) = self.select(order, cluster, world)?;
        let drained_groups = fleets.iter().map(|fleet| fleet.group.name().to_owned()).collect();
        self.leave_groups(claimed, &drained_groups, Some(cluster), world)?;
        let leaving = order.still_attached(cluster);
        if leaving.is_empty() && fleets.is_empty() && order.fargate.is_empty() {
            return Ok(Cleared { notes, ..Cleared::default() });
        }
        self.progress.emptying.has_many_tasks |=
            !fleets.is_empty() && has_many_tasks(world.hosts(cluster.name())?);
        let remaining = Remaining {
            cluster,
            leaving_providers: order.providers.keys().map(String::as_str).collect(),
            leaving_hosts: fleets
                .iter()
                .flat_map(|fleet| &fleet.hosts)
                .map(|host| host.arn.as_str())
                .collect(),
            world,
        };
        let (me, has_many_tasks) = (&self.me, self.progress.emptying.has_many_tasks);
        let occupancy = Occupancy::read(&fleets, order, has_many_tasks, &remaining)?;

        // 2. No service is tied to a provider that goes, and each one that must move has somewhere to go.
        let mut reviewer = Reviewer { leaving: &leaving, swap: order.swap.as_ref(), inquiry, world, me };
        let mut review = reviewer.review(&occupancy.services, &occupancy.stranded()?, &self.rollouts)?;
        let (demands, homeless) =
            self.progress.displaced.survey(&occupancy, &review, &leaving, order.swap.as_ref())?;
        for service in homeless {
            review.vetoes.push(reviewer.veto_homeless(service)?);
        }
        self.progress.patience.enforce(
            [review.vetoes, Vec::from_iter(order.veto.clone())].concat(),
            self.longest_wait,
            me,
            now,
        )?;
        if !leaving.is_empty() && self.progress.touched.is_empty() {
            // The detach needs one tag, and it is better to learn that before the drain.
            require_room(&cluster.tagged, 1, now)?;
        }

        // 3. The services of a swap run on their new providers.
        let move_by = me.schedule.drain_by(OnDrainTimeout::Fail);
        let rolling_out = self.rollouts.start(&review.moves, move_by, &remaining, me, now)?;
        let moving: Vec<_> = review.moves.iter().map(|(service, _)| *service).collect();
        self.progress.outlasting.enforce(&moving, self.policy, &remaining, me, now)?;
        wait(rolling_out)?;

        self.progress.touched.clone_from(&drained_groups);
        self.progress.last_order.clone_from(&order.providers);
        if !fleets.is_empty() {
            // 4. No displaced service stays short of tasks.
            let recovering = self.progress.displaced.watch(&demands, &occupancy, me, now)?;
            // 5. The hosts take no new task, and have none but daemons.
            self.progress.emptying.empty(&occupancy, self.policy, self.progress.refusals > 0, me, now)?;
            // 6. Every displaced service has its tasks again.
            self.progress.displaced.await_recovery(recovering, world, now)?;
            // 7. The instances are terminated or deregistered, if that is their fate.
            let must_deregister = self.had_to_deregister();
            let step =
                self.progress.termination.finish(cluster.name(), &fleets, order, must_deregister, me, now);
            if matches!(&step, Err(Step::Act(stages)) if stages.iter().flatten().any(Action::ends_instances))
            {
                inquiry.require_still_awaited(world, me, now)?;
            }
            notes.extend(step?);
        }
        let mut unused_fargate = order.fargate.clone();
        unused_fargate.retain(|provider| !occupancy.services.values().any(|service| service.uses(provider)));
        Ok(Cleared { unused_fargate, drained_groups, notes })
    }

    /// Whether the hosts of a group that keeps them were deregistered only to let the detach through.
    pub fn had_to_deregister(&self) -> bool {
        self.progress.refusals >= REFUSALS_BEFORE_DEREGISTERING
    }

    /// The fleets to drain, and notes on those that must be left.
    fn select<'w>(
        &mut self,
        order: &'w Order,
        cluster: &Cluster,
        world: &'w Snapshot,
    ) -> Gate<(Vec<Fleet<'w>>, BTreeMap<String, String>)> {
        let groups = world.groups(order.providers.values().filter_map(|fate| fate.group_to_drain()))?;
        let mut fleets = Vec::new();
        for (provider, fate) in &order.providers {
            let Some(group) = fate.group_to_drain().and_then(|group| groups.get(group)) else { continue };
            let hosts = world.hosts(cluster.name())?;
            let fleet = Fleet::new(provider, group, hosts, self.progress.termination.members_seen(group));
            if cluster.has(provider) || !fleet.hosts.is_empty() || self.is_draining(group) {
                fleets.push(fleet);
            }
        }
        self.progress.emptying.note_registrations(&fleets);
        selection::screen(fleets, order, &self.progress.emptying.registered, cluster.name(), world)
    }

    /// Makes it ours to finish or undo the drains of these groups, whoever began them.
    fn take_over<'n>(&mut self, groups: impl Iterator<Item = &'n str>) {
        self.progress.touched.extend(groups.map(str::to_owned));
    }

    /// Whether the group is in a drain that this request must finish or undo.
    fn is_draining(&self, group: &Group) -> bool {
        DrainRecord::recorded_on(&group.tagged).is_some_and(|record| match record.holder == self.me.holder {
            true => record.request_time <= self.me.time,
            false => self.progress.touched.contains(group.name()),
        })
    }

    /// Ends our drain of the groups of `providers`, but for those in `except`: someone has taken
    /// them over, or they turned out not to be ours to empty.
    pub fn leave_groups(
        &self,
        providers: &BTreeSet<String>,
        except: &BTreeSet<String>,
        cluster: Option<&Cluster>,
        world: &Snapshot,
    ) -> Gate {
        self.leave(world.groups_of(providers)?, except, cluster, world)
    }

    /// The same for groups that are given, each after its provider's name.
    fn leave(
        &self,
        mut ours: Vec<(&str, &Group)>,
        except: &BTreeSet<String>,
        cluster: Option<&Cluster>,
        world: &Snapshot,
    ) -> Gate {
        ours.retain(|(_, group)| self.is_draining(group) && !except.contains(group.name()));
        let is_in_use = |(provider, group): &(&str, &Group)| {
            cluster.is_some_and(|it| it.has(provider) || !group.members.is_empty())
        };
        let (in_use, done): (Vec<_>, Vec<_>) = ours.into_iter().partition(is_in_use);
        act(closing::abandon(done.into_iter().map(|(_, group)| group)))?;
        cluster.map_or(Ok(()), |cluster| restore::put_back(cluster.name(), &in_use, world))
    }

    /// Met when the groups of `providers` that we were draining are back in service, and unfinished
    /// moves have been taken back.
    pub fn undo(
        &mut self,
        providers: &BTreeSet<String>,
        cluster: &str,
        world: &Snapshot,
        now: SystemTime,
    ) -> Gate {
        self.undo_groups(world.groups_of(providers)?, cluster, world, now)
    }

    fn undo_groups(
        &mut self,
        mut ours: Vec<(&str, &Group)>,
        cluster: &str,
        world: &Snapshot,
        now: SystemTime,
    ) -> Gate {
        // A duplicate delivery may have removed a record just as we suspended the processes again.
        let unrecorded = ours.iter().filter(|(_, group)| DrainRecord::recorded_on(&group.tagged).is_none());
        let lost = unrecorded
            .filter_map(|(_, group)| Some((*group, self.progress.emptying.records.get(group.name())?)));
        let changed = lost.filter(|(group, record)| !restore::is_as_found(group, record));
        act([changed.map(|(group, record)| cordon::write_again(group, record)).collect()])?;

        ours.retain(|(_, group)| self.is_draining(group));
        // ECS's failure may be the very reason to undo, so now and then the groups go first, alone.
        if self.progress.groups_went_first.is_none_or(|time| now >= time + Duration::from_secs(10)) {
            self.progress.groups_went_first = Some(now);
            act([ours.iter().flat_map(|(_, group)| restore::group_as_found(group)).collect()])?;
        }
        restore::put_back(cluster, &ours, world)?;
        self.rollouts.retreat(cluster, world)
    }

    /// Whether tasks that this request sent away will come back to the hosts after an undo.
    pub fn expects_tasks_back(&self) -> bool {
        self.rollouts.has_unsettled_moves() || self.progress.displaced.is_any_short()
    }

    pub fn record(&mut self, action: &Action, fault: Option<&Fault>) {
        self.rollouts.record(action, fault);
        self.progress.termination.record(action, fault);
    }

    pub fn memory(&self) -> Memory {
        Memory { rollouts: self.rollouts.clone(), drain: self.progress.clone(), ..self.me.memory.clone() }
    }
}
