//! Finding a resource's claims on a cluster and its providers.

use std::collections::BTreeSet;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::model::resources::{Cluster, ProviderStatus};
use crate::model::snapshot::Snapshot;
use crate::plan::{Context, Gate};
use crate::stored::claim::{Claims, Occasion, Subject};
use crate::stored::id::Digest;

/// Properties don't name what earlier generations claimed, so every attached provider is searched.
/// After one search on fresh reads, only the providers that mattered are read again.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Scope {
    /// Providers on which this resource has had a claim.
    #[serde(rename = "Providers")]
    pub claimed: BTreeSet<String>,
    is_searched: bool,
    has_recalled: bool,
}

impl Scope {
    pub fn forget_looks(&mut self) {
        self.is_searched = false;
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
        self.is_searched |= me.has_fresh_reads(world, now);

        if let Some(cluster) = cluster {
            let subjects = [Subject::Fargate, Subject::FargateSpot, Subject::Default];
            holdings.extend(subjects.map(|subject| Claims::read(&cluster.tagged, subject)));
        }
        Ok(holdings)
    }

    /// A request that died may have detached a dropped generation's provider, which nothing then
    /// names. So the whole account is searched, unless the resource has seen nothing but its Create.
    /// Returns whether that found more.
    pub fn recall(
        &mut self,
        holdings: &[Claims],
        cluster: Digest,
        world: &Snapshot,
        me: &Context,
    ) -> Gate<bool> {
        let is_leaving =
            |claims: &Claims| claims.of(me.holder).any(|claim| claim.cluster == cluster && !claim.is_held());
        let known = self.claimed.len();
        let mut own = holdings.iter().flat_map(|claims| claims.of(me.holder));
        if !self.has_recalled && own.any(|claim| !claim.is_held() || claim.occasion != Occasion::First) {
            let all =
                world.all_providers()?.map(|provider| Claims::read(&provider.tagged, Subject::Provider));
            self.claimed.extend(all.filter(is_leaving).map(|claims| claims.on.name.clone()));
        }
        self.has_recalled = true;
        Ok(self.claimed.len() > known)
    }
}
