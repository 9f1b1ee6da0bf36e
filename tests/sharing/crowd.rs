//! Twenty stacks on one cluster at once, each served by its own copy of the function.

use std::ops::Range;
use std::time::Duration;

use futures_util::future::join_all;
use simulator::*;

use crate::setup::*;

const STACKS: usize = 20;

fn stale_and_slow() -> Faults {
    Faults {
        stale_reads: Duration::from_secs(2),
        delay_before: Duration::from_millis(300),
        delay_after: Duration::from_millis(300),
        ..Faults::default()
    }
}

fn provider_names(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("team-{number:02}")).collect()
}

/// A stack for each provider. The first also sets the default strategy.
async fn teams(seed: u64, count: usize, params: Params, faults: Faults) -> (Simulator, Vec<Resource>) {
    let sim = cluster_with(seed, params, Switches::default());
    let names = provider_names(count);
    let team = |(number, name): (usize, &String)| {
        add_providers(&sim, &[name]);
        resource(&sim, name, if number == 0 { defaulting_to(name) } else { listing(&[name]) })
    };
    let teams: Vec<_> = names.iter().enumerate().map(team).collect();
    teams.iter().for_each(|team| team.stack().pretend(Phase::Updating));
    pass(5).await;
    sim.set_faults(faults);
    (sim, teams)
}

/// How long the slowest took.
async fn create_all(teams: &mut [Resource]) -> Duration {
    let answers = join_all(teams.iter_mut().map(Resource::create)).await;
    answers.iter().for_each(assert_succeeded);
    answers.iter().map(|answer| answer.took).max().unwrap()
}

async fn attach_at_once_then_half_leave(seeds: Range<u64>) {
    let names = provider_names(STACKS);
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let mut too_slow = Vec::new();
    for seed in seeds {
        let (_, mut one) = teams(seed, 1, Params::default(), stale_and_slow()).await;
        let alone = create_all(&mut one).await;
        let (sim, mut all) = teams(seed, STACKS, Params::default(), stale_and_slow()).await;
        let together = create_all(&mut all).await;
        println!("seed {seed}: one stack {alone:.1?}, {STACKS} stacks {together:.1?}");
        too_slow.extend((together > alone * 3).then_some(seed));
        assert_attached(&sim, &names);

        let (staying, leaving) = names.split_at(STACKS / 2);
        join_all(all[STACKS / 2..].iter().map(Resource::delete_with_its_stack))
            .await
            .iter()
            .for_each(assert_succeeded);
        assert_attached(&sim, staying);
        assert_default(&sim, &[(names[0], 1, 0)]);
        staying.iter().for_each(|name| assert_hosts_intact(&sim, name));
        leaving.iter().for_each(|name| assert_left_draining(&sim, name));
        sim.assert_no_violations();
    }
    assert!(too_slow.is_empty(), "seeds {too_slow:?} took over 3 times as long as one stack");
}

/// 200 seeds, in parts that can run in parallel.
mod twenty_stacks_lose_nothing_and_take_under_three_times_as_long_as_one {
    use super::attach_at_once_then_half_leave;

    #[tokio::test(start_paused = true)]
    async fn in_the_first_50_seeds() {
        attach_at_once_then_half_leave(0..50).await;
    }

    #[tokio::test(start_paused = true)]
    async fn in_the_second_50_seeds() {
        attach_at_once_then_half_leave(50..100).await;
    }

    #[tokio::test(start_paused = true)]
    async fn in_the_third_50_seeds() {
        attach_at_once_then_half_leave(100..150).await;
    }

    #[tokio::test(start_paused = true)]
    async fn in_the_last_50_seeds() {
        attach_at_once_then_half_leave(150..200).await;
    }
}

/// In how many of 10 seeds a stack lost something after its SUCCESS.
async fn seeds_with_a_loss(faults: Faults) -> usize {
    // While attachments settle, ECS refuses other writers, and that alone hides most races.
    let params = Params { attachment_settling: Duration::from_millis(200), ..Params::default() };
    let mut count = 0;
    for seed in 0..10 {
        let (sim, mut all) = teams(seed, STACKS, params.clone(), faults.clone()).await;
        // Only a Put that lands well after its read can undo a change whose stack has had its answer.
        sim.inject(Rule::delay("PutClusterCapacityProviders", Duration::from_secs(8)).after(1).times(19));
        join_all(all.iter_mut().map(Resource::create)).await;
        let is_loss = |violation: &Violation| violation.kind == ViolationKind::LostAfterSuccess;
        count += usize::from(sim.violations().iter().any(is_loss));
    }
    println!("{count} of 10 seeds lost something");
    count
}

#[tokio::test(start_paused = true)]
async fn the_same_stacks_lose_providers_when_they_cannot_see_each_others_intents() {
    let hidden_tag_prefix = Some("capacity-providers:intent:".to_owned());
    assert!(seeds_with_a_loss(Faults { hidden_tag_prefix, ..stale_and_slow() }).await > 0);
    assert_eq!(seeds_with_a_loss(stale_and_slow()).await, 0);
}

#[tokio::test(start_paused = true)]
async fn stacks_that_arrive_while_others_leave_lose_nothing() {
    let names = provider_names(10);
    for seed in 0..10 {
        let params = Params { attachment_settling: Duration::from_millis(200), ..Params::default() };
        let (sim, mut all) = teams(seed, 10, params, stale_and_slow()).await;
        let (leaving, arriving) = all.split_at_mut(5);
        leaving.iter_mut().for_each(|team| team.properties["OnDelete"] = "Drain".into());
        create_all(leaving).await;
        // A drain takes about a minute, so these arrivals are spread round its detach.
        let arrivals = arriving.iter_mut().zip(0..).map(|(team, place)| async move {
            pass(60 + seed + 5 * place).await;
            team.create().await
        });
        let (left, arrived) =
            tokio::join!(join_all(leaving.iter().map(Resource::delete_with_its_stack)), join_all(arrivals));
        left.iter().chain(&arrived).for_each(assert_succeeded);
        assert_attached(&sim, &names[5..].iter().map(String::as_str).collect::<Vec<_>>());
        sim.assert_no_violations();
    }
}

#[tokio::test(start_paused = true)]
async fn a_writer_that_dies_halfway_blocks_the_others_for_a_minute_at_most() {
    // With no retry, nobody comes back to tidy up after the dead writer.
    let params = Params { function_retries: Vec::new(), ..Params::default() };
    let (sim, mut one) = teams(1, 1, params.clone(), Faults::default()).await;
    let alone = create_all(&mut one).await;
    for writes in 1..=sim.writes().len() as u32 {
        let faults = Faults { kill_after_writes: Some(writes), ..Faults::default() };
        let (sim, mut all) = teams(1, 2, params.clone(), faults).await;
        let doomed = all[0].send_create();
        sim.idle().await;
        assert_eq!(doomed.answers(), []);

        let took = create_all(&mut all[1..]).await;
        assert!(took <= alone + Duration::from_secs(60), "{took:?} after a death at write {writes}");
        assert!(sim.cluster(CLUSTER).has("team-01"));
        sim.assert_no_violations();
    }
}
