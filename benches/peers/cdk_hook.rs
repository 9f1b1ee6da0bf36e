//! The handler that aws-cdk-lib ships as its drain hook, run unchanged. This stands in for SNS and Lambda.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::json;
use tokio::process::Child;

use crate::fleet::{CLUSTER, GROUP, PROVIDER};
use crate::site::{Site, setting};

pub const NAME: &str = "DrainHook";
/// The default of CDK's `taskDrainTime`.
pub const TIMEOUT: Duration = Duration::from_secs(300);
const CALL_HANDLER: &str = "import index, json, sys; index.lambda_handler(json.loads(sys.argv[1]), None)";

pub async fn delete_stack(site: &Site) -> bool {
    // The native association goes first. This favours the peer, since ECS can refuse that call.
    site.sim.with(|world| world.detach(CLUSTER, PROVIDER));
    let notify = async {
        let mut handlers = BTreeMap::new();
        loop {
            for instance in site.sim.instances_of(GROUP).iter().filter(|it| it.waiting_hooks.contains(NAME)) {
                handlers.entry(instance.id.clone()).or_insert_with(|| invoke(site, &instance.id));
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    tokio::select! {
        has_deleted = site.delete_stack() => has_deleted,
        never = notify => never,
    }
}

fn invoke(site: &Site, instance_id: &str) -> Child {
    let message = json!({
        "AutoScalingGroupName": GROUP,
        "EC2InstanceId": instance_id,
        "LifecycleHookName": NAME,
        "LifecycleActionToken": format!("{instance_id:_<36}"),
    });
    let topic = site.sim.params().arn("sns", "drain");
    let event = json!({ "Records": [{ "Sns": { "TopicArn": topic, "Message": message.to_string() } }] });
    let mut python = site.command(setting("PEER_PYTHON"));
    python.env("PYTHONPATH", setting("PEER_CDK_HOOK")).env("CLUSTER", CLUSTER);
    python.args(["-B", "-c", CALL_HANDLER, &event.to_string()]).spawn().expect("Python starts")
}
