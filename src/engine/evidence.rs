//! Checking each read against the request's own writes.
//!
//! AWS's reads are eventually consistent, and a later read may be older than an earlier one. So the
//! loop remembers each value that it has written. A read that shows an earlier value instead is
//! taken to be late, and the planner never sees it.
//!
//! Someone else may really have put the earlier value back, and one read can't tell that from lag.
//! Time can: the lag ends and their change doesn't. So an earlier value is believed only once the write
//! is older than the longest lag, or after one wait if many reads have all been prompt. If our value
//! shows again first, the read was late, and says by how much.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::facts::{Aspect, Fact, Reading, Thing, Value, set_by};
use crate::model::action::Action;
use crate::model::fault::Fault;
use crate::model::freshness::{Freshness, LONGEST_WAIT, SHORTEST_WAIT};
use crate::model::snapshot::{Need, Snapshot};

/// Fewer prompt reads than this could be luck.
const CONVINCING_READS: u32 = 6;

#[derive(Clone, Serialize, Deserialize)]
struct Written {
    value: Value,
    /// What a late read may show instead. Any other value is from a later writer.
    earlier: Vec<Value>,
    at: SystemTime,
    was_seen: bool,
    /// When the reads that have shown an earlier value, one after another, began: the first and the last.
    doubted: Option<(SystemTime, SystemTime)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Evidence {
    #[serde(serialize_with = "to_pairs", deserialize_with = "from_pairs")]
    written: BTreeMap<Fact, Written>,
    /// The cluster of the services that were written.
    cluster: Option<String>,
    /// How many reads have shown the writes that they should.
    accepted_reads: u32,
    pub freshness: Freshness,
}

/// Whether `action` was one call, which AWS refused.
pub fn did_nothing(action: &Action, fault: Option<&Fault>) -> bool {
    matches!(action, Action::Tag { .. } | Action::Untag { .. } | Action::Put { .. })
        && fault.is_some_and(|fault| !fault.may_have_applied())
}

/// JSON's keys can only be text.
fn to_pairs<S: Serializer>(written: &BTreeMap<Fact, Written>, to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(written)
}

fn from_pairs<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<Fact, Written>, D::Error> {
    Vec::deserialize(from).map(BTreeMap::from_iter)
}

impl Evidence {
    pub fn forget_writes(&mut self) {
        (self.written, self.freshness.last_write) = Default::default();
    }

    /// `calls` were planned on `world`, and had all ended by `now`.
    pub fn record(&mut self, calls: &[(Action, Option<Fault>)], world: &Snapshot, now: SystemTime) {
        let before = Reading::of(world);
        self.cluster = world.clusters.keys().next().cloned().or(self.cluster.take());
        for (action, fault) in calls {
            if !action.is_intent() && !did_nothing(action, fault.as_ref()) {
                self.freshness.last_write = Some(now);
            }
            for (fact, value) in set_by(action, world) {
                let mut earlier = Vec::from_iter(before.value(&fact));
                if let Some(previous) = self.written.remove(&fact) {
                    earlier.extend(previous.earlier);
                    earlier.push(previous.value);
                }
                // A read can be from before the tag was first written, by whoever.
                earlier.extend(matches!(fact.1, Aspect::Tag(_)).then_some(None));
                earlier.retain(|it| *it != value);
                // A call that failed may or may not have applied, and nothing waits for an intent to go.
                if fault.is_none() && !matches!(action, Action::Withdraw { .. }) {
                    self.written
                        .insert(fact, Written { value, earlier, at: now, was_seen: false, doubted: None });
                }
            }
        }
    }

    /// Whether the read of `need`, which `began` then, shows every write that it should. A write is
    /// waited for as long as `patience`.
    pub fn accepts(&mut self, need: &Need, world: &Snapshot, began: SystemTime, patience: Duration) -> bool {
        self.written.retain(|_, written| began < written.at + patience || written.doubted.is_some());
        if !self.written.keys().any(|(thing, _)| thing.is_read_by(need)) {
            return true;
        }
        let (reading, mut is_accepted) = (Reading::of(world), true);
        let is_prompt = self.freshness.lag_seen.is_none() && self.accepted_reads >= CONVINCING_READS;
        self.written.retain(|fact, written| {
            let Some(shown) = fact.0.is_read_by(need).then(|| reading.value(fact)).flatten() else {
                return true;
            };
            if shown == written.value {
                written.was_seen = true;
                if let Some((_, late_read)) = written.doubted.take() {
                    let lag = late_read.duration_since(written.at).unwrap_or_default();
                    self.freshness.lag_seen = self.freshness.lag_seen.max(Some(lag));
                }
                return true;
            }
            let is_recent = began < written.at + patience;
            let first = written.doubted.map_or(began, |(first, _)| first);
            if is_prompt && written.was_seen && began >= first + SHORTEST_WAIT {
                return false;
            }
            let is_late = is_recent && written.earlier.contains(&shown);
            written.doubted = is_late.then_some((first, began));
            is_accepted &= !is_late;
            is_recent
        });
        self.accepted_reads += u32::from(is_accepted);
        is_accepted
    }

    /// A cheap read that can show how late reads are: that of the latest write which one call shows.
    /// `None` if there is nothing to learn, because no read has been late or the wait can't grow.
    pub fn probe(&self) -> Option<Need> {
        self.freshness.lag_seen.filter(|_| self.freshness.wait() < LONGEST_WAIT)?;
        let telling = self.written.iter().filter(|(_, written)| !written.earlier.is_empty());
        let needs = telling.filter_map(|((thing, _), written)| {
            let need = match thing {
                Thing::Cluster(name) => Need::Cluster(name.clone()),
                Thing::Provider(name) => Need::Providers([name.clone()].into()),
                Thing::Group(name) => Need::Groups([name.clone()].into()),
                Thing::Service(name) => {
                    Need::Services { cluster: self.cluster.clone()?, names: [name.clone()].into() }
                }
                Thing::Host(_) => return None,
            };
            Some((written.at, need))
        });
        needs.max_by_key(|(at, _)| *at).map(|(_, need)| need)
    }
}
