"""Write a file whole or not at all."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from perfetto_rocm.errors import OutputError
from perfetto_rocm.signatures import is_capture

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
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise _unwritable(path, error) from None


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
def replace_atomically(path: str) -> Iterator[BinaryIO]:
    try:
        # Renaming over a pipe or a device, such as /dev/null, would destroy it.
        is_special = path.endswith(os.sep) or (os.path.exists(path) and not os.path.isfile(path))
        with open(path, "wb") if is_special else _temporary_for(os.path.realpath(path)) as file:
            yield file
    except OSError as error:
        raise _unwritable(path, error) from None


def _unwritable(path: str, error: OSError) -> OutputError:
    way_out = WAYS_OUT.get(error.errno or 0, "Choose another output.")
    return OutputError(f"{path} cannot be written: {error.strerror}. {way_out}")


@contextmanager
def _temporary_for(path: str) -> Iterator[BinaryIO]:
    temporary = os.path.join(os.path.dirname(path), f".perfetto-rocm-{os.urandom(6).hex()}.part")
    try:
        with open(temporary, "xb") as file:
            with suppress(OSError):  # A private trace stays private when it is replaced.
                os.fchmod(file.fileno(), os.stat(path).st_mode & 0o777)
            yield file
        os.replace(temporary, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary)
        raise
