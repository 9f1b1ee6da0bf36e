//! From an event's text to JSON that is safe to hold.
//!
//! Valid JSON can still be refused by the parser: nesting beyond its limit, a number such as `1e999`,
//! half of a surrogate pair. The request is owed an answer all the same. So the event is decoded a
//! member at a time, and one that can't be read is replaced by a mark that says why. The mark is
//! plain JSON, so it survives a hand-off, and it is a valid value for no property.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Value, json};

/// About twice what 20 providers and a strategy take, with the longest ARNs. Decoded JSON can take
/// a hundred times the memory of its text, so longer properties are not decoded.
const MAX_PROPERTIES_BYTES: usize = 32 * 1024;
const MARK: &str = "capacity-providers:unreadable";

pub fn decode(event: &RawValue) -> Value {
    by_member(event, |name, member| match name {
        "ResourceProperties" | "OldResourceProperties" => properties(member),
        _ => whole(member),
    })
}

/// Why `value` could not be decoded, if it is the mark that stands for such a value.
pub fn why_unreadable(value: &Value) -> Option<&str> {
    value[MARK].as_str()
}

fn properties(text: &RawValue) -> Value {
    match text.get().len() {
        0..=MAX_PROPERTIES_BYTES => by_member(text, |_, property| whole(property)),
        bytes => {
            json!({ MARK: format!("{bytes} bytes of JSON is over the limit of {MAX_PROPERTIES_BYTES}") })
        }
    }
}

fn by_member(text: &RawValue, decode: impl Fn(&str, &RawValue) -> Value) -> Value {
    match serde_json::from_str::<BTreeMap<String, &RawValue>>(text.get()) {
        Ok(members) => members.iter().map(|(name, member)| (name, decode(name, member))).collect(),
        Err(_) => whole(text),
    }
}

fn whole(text: &RawValue) -> Value {
    serde_json::from_str(text.get()).unwrap_or_else(|error| json!({ MARK: error.to_string() }))
}
