//! Seeded histories under faults, a kill after every write, and parsers under arbitrary input.
//!
//! `SEEDS=0..10000` runs other seeds than the quick set. `SEEDS=17 TRANSCRIPT=1` replays one, and
//! prints its calls.

#[path = "../support/mod.rs"]
mod support;

mod checks;
mod design;
mod fences;
mod history;
mod kills;
mod late_reads;
mod parsers;
mod races;
mod slow_undo;

use std::ops::Range;
use std::sync::Mutex;

use history::Lag;

const QUICK_SEEDS: Range<u64> = 0..40;

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("SEEDS") else { return QUICK_SEEDS };
    let number =
        |text: &str| text.trim().parse::<u64>().expect("SEEDS is a number, or a range such as 0..100");
    text.split_once("..")
        .map_or_else(|| number(&text)..number(&text) + 1, |(from, to)| number(from)..number(to))
}

/// `LAG=15` makes every read up to 15 seconds late, and `LAG=60 SHARE=0.1` a tenth of them up to a minute.
/// `ALONE=1` turns every other fault off.
fn lag() -> Lag {
    let Ok(seconds) = std::env::var("LAG") else { return Lag::Drawn };
    let share = std::env::var("SHARE").map_or(1.0, |text| text.parse().expect("SHARE is a fraction"));
    let seconds = seconds.parse().expect("LAG is a number of seconds");
    if std::env::var_os("ALONE").is_some() {
        Lag::Alone { share, seconds }
    } else {
        Lag::Fixed { share, seconds }
    }
}

fn on_paused_time<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap()
        .block_on(work)
}

/// Lag alone must fail no request of a history in which all succeed while reads are prompt.
fn judge(seed: u64, lag: Lag) -> history::Report {
    let mut report = on_paused_time(history::run(seed, lag));
    let prompt = || on_paused_time(history::run(seed, Lag::Alone { share: 0.0, seconds: 0 }));
    if matches!(lag, Lag::Alone { .. }) && !report.refusals.is_empty() && prompt().refusals.is_empty() {
        report.breaches.append(&mut report.refusals);
    }
    report
}

/// Runs the histories on every core, and fails unless they all keep every promise.
fn run_all(seeds: Range<u64>, lag: Lag) -> history::Tally {
    let (queue, totals, failed) =
        (Mutex::new(seeds.clone()), Mutex::new(history::Tally::new()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    let report = judge(seed, lag);
                    if std::env::var_os("TRANSCRIPT").is_some() {
                        println!("{}{}", report.story, support::transcript(&report.sim.calls()));
                    }
                    if !report.breaches.is_empty() {
                        println!("seed {seed}:\n  {}", report.breaches.join("\n  "));
                        failed.lock().unwrap().push(seed);
                    }
                    for (what, count) in report.tally {
                        *totals.lock().unwrap().entry(what).or_default() += count;
                    }
                }
            });
        }
    });
    let (totals, failed) = (totals.into_inner().unwrap(), failed.into_inner().unwrap());
    println!("seeds {seeds:?}: {totals:#?}");
    assert!(failed.is_empty(), "replay {lag:?} with SEEDS=<seed> TRANSCRIPT=1: {failed:?}");
    totals
}

#[test]
fn histories_keep_every_promise_at_each_lag() {
    for (share, seconds) in [(1.0, 15), (1.0, 60), (0.1, 60)] {
        run_all(0..4, Lag::Fixed { share, seconds });
        run_all(0..4, Lag::Alone { share, seconds });
    }
}

#[test]
fn histories_under_faults_keep_every_promise() {
    let totals = run_all(seeds(), lag());
    if seeds() == QUICK_SEEDS {
        // A generator that stopped reaching these would pass every check.
        for mark in history::MARKS {
            assert!(totals.get(*mark).is_some_and(|count| *count > 0), "no history reached {mark}");
        }
    }
}

#[test]
fn a_seed_replays_exactly() {
    let transcript = || support::transcript(&on_paused_time(history::run(7, Lag::Drawn)).sim.calls());
    let first = transcript();
    assert!(first.lines().count() > 100);
    assert!(first == transcript(), "two runs of one seed made different calls");
}

#[test]
fn an_engine_rebuilt_from_its_checkpoint_after_every_pass_makes_the_same_calls() {
    fn install_rebuilt(sim: &simulator::Simulator) {
        let config = support::sdk_config(&sim.params().region);
        sim.register_function(move |invocation| {
            support::handle_with(|handler| handler.rebuilt_after_every_pass(), config.clone(), invocation)
        });
    }
    for seed in if seeds() == QUICK_SEEDS { 0..8 } else { seeds() } {
        let transcript =
            |install| support::transcript(&on_paused_time(history::run_on(install, seed, lag())).sim.calls());
        let (kept, rebuilt) = (transcript(support::install), transcript(install_rebuilt));
        let difference = kept.lines().zip(rebuilt.lines()).find(|(kept, rebuilt)| kept != rebuilt);
        assert!(kept == rebuilt, "seed {seed}: {difference:#?}");
    }
}
