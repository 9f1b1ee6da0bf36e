//! Before a drain, a service with tasks on the leaving hosts must have somewhere to go.

use serde_json::json;
use simulator::*;

use crate::site::*;

async fn assert_is_homeless(service: ServiceSpec, spare: GroupSpec) {
    let site = Site::new().await;
    site.run(service.percent(0, 200));
    site.add_spare(spare);
    site.assert_vetoed(&[SERVICE]).await;
}

async fn assert_has_a_home(service: ServiceSpec, spare: GroupSpec) {
    let site = Site::new().await;
    let desired = service.desired as usize;
    site.run(service);
    site.add_spare(spare);
    site.assert_deletes().await;
    site.assert_runs_on(SPARE_HOSTS, desired);
}

#[tokio::test(start_paused = true)]
async fn a_full_host_is_no_home_whatever_the_minimum_health() {
    for minimum in [0, 50, 100] {
        let site = Site::new().await;
        site.run(checkout(10).percent(minimum, 200));
        site.add_spare(spare_hosts(1, 10));
        site.run(ServiceSpec::new(CLUSTER, "tenant", 10).on(SPARE));
        site.assert_vetoed(&[SERVICE]).await;
        assert_eq!(site.service().lowest_running, Some(10));
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_with_just_enough_room_moves_whatever_its_minimum_health() {
    for minimum in [0, 50, 100] {
        assert_has_a_home(checkout(10).percent(minimum, 200), spare_hosts(2, 5)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn room_for_all_but_one_task_is_not_enough() {
    assert_is_homeless(checkout(10), spare_hosts(3, 3)).await;
}

#[tokio::test(start_paused = true)]
async fn an_external_host_is_no_home_even_with_stop_tasks() {
    let site = Site::with(json!({ "OnDrainTimeout": "StopTasks", "DrainTimeout": 30 })).await;
    site.run(checkout(4));
    site.sim.with(|world| world.add_external_instance(CLUSTER));
    site.assert_vetoed(&[SERVICE]).await;
}

#[tokio::test(start_paused = true)]
async fn a_managed_instances_host_is_no_home_for_launch_type_ec2() {
    let site = Site::new().await;
    site.run(checkout(4).percent(0, 200));
    site.sim.with(|world| world.add_managed_instances_provider("managed", CLUSTER, 2));
    site.assert_vetoed(&[SERVICE]).await;
}

#[tokio::test(start_paused = true)]
async fn a_draining_or_disconnected_host_is_no_home() {
    let spoilers: [fn(&mut World, &str); 2] =
        [|world, host| world.set_instance_status(host, Status::Draining), World::disconnect_agent];
    for spoil in spoilers {
        let site = Site::new().await;
        site.run(checkout(8).percent(0, 200));
        let spare = site.add_spare(spare_hosts(2, 5));
        site.sim.with(|world| spoil(world, &spare[0]));
        site.assert_vetoed(&[SERVICE]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_could_scale_out_is_no_home_for_a_service_that_does_not_name_it() {
    let site = Site::new().await;
    site.run(checkout(4).percent(0, 200));
    site.add_spare(spare_hosts(0, 10));
    site.sim.with(|world| world.provider_mut(SPARE).settings.managed_scaling = true);
    site.assert_vetoed(&[SERVICE]).await;
}

#[tokio::test(start_paused = true)]
async fn a_constraint_that_only_the_leaving_hosts_meet_vetoes() {
    assert_is_homeless(checkout(4).member_of("attribute:image == old"), spare_hosts(2, 10)).await;
}

#[tokio::test(start_paused = true)]
async fn a_constraint_of_the_task_definition_vetoes_too() {
    assert_is_homeless(checkout(4).task_member_of("attribute:image != spare"), spare_hosts(2, 10)).await;
}

#[tokio::test(start_paused = true)]
async fn only_the_room_on_hosts_that_meet_every_constraint_counts() {
    let site = Site::new().await;
    let service =
        checkout(4).member_of("attribute:image in [old, spare]").task_member_of("attribute:image exists");
    site.run(service.percent(0, 200));
    site.add_spare(spare_hosts(1, 3));
    site.sim.with(|world| world.add_group(GroupSpec::new("roomy", CLUSTER, 2).attribute("image", "other")));
    site.assert_vetoed(&[SERVICE]).await;
}

#[tokio::test(start_paused = true)]
async fn constraints_that_the_staying_hosts_meet_do_not_veto() {
    let service =
        checkout(4).member_of("attribute:image in [old, spare]").task_member_of("attribute:image exists");
    assert_has_a_home(service, spare_hosts(1, 4)).await;
}

#[tokio::test(start_paused = true)]
async fn services_that_each_fit_but_not_together_veto() {
    let site = Site::new().await;
    site.run(checkout(6).percent(0, 200));
    site.run(ServiceSpec { name: format!("{SERVICE}-worker"), ..checkout(6).percent(0, 200) });
    site.add_spare(spare_hosts(1, 10));
    // Either may be the one that is left over, and both names hold this word.
    site.assert_vetoed(&[SERVICE]).await;
}

#[tokio::test(start_paused = true)]
async fn services_that_fit_together_all_move() {
    let site = Site::new().await;
    site.run(checkout(6).percent(0, 200));
    site.run(ServiceSpec { name: "worker".into(), ..checkout(6).percent(50, 200) });
    site.add_spare(spare_hosts(2, 6));
    site.assert_deletes().await;
    assert_eq!((site.service().running, site.sim.service(CLUSTER, "worker").running), (6, 6));
}

#[tokio::test(start_paused = true)]
async fn a_large_task_needs_its_room_on_one_host() {
    for service in [checkout(2).task_slots(4), checkout(2).task_slots(4).sized_by_containers()] {
        assert_is_homeless(service.clone(), spare_hosts(4, 3)).await;
        assert_has_a_home(service, spare_hosts(2, 4)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_static_port_needs_a_host_for_each_task() {
    for network in [Network::StaticPort(80), Network::Host(80)] {
        assert_is_homeless(checkout(2).network(network), spare_hosts(1, 10)).await;
        assert_has_a_home(checkout(2).network(network), spare_hosts(2, 10)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_port_on_the_tasks_own_interface_needs_no_host_to_itself() {
    assert_has_a_home(checkout(4).network(Network::Awsvpc(80)), spare_hosts(1, 10)).await;
}

#[tokio::test(start_paused = true)]
async fn a_host_whose_port_is_taken_is_no_home() {
    let site = Site::new().await;
    site.run(checkout(2).network(Network::StaticPort(80)).percent(0, 200));
    site.add_spare(spare_hosts(2, 10));
    site.run(ServiceSpec::new(CLUSTER, "tenant", 1).on(SPARE).network(Network::Host(80)));
    site.assert_vetoed(&[SERVICE]).await;
}

#[tokio::test(start_paused = true)]
async fn distinct_instance_needs_a_host_for_each_task() {
    assert_is_homeless(checkout(2).distinct_instance(), spare_hosts(1, 10)).await;
    assert_has_a_home(checkout(2).distinct_instance(), spare_hosts(2, 10)).await;
}

#[tokio::test(start_paused = true)]
async fn distinct_instance_cannot_use_a_host_that_already_runs_the_service() {
    let site = Site::new().await;
    site.add_spare(spare_hosts(2, 10));
    site.run(checkout(4).distinct_instance().percent(0, 200));
    site.assert_vetoed(&[SERVICE]).await;
}

#[tokio::test(start_paused = true)]
async fn a_second_task_set_that_names_the_provider_vetoes() {
    for controller in [Controller::External, Controller::CodeDeploy] {
        let site = Site::new().await;
        site.add_spare(spare_hosts(1, 10));
        site.run(ServiceSpec::new(CLUSTER, SERVICE, 2).on(SPARE).controller(controller));
        site.sim.with(|world| world.add_task_set(CLUSTER, SERVICE, &[(OLD, 1, 0)]));
        site.assert_vetoed(&[SERVICE]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn services_with_no_replica_on_the_leaving_hosts_do_not_veto_even_if_short() {
    let site = Site::new().await;
    site.run(ServiceSpec::daemon(CLUSTER, "logs"));
    site.run(ServiceSpec { name: "idle".into(), ..checkout(0) });
    site.add_spare(spare_hosts(1, 2));
    site.sim.with(|world| world.add_service(ServiceSpec::new(CLUSTER, SERVICE, 5).on(SPARE)));
    site.assert_deletes().await;
    site.assert_runs_on(SPARE_HOSTS, 2);
}
