//! The calls of an ordinary Create, in a flat stack that declares the group and the provider.

use std::collections::BTreeMap;

use simulator::{Call, StackStatus, UPLOAD};

use crate::fleet::{CLUSTER, Fleet, Load};
use crate::{on_paused_time, support, table};

const CALLS_TO_CLOUDFORMATION: usize = 2;

async fn create() -> Vec<Call> {
    let sim = support::simulator();
    sim.with(|world| world.add_cluster(CLUSTER));
    let template = Fleet { load: Load::IdleWithHook, instances: 10 }.template();
    sim.stack("test").create(&template).await.expect(StackStatus::CreateComplete);
    sim.assert_no_violations();
    sim.calls_where(|call| call.operation != UPLOAD)
}

pub fn report() {
    let calls = on_paused_time(create());
    let mut services: BTreeMap<&str, BTreeMap<&str, usize>> = BTreeMap::new();
    for call in &calls {
        let (service, _) = call.permission.action.split_once(':').expect("an action names its service");
        *services.entry(service).or_default().entry(&call.operation).or_default() += 1;
    }
    let rows = services.iter().map(|(&service, operations)| {
        let total: usize = operations.values().sum();
        let each: Vec<_> =
            operations.iter().map(|(operation, count)| format!("{count} `{operation}`")).collect();
        let goal =
            if service == "cloudformation" { table::verdict(total <= CALLS_TO_CLOUDFORMATION) } else { "-" };
        format!("`{service}` | {total} | {} | {goal}", each.join(", "))
    });
    let header = format!("Service | Calls | Operations | Goal: {CALLS_TO_CLOUDFORMATION} to CloudFormation");
    table::print("Calls of a Create in a flat stack", &header, rows);
}
