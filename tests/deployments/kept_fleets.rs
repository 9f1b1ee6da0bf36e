//! Fleets and services that aren't this Delete's to end.

use simulator::*;

use crate::site::*;
use crate::support::{PROVIDERS, TAG_PREFIX};

#[tokio::test(start_paused = true)]
async fn a_retained_group_keeps_its_instances_and_sizes_when_the_stack_is_deleted() {
    let site = Site::new().deploy(&everything(BLUE).deletion_policy(Policy::Retain)).await;
    let outcome = site.delete().await;
    assert_eq!(site.effect(BLUE), Effect::Deregistered);
    site.assert_kept(BLUE);
    site.assert_noted(&outcome, BLUE);
    site.sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_group_that_no_stack_made_is_drained_but_keeps_its_instances_sizes_and_warm_pool() {
    let site = Site::new().with_fleet(hosts(BLUE).sizes(5, 5, 20).warm_pool(2, Some(7)));
    let site = site.deploy(&attach(Template::new(), BLUE)).await;
    let instances =
        || Vec::from_iter(site.sim.instances_of(BLUE).into_iter().map(|it| (it.id, it.lifecycle)));
    let (found, pool) = (instances(), site.sim.group(BLUE).warm_pool);
    let job = site.run_job(BLUE, minutes(3));

    let outcome = site.delete().await;
    assert_eq!(site.sim.task(job).last_status, TaskStatus::Stopped);
    site.settle().await;
    assert_eq!((site.sim.group(BLUE).sizes(), site.sim.group(BLUE).warm_pool), ((5, 5, 20), pool));
    assert_eq!(instances(), found);
    assert_eq!(
        Vec::from_iter(site.sim.registered_in(CLUSTER).iter().map(|it| it.status)),
        [Status::Draining; 5]
    );
    site.assert_noted(&outcome, BLUE);
    site.sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn removing_only_the_custom_resource_only_detaches() {
    let site = Site::new().deploy(&everything(BLUE)).await;
    let job = site.run_job(BLUE, minutes(600));
    let outcome = site.update(&everything(BLUE).without("Providers")).await;
    assert_eq!(site.effect(BLUE), Effect::Detached);
    assert!(site.sim.task(job).wanted);
    site.assert_noted(&outcome, BLUE);
    site.sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_retained_group_that_is_removed_with_the_custom_resource_keeps_its_instances_and_sizes() {
    let site = Site::new().deploy(&everything(BLUE).deletion_policy(Policy::Retain)).await;
    let outcome = site.update(&cluster()).await;
    site.settle().await;
    site.assert_kept(BLUE);
    site.assert_noted(&outcome, BLUE);
    site.sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_group_in_a_sibling_nested_stack_is_emptied_when_the_root_is_deleted() {
    let template = cluster()
        .nested("Fleet", declare(Template::new(), BLUE))
        .nested("Inner", attach(Template::new(), BLUE));
    let site = Site::new().deploy(&template).await;
    site.delete().await;
    assert_eq!(site.effect(BLUE), Effect::Terminated);
    assert_eq!(site.sim.cluster(CLUSTER).status, Status::Inactive);
    site.sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_group_that_an_earlier_update_dropped_from_the_stack_is_only_detached() {
    let first = declare(attach(Template::new(), BLUE), BLUE).deletion_policy(Policy::Retain);
    let site =
        Site::new().with_cluster().deploy(&first.select("Provider").deletion_policy(Policy::Retain)).await;
    site.update(&attach(Template::new(), BLUE)).await;
    site.delete().await;
    assert_eq!(site.effect(BLUE), Effect::Detached);
    site.sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_group_that_an_earlier_update_replaced_is_not_taken_for_its_successor() {
    let site = Site::new().deploy(&everything(BLUE)).await;
    let both = with(attaching(GREEN), "CapacityProviders", [BLUE, GREEN].as_slice());
    let second = everything(GREEN).update_replace_policy(Policy::Retain);
    let second = second.select("Provider").update_replace_policy(Policy::Retain);
    site.update(&second.custom("Providers", PROVIDERS, both)).await;
    site.settle().await;
    site.delete().await;
    assert_eq!([BLUE, GREEN].map(|fleet| site.effect(fleet)), [Effect::Deregistered, Effect::Terminated]);
    site.sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn on_delete_auto_applies_the_defaults_to_an_adopted_provider() {
    for (policy, effect) in [(Policy::Delete, Effect::Terminated), (Policy::Retain, Effect::Deregistered)] {
        let native = declare(cluster(), BLUE).deletion_policy(policy);
        let site = Site::new().deploy(&native).await;
        site.sim.with(|world| world.attach(CLUSTER, &[BLUE]));
        let adopting = with(with(attaching(BLUE), "Adopt", true), "OnDelete", "Auto");
        site.update(&native.custom("Providers", PROVIDERS, adopting)).await;
        site.delete().await;
        assert_eq!(site.effect(BLUE), effect);
        site.sim.assert_no_violations();
    }
}

#[tokio::test(start_paused = true)]
async fn on_delete_drain_empties_even_a_retained_group() {
    let template = everything(BLUE).deletion_policy(Policy::Retain);
    let draining = with(attaching(BLUE), "OnDelete", "Drain");
    let site = Site::new().deploy(&template.custom("Providers", PROVIDERS, draining)).await;
    site.delete().await;
    assert_eq!(site.effect(BLUE), Effect::Terminated);
    site.sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn attaching_again_makes_the_hosts_that_were_left_draining_active() {
    let template = attach(Template::new(), BLUE);
    let site = Site::new().with_fleet(hosts(BLUE)).deploy(&template).await;
    site.delete().await;
    assert_eq!(site.effect(BLUE), Effect::Drained);
    site.sim.stack("successor").create(&template).await.expect(StackStatus::CreateComplete);
    assert_eq!(site.effect(BLUE), Effect::Attached);
    let tags = site.sim.group(BLUE).tags;
    assert!(!tags.keys().any(|key| key.starts_with(TAG_PREFIX)), "{tags:?}");
    site.sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_swap_fails_rather_than_move_a_service_that_another_stack_declares() {
    let site = Site::new().deploy(&everything(BLUE)).await;
    let service = Template::new().service("Service", ServiceSpec::new(CLUSTER, "api", 2).on(BLUE));
    site.sim.stack("checkout").create(&service).await.expect(StackStatus::CreateComplete);

    let outcome = site.stack.update(&everything(GREEN)).await.expect(StackStatus::UpdateRollbackComplete);
    assert!(outcome.failures().contains("checkout"), "{}", outcome.failures());
    let service = site.sim.service(CLUSTER, "api");
    assert_eq!((service.redeployments, service.running), (0, 2));
    site.sim.assert_no_violations();
}
