//! `Custom::CapacityProviderSettings`: tunes a provider in place, and puts back what it found.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::model::action::Action;
use crate::model::blocker::Blocker;
use crate::model::fault::Fault;
use crate::model::resources::{Provider, ProviderStatus, ProviderUpdate};
use crate::model::settings::{self, DISABLED, ENABLED, Field, Settings, TUNED_KEY};
use crate::model::snapshot::Snapshot;
use crate::model::spec::{Kind, Previous, SettingsSpec};
use crate::plan::edits::Edits;
use crate::plan::objection::Objection;
use crate::plan::ownership::acquire::{Ruling, left_alone, sees_every_record};
use crate::plan::ownership::release::{Described, Held, Removal, Start, new_owner};
use crate::plan::resources::in_place::{Bid, InPlace};
use crate::plan::{Context, Gate, Job, Memory, Outcome, act, fail, wait};
use crate::stored::claim::{Claim, Claims, Subject};
use crate::stored::id::{Digest, Generation, stack_name};
use crate::stored::tags::VERSION;

fn generation(me: &Context, provider: &str) -> Generation {
    Generation::new(Kind::Settings, me.holder, provider, [])
}

/// Settings belong to no cluster.
fn no_cluster() -> Digest {
    Digest::of([])
}

fn find<'w>(name: &str, world: &'w Snapshot) -> Gate<Option<&'w Provider>> {
    Ok(world.providers([name])?.into_values().find(|provider| provider.status != ProviderStatus::Inactive))
}

fn load(saved: Option<&String>) -> Settings {
    saved.and_then(|saved| settings::load(saved)).unwrap_or_default()
}

/// The provider's settings, with what `claim` found put back, and then what the stack still asks for.
fn target(provider: &Provider, claims: &Claims, claim: &Claim) -> Settings {
    let mut held = claims.held_by(claim.holder.stack);
    held.retain(|other| other.generation != claim.generation);
    held.extend(Some(claim).filter(|claim| claim.is_held()));
    held.sort_by_key(|claim| (claim.time, claim.holder));
    let mut target = provider.settings.clone();
    target.extend(load(claim.found.as_ref()));
    target.extend(held.into_iter().flat_map(|claim| load(claim.wants.as_ref())));
    target
}

