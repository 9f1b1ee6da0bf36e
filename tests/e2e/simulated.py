"""Sets up the packaged function and a fleet, where the simulator serves ECS and Auto Scaling."""

import io
import json
import os
import urllib.request
import zipfile

from cloud import ROOT, Stack


def function_zip():
    """The packaged function, or the binary that BOOTSTRAP names."""
    if "BOOTSTRAP" not in os.environ:
        return (ROOT / "dist/bootstrap.zip").read_bytes()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.write(os.environ["BOOTSTRAP"], "bootstrap")
    return buffer.getvalue()


def deploy_plain_template(cloud, **settings):
    s3 = cloud.client("s3")
    s3.create_bucket(Bucket="code")
    s3.put_object(Bucket="code", Key="bootstrap.zip", Body=function_zip())
    parameters = {"Clusters": "demo", "CodeBucket": "code", "CodeKey": "bootstrap.zip"} | settings
    stack = Stack(cloud, "capacity-providers", ROOT / "dist/cloudformation.yaml", **parameters)
    assert stack.create() == "CREATE_COMPLETE"
    return stack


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
