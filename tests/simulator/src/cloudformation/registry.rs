//! What CloudFormation knows of its stacks.

use crate::{Caller, Violation, World};

#[derive(Default)]
pub(crate) struct Registry {}

impl World {
    pub(crate) fn note_termination(&mut self, _instance: &str, _blame: Option<&Caller>) {}

    pub(crate) fn kept_instances_terminated(&self) -> Vec<Violation> {
        let _ = &self.stacks;
        Vec::new()
    }
}
