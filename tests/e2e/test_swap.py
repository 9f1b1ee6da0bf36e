"""MiniStack's CloudFormation drives the packaged function against the simulator's ECS."""

import io
import json
import os
import urllib.request
import zipfile

import fleet
from cloud import ROOT, STACKS, Stack

TASKS = 6


def function_zip():
    """The packaged function, or the binary that BOOTSTRAP names."""
    if "BOOTSTRAP" not in os.environ:
        return (ROOT / "dist/bootstrap.zip").read_bytes()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.write(os.environ["BOOTSTRAP"], "bootstrap")
    return buffer.getvalue()


def deploy_plain_template(cloud):
    s3 = cloud.client("s3")
    s3.create_bucket(Bucket="code")
    s3.put_object(Bucket="code", Key="bootstrap.zip", Body=function_zip())
    stack = Stack(
        cloud,
        "capacity-providers",
        ROOT / "dist/cloudformation.yaml",
        Clusters="demo",
        CodeBucket="code",
        CodeKey="bootstrap.zip",
    )
    assert stack.create() == "CREATE_COMPLETE"


def control_simulator(cloud, path, body=None):
    url = f"{cloud.ecs.meta.endpoint_url}/_simulator/{path}"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, None if body is None else json.dumps(body).encode()) as response:
        return json.load(response)


def seed_provider(cloud, name):
    """A provider and a group of that name, with two protected, registered hosts."""
    group = {"name": name, "cluster": "demo", "min": 2, "desired": 2, "max": 4, "protected": True}
    settings = {"managed_scaling": True, "termination_protection": True}
    provider = {"name": name, "group": name, "settings": settings}
    control_simulator(cloud, "seed", {"groups": [group], "providers": [provider]})


def running_tasks(cloud):
    """The provider of each running task, by the task's ARN."""
    arns = cloud.ecs.list_tasks(cluster="demo")["taskArns"]
    tasks = cloud.ecs.describe_tasks(cluster="demo", tasks=arns)["tasks"]
    return {t["taskArn"]: t["capacityProviderName"] for t in tasks if t["lastStatus"] == "RUNNING"}


def start_service_on_blue(cloud):
    """Returns the stack that attached blue. The provider green is ready, but not attached."""
    deploy_plain_template(cloud)
    control_simulator(cloud, "seed", {"clusters": [{"name": "demo"}]})
    seed_provider(cloud, "blue")
    seed_provider(cloud, "green")
    stack = Stack(cloud, "demo", STACKS / "providers.yaml", Cluster="demo", Provider="blue")
    assert stack.create() == "CREATE_COMPLETE"
    service = {"cluster": "demo", "name": "web", "desired": TASKS}
    control_simulator(cloud, "seed", {"services": [service]})
    assert list(running_tasks(cloud).values()) == ["blue"] * TASKS
    return stack


def test_a_swap_moves_the_service_and_retires_the_old_provider(cloud_with_simulator):
    cloud = cloud_with_simulator
    stack = start_service_on_blue(cloud)
    old_id = stack.physical_id("Providers")
    green = fleet.group_state(cloud, "green")

    assert stack.update(Provider="green") == "UPDATE_COMPLETE"
    assert stack.failures() == {}
    assert stack.physical_id("Providers") != old_id
    assert fleet.attached(cloud, "demo") == {"green"}
    assert fleet.default_weights(cloud, "demo") == {"green": 1}
    assert list(running_tasks(cloud).values()) == ["green"] * TASKS
    assert fleet.group_state(cloud, "blue") == fleet.NO_INSTANCES
    assert fleet.registered(cloud, "demo") == dict.fromkeys(green["instances"], "ACTIVE")
    assert control_simulator(cloud, "state")["violations"] == []


def test_a_swap_that_rolls_back_leaves_both_fleets_untouched(cloud_with_simulator):
    cloud = cloud_with_simulator
    stack = start_service_on_blue(cloud)
    old_id = stack.physical_id("Providers")
    blue, green = fleet.group_state(cloud, "blue"), fleet.group_state(cloud, "green")
    tasks = running_tasks(cloud)

    assert stack.update(Provider="green", Break="yes") == "UPDATE_ROLLBACK_COMPLETE"
    assert list(stack.failures()) == ["Broken"]
    assert stack.physical_id("Providers") == old_id
    assert fleet.attached(cloud, "demo") == {"blue"}
    assert fleet.default_weights(cloud, "demo") == {"blue": 1}
    assert running_tasks(cloud) == tasks
    assert fleet.group_state(cloud, "blue") == blue
    # Green is only detached: the stack didn't make its group, which had its instances before.
    assert fleet.group_state(cloud, "green") == green
    instances = blue["instances"] | green["instances"]
    assert fleet.registered(cloud, "demo") == dict.fromkeys(instances, "ACTIVE")
    assert control_simulator(cloud, "state")["violations"] == []
