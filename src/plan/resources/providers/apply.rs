//! Create and Update of `Custom::ClusterCapacityProviders`. They only ever add: providers, and in a swap hosts.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::model::action::Action;
use crate::model::blocker::Blocker;
use crate::model::fault::Fault;
use crate::model::resources::{Attachments, Cluster, Group};
use crate::model::schedule::{FENCE, LONGEST_CALL};
use crate::model::snapshot::Snapshot;
use crate::model::spec::{self, ClusterRef, Kind, ProvidersSpec};
use crate::plan::cluster;
use crate::plan::drain::restore;
use crate::plan::edits::{Edits, require_room};
use crate::plan::objection::raise;
use crate::plan::ownership::acquire::{
    Claimant, Contests, Tenure, is_rolled_back_to, occasion_of_create, require_latest,
};
use crate::plan::ownership::inquiry::Inquiry;
use crate::plan::ownership::release::Removal;
use crate::plan::ownership::search::Scope;
use crate::plan::provider_list::{self, Association};
use crate::plan::resources::providers::cleanup::Cleanup;
use crate::plan::resources::providers::delete::Retire;
use crate::plan::resources::providers::foresight::foresee;
use crate::plan::resources::providers::grant::{Application, Course, Grant};
use crate::plan::resources::providers::pre_scale::{self, Growth};
use crate::plan::{Context, Gate, Job, Memory, Outcome, Step, act, fail, wait};
use crate::stored::claim::{Claims, Occasion, Subject};
use crate::stored::drain_record::DrainRecord;
use crate::stored::id::{Digest, Generation};

pub type Previous = spec::Previous<ClusterRef, ProvidersSpec>;

pub struct Attach {
    me: Context,
    spec: ProvidersSpec,
    previous: Option<Previous>,
    state: Attaching,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Attaching {
    /// A Batch environment is replaced by its cluster.
    cluster: ClusterRef,
    course: Course,
    inquiry: Inquiry,
    scope: Scope,
    tenure: Tenure,
    contests: Contests,
    association: Association,
    has_looked_since_put: bool,
    /// By when this request's claims were in place, and its providers attached.
    claimed_at: Option<SystemTime>,
}

impl Attaching {
    pub fn forget_looks(&mut self) {
        self.inquiry.forget_looks();
        self.scope.forget_looks();
    }
}

impl Attach {
    pub fn new(me: Context, cluster: ClusterRef, spec: ProvidersSpec, previous: Option<Previous>) -> Self {
        let state = me.memory.attaching.clone().unwrap_or_else(|| Attaching {
            cluster,
            course: Course::Forward,
            inquiry: Inquiry::default(),
            scope: Scope::default(),
            tenure: Tenure::default(),
            contests: Contests::default(),
            association: Association::default(),
            has_looked_since_put: false,
            claimed_at: None,
        });
        Self { me, spec, previous, state }
    }

    /// `None` until the cluster's name is known.
    fn generation(&self) -> Option<Generation> {
        let ClusterRef::Name(name) = &self.state.cluster else { return None };
        Some(Generation::new(Kind::Providers, self.me.holder, name, &self.spec.providers))
    }

