"""Holds the SAM and CDK policies against the calls that the simulator saw in `scenarios.rs`.

Each refusal is of a real call with one thing changed, so it can't pass by being malformed.
"""

import json
import os
from dataclasses import asdict, replace
from typing import Any

import policies
import pytest
from iam import Check, Context, Statement, allowed, allowing, denied
from policies import ACCOUNT, REGION, ROOT, Template

# Lambda makes these on the function's behalf.
LOGGING = {"logs:CreateLogStream", "logs:PutLogEvents"}
SEARCH = {"ecs:ListContainerInstances", "ecs:DescribeContainerInstances"}
GROUP_TAGGING = {"autoscaling:CreateOrUpdateTags", "autoscaling:DeleteTags"}
STACK_LOOKUP = {
    f"cloudformation:{it}" for it in ("DescribeStacks", "DescribeStackResources", "ListStacks")
}
# IAM's limits: on all of a role's inline policies together, and on each managed policy.
MAX_INLINE_CHARACTERS, MAX_MANAGED_CHARACTERS = 10_240, 6_144
# What a call is made for, when that is no resource.
SCHEDULE, COMMAND = "AWS::Events::Rule", "ecs-capacity"
IN_VPC = {"SubnetIds": "subnet-0a,subnet-0b", "SecurityGroupIds": "sg-0a"}


@pytest.fixture(scope="module")
def all_checks() -> list[Check]:
    """`make test-permissions` has the scenarios write them first."""
    path = ROOT / os.environ.get("IAM_CHECKS_FILE", ".tools/iam-checks.json")
    distinct = {json.dumps(fields): Check(**fields) for fields in json.loads(path.read_text())}
    return [with_context(check, {"aws:RequestedRegion": [REGION]}) for check in distinct.values()]


@pytest.fixture(scope="module")
def checks(all_checks: list[Check]) -> list[Check]:
    return [check for check in all_checks if check.resource_type != COMMAND]


@pytest.fixture(scope="module")
def templates() -> dict[str, Template]:
    return {"sam": policies.sam_template(), "cdk": policies.cdk_template()}


@pytest.fixture(scope="module", params=["sam", "cdk"])
def template(request: pytest.FixtureRequest, templates: dict[str, Template]) -> Template:
    return templates[request.param]


@pytest.fixture(scope="module")
def policy(template: Template) -> list[Statement]:
    return policies.statements(template)


def with_context(check: Check, context: Context) -> Check:
    """A key with no values is absent from a request."""
    return replace(check, context={k: v for k, v in (check.context | context).items() if v})


def without_tag(check: Check, key: str) -> Check:
    context = {name: value for name, value in check.context.items() if not name.endswith(f"/{key}")}
    return replace(check, context=context)


def rewritten(check: Check, old: str, new: str) -> Check:
    return Check(**json.loads(json.dumps(asdict(check)).replace(old, new)))


def depended_on(template: Template, resource: dict[str, Any]) -> list[Statement]:
    return [it for it in policies.statements(template) if it.policy in resource["DependsOn"]]


def smallest_roles(
    template: Template, checks: list[Check]
) -> list[tuple[list[Statement], list[Check]]]:
    """The statements and calls of each construct alone in a stack, or all of SAM's one role.

    Each construct comes twice: the second time with the schedule, and the policy that only it adds.
    """
    everything = policies.statements(template)
    constructs = [it for it in template["Resources"].values() if it["Type"].startswith("Custom::")]
    roles = [
        (depended_on(template, it), [c for c in checks if c.resource_type == it["Type"]])
        for it in constructs
    ]
    of_schedule = [it for it in everything if not any(it in role for role, _ in roles)]
    scheduled = [check for check in checks if check.resource_type == SCHEDULE]
    with_schedule = [(role + of_schedule, scheduled) for role, _ in roles]
    return roles + with_schedule or [(everything, checks)]


def assert_all_allowed(policy: list[Statement], checks: list[Check]) -> None:
    assert denied(policy, checks) == []


def assert_all_denied(policy: list[Statement], checks: list[Check]) -> None:
    assert allowed(policy, checks) == []


def test_every_call_is_allowed(policy: list[Statement], checks: list[Check]) -> None:
    assert_all_allowed(policy, checks)


def test_every_action_of_every_statement_is_needed(
    template: Template, policy: list[Statement], checks: list[Check]
) -> None:
    sole_grants = [
        (by[0], call.action)
        for role, calls in smallest_roles(template, checks)
        for call, by in zip(calls, allowing(role, calls), strict=True)
        if len(by) == 1
    ]
    # Actions are compared whole, so a wildcard among them shows up as unused.
    unused = [
        (statement.policy, action)
        for statement in policy
        for action in {*statement.actions} - LOGGING
        if (statement, action) not in sole_grants
    ]
    assert unused == []


