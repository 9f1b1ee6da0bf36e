"""Gives each test an emulated account of its own. `make test-e2e` builds what they deploy."""

from contextlib import contextmanager

import pytest

import servers
from cloud import Cloud, isolated_environment


@contextmanager
def emulated_cloud(fleet_server, directory):
    port, fleet_port = servers.free_port(), servers.free_port()
    environment = isolated_environment(
        directory / "home", servers.url(port), servers.url(fleet_port)
    )
    with (
        fleet_server(fleet_port, environment, directory),
        servers.ministack(port, environment, directory),
    ):
        cloud = Cloud(environment)
        yield cloud
        # pytest shows this only for a test that failed.
        print(*cloud.function_logs(), sep="\n")


@pytest.fixture
def cloud_with_moto(tmp_path):
    with emulated_cloud(servers.moto, tmp_path) as cloud:
        yield cloud


@pytest.fixture
def cloud_with_simulator(tmp_path):
    with emulated_cloud(servers.simulator, tmp_path) as cloud:
        yield cloud
