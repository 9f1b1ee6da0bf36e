//! `preview` of a change set.

use insta::assert_snapshot;
use serde_json::{Value, json};
use simulator::*;

use crate::comparison::resource;
use crate::harness::*;
use crate::support::{PROVIDERS, simulator};

/// A fleet whose group and provider are both named after `colour`.
pub fn coloured(colour: &str, group: impl Fn(GroupSpec) -> GroupSpec) -> Template {
    let name = format!("{colour}-hosts");
    Template::new()
        .group("Group", group(GroupSpec::new(&name, "web", 2).protected()))
        .provider("Provider", ProviderSpec::new(colour, &name))
        .custom("Providers", PROVIDERS, attaching(colour))
}

fn plain(colour: &str) -> Template {
    coloured(colour, |group| group)
}

fn actions(request: &Value) -> Vec<&str> {
    texts(&request["changes"], "action")
}

#[tokio::test(start_paused = true)]
async fn a_roll_shows_its_growth_its_moves_and_its_cleanup() {
    let (sim, stack) = stack_of(&plain("blue").generated_names()).await;
    sim.with(|world| world.add_service(ServiceSpec::new("web", "api", 4)));
    let next = coloured("green", |group| group.sizes(0, 0, 10)).generated_names();
    stack.propose("next", &next, StackOptions::change_set());
    assert_snapshot!(Shell::new(&sim).await.run("preview --stack test --change-set next").await.text(0));

    stack.update_with(&next, StackOptions::change_set()).await.expect(StackStatus::UpdateComplete);
    assert_eq!(sim.service("web", "api").strategy(), strategy(&[("green", 1, 0)]));
    assert!(!sim.with(|world| world.has_group("blue-hosts")));
}

#[tokio::test(start_paused = true)]
async fn a_new_stack_with_its_own_cluster_and_a_nested_stack_is_previewed() {
    let sim = simulator();
    let preview =
        preview_change_set(&sim, &Template::new().cluster("Cluster", "web").nested("Fleet", plain("blue")))
            .await;
    assert_eq!(
        (&preview["verdict"], texts(&preview["requests"], "path")),
        (&json!("would-succeed"), vec!["Fleet/Providers"])
    );
    assert_eq!(actions(&preview["requests"][0]), ["attach", "set-default"]);
}

#[tokio::test(start_paused = true)]
async fn an_unchanged_resource_gets_no_request() {
    let (sim, _) = stack_of(&plain("blue")).await;
    for template in [plain("blue"), coloured("blue", |group| group.sizes(0, 2, 20)).yaml()] {
        let preview = preview_change_set(&sim, &template).await;
        assert_eq!((&preview["verdict"], &preview["requests"]), (&json!("would-succeed"), &json!([])));
    }
}

