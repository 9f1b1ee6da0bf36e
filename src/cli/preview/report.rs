//! A preview's result, as JSON and as text.

use console::Style;
use serde::Serialize;

use super::change::Change;
use crate::cli::output::{Page, Reason, Report, abridged};
use crate::model::action::count;
use crate::model::blocker::Blocker;
use crate::stored::id::Generation;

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

#[derive(Debug, Serialize)]
pub struct Preview {
    pub verdict: Prospect,
    pub requests: Vec<Forecast>,
    pub assumptions: Vec<String>,
}

/// What one request would do.
#[derive(Debug, Default, Serialize)]
pub struct Forecast {
    pub request_type: String,
    pub resource_type: String,
    pub subject: String,
    /// The Delete of what an Update replaced.
    pub is_cleanup: bool,
    pub verdict: Prospect,
    pub changes: Vec<Change>,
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
        let mut changes: Vec<_> = self.changes.iter().map(Change::to_string).collect();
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
        let style = match self.verdict {
            Prospect::WouldSucceed => Style::new().green(),
            Prospect::CouldNotTell => Style::new().yellow(),
            Prospect::WouldBeRefused => Style::new().red(),
        };
        page.heading(&format!("Verdict: {}", self.verdict), &style.bold());
        page.rows([("Assuming", self.assumptions.clone())]);
    }
}
