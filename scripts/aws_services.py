"""Experiments on services and waiting tasks. check-on-aws runs them."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

from boto3 import Session
from botocore.exceptions import ClientError

from aws_facts import Finding, Fleet
from aws_stack import CheckError, Stack, Template, temporary_stack

# Time for a new task to show in lists and counts.
LISTING_SECONDS = 30


@contextmanager
def idle_service(session: Session, name: str, cluster: str) -> Iterator[Stack]:
    """Its ARN is the same each time."""
    container = {"Name": "idle", "Image": "public.ecr.aws/docker/library/busybox", "Memory": 32}
    service = {"Cluster": cluster, "ServiceName": name, "DesiredCount": 0, "LaunchType": "EC2"}
    template: Template = {
        "Resources": {
            "Task": {
                "Type": "AWS::ECS::TaskDefinition",
                "Properties": {"ContainerDefinitions": [container]},
            },
            "Service": {
                "Type": "AWS::ECS::Service",
                "Properties": service | {"TaskDefinition": {"Ref": "Task"}},
            },
        },
        "Outputs": {"Service": {"Value": {"Ref": "Service"}}},
    }
    with temporary_stack(session, name) as stack:
        stack.deploy(template, "CREATE_COMPLETE")
        yield stack


def declaring_stacks(session: Session, arn: str) -> set[str]:
    try:
        found = session.client("cloudformation").describe_stack_resources(PhysicalResourceId=arn)
    except ClientError as error:
        if "does not exist" not in str(error):
            raise
        return set()
    return {resource["StackId"] for resource in found["StackResources"]}


def names_only(question: str, found: set[str], stack_id: str) -> Finding:
    return Finding(question, ", ".join(found) or "no stack", design_holds=found == {stack_id})


def service_lookups(session: Session, name: str, fleet: Fleet) -> list[Finding]:
    with idle_service(session, name, fleet.cluster_name) as first:
        arn = first.output("Service")
        at_first = declaring_stacks(session, arn)
        tags = fleet.ecs.list_tags_for_resource(resourceArn=arn).get("tags", [])
    once_deleted = declaring_stacks(session, arn)
    with idle_service(session, name, fleet.cluster_name) as second:
        once_remade = declaring_stacks(session, arn)
    stack_tags = [tag["key"] for tag in tags if tag["key"].startswith("aws:cloudformation:")]
    return [
        names_only("Does a lookup by a service's ARN find its stack?", at_first, first.id),
        Finding(
            "What does it find once that stack is deleted?",
            ", ".join(once_deleted) or "no stack",
            design_holds=None,
        ),
        names_only(
            "Does it find the live stack, if a deleted one had a service of the same name?",
            once_remade,
            second.id,
        ),
        Finding("Does a service have stack tags?", str(stack_tags or "no"), design_holds=None),
    ]


@contextmanager
def waiting_task(fleet: Fleet, task_definition: str) -> Iterator[str]:
    """The group must be empty. It can't launch meanwhile, so the task gets no host."""
    group = fleet.group_name
    fleet.autoscaling.suspend_processes(AutoScalingGroupName=group, ScalingProcesses=["Launch"])
    try:
        started = fleet.ecs.run_task(
            cluster=fleet.cluster_name,
            taskDefinition=task_definition,
            capacityProviderStrategy=[{"capacityProvider": fleet.provider_name, "weight": 1}],
        )
        if not started["tasks"]:
            raise CheckError(f"ECS started no task: {started['failures']}")
        arn = started["tasks"][0]["taskArn"]
        try:
            yield arn
        finally:
            fleet.ecs.stop_task(cluster=fleet.cluster_name, task=arn)
    finally:
        fleet.autoscaling.resume_processes(AutoScalingGroupName=group, ScalingProcesses=["Launch"])


def provisioning_tasks(fleet: Fleet, task_definition: str) -> list[Finding]:
    with waiting_task(fleet, task_definition) as arn:
        time.sleep(LISTING_SECONDS)
        (task,) = fleet.ecs.describe_tasks(cluster=fleet.cluster_name, tasks=[arn])["tasks"]
        if task["lastStatus"] != "PROVISIONING":
            raise CheckError(f"the task with no host is {task['lastStatus']}, not PROVISIONING")
        listed = fleet.ecs.list_tasks(cluster=fleet.cluster_name, launchType="EC2")["taskArns"]
        pending = fleet.cluster()["pendingTasksCount"]
        obstacle = fleet.obstacle_to_detaching()
    return [
        Finding(
            "Is a PROVISIONING task listed under launch type EC2?",
            "yes" if arn in listed else "no",
            design_holds=arn in listed,
        ),
        Finding(
            "Does the cluster's pendingTasksCount include it?",
            f"the count is {pending}",
            design_holds=pending > 0,
        ),
        Finding(
            "Does it block a detach?", f"yes: {obstacle}" if obstacle else "no", design_holds=None
        ),
    ]
