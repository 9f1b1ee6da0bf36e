//! The rest of the account uses 80% of every rate limit.

use simulator::*;
use tokio::time::sleep;

use crate::fixture::*;

const DRAIN: &str = "UpdateContainerInstancesState";

async fn crowded(hosts: u32, setup: Setup) -> Site {
    let site = setup.group(|group| group.sizes(hosts, hosts, hosts)).deploy().await;
    site.sim.set_faults(Faults { rate_used_by_others: 0.8, ..Faults::default() });
    site
}

#[tokio::test(start_paused = true)]
async fn calls_slow_down_until_few_are_throttled() {
    let site = crowded(2000, Setup::new().with("DrainTimeout", 240)).await;
    site.run(job());
    let answer = site.delete().await;
    let calls = site.sim.calls();
    let throttled = calls.iter().filter(|call| !call.applied()).count();
    println!("{throttled} of {} calls were throttled, in {:?}", calls.len(), answer.took);
    assert_failed(&answer, &["report"]);
    site.assert_fleet_as_found();
    assert!(throttled * 10 < calls.len());
}

#[tokio::test(start_paused = true)]
async fn the_pace_recovers_when_the_throttling_ends() {
    let site = crowded(2000, Setup::new().with("DrainTimeout", 120)).await;
    site.run(job());
    let sent = site.sim.send(site.delete_request());
    sleep(minutes(1)).await;
    site.sim.heal();
    let throttled =
        site.sim.take_calls().into_iter().filter(|call| call.operation == DRAIN && !call.applied());
    assert!(throttled.count() > 0);
    assert_failed(&sent.answer().await, &["report"]);

    // Half of the limit is a burst of 50 calls and then 20 a second, so 200 calls take 7.5 seconds.
    let undo = site.sim.calls_where(|call| call.operation == DRAIN && call.input["status"] == "ACTIVE");
    assert_eq!(undo.len(), 200);
    assert!(undo[199].at - undo[0].at < seconds(8));
}

#[tokio::test(start_paused = true)]
async fn five_thousand_hosts_go_back_in_service_when_the_drain_times_out() {
    let site = crowded(5000, Setup::new().with("DrainTimeout", 180)).await;
    site.run(job());
    let answer = site.delete().await;
    println!("answered in {:?}", answer.took);
    assert_failed(&answer, &["report"]);
    site.assert_fleet_as_found();
}
