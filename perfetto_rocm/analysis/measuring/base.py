"""What an analysis is, and the set of them that measures a run."""

from collections.abc import Iterable, Mapping
from typing import ClassVar, Self, TypeVar, cast

from perfetto_rocm.analysis.measuring.options import MeasureOptions
from perfetto_rocm.analysis.measuring.process import MeasuredProcess
from perfetto_rocm.analysis.measuring.views import View
from perfetto_rocm.analysis.measuring.workload import Workload
from perfetto_rocm.model.catalogue import HostId
from perfetto_rocm.model.notes import JobNotes

AnyAnalysis = TypeVar("AnyAnalysis", bound="Analysis")


class Analysis:
    """Answers one question. Each worker has its own, so it must pickle, and hold no events."""

    views: ClassVar[tuple[View, ...]] = ()  # These show its tables to people.
    needs: ClassVar[tuple[type["Analysis"], ...]] = ()  # Its `tables` read these analyses too.

    def __init__(self, options: MeasureOptions) -> None:
        self.options = options

    def add(self, process: MeasuredProcess) -> None:
        """Measure one process."""

    def merge(self, other: Self) -> None:
        """Take in what another input's processes have added."""
        raise NotImplementedError

    def tables(self, run: "Measurements") -> Mapping[str, object]:
        """Return its part of the summary's JSON: lists of typed rows or LongTables, by key."""
        return {}


class GpuAnalysis(Analysis):
    """Answers a question about each GPU, which takes the work of all processes that use it.

    Inputs that turn out to share a GPU are measured again, together. So `merge` must let a later
    answer for a GPU replace an earlier one.
    """

    def add_gpus(self, workload: Workload) -> None:
        raise NotImplementedError


class Measurements:
    """Some analyses of one run, or of some of its inputs. Times leave out warm-up."""

    def __init__(self, kinds: Iterable[type[Analysis]], options: MeasureOptions) -> None:
        self.options, self.notes = options, JobNotes()
        self.analyses = {kind: kind(options) for asked in kinds for kind in (*asked.needs, asked)}
        self.process_count = 0
        self.wall_offsets: dict[HostId, int] = {}

    def __getitem__(self, kind: type[AnyAnalysis]) -> AnyAnalysis:
        return cast(AnyAnalysis, self.analyses[kind])

    def add(self, process: MeasuredProcess) -> None:
        self.process_count += 1
        for analysis in self.analyses.values():
            analysis.add(process)

    def add_gpus(self, workload: Workload) -> None:
        for analysis in self.analyses.values():
            if isinstance(analysis, GpuAnalysis):
                analysis.add_gpus(workload)

    def merge(self, other: "Measurements") -> None:
        for kind, analysis in other.analyses.items():
            self.analyses[kind].merge(analysis)
