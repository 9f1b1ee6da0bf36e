//! One of two instances is unregistered, in an account with many clusters in which it could be working.

use simulator::*;
use tokio::time::sleep;

use crate::fixture::*;

/// The first `with_hosts` of the other clusters have a host. The second instance has never registered
/// as far as the Delete can tell.
async fn among(clusters: usize, with_hosts: usize, setup: Setup) -> Site {
    let site = setup.deploy().await;
    site.sim.with(|world| {
        (0..clusters).for_each(|n| world.add_cluster(&format!("other-{n}")));
        (0..with_hosts).for_each(|n| _ = world.add_instance(Some(&format!("other-{n}"))));
        world.deregister(&site.hosts[1]);
    });
    site
}

fn work_in(cluster: &str, site: &Site) {
    site.sim.with(|world| {
        world.register_in(&site.hosts[1], cluster);
        world.run_task(TaskSpec::new(cluster, "payroll").on_instance(&site.hosts[1]));
    });
}

#[track_caller]
fn assert_stray_was_spared(answer: &Answer, site: &Site, cluster: &str) {
    assert_failed(answer, &[&site.hosts[1], cluster]);
    assert!(site.hosts.iter().all(|id| site.sim.instance(id).lifecycle == Lifecycle::InService));
}

#[tokio::test(start_paused = true)]
async fn five_thousand_clusters_add_under_five_minutes_to_a_delete() {
    let small = among(0, 0, Setup::new()).await.delete().await;
    assert_succeeded(&small);
    let site = among(5000, 500, Setup::new()).await;
    let large = site.delete().await;
    println!("{:?}, and {:?} in a small account; {} calls", large.took, small.took, site.sim.calls().len());
    assert_succeeded(&large);
    site.assert_drained();
    assert!(large.took < small.took + minutes(5));
}

#[tokio::test(start_paused = true)]
async fn other_clusters_are_searched_about_once_a_minute() {
    let site = among(50, 50, Setup::new()).await;
    site.run_on_first(job().runs_for(minutes(5)));
    assert_succeeded(&site.delete().await);
    let searches = site.sim.count("ListClusters");
    assert!((2..=7).contains(&searches), "{searches} searches");
}

#[tokio::test(start_paused = true)]
async fn a_busy_host_is_found_among_five_thousand_clusters() {
    let site = among(5000, 20, Setup::new()).await;
    work_in("other-4321", &site);
    assert_stray_was_spared(&site.delete().await, &site, "other-4321");
    site.assert_only_claims_written();
}

#[tokio::test(start_paused = true)]
async fn a_host_that_joins_another_cluster_just_before_the_end_is_found() {
    // Some of these times fall between one search and the moment at which the hosts could go.
    for task_seconds in [200, 220, 240] {
        let site = among(50, 5, Setup::new()).await;
        let task = site.run_on_first(job().runs_for(seconds(task_seconds)).stop_time(seconds(1)));
        let sent = site.sim.send(site.delete_request());
        sleep(seconds(task_seconds - 1)).await;
        work_in("other-42", &site);
        assert_stray_was_spared(&sent.answer().await, &site, "other-42");
        assert!(!site.sim.task(task).killed);
    }
}

#[tokio::test(start_paused = true)]
async fn clusters_that_the_role_cannot_describe_are_searched_all_the_same() {
    let site = among(300, 0, Setup::new()).await;
    work_in("other-7", &site);
    site.sim.inject(Rule::deny("DescribeClusters").when(|input| input["clusters"][0] != CLUSTER));
    assert_stray_was_spared(&site.delete().await, &site, "other-7");
}

#[tokio::test(start_paused = true)]
async fn a_search_that_an_outage_cuts_short_goes_on_from_where_it_was() {
    let site = among(500, 500, Setup::new()).await;
    work_in("other-0", &site);
    let sent = site.sim.send(site.delete_request());
    sleep(seconds(35)).await;
    site.sim.inject(Rule::hang("ListContainerInstances"));
    sleep(minutes(2)).await;
    site.sim.heal();
    assert_stray_was_spared(&sent.answer().await, &site, "other-0");
    let lists = site.sim.calls_where(|call| call.operation == "ListContainerInstances" && call.applied());
    assert!(lists.len() < 620, "{} lists", lists.len());
}

#[tokio::test(start_paused = true)]
async fn a_delete_succeeds_although_five_thousand_clusters_all_have_hosts() {
    let site = among(5000, 5000, Setup::new()).await;
    let answer = site.delete().await;
    println!("{:?}; {} calls", answer.took, site.sim.calls().len());
    assert_succeeded(&answer);
    site.assert_drained();
}

#[tokio::test(start_paused = true)]
async fn a_host_that_joins_a_cluster_which_a_long_search_has_already_passed_is_found() {
    let site = among(2500, 2500, Setup::new()).await;
    let sent = site.sim.send(site.delete_request());
    sleep(minutes(2)).await;
    let is_search =
        |call: &Call| call.operation == "ListContainerInstances" && call.input["filter"].is_string();
    let passed = site.sim.calls_where(is_search)[0].input["cluster"].as_str().unwrap().to_owned();
    work_in(&passed, &site);
    assert_stray_was_spared(&sent.answer().await, &site, &passed);
}
