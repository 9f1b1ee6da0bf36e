//! Finding a resource's claims on a cluster and its providers.

use std::collections::BTreeSet;
use std::time::SystemTime;

use super::{Context, Gate};
use crate::model::claim::{Claims, Subject};
use crate::model::resources::{Cluster, ProviderStatus};
use crate::model::snapshot::Snapshot;

/// Properties don't name what earlier generations claimed, so every attached provider is searched.
/// After one search on fresh reads, only the providers that mattered are read again.
pub struct Scope {
    /// Providers on which this resource has had a claim.
    pub claimed: BTreeSet<String>,
    is_searched: bool,
}

impl Scope {
    pub fn new(me: &Context) -> Self {
        Self { claimed: me.memory.providers.clone(), is_searched: false }
    }

    pub fn holdings<'w, 'n>(
        &mut self,
        world: &'w Snapshot,
        cluster: Option<&'w Cluster>,
        named: impl IntoIterator<Item = &'n String>,
        me: &Context,
        now: SystemTime,
    ) -> Gate<Vec<Claims<'w>>> {
        let mut names: Vec<&str> = named.into_iter().map(String::as_str).collect();
        let attached =
            cluster.filter(|_| !self.is_searched).into_iter().flat_map(|cluster| &cluster.providers);
        names.extend(attached.chain(&self.claimed).map(String::as_str));
        let providers = world.providers(names)?.into_values();
        let mut holdings: Vec<_> = providers
            .filter(|provider| provider.status != ProviderStatus::Inactive && provider.group.is_some())
            .map(|provider| Claims::read(&provider.tagged, Subject::Provider))
            .collect();
        let claimed = holdings.iter().filter(|claims| claims.of(me.holder).next().is_some());
        self.claimed.extend(claimed.map(|claims| claims.on.name.clone()));
        self.is_searched |= me.schedule.is_fresh(now);

        if let Some(cluster) = cluster {
            let subjects = [Subject::Fargate, Subject::FargateSpot, Subject::Default];
            holdings.extend(subjects.map(|subject| Claims::read(&cluster.tagged, subject)));
        }
        Ok(holdings)
    }
}
