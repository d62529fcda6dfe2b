"""Read one run's CSV files into batches for each process."""

import os
import re
from collections import Counter

import numpy as np

from perfetto_rocm._native.joins import factorize, find_rows, gather
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model import events as model
from perfetto_rocm.model.catalogue import (
    PROPERTIES,
    Agent,
    Catalogue,
    LdsPart,
    Metric,
    Process,
    Symbol,
    properties_in,
)
from perfetto_rocm.model.columns import (
    ABSENT,
    Columns,
    Ints,
    absent,
    as_ints,
    distinct,
    keep_rows,
    split_rows,
)
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.model.notes import Notes
from perfetto_rocm.model.texts import map_text, text_is
from perfetto_rocm.sources.batches import Batches, EndOfProcess, batches_of
from perfetto_rocm.sources.conventions import (
    attach_counters,
    copy_name,
    flat_shape,
    graph_columns,
    memory_operation,
    numbers_in,
    whole_number,
)
from perfetto_rocm.sources.csv_table import Header, Kind, key_of, note_open_line, read_columns
from perfetto_rocm.sources.rocpd.calls import MARKER_KINDS, category_name
from perfetto_rocm.support.errors import InputError
from perfetto_rocm.support.limits import check_agents
from perfetto_rocm.support.progress import Advance

# These list OURS=THEIRS for each kind of file. `$` marks text, and `|` parts old and new names.
TIMED = (
    "start=starttimestamp end=endtimestamp|stoptimestamp corr_id=correlationid pid=processid "
    "tid=threadid"
)
GRAPH = "graph=graphexecid node=graphnodeid"
KERNEL = (
    f"{TIMED} agent=$agentid queue_id=queueid stream_id=streamid dispatch_id=dispatchid "
    "kernel_id=kernelid name=$kernelname lds_bytes=ldsblocksize|groupsegmentsize "
    "scratch_bytes=scratchsize|privatesegmentsize vgprs=vgprcount accum=accumvgprcount "
    "sgprs=sgprcount grid=gridsize workgroup=workgroupsize operation=$operation "
    f"{GRAPH} "
) + " ".join(f"{name}={name.replace('_', 'size')}" for name in model.SHAPE)
COLUMNS = {
    "counters": f"{KERNEL} metric=$countername value=countervalue",
    "kernels": KERNEL,
    "copies": f"{TIMED} name=$direction|operation stream_id=streamid src_agent=$sourceagentid "
    "dst_agent=$destinationagentid size=size|bytes|copybytes " + GRAPH,
    "calls": f"{TIMED} name=$function category=$domain",
    "allocations": f"{TIMED} name=$operation agent=$agentid queue_id=queueid size=allocationsize "
    "address=$address",
    "agents": "kind=$agenttype number=logicalnodeid|nodeid arch=$name product=$productname "
    + " ".join(f"{name}={key_of(name)}" for name in PROPERTIES),
}
TELLING = {
    "counters": "countervalue",
    "kernels": "kernelname",
    "copies": "direction",
    "calls": "function",
    "allocations": "operation",
    "agents": "agenttype",
}
# These say again what others say.
RESTATED = {"kind", "guid", "domain", "operation", "direction", ""}
AGENT_TEXT = re.compile(r"\s*(agent|gpu|cpu)?[ -]*(\d{1,9})(?:\.0)?\s*", re.IGNORECASE)
SYMBOL = ("kernel_id", "name", "sgprs", "vgprs", "accum")


def kind_of(header: Header) -> str:
    keys = header.keys
    kind = next((kind for kind, key in TELLING.items() if key in keys), None)
    has_times = "starttimestamp" in keys and not {"endtimestamp", "stoptimestamp"}.isdisjoint(keys)
    kind = "copies" if kind == "allocations" and "stoptimestamp" in keys else kind
    if kind is None or not (has_times or kind == "agents"):
        lacks = "Kernel_Name, Direction, Function or Operation" if has_times else "its timestamps"
        raise InputError(f"{header.path} lacks a column: {lacks}. Use the profiler's own file.")
    return kind


def processes_in(headers: list[Header], prefix: str) -> list[Process]:
    pids: dict[int, None] = {}
    for header in headers:
        if "processid" in header.keys:
            column = read_columns(header, {"processid": "integer"}, StringPool())["processid"]
            pids |= dict.fromkeys(pid for (pid,) in distinct(column)[1] if pid != ABSENT)
    return [
        Process(pid) for pid in pids or [whole_number(prefix) if prefix.isdecimal() else ABSENT]
    ]


def guids_in(headers: list[Header]) -> frozenset[str]:
    strings = StringPool()
    columns = (
        read_columns(header, {"guid": "text"}, strings)["guid"]
        for header in headers
        if "guid" in header.keys
    )
    return frozenset(strings[id] for column in columns for (id,) in distinct(column)[1])


