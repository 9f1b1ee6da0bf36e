//! What version 1 stored still opens. The values were worked out from docs/formats.md, apart from the
//! product, and must never be changed to make a test pass.

use serde_json::json;
use simulator::*;

use crate::setup::*;
use crate::support::{PROVIDERS, SERVICE_STRATEGY, SETTINGS, TAG_PREFIX};

const STACK: &str =
    "arn:aws:cloudformation:us-east-1:123456789012:stack/team/11111111-2222-3333-4444-555555555555";
const HOLDER: &str = "e2c3b4fae92f:6e70fb895461";
const CLAIM: &str = "1 held 1798000000000 9be0759e5a10 first attached 0 e2163fd588f7 - - team";
const PROVIDERS_ID: &str = "v1:providers:91f7a6488a00:web";

fn store(tags: &mut Tags, stored: &[(&str, &str)]) {
    let key = |key: &str| format!("{TAG_PREFIX}{}", key.replace("HOLDER", HOLDER));
    tags.extend(stored.iter().map(|(name, value)| (key(name), (*value).to_owned())));
}

/// The stack attached `a` and Fargate, and made `a` the default in place of `b`.
fn attached() -> (Simulator, Resource) {
    let sim = cluster();
    attach_by_hand(&sim, &["a", "b"]);
    sim.with(|world| {
        world.attach(CLUSTER, &["FARGATE"]);
        world.set_default_strategy(CLUSTER, &[("a", 1, 0)]);
        store(&mut world.provider_mut("a").tags, &[("provider:HOLDER:91f7a6488a00", CLAIM)]);
        let on_cluster = [
            ("fargate:HOLDER:91f7a6488a00", CLAIM),
            ("default:HOLDER:91f7a6488a00", CLAIM),
            ("default:HOLDER:91f7a6488a00:wants", "1 _-mq6q=1"),
            ("default:HOLDER:91f7a6488a00:found", "1 Hle5M7=3=2"),
        ];
        store(&mut world.cluster_mut(CLUSTER).tags, &on_cluster);
    });
    let mut team =
        Resource::new(&sim, PROVIDERS, STACK, with_default(listing(&["a", "FARGATE"]), &[("a", 1, 0)]));
    team.id = PROVIDERS_ID.into();
    (sim, team)
}

#[tokio::test(start_paused = true)]
async fn an_id_and_its_claims() {
    let (sim, mut team) = attached();
    let answer = team.update(with(team.properties.clone(), "DrainTimeout", 60)).await;
    assert_eq!((answer.succeeded(), answer.physical_id.as_str()), (true, PROVIDERS_ID));
    assert_succeeded(&team.delete_with_its_stack().await);
    assert_left_draining(&sim, "a");
    assert_attached(&sim, &["b"]);
    assert_default(&sim, &[("b", 3, 2)]);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn a_continuation_and_the_record_of_its_drain() {
    let (sim, team) = attached();
    let host = working_hosts(&sim, "a").remove(0);
    sim.with(|world| {
        world.run_task(TaskSpec::new(CLUSTER, "report").on_instance(&host));
        world.set_instance_status(&host, Status::Draining);
        let group = world.group_mut("a-hosts");
        group.suspended.extend(["Launch", "AZRebalance"].map(String::from));
        let record = "1 e2c3b4fae92f 6e70fb895461 1798761600000 1798761600000 protected AZRebalance -";
        store(&mut group.tags, &[("sizes", "1 1 2 12"), ("drain", record)]);
    });
    team.stack().pretend(Phase::Deleting);
    let mut event = sim.event(Request::delete(&team.id, team.properties).stack(STACK).logical_id("Resource"));
    event["Continuation"] = json!({
        "Version": 1, "Hops": 2, "Started": "1798761600000", "Deadline": "1798761900000",
        "Deployments": [], "Providers": ["a"],
    });
    let answer = sim.send_event(event).answer().await;
    assert_failed_naming(&answer, &["report"]);
    assert!(answer.took.as_secs() < 300);

    let group = sim.group("a-hosts");
    assert_eq!((group.sizes(), Vec::from_iter(group.suspended)), ((1, 2, 12), vec!["AZRebalance".into()]));
    assert!(sim.instances_of("a-hosts").iter().all(|host| host.protected && host.status == Status::Active));
}

#[tokio::test(start_paused = true)]
async fn the_settings_that_were_found() {
    let sim = cluster();
    attach_by_hand(&sim, &["a"]);
    let stored = [
        (
            "settings:HOLDER:efed1ba9fb93",
            "1 held 1798000000000 9be0759e5a10 first attached 0 e3b0c44298fc - - team",
        ),
        ("settings:HOLDER:efed1ba9fb93:wants", "1 TargetCapacity=100"),
        ("settings:HOLDER:efed1ba9fb93:found", "1 TargetCapacity=75"),
        ("tuned", "1"),
    ];
    sim.with(|world| store(&mut world.provider_mut("a").tags, &stored));
    let mut team = Resource::new(&sim, SETTINGS, STACK, json!({}));
    team.id = "v1:settings:efed1ba9fb93:a".into();
    assert_succeeded(&team.delete().await);
    assert_eq!(sim.provider("a").settings.target_capacity, 75);
    assert_no_trace(&sim);
}

#[tokio::test(start_paused = true)]
async fn the_strategy_that_a_service_had() {
    let sim = cluster();
    attach_by_hand(&sim, &["a", "b"]);
    let stored = [
        ("strategy:HOLDER:44f2c9b47917", CLAIM),
        ("strategy:HOLDER:44f2c9b47917:wants", "1 _-mq6q=1"),
        ("strategy:HOLDER:44f2c9b47917:found", "1 Hle5M7=1"),
    ];
    sim.with(|world| {
        world.add_service(ServiceSpec::new(CLUSTER, "api", 2).on("a"));
        store(&mut world.service_mut(CLUSTER, "api").tags, &stored);
    });
    let mut team = Resource::new(&sim, SERVICE_STRATEGY, STACK, json!({}));
    team.id = "v1:service:44f2c9b47917:web/api".into();
    assert_succeeded(&team.delete().await);
    assert_runs_on(&sim, "api", &[("b", 1, 0)]);
    assert_no_trace(&sim);
}
