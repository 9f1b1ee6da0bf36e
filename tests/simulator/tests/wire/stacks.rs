use serde_json::json;
use simulator::*;

use crate::client::*;

mod policies;
mod reads;

/// A function whose physical id is the `Id` property. It fails the request type named in `Fail`.
fn obedient() -> Simulator {
    let sim = Simulator::new(1);
    sim.register_function(|Invocation { connector, event, .. }| async move {
        let properties = &event["ResourceProperties"];
        if properties["Ignore"] == event["RequestType"] {
            return Ok(());
        }
        let status = if properties["Fail"] == event["RequestType"] { "FAILED" } else { "SUCCESS" };
        let id =
            if event["RequestType"] == "Delete" { &event["PhysicalResourceId"] } else { &properties["Id"] };
        answer(&connector, &event, status, id.as_str().unwrap()).await
    });
    sim
}

fn thing(properties: serde_json::Value) -> Template {
    Template::new().custom("Thing", "Custom::Thing", properties)
}

/// Each request as its type, physical id and `Id` property.
fn history(sim: &Simulator) -> Vec<String> {
    let line = |SentRequest { event, .. }| {
        let fields =
            [&event["RequestType"], &event["PhysicalResourceId"], &event["ResourceProperties"]["Id"]];
        fields.map(|field| field.as_str().unwrap_or("-")).join(" ")
    };
    sim.requests().into_iter().map(line).collect()
}

#[tokio::test(start_paused = true)]
async fn a_replaced_resource_is_deleted_in_cleanup_with_three_attempts() {
    let sim = obedient();
    let stack = sim.stack("s");
    stack.create(&thing(json!({ "Id": "1", "Fail": "Delete" }))).await.expect(StackStatus::CreateComplete);
    stack.update(&thing(json!({ "Id": "2" }))).await.expect(StackStatus::UpdateComplete);
    stack.update(&thing(json!({ "Id": "2" }))).await.expect(StackStatus::UpdateComplete);
    stack.delete().await.expect(StackStatus::DeleteComplete);
    assert_eq!(
        history(&sim),
        ["Create - 1", "Update 1 2", "Delete 1 1", "Delete 1 1", "Delete 1 1", "Delete 2 2"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_replacement_rolls_back_in_each_form() {
    for (form, expected) in [
        (Rollback::DeleteNewId, &["Delete 2 2"][..]),
        (Rollback::ReverseUpdate, &["Update 2 1"]),
        (Rollback::Both, &["Update 2 1", "Delete 2 2"]),
    ] {
        let sim = obedient();
        sim.with(|world| world.switches.rollback = form);
        let stack = sim.stack("s");
        stack.create(&thing(json!({ "Id": "1" }))).await;
        stack
            .update(&thing(json!({ "Id": "2" })).failing("Broken"))
            .await
            .expect(StackStatus::UpdateRollbackComplete);
        assert_eq!(history(&sim)[2..], *expected);
        assert_eq!(stack.physical_id("Thing").unwrap(), "1");
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_update_is_reversed_and_no_delete_follows() {
    let sim = obedient();
    let stack = sim.stack("s");
    stack.create(&thing(json!({ "Id": "1" }))).await;
    let outcome = stack.update(&thing(json!({ "Id": "2", "Fail": "Update" }))).await;
    assert_eq!(outcome.expect(StackStatus::UpdateRollbackComplete).failures(), "Update Thing: because\n");
    assert_eq!(history(&sim), ["Create - 1", "Update 1 2", "Update 1 1"]);
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_create_is_deleted_under_an_invented_id() {
    let sim = obedient();
    let (stack, template) = (sim.stack("s"), thing(json!({ "Id": "1", "Ignore": "Create" })));
    let (outcome, ()) = tokio::join!(stack.create(&template), async {
        pass(5).await;
        stack.cancel();
    });
    assert!(outcome.expect(StackStatus::RollbackComplete).took.as_secs() < 10);
    assert!(history(&sim)[1].starts_with("Delete s-Thing-"));
}

#[tokio::test(start_paused = true)]
async fn a_renamed_resource_is_created_before_the_old_one_is_deleted() {
    let sim = obedient();
    let stack = sim.stack("s");
    stack.create(&thing(json!({ "Id": "1" }))).await;
    stack.update(&Template::new().custom("Renamed", "Custom::Thing", json!({ "Id": "2" }))).await;
    assert_eq!(history(&sim), ["Create - 1", "Create - 2", "Delete 1 1"]);
}

fn fleet(group: GroupSpec) -> Template {
    Template::new()
        .cluster("Cluster", "web")
        .group("Group", group)
        .depends_on(&["Cluster"])
        .provider("Provider", ProviderSpec::new("a", "a-hosts"))
}

#[tokio::test(start_paused = true)]
async fn native_resources_are_tagged_and_deleted_in_dependency_order() {
    let sim = Simulator::new(1);
    let stack = sim.stack("s");
    let template = fleet(GroupSpec::new("a-hosts", "web", 2))
        .service("Service", ServiceSpec::new("web", "api", 3))
        .depends_on(&["Provider"]);
    stack.create(&template).await.expect(StackStatus::CreateComplete);
    assert_eq!(sim.service("web", "api").running, 3);
    assert_eq!(sim.group("a-hosts").tags["aws:cloudformation:stack-id"], stack.id());
    assert_eq!(sim.service("web", "api").tags, Tags::new());
    assert_eq!(stack.physical_id("Service").unwrap(), sim.params().ecs_arn("service", "web/api"));
    let outcome = stack.delete().await.expect(StackStatus::DeleteComplete);
    let order: Vec<_> = outcome.events.iter().map(|event| event.logical_id.as_str()).collect();
    assert_eq!(order, ["Service", "Provider", "Group", "Cluster"]);
}

#[tokio::test(start_paused = true)]
async fn an_attached_provider_fails_and_a_protected_group_hangs() {
    let sim = Simulator::new(1);
    let stack = sim.stack("s");
    stack.create(&fleet(GroupSpec::new("a-hosts", "web", 1).protected())).await;
    sim.with(|world| world.attach("web", &["a"]));
    let outcome = stack.delete().await.expect(StackStatus::DeleteFailed);
    assert!(outcome.event("Delete", "Provider").reason.contains("associated with cluster: web"));
    assert_eq!(sim.provider("a").update_status, Some(UpdateStatus::DeleteFailed));
    sim.with(|world| world.detach("web", "a"));
    assert_eq!(stack.delete().await.expect(StackStatus::DeleteFailed).took.as_secs() / 60, 240);
    assert_eq!(sim.cluster("web").status, Status::Active);
}
