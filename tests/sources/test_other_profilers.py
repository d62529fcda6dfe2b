"""The files of rocprof v1 and v2, rocprof-compute and JAX."""

import json
import os
from collections import Counter

import pytest

from perfetto_rocm import InputError, load, summary
from tests.support import formats, legacy
from tests.support.events import facts_of

RUN = formats.make_run()
NAMES = {"_Z4gemmPfi": "gemm", "_Z4reluPf": "relu"}


@pytest.mark.parametrize("format", ["v1 db", "v1 json", "xplane"])
def test_work_has_its_times_stream_and_launch(format, tmp_path, converted):
    trace = converted(legacy.WRITERS[format](RUN, tmp_path))
    calls = {call.corr_id: call for call in RUN.calls}
    assert sorted(
        (work.name, work.at, work.args["stream_id"], call.at) for call, work in trace.flows
    ) == sorted(
        (NAMES.get(work.name, work.name), work[1:3], work.stream, calls[work.corr_id][1:3])
        for work in (*RUN.kernels, *RUN.copies)
    )
    assert {copy.args["copy_bytes"] for copy in trace.of("rocm_memory_copy")} == {1024}


@pytest.mark.parametrize("format", ["v1 csv", "v2 csv", "wide workload", "long workload"])
def test_each_dispatch_comes_once_with_its_counters(format, tmp_path):
    legacy.WRITERS[format](RUN, tmp_path)
    bases = {"SQ_WAVES": 32} | ({"TCC_HIT": 7} if "workload" in format else {})
    only = {"kernels": "start end grid_x workgroup_x", "counters": "kernel name value"}
    assert facts_of(tmp_path, only=only) == {
        "kernels": Counter((*kernel[1:3], 2048, 256) for kernel in RUN.kernels),
        "counters": Counter((id, name, bases[name] + id) for name in bases for id in range(6)),
    }


def test_a_workload_names_its_gpu_and_has_no_idle_time(tmp_path):
    legacy.write_workload(RUN, tmp_path, is_long=True)
    report = summary(tmp_path)
    assert "MI300X" in report.render() and report.to_dict()["gpus"][0]["idle_ns"] == 0


def test_one_v1_run_in_two_formats_counts_once(tmp_path):
    legacy.write_v1_json(RUN, tmp_path)
    assert facts_of(legacy.write_v1_database(RUN, tmp_path)) == facts_of(tmp_path)


def test_v1_without_timestamps_says_how_to_get_them(tmp_path):
    path = legacy.write_rows(tmp_path / "a.csv", [{"KernelName": "k", "gpu-id": 0, "grd": 1}])
    with pytest.raises(InputError, match="--timestamp on"):
        load(path)


def test_jax_keeps_its_operators_and_a_cut_profile_is_refused(tmp_path, converted):
    path = legacy.write_xplane(RUN, tmp_path)
    kernels = converted(path).of("rocm_kernel_dispatch")
    assert {(k.args["hlo_op"], k.args["grid_size"]) for k in kernels} == {("dot.1", "(2048,1,1)")}
    os.truncate(path, path.stat().st_size - 9)
    with pytest.raises(InputError, match=r"xplane\.pb is a damaged profile"):
        load(path)


@pytest.mark.parametrize("format", ["v1 csv", "v2 csv"])
def test_a_dispatch_range_takes_the_recorded_ids(format, tmp_path):
    path = legacy.WRITERS[format](RUN, tmp_path)
    assert load(path).kernels["dispatch_id"].tolist() == [0, 1, 2, 3, 4, 5]
    assert load(path, dispatch_range="0,2-3").kernels["dispatch_id"].tolist() == [0, 2, 3]


@pytest.mark.parametrize(("call", "is_paired"), [("hipMemcpy", True), ("hipMemcpyAsync", False)])
def test_v1_json_pairs_copies_only_with_blocking_calls(call, is_paired, tmp_path):
    calls = [own._replace(name=call) if "Memcpy" in own.name else own for own in RUN.calls]
    path = legacy.write_v1_json(RUN._replace(calls=calls), tmp_path)
    events = json.loads(path.read_text())["traceEvents"]
    # The real tool draws no flow to a copy.
    kept = [event for event in events if (event.get("ph"), event.get("pid")) != ("t", 1)]
    path.write_text(json.dumps({"traceEvents": kept}))
    starts = [own.start if is_paired else -1 for own in calls if own.name == call]
    loaded = load(path)
    assert [[*loaded.calls["start"], -1][row] for row in loaded.copies["launch"]] == starts


@pytest.mark.parametrize("section", [5, None])
def test_v1_json_counts_an_event_of_an_unknown_section(section, tmp_path):
    document = json.loads((path := legacy.write_v1_json(RUN, tmp_path)).read_text())
    document["traceEvents"][1]["pid"] = section
    path.write_text(json.dumps(document))
    events = load(path)
    assert len(events.calls["start"]) == len(RUN.calls) - 1
    assert any("1 record" in notice and "unknown sections" in notice for notice in events.notices)
