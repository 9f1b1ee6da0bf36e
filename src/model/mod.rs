//! Plain data, with no SDK type and no I/O.

pub mod action;
pub mod blocker;
pub mod claim;
pub mod drain_record;
pub mod fault;
pub mod id;
pub mod intent;
pub mod memory;
pub mod resources;
pub mod schedule;
pub mod settings;
pub mod snapshot;
pub mod spec;
pub mod strategy;
pub mod tags;
