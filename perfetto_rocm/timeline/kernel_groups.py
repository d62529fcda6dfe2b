"""Group the kernels that differ only in their times and ids."""

from typing import NamedTuple

from perfetto_rocm.model.columns import Ints
from perfetto_rocm.model.events import SHAPE, Kernels

SHARED = (
    "agent",
    "stream_id",
    "queue_id",
    "thread",
    "symbol",
    "is_regressed",
    "lds_bytes",
    "scratch_bytes",
    *SHAPE,
)


class KernelGroups(NamedTuple):
    """What follows from the SHARED columns is worked out, and encoded, once for each group."""

    of_kernels: Ints  # Each kernel has the number of its group.
    firsts: Kernels  # This has the first kernel of each.


def group_kernels(kernels: Kernels) -> KernelGroups:
    return KernelGroups(*kernels.grouped(*SHARED))
