"""Lay out one capture, and cut it into chunks that can be encoded in any order or at once."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.encoder import SliceEncoder, encode_counter
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import (
    ABSENT,
    Ints,
    absent,
    concatenated,
    distinct,
    is_rising,
    time_order,
)
from perfetto_rocm.model.events import ArgumentType
from perfetto_rocm.model.kernel_counters import KernelTotals, kernel_totals
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.operators.frames import has_operator_ranges
from perfetto_rocm.operators.labels import is_labelled
from perfetto_rocm.timeline import packets
from perfetto_rocm.timeline.annotations import SliceMaker
from perfetto_rocm.timeline.counter_tracks import CounterTracks
from perfetto_rocm.timeline.flows import plan_flows
from perfetto_rocm.timeline.folding import arrange
from perfetto_rocm.timeline.gpu_tracks import GpuTracks
from perfetto_rocm.timeline.host_tracks import allocation_tracks, call_tracks
from perfetto_rocm.timeline.ids import InputIds
from perfetto_rocm.timeline.kernel_groups import group_kernels
from perfetto_rocm.timeline.naming import Heading
from perfetto_rocm.timeline.operator_spans import OperatorSpans, operator_spans
from perfetto_rocm.timeline.projection import Projections, project_ranges
from perfetto_rocm.timeline.slices import Lookup, Slices
from perfetto_rocm.timeline.stream import Chunk
from perfetto_rocm.timeline.tracks import Track, place_on_lanes, put_beside

CHUNK_EVENTS = 1 << 16
DEEPEST_NESTING = 500  # Past 512 the trace processor silently gets durations wrong.


class SliceTables(NamedTuple):
    """Tables whose slices are written together. Their rows count through all of them."""

    tables: Sequence[Slices]
    order: Ints | None = None  # This has the rows by time, unless they are in that order.

    def rows(self) -> Iterator[Ints]:
        """Yield the rows of each chunk."""
        count = sum(len(table.start) for table in self.tables)
        for cut in _cuts(count):
            yield np.arange(*cut.indices(count)) if self.order is None else self.order[cut]


class Style(NamedTuple):
    group_by: str
    kernel_names: str
    events: tuple[str, ...]
    range_threads: str


class ProcessTimeline:
    def __init__(self, capture: Capture, style: Style, ids: InputIds, heading: Heading) -> None:
        self._capture, self._style, self._ids, self._heading = capture, style, ids, heading
        # Take these before adding the notes that every conversion makes anew.
        self._source_notes = capture.notes.to_record()
        self._sequence, self._root = ids.sequences.one(), Track(heading.name)
        self._maker = SliceMaker(capture, plan_flows(capture, ids.flows))
        self._groups = group_kernels(capture.kernels)
        self._gpu = GpuTracks(capture, style.group_by, self._groups)
        self._counters = CounterTracks(capture, ids.tracks)
        # Calls go first: a flow whose two ends have one time needs its start earlier in the file.
        totals = kernel_totals(capture)
        self._laid_out = [self._lay_out_calls(), self._lay_out_gpu(totals), self._lay_out_memory()]
        if "gpu_ranges" in style.events:
            self._laid_out.append(self._lay_out_projections())
            # Operators that are ROCTx ranges have just been drawn.
            if is_labelled(capture) and not has_operator_ranges(capture):
                self._laid_out.append(self._lay_out_operators())
        capture.notes.add(Note.SERIALISED, np.diff(totals.bounds) > 0)
        self._counters.add_bytes_in_flight()
        self._counters.add_live_bytes()
        self._counters.add_samples()
        self._counters.add_kernel_counters(totals)
        self._root.children += self._counters.tracks
        capture.notes.add(Note.RENUMBERED, capture.process.pid not in (heading.pid, ABSENT))

    def chunks(self) -> Iterator[Chunk]:
        """Yield the chunks that follow the head."""
        for own in self._laid_out:
            encode = SliceEncoder(self._capture.strings, own.tables).encode
            for rows in own.rows():
                yield Chunk(len(rows), partial(encode, rows, self._ids.sequences.one()))
        for uuid, times, values in self._counters.series:
            for cut in _cuts(len(times)):
                yield Chunk(
                    0, partial(encode_counter, uuid, times[cut], values[cut], self._sequence)
                )

    def _lay_out_calls(self) -> SliceTables:
        calls, uuids = self._capture.calls, self._ids.tracks
        threads, holders, holder_of_call = call_tracks(self._capture)
        lane = place_on_lanes(
            holders, holder_of_call, calls.start, calls.end, DEEPEST_NESTING, uuids
        )
        self._root.children += threads
        return SliceTables([self._maker.calls(Lookup(*lane))])

    def _lay_out_gpu(self, totals: KernelTotals) -> SliceTables:
        """Kernels and copies share tracks, so they are placed and written as one table."""
        kernels, copies, gpu = self._capture.kernels, self._capture.copies, self._gpu
        starts = concatenated(kernels.start, copies.start)
        ends = concatenated(kernels.end, copies.end)
        order = None if is_rising(starts) else time_order(starts, ends)
        track_of_event = concatenated(gpu.of_kernels, gpu.of_copies)
        uuids, lanes = place_on_lanes(
            [row.track for row in gpu.rows],
            track_of_event,
            starts,
            ends,
            1,
            self._ids.tracks,
            order,
        )
        del starts, ends, track_of_event  # This is where memory peaks.
        tracks, folded_gpus = arrange(gpu)
        self._root.children += tracks
        self._counters.add_busy_share(folded_gpus)
        for table in (kernels, copies):
            if ABSENT in table.possible_values("stream_id"):
                self._capture.notes.add(Note.NO_STREAM, table.stream_id == ABSENT)
        names = self._style.kernel_names
        slices = [
            self._maker.kernels(Lookup(uuids, lanes[: len(kernels)]), names, self._groups, totals),
            self._maker.copies(Lookup(uuids, lanes[len(kernels) :])),
        ]
        return SliceTables(slices, order)

    def _lay_out_projections(self) -> SliceTables:
        gpu, threads = self._gpu, self._style.range_threads
        found = project_ranges(self._capture, [gpu.of_kernels, gpu.of_copies], threads)
        return SliceTables([self._maker.projections(found, self._place_beside("ranges", found))])

    def _lay_out_operators(self) -> SliceTables:
        found = operator_spans(self._capture, np.append(self._gpu.of_kernels, self._gpu.of_copies))
        return SliceTables(
            [self._maker.operator_spans(found, self._place_beside("operators", found))]
        )

    def _place_beside(self, suffix: str, spans: Projections | OperatorSpans) -> Lookup:
        # The name begins alike, as the UI sorts the tracks under a process by name.
        beside = {row.track: Track(f"{row.track.name} {suffix}") for row in self._gpu.rows}
        tracks, uuids = list(beside.values()), self._ids.tracks
        lane = place_on_lanes(tracks, spans.track, spans.start, spans.end, DEEPEST_NESTING, uuids)
        put_beside(self._root, beside)
        return Lookup(*lane)

    def _lay_out_memory(self) -> SliceTables:
        allocations = self._capture.allocations
        tracks, track_of_event = allocation_tracks(allocations)
        lane = place_on_lanes(
            tracks, track_of_event, allocations.start, allocations.end, 1, self._ids.tracks
        )
        self._root.children += [track for track in tracks if track.uuids]
        return SliceTables([self._maker.allocations(Lookup(*lane))])

    def head(self) -> bytes:
        gpus = [agent for _, agent in sorted(self._gpu.gpus.items())]
        products = dict.fromkeys(agent.product or agent.arch for agent in gpus)
        labels = [label for label in (*products, self._capture.process.host) if label]
        record = _process_record(self._capture)
        record |= {"series": self._counters.sampled, "notes": self._source_notes}
        pid, _, place, record["wall_offset"] = self._heading
        return packets.describe_process(
            self._root, pid, place, [" · ".join(labels)], self._ids.tracks, self._sequence
        ) + packets.metadata({f"process.{pid}": record}, self._sequence)


def _cuts(count: int) -> Iterator[slice]:
    return (slice(first, first + CHUNK_EVENTS) for first in range(0, count, CHUNK_EVENTS))


def _process_record(capture: Capture) -> dict[str, object]:
    """Return the catalogue, less what the slices already say, such as the kernels' names."""
    catalogue, process = capture.catalogue, capture.process._asdict()
    if not process["environment"]:
        del process["environment"]
    json_names = _names_of_json_arguments(capture)
    return ({"json_arguments": json_names} if json_names else {}) | {
        "process": process,
        "threads": [thread._asdict() for thread in catalogue.threads],
        "agents": [agent._asdict() for agent in catalogue.agents],
        "metrics": [metric._asdict() for metric in catalogue.metrics],
        "streams": catalogue.stream_names,
        "queues": catalogue.queue_names,
        **({"lds_part": catalogue.lds_part} if catalogue.lds_part else {}),
    }


def _names_of_json_arguments(capture: Capture) -> list[str]:
    """A slice shows a list as text, so a reader needs these to tell the two apart."""
    arguments = capture.arguments
    ids = (
        arguments.name[arguments.type == ArgumentType.JSON] if arguments.has("type") else absent(0)
    )
    return sorted(capture.strings[id] for (id,) in distinct(ids)[1])
