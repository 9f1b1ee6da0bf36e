"""Experiments on what AWS doesn't document and the design leans on. check-on-aws runs them."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from boto3 import Session
from botocore.exceptions import ClientError

from aws_stack import Stack, Template, receive_all, wait_until

if TYPE_CHECKING:
    from mypy_boto3_autoscaling.type_defs import AutoScalingGroupTypeDef
    from mypy_boto3_ecs.type_defs import (
        CapacityProviderStrategyItemTypeDef,
        CapacityProviderTypeDef,
        ClusterTypeDef,
        ManagedScalingTypeDef,
    )

TOLERATED_STALENESS_SECONDS = 2
ROUNDS = 6
TAG_KEY = "check-on-aws"


@dataclass(frozen=True)
class Finding:
    question: str
    answer: str
    # None where the function is built for either answer.
    design_holds: bool | None


class Fleet:
    """The cluster, provider and group that a stack has now."""

    def __init__(self, session: Session, stack: Stack) -> None:
        self.ecs = session.client("ecs")
        self.autoscaling = session.client("autoscaling")
        self.cluster_name = stack.output("ClusterName")
        self.provider_name = stack.output("ProviderName")
        self.group_name = stack.output("GroupName")

    def cluster(self) -> ClusterTypeDef:
        return self.ecs.describe_clusters(
            clusters=[self.cluster_name], include=["ATTACHMENTS", "TAGS"]
        )["clusters"][0]

    def provider(self) -> CapacityProviderTypeDef:
        return self.ecs.describe_capacity_providers(
            capacityProviders=[self.provider_name], include=["TAGS"]
        )["capacityProviders"][0]

    def group(self) -> AutoScalingGroupTypeDef:
        return self.autoscaling.describe_auto_scaling_groups(
            AutoScalingGroupNames=[self.group_name]
        )["AutoScalingGroups"][0]

    def attached(self) -> list[str]:
        return sorted(self.cluster().get("capacityProviders", []))

    def wait_until_settled(self) -> None:
        time.sleep(TOLERATED_STALENESS_SECONDS)
        wait_until(
            "the cluster and provider to settle",
            lambda: (
                self.cluster().get("attachmentsStatus") != "UPDATE_IN_PROGRESS"
                and self.provider().get("updateStatus") != "UPDATE_IN_PROGRESS"
            ),
        )

    def put(
        self, providers: list[str], default: Sequence[CapacityProviderStrategyItemTypeDef]
    ) -> None:
        self.wait_until_settled()
        self.ecs.put_cluster_capacity_providers(
            cluster=self.cluster_name,
            capacityProviders=providers,
            defaultCapacityProviderStrategy=default,
        )

    def obstacle_to_detaching(self) -> str:
        """Tries to detach every provider, and puts them back. Empty if nothing was in the way."""
        providers, default = self.attached(), self.cluster()["defaultCapacityProviderStrategy"]
        try:
            self.put([], [])
        except ClientError as error:
            if error.response["Error"]["Code"] != "ResourceInUseException":
                raise
            return str(error)
        self.wait_until_settled()
        left = self.attached()
        self.put(providers, default)
        self.wait_until_settled()
        return f"{left} stayed" if left else ""

    def scale(self, settings: ManagedScalingTypeDef) -> None:
        self.wait_until_settled()
        self.ecs.update_capacity_provider(
            name=self.provider_name, autoScalingGroupProvider={"managedScaling": settings}
        )
        self.wait_until_settled()


def read_after_write(
    subject: str, write: Callable[[int], object], shows: Callable[[int], bool]
) -> Finding:
    stale_reads = 0
    for round_number in range(ROUNDS):
        write(round_number)
        time.sleep(TOLERATED_STALENESS_SECONDS)
        stale_reads += not shows(round_number)
    return Finding(
        f"Does a write to {subject} read back within {TOLERATED_STALENESS_SECONDS} s?",
        f"{ROUNDS - stale_reads} times of {ROUNDS}",
        design_holds=stale_reads == 0,
    )


def tags_read_back(fleet: Fleet) -> list[Finding]:
    def tag(arn: str, value: int) -> None:
        fleet.ecs.tag_resource(resourceArn=arn, tags=[{"key": TAG_KEY, "value": str(value)}])

    def tag_group(value: int) -> None:
        fleet.autoscaling.create_or_update_tags(
            Tags=[
                {
                    "ResourceId": fleet.group_name,
                    "ResourceType": "auto-scaling-group",
                    "Key": TAG_KEY,
                    "Value": str(value),
                    "PropagateAtLaunch": False,
                }
            ]
        )

    return [
        read_after_write(
            "a cluster's tags",
            lambda n: tag(fleet.cluster()["clusterArn"], n),
            lambda n: {"key": TAG_KEY, "value": str(n)} in fleet.cluster()["tags"],
        ),
        read_after_write(
            "a provider's tags",
            lambda n: tag(fleet.provider()["capacityProviderArn"], n),
            lambda n: {"key": TAG_KEY, "value": str(n)} in fleet.provider()["tags"],
        ),
        read_after_write(
            "a group's tags",
            tag_group,
            lambda n: (TAG_KEY, str(n)) in [(t["Key"], t["Value"]) for t in fleet.group()["Tags"]],
        ),
    ]


def provider_list_reads_back(fleet: Fleet) -> Finding:
    default = fleet.cluster()["defaultCapacityProviderStrategy"]
    # ROUNDS is even, so this ends on the list that it found.
    lists = [sorted([*fleet.attached(), "FARGATE"]), fleet.attached()]
    return read_after_write(
        "a cluster's providers",
        lambda n: fleet.put(lists[n % 2], default),
        lambda n: fleet.attached() == lists[n % 2],
    )


def omitted_scaling_fields(fleet: Fleet) -> Finding:
    found = fleet.provider()["autoScalingGroupProvider"]["managedScaling"]
    fleet.scale({**found, "maximumScalingStepSize": 7, "instanceWarmupPeriod": 77})
    fleet.scale({"status": "ENABLED", "targetCapacity": 99})
    now = fleet.provider()["autoScalingGroupProvider"]["managedScaling"]
    fleet.scale(found)
    kept = (now["maximumScalingStepSize"], now["instanceWarmupPeriod"]) == (7, 77)
    return Finding(
        "What happens to the managedScaling fields that an update omits?",
        "they are kept" if kept else f"they are reset: {now}",
        design_holds=None,
    )


def idle_instances_block_detach(fleet: Fleet) -> Finding:
    question = "Do idle registered instances block a detach? (OnDelete: Detach needs a no.)"
    wait_until(
        "an instance to register", lambda: fleet.cluster()["registeredContainerInstancesCount"] > 0
    )
    obstacle = fleet.obstacle_to_detaching()
    return Finding(question, f"yes: {obstacle}" if obstacle else "no", design_holds=not obstacle)


def native_updates_strip(fleet: Fleet, update_both: Callable[[], None]) -> list[Finding]:
    providers = fleet.attached()
    for arn in (fleet.cluster()["clusterArn"], fleet.provider()["capacityProviderArn"]):
        fleet.ecs.tag_resource(resourceArn=arn, tags=[{"key": TAG_KEY, "value": "foreign"}])
    update_both()
    fleet.wait_until_settled()
    kept_cluster_tag = any(tag["key"] == TAG_KEY for tag in fleet.cluster()["tags"])
    kept_provider_tag = any(tag["key"] == TAG_KEY for tag in fleet.provider()["tags"])
    kept_providers = fleet.attached() == providers
    return [
        Finding(
            "Does an update of AWS::ECS::Cluster strip tags that its template lacks?",
            "no" if kept_cluster_tag else "yes",
            design_holds=None,
        ),
        Finding(
            "Does it clear providers that its template lacks?",
            "no" if kept_providers else "yes",
            design_holds=kept_providers,
        ),
        Finding(
            "Does an update of AWS::ECS::CapacityProvider strip tags that its template lacks?",
            "no" if kept_provider_tag else "yes",
            design_holds=kept_provider_tag,
        ),
    ]


def what_rollback_sends(session: Session, probe: Stack, template: Template) -> Finding:
    probe.deploy(template, "UPDATE_ROLLBACK_COMPLETE", Generation="new")

    requests = list(receive_all(session, probe.output("RequestQueue")))
    reverse_update, delete_new = "Update new to old", "Delete new"
    rollback = [r for r in requests if r not in ("Create old", "Update old to new")]
    return Finding(
        "What does a rollback send after an Update that returned a new physical id?",
        ", then ".join(rollback) or "nothing",
        design_holds=bool(rollback) and set(rollback) <= {reverse_update, delete_new},
    )


def resize_needs_more(session: Session, probe: Stack, fleet: Fleet) -> list[Finding]:
    found = fleet.group()["LaunchTemplate"]

    def use(version: str) -> None:
        fleet.autoscaling.update_auto_scaling_group(
            AutoScalingGroupName=fleet.group_name,
            LaunchTemplate={"LaunchTemplateId": found["LaunchTemplateId"], "Version": version},
        )

    numbered = resize(session, probe, fleet, "a numbered")
    # A CloudFormation template can't ask for $Latest, but other tools' groups have it.
    use("$Latest")
    latest = resize(session, probe, fleet, "a $Latest")
    use(found["Version"])
    return [numbered, latest]


def resize(session: Session, probe: Stack, fleet: Fleet, version: str) -> Finding:
    question = (
        f"Does resizing a group with {version} launch template version need "
        "ec2:RunInstances or iam:PassRole?"
    )
    credentials = session.client("sts").assume_role(
        RoleArn=probe.output("ResizeRole"), RoleSessionName=TAG_KEY
    )["Credentials"]
    autoscaling = session.client(
        "autoscaling",
        aws_access_key_id=credentials["AccessKeyId"],
        aws_secret_access_key=credentials["SecretAccessKey"],
        aws_session_token=credentials["SessionToken"],
    )
    group = fleet.group()
    try:
        for extra in (1, 0):
            autoscaling.update_auto_scaling_group(
                AutoScalingGroupName=fleet.group_name,
                MinSize=group["MinSize"],
                MaxSize=group["MaxSize"] + extra,
                DesiredCapacity=group["DesiredCapacity"],
            )
    except ClientError as error:
        return Finding(question, f"the call was refused: {error}", design_holds=False)
    return Finding(question, "no", design_holds=True)
