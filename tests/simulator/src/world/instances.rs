//! The life of one instance: launch, registration, draining, hooks and termination.

use std::collections::BTreeSet;
use std::time::Duration;

use super::model::*;
use super::{Event, World};
use crate::Caller;

/// How long managed draining holds an instance that still has tasks (ECS guide).
const DRAINING_LIMIT: Duration = Duration::from_secs(48 * 3600);

/// What runs on an instance, and who is to blame if it dies.
#[derive(Default)]
pub(crate) struct Host {
    /// Stopped tasks included, for as long as ECS shows them.
    pub tasks: BTreeSet<TaskId>,
    /// Tasks that aren't `STOPPED`, daemons aside.
    pub busy: u32,
    /// The slots that tasks take.
    pub used: u32,
    /// The load under which it is listed as having a free slot.
    open_at: Option<u32>,
    pub drained_by: Option<Caller>,
    pub unprotected_by: Option<Caller>,
    pub terminated_by: Option<Caller>,
}

fn include(set: &mut BTreeSet<String>, id: &str, included: bool) {
    if included {
        set.insert(id.into());
    } else {
        set.remove(id);
    }
}

impl World {
    pub(crate) fn host_mut(&mut self, id: &str) -> &mut Host {
        self.hosts.get_mut(id).unwrap_or_else(|| panic!("the simulator has no instance {id}"))
    }

    pub(super) fn new_instance(&mut self, group: Option<&Group>) -> String {
        self.new_host("i", group)
    }

    pub(super) fn new_host(&mut self, prefix: &str, group: Option<&Group>) -> String {
        let id = format!("{prefix}-{:017x}", self.next_serial());
        let instance = Instance {
            id: id.clone(),
            group: group.map(|group| group.name.clone()),
            managed_by: None,
            lifecycle: Lifecycle::Pending,
            protected: false,
            waiting_hooks: BTreeSet::new(),
            slots: group.map_or(10, |group| match &group.mixed_slots[..] {
                [] => group.slots,
                types => types[self.fleets[&group.name].known.len() % types.len()],
            }),
            attributes: group.map(|group| group.attributes.clone()).unwrap_or_default(),
            unhealthy: false,
            cluster: None,
            status: Status::Inactive,
            agent_connected: false,
            unlabelled: group.is_some_and(|group| group.unlabelled),
            launch_template_version: group.map(|it| it.launch_template_version.clone()).unwrap_or_default(),
            launched_at: self.now,
            registered_at: None,
            terminated_at: None,
        };
        self.instances.insert(id.clone(), instance);
        self.hosts.insert(id.clone(), Host::default());
        id
    }

    pub(super) fn set_lifecycle(&mut self, id: &str, lifecycle: Lifecycle) {
        let instance = self.instances.edit(id);
        instance.lifecycle = lifecycle;
        if let Some(group) = instance.group.clone() {
            let fleet = self.fleet_mut(&group);
            include(&mut fleet.known, id, true);
            include(&mut fleet.present, id, lifecycle != Lifecycle::Terminated);
            include(&mut fleet.counted, id, matches!(lifecycle, Lifecycle::Pending | Lifecycle::InService));
            include(&mut fleet.warm, id, lifecycle == Lifecycle::Warmed);
            self.wake_group(&group);
        }
        self.list_free_slots(id);
    }

    /// Protection starts at `InService` (ASG guide).
    pub(super) fn enter_service(&mut self, id: &str) {
        let instance = &self.instances[id];
        let Some(group) = instance.group.as_ref().filter(|_| instance.lifecycle == Lifecycle::Pending) else {
            return;
        };
        let protected = self.groups[group].protects_new_instances;
        self.instances.edit(id).protected = protected;
        self.set_lifecycle(id, Lifecycle::InService);
        self.schedule(self.params.instance_registration, Event::Register { instance: id.into() });
    }

    pub(super) fn register_from_group(&mut self, id: &str) {
        let instance = &self.instances[id];
        let group = instance.group.as_ref().and_then(|name| self.groups.get(name));
        let Some(cluster) = group.and_then(|group| group.cluster.clone()) else { return };
        if instance.cluster.is_none()
            && instance.lifecycle.is_running()
            && self.live_cluster(&cluster).is_ok()
        {
            self.register(id, &cluster);
        }
    }

