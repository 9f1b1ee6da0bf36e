//! Why a request came, and what else CloudFormation is doing. No other module asks it anything.
//!
//! A request says nothing of its cause. The same Delete is sent when a stack is deleted, when an
//! update replaces or removes the resource, and when either is rolled back. So CloudFormation is
//! asked, and its answers are kept: they don't change while it waits for us, and it allows few reads.

mod agreement;
mod awaited;
mod cause;
pub mod declarations;
mod judge;
mod outlook;
mod update;

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use self::agreement::Agreement;
use self::awaited::{CLEARLY_LATER, Standing};
pub use self::cause::{Cause, Operation, Trigger};
use self::judge::{Judge, Resource};
use crate::model::blocker::Blocker;
use crate::model::freshness::LONGEST_WAIT;
use crate::model::resources::{Cluster, Group, Service};
use crate::model::snapshot::Snapshot;
use crate::model::stacks::Status;
use crate::plan::objection::{Objection, raise};
use crate::plan::{Context, Gate, Premise, fail, wait};
use crate::stored::claim::Claim;
use crate::stored::id::stack_name;
use crate::stored::rollback_record::RollbackRecord;
use crate::stored::tags::Tagged;
use crate::stored::verdict::{Keeper, Verdict};

/// How long an answer that can't be true is taken for a late read.
const TIME_TO_CATCH_UP: Duration = LONGEST_WAIT;
/// A Create or Update that runs for longer asks again whether it is still awaited.
const CONFIRM_EVERY: Duration = Duration::from_secs(30);

/// Who declares a service or a group.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Maker {
    Nobody,
    /// The request's stack, or another under the same root.
    ThisDeployment,
    /// The name of a stack.
    Other(String),
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Inquiry {
    confirmed_at: Option<SystemTime>,
    /// The looks that have shown a late delivery to be awaited.
    awaited: Option<Agreement<()>>,
    /// Since when CloudFormation has shown a status that can't have sent this request.
    doubted_since: Option<SystemTime>,
    /// CloudFormation has stopped waiting for this request.
    pub is_abandoned: bool,
    /// The request is part of an update, whose rollback would no longer show the new template.
    is_in_update: bool,
    /// The root of the request's stack, once read. A stack that is unknown has none.
    root: Option<String>,
    cause: Option<Agreement<Cause>>,
    /// When a verdict was first asked for.
    judging_since: Option<SystemTime>,
    /// By the ARN of the group or the cluster.
    verdicts: BTreeMap<String, Agreement<Verdict>>,
    /// By the ARN of the service or the group.
    makers: BTreeMap<String, Maker>,
    /// By provider, as tag values.
    rollback_records: BTreeMap<String, Option<String>>,
}

impl Inquiry {
    /// Forgets CloudFormation's answers, so that it is asked again.
    pub fn forget_looks(&mut self) {
        (self.confirmed_at, self.awaited, self.cause, self.verdicts) = Default::default();
    }

    /// Met while CloudFormation waits for this Create or Update. Lambda can deliver an event again
    /// long after its stack has moved on, and such a delivery must write nothing.
    pub fn require_awaited(
        &mut self,
        is_create: bool,
        world: &Snapshot,
        me: &Context,
        now: SystemTime,
    ) -> Gate {
        if me.premise != Premise::Sent || self.confirmed_at.is_some_and(|time| now < time + CONFIRM_EVERY) {
            return Ok(());
        }
        match awaited::standing(is_create, &world.stacks, me)? {
            Standing::Awaited { is_in_update } => self.is_in_update = is_in_update,
            Standing::Doubtful(blocker) => {
                (self.is_abandoned, self.awaited) = (true, None);
                self.doubt(blocker, me, now)?;
            }
            Standing::Over(blocker) => {
                self.is_abandoned = true;
                fail(blocker)?;
            }
        }
        // An event that arrives late may well be a repeat, and one read could be as late.
        if me.schedule.started > me.time + CLEARLY_LATER {
            let looked_at = world.stacks.looked_at.unwrap_or(now);
            let looks = Agreement::with(self.awaited.as_ref(), (), true, looked_at);
            let looks = self.awaited.insert(looks);
            wait(looks.settled().is_none().then_some(Blocker::StaleReads))?;
        }
        self.root(world, me)?;
        (self.confirmed_at, self.doubted_since, self.is_abandoned) = (Some(now), None, false);
        Ok(())
    }

