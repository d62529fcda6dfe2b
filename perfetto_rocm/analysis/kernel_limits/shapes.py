"""A kernel's launch shapes, as columns: where sizes are dynamic, each launch has its own grid."""

from collections.abc import Callable
from functools import cached_property
from math import prod
from typing import Annotated, NamedTuple

import numpy as np

from perfetto_rocm._native.joins import factorize
from perfetto_rocm.analysis.measuring.workload import KernelName
from perfetto_rocm.model.columns import Ints, Mask, Reals, distinct
from perfetto_rocm.model.launches import Launch
from perfetto_rocm.model.sums import sums_by
from perfetto_rocm.model.table import Table, internal


class Setup(NamedTuple):
    """All of a launch but its grid. There are few of these."""

    kernel: KernelName
    launch: Launch
    scratch: int


class ShapeTimes(Table):
    setup: Annotated[Ints, internal("its row of a list of setups")]
    grid_x: Annotated[Ints, internal("its work-items along x")]
    grid_y: Annotated[Ints, internal("its work-items along y")]
    grid_z: Annotated[Ints, internal("its work-items along z")]
    launches: Annotated[Ints, internal("how often it was launched")]
    time: Annotated[Ints, internal("how long those launches took")]


class Shape(NamedTuple):
    launch: Launch
    grid: tuple[int, ...]
    scratch: int
    launches: int
    time: int

    @property
    def workgroups(self) -> int | None:
        if min(*self.grid, *self.launch.workgroup) <= 0:
            return None
        sizes = zip(self.grid, self.launch.workgroup, strict=True)
        return prod(-(-items // size) for items, size in sizes)


class Shapes:
    """The shapes of one kernel on one model of GPU, the one that took longest first."""

    def __init__(self, rows: ShapeTimes, all_setups: list[Setup]) -> None:
        self.rows, self._all_setups = rows, all_setups
        self.launches, self.time = int(rows.launches.sum()), int(rows.time.sum())

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, row: int) -> Shape:
        rows = self.rows
        _, launch, scratch = self._all_setups[rows.setup[row]]
        grid = int(rows.grid_x[row]), int(rows.grid_y[row]), int(rows.grid_z[row])
        return Shape(launch, grid, scratch, int(rows.launches[row]), int(rows.time[row]))

    @cached_property
    def main(self) -> Shape:
        """Find the occupancy that has most time, and return the shape that has most of that.

        Where grids vary, the shape with most time of all may be unlike nearly every launch.
        """
        waves = self.column(lambda launch: (own := launch.occupancy) and own.waves_per_simd)
        codes, firsts = factorize(np.nan_to_num(waves).astype(np.int32))
        return self[firsts[sums_by(codes, self.rows.time, len(firsts)).argmax()]]

    def most_are(self, is_so: Mask) -> bool:
        """Return whether these shapes have half of the time."""
        return bool(is_so.any()) and 2 * int(self.rows.time[is_so].sum()) >= self.time

    @property
    def most_scratch(self) -> int:
        return max(setup.scratch for setup in self._setups[1])

    def column(self, value_of: Callable[[Launch], float | None]) -> Reals:
        """Return that value for each shape, with NaN for None."""
        codes, setups = self._setups
        return np.array([value_of(setup.launch) for setup in setups], float)[codes]

    @cached_property
    def workgroups(self) -> Reals:
        """This is NaN where a size is not known."""
        codes, setups = self._setups
        sizes = np.array([setup.launch.workgroup for setup in setups], float)
        sizes[sizes <= 0] = np.nan
        counts = np.ones(len(self))
        for axis, items in enumerate((self.rows.grid_x, self.rows.grid_y, self.rows.grid_z)):
            counts *= np.ceil(np.where(items > 0, items, np.nan) / sizes[codes, axis])
        return counts

    @cached_property
    def _setups(self) -> tuple[Ints, list[Setup]]:
        codes, used = distinct(self.rows.setup)
        return codes, [self._all_setups[row] for (row,) in used]
