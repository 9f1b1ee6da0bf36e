//! CloudFormation: single requests and their answers, and whole stacks.

pub(crate) mod answer;
mod native;
mod order;
pub(crate) mod properties;
pub(crate) mod reads;
pub(crate) mod registry;
pub(crate) mod request;
mod resource;
pub(crate) mod stack;
mod switches;
pub(crate) mod template;

/// What tests use.
pub(crate) mod public {
    pub use super::answer::{Answer, AnswerStatus};
    pub use super::request::{Request, SentRequest};
    pub use super::stack::{Outcome, Stack, StackEvent, StackStatus};
    pub use super::switches::StackSwitches;
    pub use super::template::Template;
}
