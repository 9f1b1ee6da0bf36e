"""The plain templates with a role, a key, a network and alerts, deployed on MiniStack."""

import json

import pytest
from botocore.exceptions import ClientError

from cloud import ROOT, STACKS, Stack
from simulated import control_simulator, deploy_plain_template, seed_provider


def metric_lines(cloud, metric):
    lines = [line for event in cloud.function_logs() for line in event.splitlines()]
    return [it for it in (json.loads(line) for line in lines if '"_aws"' in line) if metric in it]


def test_with_company_settings_it_tests_itself_and_reports_drift(cloud_with_simulator):
    cloud = cloud_with_simulator
    role = Stack(cloud, "role", ROOT / "dist/role.yaml", Clusters="demo,team-*", InVpc="true")
    assert role.create() == "CREATE_COMPLETE"
    function = deploy_plain_template(
        cloud,
        Clusters="demo,team-*",
        RoleArn=role.outputs()["RoleArn"],
        KmsKeyArn=cloud.client("kms").create_key()["KeyMetadata"]["Arn"],
        SubnetIds="subnet-0a,subnet-0b",
        SecurityGroupIds="sg-0a",
        AlarmTopicArn=cloud.client("sns").create_topic(Name="on-call")["TopicArn"],
        CheckSchedule="rate(1 day)",
    )
    assert function.physical_id("SelfTest") == "self-test"

    control_simulator(cloud, "seed", {"clusters": [{"name": "demo"}]})
    seed_provider(cloud, "blue")
    stack = Stack(cloud, "demo", STACKS / "providers.yaml", Cluster="demo", Provider="blue")
    assert stack.create() == "CREATE_COMPLETE"
    cloud.ecs.put_cluster_capacity_providers(
        cluster="demo", capacityProviders=[], defaultCapacityProviderStrategy=[]
    )
    rule = function.physical_id("Schedule")
    (target,) = cloud.client("events").list_targets_by_rule(Rule=rule)["Targets"]
    cloud.client("lambda").invoke(FunctionName=target["Arn"], Payload=target["Input"])

    (line,) = metric_lines(cloud, "Drift")
    assert line["Drift"] > 0
    assert "blue" in line["remarks"]
    (directive,) = line["_aws"]["CloudWatchMetrics"]
    alarms = cloud.client("cloudwatch").describe_alarms()["MetricAlarms"]
    (alarm,) = (it for it in alarms if it["MetricName"] == "Drift")
    assert alarm["Namespace"] == directive["Namespace"]
    assert alarm["Dimensions"] == [
        {"Name": it, "Value": line[it]} for it in directive["Dimensions"][0]
    ]


def test_settings_that_cannot_work_are_refused_before_anything_is_made(cloud_with_simulator):
    cloud = cloud_with_simulator
    iam = "arn:aws:iam::123456789012"
    for settings, cause in [
        ({"Clusters": ",".join("x" * 101)}, "up to 100 names"),
        ({"Clusters": "prod, test"}, "no spaces"),
        ({"SubnetIds": "subnet-0a"}, "needs SecurityGroupIds"),
        ({"SecurityGroupIds": "sg-0a"}, "needs SubnetIds"),
        ({"RoleArn": f"{iam}:role/a", "PermissionsBoundaryArn": f"{iam}:policy/b"}, "on that role"),
        ({"CheckSchedule": "hourly"}, "like rate"),
    ]:
        with pytest.raises(ClientError, match=cause):
            deploy_plain_template(cloud, **settings)
    assert cloud.cloudformation.list_stacks()["StackSummaries"] == []
