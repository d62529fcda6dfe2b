"""The summary as one CSV table, in which `section` says what a row is."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import islice

from perfetto_rocm.analysis.measuring.views import Row
from perfetto_rocm.support.errors import UsageError, printable
from perfetto_rocm.support.json_data import Json, LongTable

# These come first, in this order. Any other table follows under its own key.
CSV_SECTIONS = {
    "ranks": "rank",
    "ranges": "range",
    "kernels": "kernel",
    "counters": "counter",
    "copies": "copy",
    "calls": "call",
    "streams": "stream",
    "gpus": "gpu",
    "launch_latency": "launch_latency",
    "largest_gaps": "gap",
    "shared_queues": "shared_queue",
}
PROSE = ("notices", "warnings", "stragglers")  # These lists of the JSON are not sections.
TABLE = (list, LongTable)
PIECE_LENGTH = 1 << 18
CSV_COLUMNS = [
    "section",
    "name",
    "count",
    "total_ns",
    "mean_ns",
    "median_ns",
    "p95_ns",
    "min_ns",
    "max_ns",
    "share",
    "bytes",
    "bytes_per_second",
    "host",
    "pid",
    "rank",
    "gpu",
    "stream_id",
    "queue_id",
    "start_ns",
    "full_name",
    "path",
    "self_ns",
    *("kernel", "unit", "mean", "min", "max"),
    *("busy_ns", "compute_ns", "collective_ns", "wait_ns", "came_last"),
]


def summary_csv(data: Json) -> Iterator[str]:
    """Yield the text in pieces."""
    more = dict.fromkeys(
        column for key in _other_tables(data) for row in _samples(data[key]) for column in row
    )
    return _pieces([*CSV_COLUMNS, *more], _csv_rows(data))


def section_csv(data: Json, name: str) -> Iterator[str]:
    """Yield one section, by its name in the CSV or its key in the JSON, with its own columns."""
    section = CSV_SECTIONS.get(name, name)
    tables = (key for key, value in data.items() if isinstance(value, TABLE) and key not in PROSE)
    known = dict.fromkeys([*CSV_SECTIONS, *tables, "occupancy", "idle"])
    if name not in known and section not in CSV_SECTIONS.values():
        raise UsageError(f"a summary has no section {name!r}. Give one of: {', '.join(known)}.")

    def rows() -> Iterator[Json]:
        return (row for row in _csv_rows(data, section) if row["section"] == section)

    filled = dict.fromkeys(
        key for row in rows() for key, value in row.items() if _is_cell(value) and key != "section"
    )
    columns = [*(key for key in CSV_COLUMNS if key in filled), *filled]
    return _pieces(columns, rows()) if filled else iter(())


def _pieces(columns: list[str], rows: Iterable[Json]) -> Iterator[str]:
    text = io.StringIO()
    writer = csv.DictWriter(
        text, list(dict.fromkeys(columns)), extrasaction="ignore", lineterminator="\n"
    )
    writer.writeheader()
    for row in rows:
        writer.writerow({key: inert(value) for key, value in row.items()})
        if text.tell() > PIECE_LENGTH:
            yield text.getvalue()
            text.truncate(text.seek(0))
    yield text.getvalue()


def _is_cell(value: object) -> bool:
    return value is not None and not isinstance(value, dict)


def _other_tables(data: Json) -> dict[str, str]:
    return {
        key: key
        for key, rows in data.items()
        if key not in (*CSV_SECTIONS, "stragglers", "operator_roofline")
        and isinstance(rows, TABLE)
        and isinstance(next(iter(rows), None), dict)
    }


def _samples(rows: Iterable[Row]) -> Iterable[Row]:
    """Return rows that have all the table's keys."""
    return islice(rows, 1) if isinstance(rows, LongTable) else rows


def _csv_rows(data: Json, wanted: str | None = None) -> Iterator[Json]:
    """With `wanted`, this spares making the rows of other tables."""
    for key, section in (CSV_SECTIONS | _other_tables(data)).items():
        for row in data.get(key, []) if wanted in (None, section) else ():
            own: Json = {"section": section, "name": row.get("product")}
            if section == "gap":
                own |= {"name": row["cause"], "total_ns": row["duration_ns"]}
            elif section == "shared_queue":
                streams = " ".join(map(str, row["stream_ids"]))
                own |= {"name": streams, "count": row["kernels_held"], "total_ns": row["held_ns"]}
            yield own | row
    for gpu in data.get("gpus", []):
        times = {
            key.removesuffix("_ns"): value
            for key, value in gpu.items()
            if key.endswith(("span_ns", "busy_ns", "idle_ns", "overlap_ns"))
        }
        for section, parts in (("occupancy", times), ("idle", gpu["idle_by_cause_ns"])):
            place = {"section": section, **{key: gpu.get(key) for key in ("host", "rank", "gpu")}}
            yield from (place | {"name": name, "total_ns": time} for name, time in parts.items())


def inert(value: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    if not isinstance(value, str):
        return value
    return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + printable(value)
