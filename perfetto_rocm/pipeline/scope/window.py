"""Turn `--start` and `--end` into times. Hosts that are not aligned each have their own."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

import numpy as np

from perfetto_rocm.model.capture import TIMED_TABLES, Capture
from perfetto_rocm.model.columns import Ints
from perfetto_rocm.model.events import CallKind
from perfetto_rocm.model.patterns import Pattern
from perfetto_rocm.model.ranges import NEVER
from perfetto_rocm.model.texts import distinct_texts, text_is
from perfetto_rocm.options.values import Moment, nearest
from perfetto_rocm.support.errors import NothingInScope

Window = tuple[int, int]  # It holds the first and not the second.
MOST_NAMES = 2000


def marker_names(capture: Capture, kinds: Iterable[CallKind]) -> list[str]:
    """Enough of them to offer the nearest."""
    ids = capture.calls.name[np.isin(capture.calls.kind, list(kinds))]
    return list(islice(distinct_texts(ids, capture.strings), MOST_NAMES))


class Survey:
    """What the captures of one clock say of the two moments."""

    def __init__(self) -> None:
        self.first, self.last = NEVER, 0
        # Each has the starts and ends of its matches.
        self.markers: defaultdict[str, list[Ints]] = defaultdict(list)
        self.names: dict[str, None] = {}

    def add(self, capture: Capture, markers: list[str]) -> None:
        tables = [getattr(capture, name) for name in TIMED_TABLES]
        times = [(table.start, table.end) for table in tables] + [(capture.samples.time,) * 2]
        if capture.notes.is_partial:  # It may have ranges from long before what it holds.
            is_moment = np.isin(capture.calls.kind, [CallKind.CALL, CallKind.MARK])
            times[0] = capture.calls.start[is_moment], capture.calls.end[is_moment]
        for starts, ends in times:
            if len(starts):
                self.first = min(self.first, int(starts[0]))
                self.last = max(self.last, int(starts[-1]), int(ends.max()))
        calls = capture.calls
        for text in markers:
            rows, pattern = np.flatnonzero(calls.kind != CallKind.CALL), Pattern(text)
            rows = rows[text_is(calls.name[rows], capture.strings, pattern.matches_one)]
            starts, ends = calls.start[rows], calls.end[rows]
            self.markers[text].append(np.stack([starts, np.where(ends < starts, NEVER - 1, ends)]))
        if markers and len(self.names) < MOST_NAMES:
            self.names |= dict.fromkeys(marker_names(capture, list(CallKind)[1:]))

    def absorb(self, other: "Survey", shift: int) -> None:
        if other.first != NEVER:
            self.first = min(self.first, other.first + shift)
            self.last = max(self.last, other.last + shift)
        for text, parts in other.markers.items():
            self.markers[text] += [
                np.where(part == NEVER - 1, part, part + shift) for part in parts
            ]
        self.names |= other.names if len(self.names) < MOST_NAMES else {}

    def window(self, start: Moment | None, end: Moment | None, host: str) -> Window:
        if self.first == NEVER:  # It has no events.
            return 0, 0
        first = 0 if start is None else self._time(start, "--start", 0, host)
        last = NEVER if end is None else self._time(end, "--end", first, host)
        if last <= first:
            raise NothingInScope("--end is not after --start. Give a later one.")
        return first, last

    def _time(self, moment: Moment, flag: str, after: int, host: str) -> int:
        is_end = flag == "--end"
        if moment.unit == "ns":
            return min(self.first + round(moment.amount), NEVER)
        if moment.unit == "%":
            is_all = is_end and moment.amount == 100
            return self.first + round((self.last - self.first) * moment.amount / 100) + is_all
        starts, ends = np.hstack(self.markers[moment.marker])
        # With one name for both, the window is that range, or runs from that mark to the next.
        later = ends[ends > after] if is_end else starts
        if not len(later):
            where = (" after --start" if len(starts) else "") + (host and f" on {host}")
            guess = "" if len(starts) else nearest(moment.marker, self.names)
            raise NothingInScope(
                f"{flag} {moment.marker!r} names no mark or range{where}.{guess} "
                "Give one's name, a time such as 1.5s, or a percentage."
            )
        time = int(later.min())
        # The window must include the mark.
        return time + int(is_end and (starts[ends == time] == time).any())
