//! The real `ecs-capacity` against the simulator on a loopback port.

mod agreement;
mod change_sets;
mod check;
mod comparison;
mod drain;
mod drain_beside_stacks;
mod errors;
mod events;
mod harness;
mod policies;
mod requests;
mod signals;
mod stack_deletes;
mod status;
#[path = "../support/mod.rs"]
mod support;
mod teardown;
