//! Reading a request from a file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::Value;

use super::error::Error;
use crate::custom_resource::Request;
use crate::custom_resource::event::decode;
use crate::custom_resource::request::unwrap_sns;

/// Lambda takes no larger event.
const MAX_FILE_BYTES: u64 = 6 * 1024 * 1024;
/// CloudFormation's limit for a physical id, the longest field of the envelope.
const MAX_FIELD_BYTES: usize = 1024;

/// `-` is standard input.
pub fn read(path: &Path) -> Result<Request, Error> {
    let is_stdin = path == Path::new("-");
    let file = if is_stdin { "standard input".to_owned() } else { path.display().to_string() };
    let bytes = if is_stdin { read_all(std::io::stdin()) } else { File::open(path).and_then(read_all) };
    let request = bytes.map_err(|error| error.to_string()).and_then(|bytes| parse(&bytes));
    request.map_err(|problem| Error::Event { file, problem })
}

fn read_all(source: impl Read) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 {
        0..=MAX_FILE_BYTES => Ok(bytes),
        _ => Err(std::io::Error::other(format!("it is over the limit of {MAX_FILE_BYTES} bytes"))),
    }
}

fn parse(bytes: &[u8]) -> Result<Request, String> {
    // This follows a byte order mark, as Notepad and PowerShell write one.
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let event = serde_json::from_str(&text).map_err(|error| format!("not a JSON object: {error}"))?;
    let Value::Object(mut event) = unwrap_sns(decode(event)) else {
        return Err("not a JSON object".to_owned());
    };
    // A preview answers nobody, and a saved event's URL has expired or been cut out.
    event.insert("ResponseURL".to_owned(), "http://localhost/".into());
    let request = Request::read(&event.into()).map_err(|error| error.to_string())?;
    let fields = [
        ("StackId", &request.stack_id),
        ("RequestId", &request.request_id),
        ("RequestType", &request.request_type),
        ("ResourceType", &request.resource_type),
        ("LogicalResourceId", &request.logical_id),
        ("PhysicalResourceId", &request.physical_id.clone().unwrap_or_default()),
    ];
    match fields.iter().find(|(_, value)| value.len() > MAX_FIELD_BYTES) {
        Some((name, value)) => Err(format!(
            "{name} has {} bytes, and CloudFormation sends at most {MAX_FIELD_BYTES}",
            value.len()
        )),
        None => Ok(request),
    }
}
