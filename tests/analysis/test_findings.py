"""Small runs are worked by hand, in microseconds. The others come from an independent simulator."""

import pytest

from benchmarks.findings import judge
from perfetto_rocm import convert, diff, load, summary
from tests.support.decoded_trace import DecodedTrace
from tests.support.kineto import Kineto
from tests.support.rocpd_builder import RocpdBuilder
from tests.support.simulator import FAULTS, Scenario, write
from tests.support.trace_processor import query


@pytest.fixture(autouse=True)
def in_a_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def simulated(fault, has_handles=True, is_faulty=True, path="run.db"):
    return write(Scenario(1, fault).simulate(is_faulty, has_handles), path)


def path_of(data):
    return {(row["kind"], row["name"]): row["total_ns"] / 1000 for row in data["critical_path"]}


@pytest.mark.parametrize("has_handles", [True, False])
@pytest.mark.parametrize("seed", range(len(FAULTS)), ids=FAULTS)
def test_a_planted_fault_is_first_and_a_healthy_run_has_none(seed, has_handles):
    assert judge(seed, has_handles, "run.db") == (True, True)


@pytest.mark.parametrize("options", [{}, {"warmup": 1}, {"kernel_exclude": "layer1"}])
@pytest.mark.parametrize("fault", ["straggler", "synchronisation", "copies"])
def test_the_parts_add_up(fault, options):
    data = summary(simulated(fault), **options).to_dict()
    assert sum(row["total_ns"] for row in data["critical_path"]) == data["span_ns"]
    idle = sum(row["total_ns"] for row in data["idle_by_host_code"])
    assert idle == sum(gpu["idle_ns"] for gpu in data["gpus"])


def test_a_long_kernel_beside_a_longer_one_is_off_the_path():
    run = Kineto().launch(0, ("beside", 10, 800), stream=2).launch(5, ("main", 12, 1000))
    data = summary(run.launch(10, ("last", 1002, 1010)).write("run.json")).to_dict()
    rows = {row["name"]: (row["total_ns"], row["off_path_ns"]) for row in data["critical_path"]}
    assert (rows["beside"], rows["main"], data["findings"]) == ((0, 790_000), (988_000, 0), [])


def test_idle_time_goes_to_the_innermost_host_code():
    run = Kineto().launch(0, ("a", 10, 100)).launch(1000, ("b", 1010, 1100))
    run.host("user_annotation", "step", 0, 900)
    run.host("python_function", "load", 50, 700)
    run.host("cpu_op", "aten::stack", 200, 300)
    data = summary(run.write("run.json")).to_dict()
    assert {row["name"]: row["total_ns"] / 1000 for row in data["idle_by_host_code"]} == {
        "load": 500,
        "step": 200,
        "aten::stack": 100,
        "(untraced host code)": 100,
        "hipLaunchKernel": 4,
        "(already launched)": 6,
    }
    (finding,) = data["findings"]
    assert (finding["kind"], finding["end_ns"] - finding["start_ns"]) == ("host_bound", 910_000)
    assert finding["ceiling_ns"] == pytest.approx(910_000, 0.01) and "load" in finding["text"]


def test_a_gpu_clock_that_is_behind_hides_no_late_launch():
    run = Kineto()
    for step in range(20):
        run.launch(500 + 100 * step, ("k", 100 * step, 100 * step + 20))
    assert summary(run.write("run.json")).to_dict()["findings"][0]["kind"] == "host_bound"


def test_without_launches_the_host_gets_no_blame():
    run = Kineto()
    for start in (0, 1000):
        run.host("kernel", "k", start, start + 10, device=0, stream=1)
    result = summary(run.write("run.json"))
    assert result.to_dict()["findings"] == [] and "--runtime-trace" in result.notices[-1]
    assert path_of(result.to_dict())["wait", "before work with no recorded launch"] == 990


def test_the_answer_comes_first_and_all_fits_100_columns():
    run = Kineto().launch(0, ("k" * 300, 10, 100)).launch(1000, ("b", 1010, 1100))
    result = summary(run.write("run.json"))
    lines = result.render().splitlines()
    assert "At most 83" in lines[4] and max(map(len, lines)) <= 100
    assert "k" * 300 in result.render(top=0)


