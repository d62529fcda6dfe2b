"""One run in every format, and as people save it."""

import csv
import io
import json
from collections import Counter

import pytest

import perfetto_rocm
from perfetto_rocm import InputError
from tests.support import formats
from tests.support.events import facts_of
from tests.support.formats import PID, TID, WRITERS, make_run
from tests.support.sql import execute

RUN = make_run()
KERNEL_TRACE = f"{PID}_kernel_trace.csv"


@pytest.mark.parametrize("format", WRITERS)
def test_every_format_gives_the_run(format, tmp_path, converted):
    (tmp_path / "in").mkdir()
    trace = converted(WRITERS[format](RUN, tmp_path / "in"))

    def found(category):
        return [
            (event.name, *event.at, event.args["corr_id"], event.track, event.pid)
            for event in trace.of(category)
        ]

    def on_streams(events, names):
        tracks = {stream: f"HIP Activity [0] Stream {stream}" for stream in (1, 2)}
        return [(names[event.name], *event[1:4], tracks[event.stream], PID) for event in events]

    names = {"_Z4gemmPfi": "gemm", "_Z4reluPf": "relu", formats.COPY: formats.COPY}
    assert found("rocm_kernel_dispatch") == on_streams(RUN.kernels, names)
    assert found("rocm_memory_copy") == on_streams(RUN.copies, names)
    assert found("rocm_hip_api") == [(*call[:4], "", PID) for call in RUN.calls]
    assert found("rocm_marker_api") == [(*span[:4], "", PID) for span in RUN.ranges]
    assert {event.tid for event in trace.of("rocm_hip_api")} == {TID}
    assert {event.args["grid_size"] for event in trace.of("rocm_kernel_dispatch")} == {"(1024,2,1)"}
    assert len(trace.flows) == len(RUN.kernels) + len(RUN.copies)
    assert trace.counts == {}


@pytest.mark.parametrize("format", WRITERS)
def test_every_format_can_be_scoped_and_compared(format, tmp_path):
    (tmp_path / "in").mkdir()
    path = WRITERS[format](RUN, tmp_path / "in")
    kernels = perfetto_rocm.load(path, range_include='step "1"*').kernels
    assert kernels["start"].tolist() == [kernel.start for kernel in RUN.kernels[2:4]]
    assert perfetto_rocm.diff(formats.write_rocpd(RUN, tmp_path), path).verdict == "pass"


def test_schema_4_keeps_marks_samples_allocations_and_counters(run, tmp_path):
    run.mark("here", 5)
    run.sample(7, {"power": 3.5})
    run.memory("ALLOC", (8, 9), 0x1000, 64, agent=1)
    run.kernel("k", (10, 20), counters=[("SQ_WAVES", 4)], gpu=1, queue=3, stream=5)
    new = formats.to_schema_4(run.write(tmp_path / "4.db"), run.suffix)
    assert facts_of(new) == facts_of(run.write(tmp_path / "3.db"))


def test_what_a_newer_schema_adds_is_named(tmp_path, converted):
    path = formats.write_rocpd(RUN, tmp_path, "5.0.0")
    suffix = f"_{PID:08x}_0000_7000_8000_000000000000"
    execute(
        path,
        f"""ALTER TABLE rocpd_region{suffix} ADD colour;
        CREATE TABLE rocpd_future{suffix} (id); INSERT INTO rocpd_future{suffix} VALUES (1)""",
    )
    trace = converted(path)
    assert len(trace.slices) == sum(map(len, RUN[:4]))
    notices = " ".join(trace.result.notices)
    assert all(word in notices for word in ("5.0.0", "region.colour", "rocpd_future"))


@pytest.mark.parametrize("best", range(3))
def test_a_run_in_several_formats_counts_once(best, tmp_path, converted):
    (folder := tmp_path / "out" / "host").mkdir(parents=True)
    writers = (formats.write_rocpd, formats.write_json, formats.write_csv)[best:]
    used, *_ = (write(RUN, folder) for write in writers)
    formats.write_csv(make_run(pid=7, start=5), folder)
    trace = converted(tmp_path / "out")
    assert Counter(event.pid for event in trace.of("rocm_kernel_dispatch")) == {PID: 6, 7: 6}
    assert (f"{used}: did not read" in " ".join(trace.result.notices)) == (best < 2)


