import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import wait_until

from pointserve.cpus import usable_cpus
from pointserve.runtime.batcher import Batcher


class Doubler:
    """Holds its first batch until told, and fails on a negative input."""

    def __init__(self):
        self.sizes, self.go = [], threading.Event()

    def __call__(self, batch):
        self.sizes.append(len(batch["x"]))
        self.go.wait()
        if (batch["x"] < 0).any():
            raise ValueError("negative")
        return {"y": 2 * batch["x"]}


def run_behind_a_busy_device(values):
    graph = Doubler()
    batcher = Batcher(graph, max_batch=4)
    with ThreadPoolExecutor(len(values) + 1) as pool:
        pool.submit(batcher.run, [{"x": np.array(0)}])
        wait_until(lambda: graph.sizes)
        futures = [pool.submit(batcher.run, [{"x": np.array(value)}]) for value in values]
        wait_until(lambda: len(batcher._queue) == len(values))
        graph.go.set()
    return graph.sizes, futures


def test_an_idle_batcher_runs_at_once_on_the_callers_thread():
    batcher = Batcher(lambda batch: {"thread": np.array([threading.get_ident()])}, 4)
    assert batcher.run([{"x": np.array(1)}]) == [{"thread": threading.get_ident()}]


def test_a_busy_one_takes_what_is_queued_and_answers_each_caller():
    sizes, futures = run_behind_a_busy_device(range(6))
    assert sizes == [1, 4, 2]
    assert [future.result()[0]["y"] for future in futures] == [0, 2, 4, 6, 8, 10]


def test_a_failing_item_does_not_fail_its_batch():
    _, (first, bad, last) = run_behind_a_busy_device([1, -1, 3])
    assert (first.result(), last.result()) == ([{"y": 2}], [{"y": 6}])
    with pytest.raises(ValueError, match="negative"):
        bad.result()


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "350000 100000\n"}, 3),
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu.max": "max 100000\n"}, 8),
        ({"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
    ],
)
def test_threads_follow_affinity_and_quota(tmp_path, monkeypatch, files, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cpus(tmp_path) == cores
