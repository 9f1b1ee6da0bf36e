//! Why work can't go on. One type feeds the progress log, the FAILED reason and the command line.

use crate::model::action::count;
use crate::model::fault::Fault;
use crate::model::resources::Scheduler;
use crate::model::strategy::MAX_PROVIDERS;
use crate::stored::tags::MAX_TAGS;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Blocker {
    // The request.
    #[error("{0}")]
    Invalid(String),
    #[error("{what} was not found: check the name, the account and the Region")]
    Missing { what: String },
    #[error("{what} is {status}")]
    NotReady { what: String, status: String },
    #[error(
        "{property} names {provider}, which is not attached to cluster {cluster}: add it to CapacityProviders \
         of a Custom::ClusterCapacityProviders, or correct the name"
    )]
    NotAttached { property: &'static str, provider: String, cluster: String },
    #[error(
        "cluster {cluster} would have {total} capacity providers, and ECS allows {MAX_PROVIDERS}: a swap attaches \
         the new before it detaches the old, so remove some in an update of their own"
    )]
    TooManyProviders { cluster: String, total: usize },
    #[error("a later request for this resource has taken over, so this one stopped")]
    Superseded,
    #[error("waiting for the cancelled Create to stop")]
    CancelledCreate,
    #[error(
        "{what} is {status}, so CloudFormation is not waiting for this request: it may be a repeated delivery"
    )]
    NotAwaited { what: String, status: String },
    #[error("waiting for CloudFormation's records of stack {stack} to agree with each other")]
    LateStackRecords { stack: String },

    // Ownership.
    #[error("{what} is owned by stack {stack}: set Adopt to true to take it over")]
    Owned { what: String, stack: String },
    #[error(
        "{what} is already there and no stack owns it: set Adopt to true to take it over. If an \
         AWS::ECS::ClusterCapacityProviderAssociations put it there, first deploy that with DeletionPolicy: \
         Retain, because deleting it empties the cluster's list"
    )]
    Unowned { what: String },
    #[error("{what} is being given up by stack {stack}: let that Delete finish, or set Adopt to true")]
    BeingReleased { what: String, stack: String },
    #[error("waiting for a Delete of stack {stack} to stop draining group {group}")]
    Drainer { group: String, stack: String },
    #[error("waiting for `ecs-capacity drain` to stop draining group {group}")]
    CommandDrains { group: String },
    #[error(
        "capacity provider {provider} is claimed by stack {stack}, which is {status}: delete that stack, or take \
         the provider out of its template"
    )]
    Claimed { provider: String, stack: String, status: String },
    #[error("stack {stack} is claiming {what} at the same moment, and only one stack can own it")]
    Contested { what: String, stack: String },
    #[error(
        "this stack holds capacity provider {provider} for another cluster, and its instances can serve only \
         one: keep Cluster as it was, or give the new cluster a provider and a group of its own"
    )]
    HeldForOtherCluster { provider: String },
    #[error(
        "tag {key} on {on} can't be read: upgrade the function if a later release wrote it, or remove it"
    )]
    UnreadableTag { key: String, on: String },
    #[error("{on} has no room for {} within the limit of {MAX_TAGS}: remove some of its tags", count(*needed, "more tag"))]
    NoRoomForTags { on: String, needed: usize },

    // The cluster.
    #[error("waiting for reads to catch up with recent writes")]
    StaleReads,
    #[error("waiting for another writer of cluster {cluster}'s capacity providers")]
    OtherWriter { cluster: String },
    #[error("waiting for the attachments of cluster {cluster} to settle")]
    Settling { cluster: String },
    #[error("ECS could not attach to cluster {cluster}: {detail}")]
    AttachmentFailed { cluster: String, detail: String },
    #[error(
        "ECS says that a capacity provider of cluster {cluster} is still in use by a service, a task or a registered instance"
    )]
    InUse { cluster: String },
    #[error("ECS could not change the settings of {provider}: {reason}")]
    TuningFailed { provider: String, reason: String },

    // A swap's new hosts.
    #[error("{registered} of the {} asked of group {group} have registered", count(*asked as usize, "host"))]
    Growing { group: String, registered: usize, asked: u32 },
    #[error(
        "group {group} needs about {needed} instances for the tasks that move to it, and its maximum is {max}: \
         raise MaxSize"
    )]
    MaximumTooSmall { group: String, needed: u32, max: u32 },
    #[error("Auto Scaling could not launch the instances that group {group} needs: {reason}")]
    LaunchRefused { group: String, reason: String },
    #[error(
        "{} of group {group} did not register in cluster {cluster} within {minutes} minutes ({}): check the \
         image, ECS_CLUSTER in the user data, the instance profile and the route to ECS",
        count(instance_ids.len(), "instance"), first_few(instance_ids)
    )]
    NotRegistered { group: String, cluster: String, instance_ids: Vec<String>, minutes: u64 },

    // Services.
    #[error(
        "service {service} uses capacity provider {provider}{}: move it to another provider, or delete it",
        aside(why_not_moved)
    )]
    ServiceUsesProvider { service: String, provider: String, why_not_moved: Option<String> },
    #[error(
        "service {service} has {} on these instances and no other instance to move to, because {why}: add \
         capacity that it can use, or delete it", count(*tasks as usize, "task")
    )]
    ServiceStranded { service: String, tasks: u32, why: Shortage },
    #[error("waiting for service {service} to recover: {running} of {had} tasks running")]
    Recovering { service: String, running: u32, had: u32 },
    #[error(
        "service {service} stayed at {running} of {had} tasks{}: add capacity that it can use",
        in_brackets(latest_event)
    )]
    ServiceShort { service: String, running: u32, had: u32, latest_event: Option<String> },
    #[error(
        "a deployment of service {service} spends {needed} minutes on pause hooks, bake times and traffic \
         steps, and {left} are left: shorten those, or change its strategy where it is deployed"
    )]
    RolloutTooSlow { service: String, needed: u64, left: u64 },
    #[error("task {task} of service {service} is still running from its previous deployment")]
    OldTask { task: String, service: String },
    #[error("waiting for service {service}, which is being deleted, to stop its tasks")]
    ServiceBeingDeleted { service: String },
    #[error(
        "the default strategy, which stack {stack} owns, names capacity provider {provider}: change it there first"
    )]
    DefaultUsesProvider { stack: String, provider: String },
    #[error(
        "service {service} is {scheduler}, whose strategy can't be changed in place: change it where it is deployed"
    )]
    CannotSteer { service: String, scheduler: Scheduler },
    #[error(
        "{}service {service} is rolling out: {running} of {desired} new tasks running{}",
        moved.map(|(done, all)| format!("{done} of {} moved; ", count(all, "service"))).unwrap_or_default(),
        in_brackets(latest_event)
    )]
    RollingOut {
        service: String,
        running: u32,
        desired: u32,
        latest_event: Option<String>,
        /// In a swap, how many services have moved, and of how many.
        moved: Option<(usize, usize)>,
    },
    #[error("the deployment of service {service} failed or was rolled back. Its latest events: {}", events.join(" | "))]
    RolloutFailed { service: String, events: Vec<String> },

    // Instances and tasks.
    #[error("{empty} of {total} instances empty; waiting for {}", count(*tasks, "task"))]
    Draining { empty: usize, total: usize, tasks: usize },
    #[error(
        "{} did not finish within the {seconds} seconds allowed for draining: stop what is left, raise \
         {limit}, or set OnDrainTimeout to StopTasks", count(*tasks, "task")
    )]
    DrainTimedOut { tasks: usize, seconds: u64, limit: &'static str },
    #[error("task {task} ({group}) is {state} on {instance_id}")]
    Task { task: String, group: String, instance_id: String, state: &'static str },
    #[error("task {task} ({group}) is waiting for a host of {provider}")]
    UnplacedTask { task: String, group: String, provider: String },
    #[error(
        "instance {instance_id} of group {group} is retained after an abandoned lifecycle hook: save its data, \
         and release it with `aws autoscaling terminate-instance-in-auto-scaling-group --instance-id \
         {instance_id} --no-should-decrement-desired-capacity`"
    )]
    RetainedInstance { group: String, instance_id: String },
    #[error(
        "instance {instance_id} of group {group} runs {} in cluster {cluster}, and would go with its group: \
         drain it there, or detach it from the group", count(*tasks as usize, "task")
    )]
    BusyStray { group: String, instance_id: String, cluster: String, tasks: u32 },
    #[error("giving {} of group {group} time to register", count(*instances, "instance"))]
    Registering { group: String, instances: usize },
    #[error("waiting for {} of group {group} to terminate{}", count(*instances, "instance"), held(*held_by_hooks))]
    Terminating { group: String, instances: usize, held_by_hooks: usize },
    #[error("waiting for {} of group {group} to deregister", count(*instances, "instance"))]
    Deregistering { group: String, instances: usize },

    // The function.
    #[error(transparent)]
    Call(Fault),
    #[error("could not continue in another invocation: {0}")]
    HandOffFailed(Fault),
    #[error("ran out of time: if the work is only slow, raise {limit}")]
    OutOfTime { limit: &'static str },
    #[error("the function has a bug, and panicked: {0}")]
    Panicked(String),
}

impl Blocker {
    pub fn pool_being_deleted(group: &str) -> Self {
        Self::NotReady { what: format!("the warm pool of group {group}"), status: "being deleted".to_owned() }
    }
}

/// Why a service's tasks can't move.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Shortage {
    #[strum(to_string = "no host of a kind that it can use stays")]
    NoHost,
    #[strum(to_string = "no host that stays meets its placement constraints")]
    Constraints,
    #[strum(to_string = "the hosts that stay have too little room")]
    NoRoom,
}

fn in_brackets(remark: &Option<String>) -> String {
    remark.as_ref().map(|remark| format!(" ({remark})")).unwrap_or_default()
}

fn first_few(ids: &[String]) -> String {
    let more = ids.len().checked_sub(4).map(|_| "...");
    ids.iter().take(3).map(String::as_str).chain(more).collect::<Vec<_>>().join(", ")
}

fn held(instances: usize) -> String {
    if instances == 0 { String::new() } else { format!(", {instances} held by a lifecycle hook") }
}

fn aside(reason: &Option<String>) -> String {
    reason.as_ref().map(|reason| format!(" and can't be moved, because {reason}")).unwrap_or_default()
}
