"""What the header of examples/existing.yaml promises. MiniStack can't make the others' fleets."""

import pytest

import fleet
from cloud import ROOT, Stack
from simulated import control_simulator, deploy_plain_template, running_tasks, seed_provider


@pytest.mark.parametrize("attached", [["blue"], ["blue", "green"]], ids=["new", "adopted"])
def test_deleting_the_stack_of_existing_things_touches_no_instance(attached, cloud_with_simulator):
    cloud = cloud_with_simulator
    deploy_plain_template(cloud)
    control_simulator(cloud, "seed", {"clusters": [{"name": "demo"}]})
    seed_provider(cloud, "blue")
    seed_provider(cloud, "green")
    cloud.ecs.put_cluster_capacity_providers(
        cluster="demo",
        capacityProviders=attached,
        defaultCapacityProviderStrategy=[{"capacityProvider": "blue", "weight": 1}],
    )
    service = {"cluster": "demo", "name": "web", "desired": 1}
    control_simulator(cloud, "seed", {"services": [service]})
    green = fleet.group_state(cloud, "green")
    template = ROOT / "examples/existing.yaml"
    stack = Stack(cloud, "tuning", template, Cluster="demo", Provider="green", Service="web")

    assert stack.create() == "CREATE_COMPLETE"
    assert list(running_tasks(cloud).values()) == ["green"]

    assert stack.delete() == "DELETE_COMPLETE"
    assert fleet.group_state(cloud, "green") == green
    assert set(fleet.registered(cloud, "demo").values()) == {"ACTIVE"}
    assert list(running_tasks(cloud).values()) == ["blue"]
    assert fleet.attached(cloud, "demo") == {"blue", "green"}
    assert fleet.default_weights(cloud, "demo") == {"blue": 1}
    assert fleet.our_tags(cloud, "demo", ["blue", "green"]) == []