def resave(path, change=lambda rows: rows, encoding="utf-8", **dialect):
    rows, text = list(csv.reader(path.read_text("utf-8").splitlines())), io.StringIO()
    csv.writer(text, **dialect).writerows(change(rows))
    path.write_bytes(text.getvalue().encode(encoding))


SAVED = {
    "bom": {"encoding": "utf-8-sig"},
    "utf-16 and tabs": {"encoding": "utf-16", "delimiter": "\t"},
    "semicolons": {"delimiter": ";"},
    "reordered": {"change": lambda rows: [row[::-1] for row in rows]},
    "re-cased": {"change": lambda rows: [[name.upper() for name in rows[0]], *rows[1:]]},
    "titled": {"change": lambda rows: [["My trace"], [], *rows, [], [""] * len(rows[0])]},
    "exact exponents": {
        "change": lambda rows: [
            [f"1.{cell[1:]}E+18" if cell.startswith("17000") else cell for cell in row]
            for row in rows
        ]
    },
    "padded": {"change": lambda rows: [[*row, "", ""] for row in rows]},
}


@pytest.mark.parametrize("way", SAVED)
def test_csv_from_a_spreadsheet(way, tmp_path):
    clean = facts_of(formats.write_csv(RUN, tmp_path))
    for path in tmp_path.iterdir():
        resave(path, **SAVED[way])
    assert facts_of(tmp_path) == clean


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: f"{int(text):.2E}", "line 2: Start_Timestamp is '1.70E.18'.*rounded"),
        (lambda text: text[:15] + "0000", "cut them to 15 digits"),
        (lambda text: "soon", "not a whole number"),
    ],
)
def test_spoiled_timestamps_are_refused_by_name(spoil, words, tmp_path):
    def change(rows):
        return [[spoil(cell) if cell.startswith("17000") else cell for cell in row] for row in rows]

    resave(path := formats.write_csv(RUN, tmp_path) / KERNEL_TRACE, change)
    with pytest.raises(InputError, match=f"{KERNEL_TRACE}.*{words}"):
        perfetto_rocm.load(path)


def test_a_row_of_totals_is_no_kernel(tmp_path):
    def change(rows):
        return [*rows, ["Total", *(cell if cell.isdigit() else "" for cell in rows[-1][1:])]]

    resave(path := formats.write_csv(RUN, tmp_path) / KERNEL_TRACE, change)
    with pytest.raises(InputError, match="line 8: it has no Kernel_Name"):
        perfetto_rocm.load(path)


def test_a_markers_quotes_as_rocprofv3_leaves_them(tmp_path):
    (tmp_path / "mine.csv").write_text("Start_Timestamp,Remark\n1,passed over\n")
    (tmp_path / "marker_api_trace.csv").write_text(
        "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n"
        '"MARKER_CORE_API","{"a": 1, "b": 2}",1,1,1,10,20\n'
    )
    assert perfetto_rocm.load(tmp_path).calls["name"].tolist() == ['{"a": 1, "b": 2}']


def test_an_export_of_another_database_is_kept(tmp_path, database):
    header = "Guid,Domain,Function,Process_Id,Start_Timestamp,End_Timestamp\n"
    for guid, calls in (("other", 2), ("00000001-0000-7000-8000-000000000000", 1)):
        (path := tmp_path / "out_hip_api_trace.csv").write_text(f"{header}{guid},HIP,f,100,1,2")
        assert len(perfetto_rocm.load([database, path]).calls["name"]) == calls


