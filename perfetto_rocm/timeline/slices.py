"""What the encoder takes: a table of slices, described by columns that it reads in place."""

from collections.abc import Sequence
from typing import NamedTuple

from perfetto_rocm.formats.perfetto.annotations import ValueKind
from perfetto_rocm.model.columns import Ints, absent

NO_ROWS = absent(0)


class Lookup(NamedTuple):
    """`values[row]`, or `values[via[row]]`. ABSENT where there is no such row."""

    values: Ints
    via: Ints | None = None


class Annotation(NamedTuple):
    """Written on each slice whose value is not ABSENT.

    Neighbours whose `via` is the very same array are encoded once for each of its values.
    """

    name: int
    kind: ValueKind
    value: Lookup


class AnnotationList(NamedTuple):
    """A slice's own run of named values. A name that is taken gets `#` and its place in the run."""

    begin: Ints
    end: Ints
    names: Ints
    values: Ints
    kind: ValueKind
    types: Ints = NO_ROWS  # If each value has an ArgumentType, that decides instead of `kind`.


class Slices(NamedTuple):
    start: Ints
    end: Ints  # A slice that ends before it starts is written with no duration.
    track: Lookup
    name: Lookup
    category: Lookup
    annotations: Sequence[Annotation]
    lists: Sequence[AnnotationList]
    flow_in: Ints = NO_ROWS
    flow_in_bounds: Ints = NO_ROWS  # Without these, `flow_in` has one entry for each slice.
    flow_out: Ints = NO_ROWS
    flow_out_bounds: Ints = NO_ROWS
