"""The .rpd databases of rocmProfileData."""

import os
import re
from functools import partial

import numpy as np

from perfetto_rocm._native.joins import factorize, find_rows, gather
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model import events as model
from perfetto_rocm.model.arguments import append_arguments
from perfetto_rocm.model.catalogue import Agent, Catalogue, Metric, Process, Symbol
from perfetto_rocm.model.columns import (
    ABSENT,
    Columns,
    Ints,
    absent,
    as_ints,
    distinct,
    split_rows,
    stable_order,
)
from perfetto_rocm.model.hip_calls import RUNTIME_CALL
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.model.notes import Notes
from perfetto_rocm.model.texts import map_text, text_is
from perfetto_rocm.operators.frames import SEQUENCE_ARGUMENT, SHAPES_ARGUMENT
from perfetto_rocm.sources.batches import Batches, EndOfProcess, batches_of
from perfetto_rocm.sources.conventions import (
    copy_agents,
    copy_name,
    grids_in_work_items,
    numbers_in,
    real_number,
)
from perfetto_rocm.sources.probe import Probe
from perfetto_rocm.sources.reading import changed_while_read
from perfetto_rocm.sources.sqlite.database import Database
from perfetto_rocm.sources.sqlite.opening import open_database
from perfetto_rocm.sources.sqlite.values import Kind
from perfetto_rocm.support.errors import InputError, OtherFormat
from perfetto_rocm.support.progress import Advance

# These list each table's integer and text columns. Only the first three tables must be there.
TABLES = {
    "string": ("id", "string"),
    "api": ("id pid tid start end apiname_id args_id", ""),
    "op": ("id gpuid queueid start end description_id optype_id", ""),
    "ustring": ("id", "string"),
    "api_ops": ("api_id op_id", ""),
    "kernelapi": (
        "api_ptr_id gridx gridy gridz workgroupx workgroupy workgroupz "
        "groupsegmentsize privatesegmentsize",
        "stream",
    ),
    "copyapi": ("api_ptr_id", "size stream src dst"),
    "monitor": ("deviceid start", "devicetype monitortype value"),
    "autogradapi": ("api_ptr_id", "seq sizes"),
}
RELATIONS = {table: f"rocpd_{table}" for table in TABLES} | {"autogradapi": "ext_autogradapi"}
# rpd's autograd script moves these out of the names of PyTorch's ranges. We use Kineto's names.
OPERATOR_ARGUMENTS = {"seq": SEQUENCE_ARGUMENT, "sizes": SHAPES_ARGUMENT}
REQUIRED = ("string", "api", "op")
KERNEL_TYPES = ("KernelExecution", "Task")
STREAM_ARGUMENT = re.compile(r"\bstream ?= ?(0x[0-9a-f]+)")
RANGE = "UserMarker"


def probe(path: str) -> Probe:
    with open_database(path) as database:
        if not all(f"rocpd_{table}" in database.relations for table in REQUIRED):
            raise OtherFormat("")
        pids = _pids(_read_table(path, database, "api", StringPool(), lambda _: None, Notes()))
    processes = [Process(pid) for pid in pids]
    return Probe(path, os.path.getsize(path), processes, partial(_read, path, pids))


def _pids(calls: Columns) -> list[int]:
    return [pid for (pid,) in distinct(calls["pid"])[1]] or [ABSENT]


def _read(path: str, pids: list[int], advance: Advance) -> Batches:
    strings, notes = StringPool(), Notes()
    with open_database(path) as database:
        tables = {
            table: _read_table(path, database, table, strings, advance, notes) for table in TABLES
        }
        notes.add(Note.RECOVERED, database.rolled_back)
        known = {*RELATIONS.values(), "rocpd_metadata", "sqlite_sequence"}
        for name in database.relations:
            if name not in known and not database.is_view(name):
                notes.add(Note.UNREAD_ROWS, database.count(name), name)
    if _pids(tables["api"]) != pids:
        raise changed_while_read(path)
    notes.add(Note.BAD_TEXT, strings.repaired)
    yield from RpdReader(tables, strings, notes).batches(pids)


