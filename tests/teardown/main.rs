//! What a Delete does to a fleet, with the real handler and the simulator on paused time.

mod already_gone;
mod busy_clusters;
mod fixture;
mod large_fleets;
mod obstacles;
mod on_delete;
mod records;
mod scenarios;
mod shortcuts;
mod strangers;
#[path = "../support/mod.rs"]
mod support;
mod tasks;
mod undo;
mod vetoes;
