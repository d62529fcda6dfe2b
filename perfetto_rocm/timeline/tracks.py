"""The tree of tracks under a process, and the placing of events on their lanes."""

from dataclasses import dataclass, field

from perfetto_rocm._native.joins import group_rows
from perfetto_rocm._native.lanes import assign_lanes
from perfetto_rocm.model.catalogue import Thread
from perfetto_rocm.model.columns import ABSENT, Ints, stable_order
from perfetto_rocm.support.limits import check_tracks
from perfetto_rocm.timeline.ids import Numbers


@dataclass(eq=False, repr=False)
class Track:
    """One row of the UI. It is one Perfetto track for each lane, all of the same name."""

    name: str
    description: str = ""
    children: list["Track"] = field(default_factory=list)  # They are shown in this order.
    uuids: list[int] = field(default_factory=list)  # Each lane has one.
    thread: Thread | None = None
    unit: str | None = None  # Set on counter tracks alone.


def shown(number: int) -> str:
    return "?" if number == ABSENT else str(number)


def put_beside(parent: Track, companions: dict[Track, Track]) -> None:
    """Put each companion that has events after its track, wherever that is under `parent`."""
    children, parent.children = parent.children, []
    for child in children:
        put_beside(child, companions)
        parent.children.append(child)
        if child in companions and companions[child].uuids:
            parent.children.append(companions[child])


def place_on_lanes(
    tracks: list[Track],
    track_of_event: Ints,
    starts: Ints,
    ends: Ints,
    max_depth: int,
    uuids: Numbers,
    order: Ints | None = None,
) -> tuple[Ints, Ints]:
    """Give the tracks their lanes. Return the lanes' uuids, and each event's lane.

    Events that are not sorted by time need their `order`.
    """
    lanes, track_of_lane = assign_lanes(starts, ends, track_of_event, len(tracks), order, max_depth)
    check_tracks(len(track_of_lane))
    by_track, bounds = group_rows(track_of_lane, len(tracks))
    taken = uuids.take(len(by_track))
    for index, track in enumerate(tracks):
        track.uuids = taken[bounds[index] : bounds[index + 1]].tolist()
    return taken[stable_order(by_track)], lanes
