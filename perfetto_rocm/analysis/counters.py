"""Each kernel's counters and metrics, as figures for one launch: ratios must not be added up."""

from typing import NamedTuple, TypeVar

import numpy as np

from perfetto_rocm._native.joins import factorize
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import Ints, Mask
from perfetto_rocm.model.kernel_counters import kernel_totals

Key = TypeVar("Key")


class Readings(NamedTuple):
    launches: int
    mean: float
    least: float
    most: float
    unit: str

    def joined(self, other: "Readings") -> "Readings":
        launches = self.launches + other.launches
        mean = self.mean + (other.mean - self.mean) * other.launches / launches
        return Readings(
            launches, mean, min(self.least, other.least), max(self.most, other.most), self.unit
        )


def add_readings(known: dict[Key, Readings], more: dict[Key, Readings]) -> None:
    for key, new in more.items():
        known[key] = known[key].joined(new) if key in known else new


def readings_of(
    capture: Capture, kernel_rows: Ints, is_warmup: Mask
) -> dict[tuple[int, str], Readings]:
    """By a kernel's entry in `kernel_rows`, and the counter's name."""
    totals = kernel_totals(capture)
    kept = ~is_warmup[totals.kernel] & np.isfinite(totals.value)
    kernel, name, value = kernel_rows[totals.kernel[kept]], totals.name[kept], totals.value[kept]
    codes, firsts = factorize(kernel, name)
    counts, least, most = np.bincount(codes), value[firsts], value[firsts]
    np.minimum.at(least, codes, value)
    np.maximum.at(most, codes, value)
    units = {metric.name: metric.unit for metric in capture.catalogue.metrics}
    columns = (
        kernel[firsts],
        name[firsts],
        counts,
        np.bincount(codes, value) / counts,
        least,
        most,
    )
    return {
        (row, text): Readings(count, mean, low, high, units[text])
        for row, id, count, mean, low, high in zip(*(it.tolist() for it in columns), strict=True)
        for text in [capture.strings[id]]
    }
