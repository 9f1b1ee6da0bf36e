//! Lifting protection from a large fleet's empty hosts while the rest are still being cordoned.
//!
//! The two have separate rate limits, and each takes about 4 seconds for a thousand hosts. The group
//! keeps its size until every host is empty, so nothing terminates, and a failed drain protects them again.

use std::collections::BTreeSet;

use super::cordon::Records;
use super::fleet::{Fleet, UNPROTECTED_AT_ONCE};
use crate::model::action::Action;
use crate::model::resources::{Lifecycle, Member};

/// How many hosts to cordon before the next look. The rate budget refills during the wait for it.
pub const WAVE: usize = UNPROTECTED_AT_ONCE;

/// Whether lifting the fleet's protection would take a while, and doing so early can be undone.
pub fn suits(fleet: &Fleet, records: &Records) -> bool {
    let in_service = fleet.group.members.iter().filter(|member| member.state == Lifecycle::InService);
    let was_protected = match records.get(fleet.group.name()) {
        Some(record) => record.was_protected,
        None => in_service.clone().all(|member| member.is_protected),
    };
    // In a group that is over its size, protection is all that keeps an instance.
    let is_over_size =
        in_service.clone().map(|member| member.weight).sum::<u32>() > fleet.group.sizes.desired;
    was_protected && !is_over_size && in_service.count() > WAVE
}

/// `empty` names the instances that are cordoned, and have nothing but daemons on them.
pub fn unprotect(fleet: &Fleet, empty: &BTreeSet<&str>) -> Option<Action> {
    let is_ready = |member: &&Member| {
        member.state == Lifecycle::InService && member.is_protected && empty.contains(member.id.as_str())
    };
    let ready = fleet.group.members.iter().filter(is_ready).take(WAVE);
    let instance_ids: Vec<_> = ready.map(|member| member.id.clone()).collect();
    (!instance_ids.is_empty()).then(|| Action::SetProtected {
        group: fleet.group.name().to_owned(),
        instance_ids,
        is_protected: false,
    })
}
