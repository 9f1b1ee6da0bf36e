//! Any number of stacks may hold the Fargate providers.

use futures_util::future::join_all;
use simulator::*;

use crate::setup::*;

const BOTH: [&str; 2] = ["FARGATE", "FARGATE_SPOT"];

fn holders(sim: &Simulator, count: usize) -> Vec<Resource> {
    (0..count).map(|number| resource(sim, &format!("team-{number}"), listing(&BOTH))).collect()
}

#[tokio::test(start_paused = true)]
async fn fargate_leaves_with_its_last_holder() {
    let sim = cluster();
    let first = resource(&sim, "first", listing(&BOTH)).created().await;
    let second = resource(&sim, "second", listing(&["FARGATE"])).created().await;
    assert_succeeded(&first.delete().await);
    assert_attached(&sim, &["FARGATE"]);
    assert_succeeded(&second.delete().await);
    assert_attached(&sim, &[]);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn fargate_leaves_when_all_its_holders_come_and_go_at_once() {
    let sim = cluster();
    let holders = join_all(holders(&sim, 5).into_iter().map(Resource::created)).await;
    assert_attached(&sim, &BOTH);
    join_all(holders.iter().map(Resource::delete)).await.iter().for_each(assert_succeeded);
    assert_attached(&sim, &[]);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn fargate_that_was_there_before_needs_no_adopt_and_stays() {
    let sim = cluster();
    sim.with(|world| world.attach(CLUSTER, &["FARGATE"]));
    assert_succeeded(&resource(&sim, "team", listing(&BOTH)).created().await.delete().await);
    assert_attached(&sim, &["FARGATE"]);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn fargate_that_a_service_uses_stays_and_the_delete_succeeds() {
    let sim = cluster();
    let team = resource(&sim, "team", listing(&BOTH)).created().await;
    sim.with(|world| world.add_service(ServiceSpec::new(CLUSTER, "api", 2).on("FARGATE_SPOT")));
    assert_succeeded(&team.delete().await);
    assert_attached(&sim, &["FARGATE_SPOT"]);
    assert_runs_on(&sim, "api", &[("FARGATE_SPOT", 1, 0)]);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn fargate_that_a_task_uses_stays_and_the_delete_succeeds() {
    let sim = cluster();
    let team = resource(&sim, "team", listing(&["FARGATE"])).created().await;
    let task = sim.with(|world| world.run_task(TaskSpec::new(CLUSTER, "report").on("FARGATE")));
    assert_succeeded(&team.delete().await);
    assert_attached(&sim, &["FARGATE"]);
    assert_eq!(sim.task(task).last_status, TaskStatus::Running);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn fargate_that_another_stacks_default_names_stays() {
    let sim = cluster();
    let team = resource(&sim, "team", listing(&BOTH)).created().await;
    resource(&sim, "platform", with_default(listing(&[]), &[("FARGATE", 1, 0)])).created().await;
    assert_succeeded(&team.delete().await);
    assert_attached(&sim, &["FARGATE"]);
    assert_default(&sim, &[("FARGATE", 1, 0)]);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_holder_that_arrives_as_the_last_one_leaves_keeps_fargate() {
    for seconds in 0..8 {
        let sim = cluster();
        let leaving = resource(&sim, "leaving", listing(&BOTH)).created().await;
        let (left, _) = tokio::join!(leaving.delete(), async {
            pass(seconds).await;
            resource(&sim, "arriving", listing(&["FARGATE"])).created().await
        });
        assert_succeeded(&left);
        assert_attached(&sim, &["FARGATE"]);
        sim.assert_no_violations();
    }
}

#[tokio::test(start_paused = true)]
async fn fargate_stays_for_holders_beyond_those_that_the_tags_count() {
    let sim = cluster();
    let mut crowd = holders(&sim, 30);
    for holder in &mut crowd {
        assert_succeeded(&holder.create().await);
    }
    for holder in &crowd[..29] {
        assert_succeeded(&holder.delete().await);
        assert_attached(&sim, &BOTH);
    }
    assert_succeeded(&crowd[29].delete().await);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn a_crowd_that_asks_for_fargate_at_once_succeeds_and_leaves_room_for_other_tags() {
    let sim = cluster();
    let crowd = join_all(holders(&sim, 30).into_iter().map(Resource::created)).await;
    assert!(sim.cluster(CLUSTER).tags.len() <= 20, "{:#?}", sim.cluster(CLUSTER).tags);
    join_all(crowd[..29].iter().map(Resource::delete)).await.iter().for_each(assert_succeeded);
    assert_attached(&sim, &BOTH);
    sim.assert_no_violations();
}
