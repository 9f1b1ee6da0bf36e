//! The function dies after each single write in turn, and Lambda's retry must finish the job.

use serde_json::json;
use simulator::*;

use crate::on_paused_time;
use crate::support::{self, PROVIDERS};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Create,
    Swap,
    Delete,
}

fn template(name: &str) -> Template {
    let properties = json!({
        "Cluster": "web",
        "CapacityProviders": [name, "FARGATE"],
        "DefaultCapacityProviderStrategy": [{ "CapacityProvider": name, "Weight": 1 }],
    });
    Template::new()
        .group("Group", GroupSpec::new(name, "web", 2).sizes(2, 2, 4).protected().suspended("Terminate"))
        .provider("Provider", ProviderSpec::new(name, name))
        .custom("Providers", PROVIDERS, properties)
        .service("Service", ServiceSpec::new("web", "api", 3))
        .depends_on(&["Providers"])
}

/// Returns whether the phase had that many writes.
async fn life_with_a_kill(phase: Phase, writes: u32) -> bool {
    let sim = support::simulator();
    sim.with(|world| world.add_cluster("web"));
    let stack = sim.stack("web");
    let arm = |now| {
        sim.set_faults(Faults { kill_after_writes: (now == phase).then_some(writes), ..Faults::default() })
    };
    let context = format!("killed after write {writes} of {phase:?}");
    let attached = || {
        let cluster = sim.cluster("web");
        let mut providers = cluster.providers;
        providers.sort();
        (providers, cluster.default_strategy)
    };

    for (now, name) in [(Phase::Create, "blue"), (Phase::Swap, "green")] {
        arm(now);
        let outcome = if now == Phase::Create {
            stack.create(&template(name)).await
        } else {
            stack.update(&template(name)).await
        };
        assert_eq!(outcome.failures(), "", "{context}");
        assert_eq!(
            attached(),
            (vec!["FARGATE".to_owned(), name.to_owned()], strategy(&[(name, 1, 0)])),
            "{context}"
        );
    }
    assert_eq!(sim.service("web", "api").redeployments, 1, "{context}");
    arm(Phase::Delete);
    assert_eq!(stack.delete().await.failures(), "", "{context}");
    assert_eq!(attached(), (Vec::new(), Vec::new()), "{context}");
    assert!(sim.registered_in("web").is_empty(), "{context}");
    assert_eq!(support::leftover_tags(&sim), [], "{context}");
    assert!(sim.violations().is_empty(), "{context}: {:?}", sim.violations());
    sim.invocations().iter().any(|invocation| invocation.end == Some(InvocationEnd::Killed))
}

fn kill_after_each_write(phase: Phase) -> usize {
    (1..).take_while(|writes| on_paused_time(life_with_a_kill(phase, *writes))).count()
}

#[test]
fn a_create_survives_a_kill_after_any_write() {
    assert!(kill_after_each_write(Phase::Create) >= 5);
}

#[test]
fn a_swap_survives_a_kill_after_any_write() {
    assert!(kill_after_each_write(Phase::Swap) >= 20);
}

#[test]
fn a_delete_survives_a_kill_after_any_write() {
    assert!(kill_after_each_write(Phase::Delete) >= 12);
}
