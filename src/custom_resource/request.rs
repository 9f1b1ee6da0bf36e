//! A request's envelope. It is read apart from the properties, so that bad ones still get an answer.

use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::custom_resource::event::decode;
use crate::custom_resource::reader::whole_number;
use crate::custom_resource::response_url::ResponseUrl;
use crate::stored::id::{Digest, PhysicalId};

const DEFAULT_SERVICE_TIMEOUT: u32 = 3600;
pub const MAX_SERVICE_TIMEOUT: u32 = 14_400;

/// Nothing can be answered without these.
#[derive(Debug, thiserror::Error)]
pub enum EnvelopeError {
    #[error("this is not a CloudFormation custom resource request: it has no {0}")]
    Missing(&'static str),
    #[error("ResponseURL must be https, or http on loopback")]
    UnsafeUrl,
}

#[derive(Debug, Clone)]
pub struct Request {
    pub request_type: String,
    pub request_id: String,
    pub stack_id: String,
    pub logical_id: String,
    pub resource_type: String,
    pub physical_id: Option<String>,
    pub properties: Value,
    pub old_properties: Value,
    pub response_url: ResponseUrl,
    pub service_timeout: Duration,
}

/// CloudFormation's own event, also when an SNS topic is the `ServiceToken`.
pub fn unwrap_sns(event: Value) -> Value {
    let message = event["Records"][0]["Sns"]["Message"].as_str();
    message.and_then(|message| serde_json::from_str(message).ok()).map(decode).unwrap_or(event)
}

/// In CloudFormation's spelling, which a request that was written by hand may lack.
pub fn request_type(given: &str) -> String {
    let mut known = ["Create", "Update", "Delete"].into_iter();
    known.find(|name| name.eq_ignore_ascii_case(given.trim())).unwrap_or(given).to_owned()
}

impl Request {
    pub fn read(event: &Value) -> Result<Self, EnvelopeError> {
        let optional = |field: &str| event[field].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let required = |field| optional(field).ok_or(EnvelopeError::Missing(field));
        let timeout = [&event["ServiceTimeout"], &event["ResourceProperties"]["ServiceTimeout"]]
            .into_iter()
            .find_map(|value| whole_number(value).filter(|seconds| *seconds > 0))
            .map_or(DEFAULT_SERVICE_TIMEOUT, |seconds| seconds.min(MAX_SERVICE_TIMEOUT));
        Ok(Self {
            response_url: ResponseUrl::parse(&required("ResponseURL")?).ok_or(EnvelopeError::UnsafeUrl)?,
            request_id: required("RequestId")?,
            stack_id: required("StackId")?,
            logical_id: required("LogicalResourceId")?,
            request_type: request_type(&optional("RequestType").unwrap_or_default()),
            resource_type: optional("ResourceType").unwrap_or_default(),
            physical_id: optional("PhysicalResourceId"),
            properties: event["ResourceProperties"].clone(),
            old_properties: event["OldResourceProperties"].clone(),
            service_timeout: Duration::from_secs(timeout.into()),
        })
    }

    pub fn digest(&self) -> Digest {
        Digest::of([self.stack_id.as_str(), &self.logical_id, &self.request_id])
    }

    /// When CloudFormation stops listening, for a request that first arrived at `arrived`.
    pub fn deadline(&self, arrived: SystemTime) -> SystemTime {
        let made = self.response_url.signed_at.unwrap_or(arrived).min(arrived);
        let deadline = made + self.service_timeout;
        self.response_url.expires_at.map_or(deadline, |expiry| deadline.min(expiry))
    }

    /// Whether this is the Delete of a Create that wrote nothing.
    pub fn follows_a_refusal(&self) -> bool {
        let id = self.physical_id.as_deref().and_then(PhysicalId::parse);
        self.request_type == "Delete"
            && matches!(id, Some(PhysicalId::FailedCreate { has_written: false, .. }))
    }

    /// The id for an answer that makes no new generation: the one given, or the mark of a failed Create.
    pub fn unchanged_id(&self, has_written: bool) -> String {
        let failed_create = || PhysicalId::FailedCreate { request: self.digest(), has_written }.to_string();
        self.physical_id.clone().unwrap_or_else(failed_create)
    }
}
