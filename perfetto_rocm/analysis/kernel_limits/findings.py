"""What limits a kernel, by the evidence that there is, and the verdict that follows."""

from collections.abc import Iterator

from perfetto_rocm.analysis.kernel_limits import fit
from perfetto_rocm.analysis.kernel_limits.results import Finding, Load, Verdict
from perfetto_rocm.analysis.kernel_limits.roofline import OPERATIONS, Roofline, value_of
from perfetto_rocm.analysis.kernel_limits.shapes import Shapes
from perfetto_rocm.model.peaks import MEMORY
from perfetto_rocm.support.numbers import amount

NEAR_CEILING = 0.6  # A unit with this load is the limit. Nsight Compute draws the line there too.
SATURATED = 0.8  # Beside a unit with this load, a fault in another costs little.
SHORTEST_PLACED = 10_000  # Even an empty kernel takes some microseconds.
LEAST_CONFLICTS, LEAST_CONFLICT_TIME = 0.5, 0.05
CONTIGUOUS_ACCESSES = 16  # No instruction on contiguous memory needs more in the L1 cache.
LEAST_L1_LOAD, HEAVY_L1_LOAD = 0.01, 0.25
UNITS = {
    MEMORY: "memory",
    "l2": "the L2 cache",
    "l1": "the L1 cache",
    "lds": "the LDS",
    "vector": "the vector units",
    "matrix": "the matrix cores",
}
REMEDIES = {
    MEMORY: "Move fewer bytes: fuse kernels, use a narrower dtype, or reuse data from the LDS.",
    "l2": "Reuse more data within a workgroup, with larger tiles in the LDS or in registers.",
    "l1": "Load more bytes with each instruction, or keep reused data in registers or the LDS.",
    "lds": "Keep more in registers, and read the LDS with wider instructions.",
    "vector": "Do less arithmetic, use packed or narrower types, or use the matrix cores.",
    "matrix": "Only fewer operations or a narrower dtype would gain much.",
}
# The first kind that a kernel has is its verdict, and its findings come in this order.
VERDICTS = {
    "collective": "a collective, which the other ranks and the links limit",
    "lds_conflicts": "slowed by LDS bank conflicts",
    "uncoalesced": "slowed by uncoalesced memory accesses",
    "memory_bound": "bound by {}",
    "compute_bound": "bound by {}",
    "too_short": "too short to place on the roofline",
    "small_grid": "its grid is too small for the GPU",
    "spills": "uses scratch memory, which may slow it",
    "low_occupancy": "has few waves to hide latency with",
    "last_round": "its last round of workgroups leaves the GPU partly idle",
    "latency_bound": "bound by latency, as no unit is near its ceiling",
    "stalls": "its waves are mostly stalled",
}
COLLECTIVE = Finding(
    kind="collective",
    text="It waits for other ranks, and takes few compute units on purpose, so its launch is not "
    "judged.",
    remedy="See who waits for whom with summary --by rank.",
    ceiling_ns=None,
)
NO_VERDICT = Verdict(kind="unknown", text="no limit shows in what was recorded")


def limiting_load(roofline: Roofline) -> Load | None:
    return next((load for load in roofline.loads if load["share"] >= NEAR_CEILING), None)


def is_too_short(shapes: Shapes, roofline: Roofline) -> bool:
    """A short kernel that reaches a ceiling all the same has shown its limit."""
    if shapes.time >= SHORTEST_PLACED * shapes.launches or limiting_load(roofline):
        return False
    # Many short launches can hide in the mean that a few long ones have most of the time.
    return shapes.most_are(shapes.rows.time < SHORTEST_PLACED * shapes.rows.launches)


def findings_of(shapes: Shapes, roofline: Roofline) -> list[Finding]:
    time = shapes.time
    faults = [*_lds_conflicts(roofline, time), *_uncoalesced(roofline, time)]
    found = [*faults, *fit.spills(shapes)]
    if load := limiting_load(roofline):
        # At a ceiling, more waves or workgroups would gain little.
        return [*found, _bound(load, roofline)]
    found += [*fit.small_grid(shapes), *fit.low_occupancy(shapes, not roofline.unknown)]
    if is_too_short(shapes, roofline):
        text = (
            f"A launch takes {amount(time / shapes.launches)}, too short to place on the "
            "roofline: starting and ending its waves is much of that."
        )
        remedy = "Give it more work, or fuse it with others."
        return [*found, Finding(kind="too_short", text=text, remedy=remedy, ceiling_ns=None)]
    # Latency is what is left to blame when nothing else explains the idle units.
    is_explained = bool(faults) or any(finding["kind"] == "small_grid" for finding in found)
    found += [*fit.last_round(shapes), *(() if is_explained else _latency_bound(roofline))]
    if not roofline.unknown:
        # Whatever is put right, the kernel gains only until its busiest unit is full.
        room = round(time * (1 - roofline.loads[0]["share"]))
        for finding in found:
            finding["ceiling_ns"] = finding["ceiling_ns"] or room
    return found


def in_order(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: list(VERDICTS).index(finding["kind"]))


def verdict_of(findings: list[Finding], loads: list[Load]) -> Verdict:
    if not findings:
        return NO_VERDICT.copy()
    kind = findings[0]["kind"]
    return Verdict(kind=kind, text=VERDICTS[kind].format(UNITS[loads[0]["unit"]] if loads else ""))