@pytest.mark.parametrize(("has_handles", "word"), [(True, "event"), (False, "inferred event")])
def test_explain_draws_the_path_the_findings_and_the_waits(has_handles, word):
    run = write(Scenario(7, "exposed_communication").simulate(True, has_handles)[:1], "run.db")
    plain, explained = (convert(run, f"{on}.pftrace", explain=on).path for on in (False, True))
    trace, data = DecodedTrace(explained), summary(run).to_dict()
    assert not DecodedTrace(plain).of("critical_path")
    assert trace.of("finding")[0].args["finding"] == data["findings"][0]["text"]
    drawn = sum(part.dur for part in trace.of("critical_path") if part.name.startswith("nccl"))
    assert drawn / 1000 == path_of(data)["collective", "ncclDevKernel_Generic"]
    flows = """SELECT DISTINCT a.name, extract_arg(b.arg_set_id, 'debug.waited_for') FROM flow
        JOIN slice a ON a.id = slice_out JOIN slice b ON b.id = slice_in WHERE b.name = '{}'"""
    [of_update] = query(explained, flows.format("update"))
    [of_waits] = query(plain, flows.format("hipStreamWaitEvent"))
    assert ("ncclDevKernel_Generic", word) in of_update
    assert of_waits == [("hipEventRecord", None)] * has_handles
    assert len(load(explained).calls["name"]) == len(load(run).calls["name"])


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_diff_says_which_finding_grew(is_stored):
    base = simulated("allocation", is_faulty=False, path="base.db")
    if is_stored:
        summary(base, save_baseline="base.json")
        base = "base.json"
    result = diff(base, simulated("allocation"))
    assert result.to_dict()["grown_findings"][0]["kind"] == "allocation"
    assert "Findings that grew, by the most they cost: allocation none" in result.render()


def test_polling_is_waiting():
    run = Kineto()
    for at in range(0, 6000, 2000):
        run.launch(at, ("gemm", at + 10, at + 1000))
        for asked in range(at + 6, at + 1010, 50):
            run.host("cuda_runtime", "hipEventQuery", asked, asked + 2)
    data = summary(run.write("run.json")).to_dict()
    assert path_of(data)["kernel", "gemm"] == 3 * 990
    assert "synchronisation" in [row["kind"] for row in data["findings"]]


def ranks_that_wait(late_rank, is_host):
    """In each of eight steps one of four ranks is 3 ms late, and the transfer takes 0.5 ms."""
    paths = []
    for rank in range(4):
        run = Kineto(70 + rank, distributedInfo={"rank": rank}).launch(0, ("first", 10, 20))
        for step in range(8):
            at, delay = 30 + 4520 * step, 3000 * (rank == late_rank(step))
            called = at + delay * is_host
            run.host("python_function", "load", at, called)
            run.launch(called, ("k", called + 10, at + 1000 + delay))
            run.launch(called + 5, ("ncclDevKernel", at + 1002 + delay, at + 4502))
            run.host("cuda_runtime", "hipDeviceSynchronize", called + 10, at + 4510)
        paths.append(run.write(f"rank{rank}.json"))
    return summary(paths).to_dict()["findings"]


def test_waiting_for_ranks_in_turn_is_not_blamed_on_the_links():
    first, second = ranks_that_wait(lambda step: step % 4, False)
    assert (first["kind"], first["ceiling_ns"]) == ("straggler", 6 * 3_000_000)
    assert (second["kind"], second["ceiling_ns"]) == ("exposed_communication", 8 * 500_000)


def test_a_stragglers_own_cause_is_named():
    first = ranks_that_wait(lambda _: 2, True)[0]
    assert first["text"].startswith("Rank 2") and "load" in first["text"]


def test_a_sync_covers_more_than_its_own_streams_work():
    run = RocpdBuilder()
    for name, stream, at, end in (
        ("short", 1, 10, 50),
        ("long", 2, 20, 9000),
        ("last", 1, 9020, 9050),
    ):
        launch = run.call(
            "hipLaunchKernel", (at * 1000, at * 1000 + 4000), args={"stream": str(stream - 1)}
        )
        run.kernel(name, (at * 1000 + 9000, end * 1000), stream=stream, queue=stream, launch=launch)
    run.call("hipStreamSynchronize", (30_000, 9_010_000), args={"stream": "0x0000000000000000"})
    assert path_of(summary(run.write("run.db")).to_dict())["kernel", "long"] == 8971


def test_kernels_that_trickle_out_of_a_graph_launch_wait_for_the_host():
    kernels = [("k", 100 * n + 10, 100 * n + 20) for n in range(10)]
    run = Kineto().launch(0, *kernels, call="hipGraphLaunch", took=950)
    (finding,) = summary(run.write("run.json")).to_dict()["findings"]
    assert (finding["kind"], finding["ceiling_ns"]) == ("host_bound", 810_000)


