"""Puts questions to @cloud-copilot/iam-simulate, which knows each action's resources and keys."""

import json
import subprocess
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

Context = dict[str, list[str]]

# These stand in a policy for what differs between the scenarios' stacks.
STACK_ID, ROOT_NAME = "<stack id>", "<root stack name>"


@dataclass(frozen=True)
class Check:
    """One question to IAM, and the scenario that raised it."""

    scenario: str
    cluster: str
    resource_type: str
    stack_id: str
    action: str
    resource: str
    context: Context


@dataclass(frozen=True)
class Statement:
    policy: str
    fields: dict[str, Any]

    @property
    def actions(self) -> list[str]:
        actions = self.fields["Action"]
        return [actions] if isinstance(actions, str) else actions

    def deployed_with(self, stack_id: str) -> Any:
        # No scenario's root stack has a hyphen in its name, and a nested stack's starts with it.
        root_name = stack_id.split("/")[1].split("-")[0]
        text = json.dumps(self.fields)
        return json.loads(text.replace(STACK_ID, stack_id).replace(ROOT_NAME, root_name))


def allowing(role: list[Statement], checks: list[Check]) -> list[list[Statement]]:
    """For each check, the statements that allow it: none if it is denied."""
    questions = [
        {
            "statements": [statement.deployed_with(stack_id) for statement in role],
            "checks": [vars(check) for check in of_one_stack],
        }
        for stack_id, of_one_stack in groupby(checks, lambda check: check.stack_id)
    ]
    command = ["node", Path(__file__).parent / "simulate.mjs"]
    answers = subprocess.check_output(command, input=json.dumps(questions), text=True)
    return [[role[position] for position in positions] for positions in json.loads(answers)]


def allowed(role: list[Statement], checks: list[Check]) -> list[Check]:
    assert checks
    return [check for check, by in zip(checks, allowing(role, checks), strict=True) if by]


def denied(role: list[Statement], checks: list[Check]) -> list[Check]:
    assert checks
    return [check for check, by in zip(checks, allowing(role, checks), strict=True) if not by]
