"""Find the inputs, and know each one's format by its content."""

import os
import stat
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from importlib import import_module
from typing import NamedTuple

from perfetto_rocm.errors import InputError, OtherFormat, UsageError
from perfetto_rocm.model.capture import Advance, Capture, Probe
from perfetto_rocm.model.notes import JobNotes, Note, Notes
from perfetto_rocm.signatures import GZIP_MAGIC, HEAD_BYTES, JOURNAL_SUFFIX, is_baseline
from perfetto_rocm.sources import journal, package, pftrace, rocpd


class Format(NamedTuple):
    name: str
    suffix: str  # In a folder, a file named so must be readable; other strangers are passed over.
    recognises: Callable[[bytes], bool]
    # Its `probe` raises OtherFormat if a closer look shows that the file is not its own, with no
    # text if it has nothing to add. It is imported on first use.
    module: str


def _may_be_json(head: bytes) -> bool:
    return head.startswith(GZIP_MAGIC) or head.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1] == b"{"


FORMATS = [
    Format("rocpd", ".db", rocpd.recognises, "rocpd"),
    Format("rpd", ".rpd", rocpd.recognises, "rpd"),
    Format("journal", JOURNAL_SUFFIX, journal.recognises, "journal"),
    Format("pftrace", ".pftrace", pftrace.recognises, "pftrace"),
    Format("json", "_results.json", _may_be_json, "rocprof_json"),
    Format("torch", ".pt.trace.json", _may_be_json, "torch"),
    Format("csv", "_trace.csv", lambda head: b"\0\0\0" not in head, "rocprof_csv"),
]


def probe_inputs(paths: Iterable[str]) -> list[Probe]:
    """Probe every capture in `paths`. A file that is named twice counts once."""
    probes: dict[tuple[int, int], Probe] = {}
    for path in paths:
        try:
            for probe in _probe_path(path):
                probes.setdefault(_identity(probe.path), probe)
        except FileNotFoundError as error:
            raise InputError(f"{error.filename} does not exist. Check the path.") from None
        except OSError as error:
            raise InputError(
                f"{error.filename or path} cannot be read: {error.strerror}. "
                "Check the path and its permissions."
            ) from None
    if not probes:
        raise UsageError("no input was given. Name a capture, a trace or a folder.")
    found = list(probes.values())
    if tables := [probe for probe in found if probe.format == "csv"]:
        from perfetto_rocm.sources.rocprof_csv import join

        found = [probe for probe in found if probe.format != "csv"] + join(tables)
    if len(found) == 1:
        return found
    from perfetto_rocm.sources.repeats import drop_copies, drop_other_formats

    return drop_copies(drop_other_formats(found))


def _probe_path(path: str) -> list[Probe]:
    if index := package.index_in(path):
        return [_probe_file(each) for each in package.listed_files(index)]
    return _probe_folder(path) if os.path.isdir(path) else [_probe_file(path)]


def read_input(probe: Probe, advance: Advance, job: JobNotes) -> Generator[Capture, None, None]:
    """Yield the input's captures. Their notes go to `job`, with any that the caller adds."""
    notes, is_empty = Notes(), not probe.skipped
    with closing(probe.read(advance)) as captures:
        for capture in captures:
            is_empty &= not capture.event_count and not capture.notes.is_partial
            yield capture
            notes.update(capture.notes)
            del capture  # Before the next is read.
    notes.add(Note.EMPTY, is_empty)
    job.add_input(probe.path, notes)


def note_job(probes: list[Probe], notes: Notes) -> None:
    """Note what shows only when the inputs are seen together."""
    hosts = {(each.host, each.machine_id) for probe in probes for each in probe.processes}
    hosts.discard(("", ""))
    notes.add(Note.HOSTS, len(hosts) if len(hosts) > 1 else 0)
    ranks = {(each.rank, probe.run) for probe in probes if probe.run for each in probe.processes}
    runs = max(Counter(rank for rank, _ in ranks).values(), default=0)
    notes.add(Note.RUNS, runs if runs > 1 else 0)
    for probe in probes:
        notes.add(Note.OTHER_FORMATS, len(probe.repeats), f"{probe.path} was used:")
        notes.add(Note.SAME_RUN, len(probe.skipped), f"in {probe.path}:")
        notes.add(Note.PASSED_OVER, probe.passed_over)
        if probe.finish:
            probe.finish(notes)


def _probe_file(path: str) -> Probe:
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise OtherFormat(f"{path} is not a regular file. Save it to one first.")
    with open(path, "rb") as file:
        head = file.read(HEAD_BYTES)
    if not head and path.endswith(JOURNAL_SUFFIX):  # Its process was killed as it began.
        return journal.probe(path)
    if not head:
        raise OtherFormat(
            f"{path} is empty. The profiler writes it when the program exits: "
            "wait for that, or profile again."
        )
    if is_baseline(head):
        raise OtherFormat(f"{path} is a baseline, which holds no events. Give it to `diff`.")
    refusal = OtherFormat(
        f"{path} is not an SQLite database, a journal, a Perfetto trace, or JSON or CSV of "
        "rocprofv3 or torch.profiler, so not a capture. Unpack it if it is compressed, or make "
        "one with `perfetto-rocm record` or `rocprofv3 --output-format rocpd`."
    )
    for each in FORMATS:
        try:
            if each.recognises(head):
                probe: Probe = import_module(f"{__name__}.{each.module}").probe(path)
                return probe._replace(format=each.name)
        except OtherFormat as closer_look:
            refusal = closer_look if str(closer_look) else refusal
    raise refusal


def _probe_folder(folder: str) -> list[Probe]:
    """Traces count only where there is nothing else, as they were likely made from that."""
    paths = list(_files_under(folder, set()))
    traces = {path for path in paths if path.endswith(".pftrace") or pftrace.is_trace(path)}
    if probes := list(_probe_each(path for path in paths if path not in traces)):
        return [probes[0]._replace(passed_over=len(traces)), *probes[1:]]
    if probes := list(_probe_each(path for path in paths if path in traces)):
        return probes
    raise InputError(f"{folder} holds no capture. Name the profiler's output folder.")


def _probe_each(paths: Iterable[str]) -> Iterator[Probe]:
    for path in paths:
        try:
            yield _probe_file(path)
        except (OtherFormat, FileNotFoundError):
            if path.removesuffix(".gz").endswith(tuple(each.suffix for each in FORMATS)):
                raise


def _files_under(folder: str, seen: set[tuple[int, int]]) -> Iterator[str]:
    seen.add(_identity(folder))
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith("."):  # Such as the ._ twins that macOS adds to archives.
            continue
        if entry.is_dir() and (index := package.index_in(entry.path)):
            yield from package.listed_files(index)
        elif not entry.is_dir():
            yield entry.path
        elif _identity(entry.path) not in seen:  # Links can lead in a circle.
            yield from _files_under(entry.path, seen)


def _identity(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino
