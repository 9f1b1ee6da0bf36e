"""The simulator on a port, with a busy fleet shaped like that of the simulated benchmarks."""

import json
import subprocess
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loopback import Json, running

# The names in events/create.json.
STACK, CLUSTER, PROVIDER = "demo", "demo", "demo-blue"
TASKS_PER_INSTANCE = 10


def seed(url: str, resources: Json) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.open(f"{url}/_simulator/seed", json.dumps(resources).encode()).close()


def group(name: str, instances: int, slots: int) -> Json:
    sizes = {"desired": instances, "max": instances}
    return {"name": name, "cluster": CLUSTER, "slots": slots, "protected": True, **sizes}


@contextmanager
def busy_cluster(simulator: Path, instances: int) -> Iterator[str]:
    """Gives the simulator's URL. Each instance has 8 service tasks, and room for 2 jobs."""
    with running([str(simulator)], {}, stdout=subprocess.PIPE) as process:
        assert process.stdout
        url = process.stdout.readline().decode().strip()
        services = [
            {"cluster": CLUSTER, "name": f"service-{index}", "desired": 80}
            for index in range(instances // 10)
        ]
        fleet = {
            "clusters": [{"name": CLUSTER}],
            "groups": [group("hosts", instances, TASKS_PER_INSTANCE)],
            "providers": [{"name": PROVIDER, "group": "hosts"}],
            "services": services,
        }
        seed(url, fleet)
        # After the services, so that all their tasks start on the fleet that goes.
        seed(url, {"groups": [group("staying", instances // 5, 40)]})
        yield url


def start_jobs(url: str, instances: int) -> None:
    time = {"secs": 30, "nanos": 0}
    job = {"cluster": CLUSTER, "family": "job", "provider": PROVIDER, "runs_for": time}
    seed(url, {"tasks": [job] * 2 * instances})
