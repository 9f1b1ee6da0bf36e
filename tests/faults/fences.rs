//! Changes that arrive during a long pass, between the look at the claims and the termination.

use std::time::Duration;

use serde_json::json;
use simulator::*;
use tokio::time::sleep;

use crate::races::{cluster_with, listing};
use crate::support;

/// An attached provider, and so many idle services that one pass takes a long time. Gives its id too.
async fn crowded(services: u32, params: Params) -> (Simulator, String) {
    let sim = cluster_with(1, params, &["blue"]);
    let id = sim.ask(Request::create(listing(&["blue"])).stack("a")).await.physical_id;
    sim.with(|world| {
        (0..services)
            .for_each(|number| world.add_service(ServiceSpec::new("web", &format!("idle-{number}"), 0)))
    });
    sleep(Duration::from_secs(60)).await;
    (sim, id)
}

#[tokio::test(start_paused = true)]
async fn a_group_is_never_emptied_after_its_adopter_has_succeeded() {
    let mut kept = 0;
    for seconds in (2..26).step_by(2) {
        let (sim, id) = crowded(1000, Params::default()).await;
        let delete = sim.send(Request::delete(&id, listing(&["blue"])).stack("a"));
        sleep(Duration::from_secs(seconds)).await;
        let mut adopting = listing(&["blue"]);
        adopting["Adopt"] = true.into();
        assert!(sim.ask(Request::create(adopting).stack("b")).await.succeeded());
        let was_emptied = sim.count("UpdateAutoScalingGroup") > 0;
        sim.take_calls();

        assert!(delete.answer().await.succeeded());
        sim.idle().await;
        assert_eq!(sim.count("UpdateAutoScalingGroup"), 0, "adopted after {seconds} s");
        assert_eq!(sim.cluster("web").providers, ["blue"]);
        assert_eq!((sim.group("blue").desired, sim.group("blue").suspended.len()), (2, 0));
        kept += u32::from(!was_emptied);
    }
    assert!(kept >= 6, "only {kept} adopters kept the hosts that they found");
}

#[tokio::test(start_paused = true)]
async fn a_host_that_registers_during_a_long_pass_keeps_its_task() {
    for seconds in (185..225).step_by(10) {
        let (sim, id) = crowded(2000, Params::default()).await;
        let hosts = sim.instances_of("blue");
        let late = hosts[0].id.clone();
        sim.with(|world| world.deregister(&late));
        let delete = sim.send(Request::delete(&id, listing(&["blue"])).stack("a"));
        sleep(Duration::from_secs(seconds)).await;
        if sim.instance(&late).lifecycle == Lifecycle::InService {
            sim.with(|world| {
                world.register_in(&late, "web");
                world.run_task(
                    TaskSpec::new("web", "job").on_instance(&late).runs_for(Duration::from_secs(200)),
                );
            });
        }
        assert!(delete.answer().await.succeeded());
        assert!(sim.violations().is_empty(), "after {seconds} s: {:?}", sim.violations());
        assert_eq!(support::leftover_tags(&sim), []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_delete_terminates_nothing_once_a_duplicate_delivery_has_failed_the_stack() {
    let sim = support::simulator();
    sim.with(|world| world.add_cluster("web"));
    let template = Template::new()
        .group("Group", GroupSpec::new("blue", "web", 2))
        .provider("Provider", ProviderSpec::new("blue", "blue"))
        .custom("Providers", support::PROVIDERS, json!({ "Cluster": "web", "CapacityProviders": ["blue"] }));
    let stack = sim.stack("web");
    stack.create(&template).await.expect(StackStatus::CreateComplete);
    sleep(Duration::from_secs(120)).await;
    sim.with(|world| {
        world.run_task(TaskSpec::new("web", "job").on("blue").runs_for(Duration::from_secs(300)))
    });

    let duplicate = async {
        sleep(Duration::from_secs(60)).await;
        // Only a new invocation reads the template.
        sim.inject(Rule::fail("GetTemplate", 400, "ValidationError", "no").times(12));
        sim.requests().last().unwrap().deliver();
    };
    tokio::join!(stack.delete(), duplicate).0.expect(StackStatus::DeleteFailed);
    sim.heal();
    sim.idle().await;
    sim.assert_no_violations();
    assert_eq!(Vec::from_iter(sim.instances_of("blue").iter().map(|host| host.status)), [Status::Active; 2]);
}
