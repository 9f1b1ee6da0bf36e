"""How long `ecs-capacity` takes on a small and a large cluster, against the simulator on a port."""

import statistics
import subprocess
import time
from pathlib import Path

from busy_cluster import CLUSTER, STACK, busy_cluster
from loopback import Runtime, aws_environment, running
from report import print_table

COMMANDS = [["status", CLUSTER], ["preview-delete", CLUSTER, "--stack", STACK]]
# On the large cluster the call budget sets the time, so one run tells it.
RUNS_BY_INSTANCES = {10: 5, 5000: 1}


def attach_provider(bootstrap: Path, url: str) -> None:
    runtime = Runtime()
    with runtime.serving(), running([str(bootstrap)], aws_environment(url) | runtime.environment):
        runtime.send()
        runtime.await_success(60)


def time_command(command: list[str], url: str) -> float:
    started = time.perf_counter()
    subprocess.run(
        command, env=aws_environment(url), stdout=subprocess.PIPE, check=True, timeout=600
    )
    return time.perf_counter() - started


def report(ecs_capacity: Path, bootstrap: Path, simulator: Path) -> None:
    rows = []
    for instances, runs in RUNS_BY_INSTANCES.items():
        with busy_cluster(simulator, instances) as url:
            attach_provider(bootstrap, url)
            for arguments in COMMANDS:
                times = [time_command([str(ecs_capacity), *arguments], url) for _ in range(runs)]
                seconds = f"{statistics.median(times):.2f}"
                rows.append([f"`{arguments[0]}`", str(instances), str(runs), seconds])
    print_table("`ecs-capacity`", ["Command", "Instances", "Runs", "Median, seconds"], rows)
