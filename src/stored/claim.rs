//! A claim: the tag that gives one generation of one resource the right to change something.

use std::time::SystemTime;

use strum::{Display, EnumString, VariantNames};

use crate::stored::id::{Digest, Holder};
use crate::stored::tags::{self, NONE, PREFIX, Tagged};

pub const FARGATE: &str = "FARGATE";
pub const FARGATE_SPOT: &str = "FARGATE_SPOT";

/// Ordered from the gentlest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, VariantNames)]
#[strum(ascii_case_insensitive)]
pub enum OnDelete {
    Retain,
    Detach,
    /// Does what suits the group: it depends on whether CloudFormation is deleting that.
    Auto,
    Drain,
}

/// What is claimed. The comments say where the tag goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Subject {
    /// On an Auto Scaling provider: its attachment, and the right to drain it.
    Provider,
    /// On the cluster.
    Fargate,
    /// On the cluster.
    FargateSpot,
    /// On the cluster: its default strategy.
    Default,
    /// On a provider.
    Settings,
    /// On a service.
    Strategy,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Held,
    /// A Delete has begun. The claim holds nothing, and is never rolled back to.
    Leaving,
    /// Leaving, because what made the claim failed or was rolled back.
    Undoing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Origin {
    Attached,
    Adopted,
}

/// What kind of request made a claim.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Occasion {
    /// The resource's first Create, so a Delete with an invented id is meant for it.
    First,
    /// An Update back to this generation, or to its strategy. Once it has rewritten the claim, nothing else says so.
    Rollback,
    Later,
}

/// What an Update leaves on the generation that it replaces. That generation's Delete carries only
/// the old properties, and needs these from the new ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Successor {
    pub generation: Digest,
    pub on_delete: Option<OnDelete>,
    pub move_services: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Claim {
    pub holder: Holder,
    pub generation: Digest,
    pub state: State,
    /// The time of the last request to write it. An older request stops.
    pub time: SystemTime,
    /// The Create or Update that made it.
    pub request: Digest,
    pub occasion: Occasion,
    pub origin: Origin,
    /// Each takeover ranks one higher. The stack with the highest rank is the owner.
    pub rank: u16,
    pub cluster: Digest,
    pub on_delete: Option<OnDelete>,
    pub successor: Option<Successor>,
    pub stack_name: String,
    /// The value asked for, where the subject has one.
    pub wants: Option<String>,
    /// The value to put back.
    pub found: Option<String>,
}

const MOVE: [&str; 2] = ["stay", "move"];

impl Claim {
    pub fn is_held(&self) -> bool {
        self.state == State::Held
    }

    /// Every key that the claim may use, with the value that it has now.
    pub fn tags(&self, subject: Subject) -> [(String, Option<String>); 3] {
        let key =
            format!("{PREFIX}{subject}:{}:{}:{}", self.holder.stack, self.holder.resource, self.generation);
        let value = tags::value([
            self.state.to_string(),
            tags::write_time(self.time),
            self.request.to_string(),
            self.occasion.to_string(),
            self.origin.to_string(),
            self.rank.to_string(),
            self.cluster.to_string(),
            write_on_delete(self.on_delete),
            self.successor.map_or(NONE.to_owned(), write_successor),
            self.stack_name.clone(),
        ]);
        [
            (format!("{key}:wants"), self.wants.clone()),
            (format!("{key}:found"), self.found.clone()),
            (key, Some(value)),
        ]
    }

    fn parse(on: &Tagged, key: &str, ids: &str) -> Option<Self> {
        let [stack, resource, generation] = ids.split(':').collect::<Vec<_>>()[..] else { return None };
        let [state, time, request, occasion, origin, rank, cluster, on_delete, successor, stack_name] =
            tags::words(&on.tags[key])?[..]
        else {
            return None;
        };
        Some(Self {
            holder: Holder { stack: stack.parse().ok()?, resource: resource.parse().ok()? },
            generation: generation.parse().ok()?,
            state: state.parse().ok()?,
            time: tags::read_time(time)?,
            request: request.parse().ok()?,
            occasion: occasion.parse().ok()?,
            origin: origin.parse().ok()?,
            rank: rank.parse().ok()?,
            cluster: cluster.parse().ok()?,
            on_delete: read_on_delete(on_delete)?,
            successor: if successor == NONE { None } else { Some(read_successor(successor)?) },
            stack_name: stack_name.to_owned(),
            wants: on.tags.get(&format!("{key}:wants")).cloned(),
            found: on.tags.get(&format!("{key}:found")).cloned(),
        })
    }
}

