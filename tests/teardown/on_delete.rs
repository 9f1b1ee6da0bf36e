//! What `OnDelete` and its defaults choose, and what a finished drain leaves for later.

use serde_json::json;
use simulator::*;
use tokio::time::sleep;

use crate::fixture::*;
use crate::support::{PROVIDERS, leftover_tags};

#[tokio::test(start_paused = true)]
async fn detach_leaves_the_instances_and_their_tasks_alone() {
    let site = Setup::new().with("OnDelete", "Detach").deploy().await;
    let task = site.run(job());
    assert_succeeded(&site.delete().await);
    site.assert_fleet_as_found();
    assert!(!site.is_attached() && site.sim.task(task).wanted);
    assert_eq!(site.sim.cluster(CLUSTER).default_strategy, []);
    assert_eq!(leftover_tags(&site.sim), []);
}

#[tokio::test(start_paused = true)]
async fn a_detach_that_ecs_refuses_fails_rather_than_drains() {
    let switches = Switches { idle_instances_block_detach: true, ..Switches::default() };
    let site = Setup::under(switches).with("OnDelete", "Detach").with("ServiceTimeout", 300).deploy().await;
    assert_failed(&site.delete().await, &["in use"]);
    site.assert_fleet_as_found();
    assert!(site.is_attached());
}

#[tokio::test(start_paused = true)]
async fn retain_only_gives_up_ownership() {
    let site = Setup::new().with("OnDelete", "Retain").deploy().await;
    assert_succeeded(&site.delete().await);
    let mut writes = site.sim.writes();
    writes.retain(|call| !call.operation.ends_with("agResource"));
    assert_eq!(Vec::from_iter(writes.iter().map(|call| &call.operation)), ["CreateOrUpdateTags"]);
    let note = &site.sim.group(GROUP).tags["capacity-providers:note"];
    assert!(note.contains("left 2 instances of group hosts running and in service"), "{note}");
    site.assert_fleet_as_found();
    assert!(site.is_attached());
    assert_eq!(site.sim.cluster(CLUSTER).default_strategy, strategy(&[(PROVIDER, 1, 0)]));
    assert_eq!(leftover_tags(&site.sim), []);
}

async fn adopter(setup: Setup) -> Site {
    let mut site = setup.with("Adopt", true).by_hand();
    site.sim.with(|world| world.attach(CLUSTER, &[PROVIDER]));
    site.deploy(Template::new()).await;
    site
}

#[tokio::test(start_paused = true)]
async fn what_was_adopted_is_retained_by_default() {
    let site = adopter(Setup::new()).await;
    assert_succeeded(&site.delete().await);
    site.assert_fleet_as_found();
    assert!(site.is_attached());
}

#[tokio::test(start_paused = true)]
async fn what_was_adopted_is_drained_on_request() {
    let site = adopter(Setup::new().with("OnDelete", "Drain")).await;
    assert_succeeded(&site.delete().await);
    site.assert_drained();
}

async fn on_another_stacks_group(setup: Setup) -> Site {
    let template = setup.native_template();
    let mut site = setup.empty();
    site.sim.stack("platform").create(&template).await.expect(StackStatus::CreateComplete);
    site.deploy(Template::new()).await;
    site
}

#[tokio::test(start_paused = true)]
async fn a_group_that_another_stack_made_is_only_detached_by_default() {
    let site = on_another_stacks_group(Setup::new()).await;
    assert_succeeded(&site.delete().await);
    site.assert_fleet_as_found();
    assert!(!site.is_attached());
}

#[tokio::test(start_paused = true)]
async fn a_group_that_another_stack_made_is_drained_on_request() {
    let site = on_another_stacks_group(Setup::new().with("OnDelete", "Drain")).await;
    assert_succeeded(&site.delete().await);
    site.assert_drained();
}

#[tokio::test(start_paused = true)]
async fn a_create_that_never_succeeded_drains_the_stacks_own_group() {
    let setup = Setup::new();
    let template = setup.native_template();
    let site = setup.params(|params| params.attachment_settling = minutes(2)).empty();
    let template = template.custom("Providers", PROVIDERS, site.properties.clone());
    let cancel = async {
        sleep(seconds(100)).await;
        assert!(site.is_attached() && site.sim.registered_in(CLUSTER).len() == 2);
        site.stack.cancel();
    };
    tokio::join!(site.stack.create(&template), cancel).0.expect(StackStatus::RollbackComplete);
    assert_eq!(site.sim.cluster(CLUSTER).status, Status::Inactive);
}

#[tokio::test(start_paused = true)]
async fn a_create_that_never_succeeded_spares_a_group_from_outside_the_stack() {
    let site = Setup::new().with("OnDelete", "Drain").by_hand();
    site.sim.with(|world| world.provider_mut(PROVIDER).attachment_failure = Some("no role".into()));
    let template = Template::new().custom("Providers", PROVIDERS, site.properties.clone());
    site.stack.create(&template).await.expect(StackStatus::RollbackComplete);
    site.assert_fleet_as_found();
    assert!(!site.is_attached());
}

#[tokio::test(start_paused = true)]
async fn a_delete_with_no_claim_writes_nothing_whatever_it_names() {
    let site = Setup::new().with("OnDelete", "Drain").by_hand();
    site.sim.with(|world| world.attach(CLUSTER, &[PROVIDER]));
    for properties in [site.properties.clone(), json!({}), json!({ "Cluster": [], "Nonsense": 1 })] {
        assert_succeeded(&site.sim.ask(Request::delete("test-Providers-1A2B3C", properties)).await);
    }
    site.assert_nothing_written();
}

#[tokio::test(start_paused = true)]
async fn the_default_goes_back_to_what_it_was_less_any_provider_that_left() {
    let mut site = Setup::new().with("Adopt", true).with("OnDelete", "Drain").by_hand();
    site.sim.with(|world| {
        world.attach(CLUSTER, &["FARGATE", "FARGATE_SPOT"]);
        world.set_default_strategy(CLUSTER, &[("FARGATE", 1, 2), ("FARGATE_SPOT", 3, 0)]);
    });
    site.deploy(Template::new()).await;
    site.sim.with(|world| world.detach(CLUSTER, "FARGATE_SPOT"));
    assert_succeeded(&site.delete().await);
    site.assert_drained();
    assert_eq!(site.sim.cluster(CLUSTER).default_strategy, strategy(&[("FARGATE", 1, 2)]));
}

#[tokio::test(start_paused = true)]
async fn attaching_again_restores_the_sizes_and_the_group_launches() {
    let site = Setup::new().group(|group| group.sizes(1, 3, 7)).deploy().await;
    assert_succeeded(&site.delete().await);
    site.assert_drained();
    assert_succeeded(&site.create().await);
    assert_eq!(site.sim.group(GROUP).sizes(), (1, 3, 7));
    sleep(minutes(2)).await;
    assert_eq!(site.sim.registered_in(CLUSTER).len(), 3);
}

#[tokio::test(start_paused = true)]
async fn attaching_again_keeps_sizes_that_someone_has_set_since() {
    let site = Setup::new().deploy().await;
    assert_succeeded(&site.delete().await);
    site.sim.with(|world| world.resize_group(GROUP, (0, 0, 1))).unwrap();
    assert_succeeded(&site.create().await);
    assert_eq!(site.sim.group(GROUP).sizes(), (0, 0, 1));
}
