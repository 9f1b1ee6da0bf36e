//! Delete of `Custom::ClusterCapacityProviders`: of the resource, or of one generation.
//!
//! The gates, in order: mark the claims, hear vetoes, move services, drain, terminate, detach, release.

use std::collections::BTreeSet;
use std::time::SystemTime;

use super::association::{Association, Wish};
use super::departure::{Departing, Described, Removal, Start};
use super::drain::{Drain, Load};
use super::edits::require_room;
use super::fate::{self, Fates};
use super::fleet::Fleet;
use super::grant::pin_key;
use super::rollout::Rollouts;
use super::scope::Scope;
use super::terminate::Termination;
use super::vetoes::{self, Patience};
use super::{Context, Gate, Job, Outcome, act, cluster, restore};
use crate::model::action::Action;
use crate::model::claim::{Claims, Subject};
use crate::model::drain_record::DrainRecord;
use crate::model::fault::Fault;
use crate::model::id::{Digest, Generation};
use crate::model::resources::{Cluster, Group, HostStatus, Scheduler};
use crate::model::snapshot::Snapshot;
use crate::model::spec::{ClusterRef, Kind, Parsed, ProvidersSpec};

/// The fleet's gates as they were last met. They are checked again only if the fates change, so
/// that a pass which may end in a Put is short.
#[derive(Clone)]
struct Cleared {
    fates: (Vec<(String, Option<String>)>, BTreeSet<String>),
    unused_fargate: BTreeSet<String>,
    drained_groups: BTreeSet<String>,
    notes: Vec<String>,
}

pub struct Retire {
    me: Context,
    removal: Removal,
    cluster: Option<ClusterRef>,
    properties: Parsed<ClusterRef, ProvidersSpec>,
    scope: Scope,
    patience: Patience,
    rollouts: Rollouts,
    drain: Drain,
    termination: Termination,
    association: Association,
    cleared: Option<Cleared>,
    /// Groups that this invocation has worked on, whoever's record they carry.
    touched: BTreeSet<String>,
    /// A task that no service shows can use Fargate, and only a refused Put tells.
    keeps_fargate: bool,
    notes: Vec<String>,
}

impl Retire {
    pub fn new(me: Context, removal: Removal, properties: Parsed<ClusterRef, ProvidersSpec>) -> Self {
        let in_id = removal.generation_target().map(|name| ClusterRef::Name(name.to_owned()));
        Self {
            cluster: in_id.or_else(|| properties.target.clone()),
            patience: Patience::new(&me),
            rollouts: Rollouts(me.deployments.clone()),
            me,
            removal,
            properties,
            scope: Scope::default(),
            drain: Drain::default(),
            termination: Termination::default(),
            association: Association::default(),
            cleared: None,
            touched: BTreeSet::new(),
            keeps_fargate: false,
            notes: Vec::new(),
        }
    }

    fn retire(&mut self, world: &Snapshot, now: SystemTime) -> Gate<Outcome> {
        let Some(reference) = &mut self.cluster else { return Ok(Outcome::default()) };
        let Some(name) = cluster::find_name(reference, world)? else { return Ok(Outcome::default()) };
        let cluster = world.cluster(&name)?;
        let spec = &self.properties.spec;
        let holdings = self.scope.holdings(world, cluster, &spec.providers, &self.me, now)?;
        let described = self.properties.is_valid().then(|| Described {
            generation: Generation::new(Kind::Providers, self.me.holder, &name, &spec.providers).digest,
            on_delete: spec.on_delete,
        });
        let departing =
            match self.removal.begin(&holdings, Digest::of([name.as_str()]), described, &self.me, now)? {
                Start::Retire(departing) => departing,
                Start::Nothing { note } => {
                    // A twin delivery may have finished just before we recorded a group again.
                    self.leave_groups(cluster, world, &BTreeSet::new())?;
                    let notes = self.notes.iter().cloned().chain(note).collect();
                    return Ok(Outcome { notes, ..Outcome::default() });
                }
            };

        let drained = match cluster {
            Some(cluster) => self.detach(&departing, &holdings, cluster, world, now)?,
            None => self.scope_groups(world)?.into_iter().map(|(_, group)| group.name().to_owned()).collect(),
        };
        let groups: Vec<_> = world.groups(drained.iter().map(String::as_str))?.into_values().collect();
        let mut release = departing.release(&holdings);
        for claims in
            holdings.iter().filter(|claims| matches!(claims.subject, Subject::Fargate | Subject::FargateSpot))
        {
            // With no claim left, the provider counts as having been there before, and needs no pin.
            if departing.claim(claims).is_some() && claims.all.len() == 1 {
                release.set(claims.on, &pin_key(claims.subject), None);
            }
        }
        act(restore::close(&groups).into_iter().chain([release.actions(now)?]))?;
        Ok(Outcome { notes: self.notes.clone(), ..Outcome::default() })
    }