    pub(super) fn register(&mut self, id: &str, cluster: &str) {
        let instance = self.instances.edit(id);
        instance.cluster = Some(cluster.into());
        instance.agent_connected = true;
        instance.registered_at = Some(self.now);
        let contents = self.contents_mut(cluster);
        contents.known_instances.insert(id.into());
        contents.registered.insert(id.into());
        self.set_instance_status(id, Status::Active);
    }

    /// Sets a container instance to `Active` or `Draining`. Draining has the scheduler replace service
    /// tasks, and leaves standalone tasks alone (ECS API model).
    pub fn set_instance_status(&mut self, id: &str, status: Status) {
        if status == Status::Draining && self.instances[id].status == Status::Active {
            self.host_mut(id).drained_by = self.caller.clone();
            self.hosts[id].tasks.clone().into_iter().for_each(|task| self.note_displaced_task(task));
            if let Some(group) = self.instances[id].group.clone() {
                self.wake_health_checks(&group);
            }
        }
        self.instances.edit(id).status = status;
        self.list_free_slots(id);
        for task in self.hosts[id].tasks.clone() {
            self.review_service_task(task);
        }
        self.tend_daemons(id);
    }

    /// Deregisters by force, which orphans the tasks (ECS API model). The machine keeps running.
    pub fn deregister(&mut self, id: &str) {
        let Some(cluster) = self.instances[id].cluster.clone() else { return };
        let instance = self.instances.edit(id);
        instance.status = Status::Inactive;
        instance.agent_connected = false;
        self.contents_mut(&cluster).registered.remove(id);
        self.list_free_slots(id);
        for task in self.hosts[id].tasks.clone() {
            self.kill_task(task);
            self.finish_task_stop(task);
        }
    }

    pub fn set_protection(&mut self, id: &str, protected: bool) {
        if self.instances[id].protected == protected {
            return;
        }
        self.instances.edit(id).protected = protected;
        self.host_mut(id).unprotected_by = self.caller.clone().filter(|_| !protected);
        if let Some(group) = self.instances[id].group.clone() {
            self.wake_group(&group);
        }
    }

    /// Keeps the cluster's index of free slots true for one instance.
    pub(super) fn list_free_slots(&mut self, id: &str) {
        let instance = &self.instances[id];
        let Some(contents) = instance.cluster.as_ref().and_then(|name| self.contents.get_mut(name)) else {
            return;
        };
        let host = self.hosts.get_mut(id).expect("every instance has a host");
        let pool = instance.group.as_ref().or(instance.managed_by.as_ref());
        let open = contents.open.entry(pool.cloned().unwrap_or_default()).or_default();
        if let Some(load) = host.open_at.take() {
            open.remove(&(load, id.into()));
        }
        // An external host takes only tasks of launch type EXTERNAL (ECS API model).
        let usable = instance.status == Status::Active && instance.agent_connected && !instance.is_external();
        if usable && instance.lifecycle.is_running() && host.used < instance.slots {
            host.open_at = Some(host.used);
            open.insert((host.used, id.into()));
            let awaited_in = instance.cluster.as_ref().filter(|_| !contents.provisioning.is_empty()).cloned();
            for service in std::mem::take(&mut contents.starved) {
                self.wake_service(&service);
            }
            if let Some(cluster) = awaited_in {
                self.schedule_once(self.params.reaction, Event::PlaceProvisioning { cluster });
            }
        }
    }

    pub(crate) fn begin_termination(&mut self, id: &str, blame: Option<Caller>) {
        self.check_host_is_empty(id, blame.as_ref(), "terminated");
        self.note_termination(id, blame.as_ref());
        self.host_mut(id).terminated_by = blame;
        let group = self.instances[id].group.as_ref().map(|name| &self.groups[name]);
        // The load balancer lets go of the instance before any hook runs (ASG guide).
        if group.is_some_and(|group| group.load_balanced) {
            self.set_lifecycle(id, Lifecycle::Terminating);
            self.schedule(self.params.deregistration_delay, Event::LeftLoadBalancer { instance: id.into() });
        } else {
            self.run_hooks(id);
        }
    }

