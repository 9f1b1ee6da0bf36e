//! Puts resources into the world ready-made: instances are registered and tasks run at once.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::model::*;
use super::specs::*;
use super::{World, service_key};

/// The contents of a seed file.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Seed {
    clusters: Vec<ClusterSeed>,
    groups: Vec<GroupSpec>,
    providers: Vec<ProviderSpec>,
    services: Vec<ServiceSpec>,
    tasks: Vec<TaskSpec>,
    foreign: Vec<String>,
    allow_stopping_tasks: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ClusterSeed {
    name: String,
    providers: Vec<String>,
    default_strategy: Vec<StrategyItem>,
    tags: Tags,
}

impl World {
    pub fn load(&mut self, seed: Seed) {
        for cluster in &seed.clusters {
            self.add_cluster(&cluster.name);
            self.clusters.edit(&cluster.name).tags.extend(cluster.tags.clone());
        }
        for group in seed.groups {
            self.add_group(group);
        }
        seed.providers.into_iter().for_each(|provider| self.add_provider(provider));
        for cluster in seed.clusters {
            self.attach(&cluster.name, &cluster.providers.iter().map(String::as_str).collect::<Vec<_>>());
            self.clusters.edit(&cluster.name).default_strategy = cluster.default_strategy;
        }
        seed.services.into_iter().for_each(|service| self.add_service(service));
        for task in seed.tasks {
            self.run_task(task);
        }
        seed.foreign.iter().for_each(|name| self.mark_foreign(name));
        self.invariants.stopping_tasks_allowed |= seed.allow_stopping_tasks;
    }

    /// Like `CreateCluster`, it leaves an existing cluster as it is.
    pub fn add_cluster(&mut self, name: &str) {
        if self.live_cluster(name).is_ok() {
            return;
        }
        let cluster = Cluster {
            name: name.into(),
            status: Status::Active,
            providers: Vec::new(),
            default_strategy: Vec::new(),
            attachments_status: None,
            failed_attachments: BTreeMap::new(),
            settles_at: self.now,
            tags: Tags::new(),
        };
        self.clusters.insert(name.into(), cluster);
        self.contents.entry(name.into()).or_default();
    }

    /// Returns the ids of the instances in service.
    pub fn add_group(&mut self, spec: GroupSpec) -> Vec<String> {
        let name = spec.name.clone();
        self.create_group(spec).unwrap_or_else(|error| panic!("can't add group {name}: {error}"));
        let group = self.groups[&name].clone();
        let ids: Vec<_> = (0..group.desired).map(|_| self.new_instance(Some(&group))).collect();
        for id in &ids {
            self.instances.edit(id).protected = group.protects_new_instances;
            self.set_lifecycle(id, Lifecycle::InService);
            self.register_from_group(id);
        }
        self.balance_warm_pool(&group);
        ids
    }

    /// An instance outside any group.
    pub fn add_instance(&mut self, cluster: Option<&str>) -> String {
        let id = self.new_instance(None);
        self.set_lifecycle(&id, Lifecycle::InService);
        if let Some(cluster) = cluster {
            self.register(&id, cluster);
        }
        id
    }

    /// An ECS Anywhere host.
    pub fn add_external_instance(&mut self, cluster: &str) -> String {
        let id = self.new_host("mi", None);
        self.instances.edit(&id).attributes.insert("ecs.capability.external".into(), String::new());
        self.set_lifecycle(&id, Lifecycle::InService);
        self.register(&id, cluster);
        id
    }

    pub fn add_provider(&mut self, spec: ProviderSpec) {
        let name = spec.name.clone();
        self.create_provider(spec).unwrap_or_else(|error| panic!("can't add provider {name}: {error}"));
    }

    /// A Managed Instances provider, which is on its cluster from the start. Returns its instances.
    pub fn add_managed_instances_provider(&mut self, name: &str, cluster: &str, count: u32) -> Vec<String> {
        self.insert_provider(name, ProviderKind::ManagedInstances { cluster: cluster.into() });
        self.attach(cluster, &[name]);
        (0..count).map(|_| self.launch_managed_instance(cluster, name)).collect()
    }

    /// A service with as many of its tasks running as there is room for.
    pub fn add_service(&mut self, spec: ServiceSpec) {
        let key = service_key(&spec.cluster, &spec.name);
        self.create_service(spec).unwrap_or_else(|error| panic!("can't add service {key}: {error}"));
        self.schedule_tasks(&key);
        for task in self.rosters[&key].current.clone() {
            self.finish_task_start(task);
        }
        self.schedule_tasks(&key);
    }

    /// Runs a standalone task. Panics if there is no room for it.
    pub fn run_task(&mut self, spec: TaskSpec) -> TaskId {
        self.try_run_task(spec).expect("no instance has room for the task")
    }

    pub fn try_run_task(&mut self, spec: TaskSpec) -> Option<TaskId> {
        let instance = match &spec.instance {
            Some(id) => Some(id.clone()),
            None => self.find_room(&spec.cluster, spec.provider.as_deref(), None).ok()?,
        };
        let task = Task { last_status: TaskStatus::Running, ..self.standalone_task(spec, instance) };
        let id = task.id;
        self.insert_task(task);
        Some(id)
    }

    /// A standalone task that is `Provisioning`, because its provider has managed scaling and no room.
    pub fn queue_task(&mut self, spec: TaskSpec) -> TaskId {
        let provider = spec.provider.as_deref().expect("only a provider's task can wait for a host");
        assert!(self.may_wait_for(&spec.cluster, provider), "no task can wait for {provider}");
        assert!(self.find_room(&spec.cluster, Some(provider), None).is_err(), "{provider} has room");
        let task = self.standalone_task(spec, None);
        let id = task.id;
        self.insert_provisioning_task(task);
        id
    }

    fn standalone_task(&mut self, spec: TaskSpec, instance: Option<String>) -> Task {
        let task = self.new_task(&spec.cluster, format!("family:{}", spec.family), instance);
        Task {
            definition: self.register_task_definition(&spec.family, &TaskDefinition::default()),
            provider: spec.provider,
            started_by: spec.started_by,
            stop_time: spec.stop_time.unwrap_or(task.stop_time),
            runs_for: spec.runs_for,
            ..task
        }
    }

    /// A Batch compute environment with its cluster. Returns the environment's ARN.
    pub fn add_compute_environment(&mut self, name: &str, cluster: &str, managed: bool) -> String {
        self.add_cluster(cluster);
        self.compute_environments
            .insert(name.into(), ComputeEnvironment { cluster: cluster.into(), managed, invalid: None });
        self.params.arn("batch", &format!("compute-environment/{name}"))
    }
}
