//! CloudFormation custom resources that attach, share, swap and drain ECS capacity providers.
//!
//! - [`custom_resource`] turns CloudFormation's event into a job, and answers or hands the work on.
//! - [`engine`] is the loop: observe, plan, execute.
//! - [`plan`] makes every decision, with no I/O and no clock.
//! - [`model`] is plain data: what was asked, what was seen, what to do and what blocks.
//! - [`stored`] has every format that outlives an invocation.
//! - [`check`] compares every claim with what is there.
//! - [`aws`] is the only code that knows the SDK.
//!
//! The resources and the command line are the public interface. This library is not.

pub mod aws;
pub mod check;
#[cfg(feature = "cli")]
pub mod cli;
pub mod clock;
pub mod custom_resource;
pub mod engine;
pub mod logging;
pub mod model;
pub mod plan;
pub mod stored;
