import gzip
import random
import zlib
from collections import Counter

import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

import perfetto_rocm
from perfetto_rocm import InputError
from tests.support.rocpd_builder import CPU, RocpdBuilder
from tests.support.trace_processor import query
from tests.timeline.test_round_trip import ODD, random_capture


def rows(table, *columns):
    return Counter(zip(*(table[name].tolist() for name in columns or table), strict=True))


def rich_capture(run):
    run.thread(7, "loader")
    launch = run.call("hipLaunchKernel", (10, 20), thread=7, args=[("corr_id", "x"), ("a#9", "")])
    run.kernel("_Z1kv", (30, 40), launch=launch, counters=[("SQ_WAVES", 0.5)], gpu=1)
    run.kernel("hung", (50, None), stream=None)
    run.kernel("backwards", (50, 45))
    run.copy((40, 50), src=1, dst=CPU, size=2**40)
    run.memory("ALLOC", (1, 2), 0x1000, 64, agent=0)
    run.memory("FREE", (60, 61), 0x1000)
    run.sample(5, {"power": 3.5, "busy": 9}, unit="W")
    run.range("all", (0, 99), function="roctxProcessRangeA")
    run.process(200)
    run.mark("second process", 3)
    return run


@pytest.mark.parametrize("seed", range(6))
def test_our_trace_comes_back_whole(seed, tmp_path):
    run = random_capture(random.Random(seed), ODD, 200)[0] if seed else rich_capture(RocpdBuilder())
    database = run.write(tmp_path / "run.db")
    perfetto_rocm.convert(database, tmp_path / "queues.gz", group_by="queue", kernel_names="full")

    perfetto_rocm.convert(tmp_path / "queues.gz", tmp_path / "regrouped")

    perfetto_rocm.convert(database, tmp_path / "direct")
    assert (tmp_path / "regrouped").read_bytes() == (tmp_path / "direct").read_bytes()
    before, after = perfetto_rocm.load(database), perfetto_rocm.load(tmp_path / "queues.gz")
    for name in ("processes", "kernels", "calls", "arguments", "counters"):
        assert rows(getattr(after, name)) == rows(getattr(before, name))


def test_a_cut_or_a_changed_byte_anywhere_is_refused(database, tmp_path):
    path = tmp_path / "t.pftrace"
    perfetto_rocm.convert(database, path)
    whole = path.read_bytes()
    packed = gzip.compress(whole)
    cut = [whole[:size] for size in range(len(whole))] + [packed[:-1], packed[:200], whole * 2]
    flipped = [whole[:n] + bytes([whole[n] ^ 4]) + whole[n + 1 :] for n in range(len(whole))]
    accepted = []
    for index, data in enumerate(cut + flipped):
        path.write_bytes(data)
        try:
            kernels = perfetto_rocm.load(path).kernels
            assert (kernels["start"].tolist(), kernels["end"].tolist()) == ([30], [40])
            accepted.append(index - len(cut))
        except InputError as error:
            assert str(path) in str(error)
    assert all(place > len(whole) - 50 for place in accepted), "only in the checksum's own packet"


def test_a_later_format_is_refused(database, tmp_path, monkeypatch):
    monkeypatch.setattr("perfetto_rocm.timeline.trace.TRACE_FORMAT", 2)
    perfetto_rocm.convert(database, tmp_path / "t.pftrace")
    with pytest.raises(InputError, match=r"t\.pftrace is a trace of format 2.*Upgrade"):
        perfetto_rocm.load(tmp_path / "t.pftrace")


def test_in_a_folder_a_trace_counts_only_without_captures(database, tmp_path):
    perfetto_rocm.convert(database, tmp_path / "t.pftrace.gz")
    (tmp_path / "notes.txt").write_text("\nbegins like a packet\n")
    both = perfetto_rocm.load(tmp_path)
    database.unlink()
    alone = perfetto_rocm.load(tmp_path)
    assert (len(both.kernels["start"]), len(alone.kernels["start"])) == (1, 1)
    assert "passed over 1 Perfetto trace" in both.notices[0]
    assert alone.notices == ()


