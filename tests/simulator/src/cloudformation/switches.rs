//! Behaviour of CloudFormation for which no evidence was found.

#[derive(Clone, Debug, Default)]
pub struct StackSwitches {}

impl StackSwitches {
    pub fn random(_rng: &mut fastrand::Rng) -> Self {
        Self {}
    }
}
