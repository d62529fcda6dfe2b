"""Read the tables of rocprof v1 or v2, from whichever file, into batches for each process."""

import os
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.joins import find_rows, gather
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model import events as model
from perfetto_rocm.model.catalogue import Agent, Catalogue, Metric, Process, Symbol
from perfetto_rocm.model.columns import (
    ABSENT,
    Columns,
    Ints,
    absent,
    as_ints,
    distinct,
    keep_rows,
    stable_order,
)
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.model.notes import Notes
from perfetto_rocm.model.texts import map_text
from perfetto_rocm.sources.batches import Batch, Batches, EndOfProcess, batches_of
from perfetto_rocm.sources.conventions import copy_agents, copy_name
from perfetto_rocm.sources.csv_table import Kind
from perfetto_rocm.sources.probe import Probe
from perfetto_rocm.sources.read_once import ReadOnce
from perfetto_rocm.sources.reading import changed_while_read
from perfetto_rocm.sources.rocprof_legacy.dispatches import (
    Dispatches,
    argument_table,
    kernel_tables,
)
from perfetto_rocm.support.errors import InputError
from perfetto_rocm.support.progress import Advance

# The JSON has a pid for each of the database's tables, and then one for each GPU and its barriers.
SECTIONS = {"rocTX": 0, "COPY": 1, "HIP": 2, "HSA": 3, "KFD": 4, "OPS": 6}
FIRST_BARRIERS = SECTIONS["OPS"] + 512
CATEGORIES = {
    "rocTX": model.MARKER_CATEGORY,
    "HIP": "rocm_hip_api",
    "HSA": "rocm_hsa_api",
    "KFD": "rocm_kfd_api",
}
# These map the columns of a traced event to ours.
INTEGERS = {
    "BeginNs": "start",
    "EndNs": "end",
    "pid": "pid",
    "tid": "tid",
    "Index": "corr_id",
    "dev-id": "gpu",
    "queue-id": "queue_id",
    "stream-id": "stream_id",
    "__section": "section",
    "__lane": "lane",
}
TEXTS = {"Name": "name", "args": "args", "Data": "Data"}
RESTATED = ("DurationNs", "roctx-range")


class Recording(NamedTuple):
    events: Columns  # These are the traced events, with the columns of INTEGERS and TEXTS.
    dispatches: Dispatches | None
    strings: StringPool
    notes: Notes

    @property
    def pids(self) -> list[int]:
        of_kernels = self.dispatches.columns["pid"] if self.dispatches else absent(0)
        return [pid for (pid,) in distinct(np.append(self.events["pid"], of_kernels))[1]] or [
            ABSENT
        ]


def no_events() -> Columns:
    return {name: absent(0) for name in (*INTEGERS.values(), *TEXTS.values())}


def lacks_times(path: str) -> InputError:
    return InputError(f"{path} has kernels with no times. Profile again with `--timestamp on`.")


def probe_recording(path: str, read: Callable[[Advance], Recording]) -> Probe:
    content = ReadOnce(read, size := os.path.getsize(path))
    pids = content.peek().pids
    return Probe(path, size, list(map(Process, pids)), partial(_read, path, content, pids))


def _read(path: str, content: ReadOnce[Recording], pids: list[int], advance: Advance) -> Batches:
    recording = content.take(advance)
    if recording.pids != pids:
        raise changed_while_read(path)
    notes = recording.notes
    for pid in pids:
        yield from ProcessReader(recording, pid, notes).batches()
        notes = Notes()


