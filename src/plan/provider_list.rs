//! Changing a cluster's provider list without losing anyone else's change.
//!
//! `PutClusterCapacityProviders` replaces the whole list and has no condition, so writers take turns.
//!
//! 1. A writer tags the cluster with an intent, flagged as `writing` if it is first in the queue.
//! 2. It reads until its intent shows. Of two flagged writers, at least one now sees the other,
//!    and the later one lowers its flag.
//! 3. A flagged writer that sees no other flag puts the list it read, with its own change and those
//!    of the other intents. So one Put serves a crowd.
//! 4. It keeps its flag after the Put until reads have caught up, so the next writer reads the new list.
//! 5. Nobody finishes while another flag is up, because that writer may have read before their claim.
//!
//! An intent expires, so a writer that dies blocks the rest for one lease. No Put is sent so late
//! in a lease that it could land after it.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::model::action::Action;
use crate::model::blocker::Blocker;
use crate::model::fault::{Fault, FaultKind};
use crate::model::freshness::SHORTEST_WAIT;
use crate::model::resources::{Attachments, Cluster, Provider, ProviderStatus};
use crate::model::schedule::LONGEST_CALL;
use crate::model::snapshot::Snapshot;
use crate::model::strategy::{MAX_PROVIDERS, Strategy, is_fargate};
use crate::plan::edits::require_room;
use crate::plan::{Context, Gate, Step, act, wait};
use crate::stored::claim::{Claims, Subject};
use crate::stored::id::{Digest, nickname};
use crate::stored::intent::{Intent, KEY_PREFIX};
use crate::stored::tags::as_stored;

const CLOCK_SKEW: Duration = Duration::from_secs(2);
/// After "in use", others get this long to finish before we raise a flag again.
const PAUSE_WHEN_IN_USE: Duration = Duration::from_secs(5);

/// What one request wants of the list. It never has a Managed Instances provider.
#[derive(Debug, Clone, Default)]
pub struct Wish {
    pub add: BTreeSet<String>,
    pub remove: BTreeSet<String>,
    pub default_strategy: Option<Strategy>,
    /// Asks for a Put even if the list is right, so that ECS tries a failed attachment again.
    pub is_retry: bool,
}

impl Wish {
    fn keeps_default(&self, cluster: &Cluster) -> bool {
        self.default_strategy.as_ref().is_none_or(|wanted| *wanted == cluster.default_strategy)
    }

    pub fn is_met(&self, cluster: &Cluster) -> bool {
        !self.is_retry
            && self.add.iter().all(|name| cluster.has(name))
            && !self.remove.iter().any(|name| cluster.has(name))
            && self.keeps_default(cluster)
    }

    fn is_opposed_by(&self, intent: &Intent) -> bool {
        !self.remove.is_disjoint(&intent.add)
            || self.add.iter().any(|name| intent.remove.contains(&nickname(name)))
    }
}

fn is_served(intent: &Intent, cluster: &Cluster) -> bool {
    let states_its_change = !intent.add.is_empty() || !intent.remove.is_empty();
    states_its_change
        && intent.add.iter().all(|name| cluster.has(name))
        && !cluster.providers.iter().any(|name| intent.remove.contains(&nickname(name)))
}

pub fn await_settled(cluster: &Cluster) -> Gate {
    let is_updating = cluster.attachments == Attachments::Updating;
    wait(is_updating.then(|| Blocker::Settling { cluster: cluster.name().to_owned() }))
}

/// How long an intent lasts. Late reads make every turn longer.
fn lease(world: &Snapshot) -> Duration {
    Duration::from_secs(45) + (world.freshness.wait() - SHORTEST_WAIT) * 3
}

