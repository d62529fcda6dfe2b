"""Sort rocpd_pmc_event's values into per-kernel counters and samples over time."""

from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.joins import find_rows, gather, group_rows
from perfetto_rocm.model.columns import ABSENT, Columns, Ints, keep_rows
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.model.notes import Notes

PLACE = ("start", "process_id", "thread_id")


class CounterValues(NamedTuple):
    of_kernels: Columns
    kernel_bounds: Ints  # These are empty if the run has no values.
    samples: Columns


def split_samples(samples: Columns, values: Columns, notes: Notes) -> Columns:
    """Give values their `sample` and samples their `label`. Return the valueless: instants."""
    own = find_rows(samples["id"], values.pop("sample_id"))
    # Several samples may share one event and all its values, so a plain join would multiply them.
    values["sample"] = np.where(own != ABSENT, own, find_rows(samples["event"], values["event"]))
    values["names_sample"] = own != ABSENT

    by_event = find_rows(values["event"][own == ABSENT], samples["event"]) != ABSENT
    first = find_rows(samples["event"], samples["event"])
    notes.add(Note.SAMPLE_TIMES, by_event & (samples["start"] != gather(samples["start"], first)))
    # A track says something of a value only if its sample is that value's alone.
    is_shared = np.zeros(len(by_event), bool)
    later = np.flatnonzero(by_event & (first != np.arange(len(first))))
    is_shared[later] = is_shared[first[later]] = True
    samples["label"] = np.where(is_shared, ABSENT, samples["name"])

    has_value = by_event.copy()
    has_value[own[own != ABSENT]] = True
    return {name: column[~has_value] for name, column in samples.items()}


def place_values(
    values: Columns, kernels: Columns, samples: Columns, others: list[Columns], notes: Notes
) -> CounterValues:
    """A value belongs to its event's kernel, else to the time of its sample or other event."""
    has_none = np.isnan(values["value"])
    notes.add(Note.NO_VALUE, has_none)
    keep_rows(values, ~has_none)

    kernel = find_rows(kernels["event"], values["event"])
    kernel[values.pop("names_sample")] = ABSENT
    rows, bounds = group_rows(kernel, len(kernels["event"])) if len(kernel) else (kernel, kernel)
    of_kernels = {name: values[name][rows] for name in ("metric", "value")}

    keep_rows(values, kernel == ABSENT)
    placed = {name: gather(samples[name], values["sample"]).astype(np.int64) for name in PLACE}
    for table in others:
        missing = np.flatnonzero(placed["start"] < 0)
        rows = find_rows(table["event"], values["event"][missing])
        for name in PLACE:
            placed[name][missing] = gather(table[name], rows)
    placed["label"] = gather(samples["label"], values["sample"])
    placed["range_end"] = gather(samples["range_end"], values["sample"]).clip(0)
    placed.update(metric=values["metric"], value=values["value"])
    notes.add(Note.ORPHANS, placed["start"] < 0, "pmc_event")
    keep_rows(placed, placed["start"] >= 0)
    return CounterValues(of_kernels, bounds, placed)
