from perfetto_rocm.model.columns import Ints, Mask

def nest(
    starts: Ints,
    ends: Ints,
    threads: Ints,
    times: Ints,
    threads_then: Ints,
    lasts: Ints | None = None,
) -> tuple[Ints, Ints]:
    """Return each range's parent on its thread, and the innermost range at each time and thread.

    `starts` and `times` are sorted. A range holds its start and not its end.
    With `lasts`, a parent must also hold that last moment of its child.
    """

def add_down(parents: Ints, values: Ints | Mask) -> Ints:
    """Return each value plus those of its ancestors."""

def add_up(parents: Ints, values: Ints | Mask) -> Ints:
    """Return each value plus those of its descendants."""

def match_stacks(parents: Ints, masks: Ints, length: int, stars: int, is_pinned: bool) -> Mask:
    """Return whether the stack that each range tops ends in a pattern of `length` elements.

    Bit n of a mask says that the range matches element n, and of `stars` that element n is any
    number of ranges; no two of those are adjacent. A pinned pattern must be the whole stack.
    """

def number_paths(parents: Ints, names: Ints) -> Ints:
    """Number the distinct sequences of names from a root, in order of arrival."""
