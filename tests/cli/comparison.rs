//! A teardown's preview, beside what its Delete then does.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};
use simulator::*;

use crate::harness::*;
use crate::support::PROVIDERS;

pub const MINUTE: Duration = Duration::from_secs(60);

pub struct Teardown {
    pub sim: Simulator,
    pub instances: Vec<String>,
    pub shell: Shell,
    /// The root, and then the nested stack that has the resource, if one does.
    pub stacks: Vec<Stack>,
    pub delete: Request,
}

/// What a Delete does, or is said to do.
#[derive(Debug, Default, PartialEq)]
pub struct Effects {
    pub terminated: u64,
    pub stopped_tasks: u64,
    pub detached: BTreeSet<String>,
    pub changes_default: bool,
}

pub fn actions(preview: &Value) -> Vec<&str> {
    let changes = preview["requests"][0]["changes"].as_array().unwrap();
    changes.iter().map(|change| change["action"].as_str().unwrap()).collect()
}

impl Effects {
    pub fn foreseen(preview: &Value) -> Self {
        let mut effects = Self::default();
        for change in preview["requests"][0]["changes"].as_array().unwrap() {
            match change["action"].as_str().unwrap() {
                "terminate" => effects.terminated += change["instances"].as_u64().unwrap(),
                "stop-tasks" => effects.stopped_tasks += change["tasks"].as_u64().unwrap(),
                "detach" => effects.detached.extend(change["provider"].as_str().map(String::from)),
                "set-default" => effects.changes_default = true,
                _ => {}
            }
        }
        effects
    }
}

pub fn resource(properties: Value) -> Template {
    Template::new().custom("Providers", PROVIDERS, properties)
}

impl Teardown {
    pub async fn of(group: GroupSpec) -> Self {
        Self::with_options(group, json!({})).await
    }

    pub async fn with_options(group: GroupSpec, options: Value) -> Self {
        let mut properties = attaching("blue");
        properties.as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
        let (sim, stack) = stack_of(&fleet(group).custom("Providers", PROVIDERS, properties.clone())).await;
        Self::new(sim, vec![stack], properties).await
    }

    /// Its resource `Providers` attaches `blue`, in the root or in the nested stack `Inner`.
    pub async fn of_template(template: Template) -> Self {
        let (sim, root) = stack_of(&template).await;
        let inner = root.physical_id("Inner").map(|id| sim.stack(&id));
        Self::new(sim, [root].into_iter().chain(inner).collect(), attaching("blue")).await
    }

    /// The stack has only the resource.
    pub async fn of_group_made_by_hand(properties: Value) -> Self {
        let (sim, _) = cluster_with(hosts(2));
        let stack = create_stack(&sim, &resource(properties.clone())).await;
        Self::new(sim, vec![stack], properties).await
    }

    pub async fn new(sim: Simulator, stacks: Vec<Stack>, properties: Value) -> Self {
        let own = stacks.last().unwrap();
        let delete = Request::delete(&own.physical_id("Providers").unwrap(), properties).stack(own.id());
        let in_service =
            sim.instances_of("hosts").into_iter().filter(|it| it.lifecycle == Lifecycle::InService);
        let instances = in_service.map(|it| it.id).collect();
        Self { shell: Shell::new(&sim).await, sim, instances, stacks, delete }
    }

    pub async fn text(&self) -> Output {
        self.shell.run("preview-delete web --stack test").await
    }

    /// The preview from claims alone, which must be the same as that from the event.
    pub async fn preview(&self, code: i32) -> Value {
        let (from_claims, from_event) =
            (self.preview_stack("test", code).await, self.preview_event(code).await);
        for field in ["verdict", "changes", "blockers", "notes"] {
            assert_eq!(from_claims["requests"][0][field], from_event["requests"][0][field]);
        }
        from_claims
    }

    pub async fn preview_stack(&self, name: &str, code: i32) -> Value {
        let output = self.shell.run(&format!("preview-delete web --stack {name} --json")).await;
        output.text(code);
        output.json()
    }

    pub async fn preview_event(&self, code: i32) -> Value {
        let output = self.shell.preview(&self.delete, "--json").await;
        output.text(code);
        output.json()
    }

    /// The stack's deletion goes no further than this resource, so the effects are the function's alone.
    pub async fn delete(&self) -> (Answer, Effects) {
        self.stacks.iter().for_each(|stack| stack.pretend(Phase::Deleting));
        self.send_delete().await
    }

    pub async fn send_delete(&self) -> (Answer, Effects) {
        let (cluster, instances) = (self.sim.cluster("web"), self.sim.instances_of("hosts"));
        let answer = self.sim.ask(self.delete.clone()).await;
        let after = self.sim.cluster("web");
        let is_gone = |it: &&Instance| self.sim.instance(&it.id).lifecycle == Lifecycle::Terminated;
        let effects = Effects {
            terminated: instances.iter().filter(is_gone).count() as u64,
            stopped_tasks: self.sim.count("StopTask") as u64,
            detached: cluster.providers.into_iter().filter(|name| !after.has(name)).collect(),
            changes_default: cluster.default_strategy != after.default_strategy,
        };
        (answer, effects)
    }

    pub async fn assert_succeeds_as(&self, preview: &Value, terminated: u64) {
        let (answer, effects) = self.delete().await;
        assert!(answer.succeeded(), "{}", answer.reason);
        assert_eq!(Effects::foreseen(preview), effects);
        assert_eq!(effects.terminated, terminated);
        let notes = preview["requests"][0]["notes"].as_array().unwrap().iter();
        assert_eq!(Vec::from_iter(notes.map(|note| note.as_str().unwrap())).join("; "), answer.reason);
        self.sim.assert_no_violations();
    }

    /// Both instances still run, with this status in ECS.
    #[track_caller]
    pub fn assert_left(&self, status: Status) {
        let states =
            self.instances.iter().map(|id| self.sim.instance(id)).map(|it| (it.lifecycle, it.status));
        assert_eq!(Vec::from_iter(states), [(Lifecycle::InService, status); 2]);
    }

    pub async fn assert_success_is_foreseen(&self, terminated: u64) {
        self.assert_succeeds_as(&self.preview(0).await, terminated).await;
    }

    /// `skip` is how many of the preview's blockers are in words of its own.
    pub async fn assert_fails_as(&self, preview: &Value, skip: usize) {
        let (answer, effects) = self.delete().await;
        assert_eq!((answer.status, effects), (AnswerStatus::Failed, Effects::default()));
        let blockers = &preview["requests"][0]["blockers"].as_array().unwrap()[skip..];
        assert!(!blockers.is_empty());
        for message in blockers.iter().map(|blocker| blocker["message"].as_str().unwrap()) {
            assert!(answer.reason.contains(message), "{message} is not in {}", answer.reason);
        }
    }
}