    /// Waits for a later read, and in the end fails.
    fn doubt(&mut self, blocker: Blocker, me: &Context, now: SystemTime) -> Gate {
        let since = *self.doubted_since.get_or_insert(now);
        raise(vec![Objection { blocker, patience: TIME_TO_CATCH_UP }], since, me, now)
    }

    /// The operation that sent this Delete, or this reverse Update.
    pub fn cause(
        &mut self,
        trigger: Trigger,
        world: &Snapshot,
        me: &Context,
        now: SystemTime,
    ) -> Gate<Cause> {
        // A deletion can begin the moment that an update ends, and a late read then shows the update's
        // cleanup, which could have sent this request too. So one answer is not enough.
        if let Some(cause) = self.cause.as_ref().and_then(Agreement::settled) {
            return Ok(cause.clone());
        }
        let has_waited =
            self.doubted_since.is_some_and(|it| me.schedule.has_waited(it, TIME_TO_CATCH_UP, now));
        match cause::find(trigger, has_waited, &world.stacks, me)? {
            Ok(cause) => {
                self.root(world, me)?;
                self.doubted_since = self.doubted_since.filter(|_| has_waited);
                let looked_at = world.stacks.looked_at.unwrap_or(now);
                // Only a write that is read back measures the lag.
                let is_fresh = world.freshness.last_write.is_some() && me.has_fresh_reads(world, looked_at)
                    || me.schedule.has_waited(me.schedule.started, TIME_TO_CATCH_UP, looked_at);
                self.cause = Some(Agreement::with(self.cause.as_ref(), cause.clone(), is_fresh, looked_at));
                Ok(cause)
            }
            Err(blocker) => Err(self.doubt(blocker, me, now).expect_err("an objection is never met")),
        }
    }

    /// Met while the verdicts still hold. A drain can take an hour, and meanwhile the deletion may have
    /// failed, for example because a duplicate delivery answered FAILED.
    pub fn require_still_awaited(&mut self, world: &Snapshot, me: &Context, now: SystemTime) -> Gate {
        if me.premise != Premise::Sent {
            return Ok(());
        }
        awaited::abandonment(&world.stacks, me)?.map_or(Ok(()), |blocker| self.doubt(blocker, me, now))
    }

    fn root(&mut self, world: &Snapshot, me: &Context) -> Gate<Option<String>> {
        // A stack that one read doesn't show may only be new.
        if self.root.is_none() {
            self.root = world.stacks.stack(&me.stack_id)?.map(|stack| stack.root.clone());
        }
        Ok(self.root.clone())
    }

    /// `claim` is the resource's claim on the group's provider.
    pub fn verdict_on_group(
        &mut self,
        group: &Group,
        claim: &Claim,
        cause: &Cause,
        world: &Snapshot,
        me: &Context,
        now: SystemTime,
    ) -> Gate<Verdict> {
        if group.is_undeletable && group.tagged.declared_by().is_some() {
            return Ok(Verdict::Stays(Keeper::DeletionProtection));
        }
        let record = claim.found.as_deref().and_then(RollbackRecord::parse);
        let judge = Judge { record, ..self.judge(cause, world, me, now) };
        let resource = Resource::tagged(&group.tagged);
        let has_failed_before = !claim.is_held() && claim.time < me.time;
        self.remember(&group.tagged, world.stacks.looked_at.unwrap_or(now), || match has_failed_before {
            true => judge.verdict_after_failure(resource),
            false => judge.verdict(resource),
        })
    }

