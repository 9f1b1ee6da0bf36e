//! What would fail the cleanup fails the Update, before it has changed anything.

use serde_json::json;
use simulator::*;

use crate::site::*;
use crate::support::PROVIDERS;

async fn assert_refused(site: &Site, template: Template, naming: &[&str]) {
    site.assert_rolls_back(template, naming).await;
    assert_eq!(site.sim.count("PutClusterCapacityProviders"), 0);
}

/// Swaps to a provider whose group no stack made, and so is never grown.
fn to_foreign(site: &Site, group: GroupSpec, provider: ProviderSpec) -> Template {
    site.sim.with(|world| {
        world.add_group(group);
        world.add_provider(provider);
    });
    Template::new().custom("Providers", PROVIDERS, listing(&["theirs"], json!({})))
}

#[tokio::test(start_paused = true)]
async fn without_pre_scale_a_service_on_launch_type_ec2_fails_a_swap_to_an_empty_group() {
    let site = Site::new().await;
    site.run([service("api", 2).on(OLD), on_launch_type("plain", 2)]);
    assert_refused(&site, fleet_with(group(NEW), json!({ "PreScale": false })), &["service plain"]).await;
}

#[tokio::test(start_paused = true)]
async fn without_pre_scale_hosts_that_are_already_on_their_way_are_waited_for() {
    let site = Site::new().await;
    site.run([on_launch_type("plain", 20)]);
    site.assert_rolls(fleet_with(group(NEW).sizes(2, 2, 2), json!({ "PreScale": false }))).await;
}

#[tokio::test(start_paused = true)]
async fn a_provider_from_elsewhere_must_have_room_or_be_able_to_scale_out() {
    let provider = || ProviderSpec::new("theirs", "theirs");
    for (hosts, provider, is_enough) in
        [(1, provider(), false), (2, provider(), true), (0, provider().managed_scaling(100), true)]
    {
        let site = Site::new().await;
        site.run([service("api", 20)]);
        let template = to_foreign(&site, GroupSpec::new("theirs", CLUSTER, hosts), provider);
        if is_enough {
            let outcome = site.stack.update(&template).await.expect(StackStatus::UpdateComplete);
            assert!(answer_to(&outcome, "Delete").succeeded());
            assert_eq!(site.sim.service(CLUSTER, "api").strategy(), strategy(&[("theirs", 1, 0)]));
        } else {
            assert_refused(&site, template, &["service api", "too little room"]).await;
        }
        assert!(site.sim.writes().iter().all(|call| call.input["AutoScalingGroupName"] != "theirs"));
    }
}

#[tokio::test(start_paused = true)]
async fn dropping_the_last_hosts_of_a_service_made_by_hand_is_refused() {
    let site = Site::new().await;
    site.run([on_launch_type("plain", 2)]);
    let without_hosts = Template::new().custom("Providers", PROVIDERS, listing(&["FARGATE"], json!({})));
    assert_refused(&site, without_hosts, &["service plain"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_deploy_may_drop_its_own_service_together_with_its_hosts() {
    let site =
        Site::of(fleet(old_group()).service("Plain", on_launch_type("plain", 2)).depends_on(&["Providers"]))
            .await;
    let without_hosts = Template::new().custom("Providers", PROVIDERS, listing(&["FARGATE"], json!({})));
    let options = StackOptions::change_set();
    assert_eq!(
        site.stack.update_with(&without_hosts, options).await.expect(StackStatus::UpdateComplete).failures(),
        ""
    );
}

#[tokio::test(start_paused = true)]
async fn hosts_that_will_not_be_drained_need_no_successors() {
    let kept = |template: Template| template.select("Group").update_replace_policy(Policy::Retain);
    for template in [
        kept(fleet_with(group(NEW), json!({ "PreScale": false }))),
        kept(fleet_with(group(NEW), json!({ "OnDelete": "Detach" }))),
    ] {
        let site = Site::new().await;
        site.run([on_launch_type("plain", 2)]);
        assert_eq!(site.stack.update(&template).await.expect(StackStatus::UpdateComplete).failures(), "");
        assert_eq!((site.hosts(OLD).len(), site.hosts(NEW).len()), (OLD_HOSTS, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn an_old_instance_that_must_be_kept_fails_the_update() {
    let site = Site::new().await;
    let retained = site.hosts(OLD).remove(0);
    site.sim.with(|world| world.retain(&retained));
    assert_refused(&site, fleet(group(NEW)), &[&retained, "is retained"]).await;
}

#[tokio::test(start_paused = true)]
async fn an_old_instance_that_works_for_another_cluster_fails_the_update() {
    let site = Site::new().await;
    let stray = site.hosts(OLD).remove(0);
    site.sim.with(|world| {
        world.add_cluster("other");
        world.register_in(&stray, "other");
        world.run_task(TaskSpec::new("other", "report"));
    });
    assert_refused(&site, fleet(group(NEW)), &[&stray, "cluster other"]).await;
}

#[tokio::test(start_paused = true)]
async fn an_old_group_with_no_room_for_the_drains_record_fails_the_update() {
    let site = Site::new().await;
    site.sim.with(|world| {
        let tags = &mut world.group_mut(OLD).tags;
        (tags.len()..60).for_each(|number| drop(tags.insert(format!("team-{number}"), String::new())));
    });
    assert_refused(&site, fleet(group(NEW)), &["group old has no room"]).await;
}
