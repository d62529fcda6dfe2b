"""Compare the many small shapes of an operator or kernel with dynamic sizes as one row.

Apart, none is large enough to be gated, and their counts change with the data.
"""

from collections import defaultdict
from collections.abc import Sequence

from perfetto_rocm.gate.matching import Kernel, stem
from perfetto_rocm.gate.profile import LEAST_SHARE, LEAST_TIME_LOST, Profile
from perfetto_rocm.model.patterns import Pattern

MOST_SHAPES = 50  # Real models of fixed sizes have up to 18 for one operator.
OTHER_SHAPES = "(other shapes)"


def join_minor_shapes(
    kernels: list[Kernel],
    base: Sequence[Profile],
    new: Sequence[Profile],
    ignore: Sequence[Pattern],
    budgeted: Sequence[Pattern],
) -> list[Kernel]:
    if sum(bool(kernel.names[0].shape) for kernel in kernels) <= MOST_SHAPES:
        return kernels
    runs = [*base, *new]
    # Over several runs a small shape can fail by itself, which joining must not hide.
    most_if_fixed = LEAST_TIME_LOST if min(len(base), len(new)) > 1 else LEAST_SHARE
    gated = [kernel for kernel in kernels if not any(map(kernel.matches, ignore))]
    wholes = [sum(use.total for own in gated if (use := own.use_in(run))) or 1 for run in runs]
    in_all_runs = set.intersection(*({name.full for name in run.kernels} for run in runs))
    groups = defaultdict(list)
    for kernel in kernels:
        is_minor = _is_minor(kernel, runs, wholes, most_if_fixed)
        if is_minor and not _is_singled_out(kernel, [*ignore, *budgeted]):
            name = kernel.names[0]
            # A generated name may differ between the runs.
            family = kernel.alias or (name.full if name.full in in_all_runs else stem(name))
            groups[family].append(kernel)
    many = [group for group in groups.values() if len(group) > MOST_SHAPES]
    members = {id(kernel) for group in many for kernel in group}
    return [kernel for kernel in kernels if id(kernel) not in members] + list(map(_joined, many))


def _is_minor(
    kernel: Kernel, runs: Sequence[Profile], wholes: list[int], most_if_fixed: float
) -> bool:
    """A shape is fixed if every run launches it equally often."""
    uses = [kernel.use_in(run) for run in runs]
    is_fixed = len({use and use.launches for use in uses}) == 1
    share = max(use.total / whole for use, whole in zip(uses, wholes, strict=True) if use)
    return bool(kernel.names[0].shape) and share < (most_if_fixed if is_fixed else LEAST_SHARE)


def _is_singled_out(kernel: Kernel, patterns: Sequence[Pattern]) -> bool:
    """A pattern that names some shapes must not come to cover the others."""
    any_shape = Kernel([name._replace(shape="") for name in kernel.names], alias=kernel.alias)
    return any(kernel.matches(pattern) and not any_shape.matches(pattern) for pattern in patterns)


def _joined(group: list[Kernel]) -> Kernel:
    names = [name for kernel in group for name in kernel.names]
    return Kernel([names[0]._replace(shape=OTHER_SHAPES), *names], "minor_shapes", group[0].alias)
