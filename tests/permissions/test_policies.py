"""Holds the SAM and CDK policies against the calls that the simulator saw in `scenarios.rs`.

Each refusal is of a real call with one thing changed, so it can't pass by being malformed.
"""

import json
import os
import subprocess
from dataclasses import asdict, replace
from typing import Any

import policies
import pytest
from iam import Check, Context, Statement, is_allowed
from policies import REGION, ROOT, Template

# Lambda makes these on the function's behalf.
LOGGING = {"logs:CreateLogStream", "logs:PutLogEvents"}
SEARCH = {"ecs:ListContainerInstances", "ecs:DescribeContainerInstances"}
GROUP_TAGGING = {"autoscaling:CreateOrUpdateTags", "autoscaling:DeleteTags"}
STACK_LOOKUP = {"cloudformation:DescribeStacks", "cloudformation:DescribeStackResources"}
# IAM's limits: on all of a role's inline policies together, and on each managed policy.
MAX_INLINE_CHARACTERS, MAX_MANAGED_CHARACTERS = 10_240, 6_144


@pytest.fixture(scope="module")
def checks(tmp_path_factory: pytest.TempPathFactory) -> list[Check]:
    path = tmp_path_factory.mktemp("permissions") / "checks.json"
    command = ["cargo", "test", "--workspace", "--test", "permissions"]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"IAM_CHECKS_FILE": str(path)}, check=True)
    distinct = {json.dumps(fields): Check(**fields) for fields in json.loads(path.read_text())}
    return [with_context(check, {"aws:RequestedRegion": [REGION]}) for check in distinct.values()]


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
    return replace(check, context=check.context | context)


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
    """The statements and calls of each construct alone in a stack, or all of SAM's one role."""
    return [
        (depended_on(template, it), [c for c in checks if c.resource_type == it["Type"]])
        for it in template["Resources"].values()
        if it["Type"].startswith("Custom::")
    ] or [(policies.statements(template), checks)]


def assert_all_allowed(policy: list[Statement], checks: list[Check]) -> None:
    assert checks
    assert [check for check in checks if not is_allowed(policy, check)] == []


def assert_all_denied(policy: list[Statement], checks: list[Check]) -> None:
    assert checks
    assert [check for check in checks if is_allowed(policy, check)] == []


def test_every_call_is_allowed(policy: list[Statement], checks: list[Check]) -> None:
    assert_all_allowed(policy, checks)


def test_every_action_of_every_statement_is_needed(
    template: Template, policy: list[Statement], checks: list[Check]
) -> None:
    roles = smallest_roles(template, checks)
    unused = []
    for statement in policy:
        needed = set()
        for role, calls in roles:
            others = role.copy()
            if statement in others:
                others.remove(statement)
                allowed = filter(statement.allows, calls)
                needed |= {call.action for call in allowed if not is_allowed(others, call)}
        unused += [(statement.policy, action) for action in {*statement.actions} - needed - LOGGING]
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


@pytest.mark.parametrize("other", ["payments", "web-2", "jobs-large_Batch_0c7e5a52"])
def test_another_cluster_can_only_be_searched_for_instances(
    other: str, policy: list[Statement], checks: list[Check]
) -> None:
    in_ecs = [check for check in checks if check.action.startswith("ecs:")]
    in_web = [it for it in in_ecs if "/web" in it.resource or "ecs:cluster" in it.context]
    moved = [rewritten(check, "/web", f"/{other}") for check in in_web if check.cluster == "web"]
    assert {check.action for check in moved if is_allowed(policy, check)} == SEARCH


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
    assert {check.action for check in moved if is_allowed(policy, check)} == STACK_LOOKUP


def test_the_policies_fit_in_iam_with_30_cluster_names(
    template: Template, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setitem(policies.PARAMETERS, "Clusters", [f"{n:020}" for n in range(30)])
    assert 0 < sum(policies.policy_sizes(template, "AWS::IAM::Policy")) <= MAX_INLINE_CHARACTERS
    managed = policies.policy_sizes(template, "AWS::IAM::ManagedPolicy")
    assert [size for size in managed if size > MAX_MANAGED_CHARACTERS] == []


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
