//! A snapshot of one cluster with one provider and one host, to which actions are applied by hand.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use cluster_capacity_providers::model::action::Action;
use cluster_capacity_providers::model::blocker::Blocker;
use cluster_capacity_providers::model::command::{Command, Verb};
use cluster_capacity_providers::model::resources::*;
use cluster_capacity_providers::model::schedule::Schedule;
use cluster_capacity_providers::model::snapshot::Snapshot;
use cluster_capacity_providers::model::spec::{ClusterRef, Kind, OnDelete, Parsed, ProvidersSpec};
use cluster_capacity_providers::plan::{Context, Gate, Outcome, Premise, Step, job_for};
use cluster_capacity_providers::stored::drain_record::Sizes;
use cluster_capacity_providers::stored::id::{Digest, Generation, Holder, PhysicalId};
use cluster_capacity_providers::stored::tags::{Tagged, Tags};

const STACK: &str = "arn:aws:cloudformation:us-east-1:123456789012:stack/demo/1";
const HOST: &str = "arn:aws:ecs:us-east-1:123456789012:container-instance/web/1";

fn properties(on_delete: Option<OnDelete>) -> Parsed<ClusterRef, ProvidersSpec> {
    let spec = ProvidersSpec { providers: ["blue".to_owned()].into(), on_delete, ..ProvidersSpec::default() };
    Parsed { target: Some(ClusterRef::Name("web".to_owned())), spec, problems: Vec::new() }
}

pub fn create(on_delete: Option<OnDelete>) -> Command {
    Command::Providers(Verb::Apply(properties(on_delete), None))
}

pub fn delete(on_delete: Option<OnDelete>) -> Command {
    let properties = properties(on_delete);
    let generation =
        Generation::new(Kind::Providers, Holder::new(STACK, "It"), "web", &properties.spec.providers);
    Command::Providers(Verb::Delete(properties, Some(PhysicalId::Generation(generation))))
}

fn tagged(kind: &str, name: &str) -> Tagged {
    Tagged {
        name: name.to_owned(),
        arn: format!("arn:aws:ecs:us-east-1:123456789012:{kind}/{name}"),
        tags: Tags::new(),
    }
}

pub struct Site {
    pub world: Snapshot,
    pub writes: Vec<Action>,
    began: SystemTime,
    now: SystemTime,
}

impl Site {
    pub fn new() -> Self {
        let cluster = Cluster {
            tagged: tagged("cluster", "web"),
            status: "ACTIVE".to_owned(),
            providers: Vec::new(),
            default_strategy: Default::default(),
            attachments: Attachments::Settled,
            registered_instances: 1,
            task_count: 0,
        };
        let provider = Provider {
            tagged: tagged("capacity-provider", "blue"),
            status: ProviderStatus::Active,
            group: Some("hosts".to_owned()),
            settings: Default::default(),
            update: ProviderUpdate::Idle,
        };
        let group = Group {
            tagged: tagged("group", "hosts"),
            sizes: Sizes { min: 1, desired: 1, max: 1 },
            suspended: Default::default(),
            members: vec![Member {
                id: "i-1".to_owned(),
                state: Lifecycle::InService,
                is_protected: false,
                weight: 1,
                instance_type: String::new(),
                launch_template: None,
            }],
            warm_pool: WarmPool::None,
            is_undeletable: false,
            has_load_balancer: false,
            launch_template: None,
        };
        let host = Host {
            arn: HOST.to_owned(),
            instance_id: "i-1".to_owned(),
            provider: Some("blue".to_owned()),
            status: HostStatus::Active,
            is_connected: true,
            task_count: 0,
            free: Default::default(),
            size: Default::default(),
            registered_at: std::time::UNIX_EPOCH,
        };
        let mut world = Snapshot {
            clusters: [("web".to_owned(), Some(cluster))].into(),
            providers: [("blue".to_owned(), Some(provider))].into(),
            has_all_providers: true,
            groups: [("hosts".to_owned(), Some(group))].into(),
            hosts: Some(vec![host]),
            tasks: [(HOST.to_owned(), Vec::new())].into(),
            service_names: Some(Default::default()),
            ..Snapshot::default()
        };
        world.stacks.descriptions.insert(STACK.to_owned(), None);
        let began = UNIX_EPOCH + Duration::from_secs(1_800_000_000);
        Self { world, writes: Vec::new(), began, now: began }
    }

