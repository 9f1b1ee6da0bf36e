"""Measures the release zip in real time, and prints Markdown tables. `benches/run` sets it up."""

import argparse
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import command_line
import first_call
import memory
from first_call import Contender
from loopback import ROOT

PARTS = ["start", "memory", "command-line"]


def describe_machine(zip_path: Path) -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    node = subprocess.check_output(["node", "--version"], text=True).strip()
    return (
        f"Measured on {os.cpu_count()} cores of {processor[1] if processor else 'unknown make'}, "
        f"{platform.system()} on {platform.machine()}, at a load average of "
        f"{os.getloadavg()[0]:.1f}, with Node {node} and Python {platform.python_version()}. "
        f"The zip has {zip_path.stat().st_size:,} bytes.\n"
    )


def baselines(node_bundle: Path) -> list[Contender]:
    # Left to itself, Node trusts a built-in list, and spends time warning about its own age.
    node = [shutil.which("node") or "node", "--use-openssl-ca", "--no-warnings", str(node_bundle)]
    python = [sys.executable, str(Path(__file__).parent / "python/handler.py")]
    return [
        Contender("Node, SDK v3, bundled and minified", node, goal=10),
        Contender("Python, crhelper and boto3", python, goal=25),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--zip", type=Path, default=ROOT / "dist/bootstrap.zip")
    parser.add_argument("--simulator", type=Path, default=ROOT / "target/debug/simulator")
    parser.add_argument("--ecs-capacity", type=Path, default=ROOT / "target/debug/ecs-capacity")
    parser.add_argument("--node-bundle", type=Path, default=ROOT / ".tools/bench/handler.cjs")
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--rounds", type=int, default=41)
    parser.add_argument("--teardown-seconds", type=float, default=600)
    options = parser.parse_args()
    parts = [options.only] if options.only else PARTS

    print(describe_machine(options.zip))
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(options.zip) as archive:
        bootstrap = Path(archive.extract("bootstrap", folder))
        bootstrap.chmod(0o755)
        if "start" in parts:
            ours = Contender("This function", [str(bootstrap)])
            first_call.report(ours, baselines(options.node_bundle), options.rounds, Path(folder))
        if "memory" in parts:
            memory.report(bootstrap, options.simulator, options.teardown_seconds)
        if "command-line" in parts:
            command_line.report(options.ecs_capacity, bootstrap, options.simulator)


if __name__ == "__main__":
    main()
