//! One history: several teams change their stacks on one cluster while faults fire. Then the faults
//! stop, and everything must be deletable.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use serde_json::Value;
use simulator::*;
use tokio::time::sleep;

use crate::checks;
use crate::design::{CLUSTER, Design, HAND, LOAN, SPARE, steered_service, tuned_provider};
use crate::support;

pub type Tally = BTreeMap<String, u64>;

/// What the quick set of seeds must reach.
pub const MARKS: &[&str] = &[
    "edit: swap",
    "edit: rename",
    "edit: policy",
    "edit: settings",
    "edit: service strategy",
    "roll: from empty",
    "roll: bad image",
    "cancelled",
    "stack: UpdateComplete",
    "stack: UpdateRollbackComplete",
    "stack: RollbackComplete",
    "invocations killed",
    "continuations",
    "call: CompleteLifecycleAction",
    "call: UpdateService",
    "call: UpdateCapacityProvider",
];

pub struct Report {
    pub sim: Simulator,
    pub breaches: Vec<String>,
    /// The FAILED answers that CloudFormation heard.
    pub refusals: Vec<String>,
    pub story: String,
    pub tally: Tally,
}

struct History {
    sim: Simulator,
    is_calm: bool,
    breaches: Mutex<Vec<String>>,
    refusals: Mutex<Vec<String>>,
    story: Mutex<String>,
    /// The groups that CloudFormation tried to delete, and gave up on.
    undeleted_groups: Mutex<Vec<String>>,
    tally: Mutex<Tally>,
}

/// How late reads are while the faults fire.
#[derive(Clone, Copy, Debug)]
pub enum Lag {
    /// Each history draws a bound of at most 2 seconds.
    Drawn,
    /// This share of reads is up to that many seconds late.
    Fixed { share: f64, seconds: u64 },
    /// The same, and nothing else goes wrong: one team, no other fault, and no cancellation.
    Alone { share: f64, seconds: u64 },
}

pub async fn run(seed: u64, lag: Lag) -> Report {
    run_on(support::install, seed, lag).await
}

pub async fn run_on(install: fn(&Simulator), seed: u64, lag: Lag) -> Report {
    let mut rng = Rng::with_seed(seed);
    let params = Params {
        function_timeout: Duration::from_secs(rng.choice([120, 900, 900]).unwrap()),
        attachment_settling: Duration::from_secs(rng.choice([0, 2, 10]).unwrap()),
        instance_termination: Duration::from_secs(15),
        task_start: Duration::from_secs(3),
        task_stop: Duration::from_secs(8),
        ..Params::default()
    };
    let sim = Simulator::configured(seed, params, Switches::random(&mut rng));
    let is_calm = matches!(lag, Lag::Alone { .. });
    let history = History {
        sim: sim.clone(),
        is_calm,
        breaches: Mutex::default(),
        refusals: Mutex::default(),
        story: Mutex::default(),
        undeleted_groups: Mutex::default(),
        tally: Mutex::default(),
    };
    install(&sim);
    let teams: Vec<_> =
        (0..if is_calm { 1 } else { rng.usize(2..=3) }).map(|index| format!("team{index}")).collect();
    let has_default = rng.u8(..3) == 0;
    seed_cluster(&sim, &teams, has_default);
    sleep(Duration::from_secs(60)).await;
    let found = checks::Found::read(&sim, &teams);

    let faults = if is_calm { Faults::default() } else { faults(&mut rng) };
    sim.set_faults(match lag {
        Lag::Drawn => faults,
        Lag::Fixed { share, seconds } | Lag::Alone { share, seconds } => {
            Faults { stale_reads: Duration::from_secs(seconds), prompt_reads: 1.0 - share, ..faults }
        }
    });
    let stacks: Vec<_> = teams.iter().map(|team| sim.stack(team)).collect();
    let adopters = join_all(stacks.iter().map(|stack| history.live(stack, rng.fork()))).await;

    sim.heal();
    sim.idle().await;
    let healed_at = sim.elapsed();
    sim.with(|world| {
        let endless: Vec<_> =
            world.all_tasks().filter(|task| task.group == "family:job").map(|task| task.id).collect();
        endless.into_iter().for_each(|task| world.stop_task(task));
    });
    join_all(stacks.iter().map(|stack| history.remove(stack))).await;
    sim.idle().await;

    let mut breaches = history.breaches.lock().unwrap().clone();
    breaches.extend(sim.violations().iter().map(|violation| format!("{violation:?}")));
    breaches.extend(checks::answered_in_time(&sim, healed_at));
    breaches.extend(found.differences(
        &sim,
        adopters.contains(&true),
        &history.undeleted_groups.lock().unwrap(),
    ));
    history.count_what_happened();
    let (story, tally) = (history.story.lock().unwrap().clone(), history.tally.lock().unwrap().clone());
    let refusals = history.refusals.lock().unwrap().clone();
    Report { sim, breaches, refusals, story, tally }
}

