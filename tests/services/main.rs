//! Services stay up through a drain or a move, and a failure leaves the fleet as it was.

#[path = "../support/mod.rs"]
mod support;

mod attaching;
mod hosts;
mod notes;
mod site;
mod steering;
mod swaps;
mod tasks;
mod vetoes;
mod watch;