#[tokio::test(start_paused = true)]
async fn values_are_resolved_from_the_template_or_from_the_change_set() {
    for expression in [
        json!({ "Fn::ImportValue": "shared-cluster" }),
        json!({ "Fn::Sub": ["${First}${Rest}", { "First": "w" }] }),
        json!({ "Fn::Join": ["", ["w", { "Fn::Select": [1, { "Fn::Split": ["-", "x-eb"] }] }]] }),
        json!({ "Fn::If": ["IsShort", "web", { "Ref": "AWS::NoValue" }] }),
    ] {
        let written = |template: Template| {
            let template =
                template.parameter("Rest", "eb").condition("IsShort", Condition::equals("Rest", "eb"));
            template.written_as("web", expression.clone())
        };
        let (sim, _) = stack_of(&written(plain("blue"))).await;
        let preview = preview_change_set(&sim, &written(plain("green"))).await;
        assert_eq!(preview["verdict"], "would-succeed", "{expression}: {preview:#}");
        assert_eq!(preview["requests"][0]["changes"][0]["cluster"], "web");
        assert!(actions(&preview["requests"][1]).contains(&"terminate"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_value_that_is_not_known_until_the_deploy_is_not_guessed() {
    let (sim, _) = stack_of(&plain("blue")).await;
    let next = plain("green").written_as("green", json!({ "Fn::GetAtt": ["Group", "Unheard"] }));
    let preview = preview_change_set(&sim, &next).await;
    let request = &preview["requests"][0];
    assert_eq!((&preview["verdict"], actions(request)), (&json!("could-not-tell"), vec![]));
    assert_eq!(request["blockers"][0]["message"], "CapacityProviders is not known until the deploy");
}

#[tokio::test(start_paused = true)]
async fn a_conditional_replacement_is_shown_as_one_possible_outcome() {
    let written = |colour| plain(colour).generated_names().replacing_updates();
    let preview = preview_change_set(&stack_of(&written("blue")).await.0, &written("green")).await;
    assert_eq!(
        (&preview["verdict"], texts(&preview["requests"], "request_type")),
        (&json!("could-not-tell"), vec!["Update", "Delete"])
    );
    let unknown = "CloudFormation decides during the deploy whether Group is replaced: this preview shows what happens if it is";
    assert_eq!(texts(&preview["unknowns"], ""), [unknown]);
}

#[tokio::test(start_paused = true)]
async fn a_change_set_without_its_nested_stacks_says_so() {
    let (sim, stack) = stack_of(&Template::new().nested("Fleet", plain("blue"))).await;
    let options = StackOptions { include_nested_stacks: false, ..StackOptions::change_set() };
    stack.propose("next", &Template::new().nested("Fleet", plain("green")), options);
    let output = Shell::new(&sim).await.run("preview --stack test --change-set next --json").await;
    assert!(output.text(3).contains("nested stack Fleet: create it with --include-nested-stacks"));
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_retains_one_of_our_resources_is_caught() {
    let (sim, stack) = stack_of(&plain("blue")).await;
    let shell = Shell::new(&sim).await;
    for (next, policy) in [
        (plain("blue").deletion_policy(Policy::Retain), "DeletionPolicy"),
        (plain("blue").deletion_policy(Policy::RetainExceptOnCreate), "DeletionPolicy"),
        (plain("blue").update_replace_policy(Policy::Retain), "UpdateReplacePolicy"),
    ] {
        let id = stack.propose("next", &next, StackOptions::change_set());
        let output = shell.run(&format!("preview --change-set {id} --json")).await;
        assert!(
            output.text(0).contains(&format!("Providers is retained by its {policy}, so it gets no Delete"))
        );
        assert_eq!(shell.run(&format!("preview --change-set {id} --deny-warnings")).await.code, 1);
    }
    // In a swap, the old group then never drains.
    let preview = preview_change_set(&sim, &plain("green").update_replace_policy(Policy::Retain)).await;
    assert_eq!(texts(&preview["obstacles"], "kind"), ["attached-provider", "protected-instances"]);
}

#[tokio::test(start_paused = true)]
async fn both_previews_warn_of_a_helper_that_force_deletes_a_group() {
    let call =
        json!({ "Delete": r#"{"action":"deleteAutoScalingGroup","parameters":{"ForceDelete":true}}"# });
    for (resource_type, properties) in [("Custom::AsgDestroyer", json!({})), ("Custom::AWS", call)] {
        let with_helper =
            resource(json!({ "Cluster": "web" })).custom("Destroyer", resource_type, properties);
        let sim = simulator();
        // The helper has a function of its own, and here one function stands for both.
        sim.register_function(|invocation| async move {
            crate::support::handle(crate::support::sdk_config("us-east-1"), as_ours(invocation)).await
        });
        create_stack(&sim, &with_helper).await;
        let warned = |preview: Value| {
            texts(&preview["warnings"], "").iter().any(|it| it.contains("force-deletes a group"))
        };
        assert!(warned(preview_delete(&sim).await));
        assert!(warned(preview_change_set(&sim, &with_helper.clone().without("Providers")).await));
        assert!(warned(preview_change_set(&sim, &with_helper.clone().without("Destroyer")).await));
        assert!(!warned(preview_change_set(&sim, &with_helper.deletion_policy(Policy::Retain)).await));
    }
}

fn as_ours(mut invocation: Invocation) -> Invocation {
    invocation.event["ResourceType"] = json!(PROVIDERS);
    invocation.event["ResourceProperties"] = json!({ "Cluster": "web" });
    invocation
}

#[tokio::test(start_paused = true)]
async fn a_change_set_that_is_missing_or_obsolete_is_an_error() {
    let (sim, stack) = stack_of(&plain("blue")).await;
    stack.propose("next", &plain("green"), StackOptions::change_set());
    stack.update(&coloured("blue", |group| group.sizes(0, 2, 20))).await;
    let shell = Shell::new(&sim).await;
    for (options, cause) in [
        ("--stack test --change-set next", "can't be executed: it is OBSOLETE"),
        ("--stack test --change-set nxet", "change set nxet of stack test was not found"),
        ("--change-set next", "give --stack"),
    ] {
        shell.run(&format!("preview {options}")).await.assert_error(&[cause]);
    }
}
