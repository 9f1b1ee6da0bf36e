//! One deploy replaces a whole fleet, or fails and leaves the old one as it was.

#[path = "../support/mod.rs"]
mod support;

mod foresight;
mod moves;
mod progress;
mod refresh;
mod setbacks;
mod site;
mod sizes;
