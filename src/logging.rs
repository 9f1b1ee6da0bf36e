//! JSON logs that never hold the signed response URL.

use serde_json::Value;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Logs to standard output at the level that Lambda's logging configuration gives.
pub fn init() {
    let level = lambda_level().parse().unwrap_or(Level::ERROR);
    // The runtime and the SDK print whole events at their lower levels, signed URL included.
    let targets =
        Targets::new().with_default(level.min(Level::WARN)).with_target(env!("CARGO_CRATE_NAME"), level);
    let json = tracing_subscriber::fmt::layer().json().flatten_event(true).with_span_list(false);
    tracing_subscriber::registry().with(json).with(targets).init();
}

/// Lambda drops lines below its level, metrics included, so these take a level that it lets through.
pub fn write_metrics(mut line: Value) {
    line["level"] = match lambda_level() {
        "TRACE" | "DEBUG" => "INFO",
        level => level,
    }
    .into();
    println!("{line}");
}

fn lambda_level() -> &'static str {
    let given = std::env::var("AWS_LAMBDA_LOG_LEVEL").unwrap_or_default();
    let mut levels = ["TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"].into_iter();
    levels.find(|level| level.eq_ignore_ascii_case(given.trim())).unwrap_or("INFO")
}