class Foreign:
    """Packets as Perfetto's C++ SDK writes them."""

    def __init__(self):
        self.trace = Trace()
        self.packet().track_descriptor.MergeFrom(self.track(1, process={"pid": 50}))
        self.packet().track_descriptor.MergeFrom(self.track(2, 1, name="THREAD 1 (51)"))
        self.packet().track_descriptor.MergeFrom(self.track(3, 1, name='STREAM [" 4 "] '))

    def track(self, uuid, parent=0, **fields):
        return type(self.trace.packet[0].track_descriptor)(uuid=uuid, parent_uuid=parent, **fields)

    def packet(self, sequence=2, **fields):
        return self.trace.packet.add(trusted_packet_sequence_id=sequence, **fields)

    def slice(self, category, name, at, track=3, **values):
        begin = {"type": TrackEvent.TYPE_SLICE_BEGIN, "name": name, "categories": [category]}
        event = self.packet(timestamp=at[0], track_event=begin | {"track_uuid": track}).track_event
        for key, value in values.items():
            field = "string_value" if isinstance(value, str) else "uint_value"
            event.debug_annotations.add(name=key, **{field: value})
        if at[1] is not None:
            self.end(at[1], track)

    def end(self, time, track, sequence=2):
        event = {"type": TrackEvent.TYPE_SLICE_END, "track_uuid": track}
        self.packet(sequence, timestamp=time, track_event=event)

    def load(self, folder, compress=False):
        data = self.trace.SerializeToString()
        if compress:
            data = Trace(packet=[{"compressed_packets": zlib.compress(data)}]).SerializeToString()
        (folder / "foreign.pftrace").write_bytes(data)
        return perfetto_rocm.load(folder / "foreign.pftrace")


@pytest.mark.parametrize(
    ("own", "grid"),
    [
        ({"stream_ID": 4, "grid_size": 96, "kind": 11, "agent_type": "GPU"}, 96),  # rocprofv3
        ({"stream_id": 4, "grid_size": "96 (x=32, y=3, z=1)", "kind": "KERNEL_DISPATCH"}, 32),
    ],
)
def test_traces_of_rocprofv3_and_rocpd(tmp_path, own, grid):
    trace = Foreign()
    trace.slice("hip_api", "hipLaunchKernel", (10, 20), 2, corr_id=7, ancestor_id=0, delta_ns=10)
    trace.slice("marker_api", "step", (5, 90), 2, tid=51)
    for at in ((30, 60), (40, 70)):  # In the trace processor these two would swap their ends.
        shared = {"corr_id": 7, "agent": "Agent-2", "queue": 1, "LDS_Block_Size": 64}
        trace.slice(
            "kernel_dispatch", "ns::k(int)", at, begin_ns=at[0], end_ns=at[1], **shared, **own
        )
    agents = {"src_agent": "Agent-0", "dst_agent": "Agent-2"}
    trace.slice("memory_copy", "MEMORY_COPY_HOST_TO_DEVICE", (70, 80), copy_bytes=9, **agents)

    events = trace.load(tmp_path, compress=grid == 32)

    columns = ("name", "start", "end", "stream_id", "agent", "lds_bytes", "grid_x", "tid", "launch")
    assert rows(events.kernels, *columns) == Counter(
        [("k", 30, 60, 4, 2, 64, grid, 51, 1), ("k", 40, 70, 4, 2, 64, grid, 51, 1)]
    )
    assert list(rows(events.copies, "bytes", "src_agent", "dst_agent", "pid")) == [(9, 0, 2, 50)]
    assert list(rows(events.calls, "name", "category", "kind", "tid", "parent_corr_id")) == [
        ("step", "rocm_marker_api", "thread_range", 51, -1),
        ("hipLaunchKernel", "rocm_hip_api", "call", 51, -1),
    ]
    (gpu,) = perfetto_rocm.summary(tmp_path / "foreign.pftrace").to_dict()["gpus"]
    assert (gpu["gpu"], gpu["busy_ns"], events.notices) == ("Agent 2", 50, ())


def test_rocprofiler_systems_by_stream(tmp_path):
    trace = Foreign()
    trace.slice("rocm_hip_stream", "k.kd", (1, 2), stream_id=3, grid_size="(8,1,1)")
    trace.slice("rocm_hip_stream", "MEMORY_COPY_DEVICE_TO_HOST", (2, 3), stream_id=3)
    events = trace.load(tmp_path)
    assert list(rows(events.kernels, "name", "stream_id", "grid_x")) == [("k", 3, 8)]
    assert list(rows(events.copies, "start", "stream_id")) == [(2, 3)]


