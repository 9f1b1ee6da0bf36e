//! From the claims on a cluster back to the resources that made them, and to their Deletes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use super::preview::{context, schedule};
use super::survey::Survey;
use crate::model::command::{Command, Verb};
use crate::model::snapshot::{Need, Snapshot};
use crate::model::spec::{Kind, Parsed, ProvidersSpec};
use crate::model::stacks::Stack;
use crate::plan::{Job, Premise, job_for};
use crate::stored::claim::{Claim, Claims, Subject};
use crate::stored::id::{Digest, Generation, PhysicalId};

/// A claim doesn't record `ServiceTimeout`, so this is CloudFormation's default.
pub const ASSUMED_TIMEOUT: Duration = Duration::from_secs(3600);

/// What one generation of one resource holds.
pub struct Holding {
    pub generation: Generation,
    /// The latest of its claims.
    pub claim: Claim,
    pub providers: BTreeSet<String>,
}

impl Holding {
    pub fn all_in(survey: &Survey) -> Vec<Self> {
        let cluster = survey.cluster.name();
        let mut subjects = Vec::new();
        for subject in [Subject::Default, Subject::Fargate, Subject::FargateSpot] {
            subjects.push((
                Kind::Providers,
                cluster.to_owned(),
                Claims::read(&survey.cluster.tagged, subject),
            ));
        }
        for (name, provider) in &survey.providers {
            let claims = |subject| Claims::read(&provider.tagged, subject);
            subjects.push((Kind::Providers, cluster.to_owned(), claims(Subject::Provider)));
            subjects.push((Kind::Settings, (*name).to_owned(), claims(Subject::Settings)));
        }
        for (name, service) in &survey.services {
            let claims = Claims::read(&service.tagged, Subject::Strategy);
            subjects.push((Kind::Service, format!("{cluster}/{name}"), claims));
        }

        let mut holdings = BTreeMap::new();
        for (kind, target, claims) in subjects {
            let is_here = |claim: &&Claim| kind == Kind::Settings || claim.cluster == Digest::of([cluster]);
            for claim in claims.all.iter().filter(is_here) {
                let holding = holdings.entry(claim.generation).or_insert_with(|| Self {
                    generation: Generation { kind, digest: claim.generation, target: target.clone() },
                    claim: claim.clone(),
                    providers: BTreeSet::new(),
                });
                if claim.time > holding.claim.time {
                    holding.claim = claim.clone();
                }
                holding.providers.extend(claims.provider().map(str::to_owned));
            }
        }
        holdings.into_values().collect()
    }

    /// What the resource is about, in place of its logical id, which a claim has only as a hash.
    pub fn subject(&self) -> String {
        match self.generation.kind {
            Kind::Providers if self.providers.is_empty() => "the default strategy".to_owned(),
            Kind::Providers => self.providers.iter().cloned().collect::<Vec<_>>().join(", "),
            Kind::Settings | Kind::Service => self.generation.target.clone(),
        }
    }

    /// The stack that made the claim, unless CloudFormation no longer knows it by its name.
    pub fn stack<'w>(&self, world: &'w Snapshot) -> Result<Option<&'w Stack>, Need> {
        let named = world.stacks.stack(&self.claim.stack_name)?;
        Ok(named.filter(|stack| stack.has_made(&self.claim)))
    }

    /// That stack's id, or else one that CloudFormation won't know either.
    pub fn stack_id(&self, world: &Snapshot) -> Result<String, Need> {
        let unknown = || format!("unknown-{}", self.claim.holder.stack);
        Ok(self.stack(world)?.map_or_else(unknown, |stack| stack.id.clone()))
    }

    pub fn is_same_resource(&self, other: &Self) -> bool {
        self.claim.holder == other.claim.holder && self.generation.target == other.generation.target
    }

    /// The job of this generation's Delete, were it sent at `now`. `all` has its other generations.
    pub fn delete(&self, all: &[Self], stack_id: &str, premise: Premise, now: SystemTime) -> Box<dyn Job> {
        let generations = all.iter().filter(|other| other.is_same_resource(self));
        let providers = generations.flat_map(|holding| &holding.providers).cloned().collect();
        let id = Some(PhysicalId::Generation(self.generation.clone()));
        let command = match self.generation.kind {
            // The names lead to a provider that was detached by hand.
            Kind::Providers => {
                let spec = ProvidersSpec { providers, move_services: true, ..ProvidersSpec::default() };
                Command::Providers(Verb::Delete(Parsed::unknown(spec), id))
            }
            Kind::Settings => Command::Settings(Verb::Delete(Parsed::unknown(Default::default()), id)),
            Kind::Service => Command::Service(Verb::Delete(Parsed::unknown(Default::default()), id)),
        };
        let request = Digest::of(["preview", &self.generation.digest.to_string()]);
        job_for(
            command,
            context(self.claim.holder, stack_id, premise, request, schedule(now, ASSUMED_TIMEOUT)),
        )
    }
}
