//! Getting everything off the providers that go: vetoes, then moves, the drain and termination.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use super::departure::Removal;
use super::drain::Drain;
use super::edits::require_room;
use super::fate::Fates;
use super::fleet::Fleet;
use super::load::Load;
use super::rollout::Rollouts;
use super::terminate::Termination;
use super::vetoes::{self, LONG_WAIT, Patience, SHORT_WAIT};
use super::{Context, Gate, act, cordon, restore};
use crate::model::action::Action;
use crate::model::drain_record::DrainRecord;
use crate::model::fault::Fault;
use crate::model::resources::{Cluster, Group, HostStatus, Scheduler, Task, has_many_tasks};
use crate::model::snapshot::Snapshot;
use crate::model::spec::ProvidersSpec;

#[derive(Clone, Default)]
pub struct Cleared {
    pub unused_fargate: BTreeSet<String>,
    pub drained_groups: BTreeSet<String>,
    pub notes: Vec<String>,
}

pub struct Clearing {
    me: Context,
    patience: Patience,
    pub rollouts: Rollouts,
    drain: Drain,
    termination: Termination,
    /// Groups that this invocation has worked on, whoever's record they carry.
    touched: BTreeSet<String>,
    groups_went_first: Option<SystemTime>,
}

impl Clearing {
    pub fn new(me: Context, removal: &Removal) -> Self {
        // During an Update the stack's own services are waiting for us, so they won't change.
        let longest_wait = if matches!(removal, Removal::Reversal { .. }) { SHORT_WAIT } else { LONG_WAIT };
        Self {
            patience: Patience::new(&me, longest_wait),
            rollouts: Rollouts::new(&me),
            me,
            drain: Drain::default(),
            termination: Termination::default(),
            touched: BTreeSet::new(),
            groups_went_first: None,
        }
    }

    /// While every instance that is left is on its way out, only its group is worth reading.
    pub fn await_last_instances(&self, world: &Snapshot) -> Gate {
        self.termination.await_last_instances(world)
    }

    /// Met when nothing uses the providers that go, and the groups to drain are empty. `claimed`
    /// names every provider on which the resource has had a claim.
    pub fn clear(
        &mut self,
        fates: &Fates,
        claimed: &BTreeSet<String>,
        spec: &ProvidersSpec,
        cluster: &Cluster,
        world: &Snapshot,
        now: SystemTime,
    ) -> Gate<Cleared> {
        let name = cluster.name();
        let (fleets, mut notes) = self.fleets(fates, cluster, world)?;
        let drained_groups = fleets.iter().map(|fleet| fleet.group.name().to_owned()).collect();
        self.leave_groups(claimed, &drained_groups, Some(cluster), world)?;
        let leaving = fates.still_attached(cluster);
        if leaving.is_empty() && fleets.is_empty() && fates.fargate.is_empty() {
            return Ok(Cleared { notes, ..Cleared::default() });
        }

        let has_staying_host = fleets.is_empty() || has_staying_host(&fleets, name, world)?;
        self.drain.has_many_tasks |= !fleets.is_empty() && has_many_tasks(world.hosts(name)?);
        let tasks = self.tasks_for_vetoes(&fleets, has_staying_host, name, world)?;
        let services = world.all_services(name, &tasks)?;
        let stranded =
            tasks.iter().filter(|_| !has_staying_host).filter_map(|task| task.service.as_deref()).collect();
        let me = &self.me;
        let mut review =
            vetoes::review(&services, &leaving, &stranded, fates.swap.as_ref(), &self.rollouts, me);
        review.vetoes.extend(fates.veto.clone());
        self.patience.enforce(review.vetoes, me, now)?;
        if !leaving.is_empty() && self.touched.is_empty() {
            // The detach needs one tag, and it is better to learn that before the drain.
            require_room(&cluster.tagged, 1, now)?;
        }
        self.rollouts.reach(name, &review.moves)?;

        self.touched.clone_from(&drained_groups);
        if !fleets.is_empty() {
            let daemons = services.values().filter(|service| service.scheduler == Scheduler::Daemon).count();
            self.drain.empty(&Load { cluster: name, fleets: &fleets, daemons, world }, spec, me, now)?;
            notes.extend(self.termination.finish(name, &fleets, me, now)?);
        }
        let mut unused_fargate = fates.fargate.clone();
        unused_fargate.retain(|provider| !services.values().any(|service| service.uses(provider)));
        Ok(Cleared { unused_fargate, drained_groups, notes })
    }

