//! Two stacks that differ only in their group's `DeletionPolicy`, each created and then deleted.

use std::time::Duration;

use serde_json::json;
use simulator::{GroupSpec, Policy, ProviderSpec, Simulator, StackStatus, TaskSpec, Template};
use tracing::info;

use crate::support::PROVIDERS;

const HOSTS: u32 = 3;

pub struct Story {
    pub title: &'static str,
    /// Also the name of the cluster and of the provider.
    pub stack: &'static str,
    policy: Policy,
}

pub const STORIES: [Story; 2] = [
    Story { title: "A group that is deleted with its stack", stack: "drained", policy: Policy::Delete },
    Story { title: "A group with DeletionPolicy: Retain", stack: "retained", policy: Policy::Retain },
];

impl Story {
    fn group(&self) -> String {
        format!("{}-hosts", self.stack)
    }

    fn template(&self) -> Template {
        let (name, group) = (self.stack, self.group());
        Template::new()
            .cluster("Cluster", name)
            .group("Group", GroupSpec::new(&group, name, HOSTS).sizes(HOSTS, HOSTS, HOSTS).protected())
            .deletion_policy(self.policy.clone())
            .provider("Provider", ProviderSpec::new(name, &group))
            .custom("Providers", PROVIDERS, json!({ "Cluster": name, "CapacityProviders": [name] }))
    }

    pub async fn play(&self, sim: &Simulator) {
        let (stack, group) = (sim.stack(self.stack), self.group());
        info!(target: "stack", "creating a cluster, a provider and a group of {HOSTS} protected instances");
        stack.create(&self.template()).await.expect(StackStatus::CreateComplete);
        crate::seed::await_registration(sim).await;

        let job = TaskSpec::new(self.stack, "report").runs_for(Duration::from_secs(120));
        let job = sim.with(|world| world.run_task(job));
        info!(target: "stack", "deleting, while a task needs 2 more minutes");
        let outcome = stack.delete().await.expect(StackStatus::DeleteComplete);
        info!(target: "stack", "deleted");

        let ending = if sim.task(job).killed { "was killed" } else { "ran to its end" };
        if sim.with(|world| world.has_group(&group)) {
            let running = sim.instances_of(&group).len();
            info!(target: "account", "the task {ending}, and group {group} still runs {running} instances");
            info!(target: "answer", "{}", outcome.event("Delete", "Providers").reason);
        } else {
            info!(target: "account", "the task {ending}, and group {group} has gone");
        }
    }
}
