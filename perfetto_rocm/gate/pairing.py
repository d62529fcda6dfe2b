"""The kernels of two sides side by side, under the user's rules, and their totals."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from perfetto_rocm.gate.ignoring import find_ignored
from perfetto_rocm.gate.matching import Kernel, match_kernels
from perfetto_rocm.gate.minor_shapes import join_minor_shapes
from perfetto_rocm.gate.profile import KernelUse, Profile
from perfetto_rocm.model.columns import ABSENT
from perfetto_rocm.model.patterns import Pattern
from perfetto_rocm.options.choices import RUN_METRICS
from perfetto_rocm.options.config import Config
from perfetto_rocm.options.values import Allowance, nearest
from perfetto_rocm.support.errors import UsageError

Uses = list[KernelUse | None]  # Each run has one entry.
Totals = dict[str, float]


class Pair(NamedTuple):
    kernel: Kernel
    base: Uses
    new: Uses
    is_ignored: bool
    budgets: dict[str, Allowance]


def mean_of(uses: Uses, field: str) -> float:
    return fmean(getattr(use, field) if use else 0 for use in uses)


class Pairing:
    def __init__(self, base: Sequence[Profile], new: Sequence[Profile], config: Config) -> None:
        ignore = [Pattern(text) for text in config.ignore]
        # The one that says most of a name comes first.
        texts = sorted(config.kernel_budgets, key=lambda pattern: pattern.count("*") - len(pattern))
        budgeted = [Pattern(text) for text in texts]
        kernels = match_kernels(base, new, config, budgeted)
        kernels = join_minor_shapes(kernels, base, new, ignore, budgeted)
        found, pairs = find_ignored(kernels, config), []
        for row, kernel in enumerate(kernels):
            budgets = {
                metric: budget
                for pattern in reversed(budgeted)
                if kernel.matches(pattern)
                for metric, budget in config.kernel_budgets[pattern.text].items()
            }
            in_base, in_new = ([kernel.use_in(run) for run in side] for side in (base, new))
            is_ignored = row in found.rows or (row in found.around and not budgets)
            pairs.append(Pair(kernel, in_base, in_new, is_ignored, budgets))
        self.matched = [pair for pair in pairs if any(pair.base) and any(pair.new)]
        self.appeared = [pair for pair in pairs if not any(pair.base)]
        self.vanished = [pair for pair in pairs if not any(pair.new)]
        for pattern in budgeted:
            self._check_budget(pattern, pairs)
        aliased = [Pattern(text) for alias in config.aliases.values() for text in alias]
        self.notices = [
            f"the {what} pattern {pattern.text!r} matches no kernel or range path."
            for what, patterns in (("ignore", ignore), ("alias", aliased))
            for pattern in patterns
            if not any(pair.kernel.matches(pattern) for pair in pairs)
        ]
        ignored = [pairs[row] for row in sorted(found.rows)]
        uses = [use for pair in ignored for use in (*pair.base, *pair.new) if use]
        if any(use.alone + use.wait for use in uses):
            what = "kernels" if config.by in (None, "kernel") else "work"
            self.notices.append(f"the whole run's figures leave out the ignored {what}.")
        if around := [pairs[row] for row in sorted(found.around) if pairs[row].is_ignored]:
            self.notices.append(
                f"modules that hold an ignored one, such as {around[0].kernel.title}, have no "
                "verdict of their own. Their other work counts in the whole run's figures."
            )
        # If one run does not know its launches with their warm-up, all must count them without.
        counts_warmup = all(use.kernel_launches != ABSENT for use in uses)
        self.totals = [
            [
                _without(run, [getattr(pair, side)[n] for pair in ignored], counts_warmup)
                for n, run in enumerate(runs)
            ]
            for side, runs in (("base", base), ("new", new))
        ]

    def totals_for_equal_work(self) -> list[list[Totals]]:
        """Return each run's times, as if it had gone round its loop as often as the base."""
        launches = max(fmean(totals["launches"] for totals in self.totals[0]), 1)
        return [
            [
                {
                    key: total / (rounds if RUN_METRICS[key] == "ns" else 1)
                    for key, total in totals.items()
                }
                for run, totals in enumerate(runs)
                for rounds in [self._rounds(side, run) or totals["launches"] / launches or 1]
            ]
            for side, runs in zip(("base", "new"), self.totals, strict=True)
        ]

    def _rounds(self, side: str, run: int) -> float:
        """The median ratio of its launches to the base's, by time, so that set-up has no say."""
        ratios = sorted(
            (use.launches / mean_of(pair.base, "launches"), use.total)
            for pair in self.matched
            if (use := getattr(pair, side)[run]) and not pair.is_ignored
        )
        left = sum(time for _, time in ratios) / 2
        for ratio, time in ratios:
            if (left := left - time) <= 0:
                return float(ratio)
        return 0

    def _check_budget(self, pattern: Pattern, pairs: list[Pair]) -> None:
        if any(pair.kernel.matches(pattern) for pair in self.matched):
            return
        if any(pair.kernel.matches(pattern) for pair in pairs):
            way_out = (
                " that both sides have. If it was renamed, add an alias; else remove the budget."
            )
        else:
            guess = nearest(pattern.text, [pair.kernel.title for pair in pairs])
            way_out = f".{guess} Correct or remove it; `perfetto-rocm summary` lists the names."
        raise UsageError(f"the budget for {pattern.text!r} matches no kernel{way_out}")


def _without(run: Profile, ignored: Uses, counts_warmup: bool) -> Totals:
    """Where two ignored kernels overlap each other, their time still counts as busy."""
    uses = [use for use in ignored if use and (counts_warmup or use.alone + use.wait + use.hidden)]
    alone, hidden, wait = (
        sum(getattr(use, key) for use in uses) for key in ("alone", "hidden", "wait")
    )
    parts = {
        "kernel_time": sum(use.own_kernel_time for use in uses),
        "copy_time": sum(use.copy_time for use in uses),
        "busy_time": alone,
        "overlap": hidden,
        "idle_time": wait,
        "span": (alone + wait) / max(len(run.gpus), 1),
        "launches": sum(use.kernel_launches if counts_warmup else use.launches for use in uses),
    }
    return {key: max(total - parts.get(key, 0), 0) for key, total in run.totals.items()}
