"""Read a run's small info_* tables. Each reader's result is keyed by row id."""

import re
from collections.abc import Container, Iterator
from contextlib import suppress
from typing import Any, get_args

from perfetto_rocm.formats import rocpd as layout
from perfetto_rocm.model.catalogue import (
    NO_HOST,
    PROPERTIES,
    Agent,
    LdsPart,
    Metric,
    Process,
    Symbol,
    Thread,
    properties_in,
)
from perfetto_rocm.model.columns import ABSENT
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.model.notes import Notes
from perfetto_rocm.sources.rocpd.schema import Run
from perfetto_rocm.sources.sqlite.database import as_text
from perfetto_rocm.sources.sqlite.values import Value
from perfetto_rocm.support.ranks import RANK_VARIABLES, find_rank

WHOLE_VALUE = re.compile(r"\s*:\s*(\d{1,18})\s*[,}]")


def placeholders_in(extdata: str) -> list[str]:
    names = _parsed(extdata).get(layout.PLACEHOLDERS)
    return list(map(str, names)) if isinstance(names, list) else []


def _rank_in(environment: str) -> int:
    has_any = any(name in environment for name in RANK_VARIABLES)
    rank = find_rank(
        {key: str(value) for key, value in _parsed(environment).items()} if has_any else {}
    )
    return ABSENT if rank is None else rank


def _properties(extdata: str) -> str:
    """An agent's JSON also lists every cache, and parsing that would be much of a small job."""
    places = ((name, extdata.find(f'"{name}"')) for name in PROPERTIES)
    found = {name: WHOLE_VALUE.match(extdata, at + len(name) + 2) for name, at in places if at >= 0}
    return properties_in({name: int(match[1]) for name, match in found.items() if match})


def _parsed(extdata: str) -> dict[str, Any]:
    import json

    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(extdata), dict):
            return found
    return {}


class CatalogueReader:
    def __init__(self, run: Run, notes: Notes) -> None:
        self._run, self._notes = run, notes

    def processes(self) -> dict[int, Process]:
        """Return at least one: a run that lists no process still was one."""
        # A node's id is a 64-bit hash, which SQLite may hold as a real: compare it as it is.
        hosts = {
            id: (self._text(name), self._text(machine))
            for id, name, machine in self._run.rows("info_node", "id hostname machine_id")
        }
        more = self._run.rows("info_process", "nid environment")
        rows = zip(self._rows("info_process", "pid", "command"), more, strict=True)
        found = {
            id: Process(pid, command, *hosts.get(node, NO_HOST), _rank_in(variables), variables)
            for (id, pid, command), (node, environment) in rows
            for variables in ["" if environment == b"{}" else as_text(environment)]
        }
        for id, ours in self._our_extdata("info_process").items():
            pid = ABSENT if layout.PLACEHOLDERS in ours else found[id].pid
            rank = ours.get("rank")
            found[id] = found[id]._replace(pid=pid, rank=rank if isinstance(rank, int) else ABSENT)
        return found or {ABSENT: Process()}

    def restore_notes(self) -> None:
        """Restore the notes of the source from which we wrote this run."""
        for ours in self._our_extdata("info_process").values():
            with suppress(AttributeError, TypeError, ValueError, OverflowError):
                self._notes.add_record(ours.get("notes", {}))

    def lds_part(self) -> LdsPart | None:
        """Return the only part of the LDS that the source of a run that we wrote may have had."""
        stored = [ours.get("lds_part") for ours in self._our_extdata("info_process").values()]
        return next((part for part in get_args(LdsPart) if part in stored), None)

    def _our_extdata(self, table: str) -> dict[int, dict[str, Any]]:
        is_ours = self._run.tag(layout.OUR_TAG)
        return (
            {id: _parsed(text) for id, text in self._rows(table, "", "extdata")} if is_ours else {}
        )

    def threads(self) -> dict[int, Thread]:
        made_up, rows = self._made_up("info_thread"), self._rows("info_thread", "tid", "name")
        return {id: Thread(tid, name) for id, tid, name in rows if id not in made_up}

    def _made_up(self, table: str) -> set[int]:
        return {id for id, ours in self._our_extdata(table).items() if ours}

    def agents(self) -> dict[int, Agent]:
        rows = self._rows(
            "info_agent",
            "logical_index absolute_index type_index",
            "type name product_name extdata",
        )
        # In a run that we wrote, the process lists the agents that are no placeholders.
        ours = next(iter(self._our_extdata("info_process").values()), {}).get("agents")
        agents = {}
        for id, logical, absolute, index, kind, arch, product, extdata in rows:
            facts = ours.get(str(id)) if isinstance(ours, dict) else _properties(extdata)
            if isinstance(facts, str):
                number = absolute if logical == ABSENT else logical
                agents[id] = Agent(kind.upper(), number, index, arch, product, facts)
        return agents

    def names(self, table: str) -> dict[int, str]:
        return dict(self._rows(table, "", "name"))

    def symbols(self, used: set[int]) -> dict[int, Symbol]:
        """Read only those in `used`: a framework loads far more kernels than it launches."""
        numbers, texts = "sgpr_count arch_vgpr_count accum_vgpr_count", "kernel_name display_name"
        made_up = self._made_up("info_kernel_symbol")
        return {
            id: Symbol(ABSENT if id in made_up else id, mangled or display, display, *registers)
            for id, *registers, mangled, display in self._rows(
                "info_kernel_symbol", numbers, texts, used
            )
            if mangled or display
        }

    def metrics(self, used: set[int], agent_ids: list[int]) -> dict[int, Metric]:
        agent_rows = {id: row for row, id in enumerate(agent_ids)}
        agent_rows[ABSENT] = ABSENT
        metrics = {}
        for id, agent, name, unit, about in self._rows(
            "info_pmc", "agent_id", "name units description", used
        ):
            self._notes.add(Note.DANGLING, agent not in agent_rows, "info_pmc.agent_id")
            metrics[id] = Metric(name, agent_rows.get(agent, ABSENT), unit, about)
        return metrics

    def _rows(
        self, table: str, numbers: str, texts: str, ids: Container[Value] | None = None
    ) -> Iterator[Any]:
        """Yield each row's id, then its `numbers` as int, then its `texts` as str."""
        names = ["id", *numbers.split()]
        for row in self._run.rows(table, f"id {numbers} {texts}"):
            if ids is None or row[0] in ids:
                head = (
                    self._number(value, f"{table}.{name}")
                    for name, value in zip(names, row, strict=False)
                )
                yield (*head, *map(self._text, row[len(names) :]))

    def _number(self, value: Value, column: str) -> int:
        if isinstance(value, int):
            return value
        self._notes.add(Note.MISTYPED, value is not None, column)
        return ABSENT

    def _text(self, value: Value) -> str:
        text = as_text(value)
        self._notes.add(Note.BAD_TEXT, isinstance(value, bytes) and text.encode() != value)
        return text
