//! The status as text. Its length depends on the number of providers, and not of instances.

use std::fmt;

use console::Style;

use super::summary::{GroupSummary, Owner, ProviderKind, ProviderSummary, Registered, Status};
use crate::check::{Finding, FindingKind};
use crate::cli::check::write_finding;
use crate::cli::output::{self, Page, Report, abridged};
use crate::model::action::count;

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&output::text(self, None))
    }
}

impl Report for Status {
    fn write(&self, page: &mut Page) {
        let bold = Style::new().bold();
        page.heading(&format!("Cluster {} ({})", self.cluster, self.status), &bold);
        let has_default = !self.default_strategy.is_empty() || !self.default_strategy_owners.is_empty();
        let (default, owner) = (self.default_strategy.to_string(), owners(&self.default_strategy_owners));
        let (default, owner) = match self.drift.iter().find(|it| it.kind == FindingKind::DefaultChanged) {
            Some(Finding { wanted, .. }) => {
                (format!("{default}; drift: set by someone else"), format!("{owner}, which wants {wanted}"))
            }
            None => (default, owner),
        };
        page.rows([
            ("ARN", vec![self.arn.clone()]),
            ("In ECS", vec![registered(&self.registered)]),
            ("Default", vec![default]),
            ("  Owner", Vec::from_iter(has_default.then_some(owner))),
        ]);
        self.providers.iter().for_each(|provider| write_provider(provider, page));
        for group in &self.left_groups {
            page.heading(&format!("Group {}, with no provider", group.name), &bold);
            page.rows([("Note", vec![group.note.clone()])]);
        }

        self.drift.iter().for_each(|finding| write_finding(finding, page));

        for delete in &self.deletes {
            let (state, style) = match delete.failure {
                Some(_) => ("Failed", bold.clone().red()),
                None => ("Running", bold.clone().yellow()),
            };
            page.heading(&format!("{state} Delete in stack {}", delete.stack), &style);
            page.rows([
                ("Resource", vec![format!("{} ({})", delete.resource_type, delete.subject)]),
                ("Began", vec![delete.began.clone()]),
                ("Because", Vec::from_iter(delete.failure.clone())),
                ("Held up", abridged(&delete.waiting_for)),
            ]);
        }

        let what = if self.obstacles.is_empty() { "Nothing" } else { "What" };
        page.heading(&format!("{what} blocks deleting the cluster"), &bold);
        self.obstacles.iter().for_each(|obstacle| obstacle.write(page));
    }
}

fn write_provider(provider: &ProviderSummary, page: &mut Page) {
    let detached = if provider.is_attached { "" } else { ", not attached" };
    page.heading(&format!("Provider {} ({}{detached})", provider.name, provider.kind), &Style::new().bold());
    let stack = |name: &Option<String>| Vec::from_iter(name.as_ref().map(|name| format!("stack {name}")));
    let of_group = |describe: fn(&GroupSummary) -> Option<String>| {
        Vec::from_iter(provider.group.as_ref().and_then(describe))
    };
    let has_hosts = provider.kind != ProviderKind::Fargate;
    page.rows([
        ("Owner", vec![owners(&provider.owners)]),
        ("Made by", stack(&provider.declared_by)),
        ("Tuned by", stack(&provider.tuned_by)),
        (
            "Group",
            of_group(|it| {
                Some(format!("{}: min {}, desired {}, max {}", it.name, it.min, it.desired, it.max))
            }),
        ),
        ("Suspended", of_group(|it| (!it.suspended.is_empty()).then(|| abridged(&it.suspended).join(", ")))),
        ("Drain", of_group(drain)),
        ("Note", of_group(|it| it.note.clone())),
        ("Instances", of_group(|it| Some(instances(it)))),
        ("In ECS", Vec::from_iter(has_hosts.then(|| registered(&provider.registered)))),
        ("Services", vec![or_none(abridged(&provider.services))]),
    ]);
}

fn drain(group: &GroupSummary) -> Option<String> {
    let since = group.draining_since.as_ref()?;
    Some(match &group.drain_deadline {
        _ if group.is_drain_abandoned => {
            format!("began at {since}, and was abandoned: `ecs-capacity check` has the mend")
        }
        Some(deadline) => format!("under way since {since}; tasks have until {deadline}"),
        None => format!("under way since {since}"),
    })
}

fn or_none(items: Vec<String>) -> String {
    if items.is_empty() { "none".to_owned() } else { items.join(", ") }
}

fn owners(owners: &[Owner]) -> String {
    let describe = |owner: &Owner| {
        let facts = [
            Some(owner.origin.clone()).filter(|origin| origin != "attached"),
            owner.on_delete.as_ref().map(|choice| format!("OnDelete: {choice}")),
            owner.is_leaving.then(|| "leaving".to_owned()),
        ];
        match facts.into_iter().flatten().collect::<Vec<_>>() {
            facts if facts.is_empty() => format!("stack {}", owner.stack),
            facts => format!("stack {} ({})", owner.stack, facts.join(", ")),
        }
    };
    if owners.is_empty() { "unclaimed".to_owned() } else { abridged(owners.iter().map(describe)).join(", ") }
}

/// Leaves out the states that nothing is in.
fn tally<const N: usize>(states: [(usize, &str); N]) -> Vec<String> {
    let present = states.into_iter().filter(|(number, _)| *number > 0);
    present.map(|(number, state)| format!("{number} {state}")).collect()
}

fn instances(GroupSummary { instances, .. }: &GroupSummary) -> String {
    let states = or_none(tally([
        (instances.in_service, "in service"),
        (instances.pending, "pending"),
        (instances.standby, "in Standby"),
        (instances.retained, "retained"),
        (instances.warm, "in the warm pool"),
        (instances.held_by_hook, "held by a lifecycle hook"),
        (instances.terminating, "terminating"),
    ]));
    let remarks = tally([
        (instances.protected, "protected from scale-in"),
        (instances.unregistered, "not registered here"),
        (instances.outdated, "not on the current launch template"),
    ]);
    [vec![states], remarks].concat().join("; ")
}

fn registered(hosts: &Registered) -> String {
    if hosts.total == 0 {
        return "no instances".to_owned();
    }
    let states = tally([
        (hosts.active, "active"),
        (hosts.draining, "draining"),
        (hosts.total - hosts.active - hosts.draining, "joining or leaving"),
        (hosts.disconnected, "disconnected"),
    ]);
    format!("{} ({}) with {}", count(hosts.total, "instance"), states.join(", "), count(hosts.tasks, "task"))
}
