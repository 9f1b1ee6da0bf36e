//! The job of `ecs-capacity drain`: a Delete's drain and detach, for fleets that a person names.
//! [`Rescue::rescue`] is the list of gates.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use super::closing::Closing;
use super::order::{Disposal, Fate, Order};
use super::{Cleared, Drain, restore};
use crate::model::action::{Action, count};
use crate::model::blocker::Blocker;
use crate::model::fault::Fault;
use crate::model::resources::{Cluster, Group, ProviderStatus};
use crate::model::snapshot::Snapshot;
use crate::model::spec::DrainPolicy;
use crate::model::stacks::{Stack, Status};
use crate::plan::objection::Objection;
use crate::plan::ownership::inquiry::Inquiry;
use crate::plan::provider_list::{Association, Wish};
use crate::plan::resources::providers::fate::foreign_default_veto;
use crate::plan::services::vetoes::LONG_WAIT;
use crate::plan::{Context, Gate, Job, Outcome, Step, fail, wait};
use crate::stored::claim::{Claim, Claims, Subject};
use crate::stored::drain_record::DrainRecord;
use crate::stored::id::is_name;
use crate::stored::verdict::Verdict;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// The hosts have no tasks, and stay registered and DRAINING.
    Empty,
    /// The cluster, the providers and the groups can be deleted.
    Terminate,
    /// The groups are back as a drain found them.
    Undo,
}

/// One provider, or one group that has none.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Target {
    /// It may have been deleted, and be known only because hosts still name it.
    pub provider: Option<String>,
    pub group: Option<String>,
}

impl Target {
    /// What stands for the provider in an [`Order`]. No provider's name has a space.
    pub fn key(&self) -> String {
        self.provider
            .clone()
            .unwrap_or_else(|| format!("group {}", self.group.as_deref().unwrap_or_default()))
    }
}

#[derive(Debug, Clone)]
pub struct Mission {
    pub cluster: String,
    pub targets: Vec<Target>,
    /// The groups were found by their hosts, and not named by the user.
    pub is_whole_cluster: bool,
    /// Notes on the cluster's hosts that are no target's.
    pub left_alone: Vec<String>,
    pub goal: Goal,
    pub policy: DrainPolicy,
}

/// It has no checkpoint. A run that is killed leaves the record on each group, and the next starts from that.
pub struct Rescue {
    me: Context,
    mission: Mission,
    inquiry: Inquiry,
    drain: Drain,
    /// A pass has found that no stack bars the drain.
    was_allowed: bool,
    /// Kept, so that a pass which may end in a Put is short.
    cleared: Option<Cleared>,
    association: Association,
}

/// A claim that bars the drain of a provider.
struct Bar<'w> {
    provider: &'w str,
    stack: &'w Stack,
    /// The stack's own Delete is draining the provider, or is about to.
    is_being_retired: bool,
}

/// The stack of a claim, unless it has been deleted or has failed to be.
fn standing_stack<'w>(claim: &Claim, world: &'w Snapshot) -> Gate<Option<&'w Stack>> {
    let stack = world.stacks.stack(&claim.stack_name)?.filter(|stack| stack.has_made(claim));
    Ok(stack.filter(|stack| !matches!(stack.status, Status::DeleteComplete | Status::DeleteFailed)))
}

impl Rescue {
    pub fn new(me: Context, mission: Mission) -> Self {
        Self {
            drain: Drain::new(me.clone(), mission.policy, LONG_WAIT),
            me,
            mission,
            inquiry: Inquiry::default(),
            was_allowed: false,
            cleared: None,
            association: Association::default(),
        }
    }

