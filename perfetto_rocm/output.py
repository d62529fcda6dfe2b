"""Write a file whole or not at all."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from perfetto_rocm.errors import OutputError
from perfetto_rocm.signatures import is_capture
from perfetto_rocm.temporary import temporary_beside

WAYS_OUT = {
    errno.ENOSPC: "Free some space, write to another disk, or end the name in .gz to compress.",
    errno.EDQUOT: "Free some quota, write to another disk, or end the name in .gz to compress.",
    errno.ENOENT: "Create its folder first.",
    errno.EISDIR: "Name a file in it.",
}


def refuse_to_replace_a_capture(path: str, inputs: list[str]) -> None:
    """A slip such as `-o a.db b.db` must not cost the user a profile."""
    with suppress(OSError):
        if not os.path.isfile(path):
            return
        if is_capture(path):
            raise OutputError(
                f"{path} is a capture, which this would replace. Name another output."
            )
        if any(os.path.isfile(each) and os.path.samefile(path, each) for each in inputs):
            raise OutputError(f"{path} is an input, which this would replace. Name another output.")


def check_output(
    path: str, inputs: list[str], *, makes_folder: bool = False, keeps_traces: bool = False
) -> None:
    """Now, not after hours of work."""
    import tempfile

    refuse_to_replace_a_capture(path, inputs)
    if os.path.isdir(path) or not os.path.basename(path):
        raise OutputError(f"{path or 'the output'} is a folder or empty. Name a file.")
    if is_device(path):
        return
    if keeps_traces and path.endswith((".pftrace", ".pftrace.gz")):
        raise OutputError(f"{path} is the name of a trace, and this is none. Name another output.")
    folder = os.path.dirname(os.path.abspath(path))
    while makes_folder and not os.path.lexists(folder):
        folder = os.path.dirname(folder)
    with worded(path):
        tempfile.TemporaryFile(dir=folder).close()


def check_outputs(paths: Iterable[str], inputs: list[str]) -> None:
    """As `check_output` for each, in time that does not grow with the product of their numbers."""
    by_identity = {_identity(path): [path] for path in inputs}
    for path in paths:
        check_output(path, by_identity.get(_identity(path), []))


def _identity(path: str) -> tuple[int, int] | None:
    with suppress(OSError):
        return (status := os.stat(path)).st_dev, status.st_ino
    return None


def is_device(path: str) -> bool:
    is_stream = path.startswith(("/dev/std", "/dev/fd/"))
    return is_stream or (os.path.exists(path) and not os.path.isfile(path))


@contextmanager
def folder_for_output(path: str) -> Iterator[None]:
    """Create a folder and its parents, and take them away again if nothing comes of it."""
    missing, folder = [], os.path.abspath(path)
    while not os.path.lexists(folder):
        missing.append(folder)
        folder = os.path.dirname(folder)
    try:
        os.makedirs(path, exist_ok=True)
    except OSError as error:
        raise OutputError(
            f"{path} cannot be created: {error.strerror}. Choose another folder."
        ) from None
    try:
        yield
    except BaseException:
        with suppress(OSError):
            for folder in missing:
                os.rmdir(folder)
        raise


@contextmanager
def replace_atomically(
    path: str, *, needs_name: bool = False, part_of: str | None = None
) -> Iterator[BinaryIO]:
    """With `needs_name`, the file's `name` is a path by which others can open it meanwhile.

    With `part_of`, it is a step to that output, in a folder that goes as a whole.
    """
    with worded(part_of or path):
        # Renaming over a pipe or a device, such as /dev/null, would destroy it.
        if path.endswith(os.sep) or (os.path.exists(path) and not os.path.isfile(path)):
            with open(path, "wb") as file:
                yield file
            return
        real = os.path.realpath(path)
        with temporary_beside(real, needs_name, is_tidied=part_of is not None) as temporary:
            _copy_mode(real, temporary.path)
            yield temporary.file
            temporary.become(real)


def move_into_place(source: str, path: str) -> None:
    with worded(path):
        _copy_mode(path, source)
        os.replace(source, os.path.realpath(path))


@contextmanager
def worded(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        way_out = WAYS_OUT.get(error.errno or 0, "Choose another output.")
        raise OutputError(f"{path} cannot be written: {error.strerror}. {way_out}") from None


def _copy_mode(source: str, target: str) -> None:
    with suppress(OSError):  # A private trace stays private when it is replaced.
        os.chmod(target, os.stat(source).st_mode & 0o777)
