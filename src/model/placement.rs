//! What a task needs from a host, and what a host has left.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// An amount of a host's resources.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capacity {
    /// In CPU units, of which a core has 1,024.
    pub cpu: u32,
    /// In MiB.
    pub memory: u32,
    pub gpus: u32,
    /// The fixed host ports that a task binds, or that are taken on a host, such as `80/tcp`.
    pub ports: BTreeSet<String>,
}

impl Capacity {
    /// How many tasks of this `size` fit in what a host has left.
    pub fn fits(&self, size: &Self) -> u32 {
        let by_ports = match size.ports.is_empty() {
            true => u32::MAX,
            false => u32::from(self.ports.is_disjoint(&size.ports)),
        };
        let amounts = [(self.cpu, size.cpu), (self.memory, size.memory), (self.gpus, size.gpus)];
        amounts.into_iter().filter_map(|(free, needed)| free.checked_div(needed)).fold(by_ports, u32::min)
    }

    /// Places `tasks` tasks, which must fit.
    pub fn take(&mut self, size: &Self, tasks: u32) {
        self.cpu -= size.cpu * tasks;
        self.memory -= size.memory * tasks;
        self.gpus -= size.gpus * tasks;
        if tasks > 0 {
            self.ports.extend(size.ports.iter().cloned());
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TaskDefinition {
    pub size: Capacity,
    /// Expressions of the cluster query language, all of which a host must match.
    pub member_of: Vec<String>,
}
