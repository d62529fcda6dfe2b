"""Translate the conventions that several of AMD's formats share."""

import re
from contextlib import suppress
from functools import lru_cache
from itertools import chain

import numpy as np

from perfetto_rocm._native.joins import factorize, find_rows, gather, group_rows
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model import events as model
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import ABSENT, Columns, Ints, Reals
from perfetto_rocm.model.hip_calls import GRAPH_LAUNCH, LAUNCH_OF_ITEMS, are_named
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.model.notes import Notes
from perfetto_rocm.model.texts import each_text, map_text, text_is

FILL = "MEMORY_FILL"
COPY_ENDS = {"H": "HOST", "D": "DEVICE", "P": "DEVICE"}
COPY_TYPE = re.compile(r"Copy(Host|Device)To(Host|Device)")


def attach_counters(
    traced: Columns, counted: Columns, owners: Ints, metric: Ints, values: Reals, notes: Notes
) -> tuple[Columns, Columns]:
    """Give kernels their values, whose `owners` are rows of `counted`, the kernels that they name.

    A counted kernel that was not also traced is added. Return the kernels and their counters.
    """
    if not len(counted["start"]):
        return traced, {"metric": metric, "value": values}
    rows = find_rows(traced["dispatch_id"], counted["dispatch_id"])
    is_new = rows == ABSENT
    rows[is_new] = len(traced["start"]) + np.arange(np.count_nonzero(is_new))
    kernels = {name: np.append(column, counted[name][is_new]) for name, column in traced.items()}
    notes.add(Note.NO_VALUE, np.isnan(values))
    order, bounds = group_rows(
        np.where(np.isnan(values), ABSENT, rows[owners]), len(kernels["start"])
    )
    kernels["counters_begin"], kernels["counters_end"] = bounds[:-1], bounds[1:]
    return kernels, {"metric": metric[order], "value": values[order]}


def memory_operation(name: str) -> tuple[int, int]:
    """Return the operation and level for the SDK's name of one."""
    level = model.MemoryLevel[
        "SCRATCH" if "SCRATCH" in name else "VIRTUAL" if "VMEM" in name else "REAL"
    ]
    words = {"FREE": "FREE", "RECLAIM": "RECLAIM", "ALLOC": "ALLOC", "ALLOCATE": "ALLOC"}
    word = words.get(name.rpartition("_")[2])
    return model.Operation[word] if word else ABSENT, level


def copy_name(kind: str) -> str:
    if found := COPY_TYPE.match(kind):
        return f"MEMORY_COPY_{found[1].upper()}_TO_{found[2].upper()}"
    return FILL if kind == "FillBuffer" else kind


def copy_between(source: str, target: str) -> str:
    """Name a copy by the letters for its ends: host, device or peer."""
    return f"MEMORY_COPY_{COPY_ENDS[source]}_TO_{COPY_ENDS[target]}"


def copy_agents(names: Ints, agents: Ints | int, strings: StringPool) -> Columns:
    """Put a copy's GPU at each of its ends that the name does not put on the host."""
    return {
        f"{end}_agent": np.where(text_is(names, strings, re.compile(host).search), ABSENT, agents)
        for end, host in (("src", f"HOST_TO|^{FILL}$"), ("dst", "TO_HOST"))
    }


def flat_shape(size: str, totals: Ints) -> Columns:
    """A grid or workgroup of which only the product is known counts as one-dimensional."""
    ones = np.where(totals == ABSENT, ABSENT, 1).astype(np.int32)
    return {f"{size}_x": totals, f"{size}_y": ones, f"{size}_z": ones.copy()}


def whole_number(value: object) -> int:
    """Return ABSENT unless it is a whole number, or the decimal or hexadecimal text of one."""
    if isinstance(value, str) and re.fullmatch("[0-9]{1,19}|0x[0-9a-fA-F]{1,16}", value.strip()):
        value = int(value, 16 if "x" in value else 10)
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if type(value) is int and 0 <= value < 2**63 else ABSENT


def numbers_in(ids: Ints, strings: StringPool) -> Ints:
    return map_text(ids, strings, whole_number, np.int64)


def sizes_in(size: str, ids: Ints, strings: StringPool, triple: re.Pattern[str]) -> Columns:
    """Return the x, y and z of a grid or workgroup from its texts, which may all differ."""
    codes, firsts = factorize(ids)
    matches = map(triple.search, each_text(ids[firsts], strings))
    texts = chain.from_iterable(found.groups() if found else (None,) * 3 for found in matches)
    sizes = np.fromiter(map(lru_cache(whole_number), texts), np.int64, 3 * len(firsts))
    return {f"{size}_{axis}": sizes[place::3][codes] for place, axis in enumerate("xyz")}


def real_number(value: object) -> float:
    with suppress(ValueError):
        return float(str(value))
    return np.nan


def graph_columns(graphs: Ints, nodes: Ints) -> Columns:
    """Profilers give work that is not of a graph the graph 0."""
    if not (is_of_graph := graphs > 0).any():
        return {}
    return {
        "graph_id": np.where(is_of_graph, graphs, ABSENT),
        "graph_node_id": np.where(is_of_graph, nodes, ABSENT),
    }


def grids_in_work_items(capture: Capture) -> None:
    """Convert grids that are as their launch gave them. Without the launch, a grid is unknown."""
    kernels, strings = capture.kernels, capture.strings
    names: Ints = np.append(capture.calls.name, ABSENT)[kernels.launch]
    is_items = are_named(names, strings, LAUNCH_OF_ITEMS)
    is_unknown = (names == ABSENT) | are_named(names, strings, GRAPH_LAUNCH)
    callers = [strings.intern(name) for name in (model.OPERATOR_CATEGORY, model.MARKER_CATEGORY)]
    is_unknown |= np.isin(gather(capture.calls.category, kernels.launch), callers)
    for axis in "xyz":
        grid, group = getattr(kernels, f"grid_{axis}"), getattr(kernels, f"workgroup_{axis}")
        items = np.where(is_items, grid, grid.astype(np.int64) * group)
        setattr(
            kernels, f"grid_{axis}", np.where(is_unknown | (grid < 0) | (group < 0), ABSENT, items)
        )
