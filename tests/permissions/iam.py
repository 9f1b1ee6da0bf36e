"""As much of IAM's evaluation as the two policies use. Anything else is an error, never a pass."""

import re
from dataclasses import dataclass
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

    def deployed(self, pattern: str) -> str:
        """The pattern, in a policy that was deployed with the stack that sent the request."""
        # No scenario's root stack has a hyphen in its name, and a nested stack's starts with it.
        root_name = self.stack_id.split("/")[1].split("-")[0]
        return pattern.replace(STACK_ID, self.stack_id).replace(ROOT_NAME, root_name)


@dataclass(frozen=True)
class Statement:
    policy: str
    actions: list[str]
    resources: list[str]
    conditions: dict[str, dict[str, Any]]

    @classmethod
    def parse(cls, policy: str, fields: dict[str, Any]) -> "Statement":
        known = {"Sid", "Effect", "Action", "Resource", "Condition"}
        if fields["Effect"] != "Allow" or not known.issuperset(fields):
            raise NotImplementedError(f"can't evaluate {fields}")
        actions, resources = as_list(fields["Action"]), as_list(fields["Resource"])
        return cls(policy, actions, resources, fields.get("Condition", {}))

    def allows(self, check: Check) -> bool:
        # Actions are compared whole, so a wildcard among them shows up as unused.
        return (
            check.action in self.actions
            and any(arn_matches(check.deployed(it), check.resource) for it in self.resources)
            and all(
                holds(operator, as_list(wanted), check.context.get(key, []))
                for operator, keys in self.conditions.items()
                for key, wanted in keys.items()
            )
        )


def is_allowed(statements: list[Statement], check: Check) -> bool:
    return any(statement.allows(check) for statement in statements)


def as_list(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def holds(operator: str, wanted: list[str], given: list[str]) -> bool:
    match operator:
        case "Null":
            return wanted == ["false" if given else "true"]
        case "StringEquals":
            return any(value in wanted for value in given)
        case "ArnLike":
            return any(arn_matches(pattern, arn) for pattern in wanted for arn in given)
        case "ForAllValues:StringLike":
            return all(any(matches(pattern, value) for pattern in wanted) for value in given)
    raise NotImplementedError(f"can't evaluate {operator}")


def arn_matches(pattern: str, arn: str) -> bool:
    """Each of an ARN's six parts is matched on its own."""
    patterns, parts = pattern.split(":", 5), arn.split(":", 5)
    return pattern == "*" or (len(patterns) == len(parts) and all(map(matches, patterns, parts)))


def matches(pattern: str, text: str) -> bool:
    expression = re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".")
    return re.fullmatch(expression, text) is not None
