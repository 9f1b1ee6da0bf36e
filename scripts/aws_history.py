"""Takes a stack through each kind of operation, and collects what aws_observer.py saw of it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from boto3 import Session

from aws_observer import FAILING_TOKEN, Json
from aws_stack import Stack, Template, load_template, receive_all, temporary_stack

HERE = Path(__file__).parent
POLICIES = ("DeletionPolicy", "UpdateReplacePolicy")
# The generations of the template, by the operation that deploys each.
CREATED, CHANGED, ROLLED_BACK, UPDATED = 1, 2, 3, 4


@dataclass(frozen=True)
class History:
    """The observer's reports, by operation."""

    is_nested: bool
    create: list[Json]
    change_set: list[Json]
    rollback: list[Json]
    direct_update: list[Json]
    retried_deletion: list[Json]


def custom(token: str, physical_id: object, **properties: object) -> Template:
    given = {"ServiceToken": token, "ServiceTimeout": 120, "Id": str(physical_id), **properties}
    return {"Type": "Custom::Observed", "Properties": given}


def subjects(token: str, stack_name: str, generation: int) -> Template:
    """Each generation replaces or removes every resource of the one before.

    Only custom resources are ever retained, so nothing is left behind.
    """
    removed = f"Removed{generation}"
    resources: Template = {
        "Replaced": {
            "Type": "AWS::SNS::Topic",
            "Properties": {"TopicName": f"{stack_name}-{generation}"},
        },
        removed: {"Type": "AWS::SNS::Topic"},
        f"Kept{generation}": custom(token, generation) | {"DeletionPolicy": "Retain"},
        # It stands where the function's resource does: its Delete precedes what it depends on.
        "Watcher": custom(token, generation, Reads={"Ref": "AWS::StackId"})
        | {"DependsOn": ["Replaced", removed]},
    }
    # Each has one Retain, in every other generation. So the one that is kept names the policy
    # and the template that govern.
    for policy, parity in product(POLICIES, (0, 1)):
        value = {policy: "Retain" if generation % 2 == parity else "Delete"}
        resources[f"Replaced{policy}{parity}"] = custom(token, generation) | value
        resources[f"Switched{policy}{parity}"] = (
            custom(token, CREATED) | value | {"Condition": "IsFirst"}
        )
    return {
        "Description": f"generation {generation}",
        "Parameters": {"Generation": {"Type": "String"}},
        "Conditions": {"IsFirst": {"Fn::Equals": [{"Ref": "Generation"}, str(CREATED)]}},
        "Resources": resources,
    }


def parent(token: str, child_url: str, generation: int) -> Template:
    child = {"TemplateURL": child_url, "Parameters": {"Generation": {"Ref": "Generation"}}}
    return {
        "Parameters": {"Generation": {"Type": "String"}},
        "Resources": {
            "Child": {"Type": "AWS::CloudFormation::Stack", "Properties": child},
            # It sees the child once that has updated, while the root still updates.
            "Sibling": custom(token, generation, Reads={"Ref": "Child"}),
        },
    }


class Observer:
    def __init__(self, session: Session, stack: Stack) -> None:
        self.session = session
        self.s3 = session.client("s3")
        self.name = stack.name
        self.token = stack.output("ServiceToken")
        self.queue = stack.output("Queue")
        self.bucket = stack.output("Bucket")

    def record(self, is_nested: bool) -> History:
        name = f"{self.name}-{'nested' if is_nested else 'flat'}"

        def deploy(generation: int, ends_as: str) -> list[Json]:
            send = stack.execute_change_set if generation == CHANGED else stack.deploy
            send(self._template(name, generation, is_nested), ends_as, Generation=str(generation))
            return self._reports()

        with temporary_stack(self.session, name) as stack:
            create = deploy(CREATED, "CREATE_COMPLETE")
            change_set = deploy(CHANGED, "UPDATE_COMPLETE")
            rollback = deploy(ROLLED_BACK, "UPDATE_ROLLBACK_COMPLETE")
            direct_update = deploy(UPDATED, "UPDATE_COMPLETE")
            stack.try_to_delete(FAILING_TOKEN)
            self._reports()
        return History(is_nested, create, change_set, rollback, direct_update, self._reports())

    def empty_bucket(self) -> None:
        for item in self.s3.list_objects_v2(Bucket=self.bucket).get("Contents", []):
            self.s3.delete_object(Bucket=self.bucket, Key=item["Key"])

    def _template(self, name: str, generation: int, is_nested: bool) -> Template:
        template = subjects(self.token, name, generation)
        if is_nested:
            key = f"{generation}.json"
            self.s3.put_object(Bucket=self.bucket, Key=key, Body=json.dumps(template).encode())
            url = f"{self.s3.meta.endpoint_url}/{self.bucket}/{key}"
            template = parent(self.token, url, generation)
        if generation == ROLLED_BACK:
            resources = template["Resources"]
            others = [key for key, resource in resources.items() if "Condition" not in resource]
            resources["Broken"] = custom(self.token, "broken") | {"DependsOn": others}
        return template

    def _reports(self) -> list[Json]:
        return [json.loads(body) for body in receive_all(self.session, self.queue)]


@contextmanager
def temporary_observer(session: Session, name: str) -> Iterator[Observer]:
    template = load_template(HERE / "aws-observer.yaml")
    code = template["Resources"]["Observer"]["Properties"]["Code"]
    code["ZipFile"] = (HERE / "aws_observer.py").read_text()
    with temporary_stack(session, name) as stack:
        stack.deploy(template, "CREATE_COMPLETE")
        observer = Observer(session, stack)
        try:
            yield observer
        finally:
            # CloudFormation deletes only an empty bucket.
            observer.empty_bucket()
