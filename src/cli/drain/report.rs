//! A drain's plan and its ending, as JSON and as text.

use console::Style;
use serde::Serialize;

use crate::cli::output::{self, Page, Reason, abridged};
use crate::cli::preview::Forecast;
use crate::model::action::count;
use crate::model::blocker::Blocker;
use crate::plan::drain::rescue::Target;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    #[strum(to_string = "Dry run: nothing was changed")]
    Planned,
    #[strum(to_string = "Refused: nothing was changed")]
    Refused,
    #[strum(to_string = "Declined: nothing was changed")]
    Declined,
    #[strum(to_string = "Done")]
    Done,
    #[strum(to_string = "Failed")]
    Failed,
    #[strum(to_string = "Interrupted")]
    Interrupted,
}

#[derive(Debug, Serialize)]
pub struct Plan {
    pub cluster: String,
    pub targets: Vec<Target>,
    #[serde(rename = "plan")]
    pub forecast: Forecast,
}

#[derive(Debug, Serialize)]
pub struct Conclusion {
    #[serde(rename = "result")]
    pub ending: Ending,
    /// After a failure or an interruption, whether the groups are as they were found.
    pub is_restored: Option<bool>,
    pub blockers: Vec<Reason>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub plan: Plan,
    #[serde(flatten)]
    pub conclusion: Conclusion,
}

impl Conclusion {
    pub fn of(ending: Ending) -> Self {
        Self { ending, is_restored: None, blockers: Vec::new(), notes: Vec::new() }
    }
}

/// The planner's messages name a template's properties. Here the mend is an option.
pub fn reason(blocker: &Blocker) -> Reason {
    let message = match blocker {
        Blocker::DrainTimedOut { tasks, seconds, .. } => format!(
            "{} did not finish within the {seconds} seconds allowed for draining: stop what is left, raise \
             --timeout, or add --stop-tasks",
            count(*tasks, "task")
        ),
        Blocker::OutOfTime { .. } => Blocker::OutOfTime { limit: "--timeout" }.to_string(),
        _ => return blocker.into(),
    };
    Reason { message, ..blocker.into() }
}

impl output::Report for Plan {
    fn write(&self, page: &mut Page) {
        page.heading(&format!("Plan for cluster {}", self.cluster), &Style::new().bold());
        let describe = |target: &Target| match (&target.provider, &target.group) {
            (Some(provider), Some(group)) => format!("group {group}, of provider {provider}"),
            (Some(provider), None) => format!("provider {provider}, whose group has gone"),
            (None, group) => format!("group {}, of no provider", group.as_deref().unwrap_or_default()),
        };
        page.rows([("Fleets", self.targets.iter().map(describe).collect())]);
        self.forecast.write_rows(page);
    }
}

impl output::Report for Conclusion {
    fn write(&self, page: &mut Page) {
        let style = match self.ending {
            Ending::Done => Style::new().green(),
            Ending::Planned | Ending::Declined | Ending::Interrupted => Style::new().yellow(),
            Ending::Refused | Ending::Failed => Style::new().red(),
        };
        page.heading(&self.ending.to_string(), &style.bold());
        let fleet = self.is_restored.map(|is_restored| match is_restored {
            true => "back in service, as it was found".to_owned(),
            false => "not all put back: run the same command to go on, or add --undo".to_owned(),
        });
        page.rows([
            ("Because", abridged(self.blockers.iter().map(|reason| &reason.message))),
            ("Fleet", Vec::from_iter(fleet)),
            ("Note", self.notes.clone()),
        ]);
    }
}