    fn attach(&mut self, world: &Snapshot, now: SystemTime) -> Gate<Outcome> {
        self.state.inquiry.require_awaited(self.previous.is_none(), world, &self.me, now)?;
        let name = cluster::require_name(&mut self.state.cluster, world, &self.me, now)?;
        let generation = Generation::new(Kind::Providers, self.me.holder, &name, &self.spec.providers);
        if self.is_reversal(&generation) {
            self.state.course = Course::Reversal;
            if world.cluster(&name)?.is_none() {
                return Ok(self.outcome_without_cluster(&name));
            }
        }
        let cluster = cluster::require_active(&name, world, &self.me, now)?;
        if self.previous.is_none() && self.spec.providers.is_empty() && self.spec.strategy.is_empty() {
            return Ok(self.outcome(&name, &cluster.tagged.arn, Vec::new()));
        }

        // Nothing is written until ECS has settled, so the claims needn't be read on every poll.
        if self.state.has_looked_since_put {
            provider_list::await_settled(cluster)?;
        }
        let holdings = self.holdings(world, cluster, now)?;
        let (mut grant, cleanup) = self.claim(&generation, &holdings, cluster, world, now)?;
        let growth = match &cleanup {
            Some(cleanup) => {
                let Attaching { claimed_at, inquiry, .. } = &mut self.state;
                pre_scale::plan(cleanup, &self.spec, *claimed_at, inquiry, world, &self.me, now)?
            }
            None => Growth::default(),
        };
        self.state.has_looked_since_put = self.state.association.has_put && growth.waiting.is_empty();
        if let Some(failure) = self.failed_attachment(cluster, &grant) {
            // It may be from an earlier request, and its cause mended since.
            if self.state.association.has_put {
                return fail(failure);
            }
            grant.wish.is_retry = true;
        }
        if !growth.waiting.is_empty() {
            // Until the new hosts have shown that they work, tasks on the default still go to the old.
            grant.wish.default_strategy = None;
        }
        if grant.wish.is_met(cluster) || growth.waiting.is_empty() {
            act(growth.stages.clone())?;
        }
        match self.state.association.reach(&grant.wish, cluster, world, &self.me, now) {
            // The first instance is asked for as soon as the Put has succeeded.
            Err(Step::Act(stages)) if stages.iter().flatten().any(|it| matches!(it, Action::Put { .. })) => {
                act(stages.into_iter().chain(growth.stages))?
            }
            step => step?,
        }
        match self.changes_nothing() && !self.state.association.has_put {
            true => self.me.await_rival_claims(world, now)?,
            false => self.me.await_fresh_reads(world, now)?,
        }

        let groups = world.groups_of(&grant.wish.add)?;
        self.await_leaving_owners(&holdings, &groups, world, now)?;
        restore::put_back(&name, &groups, world)?;
        wait(growth.waiting)?;
        let mut release = Edits::default();
        for claims in holdings.iter().filter(|claims| claims.subject == Subject::Default) {
            grant.given_up.iter().for_each(|claim| release.release(claims, claim));
        }
        release.apply(now)?;
        Ok(self.outcome(&name, &cluster.tagged.arn, [grant.notes, growth.notes].concat()))
    }

    /// Whether this is an Update to the same providers and strategy. No cancelled request of the
    /// resource can then have just put others.
    fn changes_nothing(&self) -> bool {
        let old = self.previous.as_ref().filter(|_| self.given() == self.generation().as_ref());
        old.is_some_and(|Previous { old, .. }| {
            old.spec.providers == self.spec.providers && old.spec.strategy == self.spec.strategy
        })
    }

    /// Met when no Delete that was draining one of `groups` can still terminate its instances.
    ///
    /// That Delete may have read the claims just before ours was written. It ends its drain when it
    /// next reads them, and then releases its own claim. If it has died, or is slow, the fence bounds how
    /// long it can act on that old look.
    fn await_leaving_owners(
        &mut self,
        holdings: &[Claims],
        groups: &[(&str, &Group)],
        world: &Snapshot,
        now: SystemTime,
    ) -> Gate {
        let fenced_at =
            *self.state.claimed_at.get_or_insert(now) + world.freshness.wait() + FENCE + LONGEST_CALL;
        wait(groups.iter().filter(|_| now < fenced_at).filter_map(|(provider, group)| {
            let record = DrainRecord::recorded_on(&group.tagged)?;
            if record.is_by_command() {
                return Some(Blocker::CommandDrains { group: group.name().to_owned() });
            }
            let claims = holdings.iter().find(|claims| claims.provider() == Some(provider))?;
            let leaving = claims.of(record.holder).find(|claim| !claim.is_held())?;
            Some(Blocker::Drainer { group: group.name().to_owned(), stack: leaving.stack_name.clone() })
        }))
    }