@pytest.mark.parametrize(("start", "ceilings"), [(800, []), (1000, [pytest.approx(790_000, 0.02)])])
def test_a_fix_counts_only_if_the_job_ends_sooner(start, ceilings):
    first = Kineto(70).launch(0, ("a", 10, 60)).launch(850, ("a", 860, 910)).write("a.json")
    second = Kineto(71).launch(start, ("b", start + 10, start + 400)).write("b.json")
    findings = summary([first, second]).to_dict()["findings"]
    assert [row["ceiling_ns"] for row in findings] == ceilings
    assert all("are for one process" in row["text"] for row in findings)


def test_without_launches_a_collective_that_nothing_hides_is_on_the_path():
    """The last kernel's stream was last used before the collective, long before its own start."""
    run = Kineto()
    for name, start, end, stream in (("a", 0, 10, 1), ("nccl", 500, 900, 2), ("b", 1500, 1510, 1)):
        run.host("kernel", name, start, end, device=0, stream=stream)
    data = summary(run.write("run.json")).to_dict()
    assert path_of(data) == {
        ("kernel", "a"): 10,
        ("collective", "nccl"): 400,
        ("kernel", "b"): 10,
        ("wait", "before work with no recorded launch"): 1090,
    }
    (finding,) = data["findings"]
    assert (finding["kind"], finding["ceiling_ns"]) == ("exposed_communication", 400_000)


@pytest.mark.parametrize(("compute_until", "on_path"), [(10, 980), (970, 0)])
def test_without_launches_a_collective_that_overlaps_the_next_kernel(compute_until, on_path):
    run = Kineto()
    for name, start, end in (("a", 0, compute_until), ("nccl", 20, 1000), ("b", 990, 1010)):
        run.host("kernel", name, start, end, device=0, stream=1 + (name == "nccl"))
    data = summary(run.write("run.json")).to_dict()
    assert path_of(data)["collective", "nccl"] == on_path
    ceilings = [finding["ceiling_ns"] / 1000 for finding in data["findings"]]
    assert ceilings == [pytest.approx(970, 0.02)] * bool(on_path)


def test_synchronisation_names_the_call_that_waited_longest_not_most_often():
    run, now = Kineto(), 0
    for call, time in [("hipStreamSynchronize", 20)] * 3 + [("hipDeviceSynchronize", 500)] * 2:
        run.launch(now, ("k", now + 10, now + 10 + time))
        run.host("cuda_runtime", call, now + 5, now + 12 + time)
        now += time + 100
    findings = summary(run.launch(now, ("k", now + 10, now + 20)).write("run.json")).to_dict()
    (text,) = (row["text"] for row in findings["findings"] if row["kind"] == "synchronisation")
    assert text.startswith("Waiting in 5 calls, above all hipDeviceSynchronize,")


@pytest.mark.parametrize(("later", "warnings"), [(1500, 0), (10**9, 1)])
def test_programs_that_ran_far_apart_have_a_warning(later, warnings):
    for number, start in enumerate((1000, 1000 + later)):
        run = RocpdBuilder(pid=100 + number, command=f"./app{number}", run=number + 1)
        run.kernel("k", (start, start + 1000))
        run.write(f"{number}.db")
    found = summary(["0.db", "1.db"]).to_dict()["warnings"]
    assert ["separate runs" in warning for warning in found] == [True] * warnings


def test_gaps_between_the_pieces_of_a_copy_count_as_copying():
    pieces = [("Memcpy HtoD (Pageable -> Device)", now, now + 100) for now in (10, 1010, 2010)]
    run = Kineto().launch(0, *pieces, call="hipMemcpyAsync", took=2115)
    (finding,) = summary(run.write("run.json")).to_dict()["findings"]
    assert (finding["kind"], finding["ceiling_ns"]) == ("copies", 2_100_000)


def test_launch_times_without_calls_keep_earlier_work_on_the_path():
    run = Kineto().launch(0, ("a", 10, 400)).launch(990, ("b", 1000, 1100), stream=2)
    convert(run.write("run.json"), "work.pftrace", events="kernels")
    path = path_of(summary("work.pftrace").to_dict())
    assert (path["kernel", "a"], path["kernel", "b"]) == (390, 100)
