//! The documented policies, held against the calls that the other tests' commands make.

use serde_json::Value;
use simulator::{Call, Simulator};

const PAGE: &str = include_str!("../../docs/command-permissions.md");

/// The actions of the statements whose `Sid` begins with one of `sids`.
fn allowed(sids: &[&str]) -> Vec<String> {
    let blocks = PAGE.split("```json").skip(1).map(|rest| rest.split("```").next().unwrap());
    let policies = blocks.map(|block| serde_json::from_str::<Value>(block).unwrap());
    let statements = policies.flat_map(|policy| policy["Statement"].as_array().unwrap().clone());
    let meant = statements.filter(|it| sids.iter().any(|sid| it["Sid"].as_str().unwrap().starts_with(sid)));
    meant.flat_map(|it| serde_json::from_value::<Vec<String>>(it["Action"].clone()).unwrap()).collect()
}

/// Every call from outside the function, since it had made `earlier` of them.
#[track_caller]
pub fn assert_allowed(sim: &Simulator, earlier: usize, sids: &[&str]) {
    let allowed = allowed(sids);
    for Call { permission, .. } in calls_from_outside(sim).iter().skip(earlier) {
        assert!(allowed.contains(&permission.action), "{} is not in the policy {sids:?}", permission.action);
    }
}

pub fn calls_from_outside(sim: &Simulator) -> Vec<Call> {
    sim.calls_where(|call| call.caller.invocation.is_none())
}
