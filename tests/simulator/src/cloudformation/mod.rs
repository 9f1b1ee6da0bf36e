//! CloudFormation: single requests and their answers, whole stacks, and the calls that read them.
//! `CLOUDFORMATION.md` is the manual.

pub(crate) mod answer;
mod change_set;
mod conditions;
mod deletion;
mod kept;
mod ledger;
mod native;
mod order;
mod outcome;
mod pretend;
pub(crate) mod properties;
pub(crate) mod reads;
pub(crate) mod registry;
mod render;
pub(crate) mod request;
mod resource;
pub(crate) mod stack;
mod status;
mod switches;
pub(crate) mod template;
mod update;

/// What tests use.
pub(crate) mod public {
    pub use super::answer::{Answer, AnswerStatus};
    pub use super::conditions::{Condition, Policy};
    pub use super::outcome::{Outcome, StackEvent};
    pub use super::pretend::Phase;
    pub use super::request::{Request, SentRequest};
    pub use super::stack::{Stack, StackOptions};
    pub use super::status::StackStatus;
    pub use super::switches::StackSwitches;
    pub use super::template::Template;
}
