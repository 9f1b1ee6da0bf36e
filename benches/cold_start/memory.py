"""The peak resident memory of the release binary, against the simulator on a port."""

import queue
import re
import time
from pathlib import Path

from busy_cluster import TASKS_PER_INSTANCE, busy_cluster, start_jobs
from loopback import Runtime, aws_environment, running
from report import print_table, verdict

CREATE_GOAL_MIB, TEARDOWN_GOAL_MIB = 16, 64
INSTANCES = 5000


def peak_mib(process_id: int) -> float:
    found = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{process_id}/status").read_text())
    if found is None:
        raise SystemExit("the function's process has ended")
    return int(found[1]) / 1024


def row(request: str, mib: float, goal: int, is_finished: bool = True) -> list[str]:
    # A run that was cut short can miss the goal, but can't show that it is met.
    result = verdict(mib <= goal) if is_finished or mib > goal else "unknown"
    return [request, f"{mib:.1f}", str(goal), result]


def report(bootstrap: Path, simulator: Path, teardown_seconds: float) -> None:
    runtime = Runtime()
    with (
        busy_cluster(simulator, INSTANCES) as url,
        runtime.serving(),
        running([str(bootstrap)], aws_environment(url) | runtime.environment) as process,
    ):
        runtime.send()
        physical_id = runtime.await_success(60)
        rows = [row("Create", peak_mib(process.pid), CREATE_GOAL_MIB)]

        start_jobs(url, INSTANCES)
        runtime.send(RequestType="Delete", RequestId="delete", PhysicalResourceId=physical_id)
        started, is_finished = time.monotonic(), True
        try:
            runtime.await_success(teardown_seconds)
        except queue.Empty:
            is_finished = False
        request = (
            f"Delete of {INSTANCES:,} instances with {INSTANCES * TASKS_PER_INSTANCE:,} tasks, "
            f"{'done in' if is_finished else 'cut short at'} {time.monotonic() - started:.0f} s"
        )
        rows.append(row(request, peak_mib(process.pid), TEARDOWN_GOAL_MIB, is_finished))
    print_table("Peak memory", ["Request", "MiB", "Goal", "Result"], rows)
