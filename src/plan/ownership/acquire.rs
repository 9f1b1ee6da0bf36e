//! Who may claim what. The same rules serve providers, default strategies, settings and services.
//!
//! Tags have no conditional write. So each claimant writes a key of its own, and reads until that key
//! shows: of two that claim at once, at least one sees the other.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::model::blocker::Blocker;
use crate::model::freshness::LONGEST_WAIT;
use crate::model::spec::OnDelete;
use crate::plan::edits::Edits;
use crate::plan::objection::Objection;
use crate::plan::{Context, Gate, fail, wait};
use crate::stored::claim::{Claim, Claims, Occasion, Origin, State};
use crate::stored::id::{Digest, stack_name};

/// How long the earlier of two claimants waits for the later one to back off.
const TIME_TO_BACK_OFF: Duration = Duration::from_secs(30);

/// What is there already, apart from claims.
pub enum Occupant {
    Nobody,
    Unknown,
    Stack(String),
}

pub enum Ruling {
    Hold(Claim),
    /// Another stack took it over. Our claim, if any, waits for it to be handed back.
    Yield {
        claim: Option<Claim>,
        owner: String,
    },
    Object(Objection),
}

pub struct Claimant<'a> {
    pub me: &'a Context,
    pub generation: Digest,
    pub cluster: Digest,
    pub adopt: bool,
    pub on_delete: Option<OnDelete>,
    pub occasion: Occasion,
}

/// Stops a request that is older than one of its resource's claims.
pub fn require_latest(holdings: &[Claims], me: &Context) -> Gate {
    let is_superseded =
        holdings.iter().flat_map(|claims| claims.of(me.holder)).any(|claim| claim.time > me.time);
    if is_superseded { fail(Blocker::Superseded) } else { Ok(()) }
}

/// For a subject that the resource had before this Update. If it shows no claim, someone has stripped
/// the tags, or the read is late, and a new claim would overwrite how the subject was found.
pub fn await_earlier_claim(claims: &Claims, me: &Context, now: SystemTime) -> Gate {
    let is_bare = claims.all.is_empty() && claims.unreadable.is_none();
    let may_be_late = is_bare && !me.schedule.has_waited(me.schedule.started, LONGEST_WAIT, now);
    wait(may_be_late.then_some(Blocker::StaleReads))
}

/// A Create is the first if it finds no sign of an earlier request for its resource.
pub fn occasion_of_create(holdings: &[Claims], me: &Context) -> Occasion {
    let mut claims = holdings.iter().flat_map(|claims| claims.of(me.holder));
    let is_first = claims.all(|claim| claim.request == me.request && claim.occasion == Occasion::First);
    if is_first { Occasion::First } else { Occasion::Later }
}

/// Whether this very request has written `claim` as a rollback.
pub fn is_rolled_back_to(claim: &Claim, me: &Context) -> bool {
    claim.request == me.request && claim.occasion == Occasion::Rollback
}

/// Notices a Delete that ran from start to end while a cancelled Create was still working. It
/// leaves no claim to compare times with.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Tenure {
    held_since: Option<SystemTime>,
}

impl Tenure {
    pub fn require_unbroken(&mut self, is_holding: bool, me: &Context, now: SystemTime) -> Gate {
        match self.held_since {
            // A claim that a duplicate delivery has just written can show in one read, and not in the next.
            Some(since) if !is_holding && !me.schedule.has_waited(since, LONGEST_WAIT, now) => {
                wait([Blocker::StaleReads])
            }
            Some(_) if !is_holding => fail(Blocker::Superseded),
            since => {
                self.held_since = since.or(is_holding.then_some(now));
                Ok(())
            }
        }
    }
}

/// Whether a value that already is as the request wants it may be recorded as found.
///
/// Tags can be read later than the values beside them. So a duplicate delivery may have set the value,
/// and recorded the real one in a claim that we can't see yet and would overwrite. The claim is
/// therefore written without that record first. A read that shows it also shows the duplicate's.
pub fn sees_every_record(claims: &Claims, generation: Digest, me: &Context) -> bool {
    claims.of_generation(generation).is_some_and(|claim| claim.request == me.request)
}

/// Whether another resource of this stack set the same value later, and so has the last word.
pub fn is_overruled_by_sibling(claims: &Claims, me: &Context) -> bool {
    let siblings = claims.held_by(me.holder.stack);
    siblings
        .iter()
        .any(|claim| claim.successor.is_none() && (claim.time, claim.holder) > (me.time, me.holder))
}

pub fn left_alone(claims: &Claims, owner: &str) -> String {
    format!("left {} alone, because stack {owner} owns it now", claims.describe())
}