def test_the_role_has_no_other_policy(template: Template) -> None:
    (role,) = (it for it in template["Resources"].values() if it["Type"] == "AWS::IAM::Role")
    assert not {"Policies", "ManagedPolicyArns"} & set(role["Properties"])


@pytest.mark.parametrize("construct", ["Providers0", "Strategy0", "Settings"])
def test_a_construct_needs_only_the_policies_that_it_depends_on(
    construct: str, templates: dict[str, Template], checks: list[Check]
) -> None:
    resources = templates["cdk"]["Resources"]
    (resource,) = (it for logical_id, it in resources.items() if logical_id.startswith(construct))
    policy = depended_on(templates["cdk"], resource)
    own = [it for it in checks if it.resource_type == resource["Type"] and it.cluster == "web"]
    assert_all_allowed(policy, [check for check in own if check.scenario != "batch"])


def test_the_schedule_needs_only_the_policies_that_it_depends_on(
    templates: dict[str, Template], checks: list[Check]
) -> None:
    (rule,) = (it for it in templates["cdk"]["Resources"].values() if it["Type"] == SCHEDULE)
    own = [check for check in checks if check.resource_type == SCHEDULE]
    assert_all_allowed(depended_on(templates["cdk"], rule), own)


@pytest.mark.parametrize("other", ["payments", "web-2", "jobs-large_Batch_0c7e5a52"])
def test_another_cluster_can_only_be_searched_for_instances(
    other: str, policy: list[Statement], checks: list[Check]
) -> None:
    in_ecs = [check for check in checks if check.action.startswith("ecs:")]
    in_web = [it for it in in_ecs if "/web" in it.resource or "ecs:cluster" in it.context]
    moved = [rewritten(check, "/web", f"/{other}") for check in in_web if check.cluster == "web"]
    assert {check.action for check in allowed(policy, moved)} == SEARCH


def test_nothing_changes_in_another_region(policy: list[Statement], checks: list[Check]) -> None:
    writes = [it for it in checks if not it.action.split(":")[1].startswith(("Describe", "List"))]
    assert_all_denied(policy, [rewritten(check, REGION, "eu-west-1") for check in writes])


def test_no_stack_or_task_definition_is_read_in_another_region(
    policy: list[Statement], checks: list[Check]
) -> None:
    revealing = ("cloudformation:", "ecs:DescribeTaskDefinition")
    reads = [check for check in checks if check.action.startswith(revealing)]
    moved = [replace(rewritten(it, REGION, "eu-west-1"), stack_id=it.stack_id) for it in reads]
    assert_all_denied(policy, moved)


def test_a_construct_can_only_look_up_the_stacks_of_another_deployment(
    templates: dict[str, Template], checks: list[Check]
) -> None:
    policy = policies.statements(templates["cdk"])
    reads = [check for check in checks if check.action.startswith("cloudformation:")]
    moved = [replace(it, resource=it.resource.replace(":stack/", ":stack/other")) for it in reads]
    assert {check.action for check in allowed(policy, moved)} == STACK_LOOKUP


def assert_fits_in_iam(template: Template) -> None:
    inline, managed = policies.inline_documents(template), policies.managed_documents(template)
    assert 0 < sum(map(policies.size, inline.values())) <= MAX_INLINE_CHARACTERS
    assert [
        name for name, it in managed.items() if policies.size(it) > MAX_MANAGED_CHARACTERS
    ] == []


def test_the_constructs_policies_fit_in_iam(templates: dict[str, Template]) -> None:
    assert_fits_in_iam(templates["cdk"])


def test_the_longest_list_of_clusters_fits_in_iam_and_no_longer_one_is_taken() -> None:
    longest = ",".join(f"{n:024}" for n in range(100)) + "x"
    place = {"partition": "aws-us-gov", "region": "us-gov-west-1"}
    assert_fits_in_iam(policies.sam_template(Clusters=longest, **place, **IN_VPC))
    for longer in (f"{longest}x", ",".join("x" * 101)):
        with pytest.raises(ValueError, match="Clusters"):
            policies.sam_template(Clusters=longer)


@pytest.mark.parametrize(
    ("partition", "region"), [("aws-cn", "cn-north-1"), ("aws-us-gov", "us-gov-west-1")]
)
def test_every_call_is_allowed_in_other_partitions(
    partition: str, region: str, checks: list[Check]
) -> None:
    policy = policies.statements(policies.sam_template(partition=partition, region=region))
    in_web = [rewritten(check, REGION, region) for check in checks if check.cluster == "web"]
    assert_all_allowed(policy, [rewritten(it, "arn:aws:", f"arn:{partition}:") for it in in_web])


def test_the_role_alone_has_the_same_statements() -> None:
    names = {"FunctionName": "capacity-providers", "LogGroupName": "function"}
    role = policies.from_file(
        policies.ROLE_ALONE, Clusters=policies.CLUSTERS, InVpc="true", **names
    )
    assert policies.statements(role) == policies.statements(policies.sam_template(**IN_VPC))


