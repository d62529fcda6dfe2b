"""All that a torch.profiler trace holds comes through, and our trace shows no less of it."""

import json
from pathlib import Path

import pytest

from perfetto_rocm import convert, diff, load, merge, summary
from tests.support import formats
from tests.support.events import facts_of, rows_of
from tests.support.kineto import ORIGIN, PID, Kineto
from tests.support.trace_processor import query

ARGUMENTS = {
    "Input Dims": [[8, 4], []],
    "Input type": ["float", "Scalar"],
    "Sequence number": 7,
    "below": -1,
    "rate": 2.5,
    "is_on": True,
    "dtype": "BFloat16",
    "nested": {"a": [1.5, "b"]},
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def point(phase, name, time, tid=PID, **more):
    return {"ph": phase, "name": name, "pid": PID, "tid": tid, "ts": ORIGIN + time, **more}


def test_arguments_keep_their_types_in_a_trace_and_a_merge():
    run = Kineto().loop(1)
    run.host("cpu_op", "aten::mm", 0, 5, **ARGUMENTS)
    trace = convert(path := run.write("t.json"), "t.pftrace").path
    [rows] = query(
        trace,
        """SELECT key, coalesce(int_value, real_value, string_value) FROM slice
        JOIN args USING (arg_set_id) WHERE category = 'torch_op' AND key GLOB 'debug.*'""",
    )
    assert {key.removeprefix("debug."): value for key, value in rows} == {
        key: json.dumps(value) if isinstance(value, list | dict) else value
        for key, value in ARGUMENTS.items()
    }
    only = {"arguments": "name value type"}
    assert facts_of(path, only=only) == facts_of(trace, only=only)
    assert facts_of(path, only=only) == facts_of(merge(path, "t.db").path, only=only)


def test_an_arrow_leads_from_the_forward_operator_to_the_backward_one(converted):
    run = Kineto().loop(1)
    run.host("cpu_op", "aten::mm", 10, 15)
    run.host("cpu_op", "MmBackward0", 50, 55, tid=71)
    run.events.append(point("s", "fwdbwd", 10, cat="fwdbwd", id=1))
    run.events.append(point("f", "fwdbwd", 50, 71, cat="fwdbwd", id=1))
    first = converted(run.write("t.json"))
    for trace in (first, converted(first.result.path)):
        assert ("aten::mm", "MmBackward0") in [(one.name, other.name) for one, other in trace.flows]


def test_memory_events_and_counters_become_allocations_and_tracks(converted):
    run = Kineto().loop(1)
    for time, size, total in ((10, 512, 1512), (20, -512, 1000)):
        args = {"Bytes": size, "Addr": 4096, "Device Type": 1, "Device Id": 0}
        run.events.append(point("i", "[memory]", time, args=args | {"Total Allocated": total}))
    run.events.append(point("C", "power", 30, args={"watts": 71.5}))
    trace = converted(run.write("t.json"))
    assert [event.name for event in trace.of("rocm_memory_allocate")] == ["ALLOC", "FREE"]
    assert {name: [value for _, value in points] for name, points in trace.counters.items()} == {
        "Live bytes on GPU 0": [512, 0],
        "Total Allocated [GPU 0]": [1512, 1000],
        "power watts": [71.5],
    }


def test_work_with_only_an_external_id_and_its_device_in_the_pid():
    run = Kineto()
    run.host("cpu_op", "aten::mm", 0, 20, **{"External id": 9})
    run.host("cuda_runtime", "hipLaunchKernel", 5, 9, **{"External id": 9})
    run.host("kernel", "gemm", 30, 40, hsa_queue=7, **{"External id": 9})
    run.events[-1] |= {"pid": 3, "tid": 5}
    events = load(run.write("t.json"))
    assert [events.kernels[key][0] for key in ("gpu", "stream_id", "queue_id")] == [3, 5, 7]
    assert events.calls["name"][events.kernels["launch"][0]] == "hipLaunchKernel"


def test_other_events_are_shown_or_counted(converted):
    run = Kineto().loop(1)
    run.host("overhead", "Activity Buffer Request", 0, 2)
    run.events += [point("i", "Record Window End", 99), point("b", "async", 5, cat="odd")]
    trace = converted(run.write("t.json"))
    assert trace.named("Activity Buffer Request").category == "torch_overhead"
    assert trace.named("Record Window End").dur == 0
    assert "odd of phase b" in trace.result.notices[0]


@pytest.mark.parametrize("format", ["json", "json.gz", "torch", "torch.gz"])
def test_a_cut_file_gives_what_is_whole_and_cannot_pass_a_gate(format):
    path = formats.WRITERS[format](run := formats.make_run(2000), Path())
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    starts = load(path).kernels["start"].tolist()
    assert 0 < len(starts) < len(run.kernels)
    assert starts == [kernel.start for kernel in run.kernels[: len(starts)]]
    assert "ended too soon" in summary(convert(path, "t.pftrace").path).to_dict()["warnings"][0]
    assert diff(path, path).verdict == "invalid"


def test_a_range_that_crosses_python_frames_is_not_their_child(tmp_path):
    """A step's range begins within one call of the profiler, and ends within the next."""
    trace = Kineto()
    trace.host("python_function", "train", 0, 400)
    for step in range(3):
        now = 100 * step + 10
        trace.host("python_function", f"profiler.step {step}", now - 5, now + 5)
        trace.host("user_annotation", f"step {step}", now, now + 98)
        trace.host("cpu_op", f"op {step}", now + 20, now + 30)
    calls = load(trace.write(tmp_path / "a.json")).calls
    names = [*calls["name"], None]
    assert {name: names[parent] for name, parent in rows_of(calls, "name", "parent")} == {
        "train": None,
        **{f"{kind} {step}": "train" for kind in ("step", "profiler.step") for step in range(3)},
        **{f"op {step}": f"step {step}" for step in range(3)},
    }
