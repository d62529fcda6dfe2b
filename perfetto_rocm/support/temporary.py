"""Temporary files and folders. The next process to use a folder removes what a killed one left."""

import os
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from io import BufferedIOBase
from typing import BinaryIO

from perfetto_rocm.support.errors import InputError

PREFIX = "perfetto-rocm-"


@contextmanager
def temporary_file(folder: str, allowed_bits: int, clears: bool = True) -> Iterator[BinaryIO]:
    """Yield a hidden file in `folder`. It is removed afterwards, unless it was renamed.

    Looking for leftovers lists the folder, so one that gets thousands of files turns `clears` off.
    """
    if clears:
        remove_leftovers(folder)
    name = _new_name(folder, ".", ".part")
    try:
        with open(name, "xb", opener=partial(os.open, mode=0o666 & allowed_bits)) as file:
            yield file
    finally:
        with suppress(OSError):
            os.unlink(name)


@contextmanager
def temporary_folder(
    parent: str | None = None, suffix: str = "", is_hidden: bool = False
) -> Iterator[str]:
    """Yield a private folder, which is in TMPDIR by default."""
    import shutil
    import tempfile

    remove_leftovers(parent := parent or tempfile.gettempdir())
    path = _new_name(parent, "." * is_hidden, suffix)
    try:
        os.mkdir(path, 0o700)
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


class StandIn(str):
    """The path of a temporary copy. Messages show the name that the user knows instead."""

    shown = ""

    def __str__(self) -> str:
        return self.shown


@contextmanager
def temporary_copy(source: BufferedIOBase, name: str, shown: str) -> Iterator[StandIn]:
    import shutil

    with ExitStack() as stack:
        try:
            path = StandIn(os.path.join(stack.enter_context(temporary_folder()), name or "capture"))
            with open(path, "xb", opener=partial(os.open, mode=0o600)) as copy:
                shutil.copyfileobj(source, copy)
        except OSError as error:
            raise InputError(
                f"{shown} cannot be copied to TMPDIR, to be read there: {error.strerror}. "
                "Set TMPDIR to a folder with room."
            ) from None
        path.shown = shown
        yield path


def _new_name(folder: str, lead: str, suffix: str) -> str:
    return os.path.join(
        folder, f"{lead}{PREFIX}{_pid_space()}-{os.getpid()}-{os.urandom(4).hex()}{suffix}"
    )


@cache
def _pid_space() -> str:
    """A pid says whether its process lives only on one host, and within one container."""
    namespace = os.readlink("/proc/self/ns/pid") if os.path.exists("/proc/self/ns/pid") else ""
    return f"{zlib.crc32(os.fsencode(f'{os.uname().nodename} {namespace} {os.getuid()}')):08x}"


def remove_leftovers(folder: str) -> None:
    pattern = re.compile(rf"\.?{PREFIX}{_pid_space()}-(\d{{1,9}})-[0-9a-f]{{8}}(\.\w+)?")
    with suppress(OSError):
        for found in filter(None, map(pattern.fullmatch, os.listdir(folder))):
            with suppress(OSError):
                _remove_if_ended(int(found[1]), os.path.join(folder, found[0]))


def _remove_if_ended(pid: int, path: str) -> None:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        import shutil

        if os.lstat(path).st_uid == os.getuid():
            shutil.rmtree(path) if os.path.isdir(path) else os.unlink(path)
