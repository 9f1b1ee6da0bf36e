//! Which resources an operation deletes, and the invariant that rests on it.

use super::*;

fn hosts(name: &str) -> Template {
    Template::new().group("Group", GroupSpec::new(name, "web", 1))
}

fn groups(sim: &Simulator) -> Vec<String> {
    sim.with(|world| world.all_groups().map(|group| group.name.clone()).collect())
}

#[tokio::test(start_paused = true)]
async fn a_removal_follows_the_old_policy_and_a_replacement_the_new() {
    let sim = Simulator::new(1);
    let stack = sim.stack("s");
    stack.create(&hosts("a").update_replace_policy(Policy::Retain)).await;
    stack.update(&hosts("b").deletion_policy(Policy::Retain)).await;
    assert_eq!(groups(&sim), ["b"]);
    stack.update(&hosts("c").update_replace_policy(Policy::Retain).deletion_policy(Policy::Retain)).await;
    let switched_off =
        hosts("c").only_if("On").parameter("P", "no").condition("On", Condition::equals("P", "yes"));
    assert_eq!(stack.update(&switched_off).await.event("Skip", "Group").physical_id, "c");
    assert_eq!(groups(&sim), ["b", "c"]);
}

#[tokio::test(start_paused = true)]
async fn a_rollback_deletes_what_it_made_unless_that_is_plainly_retained() {
    for (policy, flag, left) in
        [(Policy::Retain, false, 1), (Policy::Retain, true, 0), (Policy::RetainExceptOnCreate, false, 0)]
    {
        let sim = Simulator::new(1);
        let template = Template::new().nested("Fleet", hosts("a").deletion_policy(policy)).failing("Broken");
        let options = StackOptions { retain_except_on_create: flag, ..StackOptions::default() };
        sim.stack("s").create_with(&template, options).await.expect(StackStatus::RollbackComplete);
        assert_eq!(groups(&sim).len(), left);
    }
}

#[tokio::test(start_paused = true)]
async fn a_nested_stack_is_cleaned_up_or_rolled_back_with_its_root() {
    let sim = Simulator::new(1);
    let (stack, root) = (sim.stack("s"), |name| Template::new().nested("Fleet", hosts(name)));
    stack.create(&root("a")).await;
    stack.update(&root("b").failing("Broken")).await.expect(StackStatus::UpdateRollbackComplete);
    assert_eq!(groups(&sim), ["a"]);
    let slow = root("b").group("Slow", GroupSpec::new("slow", "web", 1)).depends_on(&["Fleet"]);
    tokio::join!(stack.update(&slow), async {
        pass(50).await;
        assert_eq!(stack.nested("Fleet").status(), Some(StackStatus::UpdateCompleteCleanupInProgress));
        assert!(!sim.with(|world| world.is_going("a")));
    });
    assert_eq!(groups(&sim), ["b", "slow"]);
    stack.update(&slow.select("Fleet").deletion_policy(Policy::Retain)).await;
    stack.delete().await.expect(StackStatus::DeleteComplete);
    assert_eq!(groups(&sim), ["b"]);
}

#[tokio::test(start_paused = true)]
async fn a_change_of_policy_sends_nothing() {
    let sim = obedient();
    let (stack, template) = (sim.stack("s"), thing(json!({ "Id": "1" })));
    stack.create(&template).await;
    stack.update(&template.deletion_policy(Policy::Retain)).await.expect(StackStatus::UpdateComplete);
    stack.delete().await.expect(StackStatus::DeleteComplete);
    assert_eq!(history(&sim), ["Create - 1"]);
}

#[tokio::test(start_paused = true)]
async fn with_rollback_off_a_later_update_or_deletion_finds_both_halves() {
    for updates_again in [true, false] {
        let sim = Simulator::new(1);
        let (stack, root) = (sim.stack("s"), |name| Template::new().nested("Fleet", hosts(name)));
        let options = StackOptions::no_rollback();
        stack.create_with(&root("a").failing("Broken"), options).await.expect(StackStatus::CreateFailed);
        stack.update_with(&root("b").failing("Broken"), options).await.expect(StackStatus::UpdateFailed);
        assert_eq!(groups(&sim), ["a", "b"]);
        if updates_again {
            stack.update(&root("b")).await.expect(StackStatus::UpdateComplete);
            assert_eq!(groups(&sim), ["b"]);
        }
        stack.delete().await.expect(StackStatus::DeleteComplete);
        assert!(groups(&sim).is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_retried_deletion_can_keep_resources() {
    for (forced, skips_dependencies, left) in [(false, false, 1), (true, false, 0), (true, true, 1)] {
        let sim = obedient();
        sim.with(|world| world.switches.stacks.force_skips_dependencies = skips_dependencies);
        let stack = sim.stack("s");
        let stuck = json!({ "Id": "1", "Fail": "Delete" });
        stack.create(&hosts("a").custom("Thing", "Custom::Thing", stuck).depends_on(&["Group"])).await;
        stack.delete().await.expect(StackStatus::DeleteFailed);
        let outcome = if forced {
            stack.force_delete().await
        } else {
            stack.delete_retaining(&["Thing", "Group"]).await
        };
        outcome.expect(StackStatus::DeleteComplete);
        assert_eq!(groups(&sim).len(), left);
    }
}

#[tokio::test(start_paused = true)]
async fn terminating_an_instance_is_a_violation_unless_its_group_is_going() {
    for (policy, deleting, on_delete, allowed) in [
        (Policy::Delete, true, "", true),
        (Policy::Delete, false, "", false),
        (Policy::Retain, true, "", false),
        (Policy::Retain, true, "Drain", true),
    ] {
        let sim = Simulator::new(1);
        let stack = sim.stack("test");
        stack.create(&Template::new().nested("Fleet", hosts("a-hosts").deletion_policy(policy))).await;
        stack.pretend(if deleting { Phase::Deleting } else { Phase::CleaningUp });
        let sent = sim.issue(sim.event(Request::delete("1", json!({ "OnDelete": on_delete }))));
        let product = sim.connector_for(&sent.event);
        scaling(&product, "UpdateAutoScalingGroup", "DesiredCapacity=0").await.unwrap();
        pass(5).await;
        answer(&product, &sent.event, "SUCCESS", "1").await.unwrap();
        // One for the instance and one for the size.
        assert_eq!(
            violations(&sim),
            vec![ViolationKind::KeptInstanceTerminated; if allowed { 0 } else { 2 }]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_with_deletion_protection_fails_the_deletion_untouched() {
    let sim = Simulator::new(1);
    let stack = sim.stack("s");
    stack.create(&Template::new().group("Group", GroupSpec::new("a", "web", 1).deletion_protected())).await;
    stack.pretend(Phase::Deleting);
    assert!(!sim.with(|world| world.is_going("a")));
    stack.delete().await.expect(StackStatus::DeleteFailed);
    assert_eq!(sim.group("a").sizes(), (0, 1, 10));
}
