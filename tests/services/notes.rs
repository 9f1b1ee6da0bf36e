//! What a SUCCESS left undone reaches a person.

use serde_json::{Value, json};
use simulator::*;

use crate::site::*;
use crate::support::{PROVIDERS, SERVICE_STRATEGY, SETTINGS};

const NOTE_TAG: &str = "capacity-providers:note";

#[tokio::test(start_paused = true)]
async fn every_create_and_update_has_a_notes_attribute() {
    let site = Site::empty();
    site.add_spare(spare_hosts(1, 10));
    site.run(checkout(2));
    let template = |weight: u32| {
        let items = |provider: &str| json!([{ "CapacityProvider": provider, "Weight": weight }]);
        let attaching = attaching("FARGATE", &json!({ "DefaultCapacityProviderStrategy": items("FARGATE") }));
        let tuning = json!({ "CapacityProvider": SPARE, "ManagedScaling": { "TargetCapacity": weight } });
        let steering =
            json!({ "Cluster": CLUSTER, "Service": SERVICE, "CapacityProviderStrategy": items(SPARE) });
        Template::new()
            .custom("Providers", PROVIDERS, attaching)
            .custom("Lookup", PROVIDERS, json!({ "Cluster": CLUSTER, "DrainTimeout": weight }))
            .custom("Tuning", SETTINGS, tuning)
            .custom("Steering", SERVICE_STRATEGY, steering)
    };
    let created = site.stack.create(&template(1)).await.expect(StackStatus::CreateComplete);
    let updated = site.stack.update(&template(2)).await.expect(StackStatus::UpdateComplete);
    for (outcome, action) in [(&created, "Create"), (&updated, "Update")] {
        for resource in ["Providers", "Lookup", "Tuning", "Steering"] {
            let data = answer_to(outcome, action, resource).data;
            assert!(data.contains_key("Notes"), "{action} of {resource}: {data:?}");
        }
    }
}

#[track_caller]
fn assert_leaves_a_note(site: &Site, outcome: &Outcome) {
    let answer = answer_to(outcome, "Delete", "Providers");
    assert!(answer.succeeded(), "{answer:#?}");
    assert_names(&answer.reason, &[OLD_HOSTS]);
    assert_eq!(site.sim.instances_of(OLD_HOSTS).len(), 2);
    let tags = site.sim.group(OLD_HOSTS).tags;
    assert!(tags.get(NOTE_TAG).is_some_and(|note| !note.is_empty()), "{tags:?}");
}

/// Creates and deletes a stack that attaches the provider of a group that no stack made.
async fn assert_borrowing_leaves_a_note(options: Value) {
    let site = Site::empty();
    site.sim.with(|world| {
        world.add_group(old_hosts());
        world.add_provider(ProviderSpec::new(OLD, OLD_HOSTS));
    });
    let template = Template::new().custom("Providers", PROVIDERS, attaching(OLD, &options));
    site.stack.create(&template).await.expect(StackStatus::CreateComplete);
    assert_leaves_a_note(&site, &site.stack.delete().await);
}

#[tokio::test(start_paused = true)]
async fn draining_a_group_that_stays_leaves_a_note() {
    assert_borrowing_leaves_a_note(json!({})).await;
}

#[tokio::test(start_paused = true)]
async fn on_delete_detach_leaves_a_note() {
    assert_borrowing_leaves_a_note(json!({ "OnDelete": "Detach" })).await;
}

#[tokio::test(start_paused = true)]
async fn on_delete_retain_leaves_a_note() {
    assert_borrowing_leaves_a_note(json!({ "OnDelete": "Retain" })).await;
}

#[tokio::test(start_paused = true)]
async fn removing_only_the_resource_leaves_a_note() {
    let site = Site::new().await;
    let template = fleet(old_hosts(), ProviderSpec::new(OLD, OLD_HOSTS), &json!({})).without("Providers");
    assert_leaves_a_note(&site, &site.stack.update(&template).await);
}
