"""The real SAM CLI and the real binary, against emulators that other people wrote."""

import fleet
from cloud import REGION, ROOT, STACKS, Stack

SAM = ROOT / ".tools/bin/sam"
PROVIDERS = STACKS / "providers.yaml"


def sam_deploy(cloud, clusters):
    """Deploys what `sam build` left, with the repository's samconfig.toml."""
    cloud.run(SAM, "deploy", "--no-progressbar", "--parameter-overrides", f"Clusters={clusters}")


def test_a_stack_creates_updates_rolls_back_and_deletes_the_resource(cloud_with_moto):
    cloud = cloud_with_moto
    cluster_arn = cloud.ecs.create_cluster(clusterName="demo")["cluster"]["clusterArn"]
    fleet.make_provider_in_moto(cloud, "demo", "blue")
    group = fleet.group_state(cloud, "blue")
    assert len(group["instances"]) == 2
    sam_deploy(cloud, "demo")
    stack = Stack(cloud, "demo", PROVIDERS, Cluster="demo", Provider="blue", OnDelete="Drain")

    assert stack.create() == "CREATE_COMPLETE"
    assert stack.outputs() == {"ClusterName": "demo", "ClusterArn": cluster_arn}
    assert fleet.attached(cloud, "demo") == {"blue"}
    assert fleet.default_weights(cloud, "demo") == {"blue": 1}
    assert fleet.our_tags(cloud, "demo", ["blue"])
    physical_id = stack.physical_id("Providers")

    assert stack.update(Weight="2") == "UPDATE_COMPLETE"
    assert fleet.default_weights(cloud, "demo") == {"blue": 2}
    assert stack.physical_id("Providers") == physical_id

    assert stack.update(Weight="3", Break="yes") == "UPDATE_ROLLBACK_COMPLETE"
    assert "Explode" in stack.failures()["Broken"]
    assert fleet.default_weights(cloud, "demo") == {"blue": 2}
    assert fleet.group_state(cloud, "blue") == group
    assert fleet.registered(cloud, "demo") == dict.fromkeys(group["instances"], "ACTIVE")

    assert stack.delete() == "DELETE_COMPLETE"
    assert fleet.group_state(cloud, "blue") == fleet.NO_INSTANCES
    assert fleet.registered(cloud, "demo") == {}
    assert fleet.attached(cloud, "demo") == set()
    assert fleet.default_weights(cloud, "demo") == {}
    assert fleet.our_tags(cloud, "demo", ["blue"]) == []


def test_each_named_cluster_reaches_the_policy_and_deletion_leaves_nothing(cloud_with_moto):
    cloud = cloud_with_moto
    sam_deploy(cloud, "prod,team-*")
    iam = cloud.client("iam")
    role = Stack(cloud, "capacity-providers", template=None).physical_id("Role")
    documents = [
        iam.get_role_policy(RoleName=role, PolicyName="capacity-providers")["PolicyDocument"]
    ]
    for policy in iam.list_attached_role_policies(RoleName=role)["AttachedPolicies"]:
        version = iam.get_policy_version(PolicyArn=policy["PolicyArn"], VersionId="v1")
        documents.append(version["PolicyVersion"]["Document"])
    statements = {it["Sid"]: it for document in documents for it in document["Statement"]}

    clusters = ["arn:*:ecs:*:*:cluster/prod", "arn:*:ecs:*:*:cluster/team-*"]
    services = ["arn:*:ecs:*:*:service/prod/*", "arn:*:ecs:*:*:service/team-*/*"]
    assert statements["ChangeNamedClusters"]["Resource"] == clusters
    assert statements["DrainAndMoveInNamedClusters"]["Condition"] == {
        "ArnLike": {"ecs:cluster": clusters},
        "StringEquals": {"aws:RequestedRegion": REGION},
    }
    assert statements["ClaimNamedClusters"]["Resource"] == clusters
    assert statements["ClaimServicesOfNamedClusters"]["Resource"] == services
    [function] = cloud.client("lambda").list_functions()["Functions"]
    assert statements["InvokeItself"]["Resource"] == function["FunctionArn"]

    cloud.run(SAM, "delete", "--no-prompts", "--region", REGION)
    assert cloud.client("lambda").list_functions()["Functions"] == []
    assert cloud.client("logs").describe_log_groups()["logGroups"] == []