fn write_on_delete(on_delete: Option<OnDelete>) -> String {
    on_delete.map_or(NONE.to_owned(), |choice| choice.to_string())
}

fn read_on_delete(word: &str) -> Option<Option<OnDelete>> {
    if word == NONE { Some(None) } else { word.parse().ok().map(Some) }
}

fn write_successor(successor: Successor) -> String {
    [
        successor.generation.to_string(),
        write_on_delete(successor.on_delete),
        tags::write_flag(successor.move_services, MOVE),
    ]
    .join("/")
}

fn read_successor(word: &str) -> Option<Successor> {
    let [generation, on_delete, moves] = word.split('/').collect::<Vec<_>>()[..] else {
        return None;
    };
    Some(Successor {
        generation: generation.parse().ok()?,
        on_delete: read_on_delete(on_delete)?,
        move_services: tags::read_flag(moves, MOVE)?,
    })
}

/// Every claim on one subject.
#[derive(Debug, Clone)]
pub struct Claims<'a> {
    pub on: &'a Tagged,
    pub subject: Subject,
    pub all: Vec<Claim>,
    /// The key of a claim that was edited, or written by a later release. Its owner is unknown.
    pub unreadable: Option<&'a str>,
}

impl<'a> Claims<'a> {
    pub fn read(on: &'a Tagged, subject: Subject) -> Self {
        let prefix = format!("{PREFIX}{subject}:");
        let mut claims = Self { on, subject, all: Vec::new(), unreadable: None };
        for key in on.tags.keys().filter(|key| !key.ends_with(":wants") && !key.ends_with(":found")) {
            match key.strip_prefix(&prefix).map(|ids| Claim::parse(on, key, ids)) {
                Some(Some(claim)) => claims.all.push(claim),
                Some(None) => claims.unreadable = Some(key),
                None => {}
            }
        }
        claims
    }

    /// The provider that these claims attach, if they attach one.
    pub fn provider(&self) -> Option<&'a str> {
        match self.subject {
            Subject::Provider => Some(&self.on.name),
            Subject::Fargate => Some(FARGATE),
            Subject::FargateSpot => Some(FARGATE_SPOT),
            Subject::Default | Subject::Settings | Subject::Strategy => None,
        }
    }

    /// The subject, as a message names it.
    pub fn describe(&self) -> String {
        let name = self.provider().unwrap_or(&self.on.name);
        match self.subject {
            Subject::Provider | Subject::Fargate | Subject::FargateSpot => {
                format!("capacity provider {name}")
            }
            Subject::Default => format!("the default strategy of cluster {name}"),
            Subject::Settings => format!("the tuning of capacity provider {name}"),
            Subject::Strategy => format!("the strategy of service {name}"),
        }
    }

    pub fn held(&self) -> impl Iterator<Item = &Claim> {
        self.all.iter().filter(|claim| claim.is_held())
    }

    /// The held claim of the highest rank.
    pub fn owner(&self) -> Option<&Claim> {
        self.held().max_by_key(|claim| claim.rank)
    }

    pub fn of(&self, holder: Holder) -> impl Iterator<Item = &Claim> {
        self.all.iter().filter(move |claim| claim.holder == holder)
    }

    pub fn of_generation(&self, generation: Digest) -> Option<&Claim> {
        self.all.iter().find(|claim| claim.generation == generation)
    }

    /// What a stack holds, with the claim that has the last word at the end.
    pub fn held_by(&self, stack: Digest) -> Vec<&Claim> {
        let mut held: Vec<_> = self.held().filter(|claim| claim.holder.stack == stack).collect();
        held.sort_by_key(|claim| (claim.successor.is_none(), claim.time));
        held
    }
}
