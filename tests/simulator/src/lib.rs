//! ECS, Auto Scaling, Lambda and CloudFormation, modelled for tests. `README.md` is the manual.
//!
//! - `world` holds the resources and advances them through timed events.
//! - `api` speaks the wire protocols, and applies faults and rate limits.
//! - `lambda` invokes the function under test, and `cloudformation` sends it requests.
//! - `invariants` and `displacement` check the product's promises as things happen.

mod api;
mod cloudformation;
mod connector;
mod displacement;
mod error;
mod faults;
mod invariants;
mod lambda;
mod log;
mod params;
mod server;
mod simulator;
mod switches;
mod world;

pub use cloudformation::public::*;
pub use connector::Connector;
pub use error::ApiError;
pub use faults::{Faults, Rule};
pub use lambda::runtime_api::verbatim;
pub use lambda::{Invocation, InvocationEnd, InvocationRecord};
pub use log::{Call, CallOutcome, Caller, Permission, Violation, ViolationKind};
pub use params::{Bucket, Params, Rate};
pub use server::Server;
pub use simulator::Simulator;
pub use switches::{Rollback, Switches};
pub use world::model::*;
pub use world::specs::*;
pub use world::{CDK_DRAIN_HOOK, CDK_DRAIN_TIME, Refresh, RollingUpdate, Seed, World};

/// The name under which the PUT of an answer appears in rules and in the call log.
pub const UPLOAD: &str = "UploadAnswer";

/// The only Lambda function that exists.
pub const FUNCTION_NAME: &str = "capacity-providers";

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