    /// Met when all that goes is detached. Gives the groups that were drained.
    fn detach(
        &mut self,
        departing: &Departing,
        holdings: &[Claims],
        cluster: &Cluster,
        world: &Snapshot,
        now: SystemTime,
    ) -> Gate<BTreeSet<String>> {
        let fates = fate::decide(departing, holdings, cluster, world, &self.me, now)?;
        let is_leaving = |name: &str| fates.providers.contains_key(name);
        let default_strategy = fates.default_strategy.as_ref().map(|strategy| strategy.without(is_leaving));
        let key = (fates.providers.clone().into_iter().collect(), fates.fargate.clone());
        let cleared = match self.cleared.clone().filter(|cleared| cleared.fates == key) {
            Some(cleared) => cleared,
            None => {
                // A rollback restores the default first, so that it holds even if the rest is vetoed.
                if fates.default_has_heir {
                    let wish = Wish { default_strategy: default_strategy.clone(), ..Wish::default() };
                    if !wish.is_met(cluster) {
                        self.association.reach(&wish, cluster, world, &self.me, now)?;
                    }
                }
                let cleared =
                    Cleared { fates: key, ..self.clear(departing, holdings, &fates, cluster, world, now)? };
                self.cleared.insert(cleared).clone()
            }
        };

        let mut remove: BTreeSet<_> = fates.providers.keys().cloned().collect();
        let final_default = default_strategy.as_ref().unwrap_or(&cluster.default_strategy);
        remove.extend(
            cleared
                .unused_fargate
                .into_iter()
                .filter(|name| !self.keeps_fargate && !final_default.names(name)),
        );
        let wish = Wish { add: BTreeSet::new(), remove, default_strategy };
        // A Delete that only gives up claims doesn't wait for other people's changes.
        if !wish.remove.is_empty() || wish.default_strategy.is_some() || self.association.has_put {
            self.association.reach(&wish, cluster, world, &self.me, now)?;
        }
        self.notes = [fates.notes, cleared.notes].concat();
        Ok(cleared.drained_groups)
    }

    /// Met when nothing uses the providers that go, and the groups to drain are empty.
    fn clear(
        &mut self,
        departing: &Departing,
        holdings: &[Claims],
        fates: &Fates,
        cluster: &Cluster,
        world: &Snapshot,
        now: SystemTime,
    ) -> Gate<Cleared> {
        let name = cluster.name();
        let (fleets, mut notes) = self.fleets(fates, cluster, world)?;
        let drained_groups = fleets.iter().map(|fleet| fleet.group.name().to_owned()).collect();
        self.leave_groups(Some(cluster), world, &drained_groups)?;
        let leaving: BTreeSet<_> =
            fates.providers.keys().filter(|provider| cluster.has(provider)).cloned().collect();
        let mut unused_fargate = fates.fargate.clone();
        if !leaving.is_empty() || !fleets.is_empty() || !unused_fargate.is_empty() {
            let tasks = world.tasks_on(name, fleets.iter().flat_map(Fleet::live_hosts))?;
            let services = world.all_services(name, &tasks)?;
            let mut stranded = BTreeSet::new();
            if !tasks.is_empty() && !has_staying_host(&fleets, name, world)? {
                stranded.extend(tasks.iter().filter_map(|task| task.service.as_deref()));
            }
            let (me, spec) = (&self.me, &self.properties.spec);
            let swap = fate::swap(departing, holdings, fates, cluster, spec.move_services, me);
            let mut review =
                vetoes::review(&services, &leaving, &stranded, swap.as_ref(), &self.rollouts, me);
            let default_claims = holdings.iter().filter(|claims| claims.subject == Subject::Default);
            review.vetoes.extend(
                default_claims.filter_map(|claims| fate::foreign_default_veto(claims, cluster, &leaving, me)),
            );
            self.patience.enforce(review.vetoes, me, now)?;
            if !leaving.is_empty() && self.touched.is_empty() {
                // The detach needs one tag, and it is better to learn that before the drain.
                require_room(&cluster.tagged, 1, now)?;
            }
            self.rollouts.reach(name, &review.moves)?;

            self.touched.clone_from(&drained_groups);
            let daemons = services.iter().filter(|(_, service)| service.scheduler == Scheduler::Daemon);
            let load = Load { all: tasks, daemon_services: daemons.map(|(name, _)| *name).collect() };
            self.drain.empty(name, &fleets, &load, spec, me, now)?;
            notes.extend(self.termination.finish(name, &fleets, me, now)?);

            let mut strategies = services
                .values()
                .flat_map(|service| service.outgoing.iter().chain([&service.primary.strategy]));
            strategies
                .by_ref()
                .for_each(|strategy| unused_fargate.retain(|provider| !strategy.names(provider)));
        }
        Ok(Cleared { fates: Default::default(), unused_fargate, drained_groups, notes })
    }

