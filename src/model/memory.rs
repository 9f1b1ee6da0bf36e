//! The little that a continuation needs and can't read back from AWS.

use std::collections::BTreeSet;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Memory {
    /// The deployments started so far. Without them, one that ECS rolled back would be started again.
    pub deployments: BTreeSet<String>,
    /// The providers found with a claim. Once an older generation's is detached, nothing else names it.
    pub providers: BTreeSet<String>,
}
