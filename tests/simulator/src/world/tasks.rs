//! The life of one task: start and shutdown.

use std::time::Duration;

use super::model::*;
use super::{Event, World};

/// Stopped tasks stay visible for at least an hour (ECS API model).
const STOPPED_TASK_MEMORY: Duration = Duration::from_secs(3600);

impl World {
    /// A pending standalone task, for the caller to adjust and pass to `insert_task`.
    pub(super) fn new_task(&mut self, cluster: &str, group: String, instance: Option<String>) -> Task {
        Task {
            id: self.next_serial(),
            cluster: cluster.into(),
            instance,
            provider: None,
            group,
            started_by: None,
            daemon: false,
            last_status: TaskStatus::Pending,
            wanted: true,
            killed: false,
            started_at: None,
            stopped_at: None,
            stop_time: self.params.task_stop,
            definition: String::new(),
            slots: 1,
            host_port: None,
            protected_until: None,
            runs_for: None,
            service: None,
            outgoing: false,
        }
    }

    pub(super) fn insert_task(&mut self, task: Task) {
        self.contents_mut(&task.cluster).tasks.insert(task.id);
        self.count_by_status(&task, 1);
        self.tasks.insert(task.id, task.clone());
        if let Some(service) = &task.service {
            self.publish_counts(service);
        }
        self.move_in(&task);
    }

    /// Gives a `Provisioning` task its host.
    pub(super) fn put_on_host(&mut self, id: TaskId, instance: String) {
        self.count_as_live(&self.tasks[&id].clone(), -1);
        self.change_task(id, |task| {
            task.instance = Some(instance);
            task.last_status = TaskStatus::Pending;
        });
        self.move_in(&self.tasks[&id].clone());
        self.schedule(self.params.task_start, Event::TaskStarted(id));
    }

    fn move_in(&mut self, task: &Task) {
        if let Some(instance) = &task.instance {
            self.host_mut(instance).tasks.insert(task.id);
        }
        self.count_as_live(task, 1);
        if let Some(time) = task.runs_for.filter(|_| task.last_status != TaskStatus::Provisioning) {
            self.schedule(time, Event::TaskEnds(task.id));
        }
    }

    fn count_by_status(&mut self, task: &Task, change: i64) {
        self.count_in_roster(task, change);
        let contents = self.contents_mut(&task.cluster);
        match task.last_status {
            TaskStatus::Pending => contents.pending_tasks += change,
            TaskStatus::Provisioning if change > 0 => _ = contents.provisioning.insert(task.id),
            TaskStatus::Provisioning => _ = contents.provisioning.remove(&task.id),
            _ => {}
        }
    }

    fn count_as_live(&mut self, task: &Task, change: i32) {
        let provider = task.provider.clone().unwrap_or_default();
        *self.contents_mut(&task.cluster).live_tasks.entry(provider).or_default() += i64::from(change);
        let Some(id) = task.instance.as_ref().filter(|_| !task.daemon || task.slots > 0) else { return };
        let host = self.host_mut(id);
        host.busy = host.busy.saturating_add_signed(if task.daemon { 0 } else { change });
        host.used = host.used.saturating_add_signed(change * task.slots as i32);
        let busy = host.busy;
        self.list_free_slots(id);
        match (change, busy) {
            _ if task.daemon => return,
            (1, 1) => self.protect_if_managed(id),
            (-1, 0) => {
                self.tend_daemons(id);
                self.wake_draining_hook(id);
            }
            _ => return,
        }
        if let Some(group) = self.instances[id].group.clone() {
            self.wake_managed_scaling(&group);
        }
    }

    /// Every change to a task goes through here, so that its service's counts stay true.
    pub(super) fn change_task(&mut self, id: TaskId, change: impl FnOnce(&mut Task)) {
        let mut task = self.tasks[&id].clone();
        self.count_by_status(&task, -1);
        change(&mut task);
        self.count_by_status(&task, 1);
        if let Some(service) = &task.service {
            self.note_running_count(service);
            self.wake_service(service);
        }
        self.tasks.insert(id, task);
    }

    pub(super) fn finish_task_start(&mut self, id: TaskId) {
        let Some(task) = self.tasks.get(&id).filter(|task| task.wanted) else { return };
        if task.last_status != TaskStatus::Pending {
            return;
        }
        let broken = task.provider.as_ref().is_some_and(|name| self.providers[name].breaks_tasks);
        match task.service.clone().filter(|_| broken) {
            Some(service) => {
                self.finish_task_stop(id);
                self.count_failed_task(&service);
            }
            None => {
                let now = Some(self.now);
                self.change_task(id, |task| (task.last_status, task.started_at) = (TaskStatus::Running, now))
            }
        }
    }

    /// Sets the desired status to `STOPPED`. The task is `DEACTIVATING` for its stop time (aws-cdk#13559).
    pub fn stop_task(&mut self, id: TaskId) {
        let Some(task) = self.tasks.get(&id).filter(|task| task.wanted) else { return };
        let reachable = task.instance.as_ref().is_none_or(|id| self.instances[id].agent_connected);
        let time = if task.is_starting() { Duration::ZERO } else { task.stop_time };
        self.change_task(id, |task| {
            task.wanted = false;
            if reachable {
                task.last_status = TaskStatus::Deactivating;
            }
        });
        if reachable {
            self.schedule(time, Event::TaskStopped(id));
        }
    }

    pub(crate) fn kill_task(&mut self, id: TaskId) {
        if self.tasks[&id].last_status != TaskStatus::Stopped {
            self.tasks.edit(&id).killed = true;
            self.stop_task(id);
        }
    }

    pub(super) fn finish_task_stop(&mut self, id: TaskId) {
        let live = self.tasks.get(&id).filter(|task| task.last_status != TaskStatus::Stopped);
        let Some(task) = live.cloned() else { return };
        let now = self.now;
        self.change_task(id, |task| {
            task.wanted = false;
            task.last_status = TaskStatus::Stopped;
            task.stopped_at = Some(now);
        });
        self.count_as_live(&task, -1);
        self.schedule(STOPPED_TASK_MEMORY, Event::TaskForgotten(id));
    }

    /// Takes a task out of ECS's listings. Tests can still read it.
    pub(super) fn forget_task(&mut self, id: TaskId) {
        let task = self.tasks[&id].clone();
        self.contents_mut(&task.cluster).tasks.remove(&id);
        if let Some(instance) = &task.instance {
            self.host_mut(instance).tasks.remove(&id);
        }
    }
}
