"""Judges what CloudFormation's reads showed against what the function assumes of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

from aws_facts import Finding
from aws_history import CHANGED, CREATED, POLICIES, ROLLED_BACK, History
from aws_observer import Json

CLEANUP = "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS"
ROLLBACK_CLEANUP = "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS"


def judge(history: History) -> list[Finding]:
    findings = [
        *during("Create", history.create, "a Create", while_waiting),
        *during("Update", history.change_set, "an Update", while_waiting),
        *during("Delete", history.change_set, "an update's cleanup", in_cleanup),
        *during("Delete", history.rollback, "a rollback's cleanup", in_rollback_cleanup),
        *during("Delete", history.direct_update, "a direct update's cleanup", after_change_set),
        *during("Delete", history.retried_deletion, "a retried deletion", in_retried_deletion),
        *governing_policies(history),
    ]
    if history.is_nested:
        findings += during("Update", history.change_set, "a sibling's Update", waits, "Sibling")
    shape = "Nested" if history.is_nested else "Flat"
    return [replace(it, question=f"{shape} stack, {it.question}") for it in findings]


def during(
    request: str,
    reports: list[Json],
    moment: str,
    questions: Callable[[Json], Iterator[Finding]],
    resource: str = "Watcher",
) -> list[Finding]:
    seen = next((r for r in reports if (r["request"], r["resource"]) == (request, resource)), None)
    if seen is None:
        return [Finding(f"in {moment}: was it observed?", "no", design_holds=False)]
    return [replace(it, question=f"in {moment}: {it.question}") for it in questions(seen)]


def while_waiting(seen: Json) -> Iterator[Finding]:
    stack = seen["stack"]
    yield statuses(seen, f"{seen['request'].upper()}_IN_PROGRESS")
    began = stack.get("LastUpdatedTime", stack["CreationTime"])
    shown = [(it["ResourceStatus"], it["Timestamp"]) for it in seen["own"] or []]
    yield Finding(
        "does the resource's status or Timestamp show that it hasn't finished?",
        f"{shown or 'it is not listed'}, in an operation that began at {began}",
        design_holds=all(status.endswith("_IN_PROGRESS") or at < began for status, at in shown),
    )


def in_cleanup(seen: Json) -> Iterator[Finding]:
    yield statuses(seen, CLEANUP)
    yield from heading_for(seen, CHANGED, left=CREATED)
    actions = {
        change["LogicalResourceId"]: change.get("PolicyAction")
        for change in (item["ResourceChange"] for item in seen["changes"] or [])
        if change["Action"] == "Remove"
    }
    expected = {f"Removed{CREATED}": "Delete", f"Kept{CREATED}": "Retain"}
    yield Finding(
        "can the change set be read, with each removal's PolicyAction?",
        str(actions) if seen["changes"] else "no",
        design_holds=expected.items() <= actions.items(),
    )


def in_rollback_cleanup(seen: Json) -> Iterator[Finding]:
    yield statuses(seen, ROLLBACK_CLEANUP)
    yield from heading_for(seen, CHANGED, left=ROLLED_BACK)


def after_change_set(seen: Json) -> Iterator[Finding]:
    lingering = seen["stack"].get("ChangeSetId")
    yield Finding(
        "does an earlier update's ChangeSetId linger?",
        f"yes, and it {'can' if seen['changes'] else 'cannot'} be read" if lingering else "no",
        design_holds=None,
    )


def in_retried_deletion(seen: Json) -> Iterator[Finding]:
    yield statuses(seen, "DELETE_IN_PROGRESS")
    stack_id = seen["stack"]["StackId"]
    own = [status for _, physical_id, status in seen["events"] if physical_id == stack_id][-3:]
    yield Finding(
        "do the stack's own events show the earlier DELETE_FAILED?",
        ", then ".join(own),
        design_holds=own[-2:] == ["DELETE_FAILED", "DELETE_IN_PROGRESS"],
    )


def waits(seen: Json) -> Iterator[Finding]:
    own, root = seen["stack"]["StackStatus"], seen["root"]["StackStatus"]
    yield Finding(
        "does the root's status show that the cleanup hasn't begun?",
        f"the nested stack is {own}, and the root {root}",
        design_holds="RootId" in seen["stack"] and root == "UPDATE_IN_PROGRESS",
    )


def statuses(seen: Json, expected: str) -> Finding:
    own, root = seen["stack"]["StackStatus"], seen["root"]["StackStatus"]
    return Finding(
        f"are the stack and its root {expected}?",
        f"the stack is {own}, and the root {root}",
        design_holds=own == root == expected,
    )


def heading_for(seen: Json, generation: int, left: int) -> Iterator[Finding]:
    """What a cleanup shows, when the stack keeps one generation and deletes what is `left`."""
    template = seen["template"]
    text = template["Description"] if isinstance(template, dict) else template
    (parameter,) = seen["stack"]["Parameters"]
    in_template = f"generation {generation}" in text
    yield Finding(
        "are the template and the parameters those that the stack keeps?",
        f"the template {'is' if in_template else 'is not'}; Generation is "
        f"{parameter['ParameterValue']}, and the stack keeps {generation}",
        design_holds=in_template and parameter["ParameterValue"] == str(generation),
    )

    listed = {it["LogicalResourceId"]: it.get("PhysicalResourceId", "") for it in seen["resources"]}
    replaced = listed.get("Replaced", "")
    yield Finding(
        "is a replaced resource listed with the id that it keeps?",
        replaced or "it is not listed",
        design_holds=replaced.endswith(f"-{generation}"),
    )
    is_listed = f"Removed{left}" in listed
    yield Finding(
        "is a removed resource still listed?", "yes" if is_listed else "no", design_holds=is_listed
    )

    # A rollback's events follow the failed update's, and both count.
    steps = [
        (status, (physical_id or "").rpartition("-")[2])
        for logical_id, physical_id, status in this_update(seen)
        if logical_id == "Replaced"
    ]
    old, new = sorted((generation, left))
    yield Finding(
        "do events show the replacement as UPDATE_IN_PROGRESS with the old id, then the new id?",
        ", ".join(f"{status} ({id_ or 'no id'})" for status, id_ in steps) or "there are none",
        design_holds=steps[:1] == [("UPDATE_IN_PROGRESS", str(old))]
        and any(id_ == str(new) for _, id_ in steps[1:]),
    )


def this_update(seen: Json) -> list[list[str]]:
    """The events since the stack's own latest update began. A nested rollback is no new update."""
    events: list[list[str]] = seen["events"]
    began = [seen["stack"]["StackId"], "UPDATE_IN_PROGRESS"]
    starts = [index for index, event in enumerate(events) if event[1:] == began]
    return events[max(starts, default=len(events)) :]


