"""Look up, spell and add the typed arguments of events."""

from collections.abc import Iterable
from itertools import repeat

import numpy as np

from perfetto_rocm._native.joins import factorize, find_in_spans, gather, group_rows
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import (
    ABSENT,
    Columns,
    Ints,
    distinct,
    expand_spans,
    unique,
)
from perfetto_rocm.model.events import Arguments, ArgumentType, Timed

Value = str | int | float | bool


def find_argument(arguments: Arguments, name: int, begins: Ints, ends: Ints) -> Ints:
    """Return the row of each event's first argument of that name, or ABSENT."""
    return find_in_spans(arguments.name, name, begins, ends)


def arguments_named(capture: Capture, table: Timed, rows: Ints, name: str) -> Ints:
    """Return that argument's row for some events of a table. Both rows may be ABSENT."""
    begins, ends = (
        gather(edge, rows).clip(0) for edge in (table.arguments_begin, table.arguments_end)
    )
    return find_argument(capture.arguments, capture.strings.intern(name), begins, ends)


def types_at(arguments: Arguments, rows: Ints) -> Ints:
    """If all are text, this spares making a column of types as long as all arguments."""
    if arguments.has("type"):
        return gather(arguments.type, rows)
    return np.where(rows == ABSENT, ABSENT, ArgumentType.TEXT)


def texts_at(arguments: Arguments, rows: Ints) -> Ints:
    """Return the string id of each row's text or JSON, or ABSENT for any other value."""
    types = types_at(arguments, rows)
    is_text = (types == ArgumentType.JSON) | (types == ArgumentType.TEXT)
    return np.where(is_text, gather(arguments.value, rows), ABSENT)


def distinct_values(
    arguments: Arguments, rows: Ints, strings: StringPool
) -> tuple[Ints, list[Value | None]]:
    """Return each row's index among the distinct values, and those values. JSON stays text."""
    codes, found = distinct(types_at(arguments, rows), gather(arguments.value, rows))
    return codes, [_value(type, stored, strings) for type, stored in found]


def _value(type: int, stored: int, strings: StringPool) -> Value | None:
    match type:
        case ArgumentType.INTEGER:
            return stored
        case ArgumentType.REAL:
            return float(np.int64(stored).view(np.float64))
        case ArgumentType.BOOLEAN:
            return bool(stored)
    return None if stored == ABSENT else strings[stored]


def spelled(values: Iterable[Value | None]) -> list[str | None]:
    return [
        None if value is None else str(value).lower() if type(value) is bool else str(value)
        for value in values
    ]


def parsed(texts: Ints, types: Ints, strings: StringPool) -> Columns:
    """Return the `value` and `type` of arguments that were `spelled`. Any other text stays text."""
    codes, firsts = factorize(types, texts)
    pairs = map(_parse, types[firsts].data, texts[firsts].data, repeat(strings))
    values, kinds = np.fromiter(pairs, (np.int64, 2), len(firsts)).T
    return {"value": values[codes], "type": kinds[codes]}


def _parse(type: int, text: int, strings: StringPool) -> tuple[int, int]:
    try:
        match type:
            case ArgumentType.INTEGER:
                return int(np.int64(int(strings[text]))), type
            case ArgumentType.REAL:
                return int(np.float64(strings[text]).view(np.int64)), type
            case ArgumentType.BOOLEAN:
                return ("false", "true").index(strings[text]), type
    except (ValueError, OverflowError, IndexError):
        return text, ArgumentType.TEXT
    return text, ArgumentType.JSON if type == ArgumentType.JSON else ArgumentType.TEXT


def append_arguments(events: Columns, arguments: Columns, owners: Ints, added: Columns) -> None:
    """Give the rows `owners` of `events` the `added` arguments, after those that they have."""
    if not len(owners):
        return
    count = len(events["start"])
    begins, ends = (
        events.get(key, np.zeros(count, np.int32)).astype(np.int64)
        for key in ("arguments_begin", "arguments_end")
    )
    # An event's arguments lie together, so those of the events that gain any move to the end.
    gaining, size = unique(owners), len(arguments["name"])
    of_old, old = expand_spans(begins[gaining], ends[gaining])
    order, bounds = group_rows(np.append(of_old, gaining.searchsorted(owners)), len(gaining))
    for key in ("name", "value", "type"):
        column = arguments.get(key, np.zeros(size, np.int32))
        arguments[key] = np.append(column, np.append(column[old], added[key])[order])
    begins[gaining], ends[gaining] = size + bounds[:-1], size + bounds[1:]
    events["arguments_begin"], events["arguments_end"] = begins, ends
