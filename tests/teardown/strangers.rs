//! Instances of the group that aren't registered in this cluster, and may be working for someone else.

use simulator::*;
use tokio::time::sleep;

use crate::fixture::*;

/// `OnDelete: Drain` for a group that no stack made, and that therefore stays.
async fn draining_a_group_made_by_hand(setup: Setup) -> Site {
    let mut site = setup.with("OnDelete", "Drain").by_hand();
    site.deploy(Template::new()).await;
    site
}

#[tokio::test(start_paused = true)]
async fn a_staying_group_with_an_instance_in_another_cluster_is_only_detached() {
    let mut site = draining_a_group_made_by_hand(Setup::new()).await;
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
        let site = draining_a_group_made_by_hand(Setup::under(switches).group(unprotected)).await;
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
        let site = draining_a_group_made_by_hand(Setup::under(switches)).await;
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

#[tokio::test(start_paused = true)]
async fn a_staying_group_that_turns_out_to_serve_another_cluster_is_put_back_in_service() {
    for is_detached in [false, true] {
        let site = draining_a_group_made_by_hand(Setup::new()).await;
        site.run_on_first(job().runs_for(seconds(40)));
        let sent = site.sim.send(site.delete_request());
        sleep(seconds(20)).await;
        site.sim.with(|world| {
            world.add_cluster("production");
            world.register_in(&site.hosts[1], "production");
            if is_detached {
                world.detach(CLUSTER, PROVIDER);
            }
        });
        let answer = sent.answer().await;
        assert_succeeded(&answer);
        assert_names(&answer, &["production"]);
        site.assert_fleet_as_found();
    }
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_cannot_be_searched_is_not_taken_to_be_without_our_instances() {
    let site = Setup::new().with("ServiceTimeout", 900).deploy().await;
    site.sim.with(|world| {
        world.add_cluster("production");
        site.hosts.iter().for_each(|host| world.register_in(host, "production"));
    });
    site.sim.inject(Rule::deny("DescribeContainerInstances"));
    assert_failed(&site.delete().await, &["DescribeContainerInstances"]);
    site.assert_only_claims_written();
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_is_deleted_during_the_search_is_passed_over() {
    let site = Setup::new().group(GroupSpec::never_registering).deploy().await;
    site.sim.with(|world| world.add_cluster("fleeting"));
    let gone = Rule::fail("ListContainerInstances", 400, "ClusterNotFoundException", "Cluster not found.");
    site.sim.inject(gone.after(1));
    site.sim.send(site.delete_request());
    sleep(seconds(10)).await;
    assert!(site.sim.group(GROUP).suspended.contains("Launch"));
}

#[tokio::test(start_paused = true)]
async fn a_warm_pool_stays_in_a_group_that_keeps_an_instance() {
    let site = draining_a_group_made_by_hand(Setup::new().group(|group| group.warm_pool(1, Some(1)))).await;
    site.sim.with(|world| world.deregister(&site.hosts[0]));
    assert_succeeded(&site.delete().await);
    let left: Vec<_> = site.sim.instances_of(GROUP).iter().map(|instance| instance.lifecycle).collect();
    assert_eq!(left, [Lifecycle::InService, Lifecycle::Warmed]);
}

#[tokio::test(start_paused = true)]
async fn an_unregistered_instance_is_not_waited_for_if_its_group_is_already_ending_it() {
    for (is_protected, is_suspended, expected) in
        [(false, false, 0..100), (true, false, 180..300), (false, true, 180..300)]
    {
        let site = Setup::new().group(GroupSpec::never_registering).deploy().await;
        site.sim.inject(Rule::before("DescribeAutoScalingGroups", move |world| {
            let hosts: Vec<_> = world.instances_of(GROUP).map(|host| host.id.clone()).collect();
            hosts.iter().for_each(|host| world.set_protection(host, is_protected));
            world.group_mut(GROUP).suspended.extend(is_suspended.then(|| "Terminate".to_owned()));
            world.resize_group(GROUP, (0, 0, 0)).unwrap();
        }));
        let answer = site.delete().await;
        assert_succeeded(&answer);
        assert_took(&answer, expected);
    }
}
