"""Which track each kernel and copy goes on, and how those tracks are arranged."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.joins import factorize, gather
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.catalogue import Agent
from perfetto_rocm.model.columns import ABSENT, Ints
from perfetto_rocm.timeline.tracks import Track

STREAM, QUEUE, COPY_ENGINE = range(3)
NAMES = {
    STREAM: "HIP Activity [{}] Stream {}",
    QUEUE: "GPU Kernel Dispatch [{}] Queue {}",
    COPY_ENGINE: "GPU Memory Copy to Agent [{}] Thread {}",
}
PLURALS = {STREAM: "streams", QUEUE: "queues", COPY_ENGINE: "copy tracks"}

MOST_IN_VIEW = 24  # More rows than a screen holds are folded into groups.
BUSIEST_IN_VIEW = 12
LEAST_SHARE_IN_VIEW = 0.001
FOLD_SIZE = 50


class TrackKey(NamedTuple):
    form: int
    device: int
    number: int

    @property
    def name(self) -> str:
        return NAMES[self.form].format(_shown(self.device), _shown(self.number))


class GpuTracks:
    def __init__(self, capture: Capture, group_by: str) -> None:
        self._capture, self._by_stream = capture, group_by == "stream"
        self._agents = capture.catalogue.agents
        self._rows: dict[TrackKey, int] = {}
        self._gpu_of_track: list[int] = []
        self._gpus_of_stream: defaultdict[int, set[int]] = defaultdict(set)
        self.gpus: dict[int, Agent] = {}  # Those that did work, by G.
        self.tracks: list[Track] = []
        self.of_kernels = self._place_kernels()
        self.of_copies = self._place_copies()

    def arrange(self) -> tuple[list[Track], list[int]]:
        """Return the tracks to put under the process, and the GPUs whose tracks are in a group.

        The UI opens groups closed, but sorts what is directly under a process by name, where
        stream 10 comes before stream 2. So tracks are grouped only if they must be.
        """
        keys = sorted(self._rows, key=lambda key: (key.form == STREAM, *key))
        names = [key.name for key in keys]
        if len(keys) <= MOST_IN_VIEW and names == sorted(names):
            return [self._track(key) for key in keys], []
        busy = self._busy_time()
        keys.sort(key=lambda key: (self._gpu_of(key), *key))
        groups = {
            gpu: Track(self._title(gpu), children=self._fold(list(members), busy))
            for gpu, members in groupby(keys, self._gpu_of)
        }
        return list(groups.values()), [gpu for gpu in groups if gpu != ABSENT]

    def _place_kernels(self) -> Ints:
        kernels = self._capture.kernels
        codes, distinct = _distinct(kernels.agent, kernels.stream_id, kernels.queue_id)
        rows = []
        for agent, stream, queue in distinct:
            gpu = self._gpu(agent)
            self._gpus_of_stream[stream].add(gpu)
            rows.append(self._row(gpu, stream, TrackKey(QUEUE, gpu, queue)))
        return gather(np.array(rows, np.int32), codes)

    def _place_copies(self) -> Ints:
        copies, threads = self._capture.copies, self._capture.catalogue.threads
        codes, distinct = _distinct(
            copies.src_agent, copies.dst_agent, copies.stream_id, copies.thread
        )
        for source, target, stream, _ in distinct:
            if len(own := self._own_gpus(source, target)) == 1:
                self._gpus_of_stream[stream].add(own[0])
        rows = []
        for source, target, stream, thread in distinct:
            number = ABSENT if target == ABSENT else self._agents[target].number
            tid = ABSENT if thread == ABSENT else threads[thread].tid
            gpu = self._gpu_of_copy(self._own_gpus(source, target), stream)
            rows.append(self._row(gpu, stream, TrackKey(COPY_ENGINE, number, tid)))
        return gather(np.array(rows, np.int32), codes)

    def _own_gpus(self, source: int, target: int) -> list[int]:
        return [
            gpu for gpu in dict.fromkeys([self._gpu(target), self._gpu(source)]) if gpu != ABSENT
        ]

    def _gpu_of_copy(self, own: list[int], stream: int) -> int:
        """Between two GPUs a copy goes with its stream's other work, or else to its target."""
        of_stream = set() if stream == ABSENT else self._gpus_of_stream[stream] - {ABSENT}
        if len(of_stream) == 1 and (not own or of_stream <= set(own)):
            return next(iter(of_stream))
        return own[0] if own else ABSENT

    def _gpu(self, agent: int) -> int:
        gpu = ABSENT if agent == ABSENT else self._agents[agent].gpu
        if gpu != ABSENT:
            self.gpus[gpu] = self._agents[agent]
        return gpu

    def _row(self, gpu: int, stream: int, otherwise: TrackKey) -> int:
        key = TrackKey(STREAM, gpu, stream) if self._by_stream and stream != ABSENT else otherwise
        if key not in self._rows:
            self._rows[key] = len(self.tracks)
            self._gpu_of_track.append(gpu)
            self.tracks.append(Track(key.name, self._describe(key, gpu)))
        return self._rows[key]

    def _describe(self, key: TrackKey, gpu: int) -> str:
        name = self._capture.catalogue.stream_names.get(key.number) if key.form == STREAM else ""
        has_own_name = name and not name.startswith("Stream ")
        return self._title(gpu) + (f", {name}" if has_own_name else "")

    def _title(self, gpu: int) -> str:
        return self.gpus[gpu].title if gpu in self.gpus else "GPU ?"

    def _track(self, key: TrackKey) -> Track:
        return self.tracks[self._rows[key]]

    def _gpu_of(self, key: TrackKey) -> int:
        return self._gpu_of_track[self._rows[key]]

    def _busy_time(self) -> dict[TrackKey, float]:
        total = np.zeros(len(self.tracks))
        for work, rows in (
            (self._capture.kernels, self.of_kernels),
            (self._capture.copies, self.of_copies),
        ):
            total += np.bincount(rows, np.maximum(work.end - work.start, 0), len(total))
        return dict(zip(self._rows, total.tolist(), strict=True))

    def _fold(self, keys: list[TrackKey], busy: dict[TrackKey, float]) -> list[Track]:
        """Keep the busiest tracks in view, and the rest in groups after them."""
        if len(keys) <= MOST_IN_VIEW:
            return [self._track(key) for key in keys]
        least = LEAST_SHARE_IN_VIEW * sum(busy[key] for key in keys)
        ranked = sorted(keys, key=lambda key: -busy[key])
        busiest = {key for key in ranked[:BUSIEST_IN_VIEW] if busy[key] >= least}
        quiet = [key for key in keys if key not in busiest]
        return [self._track(key) for key in keys if key in busiest] + [
            Track(_fold_name(fold[0], fold[-1]), children=[self._track(key) for key in fold])
            for fold in _folds(quiet)
        ]


def _distinct(*columns: Ints) -> tuple[Ints, list[tuple[int, ...]]]:
    codes, first_rows = factorize(*columns)
    return codes, list(zip(*(column[first_rows].tolist() for column in columns), strict=True))


def _folds(keys: list[TrackKey]) -> Iterator[list[TrackKey]]:
    for _, members in groupby(keys, lambda key: (key.form, key.device)):
        alike = list(members)
        for first in range(0, len(alike), FOLD_SIZE):
            yield alike[first : first + FOLD_SIZE]


def _fold_name(first: TrackKey, last: TrackKey) -> str:
    return f"Other {PLURALS[first.form]} {_shown(first.number)} to {_shown(last.number)}"


def _shown(number: int) -> str:
    return "?" if number == ABSENT else str(number)
