//! Seeded histories of one deployment. Before each operation its preview is taken, and then compared with
//! what happens. `PREVIEW_SEEDS=200` runs more of them.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};
use simulator::*;

use crate::comparison::MINUTE;
use crate::harness::*;
use crate::support::{PROVIDERS, SETTINGS, simulator_with};

/// What the template says. Each step changes one or two of these.
#[derive(Debug, Clone)]
struct Design {
    generation: u32,
    has_fleet: bool,
    has_resource: bool,
    has_service: bool,
    is_protected: bool,
    keeps_group: bool,
    on_delete: Option<&'static str>,
    target_capacity: Option<u32>,
    has_fargate: bool,
    /// 0: one stack. 1: all in one nested stack. 2: the fleet and the rest in siblings.
    layout: u8,
    is_yaml: bool,
}

impl Design {
    fn random(rng: &mut Rng) -> Self {
        Self {
            generation: 0,
            has_fleet: true,
            has_resource: true,
            has_service: rng.bool(),
            is_protected: rng.bool(),
            keeps_group: rng.u8(..4) == 0,
            on_delete: None,
            target_capacity: rng.bool().then_some(80),
            has_fargate: rng.bool(),
            layout: rng.u8(..3),
            is_yaml: rng.bool(),
        }
    }

    fn change(&mut self, rng: &mut Rng) {
        match rng.u8(..12) {
            0..4 => self.generation += 1,
            4 => (self.has_resource, self.has_service) = (!self.has_resource, false),
            5 => (self.has_fleet, self.generation) = (!self.has_fleet, self.generation + 1),
            6 => self.keeps_group ^= true,
            7 => self.on_delete = rng.choice([None, Some("Drain"), Some("Detach"), Some("Retain")]).unwrap(),
            8 => self.target_capacity = rng.choice([None, Some(60), Some(90)]).unwrap(),
            9 => self.has_fargate ^= true,
            _ => self.has_service = !self.has_service && self.has_resource,
        }
    }

    fn provider(&self) -> String {
        format!("provider-{}", self.generation)
    }

    fn template(&self) -> Template {
        let (provider, group) = (self.provider(), format!("group-{}", self.generation));
        let policy = || if self.keeps_group { Policy::Retain } else { Policy::Delete };
        let spec = GroupSpec::new(&group, "web", 2);
        let fleet = Template::new()
            .group("Group", if self.is_protected { spec.protected() } else { spec })
            .deletion_policy(policy())
            .update_replace_policy(policy())
            .provider("Provider", ProviderSpec::new(&provider, &group));
        let mut rest = if self.layout == 2 { Template::new() } else { fleet.clone() };
        if self.has_resource {
            let mut properties = attaching(&provider);
            properties["CapacityProviders"] =
                [provider.as_str()].into_iter().chain(self.has_fargate.then_some("FARGATE")).collect();
            self.on_delete.inspect(|choice| properties["OnDelete"] = json!(choice));
            rest = rest.custom("Providers", PROVIDERS, properties);
            if self.has_service {
                rest = rest
                    .service("Api", ServiceSpec::new("web", "api", 2).on(&provider))
                    .depends_on(&["Providers"]);
            }
        }
        if let Some(capacity) = self.target_capacity {
            let tuning = json!({ "CapacityProvider": provider, "ManagedScaling": { "TargetCapacity": capacity }, "Adopt": true });
            rest = rest.custom("Tuning", SETTINGS, tuning);
        }
        let written = |template: Template| if self.is_yaml { template.yaml() } else { template };
        written(match self.layout {
            _ if !self.has_fleet => Template::new(),
            0 => rest,
            1 => Template::new().nested("Inner", written(rest)),
            _ => Template::new().nested("Fleet", written(fleet)).nested("Inner", written(rest)),
        })
    }
}

/// What one operation's requests do, or are said to do.
#[derive(Debug, Default, PartialEq)]
struct Story {
    succeeds: bool,
    /// Such as "Update Providers".
    requests: BTreeSet<String>,
    attached: BTreeSet<String>,
    emptied_groups: BTreeSet<String>,
    moved_services: BTreeSet<String>,
    drained_hosts: u64,
}