    /// The fleets to drain, and notes on those that must be left.
    fn fleets<'w>(
        &mut self,
        fates: &'w Fates,
        cluster: &Cluster,
        world: &'w Snapshot,
    ) -> Gate<(Vec<Fleet<'w>>, Vec<String>)> {
        let groups = world.groups(fates.providers.values().flatten().map(String::as_str))?;
        let mut fleets = Vec::new();
        for (provider, group) in &fates.providers {
            let Some(group) = group.as_deref().and_then(|group| groups.get(group)) else { continue };
            let hosts = world.hosts(cluster.name())?;
            let fleet = Fleet::new(provider, group, hosts, self.termination.members_seen(group));
            if cluster.has(provider) || !fleet.hosts.is_empty() || self.is_draining(group) {
                fleets.push(fleet);
            }
        }
        let unregistered = fleets.iter().flat_map(Fleet::unregistered).map(|member| member.id.as_str());
        let elsewhere = world.elsewhere(cluster.name(), unregistered)?;
        let mut notes = Vec::new();
        fleets.retain(|Fleet { provider, group, .. }| {
            let served = group.members.iter().find_map(|member| elsewhere.get(member.id.as_str()));
            notes.extend(served.map(|other| {
                format!("only detached {provider}, because instances of its group serve cluster {other}")
            }));
            served.is_none()
        });
        Ok((fleets, notes))
    }

    /// Tasks show which services would be stranded, and which are being deleted. Where they take minutes
    /// to read, they are read only if a service could be stranded: the drain waits for the rest anyway.
    fn tasks_for_vetoes<'w>(
        &self,
        fleets: &[Fleet<'w>],
        has_staying_host: bool,
        cluster: &str,
        world: &'w Snapshot,
    ) -> Gate<Vec<&'w Task>> {
        if fleets.is_empty() {
            return Ok(Vec::new());
        }
        if self.drain.has_many_tasks {
            let has_replicas = world
                .all_services(cluster, &[])?
                .values()
                .any(|service| service.scheduler != Scheduler::Daemon);
            if has_staying_host || !has_replicas {
                return Ok(Vec::new());
            }
        }
        Ok(world.tasks_on(cluster, fleets.iter().flat_map(Fleet::live_hosts))?)
    }

    /// Whether the group is in a drain that this request must finish or undo.
    fn is_draining(&self, group: &Group) -> bool {
        DrainRecord::recorded_on(&group.tagged).is_some_and(|record| match record.holder == self.me.holder {
            true => record.request_time <= self.me.time,
            false => self.touched.contains(group.name()),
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
        let mut ours = world.groups_of(providers)?;
        ours.retain(|(_, group)| self.is_draining(group) && !except.contains(group.name()));
        let is_in_use = |(provider, group): &(&str, &Group)| {
            cluster.is_some_and(|it| it.has(provider) || !group.members.is_empty())
        };
        let (in_use, done): (Vec<_>, Vec<_>) = ours.into_iter().partition(is_in_use);
        act(restore::close(done.into_iter().map(|(_, group)| group)))?;
        cluster.map_or(Ok(()), |cluster| restore::put_back(cluster.name(), &in_use, world))
    }

    /// Met when the groups of `providers` that we were draining are back in service.
    pub fn undo(
        &mut self,
        providers: &BTreeSet<String>,
        cluster: &str,
        world: &Snapshot,
        now: SystemTime,
    ) -> Gate {
        let mut ours = world.groups_of(providers)?;
        // A twin delivery may have removed a record just as we suspended the processes again.
        let unrecorded = ours.iter().filter(|(_, group)| DrainRecord::recorded_on(&group.tagged).is_none());
        let lost = unrecorded.filter_map(|(_, group)| Some((*group, self.drain.records.get(group.name())?)));
        let changed = lost.filter(|(group, record)| !restore::is_as_found(group, record));
        act([changed.map(|(group, record)| cordon::write_again(group, record)).collect()])?;

        ours.retain(|(_, group)| self.is_draining(group));
        // ECS's failure may be the very reason to undo, so now and then the groups go first, alone.
        if self.groups_went_first.is_none_or(|time| now >= time + Duration::from_secs(10)) {
            self.groups_went_first = Some(now);
            act([ours.iter().flat_map(|(_, group)| restore::group_as_found(group)).collect()])?;
        }
        restore::put_back(cluster, &ours, world)
    }

    pub fn record(&mut self, action: &Action, fault: Option<&Fault>) {
        self.rollouts.record(action, fault);
        self.termination.record(action, fault);
    }
}

/// Whether an ACTIVE, connected host is outside the fleets.
fn has_staying_host(fleets: &[Fleet], cluster: &str, world: &Snapshot) -> Gate<bool> {
    let going: BTreeSet<_> = fleets.iter().flat_map(|fleet| &fleet.hosts).map(|host| &host.arn).collect();
    let mut hosts = world.hosts(cluster)?.iter();
    Ok(hosts.any(|host| host.status == HostStatus::Active && host.is_connected && !going.contains(&host.arn)))
}
