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
        (modules / peer).symlink_to(NODE_MODULES / peer)
    shutil.copy(STACKS / "cdk-app.js", directory)


def test_cdk_destroy_drains_its_provider_and_leaves_the_owners(cloud_with_moto, tmp_path):
    cloud = cloud_with_moto
    cluster_arn = cloud.ecs.create_cluster(clusterName="shared")["cluster"]["clusterArn"]
    fleet.make_provider_in_moto(cloud, "shared", "owners")
    cloud.ecs.put_cluster_capacity_providers(
        cluster="shared",
        capacityProviders=["owners"],
        defaultCapacityProviderStrategy=[{"capacityProvider": "owners", "weight": 1}],
    )
    owners = fleet.group_state(cloud, "owners")
    fleet.make_provider_in_moto(cloud, "shared", "blue")
    blue = fleet.group_state(cloud, "blue")
    make_app(tmp_path)

    def cdk(*arguments):
        cloud.run(
            NODE_MODULES / ".bin/cdk",
            *["--no-notices", "--no-version-reporting", "--no-ec2creds", "--ci"],
            *["--app", "node cdk-app.js", *arguments],
            cwd=tmp_path,
            CLUSTER_ARN=cluster_arn,
        )

    cdk("bootstrap", f"aws://{ACCOUNT}/{REGION}")
    cdk("deploy", "--require-approval", "never")
    assert fleet.attached(cloud, "shared") == {"owners", "blue"}
    assert len(fleet.registered(cloud, "shared")) == 4

    cdk("destroy", "--force")
    # No stack made blue's group, so its hosts are drained and left running.
    assert fleet.group_state(cloud, "blue") == blue
    assert fleet.attached(cloud, "shared") == {"owners"}
    assert fleet.default_weights(cloud, "shared") == {"owners": 1}
    assert fleet.group_state(cloud, "owners") == owners
    assert fleet.registered(cloud, "shared") == (
        dict.fromkeys(blue["instances"], "DRAINING") | dict.fromkeys(owners["instances"], "ACTIVE")
    )
    assert fleet.our_tags(cloud, "shared", ["owners", "blue"]) == []
