"""Make host calls of regions: one spelling of categories, and ranges named by their text."""

import numpy as np

from perfetto_rocm._native.joins import factorize, find_rows, gather
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.columns import (
    ABSENT,
    Columns,
    Ints,
    as_ints,
    replace_value,
    rows_with,
)
from perfetto_rocm.model.events import MARKER_CATEGORY, CallKind
from perfetto_rocm.model.texts import map_text
from perfetto_rocm.model.variants import column_of
from perfetto_rocm.sources.rocpd.event_table import EventTable

# The keys begin the SDK's names of tracing kinds. rocprofiler-systems writes ours already.
CATEGORIES = {
    "HIP_RUNTIME_API": "rocm_hip_api",
    "HIP_API": "rocm_hip_api",  # This is rocprof v2's.
    "HIP_COMPILER_API": "rocm_hip_api",
    "HSA_": "rocm_hsa_api",
    "MARKER_": MARKER_CATEGORY,
    "MEMORY_ALLOCATION": "rocm_memory_allocate",
}

# The keys are regions' names. Any other marker is a push/pop range named by its text.
MARKER_KINDS = {
    "roctxMarkA": CallKind.MARK,
    "roctxProcessRangeA": CallKind.PROCESS_RANGE,
    "roctxRangeStartA": CallKind.PROCESS_RANGE,
    "roctxRangePop": CallKind.CALL,
    "roctxRangeStop": CallKind.CALL,
    "roctxGetThreadId": CallKind.CALL,
    "roctxProfilerPause": CallKind.CALL,
    "roctxProfilerResume": CallKind.CALL,
    "roctxNameOsThread": CallKind.CALL,
    "roctxNameHsaAgent": CallKind.CALL,
    "roctxNameHipDevice": CallKind.CALL,
    "roctxNameHipStream": CallKind.CALL,
}


def category_name(recorded: str) -> str:
    for prefix, name in CATEGORIES.items():
        if recorded.startswith(prefix):
            return name
    return f"rocm_{recorded.removesuffix('_EXT').lower()}" if recorded.isupper() else recorded


def classify(calls: Columns, events: EventTable, strings: StringPool) -> None:
    """Add `category`, `kind` and `parent_corr_id`, and give markers their message as `name`."""
    event = calls["event"]
    calls["category"] = map_text(
        events.categories(event), strings, lambda text: strings.intern(category_name(text))
    )
    parents = calls["parent_corr_id"] = gather(events.parent_corr_id, event)
    replace_value(parents, 0, ABSENT)

    markers = rows_with(calls["category"], strings.intern(MARKER_CATEGORY))
    functions = calls["name"][markers]
    known = find_rows(as_ints([strings.intern(name) for name in MARKER_KINDS]), functions)
    is_instant = calls["start"][markers] == calls["end"][markers]
    calls["kind"] = np.full(len(event), CallKind.CALL, np.int32)
    calls["kind"][markers] = np.where(
        known != ABSENT,
        gather(as_ints(list(MARKER_KINDS.values())), known),
        np.where(is_instant, CallKind.MARK, CallKind.THREAD_RANGE),
    )
    messages = events.messages(event[markers])
    calls["name"][markers] = np.where(messages == ABSENT, functions, messages)


def repeats(calls: Columns, categories: list[int], events: Columns, variants: Columns) -> Ints:
    """Find the calls of `categories` with the process and the very times of one of `events`."""
    suspects = np.concatenate([rows_with(calls["category"], id) for id in categories])
    if not len(suspects):
        return suspects
    count, key = len(events["start"]), ("process_id", "start", "end")
    codes, first_rows = factorize(
        *(np.append(column_of(events, variants, name), calls[name][suspects]) for name in key)
    )
    found: Ints = suspects[first_rows[codes[count:]] < count]
    return found
