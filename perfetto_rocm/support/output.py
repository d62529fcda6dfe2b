"""Write a file whole or not at all."""

import errno
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from perfetto_rocm.support.compression import GZIP_FRAMING
from perfetto_rocm.support.errors import OutputError
from perfetto_rocm.support.permissions import EVERYONE, Readers
from perfetto_rocm.support.temporary import temporary_file

MOST_LINKS = 40
WAYS_OUT = {
    errno.ENOSPC: "Free some space, write to another disk, or end the name in .gz to compress.",
    errno.EDQUOT: "Free some quota, write to another disk, or end the name in .gz to compress.",
    errno.ENOENT: "Create its folder first.",
    errno.EISDIR: "Name a file in it.",
}


def descriptor_named(path: str) -> int | None:
    """Return the open file that a name such as /dev/stdout stands for, or a link to one."""
    for _ in range(MOST_LINKS):
        folder, name = os.path.split(os.path.abspath(path))
        folder = os.path.realpath(folder)
        if folder in ("/dev/fd", f"/proc/{os.getpid()}/fd") and name.isdecimal():
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


def is_device(path: str) -> bool:
    is_special = os.path.exists(path) and not os.path.isfile(path)
    return is_special or descriptor_named(path) is not None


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
    path: str, readers: Readers = EVERYONE, *, part_of: str | None = None
) -> Iterator[BinaryIO]:
    """Only `readers` may read it, at any moment.

    Others can open it meanwhile by its `name`. With `part_of`, errors name that output instead.
    """
    with translate_os_errors(part_of or path):
        # Renaming over a pipe or a device, such as /dev/null, would destroy it.
        if path.endswith(os.sep) or is_device(path):
            # Opening /dev/stdout anew would truncate a file that the shell appends to.
            descriptor = descriptor_named(path)
            with open(path if descriptor is None else os.dup(descriptor), "wb") as file:
                yield file
            return
        real = os.path.realpath(path)
        allowed = readers.allowed_bits(os.path.dirname(real))
        with temporary_file(os.path.dirname(real), allowed, clears=part_of is None) as file:
            _copy_mode(real, file.name, allowed)
            yield file
            file.close()  # NFS reports a full disk only now.
            os.replace(file.name, real)


def write_document(path: str, pieces: Iterable[bytes], readers: Readers) -> None:
    """It is compressed if its name says so."""
    with replace_atomically(path, readers) as file:
        if path.endswith(".gz"):
            packer = zlib.compressobj(wbits=GZIP_FRAMING)
            file.writelines(map(packer.compress, pieces))
            file.write(packer.flush())
        else:
            file.writelines(pieces)


def move_into_place(source: str, path: str, readers: Readers) -> None:
    with translate_os_errors(path):
        real = os.path.realpath(path)
        _copy_mode(real, source, readers.allowed_bits(os.path.dirname(source)))
        os.replace(source, real)


@contextmanager
def translate_os_errors(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        way_out = WAYS_OUT.get(error.errno or 0, "Choose another output.")
        raise OutputError(f"{path} cannot be written: {error.strerror}. {way_out}") from None


def _copy_mode(source: str, target: str, allowed: int) -> None:
    with suppress(OSError):  # A private trace stays private when it is replaced.
        os.chmod(target, os.stat(source).st_mode & allowed)
