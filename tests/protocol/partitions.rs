//! China, GovCloud and StackSets, whose ARNs, URLs and stack names look different.

use cluster_capacity_providers::custom_resource::response_url::ResponseUrl;
use serde_json::json;

use crate::fixture::*;

const PLACES: [(&str, &str); 2] = [("aws-cn", "cn-north-1"), ("aws-us-gov", "us-gov-west-1")];

fn setup_in((partition, region): (&str, &str)) -> Setup {
    Setup::new().params(|params| (params.partition, params.region) = (partition.into(), region.into()))
}

#[tokio::test(start_paused = true)]
async fn a_stack_set_instance_in_another_partition_drains_across_invocations() {
    for place in PLACES {
        let setup = setup_in(place);
        let (cluster, provider) =
            (setup.params.ecs_arn("cluster", CLUSTER), setup.params.ecs_arn("capacity-provider", PROVIDER));
        let setup = setup.with("Cluster", &*cluster).with("CapacityProviders", json!([provider]));
        let template = setup.native_template();
        let mut site = setup.empty();
        site.stack = site.sim.stack("StackSet-fleets-3f1b0c7e-5a52-4d0a-9c64-1e8b7f2a6d01");
        site.deploy(template).await;
        assert_eq!(site.sim.requests()[0].answers()[0].data["ClusterArn"], cluster);

        site.run(job().runs_for(minutes(16)));
        site.assert_stack_deletes().await;
        let hand_offs = site.sim.calls_where(|call| call.operation == "Invoke");
        assert_eq!(hand_offs[0].input["FunctionName"], site.sim.params().function_arn());
    }
}

#[tokio::test(start_paused = true)]
async fn an_arn_of_the_commercial_partition_is_refused_in_the_others() {
    for place @ (_, region) in PLACES {
        let pasted = format!("arn:aws:ecs:{region}:123456789012:cluster/{CLUSTER}");
        let site = setup_in(place).with("Cluster", pasted).by_hand();
        assert_failed(&site.create().await, &["Cluster", "arn:aws:ecs"]);
        site.assert_nothing_written();
    }
}

/// They are only parsed.
#[test]
fn the_response_urls_of_each_partition_are_kept_byte_for_byte() {
    for (partition, region) in PLACES {
        let suffix = if partition == "aws-cn" { "amazonaws.com.cn" } else { "amazonaws.com" };
        let text = format!(
            "https://cloudformation-custom-resource-response-{}.s3.{region}.{suffix}/arn%3A{partition}%3A\
             cloudformation%3A{region}%3A123456789012%3Astack/web/id%7CProviders%7Cid?\
             X-Amz-Date=20270101T000000Z&X-Amz-Expires=7200&X-Amz-Signature=0a",
            region.replace('-', "")
        );
        let url = ResponseUrl::parse(&text).unwrap();
        assert_eq!(url.expose(), text);
        assert_eq!(url.expires_at, Some(url.signed_at.unwrap() + minutes(120)));
    }
}
