"""Starts the emulators on free loopback ports, and stops them again."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from cloud import ROOT

HOST = "127.0.0.1"
START_TIMEOUT_SECONDS = 120


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def url(port):
    return f"http://{HOST}:{port}"


def moto(port, environment, directory):
    command = [sys.executable, "-m", "moto.server", "--host", HOST, "--port", str(port)]
    return serving(command, port, environment, directory / "moto.log")


def simulator(port, environment, directory):
    target = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
    command = [target / "debug/simulator", "--port", str(port)]
    return serving(command, port, environment, directory / "simulator.log")


def ministack(port, environment, directory):
    """Its functions inherit `environment`, which is how they find ECS and Auto Scaling."""
    settings = {
        "BIND_HOST": HOST,  # It would listen on every interface.
        "MINISTACK_HOST": HOST,
        "GATEWAY_PORT": str(port),
        "LAMBDA_EXECUTOR": "local",
        "S3_DATA_DIR": str(directory / "s3"),
        "SFTP_ENABLED": "0",
        "IOT_MTLS_ENABLED": "0",
    }
    command = [sys.executable, Path(__file__).parent / "run_ministack.py"]
    return serving(command, port, environment | settings, directory / "ministack.log")


@contextmanager
def serving(command, port, environment, log_path):
    with log_path.open("w") as log:
        # A process group of its own, so that the functions that it starts end with it.
        server = subprocess.Popen(
            command, env=environment, stdout=log, stderr=log, start_new_session=True
        )
    try:
        wait_until_listening(server, port, log_path)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def wait_until_listening(server, port, log_path):
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((HOST, port), timeout=1):
            return
        time.sleep(0.1)
    raise RuntimeError(f"{server.args} did not start:\n{log_path.read_text()}")
