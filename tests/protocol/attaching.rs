//! Create and Update on one cluster: what is sent, and what is waited for.

use serde_json::json;
use simulator::*;
use tokio::time::sleep;

use crate::fixture::*;

const PUT: &str = "PutClusterCapacityProviders";

fn attach_another(site: &Site) {
    site.sim.with(|world| {
        world.add_group(GroupSpec::new("their-hosts", CLUSTER, 0));
        world.add_provider(ProviderSpec::new("theirs", "their-hosts"));
        world.attach(CLUSTER, &["theirs"]);
    });
}

#[tokio::test(start_paused = true)]
async fn success_means_settled_and_gives_the_attributes() {
    let site = Setup::new().params(|params| params.attachment_settling = minutes(1)).by_hand();
    let answer = site.create().await;
    assert_succeeded(&answer);
    let cluster = site.sim.cluster(CLUSTER);
    assert_eq!(cluster.attachments_status, Some(UpdateStatus::UpdateComplete));
    assert_eq!(cluster.providers, [PROVIDER]);
    assert_eq!(cluster.default_strategy, strategy(&[(PROVIDER, 1, 0)]));
    assert_eq!(answer.data["ClusterName"], CLUSTER);
    assert_eq!(answer.data["ClusterArn"], site.sim.params().ecs_arn("cluster", CLUSTER));
}

