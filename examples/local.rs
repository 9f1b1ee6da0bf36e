//! Runs the real handler against the embedded simulator, with no AWS account and no network.
//!
//! ```text
//! cargo run --example local                          # two stacks: one fleet is drained, one retained
//! cargo run --example local -- events/delete.json    # requests from files, in the order given
//! ```

#[path = "local/console.rs"]
mod console;
#[path = "local/demo.rs"]
mod demo;
#[path = "local/event.rs"]
mod event;
#[path = "local/replay.rs"]
mod replay;
#[path = "local/seed.rs"]
mod seed;
#[path = "../tests/support/mod.rs"]
mod support;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use event::Event;
use replay::Replay;

const USAGE: &str = "Usage: cargo run --example local -- [EVENT.json]...

Replays CloudFormation requests against a simulated account that has whatever they name.
events/ has samples. With no file, it deletes two stacks, one of which retains its fleet.";

// Time is paused, and jumps ahead whenever everything is waiting.
#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> ExitCode {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    if paths.iter().any(|path| path == Path::new("--help") || path == Path::new("-h")) {
        println!("{USAGE}");
        return ExitCode::SUCCESS;
    }
    let events: Vec<_> = match paths.iter().map(|path| Event::read(path)).collect() {
        Ok(events) => events,
        Err(problem) => {
            eprintln!("error: {problem}");
            return ExitCode::from(2);
        }
    };

    console::init();
    console::heading("Everything here is simulated, the minutes and seconds on the left included.");
    if events.is_empty() {
        play_stories().await;
    } else {
        replay(&events).await;
    }
    ExitCode::SUCCESS
}

async fn play_stories() {
    let sim = support::simulator();
    for story in &demo::STORIES {
        console::heading(story.title);
        story.play(&sim).await;
    }
    sim.assert_no_violations();
}

async fn replay(events: &[Event]) {
    let mut replay = Replay::in_account_of(&events[0]);
    for event in events {
        console::heading(&event.to_string());
        replay.send(event).await;
    }
    if let Some(last) = events.last().filter(|last| replay.has_retired(last)) {
        console::heading("CloudFormation deletes the rest of the stack");
        replay.delete_rest(last).await;
    }
    replay.sim.assert_no_violations();
}