impl Claimant<'_> {
    /// `is_kept` says that the resource had the subject before this Update, which then can't fail over it.
    pub fn ask(&self, claims: &Claims, occupant: Occupant, is_kept: bool) -> Ruling {
        let refuse = |blocker| Ruling::Object(Objection::firm(blocker));
        let what = claims.describe();
        if let Some(key) = claims.unreadable {
            return match is_kept {
                true => Ruling::Yield { claim: None, owner: format!("(unknown: tag {key})") },
                false => refuse(Blocker::UnreadableTag { key: key.to_owned(), on: claims.on.describe() }),
            };
        }
        let stack = self.me.holder.stack;
        if !is_kept && claims.held_by(stack).iter().any(|claim| claim.cluster != self.cluster) {
            return refuse(Blocker::HeldForOtherCluster { provider: claims.on.name.clone() });
        }
        if let Some(rival) = self.rival(claims).filter(|_| !is_kept) {
            let goes_first = (self.me.time, stack) < (rival.time, rival.holder.stack);
            let blocker = Blocker::Contested { what, stack: rival.stack_name.clone() };
            let patience = if goes_first { TIME_TO_BACK_OFF } else { Duration::ZERO };
            return Ruling::Object(Objection { blocker, patience });
        }

        let ours =
            claims.all.iter().filter(|claim| claim.holder.stack == stack && claim.cluster == self.cluster);
        let ours = ours.max_by_key(|claim| (claim.is_held(), claim.generation == self.generation));
        let theirs = claims.held().filter(|claim| claim.holder.stack != stack).max_by_key(|claim| claim.rank);
        let origin = if matches!(occupant, Occupant::Nobody) { Origin::Attached } else { Origin::Adopted };
        let next_rank = claims.all.iter().map(|claim| claim.rank.saturating_add(1)).max().unwrap_or(0);
        let inherit = |from: &Claim| Claim {
            found: from.found.clone(),
            ..self.claim(from.origin, if from.is_held() { from.rank } else { next_rank })
        };
        // An adopter that has begun to hand back must ask again.
        let may_resume = |ours: &Claim, theirs: &Claim| ours.rank > theirs.rank && (self.adopt || is_kept);
        match (ours, theirs) {
            (Some(ours), Some(theirs)) if ours.is_held() && ours.rank < theirs.rank => {
                Ruling::Yield { claim: Some(inherit(ours)), owner: theirs.stack_name.clone() }
            }
            (Some(ours), _) if ours.is_held() || theirs.is_none_or(|theirs| may_resume(ours, theirs)) => {
                Ruling::Hold(inherit(ours))
            }
            (_, Some(theirs)) if is_kept => Ruling::Yield { claim: None, owner: theirs.stack_name.clone() },
            _ if self.adopt || is_kept => Ruling::Hold(self.claim(origin, next_rank)),
            (_, Some(theirs)) => refuse(Blocker::Owned { what, stack: theirs.stack_name.clone() }),
            (_, None) => match (occupant, claims.all.first()) {
                (Occupant::Nobody, _) => Ruling::Hold(self.claim(origin, next_rank)),
                (Occupant::Stack(stack), _) => refuse(Blocker::Owned { what, stack }),
                (Occupant::Unknown, None) => refuse(Blocker::Unowned { what }),
                (Occupant::Unknown, Some(leaving)) => {
                    refuse(Blocker::BeingReleased { what, stack: leaving.stack_name.clone() })
                }
            },
        }
    }

    pub fn claim(&self, origin: Origin, rank: u16) -> Claim {
        Claim {
            holder: self.me.holder,
            generation: self.generation,
            state: State::Held,
            time: self.me.time,
            request: self.me.request,
            occasion: self.occasion,
            origin,
            rank,
            cluster: self.cluster,
            on_delete: self.on_delete,
            successor: None,
            stack_name: stack_name(&self.me.stack_id),
            wants: None,
            found: None,
        }
    }

    /// A claim of another stack that this request didn't see when it wrote its own.
    fn rival<'c>(&self, claims: &'c Claims) -> Option<&'c Claim> {
        let [ours] = claims.held_by(self.me.holder.stack)[..] else { return None };
        let is_unexpected =
            |theirs: &Claim| theirs.rank == ours.rank || theirs.rank < ours.rank && !self.adopt;
        let mut theirs = claims.held().filter(|claim| claim.holder.stack != ours.holder.stack);
        theirs.find(|theirs| ours.request == self.me.request && is_unexpected(theirs))
    }
}

/// The claims that a request must take back if it fails, so that its rival can go on.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Contests(BTreeMap<String, Contest>);

/// What tells our claim on a contested subject from a later one.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Contest {
    generation: Digest,
    request: Digest,
    time: SystemTime,
}

impl Contest {
    fn of(claim: &Claim) -> Self {
        Self { generation: claim.generation, request: claim.request, time: claim.time }
    }
}

impl Contests {
    /// Keeps our side of each subject that `ruling` says is contested now.
    pub fn note(&mut self, claims: &Claims, generation: Digest, ruling: &Ruling) {
        self.0.remove(&claims.describe());
        if let Ruling::Object(Objection { blocker: Blocker::Contested { .. }, .. }) = ruling {
            self.0.extend(claims.of_generation(generation).map(|it| (claims.describe(), Contest::of(it))));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn back_off(&self, holdings: &[Claims], now: SystemTime) -> Gate {
        let mut edits = Edits::default();
        for claims in holdings {
            let is_lost = |claim: &&Claim| self.0.get(&claims.describe()) == Some(&Contest::of(claim));
            claims.held().filter(is_lost).for_each(|claim| edits.release(claims, claim));
        }
        edits.apply(now)
    }
}