def governing_policies(history: History) -> Iterator[Finding]:
    was_deleted = f"Kept{CREATED}" in deleted(history.change_set, CREATED)
    yield Finding(
        "does the old template's DeletionPolicy keep a removed resource?",
        "no" if was_deleted else "yes",
        design_holds=not was_deleted,
    )
    switched = kept_by("Switched", deleted(history.change_set, CREATED), old=CREATED)
    yield kept("a resource whose Condition turns false", switched, ["old DeletionPolicy"])
    replaced = kept_by("Replaced", deleted(history.change_set, CREATED), old=CREATED)
    yield kept("a replaced resource", replaced, ["new UpdateReplacePolicy"])
    undone = kept_by("Replaced", deleted(history.rollback, ROLLED_BACK), old=CHANGED)
    # The old template is the only one that can be read in a rollback.
    yield kept("a replacement that is rolled back", undone, [f"old {it}" for it in POLICIES])


def deleted(reports: list[Json], generation: int) -> set[str]:
    return {
        r["resource"] for r in reports if (r["request"], r["id"]) == ("Delete", str(generation))
    }


def kept_by(prefix: str, deleted_resources: set[str], old: int) -> list[str]:
    """The template and policy of each Retain that spared its resource a Delete."""
    return [
        f"{'old' if parity == old % 2 else 'new'} {policy}"
        for policy, parity in product(POLICIES, (0, 1))
        if f"{prefix}{policy}{parity}" not in deleted_resources
    ]


def kept(subject: str, found: list[str], assumed: list[str]) -> Finding:
    """It is unsafe only if a Retain that the function doesn't look at keeps the resource."""
    return Finding(
        f"which template's Retain keeps {subject}? (It assumes: {' or '.join(assumed)}.)",
        ", ".join(found) or "none",
        design_holds=set(found) <= set(assumed),
    )
