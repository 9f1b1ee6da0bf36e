"""How scripts/check-on-aws judges reads. The reports are written to AWS's documented shapes."""

import importlib

import pytest

from cloud import ROOT

STACK = "arn:aws:cloudformation:us-east-1:123456789012:stack/check/1"
BEFORE, BEGAN, AFTER = (f"2027-01-01T12:0{minute}:00.000+00:00" for minute in range(3))
SUBJECTS = ["DeletionPolicy0", "DeletionPolicy1", "UpdateReplacePolicy0", "UpdateReplacePolicy1"]


@pytest.fixture
def broken(monkeypatch):
    """Gives the questions whose answers break the design."""
    monkeypatch.syspath_prepend(ROOT / "scripts")
    reads = importlib.import_module("aws_reads")

    def judge(reports):
        findings = reads.judge(reads.History(is_nested=True, **reports))
        return [finding.question for finding in findings if finding.design_holds is False]

    return judge


def seen(request, status, resource="Watcher", **reads):
    stack = {
        "StackId": STACK,
        "RootId": "root",
        "StackStatus": status,
        "CreationTime": BEFORE,
        "LastUpdatedTime": BEGAN,
        "Parameters": [{"ParameterKey": "Generation", "ParameterValue": "2"}],
    }
    report = {"request": request, "resource": resource, "id": None, "changes": None}
    own = [{"ResourceStatus": status, "Timestamp": AFTER}]
    return report | {"stack": stack, "root": {"StackStatus": status}, "own": own} | reads


def cleanup(status, old, new, left):
    return seen(
        "Delete",
        status,
        template={"Description": "generation 2"},
        resources=[
            {"LogicalResourceId": "Replaced", "PhysicalResourceId": "topic-2"},
            {"LogicalResourceId": f"Removed{left}", "PhysicalResourceId": "topic"},
        ],
        events=[
            ["Replaced", "topic-1", "CREATE_COMPLETE"],
            ["check", STACK, "UPDATE_IN_PROGRESS"],
            ["Replaced", f"topic-{old}", "UPDATE_IN_PROGRESS"],
            ["Replaced", f"topic-{new}", "UPDATE_COMPLETE"],
        ],
        changes=[
            {"ResourceChange": {"Action": "Remove", "LogicalResourceId": name, "PolicyAction": it}}
            for name, it in [("Removed1", "Delete"), ("Kept1", "Retain")]
        ],
    )


def deletes(prefix, physical_id, but):
    names = [prefix + subject for subject in SUBJECTS if subject != but]
    return [{"request": "Delete", "resource": name, "id": physical_id} for name in names]


@pytest.fixture
def reports():
    """As the function assumes them. In each list, the Watcher's last request comes first."""
    retried = [["check", STACK, f"DELETE_{it}"] for it in ("IN_PROGRESS", "FAILED", "IN_PROGRESS")]
    return {
        "create": [seen("Create", "CREATE_IN_PROGRESS")],
        "change_set": [
            cleanup("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", old=1, new=2, left=1),
            seen("Update", "UPDATE_IN_PROGRESS"),
            seen("Update", "UPDATE_IN_PROGRESS", "Sibling"),
            *deletes("Switched", "1", but="DeletionPolicy1"),
            *deletes("Replaced", "1", but="UpdateReplacePolicy0"),
        ],
        "rollback": [
            cleanup("UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS", old=2, new=3, left=3),
            *deletes("Replaced", "3", but=None),
        ],
        "direct_update": [seen("Delete", "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS")],
        "retried_deletion": [seen("Delete", "DELETE_IN_PROGRESS", events=retried)],
    }


def test_the_assumed_reads_break_nothing(broken, reports):
    assert broken(reports) == []


def test_a_status_left_by_an_earlier_operation_breaks_nothing(broken, reports):
    reports["change_set"][1]["own"] = [{"ResourceStatus": "CREATE_COMPLETE", "Timestamp": BEFORE}]
    assert broken(reports) == []


@pytest.mark.parametrize(
    ("path", "value", "question"),
    [
        (("create", 0, "own", 0, "ResourceStatus"), "CREATE_COMPLETE", "hasn't finished"),
        (("change_set", 0, "root", "StackStatus"), "UPDATE_IN_PROGRESS", "and its root"),
        (("change_set", 0, "template"), "Description: generation 1", "are the template"),
        (("change_set", 0, "resources", 0, "PhysicalResourceId"), "topic-1", "the id that it"),
        (("change_set", 0, "resources", 1, "LogicalResourceId"), "Other", "still listed"),
        (("change_set", 0, "events", 2, 1), "", "show the replacement"),
        (("change_set", 0, "events", 3, 1), "topic-1", "show the replacement"),
        (("change_set", 0, "changes"), None, "PolicyAction"),
        (("change_set", 0, "changes", 1, "ResourceChange", "PolicyAction"), None, "PolicyAction"),
        (("change_set", 2, "root", "StackStatus"), "UPDATE_COMPLETE", "hasn't begun"),
        (("change_set", 3, "id"), "other", "Condition turns false"),
        (("change_set", -1, "id"), "other", "keeps a replaced resource"),
        (("rollback", 0, "stack", "Parameters", 0, "ParameterValue"), "3", "the parameters"),
        (("rollback", -1, "id"), "other", "is rolled back"),
        (("retried_deletion", 0, "events", 1, 1), "resource", "earlier DELETE_FAILED"),
        (("retried_deletion",), [], "was it observed"),
    ],
)
def test_each_other_answer_breaks_its_own_question(path, value, question, broken, reports):
    holder = reports
    for step in path[:-1]:
        holder = holder[step]
    holder[path[-1]] = value
    (found,) = broken(reports)
    assert question in found
