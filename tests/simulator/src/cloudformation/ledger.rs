//! What reads can learn of each stack: its status, template, listed resources and events.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::change_set::ChangeSet;
use super::registry::{Deployed, Leftover};
use super::template::{STACK_TYPE, Template};
use crate::world::table::Table;
use crate::{StackOptions, StackStatus, World};

#[derive(Default)]
pub(super) struct Ledger {
    pub views: Table<String, View>,
    /// Oldest first, by stack id.
    pub events: BTreeMap<String, Vec<Entry>>,
}

#[derive(Clone)]
pub(super) struct View {
    pub id: String,
    pub status: StackStatus,
    pub parent: Option<String>,
    pub root: Option<String>,
    pub created_at: Duration,
    pub updated_at: Option<Duration>,
    pub deleted_at: Option<Duration>,
    pub body: Arc<str>,
    pub parameters: Vec<Value>,
    pub options: StackOptions,
    pub deletion_mode: Option<&'static str>,
    pub change_set_id: Option<String>,
    pub change_sets: Vec<ChangeSet>,
    /// The latest entry of each resource, by logical id.
    pub rows: BTreeMap<String, Entry>,
    /// The same for those that a cleanup has yet to delete. Switches say whether reads show them.
    pub leaving: BTreeMap<String, Entry>,
    /// Which of the stack's events have happened.
    pub events: Range<usize>,
}

/// A stack event, or a line of a listing.
#[derive(Clone)]
pub(super) struct Entry {
    pub logical_id: String,
    /// Empty until the resource has one.
    pub physical_id: String,
    pub resource_type: String,
    pub status: String,
    pub reason: String,
    pub at: Duration,
}

/// A resource, as its events name it.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub stack: &'a str,
    pub logical_id: &'a str,
    pub resource_type: &'a str,
}

pub(super) fn stack_name(id: &str) -> &str {
    id.split('/').nth(1).unwrap_or(id)
}

impl View {
    pub fn show_template(&mut self, template: &Template) {
        self.body = template.body().into();
    }

    pub fn show_parameters(&mut self, template: &Template) {
        self.parameters = template.parameters.iter().map(|(name, parameter)| parameter.shown(name)).collect();
    }
}

impl World {
    pub(super) fn stack_status(&self, stack: &str) -> Option<StackStatus> {
        self.stacks.ledger.views.get(stack).map(|view| view.status)
    }

    fn views(&mut self) -> &mut Table<String, View> {
        self.stacks.ledger.views.set_clock(self.now, self.faults.stale_reads);
        &mut self.stacks.ledger.views
    }

    pub(super) fn view(&mut self, stack: &str) -> &mut View {
        self.views().edit(stack)
    }

    /// Makes a stack known. An earlier stack with the same id is forgotten.
    pub(super) fn open_stack(&mut self, stack: &str, parent: Option<&str>) {
        let first_event = self.stacks.ledger.events.entry(stack.into()).or_default().len();
        let root_of = |parent: &str| self.stacks.ledger.views[parent].root.clone().unwrap_or(parent.into());
        let view = View {
            id: stack.into(),
            status: StackStatus::CreateInProgress,
            parent: parent.map(String::from),
            root: parent.map(root_of),
            created_at: self.now,
            updated_at: None,
            deleted_at: None,
            body: Template::new().body().into(),
            parameters: Vec::new(),
            options: StackOptions::default(),
            deletion_mode: None,
            change_set_id: None,
            change_sets: Vec::new(),
            rows: BTreeMap::new(),
            leaving: BTreeMap::new(),
            events: first_event..first_event,
        };
        self.views().insert(stack.into(), view);
        self.set_stack_status(stack, StackStatus::CreateInProgress);
    }

    /// A stack's own events have its name and its id (ansible#32396).
    pub(super) fn set_stack_status(&mut self, stack: &str, status: StackStatus) {
        let (now, completes_early) = (self.now, self.switches.stacks.change_set_completes_before_cleanup);
        let view = self.view(stack);
        view.status = status;
        match status {
            StackStatus::UpdateInProgress => view.updated_at = Some(now),
            StackStatus::DeleteInProgress => view.deleted_at = Some(now),
            _ => {}
        }
        if let Some(change_set) = view.change_sets.last_mut() {
            change_set.follow(status, completes_early);
        }
        let is_start = matches!(
            status,
            StackStatus::CreateInProgress | StackStatus::UpdateInProgress | StackStatus::DeleteInProgress
        );
        let subject = Subject { stack, logical_id: stack_name(stack), resource_type: STACK_TYPE };
        self.push_event(subject, stack, &status.name(), if is_start { "User Initiated" } else { "" });
    }

    /// Writes a resource's event, and lists the resource accordingly.
    pub(super) fn show(&mut self, subject: Subject, physical_id: &str, status: &str, reason: &str) {
        let entry = self.push_event(subject, physical_id, status, reason);
        let (view, id) = (self.view(subject.stack), subject.logical_id);
        let is_current = view.rows.get(id).is_some_and(|row| row.physical_id == physical_id);
        if !view.status.is_cleanup() || !status.starts_with("DELETE") || is_current {
            view.rows.insert(id.into(), entry);
        } else if matches!(status, "DELETE_COMPLETE" | "DELETE_SKIPPED") {
            view.leaving.remove(id);
        } else {
            view.leaving.insert(id.into(), entry);
        }
    }

    fn push_event(&mut self, subject: Subject, physical_id: &str, status: &str, reason: &str) -> Entry {
        let entry = Entry {
            logical_id: subject.logical_id.into(),
            physical_id: physical_id.into(),
            resource_type: subject.resource_type.into(),
            status: status.into(),
            reason: reason.into(),
            at: self.now,
        };
        self.stacks.ledger.events.entry(subject.stack.into()).or_default().push(entry.clone());
        self.view(subject.stack).events.end += 1;
        entry
    }

    /// Lists exactly these resources, each with the last event that it had.
    pub(super) fn relist(&mut self, stack: &str, current: &BTreeMap<String, Deployed>, leaving: &[Leftover]) {
        let events = &self.stacks.ledger.events[stack];
        let row = |Deployed { resource, physical_id, .. }: &Deployed| {
            let is_its =
                |entry: &&Entry| entry.logical_id == resource.logical_id && entry.physical_id == *physical_id;
            Some((resource.logical_id.clone(), events.iter().rfind(is_its)?.clone()))
        };
        let rows = current.values().filter_map(row).collect();
        let leaving = leaving.iter().filter_map(|leftover| row(&leftover.deployed)).collect();
        let view = self.view(stack);
        (view.rows, view.leaving) = (rows, leaving);
    }
}
