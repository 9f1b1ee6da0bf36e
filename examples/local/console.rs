//! Prints log lines for a person: the simulated time, who speaks, and the message.

use std::fmt::Debug;
use std::io::Write;

use tokio::time::Instant;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::Context;
use tracing_subscriber::{Layer, prelude::*};

const FUNCTION: &str = "cluster_capacity_providers";

struct Console {
    started: Instant,
}

pub fn init() {
    let speakers = [FUNCTION, "account", "answer", "stack"].map(|target| (target, Level::INFO));
    let console = Console { started: Instant::now() };
    tracing_subscriber::registry().with(console).with(Targets::new().with_targets(speakers)).init();
}

pub fn heading(text: &str) {
    print(&format!("\n{text}"));
}

impl<S: Subscriber> Layer<S> for Console {
    fn on_event(&self, event: &Event, _: Context<S>) {
        let mut message = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() == "message" {
                message = format!("{value:?}");
            }
        });
        let target = event.metadata().target();
        let speaker = if target.starts_with(FUNCTION) { "function" } else { target };
        let seconds = self.started.elapsed().as_secs();
        print(&format!("  {:02}:{:02}  {speaker:8}  {message}", seconds / 60, seconds % 60));
    }
}

/// A reader such as `head` may close the pipe early, which is no reason to panic.
fn print(line: &str) {
    writeln!(std::io::stdout(), "{line}").ok();
}
