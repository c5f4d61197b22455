import subprocess
import sys

import numpy as np
import onnx.parser
import psutil
import pytest

from pointserve.errors import ModelError
from pointserve.runtime.graph import Graph, give_back_memory

NEIGHBOURS = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["": 18]>
    pool (float[N, 16] nodes, int32[N, 8] links) => (float[N, 16] pooled) <int64[1] axis = {1}> {
        gathered = Gather(nodes, links)
        pooled = ReduceMax<keepdims = 0>(gathered, axis)
    }
""").SerializeToString()


def feeds(count, link=0):
    return {"nodes": np.ones((count, 16), np.float32), "links": np.full((count, 8), link, np.int32)}


def test_a_graph_states_its_shapes():
    graph = Graph(NEIGHBOURS, "cpu", 1)
    assert graph.inputs == {"nodes": (None, 16), "links": (None, 8)}
    assert graph.outputs == {"pooled": (None, 16)}


def test_failures_name_the_graph():
    with pytest.raises(ModelError, match="mine does not load"):
        Graph(NEIGHBOURS[:40], "cpu", 1, "mine")
    with pytest.raises(ModelError, match="mine does not run"):
        Graph(NEIGHBOURS, "cpu", 1, "mine").run(feeds(5, link=5))


def test_large_runs_give_their_memory_back():
    # In a new process, because training tells this one's allocator to keep all that it frees.
    assert int(subprocess.check_output([sys.executable, __file__])) < 10**8


if __name__ == "__main__":
    graphs, before = [Graph(NEIGHBOURS, "cpu", 1) for _ in range(3)], psutil.Process().memory_info()
    graphs[0].run(feeds(5))  # As warming up does: it leaves a small block for small outputs.
    for graph, count in zip(graphs, (400_000, 500_000, 600_000), strict=True):
        assert graph.run(feeds(count))["pooled"].all()
    give_back_memory()
    print(psutil.Process().memory_info().rss - before.rss)
