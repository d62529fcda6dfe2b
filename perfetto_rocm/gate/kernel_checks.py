"""The checks of each kernel that both sides have: its time, its launches and its resources."""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from perfetto_rocm.gate.checks import ROUNDING, Check
from perfetto_rocm.gate.pairing import Pair, Pairing, Uses
from perfetto_rocm.gate.profile import LEAST_SHARE, LEAST_TIME_LOST, LEVELS, MEDIAN, KernelUse
from perfetto_rocm.gate.rules import (
    ALPHA_OF_LARGE_KERNELS,
    ALPHA_OF_SMALL_KERNELS,
    Rules,
    unmeasured,
)
from perfetto_rocm.model.columns import ABSENT
from perfetto_rocm.options.choices import KERNEL_METRICS, RESOURCES
from perfetto_rocm.options.values import Allowance

LEAST_TIME_RULED_OUT = 0.005  # A pass need not rule out the loss of a smaller share.
# The headline's bound covers kernels with at least this share of the kernel time.
HEADLINE_SHARE = 0.05
LEAST_LAUNCHES = 3  # Fewer show no typical launch.
# A rise that leaves the median alone must be this many thresholds. In real reruns, the slow
# launches of a short kernel move its total by a quarter.
TAIL_THRESHOLDS = 5
USUAL_TAIL_NS = 10_000  # Real reruns move a short kernel's upper quartile by 3 µs.
USUAL_RISE_NS = 2_000  # They move its mean launch by 1 µs.
UPPER_QUARTILE = LEVELS.index(0.75)
NO_RISE = Allowance(0, False)


class Compared(NamedTuple):
    pair: Pair
    time: Check
    launches: Check
    shares: tuple[float, float]  # These are shares of each side's kernel time.

    @property
    def share(self) -> float:
        return max(self.shares)

    @property
    def is_main(self) -> bool:
        """Return whether it has LEAST_SHARE of the base's time, or clearly grew to that."""
        base, new = self.shares
        has_grown = new >= max(LEAST_SHARE, base + LEAST_TIME_RULED_OUT)
        return (base >= LEAST_SHARE or has_grown) and not self.pair.is_ignored


def compare_kernels(pairing: Pairing, rules: Rules) -> list[Compared]:
    """Measure each kernel. They come in the order of their shares, the largest first."""
    wholes = [max(median(run["kernel_time"] for run in side), 1) for side in pairing.totals]
    found = []
    for pair in pairing.matched:
        time = _check(pair, "time", lambda use: use.total, is_sum=True)
        shares = time.levels[0] / wholes[0], time.levels[1] / wholes[1]
        if rules.config.per_launch:
            time = _check(pair, "time", lambda use: use.total / use.launches)
        launches = _check(pair, "launches", lambda use: use.launches, is_sum=True)
        found.append(Compared(pair, time, launches, shares))
    found.sort(key=lambda kernel: -kernel.share)
    rules.measure([kernel.time for kernel in found if not kernel.pair.is_ignored], borrow=True)
    return found


def check_kernels(kernels: list[Compared], rules: Rules) -> Iterator[Check]:
    """Yield each kernel's checks with their limits, that of its time first."""
    gated = [kernel for kernel in kernels if not kernel.pair.is_ignored]
    for kernel in gated:
        kernel.time.is_primary = kernel.is_main or "time" in kernel.pair.budgets
    primaries = sum(kernel.time.is_primary for kernel in gated)
    small_share = sum(kernel.share for kernel in gated if not kernel.time.is_primary) or 1
    for kernel in kernels:
        pair, time, launches = kernel.pair, kernel.time, kernel.launches
        counts = [launches, *_resource_checks(pair, rules)]
        timed = [time]
        if pair.is_ignored:
            for check in (time, *counts):
                check.status = "ignored"
        else:
            _limit_time(kernel, rules)
            for check in counts:
                default = NO_RISE if check.metric == "scratch" else None
                rules.limit_count(check, pair.budgets.get(check.metric, default))
            timed += _launch_time_check(kernel, rules)
        for check in timed:
            # Among the small kernels it goes by share, as a smaller one has less time to lose.
            check.alpha = (
                ALPHA_OF_LARGE_KERNELS / primaries
                if time.is_primary
                else ALPHA_OF_SMALL_KERNELS * kernel.share / small_share
            ) / len(timed)
        per_launch = rules.config.per_launch
        time.time_lost = time.change * (launches.levels[0] if per_launch else 1)
        launches.time_lost = None if per_launch or not launches.change else time.change
        yield from (*timed, *counts)