fn seed_cluster(sim: &Simulator, teams: &[String], has_default: bool) {
    sim.with(|world| {
        world.add_cluster(CLUSTER);
        for (name, size) in [(HAND, 2), (LOAN, 1), (SPARE, 0)] {
            world.add_group(GroupSpec::new(name, CLUSTER, size).slots(20));
            world.add_provider(ProviderSpec::new(name, name));
        }
        world.attach(CLUSTER, &[HAND, LOAN]);
        world.add_managed_instances_provider("managed", CLUSTER, 1);
        if has_default {
            world.set_default_strategy(CLUSTER, &[(HAND, 1, 0)]);
        }
        world.add_service(ServiceSpec::new(CLUSTER, "bystander", 2).on(HAND));
        world.add_service(ServiceSpec::daemon(CLUSTER, "agent"));
        world.run_task(TaskSpec::new(CLUSTER, "pet").on(LOAN));
        for team in teams {
            let provider = tuned_provider(team);
            world.add_group(GroupSpec::new(&provider, CLUSTER, 0));
            world.add_provider(ProviderSpec::new(&provider, &provider).managed_scaling(75));
            world.add_service(ServiceSpec::new(CLUSTER, &steered_service(team), 1).on(HAND));
        }
        [HAND, "bystander", "agent", "managed"].into_iter().for_each(|name| world.mark_foreign(name));
    });
}

/// Each kind is off in some histories, so that the others are not drowned out.
fn faults(rng: &mut Rng) -> Faults {
    let mut sometimes = |most: f64| if rng.u8(..3) == 0 { 0.0 } else { rng.f64() * most };
    Faults {
        throttling: sometimes(0.15),
        server_errors: sometimes(0.08),
        lost_replies: sometimes(0.08),
        short_pages: sometimes(0.4),
        delay_before: Duration::from_secs_f64(sometimes(1.0)),
        delay_after: Duration::from_secs_f64(sometimes(1.0)),
        stale_reads: Duration::from_secs_f64(sometimes(3.0).min(2.0)),
        failed_hand_offs: sometimes(0.9),
        duplicate_deliveries: sometimes(0.3),
        duplicate_delay: Duration::from_secs_f64(sometimes(60.0)),
        kills: sometimes(0.04),
        ..Faults::default()
    }
}

impl History {
    fn count(&self, what: &str, times: usize) {
        *self.tally.lock().unwrap().entry(what.to_owned()).or_default() += times as u64;
    }

    fn tell(&self, stack: &Stack, what: &str) {
        *self.story.lock().unwrap() +=
            &format!("{:9.2} {}: {what}\n", self.sim.elapsed().as_secs_f64(), stack.name());
    }

    fn conclude(&self, stack: &Stack, outcome: &Outcome) {
        self.count(&format!("stack: {:?}", outcome.status), 1);
        let refused = outcome.events.iter().filter(|event| !event.succeeded && event.answer.is_some());
        self.refusals
            .lock()
            .unwrap()
            .extend(refused.map(|event| format!("{} failed: {}", event.action, event.reason)));
        let failed = outcome.events.iter().filter(|event| event.action == "Delete" && !event.succeeded);
        let groups = failed.filter_map(|event| event.logical_id.strip_prefix("Group-"));
        self.undeleted_groups.lock().unwrap().extend(groups.map(str::to_owned));
        self.tell(stack, &format!("{:?}\n{}", outcome.status, outcome.failures()));
    }

    /// Creates a stack, updates it a few times and perhaps deletes it. Returns whether it adopts.
    async fn live(&self, stack: &Stack, mut rng: Rng) -> bool {
        let mut deployed: Option<Design> = None;
        let mut first = Design::first(
            stack.name(),
            !self.sim.with(|world| world.switches.idle_instances_block_detach),
            &mut rng,
        );
        first.adopts |= self.is_calm;
        for step in 1..rng.u32(3..=6) {
            sleep(Duration::from_millis(rng.u64(..20_000))).await;
            let mut design = deployed.clone().unwrap_or_else(|| first.clone());
            for _ in 0..if deployed.is_some() { rng.u8(1..=2) } else { 0 } {
                self.count(&format!("edit: {}", design.edit(step, &mut rng)), 1);
            }
            let is_roll = deployed.as_ref().is_some_and(|old| design.rolls_from(old));
            if is_roll {
                self.count(&format!("roll: {}", design.choose_new_hosts(!self.is_calm, &mut rng)), 1);
            }
            let outcome = self.deploy(stack, &design, deployed.is_some(), &mut rng).await;
            if design.flaw.is_some() && outcome.status == StackStatus::UpdateComplete {
                self.breaches.lock().unwrap().push(format!("a roll succeeded despite {:?}", design.flaw));
            }
            match outcome.status {
                StackStatus::CreateComplete | StackStatus::UpdateComplete => deployed = Some(design),
                StackStatus::UpdateRollbackComplete => {}
                _ => return first.adopts,
            }
            let design = deployed.as_ref().unwrap();
            // Give late deliveries their chance to do harm.
            sleep(Duration::from_secs(rng.choice([0, 200]).unwrap())).await;
            let at = self.sim.elapsed();
            let untrue = checks::in_place(&self.sim, design, &outcome).into_iter();
            self.breaches
                .lock()
                .unwrap()
                .extend(untrue.map(|what| format!("{at:?}, {:?}: {what}", outcome.status)));
            self.disturb(design, &mut rng.fork());
        }
        if rng.bool() {
            self.tell(stack, "delete");
            self.conclude(stack, &stack.delete().await);
        }
        first.adopts
    }

