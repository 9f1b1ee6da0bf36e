//! The other ways to tell AWS to keep a group, and policies that can't be read.

use simulator::*;

use crate::site::*;

/// What deleting the stack does to the fleet.
async fn effect_of_deleting(template: Template) -> Effect {
    let site = Site::new().deploy(&template).await;
    let job = site.run_job(BLUE, minutes(2));
    site.delete().await;
    assert!(!site.sim.task(job).killed);
    site.sim.assert_no_violations();
    site.effect(BLUE)
}

fn retained_when_live() -> Template {
    everything(BLUE)
        .deletion_policy(Policy::when("IsLive", Policy::Retain, Policy::Delete))
        .condition(
            "IsTest",
            Condition::Or(vec![Condition::equals("Stage", "test"), Condition::equals("Stage", "dev")]),
        )
        .condition("IsLive", Condition::named("IsTest").negated())
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_a_parameter_chooses_is_resolved() {
    for (stage, effect) in [("live", Effect::Deregistered), ("dev", Effect::Terminated)] {
        for template in [retained_when_live(), retained_when_live().yaml()] {
            assert_eq!(effect_of_deleting(template.clone().parameter("Stage", stage)).await, effect);
            assert_eq!(effect_of_deleting(template.ssm_parameter("Stage", "test", stage)).await, effect);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_a_no_echo_parameter_chooses_leaves_the_choice_to_cloudformation() {
    for stage in ["live", "dev"] {
        let effect = effect_of_deleting(retained_when_live().no_echo_parameter("Stage", stage)).await;
        assert_eq!(effect, Effect::Released { registered: false });
    }
}

#[tokio::test(start_paused = true)]
async fn a_template_that_cannot_be_parsed_never_leads_to_a_termination() {
    for policy in [Policy::Retain, Policy::Delete] {
        let effect = effect_of_deleting(everything(BLUE).deletion_policy(policy).unparsable()).await;
        assert_eq!(effect, Effect::Released { registered: false });
    }
}

#[tokio::test(start_paused = true)]
async fn a_retained_nested_stack_keeps_the_groups_below_it() {
    let fleet = declare(Template::new(), BLUE);
    for inner in [fleet.clone(), Template::new().nested("Deeper", fleet)] {
        let template = attach(cluster(), BLUE).nested("Fleet", inner).deletion_policy(Policy::Retain);
        assert_eq!(effect_of_deleting(template.clone()).await, Effect::Deregistered);
        assert_eq!(effect_of_deleting(template.unparsable()).await, Effect::Released { registered: false });
    }
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_changed_without_a_request_counts() {
    let site = Site::new().deploy(&everything(BLUE)).await;
    site.update(&everything(BLUE).deletion_policy(Policy::Retain)).await;
    assert_eq!(site.sim.requests().len(), 1);
    site.delete().await;
    assert_eq!(site.effect(BLUE), Effect::Deregistered);
    site.sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn an_earlier_change_set_says_nothing_about_a_direct_update() {
    let site = Site::new().deploy(&everything(BLUE)).await;
    // The same logical id and the same name are removed twice, first to be deleted and then to be kept.
    flawless(
        site.stack.update_with(&cluster(), StackOptions::change_set()).await,
        StackStatus::UpdateComplete,
    );
    site.update(&everything(BLUE).deletion_policy(Policy::Retain)).await;
    site.settle().await;
    site.update(&cluster()).await;
    assert_eq!(site.effect(BLUE), Effect::Released { registered: true });
    site.sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn retain_except_on_create_keeps_a_group_from_all_but_its_own_rollback() {
    let template = everything(BLUE).deletion_policy(Policy::RetainExceptOnCreate);
    assert_eq!(effect_of_deleting(template.clone()).await, Effect::Deregistered);

    let flag = StackOptions { retain_except_on_create: true, ..StackOptions::default() };
    let retained = everything(BLUE).deletion_policy(Policy::Retain);
    for (template, options) in [(template, StackOptions::default()), (retained, flag)] {
        let site = Site::new();
        flawless(
            site.stack.create_with(&doomed(template, "Providers"), options).await,
            StackStatus::RollbackComplete,
        );
        assert_eq!(site.effect(BLUE), Effect::Terminated);
        site.sim.assert_no_violations();
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_with_deletion_protection_keeps_its_instances() {
    let site = Site::new().deploy(&everything(BLUE).group("Group", hosts(BLUE).deletion_protected())).await;
    let outcome = site.stack.delete().await.expect(StackStatus::DeleteFailed);
    assert!(outcome.event("Delete", "Providers").succeeded, "{}", outcome.failures());
    assert_eq!(site.effect(BLUE), Effect::Deregistered);
    site.assert_kept(BLUE);
    site.sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn policies_that_disagree_about_a_rolled_back_swap_leave_the_choice_to_cloudformation() {
    let new = || everything(BLUE);
    let templates = [
        new().deletion_policy(Policy::Retain),
        new().update_replace_policy(Policy::Retain),
        // Only the template that the stack returns to would let the group go.
        new().deletion_policy(Policy::Retain).update_replace_policy(Policy::Retain),
    ];
    for template in templates {
        for switches in both_readings() {
            let site = Site::under(switches).deploy(&everything(GREEN)).await;
            let outcome = site.stack.update(&doomed(template.clone(), "Providers")).await;
            flawless(outcome, StackStatus::UpdateRollbackComplete);
            assert_eq!(site.effect(BLUE), Effect::Released { registered: true });
            site.sim.assert_no_violations();
        }
    }
}