    pub(super) fn leave_load_balancer(&mut self, id: &str) {
        if self.instances[id].lifecycle == Lifecycle::Terminating {
            self.run_hooks(id);
        }
    }

    pub(super) fn run_hooks(&mut self, id: &str) {
        let is_warm = self.instances[id].lifecycle.is_warm();
        let group = self.instances[id].group.as_ref().map(|name| &self.groups[name]);
        let mut hooks = group.map(|group| group.hooks.clone()).unwrap_or_default();
        // ECS has nothing to drain on a warm instance.
        hooks.retain(|hook, _| !is_warm || hook != DRAINING_HOOK);
        if hooks.is_empty() {
            return self.shut_down(id);
        }
        self.instances.edit(id).waiting_hooks = hooks.keys().cloned().collect();
        self.set_lifecycle(
            id,
            if is_warm { Lifecycle::WarmedTerminatingWait } else { Lifecycle::TerminatingWait },
        );
        for (hook, timeout) in hooks {
            self.schedule(timeout, Event::HookTimeout { instance: id.into(), hook, since: self.now });
        }
        if self.ecs_is_draining(id) && self.instances[id].status == Status::Active {
            self.set_instance_status(id, Status::Draining);
        }
        self.wake_draining_hook(id);
    }

    fn ecs_is_draining(&self, id: &str) -> bool {
        let instance = &self.instances[id];
        instance.waiting_hooks.contains(DRAINING_HOOK)
            && instance.group.as_ref().is_some_and(|group| self.managing_provider(group).is_some())
    }

    pub(super) fn wake_draining_hook(&mut self, id: &str) {
        if self.switches.ecs_completes_draining_hook && self.ecs_is_draining(id) {
            self.schedule_once(self.params.reaction, Event::EcsChecksHook { instance: id.into() });
        }
    }

    pub(super) fn let_ecs_complete_hook(&mut self, id: &str) {
        if self.ecs_is_draining(id) && self.hosts[id].busy == 0 {
            self.complete_hook(id, DRAINING_HOOK);
        }
    }

    pub(super) fn time_hook_out(&mut self, instance: String, hook: String, since: Duration) {
        let held = hook == DRAINING_HOOK && self.ecs_is_draining(&instance) && self.hosts[&instance].busy > 0;
        if held && self.now - since < DRAINING_LIMIT {
            self.schedule(Duration::from_secs(3600), Event::HookTimeout { instance, hook, since });
        } else {
            self.abandon_hook(&instance, &hook);
        }
    }

    /// Releases an instance from one hook. It shuts down when no hook holds it.
    pub fn complete_hook(&mut self, id: &str, hook: &str) {
        let waiting = &mut self.instances.edit(id).waiting_hooks;
        if waiting.remove(hook) && waiting.is_empty() {
            self.shut_down(id);
        }
    }

    pub(super) fn shut_down(&mut self, id: &str) {
        let blame = self.caller.clone().or(self.hosts[id].terminated_by.clone());
        self.check_host_is_empty(id, blame.as_ref(), "terminated");
        self.instances.edit(id).waiting_hooks.clear();
        let is_warm = self.instances[id].lifecycle.is_warm();
        self.set_lifecycle(id, if is_warm { Lifecycle::WarmedTerminating } else { Lifecycle::Terminating });
        for task in self.hosts[id].tasks.clone() {
            self.kill_task(task);
            // Without an agent, nobody tells ECS that the task has gone.
            if self.instances[id].agent_connected {
                self.finish_task_stop(task);
            }
        }
        self.schedule(self.params.instance_termination, Event::Terminated { instance: id.into() });
    }

    /// An instance whose agent is disconnected stays registered (ECS API model).
    pub(super) fn finish_termination(&mut self, id: &str) {
        if self.instances[id].lifecycle == Lifecycle::Terminated {
            return;
        }
        self.instances.edit(id).terminated_at = Some(self.now);
        self.set_lifecycle(id, Lifecycle::Terminated);
        if self.instances[id].agent_connected {
            self.deregister(id);
        }
    }
}
