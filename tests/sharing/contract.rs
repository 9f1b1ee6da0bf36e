//! The handler contract, adapted from CloudFormation's contract tests for registry types.

use simulator::*;

use crate::setup::*;

const STRATEGY: Items = &[("a", 3, 1), ("b", 1, 0)];

fn uncreated() -> (Simulator, Resource) {
    let sim = cluster();
    add_providers(&sim, &["a", "b"]);
    let team = resource(&sim, "team", with_default(listing(&["a", "b", "FARGATE"]), STRATEGY));
    (sim, team)
}

#[tokio::test(start_paused = true)]
async fn at_success_the_cluster_reads_back_as_asked_and_has_settled() {
    let (sim, team) = uncreated();
    assert_succeeded(&team.send_create().answer().await);
    assert_attached(&sim, &["a", "b", "FARGATE"]);
    assert_default(&sim, STRATEGY);
    assert!(!sim.cluster(CLUSTER).is_busy());
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn create_then_delete_succeeds_and_no_claim_remains() {
    let (sim, team) = uncreated();
    assert_succeeded(&team.created().await.delete().await);
    assert_attached(&sim, &[]);
    assert_default(&sim, &[]);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn a_replayed_create_or_update_gives_the_same_id_and_changes_nothing() {
    let (sim, mut team) = uncreated();
    let replay = async |id: &str| {
        let request = sim.requests().pop().unwrap();
        sim.take_calls();
        request.deliver();
        sim.idle().await;
        let answers: Vec<_> = request.answers().into_iter().map(|it| (it.status, it.physical_id)).collect();
        assert_eq!(answers, vec![(AnswerStatus::Success, id.to_owned()); 2]);
        assert_only_tags_written(&sim);
    };
    assert_succeeded(&team.create().await);
    replay(&team.id).await;
    assert_succeeded(&team.update(defaulting_to("a")).await);
    replay(&team.id).await;
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn an_update_of_a_cluster_that_is_gone_fails_and_writes_nothing() {
    let sim = cluster();
    let mut team = resource(&sim, "team", listing(&["FARGATE"])).created().await;
    sim.with(|world| world.delete_cluster(CLUSTER)).unwrap();
    sim.take_calls();
    assert_failed_naming(&team.update(listing(&["FARGATE", "FARGATE_SPOT"])).await, &[CLUSTER]);
    assert_no_writes(&sim);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn an_update_that_adds_what_is_missing_or_someone_elses_fails_and_writes_nothing() {
    let (sim, owner) = uncreated();
    owner.created().await;
    let other = resource(&sim, "other", listing(&["FARGATE"])).created().await;
    sim.take_calls();
    assert_failed_naming(&other.clone().update(listing(&["FARGATE", "missing"])).await, &["missing"]);
    assert_failed_naming(&other.clone().update(listing(&["FARGATE", "a"])).await, &["stack team"]);
    assert_failed_naming(&other.clone().update(defaulting_to("FARGATE")).await, &["stack team"]);
    assert_no_writes(&sim);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn a_second_delete_succeeds_and_writes_nothing() {
    let (sim, team) = uncreated();
    let team = team.created().await;
    assert_succeeded(&team.delete().await);
    sim.take_calls();
    assert_succeeded(&team.delete().await);
    assert_no_writes(&sim);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn create_after_delete_works_and_the_groups_scale_again() {
    let (sim, mut team) = uncreated();
    team.properties["OnDelete"] = "Drain".into();
    let team = team.created().await;
    assert_succeeded(&team.delete().await);
    assert_drained(&sim, "a");

    team.created().await;
    sim.with(|world| world.add_service(ServiceSpec::new(CLUSTER, "api", 8)));
    pass(300).await;
    assert_eq!(sim.group(&group_of("a")).sizes(), (0, 2, 10));
    assert_runs_on(&sim, "api", STRATEGY);
    sim.assert_no_violations();
}

#[tokio::test(start_paused = true)]
async fn other_peoples_tags_are_never_touched() {
    let (sim, team) = uncreated();
    // The second key begins like ours, without being one.
    let theirs: Tags =
        [("owner", "finance"), ("capacity-providers", "2")].map(|(k, v)| (k.into(), v.into())).into();
    sim.with(|world| {
        world.cluster_mut(CLUSTER).tags = theirs.clone();
        world.provider_mut("b").tags = theirs.clone();
        world.group_mut(&group_of("b")).tags = theirs.clone();
    });
    let mut team = team.created().await;
    team.deploy(defaulting_to("a")).await;
    assert_succeeded(&team.delete().await);

    assert_eq!(sim.cluster(CLUSTER).tags, theirs);
    assert_eq!(sim.provider("b").tags, theirs);
    assert!(theirs.iter().all(|(key, value)| sim.group(&group_of("b")).tags.get(key) == Some(value)));
    assert_no_trace(&sim);
}
