//! Long work, on standard error: a bar on a terminal, and otherwise a line for each change.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::output::{printable, remark};
use crate::model::blocker::Blocker;

pub struct Progress {
    bar: ProgressBar,
    /// The most instances seen so far.
    instances: usize,
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}% {elapsed_precise}\n{msg}");
        let bar = ProgressBar::new(1).with_style(style.expect("the template is valid"));
        bar.enable_steady_tick(Duration::from_secs(1));
        Self { bar: bar.with_finish(ProgressFinish::AndClear), instances: 0 }
    }

    /// A line that stays.
    pub fn say(&self, line: &str) {
        self.bar.suspend(|| remark(line));
    }

    /// Each instance counts twice: when it is empty, and when it has gone.
    pub fn wait_for(&mut self, waits: &[&Blocker]) {
        let (mut left, mut busy) = (0, 0);
        for wait in waits {
            match wait {
                Blocker::Draining { empty, total, .. } => (left, busy) = (left + total, busy + total - empty),
                Blocker::Terminating { instances, .. } => left += instances,
                _ => {}
            }
        }
        if left > 0 {
            self.instances = self.instances.max(left);
            self.bar.set_length(2 * self.instances as u64);
            self.bar.set_position((2 * self.instances - left - busy) as u64);
        }
        let message = match waits {
            [] => "finishing".to_owned(),
            waits => printable(&waits.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")),
        };
        if self.bar.is_hidden() && message != self.bar.message() {
            remark(&message);
        }
        self.bar.set_message(message);
    }
}

/// Runs `work`, and meanwhile shows on a terminal that the command is still reading.
pub fn reading<'a, T>(work: impl Future<Output = T> + 'a) -> LocalBoxFuture<'a, T> {
    let style =
        ProgressStyle::with_template("{spinner} reading AWS ({elapsed})").expect("the template is valid");
    let spinner = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(120));
    // Boxed, because the futures of whole commands nest too deeply for the compiler.
    work.inspect(move |_| drop(spinner)).boxed_local()
}
