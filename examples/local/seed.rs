//! Puts what a request names into the simulated account.

use serde_json::Value;
use simulator::{GroupSpec, LaunchType, ProviderSpec, ServiceSpec, Simulator, Template, World};
use tracing::info;

use crate::event::Event;

const HOSTS: u32 = 6;

/// The name in a name or an ARN. Anything else is left for the handler to refuse.
fn name(value: &Value) -> Option<&str> {
    let name = value.as_str()?.trim().rsplit('/').next()?;
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    (is_plain && !name.is_empty()).then_some(name)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A Batch environment's cluster gets the environment's name.
pub fn cluster_of(event: &Event) -> &str {
    name(&event.properties()["Cluster"]).unwrap_or("demo")
}

fn listed_providers(event: &Event) -> impl Iterator<Item = &str> {
    items(&event.properties()["CapacityProviders"]).filter_map(name)
}

/// The other two resource types work on providers that are attached already.
fn used_providers(event: &Event) -> impl Iterator<Item = &str> {
    let properties = event.properties();
    let steered_to = items(&properties["CapacityProviderStrategy"]).map(|item| &item["CapacityProvider"]);
    steered_to.chain([&properties["CapacityProvider"]]).filter_map(name)
}

/// The providers and their groups go into `template`, which is that of the request's stack.
pub async fn add_missing(sim: &Simulator, template: &mut Template, event: &Event) {
    let cluster = cluster_of(event);
    sim.with(|world| add_cluster(world, event));
    for provider in listed_providers(event) {
        add_provider(sim, template, provider, event).await;
    }
    for provider in used_providers(event) {
        if let Some(provider) = add_provider(sim, template, provider, event).await {
            sim.with(|world| world.attach(cluster, &[&provider]));
        }
    }
    sim.with(|world| add_service(world, event));
}

/// Instances register a while after their group is complete.
pub async fn await_registration(sim: &Simulator) {
    tokio::time::sleep(sim.params().instance_registration).await;
}

fn add_cluster(world: &mut World, event: &Event) {
    let cluster = cluster_of(event);
    if !world.all_clusters().any(|it| it.name == cluster) {
        world.add_cluster(cluster);
        info!(target: "account", "has cluster {cluster}");
    }
    if event.properties()["Cluster"].as_str().is_some_and(|arn| arn.contains(":batch:")) {
        world.add_compute_environment(cluster, cluster, false);
    }
}

fn add_service(world: &mut World, event: &Event) {
    let cluster = cluster_of(event);
    if let Some(service) = name(&event.properties()["Service"])
        && !world.all_services().any(|it| it.cluster == cluster && it.name == service)
    {
        world.add_service(ServiceSpec::new(cluster, service, 2).launch_type(LaunchType::Ec2));
        info!(target: "account", "has service {service}, on the EC2 launch type");
    }
}

/// Gives the provider's name as ECS spells it, unless an earlier request brought it.
async fn add_provider(
    sim: &Simulator,
    template: &mut Template,
    provider: &str,
    event: &Event,
) -> Option<String> {
    let known =
        sim.with(|world| world.all_providers().find(|it| it.name.eq_ignore_ascii_case(provider)).cloned());
    if let Some(known) = known {
        return known.group().is_none().then_some(known.name);
    }
    let group = format!("{provider}-hosts");
    let hosts = GroupSpec::new(&group, cluster_of(event), HOSTS).sizes(2, HOSTS, HOSTS).protected();
    let grown = template
        .clone()
        .group(&group, hosts)
        .provider(provider, ProviderSpec::new(provider, &group).termination_protection());
    let stack = sim.stack(event.text("StackId"));
    let outcome =
        if stack.status().is_none() { stack.create(&grown).await } else { stack.update(&grown).await };
    if !outcome.failures().is_empty() {
        info!(target: "stack", "{}", outcome.failures().trim_end());
        return None;
    }
    *template = grown;
    await_registration(sim).await;
    info!(target: "stack", "has provider {provider}, whose group has {HOSTS} protected instances and minimum size 2");
    Some(provider.into())
}
