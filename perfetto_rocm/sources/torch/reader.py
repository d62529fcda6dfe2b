"""Make a capture of a torch.profiler trace, which is of one process."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from decimal import Decimal

import numpy as np

from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model import events as model
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.catalogue import Agent, Catalogue, Process, Symbol, Thread
from perfetto_rocm.model.columns import ABSENT, Columns, Ints, as_ints, distinct
from perfetto_rocm.model.notes import Note, Notes
from perfetto_rocm.sources.assembly import FILL, assemble, grids_in_work_items, whole_number
from perfetto_rocm.sources.torch.schema import Event, Owner, parse

# By the event's category in lower case; older releases have the shorter ones.
HOST_CATEGORIES = {
    **dict.fromkeys(["cuda_runtime", "cuda_driver", "runtime"], "rocm_hip_api"),
    **dict.fromkeys(["cpu_op", "operator"], model.OPERATOR_CATEGORY),
    "python_function": model.PYTHON_CATEGORY,
    "user_annotation": model.MARKER_CATEGORY,
}
TABLES = {
    **dict.fromkeys(HOST_CATEGORIES, "calls"),
    **dict.fromkeys(["gpu_memcpy", "gpu_memset", "memcpy", "memset"], "copies"),
    "kernel": "kernels",
}
RESTATED = ("gpu_user_annotation", "trace", "ac2g")  # We derive the like, or it bounds the whole.
DIRECTION = re.compile(r"\b([HDP])to([HDP])\b")
ENDS = {"H": "HOST", "D": "DEVICE", "P": "DEVICE"}
LATEST = 4 * 10**15  # Microseconds, so that a start and a duration add up within 63 bits.
NO_SIZE = (ABSENT,) * 3


def read_process(path: str) -> tuple[Process, int]:
    """And when its clock was 0."""
    document = parse(path, Owner)
    hosts = (it.pid for it in document.trace_events or [] if it.cat.lower() in HOST_CATEGORIES)
    rank = document.distributed_info and document.distributed_info.rank
    process = Process(
        whole_number(next(hosts, None)), host=document.host_name, rank=whole_number(rank)
    )
    return process, document.base_time_nanoseconds


def read_capture(path: str, process: Process) -> Capture:
    document, strings, notes = parse(path, Event), StringPool(), Notes()
    sorted_out: defaultdict[str, list[Event]] = defaultdict(list)
    unread: Counter[str] = Counter()
    for event in document.trace_events or []:
        category = event.cat.lower()
        if event.ph == "X" and category in TABLES:
            sorted_out[TABLES[category]].append(event)
        elif event.ph == "M":
            sorted_out[f"{event.name} of {event.pid}"].append(event)
        elif (category or event.ph == "X") and category not in RESTATED:
            unread[event.cat or "no category"] += 1
    for category, count in unread.items():
        notes.add(Note.UNREAD_ROWS, count, category)

    kernels, copies = sorted_out["kernels"], sorted_out["copies"]
    rows, devices = distinct(_numbers(event.args.device for event in (*kernels, *copies)))
    # With ROCm an event's device is not an index of these, so they tell only if all are alike.
    products = {device.name for device in document.device_properties}
    product = products.pop() if len(products) == 1 else ""
    symbol, names = distinct(as_ints([strings.intern(event.name) for event in kernels]))
    threads = {
        whole_number(it.tid): it.args.name for it in sorted_out[f"thread_name of {process.pid}"]
    }
    catalogue = Catalogue(
        [Thread(tid, name) for tid, name in threads.items() if tid != ABSENT],
        [Agent("GPU", device, device, "", product) for (device,) in devices],
        [Symbol(ABSENT, strings[id]) for (id,) in names],
        [],
        {},
        {},
    )
    calls, arguments = _calls(sorted_out["calls"], strings)
    tables = {
        "calls": calls,
        "kernels": _kernels(kernels) | {"agent": rows[: len(kernels)], "symbol": symbol},
        "copies": _copies(copies, rows[len(kernels) :], strings),
    }
    programs = sorted_out[f"process_name of {process.pid}"]
    named = process._replace(command=programs[0].args.name if programs else "")
    capture = assemble(named, catalogue, strings, tables, notes, arguments)
    grids_in_work_items(capture)
    return capture


def _calls(events: list[Event], strings: StringPool) -> tuple[Columns, model.Arguments]:
    categories = as_ints([strings.intern(HOST_CATEGORIES[it.cat.lower()]) for it in events])
    is_range = categories == strings.intern(model.MARKER_CATEGORY)
    given = [
        (row, strings.intern(key), strings.intern(bytes(value)))
        for row, event in enumerate(events)
        for key, value in (("Input Dims", event.args.dims), ("Input type", event.args.types))
        if len(value)
    ]
    owners, names, values = np.array(given, np.int64).reshape(-1, 3).T.copy()
    bounds = np.searchsorted(owners, np.arange(len(events) + 1))
    return _timed(events) | {
        "tid": _numbers(event.tid for event in events),
        "name": as_ints([strings.intern(event.name) for event in events]),
        "category": categories,
        "kind": np.where(is_range, model.CallKind.THREAD_RANGE, model.CallKind.CALL),
        "arguments_begin": bounds[:-1],
        "arguments_end": bounds[1:],
    }, model.Arguments(name=names, value=values)


def _kernels(events: list[Event]) -> Columns:
    columns = _work(events) | {"lds_bytes": _numbers(event.args.lds_bytes for event in events)}
    for index, axis in enumerate("xyz"):
        columns[f"grid_{axis}"] = _numbers((it.args.grid or NO_SIZE)[index] for it in events)
        columns[f"workgroup_{axis}"] = _numbers((it.args.block or NO_SIZE)[index] for it in events)
    return columns


def _copies(events: list[Event], agents: Ints, strings: StringPool) -> Columns:
    names = [_copy_name(event) for event in events]
    is_from_host = np.array(["HOST_TO" in name or name == FILL for name in names], bool)
    is_to_host = np.array(["TO_HOST" in name for name in names], bool)
    return _work(events) | {
        "name": as_ints([strings.intern(name) for name in names]),
        "size": _numbers(event.args.size for event in events),
        "src_agent": np.where(is_from_host, ABSENT, agents),
        "dst_agent": np.where(is_to_host, ABSENT, agents),
    }


def _copy_name(event: Event) -> str:
    if found := DIRECTION.search(event.name):
        return f"MEMORY_COPY_{ENDS[found[1]]}_TO_{ENDS[found[2]]}"
    return FILL if event.cat.lower().endswith("memset") else event.name


def _work(events: list[Event]) -> Columns:
    return _timed(events) | {"stream_id": _numbers(event.args.stream for event in events)}


def _timed(events: list[Event]) -> Columns:
    starts = as_ints([_nanoseconds(event.ts) for event in events])
    durations = as_ints([_nanoseconds(event.dur) for event in events])
    return {
        "start": starts,
        "end": np.where(durations == ABSENT, ABSENT, starts + durations),
        "corr_id": _numbers(event.args.correlation for event in events),
    }


def _nanoseconds(microseconds: Decimal | None) -> int:
    if microseconds is None or not microseconds.is_finite() or not 0 <= microseconds < LATEST:
        return ABSENT
    return round(microseconds * 1000)


def _numbers(values: Iterable[int | str | None]) -> Ints:
    return as_ints([whole_number(value) for value in values])
