//! Watching the services that a request has disturbed, until they have their tasks again.
//!
//! Below 100% minimum health, ECS stops a task before its replacement runs. So a dip is normal, and
//! what counts is whether the service is climbing back.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::model::blocker::Blocker;
use crate::model::resources::Service;
use crate::plan::services::room::{Demand, Remaining};
use crate::plan::{Context, Gate, Step};

/// How long a service may stay short with nothing starting. It leaves a minute of the three that
/// are promised to notice and undo.
const TIME_WITHOUT_HOPE: Duration = Duration::from_secs(120);
/// How long it may stay short, without gaining a task, while tasks or hosts are starting.
const TIME_WITHOUT_PROGRESS: Duration = Duration::from_secs(600);

/// Services that must not be left short of tasks, by name.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watch(pub BTreeMap<String, Watched>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watched {
    /// Its running count before the request disturbed it.
    pub had: u32,
    pub dip: Option<Dip>,
}

/// A time during which a service runs fewer tasks than it had.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dip {
    pub running: u32,
    /// When the dip began, or the running count last rose.
    pub improved_at: SystemTime,
    /// When tasks or hosts were last seen starting.
    pub had_hope_at: SystemTime,
}

impl Watch {
    /// The first count stands, because later ones are already disturbed.
    pub fn add(&mut self, service: &Service, had: u32) {
        self.0.entry(service.name().to_owned()).or_insert(Watched { had, dip: None });
    }

    /// Gives the services that are short for now. Fails over those that stay so.
    pub fn check(&mut self, remaining: &Remaining, me: &Context, now: SystemTime) -> Gate<Vec<Blocker>> {
        let services =
            remaining.world.services(remaining.cluster.name(), self.0.keys().map(String::as_str))?;
        let (mut recovering, mut stuck) = (Vec::new(), Vec::new());
        for (name, watched) in &mut self.0 {
            let is_short =
                |it: &&&Service| it.is_replica() && it.counts.running < watched.had.min(it.counts.desired);
            let Some(service) = services.get(name.as_str()).filter(is_short) else {
                watched.dip = None;
                continue;
            };
            let (running, had) = (service.counts.running, watched.had.min(service.counts.desired));
            let has_hope = !service.primary.is_failing
                && (service.counts.pending > 0
                    || remaining.is_growing(&Demand::displaced(service, 0).strategy)?);
            let earlier = watched.dip.filter(|dip| dip.running >= running);
            let dip = Dip {
                running,
                improved_at: earlier.map_or(now, |dip| dip.improved_at),
                had_hope_at: earlier.filter(|_| !has_hope).map_or(now, |dip| dip.had_hope_at),
            };
            watched.dip = Some(dip);
            if me.schedule.has_waited(dip.had_hope_at, TIME_WITHOUT_HOPE, now)
                || me.schedule.has_waited(dip.improved_at, TIME_WITHOUT_PROGRESS, now)
            {
                let latest_event = service.events.first().cloned();
                stuck.push(Blocker::ServiceShort { service: name.clone(), running, had, latest_event });
            } else {
                recovering.push(Blocker::Recovering { service: name.clone(), running, had });
            }
        }
        if stuck.is_empty() { Ok(recovering) } else { Err(Step::Fail(stuck)) }
    }
}
