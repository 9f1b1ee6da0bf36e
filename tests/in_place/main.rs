//! Scaling settings and service strategies that change in place.

#[path = "../sharing/resource.rs"]
mod resource;
#[path = "../support/mod.rs"]
mod support;

mod services;
mod services_ownership;
mod setbacks;
mod settings;
mod settings_ownership;
mod setup;
mod whole_stack;