    /// The fleets to drain, and notes on those that must be left.
    fn fleets<'w>(
        &mut self,
        fates: &'w Fates,
        cluster: &Cluster,
        world: &'w Snapshot,
    ) -> Gate<(Vec<Fleet<'w>>, Vec<String>)> {
        let groups = world.groups(fates.providers.values().flatten().map(String::as_str))?;
        self.termination.await_last_instances(&groups.values().copied().collect::<Vec<_>>())?;
        let mut fleets = Vec::new();
        for (provider, group) in &fates.providers {
            let Some(group) = group.as_deref().and_then(|group| groups.get(group)) else { continue };
            let hosts = world.hosts(cluster.name())?;
            let fleet = Fleet::new(provider, group, hosts, self.termination.members_seen(group));
            let is_begun =
                DrainRecord::recorded_on(&group.tagged).is_some_and(|record| self.is_ours(group, &record));
            if cluster.has(provider) || !fleet.hosts.is_empty() || is_begun {
                fleets.push(fleet);
            }
        }
        let unregistered = fleets.iter().flat_map(Fleet::unregistered).map(|member| member.id.as_str());
        let elsewhere = world.elsewhere(cluster.name(), unregistered)?;
        let mut notes = Vec::new();
        fleets.retain(|fleet| {
            let served = fleet.group.members.iter().find_map(|member| elsewhere.get(member.id.as_str()));
            notes.extend(served.map(|other| {
                format!(
                    "only detached {}, because instances of its group serve cluster {other}",
                    fleet.provider
                )
            }));
            served.is_none()
        });
        Ok((fleets, notes))
    }

    fn is_ours(&self, group: &Group, record: &DrainRecord) -> bool {
        let is_later = record.holder == self.me.holder && record.request_time > self.me.time;
        !is_later && (record.holder == self.me.holder || self.touched.contains(group.name()))
    }

    /// The providers that this resource has claimed, whose groups are in a drain of ours.
    fn scope_groups<'w>(&self, world: &'w Snapshot) -> Gate<Vec<(&'w str, &'w Group)>> {
        let providers = world.providers(self.scope.claimed.iter().map(String::as_str))?;
        let groups = world.groups(providers.values().filter_map(|provider| provider.group.as_deref()))?;
        let with_groups =
            providers.into_iter().filter_map(|(name, it)| Some((name, *groups.get(it.group.as_deref()?)?)));
        let is_ours = |group: &Group| {
            DrainRecord::recorded_on(&group.tagged).is_some_and(|record| self.is_ours(group, &record))
        };
        Ok(with_groups.filter(|(_, group)| is_ours(group)).collect())
    }

    /// Ends our drain of every group but `except`: someone has taken it over, or it turned out not
    /// to be ours to empty.
    fn leave_groups(&self, cluster: Option<&Cluster>, world: &Snapshot, except: &BTreeSet<String>) -> Gate {
        let ours = self.scope_groups(world)?.into_iter().filter(|(_, group)| !except.contains(group.name()));
        let is_in_use = |(provider, group): &(&str, &Group)| {
            cluster.is_some_and(|it| it.has(provider) || !group.members.is_empty())
        };
        let (in_use, done): (Vec<_>, Vec<_>) = ours.partition(is_in_use);
        act(restore::close(&done.into_iter().map(|(_, group)| group).collect::<Vec<_>>()))?;
        let Some(cluster) = cluster else { return Ok(()) };
        let providers = world.providers(in_use.into_iter().map(|(provider, _)| provider))?;
        restore::put_back(cluster.name(), providers.into_values(), world, |_, _| true)
    }
}

/// Whether an ACTIVE, connected host is outside the fleets.
fn has_staying_host(fleets: &[Fleet], cluster: &str, world: &Snapshot) -> Gate<bool> {
    let going: BTreeSet<_> = fleets.iter().flat_map(|fleet| &fleet.hosts).map(|host| &host.arn).collect();
    let mut hosts = world.hosts(cluster)?.iter();
    Ok(hosts.any(|host| host.status == HostStatus::Active && host.is_connected && !going.contains(&host.arn)))
}

impl Job for Retire {
    fn plan(&mut self, world: &Snapshot, now: SystemTime) -> Gate<Outcome> {
        let step = self.retire(world, now);
        self.association.tidy(step)
    }

    fn undo(&mut self, world: &Snapshot, _now: SystemTime) -> Gate {
        let Some(ClusterRef::Name(cluster)) = &self.cluster else { return Ok(()) };
        // A continuation can fail before it has found its claims, with a drain under way.
        let named = self.properties.spec.providers.iter().filter(|_| self.me.is_continuation);
        let providers = world.providers(self.scope.claimed.iter().chain(named).map(String::as_str))?;
        restore::put_back(cluster, providers.into_values(), world, |group, record| {
            record.is_some_and(|record| self.is_ours(group, record))
        })
    }

    fn record(&mut self, action: &Action, fault: Option<&Fault>) {
        self.rollouts.record(action, fault);
        self.termination.record(action, fault);
        if self.association.record(action, fault) {
            self.keeps_fargate = true;
            self.cleared = None;
        }
    }

    fn parting(&mut self) -> Vec<Action> {
        self.association.withdraw()
    }

    fn deployments(&self) -> BTreeSet<String> {
        self.rollouts.0.clone()
    }
}
