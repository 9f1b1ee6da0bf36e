//! `Custom::CapacityProviderSettings` changes the fields that it names, and puts them back.

use std::time::Duration;

use serde_json::json;
use simulator::*;

use crate::setup::*;
use crate::support::SETTINGS;

#[tokio::test(start_paused = true)]
async fn target_capacity_changes_in_place_whether_or_not_ecs_resets_omitted_fields() {
    for omitted_scaling_fields_reset in [true, false] {
        let switches = Switches { omitted_scaling_fields_reset, ..Switches::default() };
        let sim = tunable(cluster_with(1, Params::default(), switches));
        sim.with(|world| world.mark_foreign(&group_of("a")));
        assert_succeeded(&settings(&sim, "tuning", targeting(100)).create().await);

        assert_only_target_is(&sim, 100);
        // Nothing else was written, so the provider is the same one and no instance was touched.
        let writes: Vec<_> = sim.writes().into_iter().map(|call| call.operation).collect();
        assert_eq!(writes.iter().filter(|name| *name != "TagResource").collect::<Vec<_>>(), [TUNE]);
        assert_hosts_intact(&sim, "a");
        assert_eq!(sim.service(CLUSTER, "api").lowest_running, Some(4));
        sim.assert_no_violations();
    }
}

#[tokio::test(start_paused = true)]
async fn every_field_can_be_set_and_delete_returns_each_to_the_value_found() {
    let sim = tunable(cluster());
    let properties = json!({
        "CapacityProvider": sim.params().ecs_arn("capacity-provider", "a"),
        "ManagedScaling": {
            "Status": "disabled", "TargetCapacity": 100, "MinimumScalingStepSize": 1,
            "MaximumScalingStepSize": "10000", "InstanceWarmupPeriod": 0,
        },
        "ManagedTerminationProtection": "DISABLED",
        "ManagedDraining": "ENABLED",
    });
    let tuning = settings(&sim, "tuning", properties).created().await;
    let asked = ProviderSettings { warmup_seconds: 0, ..ProviderSettings::default() };
    assert_eq!(sim.provider("a").settings, asked);

    assert_succeeded(&tuning.delete().await);
    assert_eq!(sim.provider("a").settings, FOUND);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn success_waits_until_the_new_values_read_back() {
    let params = Params { provider_update: Duration::from_secs(200), ..Params::default() };
    let sim = tunable(cluster_with(1, params, Switches::default()));
    assert_succeeded(&settings(&sim, "tuning", targeting(100)).send_create().answer().await);
    assert_only_target_is(&sim, 100);
    assert_eq!(sim.count(TUNE), 1);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_busy_cluster_is_waited_out() {
    let sim = tunable(cluster());
    sim.with(|world| world.make_busy(CLUSTER, Duration::from_secs(120)));
    settings(&sim, "tuning", targeting(100)).created().await;
    assert_only_target_is(&sim, 100);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn asking_for_the_present_values_sends_no_update() {
    let sim = tunable(cluster());
    assert_succeeded(&settings(&sim, "tuning", targeting(75)).created().await.delete().await);
    assert_only_tags_written(&sim);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn updates_keep_the_id_and_the_value_first_found() {
    let sim = tunable(cluster());
    let mut tuning = settings(&sim, "tuning", targeting(100)).created().await;
    let id = tuning.id.clone();
    tuning.deploy(targeting(90)).await;
    assert_only_target_is(&sim, 90);
    assert_eq!(tuning.id, id);

    assert_succeeded(&tuning.delete().await);
    assert_only_target_is(&sim, 75);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn a_field_dropped_from_the_template_returns_to_the_value_found_and_is_let_go() {
    let sim = tunable(cluster());
    let both = with(targeting(100), "ManagedDraining", "ENABLED");
    let mut tuning = settings(&sim, "tuning", both).created().await;
    tuning.deploy(targeting(100)).await;
    assert_only_target_is(&sim, 100);

    sim.with(|world| world.provider_mut("a").settings.managed_draining = true);
    assert_succeeded(&tuning.delete().await);
    assert_eq!(sim.provider("a").settings, ProviderSettings { managed_draining: true, ..FOUND });
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn a_field_that_someone_else_changes_meanwhile_keeps_their_value() {
    let sim = tunable(cluster());
    let mut tuning = settings(&sim, "tuning", targeting(100)).created().await;
    sim.with(|world| world.provider_mut("a").settings.warmup_seconds = 600);
    tuning.deploy(targeting(90)).await;
    assert_succeeded(&tuning.delete().await);
    assert_eq!(sim.provider("a").settings, ProviderSettings { warmup_seconds: 600, ..FOUND });
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn naming_another_provider_tunes_that_one_and_restores_the_first() {
    let sim = tunable(cluster());
    let mut tuning = settings(&sim, "tuning", targeting(100)).created().await;
    tuning.deploy(with(targeting(100), "CapacityProvider", "b")).await;
    assert_only_target_is(&sim, 75);
    assert_eq!(sim.provider("b").settings.target_capacity, 100);
    assert_succeeded(&tuning.delete().await);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn an_update_that_ecs_fails_later_gives_its_reason_and_the_failed_create_is_undone() {
    let sim = tunable(cluster());
    sim.with(|world| world.provider_mut("a").failing_updates = 1);
    let mut tuning = settings(&sim, "tuning", targeting(100));
    assert_failed_naming(&tuning.create().await, &["due to an internal error"]);
    assert_succeeded(&tuning.delete().await);
    assert_only_target_is(&sim, 75);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn an_earlier_failure_is_not_mistaken_for_this_requests_even_when_reads_are_stale() {
    for seed in 0..20 {
        let sim = tunable(cluster_with(seed, Params::default(), Switches::default()));
        sim.with(|world| world.provider_mut("a").update_status = Some(UpdateStatus::UpdateFailed));
        pass(5).await;
        sim.set_faults(Faults { stale_reads: Duration::from_secs(2), ..Faults::default() });
        settings(&sim, "tuning", targeting(100)).created().await;
        assert_only_target_is(&sim, 100);
        sim.assert_no_violations();
    }
}

#[tokio::test(start_paused = true)]
async fn a_create_that_times_out_after_its_change_was_accepted_is_put_back() {
    let params = Params { provider_update: Duration::from_secs(90), ..Params::default() };
    let sim = tunable(cluster_with(1, params, Switches::default()));
    let mut tuning = settings(&sim, "tuning", with(targeting(100), "ServiceTimeout", 60));
    assert_failed_naming(&tuning.create().await, &["capacity provider a"]);
    tuning.properties = targeting(100);
    assert_succeeded(&tuning.delete().await);
    pass(200).await;
    assert_only_target_is(&sim, 75);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn every_rollback_restores_the_earlier_settings() {
    let template = |properties| Template::new().custom("Tuning", SETTINGS, properties);
    let changes = [
        with(targeting(50), "ManagedDraining", "ENABLED"),
        json!({ "CapacityProvider": "a" }),
        with(targeting(50), "CapacityProvider", "b"),
        with(targeting(50), "CapacityProvider", "missing"),
        targeting(101),
    ];
    for rollback in ROLLBACKS {
        for change in changes.clone() {
            println!("{change}");
            let sim = tunable(cluster_that_rolls_back_by(rollback));
            let stack = sim.stack("tuning");
            assert_ended(&stack.create(&template(targeting(100))).await, StackStatus::CreateComplete);
            stack
                .update(&template(change).failing("Failing"))
                .await
                .expect(StackStatus::UpdateRollbackComplete);
            assert_only_target_is(&sim, 100);
            assert_eq!(sim.provider("b").settings, FOUND);

            assert_ended(&stack.delete().await, StackStatus::DeleteComplete);
            assert_only_target_is(&sim, 75);
            assert_no_trace(&sim);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn what_cannot_be_tuned_is_refused_by_name_before_any_write() {
    let sim = tunable(cluster());
    sim.with(|world| world.add_managed_instances_provider("managed", CLUSTER, 1));
    let scaling = |scaling| with(targeting(100), "ManagedScaling", scaling);
    let cases = [
        (targeting(0), "TargetCapacity"),
        (scaling(json!({ "TargetCapacty": 90 })), "TargetCapacty"),
        (scaling(json!({ "MinimumScalingStepSize": 8 })), "MaximumScalingStepSize"),
        (scaling(json!({ "Status": "DISABLED" })), "ManagedTerminationProtection"),
        (with(targeting(100), "CapacityProvider", ""), "CapacityProvider"),
        (with(targeting(100), "CapacityProvider", "missing"), "missing"),
        (with(targeting(100), "CapacityProvider", "FARGATE"), "FARGATE"),
        (with(targeting(100), "CapacityProvider", "managed"), "Managed Instances"),
    ];
    for (properties, word) in cases {
        let mut tuning = settings(&sim, "tuning", properties);
        assert_failed_naming(&tuning.create().await, &[word]);
        assert_succeeded(&tuning.delete().await);
    }
    assert_no_writes(&sim);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_delete_succeeds_when_the_provider_is_gone() {
    let sim = cluster();
    add_providers(&sim, &["a"]);
    let tuning = settings(&sim, "tuning", targeting(50)).created().await;
    sim.with(|world| world.delete_provider("a")).unwrap();
    sim.take_calls();
    assert_succeeded(&tuning.delete().await);
    assert_no_writes(&sim);
    sim.assert_no_violations();
}
