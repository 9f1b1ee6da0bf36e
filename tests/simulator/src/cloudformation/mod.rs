//! CloudFormation: single requests and their answers, and whole stacks.

pub(crate) mod answer;
mod native;
mod order;
pub(crate) mod properties;
pub(crate) mod request;
mod resource;
pub(crate) mod stack;
pub(crate) mod template;
