//! Plain data, with no SDK type and no I/O.

pub mod action;
pub mod blocker;
pub mod command;
pub mod fault;
pub mod freshness;
pub mod placement;
pub mod resources;
pub mod schedule;
pub mod settings;
pub mod snapshot;
pub mod spec;
pub mod stacks;
pub mod strategy;
pub mod template;
