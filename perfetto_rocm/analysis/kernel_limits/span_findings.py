"""The findings of `kernels` that cost a run enough to be among those of its summary."""

from typing import TypedDict

from perfetto_rocm.analysis.busy_time import BusyTime
from perfetto_rocm.analysis.kernel_limits.counter_sums import CounterSums
from perfetto_rocm.analysis.kernel_limits.launches import LaunchShapes
from perfetto_rocm.analysis.kernel_limits.pages import Pages
from perfetto_rocm.analysis.kernel_parts import KernelParts
from perfetto_rocm.analysis.kernels import KernelTimes
from perfetto_rocm.analysis.measuring.base import Analysis, Measurements

NEEDS: tuple[type[Analysis], ...] = (BusyTime, KernelTimes, KernelParts, LaunchShapes, CounterSums)
LEAST_SHARE = 0.02  # This is a share of the span.


class SpanFinding(TypedDict):
    kind: str
    kernel: str
    text: str  # This one sentence leaves out the kernel's name, which is the user's text.
    remedy: str | None
    ceiling_ns: int
    start_ns: int  # These two are of the kernel's longest launch.
    end_ns: int


def span_findings(run: Measurements) -> list[SpanFinding]:
    """Return at most one for each kernel, the largest first. The run must have measured NEEDS.

    Only a finding with a known cost counts, and only for the time in which its kernel ran alone:
    what a small grid leaves idle is no loss while other work fills it. With several GPUs, the
    ceiling is the mean of theirs.
    """
    least, gpus = LEAST_SHARE * run[BusyTime].span, max(len(run[BusyTime].gpus), 1)
    alone = {kernel: part.alone / gpus for kernel, part in run[KernelParts].totals().items()}
    if all(time < least for time in alone.values()):
        return []
    pages, found = Pages(run), []
    totals = run[KernelTimes].durations.spreads(())
    for subject in pages.shapes:
        kernel = subject.kernel
        if not alone.get(kernel) or alone[kernel] < least:
            continue
        own = pages.page(subject, {})["findings"]
        # A short kernel's time is that of starting it, whatever its grid.
        is_short = any(finding["kind"] == "too_short" for finding in own)
        costed = (
            finding
            for finding in own
            if finding["ceiling_ns"] and not (is_short and finding["kind"] == "small_grid")
        )
        if finding := next(costed, None):
            ceiling = round((finding["ceiling_ns"] or 0) * alone[kernel] / totals[kernel].total)
            time, start = run[LaunchShapes].longest[kernel]
            found.append(
                SpanFinding(
                    kind=finding["kind"],
                    kernel=kernel.short,
                    text=finding["text"],
                    remedy=finding["remedy"],
                    ceiling_ns=ceiling,
                    start_ns=start,
                    end_ns=start + time,
                )
            )
    kept = [finding for finding in found if finding["ceiling_ns"] >= least]
    return sorted(kept, key=lambda finding: -finding["ceiling_ns"])
