"""The same results from any workers, and inputs that cannot be read."""

import os
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import perfetto_rocm
from perfetto_rocm.sources import rocpd
from perfetto_rocm.timeline.extent import Extent
from tests.support import formats
from tests.support.decoded_trace import DecodedTrace
from tests.support.threads import in_small_parts

pytestmark = pytest.mark.usefixtures("job")

SCOPE = {"range_include": "step", "kernel_exclude": "none", "start": "2us", "end": "90%"}


def written(**options):
    return Path(perfetto_rocm.convert("job", "out.pftrace", **options).path).read_bytes()


@pytest.mark.parametrize("options", [{}, SCOPE | {"overview": True}])
def test_processes_and_executors_write_the_same_bytes(options, in_processes):
    for number, write in enumerate(formats.WRITERS.values()):
        os.mkdir(folder := Path(f"job/more{number}"))
        write(formats.make_run(2 + number), folder)
    options = options | {"align": "node2=1s"}
    with ThreadPoolExecutor(3) as pool:
        assert (
            written(jobs=1, **options)
            == written(jobs=2, **options)
            == written(executor=pool, **options)
        )
    assert sorted(os.listdir()) == ["job", "out.pftrace"]


def test_processes_give_the_same_reports(in_processes):
    for verb, inputs, options in (
        (perfetto_rocm.summary, ["job"], {"by": "rank"}),
        (perfetto_rocm.diff, ["job", "job"], {"by": "range", **SCOPE}),
    ):
        one, two = (verb(*inputs, jobs=jobs, **options).to_dict() for jobs in (1, 2))
        assert one == two


def test_threads_read_one_capture_alike():
    expected = written(jobs=1)
    with in_small_parts(rows=50):
        assert written(jobs=4) == expected


@given(st.binary(), st.binary(), st.integers(0, 5000))
def test_checksums_join(first, second, zeros):
    parts = (first, second + bytes(zeros))
    one, other = (Extent(0, len(part), zlib.crc32(part)) for part in parts)
    assert one.then(other).checksum == zlib.crc32(b"".join(parts))


def cut_short(path):
    os.truncate(path, 9000)


def damage_late(path):
    """The last page of its kernels, which no probe reads."""
    data = bytearray(Path(path).read_bytes())
    page = data.rindex(b"\x01\x00\x04\x00\x02") // 4096 * 4096  # Their workgroup and grid.
    data[page] = 0xFF
    Path(path).write_bytes(data)


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("harm", [cut_short, damage_late])
def test_an_unreadable_capture_stops_the_job_or_is_listed(harm, jobs, in_processes):
    harm("job/2_results.db")
    with pytest.raises(perfetto_rocm.InputError, match=r"2_results\.db"):
        written(jobs=jobs, align="none")
    assert os.listdir() == ["job"]

    result = perfetto_rocm.convert("job", "out.pftrace", keep_going=True, jobs=jobs, align="none")
    assert result.notices[-1].startswith("skipped, as job/2_results.db is")
    trace = DecodedTrace("out.pftrace")
    assert [process.process_name[5] for process in trace.processes.values()] == list("01345")
    assert len(perfetto_rocm.load("out.pftrace").kernels["start"]) == 500
    assert trace.counts["skipped"] == 1


@pytest.mark.parametrize("harm", [cut_short, damage_late])
def test_reports_say_what_was_skipped(harm):
    harm("job/2_results.db")
    assert perfetto_rocm.summary("job", keep_going=True).to_dict()["processes"] == 5
    assert (
        "skipped 1 input"
        in perfetto_rocm.diff("job", "job", keep_going=True).to_dict()["warnings"][0]
    )
    with pytest.raises(perfetto_rocm.InputError, match="2_results"):
        perfetto_rocm.summary("job/2_results.db", keep_going=True)


def test_a_cut_capture_stops_the_job_before_any_is_read(monkeypatch):
    cut_short("job/5_results.db")
    monkeypatch.setattr(rocpd, "RunReader", None)
    with pytest.raises(perfetto_rocm.InputError, match="cut short"):
        written(jobs=1)


def test_a_file_that_may_not_be_read_is_skipped(monkeypatch):
    def refusing(path, *arguments, open=open, **options):
        if path == "job/2_results.db":
            raise PermissionError(13, "Permission denied", path)
        return open(path, *arguments, **options)

    monkeypatch.setattr("builtins.open", refusing)
    result = perfetto_rocm.convert("job", "out.pftrace", keep_going=True)
    assert result.processes == 5 and "Permission denied" in result.notices[-1]
