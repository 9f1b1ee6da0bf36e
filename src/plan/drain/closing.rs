//! The last writes to the groups of providers that have gone, and the notes on what they keep.

use crate::model::action::{Action, count};
use crate::model::resources::{Group, Lifecycle};
use crate::plan::drain::order::Disposal;
use crate::plan::drain::restore::{processes_as_found, protection, untag};
use crate::stored::drain_record::{
    DEADLINE_KEY, DRAIN_KEY, DrainRecord, NOTE_KEY, POOL_KEY, SIZES_KEY, is_record_key, note_value,
};
use crate::stored::verdict::Verdict;

/// The stages of the last writes, in the order that they run.
#[derive(Default)]
pub struct Closing {
    /// IAM allows these only while the group has its sizes recorded.
    restore: Vec<Action>,
    forget_sizes: Vec<Action>,
    remember_hosts: Vec<Action>,
    /// While the record is there, another invocation can finish the job.
    forget_record: Vec<Action>,
    leave_note: Vec<Action>,
    pub notes: Vec<String>,
}

/// Ends the drains of groups that are empty, or whose cluster has gone.
pub fn abandon<'g>(groups: impl Iterator<Item = &'g Group>) -> Vec<Vec<Action>> {
    let mut closing = Closing::default();
    groups.for_each(|group| closing.end_drain(group, Disposal::Terminated { unregistered_too: false }));
    closing.stages()
}

impl Closing {
    pub fn stages(self) -> Vec<Vec<Action>> {
        vec![self.restore, self.forget_sizes, self.remember_hosts, self.forget_record, self.leave_note]
    }

    pub fn end_drain(&mut self, group: &Group, disposal: Disposal) {
        let Some(record) = DrainRecord::recorded_on(&group.tagged) else { return };
        self.restore.extend(processes_as_found(group, &record));
        let Disposal::Drained { deregister, unprotect } = disposal else {
            // The recorded sizes stay, so that attaching the provider again brings the group back.
            return self.forget_record.extend(untag(group, is_record_key));
        };
        if unprotect && !is_over_size(group) {
            self.restore.extend(protection(group, group.members.iter(), false));
        }
        self.forget_sizes.extend(untag(group, |key| key == SIZES_KEY));
        if deregister || group.members.is_empty() {
            self.forget_record.extend(untag(group, is_record_key));
        } else {
            // Attaching the provider again makes the hosts ACTIVE, but for those that were found DRAINING.
            let tags = record.was_draining.tags();
            self.remember_hosts.push(Action::TagGroup { group: group.name().to_owned(), tags });
            self.forget_record.extend(untag(group, |key| [DRAIN_KEY, POOL_KEY, DEADLINE_KEY].contains(&key)));
        }
    }

    /// Keeps a note on the group too, if it has room, because the log may be deleted with the stack.
    pub fn note(&mut self, group: &Group, note: String) {
        let tags = &group.tagged.tags;
        let value = note_value(&note);
        let has_room = group.tagged.room() > 0 || tags.contains_key(NOTE_KEY) || tags.contains_key(DRAIN_KEY);
        if has_room && tags.get(NOTE_KEY) != Some(&value) {
            let tags = [(NOTE_KEY.to_owned(), value)].into();
            self.leave_note.push(Action::TagGroup { group: group.name().to_owned(), tags });
        }
        self.notes.push(note);
    }
}

/// In a group that is over its desired capacity, protection is all that keeps an instance.
fn is_over_size(group: &Group) -> bool {
    let counted =
        group.members.iter().filter(|it| matches!(it.state, Lifecycle::InService | Lifecycle::Pending));
    counted.map(|member| member.weight).sum::<u32>() > group.sizes.desired
}

/// What a Delete leaves of a group. `None` if no instance of it runs.
pub fn what_is_left(
    group: &Group,
    disposal: Disposal,
    verdict: Option<Verdict>,
    cluster: &str,
) -> Option<String> {
    let running = group.members.iter().filter(|member| !member.is_going() && !member.is_warm()).count();
    let state = match disposal {
        _ if running == 0 => return None,
        Disposal::Terminated { .. } => return None,
        Disposal::Untouched => format!("in service for cluster {cluster}"),
        Disposal::Drained { deregister: true, .. } => format!("deregistered from cluster {cluster}"),
        Disposal::Drained { deregister: false, .. } => format!("DRAINING in cluster {cluster}"),
    };
    let protection = match disposal {
        Disposal::Drained { unprotect: true, .. } if is_over_size(group) => {
            ", still protected because the group is over its desired capacity"
        }
        _ => "",
    };
    let reason = match verdict {
        Some(Verdict::Stays(keeper)) => format!("the group stays, because {keeper}"),
        Some(Verdict::MayBeGoing(doubt)) => format!("the group may stay, because {doubt}"),
        Some(Verdict::Going) | None => "OnDelete leaves the group alone".to_owned(),
    };
    Some(format!(
        "left {} of group {} running and {state}{protection}: {reason}",
        count(running, "instance"),
        group.name()
    ))
}
