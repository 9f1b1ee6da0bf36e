//! Operations that fail, and what follows them.

use simulator::*;
use tokio::time::sleep;

use crate::site::*;
use crate::support::PROVIDERS;

fn impatient(template: Template) -> Template {
    template.custom("Providers", PROVIDERS, with(attaching(BLUE), "DrainTimeout", 60))
}

/// A job outlasted the drain, and has ended since.
async fn after_a_failed_deletion() -> Site {
    let site = Site::new().deploy(&impatient(everything(BLUE))).await;
    site.run_job(BLUE, minutes(5));
    site.stack.delete().await.expect(StackStatus::DeleteFailed);
    assert_eq!(site.effect(BLUE), Effect::Attached);
    sleep(minutes(6)).await;
    site
}

#[tokio::test(start_paused = true)]
async fn a_retried_deletion_can_keep_the_group() {
    let site = after_a_failed_deletion().await;
    flawless(site.stack.delete_retaining(&["Group"]).await, StackStatus::DeleteComplete);
    assert_eq!(site.effect(BLUE), Effect::Released { registered: false });
    site.assert_kept(BLUE);
    site.sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_retried_or_forced_deletion_that_keeps_nothing_deletes_everything() {
    for forced in [false, true] {
        let site = after_a_failed_deletion().await;
        let outcome = if forced { site.stack.force_delete().await } else { site.stack.delete().await };
        flawless(outcome, StackStatus::DeleteComplete);
        assert_eq!(site.effect(BLUE), Effect::Released { registered: false });
        assert!(!site.has_group(BLUE));
        site.sim.assert_no_violations();
    }
}

#[tokio::test(start_paused = true)]
async fn a_retried_deletion_of_the_root_can_keep_a_nested_stack_that_it_had_not_reached() {
    let fleet = cluster().nested("Fleet", declare(Template::new(), BLUE));
    let site = Site::new().deploy(&fleet.nested("Inner", impatient(Template::new()))).await;
    site.run_job(BLUE, minutes(5));
    site.stack.delete().await.expect(StackStatus::DeleteFailed);
    sleep(minutes(6)).await;
    flawless(site.stack.delete_retaining(&["Fleet"]).await, StackStatus::DeleteComplete);
    site.assert_kept(BLUE);
    site.sim.assert_no_violations();
}

#[track_caller]
fn assert_all_retired(site: &Site) {
    let cluster = site.sim.cluster(CLUSTER);
    assert_eq!((cluster.providers, cluster.default_strategy, cluster.tags), Default::default());
    assert!(!site.has_group(BLUE) && !site.has_group(GREEN));
    site.sim.assert_no_violations();
}

fn on_a_shared_cluster(fleet: &str) -> Template {
    everything(fleet).without("Cluster")
}

#[tokio::test(start_paused = true)]
async fn with_rollback_off_a_deletion_retires_what_a_failed_update_request_attached() {
    for switches in both_readings() {
        let site = Site::under(switches).with_cluster().deploy(&on_a_shared_cluster(BLUE)).await;
        let template = on_a_shared_cluster(GREEN);
        let (outcome, ()) =
            tokio::join!(site.stack.update_with(&template, StackOptions::no_rollback()), async {
                assert!(site.sim.wait_until(minutes(5), |world| world.cluster(CLUSTER).has(GREEN)).await);
                site.stack.cancel();
            });
        assert!(!outcome.expect(StackStatus::UpdateFailed).event("Update", "Providers").succeeded);
        site.settle().await;
        site.delete().await;
        assert_all_retired(&site);
    }
}

#[tokio::test(start_paused = true)]
async fn with_rollback_off_a_deletion_retires_both_fleets_of_a_swap_that_had_no_cleanup() {
    for switches in both_readings() {
        let site = Site::under(switches).with_cluster().deploy(&on_a_shared_cluster(BLUE)).await;
        let template = doomed(on_a_shared_cluster(GREEN), "Providers");
        flawless(
            site.stack.update_with(&template, StackOptions::no_rollback()).await,
            StackStatus::UpdateFailed,
        );
        let jobs = [BLUE, GREEN].map(|fleet| site.run_job(fleet, minutes(4)));
        site.delete().await;
        assert_eq!(jobs.map(|job| site.sim.task(job).killed), [false; 2]);
        assert_all_retired(&site);
    }
}

#[tokio::test(start_paused = true)]
async fn with_rollback_off_the_next_update_cleans_up_the_fleet_that_a_failed_one_replaced() {
    let site = Site::new().with_cluster().deploy(&on_a_shared_cluster(BLUE)).await;
    let template = doomed(on_a_shared_cluster(GREEN), "Providers");
    flawless(site.stack.update_with(&template, StackOptions::no_rollback()).await, StackStatus::UpdateFailed);
    let job = site.run_job(BLUE, minutes(4));
    site.update(&on_a_shared_cluster(GREEN)).await;
    assert!(!site.has_group(BLUE) && !site.sim.task(job).killed);
    assert_eq!(site.effect(GREEN), Effect::Attached);
    site.sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn with_rollback_off_a_stack_whose_create_failed_deletes() {
    let site = Site::new();
    let template = doomed(everything(BLUE), "Providers");
    flawless(site.stack.create_with(&template, StackOptions::no_rollback()).await, StackStatus::CreateFailed);
    site.delete().await;
    assert_eq!(site.effect(BLUE), Effect::Terminated);
    site.sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_cleanup_that_gives_up_leaves_the_busy_hosts_of_a_going_group_protected() {
    // Neither protection nor ECS's hook would stop CloudFormation from ending these hosts.
    let template = impatient(everything(BLUE))
        .group("Group", GroupSpec::new(BLUE, CLUSTER, 2))
        .provider("Provider", ProviderSpec::new(BLUE, BLUE).without_managed_draining());
    let site = Site::new().deploy(&template).await;
    let job = site.run_job(BLUE, minutes(100_000));

    let outcome = site.stack.update(&everything(GREEN)).await.expect(StackStatus::UpdateComplete);
    assert!(!outcome.event("Delete", "Providers").succeeded);
    assert!(site.sim.task(job).wanted);
    assert_eq!(Vec::from_iter(site.sim.instances_of(BLUE).iter().map(|host| host.protected)), [true]);
    site.sim.assert_no_violations();
}
