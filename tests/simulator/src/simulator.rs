//! The handle that tests hold.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use crate::api::Buckets;
use crate::cloudformation::answer::Inbox;
use crate::lambda::Lambda;
use crate::world::model::*;
use crate::{Call, Faults, Params, Rule, Switches, Violation, World};

/// One AWS account and Region. Clones share it.
#[derive(Clone)]
pub struct Simulator {
    state: Arc<Mutex<State>>,
    started: Instant,
}

pub(crate) struct State {
    pub world: World,
    pub rules: Vec<Rule>,
    pub buckets: Buckets,
    pub calls: Vec<Call>,
    pub lambda: Lambda,
    pub inbox: Inbox,
}

impl std::fmt::Debug for Simulator {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Simulator").finish_non_exhaustive()
    }
}

impl Simulator {
    /// On paused time, create it inside the runtime whose clock it should follow.
    pub fn new(seed: u64) -> Self {
        Self::configured(seed, Params::default(), Switches::default())
    }

    pub fn configured(seed: u64, params: Params, switches: Switches) -> Self {
        let state = State {
            world: World::new(seed, params, switches),
            rules: Vec::new(),
            buckets: Buckets::default(),
            calls: Vec::new(),
            lambda: Lambda::default(),
            inbox: Inbox::default(),
        };
        Self { state: Arc::new(Mutex::new(state)), started: Instant::now() }
    }

    /// Brings the world up to the present, and holds it still.
    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.world.advance_to(self.elapsed());
        state
    }

    /// Seeds, changes or reads the world. The closure must not use the simulator itself.
    pub fn with<T>(&self, action: impl FnOnce(&mut World) -> T) -> T {
        action(&mut self.lock().world)
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn now(&self) -> SystemTime {
        self.with(|world| world.epoch + world.now)
    }

    pub fn params(&self) -> Params {
        self.with(|world| world.params.clone())
    }

    /// Waits until the world meets a condition. Returns `false` if `limit` passes first.
    pub async fn wait_until(&self, limit: Duration, mut condition: impl FnMut(&mut World) -> bool) -> bool {
        let (deadline, step) = (Instant::now() + limit, self.with(|world| world.params.stack_step));
        while !self.with(&mut condition) {
            if Instant::now() >= deadline {
                return false;
            }
            tokio::time::sleep(step).await;
        }
        true
    }

    pub fn set_faults(&self, faults: Faults) {
        self.with(|world| world.faults = faults);
    }

    pub fn inject(&self, rule: Rule) {
        self.lock().rules.push(rule);
    }

    /// Ends all faults and rules.
    pub fn heal(&self) {
        self.set_faults(Faults::default());
        self.lock().rules.clear();
    }

    pub fn cluster(&self, name: &str) -> Cluster {
        self.with(|world| world.cluster(name).clone())
    }

    pub fn provider(&self, name: &str) -> Provider {
        self.with(|world| world.provider(name).clone())
    }

    pub fn group(&self, name: &str) -> Group {
        self.with(|world| world.group(name).clone())
    }

    pub fn service(&self, cluster: &str, name: &str) -> Service {
        self.with(|world| world.service(cluster, name).clone())
    }

    pub fn instance(&self, id: &str) -> Instance {
        self.with(|world| world.instance(id).clone())
    }

    pub fn task(&self, id: TaskId) -> Task {
        self.with(|world| world.task(id).clone())
    }

    /// See [`World::instances_of`].
    pub fn instances_of(&self, group: &str) -> Vec<Instance> {
        self.with(|world| world.instances_of(group).cloned().collect())
    }

    pub fn registered_in(&self, cluster: &str) -> Vec<Instance> {
        self.with(|world| world.registered_in(cluster).cloned().collect())
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls_where(|_| true)
    }

    pub fn calls_where(&self, wanted: impl Fn(&Call) -> bool) -> Vec<Call> {
        self.lock().calls.iter().filter(|call| wanted(call)).cloned().collect()
    }

    /// Every attempt to change ECS or Auto Scaling, refused ones included.
    pub fn writes(&self) -> Vec<Call> {
        self.calls_where(|call| call.is_write)
    }

    /// How often an operation was called, refusals included.
    pub fn count(&self, operation: &str) -> usize {
        self.lock().calls.iter().filter(|call| call.operation == operation).count()
    }

    /// Empties the call log, so that a test can look at one step alone.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.lock().calls)
    }

    pub fn violations(&self) -> Vec<Violation> {
        self.with(|world| [world.invariants.violations.clone(), world.kept_instances_terminated()].concat())
    }

    #[track_caller]
    pub fn assert_no_violations(&self) {
        let violations = self.violations();
        assert!(
            violations.is_empty(),
            "{} violations: {:#?}",
            violations.len(),
            &violations[..violations.len().min(5)]
        );
    }
}
