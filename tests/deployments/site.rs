//! A stack with fleets, and what the function made of each fleet.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use simulator::*;
use tokio::time::sleep;

use crate::support::{PROVIDERS, simulator_with, transcript};

pub const CLUSTER: &str = "web";
/// Fleets. A fleet's group and its provider have the same name.
pub const BLUE: &str = "blue";
pub const GREEN: &str = "green";

const SIZES: (u32, u32, u32) = (2, 2, 6);

pub const fn minutes(count: u64) -> Duration {
    Duration::from_secs(60 * count)
}

/// Protected hosts, which CloudFormation can't delete by itself.
pub fn hosts(fleet: &str) -> GroupSpec {
    GroupSpec::new(fleet, CLUSTER, 0).sizes(SIZES.0, SIZES.1, SIZES.2).protected()
}

pub fn cluster() -> Template {
    Template::new().cluster("Cluster", CLUSTER)
}

/// Adds `Provider` and then `Group`, so that attributes which follow apply to the group.
pub fn declare(template: Template, fleet: &str) -> Template {
    template.provider("Provider", ProviderSpec::new(fleet, fleet)).group("Group", hosts(fleet))
}

pub fn attaching(fleet: &str) -> Value {
    json!({
        "Cluster": CLUSTER,
        "CapacityProviders": [fleet],
        "DefaultCapacityProviderStrategy": [{ "CapacityProvider": fleet, "Weight": 1 }],
    })
}

pub fn with(mut properties: Value, name: &str, value: impl Into<Value>) -> Value {
    properties[name] = value.into();
    properties
}

pub fn attach(template: Template, fleet: &str) -> Template {
    template.custom("Providers", PROVIDERS, attaching(fleet))
}

/// The cluster, the fleet and the custom resource. Attributes which follow apply to the group.
pub fn everything(fleet: &str) -> Template {
    declare(attach(cluster(), fleet), fleet)
}

/// Makes the operation fail, once the hosts that it launched have had time to register.
pub fn doomed(template: Template, after: &str) -> Template {
    let pause = GroupSpec::new("pause", CLUSTER, 1).never_registering();
    template.group("Pause", pause).depends_on(&[after]).failing("Broken")
}

/// What the function did to a fleet, by the rows of the table of defaults. Each but `Attached` detaches.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Terminated,
    /// Drained and unprotected, for CloudFormation to delete or keep.
    Released {
        registered: bool,
    },
    Deregistered,
    Drained,
    Detached,
    /// In service, as it was deployed.
    Attached,
    Other(String),
}

impl Effect {
    fn on(world: &World, fleet: &str) -> Self {
        let (group, is_attached) = (world.group(fleet), world.all_clusters().any(|it| it.has(fleet)));
        let hosts: Vec<_> =
            world.instances_of(fleet).map(|it| (it.lifecycle, it.status, it.protected)).collect();
        let all_are = |status, protected| {
            group.sizes() == SIZES && hosts == [(Lifecycle::InService, status, protected); 2]
        };
        let known = [
            (Self::Terminated, !is_attached && group.sizes() == (0, 0, 0) && hosts.is_empty()),
            (Self::Released { registered: true }, !is_attached && all_are(Status::Draining, false)),
            (Self::Released { registered: false }, !is_attached && all_are(Status::Inactive, false)),
            (Self::Deregistered, !is_attached && all_are(Status::Inactive, true)),
            (Self::Drained, !is_attached && all_are(Status::Draining, true)),
            (Self::Detached, !is_attached && all_are(Status::Active, true)),
            (Self::Attached, is_attached && all_are(Status::Active, true)),
        ];
        let found = known.into_iter().find(|(_, fits)| *fits && group.suspended.is_empty());
        found.map(|(effect, _)| effect).unwrap_or_else(|| {
            Self::Other(format!(
                "attached: {is_attached}, {:?}, {:?}, {hosts:?}",
                group.sizes(),
                group.suspended
            ))
        })
    }
}

pub struct Site {
    pub sim: Simulator,
    pub stack: Stack,
    effects: Arc<Mutex<BTreeMap<String, Effect>>>,
}

impl Site {
    pub fn new() -> Self {
        Self::under(Switches::default())
    }

