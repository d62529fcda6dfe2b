"""Temporary files that not even a kill leaves lying about."""

import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, NamedTuple


class Temporary(NamedTuple):
    file: BinaryIO
    path: str  # By which the user's other processes on this host can open it.
    name: str  # Its name in the folder, once it has one.

    def become(self, target: str) -> None:
        self.file.flush()
        if self.path != self.name:
            # Only with a folder's descriptor does Python call linkat, which follows the link.
            os.link(self.path, self.name, src_dir_fd=self.file.fileno(), follow_symlinks=True)
        self.file.close()  # NFS reports a full disk only now.
        os.replace(self.name, target)


@contextmanager
def temporary_beside(target: str, needs_name: bool = False) -> Iterator[Temporary]:
    """It has no name where the file system allows. Else the next for that target removes it."""
    folder, base = os.path.split(target)
    prefix = f".perfetto-rocm-{zlib.crc32(os.fsencode(f'{os.uname().nodename}/{base}')):08x}-"
    name = os.path.join(folder, f"{prefix}{os.getpid()}-{os.urandom(4).hex()}.part")
    descriptor = None if needs_name else _open_nameless(folder)
    if descriptor is None:
        _remove_stale(folder, prefix)
    path = name if descriptor is None else f"/proc/{os.getpid()}/fd/{descriptor}"
    try:
        with open(name, "xb") if descriptor is None else open(descriptor, "wb") as file:
            yield Temporary(file, path, name)
    finally:
        with suppress(OSError):
            os.unlink(name)


def _open_nameless(folder: str) -> int | None:
    with suppress(AttributeError, OSError):
        if os.path.samefile(f"/proc/{os.getpid()}", "/proc/self"):
            return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
    return None


def _remove_stale(folder: str, prefix: str) -> None:
    with suppress(OSError):
        for name in os.listdir(folder):
            if found := re.fullmatch(re.escape(prefix) + r"(\d{1,9})-\w+\.part", name):
                try:
                    os.kill(int(found[1]), 0)
                except ProcessLookupError:
                    os.unlink(os.path.join(folder, name))
