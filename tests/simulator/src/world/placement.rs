//! Where a task fits, and the tasks that wait for a host (ECS guide, "task placement").

use std::collections::BTreeSet;
use std::time::Duration;

use super::model::*;
use super::query::Query;
use super::{Event, World};
use crate::error::ApiResult;

/// How long a task stays `PROVISIONING` (roadmap#2381).
const PROVISIONING_LIMIT: Duration = Duration::from_secs(30 * 60);
/// The quota of `PROVISIONING` tasks in a cluster (ECS guide, "service quotas").
const MAX_PROVISIONING: usize = 500;

/// No instance can take the task.
pub(super) struct NoRoom;

/// What a task asks of its host.
pub(crate) struct Needs {
    slots: u32,
    port: Option<u16>,
    /// The key of a service that has `distinctInstance`.
    apart_from: Option<String>,
    constraints: Vec<Query>,
}

impl Needs {
    /// A standalone task takes one slot anywhere.
    pub const STANDALONE: Self = Self { slots: 1, port: None, apart_from: None, constraints: Vec::new() };

    pub fn of(key: &str, task: &TaskDefinition, constraints: &Constraints) -> ApiResult<Self> {
        let expressions = constraints.member_of.iter().chain(&task.member_of);
        Ok(Self {
            slots: task.slots,
            port: task.network.host_port(),
            apart_from: constraints.distinct_instance.then(|| key.into()),
            constraints: expressions.map(|text| Query::parse(text)).collect::<ApiResult<_>>()?,
        })
    }

    pub fn allow(&self, id: &str, attributes: &Tags) -> bool {
        self.constraints.iter().all(|query| query.matches(id, attributes))
    }

    /// The slots of a new instance that the task uses up. A group doesn't grow for a task that its
    /// instances can't run (ECS guide, "managed scale-out behavior").
    fn share_of(&self, group: &Group) -> u32 {
        match self.port.is_some() || self.apart_from.is_some() {
            _ if self.slots > group.slots || !self.allow("", &group.attributes) => 0,
            true => group.slots,
            false => self.slots,
        }
    }
}

impl World {
    fn needs(&self, service: Option<&str>) -> &Needs {
        static STANDALONE: Needs = Needs::STANDALONE;
        service.map_or(&STANDALONE, |key| &self.rosters[key].needs)
    }

    fn fits(&self, needs: &Needs, id: &str) -> bool {
        let (instance, host) = (&self.instances[id], &self.hosts[id]);
        let clashes = |task: &Task| {
            (needs.port.is_some() && task.host_port == needs.port && task.last_status != TaskStatus::Stopped)
                || (needs.apart_from.is_some() && task.service == needs.apart_from && task.wanted)
        };
        let is_exclusive = needs.port.is_some() || needs.apart_from.is_some();
        host.used + needs.slots <= instance.slots
            && needs.allow(id, &instance.attributes)
            && !(is_exclusive && host.tasks.iter().any(|task| clashes(&self.tasks[task])))
    }

    /// The emptiest instance that fits, for a provider or for the EC2 launch type. Fargate needs none.
    pub(super) fn find_room(
        &mut self,
        cluster: &str,
        provider: Option<&str>,
        service: Option<&str>,
    ) -> Result<Option<String>, NoRoom> {
        let (open, needs) = (&self.contents[cluster].open, self.needs(service));
        let emptiest =
            |pool: &BTreeSet<(u32, String)>| pool.iter().find(|(_, id)| self.fits(needs, id)).cloned();
        let found = match provider.map(|name| (name, &self.providers[name].kind)) {
            // Managed Instances hosts take no task of launch type EC2 (ECS API model).
            None => {
                let found = open.values().filter_map(emptiest);
                found.filter(|(_, id)| self.instances[id].managed_by.is_none()).min()
            }
            Some((_, ProviderKind::Fargate)) => return Ok(None),
            Some((_, ProviderKind::AutoScaling { group })) => open.get(group).and_then(emptiest),
            Some((name, ProviderKind::ManagedInstances { .. })) => match open.get(name).and_then(emptiest) {
                None => return Ok(Some(self.launch_managed_instance(cluster, name))),
                found => found,
            },
        };
        found.map(|(_, id)| Some(id)).ok_or(NoRoom)
    }

    pub(super) fn launch_managed_instance(&mut self, cluster: &str, provider: &str) -> String {
        let id = self.add_instance(None);
        self.instances.edit(&id).managed_by = Some(provider.into());
        self.register(&id, cluster);
        id
    }

    /// Only managed scaling makes a task wait for a host (ECS guide, "cluster auto scaling").
    pub(super) fn may_wait_for(&self, cluster: &str, provider: &str) -> bool {
        self.providers[provider].settings.managed_scaling
            && self.contents[cluster].provisioning.len() < MAX_PROVISIONING
    }

    pub(super) fn insert_provisioning_task(&mut self, mut task: Task) {
        task.last_status = TaskStatus::Provisioning;
        let provider = task.provider.as_ref().map(|name| &self.providers[name]);
        if let Some(group) = provider.and_then(Provider::group).map(String::from) {
            self.wake_managed_scaling(&group);
        }
        self.schedule(PROVISIONING_LIMIT, Event::ProvisioningTimeout(task.id));
        self.insert_task(task);
    }

    pub(super) fn place_provisioning_tasks(&mut self, cluster: &str) {
        for id in self.contents[cluster].provisioning.clone() {
            let task = self.tasks[&id].clone();
            if let Ok(Some(host)) = self.find_room(cluster, task.provider.as_deref(), task.service.as_deref())
            {
                self.put_on_host(id, host);
            }
        }
    }

    pub(super) fn time_provisioning_out(&mut self, id: TaskId) {
        let task = &self.tasks[&id];
        if task.last_status == TaskStatus::Provisioning {
            if let Some(key) = task.service.clone() {
                self.log_unplaced(&key);
            }
            self.stop_task(id);
        }
    }

    /// The slots that new instances of a group would give to the tasks that wait for its provider. Only
    /// `PROVISIONING` tasks count, so their quota bounds each step (ECS guide, "managed scale-out behavior").
    pub(super) fn slots_awaited(&self, provider: &str, group: &Group) -> u32 {
        (self.contents.values())
            .flat_map(|contents| &contents.provisioning)
            .map(|id| &self.tasks[id])
            .filter(|task| task.provider.as_deref() == Some(provider))
            .map(|task| self.needs(task.service.as_deref()).share_of(group))
            .sum()
    }

    /// Returns `<family>:<revision>`. A definition that the family already has keeps its revision.
    pub(super) fn register_task_definition(&mut self, family: &str, task: &TaskDefinition) -> String {
        let revisions = self.task_definitions.entry(family.into()).or_default();
        let index = revisions.iter().position(|other| other == task).unwrap_or_else(|| {
            revisions.push(task.clone());
            revisions.len() - 1
        });
        format!("{family}:{}", index + 1)
    }
}
