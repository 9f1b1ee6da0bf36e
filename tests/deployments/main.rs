//! Whole deployments: what a Delete does depends on why CloudFormation sent it.

#[path = "../support/mod.rs"]
mod support;

mod defaults;
mod first_release;
mod kept_fleets;
mod policies;
mod requests;
mod setbacks;
mod site;
