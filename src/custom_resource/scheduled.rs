//! The check for drift that a schedule asks for, with `{"Check": {"Clusters": ["prod", "team-*"]}}`.

use std::panic::AssertUnwindSafe;
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use serde_json::Value;
use wildmatch::WildMatch;

use crate::aws::Aws;
use crate::check::{self, Error, Finding, Scope};
use crate::clock::Clock;
use crate::custom_resource::reader::{Property, Reader};
use crate::engine::panicked;
use crate::stored::id::name_in;

pub const EVENT_KEY: &str = "Check";
/// Left at the end of the invocation, to say that the check ran out of time.
const TIME_TO_REPORT: Duration = Duration::from_secs(2);

/// The findings, or why it can't tell.
pub async fn run(
    aws: &Aws,
    event: &Value,
    clock: Clock,
    deadline: SystemTime,
) -> Result<Vec<Finding>, String> {
    let patterns = patterns(event)?;
    let check = AssertUnwindSafe(check_matching(aws, &patterns, clock).boxed()).catch_unwind();
    match clock.by(deadline - TIME_TO_REPORT, check).await {
        Some(Ok(outcome)) => outcome.map_err(|error| error.to_string()),
        Some(Err(panic)) => Err(panicked(panic.as_ref()).to_string()),
        None => Err("the check did not end within the function's timeout".to_owned()),
    }
}

fn patterns(event: &Value) -> Result<Vec<String>, String> {
    let (mut reader, check) = (Reader::default(), Property::root(event).field(EVENT_KEY));
    reader.map(&check, &["Clusters"]);
    let clusters = check.field("Clusters");
    let entries = reader.list(&clusters);
    let patterns = Vec::from_iter(entries.iter().filter_map(|entry| reader.text(entry)));
    // A check of nothing would pass for a clean one.
    if patterns.is_empty() && reader.problems.is_empty() {
        reader.reject(&clusters, r#"give a list of clusters, or ["*"]"#);
    }
    if reader.problems.is_empty() { Ok(patterns) } else { Err(reader.problems.join("; ")) }
}

async fn check_matching(aws: &Aws, patterns: &[String], clock: Clock) -> Result<Vec<Finding>, Error> {
    if patterns.iter().any(|pattern| pattern == "*") {
        return Ok(check::run(aws, &Scope::All, clock).await?.findings);
    }
    let patterns = Vec::from_iter(patterns.iter().map(|pattern| WildMatch::new(name_in(pattern))));
    let mut names = aws.cluster_names().await?;
    names.retain(|name| patterns.iter().any(|pattern| pattern.matches(name)));
    loop {
        match check::run(aws, &Scope::Clusters(names.clone()), clock).await {
            // It has been deleted since it was listed.
            Err(Error::NoSuchCluster(name)) if names.remove(&name) => {}
            outcome => return Ok(outcome?.findings),
        }
    }
}
