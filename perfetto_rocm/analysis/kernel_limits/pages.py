"""A page for each kernel, as the data that `kernels --format json` prints."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from math import prod

from perfetto_rocm.analysis.kernel_limits import findings, fit
from perfetto_rocm.analysis.kernel_limits.counter_sums import CounterSums, Sums
from perfetto_rocm.analysis.kernel_limits.hot_spots import hot_spots, stall_findings
from perfetto_rocm.analysis.kernel_limits.launches import LaunchShapes, Subject
from perfetto_rocm.analysis.kernel_limits.metrics import (
    DURATION,
    SPEED_OF_LIGHT,
    MetricTable,
    lacks_input,
    metric_row,
)
from perfetto_rocm.analysis.kernel_limits.results import KernelPage, MetricRow
from perfetto_rocm.analysis.kernel_limits.roofline import Roofline, ceilings_of
from perfetto_rocm.analysis.kernel_limits.shapes import Shape, Shapes
from perfetto_rocm.analysis.measuring.base import Measurements
from perfetto_rocm.counters.names import is_asked, is_metric
from perfetto_rocm.model.catalogue import Agent
from perfetto_rocm.model.launches import is_nvidia
from perfetto_rocm.model.patterns import is_collective
from perfetto_rocm.model.peaks import peaks_of
from perfetto_rocm.sources.instructions import Cost

MAIN_SHARE = 0.02  # A main kernel has this share of the time outside collectives.
COLLECT = f"`perfetto-rocm record --metrics {SPEED_OF_LIGHT}`"

Costs = Mapping[str, list[Cost]]


class Pages:
    def __init__(self, run: Measurements) -> None:
        counting, peaks = run.options.counting, dict(run.options.peaks)
        self.shapes = run[LaunchShapes].by_subject()
        self._counters, self._counting, self._peaks = run[CounterSums], counting, peaks
        self._collectives = run.options.collectives
        self._total = sum(own.time for own in self.shapes.values())
        # Collectives that wait may take nearly all the time, and must not hide the other kernels.
        others = (own for subject, own in self.shapes.items() if not self._is_collective(subject))
        self._compute_time = sum(own.time for own in others)
        self._metrics: dict[Subject, dict[str, MetricRow]] = {}
        by_gpu = defaultdict(list)
        for subject in self.shapes:
            by_gpu[subject.gpu].append(subject)
        self.ceilings = {}
        for gpu, subjects in by_gpu.items():
            counted = [subject for subject in subjects if subject in self._counters.sums]
            if counted:
                self._work_out_metrics(gpu, counted)
            self.ceilings[gpu] = ceilings_of(
                gpu, peaks, self._metrics[counted[0]] if counted else {}
            )

    def page(self, subject: Subject, costs: Costs) -> KernelPage:
        """A subject that was only sampled has no launches."""
        shapes, metrics = self.shapes.get(subject), self._metrics.get(subject, {})
        main, count, time = (shapes.main, shapes.launches, shapes.time) if shapes else (None, 0, 0)
        roofline = Roofline(metrics, self.ceilings[subject.gpu] if shapes else {})
        spots = [hot_spots(method, own) for method, own in costs.items()]
        found = findings.findings_of(shapes, roofline) if shapes else []
        if self._is_collective(subject):
            found = [findings.COLLECTIVE.copy()]
        elif not findings.limiting_load(roofline):  # Waves also stall behind a unit at its ceiling.
            found += [finding for own in spots for finding in stall_findings(own)][:1]
        found = findings.in_order(found)
        is_placed = shapes is not None and not findings.is_too_short(shapes, roofline)
        return KernelPage(
            name=subject.kernel.short,
            full_name=subject.kernel.full,
            mangled_name=subject.kernel.mangled,
            gpu=list(self.ceilings).index(subject.gpu) if shapes else None,
            count=count,
            total_ns=time,
            mean_ns=time / count if count else None,
            share=time / self._total if shapes and self._total else None,
            is_main=not shapes or time >= MAIN_SHARE * self._compute_time,
            launch=fit.launch_row(main) if main else None,
            launch_shapes=len(shapes) if shapes else 0,
            occupancy=fit.occupancy_row(main),
            counted_launches=self._counters.sums.get(subject, Sums()).launches,
            metrics=list(metrics.values()),
            loads=roofline.loads,
            roofline=roofline.point() if is_placed else None,
            hot_spots=spots,
            missing=[*self._missing(subject, shapes, roofline, is_placed), *fit.lds_doubt(main)],
            findings=found,
            verdict=findings.verdict_of(found, roofline.loads),
        )

    def _is_collective(self, subject: Subject) -> bool:
        return is_collective(subject.kernel.mangled, subject.kernel.full, self._collectives)

    def _work_out_metrics(self, gpu: Agent, subjects: list[Subject]) -> None:
        table = MetricTable(gpu, self._counting, self._peaks)
        all_sums = [self._counters.sums[subject] for subject in subjects]
        launches = [
            _columns_of(self.shapes[subject].main)
            | {name: sums.of_mean_launch(name) for name in sums.by_name}
            | {DURATION: sums.time / sums.launches}
            for subject, sums in zip(subjects, all_sums, strict=True)
        ]
        for subject, sums, rows in zip(subjects, all_sums, table.rows(launches), strict=True):
            self._metrics[subject] = self._with_recorded(rows, sums, table.asked)

    def _with_recorded(
        self, rows: list[MetricRow], sums: Sums, asked: set[str]
    ) -> dict[str, MetricRow]:
        """Add the counters that were asked for, and metrics that only the capture has."""
        found, counters = {row["name"]: row for row in rows}, self._counting.counters
        first = [name for name in found if name in asked]
        for name in sums.by_name:
            about, known = self._counters.about[name], found.get(name)
            if is_asked(name, counters):
                first.append(name)
            elif not is_metric(name) or (known and known["value"] is not None):
                continue
            found[name] = metric_row(name, sums.mean(name), about.unit, known and known["peak"])
        for name in counters:
            if not any(is_asked(held, [name]) for held in sums.by_name):
                first.append(name)
                found[name] = metric_row(name, None, "", why="it was not collected")
        return {name: found[name] for name in (*first, *found)}

    def _missing(
        self, subject: Subject, shapes: Shapes | None, roofline: Roofline, is_placed: bool
    ) -> Iterator[str]:
        if not shapes:
            yield "No launch of it was recorded, so it has no time, occupancy or metrics."
            return
        yield from fit.what_is_missing(shapes.main.launch)
        if not shapes.time:
            yield "It took no time as recorded, so it has no rates."
        if is_nvidia(subject.gpu):
            return
        if subject not in self._metrics:
            yield f"It has no counters, so no speed of light or roofline. Collect them: {COLLECT}."
            return
        if not subject.gpu.arch:
            yield "Metrics need the GPU's architecture too."
        elif not peaks_of(subject.gpu, self._peaks):
            yield "This GPU's peaks for operations and memory are not known. Give --peak."
        if any(map(lacks_input, roofline.metrics.values())):
            yield f"Some metrics lack what they need. For all counters, run {COLLECT}."
        if is_placed and (why := roofline.why_not_placed()):
            yield f"It is not on the roofline, as {why}."


def _columns_of(shape: Shape) -> dict[str, float]:
    """Return what formulas may use of a launch, beside its counters and time."""
    launch = shape.launch
    columns = {
        "Grid_Size": prod(shape.grid) if min(shape.grid) > 0 else -1,
        "Workgroup_Size": launch.needs.workgroup_size,
        "LDS_Per_Workgroup": launch.lds,
        "Scratch_Per_Workitem": shape.scratch,
        "Arch_VGPR": launch.vgprs,
        "Accum_VGPR": launch.accum_vgprs,
        "SGPR": launch.sgprs,
    }
    return {name: float(value) for name, value in columns.items() if value >= 0}
