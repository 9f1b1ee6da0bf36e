//! Plays CloudFormation's part around the requests that were read from files.

use std::collections::BTreeMap;
use std::time::Duration;

use simulator::{Answer, Params, Phase, Simulator, Status, Switches, TaskSpec, Template, World};
use tracing::info;

use crate::event::Event;
use crate::{seed, support};

pub struct Replay {
    pub sim: Simulator,
    /// The physical id of each resource that exists, by stack and logical id.
    ids: BTreeMap<(String, String), String>,
    /// What each stack declares beside the resources of the requests, by stack id.
    templates: BTreeMap<String, Template>,
}

impl Replay {
    /// An empty account with the partition, Region and number of this request's stack.
    pub fn in_account_of(event: &Event) -> Self {
        let mut params = Params::default();
        if let ["arn", partition, _, region, account, ..] =
            event.text("StackId").split(':').collect::<Vec<_>>()[..]
        {
            (params.partition, params.region, params.account) =
                (partition.into(), region.into(), account.into());
        }
        Self {
            sim: support::simulator_with(1, params, Switches::default()),
            ids: BTreeMap::new(),
            templates: BTreeMap::new(),
        }
    }

    /// The request's `ResponseURL` is replaced, so the answer never leaves the process. A Delete
    /// is taken to come from the deletion of its stack.
    pub async fn send(&mut self, event: &Event) -> Answer {
        if (event.is("Update") || event.is("Delete")) && !self.ids.contains_key(&event.resource()) {
            info!(target: "account", "doesn't have this resource yet, so its Create comes first");
            self.ask(&event.earlier_create()).await;
        }
        if event.is("Delete") && event.is_for_providers() {
            self.sim.with(|world| begin_teardown(world, seed::cluster_of(event)));
        }
        self.ask(event).await
    }

    async fn ask(&mut self, event: &Event) -> Answer {
        let stack_id = event.text("StackId");
        seed::add_missing(&self.sim, self.templates.entry(stack_id.into()).or_default(), event).await;
        self.sim.stack(stack_id).pretend(if event.is("Delete") { Phase::Deleting } else { Phase::Updating });
        let mut json = event.json.clone();
        if let Some(id) = self.ids.get(&event.resource()).filter(|_| !event.is("Create")) {
            json["PhysicalResourceId"] = id.as_str().into();
        }
        let answer = self.sim.send_event(json).answer().await;
        self.sim.idle().await;

        let status = format!("{:?}", answer.status).to_uppercase();
        info!(target: "answer", "{status} after {} s, with id {}", answer.took.as_secs(), answer.physical_id);
        for remark in answer.reason.split("; ").filter(|remark| !remark.is_empty()) {
            info!(target: "answer", "  {remark}");
        }
        for (attribute, value) in answer.data.iter().filter(|(_, value)| !value.is_empty()) {
            info!(target: "answer", "  {attribute} = {value}");
        }
        if answer.succeeded() && event.is("Delete") {
            self.ids.remove(&event.resource());
        } else if answer.succeeded() {
            self.ids.insert(event.resource(), answer.physical_id.clone());
        }
        if answer.succeeded() && event.is_for_providers() {
            self.sim.with(|world| describe(world, seed::cluster_of(event)));
        }
        answer
    }

    pub fn has_retired(&self, event: &Event) -> bool {
        event.is("Delete") && event.is_for_providers() && !self.ids.contains_key(&event.resource())
    }

    /// Deletes the stack's providers and groups, and then the cluster, as far as AWS would allow.
    pub async fn delete_rest(&self, event: &Event) {
        for step in self.sim.stack(event.text("StackId")).delete().await.events {
            report(&step.physical_id, if step.succeeded { Ok(()) } else { Err(step.reason) });
        }
        let cluster = seed::cluster_of(event);
        let deletion = self.sim.with(|world| world.delete_cluster(cluster));
        report(&format!("cluster {cluster}"), deletion.map_err(|error| error.code));
    }
}

fn report(what: &str, deletion: Result<(), String>) {
    match deletion {
        Ok(()) => info!(target: "account", "deleted {what}"),
        Err(refusal) => info!(target: "account", "can't delete {what}: {refusal}"),
    }
}

/// Services go first, as their `DependsOn` has it. Standalone tasks give the drain something to wait for.
fn begin_teardown(world: &mut World, cluster: &str) {
    let services = world.all_services().filter(|it| it.cluster == cluster && it.status == Status::Active);
    for service in services.map(|it| it.name.clone()).collect::<Vec<_>>() {
        world.delete_service(cluster, &service);
        info!(target: "account", "is deleting service {service}");
    }
    let job = |minutes: u64| TaskSpec::new(cluster, "report").runs_for(Duration::from_secs(60 * minutes));
    let jobs = (1..=3).filter_map(|minutes| world.try_run_task(job(minutes))).count();
    if jobs > 0 {
        info!(target: "account", "runs {jobs} standalone tasks, which need a few more minutes");
        report(&format!("cluster {cluster}"), world.delete_cluster(cluster).map_err(|error| error.code));
    }
}

fn describe(world: &World, name: &str) {
    let cluster = world.cluster(name);
    let items = cluster.default_strategy.iter();
    let default: Vec<_> =
        items.map(|it| format!("{} weight {} base {}", it.provider, it.weight, it.base)).collect();
    info!(
        target: "account",
        "cluster {name} has providers [{}], default [{}] and {} instances",
        cluster.providers.join(", "),
        default.join(", "),
        world.registered_in(name).count()
    );
}
