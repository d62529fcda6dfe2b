"""Which calls of a capture are operators, modules, or parts of the backward pass or optimizer."""

import re
from enum import IntFlag
from itertools import repeat

import numpy as np

from perfetto_rocm._native.joins import factorize, gather
from perfetto_rocm.model.arguments import arguments_named
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import ABSENT, Ints, contains, rows_with
from perfetto_rocm.model.events import OPERATOR_CATEGORY, PYTHON_CATEGORY, CallKind
from perfetto_rocm.model.ranges import Ranges, ranges_at
from perfetto_rocm.model.texts import distinct_texts, each_text

MODULE_PREFIX = "nn.Module: "
SEQUENCE_ARGUMENT, SHAPES_ARGUMENT = "Sequence number", "Input Dims"
# `emit_nvtx` puts these after the name of a range.
NVTX_DETAILS = re.compile(r", (?:seq|op_id|sizes) = ")
RANGE_OPERATOR = re.compile(r"\w+::\w|\w+Backward\d*$|record_param_comms$")
XLA_RANGE = re.compile(r"Thunk:#.*?hlo_op=([^,#]+)")
BACKWARD_NODE = re.compile(r"autograd::engine::|\w+Backward\d*$")
OPTIMIZER_RANGE = re.compile(r"Optimizer\.(step|zero_grad)#")
OPTIMIZER_FRAME = re.compile(r"torch/(optim/\w+|nn/utils/clip_grad|amp/grad_scaler)\.py\(")
BACKWARD_FRAME = re.compile(r"torch/autograd/__init__\.py\(\d+\): (backward|grad)$")


class Role(IntFlag):
    NONE = 0
    OPERATOR = 1
    MODULE = 2
    NODE = 4  # It works out the gradient of one forward operator.
    BACKWARD = 8
    OPTIMIZER = 16


def has_operator_ranges(capture: Capture) -> bool:
    """A C++ program may also name its ranges `a::b`, so PyTorch's or XLA's own must be there."""
    names = capture.calls.name[rows_with(capture.calls.kind, CallKind.THREAD_RANGE)]
    texts = distinct_texts(names, capture.strings)
    return any(name.startswith(("aten::", "Thunk:#")) for name in texts)


def has_frames(capture: Capture) -> bool:
    categories = map(capture.strings.intern, (OPERATOR_CATEGORY, PYTHON_CATEGORY))
    return any(contains(capture.calls.category, id) for id in categories) or has_operator_ranges(
        capture
    )


class Frames:
    def __init__(self, capture: Capture) -> None:
        self._calls, strings = capture.calls, capture.strings
        calls = capture.calls
        has_own = bool((calls.category == strings.intern(OPERATOR_CATEGORY)).any())
        takes_ranges = not has_own and has_operator_ranges(capture)
        has_sequence = np.zeros(len(calls), np.int32)
        if takes_ranges:
            ranges = rows_with(calls.kind, CallKind.THREAD_RANGE)
            numbered = arguments_named(capture, calls, ranges, SEQUENCE_ARGUMENT)
            has_sequence[ranges] = numbered != ABSENT
        # Under `emit_nvtx` no two ranges have one name, so nothing is kept as Python's objects.
        self._codes, firsts = factorize(calls.name, calls.category, calls.kind, has_sequence)
        texts = (each_text(ids[firsts], strings) for ids in (calls.name, calls.category))
        found = map(
            _classify,
            *texts,
            calls.kind[firsts].data,
            has_sequence[firsts].data,
            repeat(takes_ranges),
        )
        pairs = ((role, strings.intern(name) if role else ABSENT) for role, name in found)
        self._roles, self._names = np.fromiter(pairs, (np.int32, 2), len(firsts)).T.copy()

    def rows(self, roles: Role) -> Ints:
        """Return the calls that have any of these roles."""
        return np.flatnonzero((self._roles & int(roles) != 0)[self._codes])

    def names(self, rows: Ints) -> Ints:
        """Return their names without what the profiler adds, or ABSENT for other calls."""
        return gather(self._names, gather(self._codes, rows))

    def ranges(self, roles: Role) -> Ranges:
        ranges = ranges_at(self._calls, self.rows(roles))
        return ranges.replace(name=self.names(ranges.row))


def _classify(
    name: str, category: str, kind: int, has_sequence: int, takes_ranges: bool
) -> tuple[Role, str]:
    if category == PYTHON_CATEGORY:
        if name.startswith(MODULE_PREFIX):
            # A slash divides the modules of a path.
            return Role.MODULE, name.removeprefix(MODULE_PREFIX).replace("/", "_")
        if BACKWARD_FRAME.search(name):
            return Role.BACKWARD, name
        return Role.OPTIMIZER if OPTIMIZER_FRAME.search(name) else Role.NONE, name
    is_operator = category == OPERATOR_CATEGORY
    if OPTIMIZER_RANGE.match(name):
        return Role.OPTIMIZER, name
    if takes_ranges and kind == CallKind.THREAD_RANGE:
        if thunk := XLA_RANGE.match(name):
            return Role.OPERATOR, thunk[1]
        has_sequence |= ", seq = " in name  # Custom autograd functions have one too.
        name = NVTX_DETAILS.split(name, 1)[0]
        is_operator = bool(has_sequence or RANGE_OPERATOR.match(name))
    if is_operator and BACKWARD_NODE.match(name):
        return Role.OPERATOR | Role.NODE | Role.BACKWARD, name
    return Role.OPERATOR if is_operator else Role.NONE, name
