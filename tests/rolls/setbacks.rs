//! A roll that can't work fails its Update, and the stack goes back to the old fleet.

use serde_json::json;
use simulator::*;

use crate::site::*;

const QUOTA: &str = "You have requested more vCPU capacity than your current vCPU limit of 32 allows.";

/// A service from the console, on the default strategy, fills the old hosts.
async fn busy() -> Site {
    let site = Site::new().await;
    site.run([service("api", 40)]);
    site
}

/// A short `ServiceTimeout` shortens the wait for hosts to 4 minutes, and so the test.
fn hurried(group: GroupSpec) -> Template {
    fleet_with(group, json!({ "ServiceTimeout": 840 }))
}

#[tokio::test(start_paused = true)]
async fn hosts_that_never_register_fail_the_update_and_cost_no_task() {
    let naming = ["did not register", "group new", "i-"];
    let answer = busy().await.assert_rolls_back(fleet(group(NEW).never_registering()), &naming).await;
    assert!((minutes(15)..minutes(16)).contains(&answer.took), "{answer:#?}");
    for new in [group(NEW).sizes(2, 2, 20), group(NEW).slots(20)] {
        busy().await.assert_rolls_back(hurried(new.never_registering()), &naming).await;
    }
}

#[tokio::test(start_paused = true)]
async fn hosts_that_join_another_cluster_fail_the_update() {
    let site = busy().await;
    site.sim.with(|world| world.add_cluster("default"));
    let stray = GroupSpec { cluster: Some("default".into()), ..group(NEW) };
    site.assert_rolls_back(hurried(stray), &["did not register in cluster web", "ECS_CLUSTER"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_task_that_is_run_on_the_default_meanwhile_does_not_wait_for_a_bad_image() {
    let site = busy().await;
    let sim = site.sim.clone();
    let default = tokio::spawn(async move {
        tokio::time::sleep(minutes(3)).await;
        sim.cluster(CLUSTER)
    });
    site.assert_rolls_back(hurried(group(NEW).never_registering()), &[]).await;
    let cluster = default.await.unwrap();
    assert!(cluster.has(NEW));
    assert_eq!(cluster.default_strategy, strategy(&[(OLD, 1, 0)]));
}

#[tokio::test(start_paused = true)]
async fn a_maximum_that_is_too_small_fails_the_update() {
    for (new, needed) in
        [(group(NEW).sizes(0, 0, 3), "about 4"), (group(NEW).slots(4).sizes(0, 0, 5), "about 10")]
    {
        let answer = busy().await.assert_rolls_back(fleet(new), &[needed, "MaxSize"]).await;
        assert!(answer.took < minutes(3), "{answer:#?}");
    }
    busy().await.assert_rolls_back(fleet(group(NEW).sizes(0, 0, 0)), &["its maximum is 0"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_refused_launch_fails_the_update_within_minutes_with_auto_scalings_reason() {
    for allowed in [0, 2] {
        let answer = busy()
            .await
            .assert_rolls_back(fleet(group(NEW).refusing_launches(allowed, QUOTA)), &[QUOTA])
            .await;
        assert!(answer.took < minutes(4), "{answer:#?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_that_may_not_launch_fails_the_update() {
    busy()
        .await
        .assert_rolls_back(fleet(group(NEW).suspended("Launch")), &["Launch process is suspended"])
        .await;
}

#[tokio::test(start_paused = true)]
async fn new_hosts_that_a_service_cannot_use_fail_the_update() {
    let pinned = "attribute:image == old";
    for (service, why) in [
        (service("api", 4).member_of(pinned), "placement constraints"),
        (on_launch_type("api", 4).task_member_of(pinned), "placement constraints"),
        (service("api", 4).task_slots(8), "too little room"),
    ] {
        let site = Site::new().await;
        site.run([service]);
        site.assert_rolls_back(fleet(group(NEW).slots(6)), &["service api", why]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_constraints_of_a_service_that_the_deploy_changes_next_do_not_fail_the_update() {
    let app = |group: GroupSpec| {
        let api = service(&format!("api-{}", group.name), 40)
            .on(&group.name)
            .member_of(&format!("attribute:image == {}", group.name));
        fleet(group).service("Api", api).depends_on(&["Providers"])
    };
    Site::of(app(old_group())).await.assert_rolls(app(group(NEW).slots(20))).await;
}

#[tokio::test(start_paused = true)]
async fn a_failure_later_in_the_deploy_rolls_back_too() {
    for rollback in [Rollback::DeleteNewId, Rollback::ReverseUpdate, Rollback::Both] {
        let app = |group: GroupSpec| {
            let declared = service("declared", 10).on(&group.name);
            fleet(group).service("Declared", declared).depends_on(&["Providers"])
        };
        let site = Site::configured(app(old_group()), Switches { rollback, ..Switches::default() }).await;
        site.run([service("api", 10), on_launch_type("plain", 10)]);
        let hosts = site.hosts(OLD);
        let outcome = site.stack.update(&app(group(NEW)).failing("Alarm")).await;
        assert!(answer_to(&outcome.expect(StackStatus::UpdateRollbackComplete), "Update").succeeded());
        site.assert_only_the_old_fleet(&hosts);
        assert_eq!(site.sim.service(CLUSTER, "api").redeployments, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_deploy_that_is_cancelled_while_it_waits_for_hosts_rolls_back() {
    let site = busy().await;
    let (hosts, stack) = (site.hosts(OLD), site.stack.clone());
    tokio::spawn(async move {
        tokio::time::sleep(minutes(3)).await;
        stack.cancel();
    });
    site.stack
        .update(&fleet(group(NEW).never_registering()))
        .await
        .expect(StackStatus::UpdateRollbackComplete);
    site.sim.idle().await;
    site.assert_only_the_old_fleet(&hosts);
}

#[tokio::test(start_paused = true)]
async fn a_good_image_rolls_out_after_a_bad_one() {
    let site = busy().await;
    site.assert_rolls_back(hurried(group(NEW).never_registering()), &[]).await;
    site.assert_rolls(fleet(group("newer"))).await;
}

#[tokio::test(start_paused = true)]
async fn a_value_that_is_not_a_boolean_is_refused() {
    busy()
        .await
        .assert_rolls_back(fleet_with(group(NEW), json!({ "PreScale": "soon" })), &["PreScale"])
        .await;
}
