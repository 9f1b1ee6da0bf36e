//! AWS's own instance refresh still works on a group that we attached.

use simulator::*;

use crate::site::*;

async fn assert_refreshes(site: &Site, group: &str) {
    let old = site.hosts(group);
    let preferences = Refresh {
        min_healthy_percent: 100,
        max_healthy_percent: 150,
        replaces_protected: true,
        ..Refresh::default()
    };
    site.sim.with(|world| world.start_instance_refresh_with(group, preferences));
    tokio::time::sleep(minutes(10)).await;
    assert!(old.iter().all(|id| site.sim.instance(id).lifecycle == Lifecycle::Terminated));
    let service = site.sim.service(CLUSTER, "api");
    assert_eq!((service.running, service.lowest_running), (30, Some(30)));
}

#[tokio::test(start_paused = true)]
async fn a_refresh_works_after_a_create_a_rollback_and_a_roll_and_the_stack_still_deletes() {
    let site = Site::new().await;
    site.run([service("api", 30)]);
    assert_refreshes(&site, OLD).await;
    site.assert_rolls_back(fleet(group(NEW).sizes(0, 0, 1)), &["MaxSize"]).await;
    assert_refreshes(&site, OLD).await;
    site.assert_rolls(fleet(group("newer"))).await;
    assert_refreshes(&site, "newer").await;
    site.sim.with(|world| world.delete_service(CLUSTER, "api"));
    site.stack.delete().await.expect(StackStatus::DeleteComplete);
}

#[tokio::test(start_paused = true)]
async fn a_roll_overtakes_a_refresh_of_the_old_group() {
    let site = Site::new().await;
    site.run([service("api", 30)]);
    let slowly = Refresh { warmup: minutes(5), replaces_protected: true, ..Refresh::default() };
    site.sim.with(|world| world.start_instance_refresh_with(OLD, slowly));
    assert_eq!(
        site.stack.update(&fleet(group(NEW))).await.expect(StackStatus::UpdateComplete).failures(),
        ""
    );
    assert!(!site.sim.with(|world| world.has_group(OLD)));
    assert_eq!(site.sim.service(CLUSTER, "api").lowest_running, Some(30));
}
