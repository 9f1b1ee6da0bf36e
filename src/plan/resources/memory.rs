//! Everything that a job remembers from one pass to the next.
//!
//! A job is its command, its context and this. It is stored in the checkpoint, so the names of these
//! fields, and of those inside them, are a stored format. A new field needs a default.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::spec::ClusterRef;
use crate::plan::drain::Progress;
use crate::plan::ownership::search::Scope;
use crate::plan::resources::in_place::Claiming;
use crate::plan::resources::providers::apply::Attaching;
use crate::plan::resources::providers::delete::Retiring;
use crate::plan::resources::service::Unsteering;
use crate::plan::resources::settings::{Tuning, Untuning};
use crate::plan::services::rollouts::Rollouts;

/// A reverse Update is followed by a removal, so one request can use the parts of two jobs.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Memory {
    // Attaching providers.
    pub(in crate::plan) attaching: Option<Attaching>,

    // Retiring them.
    pub(in crate::plan) retiring: Retiring,
    #[serde(flatten)]
    pub(in crate::plan) scope: Scope,
    #[serde(flatten)]
    pub(in crate::plan) drain: Progress,
    /// The providers whose groups CloudFormation may go on to delete even if the request fails.
    pub(in crate::plan) doomed: BTreeSet<String>,

    // A provider's settings, and a service's strategy.
    pub(in crate::plan) claiming: Claiming,
    pub(in crate::plan) tuning: Tuning,
    pub(in crate::plan) untuning: Untuning,
    /// A Batch environment is replaced by its cluster.
    pub(in crate::plan) service_cluster: Option<ClusterRef>,
    pub(in crate::plan) unsteering: Unsteering,

    // Moving services, in a swap or for a strategy.
    #[serde(flatten)]
    pub(in crate::plan) rollouts: Rollouts,
}

impl Memory {
    /// Forgets what was only seen to be true at the time, such as that hosts were empty.
    pub fn forget_looks(&mut self) {
        self.attaching.iter_mut().for_each(Attaching::forget_looks);
        self.retiring.forget_looks();
        self.scope.forget_looks();
        self.drain.forget_looks();
        self.claiming.inquiry.forget_looks();
    }

    /// Forgets what grows with the fleet. A drain then learns it again, or takes the careful course.
    pub fn forget_instances(&mut self) {
        self.drain.forget_instances();
    }
}
