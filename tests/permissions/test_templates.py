"""What each optional parameter does, in the SAM template and in the plain one."""

import json
from functools import partial

import policies
import pytest
from policies import ACCOUNT, REGION, of_type

TOPIC = f"arn:aws:sns:{REGION}:{ACCOUNT}:on-call"
KEY = f"arn:aws:kms:{REGION}:{ACCOUNT}:key/0c7e5a52-3f1b-4d0a-9c64-1e8b7f2a6d01"
CODE = {"CodeBucket": "code", "CodeKey": "bootstrap.zip"}


@pytest.fixture(params=["sam", "plain"])
def deployed(request):
    path, code = (policies.SAM, {}) if request.param == "sam" else (policies.PLAIN, CODE)
    return partial(policies.from_file, path, Clusters="prod,team-*", **code)


def properties(template, logical_id):
    return template["Resources"][logical_id]["Properties"]


def alarms(template):
    return {it["MetricName"]: it for it in of_type(template, "AWS::CloudWatch::Alarm").values()}


def test_by_default_there_is_only_the_function_with_its_logs_and_its_role(deployed):
    template = deployed()
    others = {name for name, it in template["Resources"].items() if "::IAM::" not in it["Type"]}
    assert others == {"Function", "LogGroup"}
    assert not {"VpcConfig", "KmsKeyArn"} & set(properties(template, "Function"))
    assert properties(template, "Function")["Architectures"] == ["x86_64"]


def test_a_topic_hears_of_each_problem_and_of_drift_only_with_a_schedule(deployed):
    of_requests = {"Failed", "UndoneDrains", "Notes", "AsyncEventsDropped"}
    assert set(alarms(deployed(AlarmTopicArn=TOPIC))) == of_requests
    assert alarms(deployed(CheckSchedule="rate(1 hour)")) == {}
    all_alarms = alarms(deployed(AlarmTopicArn=TOPIC, CheckSchedule="rate(1 hour)"))
    assert set(all_alarms) == of_requests | {"Drift", "CheckFailed"}
    for alarm in all_alarms.values():
        assert alarm["AlarmActions"] == [TOPIC]
        assert alarm["Dimensions"] == [{"Name": "FunctionName", "Value": "Function"}]


def test_the_schedule_checks_the_clusters_that_the_function_may_change(deployed):
    schedule = properties(deployed(CheckSchedule="cron(0 6 * * ? *)"), "Schedule")
    assert schedule["ScheduleExpression"] == "cron(0 6 * * ? *)"
    assert json.loads(schedule["Targets"][0]["Input"]) == {
        "Check": {"Clusters": ["prod", "team-*"]}
    }


def test_a_given_role_and_log_group_leave_only_the_function(deployed):
    role = f"arn:aws:iam::{ACCOUNT}:role/platform/capacity"
    template = deployed(RoleArn=role, LogGroupName="/platform/logs")
    assert set(template["Resources"]) == {"Function"}
    assert properties(template, "Function")["Role"] == role
    assert properties(template, "Function")["LoggingConfig"]["LogGroup"] == "/platform/logs"


def test_the_role_may_write_to_a_given_log_group(deployed):
    statements = policies.statements(deployed(LogGroupName="/platform/logs"))
    (logging,) = (it.fields for it in statements if "logs:PutLogEvents" in it.actions)
    assert logging["Resource"] == f"arn:aws:logs:{REGION}:{ACCOUNT}:log-group:/platform/logs:*"


def test_company_settings_reach_their_resources(deployed):
    boundary = f"arn:aws:iam::{ACCOUNT}:policy/boundary"
    template = deployed(
        SubnetIds="subnet-0a,subnet-0b",
        SecurityGroupIds="sg-0a",
        KmsKeyArn=KEY,
        PermissionsBoundaryArn=boundary,
        LogRetentionDays=7,
        Architecture="arm64",
    )
    function = properties(template, "Function")
    network = {"SubnetIds": ["subnet-0a", "subnet-0b"], "SecurityGroupIds": ["sg-0a"]}
    assert (function["VpcConfig"], function["KmsKeyArn"]) == (network, KEY)
    assert function["Architectures"] == ["arm64"]
    assert properties(template, "LogGroup") == {"RetentionInDays": 7, "KmsKeyId": KEY}
    assert properties(template, "Role")["PermissionsBoundary"] == boundary


@pytest.mark.parametrize(
    "setting",
    [
        {"Architecture": "arm64"},
        {"KmsKeyArn": KEY},
        {"SubnetIds": "subnet-0a", "SecurityGroupIds": "sg-0a"},
    ],
)
def test_a_setting_that_can_silence_the_function_is_tested_by_the_deploy(deployed, setting):
    watched = properties(deployed(**setting), "SelfTest")["RunsAgainWhenTheseChange"]
    assert all(value in watched for value in setting.values())


def test_a_stack_set_finds_the_bucket_of_each_region_and_exports_one_name():
    settings = {"Clusters": "*", "CodeBucketPerRegion": "true", "ExportName": "capacity-token"}
    template = policies.from_file(policies.PLAIN, "aws-cn", "cn-north-1", **CODE, **settings)
    assert properties(template, "Function")["Code"]["S3Bucket"] == "code-cn-north-1"
    assert template["Outputs"]["ServiceToken"]["Export"]["Name"] == "capacity-token"