    fn rescue(&mut self, world: &Snapshot, now: SystemTime) -> Gate<Outcome> {
        if self.cleared.is_none() {
            self.drain.await_last_instances(world)?;
        }
        // 1. No stack stands behind a claim on the providers.
        self.require_unclaimed(world)?;
        let groups = self.groups(world)?;
        let groups = Vec::from_iter(groups.iter().map(|(key, group)| (key.as_str(), *group)));
        let Some(cluster) = world.cluster(&self.mission.cluster)? else {
            // A deletion that was waiting for the hosts to go has gone on.
            self.drain.leave(groups, &BTreeSet::new(), None, world)?;
            return Ok(Outcome::default());
        };
        if self.mission.goal == Goal::Undo {
            return self.put_back(&groups, cluster, world);
        }
        let recorded = groups.iter().filter(|(_, group)| DrainRecord::recorded_on(&group.tagged).is_some());
        self.drain.take_over(recorded.map(|(_, group)| group.name()));

        // 2. Nothing uses the providers, and their instances are empty or gone.
        let order = self.order(&groups, cluster, world)?;
        let cleared = match self.cleared.clone() {
            Some(cleared) => cleared,
            None => self.drain.clear(&order, &BTreeSet::new(), &mut self.inquiry, cluster, world, now)?,
        };
        // 3. They are detached.
        if self.mission.goal == Goal::Terminate {
            self.cleared = Some(cleared.clone());
            let remove = order.providers.keys().filter(|key| is_name(key)).cloned().collect();
            self.association.reach(&Wish { remove, ..Wish::default() }, cluster, world, &self.me, now)?;
        }
        // 4. The groups are left as they should stay.
        self.drain.leave(groups.clone(), &cleared.drained_groups, Some(cluster), world)?;
        Ok(self.close(&groups, &order, &cleared))
    }

    /// Each target that still has a group, by its key.
    fn groups<'w>(&self, world: &'w Snapshot) -> Gate<BTreeMap<String, &'w Group>> {
        let targets = self.mission.targets.iter();
        let found = world.groups(targets.clone().filter_map(|target| target.group.as_deref()))?;
        Ok(targets.filter_map(|it| Some((it.key(), *found.get(it.group.as_deref()?)?))).collect())
    }

    fn claims<'w>(&self, world: &'w Snapshot) -> Gate<Vec<Claims<'w>>> {
        let names = self.mission.targets.iter().filter_map(|target| target.provider.as_deref());
        let live = world.providers(names)?.into_values().filter(|it| it.status != ProviderStatus::Inactive);
        Ok(live.map(|provider| Claims::read(&provider.tagged, Subject::Provider)).collect())
    }

    fn bars<'w>(&self, world: &'w Snapshot) -> Gate<Vec<Bar<'w>>> {
        let mut bars = Vec::new();
        for claims in self.claims(world)? {
            for claim in &claims.all {
                let Some(stack) = standing_stack(claim, world)? else { continue };
                let is_being_retired =
                    stack.status.is_tearing_down() || !claim.is_held() && stack.status.is_in_progress();
                bars.push(Bar { provider: &claims.on.name, stack, is_being_retired });
            }
        }
        Ok(bars)
    }

    /// Someone may retry a failed deletion while we drain. Its Delete then carries on from our record, and
    /// two writers with different ends would undo each other's work. So we wait until it is over.
    fn require_unclaimed(&mut self, world: &Snapshot) -> Gate {
        if let Some((key, on)) = self.claims(world)?.iter().find_map(|it| Some((it.unreadable?, it.on))) {
            return fail(Blocker::UnreadableTag { key: key.to_owned(), on: on.describe() });
        }
        let bars = self.bars(world)?;
        let may_wait = self.was_allowed && bars.iter().all(|bar| bar.is_being_retired);
        let mut blockers = Vec::new();
        for Bar { provider, stack, .. } in bars {
            let target = self.mission.targets.iter().find(|it| it.provider.as_deref() == Some(provider));
            let (name, status) = (stack.name.clone(), stack.status.to_string());
            blockers.push(match target.and_then(|target| target.group.clone()).filter(|_| may_wait) {
                Some(group) => Blocker::Drainer { group, stack: name },
                None => Blocker::Claimed { provider: provider.to_owned(), stack: name, status },
            });
        }
        blockers.dedup();
        if !may_wait && !blockers.is_empty() {
            return Err(Step::Fail(blockers));
        }
        self.was_allowed = true;
        wait(blockers)
    }

    fn order(&self, groups: &[(&str, &Group)], cluster: &Cluster, world: &Snapshot) -> Gate<Order> {
        let terminates = self.mission.goal == Goal::Terminate;
        let mut order = Order::default();
        for target in &self.mission.targets {
            let group = groups.iter().find(|(key, _)| *key == target.key()).map(|(_, group)| group);
            let disposal = match group {
                None => Disposal::Untouched,
                Some(group) if terminates && group.is_undeletable => {
                    let mend = "turn its deletion protection off, or leave out --terminate";
                    return fail(Blocker::Invalid(format!(
                        "group {} can't be deleted: {mend}",
                        group.name()
                    )));
                }
                Some(_) if terminates => Disposal::Terminated { unregistered_too: true },
                Some(_) => Disposal::Drained { deregister: false, unprotect: false },
            };
            // A group that only a host led to may belong to another cluster, so any stray spares it.
            let is_meant = target.provider.is_some() || !self.mission.is_whole_cluster;
            let verdict = (terminates && is_meant && group.is_some()).then_some(Verdict::Going);
            order.providers.insert(
                target.key(),
                Fate { group: group.map(|it| it.name().to_owned()), disposal, verdict },
            );
        }
        if terminates {
            order.veto = self.default_veto(&order, cluster, world)?;
        }
        Ok(order)
    }

    fn default_veto(&self, order: &Order, cluster: &Cluster, world: &Snapshot) -> Gate<Option<Objection>> {
        let mut claims = Claims::read(&cluster.tagged, Subject::Default);
        for claim in std::mem::take(&mut claims.all) {
            claims.all.extend(standing_stack(&claim, world)?.map(|_| claim));
        }
        Ok(foreign_default_veto(&[claims], cluster, &order.still_attached(cluster), &self.me))
    }

    fn close(&self, groups: &[(&str, &Group)], order: &Order, cleared: &Cleared) -> Outcome {
        let (mut closing, cluster) = (Closing::default(), &self.mission.cluster);
        for (key, group) in groups {
            let (name, disposal) = (group.name(), order.providers[*key].disposal);
            let running = group.members.iter().filter(|it| !it.is_going() && !it.is_warm()).count();
            let left = format!("left {} of group {name} running", count(running, "instance"));
            let is_drained = cleared.drained_groups.contains(name);
            if is_drained {
                closing.end_drain(group, disposal);
            }
            match cleared.notes.get(name) {
                Some(note) => closing.notes.push(note.clone()),
                None if running == 0 => {}
                None if !is_drained => {
                    closing.notes.push(format!("{left}: none is registered in cluster {cluster}"))
                }
                None => closing.note(
                    group,
                    format!("{left} and DRAINING in cluster {cluster}: ecs-capacity drain emptied them"),
                ),
            }
        }
        Outcome {
            notes: std::mem::take(&mut closing.notes),
            last_writes: closing.stages(),
            ..Outcome::default()
        }
    }

    fn put_back(&self, groups: &[(&str, &Group)], cluster: &Cluster, world: &Snapshot) -> Gate<Outcome> {
        restore::put_back(cluster.name(), groups, world)?;
        let providers = self.claims(world)?.into_iter().map(|claims| &claims.on.name);
        let notes = providers.filter(|name| !cluster.has(name)).map(|name| {
            format!(
                "{name} is not attached to cluster {}: attach it the way that it first was",
                cluster.name()
            )
        });
        Ok(Outcome { notes: notes.collect(), ..Outcome::default() })
    }
}

