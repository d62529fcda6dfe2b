"""Which track each kernel and copy goes on."""

from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.joins import gather
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.catalogue import Agent
from perfetto_rocm.model.columns import ABSENT, Ints, distinct
from perfetto_rocm.model.devices import gpus_of_copies
from perfetto_rocm.support.limits import check_tracks
from perfetto_rocm.timeline.kernel_groups import KernelGroups
from perfetto_rocm.timeline.tracks import Track, shown

STREAM, QUEUE, COPY_ENGINE = range(3)
NAMES = {
    STREAM: "HIP Activity [{}] Stream {}",
    QUEUE: "GPU Kernel Dispatch [{}] Queue {}",
    COPY_ENGINE: "GPU Memory Copy to Agent [{}] Thread {}",
}


class TrackKey(NamedTuple):
    form: int
    device: int
    number: int


class GpuRow(NamedTuple):
    key: TrackKey
    gpu: int
    track: Track


class GpuTracks:
    def __init__(self, capture: Capture, group_by: str, groups: KernelGroups) -> None:
        self._capture, self._by_stream = capture, group_by == "stream"
        self._agents = capture.catalogue.agents
        self._index_of: dict[TrackKey, int] = {}
        self.gpus: dict[int, Agent] = {}  # These GPUs did work. The key is their index among GPUs.
        self.rows: list[GpuRow] = []
        self.of_kernels = self._place_kernels(groups)  # Each kernel has its index in `rows`.
        self.of_copies = self._place_copies()

    def title(self, gpu: int) -> str:
        return self.gpus[gpu].title if gpu in self.gpus else "GPU ?"

    def busy_times(self) -> list[float]:
        total = np.zeros(len(self.rows))
        for work, rows in (
            (self._capture.kernels, self.of_kernels),
            (self._capture.copies, self.of_copies),
        ):
            total += np.bincount(rows, np.maximum(work.end - work.start, 0), len(total))
        return list(total)

    def _place_kernels(self, groups: KernelGroups) -> Ints:
        kernels = groups.firsts
        codes, places = distinct(kernels.agent, kernels.stream_id, kernels.queue_id)
        rows = []
        for agent, stream, queue in places:
            gpu = self._gpu(agent)
            rows.append(self._row(gpu, stream, TrackKey(QUEUE, gpu, queue)))
        return gather(gather(np.array(rows, np.int32), codes), groups.of_kernels)

    def _place_copies(self) -> Ints:
        copies, threads = self._capture.copies, self._capture.catalogue.threads
        agents = gpus_of_copies(self._capture)
        codes, places = distinct(agents, copies.dst_agent, copies.stream_id, copies.thread)
        rows = []
        for agent, target, stream, thread in places:
            number = ABSENT if target == ABSENT else self._agents[target].number
            tid = ABSENT if thread == ABSENT else threads[thread].tid
            rows.append(self._row(self._gpu(agent), stream, TrackKey(COPY_ENGINE, number, tid)))
        return gather(np.array(rows, np.int32), codes)

    def _gpu(self, agent: int) -> int:
        gpu = ABSENT if agent == ABSENT else self._agents[agent].gpu
        if gpu != ABSENT:
            self.gpus[gpu] = self._agents[agent]
        return gpu

    def _row(self, gpu: int, stream: int, otherwise: TrackKey) -> int:
        key = TrackKey(STREAM, gpu, stream) if self._by_stream and stream != ABSENT else otherwise
        if key not in self._index_of:
            check_tracks(len(self.rows) + 1)
            self._index_of[key] = len(self.rows)
            name = NAMES[key.form].format(shown(key.device), shown(key.number))
            self.rows.append(GpuRow(key, gpu, Track(name, self._describe(key, gpu))))
        return self._index_of[key]

    def _describe(self, key: TrackKey, gpu: int) -> str:
        name = self._capture.catalogue.stream_names.get(key.number) if key.form == STREAM else ""
        has_own_name = name and not name.startswith("Stream ")
        return self.title(gpu) + (f", {name}" if has_own_name else "")
