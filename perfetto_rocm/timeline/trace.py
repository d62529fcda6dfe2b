"""Write a whole trace: every input's captures in turn, between the job's own metadata."""

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import closing

from perfetto_rocm.config import Config
from perfetto_rocm.model.capture import Capture, Probe
from perfetto_rocm.model.notes import JobNotes
from perfetto_rocm.progress import Progress
from perfetto_rocm.scope.kinds import keep_kinds
from perfetto_rocm.signatures import TRACE_FORMAT
from perfetto_rocm.sources import note_job, read_input
from perfetto_rocm.timeline import packets
from perfetto_rocm.timeline.ids import JOB_SEQUENCE, InputIds, plan_ids
from perfetto_rocm.timeline.process import ProcessTimeline
from perfetto_rocm.timeline.stream import ChunkStream
from perfetto_rocm.version import VERSION


class TraceWriter:
    def __init__(
        self, stream: ChunkStream, config: Config, progress: Progress, regressed: Collection[str]
    ) -> None:
        self._regressed = regressed
        self._stream, self._config, self._progress = stream, config, progress
        self.notes = JobNotes()
        self.counts: Counter[str] = Counter()

    def write(self, probes: list[Probe], moved: Mapping[str, int] | None) -> None:
        config = self._config
        self._write_metadata(
            format_version=TRACE_FORMAT,
            version=VERSION,
            group_by=config.group_by,
            kernel_names=config.kernel_names,
            events=",".join(config.events),
            **({"scope": scope} if (scope := config.scope.options()) else {}),
            **({} if moved is None else {"moved": moved}),
        )
        for probe, ids in zip(probes, plan_ids(probes), strict=True):
            self._write_input(probe, ids)
        if moved is None:
            note_job(probes, self.notes)
        if totals := self.notes.totals():
            self._write_metadata(
                notices="\n".join(map(self.notes.describe, totals)),
                **{f"count.{note.name.lower()}": count for note, count in totals.items()},
            )
        self._stream.drain()
        # A trace that is cut between two packets would otherwise look whole.
        self._write_metadata(checksum=self._stream.checksum)
        self._stream.drain()

    def _write_input(self, probe: Probe, ids: InputIds) -> None:
        self._progress.begin_input(probe.size)
        with closing(read_input(probe, self._progress.read, self.notes)) as captures:
            for capture in captures:
                self._write_capture(keep_kinds(capture, self._config.events), ids, probe.label)
                del capture  # Before the next is read.

    def _write_capture(self, capture: Capture, ids: InputIds, label: str) -> None:
        self._progress.begin_writing(capture.event_count)
        for chunk in ProcessTimeline(capture, self._config, ids, label, self._regressed).chunks():
            self._stream.put(chunk.encode)
            self._progress.wrote(chunk.events)
        self._stream.drain()  # The next capture may add to the strings that these chunks read.
        self.counts.update(
            processes=1,
            kernels=len(capture.kernels),
            copies=len(capture.copies),
            calls=len(capture.calls),
            allocations=len(capture.allocations),
            counter_values=len(capture.samples) + capture.kernels.counter_count,
        )

    def _write_metadata(self, **entries: object) -> None:
        encoded = packets.metadata(entries, JOB_SEQUENCE)
        self._stream.put(lambda: encoded)
