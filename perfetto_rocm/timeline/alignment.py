"""Prepare two runs to share one trace: labelled, starting together, with some kernels marked."""

from collections.abc import Generator, Mapping
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np

from perfetto_rocm.model.capture import TIMED_TABLES, Advance, Capture, Probe
from perfetto_rocm.model.columns import ABSENT


class Side(NamedTuple):
    label: str
    probes: list[Probe]
    first_work: Mapping[tuple[str, str], int]  # Its start on each host, by name and machine id.


def align(sides: list[Side]) -> tuple[list[Probe], dict[str, int]]:
    """Return the probes, and how far each side's hosts are moved. None is moved back, past 0."""
    origin = max(start for side in sides for start in side.first_work.values())
    probes: list[Probe] = []
    moved: dict[str, int] = {}
    for side in sides:
        shifts = {host: origin - start for host, start in side.first_work.items()}
        moved |= {f"{side.label} {host}".rstrip(): shift for (host, _), shift in shifts.items()}
        probes += [
            probe._replace(read=partial(_read_shifted, probe, shifts), label=side.label)
            for probe in side.probes
        ]
    return probes, moved


def _read_shifted(
    probe: Probe, shifts: dict[tuple[str, str], int], advance: Advance
) -> Generator[Capture, None, None]:
    with closing(probe.read(advance)) as captures:
        for capture in captures:
            shift = shifts.get((capture.process.host, capture.process.machine_id), 0)
            for name in (*TIMED_TABLES, "samples"):
                columns = vars(getattr(capture, name))
                for key in columns.keys() & {"start", "end", "launch_time", "time"}:
                    times = columns[key].astype(np.int64)
                    unset = 0 if (name, key) == ("samples", "end") else ABSENT
                    columns[key] = np.where(times == unset, unset, times + shift)
            yield capture
