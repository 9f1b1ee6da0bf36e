//! The real `ecs-capacity` against the simulator on a loopback port.

mod check;
mod comparison;
mod errors;
mod events;
mod harness;
mod requests;
mod status;
#[path = "../support/mod.rs"]
mod support;
mod teardown;
