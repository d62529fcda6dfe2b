"""Know a kind of file by its first bytes, without importing the code that reads it."""

import os
import re
import zlib
from contextlib import suppress

HEAD_BYTES = 512
GZIP_FRAMING = 31
TEXT_CAPTURE = (
    rb'\s*\{\s*"(rocprofiler-sdk-tool|schemaVersion|deviceProperties|traceEvents)"'
    rb"|(?i:[^\n{]*(Start_Timestamp|Agent_Type))"
)
SQLITE_MAGIC = b"SQLite format 3\0"
JOURNAL_MAGIC = b"PFROCMJ\n"
JOURNAL_END = b"PEND\0\0\0\0"  # Then a count of 8 bytes.
JOURNAL_SUFFIX = ".pfjournal"
GZIP_MAGIC = b"\x1f\x8b"
BASELINE_KEY = "baseline_format"  # It sorts first, so it stays near the top of the file.
TRACE_FORMAT = 1
LARGEST_FOR_THE_UI = 250_000_000  # Uncompressed. docs/large-jobs.md has the reason.
METADATA_PREFIX = "perfetto_rocm."


def is_baseline(head: bytes) -> bool:
    return f'"{BASELINE_KEY}"'.encode() in head.replace(b"\0", b"")  # Also as UTF-16.


def pass_of(path: str) -> tuple[str, int]:
    """The job's folder and the number, for a capture of one pass of counters. Else 0."""
    found = re.fullmatch(
        r"(.*)/(?:pass|pmc)_(\d{1,6})/(?:[^/]*/)?[^/]*", os.path.abspath(path), re.S
    )
    return (found[1], int(found[2])) if found else ("", 0)


def is_capture(path: str) -> bool:
    with open(path, "rb") as file:
        head = file.read(8 * HEAD_BYTES)
    if head.startswith(GZIP_MAGIC):
        with suppress(zlib.error):
            head = zlib.decompressobj(GZIP_FRAMING).decompress(head, HEAD_BYTES)
    text = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    return head.startswith((SQLITE_MAGIC, JOURNAL_MAGIC)) or bool(re.match(TEXT_CAPTURE, text))
