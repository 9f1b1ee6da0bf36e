//! Runs the handler against the simulator and prints Markdown tables. Every time is simulated, so the
//! build profile and the machine don't change the figures. `docs/performance.md` has the method.
//!
//! Numbers on the command line replace the fleet sizes, and `rolls` runs only the rolls.

mod changes;
mod create;
mod fleet;
mod floor;
mod lag;
mod rates;
mod rolls;
#[path = "../../tests/support/mod.rs"]
mod support;
mod table;
mod teardown;

const FLEET_SIZES: [u32; 3] = [10, 500, 5000];

fn main() {
    let asked: Vec<u32> = std::env::args().filter_map(|argument| argument.parse().ok()).collect();
    if !std::env::args().any(|argument| argument == "rolls") {
        create::report();
        changes::report();
        lag::report();
        teardown::report(if asked.is_empty() { &FLEET_SIZES } else { &asked });
    }
    rolls::report(if asked.is_empty() { &rolls::FLEET_SIZES } else { &asked });
}

/// A runtime for each scenario, so that nothing of one outlives it.
fn on_paused_time<T>(scenario: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.expect("a runtime starts").block_on(scenario)
}
