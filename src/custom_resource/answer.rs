//! The answer to CloudFormation, and its upload.

use std::collections::BTreeMap;
use std::time::Duration;

use aws_lambda_events::cloudformation::{
    CloudFormationCustomResourceResponse as Response, CloudFormationCustomResourceResponseStatus as Status,
};
use aws_smithy_runtime_api::client::http::{HttpConnector, SharedHttpConnector};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_types::body::SdkBody;
use aws_smithy_types::error::display::DisplayErrorContext;
use backon::{ExponentialBuilder, Retryable};

use crate::custom_resource::Request;

pub const MAX_BYTES: usize = 4096;
/// Leaves room in an answer for the longest ids, and for a reason.
const MAX_NOTES_BYTES: usize = 1024;

#[derive(Debug, Clone)]
pub struct Answer {
    pub is_success: bool,
    pub physical_id: String,
    /// The cause first. As many as fit become the reason.
    pub remarks: Vec<String>,
    pub attributes: BTreeMap<String, String>,
}

#[derive(Debug, thiserror::Error)]
pub enum UploadError {
    // The body of a refusal repeats the signature, so only its status is kept.
    #[error("the answer was refused with HTTP status {0}")]
    Refused(u16),
    #[error("the answer could not be sent: {0}")]
    NotSent(String),
    #[error("the upload of the answer timed out")]
    TimedOut,
}

impl Answer {
    pub fn to_self_test() -> Self {
        let physical_id = "self-test".to_owned();
        Self { is_success: true, physical_id, remarks: Vec::new(), attributes: BTreeMap::new() }
    }

    /// The JSON body, cut to [`MAX_BYTES`] by shortening the reason.
    pub fn body(&self, request: &Request) -> Vec<u8> {
        let mut response = Response::default();
        response.status = if self.is_success { Status::Success } else { Status::Failed };
        response.physical_resource_id.clone_from(&self.physical_id);
        response.stack_id.clone_from(&request.stack_id);
        response.request_id.clone_from(&request.request_id);
        response.logical_resource_id.clone_from(&request.logical_id);
        response.data = self.attributes.clone().into_iter().collect();
        response.reason = Some(String::new());
        let encode = |response: &Response| serde_json::to_vec(response).expect("strings always serialize");
        response.reason = Some(abridge(&self.remarks, MAX_BYTES.saturating_sub(encode(&response).len())));
        encode(&response)
    }

    /// Retries for about `time_left`, or two minutes at most.
    pub async fn upload(
        &self,
        request: &Request,
        http: &SharedHttpConnector,
        time_left: Duration,
    ) -> Result<(), UploadError> {
        let body = self.body(request);
        let attempt_timeout = (time_left / 3).clamp(Duration::from_millis(500), Duration::from_secs(5));
        let attempt = || async {
            // An older form of the URL signs the content type, and signs it as empty.
            let put = http::Request::put(request.response_url.expose())
                .header("content-type", "")
                .header("content-length", body.len())
                .body(SdkBody::from(body.clone()))
                .ok()
                .and_then(|put| HttpRequest::try_from(put).ok())
                .ok_or_else(|| UploadError::NotSent("the URL is malformed".to_owned()))?;
            match tokio::time::timeout(attempt_timeout, http.call(put)).await {
                Ok(Ok(reply)) if reply.status().is_success() => Ok(()),
                Ok(Ok(reply)) => Err(UploadError::Refused(reply.status().as_u16())),
                Ok(Err(error)) => Err(UploadError::NotSent(DisplayErrorContext(error).to_string())),
                Err(_) => Err(UploadError::TimedOut),
            }
        };
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(50))
            .with_max_delay(attempt_timeout)
            .without_max_times()
            .with_total_delay(Some(time_left.clamp(Duration::from_secs(1), Duration::from_secs(120))));
        attempt.retry(backoff).notify(|error, _| tracing::warn!("{error}; trying again")).await
    }
}

/// It is there even when empty, because `Fn::GetAtt` fails on an attribute that is missing.
pub fn notes_attribute(notes: &[String]) -> String {
    abridge(notes, MAX_NOTES_BYTES)
}

/// The first remarks and a count of the rest, in `room` bytes of JSON.
fn abridge(remarks: &[String], room: usize) -> String {
    let mut room = room.saturating_sub(format!("... (and {} more)", remarks.len()).len());
    let mut reason = String::new();
    for (index, remark) in remarks.iter().enumerate() {
        let sentence = format!("{}{remark}", if index == 0 { "" } else { "; " });
        let mut fitting = String::new();
        for character in sentence.chars().map(|c| if c.is_control() { ' ' } else { c }) {
            let escaped_size = character.len_utf8() + usize::from(matches!(character, '"' | '\\'));
            let Some(left) = room.checked_sub(escaped_size) else {
                // Only the cause is worth having in part.
                return match (index, remarks.len()) {
                    (0, 1) => format!("{fitting}..."),
                    (0, total) => format!("{fitting}... (and {} more)", total - 1),
                    (_, total) => format!("{reason} (and {} more)", total - index),
                };
            };
            room = left;
            fitting.push(character);
        }
        reason += &fitting;
    }
    reason
}
