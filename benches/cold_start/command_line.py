"""How long `ecs-capacity` takes on a small and a large cluster, against the simulator on a port."""

import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from busy_cluster import CLUSTER, STACK, busy_cluster
from loopback import Runtime, aws_environment, running
from report import print_table

PREVIEW = ["preview-delete", CLUSTER, "--stack", STACK]
# Each has a label, and says whether it keeps the cache of the run before it.
COMMANDS = [
    ("`status`", ["status", CLUSTER], False),
    ("`preview-delete`", PREVIEW, False),
    ("`preview-delete` again", PREVIEW, True),
]
# On the large cluster the call budget sets the time, so one run tells it.
RUNS_BY_INSTANCES = {10: 5, 5000: 1}


def attach_provider(bootstrap: Path, url: str) -> None:
    runtime = Runtime()
    with runtime.serving(), running([str(bootstrap)], aws_environment(url) | runtime.environment):
        runtime.send()
        runtime.await_success(60)


def time_command(command: list[str], url: str, cache: Path, keeps_cache: bool) -> float:
    if not keeps_cache:
        shutil.rmtree(cache, ignore_errors=True)
    environment = aws_environment(url) | {"XDG_CACHE_HOME": str(cache)}
    started = time.perf_counter()
    subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True, timeout=600)
    return time.perf_counter() - started


def report(ecs_capacity: Path, bootstrap: Path, simulator: Path) -> None:
    rows = []
    for instances, runs in RUNS_BY_INSTANCES.items():
        with busy_cluster(simulator, instances) as url, tempfile.TemporaryDirectory() as home:
            attach_provider(bootstrap, url)
            for label, arguments, keeps_cache in COMMANDS:
                command, cache = [str(ecs_capacity), *arguments], Path(home, "cache")
                times = [time_command(command, url, cache, keeps_cache) for _ in range(runs)]
                rows.append([label, str(instances), str(runs), f"{statistics.median(times):.2f}"])
    print_table("`ecs-capacity`", ["Command", "Instances", "Runs", "Median, seconds"], rows)
