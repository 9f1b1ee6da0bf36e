//! Stacks that the first release deployed still update and delete.
//!
//! `first_release.json` holds what the function of commit 05e46d3 wrote for [`template`] in the simulator:
//! its physical ids, the state after the Create, and the state and the event at the first hand-off of the
//! Delete. Never change it to make a test pass.

use std::time::Duration;

use aws_smithy_runtime_api::client::http::HttpConnector;
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_types::body::SdkBody;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use simulator::*;
use tokio::time::sleep;

use crate::site::*;
use crate::support::{PROVIDERS, SERVICE_STRATEGY, SETTINGS, install, leftover_tags};

/// A fleet outside the stack, on which the service ran at first.
const BASE: &str = "base";

fn recorded<T: DeserializeOwned>(pointer: &str) -> T {
    let all: Value = serde_json::from_str(include_str!("first_release.json")).unwrap();
    T::deserialize(all.pointer(pointer).unwrap()).unwrap()
}

fn template(fleet: &str, target_capacity: u32) -> Template {
    let attaching = with(attaching(fleet), "CapacityProviders", [fleet, "FARGATE"].as_slice());
    let tuning =
        json!({ "CapacityProvider": fleet, "ManagedScaling": { "TargetCapacity": target_capacity } });
    let strategy = json!([{ "CapacityProvider": fleet, "Weight": 1 }]);
    let steering = json!({ "Cluster": CLUSTER, "Service": "api", "CapacityProviderStrategy": strategy });
    declare(Template::new(), fleet)
        .custom("Providers", PROVIDERS, attaching)
        .custom("Tuning", SETTINGS, tuning)
        .custom("Steering", SERVICE_STRATEGY, steering)
        .depends_on(&["Providers"])
}

#[derive(Deserialize)]
struct State {
    at_millis: u64,
    providers: Vec<String>,
    default_strategy: Vec<StrategyItem>,
    cluster_tags: Tags,
    provider_settings: ProviderSettings,
    provider_tags: Tags,
    group_tags: Tags,
    suspended: Vec<String>,
    draining_hosts: usize,
    service_provider: String,
    service_tags: Tags,
}

/// Answers with the recorded id, and does nothing else.
async fn stand_in(Invocation { event, connector, .. }: Invocation) -> Result<(), String> {
    let id: String = recorded(&format!("/physical_ids/{}", event["LogicalResourceId"].as_str().unwrap()));
    let mut answer = json!({ "Status": "SUCCESS", "PhysicalResourceId": id });
    for field in ["StackId", "RequestId", "LogicalResourceId"] {
        answer[field] = event[field].clone();
    }
    let upload =
        http::Request::put(event["ResponseURL"].as_str().unwrap()).body(SdkBody::from(answer.to_string()));
    connector
        .call(HttpRequest::try_from(upload.unwrap()).unwrap())
        .await
        .map(drop)
        .map_err(|it| it.to_string())
}

/// The stack as the first release left it at one moment, with today's function installed.
async fn restore(moment: &str) -> Site {
    let (site, state) = (Site::new().with_fleet(hosts(BASE)), recorded::<State>(moment));
    let providers = state.providers.clone();
    let sim = site.sim.clone();
    site.sim.register_function(move |invocation| {
        sim.with(|world| world.attach(CLUSTER, &Vec::from_iter(providers.iter().map(String::as_str))));
        stand_in(invocation)
    });
    let site = site.deploy(&template(BLUE, 80)).await;
    install(&site.sim);
    sleep(Duration::from_millis(state.at_millis) - site.sim.elapsed()).await;
    site.sim.with(|world| {
        world.add_service(ServiceSpec::new(CLUSTER, "api", 4).on(&state.service_provider));
        world.service_mut(CLUSTER, "api").tags.extend(state.service_tags);
        world.cluster_mut(CLUSTER).default_strategy = state.default_strategy;
        world.cluster_mut(CLUSTER).tags.extend(state.cluster_tags);
        world.provider_mut(BLUE).settings = state.provider_settings;
        world.provider_mut(BLUE).tags.extend(state.provider_tags);
        world.group_mut(BLUE).tags.extend(state.group_tags);
        world.group_mut(BLUE).suspended.extend(state.suspended);
        for host in Vec::from_iter(world.instances_of(BLUE).take(state.draining_hosts).cloned()) {
            world.set_instance_status(&host.id, Status::Draining);
        }
    });
    site
}

async fn assert_deletes_without_trace(site: &Site) {
    site.delete().await;
    let (cluster, service) = (site.sim.cluster(CLUSTER), site.sim.service(CLUSTER, "api"));
    assert_eq!((cluster.providers, cluster.default_strategy), (vec![BASE.into()], vec![]));
    assert_eq!((service.strategy(), service.lowest_running), (&strategy(&[(BASE, 1, 0)])[..], Some(4)));
    assert!(!site.has_group(BLUE) && !site.has_group(GREEN));
    assert_eq!(leftover_tags(&site.sim), []);
    site.sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn its_stack_deletes() {
    assert_deletes_without_trace(&restore("/deployed").await).await;
}

#[tokio::test(start_paused = true)]
async fn its_stack_updates_in_place_and_keeps_its_ids() {
    let site = restore("/deployed").await;
    let attaching = with(attaching(BLUE), "CapacityProviders", [BLUE, "FARGATE"].as_slice());
    site.update(&template(BLUE, 60).custom("Providers", PROVIDERS, with(attaching, "DrainTimeout", 900)))
        .await;
    assert_eq!(site.sim.provider(BLUE).settings.target_capacity, 60);
    for id in ["Providers", "Tuning", "Steering"] {
        assert_eq!(site.stack.physical_id(id), recorded(&format!("/physical_ids/{id}")));
    }
    assert_deletes_without_trace(&site).await;
}

#[tokio::test(start_paused = true)]
async fn its_stack_swaps_its_fleet() {
    let site = restore("/deployed").await;
    site.update(&template(GREEN, 80)).await;
    assert!(!site.has_group(BLUE));
    assert_eq!(site.sim.service(CLUSTER, "api").strategy(), strategy(&[(GREEN, 1, 0)]));
    assert_deletes_without_trace(&site).await;
}

#[tokio::test(start_paused = true)]
async fn its_drain_is_finished_from_its_continuation() {
    let site = restore("/handed_off").await;
    let job = site.run_job(BLUE, minutes(5));
    site.stack.pretend(Phase::Deleting);
    let answer = site.sim.send_event(recorded("/continuation")).answer().await;
    assert!(answer.succeeded(), "{answer:?}");
    assert_eq!((site.sim.group(BLUE).sizes(), site.sim.instances_of(BLUE).len()), ((0, 0, 0), 0));
    assert!(!site.sim.task(job).killed);
    assert_deletes_without_trace(&site).await;
}
