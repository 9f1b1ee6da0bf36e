"""With no OnDelete, what MiniStack's CloudFormation says of a group decides what Delete does."""

import pytest

import fleet
from cloud import STACKS, Stack
from simulated import deploy_plain_template


@pytest.fixture
def cloud(cloud_with_moto):
    deploy_plain_template(cloud_with_moto)
    cloud_with_moto.ecs.create_cluster(clusterName="demo")
    fleet.make_provider_in_moto(cloud_with_moto, "demo", "blue")
    return cloud_with_moto


def stack_that_declares_blue(cloud, logical_id, keep):
    stack = Stack(cloud, "demo", STACKS / "group.yaml", Keep=keep)
    assert stack.create() == "CREATE_COMPLETE"
    fleet.tag_as_declared(cloud, stack.physical_id(logical_id), stack, logical_id)
    assert fleet.attached(cloud, "demo") == {"blue"}
    return stack


def test_a_group_that_the_stack_deletes_is_emptied(cloud):
    stack = stack_that_declares_blue(cloud, "Group", keep="no")

    assert stack.delete() == "DELETE_COMPLETE"
    assert fleet.group_state(cloud, "blue") == fleet.NO_INSTANCES
    assert fleet.registered(cloud, "demo") == {}
    assert fleet.attached(cloud, "demo") == set()


def test_a_group_that_the_stack_retains_is_only_detached(cloud):
    blue = fleet.group_state(cloud, "blue")
    stack = stack_that_declares_blue(cloud, "KeptGroup", keep="yes")

    assert stack.delete() == "DELETE_COMPLETE"
    assert fleet.group_state(cloud, "blue") == blue
    assert fleet.registered(cloud, "demo") == dict.fromkeys(blue["instances"], "ACTIVE")
    assert fleet.attached(cloud, "demo") == set()


def test_a_group_that_no_stack_made_is_drained_and_left_running_with_a_note(cloud):
    blue = fleet.group_state(cloud, "blue")
    stack = Stack(cloud, "demo", STACKS / "providers.yaml", Cluster="demo", Provider="blue")
    assert stack.create() == "CREATE_COMPLETE"

    assert stack.delete() == "DELETE_COMPLETE"
    assert fleet.group_state(cloud, "blue") == blue
    assert fleet.registered(cloud, "demo") == dict.fromkeys(blue["instances"], "DRAINING")
    assert fleet.attached(cloud, "demo") == set()
    assert fleet.group_tags(cloud, "blue")["capacity-providers:note"]
