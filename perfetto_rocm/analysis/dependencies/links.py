"""The kinds of dependency, and of the host calls that take part in them."""

from enum import IntEnum
from typing import Annotated

from perfetto_rocm.model.columns import Ints
from perfetto_rocm.model.hip_calls import BLOCKING_ALLOCATION, COPY, SYNCHRONIZE
from perfetto_rocm.model.table import Table, internal


class Link(IntEnum):
    """The time along an edge is its lag."""

    # These lead from one moment of a thread to the next: through its own code, or through a call.
    HOST_CODE = 0
    IN_SYNC = 1
    IN_COPY = 2
    IN_ALLOCATION = 3
    IN_FIRST_LAUNCH = 4
    IN_SLOW_LAUNCH = 5
    # These lead from GPU work to the return of a call that waited for it.
    SYNC_RETURNS = 6
    COPY_RETURNS = 7
    ALLOCATION_RETURNS = 8
    LAUNCH_RETURNS = 9
    # These lead to the start of GPU work.
    LAUNCH = 10
    COPY_LAUNCH = 11
    STREAM = 12
    QUEUE = 13
    EVENT = 14
    INFERRED_EVENT = 15
    DURING_LAUNCH = 16
    UNSEEN_LAUNCH = 17


RETURNS = {
    Link.IN_SYNC: Link.SYNC_RETURNS,
    Link.IN_COPY: Link.COPY_RETURNS,
    Link.IN_ALLOCATION: Link.ALLOCATION_RETURNS,
    Link.IN_SLOW_LAUNCH: Link.LAUNCH_RETURNS,
}
CALLS = {Link.IN_SYNC: SYNCHRONIZE, Link.IN_COPY: COPY, Link.IN_ALLOCATION: BLOCKING_ALLOCATION}


class Dependencies(Table):
    source: Annotated[Ints, internal("what was waited for")]
    target: Annotated[Ints, internal("what waited")]
    link: Annotated[Ints, internal("why")]
