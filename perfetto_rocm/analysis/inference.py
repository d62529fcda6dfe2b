"""Student's t tests in which each run is one sample. docs/gating.md gives the reasons."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from perfetto_rocm.model.columns import Ints, Reals

NEIGHBOURS = 6
MOST_BORROWED = 5  # Degrees of freedom. More catches more, but trusts unlike kernels too much.
LEAST_NOISE = 1e-4  # Of the value. No clock is better, and it keeps equal runs from dividing by 0.
LARGEST_FREEDOM = 1000
ONE_SIDE_OF_95 = 0.025


class Noise(NamedTuple):
    error: float  # The standard error of the change.
    freedom: int

    def chance(self, change: float) -> float:
        """That noise alone gives a rise of at least this."""
        return tail(change / self.error, self.freedom)

    def reach(self, chance: float = ONE_SIDE_OF_95) -> float:
        """The rise that noise alone exceeds with this chance."""
        return self.error * critical(chance, self.freedom)

    def with_runs(self, now: int, then: int, paired: bool) -> "Noise":
        gained = (then - now) * (1 if paired else 2)
        return Noise(self.error * math.sqrt(now / then), self.freedom + gained)


def measure_noise(base: Reals, new: Reals, paired: bool, borrow: bool = False) -> list[Noise]:
    """A row for each thing and a column for each run. With `borrow`, near rows are alike."""
    runs, new_runs = base.shape[1], new.shape[1]
    if paired:
        freedom, variance = runs - 1, (new - base).var(axis=1, ddof=1) / runs
    else:
        freedom = runs + new_runs - 2
        pooled = (runs * base.var(axis=1) + new_runs * new.var(axis=1)) / freedom
        variance = pooled * (1 / runs + 1 / new_runs)
    level = np.maximum(np.abs(np.hstack([base, new])).mean(axis=1), 1e-9)
    relative = variance / level**2
    if borrow and len(level) > NEIGHBOURS:
        borrowed = min(MOST_BORROWED, freedom // 2 + 1)
        # The median of variances with this freedom is short of the true one by this factor.
        typical = np.median(relative[_neighbours(len(level))], axis=1) / (1 - 2 / 9 / freedom) ** 3
        relative = (freedom * relative + borrowed * typical) / (freedom + borrowed)
        freedom += borrowed
    errors = np.maximum(np.sqrt(relative), LEAST_NOISE) * level
    return [Noise(error, freedom) for error in errors.tolist()]


def tail(t: float, freedom: int) -> float:
    """P(T > t), by the finite series for whole degrees of freedom. Not scipy, which takes longer
    to import than a small diff takes."""
    freedom = min(freedom, LARGEST_FREEDOM)
    angle = math.atan(t / math.sqrt(freedom))
    cosine, odd = math.cos(angle), freedom % 2
    term, total = cosine if odd else 1.0, 0.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= cosine * cosine * (power + 1) / (power + 2)
    total *= math.sin(angle)
    return max(0.5 - ((angle + total) / math.pi if odd else total / 2), 0)


@lru_cache(1024)
def critical(chance: float, freedom: int) -> float:
    """The t whose `tail` is `chance`."""
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if tail(math.tan(middle), freedom) > chance else (low, middle)
    return math.tan(high)


def _neighbours(count: int) -> Ints:
    rows = np.arange(count)[:, None]
    others = np.clip(rows - NEIGHBOURS // 2, 0, count - NEIGHBOURS - 1) + np.arange(NEIGHBOURS)
    found: Ints = others + (others >= rows)
    return found