def test_in_a_vpc_lambda_can_make_interfaces_and_the_code_cannot(checks: list[Check]) -> None:
    policy = policies.statements(policies.sam_template(**IN_VPC))
    interface = f"arn:aws:ec2:{REGION}:{ACCOUNT}:network-interface/eni-0a"
    by_lambda = replace(
        checks[0], action="ec2:CreateNetworkInterface", resource=interface, context={}
    )
    from_code = {"lambda:SourceFunctionArn": [f"arn:aws:lambda:{REGION}:{ACCOUNT}:function:f"]}
    assert allowed(policy, [by_lambda, with_context(by_lambda, from_code)]) == [by_lambda]
    assert_all_allowed(
        policy, [with_context(it, from_code) for it in checks if it.cluster == "web"]
    )


def test_the_example_has_an_endpoint_for_each_service_that_is_called(checks: list[Check]) -> None:
    network = {"VpcId": "vpc-0a0a0a0a", "VpcCidr": "10.0.0.0/16", "RouteTableIds": "rtb-0a"}
    template = policies.from_file(
        ROOT / "examples/vpc-endpoints.yaml",
        **network,
        SubnetIds="subnet-0a0a0a0a",
        UsesBatch="true",
    )
    endpoints = policies.of_type(template, "AWS::EC2::VPCEndpoint").values()
    services = {check.action.split(":")[0] for check in checks} | {"s3"}
    assert {it["ServiceName"] for it in endpoints} == {
        f"com.amazonaws.{REGION}.{it}" for it in services
    }


def test_a_statement_for_some_resources_does_not_allow_a_call_that_names_none(
    checks: list[Check],
) -> None:
    listings = [
        it for it in checks if (it.action, it.resource) == ("ecs:DescribeCapacityProviders", "*")
    ]
    providers = f"arn:aws:ecs:{REGION}:{ACCOUNT}:capacity-provider/*"
    narrow = Statement("narrow", {"Effect": "Allow", "Action": "ecs:*", "Resource": providers})
    assert_all_denied([narrow], listings)


@pytest.mark.parametrize("keys", [["team"], ["capacity-providers:sizes", "team"], []])
def test_only_our_tag_keys_can_be_written(
    keys: list[str], policy: list[Statement], checks: list[Check]
) -> None:
    tagging = [check for check in checks if "aws:TagKeys" in check.context]
    assert_all_denied(policy, [with_context(check, {"aws:TagKeys": keys}) for check in tagging])


def test_a_group_without_our_tag_cannot_be_changed(
    policy: list[Statement], checks: list[Check]
) -> None:
    on_groups = [check for check in checks if ":autoScalingGroup:" in check.resource]
    changes = [check for check in on_groups if check.action not in GROUP_TAGGING]
    assert_all_denied(policy, [without_tag(it, "capacity-providers:sizes") for it in changes])


def test_an_untuned_provider_cannot_be_changed(
    policy: list[Statement], checks: list[Check]
) -> None:
    changes = [check for check in checks if check.action == "ecs:UpdateCapacityProvider"]
    assert_all_denied(policy, [without_tag(it, "capacity-providers:tuned") for it in changes])


def test_no_other_function_can_be_invoked(policy: list[Statement], checks: list[Check]) -> None:
    invocations = [check for check in checks if check.action == "lambda:InvokeFunction"]
    assert_all_denied(policy, [replace(it, resource=f"{it.resource}-2") for it in invocations])


def test_the_documented_policy_allows_a_drain_and_each_of_its_writes_is_needed(
    all_checks: list[Check],
) -> None:
    policy = policies.documented("Drain")
    calls = [check for check in all_checks if check.resource_type == COMMAND]
    assert_all_allowed(policy, calls)
    writes = {action for it in policy if it.policy != "DrainRead" for action in it.actions}
    assert writes - {check.action for check in calls} == set()


def test_the_documented_policy_drains_no_other_cluster(all_checks: list[Check]) -> None:
    policy = [it for it in policies.documented("Drain") if it.policy != "DrainRead"]
    in_ecs = [
        it for it in all_checks if it.resource_type == COMMAND and it.action.startswith("ecs:")
    ]
    assert_all_denied(policy, [rewritten(check, "/web", "/payments") for check in in_ecs])


@pytest.mark.parametrize("sid", ["Check", "Status", "Preview", "DrainRead"])
def test_the_documented_policies_for_reading_allow_only_reads(
    sid: str, checks: list[Check]
) -> None:
    verbs = ("Describe", "Get", "List")
    actions = {
        it.action
        for it in allowed(policies.documented(sid), list({it.action: it for it in checks}.values()))
    }
    assert actions
    assert [action for action in actions if not action.split(":")[1].startswith(verbs)] == []
