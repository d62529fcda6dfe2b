"""The different ways in which a capture's kernels were launched, each with its occupancy."""

from math import prod
from typing import NamedTuple

from perfetto_rocm.model.catalogue import Agent, Catalogue, LdsPart
from perfetto_rocm.model.columns import ABSENT, Ints, absent, distinct
from perfetto_rocm.model.events import Kernels
from perfetto_rocm.model.occupancy import LIMITS, SIMDS, Needs, Occupancy, occupancy_of
from perfetto_rocm.model.peaks import products_like
from perfetto_rocm.model.registers import Reading, VectorRegisters, vector_registers

UNKNOWN_GPU = Agent("GPU", ABSENT, ABSENT, "", "")
# This differs between GPUs of one product, by which of their compute units are switched off.
UNSTABLE_PROPERTY = "cu_per_simd_array"
COMPUTE_UNITS_OF_XCD = {"gfx942": 38, "gfx950": 32}


def gpu_model(agent: Agent, arch: str | None = None) -> Agent:
    """Return what all GPUs like it share, with what its name tells where nothing was recorded."""
    arch = (arch or agent.arch).strip().lower().partition(":")[0]
    products = products_like(agent._replace(arch=arch))
    arch = arch or next((product.arch for product in products), "")
    numbers: dict[str, float] = {}
    for name, field in (("cu_count", "compute_units"), ("max_engine_clk_fcompute", "megahertz")):
        if len(values := {getattr(product, field) for product in products}) == 1:
            numbers[name] = values.pop()
    if limits := LIMITS.get(arch):
        numbers["max_waves_per_cu"] = limits.waves * SIMDS // limits.compute_units
    numbers |= agent.numbers
    if products and arch in COMPUTE_UNITS_OF_XCD and "cu_count" in numbers:
        numbers.setdefault("num_xcc", -(-numbers["cu_count"] // COMPUTE_UNITS_OF_XCD[arch]))
    numbers.pop(UNSTABLE_PROPERTY, None)
    properties = " ".join(f"{name}={value:.15g}" for name, value in sorted(numbers.items()))
    return UNKNOWN_GPU._replace(arch=arch, product=agent.product, properties=properties)


def is_nvidia(gpu: Agent) -> bool:
    """Its oldest names have only the brand."""
    return gpu.product.upper().startswith(("NVIDIA", "TESLA", "QUADRO", "GEFORCE"))


class Launch(NamedTuple):
    """What decides how many waves of a launch fit. Any number may be ABSENT."""

    gpu: Agent
    workgroup: tuple[int, ...]
    vgprs: int  # The registers are as recorded, but for `allocated_vgprs`.
    accum_vgprs: int
    sgprs: int
    lds: int
    allocated_vgprs: int
    reading: Reading
    lds_part: LdsPart | None = None

    @property
    def needs(self) -> Needs:
        size = prod(self.workgroup) if min(self.workgroup) > 0 else ABSENT
        return Needs(size, self.allocated_vgprs, self.sgprs, self.lds)

    @property
    def occupancy(self) -> Occupancy | None:
        limits = LIMITS.get(self.gpu.arch)
        found = occupancy_of(limits, self.needs) if limits else None
        if found and self.reading == "partial":
            return found._replace(unknown=("accum_vgprs", *found.unknown))
        return found

    @property
    def exact_occupancy(self) -> Occupancy | None:
        return found if (found := self.occupancy) and not found.unknown else None

    @property
    def is_in_doubt(self) -> bool:
        """Return whether its registers may be twice those recorded, and that would matter."""
        if self.reading != "maybe_halved" or not (found := self.occupancy):
            return False
        doubled = self._replace(allocated_vgprs=2 * self.allocated_vgprs).occupancy
        return doubled is not None and doubled.waves_per_simd != found.waves_per_simd

    @property
    def sure_occupancy(self) -> Occupancy | None:
        """This is for outputs that have no room for a word of doubt."""
        return None if self.is_in_doubt else self.exact_occupancy


class LaunchDescriber:
    """Describes launches by their rows of a catalogue. `arch` replaces the recorded one."""

    def __init__(self, catalogue: Catalogue, arch: str | None = None) -> None:
        self._symbols, self._lds_part = catalogue.symbols, catalogue.lds_part
        # The last is for an ABSENT agent.
        self.gpus = [gpu_model(agent, arch) for agent in (*catalogue.agents, UNKNOWN_GPU)]
        self._registers: dict[str, list[VectorRegisters]] = {}

    def launch(self, agent: int, symbol: int, lds: int, *workgroup: int) -> Launch:
        gpu, own = self.gpus[agent], self._symbols[symbol]
        if gpu.arch not in self._registers:
            self._registers[gpu.arch] = vector_registers(self._symbols, gpu.arch)
        recorded = own.vgpr_count, own.accum_vgpr_count, own.sgpr_count
        registers = self._registers[gpu.arch][symbol]
        return Launch(gpu, workgroup, *recorded, lds, *registers, self._lds_part)


def sure_occupancies(kernels: Kernels, catalogue: Catalogue) -> tuple[Ints, list[Occupancy | None]]:
    """Return each kernel's row of a list, which is empty if no kernel can have an occupancy."""
    if all(symbol.vgpr_count <= 0 for symbol in catalogue.symbols):
        return absent(0), []
    workgroup = kernels.workgroup_x, kernels.workgroup_y, kernels.workgroup_z
    codes, kinds = distinct(kernels.agent, kernels.symbol, kernels.lds_bytes, *workgroup)
    described = LaunchDescriber(catalogue)
    return codes, [described.launch(*kind).sure_occupancy for kind in kinds]
