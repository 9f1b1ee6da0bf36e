//! Services that stand in the way of a Delete.

use simulator::*;
use tokio::time::sleep;

use crate::fixture::*;

fn checkout() -> ServiceSpec {
    ServiceSpec::new(CLUSTER, "checkout", 2)
}

#[tokio::test(start_paused = true)]
async fn an_outside_service_that_names_the_provider_vetoes_after_30_seconds() {
    for tasks in [2, 0] {
        let site = Setup::new().deploy().await;
        site.sim.with(|world| world.add_service(ServiceSpec::new(CLUSTER, "checkout", tasks).on(PROVIDER)));
        let answer = site.delete().await;
        assert_failed(&answer, &["checkout", PROVIDER, "move it"]);
        assert_took(&answer, 30..45);
        site.assert_only_claims_written();
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_of_this_stack_vetoes_after_10_minutes() {
    let site = Setup::new().deploy().await;
    let template = site.template.clone().service("Service", checkout().on(PROVIDER));
    site.stack.update(&template).await.expect(StackStatus::UpdateComplete);
    let answer = site.delete().await;
    assert_failed(&answer, &["checkout"]);
    assert_took(&answer, 600..615);
    site.assert_only_claims_written();
}

#[tokio::test(start_paused = true)]
async fn an_outside_service_that_is_being_deleted_is_waited_for() {
    let site = Setup::new().deploy().await;
    site.sim.with(|world| {
        world.add_service(checkout().on(PROVIDER).stop_time(minutes(8)));
        world.delete_service(CLUSTER, "checkout");
    });
    assert_took(&site.assert_tears_down().await, 480..620);
}

#[tokio::test(start_paused = true)]
async fn a_service_that_is_being_deleted_is_waited_for_no_longer_than_10_minutes() {
    let site = Setup::new().deploy().await;
    site.sim.with(|world| {
        world.add_service(checkout().on(PROVIDER).stop_time(minutes(30)));
        world.delete_service(CLUSTER, "checkout");
    });
    let answer = site.delete().await;
    assert_failed(&answer, &["checkout"]);
    assert_took(&answer, 600..615);
    site.assert_only_claims_written();
}

#[tokio::test(start_paused = true)]
async fn no_option_overrides_a_veto() {
    for on_delete in ["Drain", "Detach"] {
        let setup = Setup::new().with("OnDelete", on_delete).with("Adopt", true).with("MoveServices", true);
        let site = setup.with("DrainTimeout", 0).with("OnDrainTimeout", "StopTasks").deploy().await;
        site.sim.with(|world| world.add_service(checkout().on(PROVIDER)));
        assert_failed(&site.delete().await, &["checkout"]);
        site.assert_only_claims_written();
    }
}

#[tokio::test(start_paused = true)]
async fn a_daemon_service_neither_vetoes_nor_delays_the_drain() {
    for switches in readings_of_aws() {
        let site = Setup::under(switches).deploy().await;
        site.sim.with(|world| world.add_service(ServiceSpec::daemon(CLUSTER, "logs").stop_time(minutes(20))));
        assert_eq!(site.sim.service(CLUSTER, "logs").running, 2);
        let answer = site.delete().await;
        assert_succeeded(&answer);
        assert_took(&answer, 60..110);
        site.assert_drained();
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_moves_to_an_instance_that_stays_without_losing_a_task() {
    for switches in readings_of_aws() {
        let site = Setup::under(switches).deploy().await;
        let staying = site.sim.with(|world| {
            world.add_service(checkout().launch_type(LaunchType::Ec2));
            world.add_instance(Some(CLUSTER))
        });
        assert_succeeded(&site.delete().await);
        site.assert_drained();
        assert_eq!(site.sim.service(CLUSTER, "checkout").lowest_running, Some(2));
        assert_eq!(site.sim.instance(&staying).status, Status::Active);
    }
}

#[tokio::test(start_paused = true)]
async fn a_draining_or_disconnected_instance_is_no_place_to_move_to() {
    let site = Setup::new().deploy().await;
    site.sim.with(|world| {
        world.add_service(checkout().launch_type(LaunchType::Ec2));
        let [draining, disconnected] = [(); 2].map(|()| world.add_instance(Some(CLUSTER)));
        world.set_instance_status(&draining, Status::Draining);
        world.disconnect_agent(&disconnected);
    });
    assert_failed(&site.delete().await, &["checkout"]);
    site.assert_only_claims_written();
}

#[tokio::test(start_paused = true)]
async fn a_service_on_fargate_is_no_obstacle() {
    let site = Setup::new().deploy().await;
    site.sim.with(|world| world.add_service(checkout().launch_type(LaunchType::Fargate)));
    assert_succeeded(&site.delete().await);
    site.assert_drained();
    assert_eq!(site.sim.service(CLUSTER, "checkout").lowest_running, Some(2));
}

#[tokio::test(start_paused = true)]
async fn a_service_that_appears_during_the_drain_vetoes_it_and_gets_its_hosts() {
    let site = Setup::new().deploy().await;
    site.run(job().runs_for(minutes(5)));
    let sent = site.sim.send(site.delete_request());
    sleep(minutes(1)).await;
    site.sim.with(|world| world.add_service(checkout().on(PROVIDER)));
    assert_failed(&sent.answer().await, &["checkout"]);
    site.assert_fleet_as_found();
    assert!(site.sim.wait_until(minutes(1), |world| world.service(CLUSTER, "checkout").running == 2).await);
}

#[tokio::test(start_paused = true)]
async fn a_veto_is_found_among_many_services() {
    let site = Setup::new().deploy().await;
    site.sim.with(|world| {
        for n in 0..150 {
            world.add_service(
                ServiceSpec::new(CLUSTER, &format!("api-{n}"), 1).launch_type(LaunchType::Fargate),
            );
        }
        world.add_service(checkout().on(PROVIDER));
    });
    assert_failed(&site.delete().await, &["checkout"]);
    site.assert_only_claims_written();
}

#[tokio::test(start_paused = true)]
async fn a_service_that_is_being_deleted_holds_up_the_drain_whichever_way_it_uses_the_fleet() {
    let api = || ServiceSpec::new(CLUSTER, "api", 2).stop_time(seconds(90));
    for (service, has_other_host) in [(api().on(PROVIDER), true), (api().launch_type(LaunchType::Ec2), false)]
    {
        let site = Setup::new().deploy().await;
        site.sim.with(|world| world.add_service(service));
        tokio::time::sleep(seconds(30)).await;
        site.sim.with(|world| {
            has_other_host.then(|| world.add_instance(Some(CLUSTER)));
            world.delete_service(CLUSTER, "api");
        });
        let sent = site.sim.send(site.delete_request());
        tokio::time::sleep(seconds(60)).await;
        site.assert_only_claims_written();
        assert_succeeded(&sent.answer().await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_host_that_joins_the_cluster_lifts_the_veto_of_a_service_with_nowhere_to_go() {
    let site = Setup::new().deploy().await;
    site.sim
        .with(|world| world.add_service(ServiceSpec::new(CLUSTER, "api", 2).launch_type(LaunchType::Ec2)));
    let sent = site.sim.send(site.delete_request());
    tokio::time::sleep(seconds(15)).await;
    site.assert_only_claims_written();
    site.sim.with(|world| world.add_instance(Some(CLUSTER)));
    assert_succeeded(&sent.answer().await);
    site.assert_drained();
}
