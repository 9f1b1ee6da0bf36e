use std::time::Duration;

use serde_json::json;
use simulator::*;

use crate::client::*;

#[tokio::test(start_paused = true)]
async fn a_failed_invocation_is_retried_after_one_and_two_minutes() {
    let sim = two_groups();
    sim.register_function(|call| async move {
        tag_cluster(&call.connector, "capacity-providers:a", "x").await.map(drop)
    });
    sim.inject(Rule::panic("*").nth(1));
    sim.inject(Rule::hang("*").nth(2));
    sim.set_faults(Faults { kill_after_writes: Some(1), ..Faults::default() });
    sim.invoke(json!({}));
    sim.idle().await;
    let attempts: Vec<_> =
        sim.invocations().into_iter().map(|run| (run.started_at.as_secs(), run.end.unwrap())).collect();
    use InvocationEnd::*;
    assert_eq!(attempts, [(0, Panicked), (60, TimedOut), (1080, Killed)]);
    assert_eq!(sim.cluster("web").tags.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_chain_of_invocations_ends_at_sixteen_and_keeps_its_attribution() {
    let sim = two_groups();
    sim.register_function(|call| async move {
        let url = format!(
            "http://127.0.0.1/2015-03-31/functions/{}/invocations",
            call.function_arn.replace(':', "%3A")
        );
        let head = http::Request::post(url).header("x-amz-invocation-type", "Event");
        send(&call.connector, head, "{}".into()).await.map(drop)
    });
    let answer = sim.ask(Request::create(json!({ "ServiceTimeout": 20 })).stack("blue")).await;
    assert_eq!((answer.status, sim.elapsed().as_secs()), (AnswerStatus::TimedOut, 20));
    assert_eq!(sim.invocations().len(), 16);
    assert_eq!(sim.calls()[15].caller.stack.as_deref(), Some("blue"));
}

#[tokio::test(start_paused = true)]
async fn hidden_tags_are_seen_only_by_the_invocation_that_wrote_them() {
    let sim = two_groups();
    sim.set_faults(Faults {
        hidden_tag_prefix: Some("capacity-providers:intent:".into()),
        ..Faults::default()
    });
    sim.register_function(|call| async move {
        tag_cluster(&call.connector, &format!("capacity-providers:intent:{}", call.event), "x").await?;
        assert_eq!(describe_cluster(&call.connector).await["tags"].as_array().unwrap().len(), 1);
        Ok(())
    });
    sim.invoke(json!(1));
    sim.invoke(json!(2));
    sim.idle().await;
    assert_eq!(sim.cluster("web").tags.len(), 2);
    assert!(sim.invocations().iter().all(|run| run.end == Some(InvocationEnd::Returned)));
}

#[tokio::test(start_paused = true)]
async fn a_request_has_its_real_shape_and_only_the_first_answer_counts() {
    let sim = two_groups();
    sim.register_function(|call| async move { answer(&call.connector, &call.event, "FAILED", "id").await });
    sim.set_faults(Faults {
        duplicate_deliveries: 1.0,
        duplicate_delay: Duration::from_secs(9),
        ..Faults::default()
    });
    sim.inject(Rule::refuse_upload(500).times(1));
    let sent = sim.send(Request::create(json!({ "Adopt": true, "ServiceTimeout": 90 })));
    assert_eq!(
        (&sent.event["ServiceTimeout"], &sent.event["ResourceProperties"]["Adopt"]),
        (&json!("90"), &json!("true"))
    );
    let url = sent.event["ResponseURL"].as_str().unwrap();
    assert!(url.contains("%7CProviders%7C") && url.contains("X-Amz-Date=20270101T000000Z"), "{url}");
    sim.idle().await;
    answer(&sim, &sent.event, "SUCCESS", "id").await.unwrap();
    assert_eq!((sent.answer().await.status, sent.answers().len()), (AnswerStatus::Failed, 3));
}

#[tokio::test(start_paused = true)]
async fn a_bad_upload_is_refused_or_invalid() {
    let sim = two_groups();
    let sent = sim.issue(sim.event(Request::create(json!({}))));
    let url = sent.event["ResponseURL"].as_str().unwrap();
    refused(
        send(&sim, http::Request::put(url.replace("%3A", ":")), "{}".into()).await,
        "SignatureDoesNotMatch",
    );
    let typed = http::Request::put(url).header("content-type", "application/json");
    refused(send(&sim, typed, "{}".into()).await, "SignatureDoesNotMatch");
    answer(&sim, &sent.event, "SUCCESS", &"x".repeat(4096)).await.unwrap();
    answer(&sim, &sent.event, "SUCCESS", "").await.unwrap();
    let reasons: Vec<_> = sent.answers().into_iter().map(|answer| answer.reason).collect();
    assert_eq!(reasons, ["Response object is too long.", "Invalid PhysicalResourceId"]);
    assert_eq!(violations(&sim), [ViolationKind::BadAnswer; 4]);
}

#[tokio::test(start_paused = true)]
async fn a_careless_function_breaks_its_promises_to_other_stacks() {
    let sim = two_groups();
    sim.register_function(|Invocation { connector, event, .. }| async move {
        // Refusals are ignored, and the list is overwritten.
        put(&connector, &[event["ResourceProperties"]["CapacityProviders"][0].as_str().unwrap()], &[])
            .await
            .ok();
        answer(&connector, &event, "SUCCESS", "id").await
    });
    let attach = |stack: &str, provider: &str, adopt: bool| {
        sim.ask(
            Request::create(json!({ "Cluster": "web", "CapacityProviders": [provider], "Adopt": adopt }))
                .stack(stack),
        )
    };
    attach("one", "a", false).await;
    attach("two", "b", false).await;
    assert_eq!(violations(&sim), [ViolationKind::UntrueSuccess]);
    pass(10).await;
    attach("three", "b", false).await;
    assert_eq!(violations(&sim), [ViolationKind::UntrueSuccess, ViolationKind::LostAfterSuccess]);
    pass(10).await;
    attach("four", "a", true).await;
    assert_eq!(sim.violations().len(), 2);
}
