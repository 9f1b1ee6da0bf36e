//! Instances of the group that aren't registered in this cluster, and may be working for someone else.

use simulator::*;
use tokio::time::sleep;

use crate::fixture::*;

#[tokio::test(start_paused = true)]
async fn a_group_with_an_instance_in_another_cluster_is_only_detached() {
    let mut site = Setup::new().deploy().await;
    site.sim.with(|world| {
        world.add_cluster("production");
        world.register_in(&site.hosts[1], "production");
    });
    site.look();
    let answer = site.delete().await;
    assert_succeeded(&answer);
    assert_names(&answer, &[PROVIDER, "production"]);
    site.assert_fleet_as_found();
    assert!(!site.is_attached());
}

#[tokio::test(start_paused = true)]
async fn instances_registered_nowhere_are_terminated_in_time_if_this_stack_made_the_group() {
    for switches in readings_of_aws() {
        let site = Setup::under(switches).group(GroupSpec::never_registering).deploy().await;
        let sent = site.sim.send(site.delete_request());
        sleep(seconds(170)).await;
        assert!(site.hosts.iter().all(|id| site.sim.instance(id).lifecycle == Lifecycle::InService));
        assert_succeeded(&sent.answer().await);
        site.assert_drained();
        site.assert_stack_deletes().await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_instance_registered_nowhere_is_left_running_in_a_group_made_by_hand() {
    for switches in readings_of_aws() {
        let unprotected = |group| GroupSpec { protected: false, ..group };
        let mut site = Setup::under(switches).group(unprotected).by_hand();
        site.deploy(Template::new()).await;
        let (stranger, ours) = (&site.hosts[0], &site.hosts[1]);
        site.sim.with(|world| world.deregister(stranger));
        let answer = site.delete().await;
        assert_succeeded(&answer);
        assert_names(&answer, &[stranger]);

        sleep(minutes(5)).await;
        assert_eq!(site.sim.instance(stranger).lifecycle, Lifecycle::InService);
        assert_eq!(site.sim.instance(ours).lifecycle, Lifecycle::Terminated);
        assert_eq!(site.sim.registered_in(CLUSTER).len(), 0, "a replacement registered");
        assert!(!site.is_attached() && site.sim.group(GROUP).suspended.is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn an_instance_that_is_still_launching_is_drained_once_it_registers() {
    for switches in readings_of_aws() {
        let mut site = Setup::under(switches).by_hand();
        site.deploy(Template::new()).await;
        site.sim.with(|world| world.resize_group(GROUP, (2, 3, 4))).unwrap();
        sleep(seconds(5)).await;
        assert_eq!((site.sim.instances_of(GROUP).len(), site.sim.registered_in(CLUSTER).len()), (3, 2));
        assert_succeeded(&site.delete().await);
        site.assert_drained();
    }
}

#[tokio::test(start_paused = true)]
async fn a_detached_provider_with_nothing_registered_here_is_not_drained() {
    let site = Setup::new().group(GroupSpec::never_registering).deploy().await;
    site.sim.with(|world| world.detach(CLUSTER, PROVIDER));
    assert_succeeded(&site.delete().await);
    site.assert_fleet_as_found();
}

#[tokio::test(start_paused = true)]
async fn the_hosts_of_other_providers_are_untouched() {
    let site = Setup::new().deploy().await;
    let others = site.sim.with(|world| {
        let mut hosts = world.add_group(GroupSpec::new("their-hosts", CLUSTER, 2));
        world.add_provider(ProviderSpec::new("theirs", "their-hosts"));
        world.attach(CLUSTER, &["theirs"]);
        ["theirs", "their-hosts"].into_iter().for_each(|name| world.mark_foreign(name));
        hosts.extend(world.add_managed_instances_provider("managed", CLUSTER, 1));
        hosts
    });
    site.run(job().on("theirs"));
    assert_succeeded(&site.delete().await);
    site.assert_drained();
    assert!(others.iter().all(|id| site.sim.instance(id).status == Status::Active));
    assert_eq!(site.sim.cluster(CLUSTER).providers, ["theirs", "managed"]);
}