fn last_moment_to_put(intent: &Intent, world: &Snapshot) -> SystemTime {
    intent.expires - LONGEST_CALL - world.freshness.wait() - CLOCK_SKEW
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Association {
    cluster_arn: String,
    /// Our current intent's key. A withdrawn one is never used again, so a stale read of it is harmless.
    key: Option<String>,
    announcements: u32,
    /// Our keys that may still be on the cluster, and the expired keys of dead writers.
    to_remove: BTreeSet<String>,
    /// An earlier invocation may have ended before it could withdraw its intent.
    has_parted: bool,
    /// Whether this pass wants the intent to stay.
    is_needed: bool,
    /// ECS refused a Put. It may have been over someone else's change, so from now on we go alone.
    is_alone: bool,
    was_rejected: bool,
    was_in_use: bool,
    paused_until: Option<SystemTime>,
    pub has_put: bool,
}

impl Association {
    /// Met when the cluster is as wished, has settled, and no other writer can still undo that.
    pub fn reach(
        &mut self,
        wish: &Wish,
        cluster: &Cluster,
        world: &Snapshot,
        me: &Context,
        now: SystemTime,
    ) -> Gate {
        if self.has_parted {
            act([self.withdraw()])?;
        }
        let name = || cluster.name().to_owned();
        let wish = &self.without_dead_providers(wish, cluster, world)?;
        let (own, others) = self.intents(cluster, me, now);
        let is_other_writing = others.iter().any(|intent| intent.is_writing);
        if wish.is_met(cluster) {
            await_settled(cluster)?;
            let is_threatened = is_other_writing || others.iter().any(|intent| wish.is_opposed_by(intent));
            return wait(is_threatened.then(|| Blocker::OtherWriter { cluster: name() }));
        }

        if std::mem::take(&mut self.was_in_use) {
            self.paused_until = Some(now + me.schedule.fit(PAUSE_WHEN_IN_USE));
        }
        if self.paused_until.is_some_and(|time| now < time) {
            return wait([Blocker::InUse { cluster: name() }]);
        }
        let Some(own) = own else {
            require_room(&cluster.tagged, 1, now)?;
            return act([self.announce(wish, cluster, world, me, now)]);
        };
        if now >= last_moment_to_put(&own, world) {
            // Others may already count it as dead, so it is dropped and not renewed.
            return wait([Blocker::OtherWriter { cluster: name() }]);
        }

        self.is_needed = true;
        let has_turn = own.is_writing && !is_other_writing;
        let mut due = self.intent(own.key.clone(), own.since, wish, cluster, &others);
        due.is_writing |= has_turn;
        due.expires = own.expires;
        if due.value() != own.value() || own.expires < now + lease(world) * 5 / 9 {
            due.expires = now + lease(world);
            return act([vec![self.tag(&due)]]);
        }
        wait((!has_turn).then(|| Blocker::OtherWriter { cluster: name() }))?;
        await_settled(cluster)?;
        let helped = if self.is_alone { &[][..] } else { &others };
        act([vec![self.put(wish, helped, cluster, world, last_moment_to_put(&own, world))?]])
    }

    /// The first intent. It can go out beside the claims, so that one wait serves both.
    pub fn announce(
        &mut self,
        wish: &Wish,
        cluster: &Cluster,
        world: &Snapshot,
        me: &Context,
        now: SystemTime,
    ) -> Vec<Action> {
        let (own, others) = self.intents(cluster, me, now);
        if own.is_some() || wish.is_met(cluster) {
            return Vec::new();
        }
        self.announcements += 1;
        let key = format!("{KEY_PREFIX}{}:{}", me.invocation, self.announcements);
        self.key = Some(key.clone());
        self.to_remove.insert(key.clone());
        self.is_needed = true;
        let intent = Intent {
            expires: now + lease(world),
            ..self.intent(key, as_stored(now), wish, cluster, &others)
        };
        vec![self.tag(&intent)]
    }

    /// Wraps each call of a job's planner, and withdraws an intent that it no longer needs.
    pub fn tidy<T>(&mut self, step: Gate<T>) -> Gate<T> {
        if std::mem::take(&mut self.is_needed) || self.key.is_none() {
            return step;
        }
        match step {
            Err(Step::Wait(_)) => Err(Step::Act(vec![self.withdraw()])),
            Err(Step::Act(mut stages)) => {
                stages[0].extend(self.withdraw());
                Err(Step::Act(stages))
            }
            other => other,
        }
    }

    pub fn has_intent(&self) -> bool {
        self.key.is_some()
    }

    /// An intent belongs to one invocation. Lambda may start the next twice, and both would write.
    pub fn part(&mut self) -> Vec<Action> {
        let withdrawal = self.withdraw();
        self.has_parted = !withdrawal.is_empty();
        withdrawal
    }

    fn withdraw(&mut self) -> Vec<Action> {
        (self.key, self.has_parted) = (None, false);
        let keys: Vec<_> = self.to_remove.iter().cloned().collect();
        if keys.is_empty() {
            Vec::new()
        } else {
            vec![Action::Withdraw { arn: self.cluster_arn.clone(), keys }]
        }
    }

    /// Returns true if ECS refused our own change because a provider is in use.
    pub fn record(&mut self, action: &Action, fault: Option<&Fault>) -> bool {
        match (action, fault.map(|fault| fault.kind)) {
            (Action::Withdraw { keys, .. }, None) => self.to_remove.retain(|key| !keys.contains(key)),
            (Action::Put { .. }, None) => self.has_put = true,
            (Action::Put { .. }, Some(kind @ (FaultKind::InUse | FaultKind::Rejected))) => {
                let was_alone = std::mem::replace(&mut self.is_alone, true);
                self.was_rejected |= was_alone && kind == FaultKind::Rejected;
                self.was_in_use = was_alone && kind == FaultKind::InUse;
                return self.was_in_use;
            }
            _ => {}
        }
        false
    }

    /// Our intent, and the live ones of other writers.
    fn intents(&mut self, cluster: &Cluster, me: &Context, now: SystemTime) -> (Option<Intent>, Vec<Intent>) {
        self.cluster_arn.clone_from(&cluster.tagged.arn);
        let our_prefix = format!("{KEY_PREFIX}{}:", me.invocation);
        let (ours, others): (Vec<_>, Vec<_>) = Intent::all_on(&cluster.tagged)
            .into_iter()
            .partition(|intent| intent.key.starts_with(&our_prefix));
        let (live, expired): (Vec<_>, Vec<_>) = others.into_iter().partition(|intent| now < intent.expires);
        self.to_remove.extend(expired.into_iter().map(|intent| intent.key));
        (ours.into_iter().find(|intent| Some(&intent.key) == self.key.as_ref()), live)
    }

    /// An intent for `wish`. The caller sets its expiry.
    fn intent(
        &self,
        key: String,
        since: SystemTime,
        wish: &Wish,
        cluster: &Cluster,
        others: &[Intent],
    ) -> Intent {
        let mut queue = others.iter().filter(|other| !is_served(other, cluster));
        let is_writing = queue.all(|other| (since, &key) < (other.since, &other.key));
        let mut intent =
            Intent { key, since, expires: since, is_writing, add: BTreeSet::new(), remove: BTreeSet::new() };
        // Only its owner sets the default, and a change that ECS refuses must not spoil others' Puts.
        if wish.keeps_default(cluster) && !self.was_rejected && self.paused_until.is_none() {
            intent.add = wish.add.iter().filter(|name| !cluster.has(name)).cloned().collect();
            intent.remove =
                wish.remove.iter().filter(|name| cluster.has(name)).map(|name| nickname(name)).collect();
        }
        intent
    }

    fn tag(&self, intent: &Intent) -> Action {
        Action::Tag { arn: self.cluster_arn.clone(), tags: [(intent.key.clone(), intent.value())].into() }
    }

    /// A provider that can't be found may only be new, so it counts as dead once ECS has refused it.
    fn is_dead(&self, name: &str, provider: Option<&&Provider>) -> bool {
        !is_fargate(name)
            && provider.map_or(self.was_rejected, |provider| provider.status == ProviderStatus::Inactive)
    }

    fn without_dead_providers(&self, wish: &Wish, cluster: &Cluster, world: &Snapshot) -> Gate<Wish> {
        let mut wish = wish.clone();
        if let Some(wanted) =
            wish.default_strategy.as_mut().filter(|wanted| **wanted != cluster.default_strategy)
        {
            let providers = world.providers(wanted.providers().map(String::as_str))?;
            *wanted = wanted.without(|name| self.is_dead(name, providers.get(name)));
        }
        Ok(wish)
    }

    fn put(
        &self,
        wish: &Wish,
        helped: &[Intent],
        cluster: &Cluster,
        world: &Snapshot,
        not_after: SystemTime,
    ) -> Gate<Action> {
        let asked: BTreeSet<_> = helped.iter().flat_map(|intent| &intent.add).collect();
        let known =
            world.providers(cluster.providers.iter().chain(asked.iter().copied()).map(String::as_str))?;
        let is_managed_instances =
            |name: &str| known.get(name).is_some_and(|provider| provider.group.is_none());
        let is_dead = |name: &str| cluster.has(name) && self.is_dead(name, known.get(name));
        // An intent can outlive its request. Claims say whether it is still meant.
        let is_claimed = |provider: &Provider| {
            let claims = Claims::read(&provider.tagged, Subject::Provider);
            claims.held().any(|claim| claim.cluster == Digest::of([cluster.name()]))
        };
        let default_strategy = wish.default_strategy.as_ref().unwrap_or(&cluster.default_strategy);

        let mut providers = cluster.providers.clone();
        providers.retain(|name| !is_managed_instances(name) && !is_dead(name));
        providers.extend(wish.add.iter().filter(|name| !cluster.has(name)).cloned());
        for name in asked {
            let is_sound =
                |provider: &&Provider| provider.status == ProviderStatus::Active && is_claimed(provider);
            let is_welcome = is_fargate(name) || known.get(name.as_str()).is_some_and(is_sound);
            if is_welcome && !providers.contains(name) && providers.len() < MAX_PROVIDERS {
                providers.push(name.clone());
            }
        }
        providers.retain(|name| {
            let is_asked_to_go = helped.iter().any(|intent| intent.remove.contains(&nickname(name)))
                && known.get(name.as_str()).is_some_and(|provider| !is_claimed(provider))
                && !default_strategy.names(name);
            !wish.remove.contains(name) && !is_asked_to_go
        });
        Ok(Action::Put {
            cluster: cluster.name().to_owned(),
            default_strategy: default_strategy.without(|name| is_dead(name) || wish.remove.contains(name)),
            providers,
            not_after,
        })
    }
}