    pub fn under(switches: Switches) -> Self {
        // Shorter waits mean fewer passes, and the table has hundreds of cases.
        let wait = Duration::from_secs(3);
        let params = Params { attachment_settling: wait, instance_termination: wait, ..Params::default() };
        let (sim, effects) = (simulator_with(1, params, switches), Arc::<Mutex<BTreeMap<_, _>>>::default());
        let noted = effects.clone();
        // CloudFormation goes on to delete groups itself, so the function's part is noted as it answers.
        let note = move |world: &mut World| {
            let seen = world.all_groups().map(|it| (it.name.clone(), Effect::on(world, &it.name)));
            noted.lock().unwrap().extend(seen);
        };
        sim.inject(Rule::before(UPLOAD, note).times(u32::MAX));
        Self { stack: sim.stack("test"), sim, effects }
    }

    /// The cluster exists outside any stack.
    pub fn with_cluster(self) -> Self {
        self.sim.with(|world| world.add_cluster(CLUSTER));
        self
    }

    /// The cluster and this fleet exist outside any stack.
    pub fn with_fleet(self, group: GroupSpec) -> Self {
        self.sim.with(|world| {
            world.add_cluster(CLUSTER);
            let provider = ProviderSpec::new(&group.name, &group.name);
            world.add_group(group);
            world.add_provider(provider);
        });
        self
    }

    /// Creates the stack, waits for its hosts to register, and empties the call log.
    pub async fn deploy(self, template: &Template) -> Self {
        self.stack.create(template).await.expect(StackStatus::CreateComplete);
        self.settle().await;
        self
    }

    pub async fn settle(&self) {
        sleep(minutes(1)).await;
        self.sim.take_calls();
    }

    pub async fn update(&self, template: &Template) -> Outcome {
        flawless(self.stack.update(template).await, StackStatus::UpdateComplete)
    }

    pub async fn delete(&self) -> Outcome {
        flawless(self.stack.delete().await, StackStatus::DeleteComplete)
    }

    /// The Delete of `Providers`, for a test to send by itself.
    pub fn delete_request(&self, properties: Value) -> Request {
        Request::delete(&self.stack.physical_id("Providers").unwrap(), properties)
    }

    /// Starts a standalone task on the fleet's first host.
    pub fn run_job(&self, fleet: &str, time: Duration) -> TaskId {
        let host = self.sim.instances_of(fleet).remove(0).id;
        self.sim
            .with(|world| world.run_task(TaskSpec::new(CLUSTER, "report").on_instance(&host).runs_for(time)))
    }

    /// The fleet as it was when the function last answered, while the group still existed.
    pub fn effect(&self, fleet: &str) -> Effect {
        self.effects.lock().unwrap()[fleet].clone()
    }

    pub fn has_group(&self, fleet: &str) -> bool {
        self.sim.with(|world| world.has_group(fleet))
    }

    #[track_caller]
    pub fn assert_kept(&self, fleet: &str) {
        assert_eq!(self.sim.group(fleet).sizes(), SIZES);
        let lifecycles: Vec<_> = self.sim.instances_of(fleet).iter().map(|it| it.lifecycle).collect();
        assert_eq!(lifecycles, [Lifecycle::InService; 2]);
    }

    /// The Delete told a person that it left the fleet, in its answer and on the group.
    #[track_caller]
    pub fn assert_noted(&self, outcome: &Outcome, fleet: &str) {
        let reason = &outcome.event("Delete", "Providers").reason;
        assert!(reason.contains(fleet), "{reason:?}");
        assert!(self.sim.group(fleet).tags.contains_key("capacity-providers:note"));
    }

    #[track_caller]
    pub fn assert_nothing_written(&self) {
        let writes = self.sim.writes();
        assert!(writes.is_empty(), "{}", transcript(&writes));
    }
}

/// A cleanup ends well even if its steps fail, so the status alone says too little.
#[track_caller]
pub fn flawless(outcome: Outcome, status: StackStatus) -> Outcome {
    let failed = outcome.events.iter().any(|event| !event.succeeded && event.logical_id != "Broken");
    assert!(!failed, "{}", outcome.failures());
    outcome.expect(status)
}

/// What is unverified about CloudFormation, as it is by default and all the other way.
pub fn both_readings() -> [Switches; 2] {
    let usual = StackSwitches::default();
    [usual.clone(), usual.reversed()].map(|stacks| Switches { stacks, ..Switches::default() })
}