    /// Met when this generation's claims are in place and nothing objects.
    fn claim<'w>(
        &mut self,
        generation: &Generation,
        holdings: &[Claims<'w>],
        cluster: &Cluster,
        world: &Snapshot,
        now: SystemTime,
    ) -> Gate<(Grant<'w>, Option<Cleanup>)> {
        let me = &self.me;
        require_latest(holdings, me)?;
        // Claims on Fargate come and go with the size of the crowd, and one on a default may be given up.
        let lasting = |claims: &&Claims| match claims.subject {
            Subject::Default => !self.spec.strategy.is_empty(),
            subject => subject == Subject::Provider,
        };
        let mut own =
            holdings.iter().filter(lasting).filter_map(|claims| claims.of_generation(generation.digest));
        self.state.tenure.require_unbroken(
            own.any(|claim| claim.is_held() && claim.request == me.request),
            me,
            now,
        )?;
        if self.is_rollback(generation, holdings) {
            self.state.course = Course::Rollback;
        }

        let is_new = |name: &&String| {
            self.state.course == Course::Forward
                && self.previous.as_ref().is_none_or(|previous| !previous.old.spec.providers.contains(*name))
        };
        let rollback_records =
            self.state.inquiry.rollback_records(self.spec.providers.iter().filter(is_new), world, me)?;
        let application = Application {
            rollback_records,
            claimant: Claimant {
                me,
                generation: generation.digest,
                cluster: Digest::of([cluster.name()]),
                adopt: self.spec.adopt,
                on_delete: self.spec.on_delete,
                occasion: match self.state.course {
                    _ if self.previous.is_none() => occasion_of_create(holdings, me),
                    Course::Rollback => Occasion::Rollback,
                    Course::Forward | Course::Reversal => Occasion::Later,
                },
            },
            spec: &self.spec,
            previous: self.previous.as_ref(),
            course: self.state.course,
            cluster,
        };
        let mut grant = application.consider(holdings, world, &mut self.state.contests, now)?;
        let edits = std::mem::take(&mut grant.edits);
        let mut objections = std::mem::take(&mut grant.objections);
        let cleanup = Cleanup::after(&application, holdings, world)?;
        if let Some(cleanup) = &cleanup {
            objections.extend(cleanup.unseen_groups(world)?);
        }
        // While a provider or a group doesn't show yet, its services would seem to have nowhere to go.
        if !edits.is_empty() && (objections.is_empty() || cleanup.is_none()) {
            let (wish, inquiry) = (&grant.wish, &mut self.state.inquiry);
            objections.extend(foresee(&application, cleanup.as_ref(), wish, holdings, inquiry, world, now)?);
        }
        raise(objections, me.schedule.started, me, now)?;
        if !edits.is_empty() {
            // No claim is written unless the intent that must follow it fits too.
            let intents = usize::from(!grant.wish.is_met(cluster) && !self.state.association.has_intent());
            require_room(&cluster.tagged, edits.new_keys_on(&cluster.tagged) + intents, now)?;
            act([
                edits.actions(now)?,
                self.state.association.announce(&grant.wish, cluster, world, me, now),
            ])?;
        }
        Ok((grant, cleanup))
    }

