"""Find the inputs, and know each one's format by its content."""

import os
import stat
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from perfetto_rocm.errors import InputError, OtherFormat, UsageError
from perfetto_rocm.model.capture import Advance, Capture, Probe
from perfetto_rocm.model.notes import JobNotes, Note, Notes
from perfetto_rocm.sources import rocpd

HEAD_BYTES = 512


class Format(NamedTuple):
    suffix: str  # In a folder, a file named so must be readable; other strangers are passed over.
    recognises: Callable[[bytes], bool]
    probe: Callable[[str], Probe]  # Raises OtherFormat if a closer look shows it is not its own.


FORMATS = [Format(".db", rocpd.recognises, rocpd.probe)]


def probe_inputs(paths: Iterable[str]) -> list[Probe]:
    """Probe every capture in `paths`. A file that is named twice counts once."""
    probes: dict[tuple[int, int], Probe] = {}
    for path in paths:
        try:
            for probe in _probe_folder(path) if os.path.isdir(path) else [_probe_file(path)]:
                probes.setdefault(_identity(probe.path), probe)
        except FileNotFoundError as error:
            raise InputError(f"{error.filename} does not exist. Check the path.") from None
        except OSError as error:
            raise InputError(
                f"{error.filename or path} cannot be read: {error.strerror}. "
                "Check the path and its permissions."
            ) from None
    if not probes:
        raise UsageError("no input was given. Name a rocpd database, or a folder of them.")
    return list(probes.values())


def read_input(probe: Probe, advance: Advance, job: JobNotes) -> Generator[Capture, None, None]:
    """Yield the input's captures. Their notes go to `job`, with any that the caller adds."""
    notes, is_empty = Notes(), True
    with closing(probe.read(advance)) as captures:
        for capture in captures:
            is_empty &= not capture.event_count
            yield capture
            notes.update(capture.notes)
            del capture  # Before the next is read.
    notes.add(Note.EMPTY, is_empty)
    job.add_input(probe.path, notes)


def _probe_file(path: str) -> Probe:
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise OtherFormat(f"{path} is not a regular file. Save it to one first.")
    with open(path, "rb") as file:
        head = file.read(HEAD_BYTES)
    if not head:
        raise OtherFormat(
            f"{path} is empty. The profiler writes it when the program exits: "
            "wait for that, or profile again."
        )
    refusal = OtherFormat(
        f"{path} is not an SQLite database, so not a rocpd capture. Unpack it if it is "
        "compressed, or make one with `rocprofv3 --output-format rocpd`."
    )
    for each in FORMATS:
        try:
            if each.recognises(head):
                return each.probe(path)
        except OtherFormat as closer_look:
            refusal = closer_look
    raise refusal


def _probe_folder(folder: str) -> list[Probe]:
    probes = []
    for path in _files_under(folder, set()):
        try:
            probes.append(_probe_file(path))
        except (OtherFormat, FileNotFoundError):
            if path.endswith(tuple(each.suffix for each in FORMATS)):
                raise
    if not probes:
        raise InputError(f"{folder} holds no rocpd database. Name the profiler's output folder.")
    return probes


def _files_under(folder: str, seen: set[tuple[int, int]]) -> Iterator[str]:
    seen.add(_identity(folder))
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith("."):  # Such as the ._ twins that macOS adds to archives.
            continue
        if not entry.is_dir():
            yield entry.path
        elif _identity(entry.path) not in seen:  # Links can lead in a circle.
            yield from _files_under(entry.path, seen)


def _identity(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino
