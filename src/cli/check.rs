//! `check`: the findings as text.

use std::collections::BTreeSet;

use console::Style;

use super::error::Error;
use super::observer::Observer;
use super::output::{self, Page, abridged};
use crate::check::{self, Finding, Report, Scope};
use crate::model::action::count;
use crate::model::snapshot::Snapshot;
use crate::stored::id::is_name;

/// No `clusters` means all of them.
pub async fn run(observer: &mut Observer, clusters: &[String]) -> Result<Report, Error> {
    let mut names = BTreeSet::new();
    for text in clusters.iter().map(|text| text.trim()) {
        // Plain names are looked up together, later.
        names.insert(match is_name(text) {
            true => text.to_owned(),
            false => observer.find_cluster(text, &mut Snapshot::default()).await?,
        });
    }
    let scope = if names.is_empty() { Scope::All } else { Scope::Clusters(names) };
    check::run(&observer.aws, &scope, observer.clock).await.map_err(|error| match error {
        check::Error::Call(fault) => observer.explain(fault),
        check::Error::NoSuchCluster(name) => observer.not_found(format!("cluster {name}")),
    })
}

pub fn write_finding(finding: &Finding, page: &mut Page) {
    page.heading(&format!("Drift in {}", finding.subject), &Style::new().bold().red());
    page.rows([
        ("Cluster", Vec::from_iter(finding.cluster.clone())),
        ("Stack", Vec::from_iter(finding.stack.clone())),
        ("Wanted", vec![finding.wanted.clone()]),
        ("Found", vec![finding.found.clone()]),
        ("Mend", vec![finding.mend.clone()]),
    ]);
}

impl output::Report for Report {
    fn write(&self, page: &mut Page) {
        self.findings.iter().for_each(|finding| write_finding(finding, page));
        let clusters = count(self.clusters.len(), "cluster");
        let (summary, style) = match self.findings.len() {
            0 => (format!("No drift in {clusters}"), Style::new().green()),
            findings => (format!("{} in {clusters}", count(findings, "finding")), Style::new().red()),
        };
        page.heading(&summary, &style.bold());
        let busy = abridged(&self.busy_stacks).join(", ");
        page.rows([
            (
                "Skipped",
                Vec::from_iter((!busy.is_empty()).then(|| format!("stacks that are being deployed: {busy}"))),
            ),
            ("Note", abridged(self.notes.iter().map(|it| &it.note))),
        ]);
    }
}
