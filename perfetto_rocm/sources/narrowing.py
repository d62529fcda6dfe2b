"""Cut a catalogue that several processes share down to what one of them uses.

Without this, whatever is done once for each entry would be done for every process's entries.
"""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from perfetto_rocm._native.joins import find_rows
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.catalogue import Catalogue
from perfetto_rocm.model.columns import ABSENT, Ints, Table, as_ints, expand_spans

Entry = TypeVar("Entry")


def narrow_catalogue(capture: Capture) -> None:
    """In place: the capture's tables must be its own, though their columns may be shared."""
    kernels, copies, allocations = capture.kernels, capture.copies, capture.allocations
    owners, rows = expand_spans(kernels.counters_begin, kernels.counters_end)
    counters = capture.kernel_counters = capture.kernel_counters.take(rows)
    bounds = np.searchsorted(owners, np.arange(len(kernels) + 1))
    kernels.counters_begin, kernels.counters_end = bounds[:-1], bounds[1:]

    whole, placed = capture.catalogue, (kernels, copies, allocations)
    metrics = _keep_used(whole.metrics, [(counters, "metric"), (capture.samples, "metric")])[0]
    agent_columns = [
        (kernels, "agent"),
        (allocations, "agent"),
        (copies, "src_agent"),
        (copies, "dst_agent"),
    ]
    of_metrics = as_ints([metric.agent for metric in metrics])
    agents, agent_rows = _keep_used(whole.agents, agent_columns, of_metrics)
    renumbered = zip(metrics, find_rows(agent_rows, of_metrics).tolist(), strict=True)
    capture.catalogue = Catalogue(
        _keep_used(
            whole.threads,
            [(table, "thread") for table in (capture.calls, capture.samples, *placed)],
        )[0],
        agents,
        _keep_used(whole.symbols, [(kernels, "symbol")])[0],
        [metric._replace(agent=agent) for metric, agent in renumbered],
        _names_of(whole.stream_names, [table.stream_id for table in placed]),
        _names_of(whole.queue_names, [table.queue_id for table in placed]),
    )


def _keep_used(
    entries: list[Entry], references: Sequence[tuple[Table, str]], *also_used: Ints
) -> tuple[list[Entry], Ints]:
    """Renumber the referring columns. Return the entries that stay, and their former rows."""
    used = _used([*(getattr(table, column) for table, column in references), *also_used])
    for table, column in references:
        setattr(table, column, find_rows(used, getattr(table, column)))
    return [entries[row] for row in used.tolist()], used


def _names_of(names: dict[int, str], columns: list[Ints]) -> dict[int, str]:
    return {id: names[id] for id in _used(columns).tolist() if id in names}


def _used(columns: list[Ints]) -> Ints:
    return np.setdiff1d(np.concatenate(columns), as_ints([ABSENT]))
