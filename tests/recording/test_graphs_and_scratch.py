"""Graph and node ids, and scratch memory."""

import pytest

import perfetto_rocm
from perfetto_rocm.model.columns import ABSENT
from tests.support.events import rows_of

WITH_GRAPHS = 10402
GRAPHS = """
    first, second = hip.fake_load_kernel("first"), hip.fake_load_kernel("second")
    hip.hipGraphLaunch(first, 10, 0)
    launch("plain", tag=20)
    hip.hipMemcpy(21, TO_HOST)
    hip.hipGraphLaunch(second, 30, 0)
    hip.hipGraphLaunch(first, 40, 0)
"""
SCRATCH = """
    hip.hipSetDevice(1)
    address = malloc(64)
    hip.fake_scratch(1, 5, 1 << 33)
    hip.fake_scratch(2, 5, 0)
    roctx.roctxProfilerPause(0)
    hip.fake_scratch(1, 9, 512)
    roctx.roctxProfilerResume(0)
    hip.fake_scratch(1, 6, 4096)
    hip.fake_scratch(3, 6, 0)
"""


def test_a_graphs_work_has_its_graph_and_node(python):
    run = perfetto_rocm.load(perfetto_rocm.record(python(GRAPHS, WITH_GRAPHS)).trace.path)
    ids = "graph_id", "graph_node_id"
    work = [*rows_of(run.kernels, "grid_x", *ids), *rows_of(run.copies, "bytes", *ids)]
    # A fake graph has its kernel's id, and HIP's own two kernels come first.
    assert {tag: (graph, node) for tag, graph, node in work} == {
        **{tag + n: (graph, n) for tag, graph in ((10, 3), (30, 4), (40, 3)) for n in range(3)},
        20: (ABSENT, ABSENT),
        21: (ABSENT, ABSENT),
    }


def test_an_sdk_without_graph_ids_is_not_asked_for_them(python):
    result = perfetto_rocm.record(python(GRAPHS, 10300))
    assert result.exit_code == 0
    assert rows_of(perfetto_rocm.load(result.trace.path).kernels, "graph_id") == [(ABSENT,)] * 7


@pytest.mark.parametrize("version", [400, WITH_GRAPHS])
def test_scratch_memory_is_among_the_allocations(python, version):
    run = perfetto_rocm.load(perfetto_rocm.record(python(SCRATCH, version)).trace.path)
    assert rows_of(run.allocations, "level", "operation", "queue_id", "bytes") == [
        ("REAL", "ALLOC", ABSENT, 64),
        ("SCRATCH", "ALLOC", 5, 1 << 33),
        ("SCRATCH", "FREE", 5, ABSENT),
        ("SCRATCH", "ALLOC", 6, 4096),
        ("SCRATCH", "RECLAIM", 6, ABSENT),
    ]
    # The fake SDK takes a millisecond.
    assert all(10**6 <= time < 10**10 for time in run.allocations["duration"][1:])
