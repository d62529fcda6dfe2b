"""rocpd_event, through which every timed row finds its ids, category, message and arguments."""

import numpy as np

from perfetto_rocm._native.joins import find_rows, gather, mark_rows
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.formats import rocpd as layout
from perfetto_rocm.model.arguments import parsed
from perfetto_rocm.model.columns import (
    ABSENT,
    Columns,
    Ints,
    Mask,
    as_ints,
    keep_rows,
    lexical_order,
    sort_by_group,
)
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.sources.rocpd.tables import Tables

UNKNOWN_CATEGORY = "unknown"
INTEGERS = "id category_id stack_id parent_stack_id"


class EventTable:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._extdata = StringPool()
        is_ours = bool(tables.run.tag(layout.OUR_TAG))  # Other writers give the type in C.
        arguments = tables.read("arg", "event_id position", "name value" + " type" * is_ours)
        if is_ours:
            names = as_ints([tables.strings.intern(name) for name in layout.ARGUMENT_TYPES])
            types = find_rows(names, arguments["type"])
            arguments |= parsed(arguments["value"], types, tables.strings)
        self._columns = tables.read("event", INTEGERS, "extdata", strings=self._extdata)
        tables.notes.add(Note.BAD_TEXT, self._extdata.repaired)
        # The column called correlation_id is something else, and often garbage.
        self.corr_id: Ints = self._columns["stack_id"]
        self.parent_corr_id: Ints = self._columns["parent_stack_id"]
        self.arguments, self._argument_bounds = self._group_arguments(arguments)
        self._claimed = np.zeros(len(self), bool)

    def __len__(self) -> int:
        return len(self.corr_id)

    def rows_of(self, event_ids: Ints, table: str) -> Ints:
        return self._tables.resolve(self._columns["id"], event_ids, f"{table}.event_id")

    def categories(self, rows: Ints) -> Ints:
        references = gather(self._columns["category_id"], rows)
        return self._tables.text(references, "event.category_id", UNKNOWN_CATEGORY, "info_category")

    def claim_arguments(self, rows: Ints) -> Columns:
        """Return where each event's arguments begin and end, unless the run has none."""
        if not len(bounds := self._argument_bounds):
            return {}
        mark_rows(self._claimed, rows)
        return {
            "arguments_begin": gather(bounds[:-1], rows),
            "arguments_end": gather(bounds[1:], rows),
        }

    def unclaimed_arguments(self) -> int:
        if not len(self._argument_bounds):
            return 0
        rows, bounds = np.flatnonzero(~self._claimed), self._argument_bounds
        return int((bounds[rows + 1] - bounds[rows]).sum())

    def messages(self, rows: Ints) -> Ints:
        """Return the ROCTx text in each event's extdata, or ABSENT."""
        strings, extdata = self._tables.strings, gather(self._columns["extdata"], rows)
        # A capture can hold millions of distinct messages, and nearly all need no JSON parser.
        messages = strings.intern_quoted(self._extdata, b'{"message":"', b'"}')
        broken: Mask = np.zeros(len(messages) + 1, bool)
        for id in set(extdata[gather(messages, extdata) == ABSENT].tolist()) - {ABSENT}:
            try:
                if (message := _parse_message(self._extdata[id])) is not None:
                    messages[id] = strings.intern(message)
            except (ValueError, RecursionError):
                broken[id] = True
        self._tables.notes.add(Note.BAD_MESSAGE, broken[extdata])
        return gather(messages, extdata)

    def _group_arguments(self, columns: Columns) -> tuple[Columns, Ints]:
        """Return the arguments, and the events' bounds in them, or no bounds if there are none."""
        owners = find_rows(self._columns["id"], columns.pop("event_id"))
        if not len(owners):
            del columns["position"]
            return columns, owners
        bounds = sort_by_group(columns, owners, len(self))
        self._tables.notes.add(Note.ORPHANS, len(owners) - int(bounds[-1]), "arg")
        del owners
        _sort_within_groups(columns, bounds, columns.pop("position"))
        return columns, bounds


def _sort_within_groups(columns: Columns, bounds: Ints, keys: Ints) -> None:
    is_in_order = np.ones(len(keys), bool)
    np.greater_equal(keys[1:], keys[:-1], out=is_in_order[1:])
    mark_rows(is_in_order, bounds)
    if not is_in_order.all():
        groups = np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds))
        keep_rows(columns, lexical_order((keys, groups)))


def _parse_message(extdata: str) -> str | None:
    if "message" not in extdata:
        return None
    import json

    document = json.loads(extdata, strict=False)
    message = document.get("message") if isinstance(document, dict) else None
    return None if message is None else str(message)