def test_incremental_times_and_an_end_from_another_thread(tmp_path):
    trace = Foreign()
    clocks = [{"clock_id": 6, "timestamp": 1000}]
    clocks += [{"clock_id": 64, "timestamp": 1000, "is_incremental": True, "unit_multiplier_ns": 2}]
    defaults = {"timestamp_clock_id": 64}
    trace.packet(
        sequence_flags=1, clock_snapshot={"clocks": clocks}, trace_packet_defaults=defaults
    )
    trace.slice("user", "a", (5, 10), 2)
    trace.slice("user", "b", (1, None), 2)
    trace.end(2000, 2, sequence=3)
    trace.slice("user", "open", (1, None), 3)
    events = trace.load(tmp_path)
    assert list(rows(events.calls, "start", "end")) == [(1010, 1030), (1032, 2000), (1034, -1)]
    assert "no end time" in events.notices[0]


def test_a_trace_whose_buffer_overflowed_never_passes(tmp_path):
    trace = Foreign()
    trace.slice("kernel_dispatch", "k", (1, 2))
    trace.packet(trace_stats={"buffer_stats": [{"chunks_discarded": 3}]})
    trace.load(tmp_path)
    assert perfetto_rocm.diff(*[tmp_path / "foreign.pftrace"] * 2).verdict == "invalid"


def test_annotations_on_an_end_and_a_stray_byte_between_packets(tmp_path):
    trace = Foreign()
    trace.slice("user", "a", (5, 10), 2, before="x")
    trace.trace.packet[-1].track_event.debug_annotations.add(name="retval", int_value=-3)
    packets = [Trace(packet=[packet]).SerializeToString() for packet in trace.trace.packet]
    (tmp_path / "old.proto").write_bytes(b"".join([*packets[:-1], b"\0", packets[-1]]))
    events = perfetto_rocm.load(tmp_path / "old.proto")
    assert list(rows(events.arguments, "name", "value", "type")) == [
        ("before", "x", "text"),
        ("retval", "-3", "integer"),
    ]
    assert "1 stray zero byte" in events.notices[0]


def test_a_counter_has_the_unit_and_values_that_the_trace_processor_gives(tmp_path):
    trace = Foreign()
    kinds = {
        "bytes": {"unit": "UNIT_SIZE_BYTES", "unit_name": "KB", "unit_multiplier": 1024},
        "sums": {"unit": "UNIT_TIME_NS", "unit_multiplier": 10, "is_incremental": True},
        "plain": {"unit_name": "watts"},
    }
    trace.packet(sequence_flags=1)
    for uuid, (name, counter) in enumerate(kinds.items(), 10):
        trace.packet().track_descriptor.MergeFrom(trace.track(uuid, 1, name=name, counter=counter))
        for value in (3, 4):
            event = {"type": TrackEvent.TYPE_COUNTER, "track_uuid": uuid, "counter_value": value}
            trace.packet(timestamp=10 * uuid + value, track_event=event)
    trace.packet(sequence_flags=1)  # The sums start anew.
    event = {"type": TrackEvent.TYPE_COUNTER, "track_uuid": 11, "counter_value": 5}
    trace.packet(timestamp=200, track_event=event)
    events = trace.load(tmp_path)
    sql = "SELECT name, unit, value FROM counters ORDER BY ts"
    (expected,) = query(tmp_path / "foreign.pftrace", sql, is_ours=False)
    assert list(rows(events.counters, "name", "unit", "value")) == expected
    assert [value for *_, value in expected] == [3072, 4096, 30, 70, 3, 4, 50]
    assert not events.notices


def test_a_gpu_that_only_its_track_names_lasts_through_our_trace(tmp_path):
    trace = Foreign()
    trace.packet().track_descriptor.MergeFrom(trace.track(4, 1, name="HIP Activity Device 3"))
    trace.slice("device_hip", "gemm", (100, 200), 4)
    assert trace.load(tmp_path).kernels["gpu"].tolist() == [3]
    ours = perfetto_rocm.convert(tmp_path / "foreign.pftrace", tmp_path / "ours.pftrace").path
    assert perfetto_rocm.load(ours).kernels["gpu"].tolist() == [3]
