//! Tag changes on ECS resources, gathered so that each resource takes them in one call.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use crate::model::action::Action;
use crate::model::blocker::Blocker;
use crate::plan::{Gate, act, fail, wait};
use crate::stored::claim::{Claim, Claims};
use crate::stored::intent::Intent;
use crate::stored::tags::{Tagged, Tags};

struct Edit<'w> {
    on: &'w Tagged,
    set: Tags,
    remove: BTreeSet<String>,
}

impl Edit<'_> {
    fn new_keys(&self) -> usize {
        self.set.keys().filter(|key| !self.on.tags.contains_key(*key)).count()
    }
}

/// Holds only real changes, so it is empty once everything is as asked.
#[derive(Default)]
pub struct Edits<'w>(BTreeMap<&'w str, Edit<'w>>);

impl<'w> Edits<'w> {
    /// `None` removes the tag.
    pub fn set(&mut self, on: &'w Tagged, key: &str, value: Option<String>) {
        if on.tags.get(key) == value.as_ref() {
            return;
        }
        let edit =
            self.0.entry(&on.arn).or_insert_with(|| Edit { on, set: Tags::new(), remove: BTreeSet::new() });
        match value {
            Some(value) => drop(edit.set.insert(key.to_owned(), value)),
            None => drop(edit.remove.insert(key.to_owned())),
        }
    }

    pub fn put(&mut self, claims: &Claims<'w>, claim: &Claim) {
        for (key, value) in claim.tags(claims.subject) {
            self.set(claims.on, &key, value);
        }
    }

    pub fn release(&mut self, claims: &Claims<'w>, claim: &Claim) {
        for (key, _) in claim.tags(claims.subject) {
            self.set(claims.on, &key, None);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn new_keys_on(&self, on: &Tagged) -> usize {
        self.0.get(on.arn.as_str()).map_or(0, Edit::new_keys)
    }

    /// The calls, once every resource is known to have room.
    pub fn actions(self, now: SystemTime) -> Gate<Vec<Action>> {
        let mut actions = Vec::new();
        for edit in self.0.into_values() {
            require_room(edit.on, edit.new_keys(), now)?;
            let arn = &edit.on.arn;
            if !edit.set.is_empty() {
                actions.push(Action::Tag { arn: arn.clone(), tags: edit.set });
            }
            if !edit.remove.is_empty() {
                actions.push(Action::Untag { arn: arn.clone(), keys: edit.remove.into_iter().collect() });
            }
        }
        Ok(actions)
    }

    pub fn apply(self, now: SystemTime) -> Gate {
        act([self.actions(now)?])
    }
}

/// Met when `needed` more tags fit. Intents don't stay, so the room that they take is waited for.
pub fn require_room(on: &Tagged, needed: usize, now: SystemTime) -> Gate {
    if needed <= on.room() {
        return Ok(());
    }
    let intents = Intent::all_on(on);
    if needed > on.room() + intents.len() {
        return fail(Blocker::NoRoomForTags { on: on.describe(), needed });
    }
    let expired: Vec<_> =
        intents.into_iter().filter(|intent| intent.expires <= now).map(|intent| intent.key).collect();
    if !expired.is_empty() {
        act([vec![Action::Untag { arn: on.arn.clone(), keys: expired }]])?;
    }
    wait([Blocker::OtherWriter { cluster: on.name.clone() }])
}
