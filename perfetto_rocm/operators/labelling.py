"""Give GPU work its operator, modules, phase and collective, once, as its capture is assembled.

The labels are columns of the work, so they last through scopes, traces and merges.
"""

import numpy as np

from perfetto_rocm._native.joins import gather
from perfetto_rocm.model.arguments import arguments_named, types_at
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import ABSENT, contains, lexical_order
from perfetto_rocm.model.events import RCCL_CATEGORY, XLA_CATEGORY, ArgumentType
from perfetto_rocm.operators.frames import has_frames
from perfetto_rocm.operators.labels import is_labelled, of_all_work, store_labels


def label_work(capture: Capture) -> None:
    """Most captures have no operators, and import no more than this."""
    kernels, calls, strings = capture.kernels, capture.calls, capture.strings
    if not (len(kernels) or len(capture.copies)) or is_labelled(capture):
        return
    operators = None
    if has_frames(capture):
        from perfetto_rocm.operators.attribution import Attribution, launches_of
        from perfetto_rocm.operators.replays import label_replays
        from perfetto_rocm.operators.templates import templates_in

        attribution = Attribution(capture)
        store_labels(capture, attribution.labels(launches_of(capture)))
        operators = kernels.operator_call
        if templates := templates_in(capture, attribution):
            label_replays(templates, capture)
    if contains(calls.category, strings.intern(XLA_CATEGORY)):
        _label_by_xla(capture)
    has_rccl = contains(calls.category, strings.intern(RCCL_CATEGORY))
    is_torch = contains(capture.arguments.name, strings.intern("Collective name"))
    is_described = kernels.has("collective") and (kernels.collective != ABSENT).any()
    if (is_torch or has_rccl) and not is_described:
        from perfetto_rocm.operators.collective_labels import label_collectives

        label_collectives(capture, operators)


def _label_by_xla(capture: Capture) -> None:
    """XLA names the operator on the work. One call's kernels follow each other, and all differ."""
    kernels, arguments = capture.kernels, capture.arguments
    rows = np.concatenate(
        [
            arguments_named(capture, work, np.arange(len(work)), "hlo_op")
            for work in (kernels, capture.copies)
        ]
    )
    is_text = types_at(arguments, rows) == ArgumentType.TEXT
    names = np.where(is_text, gather(arguments.value, rows), ABSENT)
    if not is_text.any():
        return
    kinds = np.append(kernels.symbol, -2 - capture.copies.name)
    streams = of_all_work(capture, "stream_id")
    order = lexical_order((of_all_work(capture, "start"), streams))
    is_new = np.append(True, (np.diff(names[order]) != 0) | (np.diff(streams[order]) != 0))
    firsts = order[np.flatnonzero(is_new)][np.cumsum(is_new) - 1]
    calls = np.empty(len(names), np.int64)
    calls[order] = np.cumsum(kinds[order] == kinds[firsts])
    store_labels(capture, {"operator": names, "operator_call": np.where(is_text, calls, ABSENT)})
