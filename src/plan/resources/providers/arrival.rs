//! How large a swap's new group must be, and whether it will ever get there.
//!
//! A new group is first asked for one instance, whose type shows within seconds. If the old fleet has
//! that type, its hosts say how many are needed. Otherwise the first new host says so when it registers.
//! Each registration starts the time allowed for the rest again.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use crate::model::blocker::{Blocker, Shortage};
use crate::model::resources::{Host, Lifecycle, Member, Service};
use crate::plan::drain::fleet::Fleet;
use crate::plan::ownership::inquiry::{Inquiry, Maker};
use crate::plan::services::room::{Demand, Remaining};
use crate::plan::services::sizing::{Load, Sizing};
use crate::plan::{Context, Gate, fail};

/// Enough for a Windows image. Any longer, and managed scaling would take idle new hosts away again.
const TIME_TO_REGISTER: Duration = Duration::from_secs(900);
/// A launch can fail over a new instance profile, or in one full zone, and succeed at the next attempt.
const TIME_TO_LAUNCH: Duration = Duration::from_secs(120);
/// Once most hosts have registered, the others get this long.
const TIME_FOR_STRAGGLERS: Duration = Duration::from_secs(120);

/// One arriving group, and the tasks that are bound for it.
pub struct Arrival<'a> {
    fleet: &'a Fleet<'a>,
    /// The fleets that it replaces.
    old: &'a [&'a Fleet<'a>],
    demands: &'a [Demand<'a>],
    remaining: &'a Remaining<'a>,
    /// Its hosts that can take tasks.
    pub ready: Vec<&'a Host>,
    /// Its other instances that count towards the desired capacity.
    booting: Vec<&'a Member>,
    me: &'a Context,
    /// From when the group could be grown, until now.
    time: Range<SystemTime>,
}

impl<'a> Arrival<'a> {
    pub fn new(
        fleet: &'a Fleet<'a>,
        old: &'a [&'a Fleet<'a>],
        demands: &'a [Demand<'a>],
        remaining: &'a Remaining<'a>,
        me: &'a Context,
        time: Range<SystemTime>,
    ) -> Self {
        // A host can register while a launch hook holds it, or on its way into a warm pool.
        let is_in_service =
            |host: &Host| fleet.member(host).is_some_and(|it| it.state == Lifecycle::InService);
        let ready =
            Vec::from_iter(fleet.live_hosts().filter(|host| host.takes_tasks() && is_in_service(host)));
        let ready_ids: BTreeSet<_> = ready.iter().map(|host| &host.instance_id).collect();
        let counted = fleet
            .group
            .members
            .iter()
            .filter(|it| matches!(it.state, Lifecycle::Pending | Lifecycle::InService));
        let booting = counted.filter(|member| !ready_ids.contains(&member.id)).collect();
        Self { fleet, old, demands, remaining, ready, booting, me, time }
    }

    /// How much of the desired capacity one instance fills.
    pub fn weight(&self) -> u32 {
        self.fleet.group.members.iter().map(|member| member.weight).max().unwrap_or(1).max(1)
    }

    fn has_stalled_for(&self, wait: Duration) -> bool {
        let since = self.ready.iter().map(|host| host.registered_at).fold(self.time.start, Ord::max);
        self.me.schedule.has_waited(since, wait, self.time.end)
    }

    /// Whether every instance that has been asked for is a host.
    pub fn is_full(&self) -> bool {
        self.booting.is_empty() && self.filled() >= self.fleet.group.sizes.desired
    }

    fn filled(&self) -> u32 {
        self.ready.iter().filter_map(|host| self.fleet.member(host)).map(|member| member.weight).sum()
    }

    /// What the group should have, or `None` once its hosts have room. Fails if they never will.
    pub fn desired_capacity(&self, inquiry: &mut Inquiry) -> Gate<Option<u32>> {
        let (Remaining { cluster, world, .. }, group) = (self.remaining, self.fleet.group);
        let mut loads = Load::of(self.demands, cluster.name(), world)?;
        let daemons = Load::of_daemons(cluster.name(), world)?;
        let needed = if self.ready.is_empty() {
            self.first_guess(&loads, &daemons)? * self.weight()
        } else {
            let sizing = Sizing { hosts: &self.ready, samples: &self.ready, daemons: &daemons };
            let is_last_word = self.is_full() || self.has_stalled_for(TIME_FOR_STRAGGLERS);
            self.check_fit(&sizing, &mut loads, is_last_word, inquiry)?;
            let missing = sizing.hosts_to_add(&loads) as u32 * self.weight();
            // With room to spare the rest are still waited for, so that the tasks spread over them all.
            if missing == 0 && is_last_word {
                return Ok(None);
            }
            match self.is_full() {
                true => self.filled() + missing,
                // In a large fleet a few instances never register. Others are asked for in their place.
                false if is_last_word && missing * 4 <= self.filled() => {
                    (self.first_guess(&loads, &daemons)? * self.weight()).max(self.filled() + missing)
                        + missing
                }
                false => group.sizes.desired,
            }
        };

        let name = || group.name().to_owned();
        if self.is_full() && (group.sizes.desired >= group.sizes.max || group.suspended.contains("Launch")) {
            // Tasks of a launch type may also use the hosts that stay.
            return match (
                self.has_room_anywhere(self.demands, inquiry)?,
                group.sizes.desired >= group.sizes.max,
            ) {
                (true, _) => Ok(None),
                (_, true) => fail(Blocker::MaximumTooSmall { group: name(), needed, max: group.sizes.max }),
                (_, false) => fail(self.launch_suspended()),
            };
        }
        self.require_progress()?;
        Ok(Some(needed.min(group.sizes.max)))
    }

    /// How many hosts to ask for before any has registered.
    fn first_guess(&self, loads: &[Load], daemons: &[Load]) -> Gate<u32> {
        let old_members = self.old.iter().flat_map(|fleet| &fleet.group.members);
        let old_types: BTreeSet<_> = old_members.map(|member| &member.instance_type).collect();
        let members = &self.fleet.group.members;
        if members.is_empty() || !members.iter().all(|member| old_types.contains(&member.instance_type)) {
            return Ok(1);
        }
        let samples = Vec::from_iter(self.old.iter().flat_map(|fleet| fleet.live_hosts()));
        let packed = Sizing { hosts: &[], samples: &samples, daemons }.hosts_to_add(loads);
        // The old fleet's own count keeps the tasks as spread out as they were, and allows for what packing
        // doesn't count, such as network interfaces. Only managed scaling would take an excess away again.
        let providers = self.remaining.world.providers([self.fleet.provider])?;
        let busy = match providers.values().any(|provider| provider.has_managed_scaling()) {
            true => samples.iter().filter(|host| host.task_count as usize > daemons.len()).count(),
            false => 0,
        };
        let tasks: u32 = loads.iter().map(|load| load.tasks).sum();
        Ok((busy as u32).min(tasks).max(packed as u32).max(1))
    }

    /// Fails over tasks that no number of these hosts could run, once it `is_last_word` on what they are like.
    fn check_fit(
        &self,
        sizing: &Sizing,
        loads: &mut [Load],
        is_last_word: bool,
        inquiry: &mut Inquiry,
    ) -> Gate {
        for (load, demand) in loads.iter_mut().zip(self.demands) {
            let Some(why) = sizing.shortage(load) else { continue };
            // The same deploy may give a service of its own another architecture, or smaller tasks.
            if self.is_ours(demand.service, inquiry)? {
                load.drop_constraints();
            } else if is_last_word
                && (!demand.strategy.is_empty()
                    || !self.has_room_anywhere(std::slice::from_ref(demand), inquiry)?)
            {
                let service = demand.service.name().to_owned();
                return fail(Blocker::ServiceStranded { service, tasks: demand.tasks, why });
            }
        }
        Ok(())
    }

    fn is_ours(&self, service: &Service, inquiry: &mut Inquiry) -> Gate<bool> {
        Ok(inquiry.maker_of_service(service, self.remaining.world, self.me)? == Maker::ThisDeployment)
    }

    /// Whether the whole cluster, as it is now, has room for `demands`.
    fn has_room_anywhere(&self, demands: &[Demand], inquiry: &mut Inquiry) -> Gate<bool> {
        for homeless in self.remaining.find_homeless(demands)? {
            if homeless.why != Shortage::Constraints || !self.is_ours(homeless.service, inquiry)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn launch_suspended(&self) -> Blocker {
        let reason = "its Launch process is suspended".to_owned();
        Blocker::LaunchRefused { group: self.fleet.group.name().to_owned(), reason }
    }

    /// Fails if the instances that were asked for can't be launched, or don't register.
    fn require_progress(&self) -> Gate {
        let (group, is_overdue) = (self.fleet.group, self.has_stalled_for(TIME_TO_REGISTER));
        let name = || group.name().to_owned();
        let has_nothing_coming = self.booting.is_empty() && !self.is_full();
        if has_nothing_coming && group.suspended.contains("Launch") {
            return fail(self.launch_suspended());
        }
        if (is_overdue || has_nothing_coming && self.has_stalled_for(TIME_TO_LAUNCH))
            && let Some(reason) = self.remaining.world.launch_failure(group.name())?
        {
            return fail(Blocker::LaunchRefused { group: name(), reason: reason.to_owned() });
        }
        if is_overdue && !self.booting.is_empty() {
            return fail(Blocker::NotRegistered {
                group: name(),
                cluster: self.remaining.cluster.name().to_owned(),
                instance_ids: self.booting.iter().map(|member| member.id.clone()).collect(),
                minutes: self.me.schedule.fit(TIME_TO_REGISTER).as_secs().div_ceil(60),
            });
        }
        Ok(())
    }
}