fn foreseen(preview: &Value, attached: Vec<String>) -> Story {
    let mut story = Story {
        succeeds: preview["verdict"] == "would-succeed",
        attached: attached.into_iter().collect(),
        ..Story::default()
    };
    for request in preview["requests"].as_array().unwrap() {
        let logical_id = request["path"].as_str().unwrap().rsplit('/').next().unwrap();
        story.requests.insert(format!("{} {logical_id}", request["request_type"].as_str().unwrap()));
        for change in request["changes"].as_array().unwrap() {
            let text = |field: &str| change[field].as_str().unwrap().to_owned();
            match text("action").as_str() {
                "attach" => _ = story.attached.insert(text("provider")),
                "detach" => _ = story.attached.remove(&text("provider")),
                "terminate" => _ = story.emptied_groups.insert(text("group")),
                "move-service" => _ = story.moved_services.insert(text("service")),
                "drain" => story.drained_hosts += change["instances"].as_u64().unwrap(),
                _ => {}
            }
        }
    }
    story
}

fn happened(sim: &Simulator, outcome: &Outcome) -> Story {
    let mut story = Story {
        succeeds: outcome.failures().is_empty(),
        attached: sim.cluster("web").providers.into_iter().collect(),
        ..Story::default()
    };
    let answered = outcome.events.iter().filter(|event| event.answer.is_some());
    story.requests.extend(answered.map(|event| format!("{} {}", event.action, event.logical_id)));
    for call in sim.writes() {
        let text = |field: &str| call.input[field].as_str().unwrap_or_default().to_owned();
        match call.operation.as_str() {
            "UpdateAutoScalingGroup" if text("MaxSize") == "0" => {
                _ = story.emptied_groups.insert(text("AutoScalingGroupName"))
            }
            "UpdateService" => _ = story.moved_services.insert(text("service")),
            "UpdateContainerInstancesState" if text("status") == "DRAINING" => {
                story.drained_hosts += call.input["containerInstances"].as_array().unwrap().len() as u64;
            }
            _ => {}
        }
    }
    story
}

/// Whether the history can go on.
fn compare(
    sim: &Simulator,
    preview: &Value,
    attached: Vec<String>,
    outcome: &Outcome,
    context: &str,
) -> bool {
    let context = format!("{context}\n{preview:#}\n{}", outcome.failures());
    // Nothing in these histories is unknown, so the preview has no excuse.
    assert_ne!(preview["verdict"], "could-not-tell", "{context}");
    let (foreseen, happened) = (foreseen(preview, attached), happened(sim, outcome));
    match happened.succeeds {
        true => assert_eq!(foreseen, happened, "{context}"),
        false => assert!(!foreseen.succeeds, "{context}"),
    }
    happened.succeeds
}

/// Gives the verdicts, so that the test can see that both kinds came up.
async fn history(seed: u64) -> Vec<bool> {
    let mut rng = Rng::with_seed(seed);
    let sim = simulator_with(seed, Params::default(), Switches::default());
    sim.with(|world| world.add_cluster("web"));
    let (stack, mut design, mut verdicts) = (sim.stack("test"), Design::random(&mut rng), Vec::new());
    for step in 0..4 {
        let (template, attached) = (design.template(), sim.cluster("web").providers);
        let preview = preview_change_set(&sim, &template).await;
        sim.take_calls();
        let outcome = match step {
            0 => stack.create_with(&template, StackOptions::change_set()).await,
            _ => stack.update_with(&template, StackOptions::change_set()).await,
        };
        verdicts.push(compare(
            &sim,
            &preview,
            attached,
            &outcome,
            &format!("seed {seed}, step {step}: {design:?}"),
        ));
        if verdicts.contains(&false) {
            return verdicts;
        }
        tokio::time::sleep(2 * MINUTE).await;
        if sim.cluster("web").has(&design.provider()) && rng.u8(..4) == 0 {
            // From the console, on the default.
            sim.with(|world| world.add_service(ServiceSpec::new("web", &format!("manual-{step}"), 1)));
            tokio::time::sleep(MINUTE).await;
        }
        (0..rng.u8(1..3)).for_each(|_| design.change(&mut rng));
    }
    let (preview, attached) = (preview_delete(&sim).await, sim.cluster("web").providers);
    sim.take_calls();
    let outcome = stack.delete().await;
    verdicts.push(compare(&sim, &preview, attached, &outcome, &format!("seed {seed}, deletion")));
    verdicts
}

#[tokio::test(start_paused = true)]
async fn previews_agree_with_what_then_happens() {
    let seeds = std::env::var("PREVIEW_SEEDS").map_or(16, |seeds| seeds.parse().unwrap());
    let mut verdicts = Vec::new();
    for seed in 0..seeds {
        verdicts.extend(history(seed).await);
    }
    let refusals = verdicts.iter().filter(|succeeds| !**succeeds).count();
    println!("{} previews agreed, {refusals} of them refusals", verdicts.len());
    assert!(refusals > 0 && verdicts.len() > 3 * refusals);
}
