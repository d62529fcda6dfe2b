"""Parse a large JSON file, plain or gzipped, without holding its text on the heap."""

import mmap
from contextlib import ExitStack, suppress
from typing import TypeVar

from perfetto_rocm import limits
from perfetto_rocm.errors import InputError
from perfetto_rocm.sources.unpacking import BAD_GZIP, unpacking

Document = TypeVar("Document")

HEAD_BYTES = 1 << 16
BOM, UTF16_BOMS = b"\xef\xbb\xbf", (b"\xff\xfe", b"\xfe\xff")


def head_of(path: str) -> bytes:
    """As ASCII, also if it is UTF-16."""
    with unpacking(path) as (source, _), suppress(*BAD_GZIP):
        return source.read1(HEAD_BYTES).replace(b"\0", b"")
    return b""


def parse(path: str, kind: type[Document], what: str) -> Document:
    from msgspec import DecodeError, json

    try:
        with ExitStack() as stack:
            text = _mapped(path, stack)
            try:
                return json.decode(text, type=kind)
            except UnicodeDecodeError:  # Profilers write names as they find them.
                return json.decode(bytes(text).decode("utf-8", "replace"), type=kind)
    except (DecodeError, RecursionError, ValueError, *BAD_GZIP) as error:
        raise InputError(
            f"{path} is damaged {what}: {error}. If it is still being written, wait; "
            "otherwise copy it again."
        ) from None
    except OSError as error:
        raise InputError(
            f"{path} cannot be read: {error.strerror}. Check the path, and that TMPDIR has room "
            "to unpack it."
        ) from None


def _mapped(path: str, stack: ExitStack) -> bytes | memoryview:
    import tempfile

    source, file = stack.enter_context(unpacking(path))
    descriptor = file.fileno()
    if source is not file:
        unpacked = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        while unpacked.write(source.read(1 << 20)):
            if unpacked.tell() > limits.most_unpacked(file.tell()):
                raise limits.expands_too_much()
        unpacked.flush()
        descriptor = unpacked.fileno()
    text = memoryview(mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ))
    if bytes(text[:2]) in UTF16_BOMS:
        return bytes(text).decode("utf-16", "replace").encode()
    return text[len(BOM) :] if text[: len(BOM)] == BOM else text
