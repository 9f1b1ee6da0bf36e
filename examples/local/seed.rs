//! Puts what a request names into the simulated account.

use serde_json::Value;
use simulator::{GroupSpec, LaunchType, ProviderSpec, ServiceSpec, World};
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

pub fn listed_providers(event: &Event) -> impl Iterator<Item = &str> {
    items(&event.properties()["CapacityProviders"]).filter_map(name)
}

pub fn add_missing(world: &mut World, event: &Event) {
    let (properties, cluster) = (event.properties(), cluster_of(event));
    if !world.all_clusters().any(|it| it.name == cluster) {
        world.add_cluster(cluster);
        info!(target: "account", "has cluster {cluster}");
    }
    if properties["Cluster"].as_str().is_some_and(|arn| arn.contains(":batch:")) {
        world.add_compute_environment(cluster, cluster, false);
    }
    for provider in listed_providers(event) {
        add_provider(world, provider, event);
    }
    // The other two resource types work on providers that are attached already.
    let steered_to = items(&properties["CapacityProviderStrategy"]).map(|item| &item["CapacityProvider"]);
    for provider in steered_to.chain([&properties["CapacityProvider"]]).filter_map(name) {
        if let Some(provider) = add_provider(world, provider, event) {
            world.attach(cluster, &[&provider]);
        }
    }
    if let Some(service) = name(&properties["Service"])
        && !world.all_services().any(|it| it.cluster == cluster && it.name == service)
    {
        world.add_service(ServiceSpec::new(cluster, service, 2).launch_type(LaunchType::Ec2));
        info!(target: "account", "has service {service}, on the EC2 launch type");
    }
}

/// Gives the provider's name as ECS spells it, unless an earlier request brought it.
fn add_provider(world: &mut World, provider: &str, event: &Event) -> Option<String> {
    if let Some(known) = world.all_providers().find(|it| it.name.eq_ignore_ascii_case(provider)) {
        return known.group().is_none().then(|| known.name.clone());
    }
    let group = format!("{provider}-hosts");
    let hosts = GroupSpec::new(&group, cluster_of(event), HOSTS).sizes(2, HOSTS, HOSTS).protected();
    world.add_group(hosts.tag("aws:cloudformation:stack-id", event.text("StackId")));
    world.add_provider(ProviderSpec::new(provider, &group).termination_protection());
    info!(target: "account", "has provider {provider}, whose group has {HOSTS} protected instances and minimum size 2");
    Some(provider.into())
}
