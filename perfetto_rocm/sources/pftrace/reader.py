"""Read a trace into batches for each of its processes."""

import re
from collections.abc import Sequence

import numpy as np

from perfetto_rocm._native.joins import find_rows, gather
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.formats.perfetto.annotations import annotated_columns, words_of
from perfetto_rocm.model import events as model
from perfetto_rocm.model.catalogue import SYMBOL_NUMBERS, Catalogue, Metric, Process, Symbol
from perfetto_rocm.model.columns import (
    ABSENT,
    Columns,
    Ints,
    as_ints,
    distinct,
    expand_spans,
    keep_rows,
    split_rows,
    time_order,
)
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.model.notes import Notes
from perfetto_rocm.model.texts import map_text, text_is
from perfetto_rocm.sources.batches import Batches, EndOfProcess, batches_of
from perfetto_rocm.sources.conventions import flat_shape, sizes_in
from perfetto_rocm.sources.pftrace import foreign, layouts
from perfetto_rocm.sources.pftrace.decoding import decode_parts, joined_owners
from perfetto_rocm.sources.pftrace.outline import Outline, Owner
from perfetto_rocm.support.progress import Advance

# We and rocprofiler-systems write (1,2,3), and rocpd writes (x=1, y=2, z=3).
TRIPLE = re.compile(r"\((?:x=)?(\d{1,18}|\?), ?(?:y=)?(\d{1,18}|\?), ?(?:z=)?(\d{1,18}|\?)\)")
GPU_TRACK = re.compile(r"(?:HIP Activity|GPU Kernel Dispatch) \[(\d+)")
ORDINAL = re.compile(r"(.*)#(\d{1,9})", re.DOTALL)
JSON_TEXT = re.compile(r"null|\[.*\]|\{.*\}", re.DOTALL)