def test_a_counter_file_gives_each_dispatch_once(tmp_path):
    header = "Dispatch_Id,Agent_Id,Kernel_Name,Counter_Name,Counter_Value,"
    rows = ["1,2,k,A,1.5,10,20", "1,2,k,B,7,10,20", "2,2,k,A,3,30,40"]
    path = tmp_path / "1_counter_collection.csv"
    path.write_text("\n".join([header + "Start_Timestamp,End_Timestamp", *rows]))
    assert facts_of(path, only={"kernels": "start end", "counters": "kernel name value"}) == {
        "kernels": Counter([(10, 20), (30, 40)]),
        "counters": Counter([(0, "A", 1.5), (0, "B", 7), (1, "A", 3)]),
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_saved_on_windows(encoding, tmp_path):
    clean = facts_of(path := formats.write_json(RUN, tmp_path))
    text = json.dumps(json.loads(path.read_text()), indent=2, ensure_ascii=False, sort_keys=True)
    path.write_text(text, encoding, newline="\r\n")
    assert facts_of(path) == clean


def test_a_database_that_is_cut_short_is_refused(tmp_path):
    path = formats.write_rpd(make_run(50), tmp_path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(InputError, match=f"{path.name} is (damaged|cut short)"):
        perfetto_rocm.load(tmp_path)


def test_torch_operators_are_kept_and_are_not_hip_calls(tmp_path):
    path = formats.write_torch(make_run(start=1000), tmp_path)
    document = json.loads(path.read_text())
    operator = {"ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": PID, "tid": TID}
    document["traceEvents"].append(operator | {"ts": 2.5, "dur": 2})
    path.write_text(json.dumps(document))
    calls = facts_of(path, only={"calls": "name category start end"})["calls"]
    assert calls["aten::mm", "torch_op", 2500, 4500] == 1
    assert "aten::mm" not in str(perfetto_rocm.summary(path).to_dict()["calls"])


def test_graph_ids_of_rocpd_reach_the_trace(tmp_path, converted):
    path = formats.write_rocpd(RUN, tmp_path, "3.0.3")
    table = f"rocpd_kernel_dispatch_{PID:08x}_0000_7000_8000_000000000000"
    execute(
        path,
        f"""ALTER TABLE {table} ADD graph_exec_id DEFAULT 0; ALTER TABLE {table} ADD graph_node_id;
        UPDATE {table} SET graph_exec_id = 7, graph_node_id = id - 1 WHERE id <= 2""",
    )
    assert [
        (kernel.args.get("graph_id"), kernel.args.get("graph_node_id"))
        for kernel in converted(path).of("rocm_kernel_dispatch")[:3]
    ] == [(7, 0), (7, 1), (None, None)]


def test_traced_work_of_rocprof_v2(tmp_path):
    (tmp_path / "hcc_ops_7.csv").write_text(
        "Domain,Operation,Kernel_Name,Start_Timestamp,Stop_Timestamp,Correlation_ID\n"
        "HIP_OPS_DOMAIN,KernelExecution,k,30,40,1\nHIP_OPS_DOMAIN,CopyHostToDevice,,50,60,2\n"
    )
    (tmp_path / "hip_api_trace_7.csv").write_text(
        "Domain,Function,Start_Timestamp,End_Timestamp,Correlation_ID\n"
        "HIP_API_DOMAIN,hipLaunchKernel,10,20,1\n"
    )
    only = {"kernels": "name start end launch", "copies": "name start end"}
    assert facts_of(tmp_path, only=only) == {
        "kernels": Counter([("k", 30, 40, 0)]),
        "copies": Counter([(formats.COPY, 50, 60)]),
    }


def test_a_range_of_rpd_with_a_sequence_number_is_an_operator(tmp_path):
    """rpd's autograd script leaves only the bare name of a custom function in its range."""
    run = formats.make_run()
    names = ["aten::mm", "FlashAttention", "my range"]
    ranges = [own._replace(name=name) for own, name in zip(run.ranges, names, strict=True)]
    path = formats.write_rpd(run._replace(ranges=ranges), tmp_path)
    execute(
        path,
        "CREATE TABLE ext_autogradapi (api_ptr_id, seq, sizes);"
        "INSERT INTO ext_autogradapi VALUES (1, '', '[[2, 3], [3, 4]]'), (5, 7, '')",
    )
    events = perfetto_rocm.load(path)
    assert events.kernels["operator"].tolist()[::2] == ["aten::mm", "FlashAttention", None]
    assert events.kernels["operator_flops"][0] == 2 * 2 * 3 * 4 and not events.notices


def test_rpd_with_an_autograd_table_of_other_columns_is_still_read(tmp_path):
    path = formats.write_rpd(formats.make_run(), tmp_path)
    execute(
        path, "CREATE TABLE ext_autogradapi (api_ptr_id); INSERT INTO ext_autogradapi VALUES (1)"
    )
    events = perfetto_rocm.load(path)
    assert len(events.kernels["name"]) == 6 and "ext_autogradapi" in events.notices[0]
