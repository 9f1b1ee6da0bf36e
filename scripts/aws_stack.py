"""A throwaway CloudFormation stack, for check-on-aws."""

from __future__ import annotations

import io
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ruamel.yaml import YAML

if TYPE_CHECKING:
    from boto3 import Session
    from mypy_boto3_cloudformation.type_defs import StackTypeDef

POLL_SECONDS = 3
QUIET_QUEUE_SECONDS = 5
STACK_TIMEOUT_SECONDS = 2 * 3600

Template = dict[str, Any]


class CheckError(Exception):
    """The check can't go on."""


def wait_until(what: str, is_done: Callable[[], bool], timeout_seconds: int = 600) -> None:
    deadline = time.monotonic() + timeout_seconds
    while not is_done():
        if time.monotonic() > deadline:
            raise CheckError(f"gave up waiting for {what} after {timeout_seconds} s")
        time.sleep(POLL_SECONDS)


def load_template(path: Path) -> Template:
    template: Template = YAML().load(path)
    return template


def deploy_request(template: Template, parameters: dict[str, str]) -> dict[str, Any]:
    body, yaml = io.StringIO(), YAML()
    # CloudFormation refuses YAML's aliases.
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(template, body)
    return {
        "TemplateBody": body.getvalue(),
        "Capabilities": ["CAPABILITY_IAM"],
        "Parameters": [{"ParameterKey": k, "ParameterValue": v} for k, v in parameters.items()],
    }


def receive_all(session: Session, queue: str) -> Iterator[str]:
    sqs = session.client("sqs")
    while True:
        reply = sqs.receive_message(QueueUrl=queue, WaitTimeSeconds=QUIET_QUEUE_SECONDS)
        if not (messages := reply.get("Messages")):
            return
        yield messages[0]["Body"]
        sqs.delete_message(QueueUrl=queue, ReceiptHandle=messages[0]["ReceiptHandle"])


class Stack:
    def __init__(self, session: Session, name: str) -> None:
        self.cloudformation = session.client("cloudformation")
        self.name = name
        # Set only by our own Create, so a stack that already had this name is never touched.
        self.id = ""

    def deploy(self, template: Template, ends_as: str, **parameters: str) -> None:
        request = deploy_request(template, parameters)
        if self.id:
            self.cloudformation.update_stack(StackName=self.id, **request)
        else:
            self.id = self.cloudformation.create_stack(StackName=self.name, **request)["StackId"]
        self._expect(ends_as)

    def execute_change_set(self, template: Template, ends_as: str, **parameters: str) -> None:
        change_set = self.cloudformation.create_change_set(
            StackName=self.name,
            ChangeSetName="check",
            IncludeNestedStacks=True,
            **deploy_request(template, parameters),
        )["Id"]

        def is_ready() -> bool:
            found = self.cloudformation.describe_change_set(ChangeSetName=change_set)
            return found["Status"] in ("CREATE_COMPLETE", "FAILED")

        wait_until("the change set", is_ready)
        before = self._describe()
        self.cloudformation.execute_change_set(ChangeSetName=change_set)
        # The stack still has the last operation's status for a moment.
        wait_until("the change set to run", lambda: self._describe() != before)
        self._expect(ends_as)

    def try_to_delete(self, token: str) -> None:
        """It may end as DELETE_FAILED."""
        self.cloudformation.delete_stack(StackName=self.id, ClientRequestToken=token)
        self._wait()

    def delete(self) -> None:
        self._wait()
        self.cloudformation.delete_stack(StackName=self.id)
        self._expect("DELETE_COMPLETE")

    def output(self, key: str) -> str:
        return next(o["OutputValue"] for o in self._describe()["Outputs"] if o["OutputKey"] == key)

    def failures(self) -> list[str]:
        """Includes those in an update's cleanup, which the stack's status hides."""
        pages = self.cloudformation.get_paginator("describe_stack_events")
        return [
            f"{event['LogicalResourceId']}: {event.get('ResourceStatusReason')}"
            for page in pages.paginate(StackName=self.id)
            for event in page["StackEvents"]
            if event["ResourceStatus"].endswith("_FAILED")
        ]

    def _describe(self) -> StackTypeDef:
        return self.cloudformation.describe_stacks(StackName=self.id)["Stacks"][0]

    def _wait(self) -> None:
        wait_until(
            f"stack {self.name}",
            lambda: not self._describe()["StackStatus"].endswith("_IN_PROGRESS"),
            STACK_TIMEOUT_SECONDS,
        )

    def _expect(self, expected: str) -> None:
        print(f"Waiting for {self.name} to reach {expected}", flush=True)
        self._wait()
        if (status := self._describe()["StackStatus"]) != expected:
            raise CheckError(f"stack {self.name} ended as {status}: {self.failures()}")


@contextmanager
def temporary_stack(session: Session, name: str) -> Iterator[Stack]:
    # Left to themselves, `kill` and a closed terminal end Python without running `finally`.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # As it is under nohup.
            signal.signal(number, signal.default_int_handler)
    stack = Stack(session, name)
    try:
        yield stack
    finally:
        if stack.id:
            stack.delete()
