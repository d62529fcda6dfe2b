"""Follow each main kernel and each total through the points of a history."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from perfetto_rocm.analysis.measuring.workload import KernelName
from perfetto_rocm.gate.differences import LEAST_WORK_CHANGE, Difference
from perfetto_rocm.gate.ignoring import find_ignored
from perfetto_rocm.gate.matching import Kernel, match_kernels
from perfetto_rocm.gate.pairing import Pairing, Totals
from perfetto_rocm.gate.profile import LEAST_SHARE, Profile
from perfetto_rocm.options.config import Config

TOTALS = ("kernel_time", "copy_time", "busy_time", "span")

Runs = dict[int, Sequence[Profile]]  # The keys are the numbers of points.


class History(NamedTuple):
    kernel: str | None
    metric: str
    times: dict[int, float]  # The keys are the numbers of points.
    # For a time per launch, the usual launches. It makes the time comparable with a total.
    weight: float = 1
    # Where its grid is not that of the last point that had it.
    new_grids: Mapping[int, Difference] = {}


def histories_of(points: Runs, config: Config) -> list[History]:
    return [*_kernel_histories(points, config), *_total_histories(points, config)]


def _follow_kernels(points: Runs, config: Config) -> list[Kernel]:
    """Match each point's kernels with the next one's, to follow a kernel through renames."""
    group_of: dict[KernelName, Kernel] = {}
    for before, after in pairwise([*list(points.values())[:1], *points.values()]):
        for kernel in match_kernels(before, after, config, []):
            known = {
                id(known_group): known_group
                for name in kernel.names
                if (known_group := group_of.get(name))
            }
            names = [*kernel.names, *(name for group in known.values() for name in group.names)]
            joined = Kernel(list(dict.fromkeys(names)), alias=kernel.alias)
            group_of |= dict.fromkeys(joined.names, joined)
    return list({id(kernel): kernel for kernel in group_of.values()}.values())


def _kernel_histories(points: Runs, config: Config) -> Iterator[History]:
    """Yield the kernels that have a main one's share at some point, the largest first."""
    kernels = _follow_kernels(points, config)
    row_of = {name: row for row, kernel in enumerate(kernels) for name in kernel.names}
    ignored, around = find_ignored(kernels, config)
    shares: dict[int, float] = {}
    for run in (run for runs in points.values() for run in runs):
        totals: Counter[int] = Counter()
        for name, use in run.kernels.items():
            totals[row_of[name]] += use.total
        uses = run.kernels.items()
        left_out = sum(use.own_kernel_time for name, use in uses if row_of[name] in ignored)
        for row, total in totals.items():
            share = total / max(run.totals["kernel_time"] - left_out, 1)
            shares[row] = max(shares.get(row, 0), share)
    for row in sorted(shares, key=lambda row: -shares[row]):
        if shares[row] >= LEAST_SHARE and row not in ignored and row not in around:
            yield _kernel_history(kernels[row], points, config.per_launch)


def _kernel_history(kernel: Kernel, points: Runs, per_launch: bool) -> History:
    uses_at = {
        number: uses
        for number, runs in points.items()
        if (uses := list(filter(None, map(kernel.use_in, runs))))
    }
    times = {
        number: median(use.total / (use.launches if per_launch else 1) for use in uses)
        for number, uses in uses_at.items()
    }
    launches = median(use.launches for uses in uses_at.values() for use in uses)
    grids = {number: median(use.mean_grid for use in uses) for number, uses in uses_at.items()}
    new_grids = {
        number: Difference("work", "grid", before, after, kernel)
        for (_, before), (number, after) in pairwise(grids.items())
        if abs(after - before) > LEAST_WORK_CHANGE * before and min(before, after) > 0
    }
    return History(kernel.title, "time", times, launches if per_launch else 1, new_grids)


def _total_histories(points: Runs, config: Config) -> Iterator[History]:
    first = next(iter(points.values()), [])
    totals: dict[int, list[Totals]] = {}
    for number, runs in points.items():
        pairing = Pairing(first, runs, config)
        totals[number] = (pairing.totals_for_equal_work() if config.per_launch else pairing.totals)[
            1
        ]
    is_about_kernels = any(run.chooses_kernels for run in first)
    for metric in TOTALS[:1] if is_about_kernels else TOTALS:
        times = {number: median(run[metric] for run in runs) for number, runs in totals.items()}
        if any(times.values()) and metric not in config.ignore_metrics:
            yield History(None, metric, times)
