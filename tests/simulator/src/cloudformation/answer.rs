//! The bucket behind the response URLs, and what CloudFormation makes of an upload.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use serde_json::Value;
use tokio::sync::watch;

use crate::api::wire::header;
use crate::error::{ApiError, ApiResult};
use crate::simulator::State;
use crate::{Simulator, ViolationKind, World};

/// CloudFormation guide, "Custom resource response objects".
const MAX_ANSWER_BYTES: usize = 4096;
const MAX_PHYSICAL_ID_BYTES: usize = 1024;
pub(super) const URL_LIFETIME: Duration = Duration::from_secs(7200);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AnswerStatus {
    Success,
    Failed,
    /// Something was uploaded that CloudFormation can't accept.
    Invalid,
    /// Nothing was uploaded within `ServiceTimeout`.
    TimedOut,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub status: AnswerStatus,
    /// The function's reason, or CloudFormation's when the answer is invalid or missing.
    pub reason: String,
    /// Empty when the answer is invalid or missing.
    pub physical_id: String,
    pub data: BTreeMap<String, String>,
    /// From the request until the answer.
    pub took: Duration,
    pub bytes: usize,
}

impl Answer {
    pub fn succeeded(&self) -> bool {
        self.status == AnswerStatus::Success
    }

    pub(super) fn unusable(status: AnswerStatus, reason: String, took: Duration) -> Self {
        Self { status, reason, physical_id: String::new(), data: BTreeMap::new(), took, bytes: 0 }
    }
}

pub(super) struct Slot {
    pub event: Value,
    /// The response URL's path and query.
    pub target: String,
    pub sent_at: Duration,
    pub timeout: Duration,
    /// CloudFormation has moved on, by a cancellation or by a later request for the resource.
    pub superseded: bool,
    /// A test sent the request by itself, and the stack's events don't show its end yet.
    pub shown_in_progress: bool,
    /// The sizes of each group when the request was sent.
    pub sizes: BTreeMap<String, (u32, u32, u32)>,
    pub answers: watch::Sender<Vec<Answer>>,
}

impl Slot {
    pub fn conclude(&mut self, world: &mut World, answer: &Answer) {
        if std::mem::take(&mut self.shown_in_progress) && !self.superseded {
            world.show_answer(&self.event, answer);
        }
    }
}

pub(crate) struct Inbox {
    /// The scheme and host of response URLs.
    pub origin: String,
    pub(super) slots: Vec<Slot>,
}

impl Default for Inbox {
    fn default() -> Self {
        // A name that can't exist, so that a client which bypasses the connector reaches nobody.
        Self { origin: "https://cloudformation-custom-resource-response.invalid".into(), slots: Vec::new() }
    }
}

impl Simulator {
    /// Makes response URLs start with this scheme and host.
    pub fn set_response_origin(&self, origin: &str) {
        self.lock().inbox.origin = origin.into();
    }
}

impl State {
    /// S3 accepts any body. CloudFormation judges it afterwards, and only the first one counts.
    pub(crate) fn receive_answer(&mut self, upload: &http::Request<Bytes>) -> ApiResult {
        let target = upload.uri().path_and_query().map_or("", |target| target.as_str());
        let slot = self.inbox.slots.iter_mut().rev().find(|slot| slot.target == target);
        // The older form of the URL signs the content type too (aws-sdk-js#557).
        let Some(slot) = slot.filter(|_| header(upload, "content-type").is_empty()) else {
            let detail = "an upload changed the signed URL or had a content type";
            self.world.violate(ViolationKind::BadAnswer, detail.into());
            return Err(
                ApiError::new("SignatureDoesNotMatch", "The signature does not match.").with_status(403)
            );
        };
        let took = self.world.now - slot.sent_at;
        if took > URL_LIFETIME {
            return Err(ApiError::new("AccessDenied", "Request has expired").with_status(403));
        }
        let answer = parse(&slot.event, upload.body(), took).unwrap_or_else(|reason| {
            self.world.violate(ViolationKind::BadAnswer, reason.clone());
            Answer { bytes: upload.body().len(), ..Answer::unusable(AnswerStatus::Invalid, reason, took) }
        });
        let counts = slot.answers.borrow().is_empty() && !slot.superseded && took <= slot.timeout;
        if counts && answer.succeeded() {
            self.world.note_success(&slot.event, &answer.physical_id);
        }
        if counts {
            self.world.check_kept_groups(slot, &self.calls);
            slot.conclude(&mut self.world, &answer);
        }
        slot.answers.send_modify(|answers| answers.push(answer));
        Ok(Value::Null)
    }
}

fn parse(event: &Value, body: &[u8], took: Duration) -> Result<Answer, String> {
    if body.len() > MAX_ANSWER_BYTES {
        return Err("Response object is too long.".into());
    }
    let answer: Value = serde_json::from_slice(body).map_err(|_| "Response is not valid JSON")?;
    if let Some(field) = ["StackId", "RequestId", "LogicalResourceId"].iter().find(|f| answer[f] != event[f])
    {
        return Err(format!("Invalid {field}"));
    }
    let physical_id = answer["PhysicalResourceId"].as_str().unwrap_or_default();
    if !(1..=MAX_PHYSICAL_ID_BYTES).contains(&physical_id.len()) {
        // remind101/empire#918
        return Err("Invalid PhysicalResourceId".into());
    }
    // The CDK's provider framework enforces this on CloudFormation's behalf.
    let given = event["PhysicalResourceId"].as_str().filter(|id| !id.is_empty());
    if event["RequestType"] == "Delete" && given.is_some_and(|id| id != physical_id) {
        return Err("A Delete cannot change the PhysicalResourceId".into());
    }
    let reason = answer["Reason"].as_str().unwrap_or_default();
    let status = match answer["Status"].as_str() {
        Some("SUCCESS") => AnswerStatus::Success,
        Some("FAILED") if !reason.is_empty() => AnswerStatus::Failed,
        _ => return Err("Status must be SUCCESS, or FAILED with a Reason".into()),
    };
    let data = answer["Data"].as_object().into_iter().flatten();
    let data = data
        .map(|(key, value)| (key.clone(), value.as_str().map_or_else(|| value.to_string(), String::from)));
    Ok(Answer {
        status,
        reason: reason.into(),
        physical_id: physical_id.into(),
        data: data.collect(),
        took,
        bytes: body.len(),
    })
}
