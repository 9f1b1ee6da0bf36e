//! Properties as templates really write them, and those that must be refused.

use serde_json::{Value, json};
use simulator::*;

use crate::fixture::*;

fn item(provider: &str, weight: impl Into<Value>, base: impl Into<Value>) -> Value {
    json!({ "CapacityProvider": provider, "Weight": weight.into(), "Base": base.into() })
}

/// Sends the properties with their JSON types, and gives the id and the cluster that they lead to.
async fn result_of(properties: Value) -> (String, Vec<String>, Vec<StrategyItem>) {
    let site = Setup::new().by_hand();
    let mut event = site.sim.event(site.create_request());
    event["ResourceProperties"] = properties;
    let answer = site.sim.send_event(event).answer().await;
    assert_succeeded(&answer);
    let cluster = site.sim.cluster(CLUSTER);
    (answer.physical_id, cluster.providers, cluster.default_strategy)
}

#[tokio::test(start_paused = true)]
async fn messy_input_gives_the_same_result_as_clean_input() {
    let clean = json!({
        "Cluster": CLUSTER,
        "CapacityProviders": ["FARGATE", PROVIDER],
        "DefaultCapacityProviderStrategy": [item(PROVIDER, "2", "1")],
    });
    let expected = result_of(clean.clone()).await;
    assert_eq!(expected.2, strategy(&[(PROVIDER, 2, 1)]));

    let provider_arn = Params::default().ecs_arn("capacity-provider", PROVIDER);
    let variations = [
        ("Cluster", json!(" web ")),
        ("Cluster", json!(Params::default().ecs_arn("cluster", CLUSTER))),
        ("CapacityProviders", json!(["", " spot", "FARGATE ", "spot", " "])),
        ("CapacityProviders", json!([provider_arn, PROVIDER, "FARGATE"])),
        ("DefaultCapacityProviderStrategy", json!([item(" spot ", 2, 1)])),
        ("DefaultCapacityProviderStrategy", json!([item(&provider_arn, "2", 1)])),
        ("Adopt", json!(false)),
        ("Adopt", json!("FALSE")),
        ("Adopt", json!("")),
        ("MoveServices", json!("True")),
        ("OnDelete", json!("dRAIN")),
        ("OnDelete", json!("")),
        ("OnDrainTimeout", json!("stoptasks")),
        ("DrainTimeout", json!(600)),
        ("DrainTimeout", json!("")),
    ];
    for (property, value) in variations {
        let mut messy = clean.clone();
        messy[property] = value;
        assert_eq!(result_of(messy.clone()).await, expected, "{messy}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_option_in_another_letter_case_has_its_effect() {
    let site = Setup::new().with("OnDelete", " RETAIN ").deploy().await;
    assert_succeeded(&site.delete().await);
    assert!(site.is_attached());
}

#[tokio::test(start_paused = true)]
async fn a_lone_strategy_item_needs_no_weight() {
    for switches in readings_of_aws() {
        let lone = json!([{ "CapacityProvider": PROVIDER }]);
        let site = Setup::under(switches).with("DefaultCapacityProviderStrategy", lone).by_hand();
        assert_succeeded(&site.create().await);
        assert_eq!(site.sim.cluster(CLUSTER).default_strategy[0].provider, PROVIDER);
    }
}

/// The Create fails before the first write, and the Delete of its rollback writes nothing either.
async fn assert_refused(setup: Setup, naming: &[&str]) {
    let site = setup.by_hand();
    let answer = site.create().await;
    assert_failed(&answer, naming);
    assert_succeeded(&site.sim.ask(Request::delete(&answer.physical_id, site.properties.clone())).await);
    site.assert_nothing_written();
}

async fn assert_strategy_refused(items: Value, naming: &[&str]) {
    let setup = Setup::new().with("CapacityProviders", json!([PROVIDER, "FARGATE", "FARGATE_SPOT"]));
    let naming = [naming, &["DefaultCapacityProviderStrategy"]].concat();
    assert_refused(setup.with("DefaultCapacityProviderStrategy", items), &naming).await;
}

#[tokio::test(start_paused = true)]
async fn an_unknown_property_is_refused_with_the_known_ones() {
    assert_refused(Setup::new().with("DrainTimout", 60), &["DrainTimout", "DrainTimeout"]).await;
    assert_strategy_refused(json!([{ "CapacityProvider": PROVIDER, "Wieght": 1 }]), &["Wieght", "Weight"])
        .await;
}

#[tokio::test(start_paused = true)]
async fn a_bad_value_is_refused_with_its_property_and_the_mend() {
    for (property, value, mend) in [
        ("DrainTimeout", "-5", "whole number"),
        ("DrainTimeout", "10m", "whole number"),
        ("OnDelete", "Destroy", "Retain"),
        ("OnDrainTimeout", "Kill", "StopTasks"),
        ("Adopt", "yes", "true"),
        ("CapacityProviders", "spot,FARGATE", "list"),
        ("Cluster", "", "name or ARN"),
        ("Cluster", "web cluster", "letters, digits"),
    ] {
        assert_refused(Setup::new().with(property, value), &[property, value, mend]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_weight_or_base_out_of_range_is_refused() {
    assert_strategy_refused(json!([item(PROVIDER, 1001, 0)]), &["Weight", "1001", "1000"]).await;
    assert_strategy_refused(json!([item(PROVIDER, 1, 100_001)]), &["Base", "100001", "100000"]).await;
}

#[tokio::test(start_paused = true)]
async fn two_bases_are_refused() {
    let items = json!([item("FARGATE", 1, 1), item("FARGATE_SPOT", 1, 2)]);
    assert_strategy_refused(items, &["Base", "FARGATE_SPOT", "only one"]).await;
}

#[tokio::test(start_paused = true)]
async fn weights_that_are_all_zero_are_refused() {
    assert_strategy_refused(json!([item("FARGATE", 0, 1), item("FARGATE_SPOT", 0, 0)]), &["Weight 0"]).await;
}

#[tokio::test(start_paused = true)]
async fn fargate_mixed_with_auto_scaling_is_refused() {
    assert_strategy_refused(json!([item("FARGATE", 1, 0), item(PROVIDER, 1, 0)]), &["FARGATE", PROVIDER])
        .await;
}

#[tokio::test(start_paused = true)]
async fn a_strategy_item_with_an_empty_or_unattached_provider_is_refused() {
    assert_strategy_refused(json!([item(PROVIDER, 1, 0), item("", 1, 0)]), &["[1]", "empty"]).await;
    assert_strategy_refused(json!([item("elsewhere", 1, 0)]), &["elsewhere", "CapacityProviders"]).await;
}

#[tokio::test(start_paused = true)]
async fn an_arn_of_another_region_or_account_is_refused() {
    let cluster = "arn:aws:ecs:eu-west-1:123456789012:cluster/web";
    assert_refused(Setup::new().with("Cluster", cluster), &["Cluster", cluster, "us-east-1"]).await;
    let provider = "arn:aws:ecs:us-east-1:210987654321:capacity-provider/spot";
    let setup = Setup::new().with("CapacityProviders", json!([provider]));
    assert_refused(setup, &["CapacityProviders", provider, "123456789012"]).await;
}

#[tokio::test(start_paused = true)]
async fn more_than_20_providers_are_refused() {
    let names: Vec<_> = (0..21).map(|n| format!("pool-{n}")).collect();
    assert_refused(Setup::new().with("CapacityProviders", names), &["CapacityProviders", "21", "20"]).await;
}

#[tokio::test(start_paused = true)]
async fn all_faults_of_a_request_come_in_one_answer() {
    let setup = Setup::new().with("OnDelete", "Destroy").with("Colour", "blue").with("DrainTimeout", -1);
    let setup =
        setup.with("DefaultCapacityProviderStrategy", json!([item(PROVIDER, 5000, 0), item("", 1, 0)]));
    assert_refused(setup, &["Destroy", "Colour", "DrainTimeout", "5000", "[1]"]).await;
}

#[tokio::test(start_paused = true)]
async fn an_unattached_strategy_item_comes_in_the_same_answer_as_other_faults() {
    let setup = Setup::new().with("DefaultCapacityProviderStrategy", json!([item("elsewhere", 1, 0)]));
    assert_refused(setup.with("OnDelete", "Destroy"), &["Destroy", "elsewhere"]).await;
}

#[tokio::test(start_paused = true)]
async fn the_generic_type_means_this_resource_and_an_unknown_type_is_refused() {
    let site = Setup::new().by_hand();
    let of_type = |name| site.sim.ask(site.create_request().resource_type(name));
    assert_failed(
        &of_type("Custom::Providers").await,
        &["Custom::Providers", "Custom::ClusterCapacityProviders"],
    );
    assert_succeeded(&of_type("AWS::CloudFormation::CustomResource").await);
    assert!(site.is_attached());
}
