//! Event files, as editors and Windows save them.

use serde_json::{Value, json};

use crate::harness::*;

const CREATE: &str = include_str!("../../events/create.json");

async fn shell() -> Shell {
    let sim = crate::support::simulator();
    sim.with(|world| {
        world.add_cluster("demo");
        world.add_group(simulator::GroupSpec::new("hosts", "demo", 1));
        world.add_provider(simulator::ProviderSpec::new("demo-blue", "hosts"));
    });
    Shell::new(&sim).await
}

#[tokio::test(start_paused = true)]
async fn every_way_of_saving_an_event_reads_alike() {
    let shell = shell().await;
    shell.save("event.json", CREATE);
    let plain = shell.run("preview event.json").await;
    assert!(plain.text(0).contains("attach demo-blue to cluster demo"));

    let windows = format!("\u{feff}{}", CREATE.replace('\n', "\r\n"));
    let mut redacted: Value = serde_json::from_str(CREATE).unwrap();
    redacted["ResponseURL"] = "...".into();
    let from_sns = json!({ "Records": [{ "EventSource": "aws:sns", "Sns": { "Message": CREATE } }] });
    let variants: [(&str, Vec<u8>); 6] = [
        ("wrapped by SNS", from_sns.to_string().into()),
        ("tabs and no final newline", CREATE.replace("  ", "\t").trim_end().into()),
        ("UTF-8 with a mark, and CRLF", windows.clone().into()),
        ("UTF-16LE", windows.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16BE", windows.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("one line from a log, without its URL", redacted.to_string().into()),
    ];
    for (name, bytes) in variants {
        shell.save("event.json", &bytes);
        assert_eq!(shell.run("preview event.json").await, plain, "{name}");
    }
    assert_eq!(shell.finish(&mut shell.command("preview -"), windows.as_bytes()).await, plain);
}

#[tokio::test(start_paused = true)]
async fn a_bad_file_gives_one_line_with_the_cause() {
    let shell = shell().await;
    shell.run("preview absent.json").await.assert_error(&["absent.json", "os error 2"]);
    for (contents, cause) in [
        ("", "not a JSON object"),
        ("[]", "not a JSON object"),
        ("{\n  \"RequestType\": \"Create\",\n}", "line 3"),
        ("{}", "it has no RequestId"),
    ] {
        shell.save("event.json", contents);
        shell.run("preview event.json").await.assert_error(&["event.json", cause]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_event_from_another_region_is_not_judged_against_this_one() {
    let shell = shell().await;
    shell.save("event.json", CREATE);
    shell.run("preview event.json --region eu-west-1").await.assert_error(&["give --region us-east-1"]);
}

#[tokio::test(start_paused = true)]
async fn a_logical_id_of_a_megabyte_is_refused_before_any_call() {
    let sim = crate::support::simulator();
    let shell = Shell::new(&sim).await;
    for (megabytes, cause) in [(1, "LogicalResourceId has 1048576 bytes"), (7, "over the limit")] {
        let mut event: Value = serde_json::from_str(CREATE).unwrap();
        event["LogicalResourceId"] = "x".repeat(megabytes << 20).into();
        shell.save("event.json", event.to_string());
        shell.run("preview event.json").await.assert_error(&[cause]);
    }
    assert_eq!(sim.calls().len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_character_that_reverses_text_is_escaped() {
    let shell = shell().await;
    let mut event: Value = serde_json::from_str(CREATE).unwrap();
    event["LogicalResourceId"] = "safe\u{202e}live".into();
    shell.save("event.json", event.to_string());
    assert!(shell.run("preview event.json").await.text(0).contains(r"(safe\u202elive)"));
    assert_eq!(
        shell.run("preview event.json --json").await.json()["requests"][0]["subject"],
        "safe\u{202e}live"
    );
}
