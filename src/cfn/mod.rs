//! CloudFormation's custom resource protocol.

pub mod answer;
pub mod continuation;
pub mod properties;
mod reader;
pub mod request;
pub mod response_url;

pub use answer::Answer;
pub use request::Request;
