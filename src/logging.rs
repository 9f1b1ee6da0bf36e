//! JSON logs that never hold the signed response URL.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Logs to standard output at the level that Lambda's logging configuration gives.
pub fn init() {
    let level = match std::env::var("AWS_LAMBDA_LOG_LEVEL").unwrap_or_default().trim() {
        fatal if fatal.eq_ignore_ascii_case("FATAL") => Level::ERROR,
        other => other.parse().unwrap_or(Level::INFO),
    };
    // The runtime and the SDK print whole events at their lower levels, signed URL included.
    let targets =
        Targets::new().with_default(level.min(Level::WARN)).with_target(env!("CARGO_CRATE_NAME"), level);
    let json = tracing_subscriber::fmt::layer().json().flatten_event(true).with_span_list(false);
    tracing_subscriber::registry().with(json).with(targets).init();
}