impl Job for Rescue {
    fn plan(&mut self, world: &Snapshot, now: SystemTime) -> Gate<Outcome> {
        let step = self.rescue(world, now);
        self.association.tidy(step)
    }

    /// Hosts that a stack's Delete counts as empty must not take tasks again, so they are left to it.
    fn undo(&mut self, world: &Snapshot, now: SystemTime) -> Gate {
        if !self.was_allowed {
            return Ok(());
        }
        let (groups, bars) = (self.groups(world)?, self.bars(world)?);
        let is_retired = |key: &str| bars.iter().any(|bar| bar.provider == key && bar.is_being_retired);
        let ours =
            groups.iter().map(|(key, group)| (key.as_str(), *group)).filter(|(key, _)| !is_retired(key));
        self.drain.undo_groups(ours.collect(), &self.mission.cluster, world, now)?;
        let mut left = bars
            .iter()
            .filter_map(|bar| Some((groups.get(bar.provider).filter(|_| bar.is_being_retired)?, bar.stack)));
        left.next().map_or(Ok(()), |(group, stack)| {
            let (group, stack) = (group.name(), &stack.name);
            fail(Blocker::Invalid(format!(
                "group {group} is left to the Delete of stack {stack}, which is under way"
            )))
        })
    }

    fn record(&mut self, action: &Action, fault: Option<&Fault>) {
        self.drain.record(action, fault);
        if self.association.record(action, fault) {
            self.drain.progress.refusals += 1;
            self.cleared = None;
        }
    }

    fn parting(&mut self) -> Vec<Action> {
        self.association.part()
    }
}
