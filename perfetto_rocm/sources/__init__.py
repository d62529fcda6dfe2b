"""Find the inputs, and know each one's format by its content."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from perfetto_rocm.errors import InputError, UsageError
from perfetto_rocm.model.capture import Probe
from perfetto_rocm.sources import rocpd

HEAD_BYTES = 512


class Format(NamedTuple):
    suffix: str  # In a folder, a file named so must be readable; other strangers are passed over.
    recognises: Callable[[bytes], bool]
    probe: Callable[[str], Probe]


FORMATS = [Format(".db", rocpd.recognises, rocpd.probe)]


def probe_inputs(paths: Iterable[str]) -> list[Probe]:
    """Probe every capture in `paths`. A file that is named twice counts once."""
    probes: dict[tuple[int, int], Probe] = {}
    for path in paths:
        try:
            for file in _captures_in(path) if os.path.isdir(path) else [path]:
                status = os.stat(file)
                if not stat.S_ISREG(status.st_mode):
                    raise InputError(f"{file} is not a regular file. Save it to one first.")
                if (identity := (status.st_dev, status.st_ino)) not in probes:
                    probes[identity] = _probe(file)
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


def format_of(path: str) -> Format | None:
    with open(path, "rb") as file:
        head = file.read(HEAD_BYTES)
    return next((each for each in FORMATS if each.recognises(head)), None)


def _probe(path: str) -> Probe:
    if found := format_of(path):
        return found.probe(path)
    if os.path.getsize(path) == 0:
        raise InputError(
            f"{path} is empty. The profiler writes it when the program exits: "
            "wait for that, or profile again."
        )
    raise InputError(
        f"{path} is not an SQLite database, so not a rocpd capture. Unpack it if it is "
        "compressed, or make one with `rocprofv3 --output-format rocpd`."
    )


def _captures_in(folder: str) -> list[str]:
    suffixes = tuple(each.suffix for each in FORMATS)
    found = [
        path
        for path in _files_under(folder)
        if path.endswith(suffixes) or (os.path.isfile(path) and format_of(path))
    ]
    if not found:
        raise InputError(f"{folder} holds no rocpd database. Name the profiler's output folder.")
    return found


def _files_under(folder: str) -> Iterator[str]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith("."):  # Such as the ._ twins that macOS adds to archives.
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _files_under(entry.path)
        else:
            yield entry.path
