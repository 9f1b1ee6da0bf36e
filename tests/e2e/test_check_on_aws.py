"""The safeguards of scripts/check-on-aws. Its ECS experiments need more than emulators have."""

import json
import subprocess
import sys

import pytest

from cloud import ROOT

# MiniStack can't create the script's own template, so a queue stands in for it.
WITH_A_STACK = """
import signal
from boto3 import Session
from aws_stack import temporary_stack

# As in a terminal. Under nohup or in the background, the tests' own parent has them ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGTERM, signal.SIG_DFL)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

with temporary_stack(Session(), "check") as stack:
    stack.deploy({"Resources": {"Queue": {"Type": "AWS::SQS::Queue"}}}, "CREATE_COMPLETE")
    """


RECORD_AND_JUDGE = """
import json
from boto3 import Session
import aws_history, aws_reads, aws_stack

aws_stack.POLL_SECONDS = 0.2
aws_stack.QUIET_QUEUE_SECONDS = 0
with aws_history.temporary_observer(Session(), "check") as observer:
    findings = [it for nested in (False, True) for it in aws_reads.judge(observer.record(nested))]
print(json.dumps({finding.question: finding.design_holds for finding in findings}))
"""


def run_python(cloud, *arguments):
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=ROOT / "scripts",
        env=cloud.environment,
        capture_output=True,
        text=True,
        timeout=300,
    )


def stack_statuses(cloud):
    return [stack["StackStatus"] for stack in cloud.cloudformation.list_stacks()["StackSummaries"]]


def test_it_does_nothing_without_consent(cloud_with_simulator):
    result = run_python(cloud_with_simulator, "check-on-aws")
    assert (result.returncode, result.stdout) == (2, "")
    assert "pass --create-billable-resources to agree" in result.stderr


@pytest.mark.parametrize(
    "ending",
    [
        "raise RuntimeError",
        *(f"signal.raise_signal(signal.{name})" for name in ("SIGINT", "SIGTERM", "SIGHUP")),
    ],
)
def test_its_stack_is_deleted_when_it_ends_early(ending, cloud_with_simulator):
    result = run_python(cloud_with_simulator, "-c", WITH_A_STACK + ending)
    assert result.returncode != 0
    assert stack_statuses(cloud_with_simulator) == ["DELETE_COMPLETE"]


def test_a_stack_that_already_has_the_name_is_left_alone(cloud_with_simulator):
    cloud = cloud_with_simulator
    cloud.cloudformation.create_stack(
        StackName="check", TemplateBody='{"Resources": {"Topic": {"Type": "AWS::SNS::Topic"}}}'
    )
    assert "AlreadyExists" in run_python(cloud, "-c", WITH_A_STACK).stderr
    assert stack_statuses(cloud) == ["CREATE_COMPLETE"]


def test_it_observes_each_operation_and_leaves_nothing_behind(cloud_with_simulator):
    cloud = cloud_with_simulator
    result = run_python(cloud, "-c", RECORD_AND_JUDGE)
    assert result.returncode == 0, result.stderr
    findings = json.loads(result.stdout.splitlines()[-1])

    def holds(start):
        (verdict,) = (it for question, it in findings.items() if question.startswith(start))
        return verdict

    assert holds("Flat stack, in an update's cleanup: are the template and the parameters")
    assert holds("Flat stack, in a retried deletion: do the stack's own events")
    # Unlike AWS, MiniStack shows the failed update's template during a rollback.
    assert holds("Flat stack, in a rollback's cleanup: are the template") is False
    assert holds("Nested stack, in a Create: are the stack and its root")
    assert set(stack_statuses(cloud)) == {"DELETE_COMPLETE"}
    assert cloud.client("s3").list_buckets()["Buckets"] == []
    assert cloud.client("sns").list_topics()["Topics"] == []
