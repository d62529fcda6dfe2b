"""Which kinds of finding cost the new side more than the base."""

from statistics import median

from perfetto_rocm.gate.results import GrownFinding
from perfetto_rocm.gate.verdict import Gate

LEAST_GROWTH = 0.02  # This is a share of the base's span.


def _spans(gate: Gate) -> list[float]:
    return [median(run.totals["span"] for run in side) for side in (gate.base, gate.new)]


def has_grown(gate: Gate) -> bool:
    """A cost that grew while the span did not has only taken another's place."""
    base, new = _spans(gate)
    return not gate.problems and new > (1 + LEAST_GROWTH) * base


def grown_findings(gate: Gate) -> list[GrownFinding]:
    sides = [
        [run.ceilings for run in side if run.ceilings is not None] for side in (gate.base, gate.new)
    ]
    if not (has_grown(gate) and all(sides)):
        return []
    least = LEAST_GROWTH * _spans(gate)[0]
    found = [
        GrownFinding(kind=kind, base_ns=base, new_ns=new)
        for kind in dict.fromkeys(kind for ceilings in sides[1] for kind in ceilings)
        for base, new in [[median(own.get(kind, 0) for own in side) for side in sides]]
        if new - (base or least) >= least  # A cost that is not reported may be nearly that large.
    ]
    return sorted(found, key=lambda row: row["base_ns"] - row["new_ns"])
