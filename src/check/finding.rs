//! One difference, with its mend.

use std::fmt;

use serde::Serialize;

use crate::stored::id::Digest;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FindingKind {
    ProviderDetached,
    DefaultChanged,
    SettingsChanged,
    StrategyChanged,
    StackDeleted,
    ClusterDeleted,
    UnfinishedDelete,
    AbandonedDrain,
    UnreadableClaim,
}

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub kind: FindingKind,
    /// `None` if nothing leads to a cluster that exists.
    pub cluster: Option<String>,
    /// Such as "capacity provider blue".
    pub subject: String,
    pub stack: Option<String>,
    pub wanted: String,
    pub found: String,
    pub mend: String,
    /// The stack, as claims name it.
    #[serde(skip)]
    pub(super) holder: Option<Digest>,
    #[serde(skip)]
    pub(super) is_about_a_service: bool,
}

impl Finding {
    pub(super) fn is_like(&self, other: &Self) -> bool {
        (self.kind, &self.cluster, &self.subject, self.holder)
            == (other.kind, &other.cluster, &other.subject, other.holder)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { subject, wanted, found, mend, .. } = self;
        write!(f, "{subject}: wanted {wanted}; found {found}; to mend it, {mend}")
    }
}