#[tokio::test(start_paused = true)]
async fn providers_that_others_attached_stay_and_so_does_a_default_that_is_not_asked_for() {
    for no_strategy in [json!(null), json!([]), json!("")] {
        let site = Setup::new().with("DefaultCapacityProviderStrategy", no_strategy).by_hand();
        attach_another(&site);
        site.sim.with(|world| world.set_default_strategy(CLUSTER, &[("theirs", 3, 1)]));
        assert_succeeded(&site.create().await);
        let cluster = site.sim.cluster(CLUSTER);
        assert!(cluster.has("theirs") && cluster.has(PROVIDER));
        assert_eq!(cluster.default_strategy, strategy(&[("theirs", 3, 1)]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_managed_instances_provider_may_be_in_the_strategy_but_is_never_sent_or_drained() {
    for switches in readings_of_aws() {
        let setup = Setup::under(switches).with("CapacityProviders", json!([PROVIDER, "managed"]));
        let default = json!([{ "CapacityProvider": "managed", "Weight": 1 }]);
        let site = setup.with("DefaultCapacityProviderStrategy", default).with("OnDelete", "Drain").by_hand();
        let hosts = site.sim.with(|world| world.add_managed_instances_provider("managed", CLUSTER, 1));
        let created = site.create().await;
        assert_succeeded(&created);
        assert_eq!(site.sim.cluster(CLUSTER).default_strategy, strategy(&[("managed", 1, 0)]));

        site.stack.pretend(Phase::Deleting);
        assert_succeeded(&site.sim.ask(Request::delete(&created.physical_id, site.properties.clone())).await);
        assert_eq!(site.sim.instance(&hosts[0]).status, Status::Active);
        let puts = site.sim.calls_where(|call| call.operation == PUT);
        let mut lists: Vec<_> = puts.iter().map(|call| call.input["capacityProviders"].clone()).collect();
        // ECS may refuse the first detach, which is sent while the instances shut down.
        lists.dedup();
        assert_eq!(lists, [json!([PROVIDER]), json!([])]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_attachment_that_fails_gives_the_detail_from_ecs() {
    let site = Setup::new().by_hand();
    let detail = "The scaling policy could not be created";
    site.sim.with(|world| world.provider_mut(PROVIDER).attachment_failure = Some(detail.into()));
    assert_failed(&site.create().await, &[detail]);
}

#[tokio::test(start_paused = true)]
async fn an_update_that_changes_nothing_on_the_cluster_sends_no_put() {
    let site = Setup::new().deploy().await;
    let (id, mut changed) = (site.stack.physical_id("Providers").unwrap(), site.properties.clone());
    changed["DrainTimeout"] = json!(90);
    site.stack.pretend(Phase::Updating);
    let answer = site.sim.ask(Request::update(&id, site.properties.clone(), changed)).await;
    assert_succeeded(&answer);
    assert_eq!((answer.physical_id, site.sim.count(PUT)), (id, 0));
}

#[tokio::test(start_paused = true)]
async fn with_no_providers_the_cluster_is_only_looked_up() {
    let site = Setup::new().empty();
    let environment = site.sim.with(|world| world.add_compute_environment("jobs", "jobs_Batch_1a2b", false));
    let answer = site.sim.ask(Request::create(json!({ "Cluster": environment }))).await;
    assert_succeeded(&answer);
    assert_eq!(answer.data["ClusterName"], "jobs_Batch_1a2b");
    site.assert_nothing_written();
}

#[tokio::test(start_paused = true)]
async fn a_dead_provider_is_dropped_from_the_list_and_the_default() {
    let site = Setup::new().with("DefaultCapacityProviderStrategy", json!([])).by_hand();
    attach_another(&site);
    site.sim.with(|world| {
        world.set_default_strategy(CLUSTER, &[("theirs", 1, 0)]);
        world.delete_group("their-hosts");
    });
    assert_succeeded(&site.create().await);
    let cluster = site.sim.cluster(CLUSTER);
    assert_eq!((cluster.providers, cluster.default_strategy), (vec![PROVIDER.to_owned()], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_busy_cluster_is_waited_out() {
    let site = Setup::new().by_hand();
    site.sim.with(|world| world.make_busy(CLUSTER, minutes(3)));
    site.sim.inject(Rule::before(PUT, |world| world.make_busy(CLUSTER, minutes(2))));
    let answer = site.create().await;
    assert_succeeded(&answer);
    assert_took(&answer, 300..360);
}

#[tokio::test(start_paused = true)]
async fn throttling_is_waited_out() {
    let site = Setup::new().by_hand();
    site.sim.set_faults(Faults { throttling: 1.0, ..Faults::default() });
    let sent = site.sim.send(site.create_request());
    sleep(minutes(5)).await;
    site.sim.heal();
    assert_succeeded(&sent.answer().await);
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_is_still_provisioning_is_waited_for() {
    let site = Setup::new().by_hand();
    site.sim.with(|world| world.cluster_mut(CLUSTER).status = Status::Provisioning);
    let sent = site.sim.send(site.create_request());
    sleep(minutes(3)).await;
    site.sim.with(|world| world.cluster_mut(CLUSTER).status = Status::Active);
    assert_succeeded(&sent.answer().await);
}

#[tokio::test(start_paused = true)]
async fn a_new_role_that_works_within_a_minute_is_waited_for() {
    let site = Setup::new().by_hand();
    site.sim.inject(Rule::deny("*"));
    let sent = site.sim.send(site.create_request());
    sleep(seconds(55)).await;
    site.sim.heal();
    assert_succeeded(&sent.answer().await);
}

#[tokio::test(start_paused = true)]
async fn access_that_stays_denied_fails_after_a_minute_and_is_not_called_missing() {
    for operation in ["DescribeClusters", "DescribeCapacityProviders", "TagResource", PUT] {
        let site = Setup::new().by_hand();
        site.sim.inject(Rule::deny(operation));
        let answer = site.create().await;
        assert_failed(&answer, &[operation]);
        assert_took(&answer, 60..90);
        assert!(!answer.reason.contains("not found"), "{}", answer.reason);
    }
}

#[tokio::test(start_paused = true)]
async fn a_create_that_was_denied_everything_can_still_roll_back() {
    let site = Setup::new().by_hand();
    site.sim.inject(Rule::deny("*"));
    let properties = json!({ "Cluster": CLUSTER, "CapacityProviders": [PROVIDER] });
    let template = Template::new().custom("Providers", crate::support::PROVIDERS, properties);
    let outcome = site.sim.stack("denied").create(&template).await.expect(StackStatus::RollbackComplete);
    assert!(outcome.event("Delete", "Providers").reason.contains("AccessDenied"));
}

#[tokio::test(start_paused = true)]
async fn a_create_that_claimed_before_it_was_denied_is_not_forgotten_by_its_rollback() {
    let properties = json!({ "Cluster": CLUSTER, "CapacityProviders": [PROVIDER] });
    let template = Template::new().custom("Providers", crate::support::PROVIDERS, properties);
    let rehearsal = Setup::new().by_hand();
    rehearsal.stack.create(&template).await.expect(StackStatus::CreateComplete);
    let reads_before_the_claim = rehearsal.sim.calls().iter().position(|call| call.is_write).unwrap();

    let site = Setup::new().by_hand();
    site.sim.inject(Rule::deny("*").after(reads_before_the_claim as u32 + 1));
    site.sim.stack("denied").create(&template).await.expect(StackStatus::RollbackFailed);
    assert_eq!(crate::support::leftover_tags(&site.sim).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_missing_cluster_or_provider_fails_once_no_read_can_be_that_late() {
    for (property, value) in
        [("Cluster", json!("absent")), ("CapacityProviders", json!([PROVIDER, "absent"]))]
    {
        let site = Setup::new().with(property, value).by_hand();
        let answer = site.create().await;
        assert_failed(&answer, &["absent", "not found"]);
        assert_took(&answer, 65..70);
        site.assert_nothing_written();
    }
}

#[tokio::test(start_paused = true)]
async fn a_deleted_cluster_is_not_brought_back() {
    let site = Setup::new().group(|group| group.sizes(0, 0, 1)).by_hand();
    site.sim.with(|world| world.delete_cluster(CLUSTER)).unwrap();
    assert_failed(&site.create().await, &[CLUSTER]);
    site.assert_nothing_written();
}

#[tokio::test(start_paused = true)]
async fn a_stack_is_created_and_deleted_in_every_partition() {
    for (partition, region) in [
        ("aws-cn", "cn-north-1"),
        ("aws-us-gov", "us-gov-west-1"),
        ("aws-iso", "us-iso-east-1"),
        ("aws-eusc", "eusc-de-east-1"),
    ] {
        let arn = format!("arn:{partition}:ecs:{region}:123456789012:cluster/{CLUSTER}");
        let setup = Setup::new().params(|params| {
            (params.partition, params.region) = (partition.into(), region.into());
            params.function_timeout = minutes(1);
        });
        let setup = setup.with("Cluster", arn.as_str());
        let template = setup.native_template();
        let mut site = setup.empty();
        let template = template.custom("Providers", crate::support::PROVIDERS, site.properties.clone());
        let created =
            site.stack.create(&template.depends_on(&["Cluster"])).await.expect(StackStatus::CreateComplete);
        assert_eq!(created.event("Create", "Providers").answer.as_ref().unwrap().data["ClusterArn"], arn);
        sleep(minutes(2)).await;
        site.look();
        assert_succeeded(&site.delete().await);
        site.assert_drained();
        assert!(site.sim.count("Invoke") > 0);
    }
}
