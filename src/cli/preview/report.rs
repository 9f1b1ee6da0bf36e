//! A preview's result, as JSON and as text.

use console::Style;
use serde::Serialize;

use super::deployment::Resource;
use super::effect::Effect;
use crate::cli::output::{Obstacle, Page, Reason, Report, abridged};
use crate::model::action::count;
use crate::model::blocker::Blocker;
use crate::stored::id::{Generation, PhysicalId};

const WAITS_FOR_TASKS: &str = "waits-for-tasks";

/// How a request would end. Ordered from the best.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Prospect {
    #[default]
    #[strum(to_string = "would succeed")]
    WouldSucceed,
    #[strum(to_string = "could not tell")]
    CouldNotTell,
    #[strum(to_string = "would be refused")]
    WouldBeRefused,
}

#[derive(Debug, Default, Serialize)]
pub struct Preview {
    pub verdict: Prospect,
    pub requests: Vec<Forecast>,
    /// What would stop CloudFormation from deleting a cluster, a group or a provider.
    pub obstacles: Vec<Obstacle>,
    pub warnings: Vec<String>,
    /// What the outcome may turn on, and can't be known yet.
    pub unknowns: Vec<String>,
    pub assumptions: Vec<String>,
}

impl Preview {
    pub fn add(&mut self, forecast: Forecast) {
        self.verdict = self.verdict.max(forecast.verdict);
        self.requests.push(forecast);
    }

    /// With an unknown, even a refusal is only one of the ways that it could go.
    pub fn finish(mut self, assumptions: Vec<String>) -> Self {
        self.assumptions.extend(assumptions);
        if !self.unknowns.is_empty() {
            self.verdict = Prospect::CouldNotTell;
        }
        self
    }
}

/// What one request would do.
#[derive(Debug, Default, Serialize)]
pub struct Forecast {
    pub request_type: String,
    pub resource_type: String,
    pub subject: String,
    /// The stack's name and the resource's path in the deployment, if it was found in a template.
    pub stack: Option<String>,
    pub path: Option<String>,
    /// The Delete of what an update replaced or removed.
    pub is_cleanup: bool,
    pub verdict: Prospect,
    pub changes: Vec<Effect>,
    pub blockers: Vec<Reason>,
    pub notes: Vec<String>,
    #[serde(skip)]
    pub generation: Option<Generation>,
}

impl Forecast {
    pub fn of(request_type: &str, resource_type: &str, subject: &str) -> Self {
        Self {
            request_type: request_type.to_owned(),
            resource_type: resource_type.to_owned(),
            subject: subject.to_owned(),
            ..Self::default()
        }
    }

    pub fn about(request_type: &str, resource: &Resource) -> Self {
        let (stack, path) = (Some(resource.owner.stack.name.clone()), Some(resource.name()));
        Self { stack, path, ..Self::of(request_type, resource.resource_type(), &resource.name()) }
    }

    /// Whether this Update gives its resource a new physical id.
    pub fn replaces(&self, old_id: Option<&PhysicalId>) -> bool {
        let old = old_id.and_then(PhysicalId::generation);
        old.zip(self.generation.as_ref()).is_some_and(|(old, new)| old != new)
    }

    pub fn block(&mut self, verdict: Prospect, reasons: impl IntoIterator<Item = Reason>) {
        self.verdict = self.verdict.max(verdict);
        self.blockers.extend(reasons);
    }

    pub fn wait_for_tasks(&mut self, tasks: usize, seconds: u64, named: &[Blocker]) {
        let message = format!(
            "it would wait up to {seconds} seconds for {}; if any is left then, it fails and puts the \
             instances back in service",
            count(tasks, "task")
        );
        let summary = Reason { kind: WAITS_FOR_TASKS, message };
        self.block(Prospect::CouldNotTell, [summary].into_iter().chain(named.iter().map(Reason::from)));
    }

    pub fn waits_for_tasks(&self) -> bool {
        self.blockers.iter().any(|reason| reason.kind == WAITS_FOR_TASKS)
    }

    fn write(&self, page: &mut Page) {
        let Self { request_type, resource_type, subject, .. } = self;
        let when = if self.is_cleanup { "Then, in cleanup: " } else { "" };
        page.heading(&format!("{when}{request_type} {resource_type} ({subject})"), &Style::new().bold());
        self.write_rows(page);
    }

    pub fn write_rows(&self, page: &mut Page) {
        let verdict = &self.verdict;
        let mut changes: Vec<_> = self.changes.iter().map(Effect::to_string).collect();
        if changes.is_empty() && *verdict == Prospect::WouldSucceed {
            changes.push("change no provider, instance or service".to_owned());
        }
        page.rows([
            ("Result", vec![verdict.to_string()]),
            ("Because", abridged(self.blockers.iter().map(|reason| &reason.message))),
            (if *verdict == Prospect::CouldNotTell { "At best" } else { "Would" }, changes),
            ("Note", self.notes.clone()),
        ]);
    }
}

impl Report for Preview {
    fn write(&self, page: &mut Page) {
        self.requests.iter().for_each(|forecast| forecast.write(page));
        if !self.obstacles.is_empty() {
            page.heading("What would still block CloudFormation", &Style::new().bold());
            self.obstacles.iter().for_each(|obstacle| obstacle.write(page));
        }
        if !self.warnings.is_empty() {
            page.heading("Warnings", &Style::new().bold().yellow());
            page.rows([("Warning", self.warnings.clone())]);
        }
        let style = match self.verdict {
            Prospect::WouldSucceed => Style::new().green(),
            Prospect::CouldNotTell => Style::new().yellow(),
            Prospect::WouldBeRefused => Style::new().red(),
        };
        page.heading(&format!("Verdict: {}", self.verdict), &style.bold());
        page.rows([("Unknown", self.unknowns.clone()), ("Assuming", self.assumptions.clone())]);
    }
}
