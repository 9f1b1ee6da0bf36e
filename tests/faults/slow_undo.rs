//! An undo that takes longer than the time that an invocation keeps for it.

use std::time::Duration;

use simulator::*;
use tokio::time::sleep;

use crate::races::listing;
use crate::support;

/// The answer to a Delete of 400 hosts that an endless task fails. ECS throttles every call to put them back.
async fn fail_slowly(service_timeout: u64) -> (Simulator, Answer) {
    let sim = support::simulator();
    sim.with(|world| {
        world.add_cluster("web");
        world.add_group(GroupSpec::new("blue", "web", 400));
        world.add_provider(ProviderSpec::new("blue", "blue"));
    });
    let mut properties = listing(&["blue"]);
    properties["ServiceTimeout"] = service_timeout.into();
    let id = sim.ask(Request::create(properties.clone())).await.physical_id;
    sim.with(|world| world.run_task(TaskSpec::new("web", "job").on("blue")));
    let delete = sim.send(Request::delete(&id, properties));
    sleep(Duration::from_secs(30)).await;
    assert_eq!(draining(&sim), 400);
    sim.inject(Rule::fail("UpdateContainerInstancesState", 400, "ThrottlingException", "Rate exceeded"));
    (sim, delete.answer().await)
}

fn draining(sim: &Simulator) -> usize {
    sim.instances_of("blue").iter().filter(|host| host.status == Status::Draining).count()
}

#[tokio::test(start_paused = true)]
async fn an_undo_goes_on_after_cloudformation_has_had_its_answer() {
    let (sim, answer) = fail_slowly(300).await;
    assert!(answer.took < Duration::from_secs(300));
    assert!(answer.reason.contains("did not finish") && answer.reason.contains("still being put back"));
    assert_eq!(draining(&sim), 400);

    sleep(Duration::from_secs(1000)).await;
    sim.heal();
    sim.idle().await;
    assert_eq!((draining(&sim), sim.group("blue").suspended.len()), (0, 0));
    assert_eq!(sim.requests().last().unwrap().answers().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn while_there_is_time_the_answer_waits_for_an_undo_that_outlasts_its_invocation() {
    let params = Params { function_timeout: Duration::from_secs(120), ..Params::default() };
    let sim = crate::races::cluster_with(1, params, &["blue"]);
    let mut properties = listing(&["blue"]);
    properties["DrainTimeout"] = 30.into();
    let id = sim.ask(Request::create(properties.clone())).await.physical_id;
    sim.with(|world| world.run_task(TaskSpec::new("web", "job").on("blue")));
    let delete = sim.send(Request::delete(&id, properties));
    sleep(Duration::from_secs(20)).await;
    sim.inject(Rule::fail("UpdateContainerInstancesState", 400, "ThrottlingException", "Rate exceeded"));
    sleep(Duration::from_secs(300)).await;
    assert!(delete.answers().is_empty());

    sim.heal();
    let answer = delete.answer().await;
    assert!(
        answer.reason.starts_with("1 task did not finish") && !answer.reason.contains("back"),
        "{answer:?}"
    );
    assert_eq!(draining(&sim), 0);
}
