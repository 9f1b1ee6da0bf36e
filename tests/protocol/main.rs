//! What CloudFormation sends and what it gets back: input, attaching, and answering in time.

mod alerts;
mod answers;
mod attaching;
mod bootstrap;
mod deadlines;
mod deliveries;
#[path = "../teardown/fixture.rs"]
mod fixture;
mod input;
mod partitions;
mod samples;
mod schedule;
#[path = "../support/mod.rs"]
mod support;

// The parts of `cargo run --example local`.
#[path = "../../examples/local/demo.rs"]
mod demo;
#[path = "../../examples/local/event.rs"]
mod event;
#[path = "../../examples/local/replay.rs"]
mod replay;
#[path = "../../examples/local/seed.rs"]
mod seed;
