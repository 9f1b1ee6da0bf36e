//! What a stack, a Delete or a drain has left behind.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use super::Note;
use super::claimed::Claimed;
use super::finding::{Finding, FindingKind};
use super::stacks::{Stacks, Standing};
use crate::model::resources::{Cluster, Group, Provider};
use crate::model::stacks::Status;
use crate::stored::claim::{Claim, Claims, Subject};
use crate::stored::drain_record::{Deadline, DrainRecord, command_holder, is_note_about, note_on};

/// How long a drain from the command line is taken to last, if its group had no room for a deadline.
const USUAL_DRAIN: Duration = Duration::from_secs(3600);

/// For claims whose stacks are all at rest.
pub fn of_claims(claimed: &Claimed, stacks: &Stacks) -> Vec<Finding> {
    let claims = &claimed.claims;
    let mut by_stack: BTreeMap<_, Vec<&Claim>> = BTreeMap::new();
    claims.all.iter().for_each(|claim| by_stack.entry(claim.holder.stack).or_default().push(claim));
    let of_stack = |(stack, own): (_, Vec<&Claim>)| {
        let name = &own[0].stack_name;
        let Standing::Idle(status) = stacks.standing(stack) else {
            let found = format!("a claim of stack {name}, which no longer exists");
            let mend = format!("remove it: `{}`", untag(claims, &own));
            return Some(claimed.finding(FindingKind::StackDeleted, Some(own[0]), "no claim", found, mend));
        };
        let is_left = |claim: &&Claim| !claim.is_held() || claim.successor.is_some() && status.is_settled();
        let left: Vec<_> = own.iter().copied().filter(is_left).collect();
        let found = match left.first()?.is_held() {
            true => format!("a claim that stack {name} has replaced, and whose Delete was never sent"),
            false => format!("a Delete of stack {name} that began and did not finish; the stack is {status}"),
        };
        let preview = format!("`ecs-capacity preview-delete --stack {name}`");
        let mend = match status {
            Status::DeleteFailed => format!("clear what {preview} names, and delete the stack again"),
            _ => format!(
                "read the stack's events for the cause; the resource's last Delete tries again, or undo its work \
                 by hand and remove the claim: `{}`",
                untag(claims, &left)
            ),
        };
        Some(claimed.finding(FindingKind::UnfinishedDelete, Some(left[0]), "released", found, mend))
    };
    let unreadable = claims.unreadable.map(|key| {
        let mend = "upgrade `ecs-capacity` and the function if a later release wrote it, or remove the tag";
        let found = format!("tag {key}, which can't be read");
        claimed.finding(FindingKind::UnreadableClaim, None, "a claim", found, mend.to_owned())
    });
    by_stack.into_iter().filter_map(of_stack).chain(unreadable).collect()
}

fn untag(claims: &Claims, removed: &[&Claim]) -> String {
    let tags = removed.iter().flat_map(|claim| claim.tags(claims.subject));
    let keys: Vec<_> = tags.filter_map(|(key, value)| value.map(|_| key)).collect();
    format!("aws ecs untag-resource --resource-arn {} --tag-keys {}", claims.on.arn, keys.join(" "))
}

fn provider_of<'a>(group: &Group, providers: &[&'a Provider]) -> Option<&'a Provider> {
    providers.iter().copied().find(|provider| provider.group.as_deref() == Some(group.name()))
}

/// The cluster that a group serves, by its provider, its drain or its note.
pub fn cluster_of<'a>(
    group: &Group,
    providers: &[&'a Provider],
    clusters: &[&'a Cluster],
) -> Option<&'a Cluster> {
    let by_provider =
        provider_of(group, providers).and_then(|it| Claimed::on_provider(it, clusters)[0].cluster);
    let (record, note) = (DrainRecord::recorded_on(&group.tagged), note_on(&group.tagged));
    let is_named = |cluster: &&Cluster| {
        record.as_ref().is_some_and(|record| record.holder == command_holder(cluster.name()))
            || note.as_ref().is_some_and(|note| is_note_about(note, cluster.name()))
    };
    by_provider.or_else(|| clusters.iter().copied().find(is_named))
}

/// Whether nobody is working on the drain that `group` records. Only its deadline can tell that of a
/// command. `is_stack_busy` says that a stack which may be draining the group is in an operation.
pub fn is_abandoned(group: &Group, record: &DrainRecord, is_stack_busy: bool, now: SystemTime) -> bool {
    let deadline = Deadline::recorded_on(&group.tagged);
    let command_ends = match record.is_by_command() {
        true => Some(deadline.map_or(record.started + USUAL_DRAIN, |it| it.for_request)),
        // A command that takes over a Delete's record sets a deadline of its own.
        false => deadline.filter(|it| it.request_time > record.request_time).map(|it| it.for_request),
    };
    !is_stack_busy && command_ends.is_none_or(|end| now > end)
}

pub fn of_drain(
    group: &Group,
    cluster: Option<&Cluster>,
    providers: &[&Provider],
    stacks: &Stacks,
    now: SystemTime,
) -> Option<Finding> {
    let record = DrainRecord::recorded_on(&group.tagged)?;
    let claims = provider_of(group, providers).map(|it| Claims::read(&it.tagged, Subject::Provider).all);
    let claims = claims.unwrap_or_default();
    let mut involved = claims.iter().map(|claim| claim.holder.stack).chain([record.holder.stack]);
    if !is_abandoned(group, &record, involved.any(|it| stacks.standing(it) == Standing::Busy), now) {
        return None;
    }
    let is_barring = |claim: &&Claim| {
        !matches!(
            stacks.standing(claim.holder.stack),
            Standing::Deleted | Standing::Idle(Status::DeleteFailed)
        )
    };
    let mend = match (claims.iter().find(is_barring), cluster) {
        (Some(claim), _) => format!(
            "attach its provider again in a deploy of stack {}, which puts the group back, or delete that stack",
            claim.stack_name
        ),
        (None, Some(cluster)) => format!(
            "put the group back with `ecs-capacity drain {} --group {} --undo`, or finish without --undo",
            cluster.name(),
            quoted(group.name())
        ),
        (None, None) => {
            "delete the group, or resume its processes and remove its capacity-providers: tags".to_owned()
        }
    };
    Some(Finding {
        kind: FindingKind::AbandonedDrain,
        cluster: cluster.map(|cluster| cluster.name().to_owned()),
        subject: format!("group {}", group.name()),
        stack: claims
            .iter()
            .find(|claim| claim.holder == record.holder)
            .map(|claim| claim.stack_name.clone()),
        wanted: "in service, or emptied".to_owned(),
        found: "a drain that nothing is working on, so the group may be unable to launch".to_owned(),
        mend,
        holder: Some(record.holder.stack),
        is_about_a_service: false,
    })
}

/// A group's name as one word for a shell. Auto Scaling allows almost any character in it.
pub fn quoted(name: &str) -> String {
    match name.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c)) {
        true => name.to_owned(),
        false => format!("'{}'", name.replace('\'', r"'\''")),
    }
}

/// The group's note, while it still has instances.
pub fn note(group: &Group) -> Option<Note> {
    let note = note_on(&group.tagged).filter(|_| !group.members.is_empty())?;
    Some(Note { group: group.name().to_owned(), note })
}
