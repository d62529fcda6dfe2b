"""The rare packets: track descriptors and metadata."""

import json
from collections.abc import Iterator, Mapping

from perfetto_rocm.formats.perfetto.messages import (
    CHILDREN_BY_RANK,
    PROCESSES_BY_RANK,
    STATE_CLEARED,
    UNIT_BYTES,
    ChromeEventBundle,
    ChromeMetadata,
    CounterDescriptor,
    ProcessDescriptor,
    ThreadDescriptor,
    Trace,
    TracePacket,
    TrackDescriptor,
)
from perfetto_rocm.formats.signatures import METADATA_PREFIX
from perfetto_rocm.timeline.counter_tracks import BYTES
from perfetto_rocm.timeline.ids import Numbers
from perfetto_rocm.timeline.tracks import Track


def describe_process(
    process: Track, pid: int, place: int | None, labels: list[str], uuids: Numbers, sequence: int
) -> bytes:
    uuid = uuids.one()
    root = TrackDescriptor(
        uuid=uuid,
        process=ProcessDescriptor(pid=pid, process_name=process.name, process_labels=labels),
        child_ordering=CHILDREN_BY_RANK,
        sibling_order_rank=place,
    )
    children = _describe_children(process, uuid, pid, uuids)
    return _packet(sequence, track_descriptor=root, sequence_flags=STATE_CLEARED) + b"".join(
        _packet(sequence, track_descriptor=child) for child in children
    )


def order_processes(sequence: int) -> bytes:
    """Track 0 is the root of all. Older UIs take no notice of it."""
    root = TrackDescriptor(uuid=0, process_ordering=PROCESSES_BY_RANK)
    return _packet(sequence, track_descriptor=root)


def metadata(entries: Mapping[str, object], sequence: int) -> bytes:
    """Chrome's is the one kind of free-form metadata that old and new Perfettos both show."""
    listed = [_entry(METADATA_PREFIX + key, value) for key, value in entries.items()]
    return _packet(sequence, chrome_events=ChromeEventBundle(metadata=listed))


def _packet(sequence: int, **fields: bytes | int) -> bytes:
    return Trace(packet=TracePacket(trusted_packet_sequence_id=sequence, **fields))


def _entry(name: str, value: object) -> bytes:
    if isinstance(value, int):
        return ChromeMetadata(name=name, int_value=value)
    text = value if isinstance(value, str) else json.dumps(value)
    return ChromeMetadata(name=name, string_value=text)


def _describe_children(
    parent: Track, parent_uuid: int, pid: int, uuids: Numbers
) -> Iterator[bytes]:
    for rank, track in enumerate(parent.children):
        first, *more_lanes = track.uuids or [uuids.one()]
        if track.thread:
            thread = ThreadDescriptor(pid=pid, tid=track.thread.tid, thread_name=track.name or None)
            yield TrackDescriptor(uuid=first, thread=thread)
            # A second descriptor of the thread would start another thread.
            for lane in more_lanes:
                yield TrackDescriptor(uuid=lane, parent_uuid=first, name=track.name or "Thread")
        else:
            yield from (_describe(track, lane, parent_uuid, rank) for lane in (first, *more_lanes))
        yield from _describe_children(track, first, pid, uuids)


def _describe(track: Track, uuid: int, parent_uuid: int, rank: int) -> bytes:
    return TrackDescriptor(
        uuid=uuid,
        parent_uuid=parent_uuid,
        name=track.name,
        description=track.description or None,
        sibling_order_rank=rank,
        child_ordering=CHILDREN_BY_RANK if track.children else None,
        counter=None if track.unit is None else _counter(track.unit),
    )


def _counter(unit: str) -> bytes:
    if unit == BYTES:
        return CounterDescriptor(unit=UNIT_BYTES)
    return CounterDescriptor(unit_name=unit or None)
