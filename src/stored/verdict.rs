//! Whether CloudFormation is about to delete a group or a cluster.

use std::mem::discriminant;

use serde::{Deserialize, Serialize};
use strum::Display;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    Going,
    MayBeGoing(Doubt),
    Stays(Keeper),
}

/// Why it can't be learned whether CloudFormation deletes a resource.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, Serialize, Deserialize)]
pub enum Doubt {
    #[strum(to_string = "its policy was in an earlier template")]
    EarlierTemplate,
    #[strum(to_string = "a retried or forced deletion can keep any resource")]
    RetriedDeletion,
    #[strum(to_string = "its policy or condition could not be resolved")]
    Unresolved,
    #[strum(to_string = "its template could not be parsed")]
    Unparsable,
    #[strum(to_string = "its stack's last update failed")]
    FailedUpdate,
    #[strum(to_string = "the deploy has not reached its cleanup")]
    BeforeCleanup,
    #[strum(to_string = "CloudFormation's records of it are incomplete")]
    IncompleteRecords,
}

/// Why a resource stays.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, Serialize, Deserialize)]
pub enum Keeper {
    #[strum(to_string = "no stack made it")]
    NoStack,
    #[strum(to_string = "another stack made it")]
    OtherDeployment,
    #[strum(to_string = "CloudFormation is not deleting it")]
    NotDeleted,
    #[strum(to_string = "CloudFormation gave up on deleting it")]
    Abandoned,
    #[strum(to_string = "its policy retains it")]
    Policy,
    #[strum(to_string = "it has deletion protection")]
    DeletionProtection,
}

impl Verdict {
    pub fn stays(self) -> bool {
        matches!(self, Self::Stays(_))
    }

    fn likelihood(&self) -> u8 {
        match self {
            // Below the other keepers, so that `or` gives the reason that says more.
            Self::Stays(Keeper::NotDeleted) => 0,
            Self::Stays(_) => 1,
            Self::MayBeGoing(_) => 2,
            Self::Going => 3,
        }
    }

    /// For a resource that goes only if both of two things happen.
    pub fn and(self, other: Self) -> Self {
        std::cmp::min_by_key(self, other, Self::likelihood)
    }

    /// For a resource that goes if either of two things happens.
    pub fn or(self, other: Self) -> Self {
        std::cmp::max_by_key(other, self, Self::likelihood)
    }

    /// For when it isn't known which of two verdicts applies.
    pub fn if_agreed_with(self, other: Self, doubt: Doubt) -> Self {
        if discriminant(&self) == discriminant(&other) { self } else { Self::MayBeGoing(doubt) }
    }
}