def _check(
    pair: Pair, metric: str, value: Callable[[KernelUse], float], is_sum: bool = False
) -> Check:
    """A run without the kernel has 0 of a sum, and counts as typical in all else."""
    values = []
    for side in (pair.base, pair.new):
        stand_in = 0 if is_sum or all(side) else fmean(value(use) for use in side if use)
        values.append([value(use) if use else stand_in for use in side])
    return Check(metric, KERNEL_METRICS.get(metric, "ns"), values[0], values[1], pair.kernel)


def _resource_checks(pair: Pair, rules: Rules) -> Iterator[Check]:
    for index, name in enumerate(RESOURCES):
        if name in pair.budgets or (name == "scratch" and rules.config.gate_scratch):
            check = _check(pair, name, partial(_resource, index))
            if ABSENT not in (*check.base, *check.new):
                yield check
            elif name in pair.budgets:
                raise unmeasured(f"{name} of {pair.kernel.title}")


def _resource(index: int, use: KernelUse) -> int:
    return use.resources[index]


def _limit_time(kernel: Compared, rules: Rules) -> None:
    time, budget = kernel.time, kernel.pair.budgets.get("time")
    share = max(kernel.shares[0], 1e-12)
    if not time.is_primary:
        if rules.detects_small_changes:
            time.set_limit(None, max(rules.threshold, LEAST_TIME_LOST / share))
        return
    time.set_limit(budget, rules.threshold)
    time.require_ruling_out(0 if budget else LEAST_TIME_RULED_OUT / share * time.scale)
    time.is_in_headline = budget is not None or share >= HEADLINE_SHARE
    if not budget:  # With one, the user has said what is too much.
        _weigh_launches(kernel, rules)


def _weigh_launches(kernel: Compared, rules: Rules) -> None:
    """Tell a change in many launches from a few slow ones, which any run may have."""
    base, new = sides = kernel.pair.base, kernel.pair.new
    threshold = rules.threshold * (1 - ROUNDING)

    def rise(value: Callable[[KernelUse], float]) -> float:
        before, after = (_typical(side, value) for side in sides)
        return (after - before) / max(before, 1)

    def mean_without_slowest(use: KernelUse) -> float:
        return (use.total - use.quantiles[-1]) / max(use.launches - 1, 1)

    middle, upper = (rise(partial(_quantile, level)) for level in (MEDIAN, UPPER_QUARTILE))
    has_several = all(use.launches > 1 for use in (*base, *new) if use)
    mean = rise(mean_without_slowest) if has_several else 0
    has_slower_tail = mean > TAIL_THRESHOLDS * threshold
    are_slower = middle > threshold or (has_slower_tail and upper > threshold)
    kernel.time.launches_moved = are_slower, -middle > threshold
    quartile = _typical(base, partial(_quantile, UPPER_QUARTILE))
    are_many_slower = upper > TAIL_THRESHOLDS * threshold and upper * quartile > USUAL_TAIL_NS
    is_past_noise = mean > threshold and mean * _typical(base, mean_without_slowest) > USUAL_RISE_NS
    kernel.time.is_usual_tail = not (
        are_slower or has_slower_tail or are_many_slower or is_past_noise
    )


def _launch_time_check(kernel: Compared, rules: Rules) -> Iterator[Check]:
    """Fewer launches can hide in the total that each got slower."""
    pair, (before, after) = kernel.pair, kernel.launches.levels
    if (
        rules.config.per_launch
        or not kernel.time.is_primary
        or not LEAST_LAUNCHES <= after < before
    ):
        return
    grids = [_typical(side, lambda use: use.mean_grid) for side in (pair.base, pair.new)]
    is_known = min(grids) > 0
    growth = max(grids[1] / grids[0], 1) if is_known else 1  # A larger grid may take longer.
    check = _check(pair, "launch_time", partial(_quantile, MEDIAN))
    rules.measure([check])
    budget = (
        allowance if (allowance := pair.budgets.get("time")) and allowance.is_relative else None
    )
    check.set_limit(budget, rules.threshold)
    check.is_primary, check.can_only_be_inconclusive = True, not (is_known or budget)
    check.time_lost = (check.levels[1] - check.levels[0] * growth) * after
    # Dropping the shortest launches raises the median too, but never above this.
    level = 1 - after / before / 2
    bound = _typical(pair.base, lambda use: float(np.interp(level, LEVELS, use.quantiles)))
    if check.levels[1] - bound * growth > (check.limit or 0):
        yield check


def _quantile(index: int, use: KernelUse) -> float:
    return use.quantiles[index]


def _typical(uses: Uses, value: Callable[[KernelUse], float]) -> float:
    return median(value(use) for use in uses if use)
