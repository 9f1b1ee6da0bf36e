//! Things that stacks claim, each beside the value that it has now.

use super::finding::{Finding, FindingKind};
use crate::model::resources::{Cluster, Provider, ProviderUpdate, Service};
use crate::model::settings::{self, ENABLED, Field, Settings};
use crate::model::spec::Kind;
use crate::model::strategy::{FARGATE, FARGATE_SPOT, Strategy};
use crate::stored::claim::{Claim, Claims, Subject};
use crate::stored::id::Digest;

pub struct Claimed<'a> {
    pub claims: Claims<'a>,
    /// `None` if the claims are for none of the clusters that were read.
    pub cluster: Option<&'a Cluster>,
    present: Present<'a>,
}

#[derive(Clone, Copy)]
enum Present<'a> {
    /// The cluster's list says.
    Attachment,
    Default(&'a Strategy),
    Settings(&'a Provider),
    Strategy(&'a Service),
}

impl<'a> Claimed<'a> {
    /// The cluster's default strategy, its Fargate providers and its services' strategies.
    pub fn in_cluster(cluster: &'a Cluster, services: impl IntoIterator<Item = &'a Service>) -> Vec<Self> {
        let claimed = |on, subject, present| Self {
            claims: Claims::read(on, subject),
            cluster: Some(cluster),
            present,
        };
        let mut all = vec![
            claimed(&cluster.tagged, Subject::Default, Present::Default(&cluster.default_strategy)),
            claimed(&cluster.tagged, Subject::Fargate, Present::Attachment),
            claimed(&cluster.tagged, Subject::FargateSpot, Present::Attachment),
        ];
        let live = services.into_iter().filter(|service| !service.is_being_deleted);
        all.extend(live.map(|it| claimed(&it.tagged, Subject::Strategy, Present::Strategy(it))));
        all
    }

    /// The provider's attachment and its settings.
    pub fn on_provider(provider: &'a Provider, clusters: &[&'a Cluster]) -> [Self; 2] {
        let claims = Claims::read(&provider.tagged, Subject::Provider);
        let attached_to = || clusters.iter().copied().find(|cluster| cluster.has(&provider.tagged.name));
        let cluster = match claims.owner().or(claims.all.first()) {
            Some(claim) => clusters.iter().copied().find(|it| Digest::of([it.name()]) == claim.cluster),
            None => attached_to(),
        };
        let tuning = Claims::read(&provider.tagged, Subject::Settings);
        [
            Self { claims, cluster, present: Present::Attachment },
            Self {
                claims: tuning,
                cluster: cluster.or_else(attached_to),
                present: Present::Settings(provider),
            },
        ]
    }

    /// How what is there differs from what its owner asked for. Claims abbreviate providers' names, so
    /// `providers` are those that a strategy may have meant.
    pub fn difference(&self, providers: &[&Provider]) -> Option<Finding> {
        let held = self.claims.held_by(self.claims.owner()?.holder.stack);
        // A generation that has been replaced asks for nothing any more.
        let claim = held.last().filter(|claim| claim.successor.is_none())?;
        let strategies = |kind, present: &Strategy, launch_type: Option<&str>| {
            let wants = claim.wants.as_ref().filter(|wants| **wants != present.save())?;
            let found = launch_type.filter(|_| present.is_empty()).map(|name| format!("launch type {name}"));
            Some((kind, describe_saved(wants, providers), found.unwrap_or_else(|| present.to_string())))
        };
        let (kind, wanted, found) = match self.present {
            Present::Attachment => {
                let provider = self.claims.provider()?;
                let Some(cluster) = self.cluster else {
                    let mend =
                        format!("delete stack {}, or update it to name another cluster", claim.stack_name);
                    let kind = FindingKind::ClusterDeleted;
                    return Some(self.finding(kind, Some(claim), "attached", "its cluster deleted", mend));
                };
                let wanted = format!("attached to cluster {}", cluster.name());
                (!cluster.has(provider))
                    .then(|| (FindingKind::ProviderDetached, wanted, "not attached".to_owned()))?
            }
            Present::Default(present) => strategies(FindingKind::DefaultChanged, present, None)?,
            Present::Strategy(Service { primary, .. }) => {
                strategies(FindingKind::StrategyChanged, &primary.strategy, primary.launch_type.as_deref())?
            }
            Present::Settings(provider) => {
                let mut wanted = Settings::new();
                wanted
                    .extend(held.iter().filter_map(|claim| settings::load(claim.wants.as_ref()?)).flatten());
                wanted.retain(|field, value| provider.settings.get(field) != Some(value));
                let mut found = provider.settings.clone();
                found.retain(|field, _| wanted.contains_key(field));
                (!wanted.is_empty() && provider.update != ProviderUpdate::InProgress).then(|| {
                    (FindingKind::SettingsChanged, describe_settings(&wanted), describe_settings(&found))
                })?
            }
        };
        let mend = format!(
            "change any property of the {} in stack {}, such as ServiceTimeout, and deploy; or put the new value \
             in that template",
            self.kind().resource_type(),
            claim.stack_name
        );
        Some(self.finding(kind, Some(claim), wanted, found, mend))
    }

    fn kind(&self) -> Kind {
        match self.present {
            Present::Attachment | Present::Default(_) => Kind::Providers,
            Present::Settings(_) => Kind::Settings,
            Present::Strategy(_) => Kind::Service,
        }
    }

    pub(super) fn finding(
        &self,
        kind: FindingKind,
        claim: Option<&Claim>,
        wanted: impl Into<String>,
        found: impl Into<String>,
        mend: String,
    ) -> Finding {
        Finding {
            kind,
            cluster: self.cluster.map(|cluster| cluster.name().to_owned()),
            subject: self.claims.describe(),
            stack: claim.map(|claim| claim.stack_name.clone()),
            wanted: wanted.into(),
            found: found.into(),
            mend,
            holder: claim.map(|claim| claim.holder.stack),
            is_about_a_service: self.kind() == Kind::Service,
        }
    }
}

fn describe_saved(saved: &str, providers: &[&Provider]) -> String {
    let names = providers.iter().map(|provider| provider.tagged.name.as_str()).chain([FARGATE, FARGATE_SPOT]);
    let known = Strategy::load(saved, &Vec::from_iter(names.map(str::to_owned))).unwrap_or_default();
    match known {
        whole if whole.save() == saved => whole.to_string(),
        none if none.is_empty() => "a provider that has been deleted".to_owned(),
        part => format!("{part}, and a provider that has been deleted"),
    }
}

fn describe_settings(settings: &Settings) -> String {
    let describe = |(field, value): (&Field, &u32)| match field {
        Field::Status | Field::ManagedTerminationProtection | Field::ManagedDraining => {
            format!("{field} {}", if *value == ENABLED { "ENABLED" } else { "DISABLED" })
        }
        _ => format!("{field} {value}"),
    };
    settings.iter().map(describe).collect::<Vec<_>>().join(", ")
}
