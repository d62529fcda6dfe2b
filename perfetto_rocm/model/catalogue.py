"""The things that events refer to. Numbers that were not recorded are ABSENT, texts empty."""

from typing import NamedTuple

from perfetto_rocm.model.columns import ABSENT


class Process(NamedTuple):
    pid: int = ABSENT
    command: str = ""
    host: str = ""
    machine_id: str = ""


class Thread(NamedTuple):
    tid: int
    name: str


class Agent(NamedTuple):
    kind: str  # "CPU", "GPU", ...
    number: int  # Among all agents of its host: the A of track names.
    type_index: int  # Among those of its kind: the G of track names.
    arch: str
    product: str

    @property
    def gpu(self) -> int:
        return self.type_index if self.kind == "GPU" else ABSENT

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
    full_name: str
    sgpr_count: int = ABSENT
    vgpr_count: int = ABSENT
    accum_vgpr_count: int = ABSENT


class Metric(NamedTuple):
    name: str
    agent: int = ABSENT  # A row of `agents`.
    unit: str = ""
    description: str = ""


class Catalogue(NamedTuple):
    """Events refer to the lists by row. Entries that no event uses may be there."""

    threads: list[Thread]
    agents: list[Agent]
    symbols: list[Symbol]
    metrics: list[Metric]
    stream_names: dict[int, str]
    queue_names: dict[int, str]
