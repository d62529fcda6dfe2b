"""Read a run's small info_* tables. Each reader's result is keyed by row id.

The process's environment is never selected: it holds the user's tokens.
"""

from collections.abc import Container, Iterator
from typing import Any

from perfetto_rocm.model.catalogue import Agent, Metric, Process, Symbol, Thread
from perfetto_rocm.model.columns import ABSENT
from perfetto_rocm.model.kernel_names import full_name
from perfetto_rocm.model.notes import Note, Notes
from perfetto_rocm.sources.rocpd.schema import Run
from perfetto_rocm.sources.sqlite.database import Value, as_text


class CatalogueReader:
    def __init__(self, run: Run, notes: Notes) -> None:
        self._run, self._notes = run, notes

    def processes(self) -> dict[int, Process]:
        """Never empty: a run that lists no process still was one."""
        # A node's id is a 64-bit hash, which SQLite may hold as a real: compare it as it is.
        hosts = {
            id: (self._text(name), self._text(machine))
            for id, name, machine in self._run.rows("info_node", "id hostname machine_id")
        }
        nodes = (node for (node,) in self._run.rows("info_process", "nid"))
        rows = zip(self._rows("info_process", "pid", "command"), nodes, strict=True)
        found = {
            id: Process(pid, command, *hosts.get(node, ("", "")))
            for (id, pid, command), node in rows
        }
        return found or {ABSENT: Process()}

    def threads(self) -> dict[int, Thread]:
        return {id: Thread(tid, name) for id, tid, name in self._rows("info_thread", "tid", "name")}

    def agents(self) -> dict[int, Agent]:
        rows = self._rows(
            "info_agent", "logical_index absolute_index type_index", "type name product_name"
        )
        return {
            id: Agent(
                kind.upper(), absolute if logical == ABSENT else logical, index, arch, product
            )
            for id, logical, absolute, index, kind, arch, product in rows
        }

    def names(self, table: str) -> dict[int, str]:
        return dict(self._rows(table, "", "name"))

    def symbols(self, used: set[int]) -> dict[int, Symbol]:
        """Only those in `used`: a framework loads far more kernels than it launches."""
        numbers, texts = "sgpr_count arch_vgpr_count accum_vgpr_count", "kernel_name display_name"
        return {
            id: Symbol(id, mangled or display, full_name(mangled or display, display), *registers)
            for id, *registers, mangled, display in self._rows(
                "info_kernel_symbol", numbers, texts, used
            )
            if mangled or display
        }

    def metrics(self, used: set[int], agent_ids: list[int]) -> dict[int, Metric]:
        agent_rows = {id: row for row, id in enumerate(agent_ids)} | {ABSENT: ABSENT}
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