class TraceReader:
    def __init__(self, outlines: dict[str, Outline], advance: Advance) -> None:
        self._strings, self._notes = StringPool(), Notes()
        self._is_ours = next(iter(outlines.values())).is_ours
        self._owners = joined_owners(list(outlines.values()))
        decoded = decode_parts(outlines, self._strings, self._notes, advance)
        self._tables, self._places, self._series = decoded
        self._tids = as_ints([place.tid for place in self._places])
        self._notes.add(Note.BAD_TEXT, self._strings.repaired)
        self._counters = self._take_counters()
        if self._is_ours:
            self._mark_json_arguments(outlines)
            derived = map(self._strings.intern, model.DRAWN_CATEGORIES)
            calls = self._tables["calls"]
            keep_rows(calls, ~np.isin(calls["category"], list(derived)))
            self._tables["work"].pop("waited_for.text", None)
            for name in layouts.OURS:
                self._restore_ours(self._tables[name])
        else:
            self._adopt_foreign()

    def batches(self) -> Batches:
        owners = [*self._owners.values(), Owner(Process())]
        pids = as_ints([place.pid for place in self._places])
        of_track = find_rows(as_ints(list(self._owners)), pids)
        of_track[of_track == ABSENT] = 0 if len(owners) == 2 else len(owners) - 1
        work = self._tables["work"]
        # Agents, kernels and counters are numbered in the order of their first use.
        keep_rows(work, time_order(work["start"], work["end"]))
        parts = [
            split_rows(table, gather(of_track, table["track"]), len(owners))
            for table in map(self._tables.pop, ("calls", "work", "allocations", "counters"))
        ]
        for owner, *tables in zip(owners, *parts, strict=True):
            if owner is not owners[-1] or any(len(table["start"]) for table in tables):
                yield from self._of_process(owner, *tables)

    def _take_counters(self) -> Columns:
        """Move the kernels' counters out of the arguments: in other tools' traces, every real."""
        work, arguments = self._tables["work"], self._tables["arguments"]
        is_counter = arguments["type"] == model.ArgumentType.REAL
        if self._is_ours:
            listed = (metric for own in self._owners.values() for metric in own.catalogue.metrics)
            ids = as_ints(
                [self._strings.intern(name) for name in {metric.name for metric in listed}]
            )
            is_counter &= find_rows(ids, arguments["name"]) != ABSENT
        work["counters_begin"] = work["counters_end"] = np.zeros(len(work["start"]), np.int32)
        if is_counter.any():
            kernels = np.flatnonzero(~foreign.are_copies(work, self._strings))
            of_kernels = np.zeros(len(is_counter), bool)
            spans = work["arguments_begin"][kernels], work["arguments_end"][kernels]
            of_kernels[expand_spans(*spans)[1]] = True
            is_counter &= of_kernels
            before = np.append(0, np.cumsum(is_counter))
            for edge in ("begin", "end"):
                work[f"counters_{edge}"] = before[work[f"arguments_{edge}"]]
                for table in (self._tables[name] for name in layouts.OURS):
                    table[f"arguments_{edge}"] = (
                        table[f"arguments_{edge}"] - before[table[f"arguments_{edge}"]]
                    )
        counters = {key: arguments[key][is_counter] for key in ("name", "value")}
        keep_rows(arguments, ~is_counter)
        return counters | {"value": counters["value"].astype(np.int64).view(np.float64)}

    def _mark_json_arguments(self, outlines: dict[str, Outline]) -> None:
        owners = (owner for outline in outlines.values() for owner in outline.owners.values())
        names = {name for owner in owners for name in owner.json_arguments}
        arguments, strings = self._tables["arguments"], self._strings
        is_listed = (
            find_rows(as_ints(list(map(strings.intern, names))), arguments["name"]) != ABSENT
        )
        rows = np.flatnonzero(is_listed & (arguments["type"] == model.ArgumentType.TEXT))
        is_json = text_is(arguments["value"][rows], strings, JSON_TEXT.fullmatch)
        arguments["type"][rows[is_json]] = model.ArgumentType.JSON

    def _restore_ours(self, table: Columns) -> None:
        table["end"] = np.where(table["unfinished"] == 1, table["recorded_end"], table["end"])
        # The writer gives an argument whose name is taken its place in the list.
        names = self._tables["arguments"]["name"]
        codes, used = distinct(names)
        parts = [ORDINAL.fullmatch(self._strings[id]) for (id,) in used]
        if any(parts):
            bare = as_ints([self._strings.intern(part[1]) if part else 0 for part in parts])
            ordinals = as_ints([int(part[2]) if part else ABSENT for part in parts])
            owners, rows = expand_spans(table["arguments_begin"], table["arguments_end"])
            rows = rows[ordinals[codes[rows]] == rows - table["arguments_begin"][owners] + 1]
            names[rows] = bare[codes[rows]]

    def _adopt_foreign(self) -> None:
        calls, work = self._tables["calls"], self._tables["work"]
        for table in (calls, work):
            foreign.adopt_names(table)
        foreign.link_by_flows(calls, work, self._tables["flows"], self._notes)
        foreign.adopt_calls(calls, self._strings)
        foreign.adopt_work(work, self._strings, self._notes)

    def _of_process(
        self, owner: Owner, calls: Columns, work: Columns, memory: Columns, values: Columns
    ) -> Batches:
        catalogue = owner.catalogue._replace(metrics=[*owner.catalogue.metrics])
        is_copy = work["category"] == self._strings.intern(model.COPY_CATEGORY)
        numbers = as_ints([agent.number for agent in catalogue.agents])
        if not self._is_ours:
            agents, rows = foreign.find_agents(work, is_copy, self._places, self._strings)
            catalogue = catalogue._replace(agents=agents)
            work |= rows
            numbers = np.arange(len(agents))
        copies = {name: column[is_copy] for name, column in work.items()}
        keep_rows(work, ~is_copy)
        if self._is_ours and ABSENT in numbers:
            numbers = self._number_by_track(work, catalogue, numbers)
        symbol, symbols = self._symbols(work)
        counters = self._kernel_counters(work, find_rows(numbers, work["agent"]), catalogue)
        samples = self._samples(values)
        operation = self._choice(memory["name"], model.Allocations.declared()["operation"].words)
        derived = {
            "symbol": symbol,
            **self._shapes(work),
            **_pick(work, "counters_begin counters_end"),
        }
        batches = batches_of(
            calls={"tid": self._tids_of(calls), **_pick(calls, "name category")}
            | self._declared(model.Calls, calls, numbers),
            kernels=derived | self._declared(model.Kernels, work, numbers),
            copies=_pick(copies, "name") | self._declared(model.Copies, copies, numbers),
            allocations={"operation": operation}
            | self._declared(model.Allocations, memory, numbers),
            samples=samples,
            arguments=dict(self._tables["arguments"]),
            kernel_counters=counters,
        )
        del symbol, derived
        yield from batches
        notes = Notes()
        notes.update(owner.notes)
        notes.update(self._notes)
        self._notes = Notes()
        catalogue = catalogue._replace(symbols=symbols)
        yield EndOfProcess(
            owner.process, catalogue, self._strings, notes, has_stored_notes=self._is_ours
        )

    def _number_by_track(self, kernels: Columns, catalogue: Catalogue, numbers: Ints) -> Ints:
        """A GPU with no agent number is known only by its tracks' names. Give it a stand-in."""
        numbers = np.where(numbers == ABSENT, -2 - np.arange(len(numbers)), numbers)
        of_gpu = {str(agent.gpu): own for agent, own in zip(catalogue.agents, numbers, strict=True)}
        found = (GPU_TRACK.match(place.name) for place in self._places)
        of_track = as_ints([of_gpu.get(match[1], ABSENT) if match else ABSENT for match in found])
        by_track = gather(of_track, kernels["track"])
        kernels["agent"] = np.where(kernels["agent"] == ABSENT, by_track, kernels["agent"])
        return numbers

    def _declared(self, table: type[model.Timed], raw: Columns, agent_numbers: Ints) -> Columns:
        """Make the model's columns of the annotations that their declarations name. Empty `raw`."""
        columns = _pick(raw, "start end arguments_begin arguments_end")
        for key, (name, column) in annotated_columns(table).items():
            if key in layouts.LABELS and raw.keys().isdisjoint([key, f"{key}.text"]):
                continue
            if column.words:
                values = self._choice(raw[f"{key}.text"], words_of(column))
            elif column.refers_to == "agents":
                values = find_rows(agent_numbers, raw[key])
            else:
                values = raw[f"{key}.text" if column.refers_to == "strings" else key]
            is_thread = column.refers_to == "threads"
            columns["tid" if is_thread else name] = (
                values
                if column.missing == ABSENT
                else np.where(values == ABSENT, column.missing, values)
            )
        raw.clear()
        return columns

    def _tids_of(self, calls: Columns) -> Ints:
        of_track = gather(self._tids, calls["track"])
        return (
            np.where(calls["tid"] == ABSENT, of_track, calls["tid"]) if "tid" in calls else of_track
        )

    def _shapes(self, kernels: Columns) -> Columns:
        sizes: Columns = {}
        for size in ("grid", "workgroup"):
            sizes |= sizes_in(size, kernels[f"{size}_size.text"], self._strings, TRIPLE)
            if not self._is_ours:  # rocprofv3 gives only the product.
                for key, flat in flat_shape(size, kernels[f"{size}_size"]).items():
                    sizes[key] = np.where(sizes[key] == ABSENT, flat, sizes[key])
        return sizes

    def _symbols(self, kernels: Columns) -> tuple[Ints, list[Symbol]]:
        keys = ("name", "mangled_name.text", "full_name.text", *SYMBOL_NUMBERS)
        codes, found = distinct(*(kernels[key] for key in keys))
        symbols = []
        for name, mangled, full, kernel_id, *registers in found:
            raw = self._strings[name if mangled == ABSENT else mangled]
            symbols.append(Symbol(kernel_id, raw, self._strings[max(full, 0)], *registers))
        return codes, symbols

    def _kernel_counters(self, kernels: Columns, agents: Ints, catalogue: Catalogue) -> Columns:
        owners, rows = expand_spans(kernels["counters_begin"], kernels["counters_end"])
        bounds = np.searchsorted(owners, np.arange(len(kernels["start"]) + 1))
        kernels["counters_begin"], kernels["counters_end"] = bounds[:-1], bounds[1:]
        counters, metrics = self._counters, catalogue.metrics
        codes, used = distinct(counters["name"][rows], agents[owners])
        listed = {(metric.name, None): row for row, metric in enumerate(metrics)}
        exact = {(metric.name, metric.agent): row for row, metric in enumerate(metrics)}
        found = []
        for id, agent in used:
            name = self._strings[id]
            found.append(exact.get((name, agent), listed.get((name, None), len(metrics))))
            metrics += [Metric(name, agent)] * (found[-1] == len(metrics))
        return {"metric": gather(as_ints(found), codes), "value": counters["value"][rows]}

    def _samples(self, values: Columns) -> Columns:
        """Our tracks that are in no series were derived from the events, and are made anew."""
        codes, tracks = distinct(values["track"])
        series = [self._series[track] for (track,) in tracks]
        known = [
            (
                entry.metric,
                entry.thread,
                ABSENT if entry.label is None else self._strings.intern(entry.label),
            )
            if entry
            else (ABSENT, ABSENT, ABSENT)
            for entry in series
        ]
        metric, thread, label = (
            gather(as_ints([entry[i] for entry in known]), codes) for i in range(3)
        )
        if not self._is_ours:
            self._notes.add(Note.ORPHANS, metric == ABSENT, "counter values")
        times, ends = values["start"], np.zeros_like(values["start"])
        for code, entry in enumerate(series):
            if entry and entry.closings:
                rows = np.flatnonzero(codes == code)
                ends[rows[:-1]] = times[rows[1:]]
                metric[rows[np.isin(np.arange(len(rows)), entry.closings)]] = ABSENT
        samples = {
            "time": times,
            "end": ends,
            "metric": metric,
            "thread": thread,
            "label": label,
            "value": values["value"],
        }
        values.clear()
        keep_rows(samples, metric != ABSENT)
        return samples

    def _choice(self, texts: Ints, words: Sequence[str | None]) -> Ints:
        return map_text(
            texts, self._strings, lambda text: words.index(text) if text in words else ABSENT
        )


def _pick(table: Columns, names: str) -> Columns:
    return {name: table[name] for name in names.split()}
