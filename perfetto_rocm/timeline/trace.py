"""Write a whole trace: every input's pieces in turn, between the job's own metadata."""

import os
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from functools import partial
from typing import BinaryIO, NamedTuple

from perfetto_rocm.formats.perfetto.time_part import TimePart
from perfetto_rocm.formats.signatures import TRACE_FORMAT
from perfetto_rocm.options.config import Config
from perfetto_rocm.pipeline.job import Job
from perfetto_rocm.sources.probe import Probe
from perfetto_rocm.support.errors import InputError
from perfetto_rocm.support.output import is_device, replace_atomically
from perfetto_rocm.support.permissions import readers_of
from perfetto_rocm.support.progress import Progress
from perfetto_rocm.support.temporary import temporary_folder
from perfetto_rocm.support.version import VERSION
from perfetto_rocm.timeline import packets
from perfetto_rocm.timeline.extent import Extent
from perfetto_rocm.timeline.ids import JOB_SEQUENCE, plan_ids
from perfetto_rocm.timeline.naming import plan_names
from perfetto_rocm.timeline.pieces import Encoding, Piece, Written
from perfetto_rocm.timeline.process import Style
from perfetto_rocm.timeline.stream import Encoded, packed

COPY_BYTES = 1 << 20


class Outcome(NamedTuple):
    path: str  # This is the trace, or the index of several.
    traces: dict[str, Extent]
    counts: Counter[str]


class TracePlan:
    """`moved` is for a diff: how far the times of each side and host moved."""

    def __init__(
        self, job: Job, config: Config, path: str, moved: Mapping[str, int] | None = None
    ) -> None:
        self.job, self.config, self.path, self._is_diff = job, config, path, moved is not None
        self.readers = readers_of(job.files)
        self._compress = path.endswith(".gz")
        probes, may_cut = job.probes, bool(config.split_by or config.max_size)
        events = tuple(
            event for event in config.events if event != "gpu_ranges" or not config.overview
        )
        style = Style(config.group_by, config.kernel_names, events, config.scope.range_threads)
        self.encodings = [
            Encoding(probe, ids, style, naming, self._compress, may_cut)
            for probe, ids, naming in zip(
                probes, plan_ids(probes), plan_names(probes, job.hosts), strict=True
            )
        ]
        scope = config.scope
        optional = {
            "scope": scope.options(),
            "range_threads": scope.has_ranges and scope.range_threads,
            "moved": moved,
        }
        self._metadata = {
            "format_version": TRACE_FORMAT,
            "version": VERSION,
            "group_by": config.group_by,
            "kernel_names": config.kernel_names,
            "events": ",".join(config.events),
            **{key: value for key, value in optional.items() if value},
        }
        self.counts: Counter[str] = Counter()

    def head(
        self, hosts: Container[str] | None = None, split_id: str = "", part: TimePart | None = None
    ) -> tuple[Encoded, Extent]:
        """Return the head of a trace that has these hosts, or all."""
        metadata, alignment = dict(self._metadata), self.job.alignment
        if split_id:
            metadata["split_id"] = split_id
        if part:
            metadata["time_part"] = part._asdict()
        if alignment:
            own = [host for host in alignment["hosts"] if hosts is None or host["host"] in hosts]
            metadata["alignment"] = alignment | {"hosts": own}
        ordering = packets.order_processes(JOB_SEQUENCE) * self.encodings[0].naming.is_one_of_many
        return packed(packets.metadata(metadata, JOB_SEQUENCE) + ordering, self._compress)

    def accept(self, probe: Probe, result: Written | InputError) -> list[Piece]:
        if isinstance(result, InputError):
            self.job.skip(probe.path, result)
            return []
        self.job.notes.add_input(probe.path, result.notes)
        for piece in result.pieces:
            self.counts.update(piece.counts, processes=1)
        return result.pieces

    def finish(self) -> None:
        if not self._is_diff:  # Each side of a diff was already finished as its own job.
            self.job.finish()

    def tail(self, before: Extent) -> tuple[bytes, Extent]:
        """Return the trace's last packets, and the extent of the whole trace."""
        notes, stored = self.job.notes, list[Encoded]()
        if totals := notes.totals():
            counts = {f"count.{note.name.lower()}": count for note, count in totals.items()}
            entries = {"notices": "\n".join(map(notes.describe, totals)), **counts}
            data, extent = packed(packets.metadata(entries, JOB_SEQUENCE), self._compress)
            stored, before = [data], before.then(extent)
        # A trace that is cut between two packets would otherwise look whole.
        closing = packets.metadata({"checksum": before.checksum}, JOB_SEQUENCE)
        data, extent = packed(closing, self._compress)
        return b"".join([*stored, data]), before.then(extent)


def write_whole(plan: TracePlan, progress: Progress) -> Outcome:
    with replace_atomically(plan.path, plan.readers) as file:
        head, extent = plan.head()
        file.write(head)
        for piece in _append_all(plan, file, progress):
            extent = extent.then(piece.extent)
        plan.finish()
        tail, extent = plan.tail(extent)
        file.write(tail)
    return Outcome(plan.path, {plan.path: extent}, plan.counts)


def copy_range(path: str, offset: int, size: int, target: BinaryIO) -> None:
    target.flush()
    with open(path, "rb", buffering=0) as source:
        while size:
            try:
                done = os.sendfile(target.fileno(), source.fileno(), offset, size)
            except OSError:  # Not every system and file takes it. A real fault comes again.
                done = target.write(os.pread(source.fileno(), min(size, COPY_BYTES), offset))
                target.flush()
            if not done:
                raise OSError(0, "one of its pieces was cut short")
            offset, size = offset + done, size - done


def _append_all(plan: TracePlan, file: BinaryIO, progress: Progress) -> Iterable[Piece]:
    workers, encodings = plan.job.workers, plan.encodings
    sizes = [encoding.probe.size for encoding in encodings]
    if not (workers.runs_apart(len(sizes)) or plan.job.keeps_going):
        results = workers.map(
            (partial(encoding.into, file) for encoding in encodings), sizes, progress
        )
        for encoding, result in zip(encodings, results, strict=True):
            yield from plan.accept(encoding.probe, result)
        return

    # Each input goes to a file of its own, which is appended in its turn, if it is whole.
    parent = None if is_device(plan.path) else os.path.dirname(os.path.realpath(plan.path))
    with temporary_folder(parent, is_hidden=True) as folder:
        paths = [os.path.join(folder, str(number)) for number in range(len(encodings))]
        tasks = (
            partial(encoding.into_path, path, plan.path)
            for encoding, path in zip(encodings, paths, strict=True)
        )
        try:
            for encoding, path, result in zip(
                encodings, paths, workers.map(tasks, sizes, progress), strict=True
            ):
                pieces = plan.accept(encoding.probe, result)
                copy_range(path, 0, sum(piece.extent.stored for piece in pieces), file)
                os.unlink(path)
                yield from pieces
        except BaseException:
            workers.close()  # None may still be writing when the folder is removed.
            raise