def _bound(load: Load, roofline: Roofline) -> Finding:
    unit, share = load["unit"], load["share"]
    if unit in OPERATIONS:
        is_by_cycles = share == (value_of(roofline.metrics, f"{unit}_busy") or 0) / 100
        how = f"work in {share:.0%} of the cycles" if is_by_cycles else f"are at {share:.0%} load"
        text = f"{UNITS[unit].capitalize()} {how}"
        rates = {name: roofline.rates.get(name) or 0 for name in OPERATIONS[unit].values()}
        if rates[dtype := max(rates, key=rates.__getitem__)] and dtype in roofline.ceilings:
            ceiling = roofline.ceilings[dtype]
            text += (
                f", with {amount(rates[dtype], 'flops')} of {dtype.removeprefix('vector_')} "
                f"against a {ceiling['origin']} {amount(ceiling['per_second'], 'flops')}"
            )
    else:
        ceiling = roofline.ceilings[unit]
        text = (
            f"Traffic to {UNITS[unit]} takes {share:.0%} of its {ceiling['origin']} "
            f"{amount(ceiling['per_second'], 'bandwidth')}"
        )
        if unit == MEMORY and share > 1:
            text += "; a cache behind L2 may serve a part"
    for other in roofline.loads[1:]:
        if other["share"] >= NEAR_CEILING:
            text += f". The load on {UNITS[other['unit']]} is high too, at {other['share']:.0%}"
    if unknown := [UNITS[other] for other in roofline.unknown if other != unit]:
        text += f". The load on {' and '.join(unknown)} is not known, and may be higher"
    kind = "compute_bound" if unit in OPERATIONS else "memory_bound"
    return Finding(kind=kind, text=f"{text}.", remedy=REMEDIES[unit], ceiling_ns=None)


def _latency_bound(roofline: Roofline) -> Iterator[Finding]:
    if roofline.unknown:  # One of those may be at its ceiling.
        return
    busiest, waiting = roofline.loads[0], value_of(roofline.metrics, "waves_waiting")
    text = f"No unit is near its ceiling: the highest load is {busiest['share']:.0%}, on "
    text += UNITS[busiest["unit"]]
    text += "" if waiting is None else f", and waves wait in {waiting:.0f}% of their cycles"
    remedy = "Keep more loads in flight, or run more waves. PC samples show where they wait."
    yield Finding(kind="latency_bound", text=f"{text}.", remedy=remedy, ceiling_ns=None)


def _is_saturated(roofline: Roofline, units: set[str]) -> bool:
    return any(load["share"] >= SATURATED and load["unit"] in units for load in roofline.loads)


def _lds_conflicts(roofline: Roofline, time: int) -> Iterator[Finding]:
    conflicts = value_of(roofline.metrics, "lds_conflicts_per_access") or 0
    useful = roofline.metrics.get("lds_bandwidth")
    share = useful["share_of_peak"] if useful else None
    lost = None if share is None else min(share * conflicts, 1)
    # If their part of the time is not known, only heavy conflicts count.
    matters = conflicts >= 2 * LEAST_CONFLICTS if lost is None else lost >= LEAST_CONFLICT_TIME
    if conflicts < LEAST_CONFLICTS or not matters or _is_saturated(roofline, {*UNITS} - {"lds"}):
        return
    text = f"The LDS loses {conflicts:.1f} cycles to bank conflicts for each useful one"
    text += "" if lost is None else f", which is {lost:.0%} of the kernel's time"
    remedy = "Pad the rows of shared arrays, or swizzle their indices, to spread lanes over banks."
    yield Finding(
        kind="lds_conflicts",
        text=f"{text}.",
        remedy=remedy,
        ceiling_ns=round(lost * time) if lost else None,
    )


def _uncoalesced(roofline: Roofline, time: int) -> Iterator[Finding]:
    coalescing = value_of(roofline.metrics, "coalescing")
    if not coalescing or coalescing > 50 or _is_saturated(roofline, set(OPERATIONS)):
        return
    accesses = CONTIGUOUS_ACCESSES * 100 / coalescing
    load = next((load["share"] for load in roofline.loads if load["unit"] == "l1"), None)
    hits = value_of(roofline.metrics, "l1_hit_rate")
    requests = None if hits is None else accesses * (1 - hits / 100)
    # Scattered accesses cost little if they are rare, or hit an L1 cache with time to spare.
    are_served = requests is not None and requests <= CONTIGUOUS_ACCESSES
    if load is not None and load < (HEAVY_L1_LOAD if are_served else LEAST_L1_LOAD):
        return
    text = f"A memory instruction makes {accesses:.0f} accesses to the L1 cache"
    text += "" if requests is None else f" and {requests:.0f} requests to L2"
    text += f", where contiguous addresses need at most {CONTIGUOUS_ACCESSES}."
    remedy = (
        "Have neighbouring lanes use neighbouring addresses: change the layout, or transpose "
        "through the LDS."
    )
    # At best, the time falls with the accesses.
    lost = round(time * (1 - CONTIGUOUS_ACCESSES / accesses))
    yield Finding(kind="uncoalesced", text=text, remedy=remedy, ceiling_ns=lost)
