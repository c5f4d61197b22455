import os
from pathlib import Path

import httpx
import pytest
from hypothesis import HealthCheck, settings
from support import run_server

# The first example pays for compiling kernels, so there can be no deadline.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="only GPU tests may skip")
    parser.addoption(
        "--slow", action="store_true", help="also test fresh installs and a Ray cluster"
    )


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.option.slow:
        pytest.skip("takes a minute or so: pass --slow")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.option.no_skips and not item.get_closest_marker("gpu"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets and real files, which may not be part of the repository."""
    folder = Path(os.environ.get("POINTSERVE_TEST_DATA", "missing"))
    if not folder.is_dir():
        pytest.skip("POINTSERVE_TEST_DATA does not name a folder of real files")
    return folder


@pytest.fixture(scope="session")
def server():
    with run_server(max_wait=120) as running:
        yield running


@pytest.fixture(scope="session")
def http(server):
    with httpx.Client(base_url=server.url, timeout=120) as client:
        yield client


@pytest.fixture(scope="session")
def open3d():
    return pytest.importorskip("open3d", exc_type=ImportError)
