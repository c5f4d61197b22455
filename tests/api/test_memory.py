"""The memory bound, and the containers' limits on it."""

import asyncio
import re
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.responses import Response
from support import CHAIR, ROOT, pcd

from pointserve.api import memory
from pointserve.api.admission import Admission
from pointserve.api.metrics import Metrics
from pointserve.api.service import Service
from pointserve.errors import TooLarge
from pointserve.formats import Limits, read_cloud
from pointserve.settings import Settings
from pointserve.tasks.clock import Clock
from pointserve.tasks.engine import Engine

COUNTS = st.integers(1, 10**9)


@pytest.mark.parametrize(
    "name", ["compose.yaml", "docker/compose.gpu.yaml", "docker/kubernetes.yaml"]
)
def test_a_containers_limit_covers_the_bound(name):
    limit = re.search(r"(?:mem_limit|limits): .*?(\d+)(?:g|Gi)", (ROOT / name).read_text())
    assert int(limit[1]) * 2**30 >= memory.bound(Settings())


def test_the_manual_states_the_bound():
    stated = f"**{memory.bound(Settings()) / 2**30:.1f} GiB**"
    assert stated in (ROOT / "docs/deployment.md").read_text()


@given(COUNTS, st.builds(Limits, COUNTS, COUNTS, COUNTS))
def test_limits_rise_to_the_configured_ones(size, most):
    tried = list(memory.rising_limits(size, most))
    assert tried[-1] == most
    assert all(a <= b for a, b in pairwise(map(memory.working_bytes, tried)))


def test_a_compressed_file_is_read_only_with_memory_for_what_it_expands_to():
    data = pcd(np.ones((600_000, 3), np.float32), "binary_compressed")
    assert len(data) < memory.SMALL.bytes
    admission, granted = Admission(Settings(), 1, Metrics()), []

    def work(limits):
        read_cloud(data, limits)
        granted.append(memory.working_bytes(limits))
        return Response()

    assert asyncio.run(admission.compute(len(data), work, None)).status_code == 200
    admission.close()
    needed = 600_000 * memory.BYTES_PER_POINT + memory.TILE_BYTES
    assert len(granted) == 1 and needed <= granted[0] < 2 * needed


def test_the_engine_keeps_to_a_requests_limits():
    service = Service(Settings(), Engine(Settings(device="cpu")), None, None)
    with pytest.raises(TooLarge, match="limit is 99"):
        service.engine_within(Limits(points=99)).answer("classify", pcd(CHAIR), {}, Clock())
    assert service.engine.limits == Limits()
