//! Finding the Region and the credentials, as the AWS CLI does.

use std::time::{Duration, SystemTime};

use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_ecs::config::{Credentials, ProvideCredentials, SharedCredentialsProvider};
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_runtime_api::client::result::ConnectorError;

use super::arguments::AwsOptions;
use super::error::{Error, with_causes};
use super::observer::Observer;
use crate::aws::transport;
use crate::clock::Clock;
use crate::model::schedule::LONGEST_CALL;

/// `is_long_running` says that the credentials may need renewing.
pub async fn connect(options: &AwsOptions, is_long_running: bool) -> Result<Observer, Error> {
    let http = transport::connect().map_err(|error| Error::Transport(with_causes(&error)))?;
    let client = with_time_limits(http.clone());
    let mut loader = aws_config::defaults(BehaviorVersion::latest()).http_client(client.clone());
    if let Some(region) = &options.region {
        loader = loader.region(Region::new(region.clone()));
    }
    if let Some(profile) = &options.profile {
        loader = loader.profile_name(profile);
    }
    if let Some(url) = &options.endpoint_url {
        loader = loader.endpoint_url(url);
    }
    let mut config = loader.load().await;

    // In the SDK's chain the environment's keys would win over a profile that was asked for by name.
    if let Some(profile) = &options.profile {
        let settings =
            ProviderConfig::without_region().with_region(config.region().cloned()).with_http_client(client);
        let provider = ProfileFileCredentialsProvider::builder().configure(&settings).profile_name(profile);
        let provider = SharedCredentialsProvider::new(provider.build());
        config = config.into_builder().credentials_provider(provider).build();
    }

    // Asked for now, because a failed call wouldn't tell this cause from others. They are kept,
    // because asking again may run a program that prompts.
    let credentials = credentials(&config, options.profile.clone()).await?;
    if !is_long_running {
        config =
            config.into_builder().credentials_provider(SharedCredentialsProvider::new(credentials)).build();
    }
    let observer = Observer::new(config, http, Clock::reading(SystemTime::now()))?;
    Ok(if is_long_running { observer } else { observer.brief() })
}

async fn credentials(config: &SdkConfig, profile: Option<String>) -> Result<Credentials, Error> {
    let provider = config.credentials_provider().ok_or(Error::NoCredentials)?;
    provider.provide_credentials().await.map_err(|error| match with_causes(&error) {
        // The SDK's words for "none found", in an error type that it doesn't export.
        cause if cause.starts_with("the credential provider was not enabled") => {
            profile.map_or(Error::NoCredentials, Error::EmptyProfile)
        }
        cause => Error::Credentials(cause),
    })
}

/// Away from EC2 nothing answers at the metadata address, and the SDK counts on its HTTP client to
/// give up on that soon.
fn with_time_limits(http: SharedHttpConnector) -> SharedHttpClient {
    http_client_fn(move |settings, _| {
        let limit =
            settings.connect_timeout().unwrap_or_default() + settings.read_timeout().unwrap_or(LONGEST_CALL);
        SharedHttpConnector::new(TimeLimited { http: http.clone(), limit })
    })
}

#[derive(Debug)]
struct TimeLimited {
    http: SharedHttpConnector,
    limit: Duration,
}

impl HttpConnector for TimeLimited {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let reply = tokio::time::timeout(self.limit, self.http.call(request));
        HttpConnectorFuture::new(async { reply.await.map_err(|late| ConnectorError::timeout(late.into()))? })
    }
}
