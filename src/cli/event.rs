//! Reading a request from a file.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::error::Error;
use crate::custom_resource::Request;
use crate::custom_resource::event::decode;
use crate::custom_resource::request::unwrap_sns;

/// `-` is standard input.
pub fn read(path: &Path) -> Result<Request, Error> {
    let is_stdin = path == Path::new("-");
    let file = if is_stdin { "standard input".to_owned() } else { path.display().to_string() };
    let bytes = if is_stdin { read_stdin() } else { std::fs::read(path) };
    let request = bytes.map_err(|error| error.to_string()).and_then(|bytes| parse(&bytes));
    request.map_err(|problem| Error::Event { file, problem })
}

fn read_stdin() -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn parse(bytes: &[u8]) -> Result<Request, String> {
    // This follows a byte order mark, as Notepad and PowerShell write one.
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let not_an_object = |error| format!("not a JSON object: {error}");
    serde_json::from_str::<BTreeMap<String, IgnoredAny>>(&text).map_err(not_an_object)?;
    let event = decode(serde_json::from_str(&text).map_err(not_an_object)?);
    let Value::Object(mut event) = unwrap_sns(event) else {
        return Err("the SNS message is not a JSON object".to_owned());
    };
    // A preview answers nobody, and a saved event's URL has expired or been cut out.
    event.insert("ResponseURL".to_owned(), "http://localhost/".into());
    Request::read(&event.into()).map_err(|error| error.to_string())
}