def read_run(headers: list[Header], processes: list[Process], advance: Advance) -> Batches:
    strings, notes = StringPool(), Notes()
    tables = {
        kind: _read([header for header in headers if kind_of(header) == kind], kind, strings)
        for kind in COLUMNS
    }
    advance(sum(os.path.getsize(header.path) for header in headers))
    notes.add(Note.BAD_TEXT, strings.repaired)
    for header in headers:
        _note_unread_columns(header, notes)
        note_open_line(header, notes)
    _move_copies(tables["kernels"], tables["copies"], strings, notes)
    agents = _place_on_agents(tables, strings, notes)
    owners = _owners(tables, as_ints([process.pid for process in processes]))
    for table in tables.values():
        del table["pid"]
    # That column has the kernel symbol's size, where the older Group_Segment_Size has the launch's.
    is_static = any("ldsblocksize" in header.keys for header in headers)
    parts = {
        kind: split_rows(table, owners.pop(kind), len(processes) + 1)
        for kind, table in tables.items()
    }
    for index, process in enumerate([*processes, Process()]):
        own = {kind: tables_of_kind[index] for kind, tables_of_kind in parts.items()}
        if index < len(processes) or any(len(table["start"]) for table in own.values()):
            yield from _of_process(
                process, own, agents, strings, notes, "static" if is_static else None
            )
            notes = Notes()


def _note_unread_columns(header: Header, notes: Notes) -> None:
    if (kind := kind_of(header)) != "agents":
        known = RESTATED.union(
            *(re.split(r"[$|]", spec.partition("=")[2]) for spec in COLUMNS[kind].split())
        )
        for name in header.names:
            notes.add(Note.UNREAD_COLUMNS, key_of(name) not in known, name)


def _read(headers: list[Header], kind: str, strings: StringPool) -> Columns:
    specs = [spec.split("=") for spec in COLUMNS[kind].split()]
    parts = []
    for header in headers:
        chosen: dict[str, str] = {}
        kinds: dict[str, Kind] = {}
        for ours, theirs in specs:
            names = theirs.removeprefix("$").split("|")
            key = chosen[ours] = next((name for name in names if name in header.keys), names[0])
            kinds[key] = "text" if theirs[0] == "$" else "real" if ours == "value" else "integer"
        found = read_columns(header, kinds, strings)
        parts.append({ours: found[key] for ours, key in chosen.items()})
    if len(parts) == 1:
        return parts[0]
    return {
        ours: np.concatenate([absent(0), *(part.pop(ours) for part in parts)]) for ours, _ in specs
    }


def _move_copies(kernels: Columns, copies: Columns, strings: StringPool, notes: Notes) -> None:
    """rocprof v2 lists kernels, copies and barriers in one file, each with its operation."""
    is_copy, is_barrier = (
        text_is(kernels["operation"], strings, re.compile(pattern).search)
        for pattern in ("Copy|Fill", "Marker|Barrier")
    )
    notes.add(Note.UNREAD_ROWS, is_barrier, "barrier packets")
    if is_copy.any():
        names = map_text(
            kernels["operation"], strings, lambda text: strings.intern(copy_name(text))
        )
        moved = kernels | {"name": names}
        for key, column in copies.items():
            copies[key] = np.append(column, moved.get(key, absent(len(names)))[is_copy])
    keep_rows(kernels, ~is_copy & ~is_barrier)


def _place_on_agents(tables: dict[str, Columns], strings: StringPool, notes: Notes) -> list[Agent]:
    """Turn texts into rows. Without a list of agents, their use shows what kind they are."""
    listed, agents = tables.pop("agents"), []
    seen: Counter[str] = Counter()
    for kind, number, arch, product, *values in sorted(
        set(zip(*(column.tolist() for column in listed.values()), strict=True)),
        key=lambda entry: entry[1],
    ):
        kind, arch, product = (strings[max(id, 0)] for id in (kind, arch, product))
        properties = properties_in(dict(zip(PROPERTIES, values, strict=True)))
        agents.append(Agent(kind.upper(), number, seen[kind], arch, product, properties))
        seen[kind] += 1

    def row_of(text: str, kind: str) -> int:
        if not (found := AGENT_TEXT.fullmatch(text)):
            notes.add(Note.MISTYPED, bool(text.strip()), "agents")
            return ABSENT
        check_agents(len(agents))
        label, number = (found[1] or "agent").upper(), int(found[2])
        for row, agent in enumerate(agents):
            if (
                agent.number == number
                if label == "AGENT"
                else (agent.kind, agent.type_index) == (label, number)
            ):
                return row
        is_typed = label != "AGENT"
        agents.append(
            Agent(label, ABSENT, number, "", "")
            if is_typed
            else Agent(kind, number, ABSENT, "", "")
        )
        return len(agents) - 1

    for name, key, host in (
        ("kernels", "agent", ""),
        ("counters", "agent", ""),
        ("copies", "src_agent", "HOST_TO"),
        ("copies", "dst_agent", "TO_HOST"),
        ("allocations", "agent", ""),
    ):
        table = tables[name]
        is_host = text_is(table["name"], strings, re.compile(host or "(?!)").search)
        codes, uses = distinct(table[key], is_host.astype(np.int32))
        kinds = ("" if name == "allocations" else "GPU", "CPU")
        rows = [row_of(strings[max(id, 0)], kinds[on_host]) for id, on_host in uses]
        table[key] = gather(as_ints(rows), codes)
    return agents


