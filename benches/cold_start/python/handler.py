"""A small custom resource, behind the least that can pass for Lambda's runtime client."""

import http.client
import json
import os
from types import SimpleNamespace
from typing import Any

import boto3
from crhelper import CfnResource  # type: ignore[import-not-found]

helper = CfnResource(log_level="INFO")
cloudformation = boto3.client("cloudformation")
ecs = boto3.client("ecs")
scaling = boto3.client("autoscaling")


def check_stack(event: dict[str, Any]) -> None:
    (stack,) = cloudformation.describe_stacks(StackName=event["StackId"])["Stacks"]
    if not stack["StackStatus"].endswith("_IN_PROGRESS"):
        raise RuntimeError("The stack is not waiting for this request.")


def attach(event: dict[str, Any], _context: object) -> None:
    check_stack(event)
    properties = event["ResourceProperties"]
    (cluster,) = ecs.describe_clusters(clusters=[properties["Cluster"]])["clusters"]
    ecs.put_cluster_capacity_providers(
        cluster=properties["Cluster"],
        capacityProviders=sorted({*cluster["capacityProviders"], *properties["CapacityProviders"]}),
        defaultCapacityProviderStrategy=cluster["defaultCapacityProviderStrategy"],
    )


def scale_to_zero(event: dict[str, Any], _context: object) -> None:
    check_stack(event)
    names = event["ResourceProperties"]["CapacityProviders"]
    for provider in ecs.describe_capacity_providers(capacityProviders=names)["capacityProviders"]:
        group = provider["autoScalingGroupProvider"]["autoScalingGroupArn"].split("/")[-1]
        scaling.update_auto_scaling_group(AutoScalingGroupName=group, MinSize=0, MaxSize=0)


helper.create(attach)
helper.update(attach)
helper.delete(scale_to_zero)

runtime = http.client.HTTPConnection(os.environ["AWS_LAMBDA_RUNTIME_API"])
runtime.request("GET", "/2018-06-01/runtime/invocation/next")
context = SimpleNamespace(aws_request_id="request", get_remaining_time_in_millis=lambda: 900_000)
helper(json.load(runtime.getresponse()), context)