    fn holdings<'w>(
        &mut self,
        world: &'w Snapshot,
        cluster: &'w Cluster,
        now: SystemTime,
    ) -> Gate<Vec<Claims<'w>>> {
        let old = self.previous.iter().flat_map(|previous| &previous.old.spec.providers);
        self.state.scope.holdings(world, Some(cluster), self.spec.providers.iter().chain(old), &self.me, now)
    }

    fn given(&self) -> Option<&Generation> {
        self.previous.as_ref()?.id.as_ref()
    }

    /// The id is that of the new properties, and the old ones could not have given it.
    fn is_reversal(&self, generation: &Generation) -> bool {
        let Some(Previous { id: Some(id), old }) = &self.previous else { return false };
        let was_other_cluster =
            matches!(&old.target, Some(ClusterRef::Name(name)) if *name != generation.target);
        id == generation
            && (!old.is_valid() || was_other_cluster || old.spec.providers != self.spec.providers)
    }

    fn is_rollback(&self, generation: &Generation, holdings: &[Claims]) -> bool {
        let Some(given) = self.given().filter(|given| *given != generation) else { return false };
        let own = holdings.iter().filter_map(|claims| claims.of_generation(generation.digest));
        own.filter(|claim| claim.is_held()).any(|claim| {
            claim.successor.is_some_and(|next| next.generation == given.digest)
                || is_rolled_back_to(claim, &self.me)
        })
    }

    /// Another provider's failure is not ours, and nor is that of one we already had.
    fn failed_attachment(&self, cluster: &Cluster, grant: &Grant) -> Option<Blocker> {
        let Attachments::Failed(failures) = &cluster.attachments else { return None };
        let could_be_ours = self.state.association.has_put && !grant.added.is_empty();
        let ours = failures.iter().filter(|failure| {
            failure.provider.as_ref().map_or(could_be_ours, |provider| grant.added.contains(provider))
        });
        let details: Vec<_> = ours.map(|failure| failure.detail.as_str()).collect();
        (!details.is_empty()).then(|| Blocker::AttachmentFailed {
            cluster: cluster.name().to_owned(),
            detail: details.join(", "),
        })
    }

    fn outcome(&self, name: &str, arn: &str, notes: Vec<String>) -> Outcome {
        let attributes = [("ClusterName", name), ("ClusterArn", arn)]
            .map(|(key, value)| (key.to_owned(), value.to_owned()));
        Outcome { generation: self.generation(), attributes: attributes.into(), notes, ..Outcome::default() }
    }

    /// A rollback must be able to finish, even if the cluster has gone.
    fn outcome_without_cluster(&self, name: &str) -> Outcome {
        let place: Vec<_> = self.me.stack_id.split(':').collect();
        let part = |index| place.get(index).copied().unwrap_or_default();
        let arn = format!("arn:{}:ecs:{}:{}:cluster/{name}", part(1), part(3), part(4));
        self.outcome(name, &arn, vec![format!("cluster {name} no longer exists")])
    }
}

impl Job for Attach {
    fn plan(&mut self, world: &Snapshot, now: SystemTime) -> Gate<Outcome> {
        let step = self.attach(world, now);
        self.state.association.tidy(step)
    }

    /// Other claims stay, for the rollback to retire. A failure proves nothing about them, because a
    /// duplicate delivery may have succeeded.
    fn undo(&mut self, world: &Snapshot, now: SystemTime) -> Gate {
        let (ClusterRef::Name(name), false) = (&self.state.cluster, self.state.contests.is_empty()) else {
            return Ok(());
        };
        let Some(cluster) = world.cluster(name)? else { return Ok(()) };
        let holdings = self.holdings(world, cluster, now)?;
        self.state.contests.back_off(&holdings, now)
    }

    fn record(&mut self, action: &Action, fault: Option<&Fault>) {
        self.state.association.record(action, fault);
    }

    fn parting(&mut self) -> Vec<Action> {
        self.state.association.part()
    }

    fn follow_up(&mut self) -> Option<Box<dyn Job>> {
        let Previous { id: Some(id), old } = self.previous.take()? else { return None };
        let is_same_cluster = old.target == Some(ClusterRef::Name(id.target.clone()));
        let may_have_claimed =
            old.is_valid() && !(is_same_cluster && old.spec.providers == self.spec.providers);
        let generation = self.generation()?;
        if !(may_have_claimed && (generation == id || self.state.course == Course::Rollback)) {
            return None;
        }
        // The follow-up has its own intents, so it needs keys of its own.
        let invocation = Digest::of([self.me.invocation.to_string().as_str(), "follow-up"]);
        let me = Context { invocation, memory: self.memory(), ..self.me.clone() };
        Some(Box::new(Retire::new(me, Removal::Reversal { kept: generation.digest }, old)))
    }

    fn memory(&self) -> Memory {
        Memory { attaching: Some(self.state.clone()), ..self.me.memory.clone() }
    }
}
