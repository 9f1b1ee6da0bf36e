//! Fleets that need many pages and batches. The simulator records any batch over its limit.

use simulator::*;

use crate::fixture::*;

async fn fleet_of(size: u32, setup: Setup) -> Site {
    setup.group(|group| group.sizes(size, size, size)).deploy().await
}

#[tokio::test(start_paused = true)]
async fn a_thousand_busy_instances_drain_within_the_paging_and_batch_limits() {
    let site = fleet_of(1000, Setup::new()).await;
    site.sim.with(|world| world.add_service(ServiceSpec::daemon(CLUSTER, "logs")));
    let tasks: Vec<_> = (0..1000).map(|n| site.run(job().runs_for(seconds(30 + n / 10)))).collect();
    assert_succeeded(&site.delete().await);
    site.assert_drained();
    tasks.into_iter().for_each(|task| site.assert_ended_by_itself(task));
    assert_eq!(site.sim.with(|world| world.all_instances().count()), 1000);

    site.sim.with(|world| world.delete_service(CLUSTER, "logs"));
    site.assert_stack_deletes().await;
}

#[tokio::test(start_paused = true)]
async fn a_thousand_instances_drain_when_every_hook_must_be_completed_for_ecs() {
    let switches = Switches { ecs_completes_draining_hook: false, ..Switches::default() };
    let site = fleet_of(1000, Setup::under(switches)).await;
    site.assert_tears_down().await;
}

#[tokio::test(start_paused = true)]
async fn a_thousand_instances_go_back_in_service_when_the_drain_times_out() {
    let site = fleet_of(1000, Setup::new().with("DrainTimeout", 60)).await;
    site.run(job());
    assert_failed(&site.delete().await, &["report"]);
    site.assert_fleet_as_found();
}

#[tokio::test(start_paused = true)]
async fn short_pages_hide_no_instance_and_no_task() {
    let site = fleet_of(250, Setup::new()).await;
    let task = site.run(job().on_instance(&site.hosts[249]).runs_for(seconds(60)));
    site.sim.set_faults(Faults { short_pages: 0.5, ..Faults::default() });
    site.assert_tears_down().await;
    site.assert_ended_by_itself(task);
}
