//! The files in `events/`, and the local example: its two stacks, and its way of replaying files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use simulator::{Lifecycle, Status};

use crate::demo;
use crate::event::Event;
use crate::fixture::{assert_failed, assert_succeeded};
use crate::replay::Replay;

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("events")
}

/// In the order of a stack's life.
fn samples() -> [PathBuf; 6] {
    let names = ["create", "update", "settings", "service-strategy", "invalid", "delete"];
    names.map(|name| folder().join(format!("{name}.json")))
}

fn read_bytes(bytes: &[u8]) -> Result<Event, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mine.json");
    std::fs::write(&path, bytes).unwrap();
    Event::read(&path)
}

async fn assert_answered_as_meant(replay: &mut Replay, path: &Path) {
    let event = Event::read(path).unwrap();
    let answer = replay.send(&event).await;
    if path.ends_with("invalid.json") {
        return assert_failed(&answer, &["Weight", "OnDelete", "DrainTimout"]);
    }
    assert_succeeded(&answer);
    if !event.is("Create") {
        assert_eq!(answer.physical_id, event.text("PhysicalResourceId"), "{event}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_example_ends_one_fleet_and_keeps_the_other() {
    let sim = crate::support::simulator();
    for story in &demo::STORIES {
        story.play(&sim).await;
        assert_eq!(sim.cluster(story.stack).status, Status::Inactive, "{}", story.title);
    }
    assert!(!sim.with(|world| world.has_group("drained-hosts")));
    let kept = sim.instances_of("retained-hosts");
    assert_eq!(Vec::from_iter(kept.iter().map(|host| host.lifecycle)), [Lifecycle::InService; 3]);
    sim.assert_no_violations();
}

#[test]
fn every_file_in_events_is_replayed_here() {
    let files: BTreeSet<_> = folder().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(files, samples().into_iter().collect());
}

#[tokio::test(start_paused = true)]
async fn the_samples_in_order_end_with_the_cluster_deleted() {
    let delete = Event::read(&folder().join("delete.json")).unwrap();
    let mut replay = Replay::in_account_of(&delete);
    for path in samples() {
        assert_answered_as_meant(&mut replay, &path).await;
    }
    assert!(replay.has_retired(&delete));
    replay.delete_rest(&delete).await;
    assert!(!replay.sim.with(|world| world.has_group("demo-blue-hosts")));
    assert_eq!(replay.sim.cluster("demo").status, Status::Inactive);
    replay.sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn each_sample_can_be_replayed_alone() {
    for path in samples() {
        let mut replay = Replay::in_account_of(&Event::read(&path).unwrap());
        assert_answered_as_meant(&mut replay, &path).await;
        replay.sim.assert_no_violations();
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_from_another_account_gets_what_it_names() {
    let text = std::fs::read_to_string(folder().join("delete.json")).unwrap();
    let text = text.replace("us-east-1:123456789012", "eu-west-1:210987654321").replace("demo-blue", "gpu");
    let arn = r#""Cluster": "arn:aws:ecs:eu-west-1:210987654321:cluster/ml""#;
    let event = read_bytes(text.replace(r#""Cluster": "demo""#, arn).as_bytes()).unwrap();
    let mut replay = Replay::in_account_of(&event);
    assert_succeeded(&replay.send(&event).await);
    replay.delete_rest(&event).await;
    assert_eq!(replay.sim.cluster("ml").status, Status::Inactive);
    replay.sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_request_type_in_another_spelling_is_replayed_the_same() {
    let text = std::fs::read_to_string(folder().join("delete.json")).unwrap();
    let event = read_bytes(text.replace(r#""Delete""#, r#"" DELETE ""#).as_bytes()).unwrap();
    let mut replay = Replay::in_account_of(&event);
    assert_succeeded(&replay.send(&event).await);
    assert!(replay.has_retired(&event));
    replay.sim.assert_no_violations();
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let text = std::fs::read_to_string(folder().join("create.json")).unwrap();
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.as_bytes(), &utf16] {
        assert_eq!(read_bytes(bytes).unwrap().json, read_bytes(text.as_bytes()).unwrap().json);
    }
}

#[test]
fn a_malformed_file_gives_one_line_that_names_it() {
    for (bytes, problem) in [
        (&b"{\n  \"RequestType\": }"[..], "line 2"),
        (b"", "not valid JSON"),
        (b"[]", "RequestType"),
        (br#"{ "RequestType": "Create" }"#, "StackId"),
        (b"\x80", "not valid JSON"),
    ] {
        let error = read_bytes(bytes).unwrap_err();
        assert!(error.contains("mine.json") && error.contains(problem) && !error.contains('\n'), "{error}");
    }
}
