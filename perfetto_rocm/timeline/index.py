"""The index of a job's traces. docs/large-jobs.md has its format."""

import json
import os
from collections import Counter
from contextlib import suppress

from perfetto_rocm.model.columns import ABSENT
from perfetto_rocm.timeline.extent import Extent
from perfetto_rocm.timeline.store import Stored
from perfetto_rocm.values import Split

INDEX_FORMAT = 1
LARGEST_INDEX = 64 << 20


def index_text(
    split: Split | None, traces: dict[str, list[Stored]], extents: dict[str, Extent]
) -> bytes:
    parts = []
    for path, members in traces.items():
        pieces = [each.piece for each in members]
        counts: Counter[str] = Counter()
        for piece in pieces:
            counts.update(piece.counts)
        timed = [piece for piece in pieces if piece.landmarks]
        parts.append(
            {
                "file": os.path.basename(path),
                "size": extents[path].stored,
                "start_ns": min((piece.landmarks[0] for piece in timed), default=None),
                "end_ns": max((piece.end for piece in timed), default=None),
                "ranks": sorted({piece.process.rank for piece in pieces} - {ABSENT}),
                "hosts": sorted({piece.process.host for piece in pieces} - {""}),
                "pids": [piece.pid for piece in pieces],
                **counts,
            }
        )
    rows = ",\n".join(f"  {json.dumps(part)}" for part in parts)
    by = json.dumps(split.by if split else "size")
    return f'{{"index_format": {INDEX_FORMAT}, "split_by": {by}, "parts": [\n{rows}\n]}}\n'.encode()


def files_in(index: str) -> set[str]:
    """The names that it lists and its folder still has."""
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        if os.path.isfile(index):
            with open(index, "rb") as file:
                listed = {part["file"] for part in json.loads(file.read(LARGEST_INDEX))["parts"]}
            return listed & set(os.listdir(os.path.dirname(index) or os.curdir))
    return set()
