"""What the UI shows first: the busiest GPU tracks, over the time of the GPU's work."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import stable_order
from perfetto_rocm.timeline.folding import LEAST_SHARE_IN_VIEW
from perfetto_rocm.timeline.gpu_tracks import GpuTracks
from perfetto_rocm.timeline.kernel_groups import group_kernels

MOST_PINNED, MOST_EXPANDED = 8, 4
STRAY_SHARE = 0.01  # So much of the work at either end may stay out of view, if it is far off.
GPU_GROUP = r"^GPU \d+(:|$)"


class Screen(NamedTuple):
    """`pinned` and `expanded` are regular expressions for the names of tracks."""

    pinned: tuple[str, ...] = ()
    expanded: tuple[str, ...] = ()
    span: tuple[int, int] | None = None  # The UI ignores one that is not within the trace.

    def as_query(self) -> str:
        """Return what follows the trace in the UI's address."""
        commands = [
            {"id": f"dev.perfetto.{verb}TracksByRegex", "args": ["|".join(patterns)]}
            for verb, patterns in (("Expand", self.expanded), ("Pin", self.pinned))
            if patterns
        ]
        span = "&visStart={}&visEnd={}".format(*self.span) if self.span else ""
        listed = quote(json.dumps(commands, separators=(",", ":")), safe="")
        return span + f"&startupCommands={listed}" * bool(commands)


class Busy(NamedTuple):
    pid: int
    times: dict[str, float]  # The keys are the names of a process's GPU tracks.


def busy_tracks(capture: Capture, group_by: str) -> Busy:
    tracks = GpuTracks(capture, group_by, group_kernels(capture.kernels))
    names = (row.track.name for row in tracks.rows)
    return Busy(capture.process.pid, dict(zip(names, tracks.busy_times(), strict=True)))


def busiest_in_view(processes: Sequence[Busy]) -> Screen:
    """A name pins that track of every process, so in a large job some are expanded instead."""
    times, holders = dict[str, float](), Counter[str]()
    for process in processes:
        holders.update(process.times.keys())
        for name, time in process.times.items():
            times[name] = times.get(name, 0) + time
    pinned, room, least = [], MOST_PINNED, LEAST_SHARE_IN_VIEW * sum(times.values())
    for name in sorted(times, key=lambda name: -times[name]):
        if (room := room - holders[name]) < 0 or times[name] < least:
            break
        pinned.append(exactly(name))
    busiest = sorted(processes, key=lambda process: -sum(process.times.values()))[:MOST_EXPANDED]
    expanded = [named_by_pid(process.pid) for process in busiest]
    return Screen(tuple(pinned), (*expanded, *[GPU_GROUP] * (not pinned)))


def span_of_work(captures: Iterable[Capture]) -> tuple[int, int] | None:
    """Return the time of the kernels, or else of the copies, less any far-off strays."""
    kernels, copies = zip(*((it.kernels, it.copies) for it in captures), strict=True)
    tables = list(filter(len, kernels)) or list(filter(len, copies))
    if not tables:
        return None
    starts = np.concatenate([table.start for table in tables])
    order = stable_order(starts)
    starts = starts[order]
    durations = [(it.end - it.start) * it.has_sound_end for it in tables]
    ends = starts + np.concatenate(durations)[order]
    done = np.cumsum(ends - starts, dtype=float)
    first, last = done.searchsorted([STRAY_SHARE * done[-1], (1 - STRAY_SHARE) * done[-1]])
    begin, end = int(starts[first]), int(ends[: last + 1].max())
    reach = (end - begin) // 4
    near = slice(*starts.searchsorted([begin - reach, min(end + reach, int(starts[-1])) + 1]))
    return int(starts[near][0]), max(end, int(ends[near].max()))


def exactly(name: str) -> str:
    """JavaScript refuses some of the escapes that `re.escape` writes."""
    return "^" + re.sub(r"[][\\^$.*+?(){}|]", r"\\\g<0>", name) + "$"


def named_by_pid(pid: int) -> str:
    """The UI puts the pid after a process's name, which has the recorded one if that differs."""
    return rf" {pid}(\) \d+)?$"
