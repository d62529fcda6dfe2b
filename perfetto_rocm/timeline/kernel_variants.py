"""The few ways in which a capture's kernels differ, but for their times and ids."""

from typing import NamedTuple

from perfetto_rocm.model.columns import Ints
from perfetto_rocm.model.events import SHAPE, Kernels

SHARED = (
    "agent",
    "stream_id",
    "queue_id",
    "thread",
    "symbol",
    "lds_bytes",
    "scratch_bytes",
    *SHAPE,
)


class KernelVariants(NamedTuple):
    """What follows from the SHARED columns is worked out, and encoded, once for each variant."""

    of_kernels: Ints
    firsts: Kernels  # This has the first kernel of each.


def variants_of(kernels: Kernels) -> KernelVariants:
    return KernelVariants(*kernels.grouped(*SHARED))
