//! Properties, resources and templates for `Custom::ClusterCapacityProviders`.

use serde_json::{Value, json};
use simulator::{Simulator, Stack, StackStatus, Template};

pub use crate::resource::*;
use crate::support::PROVIDERS;

pub fn listing(providers: &[&str]) -> Value {
    json!({ "Cluster": CLUSTER, "CapacityProviders": providers })
}

pub fn with_default(properties: Value, strategy: Items) -> Value {
    with(properties, "DefaultCapacityProviderStrategy", items(strategy))
}

/// One provider, which is also the whole default strategy.
pub fn defaulting_to(provider: &str) -> Value {
    with_default(listing(&[provider]), &[(provider, 1, 0)])
}

pub fn resource(sim: &Simulator, stack: &str, properties: Value) -> Resource {
    Resource::new(sim, PROVIDERS, stack, properties)
}

/// A template that declares these providers, and has our resource as `Providers`.
pub fn template(declared: &[&str], properties: Value) -> Template {
    let template = declared.iter().fold(Template::new(), |template, name| declare(template, name));
    template.custom("Providers", PROVIDERS, properties)
}

/// Creates stack `app`.
pub async fn deployed(sim: &Simulator, template: &Template) -> Stack {
    let stack = sim.stack("app");
    assert_ended(&stack.create(template).await, StackStatus::CreateComplete);
    // Instances register a while after their group is complete.
    pass(60).await;
    stack
}

/// Deletes the stack, which must leave the cluster as empty as it began.
pub async fn assert_deletes_cleanly(sim: &Simulator, stack: &Stack) {
    assert_ended(&stack.delete().await, StackStatus::DeleteComplete);
    assert_attached(sim, &[]);
    assert_default(sim, &[]);
    assert_no_trace(sim);
}

/// Whether any Put since the start, or since `take_calls`, left the provider out.
pub fn was_ever_left_out(sim: &Simulator, provider: &str) -> bool {
    let puts = sim.calls_where(|call| call.operation == PUT);
    puts.iter().any(|put| !put.input["capacityProviders"].as_array().unwrap().contains(&json!(provider)))
}
