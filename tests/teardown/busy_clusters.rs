//! A small fleet in a cluster with so many tasks that the drain goes by the hosts' counts.

use simulator::*;

use crate::fixture::*;

/// 600 tasks run on hosts that stay.
async fn beside_many_tasks(setup: Setup, staying: impl Fn(&mut World, &str)) -> Site {
    let site = setup.deploy().await;
    site.sim.with(|world| {
        for host in world.add_group(GroupSpec::new("staying", CLUSTER, 6).slots(100)) {
            (0..100).for_each(|_| _ = world.run_task(job().on_instance(&host)));
            staying(world, &host);
        }
    });
    site
}

fn lists(site: &Site, status: &str) -> Vec<Call> {
    site.sim.calls_where(|call| call.operation == "ListTasks" && call.input["desiredStatus"] == status)
}

#[tokio::test(start_paused = true)]
async fn the_tasks_of_other_hosts_are_never_read() {
    let site = beside_many_tasks(Setup::new(), |_, _| ()).await;
    let task = site.run_on_first(job().runs_for(seconds(60)));
    assert_succeeded(&site.delete().await);
    site.assert_ended_by_itself(task);
    assert_eq!(lists(&site, "RUNNING").len(), 0);
    assert!(lists(&site, "STOPPED").iter().all(|call| call.input["containerInstance"].is_string()));
    assert!(lists(&site, "STOPPED")[0].at > site.sim.task(task).stopped_at.unwrap() - seconds(30));
}

#[tokio::test(start_paused = true)]
async fn a_count_that_a_daemon_could_explain_does_not_hide_another_task() {
    let site = beside_many_tasks(Setup::new().with("DrainTimeout", 100), |_, _| ()).await;
    site.sim.with(|world| {
        // The first host is draining already, so it gets no daemon.
        world.run_task(job().on_instance(&site.hosts[0]));
        world.set_instance_status(&site.hosts[0], Status::Draining);
        world.add_service(ServiceSpec::daemon(CLUSTER, "logs"));
    });
    assert_failed(&site.delete().await, &["1 task", "report"]);
}

#[tokio::test(start_paused = true)]
async fn a_service_with_nowhere_to_go_still_vetoes() {
    let drain = |world: &mut World, host: &str| world.set_instance_status(host, Status::Draining);
    let site = beside_many_tasks(Setup::new(), drain).await;
    site.sim
        .with(|world| world.add_service(ServiceSpec::new(CLUSTER, "api", 2).launch_type(LaunchType::Ec2)));
    assert_failed(&site.delete().await, &["api", "no other instance"]);
    site.assert_only_claims_written();
}

#[tokio::test(start_paused = true)]
async fn stop_tasks_finds_the_tasks_behind_the_counts() {
    let setup = Setup::new().with("DrainTimeout", 10).with("OnDrainTimeout", "StopTasks");
    let site = beside_many_tasks(setup, |_, _| ()).await;
    site.run_on_first(job());
    assert_succeeded(&site.delete().await);
    assert_eq!(site.sim.count("StopTask"), 1);
}