/// Why ECS would refuse `settings`.
fn contradiction(settings: &Settings) -> Option<String> {
    let (min, max) = (settings[&Field::MinimumScalingStepSize], settings[&Field::MaximumScalingStepSize]);
    if min > max {
        return Some(format!(
            "MinimumScalingStepSize would be {min}, above MaximumScalingStepSize {max}: change one of them"
        ));
    }
    (settings[&Field::ManagedTerminationProtection] == ENABLED && settings[&Field::Status] == DISABLED).then(|| {
        "ManagedTerminationProtection would be ENABLED with ManagedScaling.Status DISABLED: enable both, or neither".to_owned()
    })
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Tuning {
    accepted: u32,
}

impl Tuning {
    /// Met when `target` reads back. Every field is sent, in case ECS resets those left out.
    fn reach(&self, provider: &Provider, target: Settings) -> Gate {
        let name = provider.tagged.name.clone();
        let failed =
            |reason: &str| fail(Blocker::TuningFailed { provider: name.clone(), reason: reason.to_owned() });
        match &provider.update {
            ProviderUpdate::InProgress => wait([Blocker::NotReady {
                what: format!("capacity provider {name}"),
                status: "still updating".to_owned(),
            }]),
            _ if provider.settings == target => Ok(()),
            ProviderUpdate::Failed(reason) if self.accepted > 0 => failed(reason),
            _ if self.accepted >= 3 => {
                failed("they don't read back as sent, so something else may be changing them")
            }
            _ => act([vec![Action::Tune { provider: name, settings: target }]]),
        }
    }

    fn record(&mut self, action: &Action, fault: Option<&Fault>) {
        self.accepted += u32::from(matches!(action, Action::Tune { .. }) && fault.is_none());
    }
}

/// Create and Update.
pub struct Tune {
    me: Context,
    provider: String,
    spec: SettingsSpec,
    in_place: InPlace<String, SettingsSpec>,
    tuning: Tuning,
}

impl Tune {
    pub fn new(
        me: Context,
        provider: String,
        spec: SettingsSpec,
        previous: Option<Previous<String, SettingsSpec>>,
    ) -> Self {
        let tuning = me.memory.tuning.clone();
        Self { in_place: InPlace::new(previous, spec.adopt, &me), me, provider, spec, tuning }
    }

    /// What to put back: for each field named now or earlier, the value before this stack named it.
    fn found(&self, provider: &Provider, claims: &Claims, claim: &Claim) -> Settings {
        let mut before = provider.settings.clone();
        let stack = claims.all.iter().filter(|other| other.holder.stack == claim.holder.stack);
        before.extend(stack.flat_map(|other| load(other.found.as_ref())));
        before.retain(|field, _| self.spec.settings.contains_key(field));
        before.extend(load(claims.of_generation(claim.generation).and_then(|own| own.found.as_ref())));
        before
    }
}

impl Job for Tune {
    fn plan(&mut self, world: &Snapshot, now: SystemTime) -> Gate<Outcome> {
        self.in_place.require_awaited(world, &self.me, now)?;
        let (me, what) = (&self.me, format!("capacity provider {}", self.provider));
        let generation = generation(me, &self.provider);
        let done = |notes| Ok(Outcome { generation: Some(generation.clone()), notes, ..Outcome::default() });
        let Some(provider) = find(&self.provider, world)? else {
            if self.in_place.is_reversal(&generation, &self.provider) {
                return done(vec![format!("{what} no longer exists")]);
            }
            return Err(Objection::missing(what).step(me, now));
        };
        if provider.group.is_none() {
            return fail(Blocker::Invalid(format!(
                "CapacityProvider is {}, a Managed Instances provider: give an Auto Scaling provider",
                self.provider
            )));
        }

        let claims = Claims::read(&provider.tagged, Subject::Settings);
        let maker = provider.tagged.declared_by().filter(|stack| *stack != me.stack_id).map(stack_name);
        let bid = Bid { claims: &claims, generation: &generation, cluster: no_cluster(), maker };
        let mut claim = match self.in_place.ask(bid, me, now)? {
            Ruling::Hold(claim) => claim,
            Ruling::Yield { owner, .. } => return done(vec![left_alone(&claims, &owner)]),
            Ruling::Object(objection) => return Err(objection.step(me, now)),
        };
        let mut found = self.found(provider, &claims, &claim);
        claim.wants = Some(settings::save(&self.spec.settings));
        claim.found = Some(settings::save(&found));
        let target = target(provider, &claims, &claim);
        if let Some(problem) = contradiction(&target).filter(|_| target != provider.settings) {
            return fail(Blocker::Invalid(problem));
        }
        let save = |claim: &Claim| {
            let mut edits = Edits::default();
            edits.put(&claims, claim);
            edits.set(claims.on, TUNED_KEY, Some(VERSION.to_owned()));
            edits.apply(now)
        };
        let own = claims.of_generation(generation.digest).and_then(|own| own.found.clone());
        let is_unrecorded = |field: &Field| !load(own.as_ref()).contains_key(field);
        let is_as_wanted =
            |(field, value): (&Field, &_)| is_unrecorded(field) && found.get(field) == Some(value);
        if self.spec.settings.iter().any(is_as_wanted) && !sees_every_record(&claims, generation.digest, me) {
            save(&Claim { found: own, ..claim.clone() })?;
        }
        save(&claim)?;
        me.await_rival_claims(world, now)?;
        self.tuning.reach(provider, target)?;
        self.in_place.await_predecessor(world, me, now)?;

        // A field that the template dropped is back as it was, and no longer ours.
        found.retain(|field, _| self.spec.settings.contains_key(field));
        save(&Claim { found: Some(settings::save(&found)), ..claim })?;
        done(Vec::new())
    }

    fn undo(&mut self, world: &Snapshot, now: SystemTime) -> Gate {
        if self.in_place.state.contests.is_empty() {
            return Ok(());
        }
        let claims =
            find(&self.provider, world)?.map(|provider| Claims::read(&provider.tagged, Subject::Settings));
        self.in_place.state.contests.back_off(claims.as_slice(), now)
    }

    fn record(&mut self, action: &Action, fault: Option<&Fault>) {
        self.tuning.record(action, fault);
    }

    fn follow_up(&mut self) -> Option<Box<dyn Job>> {
        let generation = generation(&self.me, &self.provider);
        let (removal, provider) = self.in_place.undone(&generation, &self.provider)?;
        let me = Context { memory: self.memory(), ..self.me.clone() };
        Some(Box::new(Untune::new(me, removal, Some(provider))))
    }

    fn memory(&self) -> Memory {
        Memory {
            claiming: self.in_place.state.clone(),
            tuning: self.tuning.clone(),
            ..self.me.memory.clone()
        }
    }
}

/// Delete.
pub struct Untune {
    me: Context,
    removal: Removal,
    provider: Option<String>,
    state: Untuning,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Untuning {
    tuning: Tuning,
    /// `Some` once the claim is on its way out.
    notes: Option<Vec<String>>,
}

impl Untune {
    pub fn new(me: Context, removal: Removal, provider: Option<String>) -> Self {
        let provider = removal.generation_target().map(str::to_owned).or(provider);
        Self { state: me.memory.untuning.clone(), me, removal, provider }
    }
}

impl Job for Untune {
    fn plan(&mut self, world: &Snapshot, now: SystemTime) -> Gate<Outcome> {
        let Some(name) = &self.provider else { return Ok(Outcome::default()) };
        let Some(provider) = find(name, world)? else { return Ok(Outcome::default()) };
        let holdings = [Claims::read(&provider.tagged, Subject::Settings)];
        let (me, [claims]) = (&self.me, &holdings);
        let described = Described { generation: generation(me, name).digest, on_delete: None };
        let held = Held { holdings: &holdings, cluster: no_cluster(), described: Some(described) };
        let departing = match self.removal.begin(held, None, world, me, now)? {
            Start::Retire(departing) => departing,
            Start::Nothing { note } => {
                self.removal.await_claims(held, world, me, now)?;
                // Siblings that leave at once each see the other's claim, and keep the mark.
                let mut unmark = Edits::default();
                if self.state.notes.is_some() && claims.all.is_empty() {
                    unmark.set(claims.on, TUNED_KEY, None);
                }
                unmark.apply(now)?;
                let notes = self.state.notes.iter().flatten().cloned().chain(note).collect();
                return Ok(Outcome { notes, ..Outcome::default() });
            }
        };

        let mut notes = Vec::new();
        if let Some(claim) = departing.claim(claims) {
            let target = target(provider, claims, claim);
            if let Some(owner) = new_owner(claims, claim, me, now)? {
                notes.push(left_alone(claims, &owner));
            } else if let Some(problem) = contradiction(&target).filter(|_| target != provider.settings) {
                notes.push(format!("could not put back the settings of {name}: {problem}"));
            } else {
                let mut mark = Edits::default();
                mark.set(claims.on, TUNED_KEY, Some(VERSION.to_owned()));
                mark.apply(now)?;
                self.state.tuning.reach(provider, target)?;
            }
        }
        me.await_fresh_reads(world, now)?;
        self.state.notes = Some(notes.clone());
        let mut release = departing.release(&holdings);
        if claims.all.len() == 1 {
            release.set(claims.on, TUNED_KEY, None);
        }
        release.apply(now)?;
        Ok(Outcome { notes, ..Outcome::default() })
    }

    fn record(&mut self, action: &Action, fault: Option<&Fault>) {
        self.state.tuning.record(action, fault);
    }

    fn memory(&self) -> Memory {
        Memory { untuning: self.state.clone(), ..self.me.memory.clone() }
    }
}
