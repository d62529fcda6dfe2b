from perfetto_rocm.model.columns import Ints

def count_up_to(values: Ints, limits: Ints) -> Ints:
    """This is `values.searchsorted(limits, "right")`."""

def covered(starts: Ints, ends: Ints) -> int:
    """Return the length of the union of intervals that are sorted by start."""

def covered_before(starts: Ints, ends: Ints, times: Ints) -> Ints:
    """Return how much of the union of intervals, sorted by start, is before each time."""

def intersect(starts: Ints, ends: Ints, others: tuple[Ints, Ints]) -> tuple[Ints, Ints, Ints]:
    """Cut intervals to disjoint, sorted others. Return each piece's row, start and end."""
