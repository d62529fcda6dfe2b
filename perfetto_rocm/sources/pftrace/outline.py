"""A trace's processes and tracks, from its descriptors and metadata, and whether it is whole."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import (
    CounterDescriptor,
    TracePacket,
    TrackDescriptor,
)

from perfetto_rocm._native.decoder import Skimmer
from perfetto_rocm.formats.perfetto.process_record import Series, parse
from perfetto_rocm.formats.perfetto.time_part import TimePart
from perfetto_rocm.formats.signatures import METADATA_PREFIX, TRACE_FORMAT
from perfetto_rocm.model.catalogue import Catalogue, Metric, Process, Thread
from perfetto_rocm.model.columns import ABSENT
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.model.notes import Notes
from perfetto_rocm.sources.pftrace.pieces import damaged, feed
from perfetto_rocm.support.errors import InputError
from perfetto_rocm.support.limits import LIKELY_DAMAGED, PastLimit
from perfetto_rocm.support.ranks import whole_number

LOSSES = ("chunks_discarded", "chunks_overwritten", "patches_failed", "trace_writer_packet_loss")
UNITS = {
    CounterDescriptor.UNIT_TIME_NS: "ns",
    CounterDescriptor.UNIT_COUNT: "count",
    CounterDescriptor.UNIT_SIZE_BYTES: "bytes",
}
DEEPEST_TRACK = 64
# We write the first for a thread that Perfetto cannot describe; rocprofv3 writes the second.
THREAD_NAME = re.compile(r"Thread (\d{1,18})|THREAD \d+ \((\d{1,18})\)")


@dataclass
class Owner:
    """A process of the trace. For a trace that is not ours, the reader fills its catalogue."""

    process: Process
    catalogue: Catalogue = field(default_factory=lambda: Catalogue([], [], [], [], {}, {}))
    series: dict[int, Series] = field(default_factory=dict)  # The keys are tracks.
    notes: Notes = field(default_factory=Notes)
    wall_offset: int | None = None
    json_arguments: list[str] = field(default_factory=list)


class Place(NamedTuple):
    pid: int = ABSENT  # This is the pid that the trace shows.
    tid: int = ABSENT
    name: str = ""


class Scale(NamedTuple):
    """How a counter track's values are stored. rocprofv3 stores bytes in units of 1,024."""

    multiplier: int = 1
    is_incremental: bool = False


@dataclass
class Outline:
    is_ours: bool
    owners: dict[int, Owner]
    places: dict[int, Place]
    lost: int
    clock: str = ""
    time_part: TimePart | None = None
    split_id: str = ""
    scales: dict[int, Scale] = field(default_factory=dict)  # Other tracks have plain values.


def read_outline(path: str) -> Outline:
    skimmer = Skimmer()
    checksum = feed(path, skimmer)
    try:
        packets = [TracePacket.FromString(packet) for packet, _ in skimmer.rare]
        lost = sum(_losses(packet) for packet in packets if packet.HasField("trace_stats"))
        tracks = {
            packet.track_descriptor.uuid: packet.track_descriptor
            for packet in packets
            if packet.HasField("track_descriptor")
        }
        places = {uuid: _place(track, tracks) for uuid, track in tracks.items()}
        if not (metadata := _metadata(packets)):
            scales = {
                uuid: Scale(counter.unit_multiplier or 1, counter.is_incremental)
                for uuid, track in tracks.items()
                if (counter := track.counter).unit_multiplier or counter.is_incremental
            }
            return Outline(False, _foreign_owners(tracks, places), places, lost, scales=scales)
        # Another tool that compresses the packets changes the bytes, and has checksums of its own.
        _check_ours(path, metadata, None if skimmer.inflated else checksum)
        clock = str(json.loads(metadata.get("alignment", "{}")).get("clock", ""))
        scope = _scope_in(metadata)
        part = json.loads(metadata.get("time_part", "null"))
        in_time = part and TimePart(str(part["cut_id"]), int(part["number"]), int(part["total"]))
        owners = {
            _pid_in(key): _own_owner(record)
            for key, record in metadata.items()
            if key.startswith("process.")
        }
    except (
        DecodeError,
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        RecursionError,
        OverflowError,
    ):
        raise damaged(path, "its list of processes and tracks cannot be read") from None
    for owner in list(owners.values())[:1]:
        # The trace of a diff holds both sides.
        owner.notes.add(Note.RUNS, 2 * ("moved" in metadata))
        owner.notes.add(Note.SCOPED, "scope" in metadata, scope)
    return Outline(
        True, owners, places, lost, clock, in_time or None, str(metadata.get("split_id", ""))
    )


