"""Any report as JSON, in pieces, so that a long table is never in memory whole."""

import json
from collections.abc import Iterator, Mapping
from itertools import islice

from perfetto_rocm.support.json_data import LongTable

ROWS_PER_PIECE = 1024


def json_pieces(data: Mapping[str, object]) -> Iterator[str]:
    """They join to `json.dumps(data, indent=1)` and a line feed."""
    for place, (key, value) in enumerate(data.items()):
        yield f"{',' if place else '{'}\n {json.dumps(key)}: "
        if isinstance(value, LongTable):
            yield from _table(value)
        else:
            yield _nested(value)
    yield "\n}\n"


def _nested(value: object) -> str:
    return json.dumps(value, indent=1).replace("\n", "\n ")


def _table(table: LongTable) -> Iterator[str]:
    rows, opening = iter(table), "["
    while some := list(islice(rows, ROWS_PER_PIECE)):
        yield opening + _nested(some).removeprefix("[").removesuffix("\n ]")
        opening = ","
    yield "\n ]" if len(table) else "[]"
