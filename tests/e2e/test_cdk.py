"""The real CDK CLI and the packaged construct, with the function that it brings."""

import json
import shutil
import tarfile

import fleet
from cloud import ACCOUNT, REGION, ROOT, STACKS

PACKAGE = "cdk-cluster-capacity-providers"
NODE_MODULES = ROOT / "cdk/node_modules"


def make_app(directory):
    """The construct comes from the tarball, and its peers from the checkout."""
    version = json.loads((ROOT / "cdk/package.json").read_text())["version"]
    modules = directory / "node_modules"
    with tarfile.open(ROOT / f"dist/{PACKAGE}-{version}.tgz") as archive:
        archive.extractall(modules, filter="data")
    (modules / "package").rename(modules / PACKAGE)
    for peer in ("aws-cdk-lib", "constructs"):
        (modules / peer).symlink_to(ROOT / "cdk/newest/node_modules" / peer)
    shutil.copy(STACKS / "cdk-app.js", directory)


def test_each_stack_of_an_app_is_destroyed_with_only_what_uses_it(cloud_with_moto, tmp_path):
    cloud = cloud_with_moto
    cluster_arn = cloud.ecs.create_cluster(clusterName="shared")["cluster"]["clusterArn"]
    # MiniStack makes a stack's services in its own ECS, which the function never sees.
    cloud.client("ecs").create_cluster(clusterName="shared")
    names = ["owners", "cpu", "gpu"]
    for name in names:
        fleet.make_provider_in_moto(cloud, "shared", name)
    cloud.ecs.put_cluster_capacity_providers(
        cluster="shared",
        capacityProviders=["owners"],
        defaultCapacityProviderStrategy=[{"capacityProvider": "owners", "weight": 1}],
    )
    groups = {name: fleet.group_state(cloud, name) for name in names}
    make_app(tmp_path)

    def cdk(*arguments):
        cloud.run(
            NODE_MODULES / ".bin/cdk",
            *["--no-notices", "--no-version-reporting", "--no-ec2creds", "--ci"],
            *["--app", "node cdk-app.js", *arguments],
            cwd=tmp_path,
            CLUSTER_ARN=cluster_arn,
        )

    def stacks():
        found = cloud.cloudformation.describe_stacks()["Stacks"]
        standing = {one["StackName"] for one in found if one["StackStatus"] != "DELETE_COMPLETE"}
        return standing - {"CDKToolkit"}

    def hosts(*draining):
        return {
            instance: "DRAINING" if name in draining else "ACTIVE"
            for name, group in groups.items()
            for instance in group["instances"]
        }

    cdk("bootstrap", f"aws://{ACCOUNT}/{REGION}")
    cdk("deploy", "--all", "--require-approval", "never")
    assert stacks() == {"Cpu", "Gpu", "Web"}
    assert fleet.attached(cloud, "shared") == set(names)
    assert fleet.registered(cloud, "shared") == hosts()

    cdk("destroy", "--force", "Gpu")
    assert stacks() == {"Cpu", "Web"}
    assert fleet.attached(cloud, "shared") == {"owners", "cpu"}
    assert fleet.registered(cloud, "shared") == hosts("gpu")

    cdk("destroy", "--force", "Cpu")
    assert stacks() == set()
    assert fleet.attached(cloud, "shared") == {"owners"}
    assert fleet.default_weights(cloud, "shared") == {"owners": 1}
    # No stack made the groups, so their hosts are drained and left running.
    assert fleet.registered(cloud, "shared") == hosts("cpu", "gpu")
    assert {name: fleet.group_state(cloud, name) for name in names} == groups
    assert fleet.our_tags(cloud, "shared", names) == []