def _metadata(packets: list[TracePacket]) -> dict[str, Any]:
    return {
        name.removeprefix(METADATA_PREFIX): entry.string_value or entry.int_value
        for packet in packets
        for entry in packet.chrome_events.metadata
        if (name := _text(entry.name)).startswith(METADATA_PREFIX)
    }


def _scope_in(metadata: dict[str, Any]) -> str:
    """A trace that does not say whose launches its ranges covered kept them to their threads."""
    scope = json.loads(metadata.get("scope", "{}"))
    if scope.keys() & {"range_include", "range_exclude"} and "range_threads" not in metadata:
        scope.setdefault("range_threads", "thread")
    return json.dumps(scope)


def _check_ours(path: str, metadata: dict[str, Any], checksum: int | None) -> None:
    if (version := metadata.get("format_version", 0)) > TRACE_FORMAT:
        raise InputError(
            f"{path} is a trace of format {version}, and this release reads format "
            f"{TRACE_FORMAT}. Upgrade perfetto-rocm."
        )
    if "checksum" not in metadata:
        raise damaged(path, "it is cut short")
    if checksum not in (None, metadata["checksum"]):
        raise damaged(path, "its checksum is wrong, so it was changed or joined to another")


def _pid_in(key: str) -> int:
    if (pid := whole_number(key.removeprefix("process."))) is None:
        raise ValueError(key)
    return pid


def _own_owner(text: str) -> Owner:
    record = parse(text)
    owner = Owner(record.process, record.catalogue, record.series, wall_offset=record.wall_offset)
    owner.json_arguments = record.json_arguments
    owner.notes.add_record(record.notes)
    return owner


def _foreign_owners(
    tracks: dict[int, TrackDescriptor], places: dict[int, Place]
) -> dict[int, Owner]:
    commands = {
        track.process.pid: " ".join(
            map(_text, track.process.cmdline or [track.process.process_name])
        )
        for track in tracks.values()
        if track.HasField("process")
    }
    pids = dict.fromkeys(place.pid for place in places.values() if place.pid != ABSENT) or [ABSENT]
    owners = {pid: Owner(Process(pid, commands.get(pid, ""))) for pid in pids}
    for uuid, track in tracks.items():
        owner = owners.get(places[uuid].pid) or next(iter(owners.values()))
        if track.HasField("thread"):
            owner.catalogue.threads.append(
                Thread(track.thread.tid, _text(track.thread.thread_name))
            )
        elif track.HasField("counter"):
            owner.series[uuid] = Series(len(owner.catalogue.metrics))
            unit = UNITS.get(track.counter.unit) or _text(track.counter.unit_name)
            owner.catalogue.metrics.append(Metric(_text(track.name), unit=unit))
    return owners


def _place(track: TrackDescriptor, tracks: dict[int, TrackDescriptor]) -> Place:
    name, tid = _text(track.name), ABSENT
    for _ in range(DEEPEST_TRACK):
        if track.HasField("thread"):
            return Place(track.thread.pid, track.thread.tid, name)
        if track.HasField("process"):
            return Place(track.process.pid, tid, name)
        if found := THREAD_NAME.fullmatch(_text(track.name)):
            tid = int(found[1] or found[2])
        if not track.parent_uuid or track.parent_uuid not in tracks:
            return Place(ABSENT, tid, name)
        track = tracks[track.parent_uuid]
    raise PastLimit(
        f"has tracks that nest over {DEEPEST_TRACK} deep, or in a circle. {LIKELY_DAMAGED}"
    )


def _losses(packet: TracePacket) -> int:
    stats = packet.trace_stats
    return sum(getattr(buffer, name) for buffer in stats.buffer_stats for name in LOSSES)


def _text(value: str | bytes) -> str:
    """protobuf gives bytes for a string that is not UTF-8."""
    return value if isinstance(value, str) else value.decode("utf-8", "replace")
