//! One HTTP client for the SDK and the answer, so that the trust store is loaded once.

use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;

#[derive(Debug)]
struct Transport(reqwest::Client);

/// Trusts the system's certificates, or those of `SSL_CERT_FILE`.
pub fn connect() -> reqwest::Result<SharedHttpConnector> {
    // A redirect would pass the signed URL on as the referrer.
    let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).build()?;
    Ok(SharedHttpConnector::new(Transport(client)))
}

pub fn for_sdk(http: SharedHttpConnector) -> SharedHttpClient {
    http_client_fn(move |_, _| http.clone())
}

impl HttpConnector for Transport {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let client = self.0.clone();
        HttpConnectorFuture::new(async move {
            // The URL may be the signed one, and errors get logged.
            let failed = |error: reqwest::Error| ConnectorError::io(error.without_url().into());
            let request = request.try_into_http1x().map_err(|error| ConnectorError::user(error.into()))?;
            let request = request.map(|body| body.bytes().unwrap_or_default().to_vec());
            let reply = client.execute(request.try_into().map_err(failed)?).await.map_err(failed)?;

            let mut response = http::Response::new(());
            *response.status_mut() = reply.status();
            response.headers_mut().clone_from(reply.headers());
            let body = reply.bytes().await.map_err(failed)?;
            HttpResponse::try_from(response.map(|()| SdkBody::from(body)))
                .map_err(|error| ConnectorError::io(error.into()))
        })
    }
}
