"""Count, total and quantiles of durations, for many groups at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from perfetto_rocm.model.columns import Ints, Reals


class Spreads(NamedTuple):
    """One row for each group that has a value."""

    group: Ints
    count: Ints  # type: ignore[assignment]
    total: Ints
    quantiles: Reals  # A column for each level.


def spreads(groups: Ints, values: Ints, levels: Sequence[float]) -> Spreads:
    """Neither is negative. A quantile between two values is interpolated linearly."""
    bits = int(values.max(initial=0)).bit_length()
    if bits + int(groups.max(initial=0)).bit_length() < 63:  # One plain sort is ten times faster.
        ordered = np.sort(groups.astype(np.int64) << bits | values) & ((1 << bits) - 1)
    else:
        ordered = values[np.lexsort((values, groups))]
    counts = np.bincount(groups)
    used = np.flatnonzero(counts)
    counts = counts[used]
    firsts = np.cumsum(counts) - counts
    places = np.outer(counts - 1, levels)
    below = ordered[firsts[:, None] + np.floor(places).astype(np.int64)]
    above = ordered[firsts[:, None] + np.ceil(places).astype(np.int64)]
    return Spreads(
        used, counts, np.add.reduceat(ordered, firsts), below + (above - below) * (places % 1)
    )
