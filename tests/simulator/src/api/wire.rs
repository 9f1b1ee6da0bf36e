//! The wire protocols. Handlers see JSON whichever one carried the call.

use bytes::Bytes;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::error::{ApiError, ApiResult};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protocol {
    Ecs,
    AutoScaling,
    CloudFormation,
    Batch,
    Lambda,
    S3,
    Unknown,
}

pub(crate) struct Incoming {
    pub protocol: Protocol,
    pub operation: String,
    pub input: Value,
    pub http: http::Request<Bytes>,
}

pub(crate) fn header<'a>(request: &'a http::Request<Bytes>, name: &str) -> &'a str {
    request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

pub(super) fn decode(http: http::Request<Bytes>) -> Incoming {
    let path = http.uri().path();
    let body = || serde_json::from_slice::<Value>(http.body()).unwrap_or_default();
    let ecs_operation = header(&http, "x-amz-target").strip_prefix("AmazonEC2ContainerServiceV20141113.");
    let function =
        path.strip_prefix("/2015-03-31/functions/").and_then(|rest| rest.strip_suffix("/invocations"));
    let (protocol, operation, input) = if let Some(operation) = ecs_operation {
        (Protocol::Ecs, operation.into(), body())
    } else if http.method() == http::Method::PUT {
        (Protocol::S3, crate::UPLOAD.into(), body())
    } else if path == "/v1/describecomputeenvironments" {
        (Protocol::Batch, "DescribeComputeEnvironments".into(), body())
    } else if let Some(function) = function {
        let input = json!({
            "FunctionName": percent_decode_str(function).decode_utf8_lossy(),
            "InvocationType": header(&http, "x-amz-invocation-type"),
            "Payload": body(),
        });
        (Protocol::Lambda, "Invoke".into(), input)
    } else {
        let form = form_to_json(http.body());
        match form["Action"].as_str() {
            Some(action) if form["Version"] == "2011-01-01" => (Protocol::AutoScaling, action.into(), form),
            Some(action) if form["Version"] == "2010-05-15" => {
                (Protocol::CloudFormation, action.into(), form)
            }
            _ => (Protocol::Unknown, format!("{} {path}", http.method()), Value::Null),
        }
    };
    Incoming { protocol, operation, input, http }
}

/// `Tags.member.1.Key=a` becomes `{"Tags": [{"Key": "a"}]}`.
fn form_to_json(body: &[u8]) -> Value {
    let mut form = json!({});
    for (path, value) in form_urlencoded::parse(body) {
        let mut slot = &mut form;
        for step in path.split('.').filter(|step| *step != "member") {
            slot = match (step.parse::<usize>(), slot) {
                (Ok(position @ 1..=10_000), slot) => {
                    if !slot.is_array() {
                        *slot = json!([]);
                    }
                    let items = slot.as_array_mut().expect("it was just made an array");
                    items.resize(items.len().max(position), Value::Null);
                    &mut items[position - 1]
                }
                (_, slot) => {
                    if !slot.is_object() {
                        *slot = json!({});
                    }
                    &mut slot[step]
                }
            };
        }
        *slot = value.into();
    }
    form
}

pub(super) fn encode(call: &Incoming, result: ApiResult) -> http::Response<String> {
    let reply = http::Response::builder().header("x-amzn-requestid", "00000000-0000-4000-8000-000000000000");
    let json = |status: u16, reply: http::response::Builder, body: Value| {
        let kind =
            if call.protocol == Protocol::Ecs { "application/x-amz-json-1.1" } else { "application/json" };
        reply.status(status).header("content-type", kind).body(without_nulls(body).to_string())
    };
    let xml = |status: u16, reply: http::response::Builder, root: &str, body: Value| {
        let mut text = String::new();
        write_xml(&mut text, root, &body);
        reply.status(status).header("content-type", "text/xml").body(text)
    };
    let operation = &call.operation;
    match (call.protocol, result) {
        (Protocol::S3, Ok(_)) => reply.body(String::new()),
        (Protocol::Lambda, Ok(_)) => reply.status(202).body(String::new()),
        (Protocol::AutoScaling | Protocol::CloudFormation, Ok(output)) => {
            xml(200, reply, &format!("{operation}Response"), json!({ format!("{operation}Result"): output }))
        }
        (_, Ok(output)) => json(200, reply, output),
        (Protocol::S3, Err(ApiError { status, code, message })) => {
            xml(status, reply, "Error", json!({ "Code": code, "Message": message }))
        }
        (Protocol::AutoScaling | Protocol::CloudFormation, Err(ApiError { status, code, message })) => {
            let side = if status < 500 { "Sender" } else { "Receiver" };
            xml(
                status,
                reply,
                "ErrorResponse",
                json!({ "Error": { "Type": side, "Code": code, "Message": message } }),
            )
        }
        (_, Err(ApiError { status, code, message })) => json(
            status,
            reply.header("x-amzn-errortype", &code),
            json!({ "__type": code, "message": message }),
        ),
    }
    .expect("replies have valid headers")
}

/// AWS leaves an absent member out.
fn without_nulls(mut value: Value) -> Value {
    fn prune(value: &mut Value) {
        match value {
            Value::Object(members) => members.retain(|_, member| {
                prune(member);
                !member.is_null()
            }),
            Value::Array(items) => items.iter_mut().for_each(prune),
            _ => {}
        }
    }
    prune(&mut value);
    value
}

fn write_xml(out: &mut String, name: &str, value: &Value) {
    if value.is_null() {
        return;
    }
    out.extend(["<", name, ">"]);
    match value {
        Value::Object(members) => members.iter().for_each(|(name, member)| write_xml(out, name, member)),
        Value::Array(items) => items.iter().for_each(|item| write_xml(out, "member", item)),
        Value::String(text) => {
            out.push_str(&text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
        }
        scalar => out.push_str(&scalar.to_string()),
    }
    out.extend(["</", name, ">"]);
}
