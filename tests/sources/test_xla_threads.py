"""XLA's own slices join the thread whose launches they enclose, if no other could be meant."""

import pytest

from perfetto_rocm import load
from tests.support.events import rows_of
from tests.support.xplane import Space, add_event

OPERATORS = [f"fusion.{number}" for number in range(10)]


def load_workers(path, delays, unnamed=0):
    """Each worker runs the same operators, after its delay. Its real id counts from 100."""
    space = Space()
    host, gpu = space.planes.add(name="/host:CPU"), space.planes.add(id=1, name="/device:GPU:0")
    for worker, delay in enumerate(delays):
        hashed = host.lines.add(id=2**40 + worker, name=f"worker {worker}")
        real = host.lines.add(id=100 + worker, name="Host Threads")
        stream = gpu.lines.add(id=worker, name=f"Stream #{worker}")
        add_event(host, hashed, f"prepare {worker}", 1, delay)
        for step, name in enumerate(OPERATORS):
            now, id = delay + 100 * step, 100 * worker + step + 1
            add_event(host, hashed, "other" if step < unnamed else name, now, now + 50)
            add_event(host, real, "hipModuleLaunchKernel", now + 10, now + 20, correlation_id=id)
            add_event(gpu, stream, "k", now + 30, now + 40, correlation_id=id, hlo_op=name)
    path.write_bytes(space.SerializeToString())
    events = load(path)
    tids = [tid for name, tid in sorted(rows_of(events.calls, "name", "tid")) if "prepare" in name]
    return tids, events.notices


def test_each_worker_gets_its_own_slices(tmp_path):
    tids, (notice,) = load_workers(tmp_path / "a.xplane.pb", [1000, 1200])
    assert tids == [100, 101] and "2 XLA threads" in notice


@pytest.mark.parametrize(("unnamed", "tid"), [(1, 100), (2, 1)])
def test_nine_launches_in_ten_must_lie_in_their_operator(unnamed, tid, tmp_path):
    assert load_workers(tmp_path / "a.xplane.pb", [1000], unnamed)[0] == [tid]


def test_workers_in_lockstep_cannot_be_told_apart(tmp_path):
    assert load_workers(tmp_path / "a.xplane.pb", [1000, 1005]) == ([1, 2], ())
