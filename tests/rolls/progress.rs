//! The log says how far a roll has come.

use std::fs::{self, File};

use tracing::Level;

use crate::site::*;

#[tokio::test(start_paused = true)]
async fn the_log_counts_hosts_asked_for_and_registered_services_moved_and_hosts_left() {
    let site = Site::new().await;
    site.run([service("api", 10), service("slow", 30).percent(100, 110)]);
    let file = tempfile::NamedTempFile::new().unwrap();
    let writer = File::create(file.path()).unwrap();
    let logger = tracing_subscriber::fmt().with_max_level(Level::INFO).with_writer(writer).finish();
    // With only one subscriber, whether a line is logged is decided once, on whichever test's thread is first.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let _logging = tracing::subscriber::set_default(logger);
    site.assert_rolls(fleet(group(NEW))).await;

    let log = fs::read_to_string(file.path()).unwrap();
    let mut lines = log.lines();
    for expected in [
        "ask group new for 4 instances",
        "0 of the 4 hosts asked of group new have registered",
        "0 of 2 services moved",
        "1 of 2 services moved",
        "of 4 instances empty",
        "waiting for 4 instances of group old to terminate",
    ] {
        assert!(lines.any(|line| line.contains(expected)), "no {expected:?} in its place in:\n{log}");
    }
}
