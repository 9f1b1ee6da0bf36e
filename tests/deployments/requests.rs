//! Requests that come late, from elsewhere or wrapped, and lookups that fail.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;
use simulator::*;
use tokio::time::sleep;

use crate::site::*;
use crate::support::{PROVIDERS, transcript};

fn stack_reads(site: &Site) -> Vec<Call> {
    site.sim.calls_where(|call| call.permission.action.starts_with("cloudformation:"))
}

#[tokio::test(start_paused = true)]
async fn an_ordinary_create_asks_cloudformation_at_most_twice() {
    let site = Site::new();
    site.stack.create(&everything(BLUE)).await.expect(StackStatus::CreateComplete);
    let reads = stack_reads(&site);
    assert!(reads.len() <= 2, "{}", transcript(&reads));
    site.sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_create_that_is_delivered_again_after_the_stack_was_deleted_writes_nothing() {
    let draining = with(attaching(BLUE), "OnDelete", "Drain");
    let site = Site::new().with_fleet(hosts(BLUE).sizes(5, 5, 20));
    let site = site.deploy(&Template::new().custom("Providers", PROVIDERS, draining)).await;
    site.delete().await;
    site.settle().await;

    site.sim.requests()[0].deliver();
    site.sim.idle().await;
    site.assert_nothing_written();
    site.sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_create_that_is_delivered_again_after_its_resource_was_removed_writes_nothing() {
    let site = Site::new().deploy(&everything(BLUE)).await;
    site.update(&everything(BLUE).without("Providers")).await;
    site.settle().await;

    // The stack is busy again, but not with this resource.
    site.stack.pretend(Phase::Updating);
    site.sim.requests()[0].deliver();
    site.sim.idle().await;
    site.assert_nothing_written();
    site.sim.assert_no_violations();
}

/// Runs one of four operations, with or without the permission for one call.
async fn operate(operation: &str, denied: Option<&str>) -> Site {
    let site = if operation == "create" { Site::new() } else { Site::new().deploy(&everything(BLUE)).await };
    denied.into_iter().for_each(|call| site.sim.inject(Rule::deny(call)));
    match operation {
        "create" => site.stack.create(&everything(BLUE)).await,
        "swap" => site.stack.update(&everything(GREEN)).await,
        "remove" => site.stack.update_with(&cluster(), StackOptions::change_set()).await,
        _ => site.stack.delete().await,
    };
    site
}

#[tokio::test(start_paused = true)]
async fn a_denied_lookup_fails_the_request_names_the_action_and_changes_nothing() {
    for operation in ["create", "swap", "remove", "delete"] {
        let needed = BTreeSet::from_iter(
            stack_reads(&operate(operation, None).await).into_iter().map(|it| it.operation),
        );
        assert!(!needed.is_empty(), "{operation} asked CloudFormation nothing");
        for call in needed {
            let site = operate(operation, Some(&call)).await;
            let refused =
                stack_reads(&site).into_iter().find(|read| !read.applied()).unwrap().caller.request_id;
            let is_refused = |sent: &SentRequest| sent.event["RequestId"].as_str() == refused.as_deref();
            let answer = site.sim.requests().into_iter().find(is_refused).unwrap().answer().await;
            assert_eq!(answer.status, AnswerStatus::Failed, "{operation} without {call}");
            assert!(answer.reason.contains(&format!("cloudformation:{call}")), "{}", answer.reason);
            let writes = site.sim.calls_where(|it| it.is_write && it.caller.request_id == refused);
            assert!(writes.is_empty(), "{operation} without {call}:\n{}", transcript(&writes));
            site.sim.assert_no_violations();
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_lookup_that_fails_for_a_while_is_retried() {
    let site = Site::new().deploy(&everything(BLUE)).await;
    site.sim.inject(Rule::fail("DescribeStacks", 400, "Throttling", "Rate exceeded").times(5));
    site.sim.inject(Rule::fail("GetTemplate", 500, "InternalFailure", "Try again.").times(5));
    site.delete().await;
    assert_eq!(site.effect(BLUE), Effect::Terminated);
    site.sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_delete_waits_for_a_stack_status_that_is_late() {
    let site = Site::new().deploy(&everything(BLUE)).await;
    let sent = site.sim.send(site.delete_request(attaching(BLUE)));
    sleep(Duration::from_secs(20)).await;
    site.assert_nothing_written();
    site.stack.pretend(Phase::Deleting);
    assert!(sent.answer().await.succeeded());
    site.delete().await;
    assert!(!site.has_group(BLUE));
    site.sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn stale_reads_and_short_pages_do_not_change_the_verdict() {
    for (policy, effect) in [(Policy::Delete, Effect::Terminated), (Policy::Retain, Effect::Detached)] {
        let root = |fleet, policy: &Policy| {
            let fleet_stack = declare(Template::new(), fleet).update_replace_policy(policy.clone());
            cluster().nested("Fleet", fleet_stack).nested("Inner", attach(Template::new(), fleet))
        };
        for millis in (1100..=2000).step_by(100) {
            let site = Site::new().deploy(&root(BLUE, &Policy::Delete)).await;
            let stale_reads = Duration::from_millis(millis);
            site.sim.set_faults(Faults { stale_reads, short_pages: 0.5, ..Faults::default() });
            site.update(&root(GREEN, &policy)).await;
            assert_eq!(site.effect(BLUE), effect, "with reads up to {millis} ms late");
            site.sim.assert_no_violations();
        }
    }
}

#[track_caller]
fn assert_gave_up(site: &Site, answer: &Answer) {
    assert_eq!(answer.status, AnswerStatus::Failed, "{answer:?}");
    assert!((45..120).contains(&answer.took.as_secs()), "{answer:?}");
    site.assert_nothing_written();
    site.sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_delete_that_its_stack_cannot_have_sent_fails_with_no_write() {
    let site = Site::new().deploy(&everything(BLUE)).await;
    assert_gave_up(&site, &site.sim.ask(site.delete_request(attaching(BLUE))).await);
}

#[tokio::test(start_paused = true)]
async fn a_nested_cleanup_does_not_count_before_its_roots_has_begun() {
    let site = Site::new().deploy(&Template::new().nested("Inner", everything(BLUE))).await;
    let inner = site.stack.nested("Inner");
    site.stack.pretend(Phase::Updating);
    inner.pretend(Phase::CleaningUp);
    let request =
        Request::delete(&inner.physical_id("Providers").unwrap(), attaching(BLUE)).stack(inner.id());
    assert_gave_up(&site, &site.sim.ask(request).await);
}

#[tokio::test(start_paused = true)]
async fn a_stack_that_cloudformation_does_not_know_made_nothing() {
    let site = Site::new();
    let group = hosts(BLUE).tag("aws:cloudformation:stack-id", site.stack.id());
    let site = site.with_fleet(group.tag("aws:cloudformation:logical-id", "Group"));
    let created = site.sim.ask(Request::create(attaching(BLUE))).await;
    assert!(created.succeeded(), "{created:?}");
    let deleted = site.sim.ask(Request::delete(&created.physical_id, attaching(BLUE))).await;
    assert!(deleted.succeeded(), "{deleted:?}");
    assert_eq!(site.effect(BLUE), Effect::Detached);
    site.sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_request_from_another_account_or_region_is_refused() {
    let site = Site::new().with_fleet(hosts(BLUE));
    let Params { account, region, .. } = site.sim.params();
    for (ours, theirs) in [(account, "210987654321"), (region, "eu-north-1")] {
        let stack = site.stack.id().replace(&ours, theirs);
        let answer = site.sim.ask(Request::create(attaching(BLUE)).stack(&stack)).await;
        assert_eq!(answer.status, AnswerStatus::Failed);
        assert!(answer.reason.contains(theirs), "{}", answer.reason);
    }
    site.assert_nothing_written();
    site.sim.assert_no_violations();
}

async fn ask_through_sns(site: &Site, request: Request) -> Answer {
    let (sent, topic) = (site.sim.issue(site.sim.event(request)), site.sim.params().arn("sns", "requests"));
    let notification = json!({
        "Type": "Notification",
        "TopicArn": topic,
        "Subject": "AWS CloudFormation custom resource request",
        "Message": sent.event.to_string(),
    });
    site.sim.invoke(
        json!({ "Records": [{ "EventSource": "aws:sns", "EventVersion": "1.0", "Sns": notification }] }),
    );
    let answer = sent.answer().await;
    assert!(answer.succeeded(), "{answer:?}");
    answer
}

#[tokio::test(start_paused = true)]
async fn a_request_that_sns_wrapped_is_served_also_across_invocations() {
    let site = Site::new().deploy(&declare(cluster(), BLUE)).await;
    site.stack.pretend(Phase::Updating);
    let created = ask_through_sns(&site, Request::create(attaching(BLUE))).await;
    assert_eq!(site.effect(BLUE), Effect::Attached);

    let job = site.run_job(BLUE, minutes(20));
    site.stack.pretend(Phase::Deleting);
    ask_through_sns(&site, Request::delete(&created.physical_id, attaching(BLUE))).await;
    assert_eq!(site.effect(BLUE), Effect::Terminated);
    assert!(!site.sim.task(job).killed);
    site.sim.assert_no_violations();
}