def _read_table(
    path: str, database: Database, table: str, strings: StringPool, advance: Advance, notes: Notes
) -> Columns:
    integers, texts = (names.split() for names in TABLES[table])
    name = RELATIONS[table]
    no_rows = {column: absent(0) for column in (*integers, *texts)}
    if name not in database.relations:
        return no_rows
    kinds: dict[str, Kind] = {
        column: "text" if column in texts else "integer" for column in (*integers, *texts)
    }
    if missing := sorted(kinds.keys() - database.columns(name).keys()):
        if table == "autogradapi":  # The events do not depend on this later addition.
            notes.add(Note.UNREAD_ROWS, database.count(name), name)
            return no_rows
        raise InputError(f"{path} is an rpd file whose {name} lacks {missing[0]}. Record it again.")
    columns, mistyped = database.read_columns(name, kinds, strings, advance)
    notes.add(Note.MISTYPED, sum(mistyped.values()), name)
    return columns


class RpdReader:
    def __init__(self, tables: dict[str, Columns], strings: StringPool, notes: Notes) -> None:
        self._tables, self._strings, self._notes = tables, strings, notes
        api, op, links = tables["api"], tables["op"], tables["api_ops"]
        api["name"] = self._text(api["apiname_id"])
        # From schema 3, arguments have a table of their own.
        api["args"] = self._text(
            api["args_id"], "ustring" if len(tables["ustring"]["id"]) else "string"
        )
        op["name"], op["type"] = self._text(op["description_id"]), self._text(op["optype_id"])
        op["corr_id"] = gather(links["api_id"], find_rows(links["op_id"], op["id"]))
        op["call"] = find_rows(api["id"], op["corr_id"])
        # Through roctracer, rpd stores a launch's dynamic LDS, and 0 for scratch. Through
        # rocprofiler-sdk it stores both whole, but only a kernel with scratch shows that.
        self._is_partial = not (tables["kernelapi"]["privatesegmentsize"] > 0).any()

    def batches(self, pids: list[int]) -> Batches:
        api, op = dict(self._tables["api"]), self._tables["op"]
        of_call = find_rows(as_ints(pids), api["pid"]).clip(0)
        of_op = gather(of_call, op["call"])
        of_op[of_op == ABSENT] = 0 if len(pids) == 1 else len(pids)
        calls, ops = split_rows(api, of_call, len(pids) + 1), split_rows(op, of_op, len(pids) + 1)
        for index, pid in enumerate([*pids, ABSENT] if (of_op == len(pids)).any() else pids):
            yield from self._of_process(
                Process(pid), calls[index], ops[index], has_monitor=index == 0
            )
            self._notes = Notes()

    def _of_process(
        self, process: Process, api: Columns, op: Columns, has_monitor: bool
    ) -> Batches:
        strings = self._strings
        op["agent"], gpus = distinct(op["gpuid"])
        op["stream_id"] = self._streams(op)
        is_kernel = text_is(op["type"], strings, KERNEL_TYPES.__contains__)
        kernels, copies = (
            {k: column[rows] for k, column in op.items()} for rows in (is_kernel, ~is_kernel)
        )
        kernels["symbol"], names = distinct(kernels["name"])
        symbols = [Symbol(ABSENT, strings[id]) for (id,) in names]
        calls, arguments = self._calls(api)
        tables = {"calls": calls, "kernels": self._kernels(kernels), "copies": self._copies(copies)}
        metrics: list[Metric] = []
        if has_monitor:
            tables["samples"], metrics = self._samples()
        agents = [Agent("GPU", gpu, gpu, "", "") for (gpu,) in gpus]
        catalogue = Catalogue(
            [], agents, symbols, metrics, {}, {}, "dynamic" if self._is_partial else None
        )
        yield from batches_of(**tables, arguments=arguments)
        yield EndOfProcess(process, catalogue, strings, self._notes, finish=grids_in_work_items)

    def _calls(self, api: Columns) -> tuple[Columns, Columns]:
        strings = self._strings
        is_range = api["name"] == strings.intern(RANGE)
        kind = np.where(
            api["start"] == api["end"], model.CallKind.MARK, model.CallKind.THREAD_RANGE
        )
        category = map_text(api["name"], strings, lambda name: strings.intern(_category(name)))
        has_text = ~is_range & (api["args"] > 0)
        ends = np.cumsum(has_text)
        calls = {
            **{key: api[key] for key in ("start", "end", "tid")},
            "corr_id": api["id"],
            "name": np.where(is_range, api["args"], api["name"]),
            "category": category,
            "kind": np.where(is_range, kind, model.CallKind.CALL),
            "arguments_begin": ends - has_text,
            "arguments_end": ends,
        }
        values = api["args"][has_text]
        arguments = {"name": np.full(len(values), strings.intern("args")), "value": values}
        operators = self._tables["autogradapi"]
        owners = find_rows(api["id"], operators["api_ptr_id"])
        for column, name in OPERATOR_ARGUMENTS.items():
            if len(rows := np.flatnonzero((owners != ABSENT) & (operators[column] > 0))):
                names = np.full(len(rows), strings.intern(name))
                types = np.full(len(rows), model.ArgumentType.TEXT)
                added = {"name": names, "value": operators[column][rows], "type": types}
                append_arguments(calls, arguments, owners[rows], added)
        return calls, arguments

    def _kernels(self, op: Columns) -> Columns:
        given = self._given("kernelapi", op)
        lds, scratch = given["groupsegmentsize"], given["privatesegmentsize"]
        if self._is_partial:
            lds, scratch = np.where(lds > 0, lds, ABSENT), absent(len(scratch))
        return {
            **_shared(op),
            **{key: op[key] for key in ("agent", "symbol")},
            **{name: given[name.replace("_", "")] for name in model.SHAPE},
            "queue_id": op["queueid"],
            "lds_bytes": lds,
            "scratch_bytes": scratch,
        }

    def _copies(self, op: Columns) -> Columns:
        strings, given = self._strings, self._given("copyapi", op)
        # A call that made several copies does not say how large each was.
        codes, _ = factorize(op["corr_id"])
        is_only = np.bincount(codes)[codes] == 1
        numbers = {key: numbers_in(given[key], strings) for key in ("size", "src", "dst")}
        names = map_text(op["type"], strings, lambda text: strings.intern(copy_name(text)))
        return {
            **_shared(op),
            "name": names,
            "size": np.where(is_only, numbers["size"], ABSENT),
            **{f"{end}_address": np.where(is_only, numbers[end], ABSENT) for end in ("src", "dst")},
            **copy_agents(names, op["agent"], strings),
        }

    def _streams(self, op: Columns) -> Ints:
        """Handles are numbered in the order of their first use, and the null stream is 0."""

        def in_arguments(text: str) -> int:
            return (
                self._strings.intern(found[1])
                if (found := STREAM_ARGUMENT.search(text))
                else ABSENT
            )

        texts = np.maximum(
            *(self._given(table, op)["stream"] for table in ("kernelapi", "copyapi"))
        )
        rest = np.flatnonzero(texts <= 0)
        arguments = gather(self._tables["api"]["args"], op["call"][rest])
        texts[rest] = map_text(arguments, self._strings, in_arguments)
        order = stable_order(op["start"])
        handles = numbers_in(texts, self._strings)
        numbered = [0, *(handle for (handle,) in distinct(handles[order])[1] if handle > 0)]
        return find_rows(as_ints(numbered), handles)

    def _samples(self) -> tuple[Columns, list[Metric]]:
        monitor, strings = self._tables["monitor"], self._strings
        codes, texts = distinct(monitor["value"])
        values = np.array([real_number(strings[max(id, 0)]) for (id,) in texts], float)[codes]
        rows = ~np.isnan(values) & (monitor["start"] >= 0)
        self._notes.add(Note.NO_VALUE, ~rows)
        keys = (monitor[key][rows] for key in ("monitortype", "devicetype", "deviceid"))
        metric, found = distinct(*keys)
        metrics = [
            Metric(f"{strings[max(name, 0)]} ({strings[max(kind, 0)]} {number})")
            for name, kind, number in found
        ]
        times = monitor["start"][rows].astype(np.int64)
        return {"time": times, "metric": metric, "value": values[rows]}, metrics

    def _given(self, table: str, op: Columns) -> Columns:
        """Return the arguments of each operation's launch."""
        rows = find_rows(self._tables[table]["api_ptr_id"], op["corr_id"])
        return {name: gather(column, rows) for name, column in self._tables[table].items()}

    def _text(self, ids: Ints, table: str = "string") -> Ints:
        rows = find_rows(self._tables[table]["id"], ids)
        self._notes.add(Note.DANGLING, (rows == ABSENT) & (ids != ABSENT), f"rocpd_{table}")
        return np.maximum(gather(self._tables[table]["string"], rows), 0)


def _shared(op: Columns) -> Columns:
    return {key: op[key] for key in ("start", "end", "corr_id", "stream_id")}


def _category(name: str) -> str:
    if name == RANGE:
        return model.MARKER_CATEGORY
    return "rocm_hip_api" if RUNTIME_CALL.match(name.lstrip("_")) else "rpd"
