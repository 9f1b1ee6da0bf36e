use std::process::Stdio;

use serde_json::{Value, json};
use simulator::*;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::client::*;

/// The head and body of the reply.
async fn request(origin: &str, line: &str, body: &str) -> (String, String) {
    let mut stream = TcpStream::connect(origin.strip_prefix("http://").unwrap()).await.unwrap();
    let text =
        format!("{line} HTTP/1.1\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    stream.write_all(text.as_bytes()).await.unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).await.unwrap();
    let (head, body) = reply.split_once("\r\n\r\n").unwrap();
    (head.into(), body.into())
}

#[tokio::test]
async fn a_process_receives_invocations_through_the_runtime_api() {
    let sim = Simulator::configured(1, Params::quick(), Switches::default());
    let server = sim.serve().await;
    server.play_lambda_runtime();
    let (url, sent) = (server.url(), sim.send(Request::create(json!({}))));

    let (head, event) = request(&url, "GET /2018-06-01/runtime/invocation/next", "").await;
    let event: Value = serde_json::from_str(&event).unwrap();
    assert!(event["ResponseURL"].as_str().unwrap().starts_with(&url));
    request(&url, "POST /", "Action=DescribeAutoScalingGroups&Version=2011-01-01").await;
    answer(&sim, &event, "SUCCESS", "id").await.unwrap();
    let id = head.lines().find_map(|line| line.strip_prefix("lambda-runtime-aws-request-id: ")).unwrap();
    request(&url, &format!("POST /2018-06-01/runtime/invocation/{id}/response"), "null").await;

    sim.idle().await;
    assert!(sent.answer().await.succeeded());
    assert_eq!(sim.invocations()[0].end, Some(InvocationEnd::Returned));
    assert_eq!(sim.calls()[0].caller.stack.as_deref(), Some("test"));
}

#[tokio::test]
async fn the_command_serves_the_seed_in_the_readme() {
    let readme = include_str!("../../README.md");
    let seed = readme.split("```json").nth(1).unwrap().split("```").next().unwrap();
    let path = format!("{}/seed.json", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&path, seed).unwrap();
    let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_simulator"));
    let mut process =
        command.args(["--seed-file", &path]).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let url = BufReader::new(process.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();

    let state: Value = serde_json::from_str(&request(&url, "GET /_simulator/state", "").await.1).unwrap();
    assert_eq!(state["services"]["web/api"]["running"], 3);
    assert_eq!(state["clusters"]["web"]["providers"], json!(["old"]));
    assert_eq!(state["violations"], json!([]));
}
