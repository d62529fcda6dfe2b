"""What makes two sides unlike, though they can be compared. A report states these first."""

from collections.abc import Callable, Iterator, Sequence
from statistics import median
from typing import NamedTuple

from perfetto_rocm.gate.kernel_checks import Compared
from perfetto_rocm.gate.matching import Kernel
from perfetto_rocm.gate.pairing import Pair, Pairing, mean_of
from perfetto_rocm.gate.profile import LEAST_SHARE, KernelUse, Profile
from perfetto_rocm.gate.rules import Rules
from perfetto_rocm.gate.validity import gpu_models
from perfetto_rocm.options.choices import RESOURCES

SCRATCH = list(RESOURCES).index("scratch")
LEAST_WORK_CHANGE = 0.02


class Difference(NamedTuple):
    kind: str  # "work", "scratch", "name" or "machine".
    what: str
    base: float | str
    new: float | str
    kernel: Kernel | None = None


def find_differences(
    base: Sequence[Profile],
    new: Sequence[Profile],
    pairing: Pairing,
    kernels: list[Compared],
    rules: Rules,
) -> list[Difference]:
    found = list(_of_machines(base, new))
    before, after = ([run.copy_count for run in side] for side in (base, new))
    if max(after) < min(before) and not rules.config.per_launch:
        found.append(Difference("work", "copies", median(before), median(after)))
    for kernel in kernels:
        found += _of_kernel(kernel, rules) if not kernel.pair.is_ignored else ()
    for side, pairs in enumerate((pairing.vanished, pairing.appeared)):
        least = LEAST_SHARE * median(run["kernel_time"] for run in pairing.totals[side])
        for pair in pairs:
            if mean_of((pair.base, pair.new)[side], "total") >= least and not pair.is_ignored:
                times = mean_of(pair.base, "total"), mean_of(pair.new, "total")
                found.append(Difference("work", "time", *times, pair.kernel))
    return found


def _of_machines(base: Sequence[Profile], new: Sequence[Profile]) -> Iterator[Difference]:
    models = gpu_models([*base, *new])
    descriptions: dict[str, list[str]] = {
        "gpu_model": models,
        "gpus": [str(len(run.gpus) or "") for run in (*base, *new)],
    }
    for what, texts in descriptions.items():
        if len(set(texts) - {""}) > 1:
            sides = texts[: len(base)], texts[len(base) :]
            before, after = (" or ".join(sorted(set(side) - {""})) or "unknown" for side in sides)
            yield Difference("machine", what, before, after)


def _of_kernel(kernel: Compared, rules: Rules) -> Iterator[Difference]:
    pair = kernel.pair
    scratch = _moved(pair, lambda use: use.resources[SCRATCH], 0)
    if scratch and scratch[1] > scratch[0]:
        yield Difference("scratch", "scratch", *scratch, pair.kernel)
    if not kernel.is_main:
        return
    if grids := _moved(pair, lambda use: use.mean_grid, LEAST_WORK_CHANGE):
        yield Difference("work", "grid", *grids, pair.kernel)
    launches = _moved(pair, lambda use: use.launches, LEAST_WORK_CHANGE)
    # More launches fail a check, which says so.
    if launches and launches[1] < launches[0] and not rules.config.per_launch:
        yield Difference("work", "launches", *launches, pair.kernel)
    if pair.kernel.matched_by == "short_name":
        names = pair.kernel.names
        yield Difference("name", "signature", names[-1].full, names[0].full, pair.kernel)


def _moved(
    pair: Pair, value: Callable[[KernelUse], float], least_share: float
) -> tuple[float, float] | None:
    """Return the typical value of each side, if all runs know it and the sides do not overlap."""
    base, new = ([value(use) for use in side if use] for side in (pair.base, pair.new))
    gap = max(min(new) - max(base), min(base) - max(new))
    is_moved = gap > least_share * min(base) and min(*base, *new) >= 0
    return (median(base), median(new)) if is_moved else None
