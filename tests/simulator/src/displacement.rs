//! The promise that no request succeeds while a service that it displaced is short of tasks.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::world::model::*;
use crate::{ViolationKind, World};

/// For each service, the requests that displaced it and how many tasks it ran then.
pub(crate) type Displaced = BTreeMap<String, BTreeMap<String, u32>>;

impl World {
    fn request_id(&self) -> Option<String> {
        self.caller.as_ref()?.request_id.clone()
    }

    fn note_displacement(&mut self, key: &str) {
        let Some(request) = self.request_id().filter(|_| !self.services[key].daemon) else { return };
        let running = self.services[key].running;
        self.invariants.displaced.entry(key.into()).or_default().entry(request).or_insert(running);
    }

    /// The calling request is about to stop this task, or to drain its host.
    pub(crate) fn note_displaced_task(&mut self, id: TaskId) {
        let task = &self.tasks[&id];
        if let Some(key) = task.service.clone().filter(|_| task.wanted) {
            self.note_displacement(&key);
        }
    }

    /// Whoever forces a deployment answers for the service from then on.
    pub(crate) fn note_redeployment(&mut self, key: &str) {
        let request = self.request_id();
        if let Some(requests) = self.invariants.displaced.get_mut(key) {
            requests.retain(|other, _| Some(other) == request.as_ref());
        }
        self.note_displacement(key);
    }

    /// What befalls a service after it has moved and recovered is not the request's doing.
    pub(crate) fn note_recovery(&mut self, key: &str) {
        let Some(requests) = self.invariants.displaced.get_mut(key) else { return };
        let service = &self.services[key];
        if service.status != Status::Active {
            requests.clear();
        } else if self.rosters[key].outgoing.is_empty() {
            requests.retain(|_, had| service.running < service.desired.min(*had));
        }
    }

    pub(crate) fn check_displaced_services(&mut self, event: &Value) {
        let request = event["RequestId"].as_str().unwrap_or_default();
        let short = self.invariants.displaced.iter().filter_map(|(key, requests)| {
            let service = &self.services[key];
            let (running, owed) = (service.running, service.desired.min(*requests.get(request)?));
            (service.status == Status::Active && running < owed)
                .then(|| format!("SUCCESS for request {request}, but {key} runs {running} of {owed} tasks"))
        });
        for detail in short.collect::<Vec<_>>() {
            self.violate(ViolationKind::ServiceLeftShort, detail);
        }
    }
}
