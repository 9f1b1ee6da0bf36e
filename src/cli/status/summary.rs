//! A cluster boiled down to counts and names. These types are the shape of `status --json`.

use std::collections::BTreeSet;

use serde::Serialize;

use super::deletes::Delete;
use super::obstacles;
use crate::check::Finding;
use crate::cli::output::{Obstacle, serialize_strategy, timestamp};
use crate::cli::survey::Survey;
use crate::model::resources::{Group, Host, HostStatus, LaunchTemplate, Lifecycle, ProviderStatus};
use crate::model::strategy::{FARGATE, FARGATE_SPOT, Strategy, is_fargate};
use crate::plan::drain::fleet::Fleet;
use crate::stored::claim::{Claim, Claims, Subject};
use crate::stored::drain_record::{Deadline, DrainRecord, command_holder, is_note_about, note_on};
use crate::stored::id::stack_name;

#[derive(Debug, Serialize)]
pub struct Status {
    pub cluster: String,
    pub arn: String,
    pub status: String,
    pub registered: Registered,
    pub services: usize,
    #[serde(serialize_with = "serialize_strategy")]
    pub default_strategy: Strategy,
    pub default_strategy_owners: Vec<Owner>,
    pub providers: Vec<ProviderSummary>,
    pub left_groups: Vec<LeftGroup>,
    pub drift: Vec<Finding>,
    pub deletes: Vec<Delete>,
    pub obstacles: Vec<Obstacle>,
}

