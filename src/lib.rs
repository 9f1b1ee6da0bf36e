//! CloudFormation custom resources that attach, share, swap and drain ECS capacity providers.
//!
//! ```text
//! event -> cfn::Request -> plan::job_for -> [ observe -> plan -> execute ]* -> cfn::Answer
//! ```
//!
//! - [`handler`] runs one invocation: it answers CloudFormation or hands the work on.
//! - [`reconcile`] is the loop.
//! - [`cfn`] speaks CloudFormation's protocol and reads the properties.
//! - [`model`] is plain data: what was asked, what was seen, what to do and what blocks.
//! - [`plan`] makes every decision, with no I/O and no clock.
//! - [`aws`] is the only code that knows the SDK.
//!
//! The resources and the command line are the public interface. This library is not.

pub mod aws;
pub mod cfn;
#[cfg(feature = "cli")]
pub mod cli;
pub mod clock;
pub mod handler;
pub mod logging;
pub mod model;
pub mod plan;
pub mod reconcile;
