from perfetto_rocm.model.columns import Ints

def assign_lanes(
    starts: Ints, ends: Ints, tracks: Ints, track_count: int, order: Ints | None, max_depth: int
) -> tuple[Ints, Ints]:
    """Return each event's lane, numbered across all tracks, and each lane's track.

    `order` has the rows by start, the longer first, unless they are in that order. Events nest
    at most `max_depth` deep; with 1, a track gets the fewest lanes that keep its events apart.
    """

def latest_running(starts: Ints, ends: Ints, times: Ints) -> Ints:
    """Return the latest event that is running at each time. Starts and times are sorted."""