def _owners(tables: dict[str, Columns], pids: Ints) -> dict[str, Ints]:
    """GPU work names no process, but its thread or its launch may. The last is for the rest."""
    if len(pids) == 1:
        return {kind: np.zeros(len(table["pid"]), np.int32) for kind, table in tables.items()}
    named, owners = (tables["calls"], tables["counters"]), {}
    calls = {
        key: np.concatenate([table[key] for table in named]) for key in ("pid", "tid", "corr_id")
    }
    for kind, table in tables.items():
        own = table["pid"]
        for key in ("tid", "corr_id"):
            pairs = factorize(calls[key], calls["pid"])[1]
            codes = factorize(calls[key][pairs])[0]
            # An id that two processes share tells nothing.
            pairs = pairs[np.bincount(codes)[codes] == 1]
            told = gather(calls["pid"][pairs], find_rows(calls[key][pairs], table[key]))
            own = np.where(own == ABSENT, told, own)
        rows = find_rows(pids, own)
        owners[kind] = np.where(rows == ABSENT, len(pids), rows)
    return owners


def _of_process(
    process: Process,
    tables: dict[str, Columns],
    agents: list[Agent],
    strings: StringPool,
    notes: Notes,
    lds_part: LdsPart | None,
) -> Batches:
    values = tables.pop("counters")
    metric, names = distinct(values.pop("metric"))
    readings = values.pop("value").astype(float)
    # The file has a row for each counter of a dispatch.
    owners, firsts = factorize(values["dispatch_id"], values["start"])
    counted = {name: column[firsts] for name, column in values.items()}
    kernels, counters = attach_counters(tables["kernels"], counted, owners, metric, readings, notes)
    del kernels["operation"]
    for size in ("grid", "workgroup"):
        total, is_flat = kernels.pop(size), kernels[f"{size}_x"] == ABSENT
        for key, column in flat_shape(size, total).items() if is_flat.any() else ():
            kernels[key] = np.where(is_flat, column, kernels[key])
    for work in (kernels, tables["copies"]):
        work |= graph_columns(work.pop("graph"), work.pop("node"))
    kernels["symbol"], found = distinct(*(kernels.pop(key) for key in SYMBOL))
    symbols = [Symbol(id, strings[max(name, 0)], "", *registers) for id, name, *registers in found]
    memory = tables["allocations"]
    names_of_operations = memory.pop("name")
    memory["operation"] = map_text(
        names_of_operations, strings, lambda name: memory_operation(name)[0]
    )
    memory["level"] = map_text(names_of_operations, strings, lambda name: memory_operation(name)[1])
    memory["address"] = numbers_in(memory["address"], strings)
    _classify(tables["calls"], strings)
    catalogue = Catalogue(
        [], agents, symbols, [Metric(strings[max(id, 0)]) for (id,) in names], {}, {}, lds_part
    )
    yield from batches_of(**tables | {"kernels": kernels}, kernel_counters=counters)
    yield EndOfProcess(process, catalogue, strings, notes)


def _classify(calls: Columns, strings: StringPool) -> None:
    """A marker is named by its text. A start/stop range shows only by having no thread."""
    calls["category"] = map_text(
        np.maximum(calls["category"], 0), strings, lambda text: strings.intern(category_name(text))
    )
    is_marker = calls["category"] == strings.intern(model.MARKER_CATEGORY)
    is_call = text_is(
        calls["name"], strings, lambda name: MARKER_KINDS.get(name) == model.CallKind.CALL
    )
    calls["kind"] = np.select(
        [~is_marker | is_call, calls["start"] == calls["end"], calls["tid"] == 0],
        [model.CallKind.CALL, model.CallKind.MARK, model.CallKind.PROCESS_RANGE],
        model.CallKind.THREAD_RANGE,
    )