#[derive(Debug, Serialize)]
pub struct ProviderSummary {
    pub name: String,
    pub kind: ProviderKind,
    pub is_attached: bool,
    pub owners: Vec<Owner>,
    /// The stack that made the provider, which needn't be the one that attached it.
    pub declared_by: Option<String>,
    pub tuned_by: Option<String>,
    pub group: Option<GroupSummary>,
    pub registered: Registered,
    pub services: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum ProviderKind {
    #[strum(to_string = "Auto Scaling")]
    AutoScaling,
    Fargate,
    #[strum(to_string = "Managed Instances")]
    ManagedInstances,
    #[strum(to_string = "deleted")]
    Deleted,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Owner {
    pub stack: String,
    pub origin: String,
    pub on_delete: Option<String>,
    pub is_leaving: bool,
}

#[derive(Debug, Serialize)]
pub struct GroupSummary {
    pub name: String,
    pub min: u32,
    pub desired: u32,
    pub max: u32,
    pub suspended: BTreeSet<String>,
    pub draining_since: Option<String>,
    /// When tasks that are left fail the drain, or are stopped.
    pub drain_deadline: Option<String>,
    /// The group has the record of a drain, and nothing is working on it.
    pub is_drain_abandoned: bool,
    /// What the last Delete said that it left running.
    pub note: Option<String>,
    pub instances: Instances,
}

/// A group's instances, as Auto Scaling sees them.
#[derive(Debug, Serialize)]
pub struct Instances {
    pub total: usize,
    pub pending: usize,
    pub in_service: usize,
    pub standby: usize,
    pub retained: usize,
    pub warm: usize,
    pub held_by_hook: usize,
    pub terminating: usize,
    pub protected: usize,
    pub unregistered: usize,
    /// Launched from another template, or another version, than the group now uses.
    pub outdated: usize,
}

/// Container instances, as ECS sees them.
#[derive(Debug, Serialize)]
pub struct Registered {
    pub total: usize,
    pub active: usize,
    pub draining: usize,
    pub disconnected: usize,
    pub tasks: usize,
    #[serde(skip)]
    pub idle: usize,
}

/// A group that was left running or is being drained, and that no provider leads to any more.
#[derive(Debug, Serialize)]
pub struct LeftGroup {
    pub name: String,
    pub note: String,
}

impl Status {
    /// `marked` are the account's groups that have a note or a drain.
    pub(super) fn of(survey: &Survey, marked: &[Group], abandoned: &BTreeSet<&str>) -> Self {
        let cluster = survey.cluster;
        let attached = cluster.providers.iter().map(String::as_str);
        let names: BTreeSet<_> = attached.chain(survey.providers.keys().copied()).collect();
        let providers: Vec<_> =
            names.into_iter().map(|name| ProviderSummary::of(name, survey, abandoned)).collect();
        Self {
            cluster: cluster.name().to_owned(),
            arn: cluster.tagged.arn.clone(),
            status: cluster.status.clone(),
            registered: Registered::of(&Vec::from_iter(survey.hosts)),
            services: survey.services.len(),
            default_strategy: cluster.default_strategy.clone(),
            default_strategy_owners: owners(&Claims::read(&cluster.tagged, Subject::Default)),
            obstacles: obstacles::find(survey, &providers),
            providers,
            drift: Vec::new(),
            left_groups: marked.iter().filter_map(|group| LeftGroup::of(group, survey)).collect(),
            deletes: Vec::new(),
        }
    }

    /// The providers whose groups are being drained now.
    pub(super) fn draining(&self) -> impl Iterator<Item = &ProviderSummary> {
        self.providers.iter().filter(|it| it.group.as_ref().is_some_and(GroupSummary::is_being_drained))
    }
}

impl LeftGroup {
    /// `None` unless the group is this cluster's, and has a drain or a note on instances that it still has.
    fn of(group: &Group, survey: &Survey) -> Option<Self> {
        let cluster = survey.cluster.name();
        let record =
            DrainRecord::recorded_on(&group.tagged).filter(|it| it.holder == command_holder(cluster));
        let drain = record.map(|it| {
            format!("`ecs-capacity drain` began at {}, and has not finished", timestamp(it.started))
        });
        let note =
            note_on(&group.tagged).filter(|note| is_note_about(note, cluster) && !group.members.is_empty());
        let note = drain.or(note).filter(|_| !survey.groups.contains_key(group.name()))?;
        Some(Self { name: group.name().to_owned(), note })
    }
}

impl ProviderSummary {
    fn of(name: &str, survey: &Survey, abandoned: &BTreeSet<&str>) -> Self {
        let provider = survey.providers.get(name);
        let claims = match name {
            FARGATE => Some(Claims::read(&survey.cluster.tagged, Subject::Fargate)),
            FARGATE_SPOT => Some(Claims::read(&survey.cluster.tagged, Subject::FargateSpot)),
            _ => provider.map(|it| Claims::read(&it.tagged, Subject::Provider)),
        };
        let tuning = provider.map(|it| Claims::read(&it.tagged, Subject::Settings));
        let fleet =
            survey.group_of(name).map(|group| Fleet::new(name, group, survey.hosts, &BTreeSet::new()));
        let users = survey.services.values().filter(|service| service.uses(name));
        Self {
            name: name.to_owned(),
            kind: match provider.filter(|it| it.status != ProviderStatus::Inactive) {
                _ if is_fargate(name) => ProviderKind::Fargate,
                Some(provider) if provider.group.is_some() => ProviderKind::AutoScaling,
                Some(_) => ProviderKind::ManagedInstances,
                None => ProviderKind::Deleted,
            },
            is_attached: survey.cluster.has(name),
            owners: claims.as_ref().map(owners).unwrap_or_default(),
            declared_by: provider.and_then(|it| it.tagged.declared_by()).map(stack_name),
            tuned_by: tuning.and_then(|claims| Some(claims.owner()?.stack_name.clone())),
            group: fleet.as_ref().map(|it| GroupSummary::of(it, abandoned.contains(it.group.name()))),
            registered: Registered::of(&hosts_of(name, survey)),
            services: users.map(|service| service.name().to_owned()).collect(),
        }
    }
}

pub fn hosts_of<'w>(provider: &'w str, survey: &Survey<'w>) -> Vec<&'w Host> {
    match survey.group_of(provider) {
        Some(group) => Fleet::new(provider, group, survey.hosts, &BTreeSet::new()).hosts,
        None => survey.hosts.iter().filter(|host| host.provider.as_deref() == Some(provider)).collect(),
    }
}

/// Any number of stacks share a Fargate provider. All else has one owner, or one that is leaving.
fn owners(claims: &Claims) -> Vec<Owner> {
    let owner = |claim: &Claim| Owner {
        stack: claim.stack_name.clone(),
        origin: claim.origin.to_string(),
        on_delete: claim.on_delete.map(|choice| choice.to_string()),
        is_leaving: !claim.is_held(),
    };
    if matches!(claims.subject, Subject::Fargate | Subject::FargateSpot) {
        return claims.all.iter().map(owner).collect::<BTreeSet<_>>().into_iter().collect();
    }
    claims.owner().or(claims.all.iter().max_by_key(|claim| claim.rank)).map(owner).into_iter().collect()
}

/// Only EC2 knows which version `$Latest` or `$Default` is. The latest is at least the newest that runs.
fn outdated(group: &Group) -> usize {
    let Some(current) = &group.launch_template else { return 0 };
    let launched = || group.members.iter().filter(|it| !it.is_going()).map(|it| it.launch_template.as_ref());
    let number = |template: &LaunchTemplate| template.version.parse::<u64>().ok();
    let newest = launched().flatten().filter(|it| it.id == current.id).filter_map(number).max();
    let version = number(current).or(newest.filter(|_| current.version == "$Latest"));
    let is_current =
        |it: &LaunchTemplate| it.id == current.id && version.zip(number(it)).is_none_or(|(a, b)| a == b);
    launched().filter(|template| !template.is_some_and(is_current)).count()
}

impl GroupSummary {
    pub fn is_being_drained(&self) -> bool {
        self.draining_since.is_some() && !self.is_drain_abandoned
    }

    fn of(fleet: &Fleet, is_drain_abandoned: bool) -> Self {
        let Group { tagged, sizes, suspended, members, .. } = fleet.group;
        let in_state = |state| members.iter().filter(|member| member.state == state).count();
        Self {
            name: tagged.name.clone(),
            min: sizes.min,
            desired: sizes.desired,
            max: sizes.max,
            suspended: suspended.clone(),
            draining_since: DrainRecord::recorded_on(tagged).map(|record| timestamp(record.started)),
            drain_deadline: Deadline::recorded_on(tagged).map(|deadline| timestamp(deadline.for_tasks)),
            is_drain_abandoned,
            note: note_on(tagged),
            instances: Instances {
                total: members.len(),
                pending: in_state(Lifecycle::Pending),
                in_service: in_state(Lifecycle::InService),
                standby: in_state(Lifecycle::Standby),
                retained: in_state(Lifecycle::Retained),
                warm: in_state(Lifecycle::Warm),
                held_by_hook: members.iter().filter(|member| member.is_held_by_hook()).count(),
                terminating: in_state(Lifecycle::Terminating),
                protected: members.iter().filter(|member| member.is_protected).count(),
                unregistered: fleet.unregistered().len(),
                outdated: outdated(fleet.group),
            },
        }
    }
}

impl Registered {
    fn of(hosts: &[&Host]) -> Self {
        let with_status = |status| hosts.iter().filter(|host| host.status == status).count();
        Self {
            total: hosts.len(),
            active: with_status(HostStatus::Active),
            draining: with_status(HostStatus::Draining),
            disconnected: hosts.iter().filter(|host| !host.is_connected).count(),
            idle: hosts.iter().filter(|host| host.task_count == 0).count(),
            tasks: hosts.iter().map(|host| host.task_count as usize).sum(),
        }
    }
}
