"""Decode a trace, or the parts that one was cut into, as one set of raw tables."""

from functools import partial
from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.decoder import Decoder
from perfetto_rocm._native.joins import factorize, gather, group_rows
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.formats.perfetto.process_record import Series
from perfetto_rocm.model.columns import Columns, Ints, absent, as_ints
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.model.notes import Notes
from perfetto_rocm.sources.pftrace import foreign, layouts
from perfetto_rocm.sources.pftrace.outline import Outline, Owner, Place, Scale
from perfetto_rocm.sources.pftrace.pieces import feed
from perfetto_rocm.sources.reading import reading
from perfetto_rocm.support.progress import Advance


class Decoded(NamedTuple):
    tables: dict[str, Columns]
    # The tables' `track` indexes these two.
    places: list[Place]
    series: list[Series | None]


def joined_owners(outlines: list[Outline]) -> dict[int, Owner]:
    """Each piece of a process has its whole catalogue, and the first has its notes."""
    owners: dict[int, Owner] = {}
    for outline in outlines:
        for pid, piece in outline.owners.items():
            owners.setdefault(pid, Owner(piece.process, piece.catalogue)).notes.update(piece.notes)
    if part := outlines[0].time_part:
        for owner in owners.values():
            owner.notes.forget(Note.CUT)
            owner.notes.add(Note.CUT, len(outlines) < part.total)
        # A process first shows in whichever part has its first event.
        return dict(sorted(owners.items(), key=lambda entry: entry[1].process.rank))
    return owners


def decode_parts(
    outlines: dict[str, Outline], strings: StringPool, notes: Notes, advance: Advance
) -> Decoded:
    parts, expected = [], 1
    for path, outline in outlines.items():
        with reading(path):
            parts.append(_decode(path, outline, strings, notes, advance))
        if outline.time_part:
            if outline.time_part.number != expected:
                _mark_resumptions(parts[-1])
            expected = outline.time_part.number + 1
    return parts[0] if len(parts) == 1 else _concatenated(parts)


def _decode(
    path: str, outline: Outline, strings: StringPool, notes: Notes, advance: Advance
) -> Decoded:
    layout = layouts.OURS if outline.is_ours else layouts.THEIRS
    table_of = partial(layouts.table_of, is_ours=outline.is_ours)
    decoder = Decoder(strings, layout, table_of, reads_flows=not outline.is_ours)
    feed(path, decoder, advance)
    tables, uuids = decoder.finish(), decoder.track_uuids
    notes.add(Note.LOST, outline.lost or decoder.drops, "pieces of the trace")
    notes.add(Note.STRAY_BYTES, decoder.strays)
    notes.add(Note.DANGLING, decoder.dangling, "names")
    notes.add(Note.UNREAD_ROWS, decoder.unread, "events and annotations of other kinds")
    slices = [tables[name] for name in layout]
    for table in slices:
        # The decoder leaves a column empty if no slice has that annotation.
        for key in [key for key, column in table.items() if len(column) < len(table["start"])]:
            if key.removesuffix(".text") in layouts.LABELS:
                del table[key]
            else:
                table[key] = absent(len(table["start"]))
    foreign.adopt_end_arguments(slices, tables.pop("end_arguments"), tables["arguments"], strings)
    foreign.close_across_sequences(slices, uuids, decoder.lone_ends, notes)
    generations = tables["counters"].pop("generation")
    if outline.scales:
        scales = [outline.scales.get(uuid, Scale()) for uuid in uuids]
        _scale_counters(tables["counters"], generations, scales)
    places = [outline.places.get(uuid, Place()) for uuid in uuids]
    # A track of no process is read as the only process's, if there is just one.
    only = next(iter(outline.owners.values())) if len(outline.owners) == 1 else None
    owners = (outline.owners.get(place.pid, only) for place in places)
    series = [
        owner.series.get(uuid) if owner else None for owner, uuid in zip(owners, uuids, strict=True)
    ]
    return Decoded(tables, places, series)


def _scale_counters(counters: Columns, generations: Ints, scales: list[Scale]) -> None:
    """Increments add up from where their sequence last cleared its state."""
    tracks = counters["track"]
    values = counters["value"] * np.array([own.multiplier for own in scales])[tracks]
    increments = np.flatnonzero(np.array([own.is_incremental for own in scales], bool)[tracks])
    codes, firsts = factorize(tracks[increments], generations[increments])
    members, bounds = group_rows(codes, len(firsts))
    for rows in np.split(increments[members], bounds[1:-1]):
        values[rows] = np.cumsum(values[rows])
    counters["value"] = values


def _mark_resumptions(part: Decoded) -> None:
    """The time of a part that was not given is not idle time."""
    work = part.tables["work"]
    pids = gather(as_ints([place.pid for place in part.places]), work["track"])
    work["resumes"][factorize(pids, work["agent"])[1]] = 1


def _concatenated(parts: list[Decoded]) -> Decoded:
    places: list[Place] = []
    arguments = 0
    for part in parts:
        shifts = {"arguments_begin": arguments, "arguments_end": arguments, "track": len(places)}
        for table in part.tables.values():
            for column in shifts.keys() & table.keys():
                table[column] = table[column] + np.int64(shifts[column])
        arguments += len(part.tables["arguments"]["name"])
        places += part.places
    for work in (works := [part.tables["work"] for part in parts]):
        for key in {key for other in works for key in other} - work.keys():
            work[key] = absent(len(work["start"]))
    tables = {
        name: {
            column: np.concatenate([part.tables[name].pop(column) for part in parts])
            for column in list(table)
        }
        for name, table in parts[0].tables.items()
    }
    return Decoded(tables, places, [entry for part in parts for entry in part.series])
