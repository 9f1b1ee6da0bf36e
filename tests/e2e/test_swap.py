"""MiniStack's CloudFormation drives the packaged function against the simulator's ECS."""

import fleet
from cloud import STACKS, Stack
from simulated import control_simulator, deploy_plain_template, running_tasks, seed_provider

TASKS = 6


def start_service_on_blue(cloud):
    """Returns the stack that attached blue. The provider green is ready, but not attached."""
    deploy_plain_template(cloud)
    control_simulator(cloud, "seed", {"clusters": [{"name": "demo"}]})
    seed_provider(cloud, "blue")
    seed_provider(cloud, "green")
    stack = Stack(cloud, "demo", STACKS / "providers.yaml", Cluster="demo", Provider="blue")
    assert stack.create() == "CREATE_COMPLETE"
    service = {"cluster": "demo", "name": "web", "desired": TASKS}
    control_simulator(cloud, "seed", {"services": [service]})
    assert list(running_tasks(cloud).values()) == ["blue"] * TASKS
    return stack


def test_a_swap_moves_the_service_and_retires_the_old_provider(cloud_with_simulator):
    cloud = cloud_with_simulator
    stack = start_service_on_blue(cloud)
    old_id = stack.physical_id("Providers")
    blue, green = fleet.group_state(cloud, "blue"), fleet.group_state(cloud, "green")

    assert stack.update(Provider="green") == "UPDATE_COMPLETE"
    assert stack.failures() == {}
    assert stack.physical_id("Providers") != old_id
    assert fleet.attached(cloud, "demo") == {"green"}
    assert fleet.default_weights(cloud, "demo") == {"green": 1}
    assert list(running_tasks(cloud).values()) == ["green"] * TASKS
    # No stack made blue's group, so its hosts are drained and left running.
    assert fleet.group_state(cloud, "blue") == blue
    assert fleet.registered(cloud, "demo") == (
        dict.fromkeys(blue["instances"], "DRAINING") | dict.fromkeys(green["instances"], "ACTIVE")
    )
    assert control_simulator(cloud, "state")["violations"] == []


def test_a_swap_that_rolls_back_leaves_both_fleets_untouched(cloud_with_simulator):
    cloud = cloud_with_simulator
    stack = start_service_on_blue(cloud)
    old_id = stack.physical_id("Providers")
    blue, green = fleet.group_state(cloud, "blue"), fleet.group_state(cloud, "green")
    tasks = running_tasks(cloud)

    assert stack.update(Provider="green", Break="yes") == "UPDATE_ROLLBACK_COMPLETE"
    assert list(stack.failures()) == ["Broken"]
    assert stack.physical_id("Providers") == old_id
    assert fleet.attached(cloud, "demo") == {"blue"}
    assert fleet.default_weights(cloud, "demo") == {"blue": 1}
    assert running_tasks(cloud) == tasks
    assert fleet.group_state(cloud, "blue") == blue
    # A rollback drains only groups that it deletes, so green is only detached.
    assert fleet.group_state(cloud, "green") == green
    instances = blue["instances"] | green["instances"]
    assert fleet.registered(cloud, "demo") == dict.fromkeys(instances, "ACTIVE")
    assert control_simulator(cloud, "state")["violations"] == []
