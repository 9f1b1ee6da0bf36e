//! The only code that knows the SDK. It reads what the planner needs and writes what it decides.

mod call;
mod change_sets;
mod convert;
mod convert_services;
mod execute;
mod hosts;
mod inventory;
mod observe;
mod pace;
mod paging;
mod stacks;
mod strays;
mod tasks;
pub mod transport;

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::timeout::TimeoutConfig;
use aws_sdk_lambda::primitives::Blob;
use aws_sdk_lambda::types::InvocationType;
use aws_smithy_runtime_api::client::http::SharedHttpConnector;
use serde_json::Value;

use self::call::{Bucket, Caller};
pub use self::execute::Executed;
use self::hosts::HostList;
use self::strays::Search;
use self::tasks::TaskCache;
use crate::clock::Clock;
use crate::model::fault::Fault;
use crate::model::placement::TaskDefinition;

/// In percent, how much of each rate limit we take. The rest of the account needs them too.
const USUAL_SHARE: u32 = 50;
/// The same for a command that reads once, while a person waits.
const BRIEF_SHARE: u32 = 80;

pub struct Aws {
    config: SdkConfig,
    ecs: aws_sdk_ecs::Client,
    scaling: aws_sdk_autoscaling::Client,
    cloudformation: aws_sdk_cloudformation::Client,
    caller: Caller,
    clock: Clock,
    host_list: HostList,
    tasks: TaskCache,
    search: Option<Search>,
    /// When listing the account's providers first failed.
    listing_failed_at: Option<SystemTime>,
    /// By ARN. A revision never changes.
    pub task_definitions: BTreeMap<String, Option<TaskDefinition>>,
    /// False while every write so far was refused outright.
    pub may_have_written: bool,
}

impl Aws {
    pub fn new(config: &SdkConfig, http: SharedHttpConnector, clock: Clock, call_timeout: Duration) -> Self {
        // `Caller` does the timing and the retrying: the SDK would repeat a Put without reading again.
        let config = config
            .to_builder()
            .http_client(transport::for_sdk(http))
            .retry_config(RetryConfig::disabled())
            .timeout_config(TimeoutConfig::disabled())
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .build();
        Self {
            ecs: aws_sdk_ecs::Client::new(&config),
            scaling: aws_sdk_autoscaling::Client::new(&config),
            cloudformation: aws_sdk_cloudformation::Client::new(&config),
            config,
            caller: Caller::new(call_timeout, USUAL_SHARE),
            clock,
            host_list: HostList::default(),
            tasks: TaskCache::default(),
            search: None,
            listing_failed_at: None,
            task_definitions: BTreeMap::new(),
            may_have_written: false,
        }
    }

    /// For a command that reads once. Work that polls keeps to the usual share.
    pub fn take_larger_share(&mut self) {
        self.caller = Caller::new(self.caller.timeout, BRIEF_SHARE);
    }

    /// Invokes a function asynchronously, trying again until `until`.
    pub async fn invoke(&self, function_arn: &str, event: &Value, until: SystemTime) -> Result<(), Fault> {
        let request = aws_sdk_lambda::Client::new(&self.config)
            .invoke()
            .function_name(function_arn)
            .invocation_type(InvocationType::Event)
            .payload(Blob::new(event.to_string()));
        loop {
            match self.caller.once("Invoke", Bucket::Other, request.clone().send()).await {
                Ok(_) => return Ok(()),
                Err(fault) if self.clock.until(until) < Duration::from_secs(1) => return Err(fault),
                Err(fault) => tracing::warn!("{fault}"),
            }
            tokio::time::sleep((self.clock.until(until) / 4).min(Duration::from_secs(2))).await;
        }
    }
}
