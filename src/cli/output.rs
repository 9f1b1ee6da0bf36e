//! Standard output: JSON, or text that fits the terminal.

use std::io::{ErrorKind, Write};
use std::time::SystemTime;

use chrono::{DateTime, SecondsFormat, Utc};
use comfy_table::{ColumnConstraint, ContentArrangement, Table, presets};
use console::{Style, Term};
use serde::Serialize;

use super::error::Error;
use crate::model::blocker::Blocker;
use crate::model::strategy::{Item, Strategy};

/// Text cuts a list off here. JSON has all of it.
const LONGEST_LIST: usize = 8;

pub trait Report: Serialize {
    fn write(&self, page: &mut Page);
}

pub fn show(report: &impl Report, as_json: bool) -> Result<(), Error> {
    if as_json {
        return show_json(report);
    }
    let columns = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    write(text(report, columns.or_else(|| Some(Term::stdout().size_checked()?.1))).as_bytes())
}

pub fn show_json(report: &impl Serialize) -> Result<(), Error> {
    let json = serde_json::to_string_pretty(report).map_err(std::io::Error::from)?;
    write(json.lines().map(|line| printable(line) + "\n").collect::<String>().as_bytes())
}

/// Without a `width`, no line is wrapped.
pub fn text(report: &impl Report, width: Option<u16>) -> String {
    let mut page = Page { text: String::new(), width };
    report.write(&mut page);
    page.text
}

pub fn write(bytes: &[u8]) -> Result<(), Error> {
    match std::io::stdout().write_all(bytes) {
        // The reader has seen enough, as `head` does.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => Ok(result?),
    }
}

/// A line on standard error. A drain must go on even if nobody reads that any more.
pub fn remark(line: &str) {
    let _ = writeln!(std::io::stderr(), "{}", printable(line));
}

/// Anyone who can tag a resource or start a task chooses text that is shown here. Control
/// characters, and invisible ones such as U+202E, become JSON escapes. So they can't drive the terminal,
/// or reorder what it shows.
pub fn printable(text: &str) -> String {
    let escape = |c: char| match is_visible(c) {
        true => c.to_string(),
        false => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
    };
    text.chars().map(escape).collect()
}

/// The standard library knows which characters print. After a letter it lets an accent pass too.
fn is_visible(c: char) -> bool {
    if c.is_ascii() { !c.is_control() } else { format!("a{c}").escape_debug().count() == 2 }
}

/// The first few of `items`, and a count of the rest.
pub fn abridged(items: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    let mut items = items.into_iter();
    let mut shown: Vec<_> = items.by_ref().take(LONGEST_LIST).map(|item| item.to_string()).collect();
    if let rest @ 1.. = items.count() {
        shown.push(format!("and {rest} more"));
    }
    shown
}

pub struct Page {
    text: String,
    width: Option<u16>,
}

impl Page {
    /// Starts a section. The style shows only on a terminal.
    pub fn heading(&mut self, text: &str, style: &Style) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        let mut table = self.table();
        table.add_row([printable(text)]);
        table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 0)));
        for line in table.lines() {
            self.text += &format!("{}\n", style.apply_to(line.trim_end()));
        }
    }

    /// A table of labels, each with any number of values. A label with none is left out.
    pub fn rows<const N: usize>(&mut self, rows: [(&str, Vec<String>); N]) {
        let mut table = self.table();
        for (label, values) in rows {
            let bullet = if values.len() > 1 { "- " } else { "" };
            for (index, value) in values.iter().enumerate() {
                let value = format!("{bullet}{value}");
                table.add_row([format!("{:9}", if index == 0 { label } else { "" }), printable(&value)]);
            }
        }
        table.column_iter_mut().for_each(|column| _ = column.set_padding((2, 0)));
        table.set_constraints([ColumnConstraint::ContentWidth]);
        if !table.is_empty() {
            self.text += &(table.trim_fmt() + "\n");
        }
    }

    fn table(&self) -> Table {
        let mut table = Table::new();
        table.load_preset(presets::NOTHING).force_no_tty();
        if let Some(width) = self.width {
            table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
        }
        table
    }
}

/// A [`Blocker`], as reports carry it.
#[derive(Debug, Serialize)]
pub struct Reason {
    pub kind: &'static str,
    pub message: String,
}

impl From<&Blocker> for Reason {
    fn from(blocker: &Blocker) -> Self {
        Self { kind: blocker.into(), message: blocker.to_string() }
    }
}

pub fn serialize_strategy<S: serde::Serializer>(strategy: &Strategy, to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(strategy.0.iter().map(|Item { provider, weight, base }| {
        serde_json::json!({ "provider": provider, "weight": weight, "base": base })
    }))
}

pub fn serialize_blockers<S: serde::Serializer>(blockers: &[Blocker], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(blockers.iter().map(Reason::from))
}

/// Something that would stop a deletion.
#[derive(Debug, Serialize)]
pub struct Obstacle {
    pub kind: &'static str,
    pub message: String,
    pub next_step: String,
}

impl Obstacle {
    pub fn write(&self, page: &mut Page) {
        page.rows([("Blocker", vec![self.message.clone()]), ("  Next", vec![self.next_step.clone()])]);
    }
}

pub fn timestamp(time: SystemTime) -> String {
    DateTime::<Utc>::from(time).to_rfc3339_opts(SecondsFormat::Secs, true)
}
