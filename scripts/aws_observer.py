"""The code of a custom resource that reports what CloudFormation's reads show while it waits."""

import json
import os
import urllib.request
from collections.abc import Callable
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError

Json = dict[str, Any]

# The Delete of a deletion with this token fails. Any other succeeds, so the cleanup always can.
FAILING_TOKEN = "fail-this-deletion"
EVENT_FIELDS = ("LogicalResourceId", "PhysicalResourceId", "ResourceStatus")


def attempt(read: Callable[[], Any]) -> Any:
    """A refused read is a result too, and gives None."""
    try:
        return read()
    except ClientError as error:
        if error.response["Error"]["Code"] in ("ValidationError", "ChangeSetNotFound"):
            return None
        raise


def observe(stack_id: str, logical_id: str) -> Json:
    client = boto3.client("cloudformation", config=Config(retries={"mode": "standard"}))
    stack = client.describe_stacks(StackName=stack_id)["Stacks"][0]
    root = client.describe_stacks(StackName=stack.get("RootId", stack_id))["Stacks"][0]
    root_events = client.describe_stack_events(StackName=root["StackId"])["StackEvents"]
    pages = client.get_paginator("describe_stack_events").paginate(StackName=stack_id)
    newest_first = [event for page in pages for event in page["StackEvents"]]
    change_set = stack.get("ChangeSetId")
    return {
        "stack": stack,
        "root": root,
        "token": root_events[0].get("ClientRequestToken"),
        "events": [[event.get(key) for key in EVENT_FIELDS] for event in reversed(newest_first)],
        "resources": client.list_stack_resources(StackName=stack_id)["StackResourceSummaries"],
        "template": client.get_template(StackName=stack_id, TemplateStage="Processed").get(
            "TemplateBody"
        ),
        "own": attempt(
            lambda: client.describe_stack_resources(
                StackName=stack_id, LogicalResourceId=logical_id
            )["StackResources"]
        ),
        "changes": change_set
        and attempt(lambda: client.describe_change_set(ChangeSetName=change_set)["Changes"]),
    }


def report(event: Json) -> Json:
    properties = event["ResourceProperties"]
    seen = {
        "request": event["RequestType"],
        "resource": event["LogicalResourceId"],
        "id": event.get("PhysicalResourceId"),
    }
    if "Reads" in properties:
        seen |= observe(properties["Reads"], event["LogicalResourceId"])
    boto3.client("sqs").send_message(
        QueueUrl=os.environ["QUEUE"],
        MessageBody=json.dumps(seen, default=lambda time: time.isoformat(timespec="milliseconds")),
        MessageGroupId="requests",
        MessageDeduplicationId=event["RequestId"],
    )
    return seen


def handler(event: Json, _context: object) -> None:
    kind, asked = event["RequestType"], event["ResourceProperties"]["Id"]
    fails = (kind, asked) == ("Create", "broken")
    # It answers whatever happens, so that a fault here can't hold up the stack's deletion.
    try:
        seen = report(event)
        fails |= (kind, seen["resource"], seen.get("token")) == ("Delete", "Watcher", FAILING_TOKEN)
    finally:
        answer = {key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")}
        answer["PhysicalResourceId"] = event["PhysicalResourceId"] if kind == "Delete" else asked
        answer["Status"] = "FAILED" if fails else "SUCCESS"
        answer["Reason"] = "As check-on-aws intends."
        body, headers = json.dumps(answer).encode(), {"Content-Type": ""}
        request = urllib.request.Request(event["ResponseURL"], body, headers, method="PUT")
        urllib.request.urlopen(request).close()
