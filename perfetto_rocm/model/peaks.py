"""The most that a GPU can compute and move, by its maker's published figures.

All figures are for dense matrices, at the boost clock. docs/reference/peaks.md names their sources.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from perfetto_rocm.model.catalogue import Agent

MEMORY = "memory"  # This peak is in bytes a second. All others are in operations a second.


def _rates(matrix: dict[str, int], vector: dict[str, int]) -> dict[str, int]:
    return matrix | {f"vector_{dtype}": rate for dtype, rate in vector.items()}


_CDNA_VECTOR = {"fp64": 128, "fp32": 256, "fp16": 256}
_RDNA_VECTOR = {"fp64": 4, "fp32": 256, "fp16": 512}
# These are the operations of one compute unit in one cycle. A bare dtype is the matrix cores' rate.
PER_CYCLE = {
    "gfx908": _rates(
        {"fp32": 256, "fp16": 1024, "bf16": 512, "int8": 1024},
        {"fp64": 64, "fp32": 128, "fp16": 256},
    ),
    "gfx90a": _rates(
        {"fp64": 256, "fp32": 256, "fp16": 1024, "bf16": 1024, "int8": 1024}, _CDNA_VECTOR
    ),
    "gfx942": _rates(
        {"fp64": 256, "fp32": 256, "tf32": 1024, "fp16": 2048, "bf16": 2048}
        | {"fp8": 4096, "int8": 4096},
        _CDNA_VECTOR,
    ),
    "gfx950": _rates(
        {"fp64": 128, "fp32": 256, "fp16": 4096, "bf16": 4096, "fp8": 8192, "int8": 8192}
        | {"fp6": 16384, "fp4": 16384},
        _CDNA_VECTOR,
    ),
    "gfx1100": _rates({"fp16": 512, "bf16": 512, "int8": 512}, _RDNA_VECTOR),
    "gfx1201": _rates({"fp16": 1024, "bf16": 1024, "fp8": 2048, "int8": 2048}, _RDNA_VECTOR),
}


class Product(NamedTuple):
    """One device as a program sees it: an MI250 or MI250X holds two of them."""

    name: str
    arch: str
    compute_units: int
    megahertz: int
    gigabytes_per_second: float


PRODUCTS = (
    Product("MI100", "gfx908", 120, 1502, 1228.8),
    Product("MI210", "gfx90a", 104, 1700, 1638.4),
    Product("MI250", "gfx90a", 104, 1700, 1638.4),
    Product("MI250X", "gfx90a", 110, 1700, 1638.4),
    Product("MI300A", "gfx942", 228, 2100, 5324.8),
    Product("MI300X", "gfx942", 304, 2100, 5324.8),
    Product("MI325X", "gfx942", 304, 2100, 6000),
    Product("MI350X", "gfx950", 256, 2200, 8000),
    Product("MI355X", "gfx950", 256, 2400, 8000),
    Product("RX 7900 XT", "gfx1100", 84, 2400, 800),
    Product("RX 7900 XTX", "gfx1100", 96, 2500, 960),
    Product("PRO W7900", "gfx1100", 96, 2495, 864),
    Product("RX 9070", "gfx1201", 56, 2520, 640),
    Product("RX 9070 XT", "gfx1201", 64, 2970, 640),
    Product("PRO R9700", "gfx1201", 64, 2920, 640),
)


def peaks_of(agent: Agent, overrides: Mapping[str, float]) -> dict[str, float]:
    """Return the peaks that are known, by the names in PER_CYCLE, and MEMORY.

    If several products fit what was recorded, a peak is known only where they all agree.
    """
    units = int(agent.numbers.get("cu_count", 0))
    found = [_peaks(product, units) for product in products_like(agent)]
    agreed = {
        name: peak
        for name, peak in (found[0] if found else {}).items()
        if all(other.get(name) == peak for other in found)
    }
    return agreed | dict(overrides)


def products_like(agent: Agent) -> list[Product]:
    """Return those that fit its name, or else its architecture, compute units and clock."""
    units, clock = (agent.numbers.get(name) for name in ("cu_count", "max_engine_clk_fcompute"))
    name = agent.product.upper()
    named = [
        product
        for product in PRODUCTS
        # The end of a name must not be the start of another product's.
        if product.name in name and re.search(rf"{product.name}(?![A-Z0-9]| XT| GRE)", name)
    ]
    alike = [
        product
        for product in PRODUCTS
        if (product.arch, product.compute_units) == (agent.arch, units)
    ]
    return (
        [product for product in named if product.compute_units == units]
        or named
        or [product for product in alike if product.megahertz == clock]
        or alike
    )


def _peaks(product: Product, units: int) -> dict[str, float]:
    """A partition of an Instinct has fewer compute units, and no known share of the memory."""
    # For a Radeon, HIP counts pairs of compute units.
    is_partition = product.name.startswith("MI3") and 0 < units < product.compute_units
    cycles = (units if is_partition else product.compute_units) * product.megahertz * 1e6
    peaks = {name: rate * cycles for name, rate in PER_CYCLE[product.arch].items()}
    return peaks if is_partition else peaks | {MEMORY: product.gigabytes_per_second * 1e9}