class ProcessReader:
    def __init__(self, recording: Recording, pid: int, notes: Notes) -> None:
        self._dispatches, self._strings = recording.dispatches, recording.strings
        self._pid, self._notes, rows = pid, notes, recording.events["pid"] == pid
        self._events = {key: column[rows] for key, column in recording.events.items()}
        self._gpus: dict[int, int] = {}

    def batches(self) -> Batches:
        events, strings = self._events, self._strings
        events["name"] = events["name"].clip(0)
        texts: dict[str, tuple[Kind, Ints]] = {
            key: ("text", events[key]) for key in ("args", "Data")
        }
        arguments, bounds = argument_table(texts, len(events["start"]), strings)
        events["arguments_begin"], events["arguments_end"] = bounds[:-1], bounds[1:]
        section = events["section"]
        self._notes.add(Note.UNREAD_ROWS, section >= FIRST_BARRIERS, "barrier packets")
        is_unknown = (section < SECTIONS["OPS"]) & ~np.isin(section, list(SECTIONS.values()))
        self._notes.add(Note.UNREAD_ROWS, is_unknown, "events of unknown sections")
        traced = self._take(
            (section >= SECTIONS["OPS"]) & (section < FIRST_BARRIERS), "name gpu queue_id stream_id"
        )
        symbols: list[Symbol] = []
        metrics: list[str] = []
        yield Batch("arguments", dict(arguments))
        if self._dispatches:
            rows = np.flatnonzero(self._dispatches.columns["pid"] == self._pid)
            tables, symbols, metrics = kernel_tables(
                self._dispatches, rows, strings, self._notes, len(arguments["name"])
            )
            self._merge_duplicate_kernels(tables["kernels"], traced)
            tables["kernels"]["agent"] = self._agents(tables["kernels"].pop("gpu"))
            yield from batches_of(**tables)
        codes, names = distinct(traced.pop("name"))
        traced["symbol"], traced["agent"] = codes + len(symbols), self._agents(traced.pop("gpu"))
        symbols += [Symbol(ABSENT, strings[id].strip('"')) for (id,) in names]
        yield from batches_of(kernels=traced, copies=self._copies())
        yield from (Batch("calls", self._calls(table)) for table in CATEGORIES)
        agents = [Agent("GPU", gpu, gpu, "", "") for gpu in self._gpus]
        catalogue = Catalogue([], agents, symbols, list(map(Metric, metrics)), {}, {})
        yield EndOfProcess(Process(self._pid), catalogue, strings, self._notes)

    def _take(self, rows: Ints | np.ndarray, keys: str) -> Columns:
        common = "start end tid corr_id arguments_begin arguments_end"
        return {key: self._events[key][rows] for key in f"{common} {keys}".split()}

    def _agents(self, gpus: Ints) -> Ints:
        codes, used = distinct(gpus)
        known = self._gpus
        rows = [ABSENT if gpu == ABSENT else known.setdefault(gpu, len(known)) for (gpu,) in used]
        return gather(as_ints(rows), codes)

    def _merge_duplicate_kernels(self, counted: Columns, traced: Columns) -> None:
        """With HIP and HSA tracing, a kernel is in two tables. One row gets all its facts."""
        order = stable_order(traced["start"])
        after = traced["start"][order].searchsorted(counted["start"])
        sides = np.stack([gather(order, after - 1), gather(order, after)])
        start, end = (gather(traced[key], sides.ravel()).reshape(2, -1) for key in ("start", "end"))
        errors = abs(start - counted["start"]) + abs(end - counted["end"])
        twins = np.where(errors[0] <= errors[1], *sides)
        twins[2 * errors.min(axis=0) > counted["end"] - counted["start"]] = ABSENT
        twins[find_rows(twins, twins) != np.arange(len(twins))] = ABSENT
        counted["stream_id"] = gather(traced["stream_id"], twins)
        counted["corr_id"] = np.where(
            twins == ABSENT, counted["corr_id"], gather(traced["corr_id"], twins)
        )
        self._notes.add(Note.DUPLICATES, twins != ABSENT)
        keep_rows(traced, find_rows(twins, np.arange(len(order))) == ABSENT)

    def _copies(self) -> Columns:
        events, strings = self._events, self._strings
        copies = self._take(events["section"] == SECTIONS["COPY"], "name gpu queue_id stream_id")
        copies["name"] = map_text(
            copies["name"], strings, lambda name: strings.intern(copy_name(name))
        )
        agents = self._agents(copies.pop("gpu"))
        return copies | copy_agents(copies["name"], agents, strings)

    def _calls(self, table: str) -> Columns:
        events = self._events
        calls = self._take(events["section"] == SECTIONS[table], "name lane")
        lanes, count = calls.pop("lane"), len(calls["start"])
        calls["category"] = np.full(count, self._strings.intern(CATEGORIES[table]), np.int32)
        if table == "rocTX":  # A mark is given one nanosecond, and start/stop ranges lane 0.
            kinds = model.CallKind
            calls["kind"] = np.select(
                [lanes == 0, calls["end"] - calls["start"] == 1],
                [kinds.PROCESS_RANGE, kinds.MARK],
                kinds.THREAD_RANGE,
            )
            del calls["corr_id"]  # It only numbers the rows.
        elif table != "HIP":  # Older releases number each table's rows from 1.
            hip = events["corr_id"][events["section"] == SECTIONS["HIP"]]
            calls["corr_id"] = np.where(
                find_rows(hip, calls["corr_id"]) == ABSENT, calls["corr_id"], ABSENT
            )
        return calls
