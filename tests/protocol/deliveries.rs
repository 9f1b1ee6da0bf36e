//! Lambda may deliver a request late, or more than once.

use simulator::*;
use tokio::time::sleep;

use crate::fixture::*;

#[tokio::test(start_paused = true)]
async fn a_request_that_arrives_past_its_deadline_writes_nothing() {
    let site = Setup::new().with("ServiceTimeout", 300).deploy().await;
    for request in [site.delete_request(), site.create_request().logical_id("Another")] {
        let issued = site.sim.issue(site.sim.event(request));
        sleep(seconds(301)).await;
        issued.deliver();
        site.sim.idle().await;
        site.assert_nothing_written();
    }
}

#[tokio::test(start_paused = true)]
async fn a_repeated_create_gives_the_same_answer_and_sends_no_second_put() {
    let site = Setup::new().by_hand();
    let sent = site.sim.send(site.create_request());
    let first = sent.answer().await;
    sent.deliver();
    site.sim.idle().await;
    let second = sent.answers().remove(1);
    assert_succeeded(&second);
    assert_eq!((second.physical_id, second.data), (first.physical_id, first.data));
    assert_eq!(site.sim.count("PutClusterCapacityProviders"), 1);
}

async fn deliver_twice(site: &Site, request: Request, gap: u64) -> Vec<Answer> {
    println!("the second delivery comes after {gap} s");
    let sent = site.sim.send(request);
    sleep(seconds(gap)).await;
    sent.deliver();
    site.sim.idle().await;
    assert_eq!(sent.answers().len(), 2);
    sent.answers()
}

#[tokio::test(start_paused = true)]
async fn overlapping_creates_both_succeed() {
    for gap in [0, 1, 3, 5, 10] {
        let site = Setup::new().by_hand();
        deliver_twice(&site, site.create_request(), gap).await.iter().for_each(assert_succeeded);
        assert!(site.is_attached());
    }
}

#[tokio::test(start_paused = true)]
async fn overlapping_deletes_both_succeed_and_leave_the_processes_as_found() {
    for gap in [0, 1, 3, 5, 30, 65, 125, 135] {
        let site = Setup::new().group(|group| group.suspended("Terminate")).deploy().await;
        let task = site.run(job().runs_for(seconds(30)));
        deliver_twice(&site, site.delete_request(), gap).await.iter().for_each(assert_succeeded);
        site.assert_drained();
        site.assert_ended_by_itself(task);
    }
}

#[tokio::test(start_paused = true)]
async fn overlapping_deletes_that_time_out_leave_the_fleet_in_service() {
    for gap in [0, 3, 30, 62, 66, 120] {
        let site = Setup::new().with("DrainTimeout", 60).deploy().await;
        site.run(job());
        for answer in deliver_twice(&site, site.delete_request(), gap).await {
            assert_failed(&answer, &["report"]);
        }
        site.assert_fleet_as_found();
    }
}

#[tokio::test(start_paused = true)]
async fn a_delete_that_comes_again_after_a_later_create_writes_nothing() {
    let site = Setup::new().deploy().await;
    let delete = site.sim.send(site.delete_request());
    assert_succeeded(&delete.answer().await);
    assert_succeeded(&site.create().await);
    site.sim.take_calls();
    delete.deliver();
    site.sim.idle().await;
    site.assert_nothing_written();
}

#[tokio::test(start_paused = true)]
async fn a_continuation_that_is_delivered_twice_is_harmless() {
    let site = Setup::new().params(|params| params.function_timeout = minutes(2)).deploy().await;
    let task = site.run(job().runs_for(minutes(1)));
    site.sim.set_faults(Faults {
        duplicate_deliveries: 1.0,
        duplicate_delay: seconds(20),
        ..Faults::default()
    });
    let sent = site.sim.send(site.delete_request());
    site.sim.idle().await;
    assert!(sent.answers().len() > 2);
    sent.answers().iter().for_each(assert_succeeded);
    site.assert_drained();
    site.assert_ended_by_itself(task);
}