    /// The cluster of a Batch compute `environment` has no stack tags, and goes with that environment.
    pub fn verdict_on_cluster(
        &mut self,
        cluster: &Cluster,
        environment: Option<&str>,
        cause: &Cause,
        world: &Snapshot,
        me: &Context,
        now: SystemTime,
    ) -> Gate<Verdict> {
        if me.premise == Premise::Deployed {
            return Ok(Verdict::Stays(Keeper::NotDeleted));
        }
        let judge = self.judge(cause, world, me, now);
        self.remember(&cluster.tagged, world.stacks.looked_at.unwrap_or(now), || {
            let Some(arn) = environment else { return judge.verdict(Resource::tagged(&cluster.tagged)) };
            let Some(sibling) = world.stacks.declaration(arn)? else { return judge.verdict(None) };
            judge.verdict(judge.find(&sibling.stack_id, arn)?)
        })
    }

    fn judge<'a>(
        &mut self,
        cause: &'a Cause,
        world: &'a Snapshot,
        me: &Context,
        now: SystemTime,
    ) -> Judge<'a> {
        let since = *self.judging_since.get_or_insert(now);
        Judge {
            cause,
            stacks: &world.stacks,
            record: None,
            knows_template: me.premise != Premise::Deployed,
            may_look_again: !me.schedule.has_waited(since, TIME_TO_CATCH_UP, now),
        }
    }

    fn remember(
        &mut self,
        thing: &Tagged,
        looked_at: SystemTime,
        decide: impl FnOnce() -> Gate<Verdict>,
    ) -> Gate<Verdict> {
        let earlier = self.verdicts.get(&thing.arn);
        if let Some(verdict) = earlier.and_then(Agreement::settled) {
            return Ok(*verdict);
        }
        let (verdict, has_cause) = (decide()?, self.cause.as_ref().and_then(Agreement::settled).is_some());
        self.verdicts.insert(thing.arn.clone(), Agreement::with(earlier, verdict, has_cause, looked_at));
        Ok(verdict)
    }

    /// What a rollback of this update would do to the groups of newly attached `providers`, as tag values.
    pub fn rollback_records<'n>(
        &mut self,
        providers: impl Iterator<Item = &'n String>,
        world: &Snapshot,
        me: &Context,
    ) -> Gate<BTreeMap<String, String>> {
        let unknown =
            providers.filter(|name| self.is_in_update && !self.rollback_records.contains_key(*name));
        for (provider, group) in world.groups_of(&unknown.cloned().collect())? {
            let record = match (self.maker_of_group(group, world, me)?, Resource::tagged(&group.tagged)) {
                (Maker::ThisDeployment, Some(group)) => {
                    Some(judge::foresee_rollback(group, &world.stacks, me.time)?.value())
                }
                _ => None,
            };
            self.rollback_records.insert(provider.to_owned(), record);
        }
        let records = self.rollback_records.iter();
        Ok(records.filter_map(|(provider, record)| Some((provider.clone(), record.clone()?))).collect())
    }

    pub fn maker_of_group(&mut self, group: &Group, world: &Snapshot, me: &Context) -> Gate<Maker> {
        self.maker(&group.tagged, world, me, || Ok(group.tagged.declared_by()))
    }

    /// Services carry no stack tags, so each is looked up by its ARN.
    pub fn maker_of_service(&mut self, service: &Service, world: &Snapshot, me: &Context) -> Gate<Maker> {
        self.maker(&service.tagged, world, me, || {
            Ok(world.stacks.declaration(&service.tagged.arn)?.map(|resource| resource.stack_id.as_str()))
        })
    }

    fn maker<'a>(
        &mut self,
        thing: &Tagged,
        world: &Snapshot,
        me: &Context,
        stack_id: impl FnOnce() -> Gate<Option<&'a str>>,
    ) -> Gate<Maker> {
        if let Some(maker) = self.makers.get(&thing.arn) {
            return Ok(maker.clone());
        }
        let maker = match stack_id()? {
            None => Maker::Nobody,
            Some(id) => match world.stacks.stack(id)? {
                // CloudFormation finds the resources of deleted stacks too.
                Some(stack) if stack.status == Status::DeleteComplete => Maker::Nobody,
                Some(stack) if Some(&stack.root) == self.root(world, me)?.as_ref() => Maker::ThisDeployment,
                _ => Maker::Other(stack_name(id)),
            },
        };
        self.makers.insert(thing.arn.clone(), maker.clone());
        Ok(maker)
    }
}
