"""The things that events refer to. Numbers that were not recorded are ABSENT, texts empty."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeAlias

from perfetto_rocm.model.columns import ABSENT

HostId: TypeAlias = tuple[str, str]  # It is a name and a machine id.
NO_HOST: HostId = ("", "")


class Process(NamedTuple):
    pid: int = ABSENT
    command: str = ""
    host: str = ""
    machine_id: str = ""
    rank: int = ABSENT
    environment: str = ""  # This is a JSON object, if it was recorded.

    @property
    def host_id(self) -> HostId:
        return self.host, self.machine_id


class Thread(NamedTuple):
    tid: int
    name: str


# Formulas of counters use these properties of a GPU, under the SDK's names.
PROPERTIES = (
    *("simd_count", "max_waves_per_simd", "wave_front_size", "num_xcc", "cu_count", "array_count"),
    *("num_shader_banks", "simd_arrays_per_engine", "cu_per_simd_array", "simd_per_cu"),
    *("max_engine_clk_fcompute", "max_waves_per_cu"),
)


def properties_in(values: Mapping[str, object]) -> str:
    known = ((name, values.get(name)) for name in PROPERTIES)
    return " ".join(f"{name}={value}" for name, value in known if type(value) is int and value > 0)


class Agent(NamedTuple):
    kind: str  # This is "CPU", "GPU" or the like.
    # This numbers it among all agents of its host. Copy tracks show it, as in "to Agent [2]".
    number: int
    # This numbers it among the agents of its kind. Tracks show it, as in "HIP Activity [0]".
    type_index: int
    arch: str
    product: str
    properties: str = ""  # These are words NAME=NUMBER: PROPERTIES, and what else a source knows.

    @property
    def gpu(self) -> int:
        return self.type_index if self.kind == "GPU" else ABSENT

    @property
    def numbers(self) -> dict[str, float]:
        pairs = re.findall(r"(\w+)=(\d+(?:\.\d+)?(?:e[+-]?\d+)?)(?!\S)", self.properties)
        return {name: float(number) for name, number in pairs}

    @property
    def label(self) -> str:
        if self.kind and self.type_index != ABSENT:
            return f"{self.kind} {self.type_index}"
        return f"Agent {self.number}"

    @property
    def title(self) -> str:
        return f"{self.label}: {self.product or self.arch}".removesuffix(": ")


class Symbol(NamedTuple):
    kernel_id: int
    mangled_name: str
    full_name: str = ""  # A source gives what was recorded, if anything; it is demangled later.
    sgpr_count: int = ABSENT
    vgpr_count: int = ABSENT
    accum_vgpr_count: int = ABSENT


# Outputs show these fields of its symbol with each kernel.
SYMBOL_NUMBERS = ("kernel_id", "sgpr_count", "vgpr_count", "accum_vgpr_count")
SYMBOL_TEXTS = ("full_name", "mangled_name")


def unknown_symbol(kernel_id: int) -> Symbol:
    name = "(unknown kernel)" if kernel_id == ABSENT else f"(unknown kernel {kernel_id})"
    return Symbol(kernel_id, name, name)


class Metric(NamedTuple):
    name: str
    agent: int = ABSENT  # This is a row of `agents`.
    unit: str = ""
    description: str = ""


# A kernel declares its static LDS, and a launch adds the dynamic.
LdsPart: TypeAlias = Literal["static", "dynamic"]


class Catalogue(NamedTuple):
    """Events refer to the lists by row. Entries that no event uses may be there."""

    threads: list[Thread]
    agents: list[Agent]
    symbols: list[Symbol]
    metrics: list[Metric]
    stream_names: dict[int, str]
    queue_names: dict[int, str]
    lds_part: LdsPart | None = None  # The profiler may have recorded only this part of the LDS.
