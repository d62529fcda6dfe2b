"""How a launch fits its GPU, and the findings that need no counters."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from perfetto_rocm.analysis.kernel_limits.results import Finding, LaunchRow, OccupancyRow
from perfetto_rocm.analysis.kernel_limits.shapes import Shape, Shapes
from perfetto_rocm.analysis.measuring.rows import or_none
from perfetto_rocm.model.columns import ABSENT, Reals
from perfetto_rocm.model.launches import Launch, is_nvidia
from perfetto_rocm.model.occupancy import LIMITS, SIMDS, to_gain_a_wave, waves_in
from perfetto_rocm.support.numbers import amount, counted

LOW_OCCUPANCY = 0.25  # This is a share of the waves that a SIMD has room for.
# A kernel gets the finding if this share of the GPU is idle, over all its launches.
IDLE_BY_GRID, IDLE_BY_LAST_ROUND = 0.1, 0.25
RESOURCES = {
    "vgprs": "vector registers",
    "accum_vgprs": "accumulation registers",
    "sgprs": "scalar registers",
    "lds": "LDS",
    "workgroup_size": "the workgroup's size",
}
LDS_PARTS = {
    "static": "rocprofv3's CSV has only the LDS that the kernel declares, not what a launch adds. "
    "So it may use more, and its occupancy may be lower. A database or `perfetto-rocm record` "
    "has the total.",
    "dynamic": "rpd mostly records only the LDS that a launch adds. So the LDS that the kernel "
    "declares, and its scratch memory, are not known.",
}
READINGS = {
    "halved": "This profiler records half of gfx950's vector registers, so they were doubled.",
    "wrapped": "The recorded accumulation registers have overflowed, and were decoded anew.",
}


def launch_row(shape: Shape) -> LaunchRow:
    launch = shape.launch
    return LaunchRow(
        grid=None if ABSENT in shape.grid else list(shape.grid),
        workgroup=None if ABSENT in launch.workgroup else list(launch.workgroup),
        workgroups=shape.workgroups,
        vgprs=or_none(launch.vgprs),
        accum_vgprs=or_none(launch.accum_vgprs),
        allocated_vgprs=or_none(launch.allocated_vgprs),
        sgprs=or_none(launch.sgprs),
        lds=or_none(launch.lds),
        lds_part=launch.lds_part,
        scratch=or_none(shape.scratch),
        count=shape.launches,
        total_ns=shape.time,
    )


def occupancy_row(shape: Shape | None) -> OccupancyRow:
    limits = LIMITS.get(shape.launch.gpu.arch) if shape else None
    found = shape.launch.occupancy if shape else None
    exact = shape.launch.exact_occupancy if shape else None
    resident = _resident_workgroups(shape.launch) if shape else None
    return OccupancyRow(
        waves_per_simd=exact.waves_per_simd if exact else None,
        limited_by=exact.limited_by if exact else None,
        at_most=found.waves_per_simd if found else None,
        max_waves_per_simd=limits.waves if limits else None,
        allowed_by=dict(found.allowed) if found else {},
        to_gain_a_wave=to_gain_a_wave(limits, shape.launch.needs, exact)
        if shape and limits and exact
        else {},
        resident_waves_per_simd=exact.resident_waves if exact else None,
        resident_workgroups=resident,
        rounds=shape.workgroups / resident if shape and shape.workgroups and resident else None,
    )


def what_is_missing(launch: Launch) -> Iterator[str]:
    gpu, occupancy = launch.gpu, launch.occupancy
    if is_nvidia(gpu):
        yield "This is an NVIDIA GPU. Occupancy and counters are worked out only for AMD's."
    elif not gpu.arch:
        yield "The GPU's architecture is not known, so there is no occupancy. Give --arch."
    elif gpu.arch not in LIMITS:
        yield f"The limits of {gpu.arch} are not known, so there is no occupancy."
    elif launch.needs.workgroup_size == ABSENT:
        yield "The workgroup's size was not recorded, so there is no occupancy."
    elif occupancy is None:
        yield f"A workgroup as recorded would not fit {gpu.arch}, so there is no occupancy."
    elif occupancy.unknown:
        lacking = ", ".join(RESOURCES[name] for name in occupancy.unknown)
        yield (
            f"Not recorded: {lacking}. For the exact occupancy, profile with `perfetto-rocm "
            "record` or rocprofv3."
        )
    if launch.is_in_doubt:
        yield (
            "Profilers before May 2026 record half of gfx950's vector registers, and this capture "
            "does not show which kind made it. The occupancy may be lower."
        )
    if launch.reading in READINGS:
        yield READINGS[launch.reading]
    if gpu.arch in LIMITS and _workgroup_processors(launch) is None:
        yield "The GPU's compute units are not known, so the grid is not judged."


def lds_doubt(shape: Shape | None) -> Iterator[str]:
    if shape and (part := shape.launch.lds_part):
        yield LDS_PARTS[part]


def advice(most: dict[str, int]) -> str:
    """Word what `to_gain_a_wave` returned."""
    return " and ".join(
        f"{amount(limit, 'bytes')} of LDS" if name == "lds" else f"{limit} {RESOURCES[name]}"
        for name, limit in most.items()
    )


def small_grid(shapes: Shapes) -> Iterator[Finding]:
    if found := _idle_time(shapes, _idle_by_grid(shapes), IDLE_BY_GRID):
        shape, idle, lost, some = found
        units = int(shape.launch.gpu.numbers["cu_count"])
        size = counted(shape.launch.needs.workgroup_size, "work-item")
        yield Finding(
            kind="small_grid",
            text=f"A grid of {counted(shape.workgroups or 0, 'workgroup')} of {size} leaves "
            f"at least {int(100 * idle)}% of the SIMDs of {units} compute units without work"
            f"{some}.",
            remedy="Split the work into more workgroups, batch it, or run other kernels beside it.",
            ceiling_ns=lost,
        )


def last_round(shapes: Shapes) -> Iterator[Finding]:
    if found := _idle_time(shapes, _idle_by_last_round(shapes), IDLE_BY_LAST_ROUND):
        shape, idle, lost, some = found
        count, resident = shape.workgroups or 0, _resident_workgroups(shape.launch) or 1
        yield Finding(
            kind="last_round",
            text=f"The GPU holds {resident:,} of the {count:,} workgroups at once, so the "
            f"last of {ceil(count / resident)} rounds has only {count % resident:,}, which loses "
            f"up to {idle:.0%} of the time if all take equally long{some}.",
            remedy=f"Make the grid a multiple of {resident:,}, or much larger.",
            ceiling_ns=lost,
        )


def low_occupancy(shapes: Shapes, has_counters: bool) -> Iterator[Finding]:
    launch = shapes.main.launch
    if not (limits := LIMITS.get(launch.gpu.arch)) or not (found := launch.occupancy):
        return
    if found.resident_waves > (low := LOW_OCCUPANCY * limits.waves):
        return
    resident = shapes.column(lambda launch: (own := launch.occupancy) and own.resident_waves)
    room = shapes.column(lambda launch: (own := launch.occupancy) and own.workgroups)
    # More room gains nothing if all workgroups already run at once.
    all_fit = shapes.workgroups <= room * shapes.column(_workgroup_processors)
    if not shapes.most_are((resident <= low) & ~all_fit):
        return
    waves = found.waves_per_simd
    causes = " and ".join(RESOURCES[name] for name, most in found.allowed.items() if most == waves)
    text = (
        f"A SIMD holds {'at most ' * bool(found.unknown)}{found.resident_waves:g} of "
        f"{limits.waves} waves, limited by {causes}, so it has little to run while one waits."
    )
    remedy = "Use less of that, as with smaller tiles."
    if not found.unknown and (most := to_gain_a_wave(limits, launch.needs, found)):
        remedy = f"It would hold more with at most {advice(most)}; try smaller tiles."
    if not has_counters:
        remedy += " A tuned kernel may not need more: counters would tell."
    yield Finding(kind="low_occupancy", text=text, remedy=remedy, ceiling_ns=None)


def spills(shapes: Shapes) -> Iterator[Finding]:
    if (scratch := shapes.most_scratch) > 0:
        yield Finding(
            kind="spills",
            text=f"Each work-item has {amount(scratch, 'bytes')} of scratch memory, for spilled "
            "registers, a stack or arrays with variable indices.",
            remedy="Compile with -Rpass-analysis=kernel-resource-usage to see which; for spills, "
            "keep fewer values live or give __launch_bounds__ the real workgroup size.",
            ceiling_ns=None,
        )


def _workgroup_processors(launch: Launch) -> int | None:
    """Count the compute units, or on RDNA their pairs. A workgroup runs on one."""
    limits, units = LIMITS.get(launch.gpu.arch), launch.gpu.numbers.get("cu_count", 0)
    return int(units) // limits.compute_units or None if limits else None


def _resident_workgroups(launch: Launch) -> int | None:
    processors, found = _workgroup_processors(launch), launch.exact_occupancy
    return processors * found.workgroups if processors and found else None


def _simds_of_workgroup(launch: Launch) -> int | None:
    limits = LIMITS.get(launch.gpu.arch)
    return min(waves_in(launch.needs.workgroup_size, limits), SIMDS) if limits else None


def _idle_by_grid(shapes: Shapes) -> Reals:
    used = shapes.workgroups * shapes.column(_simds_of_workgroup)
    return 1 - used / (shapes.column(_workgroup_processors) * SIMDS)


def _idle_by_last_round(shapes: Shapes) -> Reals:
    rounds = shapes.workgroups / shapes.column(_resident_workgroups)
    return np.where(rounds > 1, 1 - rounds / np.ceil(rounds), 0)


def _idle_time(shapes: Shapes, idle: Reals, least: float) -> tuple[Shape, float, int, str] | None:
    """Return the shape that loses most, its idle share, all time lost, and words for its part."""
    idle = np.fmax(idle, 0)  # A share that is not known counts as none.
    # Launches that took no time still have a shape.
    weights = shapes.rows.time if shapes.time else shapes.rows.launches
    losses = idle * weights
    if (lost := float(losses.sum())) < least * weights.sum():
        return None
    worst = shapes[row := int(losses.argmax())]
    some = f" (the shape that loses most, with {worst.launches:,} of {shapes.launches:,} launches)"
    return worst, float(idle[row]), round(lost) * bool(shapes.time), some * (len(shapes) > 1)
