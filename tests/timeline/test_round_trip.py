"""Random captures, full of overlaps, ties, zero lengths and odd names, survive conversion."""

import random
import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import perfetto_rocm
from perfetto_rocm.timeline import process, stream
from tests.support.decoded_trace import DecodedTrace
from tests.support.effort import IS_THOROUGH
from tests.support.rocpd_builder import RocpdBuilder
from tests.support.trace_processor import arg, query

ODD = ["'; DROP TABLE slice; --", '<b>"&\\', "\x1b[2J\n", "名前 🚀", "x" * 20_000, "%s%n", "12"]
NAMES = st.sampled_from(ODD) | st.text(st.characters(codec="utf-8", min_codepoint=1), min_size=1)
CATEGORIES = {
    "call": "rocm_hip_api",
    "push": "rocm_marker_api",
    "start": "rocm_marker_api",
    "mark": "rocm_marker_api",
    "kernel": "rocm_kernel_dispatch",
    "copy": "rocm_memory_copy",
}


def random_capture(chance, names, count):
    """Return a builder, and the slices and flows that its trace must hold."""
    run, slices, flows, calls = RocpdBuilder(), [], [], []
    origin = chance.choice([0, 2**31 - 9, 2**62])
    for _ in range(count):
        kind, name = chance.choice(list(CATEGORIES)), chance.choice(names)
        start = origin + chance.randrange(4 + count // 4)
        at = (start, start + (0 if kind == "mark" else chance.randrange(8)))
        thread, stream_id = chance.choice([7, 8]), None
        if kind == "call":
            calls.append((run.call(name, at, thread=thread, args={"value": name}), at))
        elif kind == "mark":
            run.mark(name, start, thread=thread)
        elif kind in ("push", "start"):
            function = "roctxThreadRangeA" if kind == "push" else "roctxProcessRangeA"
            run.range(name, at, thread=thread, function=function)
        else:
            stream_id, (launch, launch_at) = (
                chance.choice([None, 0, 1]),
                chance.choice([(None, None), *calls]),
            )
            if kind == "kernel":
                run.kernel(name, at, stream=stream_id, queue=chance.randrange(2), launch=launch)
                name += ".kd"
            else:
                run.copy(at, stream=stream_id, launch=launch, thread=thread)
                name = "MEMORY_COPY_HOST_TO_DEVICE"
            flows += [(launch, *launch_at, *at)] if launch and launch_at[0] <= start else []
            thread = None
        slices.append((CATEGORIES[kind], name, *at, thread, stream_id))
    return run, Counter(slices), Counter(flows)


@settings(max_examples=200 if IS_THOROUGH else 80)
@given(
    chance=st.randoms(use_true_random=True),
    names=st.lists(NAMES, min_size=1, max_size=4),
    count=st.integers(0, 60),
    group_by=st.sampled_from(["stream", "queue"]),
    chunk_events=st.sampled_from([1, 7, 1000]),
)
def test_by_the_protos(chance, names, count, group_by, chunk_events):
    run, slices, flows = random_capture(chance, names, count)

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(process, "CHUNK_EVENTS", chunk_events),
    ):
        path, output = run.write(Path(folder, "in.db")), Path(folder, "out.pftrace")
        perfetto_rocm.convert(path, output, group_by=group_by, kernel_names="mangled")
        trace = DecodedTrace(output)

    assert (
        Counter((s.category, s.name, *s.at, s.tid, s.args.get("stream_id")) for s in trace.slices)
        == slices
    )
    assert Counter((out.args["corr_id"], *out.at, *into.at) for out, into in trace.flows) == flows
    assert all(s.args["value"] == s.name for s in trace.of("rocm_hip_api"))
    assert all(s.depth == 0 for s in trace.slices if s.tid is None)


@pytest.mark.parametrize(
    ("group_by", "name"), [("stream", "out.pftrace"), ("queue", "out.pftrace.gz")]
)
def test_by_the_trace_processor(group_by, name, tmp_path, monkeypatch):
    run, slices, flows = random_capture(random.Random(group_by), ODD, 3000)
    origin = min(row[2] for row in slices)
    for depth in range(1200):
        run.range("unpopped", (origin + depth, origin + 9000), thread=9)
        slices["rocm_marker_api", "unpopped", origin + depth, origin + 9000, 9, None] += 1
        run.mark("at once", origin, thread=10)
        slices["rocm_marker_api", "at once", origin, origin, 10, None] += 1
    monkeypatch.setattr(process, "CHUNK_EVENTS", 100)

    perfetto_rocm.convert(
        run.write(tmp_path / "in.db"), tmp_path / name, group_by=group_by, kernel_names="mangled"
    )

    found_slices, found_flows, version = query(
        tmp_path / name,
        f"""SELECT category, s.name, ts, ts + dur, tid, {arg("stream_id")}
        FROM (SELECT * FROM slice WHERE category != 'rocm_gpu_range') s
        LEFT JOIN thread_track t ON t.id = s.track_id LEFT JOIN thread USING (utid)""",
        f"""SELECT {arg("corr_id", "o")}, o.ts AS a, o.ts + o.dur AS b, i.ts AS c, i.ts + i.dur AS d
        FROM flow JOIN slice o ON o.id = slice_out JOIN slice i ON i.id = slice_in""",
        "SELECT int_value FROM metadata WHERE name GLOB '*perfetto_rocm.format_version'",
    )
    assert Counter(found_slices) == slices
    assert Counter(found_flows) == flows
    assert version == [(1,)]


def test_the_bytes_depend_on_neither_jobs_nor_compression(tmp_path, monkeypatch):
    path = random_capture(random.Random(1), ODD, 500)[0].write(tmp_path / "in.db")
    monkeypatch.setattr(process, "CHUNK_EVENTS", 10)
    monkeypatch.setattr(stream, "EVENTS_WORTH_THREADS", 0)

    one, four, gzipped = (
        perfetto_rocm.convert(path, tmp_path / name, jobs=jobs)
        for name, jobs in (("1.pftrace", 1), ("4.pftrace", 4), ("4.pftrace.gz", 4))
    )

    assert (
        DecodedTrace(one.path).bytes
        == DecodedTrace(four.path).bytes
        == DecodedTrace(gzipped.path).bytes
    )
    assert gzipped.size == Path(gzipped.path).stat().st_size < one.size / 2
