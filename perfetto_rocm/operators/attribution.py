"""The operator, modules and phase that a launch was made in."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.joins import factorize, find_rows, gather, group_rows
from perfetto_rocm._native.nesting import number_paths
from perfetto_rocm.model.arguments import arguments_named, texts_at
from perfetto_rocm.model.autograd import Callers
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import ABSENT, Columns, Ints, absent, as_ints, distinct
from perfetto_rocm.model.events import Phase
from perfetto_rocm.model.ranges import Ranges, innermost, parents_of
from perfetto_rocm.model.relations import EdgeKind
from perfetto_rocm.model.texts import map_text
from perfetto_rocm.operators.costs import cost_of
from perfetto_rocm.operators.frames import SEQUENCE_ARGUMENT, SHAPES_ARGUMENT, Frames, Role
from perfetto_rocm.operators.inputs import Inputs, parse_list
from perfetto_rocm.operators.labels import of_all_work

INPUT_ARGUMENTS = (SHAPES_ARGUMENT, "Input type", "Concrete Inputs")
NVTX_SIZES = re.compile(r", sizes = (\[[\d\[\], ]*\])")
NVTX_SEQUENCE = re.compile(r", seq = (\d{1,9})\b")
DEEPEST = 64  # A deeper module counts as its ancestor, or recursion would make huge paths.


class LaunchSites(NamedTuple):
    call: Ints  # This is a row of the calls, or ABSENT if only the time is known.
    time: Ints
    thread: Ints


def launches_of(capture: Capture) -> LaunchSites:
    """Return each kernel's launch, and then each copy's."""
    call, time, thread = (of_all_work(capture, key) for key in ("launch", "launch_time", "thread"))
    return LaunchSites(
        call, time, np.where(call == ABSENT, thread, gather(capture.calls.thread, call))
    )


class Attribution:
    def __init__(self, capture: Capture) -> None:
        self._capture, self._strings, self._frames = capture, capture.strings, Frames(capture)
        self._operators = self._frames.ranges(Role.OPERATOR)
        self._modules = self._frames.ranges(Role.MODULE)
        self._nodes = self._frames.ranges(Role.NODE)
        self._forward_modules = self._modules_of_nodes()
        self._paths, self._call_numbers = self._name_modules()

    def labels(self, launches: LaunchSites) -> Columns:
        """Return the columns of GPU work that say what each launch was for."""
        operator = self.operators_of(launches)
        module, times = self._module_at(launches.time, launches.thread), launches[1:]
        is_backward = innermost(self._frames.ranges(Role.BACKWARD), *times) != ABSENT
        is_backward[Callers(self._capture).autograd_rows(launches.thread)] = True
        in_optimizer = innermost(self._frames.ranges(Role.OPTIMIZER), *times) != ABSENT
        phase = np.select(
            [
                launches.time == ABSENT,
                is_backward,
                module != ABSENT,
                in_optimizer,
                operator != ABSENT,
            ],
            [ABSENT, Phase.BACKWARD, Phase.FORWARD, Phase.OPTIMIZER, Phase.FORWARD],
            ABSENT,
        )
        return {
            "operator": self._frames.names(operator),
            "operator_call": operator,
            **self._costs(operator),
            "module": gather(self._paths, module),
            "module_calls": gather(self._call_numbers, module),
            "phase": phase.astype(np.int32),
        }

    def operators_of(self, launches: LaunchSites) -> Ints:
        """Return rows of the calls. Without HIP tracing, work is linked to the operator itself."""
        rows = self._operators.row
        own = find_rows(rows, launches.call)
        around = innermost(self._operators, launches.time, launches.thread)
        return gather(rows, np.where(own == ABSENT, around, own))

    def _module_at(self, times: Ints, threads: Ints) -> Ints:
        """In the backward pass it is the forward operator's, unless a module runs again there."""
        module, node = (
            innermost(ranges, times, threads) for ranges in (self._modules, self._nodes)
        )
        is_inner = gather(self._nodes.start, node) > gather(self._modules.start, module)
        forward = gather(self._forward_modules, node)
        return np.where(is_inner & (forward != ABSENT), forward, module)

    def _modules_of_nodes(self) -> Ints:
        calls, nodes, edges = self._capture.calls, self._nodes, self._capture.edges
        if not len(nodes) or not len(self._modules):
            return absent(len(nodes))
        edges = edges.take(edges.kind == EdgeKind.FORWARD_TO_BACKWARD)
        forward = gather(edges.source, find_rows(edges.target, nodes.row))
        # The engine's own frame is around the node's, and also adds up the node's gradients.
        parents = parents_of(nodes)
        is_known = (forward != ABSENT) & (parents != ABSENT)
        around = gather(forward[is_known], find_rows(parents[is_known], np.arange(len(nodes))))
        forward = np.where(forward == ABSENT, around, forward)
        # Of the operators that share a sequence number, the last one made the node.
        is_outside = innermost(nodes, self._operators.start, self._operators.thread) == ABSENT
        candidates = self._operators.row[is_outside][::-1].copy()
        by_number = find_rows(self._sequence_numbers(candidates), self._sequence_numbers(nodes.row))
        forward = np.where(forward == ABSENT, gather(candidates, by_number), forward)
        return innermost(self._modules, gather(calls.start, forward), gather(calls.thread, forward))

    def _sequence_numbers(self, rows: Ints) -> Ints:
        found = self._argument_rows(rows, SEQUENCE_ARGUMENT)
        if (found != ABSENT).any():
            return gather(self._capture.arguments.value, found)

        def in_name(name: str) -> int:
            return int(match[1]) if (match := NVTX_SEQUENCE.search(name)) else ABSENT

        return map_text(self._capture.calls.name[rows], self._strings, in_name)

    def _name_modules(self) -> tuple[Ints, Ints]:
        """Return each module call's path, and which call of each module on that path it is in."""
        modules, parents = self._modules, parents_of(self._modules)
        _adopt_recomputed(modules, parents, innermost(self._nodes, modules.start, modules.thread))
        paths = number_paths(parents, modules.name)
        members, bounds = group_rows(paths, int(paths.max(initial=ABSENT)) + 1)
        ordinals = absent(len(paths))
        ordinals[members] = np.arange(1, len(paths) + 1) - np.repeat(bounds[:-1], np.diff(bounds))
        return (
            self._joined(parents, paths, modules.name, self._strings.__getitem__),
            self._joined(parents, number_paths(parents, ordinals), ordinals, str),
        )

    def _joined(self, parents: Ints, paths: Ints, parts: Ints, spell: Callable[[int], str]) -> Ints:
        """Spell each distinct path once. They are numbered so that a parent comes first."""
        firsts, texts = factorize(paths)[1], list[str]()
        for above, part in zip(
            gather(paths, parents[firsts]).tolist(), parts[firsts].tolist(), strict=True
        ):
            if above == ABSENT:
                texts.append(spell(part))
            else:
                is_deep = texts[above].count("/") + 1 >= DEEPEST
                texts.append(texts[above] if is_deep else f"{texts[above]}/{spell(part)}")
        return gather(np.array(list(map(self._strings.intern, texts)), np.int32), paths)

    def _costs(self, operators: Ints) -> Columns:
        capture, strings = self._capture, self._strings
        dims, *recorded = [
            texts_at(capture.arguments, self._argument_rows(operators, name))
            for name in INPUT_ARGUMENTS
        ]

        def sizes_in_name(name: str) -> int:
            return strings.intern(match[1]) if (match := NVTX_SIZES.search(name)) else ABSENT

        named = map_text(gather(capture.calls.name, operators), strings, sizes_in_name)
        dims = np.where(dims > 0, dims, named)
        codes, kinds = distinct(self._frames.names(operators), dims, *recorded)
        rows = []
        for kind in kinds:
            name, shapes, types, values = (strings[max(id, 0)] for id in kind)
            inputs = Inputs(*map(parse_list, (shapes, types, values)))
            texts = (shapes if inputs.shapes else None, inputs.dtype)
            ids = (ABSENT if text is None else strings.intern(text) for text in texts)
            rows.append((*ids, *cost_of(name, inputs)))
        keys = ("operator_shapes", "operator_dtype", "operator_flops", "operator_bytes")
        return {
            key: gather(as_ints([row[place] for row in rows]), codes)
            for place, key in enumerate(keys)
        }

    def _argument_rows(self, rows: Ints, name: str) -> Ints:
        return arguments_named(self._capture, self._capture.calls, rows, name)


def _adopt_recomputed(modules: Ranges, parents: Ints, nodes: Ints) -> None:
    """A checkpointed module runs again in the backward pass, and keeps its place in the model."""
    roots = np.flatnonzero((parents == ABSENT) & (nodes != ABSENT))
    forward = np.flatnonzero(nodes == ABSENT)
    keys, wanted = (
        modules.name[rows].astype(np.int64) * len(parents) + rows for rows in (forward, roots)
    )
    keys.sort()
    latest = gather(keys, keys.searchsorted(wanted) - 1)
    is_same = latest // max(len(parents), 1) == modules.name[roots]
    parents[roots[is_same]] = parents[latest[is_same] % max(len(parents), 1)]