    pub fn cluster(&mut self) -> &mut Cluster {
        self.world.clusters.values_mut().flatten().next().unwrap()
    }

    fn group(&mut self) -> &mut Group {
        self.world.groups.values_mut().flatten().next().unwrap()
    }

    fn host(&mut self) -> &mut Host {
        &mut self.world.hosts.as_mut().unwrap()[0]
    }

    pub fn set_busy(&mut self, is_busy: bool) {
        let (arn, host_arn, group) = ("task/1".to_owned(), HOST.to_owned(), "family:job".to_owned());
        let task = Task { arn, host_arn, waits_for: None, group, service: None, is_stopping: false };
        self.world.tasks.insert(HOST.to_owned(), Vec::from_iter(is_busy.then(|| Arc::new(task))));
        self.host().task_count = is_busy.into();
    }

    /// The writes so far, but for withdrawn intents.
    pub fn story(&self) -> Vec<String> {
        self.writes
            .iter()
            .filter(|it| !matches!(it, Action::Withdraw { .. }))
            .map(Action::to_string)
            .collect()
    }

    /// Plans a new delivery of `command` and applies its actions, until only AWS or the user could
    /// move it on. That last step must come out the same when it is planned again.
    pub fn settle(&mut self, command: Command) -> Gate<Outcome> {
        let is_delete = matches!(command, Command::Providers(Verb::Delete(..)));
        let end = self.began + Duration::from_secs(3600);
        let me = Context {
            holder: Holder::new(STACK, "It"),
            stack_id: STACK.to_owned(),
            logical_id: "It".to_owned(),
            premise: Premise::Sent,
            request: Digest::of([is_delete.to_string().as_str()]),
            time: self.began + Duration::from_secs(is_delete.into()),
            invocation: Digest::of([format!("{:?}", self.now).as_str()]),
            schedule: Schedule::new(self.began, end, self.now, end, 0),
            memory: Default::default(),
        };
        let mut job = job_for(command, me);
        for _ in 0..20 {
            self.now += Duration::from_secs(3);
            match job.plan(&self.world, self.now) {
                Err(Step::Wait(blockers)) if blockers == [Blocker::StaleReads] => {}
                Err(Step::Act(stages)) => stages.concat().into_iter().for_each(|action| {
                    job.record(&action, None);
                    self.apply(action);
                }),
                step => {
                    assert_eq!(job.plan(&self.world, self.now), step);
                    let last_writes = step.iter().flat_map(|outcome| outcome.last_writes.concat());
                    last_writes.chain(job.parting()).for_each(|action| self.apply(action));
                    return step;
                }
            }
        }
        panic!("it never settled: {:?}", self.story());
    }

    fn tags(&mut self, arn: &str) -> &mut Tags {
        match arn.contains(":cluster/") {
            true => &mut self.cluster().tagged.tags,
            false => &mut self.world.providers.values_mut().flatten().next().unwrap().tagged.tags,
        }
    }

    fn apply(&mut self, action: Action) {
        match action.clone() {
            Action::Tag { arn, tags } => self.tags(&arn).extend(tags),
            Action::Untag { arn, keys } | Action::Withdraw { arn, keys } => {
                self.tags(&arn).retain(|key, _| !keys.contains(key))
            }
            Action::Put { providers, .. } => self.cluster().providers = providers,
            Action::TagGroup { tags, .. } => self.group().tagged.tags.extend(tags),
            Action::SetSuspended { processes, is_suspended: true, .. } => {
                self.group().suspended.extend(processes)
            }
            Action::SetDraining { is_draining: true, .. } => self.host().status = HostStatus::Draining,
            Action::Resize { sizes, .. } => self.group().sizes = sizes,
            other => panic!("unexpected: {other}"),
        }
        self.writes.push(action);
    }
}
