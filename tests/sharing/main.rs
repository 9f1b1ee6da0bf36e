//! Stacks that share a cluster, and providers that are swapped and rolled back.

#[path = "../support/mod.rs"]
mod support;

mod adoption;
mod cancellation;
mod clusters;
mod contract;
mod crowd;
mod fargate;
mod foresight;
mod ids;
mod limits;
mod moves;
mod ownership;
mod resource;
mod rollback;
mod setup;
mod siblings;
mod stored_v1;
mod swaps;
mod takeovers;
mod turns;
mod updates;
