//! Runs the real handler as the simulator's Lambda function.

#![allow(dead_code, reason = "each test binary uses a part of this")]

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_ecs::config::{Credentials, SharedCredentialsProvider};
use aws_smithy_runtime_api::client::http::SharedHttpConnector;
use cluster_capacity_providers::custom_resource::handler::{Handler, Invocation};
use simulator::{Params, Provider, Simulator, Status, Switches};

pub const PROVIDERS: &str = "Custom::ClusterCapacityProviders";
pub const SETTINGS: &str = "Custom::CapacityProviderSettings";
pub const SERVICE_STRATEGY: &str = "Custom::ServiceCapacityProviderStrategy";
pub const TAG_PREFIX: &str = "capacity-providers:";

/// Built by hand, so nothing is read from the environment, a profile or the metadata address.
pub fn sdk_config(region: &str) -> SdkConfig {
    SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new(region.to_owned()))
        .endpoint_url("http://127.0.0.1:9")
        .credentials_provider(SharedCredentialsProvider::new(Credentials::new(
            "test", "test", None, None, "test",
        )))
        .build()
}

/// Each invocation gets a handler of its own, as separate copies of the function would.
pub async fn handle(config: SdkConfig, invocation: simulator::Invocation) -> Result<(), String> {
    handle_with(|handler| handler, config, invocation).await
}

pub async fn handle_with(
    adapt: fn(Handler) -> Handler,
    config: SdkConfig,
    invocation: simulator::Invocation,
) -> Result<(), String> {
    let simulator::Invocation { event, function_arn, request_id, now, deadline, connector } = invocation;
    let handler = adapt(Handler::new(config, SharedHttpConnector::new(connector)));
    let invocation = Invocation { function_arn, request_id, now, deadline };
    handler.handle(event, invocation).await.map_err(|error| error.to_string())
}

pub fn install(sim: &Simulator) {
    let config = sdk_config(&sim.params().region);
    sim.register_function(move |invocation| handle(config.clone(), invocation));
}

pub fn simulator() -> Simulator {
    simulator_with(1, Params::default(), Switches::default())
}

pub fn simulator_with(seed: u64, params: Params, switches: Switches) -> Simulator {
    let sim = Simulator::configured(seed, params, switches);
    install(&sim);
    sim
}

/// Our tags that are still on something. A group keeps its sizes, its note and its list of draining
/// hosts on purpose.
pub fn leftover_tags(sim: &Simulator) -> Vec<(String, String)> {
    let mut tags = sim.with(|world| world.tags_with_prefix(TAG_PREFIX));
    tags.retain(|(_, key)| {
        !["sizes", "note", "hosts:"].iter().any(|kept| key[TAG_PREFIX.len()..].starts_with(kept))
    });
    // A provider whose group was deleted has gone, and its tags with it.
    let is_gone =
        |provider: &Provider, name: &str| provider.name == name && provider.status == Status::Inactive;
    tags.retain(|(name, _)| !sim.with(|world| world.all_providers().any(|provider| is_gone(provider, name))));
    tags
}

/// The call log, a line a call, for the message of a failed assertion.
pub fn transcript(calls: &[simulator::Call]) -> String {
    let line = |call: &simulator::Call| {
        let (at, caller) = (call.at.as_secs_f64(), &call.caller);
        let who = [&caller.stack, &caller.logical_id, &caller.request_type]
            .map(|part| part.as_deref().unwrap_or("-"));
        let invocation = caller.invocation.unwrap_or_default();
        format!(
            "{at:9.2} #{invocation} {} {} {} {:?}\n",
            who.join("/"),
            call.operation,
            call.input,
            call.outcome
        )
    };
    calls.iter().map(line).collect()
}
