//! What the read calls show, above all in the middle of an operation.

use std::time::Duration;

use super::*;

async fn read(sim: &Simulator, action: &str, fields: &str) -> Result<String, String> {
    let body = format!("Action={action}&Version=2010-05-15&{fields}");
    send(sim, http::Request::post("http://127.0.0.1/"), body).await
}

async fn about(stack: &Stack, sim: &Simulator, action: &str) -> String {
    read(sim, action, &format!("StackName={}", stack.id())).await.unwrap()
}

/// The text of each element with this name.
fn values<'a>(xml: &'a str, name: &str) -> Vec<&'a str> {
    xml.split(&format!("<{name}>")).skip(1).map(|rest| rest.split('<').next().unwrap()).collect()
}

/// Each event's status and physical id, oldest first.
async fn events(stack: &Stack, sim: &Simulator) -> Vec<String> {
    let xml = about(stack, sim, "DescribeStackEvents").await.replace(stack.id(), "stack");
    let pairs = values(&xml, "ResourceStatus").into_iter().zip(values(&xml, "PhysicalResourceId"));
    pairs.rev().map(|(status, id)| format!("{status} {id}")).collect()
}

#[tokio::test(start_paused = true)]
async fn events_tell_a_replacement_by_its_two_ids() {
    let sim = obedient();
    let stack = sim.stack("s");
    stack.create(&thing(json!({ "Id": "1" }))).await;
    stack.update(&thing(json!({ "Id": "2" }))).await;
    let expected = [
        "CREATE_IN_PROGRESS stack",
        "CREATE_IN_PROGRESS ",
        "CREATE_IN_PROGRESS 1",
        "CREATE_COMPLETE 1",
        "CREATE_COMPLETE stack",
        "UPDATE_IN_PROGRESS stack",
        "UPDATE_IN_PROGRESS 1",
        "UPDATE_IN_PROGRESS 2",
        "UPDATE_COMPLETE 2",
        "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS stack",
        "DELETE_IN_PROGRESS 1",
        "DELETE_COMPLETE 1",
        "UPDATE_COMPLETE stack",
    ];
    assert_eq!(events(&stack, &sim).await, expected);
}

#[tokio::test(start_paused = true)]
async fn what_a_cleanup_shows_depends_on_the_switches() {
    for usual in [true, false] {
        let sim = obedient();
        let switches = StackSwitches::default();
        sim.with(|world| world.switches.stacks = if usual { switches } else { switches.reversed() });
        let (stack, slow) = (sim.stack("s"), |id| json!({ "Id": id, "Ignore": "Delete" }));
        stack.create(&thing(slow("old")).custom("Removed", "Custom::Thing", slow("removed"))).await;
        let template = thing(json!({ "Id": "new" }));
        tokio::join!(stack.update_with(&template, StackOptions::change_set()), async {
            pass(60).await;
            let listed = about(&stack, &sim, "ListStackResources").await;
            let expected = if usual { &["removed", "new"][..] } else { &["old"] };
            assert_eq!(values(&listed, "PhysicalResourceId"), expected);
            let described = about(&stack, &sim, "DescribeStacks").await;
            let name = format!("ChangeSetName={}", values(&described, "ChangeSetId")[0]);
            match read(&sim, "DescribeChangeSet", &name).await {
                Ok(xml) if usual => assert_eq!(values(&xml, "PolicyAction"), ["Delete"]),
                other => refused(other, "ChangeSetNotFound"),
            }
        });
        stack.update(&thing(json!({ "Id": "newer" }))).await;
        assert_eq!(about(&stack, &sim, "DescribeStacks").await.contains("ChangeSetId"), usual);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stack_is_unknown_at_first_and_known_only_by_id_at_last() {
    let sim = obedient();
    let stack = sim.stack("s");
    refused(read(&sim, "DescribeStacks", "StackName=s").await, "Stack with id s does not exist");
    stack.create(&Template::new().nested("Inner", thing(json!({ "Id": "1" })))).await;
    let inner = stack.nested("Inner");
    assert_eq!(values(&about(&inner, &sim, "DescribeStacks").await, "RootId"), [stack.id()]);
    read(&sim, "DescribeStacks", "StackName=s").await.unwrap();
    assert_eq!(sim.calls().last().unwrap().permission.resources[0].0, stack.id());
    stack.delete().await;
    refused(read(&sim, "DescribeStacks", "StackName=s").await, "does not exist");
    assert_eq!(values(&about(&stack, &sim, "DescribeStacks").await, "StackStatus"), ["DELETE_COMPLETE"]);
    let found = read(&sim, "DescribeStackResources", "PhysicalResourceId=1").await.unwrap();
    assert_eq!(values(&found, "StackId"), [inner.id()]);
    refused(read(&sim, "DescribeStackResources", "PhysicalResourceId=2").await, "Stack for 2 does not exist");
}

#[tokio::test(start_paused = true)]
async fn yaml_has_short_form_tags_and_secrets_are_masked() {
    let sim = Simulator::new(1);
    let template = (Template::new().cluster("Cluster", "web"))
        .deletion_policy(Policy::when("Keep", Policy::Retain, Policy::Delete))
        .no_echo_parameter("Secret", "yes")
        .ssm_parameter("Stage", "/stage", "live")
        .condition("Drop", Condition::equals("Secret", "no"))
        .condition("Keep", Condition::named("Drop").negated())
        .yaml();
    let stack = sim.stack("s");
    stack.create(&template).await;
    let body = about(&stack, &sim, "GetTemplate").await;
    for line in [
        "!If [Keep, Retain, Delete]",
        "!Not [!Condition Drop]",
        "[!Ref Secret, \"no\"]",
        "!GetAtt Cluster.Arn",
    ] {
        assert!(body.contains(line), "{body}");
    }
    let described = about(&stack, &sim, "DescribeStacks").await;
    assert_eq!(values(&described, "ParameterValue"), ["****", "/stage"]);
    assert_eq!(values(&described, "ResolvedValue"), ["live"]);
}

#[tokio::test(start_paused = true)]
async fn a_pretended_deletion_shows_single_requests_and_is_carried_on() {
    let sim = obedient();
    let stack = sim.stack("test");
    stack.pretend(Phase::Deleting);
    stack.pretend(Phase::Deleting);
    sim.ask(Request::delete("1", json!({}))).await;
    stack.delete().await.expect(StackStatus::DeleteComplete);
    let expected =
        ["DELETE_IN_PROGRESS stack", "DELETE_IN_PROGRESS 1", "DELETE_COMPLETE 1", "DELETE_COMPLETE stack"];
    assert_eq!(events(&stack, &sim).await[2..], expected);
}

#[tokio::test(start_paused = true)]
async fn a_status_can_be_read_late() {
    let sim = Simulator::new(1);
    let stack = sim.stack("s");
    stack.create(&Template::new().cluster("Cluster", "web")).await;
    sim.set_faults(Faults { stale_reads: Duration::from_secs(5), ..Faults::default() });
    stack.pretend(Phase::Deleting);
    assert!(about(&stack, &sim, "DescribeStacks").await.contains("CREATE_COMPLETE"));
    pass(5).await;
    assert!(about(&stack, &sim, "DescribeStacks").await.contains("DELETE_IN_PROGRESS"));
}
