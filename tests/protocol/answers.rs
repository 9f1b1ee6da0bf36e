//! The answer itself: that there is one, its size, and its upload.

use serde_json::json;
use simulator::*;

use crate::fixture::*;

#[tokio::test(start_paused = true)]
async fn a_panic_in_any_call_is_answered() {
    for operation in ["DescribeClusters", "TagResource", "PutClusterCapacityProviders", "*"] {
        let site = Setup::new().by_hand();
        site.sim.inject(Rule::panic(operation));
        assert_failed(&site.create().await, &["panic"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_panic_during_the_undo_is_answered_too() {
    let site = Setup::new().with("DrainTimeout", 30).deploy().await;
    site.run(job());
    site.sim.inject(Rule::panic("ResumeProcesses"));
    assert_failed(&site.delete().await, &["did not finish", "panic"]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_hangs_once_is_made_again() {
    for operation in ["DescribeClusters", "TagResource", "PutClusterCapacityProviders", UPLOAD] {
        let site = Setup::new().by_hand();
        site.sim.inject(Rule::hang(operation).times(1));
        let answer = site.create().await;
        assert_succeeded(&answer);
        assert_took(&answer, 0..90);
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_of_any_shape_is_answered_if_its_envelope_can_be_read() {
    let site = Setup::new().by_hand();
    for (field, value) in [
        ("ResourceProperties", json!(null)),
        ("ResourceProperties", json!("text")),
        ("ResourceProperties", json!({ "Cluster": { "Ref": "Cluster" }, "CapacityProviders": [[1], {}] })),
        ("RequestType", json!("Read")),
        ("ResourceType", json!(7)),
        ("Continuation", json!({ "Version": 99 })),
    ] {
        let mut event = site.sim.event(site.create_request());
        event[field] = value;
        assert_failed(&site.sim.send_event(event).answer().await, &[]);
    }
    site.assert_nothing_written();
}

#[tokio::test(start_paused = true)]
async fn many_blockers_fit_in_4096_bytes_with_the_cause_first_and_a_count_of_the_rest() {
    let site = Setup::new().with("DrainTimeout", 10).group(|group| group.slots(200)).deploy().await;
    for _ in 0..300 {
        site.run(job());
    }
    let answer = site.delete().await;
    assert_failed(&answer, &[]);
    assert!(answer.bytes <= 4096);
    assert!(answer.reason.starts_with("300 tasks did not finish"), "{}", answer.reason);
    let named = answer.reason.matches("family:report").count();
    assert!(
        named > 5 && answer.reason.ends_with(&format!("(and {} more)", 300 - named)),
        "{}",
        answer.reason
    );
}

#[tokio::test(start_paused = true)]
async fn text_that_grows_when_it_is_escaped_still_fits_in_4096_bytes() {
    for text in ["\"\\", "é日🦀", "\u{1}\n"] {
        let site = Setup::new().by_hand();
        site.sim.with(|world| world.provider_mut(PROVIDER).attachment_failure = Some(text.repeat(5000)));
        let answer = site.create().await;
        assert_eq!(answer.status, AnswerStatus::Failed);
        assert!(answer.bytes <= 4096);
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_upload_is_tried_again_in_the_same_invocation() {
    for status in [403, 500, 503] {
        let site = Setup::new().by_hand();
        site.sim.inject(Rule::refuse_upload(status).times(3));
        assert_succeeded(&site.create().await);
        assert_eq!((site.sim.count(UPLOAD), site.sim.invocations().len()), (4, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn an_upload_that_keeps_failing_fails_the_invocation_so_that_lambda_retries() {
    let site = Setup::new().by_hand();
    site.sim.inject(Rule::refuse_upload(500));
    let sent = site.sim.send(site.create_request());
    tokio::time::sleep(seconds(170)).await;
    let Some(InvocationEnd::Failed(error)) = site.sim.invocations().remove(0).end else { panic!("no error") };
    assert!(error.contains("500") && !error.contains("X-Amz"), "{error}");
    site.sim.heal();
    assert_succeeded(&sent.answer().await);
}

#[tokio::test(start_paused = true)]
async fn plain_http_is_accepted_only_on_loopback() {
    // The simulator is the only connector here, and it ignores the host.
    for (origin, is_accepted) in [
        ("http://127.0.0.1:9", true),
        ("http://localhost:9", true),
        ("http://[::1]:9", true),
        ("http://answers.invalid", false),
        ("http://localhost.invalid", false),
        ("ftp://127.0.0.1", false),
    ] {
        let site = Setup::new().by_hand();
        site.sim.set_response_origin(origin);
        assert_eq!(site.create().await.succeeded(), is_accepted, "{origin}");
        assert_eq!(site.sim.calls().is_empty(), !is_accepted, "{origin}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_event_that_is_not_from_cloudformation_fails_the_invocation_and_calls_nothing() {
    let site = Setup::new().by_hand();
    site.sim.invoke(json!({ "key1": "value1" }));
    site.sim.idle().await;
    let end = site.sim.invocations().remove(0).end;
    assert!(matches!(&end, Some(InvocationEnd::Failed(error)) if error.contains("ResponseURL")), "{end:?}");
    assert!(site.sim.calls().is_empty());
}
