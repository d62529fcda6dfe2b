"""Read the planes of XLA's profile into the batches of one process."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from perfetto_rocm._native.joins import gather
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model import events as model
from perfetto_rocm.model.arguments import distinct_values, find_argument, types_at
from perfetto_rocm.model.catalogue import Agent, Catalogue, Process, Symbol, Thread, properties_in
from perfetto_rocm.model.columns import ABSENT, Columns, Ints, as_ints, keep_rows
from perfetto_rocm.model.hip_calls import API_CALL
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.model.notes import Notes
from perfetto_rocm.model.texts import map_text, text_is
from perfetto_rocm.sources.batches import Batch, Batches, EndOfProcess
from perfetto_rocm.sources.conventions import FILL, copy_agents, copy_between, whole_number
from perfetto_rocm.sources.xplane.planes import Plane
from perfetto_rocm.sources.xplane.threads import join_threads

GPU_PLANE, STREAM_LINE = re.compile(r"/device:GPU:(\d{1,9})"), re.compile(r"Stream #(\d{1,18})")
COPY = re.compile(r"Memcpy(?:([HDP])2([HDP])|Other)|Memset\w*")
LARGEST_TID = 2**31 - 1
NUMBER = r"(\d{1,18})"
# These find each column in the text of kernel_details.
KERNEL_DETAILS = {
    **{
        f"{size}_{axis}": rf"\b{key}:" + r"\d+," * place + NUMBER
        for size, key in (("grid", "grid"), ("workgroup", "block"))
        for place, axis in enumerate("xyz")
    },
    "lds_bytes": rf"\b(?:group_mem|static_shared):{NUMBER}",
    "scratch_bytes": rf"\bprivate_mem:{NUMBER}",
}


class SpaceReader:
    def __init__(self, strings: StringPool, notes: Notes) -> None:
        self._strings, self._notes = strings, notes
        self._threads: list[Thread] = []
        self._hashed: set[int] = set()  # These rows of the threads have no real id.
        self._agents: list[Agent] = []
        self._symbols: dict[str, int] = {}
        self._argument_count = 0

    def batches(self, planes: list[Plane], process: Process) -> Batches:
        for plane in planes:
            events, columns = plane.events()
            arguments = model.Arguments(**columns)
            events["corr_id"] = self._correlation_ids(events, arguments)
            if gpu := GPU_PLANE.fullmatch(plane.name):
                tables = dict(self._work(plane, int(gpu[1]), events, arguments))
            elif plane.name.startswith("/host:"):
                tables = {"calls": self._calls(plane, events)}
            else:
                self._notes.add(Note.UNREAD_ROWS, len(events["start"]), f"events of {plane.name}")
                continue
            for name, table in tables.items():
                for key in ("arguments_begin", "arguments_end"):
                    table[key] = table[key] + np.int64(self._argument_count)
                yield Batch(name, table)
            self._argument_count += len(arguments)
            yield Batch("arguments", columns)
        symbols = [Symbol(ABSENT, name) for name in self._symbols]
        catalogue = Catalogue(self._threads, self._agents, symbols, [], {}, {})
        self._notes.add(Note.BAD_TEXT, self._strings.repaired)
        finish = partial(join_threads, self._hashed)
        yield EndOfProcess(process, catalogue, self._strings, self._notes, finish=finish)

    def _calls(self, plane: Plane, events: Columns) -> Columns:
        """XLA gives some threads a hash for an id. Those get numbers that no other thread has."""
        taken = {line.id for line in plane.lines} | {thread.tid for thread in self._threads}
        spare = (tid for tid in range(1, LARGEST_TID) if tid not in taken)
        events["thread"] = events.pop("line") + np.int32(len(self._threads))
        for id, name in plane.lines:
            if not 0 < id <= LARGEST_TID:
                self._hashed.add(len(self._threads))
                id = next(spare)
            self._threads.append(Thread(id, name))
        strings = self._strings
        return events | {
            "category": map_text(
                events["name"], strings, lambda name: strings.intern(_category(name))
            )
        }

    def _work(
        self, plane: Plane, gpu: int, events: Columns, arguments: model.Arguments
    ) -> Iterator[tuple[str, Columns]]:
        found = [STREAM_LINE.match(line.name) for line in plane.lines]
        streams = as_ints([int(match[1]) if match else ABSENT for match in found])
        events["stream_id"] = gather(streams, events.pop("line"))
        is_derived = events["stream_id"] == ABSENT
        self._notes.add(Note.UNREAD_ROWS, is_derived, "events that XProf derived from the kernels")
        keep_rows(events, ~is_derived)
        agent = len(self._agents)
        self._agents.append(_agent(gpu, plane))
        is_copy = text_is(events["name"], self._strings, COPY.fullmatch)
        kernels, copies = (
            {key: column[rows] for key, column in events.items()} for rows in (~is_copy, is_copy)
        )
        yield (
            "kernels",
            self._kernels(kernels, arguments) | {"agent": np.full(len(kernels["start"]), agent)},
        )
        yield "copies", self._copies(copies, arguments, agent)

    def _kernels(self, kernels: Columns, arguments: model.Arguments) -> Columns:
        symbols = self._symbols
        kernels["symbol"] = map_text(
            kernels.pop("name"), self._strings, lambda name: symbols.setdefault(name, len(symbols))
        )
        for column, pattern in KERNEL_DETAILS.items():
            kernels[column] = self._numbers(kernels, arguments, "kernel_details", pattern)
        for axis in "xyz":  # XLA counts workgroups.
            grid, group = kernels[f"grid_{axis}"], kernels[f"workgroup_{axis}"]
            kernels[f"grid_{axis}"] = np.where((grid < 0) | (group < 0), ABSENT, grid * group)
        return kernels

    def _copies(self, copies: Columns, arguments: model.Arguments, agent: int) -> Columns:
        strings, size = self._strings, rf"\b(?:size|num_bytes):{NUMBER}"
        names = map_text(copies["name"], strings, lambda name: strings.intern(_copy_name(name)))
        sizes = (
            self._numbers(copies, arguments, key, size)
            for key in ("memcpy_details", "memset_details")
        )
        return copies | {
            "name": names,
            "size": np.maximum(*sizes),
            **copy_agents(names, agent, strings),
        }

    def _correlation_ids(self, events: Columns, arguments: model.Arguments) -> Ints:
        """Each launch has its own, so only those that are text are looked at one by one."""
        rows = self._find(events, arguments, "correlation_id")
        is_integer = types_at(arguments, rows) == model.ArgumentType.INTEGER
        of_texts = self._parsed(arguments, np.where(is_integer, ABSENT, rows), NUMBER)
        return np.where(is_integer, gather(arguments.value, rows).clip(ABSENT), of_texts)

    def _numbers(
        self, events: Columns, arguments: model.Arguments, name: str, pattern: str
    ) -> Ints:
        return self._parsed(arguments, self._find(events, arguments, name), pattern)

    def _find(self, events: Columns, arguments: model.Arguments, name: str) -> Ints:
        spans = events["arguments_begin"], events["arguments_end"]
        return find_argument(arguments, self._strings.intern(name), *spans)

    def _parsed(self, arguments: model.Arguments, rows: Ints, pattern: str) -> Ints:
        codes, values = distinct_values(arguments, rows, self._strings)
        found = (re.search(pattern, str(value)) for value in values)
        return gather(as_ints([int(match[1]) if match else ABSENT for match in found]), codes)


def _agent(gpu: int, plane: Plane) -> Agent:
    stats = plane.stats()
    known = {
        "cu_count": stats.get("core_count"),
        "max_engine_clk_fcompute": whole_number(stats.get("clock_rate")) // 1000,
    }
    return Agent("GPU", gpu, gpu, "", str(stats.get("gpu_device_name") or ""), properties_in(known))


def _category(name: str) -> str:
    if API_CALL.fullmatch(name):
        return "rocm_hip_api"
    return model.PYTHON_CATEGORY if name.startswith("$") else model.XLA_CATEGORY


def _copy_name(name: str) -> str:
    if (found := COPY.fullmatch(name)) and found[1]:
        return copy_between(found[1], found[2])
    return FILL if name.startswith("Memset") else name
