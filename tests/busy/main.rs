//! A large or busy account, and input that is too large or that the JSON parser refuses.

#[path = "../teardown/fixture.rs"]
mod fixture;
#[path = "../support/mod.rs"]
mod support;

mod failed_reads;
mod fargate;
mod many_clusters;
mod throttling;
mod unreadable_input;
