//! CloudFormation's custom resource protocol: an event comes in, and an answer or a hand-off goes out.

pub mod answer;
mod command;
pub mod event;
pub mod handler;
mod metrics;
pub mod properties;
mod reader;
pub mod request;
pub mod response_url;
mod scheduled;
#[cfg(test)]
mod schema;
mod work;

pub use answer::Answer;
pub use request::Request;
