//! The Lambda function.

use std::time::SystemTime;

use aws_config::BehaviorVersion;
use aws_config::environment::{EnvironmentVariableCredentialsProvider, EnvironmentVariableRegionProvider};
use cluster_capacity_providers::aws::transport;
use cluster_capacity_providers::custom_resource::event;
use cluster_capacity_providers::custom_resource::handler::{Handler, Invocation};
use cluster_capacity_providers::logging;
use lambda_runtime::{Error, LambdaEvent, service_fn};
use serde_json::value::RawValue;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    logging::init();
    let http = transport::connect()?;
    // Lambda puts both in the environment. Loading can't fail: whatever is missing fails the first
    // call instead, when there is a request to answer.
    let config = aws_config::defaults(BehaviorVersion::latest())
        .region(EnvironmentVariableRegionProvider::new())
        .credentials_provider(EnvironmentVariableCredentialsProvider::new())
        .http_client(transport::for_sdk(http.clone()))
        .load()
        .await;
    let handler = &Handler::new(config, http).with_metrics(logging::write_metrics);

    // The event is taken as text, because one that the runtime can't decode would get no answer.
    lambda_runtime::run(service_fn(|LambdaEvent::<Box<RawValue>> { payload, context }| async move {
        let invocation = Invocation {
            now: SystemTime::now(),
            deadline: context.deadline(),
            function_arn: context.invoked_function_arn,
            request_id: context.request_id,
        };
        handler
            .handle(event::decode(&payload), invocation)
            .await
            .map_err(|error| Error::from(error.to_string()))
    }))
    .await
}