    async fn deploy(&self, stack: &Stack, design: &Design, exists: bool, rng: &mut Rng) -> Outcome {
        let fate = rng.u8(..if exists { 6 } else { 12 });
        let template = if fate == 0 { design.template().failing("Doomed") } else { design.template() };
        let cancel_after = (fate == 1 && !self.is_calm)
            .then(|| Duration::from_millis(rng.choice([0, 32_000]).unwrap() + rng.u64(..15_000)));
        self.tell(stack, &format!("{design:?}, doomed: {}, cancel after {cancel_after:?}", fate == 0));
        let options = if rng.bool() { StackOptions::change_set() } else { StackOptions::default() };
        let mut operation = Box::pin(async {
            match exists {
                true => stack.update_with(&template, options).await,
                false => stack.create_with(&template, options).await,
            }
        });
        let outcome = match tokio::time::timeout(cancel_after.unwrap_or(Duration::MAX), &mut operation).await
        {
            Ok(outcome) => outcome,
            Err(_) => {
                self.count("cancelled", 1);
                stack.cancel();
                operation.await
            }
        };
        self.conclude(stack, &outcome);
        outcome
    }

    /// What happens to a fleet between deploys.
    fn disturb(&self, design: &Design, rng: &mut Rng) {
        let fleet = &design.fleets[0];
        let hosts: Vec<_> =
            self.sim.instances_of(fleet).into_iter().filter(Instance::is_registered).collect();
        // Only now, because a create that is cancelled before it reaches our resource sends it no Delete.
        self.sim.with(|world| hosts.iter().for_each(|host| world.set_protection(&host.id, true)));
        let Some(host) = rng.choice(hosts).filter(|host| host.status == Status::Active) else { return };
        let job = TaskSpec::new(CLUSTER, "job").on_instance(&host.id);
        match rng.u8(..24) {
            0..=5 => {
                _ = self.sim.with(|world| world.run_task(job.runs_for(Duration::from_secs(rng.u64(..150)))))
            }
            6 if !self.is_calm => _ = self.sim.with(|world| world.run_task(job)),
            7..=10 => {
                let (sim, delay) = (self.sim.clone(), Duration::from_secs(rng.u64(..120)));
                tokio::spawn(async move {
                    sleep(delay).await;
                    if sim.instance(&host.id).lifecycle.is_running() {
                        sim.with(|world| world.vanish(&host.id));
                    }
                });
            }
            _ => {}
        }
    }

    async fn remove(&self, stack: &Stack) {
        self.tell(stack, "delete, with no faults");
        self.repeat_abandoned_deletes(stack).await;
        let mut outcome = stack.delete().await;
        // After a failed rollback, what the update made is deleted in no order, so a provider can come too early.
        if outcome.events.iter().all(|event| event.succeeded || event.answer.is_none()) {
            outcome = stack.delete().await;
        }
        self.conclude(stack, &outcome);
        if outcome.status != StackStatus::DeleteComplete {
            self.breaches.lock().unwrap().push(format!(
                "{} could not be deleted: {}",
                stack.name(),
                outcome.failures()
            ));
        }
    }

    /// CloudFormation forgets a removed resource after three failed Deletes. An operator would finish those.
    async fn repeat_abandoned_deletes(&self, stack: &Stack) {
        let requests =
            self.sim.requests().into_iter().filter(|request| request.event["StackId"] == stack.id());
        let text = |event: &Value, field: &str| event[field].as_str().unwrap().to_owned();
        let latest: BTreeMap<_, _> =
            requests.map(|request| (text(&request.event, "LogicalResourceId"), request)).collect();
        for (logical_id, request) in latest {
            if stack.physical_id(&logical_id).is_none() && !request.answer().await.succeeded() {
                self.count("abandoned deletes repeated", 1);
                let event = &request.event;
                let again =
                    Request::delete(&text(event, "PhysicalResourceId"), event["ResourceProperties"].clone());
                let again = again
                    .stack(stack.name())
                    .logical_id(&logical_id)
                    .resource_type(&text(event, "ResourceType"));
                stack.pretend(Phase::CleaningUp);
                self.sim.ask(again).await;
            }
        }
    }

    fn count_what_happened(&self) {
        let invocations = self.sim.invocations();
        self.count("requests", self.sim.requests().len());
        self.count("invocations", invocations.len());
        self.count(
            "invocations killed",
            invocations.iter().filter(|it| it.end == Some(InvocationEnd::Killed)).count(),
        );
        self.count(
            "continuations",
            invocations.iter().filter(|it| it.event.get("Continuation").is_some()).count(),
        );
        for call in self.sim.writes() {
            self.count(&format!("call: {}", call.operation), 1);
        }
    }
}
