"""Read a run's small info_* tables. Each reader's result is keyed by row id.

The process's environment is never selected: it holds the user's tokens.
"""

from perfetto_rocm.model.catalogue import Agent, Metric, Process, Symbol, Thread
from perfetto_rocm.model.columns import ABSENT
from perfetto_rocm.model.kernel_names import full_name
from perfetto_rocm.sources.rocpd.schema import Run
from perfetto_rocm.sources.sqlite.database import Value, as_text


def read_processes(run: Run) -> dict[int, Process]:
    """Never empty: a run that lists no process still was one."""
    hosts = {
        id: (as_text(name), as_text(machine))
        for id, name, machine in run.rows("info_node", "id hostname machine_id")
    }
    return {
        _number(id): Process(_number(pid), as_text(command), *hosts.get(node, ("", "")))
        for id, pid, command, node in run.rows("info_process", "id pid command nid")
    } or {ABSENT: Process()}


def read_threads(run: Run) -> dict[int, Thread]:
    return {
        _number(id): Thread(_number(tid), as_text(name))
        for id, tid, name in run.rows("info_thread", "id tid name")
    }


def read_agents(run: Run) -> dict[int, Agent]:
    columns = "id type logical_index absolute_index type_index name product_name"
    return {
        _number(id): Agent(
            as_text(kind).upper(),
            _number(absolute if logical is None else logical),
            _number(type_index),
            as_text(arch),
            as_text(product),
        )
        for id, kind, logical, absolute, type_index, arch, product in run.rows(
            "info_agent", columns
        )
    }


def read_names(run: Run, table: str) -> dict[int, str]:
    return {_number(id): as_text(name) for id, name in run.rows(table, "id name")}


def read_symbols(run: Run, used: set[int]) -> dict[int, Symbol]:
    """Only those in `used`: a framework loads far more kernels than it launches."""
    columns = "id kernel_name display_name sgpr_count arch_vgpr_count accum_vgpr_count"
    symbols = {}
    for id, recorded, display, *registers in run.rows("info_kernel_symbol", columns):
        if id in used and (mangled := as_text(recorded) or as_text(display)):
            full = full_name(mangled, as_text(display))
            symbols[_number(id)] = Symbol(_number(id), mangled, full, *map(_number, registers))
    return symbols


def read_metrics(run: Run, used: set[int], agent_ids: list[int]) -> dict[int, Metric]:
    agent_rows = {id: row for row, id in enumerate(agent_ids)}
    return {
        _number(id): Metric(
            as_text(name), agent_rows.get(_number(agent), ABSENT), as_text(unit), as_text(about)
        )
        for id, name, agent, unit, about in run.rows(
            "info_pmc", "id name agent_id units description"
        )
        if id in used
    }


def _number(value: Value) -> int:
    return value if isinstance(value, int) else ABSENT
