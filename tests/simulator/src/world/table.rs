//! A map that remembers its recent past, which is what stale reads see.

use std::borrow::Borrow;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

pub(crate) struct Table<K, V> {
    rows: BTreeMap<K, V>,
    /// For each key, when it changed and what it was before, oldest first.
    past: BTreeMap<K, VecDeque<(Duration, Option<V>)>>,
    now: Duration,
    memory: Duration,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { rows: BTreeMap::new(), past: BTreeMap::new(), now: Duration::ZERO, memory: Duration::ZERO }
    }
}

/// What a table can be searched by: `&str` for `String` keys.
pub(crate) trait Key<K>: Ord + ToOwned<Owned = K> {}
impl<K, Q: Ord + ToOwned<Owned = K> + ?Sized> Key<K> for Q {}

impl<K: Ord + Clone, V: Clone> Table<K, V> {
    pub fn set_clock(&mut self, now: Duration, memory: Duration) {
        self.now = now;
        self.memory = memory;
    }

    pub fn rows(&self) -> &BTreeMap<K, V> {
        &self.rows
    }

    pub fn get<Q: Key<K> + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.rows.get(key)
    }

    pub fn as_of<Q: Key<K> + ?Sized>(&self, key: &Q, time: Duration) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        let next_change = self.past.get(key).and_then(|past| past.iter().find(|(at, _)| *at > time));
        next_change.map_or_else(|| self.rows.get(key), |(_, before)| before.as_ref())
    }

    /// Panics if the row is missing, which is a mistake in the test or the simulator.
    #[track_caller]
    pub fn edit<Q: Key<K> + std::fmt::Debug + ?Sized>(&mut self, key: &Q) -> &mut V
    where
        K: Borrow<Q>,
    {
        self.remember(key);
        self.rows.get_mut(key).unwrap_or_else(|| panic!("the simulator has no {key:?}"))
    }

    pub fn insert(&mut self, key: K, value: V) {
        self.remember::<K>(&key);
        self.rows.insert(key, value);
    }

    pub fn remove(&mut self, key: &K) {
        self.remember::<K>(key);
        self.rows.remove(key);
    }

    fn remember<Q: Key<K> + ?Sized>(&mut self, key: &Q)
    where
        K: Borrow<Q>,
    {
        if self.memory.is_zero() {
            return;
        }
        let past = self.past.entry(key.to_owned()).or_default();
        while past.front().is_some_and(|(at, _)| *at + self.memory < self.now) {
            past.pop_front();
        }
        if past.back().is_none_or(|(at, _)| *at != self.now) {
            past.push_back((self.now, self.rows.get(key).cloned()));
        }
    }
}

impl<K: Ord + Borrow<Q>, V, Q: Ord + std::fmt::Debug + ?Sized> std::ops::Index<&Q> for Table<K, V> {
    type Output = V;

    fn index(&self, key: &Q) -> &V {
        self.rows.get(key).unwrap_or_else(|| panic!("the simulator has no {key:?}"))
    }
}
