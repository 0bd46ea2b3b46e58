"""Fixtures for all tests. The user's own index and broker are never touched; the cache is shared."""

import os
import signal
from pathlib import Path

import pytest

from replik.workers import kernels
from replik.workers.settings import Settings

for name in [name for name in os.environ if name.startswith("REPLIK_") and name != "REPLIK_CACHE"]:
    del os.environ[name]
kernels.configure(Settings.load())
# A shell's background job ignores Ctrl-C, and so would the commands that these tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One running service for all tests that can share it. Its extractors obey tests/sabotage."""
    from tests.services import Rig, quick_settings

    rig = Rig(quick_settings(tmp_path_factory.mktemp("service"), file_timeout=3))
    rig.environment["PYTHONPATH"] = str(Path(__file__).parent / "sabotage")
    with rig:
        yield rig
    rig.catalog.close()


@pytest.fixture
def drop(service, request):
    """A folder of this test's own, below the one that the shared service watches."""
    folder = service.settings.folders[0] / request.node.name
    folder.mkdir()
    return folder


@pytest.fixture(scope="session")
def valkey_server():
    from replik.ops.service.valkey import find_server

    return find_server(Settings.load().cache, print)
